//! Cholesky's, LU and QR, each as new matrices.

use super::{Statuses, right_hand_sides, singular};
use crate::linalg::checks::{check_matrix, check_square};
use crate::linalg::{
    BlasScalar, Side, Unitary, copy, geqrf, getrf, getrs, orgqr, potrf, tril, triu,
};
use crate::prelude::*;
use crate::{Error, Result, Triangle};

/// The L of `A = L L^H`, with zeros above its diagonal. Only the lower triangle of A is read.
///
/// [`potrs`](crate::linalg::potrs) solves with it.
///
/// # Errors
///
/// [`Error::NotPositiveDefinite`] for the first member that is not.
pub fn cholesky<'a, T: BlasScalar>(
    queue: &Queue,
    a: impl Into<Matrix<'a, T>>,
) -> Result<MatrixBuf<T>> {
    let a = a.into();
    check_square(queue.device(), a, "A")?;
    let (mut l, mut statuses) = (tril(queue, a)?, Statuses(queue.zeros(a.batch())?));
    potrf(queue, Triangle::Lower, &mut l, &mut statuses.0)?;
    statuses.check(|column, member, batch| Error::NotPositiveDefinite { column, member, batch })?;
    Ok(l)
}

/// `P A = L U`, as [`getrf`] stores it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Lu<T: BlasScalar> {
    /// U, with L below its diagonal.
    pub factors: MatrixBuf<T>,
    /// For each member, the row that each row was swapped with, counted from 1.
    pub pivots: Buffer<i32>,
}

/// Factors a matrix of any shape, with partial pivoting.
///
/// # Errors
///
/// [`Error::Singular`] for the first member that has a pivot of exactly zero. [`getrf`] factors those too.
pub fn lu<'a, T: BlasScalar>(queue: &Queue, a: impl Into<Matrix<'a, T>>) -> Result<Lu<T>> {
    let (lu, statuses) = Lu::unchecked(queue, a.into())?;
    statuses.check(singular).map(|()| lu)
}

impl<T: BlasScalar> Lu<T> {
    pub(in crate::linalg) fn unchecked(
        queue: &Queue,
        a: Matrix<'_, T>,
    ) -> Result<(Self, Statuses)> {
        check_matrix(queue.device(), a, "A")?;
        let mut factors = MatrixBuf::copy_of(queue, a, Layout::ColumnMajor)?;
        let mut pivots = queue.zeros(a.rows().min(a.cols()) * a.batch())?;
        let mut statuses = Statuses(queue.zeros(a.batch())?);
        getrf(queue, &mut factors, &mut pivots, &mut statuses.0)?;
        Ok((Self { factors, pivots }, statuses))
    }

    fn steps(&self) -> usize {
        self.factors.rows().min(self.factors.cols())
    }

    /// L, with `min(m, n)` columns and ones on its diagonal.
    pub fn l(&self, queue: &Queue) -> Result<MatrixBuf<T>> {
        let mut l = tril(queue, self.factors.block(.., ..self.steps())?)?;
        let ones = MatrixBuf::column(queue, &vec![T::ONE; self.steps()])?;
        copy(queue, &ones, l.as_matrix_mut().diagonal())?;
        Ok(l)
    }

    /// U, with `min(m, n)` rows.
    pub fn u(&self, queue: &Queue) -> Result<MatrixBuf<T>> {
        triu(queue, self.factors.block(..self.steps(), ..)?)
    }

    /// For each row of `L U`, which row of A it is, counted from 0. A batch's members follow each other.
    pub fn permutation(&self) -> Result<Vec<usize>> {
        let (rows, steps) = (self.factors.rows(), self.steps());
        let mut order: Vec<_> = (0..self.factors.batch()).flat_map(|_| 0..rows).collect();
        for (at, pivot) in self.pivots.to_vec()?.into_iter().enumerate() {
            let start = at / steps * rows;
            order.swap(start + at % steps, start + pivot as usize - 1);
        }
        Ok(order)
    }

    /// The X of `A X = B`, for a square A.
    pub fn solve<'b>(&self, queue: &Queue, b: impl Into<Matrix<'b, T>>) -> Result<MatrixBuf<T>> {
        let mut x = right_hand_sides(queue, self.factors.as_matrix(), b.into())?;
        getrs(queue, Side::Left, &self.factors, &self.pivots, &mut x)?;
        Ok(x)
    }
}

/// `A = Q R`, for an `m` x `n` A and `k = min(m, n)`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Qr<T: BlasScalar> {
    /// `m` x `k`, with orthonormal columns.
    pub q: MatrixBuf<T>,
    /// `k` x `n`, with zeros below its diagonal.
    pub r: MatrixBuf<T>,
}

/// The thin QR factorisation of a matrix of any shape. For the whole of Q, use [`geqrf`] and [`orgqr`].
pub fn qr<'a, T: BlasScalar>(queue: &Queue, a: impl Into<Matrix<'a, T>>) -> Result<Qr<T>> {
    let (a, layout) = (a.into(), Layout::ColumnMajor);
    check_matrix(queue.device(), a, "A")?;
    let (mut factored, steps) = (MatrixBuf::copy_of(queue, a, layout)?, a.rows().min(a.cols()));
    let mut q = MatrixBuf::batch_of_zeros(queue, a.batch(), a.rows(), steps, layout)?;
    let mut tau = queue.zeros(steps * a.batch())?;
    geqrf(queue, &mut factored, &mut tau)?;
    orgqr(queue, Unitary::of_qr(&factored, &tau)?, &mut q)?;
    Ok(Qr { q, r: triu(queue, factored.block(..steps, ..)?)? })
}
