//! What the singular values say of a matrix: its rank, its condition and its pseudo-inverse.

use super::{Svd, svd, svdvals};
use crate::linalg::elementwise::{each_entry, serving};
use crate::linalg::householder::real;
use crate::linalg::scaling::{Reciprocal, Scale};
use crate::linalg::vector::Arithmetic;
use crate::linalg::{BlasScalar, Norm, matmul, norm};
use crate::prelude::*;
use crate::{Error, Result};

/// The share of the largest singular value up to which another counts as zero.
fn cutoff<T: BlasScalar>(a: Matrix<'_, T>, rtol: Option<f64>) -> Result<f64> {
    match rtol {
        None => Ok(a.rows().max(a.cols()) as f64 * T::Real::EPSILON),
        Some(rtol) if rtol >= 0.0 => Ok(rtol),
        Some(rtol) => Err(Error::InvalidArgument(format!("rtol is {rtol}, and must be 0 or more"))),
    }
}

/// The number of singular values above `rtol` times the largest, for each member of a batch. The default `rtol` is
/// `max(m, n)` times the precision.
///
/// ```
/// use compat::{MatrixBuf, linalg};
///
/// let queue = compat::get_default_queue()?;
/// let a = MatrixBuf::from_fn(&queue, 5, 4, |row, col| (row + col) as f32)?;
/// assert_eq!(linalg::matrix_rank(&queue, &a, None)?, [2]);
/// # Ok::<(), compat::Error>(())
/// ```
///
/// # Errors
///
/// As for [`svd`], and [`Error::InvalidArgument`] if `rtol` is negative or NaN.
pub fn matrix_rank<'a, T: BlasScalar>(
    queue: &Queue,
    a: impl Into<Matrix<'a, T>>,
    rtol: Option<f64>,
) -> Result<Vec<usize>> {
    let a = a.into();
    let (cutoff, mut ranks) = (T::Real::narrowed(cutoff(a, rtol)?), queue.zeros::<u32>(a.batch())?);
    let (values, _) = scaled(queue, a, |a| svdvals(queue, a))?;
    count_significant(
        queue,
        each_entry(values.as_matrix()),
        &values.as_matrix(),
        cutoff,
        &mut ranks,
    )?;
    Ok(ranks.to_vec()?.into_iter().map(|rank| rank as usize).collect())
}

/// The largest singular value over the least, for each member of a batch. It is infinite if the least is zero, and 1 for
/// an empty matrix. Above `1 / eps` it says only that the matrix is singular to within rounding.
///
/// # Errors
///
/// As for [`svd`].
pub fn cond<'a, T: BlasScalar>(
    queue: &Queue,
    a: impl Into<Matrix<'a, T>>,
) -> Result<Buffer<T::Real>> {
    let (values, _) = scaled(queue, a.into(), |a| svdvals(queue, a))?;
    let mut ratios = queue.filled(values.batch(), T::Real::ONE)?;
    if !values.is_empty() {
        divide_ends(queue, values.batch(), &values.as_matrix(), &mut ratios)?;
    }
    Ok(ratios)
}

/// The Moore-Penrose pseudo-inverse. Singular values that [`matrix_rank`] would not count are taken for zeros.
///
/// # Errors
///
/// As for [`matrix_rank`].
pub fn pinv<'a, T: BlasScalar>(
    queue: &Queue,
    a: impl Into<Matrix<'a, T>>,
    rtol: Option<f64>,
) -> Result<MatrixBuf<T>> {
    let a = a.into();
    let cutoff = cutoff(a, rtol)?;
    let (Svd { u, s, mut vh }, factors) = scaled(queue, a, |a| svd(queue, a))?;
    divide_by_values(queue, &s, cutoff, &mut vh)?;
    let mut inverse = matmul(queue, vh.adjoint(), u.adjoint())?;
    multiply_members(
        queue,
        each_entry(inverse.as_matrix()),
        &factors,
        &mut inverse.as_matrix_mut(),
    )?;
    Ok(inverse)
}

/// What `run` makes of `a` once it is far from both ends of the range, and what each member was multiplied by. Its own
/// singular values may not be representable.
fn scaled<T: BlasScalar, O>(
    queue: &Queue,
    a: Matrix<'_, T>,
    run: impl FnOnce(&MatrixBuf<T>) -> Result<O>,
) -> Result<(O, Buffer<T::Real>)> {
    let largest = norm(queue, a, Norm::Max)?;
    let (mut factors, mut copy) =
        (queue.zeros(a.batch())?, MatrixBuf::copy_of(queue, a, a.layout())?);
    invert_scales(queue, a.batch(), &largest, &mut factors)?;
    multiply_members(queue, each_entry(a), &factors, &mut copy.as_matrix_mut())?;
    Ok((run(&copy)?, factors))
}

/// Divides each row by its singular value, or clears it if that is at most `cutoff` times the largest.
pub(super) fn divide_by_values<T: BlasScalar>(
    queue: &Queue,
    values: &MatrixBuf<T::Real>,
    cutoff: f64,
    rows: &mut MatrixBuf<T>,
) -> Result<()> {
    let (range, cutoff) = (each_entry(rows.as_matrix()), T::Real::narrowed(cutoff));
    divide_rows(queue, range, &values.as_matrix(), cutoff, &mut rows.as_matrix_mut()).map(drop)
}

#[device]
fn is_significant<R: Float>(
    values: &GlobalMatrix<R>,
    row: Val<usize>,
    cutoff: Val<R>,
) -> Val<bool> {
    values[(row, 0usize)] > cutoff * values[(0usize, 0usize)]
}

#[kernel]
fn count_significant<R: Float>(values: &GlobalMatrix<R>, cutoff: Val<R>, ranks: &mut Global<u32>) {
    let [row, col, member] = global_ids();
    let values = values.member(member);
    if row < values.rows() && col == 0 && is_significant(&values, row, cutoff) {
        ranks.atomic_add(member, 1u32);
    }
}

#[kernel]
fn divide_rows<T: Field>(
    values: &GlobalMatrix<T::Real>,
    cutoff: Val<T::Real>,
    rows: &mut GlobalMatrix<T>,
) {
    let [row, col, member] = global_ids();
    let (values, mut rows) = (serving(values, member), rows.member(member));
    if row < rows.rows() && col < rows.cols() {
        let quotient = Reciprocal::of(real::<T>(values[(row, 0usize)])).times(rows[(row, col)]);
        rows[(row, col)] = select(is_significant(&values, row, cutoff), quotient, Val::zero());
    }
}

#[kernel]
fn divide_ends<R: Float>(values: &GlobalMatrix<R>, ratios: &mut Global<R>) {
    if global_id() < ratios.len() {
        let values = values.member(global_id());
        let (most, least) = (values[(0usize, 0usize)], values[(values.rows() - 1, 0usize)]);
        ratios[global_id()] = select(least > Val::zero(), most / least, R::lit(f64::INFINITY));
    }
}

#[kernel]
fn invert_scales<R: Float>(largest: &Global<R>, factors: &mut Global<R>) {
    if global_id() < factors.len() {
        factors[global_id()] = Scale::of(largest[global_id()]).recip::<R>();
    }
}

#[kernel]
fn multiply_members<T: Field>(factors: &Global<T::Real>, a: &mut GlobalMatrix<T>) {
    let [row, col, member] = global_ids();
    let mut a = a.member(member);
    if row < a.rows() && col < a.cols() {
        a[(row, col)] = a[(row, col)].scale(factors[member]);
    }
}
