//! The engine for warp-group multiplies: a ring of stages in shared memory, which bulk copies fill.
//!
//! Each warp-group multiplies 64 rows of the tile straight out of a stage, or out of its registers if the
//! left operand is a tile. An operand that bulk copies cannot bring is written there by the work-items.
//!
//! The code here fills a stage and then multiplies it. The compiler's `producer` pass gives the copies to a
//! work-item of their own, which runs as far ahead as the ring allows: into the next main loop, or the
//! next tile.

use super::boxes::{self, Maps, PANEL_ROWS};
use super::distribution::{Digit, Distribution};
use super::loader::Loader;
use super::main_loop::{Setup, Tail};
use super::tiling::{Image, Tiling};
use super::{MainLoop, MatmulScalar, Source, Tile, vector_len};
use crate::ir::{BulkOp, LeftOperand, SwizzledTile};
use crate::kernel::bulk::{self, LINE_BYTES, Pipeline, WarpGroupSums};
use crate::prelude::*;

const PANEL_BYTES: usize = PANEL_ROWS * LINE_BYTES;
/// The multiplies that one stage feeds.
const STEPS: usize = 4;
/// The sub-groups of a warp-group.
const SUB_GROUPS: usize = 4;

/// As [`WarpGroupSums`] describes.
pub(super) fn distribution(Tiling { tile: [rows, cols, _], .. }: Tiling) -> Distribution {
    let digits = vec![Digit::across(4, 2), Digit::down(8, 1), Digit::down(rows / 16, 16)];
    let runs = (0..cols / 4).map(|pair| [pair % 2 * 8, pair / 2 * 8]).collect();
    Distribution { shape: [rows, cols], digits, runs, run_len: 2 }
}

/// Whether a left operand can be multiplied where it is, in registers.
pub(super) fn can_hold<T: MatmulScalar>(
    main_loop: &MainLoop<T>,
    left: &Source<'_, T>,
    depth: Val<usize>,
) -> bool {
    let [_, cols, stage_depth] = main_loop.setup.tiling.tile.map(|size| size as u64);
    left.whole_tile().is_some_and(|tile| *tile.distribution == main_loop.distribution())
        && depth.constant().is_some_and(|depth| depth <= cols && depth % stage_depth == 0)
}

/// The stages, each a few panels of the left operand and then of the right.
pub(super) struct Ring<T: Value> {
    boxes: Shared<T>,
    pipeline: Pipeline,
    setup: Setup,
    warp_group: Val<usize>,
}

/// A stage that is full.
#[derive(Clone, Copy)]
pub(super) struct Stage {
    number: Val<usize>,
    /// Whether the lines of each operand's boxes run along the depth.
    along_depth: [bool; 2],
}

/// The ring's arrays, which every main loop of a kernel with this tiling shares.
pub(super) fn allocate<T: MatmulScalar>(tiling: Tiling) -> (Shared<T>, Pipeline) {
    let Tiling { tile: [rows, cols, depth], stages, .. } = tiling;
    let purpose = ("ring", tiling);
    // SAFETY: a stage is read only once it is full.
    (
        unsafe { bulk::boxes(purpose, stages * (rows + cols) * depth) },
        Pipeline::new(purpose, stages),
    )
}

fn bulk_maps<T: MatmulScalar>(operand: &Source<'_, T>) -> Option<Maps> {
    operand.stored()?.maps
}

impl<T: MatmulScalar> Ring<T> {
    pub fn new(setup: Setup) -> Self {
        let (boxes, pipeline) = allocate(setup.tiling);
        // Only after a shuffle does NVIDIA's assembler keep the multiplies' addresses in uniform registers.
        let warp_group = match setup.tiling.parts() {
            1 => Val::zero(),
            _ => sub_group::shuffle(sub_group::id() / SUB_GROUPS, 0usize).small(),
        };
        Self { boxes, pipeline, setup, warp_group }
    }

    /// The index of panel `number` of the left (0) or right (1) operand in a stage.
    fn index(&self, stage: Val<usize>, side: usize, number: Val<usize>) -> Val<usize> {
        let [rows, cols, depth] = self.setup.tiling.tile;
        stage * ((rows + cols) * depth) + (number + side * rows / PANEL_ROWS) * (PANEL_ROWS * depth)
    }

