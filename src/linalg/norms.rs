//! Norms of matrices. Each reduces the columns, and then the row that is left.

use super::BlasScalar;
use super::checks::check_matrix;
use super::scaling::ScaledNorm;
use crate::Result;
use crate::prelude::*;

/// The entries that one work-item reduces.
const RADIX: usize = 32;

/// A measure of a matrix's size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Norm {
    /// The root of the sum of squares, which overflows or underflows only if the norm itself does.
    Frobenius,
    /// The greatest sum of magnitudes in a column.
    One,
    /// The greatest sum of magnitudes in a row.
    Infinity,
    /// The greatest magnitude.
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Reduction {
    Sum,
    Length,
    Greatest,
}

/// The norm of a matrix, or of each of a batch, on the device. That of an empty one is zero, and that of one
/// with a NaN is NaN.
///
/// ```
/// use compat::linalg::{self, Norm};
///
/// let queue = compat::get_default_queue()?;
/// let a = compat::MatrixBuf::from_rows(&queue, &[[1.0f32, -2.0], [3.0, 4.0]])?;
/// assert_eq!(linalg::norm(&queue, &a, Norm::One)?.get(0)?, 6.0);
/// # Ok::<(), compat::Error>(())
/// ```
pub fn norm<'a, T: BlasScalar>(
    queue: &Queue,
    a: impl Into<Matrix<'a, T>>,
    norm: Norm,
) -> Result<Buffer<T::Real>> {
    use Reduction::{Greatest, Length, Sum};
    let a = a.into();
    check_matrix(queue.device(), a, "A")?;
    if a.is_empty() {
        return queue.zeros(a.batch());
    }
    let (a, down, across) = match norm {
        Norm::Frobenius => (a, Length, Length),
        Norm::One => (a, Sum, Greatest),
        Norm::Infinity => (a.t(), Sum, Greatest),
        Norm::Max => (a, Greatest, Greatest),
    };
    let row = reduce_columns(queue, a, down)?;
    Ok(reduce_columns(queue, row.as_matrix().t(), across)?.into_buffer())
}

/// The row that has one value for each column of `a`.
fn reduce_columns<T: Field>(
    queue: &Queue,
    a: Matrix<'_, T>,
    reduction: Reduction,
) -> Result<MatrixBuf<T::Real>> {
    let mut shorter = shorten(queue, a, reduction)?;
    while shorter.rows() > 1 {
        shorter = shorten(queue, shorter.as_matrix(), reduction)?;
    }
    Ok(shorter)
}

fn shorten<T: Field>(
    queue: &Queue,
    a: Matrix<'_, T>,
    reduction: Reduction,
) -> Result<MatrixBuf<T::Real>> {
    let rows = a.rows().div_ceil(RADIX);
    let mut shorter = MatrixBuf::batch_of_zeros(queue, a.batch(), rows, a.cols(), a.layout())?;
    reduce_rows(queue, rows * a.cols() * a.batch(), &a, &mut shorter.as_matrix_mut(), reduction)?;
    Ok(shorter)
}

/// Row `i` of `to` gets rows `i`, `i + to.rows()` and so on of `from`.
#[kernel]
fn reduce_rows<T: Field>(
    from: &GlobalMatrix<T>,
    to: &mut GlobalMatrix<T::Real>,
    reduction: Const<Reduction>,
) {
    let len = to.rows() * to.cols();
    let member = global_id() / len;
    if member >= to.batch() {
        return;
    }
    let (first, col) = super::scaling::element(global_id() % len, to);
    let (from, mut to) = (from.member(member), to.member(member));
    let (mut total, mut length) = (Val::<T::Real>::zero(), ScaledNorm::<T::Real>::zero());
    for row in (first..from.rows()).step_by(to.rows()) {
        let entry = from[(row, col)];
        // `hypot` lets an infinity hide a NaN.
        let size = select::<T::Real>(entry.norm_sqr().is_nan(), entry.norm_sqr(), entry.norm());
        match *reduction {
            Reduction::Sum => total += size,
            Reduction::Length => length = length.join(ScaledNorm::of(entry)),
            Reduction::Greatest => total = select(size.is_nan() | (size > total), size, total),
        }
    }
    to[(first, col)] = if matches!(*reduction, Reduction::Length) { length.value() } else { total };
}
