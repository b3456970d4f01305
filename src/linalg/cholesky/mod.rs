//! Cholesky's factorisation, `A = L L^H`, by blocks from left to right.

mod panel;

use panel::{Grid, factor_below, factor_diagonal};

use super::blocking::{Blocking, blocks};
use super::checks::{check_square, check_system, per_member_mut};
use super::gemm::update;
use super::triangular::{Solver, Triangular};
use super::{BlasScalar, Diagonal, Side};
use crate::collective::room_for_updates;
use crate::prelude::*;
use crate::{Event, Requirement, Result, Triangle, Workspace};

/// Replaces one triangle of a Hermitian, positive definite matrix by its Cholesky factor: `A = L L^H` for the
/// lower, and `A = U^H U` for the upper. The other triangle is neither read nor written.
///
/// `info` gets one status for each member of the batch, as LAPACK's: 0, or the first column, counted from 1,
/// whose pivot is not a positive, finite number. The columns before that one are factored.
///
/// ```
/// use compat::{MatrixBuf, Triangle, linalg};
///
/// let queue = compat::get_default_queue()?;
/// let mut a = MatrixBuf::from_rows(&queue, &[[4.0f32, 2.0], [2.0, 5.0]])?;
/// let (mut b, mut info) = (MatrixBuf::column(&queue, &[8.0, 12.0])?, queue.zeros(1)?);
/// linalg::potrf(&queue, Triangle::Lower, &mut a, &mut info)?;
/// linalg::potrs(&queue, Triangle::Lower, &a, &mut b)?;
/// assert_eq!(info.get(0)?, 0);
/// compat::testing::assert_close(&b.to_vec()?, &[1.0, 2.0], 1e-6);
/// # Ok::<(), compat::Error>(())
/// ```
pub fn potrf<'a, T: BlasScalar>(
    queue: &Queue,
    triangle: Triangle,
    a: impl Into<MatrixMut<'a, T>>,
    info: &mut impl AsViewMut<i32>,
) -> Result<Event> {
    factor(queue, triangle, a.into(), info.as_view_mut())
}

fn factor<T: BlasScalar>(
    queue: &Queue,
    triangle: Triangle,
    a: MatrixMut<'_, T>,
    info: ViewMut<'_, i32>,
) -> Result<Event> {
    let device = queue.device();
    check_square(device, a.as_matrix(), "A")?;
    let mut info = per_member_mut(device, "info", info, [1, a.batch()])?;
    // The transpose of `U^H U` is `L L^H` with `L = U^T`.
    let mut a = if triangle == Triangle::Lower { a } else { a.t() };
    let grid = Grid::for_order::<T>(device, a.rows())?;
    let solver = Solver::new::<T>(device, grid.order())?;
    let outer = outer_block::<T>(device, a.rows()).max(grid.order());
    let (call, needs) = (a.as_matrix().outline(), requirement(device, a.as_matrix()));
    queue.rehearsed_routine(call, &needs, |queue, mut workspace| {
        let workspace = workspace.reborrow();
        queue.zero(&mut info.storage_mut())?;
        let mut steps = Steps { queue, grid, solver, info: info.reborrow(), workspace, stored: 0 };
        steps.factor(a.reborrow(), 0, &[outer, grid.order()])?;
        let first = steps.stored;
        factor_diagonal(queue, grid, a.reborrow().block(first.., first..)?, first, &mut steps.info)
    })
}

/// The workspace of [`potrf`] for this matrix.
pub fn potrf_workspace_bytes<'a, T: BlasScalar>(
    device: &Device,
    a: impl Into<Matrix<'a, T>>,
) -> usize {
    requirement(device, a.into()).bytes()
}

/// An outer block costs less than LU's or QR's, so it is that of a matrix twice as large.
fn outer_block<T: BlasScalar>(device: &Device, order: usize) -> usize {
    Blocking::of::<T>(device.info()).outer_for(order.saturating_mul(2), 1)
}

