//! The product of a matrix and its own transpose, of which one triangle is computed.

use super::{GemmOptions, gemm_with, terms};
use crate::collective::{Entry, MatmulOutput, MatmulPlan, MatmulScalar, Routed};
use crate::linalg::BlasScalar;
use crate::prelude::*;
use crate::{Event, Result, Triangle};

/// `C = alpha * A * A^T + beta * C` in one triangle of C, for one matrix or a strided batch.
///
/// Pass `a.t()` for `A^T * A`. The other triangle is neither read nor written. All else is as in
/// [`gemm`](super::gemm()), and the workspace is that of [`GemmOptions::triangle`].
///
/// ```
/// use compat::prelude::*;
/// use compat::{Triangle, linalg};
///
/// let queue = compat::get_default_queue()?;
/// let (a, mut c) = (queue.upload(&[1.0f32, 2.0, 3.0, 4.0])?, queue.filled(4, -1.0f32)?);
/// let a = Matrix::new(&a, 2, 2, Layout::RowMajor)?;
/// let gram = MatrixMut::new(&mut c, 2, 2, Layout::RowMajor)?;
/// linalg::syrk(&queue, Triangle::Lower, 1.0, a, 0.0, gram)?;
/// assert_eq!(c.to_vec()?, [5.0, -1.0, 11.0, 25.0]);
/// # Ok::<(), compat::Error>(())
/// ```
pub fn syrk<'a, 'c, T: MatmulScalar, O: MatmulOutput<T>>(
    queue: &Queue,
    triangle: Triangle,
    alpha: T::Accumulator,
    a: impl Into<Matrix<'a, T>>,
    beta: T::Accumulator,
    c: impl Into<MatrixMut<'c, O>>,
) -> Result<Event> {
    let (a, c) = (a.into(), c.into());
    gemm_with(queue, alpha, a, a.t(), beta, None, c, &GemmOptions::default().triangle(triangle))
}

/// `C = alpha * A * A^H + beta * C` in one triangle of C, as [`syrk`] but with the adjoint.
///
/// Pass `a.adjoint()` for `A^H * A`. The imaginary parts of the diagonal are ignored, and set to zero.
pub fn herk<'a, 'c, T: BlasScalar>(
    queue: &Queue,
    triangle: Triangle,
    alpha: T::Real,
    a: impl Into<Matrix<'a, T>>,
    beta: T::Real,
    c: impl Into<MatrixMut<'c, T>>,
) -> Result<Event> {
    let (a, c) = (a.into(), c.into());
    let (alpha, [a, adjoint]) = terms(alpha, [a, a.adjoint()])?;
    let options = GemmOptions::default().triangle(triangle);
    let routed = Routed::new(queue.device(), a, adjoint, c.as_matrix(), &options)?;
    queue.routine(&routed.requirement(), |queue, mut workspace| {
        let mut plan = routed.plan(queue, c, workspace.reborrow())?;
        let adds_c = beta != T::Real::default();
        // SAFETY: the kernel touches memory only through the plan, on the plan's own range.
        unsafe { herk_kernel(queue, plan.range(), &mut plan, alpha, beta, adds_c) }.map(drop)
    })
}

#[kernel]
unsafe fn herk_kernel<T: BlasScalar>(
    plan: &mut Traced<MatmulPlan<'_, T, T>>,
    alpha: Val<T::Real>,
    beta: Val<T::Real>,
    adds_c: Const<bool>,
) {
    plan.for_each_tile(|entry: Entry<T, T>| {
        let scaled = entry.sum.scale(alpha);
        let total = if *adds_c { entry.old.scale(beta) + scaled } else { scaled };
        let imag: Val<T::Real> = select(entry.row == entry.col, Val::zero(), total.imag());
        Val::<T>::from_parts(total.real(), imag)
    });
}
