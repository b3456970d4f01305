//! Moves runs of a tile to and from a matrix: as vectors, unless something cuts through some.

use crate::Triangle;
use crate::kernel::rewrite::Call;
use crate::prelude::*;

/// The row and column at which consecutive entries of a row start, which is at a multiple of their
/// number from the tile's corner. They may reach past the matrix's edges.
pub(super) type Run = [Val<usize>; 2];

/// A run with its entries. Those that are handled together have one length.
pub(super) type Filled<T> = (Run, Vec<Val<T>>);

/// One tile's part of one matrix.
#[derive(State)]
pub(super) struct Access<T: Value> {
    pub matrix: GlobalMatrix<T>,
    /// Whether each vector is aligned, and the matrix has either all or none of it.
    pub is_regular: Val<bool>,
    /// The most entries in a vector.
    width: Const<usize>,
    /// The step to the next column, which is 1 if the tile is regular.
    col_step: Val<usize>,
    triangle: Const<Option<Triangle>>,
}

impl<T: Value> Access<T> {
    /// For a row-major matrix whose rows are aligned to `width` entries.
    pub fn to_aligned(
        matrix: GlobalMatrix<T>,
        width: usize,
        triangle: Option<Triangle>,
        [row, col]: Run,
        [height, tile_width]: [usize; 2],
    ) -> Self {
        let is_ragged = matrix.cols().below(col + tile_width) & !is_multiple(matrix.cols(), width);
        let meets_diagonal =
            row.below(col + tile_width) & col.below(row + height) & triangle.is_some();
        let is_regular = !(is_ragged | meets_diagonal);
        Self {
            matrix,
            is_regular,
            width: Const(width),
            col_step: 1.into(),
            triangle: Const(triangle),
        }
    }

    /// For any matrix, whose layout and alignment are found as the kernel runs.
    pub fn to_any(
        matrix: &GlobalMatrix<T>,
        width: usize,
        triangle: Option<Triangle>,
        corner: Run,
        shape: [usize; 2],
    ) -> Self {
        let [row_step, col_step] = matrix.strides();
        let is_aligned = (col_step ^ 1).below(1usize)
            & is_multiple(row_step | corner[1], width)
            & matrix.storage.is_aligned(matrix.start, width);
        let aligned = Self::to_aligned(matrix.selected(), width, triangle, corner, shape);
        Self { is_regular: aligned.is_regular & is_aligned, col_step, ..aligned }
    }

    /// Whether an entry is one to touch.
    pub fn has(&self, [row, col]: Run) -> Val<bool> {
        let inside = row.below(self.matrix.rows()) & col.below(self.matrix.cols());
        match *self.triangle {
            None => inside,
            Some(Triangle::Lower) => inside & !row.below(col),
            Some(Triangle::Upper) => inside & !col.below(row),
        }
    }

    /// The row and column of an entry to touch: this one, or one near it.
    pub fn nearest(&self, [row, col]: Run) -> Run {
        let (row, col) = (row.min(self.matrix.rows() - 1), col.min(self.matrix.cols() - 1));
        match *self.triangle {
            None => [row, col],
            Some(Triangle::Lower) => [row, col.min(row)],
            Some(Triangle::Upper) => [row, col.max(row)],
        }
    }

    /// Where an access of `width` entries lies in the matrix's storage, and whether it is to be made.
    fn locate(&self, [row, col]: Run, skip: usize, width: usize) -> (Val<usize>, Val<bool>) {
        let step = if width > 1 { 1.into() } else { self.col_step };
        let position = self.matrix.position(row, 0usize) + col * step + step * skip;
        (position, self.has([row, col + skip]))
    }

    /// # Safety
    ///
    /// `width` is 1, or the tile is regular and `width` divides both `len` and the vectors' width.
    unsafe fn load_by(&self, runs: &[Run], len: usize, width: usize) -> Vec<Val<T>> {
        let (_unchecked, mut entries) = (Call::enter(false), Vec::new());
        for &run in runs {
            for skip in (0..len).step_by(width) {
                let (position, inside) = self.locate(run, skip, width);
                // SAFETY: a run starts at a multiple of its length, in a row that is aligned to `width`.
                entries
                    .extend(unsafe { self.matrix.storage.load_aligned(position, width, inside) });
            }
        }
        entries
    }

    /// # Safety
    ///
    /// As for [`Self::load_by`].
    unsafe fn store_by(&mut self, runs: &[Filled<T>], width: usize) {
        let _unchecked = Call::enter(false);
        for &(run, ref entries) in runs {
            for (skip, values) in (0..).step_by(width).zip(entries.chunks(width)) {
                let (position, inside) = self.locate(run, skip, width);
                // SAFETY: they are the matrix's own elements, and aligned as in `load_by`.
                unsafe { self.matrix.storage.store_aligned(position, values, inside) };
            }
        }
    }

    /// What the matrix's storage holds in these runs of `len`, and zeros outside it.
    #[device]
    pub fn load(&self, runs: &[Run], len: usize) -> Vec<Val<T>> {
        let width = len.min(*self.width);
        let mut entries = vec![Val::<T>::zero(); runs.len() * len];
        if self.is_regular & (width > 1) {
            // SAFETY: the tile is regular.
            entries.copy_from_slice(&unsafe { self.load_by(runs, len, width) });
        } else {
            // SAFETY: any entry can be loaded alone.
            entries.copy_from_slice(&unsafe { self.load_by(runs, len, 1) });
        }
        entries
    }

    #[device]
    pub fn store(&mut self, runs: &[Filled<T>]) {
        let width = runs[0].1.len().min(*self.width);
        if self.is_regular & (width > 1) {
            // SAFETY: the tile is regular.
            unsafe { self.store_by(runs, width) }
        } else {
            // SAFETY: any entry can be stored alone.
            unsafe { self.store_by(runs, 1) }
        }
    }
}

fn is_multiple(value: Val<usize>, of: usize) -> Val<bool> {
    (value % of).below(1usize)
}
