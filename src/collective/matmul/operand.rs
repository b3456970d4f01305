//! An operand as the engines take it, and the repacking of one that they cannot.

use super::{MatmulScalar, vector_len};
use crate::ir::TensorMap;
use crate::kernel::bulk::LINE_BYTES;
use crate::kernel::rewrite::Binder;
use crate::kernel::trace_elements;
use crate::prelude::*;
use crate::{Aspect, Result, ScalarType, Workspace};

/// The lines in a box of an operand.
pub(super) const BOX_LINES: usize = 64;
/// The bulk copy engine takes coordinates and strides below this.
pub(super) const BULK_LIMIT: usize = 1 << 31;
/// The side of the squares in which an operand is transposed.
const SQUARE: usize = 32;
/// The work-items of a work-group that repacks, where the device allows so many.
const GROUP_SIZE: usize = 256;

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
    pub map: Option<TensorMap>,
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
    len.next_multiple_of(if len >= 16 * cache_line { cache_line } else { vector_len::<T>() })
}

pub(super) fn packed_len<T: Element>(matrix: &Matrix<'_, T>, layout: Layout) -> usize {
    let [count, len] = lines(matrix, layout);
    packed_ld::<T>(len).saturating_mul(count).saturating_mul(members(matrix))
}

/// Describes an aligned matrix to the bulk copy engine.
pub(super) fn tensor_map<T: Element>(matrix: &Matrix<'_, T>, box_lines: usize) -> TensorMap {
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
        box_lines: box_lines as u32,
    }
}

impl<'a, T: MatmulScalar> Operand<'a, T> {
    /// Takes a matrix as it is, or enqueues a copy of it with the layout `repack`. Either way it uses up
    /// one part of the workspace.
    pub fn new(
        queue: &Queue,
        matrix: Matrix<'a, T>,
        repack: Option<Layout>,
        bulk: bool,
        workspace: &mut Workspace<'a>,
    ) -> Result<Self> {
        // SAFETY: the launch below writes the first `padded` elements of each line, and only those
        // are part of the matrix that is described.
        let buffer =
            unsafe { workspace.take_any(repack.map_or(0, |layout| packed_len(&matrix, layout))) };
        let Some((layout, buffer)) = repack.zip(buffer) else {
            return Ok(Self::over(matrix, bulk));
        };
        let ([count, len], members) = (lines(&matrix, layout), members(&matrix));
        let (ld, padded) = (packed_ld::<T>(len), len.next_multiple_of(vector_len::<T>()));
        let mut copy =
            MatrixMut::strided(buffer, count, padded, Layout::RowMajor, ld, members, count * ld)?;
        let source = if layout == Layout::RowMajor { matrix } else { matrix.t() };
        let items = 1 << GROUP_SIZE.min(queue.device().info().max_work_group_size).ilog2();
        if layout == matrix.layout() {
            let vectors = padded / vector_len::<T>();
            let width = vectors.next_power_of_two().clamp(4, 64).min(items);
            pad(
                queue,
                NdRange::new([vectors, count, members], [width, items / width, 1]),
                &source,
                &mut copy,
            )?;
        } else {
            let squares = [padded.div_ceil(SQUARE), count.div_ceil(SQUARE), members];
            transpose(
                queue,
                NdRange::groups(squares, [SQUARE, items / SQUARE, 1]),
                &source,
                &mut copy,
            )?;
        }
        let copy = if layout == Layout::RowMajor { copy } else { copy.t() };
        Ok(Self::over(copy.into(), bulk))
    }

    /// A matrix as it is, described to the bulk copy engine too if that could bring it.
    pub fn for_any_engine(matrix: Matrix<'a, T>) -> Self {
        let has_engine = matrix.storage().region().device().has(Aspect::WarpGroupMatrix);
        let suits = size_of::<T>() == 2 && !matrix.is_empty() && is_aligned(&matrix);
        Self::over(matrix, has_engine && suits && is_within_bulk_limits(&matrix))
    }

    pub fn over(matrix: Matrix<'a, T>, bulk: bool) -> Self {
        Self {
            elements: Elements(matrix),
            map: bulk.then(|| tensor_map(&matrix, BOX_LINES)),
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

/// Copies rows into aligned ones, a vector for each work-item, and fills them up with zeros.
#[kernel]
fn pad<T: MatmulScalar>(from: &GlobalMatrix<T>, to: &mut GlobalMatrix<T>) {
    let [vector, row, member] = global_ids();
    let (from, mut to, col) =
        (from.member(member), to.member(member), (vector * vector_len::<T>()).small());
    if row < to.rows() && col < to.cols() {
        let element = |at: usize| from.load_or_zero(row, col + at, col + at < from.cols());
        let (values, position): (Vec<_>, _) =
            ((0..vector_len::<T>()).map(element).collect(), to.position(row, col));
        // SAFETY: the copy's rows are whole, aligned vectors, and this is one of them.
        unsafe { to.elements_mut().store_aligned(position, &values, true) };
    }
}

/// Copies a column-major matrix into a row-major one through shared memory, a square for each
/// work-group, and fills the rows up with zeros.
#[kernel]
fn transpose<T: MatmulScalar>(from: &GlobalMatrix<T>, to: &mut GlobalMatrix<T>) {
    let ([x, y], [across, down, member]) = (local_ids(), group_ids());
    let (from, mut to) = (from.member(member), to.member(member));
    let [_, lines] = local_sizes();
    // SAFETY: the first loop writes each element that the second reads.
    let mut square = unsafe { Shared::<T>::uninit(SQUARE * (SQUARE + 1)) };
    #[unroll]
    for step in (0..SQUARE).step_by(lines) {
        let (row, col) = (down * SQUARE + x, across * SQUARE + y + step);
        square[(y + step) * (SQUARE + 1) + x] =
            from.load_or_zero(row, col, (row < from.rows()) & (col < from.cols()));
    }
    barrier();
    #[unroll]
    for step in (0..SQUARE).step_by(lines) {
        let (row, col) = (down * SQUARE + y + step, across * SQUARE + x);
        let inside = (row < to.rows()) & (col < to.cols());
        to.store_if(row, col, square[x * (SQUARE + 1) + y + step], inside);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::HostMatrix;

    /// Only warp-groups ask for a transposed copy, so no product reaches it on a checking device.
    #[test]
    fn a_repacked_copy_has_the_elements_and_zero_padding() -> Result<()> {
        let source = HostMatrix::<f32>::random(35, 41, 1);
        let expected =
            HostMatrix::from_fn(35, 44, |row, col| if col < 41 { source[(row, col)] } else { 0.0 });
        for sub_group_size in [8, 32, 64] {
            let queue = Device::posing_host(sub_group_size, true)?.default_queue()?;
            let buffer = queue.upload(source.as_slice())?;
            let matrix = Matrix::new(&buffer, 35, 41, Layout::ColumnMajor)?;
            let needs = crate::Requirement::of::<f32>(packed_len(&matrix, Layout::RowMajor));
            queue.routine(&needs, |queue, mut workspace| {
                let mut workspace = workspace.reborrow();
                let copy =
                    Operand::new(queue, matrix, Some(Layout::RowMajor), false, &mut workspace)?;
                assert_eq!(HostMatrix::read(copy.elements.0)?.as_slice(), expected.as_slice());
                Ok(())
            })?;
        }
        Ok(())
    }
}
