//! The boxes in which bulk copies bring an `outer` x `depth` operand, a stage's depth at a time.
//!
//! The copy engine fills what a box has past the operand's edge with zeros, but more slowly than it copies. So a
//! planned product's boxes are *fitted*: they stop at the last row, and leave the rest of the stage as it was.

use super::operand::{lines, members};
use super::{Tile, vector_len};
use crate::ScalarType;
use crate::ir::TensorMap;
use crate::kernel::bulk::{LINE_BYTES, Load};
use crate::prelude::*;

/// The rows in a panel of a stage. No whole box has fewer.
pub(super) const PANEL_ROWS: usize = 64;

/// An operand, described to the bulk copy engine.
#[derive(Argument)]
pub(super) struct Boxes {
    whole: TensorMap,
    /// If they are fitted, the box that ends with the last row.
    last: Option<TensorMap>,
    /// The rows in a whole box.
    rows: Const<usize>,
    /// Whether the work-groups of a pair take turns to load them for both.
    are_shared: Const<bool>,
}

impl Boxes {
    /// For any block of the operand, in any tiling.
    pub fn plain<T: Element>(operand: &Matrix<'_, T>) -> Self {
        let whole = in_boxes(operand, PANEL_ROWS);
        Self { whole, last: None, rows: Const(PANEL_ROWS), are_shared: Const(false) }
    }

    /// For blocks that start at multiples of `tile_rows`. A line across the depth holds only a panel's rows.
    pub fn fitted<T: Element>(operand: &Matrix<'_, T>, tile_rows: usize, are_shared: bool) -> Self {
        let rows = if operand.layout() == Layout::RowMajor { tile_rows } else { PANEL_ROWS };
        let last = in_boxes(operand, (operand.rows() - 1) % rows + 1);
        Self {
            whole: in_boxes(operand, rows),
            last: Some(last),
            rows: Const(rows),
            are_shared: Const(are_shared),
        }
    }
}

/// A box's rows are a multiple of this, since its lines are whole vectors.
fn row_unit<T>(along_depth: bool) -> usize {
    if along_depth { 1 } else { vector_len::<T>() }
}

fn in_boxes<T: Element>(operand: &Matrix<'_, T>, rows: usize) -> TensorMap {
    let along_depth = operand.layout() == Layout::RowMajor;
    let (rows, depth) = (rows.next_multiple_of(row_unit::<T>(along_depth)), line_len::<T>());
    tensor_map(operand, if along_depth { [depth, rows] } else { [rows, depth] })
}

/// The elements in a whole line of a box.
pub(super) fn line_len<T>() -> usize {
    LINE_BYTES / size_of::<T>()
}

/// Describes an aligned matrix, in boxes with so many elements in a line and so many lines.
pub(super) fn tensor_map<T: Element>(matrix: &Matrix<'_, T>, box_extent: [usize; 2]) -> TensorMap {
    let [count, len] = lines(matrix, matrix.layout());
    let mut ty = ScalarType::U8;
    T::fields(0, &mut |_, field| ty = field.unsigned());
    let batch_stride = if members(matrix) > 1 { matrix.batch_stride() } else { matrix.ld() };
    TensorMap {
        buffer: 0,
        offset_bytes: matrix.storage().region().offset_bytes as u64,
        ty,
        extent: [len, count, members(matrix)].map(|size| size as u64),
        strides_bytes: [matrix.ld(), batch_stride].map(|step| (step * size_of::<T>()) as u64),
        box_extent: box_extent.map(|size| size as u32),
    }
}

/// [`Boxes`] as a kernel sees them.
#[derive(Clone, Copy)]
pub(super) struct Maps {
    whole: Const<u32>,
    last: Option<Const<u32>>,
    pub box_rows: usize,
    pub are_shared: bool,
}

impl Maps {
    pub fn of(boxes: Traced<Boxes>) -> Self {
        Self {
            whole: boxes.whole,
            last: boxes.last,
            box_rows: *boxes.rows,
            are_shared: *boxes.are_shared,
        }
    }

    pub fn are_fitted(self) -> bool {
        self.last.is_some()
    }

    /// The rows that a tile's boxes bring, of a block that has `rows` from the tile's first on.
    pub fn rows_brought<T>(
        self,
        tile_rows: usize,
        rows: Val<usize>,
        along_depth: bool,
    ) -> Val<usize> {
        let unit = row_unit::<T>(along_depth);
        if self.are_fitted() { rows.min(tile_rows).div_ceil(unit) * unit } else { tile_rows.into() }
    }

    /// How to load the box that starts at row `first` of a block of `rows`, and whether this work-group does so
    /// in this turn of its main loop.
    pub fn load(self, first: usize, rows: Val<usize>, turn: Val<usize>) -> (Load, Val<bool>) {
        let other_map = self.last.map(|last| (last, rows.below(first + self.box_rows)));
        let exists = Val::from(first).below(rows) | !self.are_fitted();
        let is_its_turn = ((turn ^ group_id()) % 2).below(1usize) | !self.are_shared;
        (Load { map: self.whole, other_map, to_pair: self.are_shared }, exists & is_its_turn)
    }
}

/// Zeroes the sums past the last row or column. Fitted boxes leave them arbitrary, and an epilogue sees them.
#[device]
pub(super) fn clear_past_the_edges<S: Number>(tile: &mut Tile<S>, extent: [Val<usize>; 2]) {
    let ([rows, cols], [height, width]) = (extent, tile.shape());
    if (rows < height) | (cols < width) {
        *tile =
            tile.map(|sum, row, col| select(row.below(rows) & col.below(cols), sum, Val::zero()));
    }
}
