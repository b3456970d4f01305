//! `A = U diag(s) V^H`, by way of a bidiagonal matrix. A wide matrix is taken as its transpose, and a very tall one is
//! first replaced by the R of `A = Q R`.

use super::{check_vectors, statuses};
use crate::linalg::bidiagonal::Reduction;
use crate::linalg::checks::{check_matrix, per_member_mut};
use crate::linalg::divide::{self, Diagonals, Problem, Spectrum};
use crate::linalg::elementwise::{copy_part, set_diagonal_matrix};
use crate::linalg::householder::Reflecting;
use crate::linalg::scaling::Scaling;
use crate::linalg::scratch::Scratch;
use crate::linalg::{BidiagonalMut, BlasScalar, Unitary, qr};
use crate::prelude::*;
use crate::{Event, Requirement, Result, Triangle, Workspace};

/// The fewest rows that are worth a QR factorisation first, if there are twice as many as columns.
const MIN_TALL_ROWS: usize = 128;

/// Finds the singular values of an `m` x `n` matrix, and perhaps its vectors, as LAPACK's GESDD. It destroys `a`.
///
/// For each member of the batch, `values` gets `k = min(m, n)` of them in descending order. `u` is `m` x `k` for the
/// thin factor or `m` x `m` for the full one, and `vh` is `k` x `n` or `n` x `n`. Either may be left out.
///
/// `info` gets one status for each member, as from [`syevd`](crate::linalg::syevd).
///
/// ```
/// use compat::{MatrixBuf, linalg};
///
/// let queue = compat::get_default_queue()?;
/// let mut a = MatrixBuf::from_rows(&queue, &[[3.0f32, 2.0, 2.0], [2.0, 3.0, -2.0]])?;
/// let (mut values, mut info) = (queue.zeros(2)?, queue.zeros(1)?);
/// let mut vh = MatrixBuf::zeros(&queue, 3, 3)?;
/// linalg::gesdd(&queue, &mut a, &mut values, None, Some(vh.as_matrix_mut()), &mut info)?;
/// compat::testing::assert_close(&values.to_vec()?, &[5.0, 3.0], 1e-6);
/// # Ok::<(), compat::Error>(())
/// ```
pub fn gesdd<'a, T: BlasScalar>(
    queue: &Queue,
    a: impl Into<MatrixMut<'a, T>>,
    values: &mut impl AsViewMut<T::Real>,
    u: Option<MatrixMut<'_, T>>,
    vh: Option<MatrixMut<'_, T>>,
    info: &mut impl AsViewMut<i32>,
) -> Result<Event> {
    decompose(queue, a.into(), values.as_view_mut(), (u, vh), info.as_view_mut())
}

/// The workspace of [`gesdd`] for these matrices.
pub fn gesdd_workspace_bytes<'a, T: BlasScalar>(
    device: &Device,
    a: impl Into<Matrix<'a, T>>,
    u: Option<Matrix<'_, T>>,
    vh: Option<Matrix<'_, T>>,
) -> Result<usize> {
    Ok(Plan::new(device, a.into(), u, vh)?.map_or(0, |plan| plan.needs.bytes()))
}

/// For the matrix or its transpose, whichever is not wide.
struct Plan {
    tall: Option<Tall>,
    reduction: Reduction,
    /// For the bidiagonal form's Q and P.
    reflecting: [Reflecting; 2],
    needs: Requirement,
}

/// For a QR factorisation that comes first.
struct Tall {
    sizes: qr::Sizes,
    r: Scratch,
    reflecting: Reflecting,
}

impl Plan {
    /// `None` for an empty matrix.
    fn new<T: BlasScalar>(
        device: &Device,
        a: Matrix<'_, T>,
        u: Option<Matrix<'_, T>>,
        vh: Option<Matrix<'_, T>>,
    ) -> Result<Option<Self>> {
        let (info, batch, [m, n]) = (device.info(), a.batch(), [a.rows(), a.cols()]);
        check_matrix(device, a, "A")?;
        check_vectors(device, a, ("U", u), [[m, m.min(n)], [m, m]])?;
        check_vectors(device, a, ("V^H", vh), [[m.min(n), n], [n, n]])?;
        let counts = [u.map_or(0, |u| u.cols()), vh.map_or(0, |vh| vh.rows())];
        let (a, [left, right]) = if m < n { (a.t(), [counts[1], counts[0]]) } else { (a, counts) };
        let (m, n) = (a.rows(), a.cols());

        let sizes = if m >= MIN_TALL_ROWS.max(2 * n) { qr::Sizes::new(device, a)? } else { None };
        let tall = sizes.map(|sizes| Tall {
            sizes,
            r: Scratch::new(n, n, batch).in_layout(a.layout()),
            reflecting: Reflecting::new::<T>(info, [m, n, left], batch),
        });
        let rows = if tall.is_some() { n } else { m };
        let Some(reduction) = Reduction::new(device, a.block(..rows, ..)?)? else {
            return Ok(None);
        };
        let reflecting = [[rows, n, left.min(rows)], [n, n, right]]
            .map(|it| Reflecting::new::<T>(info, it, batch));

        let (len, sides) =
            (n.saturating_mul(batch), usize::from(left > 0) + usize::from(right > 0));
        let mut needs = Scaling::<T::Real>::requirement(info, a);
        let mut stages =
            reduction.requirement::<T>(info).or(divide::requirement::<T>(info, [n, batch], sides));
        stages = reflecting.iter().fold(stages, |stages, it| stages.or(it.needs.clone()));
        stages = Requirement::of::<T::Real>(len.saturating_mul(2))
            .and(Requirement::of::<T>(len.saturating_mul(2)))
            .and(stages);
        if let Some(Tall { sizes, r, reflecting }) = &tall {
            needs = needs.and(Requirement::of::<T>(len)).and(r.requirement::<T>());
            stages = stages.or(sizes.requirement::<T>(device, batch)).or(reflecting.needs.clone());
        }
        Ok(Some(Self { tall, reduction, reflecting, needs: needs.and(stages) }))
    }

