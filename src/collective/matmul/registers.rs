//! The engine that runs everywhere: each work-item sums a small tile in its registers.
//!
//! Shared memory holds two stages of each operand, as rows of one depth. For each depth a work-item
//! loads a few vectors of each and adds their outer product. It loads the next depth before it
//! multiplies this one, and the next stage before it starts on this one, so one barrier a stage
//! is the only wait.

use super::distribution::{Digit, Distribution};
use super::loader::{Deal, Loader, is_ragged, loops};
use super::main_loop::Setup;
use super::tiling::{Image, Tiling};
use super::{MatmulScalar, Source, Tile, vector_len};
use crate::kernel::scratch;
use crate::prelude::*;

/// The rows or the columns of a work-item: `count` runs of `width`, `step` apart.
#[derive(Clone, Copy)]
struct Share {
    width: usize,
    count: usize,
    step: usize,
}

/// The work-items down and across a tile, and down and across a block of 32 of them.
fn items(tiling: Tiling) -> [[usize; 2]; 2] {
    let all = [0, 1].map(|side| tiling.tile[side] / tiling.part[side]);
    let across = all[1].min(8);
    [all, [all[0].min(32 / across), across]]
}

fn shares<T: MatmulScalar>(tiling: Tiling) -> [Share; 2] {
    let [_, block] = items(tiling);
    [0, 1].map(|side| {
        let width = tiling.part[side].min(vector_len::<T::Accumulator>());
        Share { width, count: tiling.part[side] / width, step: block[side] * width }
    })
}

/// Each 32 work-items form a block of 4 x 8. The lowest bit of the id goes to the row and the next
/// to the column, which lets a GPU serve both operands' vectors in the fewest cycles.
///
/// Where the result's stores are narrower than a vector, the columns are dealt out in runs of that `run_len`.
/// Neighbours then store neighbouring entries.
pub(super) fn distribution<T: MatmulScalar>(tiling: Tiling, run_len: usize) -> Distribution {
    let ([all, [down, across]], [rows, cols]) = (items(tiling), shares::<T>(tiling));
    let (pair, run_len) = (down.min(2), run_len.min(cols.width));
    let digits = vec![
        Digit::down(pair, rows.width),
        Digit::across(across, run_len),
        Digit::down(down / pair, pair * rows.width),
        Digit::across(all[1] / across, across * tiling.part[1]),
        Digit::down(all[0] / down, down * tiling.part[0]),
    ];
    let per_row = tiling.part[1] / run_len;
    let start = |number: usize| {
        let (row, run) = (number / per_row, number % per_row);
        [row / rows.width * rows.step + row % rows.width, run * across * run_len]
    };
    let runs = (0..tiling.part[0] * per_row).map(start).collect();
    Distribution { shape: [tiling.tile[0], tiling.tile[1]], digits, runs, run_len }
}

fn image<T: MatmulScalar>(tiling: Tiling, side: usize) -> Image {
    Image::for_registers(tiling.tile[side], tiling.tile[2], size_of::<T::Accumulator>())
}

/// Two stages of each operand.
///
/// # Safety
///
/// A stage must be filled before it is read.
pub(super) unsafe fn allocate<T: MatmulScalar>(tiling: Tiling) -> [Shared<T::Accumulator>; 2] {
    // SAFETY: passed on to the caller.
    [0, 1].map(|side| unsafe { scratch::array(("stages", side), 2 * image::<T>(tiling, side).len) })
}

/// One operand's way to a work-item's registers.
struct Feed<'a, T: MatmulScalar> {
    loader: Loader<'a, T>,
    conjugated: bool,
    share: Share,
    /// Where the work-item's first row or column lies in the image.
    first: Val<usize>,
}

impl<'a, T: MatmulScalar> Feed<'a, T> {
    fn new(operand: &'a Source<'a, T>, Setup { tiling, run_len, .. }: Setup, side: usize) -> Self {
        let (tile, share) = ([tiling.tile[side], tiling.tile[2]], shares::<T>(tiling)[side]);
        let deal = Deal { run_len, hands: share.step / share.width, hand_len: share.width };
        let loader = Loader::new(operand, tile, image::<T>(tiling, side));
        Self {
            loader: if side == 1 && run_len < share.width { loader.dealing(deal) } else { loader },
            conjugated: operand.form().conjugated,
            share,
            first: distribution::<T>(tiling, usize::MAX).first()[side],
        }
    }

