//! Divide and conquer, for a real symmetric tridiagonal matrix and for an upper bidiagonal one.
//!
//! The matrix is cut into blocks of order 1, and each level merges neighbours in pairs. In the bases that its halves
//! have found, a block is a diagonal matrix and one vector, `z`:
//!
//! - A tridiagonal block is `D + z z^T`.
//! - A bidiagonal block is `D + e z^T`, where `e` picks its *joint*, the last row of its first half. Until it is a
//!   joint, that row is left out of its blocks, which so have a singular value of zero in their last place.
//!
//! The merged values are the roots of the secular equation, whose poles are D. Nothing is sorted until the end, and
//! the root that lies just above a pole takes its place. A merge needs only the first and last rows of its halves'
//! vectors, so the values are the same whether or not the whole vectors are wanted.

mod block;
mod deflate;
mod ends;
mod roots;
mod rotation;
mod vectors;

use block::Level;
use deflate::{Deflation, Pole, deflate};
pub(super) use ends::Diagonals;
use ends::{Solved, sort, start};
use roots::{Root, find_roots};
use rotation::{Rotation, Row, find_rows, measure_columns};
use vectors::Bases;

use super::BlasScalar;
use crate::prelude::*;
use crate::{DeviceInfo, Requirement, Result, Workspace};

/// The status of a matrix that holds a NaN or an infinity.
pub(super) const NOT_FINITE: i32 = 1;
/// The status of a matrix for which the search for a root has reached its bound.
pub(super) const NO_CONVERGENCE: i32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Problem {
    /// Its eigenvalues ascend, and its eigenvectors count as right vectors.
    Tridiagonal,
    /// Its singular values descend.
    Bidiagonal,
}

/// Where the results go.
pub(super) struct Spectrum<'a, T: BlasScalar> {
    /// A column for each member.
    pub values: MatrixMut<'a, T::Real>,
    /// The left and the right vectors, if they are wanted.
    pub vectors: [Option<MatrixMut<'a, T>>; 2],
    /// A status for each member. The results of one that fails are NaN.
    pub info: ViewMut<'a, i32>,
}

impl<T: BlasScalar> Spectrum<'_, T> {
    /// The same, with only the leading square of this order of the vectors.
    pub fn leading(&mut self, order: usize) -> Result<Spectrum<'_, T>> {
        let [left, right] = self
            .vectors
            .each_mut()
            .map(|side| side.as_mut().map(|it| it.reborrow().block(..order, ..order)).transpose());
        Ok(Spectrum {
            values: self.values.reborrow(),
            vectors: [left?, right?],
            info: self.info.as_view_mut(),
        })
    }
}

/// What [`solve`] takes, for so many sides' vectors.
pub(super) fn requirement<T: BlasScalar>(
    info: &DeviceInfo,
    [order, batch]: [usize; 2],
    sides: usize,
) -> Requirement {
    let len = order.saturating_mul(batch);
    Requirement::of::<T::Real>(len)
        .and(Requirement::of::<[T::Real; 2]>(len))
        .and(Requirement::of::<Pole<T::Real>>(len))
        .and(Requirement::of::<Deflation<T::Real>>(len))
        .and(Requirement::of::<Root<T::Real>>(len))
        .and(Requirement::of::<Row<T::Real>>(len))
        .and(Requirement::of::<[T::Real; 2]>(len))
        .and(Requirement::of::<u32>(len))
        .and(Bases::<T>::requirement(info, [order, batch], sides))
}

/// Finds the values and the vectors of a batch that is not empty, and is far from overflowing.
pub(super) fn solve<T: BlasScalar>(
    queue: &Queue,
    problem: Problem,
    matrix: &Diagonals<'_, T::Real>,
    out: Spectrum<'_, T>,
    mut workspace: Workspace<'_>,
) -> Result<()> {
    let Spectrum { mut values, mut vectors, mut info } = out;
    let (order, batch) = (values.rows(), values.cols());
    let (len, mut workspace) = (order * batch, workspace.reborrow());
    // SAFETY: each is written whole by one kernel, before those that read it.
    let (mut solved, mut poles, mut deflations, mut roots, mut rows, mut norms, mut ranks) = unsafe {
        let solved = Solved { values: workspace.take(len), edges: workspace.take(len) };
        let (poles, deflations) = (workspace.take(len), workspace.take(len));
        let (roots, rows) = (workspace.take(len), workspace.take(len));
        (solved, poles, deflations, roots, rows, workspace.take(len), workspace.take(len))
    };
    let levels = order.next_power_of_two().ilog2().max(1);
    let level =
        |number: u32| Level::new(queue.device().info(), problem, [order, batch], 1usize << number);
    let results = vectors.each_mut().map(|side| side.as_mut().map(MatrixMut::reborrow));
    let mut bases = Bases::new(results, levels, &mut workspace)?;

    queue.zero(&mut info)?;
    start(queue, len, &level(0), matrix, &mut solved, &mut bases.current(), &mut info)?;
    for level in (1..=levels).map(level) {
        let range = level.range();
        deflate(queue, range, &level, matrix, &solved, &mut poles, &mut deflations)?;
        find_roots(
            queue,
            range,
            &level,
            &poles,
            &deflations,
            &mut roots,
            &mut solved.values,
            &mut info,
        )?;
        if level.is_last() {
            sort(queue, range, &level, &solved.values, &info, &mut ranks, &mut values)?;
            if bases.is_empty() {
                break;
            }
        }
        find_rows(queue, range, &level, &poles, &deflations, &roots, &solved.edges, &mut rows)?;
        let rotation = Rotation { rows: rows.as_view(), roots: roots.as_view() };
        measure_columns(queue, range, &level, &rotation, &mut norms, &mut solved.edges)?;
        let columns = (norms.as_view(), ranks.as_view(), info.as_view());
        bases.rotate(queue, &level, &rotation, columns, &mut workspace)?;
    }
    bases.finish(queue)
}
