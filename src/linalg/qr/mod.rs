//! Householder QR, `A = Q R`, by blocks from left to right.

mod panel;

use panel::{Outputs, Reflecting, qr_panel};

use super::blocking::{Blocking, blocks};
use super::checks::{check_device, check_len, check_matrix, check_system, describe};
use super::elementwise::set_diagonal_matrix;
use super::householder::BlockReflector;
use super::panel::{Panels, Plan};
use super::triangular::{Solver, Triangular};
use super::{BidiagonalOptions, BlasScalar, Diagonal, Side, Unitary};
use crate::prelude::*;
use crate::{Error, Event, Requirement, Result, Triangle, Workspace};

/// Replaces an `m` x `n` matrix by the R of `A = Q R`, with the vectors of Q's reflectors below its diagonal.
///
/// `tau` gets their `min(m, n)` factors, for each member of the batch. [`Unitary::of_qr`] reads both.
///
/// ```
/// use compat::linalg::{Unitary, geqrf, orgqr};
/// use compat::MatrixBuf;
///
/// let queue = compat::get_default_queue()?;
/// let (mut a, mut tau) = (MatrixBuf::column(&queue, &[3.0f32, 4.0])?, queue.zeros(1)?);
/// let mut q = MatrixBuf::zeros(&queue, 2, 1)?;
/// geqrf(&queue, &mut a, &mut tau)?;
/// orgqr(&queue, Unitary::of_qr(&a, &tau)?, &mut q)?;
/// compat::testing::assert_close(&[a.to_vec()?[0]], &[-5.0], 1e-6);
/// compat::testing::assert_close(&q.to_vec()?, &[-0.6, -0.8], 1e-6);
/// # Ok::<(), compat::Error>(())
/// ```
pub fn geqrf<'a, T: BlasScalar>(
    queue: &Queue,
    a: impl Into<MatrixMut<'a, T>>,
    tau: &mut impl AsViewMut<T>,
) -> Result<Event> {
    factor(queue, a.into(), tau.as_view_mut())
}

fn factor<T: BlasScalar>(
    queue: &Queue,
    mut a: MatrixMut<'_, T>,
    mut tau: ViewMut<'_, T>,
) -> Result<Event> {
    let (device, steps, batch) = (queue.device(), a.rows().min(a.cols()), a.batch());
    check_device(device, tau.device(), "tau")?;
    check_len("tau", tau.len(), steps, batch)?;
    let Some(sizes) = Sizes::new(device, a.as_matrix())? else { return queue.sequence(|_| Ok(())) };
    let (call, needs) = (a.as_matrix().outline(), sizes.requirement::<T>(device, batch));
    queue.rehearsed_routine(call, &needs, |queue, workspace| {
        sizes.factor(queue, a.reborrow(), tau.as_view_mut(), workspace)
    })
}

/// The workspace of [`geqrf`] for this matrix.
pub fn geqrf_workspace_bytes<'a, T: BlasScalar>(
    device: &Device,
    a: impl Into<Matrix<'a, T>>,
) -> Result<usize> {
    let a = a.into();
    Ok(Sizes::new(device, a)?.map_or(0, |sizes| sizes.requirement::<T>(device, a.batch()).bytes()))
}

/// The plan of a factorisation.
pub(super) struct Sizes {
    plan: Plan,
    /// Those of a [`BlockReflector`], unless the matrix is one panel.
    block: Option<[usize; 3]>,
}

impl Sizes {
    /// `None` for an empty matrix.
    pub fn new<T: BlasScalar>(device: &Device, a: Matrix<'_, T>) -> Result<Option<Self>> {
        check_matrix(device, a, "A")?;
        let (plan, steps) = (Plan::new(device, a, Reflecting::measured)?, a.rows().min(a.cols()));
        let outer = Blocking::of::<T>(device.info()).outer_for(steps, plan.tile.width).min(steps);
        let block = (a.cols() > plan.tile.width).then_some([a.rows(), outer, a.cols()]);
        Ok((!a.is_empty()).then_some(Self { plan, block }))
    }

    pub fn requirement<T: BlasScalar>(&self, device: &Device, batch: usize) -> Requirement {
        let block =
            self.block.map(|sizes| BlockReflector::<T>::requirement(device.info(), sizes, batch));
        self.plan.requirement::<T>().and(block.unwrap_or_default())
    }

    pub fn factor<T: BlasScalar>(
        &self,
        queue: &Queue,
        a: MatrixMut<'_, T>,
        tau: ViewMut<'_, T>,
        mut workspace: Workspace<'_>,
    ) -> Result<()> {
        let (steps, batch, mut workspace) =
            (a.rows().min(a.cols()), a.batch(), workspace.reborrow());
        let tau = MatrixMut::strided(tau, steps, 1, Layout::ColumnMajor, steps, batch, steps)?;
        let panels = Panels::new(queue, self.plan, &mut workspace)?;
        let room = self
            .block
            .map(|it| BlockReflector::new(queue.device(), it, batch, &mut workspace))
            .transpose()?;
        let mut steps = Steps { queue, panels, workspace };
        match room {
            Some(room) => steps.factor(a, tau, room),
            None => steps.factor_panel(a, tau, None),
        }
    }
}

