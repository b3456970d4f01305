//! Where the elements of a matrix lie, and the checks that make that arithmetic safe.

use std::fmt;
use std::ops::{Range, RangeBounds};

use crate::{Error, Result};

/// The order of a matrix's elements in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// Each row is contiguous, as in C and NumPy.
    RowMajor,
    /// Each column is contiguous, as in Fortran and LAPACK.
    ColumnMajor,
}

impl Layout {
    /// The layout in which the same memory holds the transpose.
    #[must_use]
    pub fn transposed(self) -> Self {
        match self {
            Self::RowMajor => Self::ColumnMajor,
            Self::ColumnMajor => Self::RowMajor,
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::RowMajor => "row-major",
            Self::ColumnMajor => "column-major",
        })
    }
}

/// One half of a square matrix, with the diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Triangle {
    /// The entries on and below the diagonal.
    Lower,
    /// The entries on and above the diagonal.
    Upper,
}

impl Triangle {
    /// The triangle in which the transpose has the same entries.
    #[must_use]
    pub fn transposed(self) -> Self {
        match self {
            Self::Lower => Self::Upper,
            Self::Upper => Self::Lower,
        }
    }
}

/// The geometry of a batch of matrices. Once it has passed [`Shape::checked_span`], no index into
/// it or into a part of it overflows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    pub rows: usize,
    pub cols: usize,
    pub layout: Layout,
    pub ld: usize,
    pub batch: usize,
    pub batch_stride: usize,
}

impl Shape {
    /// One matrix.
    pub fn single(rows: usize, cols: usize, layout: Layout, ld: usize) -> Self {
        Self { rows, cols, layout, ld, batch: 1, batch_stride: 0 }
    }

    /// One matrix with no padding.
    pub fn packed(rows: usize, cols: usize, layout: Layout) -> Self {
        let shape = Self::single(rows, cols, layout, 0);
        Self { ld: shape.lines().1.max(1), ..shape }
    }

    /// So many matrices, with no padding and no gaps.
    pub fn packed_batch(batch: usize, rows: usize, cols: usize, layout: Layout) -> Self {
        Self { batch, batch_stride: rows.saturating_mul(cols), ..Self::packed(rows, cols, layout) }
    }

    /// The number of contiguous lines (rows or columns), and the length of each.
    pub fn lines(&self) -> (usize, usize) {
        match self.layout {
            Layout::RowMajor => (self.rows, self.cols),
            Layout::ColumnMajor => (self.cols, self.rows),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0 || self.cols == 0 || self.batch == 0
    }

    pub fn strides(&self) -> [usize; 2] {
        match self.layout {
            Layout::RowMajor => [self.ld, 1],
            Layout::ColumnMajor => [1, self.ld],
        }
    }

    /// Where an entry of a member is.
    pub fn position(&self, [member, row, col]: [usize; 3]) -> usize {
        let [row_step, col_step] = self.strides();
        member * self.batch_stride + row * row_step + col * col_step
    }

    /// The number of elements from the first to the last, both included.
    pub fn span(&self) -> usize {
        let (count, len) = self.lines();
        match self.is_empty() {
            true => 0,
            false => (self.batch - 1) * self.batch_stride + (count - 1) * self.ld + len,
        }
    }

    /// The span, if the leading dimension is long enough and nothing overflows.
    pub fn checked_span(&self) -> Result<usize> {
        let (count, len) = self.lines();
        if self.ld < len {
            return Err(Error::InvalidSize(format!(
                "{self} needs a leading dimension of at least {len}"
            )));
        }
        if self.is_empty() {
            return Ok(0);
        }
        let last_member = (self.batch - 1).checked_mul(self.batch_stride);
        let last_line = (count - 1).checked_mul(self.ld);
        last_member
            .zip(last_line)
            .and_then(|(member, line)| member.checked_add(line)?.checked_add(len))
            .ok_or_else(|| {
                Error::InvalidSize(format!("{self} has more elements than can be addressed"))
            })
    }

    /// Checks that every element lies among the first `len`.
    pub fn check_fits(&self, len: usize) -> Result<()> {
        match self.checked_span()? {
            span if span <= len => Ok(()),
            span => Err(Error::InvalidSize(format!(
                "{self} needs {span} elements, and its storage has {len}"
            ))),
        }
    }

    /// Checks that the members follow each other, or lie side by side within the leading dimension.
    pub fn check_disjoint(&self) -> Result<()> {
        if self.is_empty() || self.batch == 1 {
            return Ok(());
        }
        let (_, len) = self.lines();
        let member_span = Self { batch: 1, ..*self }.span();
        let side_by_side =
            self.batch_stride >= len && (self.batch - 1) * self.batch_stride + len <= self.ld;
        if self.batch_stride >= member_span || side_by_side {
            return Ok(());
        }
        Err(Error::InvalidSize(format!(
            "the members of {self} overlap, so they cannot be written: use a stride of at least {member_span}"
        )))
    }

    pub fn transposed(self) -> Self {
        Self { rows: self.cols, cols: self.rows, layout: self.layout.transposed(), ..self }
    }

    /// The offset and the shape of a block of every member.
    pub fn block(
        self,
        rows: impl RangeBounds<usize>,
        cols: impl RangeBounds<usize>,
    ) -> Result<(usize, Self)> {
        let rows = self.resolve(rows, self.rows, "rows")?;
        let cols = self.resolve(cols, self.cols, "columns")?;
        let block = Self { rows: rows.len(), cols: cols.len(), ..self };
        let [row_step, col_step] = self.strides();
        // An empty block may start past the end of the storage.
        let offset =
            if block.is_empty() { 0 } else { rows.start * row_step + cols.start * col_step };
        Ok((offset, block))
    }

    /// The main diagonal, as a column.
    pub fn diagonal(self) -> Self {
        let rows = self.rows.min(self.cols);
        Self { rows, cols: 1, layout: Layout::RowMajor, ld: self.ld.saturating_add(1), ..self }
    }

    /// The offset and the shape of one member.
    pub fn member(self, index: usize) -> Result<(usize, Self)> {
        if index >= self.batch {
            return Err(Error::InvalidSize(format!("{self} has no member {index}")));
        }
        let offset = if self.is_empty() { 0 } else { index * self.batch_stride };
        Ok((offset, Self { batch: 1, batch_stride: 0, ..self }))
    }

    fn resolve(
        &self,
        range: impl RangeBounds<usize>,
        len: usize,
        what: &str,
    ) -> Result<Range<usize>> {
        crate::bounds::within(range, len)
            .map_err(|asked| Error::InvalidSize(format!("{self} has no {what} {asked:?}")))
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rows, cols, layout, ld, batch, batch_stride } = self;
        match batch {
            1 => write!(f, "a {rows} x {cols} {layout} matrix (leading dimension {ld})"),
            _ => write!(
                f,
                "a batch of {batch} {layout} matrices of {rows} x {cols} \
                 (leading dimension {ld}, stride {batch_stride})"
            ),
        }
    }
}

