//! The whole reduction one reflector at a time, in place, as LAPACK's GEBD2.
//!
//! It is for a CPU whose driver compiles kernels. Barriers make those slow to compile and to run, and
//! these two small kernels have none. A row's half-step is a column's on the transpose.

use super::outputs::{Outputs, record};
use super::plan::Plan;
use crate::kernel::*;
use crate::linalg::BlasScalar;
use crate::linalg::householder::{Reflector, real};
use crate::linalg::scaling::ScaledNorm;
use crate::{MatrixMut, Queue, Result, Workspace};

/// The columns of one work-item. Their sums overlap, and on the transpose they share cache lines.
const COLS: usize = 8;
/// The squares that are added up before they join the rest, so that few roundings pile up.
const SUM_RUN: usize = 64;

/// Reduces the plan's view, which has no fewer rows than columns.
pub(super) fn reduce_stepwise<T: BlasScalar>(
    queue: &Queue,
    plan: &Plan,
    mut view: MatrixMut<'_, T>,
    out: &mut Outputs<'_, T>,
    mut workspace: Workspace<'_>,
) -> Result<()> {
    // SAFETY: each half-step writes every member's tau before it reads it.
    let mut taus = unsafe { workspace.take::<T>(plan.batch) };
    let group_size = queue.device().info().sub_group_size();
    for half in 0..plan.halves {
        let on_row = half % 2 == 1;
        let turned = if on_row { view.reborrow().t() } else { view.reborrow() };
        let mut rest = turned.block(half.div_ceil(2).., half / 2..)?;
        let (members, is_row) = (NdRange::groups(plan.batch, 1), on_row != plan.transposed);
        let others = (rest.cols() - 1).div_ceil(COLS);
        let range = NdRange::new([others, plan.batch], [group_size, 1]);
        // SAFETY: the block is not empty, the ranges are its own, and `out` was checked against the
        // matrix.
        unsafe {
            make_reflector(queue, members, &mut rest, out, half, is_row, &mut taus)?;
            apply_reflector(queue, range, &mut rest, &taus)?;
        }
    }
    Ok(())
}

/// Turns column 0 of `a` into a reflector. `is_row` says that it is a row of the caller's matrix.
///
/// # Safety
///
/// There is one work-item and one tau for each member, `a` is not empty, and `out` has this half-step.
#[kernel]
unsafe fn make_reflector<T: BlasScalar>(
    a: &mut GlobalMatrix<T>,
    out: &mut Traced<Outputs<'_, T>>,
    half: Val<usize>,
    is_row: Val<bool>,
    taus: &mut Global<T>,
) {
    let member = global_id();
    let mut a = a.member(member);
    let mut norm = ScaledNorm::<T::Real>::zero();
    for first in (1..a.rows()).step_by(SUM_RUN) {
        let mut run = ScaledNorm::<T::Real>::zero();
        for row in first..a.rows().min(first + SUM_RUN) {
            run = run.join(ScaledNorm::of(a[(row, 0usize)]));
        }
        norm = norm.join(run);
    }
    let reflector = Reflector::<T>::new(a[(0usize, 0usize)], norm);
    for row in 1..a.rows() {
        let entry = reflector.entry(a[(row, 0usize)]);
        a[(row, 0usize)] = entry;
    }
    a[(0usize, 0usize)] = real::<T>(reflector.beta);
    taus[member] = reflector.tau;
    // P's reflectors are those of the conjugated rows.
    let tau = select::<T>(is_row, reflector.tau.conj(), reflector.tau);
    record(out, member, half, reflector.beta, tau);
}

/// Applies the reflector in column 0 of `a` to its other columns.
///
/// # Safety
///
/// Dimension 1 of the range is the members, each of which has a tau, and `a` is not empty.
#[kernel]
unsafe fn apply_reflector<T: BlasScalar>(a: &mut GlobalMatrix<T>, taus: &Global<T>) {
    let [block, member] = global_ids();
    let (mut a, first) = (a.member(member), 1 + block * COLS);
    if first >= a.cols() {
        return;
    }
    // A block that sticks out repeats the last column, so all of a row is read before any is written.
    let cols: [_; COLS] = std::array::from_fn(|i| (first + i).min(a.cols() - 1));
    let entries = |a: &GlobalMatrix<T>, row: Val<usize>| cols.map(|col| a[(row, col)]);
    let v =
        |a: &GlobalMatrix<T>, row: Val<usize>| select::<T>(row == 0, T::lit(1.0), a[(row, 0usize)]);

    let mut dots = [Val::<T>::zero(); COLS];
    for row in 0..a.rows() {
        let (v, entries) = (v(&a, row).conj(), entries(&a, row));
        dots = std::array::from_fn(|i| v.mul_add(entries[i], dots[i]));
    }
    let weights = dots.map(|dot| -taus[member].conj() * dot);
    for row in 0..a.rows() {
        let (v, entries) = (v(&a, row), entries(&a, row));
        #[unroll]
        for i in 0..COLS {
            a[(row, cols[i])] = v.mul_add(weights[i], entries[i]);
        }
    }
}
