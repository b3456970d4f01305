//! From sums to the stored result.

use super::operand::access_width;
use super::tiling::Tiling;
use crate::Triangle;
use crate::ir::TensorMap;
use crate::kernel::rewrite::{Call, Id, Snapshot};
use crate::prelude::*;

/// One entry of a product, on its way to the result.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Entry<S: Value, O: Value> {
    /// Which matrix of the batch it is in.
    pub member: Val<usize>,
    /// Its row.
    pub row: Val<usize>,
    /// Its column.
    pub col: Val<usize>,
    /// The sum of the products.
    pub sum: Val<S>,
    /// What the result holds there now. If this is not used, the result is never read.
    pub old: Val<O>,
}

/// Turns the sums of a product, of type `S`, into what is stored. A closure of an [`Entry`] is one.
///
/// It may run more than once for an entry at the edge, with a sum that is then thrown away.
pub trait Epilogue<S: Value, O: Value>: Sync {
    /// The value to store for an entry.
    fn apply(&self, entry: Entry<S, O>) -> Val<O>;
}

impl<S: Value, O: Value, F: Fn(Entry<S, O>) -> Val<O> + Sync> Epilogue<S, O> for F {
    fn apply(&self, entry: Entry<S, O>) -> Val<O> {
        self(entry)
    }
}

/// The result, turned so that it is row-major.
#[derive(Argument)]
pub(super) struct Output<'a, O: Number> {
    pub matrix: MatrixMut<'a, O>,
    pub map: Option<TensorMap>,
    /// The most entries in one access.
    pub width: Const<usize>,
    /// Whether the user's rows are its columns.
    pub transposed: Const<bool>,
    /// The part of it that is computed, if not all.
    pub triangle: Const<Option<Triangle>>,
}

impl<'a, O: Number> Output<'a, O> {
    pub fn new(matrix: MatrixMut<'a, O>, transposed: bool, triangle: Option<Triangle>) -> Self {
        Self {
            width: Const(access_width(&matrix.as_matrix())),
            matrix,
            map: None,
            transposed: Const(transposed),
            triangle: Const(triangle),
        }
    }

    /// For a kernel that stores single entries, and so serves every alignment.
    pub fn one_at_a_time(self) -> Self {
        Self { width: Const(1), ..self }
    }
}

/// Where consecutive entries of a row start, which is at a multiple of their number. They may reach
/// past the result's edges.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub member: Val<usize>,
    pub row: Val<usize>,
    pub col: Val<usize>,
}

impl Run {
    fn after(self, entries: usize) -> Self {
        Self { col: self.col + entries, ..self }
    }
}

/// A run with its entries. Those that are handled together have one length.
type Filled<T> = (Run, Vec<Val<T>>);

/// Applies the epilogue and stores its values.
pub(super) struct Writer<'a, S: Value, O: Number> {
    pub matrix: GlobalMatrix<O>,
    pub map: Option<Const<u32>>,
    /// Whether the result has either all or none of each vector that is written.
    pub is_regular: Val<bool>,
    width: usize,
    transposed: bool,
    triangle: Option<Triangle>,
    epilogue: &'a dyn Epilogue<S, O>,
}

impl<'a, S: Value, O: Number> Writer<'a, S, O> {
    pub fn new(output: &Traced<Output<'_, O>>, epilogue: &'a dyn Epilogue<S, O>) -> Self {
        Self {
            matrix: output.matrix.unchecked_member(Val::zero()),
            map: output.map,
            is_regular: false.into(),
            width: *output.width,
            transposed: *output.transposed,
            triangle: *output.triangle,
            epilogue,
        }
    }

    /// The writer of the tile at `[row, col]`, which moves vectors unless a ragged edge or the
    /// diagonal cuts through some.
    pub fn of_tile(&self, [row, col]: [Val<usize>; 2], tiling: Tiling) -> Self {
        let ([height, width, _], cols) = (tiling.tile, self.matrix.cols());
        let is_ragged = cols.below(col + width) & !(cols % self.width).below(1usize);
        let meets_diagonal =
            row.below(col + width) & col.below(row + height) & self.triangle.is_some();
        let matrix = self.matrix.unchecked_member(Val::zero());
        Self { matrix, is_regular: !(is_ragged | meets_diagonal), ..*self }
    }

    /// The entries in each access to a run of `len`.
    pub fn width(&self, len: usize) -> usize {
        len.min(self.width)
    }

