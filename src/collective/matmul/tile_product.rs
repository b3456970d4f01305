//! The engine for a CPU: a tuned routine multiplies the tile into shared memory. Each work-item has one
//! column of it.

use super::distribution::{Digit, Distribution};
use super::epilogue::Writer;
use super::tiling::Tiling;
use super::{MatmulScalar, Source, Tile, Work};
use crate::kernel::scratch;
use crate::kernel::tile::{self, Factor};
use crate::prelude::*;

pub(super) fn distribution(Tiling { tile: [rows, cols, _], .. }: Tiling) -> Distribution {
    let runs = (0..rows).map(|row| [row, 0]).collect();
    Distribution { shape: [rows, cols], digits: vec![Digit::across(cols, 1)], runs, run_len: 1 }
}

/// The tile's sums.
///
/// # Safety
///
/// They must be written before they are read.
pub(super) unsafe fn allocate<T: MatmulScalar>(tiling: Tiling) -> Shared<T::Accumulator> {
    // SAFETY: passed on to the caller.
    unsafe { scratch::array("sums", tiling.tile[0] * tiling.tile[1]) }
}

/// A stage of an operand that is not in memory.
///
/// # Safety
///
/// It must be written before it is read.
pub(super) unsafe fn allocate_stage<T: MatmulScalar>(tiling: Tiling, side: usize) -> Shared<T> {
    // SAFETY: passed on to the caller.
    unsafe { scratch::array(("stages", side), tiling.tile[side] * tiling.tile[2]) }
}

/// Writes `[outer, depth]` of an operand to shared memory, with the outer dimension contiguous.
///
/// # Safety
///
/// The array's last readers must have passed a barrier.
#[device]
unsafe fn stage<T: MatmulScalar>(
    operand: &Source<'_, T>,
    tiling: Tiling,
    side: usize,
) -> Shared<T> {
    let [outer, depth] = [tiling.tile[side], tiling.tile[2]];
    // SAFETY: the product reads no more than the operand has, which is all written here.
    let mut array = unsafe { allocate_stage::<T>(tiling, side) };
    if operand.rows() > 0 {
        for at in (local_id()..operand.cols().min(depth) * outer).step_by(local_size()) {
            array[at] = operand.element([at % outer, at / outer]);
        }
    }
    array
}

/// Sets `sums` to the product of the operands, as far as both reach and at most `depth` deep. It gives the
/// rows and columns that it has set.
///
/// # Safety
///
/// As for `MainLoop::accumulate`. `depth` is at most a stage's, unless both operands are in memory.
unsafe fn multiply<T: MatmulScalar>(
    tiling: Tiling,
    sums: &mut Shared<T::Accumulator>,
    operands: &[Source<'_, T>; 2],
    depth: Val<usize>,
) -> [Val<usize>; 2] {
    // SAFETY: a product ends with a barrier.
    let stage = |side: usize| unsafe { stage(&operands[side], tiling, side) }.into_global();
    let staged = [0, 1].map(|side| operands[side].stored().is_none().then(|| stage(side)));
    let factor = |side: usize| {
        let operand = &operands[side];
        let (memory, (start, [outer, depth])) = match (operand.stored(), &staged[side]) {
            (Some(stored), _) => (&*stored.elements, operand.start(stored)),
            (_, array) => {
                let array = array.as_ref().expect("an operand is staged unless it is in memory");
                (array, (Val::zero(), [1, tiling.tile[side]].map(Val::from)))
            }
        };
        let strides = if side == 0 { [outer, depth] } else { [depth, outer] };
        Factor::new(memory, start, strides).conjugated(operand.form().conjugated)
    };
    let [rows, cols] = [0, 1].map(|side| operands[side].rows().min(tiling.tile[side]));
    let depth = depth.min(operands[0].cols()).min(operands[1].cols());
    // SAFETY: the engine was chosen for these types, and the extent is inside both operands.
    unsafe { tile::multiply(sums, tiling.tile[1], [0, 1].map(factor), [rows, cols, depth]) };
    [rows, cols]
}

/// # Safety
///
/// As for `MainLoop::accumulate`.
#[device]
pub(super) unsafe fn add_product<T: MatmulScalar>(
    tiling: Tiling,
    tile: &mut Tile<T::Accumulator>,
    operands: &[Source<'_, T>; 2],
    depth: Val<usize>,
) {
    let [height, width, stage_depth] = tiling.tile;
    let is_in_memory = operands.iter().all(|operand| operand.stored().is_some());
    let at_once = select::<usize>(is_in_memory, depth.max(1), stage_depth);
    // SAFETY: only what a product has set is read.
    let mut sums = unsafe { allocate::<T>(tiling) };
    for done in (0..depth).step_by(at_once) {
        let rest = operands.each_ref().map(|operand| operand.unchecked_at([Val::zero(), done]));
        // SAFETY: passed on to the caller.
        let [rows, cols] = unsafe { multiply(tiling, &mut sums, &rest, at_once) };
        let sum = |row: usize| {
            sums.load_or_zero(local_id() + row * width, (row < rows) & (local_id() < cols))
        };
        tile.add((0..height).map(sum).collect());
    }
}

/// Multiplies and stores one of GEMM's tiles, which are too large for the work-items to hold.
///
/// # Safety
///
/// As for `MainLoop::accumulate`, with the writer of that tile.
#[device]
pub(super) unsafe fn write_product<T: MatmulScalar, O: Number>(
    tiling: Tiling,
    writer: &mut Writer<'_, T::Accumulator, O>,
    operands: &[Source<'_, T>; 2],
    work: Work,
) {
    // SAFETY: only what the product has set is read.
    let mut sums = unsafe { allocate::<T>(tiling) };
    // SAFETY: passed on to the caller.
    let [rows, cols] = unsafe { multiply(tiling, &mut sums, operands, work.depth) };
    for row in 0..rows {
        let sum = sums.load_or_zero(row * tiling.tile[1] + local_id(), local_id() < cols);
        writer.write(&[([work.row + row, work.col + local_id()], vec![sum])]);
    }
}
