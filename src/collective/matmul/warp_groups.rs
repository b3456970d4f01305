//! The engine for warp-group multiplies: a producer and consumers around a ring of stages.
//!
//! One work-item, the producer, has the bulk copy engine fill the stages. Each of the other
//! warp-groups multiplies 64 rows of the tile straight out of shared memory. Two phase barriers for
//! each stage say that it is full and that it is free again. Work-groups stay resident and take one
//! tile after another, so the next tile's operands arrive while this one is stored.

use super::MatmulScalar;
use super::epilogue::{Run, Writer};
use super::operand::{BOX_LINES, Operand};
use super::product::Tiled;
use super::schedule::Work;
use super::tiling::{RESULT_BOX_LINES, Tiling, WARP_GROUP};
use crate::ir::{BulkOp, SwizzledTile};
use crate::kernel::bulk::{self, LINE_BYTES, PhaseBarriers, WarpGroupSums};
use crate::prelude::*;

const BOX_BYTES: usize = BOX_LINES * LINE_BYTES;
/// The multiplies that one stage feeds.
const STEPS: usize = 4;
const LANES: usize = 32;
const SUB_GROUPS: usize = WARP_GROUP / LANES;
/// With two consumers, the producer gives up registers for their sums.
const PRODUCER_REGISTERS: u32 = 40;
const CONSUMER_REGISTERS: u32 = 232;

/// The stages, each a few boxes of the left operand and then of the right.
pub(super) struct Ring<T: Value> {
    boxes: Shared<T>,
    full: PhaseBarriers,
    free: PhaseBarriers,
    tiling: Tiling,
}

/// The ring, and two boxes of the result for each sub-group that multiplies.
pub(super) fn allocate<T: MatmulScalar, O: Value>(tiling: Tiling) -> (Ring<T>, Shared<O>) {
    let Tiling { tile: [rows, cols, _], stages, .. } = tiling;
    let boxes = bulk::boxes(stages * (rows + cols) * LINE_BYTES / size_of::<T>());
    let ring =
        Ring { boxes, full: PhaseBarriers::new(stages), free: PhaseBarriers::new(stages), tiling };
    let result_lines = tiling.parts() * SUB_GROUPS * 2 * RESULT_BOX_LINES;
    (ring, bulk::boxes(result_lines * LINE_BYTES / size_of::<O>()))
}

/// A place in the ring. The parity flips with each lap.
#[derive(Clone, Copy, State)]
struct Cursor {
    stage: Val<usize>,
    parity: Val<usize>,
}

impl Cursor {
    #[device]
    fn advance(&mut self, stages: usize) {
        let wraps = self.stage == stages - 1;
        self.stage = select::<usize>(wraps, 0, self.stage + 1).small();
        self.parity ^= wraps as usize;
    }
}

impl<T: MatmulScalar> Ring<T> {
    fn stage_bytes(&self) -> usize {
        (self.tiling.tile[0] + self.tiling.tile[1]) * LINE_BYTES
    }

    /// The index of box `number` of the left (0) or right (1) operand in a stage.
    fn index(&self, stage: Val<usize>, side: usize, number: Val<usize>) -> Val<usize> {
        let [stage_len, box_len] =
            [self.stage_bytes(), BOX_BYTES].map(|bytes| bytes / size_of::<T>());
        stage * stage_len + (number + side * self.tiling.tile[0] / BOX_LINES) * box_len
    }

    /// What multiply `step` reads of an operand whose part starts at box `first`.
    fn tile(
        &self,
        operand: &Traced<Operand<'_, T>>,
        stage: Val<usize>,
        side: usize,
        first: Val<usize>,
        step: usize,
    ) -> SwizzledTile {
        let along_depth = operand.form.along_depth;
        let skip = if along_depth { LINE_BYTES } else { BOX_BYTES } / STEPS * step / size_of::<T>();
        let start = self.boxes.address(self.index(stage, side, first) + skip);
        SwizzledTile { start, panel_bytes: (!along_depth).then_some(BOX_BYTES as u32) }
    }

