//! The read-only matrix view.

use std::fmt;
use std::ops::RangeBounds;

use super::shape::shape_accessors;
use super::{IntoView, Layout, Shape};
use crate::{Element, Result, View};

/// A read-only matrix, or a strided batch of matrices, in a buffer or in managed memory.
///
/// It is checked once, when it is made. Transposes, conjugates and blocks move no data. To start
/// at an offset, lay the matrix over `buffer.view(offset..)?`.
///
/// ```
/// use compat::{Layout, Matrix};
///
/// let queue = compat::get_default_queue()?;
/// let data = queue.upload(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
/// let a = Matrix::new(&data, 2, 3, Layout::RowMajor)?;
/// let corner = a.t().block(1.., 1..)?;
/// assert_eq!((corner.rows(), corner.cols()), (2, 1));
/// assert_eq!(corner.storage().to_vec()?, [5.0, 6.0]);
/// # Ok::<(), compat::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Matrix<'a, T: Element> {
    /// Exactly the shape's span.
    pub(super) storage: View<'a, T>,
    pub(super) shape: Shape,
    pub(super) conjugated: bool,
}

impl<'a, T: Element> Matrix<'a, T> {
    /// A matrix with no padding.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSize`](crate::Error::InvalidSize) if the storage is too short.
    pub fn new(
        storage: impl IntoView<'a, T>,
        rows: usize,
        cols: usize,
        layout: Layout,
    ) -> Result<Self> {
        Self::over(storage.into_view(), Shape::packed(rows, cols, layout))
    }

    /// A matrix whose contiguous rows or columns start `ld` elements apart.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSize`](crate::Error::InvalidSize) if `ld` or the storage is too short.
    pub fn with_ld(
        storage: impl IntoView<'a, T>,
        rows: usize,
        cols: usize,
        layout: Layout,
        ld: usize,
    ) -> Result<Self> {
        Self::over(storage.into_view(), Shape::single(rows, cols, layout, ld))
    }

    /// `batch` matrices that start `batch_stride` elements apart. They may overlap: a stride of 0
    /// repeats one matrix.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSize`](crate::Error::InvalidSize) if `ld` or the storage is too short.
    pub fn strided(
        storage: impl IntoView<'a, T>,
        rows: usize,
        cols: usize,
        layout: Layout,
        ld: usize,
        batch: usize,
        batch_stride: usize,
    ) -> Result<Self> {
        Self::over(storage.into_view(), Shape { rows, cols, layout, ld, batch, batch_stride })
    }

    pub(crate) fn over(storage: View<'a, T>, shape: Shape) -> Result<Self> {
        shape.check_fits(storage.len())?;
        Self { storage, shape, conjugated: false }.part((0, shape))
    }

    fn part(self, (offset, shape): (usize, Shape)) -> Result<Self> {
        Ok(Self { storage: self.storage.view(offset..offset + shape.span())?, shape, ..self })
    }

    shape_accessors!();

    /// Whether the elements are read as their complex conjugates.
    pub fn is_conjugated(&self) -> bool {
        self.conjugated
    }

    /// The memory from the first element to the last, with any padding between them.
    pub fn storage(&self) -> View<'a, T> {
        self.storage
    }

    /// One matrix as each member of a batch.
    pub(crate) fn repeated(self, batch: usize) -> Self {
        let shape = Shape { batch, batch_stride: 0, ..self.shape };
        self.part((0, shape)).expect("the members share the one matrix's elements")
    }

    /// The same matrix, if `U` is its own type.
    pub(crate) fn as_type<U: Element>(self) -> Option<Matrix<'a, U>> {
        let Self { storage, shape, conjugated } = self;
        let same =
            || Matrix { storage: View::new(storage.region(), storage.len()), shape, conjugated };
        (std::any::TypeId::of::<T>() == std::any::TypeId::of::<U>()).then(same)
    }

    pub(crate) fn shape(&self) -> Shape {
        self.shape
    }

    /// All that a kernel may be specialised to, of this matrix.
    pub(crate) fn outline(&self) -> (Shape, usize, bool) {
        (self.shape, self.storage.region().offset_bytes, self.conjugated)
    }

    /// The transpose.
    #[must_use]
    pub fn t(self) -> Self {
        Self { shape: self.shape.transposed(), ..self }
    }

    /// The complex conjugate. It changes nothing for real elements.
    #[must_use]
    pub fn conj(self) -> Self {
        Self { conjugated: !self.conjugated, ..self }
    }

    /// The conjugate transpose.
    #[must_use]
    pub fn adjoint(self) -> Self {
        self.t().conj()
    }

    /// These rows and columns of every member.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSize`](crate::Error::InvalidSize) if a range leaves the matrix.
    pub fn block(
        self,
        rows: impl RangeBounds<usize>,
        cols: impl RangeBounds<usize>,
    ) -> Result<Self> {
        self.part(self.shape.block(rows, cols)?)
    }

    /// The main diagonal of every member, as a matrix of one column.
    #[must_use]
    pub fn diagonal(self) -> Self {
        self.part((0, self.shape.diagonal())).expect("a diagonal lies within its matrix")
    }

    /// One matrix of the batch.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSize`](crate::Error::InvalidSize) if there is no such member.
    pub fn member(self, index: usize) -> Result<Self> {
        self.part(self.shape.member(index)?)
    }
}

impl<T: Element> fmt::Debug for Matrix<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Matrix")
            .field("shape", &self.shape)
            .field("conjugated", &self.conjugated)
            .finish()
    }
}
