//! An operand as the engines take it.

use super::boxes::Boxes;
use super::{MatmulScalar, SECTOR_BYTES, vector_len};
use crate::Aspect;
use crate::kernel::bulk::LINE_BYTES;
use crate::kernel::rewrite::Binder;
use crate::kernel::trace_elements;
use crate::prelude::*;

/// The bulk copy engine takes coordinates and strides below this.
pub(super) const BULK_LIMIT: usize = 1 << 31;

/// What a kernel is specialised to, of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Form {
    /// Whether its contiguous lines are its rows, and so run along the depth of an `outer` x `depth` matrix.
    pub along_depth: bool,
    /// Its [`access_width`].
    pub width: usize,
    pub conjugated: bool,
}

impl Form {
    /// That of elements which are made one by one, and so come in whichever way is best.
    pub fn computed<T>() -> Self {
        Self { along_depth: true, width: vector_len::<T>(), conjugated: false }
    }
}

/// A matrix of which the kernel gets only the memory. It reads none of the padding.
pub(super) struct Elements<'a, T: Value>(Matrix<'a, T>);

impl<T: Value> Argument for Elements<'_, T> {
    type Traced = Global<T>;

    fn bind<'a>(&'a self, _: bool, binder: &mut Binder<'a>) {
        binder.elements(self.0, false);
    }

    fn trace(&self, _: bool) -> Global<T> {
        trace_elements(false)
    }
}

#[derive(Argument)]
pub(super) struct Operand<'a, T: MatmulScalar> {
    pub elements: Elements<'a, T>,
    pub boxes: Option<Boxes>,
    pub form: Const<Form>,
    pub strides: [usize; 2],
    pub batch: usize,
    /// Zero if one matrix serves the whole batch.
    pub batch_stride: usize,
    /// The rows and columns, with any padding of a repacked copy.
    pub extent: [usize; 2],
}

/// The number of a matrix's contiguous lines, and their length.
pub(super) fn lines<T: Element>(matrix: &Matrix<'_, T>, layout: Layout) -> [usize; 2] {
    if layout == Layout::RowMajor {
        [matrix.rows(), matrix.cols()]
    } else {
        [matrix.cols(), matrix.rows()]
    }
}

/// The members that differ.
pub(super) fn members<T: Element>(matrix: &Matrix<'_, T>) -> usize {
    if matrix.batch_stride() == 0 { 1 } else { matrix.batch() }
}

/// The most elements, up to a vector, at a multiple of which every line starts. A line may end anywhere.
pub(super) fn access_width<T: Element>(matrix: &Matrix<'_, T>) -> usize {
    let batch_stride = if matrix.batch() > 1 { matrix.batch_stride() } else { 0 };
    let start = matrix.storage().region().offset_bytes / size_of::<T>();
    1 << (start | matrix.ld() | batch_stride | vector_len::<T>()).trailing_zeros()
}

/// Whether every line starts with an aligned vector.
pub(super) fn is_aligned<T: Element>(matrix: &Matrix<'_, T>) -> bool {
    access_width(matrix) == vector_len::<T>()
}

pub(super) fn is_within_bulk_limits<T: Element>(matrix: &Matrix<'_, T>) -> bool {
    let sizes = [matrix.rows(), matrix.cols(), matrix.ld(), matrix.batch(), matrix.batch_stride()];
    sizes.into_iter().all(|size| size < BULK_LIMIT)
}

/// A copy's lines start on cache lines, unless that would make short ones much longer.
pub(super) fn packed_ld<T>(len: usize) -> usize {
    let cache_line = LINE_BYTES / size_of::<T>();
    len.next_multiple_of(if len >= 16 * cache_line {
        cache_line
    } else {
        SECTOR_BYTES / size_of::<T>()
    })
}

pub(super) fn packed_len<T: Element>(matrix: &Matrix<'_, T>, layout: Layout) -> usize {
    let [count, len] = lines(matrix, layout);
    packed_ld::<T>(len).saturating_mul(count).saturating_mul(members(matrix))
}

impl<'a, T: MatmulScalar> Operand<'a, T> {
    /// A matrix as it is, described to the bulk copy engine too if that could bring it.
    pub fn for_any_engine(matrix: Matrix<'a, T>) -> Self {
        let has_engine = matrix.storage().region().device().has(Aspect::WarpGroupMatrix);
        let suits = size_of::<T>() == 2 && !matrix.is_empty() && is_aligned(&matrix);
        let is_bulk = has_engine && suits && is_within_bulk_limits(&matrix);
        Self::over(matrix, is_bulk.then(|| Boxes::plain(&matrix)))
    }

    pub fn over(matrix: Matrix<'a, T>, boxes: Option<Boxes>) -> Self {
        Self {
            elements: Elements(matrix),
            boxes,
            form: Const(Form {
                along_depth: matrix.layout() == Layout::RowMajor,
                width: access_width(&matrix),
                conjugated: T::CONJUGATES && matrix.is_conjugated(),
            }),
            strides: matrix.strides(),
            batch_stride: if matrix.batch() > 1 { matrix.batch_stride() } else { 0 },
            batch: matrix.batch(),
            extent: if matrix.batch() > 0 { [matrix.rows(), matrix.cols()] } else { [0; 2] },
        }
    }
}
