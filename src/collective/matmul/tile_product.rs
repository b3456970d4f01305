//! The engine for a CPU: a tuned routine multiplies the tile, and the work-items only finish it.

use super::MatmulScalar;
use super::epilogue::{Run, Writer};
use super::operand::Operand;
use super::product::Tiled;
use super::schedule::Work;
use super::tiling::Tiling;
use crate::kernel::tile::{self, Factor};
use crate::prelude::*;

fn factor<'a, T: MatmulScalar>(
    operand: &'a Traced<Operand<'_, T>>,
    work: Work,
    side: usize,
) -> Factor<'a, T> {
    let [outer, depth] = *operand.strides;
    let start = work.operand_member * operand.batch_stride
        + work.origin[side] * outer
        + work.first_depth * depth;
    let strides = if side == 0 { [outer, depth] } else { [depth, outer] };
    Factor::new(&operand.elements, start, strides).conjugated(operand.form.conjugated)
}

/// The tile's sums.
///
/// # Safety
///
/// They must be written before they are read.
pub(super) unsafe fn allocate<T: MatmulScalar>(tiling: Tiling) -> Shared<T::Accumulator> {
    // SAFETY: passed on to the caller.
    unsafe { Shared::uninit(tiling.tile[0] * tiling.tile[1]) }
}

/// Each work-item has one column of the tile.
///
/// # Safety
///
/// The operands, the writer and the launch must be those of one plan.
#[device]
pub(super) unsafe fn multiply<T: MatmulScalar, O: Number>(
    tiled: &Traced<Tiled<'_, T>>,
    writer: &mut Writer<'_, T::Accumulator, O>,
) {
    let (work, [height, width, _]) = (Work::of_group(tiled), tiled.tiling.tile);
    let rows = writer.matrix.rows().saturating_sub(work.origin[0]).min(height);
    let cols = writer.matrix.cols().saturating_sub(work.origin[1]).min(width);
    // SAFETY: the product writes the `rows` x `cols` that are read.
    let mut sums = unsafe { allocate::<T>(*tiled.tiling) };
    let factors = [factor(&tiled.left, work, 0), factor(&tiled.right, work, 1)];
    // SAFETY: the plan chose this engine for these types, and the tile is inside its matrices.
    unsafe { tile::multiply(&mut sums, width, factors, [rows, cols, work.depth]) };
    for row in 0..rows {
        let run = Run {
            member: work.output_member,
            row: work.origin[0] + row,
            col: work.origin[1] + local_id(),
        };
        let sum = sums.load_or_zero(row * width + local_id(), local_id() < cols);
        writer.write(&[(run, vec![sum])]);
    }
}