    /// The next stage, with the boxes at depth `done` of each operand that bulk copies can bring.
    pub fn fill(&self, operands: &[Source<'_, T>; 2], done: Val<usize>) -> Stage {
        let [left, right] = [0, 1].map(|side| {
            let (operand, tile_rows) = (&operands[side], self.setup.tiling.tile[side]);
            bulk_maps(operand).map_or(Val::zero(), |maps| {
                maps.rows_brought::<T>(tile_rows, operand.rows(), operand.form().along_depth)
            })
        });
        let number = self.pipeline.fill((left + right) * LINE_BYTES, |stage| {
            (0..2).for_each(|side| self.load_boxes(&operands[side], stage, side, done));
        });
        let along_depth =
            operands.each_ref().map(|it| bulk_maps(it).is_none() || it.form().along_depth);
        Stage { number, along_depth }
    }

    #[device]
    fn load_boxes(
        &self,
        operand: &Source<'_, T>,
        stage: Val<usize>,
        side: usize,
        done: Val<usize>,
    ) {
        let Some((stored, maps)) = operand.stored().zip(bulk_maps(operand)) else { return };
        let (member, depth) =
            (stored.member * stored.batch_stride.min(1), operand.corner[1] + done);
        #[unroll]
        for first in (0..self.setup.tiling.tile[side]).step_by(maps.box_rows) {
            let outer = operand.corner[0] + first;
            let origin = if stored.form.along_depth {
                [depth, outer, member]
            } else {
                [outer, depth, member]
            };
            let to = self.boxes.address(self.index(stage, side, (first / PANEL_ROWS).into()));
            let (load, is_made) =
                maps.load(first, operand.rows(), done / self.setup.tiling.tile[2]);
            if is_made {
                self.pipeline.load_box(stage, load, origin, to);
            }
        }
    }

    /// Gives a stage back, if `condition` holds. The warp-group's multiplies must be done with it.
    pub fn release(&self, stage: Stage, condition: impl Into<Val<bool>>) {
        self.pipeline.release(stage.number, condition.into());
    }

    /// What multiply `step` of this warp-group reads of one operand.
    fn operand(&self, stage: Stage, side: usize, step: usize) -> SwizzledTile {
        let along_depth = stage.along_depth[side];
        let first = if side == 0 { self.warp_group } else { Val::zero() };
        let skip =
            if along_depth { LINE_BYTES } else { PANEL_BYTES } / STEPS * step / size_of::<T>();
        let start = self.boxes.address(self.index(stage.number, side, first) + skip);
        SwizzledTile { start, panel_bytes: (!along_depth).then_some(PANEL_BYTES as u32) }
    }

    /// Starts to multiply the left operand of one stage, or the `held` entries of a tile, by the right
    /// operand of another. The product is added to `sums` if `adds`, and otherwise replaces them.
    pub fn multiply(
        &self,
        sums: &mut WarpGroupSums,
        [left, right]: [Stage; 2],
        held: &[Val<T>],
        adds: bool,
    ) {
        let held = sums.begin(held, right.number);
        for step in 0..STEPS {
            let in_stage = || LeftOperand::Shared(self.operand(left, 0, step));
            let left = held.get(step).copied().unwrap_or_else(in_stage);
            let input = self.setup.arithmetic.input;
            sums.multiply(input, left, self.operand(right, 1, step), adds || step > 0);
        }
    }

    /// Writes what the loader has fetched as one operand of a stage.
    fn put(&mut self, stage: Stage, side: usize, loader: &Loader<'_, T>, fetched: &[Val<T>]) {
        let start = self.index(stage.number, side, Val::zero());
        for ([line, depth], piece) in loader.places().zip(fetched.chunks(vector_len::<T>())) {
            // SAFETY: a piece is a vector at a multiple of its width, and the swizzle moves whole ones.
            unsafe {
                self.boxes.store_aligned(start + bulk::swizzled::<T>(line, depth), piece, true)
            };
        }
    }

    /// Sets all of a stage from depth `kept` on to zero: a box does not stop where the product does.
    #[device]
    fn cut(&mut self, stage: Stage, side: usize, kept: Val<usize>) {
        let (tile, start) = (self.setup.tiling.tile, self.index(stage.number, side, Val::zero()));
        for at in (local_id()..tile[side] * tile[2]).step_by(local_size()) {
            let (line, along) = (at / tile[2], at % tile[2]);
            let depth = if stage.along_depth[side] { along } else { line % PANEL_ROWS };
            self.boxes.store_if(
                start + bulk::swizzled::<T>(line, along),
                Val::zero(),
                depth >= kept,
            );
        }
    }
}

impl<T: Value> State for Ring<T> {
    fn save(&self, _: &mut crate::kernel::rewrite::Snapshot) {}

