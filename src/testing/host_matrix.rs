//! A matrix in host memory, and its way to and from any layout.

use std::fmt;
use std::ops::{Index, IndexMut, Range};

use super::{Sample, Wide};
use crate::matrix::Shape;
use crate::{Error, Layout, Matrix, Result};

/// A matrix on the host, indexed by `(row, column)`.
///
/// It prints as aligned rows, and honours a precision:
///
/// ```
/// let a = compat::testing::HostMatrix::from_rows(&[[1.0, -2.5], [30.0, 4.0]]);
/// assert_eq!(format!("{a:.1}"), "[ 1.0 -2.5]\n[30.0  4.0]\n");
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct HostMatrix<T> {
    rows: usize,
    cols: usize,
    columns: Vec<T>,
}

impl<T: Sample> HostMatrix<T> {
    pub(super) fn from_columns(rows: usize, cols: usize, columns: Vec<T>) -> Self {
        Self { rows, cols, columns }
    }

    /// A matrix of `element(row, column)`, called column by column.
    pub fn from_fn(rows: usize, cols: usize, mut element: impl FnMut(usize, usize) -> T) -> Self {
        let mut columns = Vec::with_capacity(rows * cols);
        for j in 0..cols {
            columns.extend((0..rows).map(|i| element(i, j)));
        }
        Self { rows, cols, columns }
    }

    /// A matrix written out by rows.
    pub fn from_rows<const COLS: usize>(rows: &[[T; COLS]]) -> Self {
        Self::from_fn(rows.len(), COLS, |i, j| rows[i][j])
    }

    /// The matrix that `storage` holds in this layout.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSize`] if `ld` or the storage is too short.
    pub fn from_storage(
        storage: &[T],
        rows: usize,
        cols: usize,
        layout: Layout,
        ld: usize,
    ) -> Result<Self> {
        let shape = Shape::single(rows, cols, layout, ld);
        shape.check_fits(storage.len())?;
        let [row_step, col_step] = shape.strides();
        Ok(Self::from_fn(rows, cols, |i, j| storage[i * row_step + j * col_step]))
    }

    /// Downloads a matrix, or the first member of a batch, conjugated if the view is.
    ///
    /// # Errors
    ///
    /// Those of the work that writes it, or [`Error::InvalidSize`] for a batch with no member.
    pub fn read(matrix: Matrix<'_, T>) -> Result<Self> {
        let storage = matrix.member(0)?.storage().to_vec()?;
        let plain = Self::from_storage(
            &storage,
            matrix.rows(),
            matrix.cols(),
            matrix.layout(),
            matrix.ld(),
        )?;
        Ok(if matrix.is_conjugated() { plain.conj() } else { plain })
    }

    /// The elements in this layout, up to the last one, with `padding` between the lines.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSize`] if `ld` is too short.
    pub fn to_storage(&self, layout: Layout, ld: usize, padding: T) -> Result<Vec<T>> {
        batch_storage(std::slice::from_ref(self), layout, ld, 0, padding)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// The elements, column by column with no padding.
    pub fn as_slice(&self) -> &[T] {
        &self.columns
    }

    pub(super) fn column(&self, j: usize) -> &[T] {
        &self.columns[j * self.rows..][..self.rows]
    }

    pub(super) fn column_mut(&mut self, j: usize) -> &mut [T] {
        &mut self.columns[j * self.rows..][..self.rows]
    }

    /// The matrix of `f(element)`.
    pub fn map<U: Sample>(&self, f: impl FnMut(T) -> U) -> HostMatrix<U> {
        HostMatrix::from_columns(
            self.rows,
            self.cols,
            self.columns.iter().copied().map(f).collect(),
        )
    }

    /// The transpose.
    #[must_use]
    pub fn t(&self) -> Self {
        Self::from_fn(self.cols, self.rows, |i, j| self[(j, i)])
    }

    /// The complex conjugate.
    #[must_use]
    pub fn conj(&self) -> Self {
        self.map(|x| if T::IS_COMPLEX { T::narrow(Wide::conj(&x.widen())) } else { x })
    }

    /// The conjugate transpose.
    #[must_use]
    pub fn adjoint(&self) -> Self {
        self.t().conj()
    }

    /// A copy of these rows and columns. Like indexing, it panics outside the matrix.
    #[must_use]
    pub fn block(&self, rows: Range<usize>, cols: Range<usize>) -> Self {
        Self::from_fn(rows.len(), cols.len(), |i, j| self[(rows.start + i, cols.start + j)])
    }
}

/// The elements of a strided batch, up to the last one, with `padding` in every gap.
///
/// # Errors
///
/// [`Error::InvalidSize`] if the members differ in shape, or `ld` or `stride` is too short.
pub fn batch_storage<T: Sample>(
    members: &[HostMatrix<T>],
    layout: Layout,
    ld: usize,
    stride: usize,
    padding: T,
) -> Result<Vec<T>> {
    let (rows, cols) = members.first().map_or((0, 0), |first| (first.rows, first.cols));
    if let Some(other) = members.iter().find(|other| (other.rows, other.cols) != (rows, cols)) {
        return Err(Error::InvalidSize(format!(
            "a batch of {rows} x {cols} matrices cannot hold one of {} x {}",
            other.rows, other.cols
        )));
    }
    let shape = Shape { rows, cols, layout, ld, batch: members.len(), batch_stride: stride };
    let span = shape.checked_span()?;
    shape.check_disjoint()?;
    let [row_step, col_step] = shape.strides();
    let mut storage = vec![padding; span];
    for (index, member) in members.iter().enumerate() {
        for j in 0..cols {
            for (i, &element) in member.column(j).iter().enumerate() {
                storage[index * stride + i * row_step + j * col_step] = element;
            }
        }
    }
    Ok(storage)
}

impl<T: Sample> Index<(usize, usize)> for HostMatrix<T> {
    type Output = T;

    fn index(&self, (row, col): (usize, usize)) -> &T {
        &self.column(col)[row]
    }
}

impl<T: Sample> IndexMut<(usize, usize)> for HostMatrix<T> {
    fn index_mut(&mut self, (row, col): (usize, usize)) -> &mut T {
        &mut self.column_mut(col)[row]
    }
}

impl<T: Sample> fmt::Display for HostMatrix<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |element: &T| match f.precision() {
            Some(precision) => format!("{element:.precision$}"),
            None => element.to_string(),
        };
        let cells: Vec<_> = self.columns.iter().map(text).collect();
        let width = cells.iter().map(String::len).max().unwrap_or(0);
        for i in 0..self.rows {
            let row = cells.iter().skip(i).step_by(self.rows);
            let row: Vec<_> = row.map(|cell| format!("{cell:>width$}")).collect();
            writeln!(f, "[{}]", row.join(" "))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn storage_follows_the_layout() -> Result<()> {
        let a = HostMatrix::from_rows(&[[1, 2], [3, 4]]);
        assert_eq!(a.to_storage(Layout::RowMajor, 3, 0)?, [1, 2, 0, 3, 4]);
        assert_eq!(HostMatrix::from_storage(&[1, 3, 0, 2, 4], 2, 2, Layout::ColumnMajor, 3)?, a);
        let both = batch_storage(&[a.clone(), a.t()], Layout::ColumnMajor, 2, 5, 9)?;
        assert_eq!(both, [1, 3, 2, 4, 9, 1, 2, 3, 4]);
        assert!(matches!(a.to_storage(Layout::RowMajor, 1, 0), Err(Error::InvalidSize(_))));
        Ok(())
    }
}