    /// Whether the first entry of a run is one to compute.
    pub fn has(&self, Run { row, col, .. }: Run) -> Val<bool> {
        let inside = row.below(self.matrix.rows()) & col.below(self.matrix.cols());
        match self.triangle {
            None => inside,
            Some(Triangle::Lower) => inside & !row.below(col),
            Some(Triangle::Upper) => inside & !col.below(row),
        }
    }

    /// The row and column of an entry to compute: the run's first, or one near it.
    fn nearest(&self, Run { row, col, .. }: Run) -> [Val<usize>; 2] {
        let (row, col) = (row.min(self.matrix.rows() - 1), col.min(self.matrix.cols() - 1));
        match self.triangle {
            None => [row, col],
            Some(Triangle::Lower) => [row, col.min(row)],
            Some(Triangle::Upper) => [row, col.max(row)],
        }
    }

    fn position(&self, run: Run, skip: usize) -> Val<usize> {
        self.matrix.unchecked_member(run.member).position(run.row, 0usize) + run.col + skip
    }

    /// # Safety
    ///
    /// `width` is 1, or the tile is regular and `width` is that of the runs' accesses.
    unsafe fn load_by<T: Value>(&self, runs: &[Filled<T>], width: usize) -> Vec<Val<O>> {
        let mut old = Vec::new();
        for &(run, ref entries) in runs {
            for skip in (0..entries.len()).step_by(width) {
                let (position, inside) = (self.position(run, skip), self.has(run.after(skip)));
                // SAFETY: a run starts at a multiple of its length, in a row that is aligned to `width`.
                old.extend(unsafe { self.matrix.elements().load_aligned(position, width, inside) });
            }
        }
        old
    }

    /// # Safety
    ///
    /// As for [`Self::load_by`].
    unsafe fn store_by(&mut self, runs: &[Filled<O>], width: usize) {
        for &(run, ref entries) in runs {
            for (skip, values) in (0..).step_by(width).zip(entries.chunks(width)) {
                let (position, inside) = (self.position(run, skip), self.has(run.after(skip)));
                // SAFETY: they are the matrix's own elements, and aligned as in `load_by`.
                unsafe { self.matrix.elements_mut().store_aligned(position, values, inside) };
            }
        }
    }

    /// What the result holds in these runs. The loads go if nothing uses them.
    #[device]
    fn load(&self, runs: &[Filled<S>]) -> Vec<Val<O>> {
        let width = self.width(runs[0].1.len());
        let mut old = vec![Val::<O>::zero(); runs.len() * runs[0].1.len()];
        if self.is_regular & (width > 1) {
            // SAFETY: the tile is regular.
            old.copy_from_slice(&unsafe { self.load_by(runs, width) });
        } else {
            // SAFETY: any entry can be loaded alone.
            old.copy_from_slice(&unsafe { self.load_by(runs, 1) });
        }
        old
    }

    /// The epilogue's values for some runs.
    pub fn finish(&self, runs: &[Filled<S>]) -> Vec<Filled<O>> {
        let old = self.load(runs);
        // The epilogue is the user's code: it is checked as the kernel is, and sees no index outside.
        let _checked = Call::enter(true);
        let finish = |(&(run, ref sums), old): (&Filled<S>, &[Val<O>])| {
            let value = |skip: usize| {
                let [row, col] = self.nearest(run.after(skip));
                let (row, col) = if self.transposed { (col, row) } else { (row, col) };
                let (member, sum, old) = (run.member, sums[skip], old[skip]);
                self.epilogue.apply(Entry { member, row, col, sum, old })
            };
            (run, (0..sums.len()).map(value).collect())
        };
        runs.iter().zip(old.chunks(runs[0].1.len())).map(finish).collect()
    }

    /// Stores finished values.
    #[device]
    pub fn store(&mut self, runs: &[Filled<O>]) {
        let width = self.width(runs[0].1.len());
        if self.is_regular & (width > 1) {
            // SAFETY: the tile is regular.
            unsafe { self.store_by(runs, width) }
        } else {
            // SAFETY: any entry can be stored alone.
            unsafe { self.store_by(runs, 1) }
        }
    }

    pub fn write(&mut self, runs: &[Filled<S>]) {
        let values = self.finish(runs);
        self.store(&values);
    }
}

impl<S: Value, O: Number> State for Writer<'_, S, O> {
    fn save(&self, _: &mut Snapshot) {}

    fn restore(&mut self, _: &mut dyn Iterator<Item = Id>) {}
}
