//! Factorisations and solvers that allocate their results, and wait to tell whether they have succeeded.

mod factors;
mod least_squares;
mod rank;
mod spectra;

pub use factors::{Lu, Qr, cholesky, lu, qr};
pub use least_squares::lstsq;
#[cfg(feature = "mpi")]
pub(crate) use least_squares::rank_cutoff;
pub use rank::{cond, matrix_rank, pinv};
pub use spectra::{Eigh, Svd, eigh, eigvalsh, svd, svd_full, svdvals};

use super::checks::{check_square, check_system};
use super::elementwise::set_diagonal_matrix;
use super::owned::joint_batch;
use super::{BlasScalar, Side, getrs};
use crate::prelude::*;
use crate::{Error, Result};

/// For each member of a batch, the column at which it has failed, counted from 1, or else 0.
pub(super) struct Statuses(Buffer<i32>);

impl Statuses {
    /// The error that `make` gives for each member that has failed, from its column, its place and the batch.
    fn errors(&self, make: fn(usize, usize, usize) -> Error) -> Result<Vec<Error>> {
        let failed = self.0.to_vec()?.into_iter().enumerate().filter(|&(_, status)| status > 0);
        Ok(failed.map(|(member, status)| make(status as usize - 1, member, self.0.len())).collect())
    }

    fn check(&self, make: fn(usize, usize, usize) -> Error) -> Result<()> {
        self.errors(make)?.into_iter().next().map_or(Ok(()), Err)
    }
}

fn singular(column: usize, member: usize, batch: usize) -> Error {
    Error::Singular { column, member, batch }
}

/// The X of `A X = B`, for a square A. One A or one B may serve a whole batch.
///
/// ```
/// use compat::{MatrixBuf, linalg};
///
/// let queue = compat::get_default_queue()?;
/// let a = MatrixBuf::from_rows(&queue, &[[2.0f32, 1.0], [1.0, 3.0]])?;
/// let x = linalg::solve(&queue, &a, &MatrixBuf::column(&queue, &[4.0, 7.0])?)?;
/// compat::testing::assert_close(&x.to_vec()?, &[1.0, 2.0], 1e-6);
/// # Ok::<(), compat::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::Singular`] for the first member that has a pivot of exactly zero.
pub fn solve<'a, 'b, T: BlasScalar>(
    queue: &Queue,
    a: impl Into<Matrix<'a, T>>,
    b: impl Into<Matrix<'b, T>>,
) -> Result<MatrixBuf<T>> {
    let (x, errors) = solve_each(queue, a, b)?;
    errors.into_iter().next().map_or(Ok(x), Err)
}

/// [`solve()`], for a batch in which some members may be singular. It gives all the solutions, and an
/// [`Error::Singular`] for each such member. Their solutions hold infinities or NaN.
pub fn solve_each<'a, 'b, T: BlasScalar>(
    queue: &Queue,
    a: impl Into<Matrix<'a, T>>,
    b: impl Into<Matrix<'b, T>>,
) -> Result<(MatrixBuf<T>, Vec<Error>)> {
    let (a, b) = (a.into(), b.into());
    check_square(queue.device(), a, "A")?;
    let mut x = right_hand_sides(queue, a, b)?;
    let (lu, statuses) = Lu::unchecked(queue, a)?;
    getrs(queue, Side::Left, &lu.factors, &lu.pivots, &mut x)?;
    Ok((x, statuses.errors(singular)?))
}

/// A copy of `b` for each member of the result, if it suits `a`.
fn right_hand_sides<T: BlasScalar>(
    queue: &Queue,
    a: Matrix<'_, T>,
    b: Matrix<'_, T>,
) -> Result<MatrixBuf<T>> {
    let batch = joint_batch(a, b);
    check_system(
        queue.device(),
        Side::Left,
        a,
        if b.batch() == 1 { b.repeated(batch) } else { b },
    )?;
    MatrixBuf::repeating(queue, b, batch, b.layout())
}

/// The inverse of a square matrix. To multiply by it, [`solve()`] is faster and more accurate.
///
/// # Errors
///
/// As for [`solve()`].
pub fn inv<'a, T: BlasScalar>(queue: &Queue, a: impl Into<Matrix<'a, T>>) -> Result<MatrixBuf<T>> {
    let a = a.into();
    check_square(queue.device(), a, "A")?;
    let mut inverse = MatrixBuf::batch_of_zeros(queue, a.batch(), a.rows(), a.cols(), a.layout())?;
    let lu = lu(queue, a)?;
    set_diagonal_matrix(queue, T::ONE, inverse.as_matrix_mut())?;
    getrs(queue, Side::Left, &lu.factors, &lu.pivots, &mut inverse)?;
    Ok(inverse)
}