    /// Starts the copies of one operand's boxes at depth `done`.
    fn fill(
        &self,
        operand: &Traced<Operand<'_, T>>,
        stage: Val<usize>,
        side: usize,
        work: Work,
        done: Val<usize>,
    ) {
        let Some(map) = operand.map else { return };
        let member = work.operand_member * operand.batch_stride.min(1);
        for number in 0..self.tiling.tile[side] / BOX_LINES {
            let outer = work.origin[side] + number * BOX_LINES;
            let origin = if operand.form.along_depth {
                [done, outer, member]
            } else {
                [outer, done, member]
            };
            self.full.load_box(
                stage,
                map,
                origin,
                self.boxes.address(self.index(stage, side, number.into())),
            );
        }
    }

    /// Tells the producer that this warp-group is done with a stage.
    #[device]
    fn release(&self, stage: Val<usize>) {
        if local_id() % WARP_GROUP == 0 {
            self.free.arrive(stage);
        }
    }
}

#[device]
fn produce<T: MatmulScalar>(tiled: &Traced<Tiled<'_, T>>, ring: &Ring<T>, tiles: Val<usize>) {
    // Waiting for the phase before the first ends at once, so the first lap finds each stage free.
    let mut cursor = Cursor { stage: Val::zero(), parity: 1.into() };
    for number in (group_id()..tiles).step_by(group_count()) {
        let work = Work::numbered(tiled, number);
        let end = (work.first_depth + work.depth).small();
        for done in (work.first_depth..end).step_by(ring.tiling.tile[2]) {
            ring.free.wait(cursor.stage, cursor.parity);
            ring.full.arrive_expecting(cursor.stage, ring.stage_bytes());
            ring.fill(&tiled.left, cursor.stage, 0, work, done);
            ring.fill(&tiled.right, cursor.stage, 1, work, done);
            cursor.advance(ring.tiling.stages);
        }
    }
}

/// Finishes a sub-group's 16 rows, one box at a time, through its two boxes of `staging`.
///
/// # Safety
///
/// The whole sub-group must call it, and nothing else may use those boxes.
#[device]
unsafe fn write<S: Number, O: Number>(
    writer: &mut Writer<'_, S, O>,
    staging: &mut Shared<O>,
    sums: &[Val<S>],
    first: Run,
) {
    let (lane, line_len) = (sub_group::lane(), LINE_BYTES / size_of::<O>());
    let box_len = RESULT_BOX_LINES * line_len;
    let boxes = sums.chunks(line_len / 2);
    let alternates = boxes.len() % 2 == 0;
    #[unroll]
    for (number, sums) in boxes.enumerate() {
        let start = (sub_group::id() - SUB_GROUPS) * (2 * box_len) + number % 2 * box_len;
        let first = Run { col: first.col + number * line_len, ..first };
        let place = |pair: usize| (lane / 4 + pair % 2 * 8, lane % 4 * 2 + pair / 2 * 8);
        let run = |(pair, sums): (usize, &[Val<S>])| {
            let (row, col) = place(pair);
            (Run { row: first.row + row, col: first.col + col, ..first }, sums.to_vec())
        };
        let pairs = writer.finish(&sums.chunks(2).enumerate().map(run).collect::<Vec<_>>());
        if writer.map.is_some() && lane == 0 {
            bulk::emit(BulkOp::WaitStores(alternates.into()));
        }
        sub_group::barrier();
        #[unroll]
        for (pair, (_, values)) in pairs.iter().enumerate() {
            let (row, col) = place(pair);
            #[unroll]
            for (skip, values) in values.chunks(2.min(16 / size_of::<O>())).enumerate() {
                // SAFETY: a pair starts at an even column, and the swizzle moves whole 16-byte pieces.
                unsafe {
                    staging.store_aligned(
                        start + bulk::swizzled::<O>(row, col + skip),
                        values,
                        true,
                    )
                };
            }
        }
        if writer.map.is_some() {
            bulk::emit(BulkOp::PublishShared);
        }
        sub_group::barrier();
        // A bulk store knows no diagonal, and is not trusted with a part of a vector.
        if writer.is_regular & writer.map.is_some() {
            if let Some(map) = writer.map {
                if lane == 0 {
                    bulk::store_box(
                        map,
                        [first.col, first.row, first.member],
                        staging.address(start),
                    );
                }
            }
        } else {
            // The wait above counts on a bulk store from each box.
            if writer.map.is_some() && lane == 0 {
                bulk::emit(BulkOp::WaitStores(0));
            }
            store_entries(writer, staging, start, first, 2 * sums.len());
        }
    }
}

