//! The engine that runs everywhere: each work-item sums a small tile in its registers.
//!
//! Shared memory holds two stages of each operand, as rows of one depth. For each depth a work-item
//! loads a few vectors of each and adds their outer product. It loads the next depth before it
//! multiplies this one, and the next stage before it starts on this one, so one barrier a stage
//! is the only wait.

use super::epilogue::{Run, Writer};
use super::loader::{Loader, is_ragged};
use super::operand::Operand;
use super::product::Tiled;
use super::schedule::Work;
use super::tiling::{Image, Tiling};
use super::{MatmulScalar, vector_len};
use crate::prelude::*;

/// The runs of the result whose old values a work-item loads at once.
const RUNS_IN_FLIGHT: usize = 4;

/// The rows or the columns of a work-item: `count` runs of `width`, `step` apart.
#[derive(Clone, Copy)]
struct Share {
    first: Val<usize>,
    width: usize,
    count: usize,
    step: usize,
}

impl Share {
    /// Each 32 work-items form a block of 4 x 8. The lowest bit of the id goes to the row and the next
    /// to the column, which lets a GPU serve both operands' vectors in the fewest cycles.
    fn of_item(tiling: Tiling, vector: usize) -> [Self; 2] {
        let items = [0, 1].map(|side| tiling.tile[side] / tiling.part[side]);
        let across = items[1].min(8);
        let down = items[0].min(32 / across);
        let (id, pair, blocks_across) = (local_id(), down.min(2), items[1] / across);
        let within = [id % pair + id / (pair * across) % (down / pair) * pair, id / pair % across];
        let block = [id / (down * across * blocks_across), id / (down * across) % blocks_across];
        [0, 1].map(|side| {
            let (part, side_items) = (tiling.part[side], [down, across][side]);
            let width = part.min(vector);
            let first = block[side] * (side_items * part) + within[side] * width;
            Self { first, width, count: part / width, step: side_items * width }
        })
    }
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
    [0, 1].map(|side| unsafe { Shared::uninit(2 * image::<T>(tiling, side).len) })
}

/// One operand's way from global memory to a work-item's registers.
struct Feed<'a, T: MatmulScalar> {
    loader: Loader<'a, T>,
    conjugated: bool,
    share: Share,
}

impl<'a, T: MatmulScalar> Feed<'a, T> {
    /// # Safety
    ///
    /// As for [`Loader::new`].
    unsafe fn new(
        operand: &'a Traced<Operand<'_, T>>,
        tiling: Tiling,
        work: Work,
        side: usize,
    ) -> Self {
        let tile = [tiling.tile[side], tiling.tile[2]];
        let image = image::<T>(tiling, side);
        let share = Share::of_item(tiling, vector_len::<T::Accumulator>())[side];
        // SAFETY: passed on to the caller.
        let loader = unsafe { Loader::new(operand, work, side, tile, image) };
        Self { loader, conjugated: operand.form.conjugated, share }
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
        let (Share { first, width, count, step }, image) = (self.share, self.loader.image);
        let start = stage * image.len + first;
        // SAFETY: the image's pitch is whole vectors, and a run starts at a multiple of its width.
        let load = |run: usize| unsafe {
            shared.load_aligned(start + (depth * image.strides[1] + run * step), width, true)
        };
        (0..count).flat_map(load).collect()
    }
}

/// Stores what was fetched of both operands' tiles at depth `done` as tile `stage`.
#[device]
fn fill<T: MatmulScalar>(
    [a, b]: [&Feed<'_, T>; 2],
    a_tiles: &mut Shared<T::Accumulator>,
    b_tiles: &mut Shared<T::Accumulator>,
    [stage, done]: [Val<usize>; 2],
    fetched: &[Vec<Val<T>>; 2],
) {
    a.put(a_tiles, stage, &fetched[0]);
    b.put(b_tiles, stage, &fetched[1]);
    if is_ragged([&a.loader, &b.loader], done) {
        a.loader.mend(a_tiles, stage, done, &|value| a.convert(value));
        b.loader.mend(b_tiles, stage, done, &|value| b.convert(value));
    }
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
/// The operands, the writer and the launch must be those of one plan.
#[device]
pub(super) unsafe fn multiply<T: MatmulScalar, O: Number>(
    tiled: &Traced<Tiled<'_, T>>,
    writer: &mut Writer<'_, T::Accumulator, O>,
) {
    let (tiling, work) = (*tiled.tiling, Work::of_group(tiled));
    let stage_depth = tiling.tile[2];
    // SAFETY: the plan's tiles lie within its operands, and each stage is filled before it is read.
    let (a, b, [mut a_tiles, mut b_tiles]) = unsafe {
        (
            Feed::new(&tiled.left, tiling, work, 0),
            Feed::new(&tiled.right, tiling, work, 1),
            allocate::<T>(tiling),
        )
    };

    let mut stage = Val::<usize>::zero();
    let fetch = |done: Val<usize>| [a.loader.fetch(done), b.loader.fetch(done)];
    fill([&a, &b], &mut a_tiles, &mut b_tiles, [stage, Val::zero()], &fetch(Val::zero()));
    barrier();
    let mut now = (a.load(&a_tiles, stage, 0), b.load(&b_tiles, stage, 0));
    let mut sums = vec![Val::<T::Accumulator>::zero(); tiling.part[0] * tiling.part[1]];
    for turn in 0..work.depth.div_ceil(stage_depth) {
        let ahead = (turn + 1) * stage_depth;
        let fetched = fetch(ahead);
        #[unroll]
        for depth in 1..=stage_depth {
            if depth == stage_depth {
                stage ^= 1;
                fill([&a, &b], &mut a_tiles, &mut b_tiles, [stage, ahead], &fetched);
                barrier();
            }
            let next = (
                a.load(&a_tiles, stage, depth % stage_depth),
                b.load(&b_tiles, stage, depth % stage_depth),
            );
            add_outer_product(&mut sums, &now.0, &now.1);
            now = next;
        }
    }

    let (rows, cols) = (a.share, b.share);
    let run = |(number, sums): (usize, &[Val<T::Accumulator>])| {
        let (row, run) = (number / cols.count, number % cols.count);
        let row = work.origin[0] + rows.first + (row / rows.width * rows.step + row % rows.width);
        let col = work.origin[1] + cols.first + run * cols.step;
        (Run { member: work.output_member, row, col }, sums.to_vec())
    };
    let runs: Vec<_> = sums.chunks(cols.width).enumerate().map(run).collect();
    let mut writer = writer.of_tile(work.origin, tiling);
    #[unroll]
    for runs in runs.chunks(RUNS_IN_FLIGHT) {
        writer.write(runs);
    }
}
