//! LU with partial pivoting, `P A = L U`, by blocks from left to right.

mod panel;
mod swaps;

use super::blocking::{Blocking, blocks};
use super::checks::{check_matrix, check_square, check_system, per_member, per_member_mut};
use super::gemm::subtract_product;
use super::panel::{Pace, Panels, Plan};
use super::triangular::{Solver, Triangular};
use super::{BlasScalar, Diagonal, Side};
use crate::collective::room_for_updates;
use crate::prelude::*;
use crate::{Event, Requirement, Result, Triangle, Workspace};
use panel::{Outputs, Pivoting, lu_panel};
use swaps::{Direction, swap_rows};

/// Replaces an `m` x `n` matrix by the L and U of `P A = L U`, with LAPACK's pivots. L's unit diagonal is not
/// stored.
///
/// For each member of the batch, `pivots` gets `min(m, n)` entries: row `i` was swapped with row `pivots[i]`, both
/// counted from 1. `info` gets one status: 0, or the first column, counted from 1, whose pivot is exactly zero.
/// The factors are complete even then.
///
/// ```
/// use compat::linalg::{Side, getrf, getrs};
/// use compat::MatrixBuf;
///
/// let queue = compat::get_default_queue()?;
/// let mut a = MatrixBuf::from_rows(&queue, &[[1.0f32, 3.0], [2.0, 2.0]])?;
/// let mut b = MatrixBuf::column(&queue, &[7.0, 6.0])?;
/// let (mut pivots, mut info) = (queue.zeros(2)?, queue.zeros(1)?);
/// getrf(&queue, &mut a, &mut pivots, &mut info)?;
/// getrs(&queue, Side::Left, &a, &pivots, &mut b)?;
/// assert_eq!((info.get(0)?, pivots.to_vec()?, b.to_vec()?), (0, vec![2, 2], vec![1.0, 2.0]));
/// # Ok::<(), compat::Error>(())
/// ```
pub fn getrf<'a, T: BlasScalar>(
    queue: &Queue,
    a: impl Into<MatrixMut<'a, T>>,
    pivots: &mut impl AsViewMut<i32>,
    info: &mut impl AsViewMut<i32>,
) -> Result<Event> {
    factor(queue, a.into(), pivots.as_view_mut(), info.as_view_mut())
}

fn factor<T: BlasScalar>(
    queue: &Queue,
    mut a: MatrixMut<'_, T>,
    pivots: ViewMut<'_, i32>,
    info: ViewMut<'_, i32>,
) -> Result<Event> {
    let (device, steps) = (queue.device(), a.rows().min(a.cols()));
    check_matrix(device, a.as_matrix(), "A")?;
    let mut pivots = per_member_mut(device, "pivots", pivots, [steps, a.batch()])?;
    let mut info = per_member_mut(device, "info", info, [1, a.batch()])?;
    if a.is_empty() {
        return queue.zero(&mut info.storage_mut());
    }
    let plan = Plan::new(device, a.as_matrix(), Pivoting::measured)?;
    let outer = Blocking::of::<T>(device.info()).outer_for(steps, plan.tile.width);
    let solver = Solver::new::<T>(device, outer.min(steps))?;
    let (call, needs) = (a.as_matrix().outline(), requirement(device, plan, a.as_matrix()));
    queue.rehearsed_routine(call, &needs, |queue, mut workspace| {
        queue.zero(&mut info.storage_mut())?;
        let mut workspace = workspace.reborrow();
        let panels = Panels::new(queue, plan, &mut workspace)?;
        // SAFETY: a panel's first launch writes them.
        let numbers = unsafe { workspace.take_any(numbers_len(device, plan, a.as_matrix())) };
        let (pivots, info) = (pivots.reborrow(), info.reborrow());
        let mut steps = Steps { queue, panels, solver, pivots, info, numbers, workspace };
        steps.factor(a.reborrow(), 0, &[outer, plan.tile.width])
    })
}

/// The workspace of [`getrf`] for this matrix.
pub fn getrf_workspace_bytes<'a, T: BlasScalar>(
    device: &Device,
    a: impl Into<Matrix<'a, T>>,
) -> Result<usize> {
    let a = a.into();
    check_matrix(device, a, "A")?;
    let plan = Plan::new(device, a, Pivoting::measured)?;
    Ok(if a.is_empty() { 0 } else { requirement(device, plan, a).bytes() })
}

/// The rows whose new numbers must be kept from one launch to the next.
fn numbers_len<T: BlasScalar>(device: &Device, plan: Plan, a: Matrix<'_, T>) -> usize {
    if plan.is_stepwise(device) { a.rows().saturating_mul(a.batch()) } else { 0 }
}

fn requirement<T: BlasScalar>(device: &Device, plan: Plan, a: Matrix<'_, T>) -> Requirement {
    let steps = a.rows().min(a.cols());
    let depth = Blocking::of::<T>(device.info()).outer_for(steps, 1).min(steps);
    plan.requirement::<T>()
        .and(Requirement::of::<u32>(numbers_len(device, plan, a)))
        .and(room_for_updates::<T>(device.info(), [a.rows(), a.cols(), depth], a.batch()))
}