/// Stores `cols` columns of the box at `start` of `staging`, an entry for each work-item at a time.
#[device]
fn store_entries<S: Number, O: Number>(
    writer: &mut Writer<'_, S, O>,
    staging: &Shared<O>,
    start: Val<usize>,
    first: Run,
    cols: usize,
) {
    let (lane, across) = (sub_group::lane(), (LINE_BYTES / size_of::<O>()).min(LANES));
    for row in (lane / across..RESULT_BOX_LINES).step_by(LANES / across) {
        #[unroll]
        for col in (0..cols).step_by(across).map(|skip| lane % across + skip) {
            let value = staging.load_or_zero(start + bulk::swizzled::<O>(row, col), true);
            if col < cols {
                let run = Run { row: first.row + row, col: first.col + col, ..first };
                writer.store(&[(run, vec![value])]);
            }
        }
    }
}

/// # Safety
///
/// As for [`multiply`]; each warp-group but the first calls it.
#[device]
unsafe fn consume<T: MatmulScalar, O: Number>(
    tiled: &Traced<Tiled<'_, T>>,
    ring: &Ring<T>,
    tiles: Val<usize>,
    staging: &mut Shared<O>,
    writer: &mut Writer<'_, T::Accumulator, O>,
) {
    let (tiling, consumer) = (ring.tiling, sub_group::id() / SUB_GROUPS - 1);
    let mut cursor = Cursor { stage: Val::zero(), parity: Val::zero() };
    for number in (group_id()..tiles).step_by(group_count()) {
        let work = Work::numbered(tiled, number);
        let mut sums = WarpGroupSums::new(tiling.tile[1]);
        let mut previous = cursor.stage;
        for turn in 0..work.depth.div_ceil(tiling.tile[2]) {
            ring.full.wait(cursor.stage, cursor.parity);
            bulk::emit(BulkOp::BeginMultiplies);
            #[unroll]
            for step in 0..STEPS {
                let left = ring.tile(&tiled.left, cursor.stage, 0, consumer, step);
                let right = ring.tile(&tiled.right, cursor.stage, 1, Val::zero(), step);
                sums.multiply(tiled.arithmetic.input, [left, right], (turn > 0) | (step > 0));
            }
            bulk::emit(BulkOp::CommitMultiplies);
            bulk::emit(BulkOp::WaitMultiplies { pending: 1, settled: Vec::new() });
            if turn > 0 {
                ring.release(previous);
            }
            previous = cursor.stage;
            cursor.advance(tiling.stages);
        }
        let sums = sums.finish();
        ring.release(previous);
        let row = work.origin[0] + (sub_group::id() - SUB_GROUPS) * RESULT_BOX_LINES;
        // SAFETY: a sub-group's control flow is uniform here, and its boxes are its own.
        unsafe {
            write(
                &mut writer.of_tile(work.origin, tiling),
                staging,
                &sums,
                Run { member: work.output_member, row, col: work.origin[1] },
            )
        };
    }
    bulk::emit(BulkOp::WaitStores(0));
}

/// # Safety
///
/// The operands, the writer and the launch must be those of one plan.
#[device]
pub(super) unsafe fn multiply<T: MatmulScalar, O: Number>(
    tiled: &Traced<Tiled<'_, T>>,
    writer: &mut Writer<'_, T::Accumulator, O>,
) {
    let tiling = *tiled.tiling;
    let (stages, consumers) = (tiling.stages, tiling.parts());
    let (ring, mut staging) = allocate::<T, O>(tiling);
    if local_id() == 0 {
        #[unroll]
        for stage in 0..stages {
            ring.full.init(stage, 1);
            ring.free.init(stage, consumers);
        }
        bulk::emit(BulkOp::PublishShared);
    }
    barrier();

    let tiles = (tiled.schedule.tiles[0] * tiled.schedule.tiles[1] * writer.matrix.batch()).small();
    if sub_group::id() < SUB_GROUPS {
        if consumers > 1 {
            bulk::emit(BulkOp::SetRegisters { count: PRODUCER_REGISTERS, grow: false });
        }
        if local_id() == 0 {
            produce(tiled, &ring, tiles);
        }
    } else {
        if consumers > 1 {
            bulk::emit(BulkOp::SetRegisters { count: CONSUMER_REGISTERS, grow: true });
        }
        // SAFETY: passed on to the caller.
        unsafe { consume(tiled, &ring, tiles, &mut staging, writer) };
    }
}
