//! `A = V diag(w) V^H`, by way of a tridiagonal matrix.

use super::{check_vectors, statuses};
use crate::linalg::checks::{check_square, per_member_mut};
use crate::linalg::divide::{self, Diagonals, Problem, Spectrum};
use crate::linalg::householder::{Reflecting, real};
use crate::linalg::scaling::{Scaling, element, factor};
use crate::linalg::scratch::Scratch;
use crate::linalg::tridiagonal::{Reduction, Tridiagonal};
use crate::linalg::{BlasScalar, Unitary};
use crate::prelude::*;
use crate::{Event, Requirement, Result, Triangle};

/// Finds the eigenvalues of a symmetric or Hermitian matrix, and perhaps its eigenvectors, as LAPACK's SYEVD and HEEVD.
///
/// Only one triangle of `a` is read, and only the real part of its diagonal. For each member of the batch, `values` gets
/// `n` eigenvalues in ascending order, and column `i` of the square `vectors` is the eigenvector of value `i`.
///
/// `info` gets one status for each member: 0; 1 if it holds a NaN or an infinity; or 2 if an iteration has reached its
/// bound. The results of a member that fails are NaN.
///
/// ```
/// use compat::{MatrixBuf, Triangle, linalg};
///
/// let queue = compat::get_default_queue()?;
/// let a = MatrixBuf::from_rows(&queue, &[[2.0f32, 0.0], [1.0, 2.0]])?;
/// let (mut values, mut info) = (queue.zeros(2)?, queue.zeros(1)?);
/// let mut vectors = MatrixBuf::zeros(&queue, 2, 2)?;
/// linalg::syevd(&queue, Triangle::Lower, &a, &mut values, Some(vectors.as_matrix_mut()), &mut info)?;
/// compat::testing::assert_close(&values.to_vec()?, &[1.0, 3.0], 1e-6);
/// # Ok::<(), compat::Error>(())
/// ```
pub fn syevd<'a, T: BlasScalar>(
    queue: &Queue,
    triangle: Triangle,
    a: impl Into<Matrix<'a, T>>,
    values: &mut impl AsViewMut<T::Real>,
    vectors: Option<MatrixMut<'_, T>>,
    info: &mut impl AsViewMut<i32>,
) -> Result<Event> {
    let a = a.into();
    check_square(queue.device(), a, "A")?;
    let lower = if triangle == Triangle::Lower { a } else { a.adjoint() };
    decompose(queue, lower, values.as_view_mut(), vectors, info.as_view_mut())
}

/// The workspace of [`syevd`] for this matrix, with or without its vectors.
pub fn syevd_workspace_bytes<'a, T: BlasScalar>(
    device: &Device,
    a: impl Into<Matrix<'a, T>>,
    with_vectors: bool,
) -> Result<usize> {
    let a = a.into();
    check_square(device, a, "A")?;
    Ok(if a.is_empty() { 0 } else { Plan::new(device, a, with_vectors)?.needs.bytes() })
}

struct Plan {
    copy: Scratch,
    reduction: Reduction,
    reflecting: Reflecting,
    needs: Requirement,
}

impl Plan {
    fn new<T: BlasScalar>(device: &Device, a: Matrix<'_, T>, with_vectors: bool) -> Result<Self> {
        let (info, sizes @ [order, batch]) = (device.info(), [a.rows(), a.batch()]);
        let (copy, reduction) =
            (Scratch::new(order, order, batch), Reduction::new::<T>(device, sizes)?);
        let reflecting =
            Reflecting::new::<T>(info, [order, order, order * usize::from(with_vectors)], batch);
        let len = order.saturating_mul(batch);
        let stages = reduction
            .requirement::<T>(device)
            .or(divide::requirement::<T>(info, sizes, with_vectors.into()))
            .or(reflecting.needs.clone());
        let needs = Scaling::<T::Real>::requirement(info, a)
            .and(copy.requirement::<T>())
            .and(Requirement::of::<T::Real>(len.saturating_mul(2)))
            .and(Requirement::of::<T>(len))
            .and(stages);
        Ok(Self { copy, reduction, reflecting, needs })
    }
}

fn decompose<T: BlasScalar>(
    queue: &Queue,
    lower: Matrix<'_, T>,
    values: ViewMut<'_, T::Real>,
    mut vectors: Option<MatrixMut<'_, T>>,
    info: ViewMut<'_, i32>,
) -> Result<Event> {
    let (device, order, batch) = (queue.device(), lower.rows(), lower.batch());
    check_vectors(
        device,
        lower,
        ("V", vectors.as_ref().map(MatrixMut::as_matrix)),
        [[order; 2]; 2],
    )?;
    let mut values = per_member_mut(device, "the vector of eigenvalues", values, [order, batch])?;
    let mut info = statuses(device, info, batch)?;
    if lower.is_empty() {
        return queue.zero(&mut info);
    }
    let (plan, len) = (Plan::new(device, lower, vectors.is_some())?, order * batch);
    let call = (lower.outline(), vectors.as_ref().map(|it| it.as_matrix().outline()));
    queue.rehearsed_routine(call, &plan.needs, |queue, mut workspace| {
        let mut workspace = workspace.reborrow();
        let scaling = Scaling::of_lower_triangle(queue, lower, &mut workspace)?;
        // SAFETY: the next launch writes all of the copy, and the reduction what is used of its vectors.
        let (mut a, diagonals, tau) = unsafe {
            (plan.copy.take(&mut workspace)?, workspace.take(2 * len), workspace.take(len))
        };
        mirror(
            queue,
            Scaling::<T::Real>::range_for(device.info(), lower),
            &scaling,
            &lower,
            &mut a,
        )?;

        let (d, e) = diagonals.into_split_at(len)?;
        let mut reduced = Tridiagonal { d, e, tau };
        plan.reduction.run(queue, a.reborrow(), &mut reduced, workspace.reborrow())?;

        let diagonals = Diagonals { main: reduced.d.as_view(), off: reduced.e.as_view() };
        let out = Spectrum {
            values: values.reborrow(),
            vectors: [None, vectors.as_mut().map(MatrixMut::reborrow)],
            info: info.as_view_mut(),
        };
        divide::solve(queue, Problem::Tridiagonal, &diagonals, out, workspace.reborrow())?;
        scaling.undo(queue, lower, values.reborrow())?;

        let Some(vectors) = &mut vectors else { return Ok(()) };
        let q = Unitary::of_tridiagonal(a.as_matrix(), reduced.tau.as_view())?;
        plan.reflecting.apply(queue, q, vectors.reborrow(), workspace)
    })
}

/// Writes both triangles of the scaled matrix.
#[kernel]
fn mirror<T: Field>(
    scaling: &Traced<Scaling<'_, T::Real>>,
    lower: &GlobalMatrix<T>,
    whole: &mut GlobalMatrix<T>,
) {
    let [_, member] = group_ids();
    let (lower, mut whole) = (lower.member(member), whole.member(member));
    let by = factor(scaling, &lower, member).value::<T::Real>();
    for index in (global_id()..(whole.rows() * whole.cols()).small()).step_by(global_size()) {
        let (row, col) = element(index, &whole);
        let entry = lower[(row.max(col), row.min(col))].scale(by);
        let above = select::<T>(row == col, real::<T>(entry.real()), entry.conj());
        whole[(row, col)] = select(row > col, entry, above);
    }
}