    fn restore(&mut self, _: &mut dyn Iterator<Item = crate::kernel::rewrite::Id>) {}
}

/// Comes after a work-group's last main loop over these operands.
pub(super) fn finish<T: MatmulScalar>(tiling: Tiling, operands: [&Source<'_, T>; 2]) {
    if operands.into_iter().filter_map(bulk_maps).any(|maps| maps.are_shared) {
        allocate::<T>(tiling).1.drain();
    }
}

/// Lets every warp-group's multiplies see what the work-items have written to a stage.
fn publish() {
    bulk::emit(BulkOp::PublishShared);
    barrier();
}

/// The loop over the depth.
struct Turns<'a, T: MatmulScalar> {
    operands: &'a [Source<'a, T>; 2],
    /// For each operand that the work-items write, its side and its loader.
    loaders: Vec<(usize, Loader<'a, T>)>,
    depth: Val<usize>,
    /// Whether the last boxes may hold terms past the depth.
    overruns: Val<bool>,
}

impl<T: MatmulScalar> Turns<'_, T> {
    /// Starts the multiplies at depth `done`, and waits for those before them.
    #[device]
    fn take(
        &self,
        ring: &mut Ring<T>,
        sums: &mut WarpGroupSums,
        done: Val<usize>,
        held: &[Val<T>],
    ) -> Stage {
        // A closure may end the kernel, so it runs while no copy is under way.
        let fetched: Vec<_> = self.loaders.iter().map(|(_, loader)| loader.fetch(done)).collect();
        let stage = ring.fill(self.operands, done);
        #[unroll]
        for ((side, loader), fetched) in self.loaders.iter().zip(&fetched) {
            ring.put(stage, *side, loader, fetched);
        }
        if self.overruns && self.depth - done < ring.setup.tiling.tile[2] {
            #[unroll]
            for side in [0, 1].into_iter().filter(|&side| bulk_maps(&self.operands[side]).is_some())
            {
                ring.cut(stage, side, self.depth - done);
            }
            publish();
        }
        if !self.loaders.is_empty() {
            publish();
        }
        ring.multiply(sums, [stage; 2], held, true);
        sums.commit();
        stage
    }
}

/// # Safety
///
/// As for `MainLoop::accumulate`. An operand is a tile only if it is the left, and [`can_hold`] it. If an
/// operand's boxes are fitted, the tile's entries past the edges become zero.
#[device]
pub(super) unsafe fn add_product<T: MatmulScalar>(
    setup: Setup,
    tile: &mut Tile<T::Accumulator>,
    operands: &[Source<'_, T>; 2],
    depth: Val<usize>,
    tail: Tail,
) {
    let (tiling, stage_depth) = (setup.tiling, setup.tiling.tile[2]);
    let is_written =
        |side: &usize| bulk_maps(&operands[*side]).is_none() && operands[*side].tile().is_none();
    let image = Image { strides: [stage_depth, 1], len: 0 };
    let loader = |side: usize| {
        (side, Loader::by_elements(&operands[side], [tiling.tile[side], stage_depth], image))
    };
    let turns = Turns {
        operands,
        loaders: [0, 1].into_iter().filter(is_written).map(loader).collect(),
        depth,
        overruns: (depth % stage_depth != 0) & matches!(tail, Tail::Anywhere),
    };
    let (mut ring, mut sums) = (Ring::<T>::new(setup), WarpGroupSums::holding(&tile.entries));
    let mut last = Val::<usize>::zero();
    if let Some((left, depth)) = operands[0].tile().zip(depth.constant()) {
        #[unroll]
        for (turn, held) in
            left.entries.chunks(stage_depth / 2).take(depth as usize / stage_depth).enumerate()
        {
            let stage = turns.take(&mut ring, &mut sums, (turn * stage_depth).into(), held);
            ring.pipeline.release(last, Val::from(turn > 0));
            last = stage.number;
        }
    } else {
        for turn in 0..depth.div_ceil(stage_depth) {
            let stage = turns.take(&mut ring, &mut sums, (turn * stage_depth).small(), &[]);
            ring.pipeline.release(last, turn > 0);
            last = stage.number;
        }
    }
    tile.entries = sums.finish();
    ring.pipeline.release(last, depth > 0);
    if operands.iter().filter_map(bulk_maps).any(Maps::are_fitted) {
        boxes::clear_past_the_edges(tile, operands.each_ref().map(Source::rows));
    }
}
