//! The mutable matrix view.

use std::fmt;
use std::ops::RangeBounds;

use super::shape::shape_accessors;
use super::{IntoViewMut, Layout, Matrix, Shape};
use crate::{AsView, AsViewMut, Element, Result, ViewMut};

/// A matrix, or a strided batch of matrices, that can be written.
///
/// Like `&mut`, it is moved into calls: pass [`reborrow`](Self::reborrow) to keep it.
///
/// ```
/// use compat::{Layout, MatrixMut};
///
/// let queue = compat::get_default_queue()?;
/// let mut data = queue.zeros::<f32>(12)?;
/// let a = MatrixMut::new(&mut data, 4, 3, Layout::ColumnMajor)?;
/// let (top, bottom) = a.split_at_row(1)?;
/// assert_eq!((top.rows(), bottom.rows(), bottom.ld()), (1, 3, 4));
/// # Ok::<(), compat::Error>(())
/// ```
pub struct MatrixMut<'a, T: Element> {
    /// Exactly the shape's span. The padding in it may belong to the other half of a split.
    storage: ViewMut<'a, T>,
    shape: Shape,
}

impl<'a, T: Element> MatrixMut<'a, T> {
    /// A matrix with no padding.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSize`](crate::Error::InvalidSize) if the storage is too short.
    pub fn new(
        storage: impl IntoViewMut<'a, T>,
        rows: usize,
        cols: usize,
        layout: Layout,
    ) -> Result<Self> {
        Self::over(storage.into_view_mut(), Shape::packed(rows, cols, layout))
    }

    /// A matrix whose contiguous rows or columns start `ld` elements apart.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSize`](crate::Error::InvalidSize) if `ld` or the storage is too short.
    pub fn with_ld(
        storage: impl IntoViewMut<'a, T>,
        rows: usize,
        cols: usize,
        layout: Layout,
        ld: usize,
    ) -> Result<Self> {
        Self::over(storage.into_view_mut(), Shape::single(rows, cols, layout, ld))
    }

    /// `batch` matrices that start `batch_stride` elements apart.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSize`](crate::Error::InvalidSize) if `ld` or the storage is too short, or if
    /// the members neither follow each other nor lie side by side within `ld`.
    pub fn strided(
        storage: impl IntoViewMut<'a, T>,
        rows: usize,
        cols: usize,
        layout: Layout,
        ld: usize,
        batch: usize,
        batch_stride: usize,
    ) -> Result<Self> {
        Self::over(storage.into_view_mut(), Shape { rows, cols, layout, ld, batch, batch_stride })
    }

    pub(crate) fn over(storage: ViewMut<'a, T>, shape: Shape) -> Result<Self> {
        shape.check_fits(storage.len())?;
        shape.check_disjoint()?;
        Self { storage, shape }.part((0, shape))
    }

    fn part(self, (offset, shape): (usize, Shape)) -> Result<Self> {
        Ok(Self { storage: self.storage.into_range(offset..offset + shape.span())?, shape })
    }

    shape_accessors!();

    /// The same matrix, borrowed for a shorter time.
    pub fn reborrow(&mut self) -> MatrixMut<'_, T> {
        MatrixMut { shape: self.shape, storage: self.storage_mut() }
    }

    /// The same matrix, read-only.
    pub fn as_matrix(&self) -> Matrix<'_, T> {
        Matrix { storage: self.storage.as_view(), shape: self.shape, conjugated: false }
    }

    /// The same matrix: as one of `U` if that is its own type, and otherwise as it is.
    pub(crate) fn into_type<U: Element>(self) -> Result<MatrixMut<'a, U>, Self> {
        if std::any::TypeId::of::<T>() != std::any::TypeId::of::<U>() {
            return Err(self);
        }
        let view = self.storage.into_view();
        Ok(MatrixMut {
            storage: ViewMut::new(crate::View::new(view.region(), view.len())),
            shape: self.shape,
        })
    }

    /// The memory from the first element to the last. Its padding must not be written.
    pub(crate) fn storage_mut(&mut self) -> ViewMut<'_, T> {
        self.storage.as_view_mut()
    }

    /// The transpose.
    #[must_use]
    pub fn t(self) -> Self {
        Self { shape: self.shape.transposed(), ..self }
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
        let block = self.shape.block(rows, cols)?;
        self.part(block)
    }

    /// The main diagonal of every member, as a matrix of one column.
    #[must_use]
    pub fn diagonal(self) -> Self {
        let diagonal = self.shape.diagonal();
        self.part((0, diagonal)).expect("a diagonal lies within its matrix")
    }

    /// One matrix of the batch.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSize`](crate::Error::InvalidSize) if there is no such member.
    pub fn member(self, index: usize) -> Result<Self> {
        let member = self.shape.member(index)?;
        self.part(member)
    }

    /// The rows before `row`, and the rest.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSize`](crate::Error::InvalidSize) if `row` exceeds the number of rows.
    pub fn split_at_row(self, row: usize) -> Result<(Self, Self)> {
        let (first, second) = self.twice();
        Ok((first.block(..row, ..)?, second.block(row.., ..)?))
    }

    /// The columns before `col`, and the rest.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSize`](crate::Error::InvalidSize) if `col` exceeds the number of columns.
    pub fn split_at_col(self, col: usize) -> Result<(Self, Self)> {
        let (first, second) = self.twice();
        Ok((first.block(.., ..col)?, second.block(.., col..)?))
    }

    fn twice(self) -> (Self, Self) {
        // SAFETY: the callers narrow the two to blocks that share no element, and a matrix is only
        // ever written at its elements.
        let storage = unsafe { self.storage.alias() };
        (Self { storage, shape: self.shape }, self)
    }
}

impl<'a, T: Element> From<MatrixMut<'a, T>> for Matrix<'a, T> {
    fn from(matrix: MatrixMut<'a, T>) -> Self {
        Self { storage: matrix.storage.into_view(), shape: matrix.shape, conjugated: false }
    }
}

impl<'a, T: Element> From<&'a MatrixMut<'_, T>> for Matrix<'a, T> {
    fn from(matrix: &'a MatrixMut<'_, T>) -> Self {
        matrix.as_matrix()
    }
}

impl<'a, T: Element> From<&'a mut MatrixMut<'_, T>> for MatrixMut<'a, T> {
    fn from(matrix: &'a mut MatrixMut<'_, T>) -> Self {
        matrix.reborrow()
    }
}

impl<T: Element> fmt::Debug for MatrixMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MatrixMut").field("shape", &self.shape).finish()
    }
}
