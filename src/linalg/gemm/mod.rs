//! The general matrix product, as an epilogue on the matmul collective.

mod rank_k;
mod update;

pub use rank_k::{herk, syrk};
pub(super) use update::{subtract_product, update};

pub use crate::collective::Engine;
use crate::collective::{Entry, MatmulOptions, MatmulOutput, MatmulPlan, MatmulScalar, Routed};
use crate::linalg::BlasScalar;
use crate::prelude::*;
use crate::{Error, Event, Result, Workspace};

/// The choices that [`gemm_with`] leaves open.
pub type GemmOptions = MatmulOptions;

/// `C = alpha * A * B + beta * C`, for one matrix or a strided batch.
///
/// Use `a.t()` or `a.adjoint()` for a transposed operand. With `beta = 0`, C is not read; with
/// `alpha = 0` or no columns in A, neither are A and B.
///
/// ```
/// use compat::prelude::*;
///
/// let queue = compat::get_default_queue()?;
/// let (a, b) = (queue.upload(&[1.0f32, 2.0, 3.0, 4.0])?, queue.upload(&[5.0f32, 6.0, 7.0, 8.0])?);
/// let mut c = queue.zeros::<f32>(4)?;
/// let (a, b) = (Matrix::new(&a, 2, 2, Layout::RowMajor)?, Matrix::new(&b, 2, 2, Layout::RowMajor)?);
/// compat::linalg::gemm(&queue, 1.0, a, b, 0.0, MatrixMut::new(&mut c, 2, 2, Layout::RowMajor)?)?;
/// assert_eq!(c.to_vec()?, [19.0, 22.0, 43.0, 50.0]);
/// # Ok::<(), compat::Error>(())
/// ```
pub fn gemm<T: MatmulScalar, O: MatmulOutput<T>>(
    queue: &Queue,
    alpha: T::Accumulator,
    a: Matrix<'_, T>,
    b: Matrix<'_, T>,
    beta: T::Accumulator,
    c: MatrixMut<'_, O>,
) -> Result<Event> {
    gemm_with(queue, alpha, a, b, beta, None, c, &GemmOptions::default())
}

/// `D = alpha * A * B + beta * C`, as [`gemm()`] but with options. Without a `c`, C is D.
///
/// A, B and C each have D's number of matrices, or one that serves for all.
#[allow(clippy::too_many_arguments, reason = "they are the terms of the formula, in its order")]
pub fn gemm_with<T: MatmulScalar, O: MatmulOutput<T>>(
    queue: &Queue,
    alpha: T::Accumulator,
    a: Matrix<'_, T>,
    b: Matrix<'_, T>,
    beta: T::Accumulator,
    c: Option<Matrix<'_, O>>,
    d: MatrixMut<'_, O>,
    options: &GemmOptions,
) -> Result<Event> {
    if let Some(c) = c {
        if [c.rows(), c.cols()] != [d.rows(), d.cols()] || ![1, d.batch()].contains(&c.batch()) {
            let shape = |m: Matrix<'_, O>| format!("{} of {} x {}", m.batch(), m.rows(), m.cols());
            return Err(Error::InvalidSize(format!(
                "C is {}, but D is {}",
                shape(c),
                shape(d.as_matrix())
            )));
        }
        queue.check_owns(c.storage().region())?;
    }
    let (alpha, [a, b]) = terms(alpha, [a, b])?;
    let c = c.filter(|_| beta != T::Accumulator::default());
    let routed = Routed::new(queue.device(), a, b, d.as_matrix(), options)?;
    queue.routine(&routed.requirement(), |queue, mut workspace| {
        finish(queue, routed.plan(queue, d, workspace.reborrow())?, [alpha, beta], c)
    })
}

/// `alpha * A * B` with no depth if `alpha` is zero, and with `alpha` zero if it has no depth.
fn terms<S: Default + PartialEq, T: Element>(
    alpha: S,
    [a, b]: [Matrix<'_, T>; 2],
) -> Result<(S, [Matrix<'_, T>; 2])> {
    // Shapes that do not agree are left as they are, for the plan to refuse.
    if (alpha == S::default() || a.cols() == 0) && a.cols() == b.rows() {
        return Ok((S::default(), [a.block(.., ..0)?, b.block(..0, ..)?]));
    }
    Ok((alpha, [a, b]))
}

/// [`gemm()`] as a step of a routine, whose workspace has the `room_for_products` left.
pub(super) fn gemm_in<T: BlasScalar>(
    queue: &Queue,
    alpha: T,
    [a, b]: [Matrix<'_, T>; 2],
    beta: T,
    c: MatrixMut<'_, T>,
    workspace: &mut Workspace<'_>,
) -> Result<()> {
    let routed =
        Routed::new(queue.device(), a, b, c.as_matrix(), &GemmOptions::within(&workspace.room()))?;
    finish(queue, routed.plan(queue, c, workspace.reborrow())?, [alpha, beta], None)
}

/// The last launch. Any `c` has been checked against the plan's result.
fn finish<T: MatmulScalar, O: Number>(
    queue: &Queue,
    mut plan: MatmulPlan<'_, T, O>,
    [alpha, beta]: [T::Accumulator; 2],
    c: Option<Matrix<'_, O>>,
) -> Result<()> {
    let adds_c = beta != T::Accumulator::default();
    // SAFETY: the launch is on the plan's range, and the epilogue sees only indices within D, whose
    // shape C has.
    unsafe { gemm_kernel(queue, plan.range(), &mut plan, alpha, beta, adds_c, &c) }.map(drop)
}

/// The workspace of [`gemm_with`]. With `alpha = 0` it takes none.
pub fn gemm_workspace_bytes<T: MatmulScalar, O: MatmulOutput<T>>(
    device: &Device,
    a: Matrix<'_, T>,
    b: Matrix<'_, T>,
    d: Matrix<'_, O>,
    options: &GemmOptions,
) -> Result<usize> {
    Ok(Routed::new(device, a, b, d, options)?.requirement().bytes())
}

#[kernel]
unsafe fn gemm_kernel<T: MatmulScalar, O: Number>(
    plan: &mut Traced<MatmulPlan<'_, T, O>>,
    alpha: Val<T::Accumulator>,
    beta: Val<T::Accumulator>,
    adds_c: Const<bool>,
    c: &Traced<Option<Matrix<'_, O>>>,
) {
    plan.for_each_tile(|entry: Entry<T::Accumulator, O>| {
        let scaled = alpha * entry.sum;
        let old = c.as_ref().map_or(entry.old, |c| {
            c.member(entry.member.min(c.batch() - 1))[(entry.row, entry.col)]
        });
        let total =
            if *adds_c { beta.mul_add(old.convert::<T::Accumulator>(), scaled) } else { scaled };
        total.convert::<O>()
    });
}