    fn convert(&self, value: Val<T>) -> Val<T::Accumulator> {
        value.conjugated_if(self.conjugated.into()).convert()
    }

    fn put(&self, shared: &mut Shared<T::Accumulator>, stage: Val<usize>, fetched: &[Val<T>]) {
        let values: Vec<_> = fetched.iter().map(|&value| self.convert(value)).collect();
        self.loader.put(shared, stage, &values);
    }

    /// The work-item's elements at one depth of a stage.
    fn load(
        &self,
        shared: &Shared<T::Accumulator>,
        stage: Val<usize>,
        depth: usize,
    ) -> Vec<Val<T::Accumulator>> {
        let (Share { width, count, step }, image) = (self.share, self.loader.image);
        let start = stage * image.len + self.first;
        // SAFETY: the image's pitch is whole vectors, and a run starts at a multiple of its width.
        let load = |run: usize| unsafe {
            shared.load_aligned(start + (depth * image.strides[1] + run * step), width, true)
        };
        (0..count).flat_map(load).collect()
    }
}

/// The work-item's pieces of both operands' tiles at depth `done`.
///
/// The branch comes first in a turn. Were there one among the multiplies, compilers would put off those before
/// it until after it, and hold all their operands meanwhile.
#[device]
fn fetch<T: MatmulScalar>(loaders: [&Loader<'_, T>; 2], done: Val<usize>) -> [Vec<Val<T>>; 2] {
    let mut fetched = loaders.map(Loader::zeros);
    if is_ragged(loaders, done) {
        fetched = loaders.map(|loader| loader.fetch_ragged(done));
    } else {
        fetched = loaders.map(|loader| loader.fetch(done));
    }
    fetched
}

/// Rows run to and fro, so that each multiply-add shares a register with the one before.
fn add_outer_product<S: Number>(sums: &mut [Val<S>], left: &[Val<S>], right: &[Val<S>]) {
    for (row, (sums, left)) in sums.chunks_mut(right.len()).zip(left).enumerate() {
        for step in 0..right.len() {
            let col = if row % 2 == 0 { step } else { right.len() - 1 - step };
            sums[col] = left.mul_add(right[col], sums[col]);
        }
    }
}

/// # Safety
///
/// As for `MainLoop::accumulate`.
#[device]
pub(super) unsafe fn add_product<T: MatmulScalar>(
    setup: Setup,
    tile: &mut Tile<T::Accumulator>,
    operands: &[Source<'_, T>; 2],
    depth: Val<usize>,
) {
    let (tiling, stage_depth) = (setup.tiling, setup.tiling.tile[2]);
    let (a, b) = (Feed::new(&operands[0], setup, 0), Feed::new(&operands[1], setup, 1));
    // SAFETY: each stage is filled before it is read.
    let [mut a_tiles, mut b_tiles] = unsafe { allocate::<T>(tiling) };

    let mut stage = Val::<usize>::zero();
    let first = fetch([&a.loader, &b.loader], Val::zero());
    a.put(&mut a_tiles, stage, &first[0]);
    b.put(&mut b_tiles, stage, &first[1]);
    barrier();
    let mut now = (a.load(&a_tiles, stage, 0), b.load(&b_tiles, stage, 0));
    #[unroll]
    for (turns, loaders) in loops([&a.loader, &b.loader], depth, Some(1)) {
        for turn in turns.start..turns.end {
            let fetched = fetch(loaders.each_ref(), ((turn + 1) * stage_depth).small());
            #[unroll]
            for depth in 1..=stage_depth {
                if depth == stage_depth {
                    stage ^= 1;
                    a.put(&mut a_tiles, stage, &fetched[0]);
                    b.put(&mut b_tiles, stage, &fetched[1]);
                    barrier();
                }
                let next = (
                    a.load(&a_tiles, stage, depth % stage_depth),
                    b.load(&b_tiles, stage, depth % stage_depth),
                );
                add_outer_product(&mut tile.entries, &now.0, &now.1);
                now = next;
            }
        }
    }
}
