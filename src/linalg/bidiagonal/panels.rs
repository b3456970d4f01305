//! Enqueues the launches of a plan.

use std::ops::Range;

use super::export::{Pivots, export_scalars, export_vectors};
use super::finish::finish;
use super::outputs::Outputs;
use super::plan::{Goal, Plan};
use super::product_sweep::product_sweep;
use super::stepwise::reduce_stepwise;
use super::sweep::{Position, sweep};
use super::unblocked::unblocked;
use crate::kernel::NdRange;
use crate::linalg::elementwise::{copy, each_entry};
use crate::linalg::{BlasScalar, gemm::gemm_in};
use crate::{Layout, Matrix, MatrixMut, Queue, Result, ViewMut, Workspace};

/// Reduces `a` as planned. LABRD's X and Y are `factors`. The queue runs its work in order.
pub(super) fn reduce<T: BlasScalar>(
    queue: &Queue,
    plan: &Plan,
    a: MatrixMut<'_, T>,
    out: &mut Outputs<'_, T>,
    mut factors: Option<[MatrixMut<'_, T>; 2]>,
    workspace: Workspace<'_>,
) -> Result<()> {
    let mut view = if plan.transposed { a.t() } else { a };
    if plan.is_stepwise {
        return reduce_stepwise(queue, plan, view, out, workspace);
    }
    if plan.blocked > 0 {
        if let Some(factors) = factors.as_mut().filter(|_| plan.transposed) {
            factors.reverse();
        }
        reduce_panels(queue, plan, view.reborrow(), out, factors, workspace)?;
    }
    if let Some(room) = (plan.blocked < plan.halves).then(|| plan.room(plan.blocked)).flatten() {
        let [row, col] = plan.pivot(plan.blocked);
        let halves = [plan.blocked, plan.halves].map(|half| half - plan.shift);
        let range = NdRange::groups([plan.batch, 1], [room.lanes, room.slices]);
        let mut rest = view.block(row.., col..)?;
        // SAFETY: the plan chose the room for this block, and `out` was checked against the matrix.
        unsafe { unblocked(queue, range, &mut rest, out, halves, plan.transposed, room)? };
    }
    Ok(())
}

fn reduce_panels<T: BlasScalar>(
    queue: &Queue,
    plan: &Plan,
    mut view: MatrixMut<'_, T>,
    out: &mut Outputs<'_, T>,
    mut factors: Option<[MatrixMut<'_, T>; 2]>,
    mut workspace: Workspace<'_>,
) -> Result<()> {
    let ([rows, cols], [work_len, copy_len]) = (plan.size, plan.workspace());
    // SAFETY: the kernels read only what an earlier one has written.
    let (work, copied) = unsafe { (workspace.take(work_len), workspace.take_any(copy_len)) };
    let packed = |data| {
        MatrixMut::strided(data, rows, cols, Layout::ColumnMajor, rows, plan.batch, rows * cols)
    };
    let mut copied = copied.map(packed).transpose()?;
    if let Some(copied) = &mut copied {
        copy(queue, view.as_matrix(), copied.reborrow())?;
    }

    let mut panel = Panel { queue, plan, work, reports: 0 };
    panel.finish(copied.as_ref().unwrap_or(&view).as_matrix(), 0, 0)?;
    for halves in plan.panels() {
        let mut working = copied.as_mut().map_or(view.reborrow(), MatrixMut::reborrow);
        for (terms, half) in halves.clone().enumerate() {
            match half % 2 {
                0 => panel.sweep(working.as_matrix(), half, terms)?,
                _ => panel.finish(working.as_matrix(), half + 1, terms)?,
            }
        }
        if halves.end < plan.halves {
            panel.update(working.reborrow(), halves.end, &mut workspace)?;
        }
        panel.export(halves, view.reborrow(), out, factors.as_mut())?;
    }

    if let Some(copied) = copied.filter(|_| plan.blocked < plan.halves) {
        let [row, col] = plan.pivot(plan.blocked);
        copy(queue, copied.block(row.., col..)?, view.block(row.., col..)?)?;
    }
    Ok(())
}

/// The panel under way.
struct Panel<'a, T: BlasScalar> {
    queue: &'a Queue,
    plan: &'a Plan,
    work: ViewMut<'a, T>,
    /// The work-groups of the last launch.
    reports: usize,
}

impl<T: BlasScalar> Panel<'_, T> {
    fn range(&mut self, groups: usize) -> NdRange {
        self.reports = groups;
        NdRange::groups([groups, self.plan.batch], [self.plan.tuning.group_size, 1])
    }

    /// Does a column's half-step.
    fn sweep(&mut self, a: Matrix<'_, T>, half: usize, terms: usize) -> Result<()> {
        let ([top, first], (tile, groups)) = (self.plan.pivot(half + 1), self.plan.sweep(half));
        let at = Position { top, first, terms, reports: self.reports };
        let range = self.range(groups);
        // SAFETY: the plan sized the tile and the workspace for this half-step, which follows the
        // launch that prepared its column.
        unsafe {
            match self.plan.tuning.by_products {
                true => product_sweep(self.queue, range, &a, &mut self.work, &self.plan.map, &at),
                false => sweep(self.queue, range, &a, &mut self.work, &self.plan.map, &at, tile),
            }
        }
        .map(drop)
    }

    /// Does the row's half-step before `next`, if there is one, and prepares the column of `next`.
    fn finish(&mut self, a: Matrix<'_, T>, next: usize, terms: usize) -> Result<()> {
        let ([top, first], (tile, groups)) = (self.plan.pivot(next), self.plan.prepare(next));
        let at = Position { top, first, terms, reports: self.reports };
        let (range, blank) = (self.range(groups), next < self.plan.shift);
        // SAFETY: the plan sized the launch and the workspace for this half-step, which is the
        // first or follows a sweep.
        unsafe { finish(self.queue, range, &a, &mut self.work, &self.plan.map, &at, blank, tile) }
            .map(drop)
    }

    /// `L` and `R`.
    fn factors(&self) -> Result<[Matrix<'_, T>; 2]> {
        let Plan { size: [rows, cols], batch, map, .. } = *self.plan;
        let right = self.work.view(map.right..)?;
        Ok([
            Matrix::strided(
                &self.work,
                rows,
                map.terms,
                Layout::ColumnMajor,
                map.ld,
                batch,
                map.len,
            )?,
            Matrix::strided(right, cols, map.terms, Layout::RowMajor, map.terms, batch, map.len)?,
        ])
    }

    /// Takes `L R^H` off the matrix from the pivot of `next` on.
    fn update(
        &self,
        a: MatrixMut<'_, T>,
        next: usize,
        workspace: &mut Workspace<'_>,
    ) -> Result<()> {
        let ([row, col], [left, right]) = (self.plan.pivot(next), self.factors()?);
        let (left, right) = (left.block(row.., ..)?, right.block(col.., ..)?);
        gemm_in(
            self.queue,
            -T::ONE,
            [left, right.adjoint()],
            T::ONE,
            a.block(row.., col..)?,
            workspace,
        )
    }

    fn export(
        &self,
        halves: Range<usize>,
        mut view: MatrixMut<'_, T>,
        out: &mut Outputs<'_, T>,
        factors: Option<&mut [MatrixMut<'_, T>; 2]>,
    ) -> Result<()> {
        let Plan { shift, transposed, batch, goal, ref map, .. } = *self.plan;
        let pivots = Pivots {
            start: halves.start,
            terms: halves.len(),
            shift,
            transposed,
            ones: goal != Goal::Whole,
        };
        let range = NdRange::groups([halves.len().div_ceil(64), batch], [64, 1]);
        export_scalars(self.queue, range, &self.work, map, &pivots, &mut view, out)?;

        // The half-steps of one kind fill a trapezoid, from the first one's pivot on.
        let fill =
            |first: usize, from: Matrix<'_, T>, to: MatrixMut<'_, T>, [row, col]: [usize; 2]| {
                let count = halves.end.saturating_sub(first).div_ceil(2);
                if count > 0 {
                    let (from, mut to) = (
                        from.block(row.., first - halves.start..)?,
                        to.block(row.., col..col + count)?,
                    );
                    export_vectors(self.queue, each_entry(to.as_matrix()), &from, &mut to)?;
                }
                Result::<()>::Ok(())
            };
        let [left, right] = self.factors()?;
        let (column_half, row_half) = (halves.start.max(2 * shift), halves.start + 1);
        let ([top, col], [row, first]) = (self.plan.pivot(column_half), self.plan.pivot(row_half));
        fill(column_half, left, view.reborrow(), [top, col])?;
        fill(row_half, right.conj(), view.t(), [first, row])?;
        if let Some([x, y]) = factors {
            let [left, right] =
                [left, right].map(|factor| if transposed { factor.conj() } else { factor });
            fill(row_half, left, x.reborrow(), [row, row])?;
            fill(column_half, right, y.reborrow(), [col, col])?;
        }
        Ok(())
    }
}
