//! The SVD and the eigenvectors, each as new matrices.

use crate::linalg::checks::{check_matrix, check_square};
use crate::linalg::divide::NOT_FINITE;
use crate::linalg::{BlasScalar, gesdd, syevd};
use crate::prelude::*;
use crate::{Error, Result, Triangle};

/// `A = U diag(s) V^H`, for an `m` x `n` A and `k = min(m, n)`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Svd<T: BlasScalar> {
    /// Its columns are the left singular vectors: `k` of them, or `m` from [`svd_full`].
    pub u: MatrixBuf<T>,
    /// A column of the `k` singular values, in descending order.
    pub s: MatrixBuf<T::Real>,
    /// Its rows are the adjoints of the right singular vectors: `k` of them, or `n` from [`svd_full`].
    pub vh: MatrixBuf<T>,
}

/// `A = V diag(w) V^H`, for a symmetric or Hermitian A.
#[derive(Debug)]
#[non_exhaustive]
pub struct Eigh<T: BlasScalar> {
    /// A column of the eigenvalues, in ascending order.
    pub values: MatrixBuf<T::Real>,
    /// Its columns are the eigenvectors, and are orthonormal.
    pub vectors: MatrixBuf<T>,
}

/// The thin singular value decomposition of a matrix of any shape.
///
/// ```
/// use compat::{MatrixBuf, linalg};
///
/// let queue = compat::get_default_queue()?;
/// let a = MatrixBuf::from_rows(&queue, &[[3.0f32, 2.0, 2.0], [2.0, 3.0, -2.0]])?;
/// let svd = linalg::svd(&queue, &a)?;
/// assert_eq!((svd.vh.rows(), svd.vh.cols()), (2, 3));
/// compat::testing::assert_close(&svd.s.to_vec()?, &[5.0, 3.0], 1e-6);
/// # Ok::<(), compat::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::NotFinite`] or [`Error::NoConvergence`], for the first member that fails. [`gesdd`] gives the others'
/// answers.
pub fn svd<'a, T: BlasScalar>(queue: &Queue, a: impl Into<Matrix<'a, T>>) -> Result<Svd<T>> {
    let a = a.into();
    svd_with(queue, a, [a.rows().min(a.cols()); 2])
}

/// [`svd`], with square factors. Their further vectors span the null spaces.
pub fn svd_full<'a, T: BlasScalar>(queue: &Queue, a: impl Into<Matrix<'a, T>>) -> Result<Svd<T>> {
    let a = a.into();
    svd_with(queue, a, [a.rows(), a.cols()])
}

/// Only the values of [`svd`].
pub fn svdvals<'a, T: BlasScalar>(
    queue: &Queue,
    a: impl Into<Matrix<'a, T>>,
) -> Result<MatrixBuf<T::Real>> {
    singular_values(queue, a.into(), None, None)
}

fn svd_with<T: BlasScalar>(
    queue: &Queue,
    a: Matrix<'_, T>,
    [left, right]: [usize; 2],
) -> Result<Svd<T>> {
    check_matrix(queue.device(), a, "A")?;
    // Each vector is contiguous.
    let mut u = MatrixBuf::batch_of_zeros(queue, a.batch(), a.rows(), left, Layout::ColumnMajor)?;
    let mut vh = MatrixBuf::batch_of_zeros(queue, a.batch(), right, a.cols(), Layout::RowMajor)?;
    let s = singular_values(queue, a, Some(u.as_matrix_mut()), Some(vh.as_matrix_mut()))?;
    Ok(Svd { u, s, vh })
}

fn singular_values<T: BlasScalar>(
    queue: &Queue,
    a: Matrix<'_, T>,
    u: Option<MatrixMut<'_, T>>,
    vh: Option<MatrixMut<'_, T>>,
) -> Result<MatrixBuf<T::Real>> {
    check_matrix(queue.device(), a, "A")?;
    let layout = if a.rows() < a.cols() { Layout::RowMajor } else { Layout::ColumnMajor };
    let mut copy = MatrixBuf::copy_of(queue, a, layout)?;
    checked_values(queue, a, |values, info| gesdd(queue, &mut copy, values, u, vh, info).map(drop))
}

/// The eigenvalues and the eigenvectors of a symmetric or Hermitian matrix, of which only one triangle is read.
///
/// ```
/// use compat::{MatrixBuf, Triangle, linalg};
///
/// let queue = compat::get_default_queue()?;
/// let a = MatrixBuf::from_rows(&queue, &[[2.0f32, 1.0], [1.0, 2.0]])?;
/// let eigen = linalg::eigh(&queue, Triangle::Lower, &a)?;
/// compat::testing::assert_close(&eigen.values.to_vec()?, &[1.0, 3.0], 1e-6);
/// # Ok::<(), compat::Error>(())
/// ```
///
/// # Errors
///
/// As for [`svd`]. [`syevd`] gives the other members' answers.
pub fn eigh<'a, T: BlasScalar>(
    queue: &Queue,
    triangle: Triangle,
    a: impl Into<Matrix<'a, T>>,
) -> Result<Eigh<T>> {
    let a = a.into();
    check_square(queue.device(), a, "A")?;
    let mut vectors =
        MatrixBuf::batch_of_zeros(queue, a.batch(), a.rows(), a.rows(), Layout::ColumnMajor)?;
    let values = checked_values(queue, a, |values, info| {
        syevd(queue, triangle, a, values, Some(vectors.as_matrix_mut()), info).map(drop)
    })?;
    Ok(Eigh { values, vectors })
}

/// Only the values of [`eigh`].
pub fn eigvalsh<'a, T: BlasScalar>(
    queue: &Queue,
    triangle: Triangle,
    a: impl Into<Matrix<'a, T>>,
) -> Result<MatrixBuf<T::Real>> {
    let a = a.into();
    checked_values(queue, a, |values, info| syevd(queue, triangle, a, values, None, info).map(drop))
}

/// The values that `run` finds of `a`, or the error of its first status that is not 0.
fn checked_values<T: BlasScalar>(
    queue: &Queue,
    a: Matrix<'_, T>,
    run: impl FnOnce(&mut ViewMut<'_, T::Real>, &mut Buffer<i32>) -> Result<()>,
) -> Result<MatrixBuf<T::Real>> {
    let (batch, count) = (a.batch(), a.rows().min(a.cols()));
    let mut values = MatrixBuf::batch_of_zeros(queue, batch, count, 1, Layout::ColumnMajor)?;
    let mut info = queue.zeros(batch)?;
    run(&mut values.as_matrix_mut().storage_mut(), &mut info)?;
    match info.to_vec()?.into_iter().enumerate().find(|&(_, status)| status != 0) {
        None => Ok(values),
        Some((member, NOT_FINITE)) => Err(Error::NotFinite { member, batch }),
        Some((member, _)) => Err(Error::NoConvergence { member, batch }),
    }
}
