//! Matrices that own their elements, on a device and on the host.

mod arithmetic;
mod conversions;
mod host;
mod print;

use std::fmt;
use std::ops::RangeBounds;

pub(super) use arithmetic::joint_batch;
pub use arithmetic::{add, from_diagonal, identity, matmul, sub, transpose, tril, triu};
pub use host::HostArray;

use super::copy;
use crate::kernel::rewrite::Binder;
use crate::matrix::{Shape, shape_accessors};
use crate::prelude::*;
use crate::{Error, Result};

/// A matrix, or a batch of matrices, that owns its buffer. It has no padding.
///
/// A routine takes `&a` for a [`Matrix`] and `&mut a` for a [`MatrixMut`]. Where one asks for the view itself, as
/// [`gemm`](crate::linalg::gemm()) and kernels do, pass [`Self::as_matrix`] or [`Self::as_matrix_mut`].
///
/// ```
/// let queue = compat::get_default_queue()?;
/// let a = compat::MatrixBuf::from_fn(&queue, 2, 3, |row, col| (10 * row + col) as f32)?;
/// assert_eq!(a.t().to_host()?[(2, 1)], 12.0);
/// assert_eq!(a.to_string(), "[[ 0  1  2]\n [10 11 12]]");
/// # Ok::<(), compat::Error>(())
/// ```
pub struct MatrixBuf<T: Element> {
    /// Exactly the shape's span.
    buffer: Buffer<T>,
    shape: Shape,
}

/// The shape of `len` elements with no padding.
fn packed(len: usize, [batch, rows, cols]: [usize; 3], layout: Layout) -> Result<Shape> {
    let shape = Shape::packed_batch(batch, rows, cols, layout);
    match shape.checked_span()? {
        span if span == len => Ok(shape),
        span => {
            Err(Error::InvalidSize(format!("{shape} has {span} elements, and was given {len}")))
        }
    }
}

impl<T: Element> MatrixBuf<T> {
    /// A column-major matrix of zeros.
    pub fn zeros(queue: &Queue, rows: usize, cols: usize) -> Result<Self> {
        Self::batch_of_zeros(queue, 1, rows, cols, Layout::ColumnMajor)
    }

    /// So many matrices of zeros.
    pub fn batch_of_zeros(
        queue: &Queue,
        batch: usize,
        rows: usize,
        cols: usize,
        layout: Layout,
    ) -> Result<Self> {
        let shape = Shape::packed_batch(batch, rows, cols, layout);
        Ok(Self { buffer: queue.zeros(shape.checked_span()?)?, shape })
    }

    /// A column-major matrix with `entry(row, col)` in each place.
    pub fn from_fn(
        queue: &Queue,
        rows: usize,
        cols: usize,
        mut entry: impl FnMut(usize, usize) -> T,
    ) -> Result<Self> {
        // A size that the device refuses takes none of the host's memory.
        let mut matrix = Self::zeros(queue, rows, cols)?;
        let entries: Vec<_> =
            (0..matrix.buffer.len()).map(|at| entry(at % rows, at / rows)).collect();
        queue.write(&mut matrix.buffer, &entries)?;
        Ok(matrix)
    }

    /// A copy of `entries`, which must be exactly `rows * cols`.
    pub fn from_slice(
        queue: &Queue,
        rows: usize,
        cols: usize,
        layout: Layout,
        entries: &[T],
    ) -> Result<Self> {
        Self::batch_from_slice(queue, 1, rows, cols, layout, entries)
    }

    /// The same for so many matrices, one after another.
    pub fn batch_from_slice(
        queue: &Queue,
        batch: usize,
        rows: usize,
        cols: usize,
        layout: Layout,
        entries: &[T],
    ) -> Result<Self> {
        let shape = packed(entries.len(), [batch, rows, cols], layout)?;
        Ok(Self { buffer: queue.upload(entries)?, shape })
    }

    /// A row-major matrix of these rows, which must be equally long.
    pub fn from_rows(queue: &Queue, rows: &[impl AsRef<[T]>]) -> Result<Self> {
        let (lengths, mut entries) = (rows.iter().map(|row| row.as_ref().len()), Vec::new());
        let cols = lengths.clone().next().unwrap_or(0);
        if let Some((row, len)) = lengths.enumerate().find(|&(_, len)| len != cols) {
            return Err(Error::InvalidSize(format!(
                "row {row} has {len} entries, and row 0 has {cols}"
            )));
        }
        rows.iter().for_each(|row| entries.extend_from_slice(row.as_ref()));
        Self::from_slice(queue, rows.len(), cols, Layout::RowMajor, &entries)
    }

