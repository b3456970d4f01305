//! Least squares by QR, as LAPACK's GELS, and by the SVD of R where that is nearly singular.

use super::rank::divide_by_values;
use super::{Svd, right_hand_sides, svd};
use crate::linalg::elementwise::{each_entry, serving};
use crate::linalg::householder::Reflecting;
use crate::linalg::scaling::{Scale, ScaledNorm, Scaling, bias, factor, multiply};
use crate::linalg::vector::Arithmetic;
use crate::linalg::{
    BlasScalar, Diagonal, Norm, Side, Unitary, copy, from_diagonal, geqrf, matmul, norm, triu, trsm,
};
use crate::prelude::*;
use crate::{Parts, Result, Triangle};

/// The X that makes `|A X - B|` least, and the shortest of them if there are several.
///
/// One A or one B may serve a whole batch. If the columns of A, or the rows of a wide A, are independent to within
/// rounding, they may be of any sizes. Otherwise singular values up to `4 + sqrt(max(m, n))` roundings of the largest are
/// taken for zeros. For another cutoff, use [`pinv`](crate::linalg::pinv).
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
/// As for [`svd`].
pub fn lstsq<'a, 'b, T: BlasScalar>(
    queue: &Queue,
    a: impl Into<Matrix<'a, T>>,
    b: impl Into<Matrix<'b, T>>,
) -> Result<MatrixBuf<T>> {
    let (a, info) = (a.into(), queue.device().info());
    let mut b = right_hand_sides(queue, a, b.into())?;
    let mut x = MatrixBuf::batch_of_zeros(queue, b.batch(), a.cols(), b.cols(), b.layout())?;
    if a.is_empty() || b.is_empty() {
        return Ok(x);
    }
    let is_wide = a.rows() < a.cols();
    let mut tall =
        MatrixBuf::copy_of(queue, if is_wide { a.adjoint() } else { a }, Layout::ColumnMajor)?;
    let (steps, mut tau) = (tall.cols(), queue.zeros(tall.cols() * tall.batch())?);

    let [for_a, for_b] =
        [&tall, &b].map(|it| Scaling::<T::Real>::requirement(info, it.as_matrix()));
    let parts = Parts::new(queue, &for_a.and(for_b))?;
    // SAFETY: the parts outlive the scalings, which alone use them.
    let mut workspace = unsafe { parts.lend() };
    let of_a = Scaling::apply(queue, &mut tall.as_matrix_mut(), false, &mut workspace)?;
    let of_b = Scaling::apply(queue, &mut b.as_matrix_mut(), false, &mut workspace)?;

    geqrf(queue, &mut tall, &mut tau)?;
    let (q, r) = (Unitary::of_qr(&tall, &tau)?, triu(queue, tall.block(..steps, ..)?)?);
    let cutoff = rank_cutoff::<T>(tall.rows());
    let reflect = |q: Unitary<'_, T>, c: &mut MatrixBuf<T>| {
        let plan = Reflecting::new::<T>(info, [q.order(), steps, c.cols()], c.batch());
        queue.routine(&plan.needs, |queue, workspace| {
            plan.apply(queue, q, c.as_matrix_mut(), workspace)
        })
    };
    if !is_wide {
        reflect(q.adjoint(), &mut b)?;
    }
    // A is Q R, or else R^H Q^H.
    copy(queue, b.block(..steps, ..)?, x.block_mut(..steps, ..)?)?;
    solve_triangle(queue, (&r, is_wide), cutoff, x.block_mut(..steps, ..)?)?;
    if is_wide {
        reflect(q, &mut x)?;
    }
    let (range, of_a, of_b) = (
        Scaling::<T::Real>::range_for(info, x.as_matrix()),
        (of_a, tall.as_matrix()),
        (of_b, b.as_matrix()),
    );
    restore_solution(queue, range, &of_a, &of_b, &mut x.as_matrix_mut())?;
    Ok(x)
}

/// The share of the largest singular value that rounding may give another, in a matrix with this longer side.
pub(crate) fn rank_cutoff<T: BlasScalar>(side: usize) -> f64 {
    (4.0 + (side as f64).sqrt()) * T::Real::EPSILON
}

