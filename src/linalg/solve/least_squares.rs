//! Least squares by QR, as LAPACK's GELS.

use super::{Statuses, right_hand_sides, singular};
use crate::linalg::scaling::{Scale, ScaledNorm, Scaling, bias, factor, multiply};
use crate::linalg::{BlasScalar, Diagonal, Side, Unitary, copy, geqrf, geqrs, ormqr, trsm};
use crate::prelude::*;
use crate::{Parts, Result, Triangle};

/// The X that makes `|A X - B|` least. If A is wide, it is the shortest X with `A X = B`.
///
/// One A or one B may serve a whole batch.
///
/// ```
/// use compat::{MatrixBuf, linalg};
///
/// let queue = compat::get_default_queue()?;
/// let a = MatrixBuf::from_fn(&queue, 3, 2, |row, col| (row as f32).powi(col as i32))?;
/// let line = linalg::lstsq(&queue, &a, &MatrixBuf::column(&queue, &[1.0, 3.0, 5.0])?)?;
/// compat::testing::assert_close(&line.to_vec()?, &[1.0, 2.0], 1e-5);
/// # Ok::<(), compat::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::Singular`](crate::Error::Singular) if a column of A, or a row of a wide A, is a combination of those
/// before it to within rounding.
pub fn lstsq<'a, 'b, T: BlasScalar>(
    queue: &Queue,
    a: impl Into<Matrix<'a, T>>,
    b: impl Into<Matrix<'b, T>>,
) -> Result<MatrixBuf<T>> {
    let (a, info) = (a.into(), queue.device().info());
    let mut b = right_hand_sides(queue, a, b.into())?;
    let (is_wide, batch) = (a.rows() < a.cols(), b.batch());
    let mut x = MatrixBuf::batch_of_zeros(queue, batch, a.cols(), b.cols(), b.layout())?;
    if a.is_empty() || b.is_empty() {
        return Ok(x);
    }
    let mut tall = MatrixBuf::repeating(
        queue,
        if is_wide { a.adjoint() } else { a },
        batch,
        Layout::ColumnMajor,
    )?;
    let (steps, mut statuses) = (tall.cols(), Statuses(queue.zeros(batch)?));
    let mut tau = queue.zeros(steps * batch)?;

    let [for_a, for_b] =
        [&tall, &b].map(|it| Scaling::<T::Real>::requirement(info, it.as_matrix()));
    let parts = Parts::new(queue, &for_a.and(for_b))?;
    // SAFETY: the parts outlive the scalings, which alone use them.
    let mut workspace = unsafe { parts.lend() };
    let of_a = Scaling::apply(queue, &mut tall.as_matrix_mut(), false, &mut workspace)?;
    let of_b = Scaling::apply(queue, &mut b.as_matrix_mut(), false, &mut workspace)?;

    geqrf(queue, &mut tall, &mut tau)?;
    if is_wide {
        // A = R^H Q^H, so X = Q R^-H B.
        let lower = tall.block(..steps, ..)?.adjoint();
        trsm(queue, Side::Left, Triangle::Lower, Diagonal::NonUnit, T::ONE, lower, &mut b)?;
        copy(queue, &b, x.block_mut(..steps, ..)?)?;
        ormqr(queue, Side::Left, Unitary::of_qr(&tall, &tau)?, &mut x)?;
    } else {
        geqrs(queue, &tall, &tau, &mut b)?;
        copy(queue, b.block(..steps, ..)?, &mut x)?;
    }
    let range = Scaling::<T::Real>::range_for(info, x.as_matrix());
    restore_solution(
        queue,
        range,
        &(of_a, tall.as_matrix()),
        &(of_b, b.as_matrix()),
        &mut x.as_matrix_mut(),
    )?;

    queue.fill(&mut statuses.0, i32::MAX)?;
    find_dependent_column(queue, steps * batch, &tall.as_matrix(), &mut statuses.0)?;
    statuses.check(singular).map(|()| x)
}

/// Undoes the scalings of A and of B. Their ratio may itself be out of range, so it goes on in two halves.
#[kernel]
fn restore_solution<T: Field>(
    a: &Traced<(Scaling<'_, T::Real>, Matrix<'_, T>)>,
    b: &Traced<(Scaling<'_, T::Real>, Matrix<'_, T>)>,
    x: &mut GlobalMatrix<T>,
) {
    let [_, member] = group_ids();
    let exponent = factor(&a.0, &a.1, member).exponent - factor(&b.0, &b.1, member).exponent;
    if exponent != 0 {
        #[unroll]
        for half in [exponent / 2, exponent - exponent / 2] {
            let by = Scale { exponent: half + bias::<T::Real>() }.value::<T::Real>();
            multiply(&mut x.member(member), by, |_, _| true.into());
        }
    }
}

/// Lowers a member's status to each column of R, counted from 1, whose diagonal entry is only rounding error.
#[kernel]
fn find_dependent_column<T: Field>(factored: &GlobalMatrix<T>, statuses: &mut Global<i32>) {
    let (member, col) = (global_id() / factored.cols(), global_id() % factored.cols());
    if member >= factored.batch() {
        return;
    }
    let (r, mut column) = (factored.member(member), ScaledNorm::<T::Real>::zero());
    for row in 0..=col {
        column = column.join(ScaledNorm::of(r[(row, col)]));
    }
    let rounding = <T::Real>::lit(2.0 * T::Real::EPSILON)
        * (r.rows().cast::<T::Real>().sqrt().sqrt() + <T::Real>::lit(1.0));
    let diagonal = ScaledNorm::of(r[(col, col)]).squares_under(column.scale);
    if diagonal <= rounding * rounding * column.squares && column.squares.is_finite() {
        statuses.atomic_min(member, (col + 1) as i32);
    }
}