/// The accessors that `Matrix` and `MatrixMut` share.
macro_rules! shape_accessors {
    () => {
        /// The number of rows.
        pub fn rows(&self) -> usize {
            self.shape.rows
        }

        /// The number of columns.
        pub fn cols(&self) -> usize {
            self.shape.cols
        }

        /// The order of the elements in memory.
        pub fn layout(&self) -> Layout {
            self.shape.layout
        }

        /// The leading dimension: the elements from one contiguous row or column to the next.
        pub fn ld(&self) -> usize {
            self.shape.ld
        }

        /// The number of matrices in the batch; 1 for a single matrix.
        pub fn batch(&self) -> usize {
            self.shape.batch
        }

        /// The elements from one member of the batch to the next.
        pub fn batch_stride(&self) -> usize {
            self.shape.batch_stride
        }

        /// The elements from one row to the next, and from one column to the next.
        pub fn strides(&self) -> [usize; 2] {
            self.shape.strides()
        }

        /// Whether there are no rows, no columns or no members.
        pub fn is_empty(&self) -> bool {
            self.shape.is_empty()
        }
    };
}

pub(crate) use shape_accessors;

#[cfg(test)]
mod tests {
    use super::Layout::{ColumnMajor, RowMajor};
    use super::*;

    #[test]
    fn the_last_line_needs_no_padding() {
        assert_eq!(Shape::single(2, 3, ColumnMajor, 5).checked_span(), Ok(12));
        assert_eq!(Shape::single(2, 3, RowMajor, 5).checked_span(), Ok(8));
        assert!(Shape::single(2, 3, RowMajor, 5).check_fits(7).is_err());
    }

    #[test]
    fn short_and_overflowing_shapes_are_refused() {
        assert!(Shape::single(2, 3, RowMajor, 2).checked_span().is_err());
        assert!(Shape::single(3, 3, RowMajor, usize::MAX / 2).checked_span().is_err());
        let batch =
            Shape { batch: 3, batch_stride: usize::MAX / 2, ..Shape::packed(2, 2, RowMajor) };
        assert!(batch.checked_span().is_err());
    }

    #[test]
    fn members_follow_each_other_or_interleave() {
        let batch = |ld, batch_stride| Shape {
            batch: 3,
            batch_stride,
            ..Shape::single(2, 4, ColumnMajor, ld)
        };
        assert!(batch(2, 8).check_disjoint().is_ok());
        assert!(batch(6, 2).check_disjoint().is_ok());
        assert!(batch(2, 7).check_disjoint().is_err());
        assert!(batch(5, 2).check_disjoint().is_err());
        assert!(batch(6, 0).check_disjoint().is_err());
    }

    #[test]
    fn blocks_stay_inside() {
        let shape = Shape::single(4, 3, ColumnMajor, 10);
        assert_eq!(shape.block(1..3, 2..), Ok((21, Shape::single(2, 1, ColumnMajor, 10))));
        assert_eq!(shape.block(4.., 3..), Ok((0, Shape::single(0, 0, ColumnMajor, 10))));
        assert!(shape.block(..=4, ..).is_err());
        assert!(shape.block(.., ..=usize::MAX).is_err());
        assert!(shape.member(1).is_err());
    }
}
