//! From sums to the stored result.

use super::operand::is_aligned;
use super::vector_len;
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
    /// Whether each row is whole, aligned vectors.
    pub aligned: Const<bool>,
    /// Whether the user's rows are its columns.
    pub transposed: Const<bool>,
}

impl<'a, O: Number> Output<'a, O> {
    pub fn new(matrix: MatrixMut<'a, O>, transposed: bool, map: Option<TensorMap>) -> Self {
        Self {
            aligned: Const(is_aligned(&matrix.as_matrix())),
            matrix,
            map,
            transposed: Const(transposed),
        }
    }
}

/// Consecutive entries of a row, which may reach past the result's edges. They start at a multiple
/// of their number.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub member: Val<usize>,
    pub row: Val<usize>,
    pub col: Val<usize>,
}

/// Applies the epilogue and stores its values.
pub(super) struct Writer<'a, S: Value, O: Number> {
    pub matrix: GlobalMatrix<O>,
    pub map: Option<Const<u32>>,
    aligned: bool,
    transposed: bool,
    epilogue: &'a dyn Epilogue<S, O>,
}

impl<'a, S: Value, O: Number> Writer<'a, S, O> {
    pub fn new(output: &Traced<Output<'_, O>>, epilogue: &'a dyn Epilogue<S, O>) -> Self {
        let matrix = output.matrix.unchecked_member(Val::zero());
        Self {
            matrix,
            map: output.map,
            aligned: *output.aligned,
            transposed: *output.transposed,
            epilogue,
        }
    }

    /// The entries in each access to a run of `len`.
    pub fn width(&self, len: usize) -> usize {
        if self.aligned { len.min(vector_len::<O>()) } else { 1 }
    }

    /// The position of the entry `skip` into a run, and whether the result has it.
    fn locate(&self, run: Run, skip: usize) -> (Val<usize>, Val<bool>) {
        let matrix = self.matrix.unchecked_member(run.member);
        let inside = run.row.below(matrix.rows()) & (run.col + skip).below(matrix.cols());
        (matrix.position(run.row, 0usize) + run.col + skip, inside)
    }

    /// The epilogue's values for a run.
    pub fn finish(&self, run: Run, sums: &[Val<S>]) -> Vec<Val<O>> {
        let width = self.width(sums.len());
        let old = (0..sums.len()).step_by(width).flat_map(|skip| {
            let (position, inside) = self.locate(run, skip);
            // SAFETY: a run starts at a multiple of its length, in a row of whole vectors if `width > 1`.
            unsafe { self.matrix.elements().load_aligned(position, width, inside) }
        });
        let old: Vec<_> = old.collect();
        // The epilogue is the user's code: it is checked as the kernel is, and sees no index outside.
        let _checked = Call::enter(true);
        let row = run.row.min(self.matrix.rows() - 1);
        let entry = |(skip, (&sum, old))| {
            let col = (run.col + skip).min(self.matrix.cols() - 1);
            let (row, col) = if self.transposed { (col, row) } else { (row, col) };
            self.epilogue.apply(Entry { member: run.member, row, col, sum, old })
        };
        (0usize..).zip(sums.iter().zip(old)).map(entry).collect()
    }

    /// Stores the finished values of a run.
    pub fn store(&mut self, run: Run, values: &[Val<O>]) {
        let width = self.width(values.len());
        for (chunk, values) in values.chunks(width).enumerate() {
            let (position, inside) = self.locate(run, chunk * width);
            // SAFETY: they are the matrix's own elements, and aligned as in `finish`.
            unsafe { self.matrix.elements_mut().store_aligned(position, values, inside) };
        }
    }

    pub fn write(&mut self, run: Run, sums: &[Val<S>]) {
        let values = self.finish(run, sums);
        self.store(run, &values);
    }
}

impl<S: Value, O: Number> State for Writer<'_, S, O> {
    fn save(&self, _: &mut Snapshot) {}

    fn restore(&mut self, _: &mut dyn Iterator<Item = Id>) {}
}
