//! Stores the tile of a warp-group multiply through shared memory, by the bulk copy engine if it can.

use super::access::Run;
use super::epilogue::{Output, Writer};
use super::tiling::RESULT_BOX_LINES;
use super::{Tile, Work};
use crate::ir::BulkOp;
use crate::kernel::bulk::{self, LINE_BYTES};
use crate::prelude::*;

const LANES: usize = 32;

/// Two boxes of the result for each sub-group of a tile of this height.
///
/// # Safety
///
/// They must be written before they are read.
pub(super) unsafe fn allocate<O: Value>(height: usize) -> Shared<O> {
    // SAFETY: passed on to the caller.
    unsafe { bulk::boxes("boxes of the result", 2 * height * LINE_BYTES / size_of::<O>()) }
}

/// Finishes each sub-group's 16 rows, one box at a time, through its two boxes.
///
/// # Safety
///
/// The whole work-group must call it, with the sums of the writer's tile as warp-groups hold them.
#[device]
pub(super) unsafe fn write<S: Number, O: Number>(
    writer: &mut Writer<'_, S, O>,
    sums: &Tile<S>,
    work: Work,
) {
    // SAFETY: a box is written before it is stored.
    let mut staging = unsafe { allocate::<O>(sums.shape()[0]) };
    let (lane, line_len) = (sub_group::lane(), LINE_BYTES / size_of::<O>());
    let box_len = RESULT_BOX_LINES * line_len;
    let runs = sums.runs([work.row, work.col]);
    let boxes = runs.chunks(line_len / 4);
    let alternates = boxes.len() % 2 == 0;
    #[unroll]
    for (number, runs) in boxes.enumerate() {
        let start = sub_group::id() * (2 * box_len) + number % 2 * box_len;
        let first = [work.row + sub_group::id() * RESULT_BOX_LINES, work.col + number * line_len];
        let pairs = writer.finish(runs);
        if writer.map.is_some() && lane == 0 {
            bulk::emit(BulkOp::WaitStores(alternates.into()));
        }
        sub_group::barrier();
        #[unroll]
        for (pair, (_, values)) in pairs.iter().enumerate() {
            let (row, col) = (lane / 4 + pair % 2 * 8, lane % 4 * 2 + pair / 2 * 8);
            #[unroll]
            for (skip, values) in values.chunks(2.min(16 / size_of::<O>())).enumerate() {
                let index = start + bulk::swizzled::<O>(row, col + skip);
                // SAFETY: a pair starts at an even column, and the swizzle moves whole 16-byte pieces.
                unsafe { staging.store_aligned(index, values, true) };
            }
        }
        if writer.map.is_some() {
            bulk::emit(BulkOp::PublishShared);
        }
        sub_group::barrier();
        // A bulk store knows no diagonal, and is not trusted with a part of a vector.
        if writer.access.is_regular & writer.map.is_some() {
            if let Some(map) = writer.map {
                if lane == 0 {
                    bulk::store_box(map, [first[1], first[0], work.layer], staging.address(start));
                }
            }
        } else {
            // The wait above counts on a bulk store from each box.
            if writer.map.is_some() && lane == 0 {
                bulk::emit(BulkOp::WaitStores(0));
            }
            store_entries(writer, &staging, start, first, 4 * runs.len());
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
                writer.access.store(&[([first[0] + row, first[1] + col], vec![value])]);
            }
        }
    }
}

/// Comes after a work-group's last tile: its boxes must stay until they have been read.
pub(super) fn finish<O: Number>(output: &Traced<Output<'_, O>>) {
    if output.map.is_some() {
        bulk::emit(BulkOp::WaitStores(0));
    }
}