    /// A matrix of one column.
    pub fn column(queue: &Queue, entries: &[T]) -> Result<Self> {
        Self::from_slice(queue, entries.len(), 1, Layout::ColumnMajor, entries)
    }

    /// Another with the same entries, on the same device.
    pub fn try_clone(&self) -> Result<Self> {
        let queue = self.buffer.device().default_queue()?;
        // SAFETY: the copy writes every element.
        let mut buffer = unsafe { queue.uninit(self.buffer.len()) }?;
        queue.copy(&self.buffer, &mut buffer)?;
        Ok(Self { buffer, shape: self.shape })
    }

    shape_accessors!();

    /// All of it, as a view.
    pub fn as_matrix(&self) -> Matrix<'_, T> {
        Matrix::over(self.buffer.as_view(), self.shape).expect("the buffer holds the shape")
    }

    /// All of it, as a view that can be written.
    pub fn as_matrix_mut(&mut self) -> MatrixMut<'_, T> {
        MatrixMut::over(self.buffer.as_view_mut(), self.shape).expect("the buffer holds the shape")
    }

    /// The transpose, as a view.
    pub fn t(&self) -> Matrix<'_, T> {
        self.as_matrix().t()
    }

    /// The conjugate transpose, as a view.
    pub fn adjoint(&self) -> Matrix<'_, T> {
        self.as_matrix().adjoint()
    }

    /// These rows and columns of every member.
    pub fn block(
        &self,
        rows: impl RangeBounds<usize>,
        cols: impl RangeBounds<usize>,
    ) -> Result<Matrix<'_, T>> {
        self.as_matrix().block(rows, cols)
    }

    /// The same, for writing.
    pub fn block_mut(
        &mut self,
        rows: impl RangeBounds<usize>,
        cols: impl RangeBounds<usize>,
    ) -> Result<MatrixMut<'_, T>> {
        self.as_matrix_mut().block(rows, cols)
    }

    /// The entries in the order of its [layout](Self::layout), member after member.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.buffer.to_vec()
    }

    /// A copy on the host.
    pub fn to_host(&self) -> Result<HostArray<T>> {
        Ok(HostArray::new(self.to_vec()?, self.shape))
    }

    /// The buffer that [`Self::to_vec`] reads.
    pub fn into_buffer(self) -> Buffer<T> {
        self.buffer
    }
}

impl<T: Value> MatrixBuf<T> {
    /// A copy of any matrix or view, in this layout.
    pub fn copy_of<'a>(
        queue: &Queue,
        from: impl Into<Matrix<'a, T>>,
        layout: Layout,
    ) -> Result<Self> {
        let from = from.into();
        Self::repeating(queue, from, from.batch(), layout)
    }

    /// A batch of copies of `from`, which is one matrix or that many.
    pub(super) fn repeating(
        queue: &Queue,
        from: Matrix<'_, T>,
        batch: usize,
        layout: Layout,
    ) -> Result<Self> {
        let shape = Shape::packed_batch(batch, from.rows(), from.cols(), layout);
        // SAFETY: the copy writes every element.
        let mut matrix = Self { buffer: unsafe { queue.uninit(shape.checked_span()?) }?, shape };
        copy(queue, from, &mut matrix)?;
        Ok(matrix)
    }
}

impl<T: Value> Matrix<'_, T> {
    /// A copy on the host, in the same layout.
    pub fn to_host(&self) -> Result<HostArray<T>> {
        MatrixBuf::copy_of(&self.storage().device().default_queue()?, *self, self.layout())?
            .to_host()
    }
}

impl<'a, T: Element> From<&'a MatrixBuf<T>> for Matrix<'a, T> {
    fn from(matrix: &'a MatrixBuf<T>) -> Self {
        matrix.as_matrix()
    }
}

impl<'a, T: Element> From<&'a mut MatrixBuf<T>> for MatrixMut<'a, T> {
    fn from(matrix: &'a mut MatrixBuf<T>) -> Self {
        matrix.as_matrix_mut()
    }
}

/// A field of a `#[derive(Argument)]` struct may be one.
impl<T: Value> Argument for MatrixBuf<T> {
    type Traced = GlobalMatrix<T>;

    fn bind<'a>(&'a self, writable: bool, binder: &mut Binder<'a>) {
        binder.matrix(self.as_matrix(), writable);
    }

    fn trace(&self, writable: bool) -> GlobalMatrix<T> {
        GlobalMatrix::traced(writable, false)
    }
}

impl<T: Element> fmt::Debug for MatrixBuf<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MatrixBuf")
            .field("shape", &self.shape)
            .field("buffer", &self.buffer)
            .finish()
    }
}