struct Steps<'a, T: BlasScalar> {
    queue: &'a Queue,
    panels: Panels<'a, T>,
    workspace: Workspace<'a>,
}

impl<T: BlasScalar> Steps<'_, T> {
    /// Factors as many columns at a time as `room` has reflectors.
    fn factor(
        &mut self,
        mut a: MatrixMut<'_, T>,
        mut tau: MatrixMut<'_, T>,
        mut room: BlockReflector<'_, T>,
    ) -> Result<()> {
        let (outer, width) = (room.vectors.cols(), self.panels.plan.tile.width);
        // A panel writes its vectors only from its own first row down.
        set_diagonal_matrix(self.queue, T::default(), room.vectors.reborrow().block(..outer, ..)?)?;
        for run in blocks(tau.rows(), outer) {
            let (mut columns, rest) =
                a.reborrow().block(run.start.., run.start..)?.split_at_col(run.len())?;
            let (mut block, mut tau) =
                (room.part([0, run.len(), columns.rows()])?, tau.reborrow().block(run, ..)?);
            for run in blocks(tau.rows(), width) {
                let mut part = block.part([run.start, run.len(), columns.rows()])?;
                let (panel, later) =
                    columns.reborrow().block(run.start.., run.start..)?.split_at_col(run.len())?;
                self.factor_panel(panel, tau.reborrow().block(run, ..)?, Some(&mut part))?;
                part.apply(self.queue, true, later, &mut self.workspace)?;
            }
            if tau.rows() > width && !rest.is_empty() {
                block.couple(self.queue, tau.as_matrix(), &mut self.workspace)?;
            }
            block.apply(self.queue, true, rest, &mut self.workspace)?;
        }
        Ok(())
    }

    /// It also sets `block` to the panel's reflectors.
    fn factor_panel(
        &mut self,
        mut a: MatrixMut<'_, T>,
        mut tau: MatrixMut<'_, T>,
        mut block: Option<&mut BlockReflector<'_, T>>,
    ) -> Result<()> {
        let (queue, sizes) = (self.queue, [a.rows(), tau.rows()]);
        self.panels.run(queue.device(), sizes, |range, launch| {
            let block = block.as_mut().map(|it| (it.vectors.reborrow(), it.couplings.reborrow()));
            let mut out = Outputs { tau: tau.reborrow(), block };
            // SAFETY: the launch is the plan's for this panel, and the outputs have its rows, steps and members.
            unsafe { qr_panel(queue, range, &mut a, &mut out, launch) }.map(drop)
        })?;
        Ok(())
    }
}

/// Solves the least-squares problem `min |A X - B|`, given what [`geqrf`] has left of an `m` x `n` A with `m >= n`.
///
/// The first `n` rows of B become X. The norm of the rest of each column is that of its residual.
pub fn geqrs<'a, 'b, T: BlasScalar>(
    queue: &Queue,
    factored: impl Into<Matrix<'a, T>>,
    tau: &impl AsView<T>,
    b: impl Into<MatrixMut<'b, T>>,
) -> Result<Event> {
    let (device, a, mut b) = (queue.device(), factored.into(), b.into());
    check_system(device, Side::Left, a, b.as_matrix())?;
    check_device(device, tau.as_view().device(), "tau")?;
    if a.rows() < a.cols() || a.batch() != b.batch() {
        let [a, b] = [a, b.as_matrix()].map(describe);
        return Err(Error::InvalidSize(format!(
            "A is {a} and B is {b}: each B needs an A that is not wide"
        )));
    }
    let (q, n) = (Unitary::of_qr(a, tau)?.adjoint(), a.cols());
    let (nb, solver) = (q.block_size(&BidiagonalOptions::default())?, Solver::new::<T>(device, n)?);
    let r = Triangular::new(a.block(..n, ..)?, Triangle::Upper, Diagonal::NonUnit);
    let (call, needs) =
        ((a.outline(), b.as_matrix().outline()), solve_requirement(q, a, b.cols())?);
    queue.rehearsed_routine(call, &needs, |queue, mut workspace| {
        q.multiply(queue, nb, (b.reborrow(), false), workspace.reborrow())?;
        solver.solve(queue, r, b.reborrow().block(..n, ..)?, &mut workspace)
    })
}

/// The workspace of [`geqrs`] for so many right-hand sides.
pub fn geqrs_workspace_bytes<'a, T: BlasScalar>(
    factored: impl Into<Matrix<'a, T>>,
    tau: &impl AsView<T>,
    right_hand_sides: usize,
) -> Result<usize> {
    let a = factored.into();
    Ok(solve_requirement(Unitary::of_qr(a, tau)?, a, right_hand_sides)?.bytes())
}

fn solve_requirement<T: BlasScalar>(
    q: Unitary<'_, T>,
    a: Matrix<'_, T>,
    cols: usize,
) -> Result<Requirement> {
    let reflecting = q.requirement(q.block_size(&BidiagonalOptions::default())?, cols);
    Ok(reflecting.or(Solver::requirement::<T>(a.storage().device(), [a.cols(), cols, a.batch()])))
}