struct Steps<'a, T: BlasScalar> {
    queue: &'a Queue,
    panels: Panels<'a, T>,
    solver: Solver,
    pivots: MatrixMut<'a, i32>,
    info: MatrixMut<'a, i32>,
    numbers: Option<ViewMut<'a, u32>>,
    workspace: Workspace<'a>,
}

impl<T: BlasScalar> Steps<'_, T> {
    /// Factors some columns from the diagonal down, of which the first is column `first` of the matrix. It cuts
    /// them into blocks of each of the `sizes` in turn.
    fn factor(&mut self, mut a: MatrixMut<'_, T>, first: usize, sizes: &[usize]) -> Result<()> {
        let Some((&size, smaller)) = sizes.split_first() else {
            return self.factor_panel(a, first);
        };
        for block in blocks(a.rows().min(a.cols()), size) {
            let (mut below, start) = (a.reborrow().block(block.start.., ..)?, first + block.start);
            self.factor(below.reborrow().block(.., block.clone())?, start, smaller)?;
            let pivots = self.pivots.as_matrix().block(start..start + block.len(), ..)?;
            swap_rows(
                self.queue,
                below.reborrow(),
                block.clone(),
                (pivots, start),
                Direction::Forwards,
            )?;

            let (panel, rest) = below.block(.., block.start..)?.split_at_col(block.len())?;
            let ((l11, l21), (mut a12, a22)) =
                (panel.split_at_row(block.len())?, rest.split_at_row(block.len())?);
            let l11 = Triangular::new(l11.into(), Triangle::Lower, Diagonal::Unit);
            self.solver.solve(self.queue, l11, a12.reborrow(), &mut self.workspace)?;
            subtract_product(self.queue, [l21.into(), a12.into()], a22, &mut self.workspace)?;
        }
        Ok(())
    }

    fn factor_panel(&mut self, mut a: MatrixMut<'_, T>, first: usize) -> Result<()> {
        let (queue, [rows, steps, batch]) = (self.queue, [a.rows(), a.cols(), a.batch()]);
        let mut pivots = self.pivots.reborrow().block(first..first + steps, ..)?;
        let pace = self.panels.run(queue.device(), [rows, steps], |range, launch| {
            let kept = self.numbers.as_mut().filter(|_| *launch.pace == Pace::Stepwise);
            let mut numbers =
                kept.map(|it| MatrixMut::new(it, rows, batch, Layout::ColumnMajor)).transpose()?;
            let mut out = Outputs { pivots: pivots.reborrow(), info: self.info.reborrow(), first };
            // SAFETY: the launch is the plan's for this panel, and the outputs have its steps and members.
            unsafe { lu_panel(queue, range, &mut a, &mut out, &mut numbers, launch) }.map(drop)
        })?;
        if pace == Pace::Stepwise {
            swap_rows(queue, a, 0..0, (pivots.into(), first), Direction::Forwards)?;
        }
        Ok(())
    }
}

/// Replaces B by the X of `A X = B` or, on the right, of `X A = B`, given what [`getrf`] has left of a square A.
///
/// So `A^T X = B` is `Side::Right` with `b.t()`, and `A^H X = B` the same with `factors.conj()`. One A may serve a
/// whole batch. A pivot that `getrf` cannot have given is a [`KernelFault`](crate::Error::KernelFault).
pub fn getrs<'a, 'b, T: BlasScalar>(
    queue: &Queue,
    side: Side,
    factors: impl Into<Matrix<'a, T>>,
    pivots: &impl AsView<i32>,
    b: impl Into<MatrixMut<'b, T>>,
) -> Result<Event> {
    let (device, factors, b) = (queue.device(), factors.into(), b.into());
    check_square(device, factors, "A")?;
    check_system(device, side, factors, b.as_matrix())?;
    let pivots =
        (per_member(device, "pivots", pivots.as_view(), [factors.rows(), factors.batch()])?, 0);
    let l = Triangular::new(factors, Triangle::Lower, Diagonal::Unit);
    let u = Triangular::new(factors, Triangle::Upper, Diagonal::NonUnit);
    let (mut b, solver) =
        (if side == Side::Left { b } else { b.t() }, Solver::new::<T>(device, factors.rows())?);
    let needs = Solver::requirement::<T>(device, [b.rows(), b.cols(), b.batch()]);
    let call = (side, factors.outline(), b.as_matrix().outline());
    queue.rehearsed_routine(call, &needs, |queue, mut workspace| match side {
        Side::Left => {
            swap_rows(queue, b.reborrow(), 0..0, pivots, Direction::Forwards)?;
            solver.solve(queue, l, b.reborrow(), &mut workspace)?;
            solver.solve(queue, u, b.reborrow(), &mut workspace)
        }
        Side::Right => {
            solver.solve(queue, u.t(), b.reborrow(), &mut workspace)?;
            solver.solve(queue, l.t(), b.reborrow(), &mut workspace)?;
            swap_rows(queue, b.reborrow(), 0..0, pivots, Direction::Backwards)
        }
    })
}
