//! The determinant from LU, as a sign and a logarithm, since it seldom fits in a float.

use super::BlasScalar;
use super::checks::check_square;
use super::scaling::{Scale, bias};
use super::solve::Lu;
use crate::Result;
use crate::prelude::*;

/// The terms of the series for a logarithm that double precision needs.
const TERMS: usize = 18;

/// A determinant as `sign * exp(log_abs)`. Each buffer has an element for each member of the batch.
#[derive(Debug)]
#[non_exhaustive]
pub struct LogDet<T: BlasScalar> {
    /// It has magnitude 1, or is zero for a singular matrix.
    pub sign: Buffer<T>,
    /// The natural logarithm of the magnitude; minus infinity for a singular matrix.
    pub log_abs: Buffer<T::Real>,
}

/// The sign and the logarithm of the determinant of a square matrix, or of each of a batch.
///
/// ```
/// let queue = compat::get_default_queue()?;
/// let a = compat::MatrixBuf::from_rows(&queue, &[[0.0f32, 1e30], [1e30, 0.0]])?;
/// let det = compat::linalg::slogdet(&queue, &a)?;
/// assert_eq!(det.sign.get(0)?, -1.0);
/// compat::testing::assert_close(&det.log_abs.to_vec()?, &[1e60f64.ln()], 1e-6);
/// # Ok::<(), compat::Error>(())
/// ```
pub fn slogdet<'a, T: BlasScalar>(queue: &Queue, a: impl Into<Matrix<'a, T>>) -> Result<LogDet<T>> {
    let a = a.into();
    check_square(queue.device(), a, "A")?;
    Lu::unchecked(queue, a)?.0.slogdet(queue)
}

impl<T: BlasScalar> Lu<T> {
    /// [`slogdet`] of the square matrix that was factored.
    pub fn slogdet(&self, queue: &Queue) -> Result<LogDet<T>> {
        let (factors, batch) = (self.factors.as_matrix(), self.factors.batch());
        check_square(queue.device(), factors, "A")?;
        let mut det = LogDet { sign: queue.zeros(batch)?, log_abs: queue.zeros(batch)? };
        multiply_pivots(
            queue,
            batch,
            &factors.diagonal(),
            &self.pivots,
            &mut det.sign,
            &mut det.log_abs,
        )?;
        Ok(det)
    }
}

/// The logarithm of a number from 1 to 3. Not every device that has `f64` has its logarithm.
fn ln_near_one<R: Float>(x: Val<R>) -> Val<R> {
    let halved = select::<R>(R::lit(1.5).below(x), R::lit(1.0), R::lit(0.0));
    let x = x * (R::lit(1.0) - halved * R::lit(0.5));
    let ratio = (x - R::lit(1.0)) / (x + R::lit(1.0));
    let add_term =
        |sum: Val<R>, term: usize| sum.mul_add(ratio * ratio, R::lit(2.0 / (2 * term + 1) as f64));
    halved.mul_add(
        R::lit(std::f64::consts::LN_2),
        ratio * (0..TERMS).rev().fold(Val::zero(), add_term),
    )
}

/// A work-item multiplies one member's diagonal, and keeps the product's exponent apart.
#[kernel]
fn multiply_pivots<T: Field>(
    diagonal: &GlobalMatrix<T>,
    pivots: &Global<i32>,
    sign: &mut Global<T>,
    log_abs: &mut Global<T::Real>,
) {
    let member = global_id();
    if member >= diagonal.batch() {
        return;
    }
    let (diagonal, mut product, mut exponent) = (diagonal.member(member), T::lit(1.0), 0i32);
    for row in 0..diagonal.rows() {
        let entry = diagonal[(row, 0usize)];
        let is_swapped = pivots[member * diagonal.rows() + row] as usize != row + 1;
        let scaled = product * Scale::of(entry).divide(select::<T>(is_swapped, -entry, entry));
        product = Scale::of(scaled).divide(scaled);
        exponent += Scale::of(entry).exponent + Scale::of(scaled).exponent - 2 * bias::<T::Real>();
    }
    let (size, ln_2) = (product.norm(), <T::Real>::lit(std::f64::consts::LN_2));
    let (is_zero, log) =
        (size == Val::zero(), exponent.cast::<T::Real>().mul_add(ln_2, ln_near_one(size)));
    sign[member] = select(
        is_zero,
        Val::zero(),
        Val::<T>::from_parts(product.real() / size, product.imag() / size),
    );
    log_abs[member] = select(is_zero, <T::Real>::lit(f64::NEG_INFINITY), log);
}