/// Replaces B by the shortest X that best solves `R X = B`, or `R^H X = B`.
fn solve_triangle<T: BlasScalar>(
    queue: &Queue,
    (r, is_adjoint): (&MatrixBuf<T>, bool),
    cutoff: f64,
    mut b: MatrixMut<'_, T>,
) -> Result<()> {
    let (matrix, triangle) =
        if is_adjoint { (r.adjoint(), Triangle::Lower) } else { (r.as_matrix(), Triangle::Upper) };
    let sound = find_sound(queue, r, cutoff)?;
    let mut shortest = None;
    if sound.to_vec()?.contains(&0) {
        let Svd { u, s, vh } = svd(queue, matrix)?;
        let mut coordinates = matmul(queue, u.adjoint(), &b)?;
        divide_by_values(queue, &s, cutoff, &mut coordinates)?;
        shortest = Some(matmul(queue, vh.adjoint(), &coordinates)?);
    }
    trsm(queue, Side::Left, triangle, Diagonal::NonUnit, T::ONE, matrix, &mut b)?;
    let Some(shortest) = shortest else { return Ok(()) };
    replace_members(queue, each_entry(b.as_matrix()), &sound, &shortest.as_matrix(), &mut b)
        .map(drop)
}

/// 0 for each member that may have a singular value within `cutoff` of its largest, once its columns have length 1.
///
/// Without pivoting, R's diagonal need not show that. The norm of its inverse does.
fn find_sound<T: BlasScalar>(queue: &Queue, r: &MatrixBuf<T>, cutoff: f64) -> Result<Buffer<u32>> {
    let (order, batch) = (r.rows(), r.batch());
    let mut lengths = MatrixBuf::batch_of_zeros(queue, batch, order, 1, Layout::ColumnMajor)?;
    column_lengths(queue, order * batch, &r.as_matrix(), &mut lengths.as_matrix_mut())?;
    let mut inverse = from_diagonal(queue, &lengths)?;
    trsm(queue, Side::Right, Triangle::Upper, Diagonal::NonUnit, T::ONE, r, &mut inverse)?;
    let (sizes, mut sound) = (norm(queue, &inverse, Norm::Frobenius)?, queue.zeros(batch)?);
    // The largest singular value is at most the root of the order.
    let limit = T::Real::narrowed(1.0 / (cutoff * (order as f64).sqrt()));
    mark_below(queue, batch, &sizes, limit, &mut sound)?;
    Ok(sound)
}

#[kernel]
fn column_lengths<T: Field>(r: &GlobalMatrix<T>, lengths: &mut GlobalMatrix<T>) {
    let (member, col) = (global_id() / r.cols(), global_id() % r.cols());
    if member >= r.batch() {
        return;
    }
    let (r, mut column) = (r.member(member), ScaledNorm::<T::Real>::zero());
    for row in 0..=col {
        column = column.join(ScaledNorm::of(r[(row, col)]));
    }
    lengths.member(member).store_if(
        col,
        0usize,
        Val::from_parts(column.value(), Val::zero()),
        true,
    );
}

#[kernel]
fn mark_below<R: Float>(sizes: &Global<R>, limit: Val<R>, marks: &mut Global<u32>) {
    if global_id() < marks.len() {
        let size = sizes[global_id()];
        marks[global_id()] = (size.is_finite() & (size < limit)) as u32;
    }
}

/// Those whose mark is 0. One mark may serve all members.
#[kernel]
fn replace_members<T: Field>(
    marks: &Global<u32>,
    from: &GlobalMatrix<T>,
    to: &mut GlobalMatrix<T>,
) {
    let [row, col, member] = global_ids();
    let mut to = to.member(member);
    if row < to.rows() && col < to.cols() && marks[member.min(marks.len() - 1)] == 0 {
        to[(row, col)] = serving(from, member)[(row, col)];
    }
}

/// Undoes the scalings of A and of B. Their ratio may itself be out of range, so it goes on in two halves.
#[kernel]
fn restore_solution<T: Field>(
    a: &Traced<(Scaling<'_, T::Real>, Matrix<'_, T>)>,
    b: &Traced<(Scaling<'_, T::Real>, Matrix<'_, T>)>,
    x: &mut GlobalMatrix<T>,
) {
    let [_, member] = group_ids();
    let of_a = factor(&a.0, &a.1, member.min(a.1.batch() - 1));
    let exponent = of_a.exponent - factor(&b.0, &b.1, member).exponent;
    if exponent != 0 {
        #[unroll]
        for half in [exponent / 2, exponent - exponent / 2] {
            let by = Scale { exponent: half + bias::<T::Real>() }.value::<T::Real>();
            multiply(&mut x.member(member), by, |_, _| true.into());
        }
    }
}