    /// `out` has U, and the transpose of `V^H`, each with ones and zeros outside its leading square.
    fn by_qr<T: BlasScalar>(
        &self,
        (queue, tall): (&Queue, &Tall),
        mut a: MatrixMut<'_, T>,
        mut out: Spectrum<'_, T>,
        mut workspace: Workspace<'_>,
    ) -> Result<()> {
        let (n, mut workspace) = (a.cols(), workspace.reborrow());
        // SAFETY: the factorisation writes the taus, and R is cleared.
        let (mut tau, mut r) =
            unsafe { (workspace.take(n * a.batch()), tall.r.take(&mut workspace)?) };
        tall.sizes.factor(queue, a.reborrow(), tau.as_view_mut(), workspace.reborrow())?;
        set_diagonal_matrix(queue, T::default(), r.reborrow())?;
        copy_part(queue, a.as_matrix().block(..n, ..)?, r.reborrow(), Some(Triangle::Upper))?;
        self.by_bidiagonal(queue, r, out.leading(n)?, workspace.reborrow())?;
        let [Some(u), _] = out.vectors else { return Ok(()) };
        tall.reflecting.apply(queue, Unitary::of_qr(&a, tau.as_view())?, u, workspace)
    }

    /// `out` is as for [`Self::by_qr`].
    fn by_bidiagonal<T: BlasScalar>(
        &self,
        queue: &Queue,
        mut a: MatrixMut<'_, T>,
        mut out: Spectrum<'_, T>,
        mut workspace: Workspace<'_>,
    ) -> Result<()> {
        let (len, mut workspace) = (a.cols() * a.batch(), workspace.reborrow());
        // SAFETY: the reduction writes what is used of the four vectors.
        let (reals, taus) = unsafe { (workspace.take(2 * len), workspace.take(2 * len)) };
        let ((mut d, mut e), (mut tauq, mut taup)) =
            (reals.into_split_at(len)?, taus.into_split_at(len)?);
        let bidiagonal = BidiagonalMut::new(&mut d, &mut e, &mut tauq, &mut taup);
        self.reduction.run(queue, a.reborrow(), bidiagonal, workspace.reborrow())?;

        let diagonals = Diagonals { main: d.as_view(), off: e.as_view() };
        divide::solve(
            queue,
            Problem::Bidiagonal,
            &diagonals,
            out.leading(a.cols())?,
            workspace.reborrow(),
        )?;

        let unitaries =
            [Unitary::q(a.as_matrix(), &tauq)?, Unitary::p(a.as_matrix(), &taup)?.conj()];
        for ((vectors, unitary), reflecting) in
            out.vectors.into_iter().zip(unitaries).zip(&self.reflecting)
        {
            vectors
                .map(|it| reflecting.apply(queue, unitary, it, workspace.reborrow()))
                .transpose()?;
        }
        Ok(())
    }
}

fn decompose<T: BlasScalar>(
    queue: &Queue,
    a: MatrixMut<'_, T>,
    values: ViewMut<'_, T::Real>,
    (u, vh): (Option<MatrixMut<'_, T>>, Option<MatrixMut<'_, T>>),
    info: ViewMut<'_, i32>,
) -> Result<Event> {
    let (device, count, batch) = (queue.device(), a.rows().min(a.cols()), a.batch());
    let (of_u, of_vh) =
        (u.as_ref().map(MatrixMut::as_matrix), vh.as_ref().map(MatrixMut::as_matrix));
    let plan = Plan::new(device, a.as_matrix(), of_u, of_vh)?;
    let call = [Some(a.as_matrix()), of_u, of_vh].map(|it| it.map(|it| it.outline()));
    let mut values =
        per_member_mut(device, "the vector of singular values", values, [count, batch])?;
    let mut info = statuses(device, info, batch)?;
    // A^T = (V^H)^T S U^T
    let (mut u, mut v) = (u, vh.map(MatrixMut::t));
    let is_wide = a.rows() < a.cols();
    let mut a = if is_wide { a.t() } else { a };

    let needs = plan.as_ref().map(|plan| plan.needs.clone()).unwrap_or_default();
    queue.rehearsed_routine(call, &needs, |queue, mut workspace| {
        let mut workspace = workspace.reborrow();
        let mut vectors =
            [u.as_mut().map(MatrixMut::reborrow), v.as_mut().map(MatrixMut::reborrow)];
        vectors.rotate_left(is_wide.into());
        for vectors in vectors.iter_mut().flatten().filter(|it| it.rows() > count) {
            set_diagonal_matrix(queue, T::ONE, vectors.reborrow())?;
        }
        let Some(plan) = &plan else { return queue.zero(&mut info).map(drop) };

        let scaling = Scaling::apply(queue, &mut a, false, &mut workspace)?;
        let out = Spectrum { values: values.reborrow(), vectors, info: info.as_view_mut() };
        match &plan.tall {
            Some(tall) => plan.by_qr((queue, tall), a.reborrow(), out, workspace)?,
            None => plan.by_bidiagonal(queue, a.reborrow(), out, workspace)?,
        }
        scaling.undo(queue, a.as_matrix(), values.reborrow())
    })
}