fn requirement<T: BlasScalar>(device: &Device, a: Matrix<'_, T>) -> Requirement {
    let depth = outer_block::<T>(device, a.rows()).min(a.rows());
    room_for_updates::<T>(device.info(), [a.rows(), a.rows(), depth], a.batch())
}

struct Steps<'a> {
    queue: &'a Queue,
    grid: Grid,
    solver: Solver,
    info: MatrixMut<'a, i32>,
    workspace: Workspace<'a>,
    /// The columns whose diagonal blocks are factored. The others are left for one last launch.
    stored: usize,
}

impl Steps<'_> {
    /// Factors some columns from the diagonal down, of which the first is column `first` of the matrix. It cuts
    /// them into blocks of each of the `sizes` in turn.
    fn factor<T: BlasScalar>(
        &mut self,
        mut a: MatrixMut<'_, T>,
        first: usize,
        sizes: &[usize],
    ) -> Result<()> {
        let Some((&size, smaller)) = sizes.split_first() else {
            return self.factor_panel(a, first);
        };
        for block in blocks(a.cols(), size) {
            let (mut panel, rest) =
                a.reborrow().block(block.start.., block.start..)?.split_at_col(block.len())?;
            self.factor(panel.reborrow(), first + block.start, smaller)?;

            // A22 -= L21 L21^H
            let (l21, a22) =
                (panel.as_matrix().block(block.len().., ..)?, rest.block(block.len().., ..)?);
            let factors = [l21, l21.block(..a22.cols(), ..)?.adjoint()];
            update(
                self.queue,
                [-T::ONE, T::ONE],
                factors,
                (a22, Some(Triangle::Lower)),
                &mut self.workspace,
            )?;
        }
        Ok(())
    }

    /// `L11 L11^H = A11`, and `L21 L11^H = A21`.
    fn factor_panel<T: BlasScalar>(&mut self, panel: MatrixMut<'_, T>, first: usize) -> Result<()> {
        let (order, units) = (panel.cols(), self.queue.device().info().compute_units.unwrap_or(1));
        // One launch is faster than two while each of its work-groups has a compute unit.
        let groups = self.grid.groups_below(panel.rows() - order);
        if groups.is_some_and(|groups| groups.saturating_mul(panel.batch()) <= units) {
            return factor_below(self.queue, self.grid, panel, first, &mut self.info);
        }
        self.stored = first + order;
        let (mut a11, a21) = panel.split_at_row(order)?;
        factor_diagonal(self.queue, self.grid, a11.reborrow(), first, &mut self.info)?;
        let l11 = Triangular::new(a11.as_matrix().conj(), Triangle::Lower, Diagonal::NonUnit);
        self.solver.solve(self.queue, l11, a21.t(), &mut self.workspace)
    }
}

/// Replaces B by the X of `A X = B`, given the factor that [`potrf`] has left in this triangle.
///
/// One factor may serve a whole batch.
pub fn potrs<'a, 'b, T: BlasScalar>(
    queue: &Queue,
    triangle: Triangle,
    factor: impl Into<Matrix<'a, T>>,
    b: impl Into<MatrixMut<'b, T>>,
) -> Result<Event> {
    let (device, factor, mut b) = (queue.device(), factor.into(), b.into());
    check_square(device, factor, "A")?;
    check_system(device, Side::Left, factor, b.as_matrix())?;
    let l = if triangle == Triangle::Lower { factor } else { factor.adjoint() };
    let (call, solver) =
        ((l.outline(), b.as_matrix().outline()), Solver::new::<T>(device, l.rows())?);
    let needs = Solver::requirement::<T>(device, [b.rows(), b.cols(), b.batch()]);
    let l = Triangular::new(l, Triangle::Lower, Diagonal::NonUnit);
    queue.rehearsed_routine(call, &needs, |queue, mut workspace| {
        solver.solve(queue, l, b.reborrow(), &mut workspace)?;
        solver.solve(queue, l.adjoint(), b.reborrow(), &mut workspace)
    })
}
