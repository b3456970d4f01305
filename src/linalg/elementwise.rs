//! Operations in place on each entry of a matrix.

use super::BlasScalar;
use super::checks::describe;
use crate::prelude::*;
use crate::{Error, Event, Result, Triangle};

/// Either way round, such a work-group reads and writes whole memory sectors.
const PATCH: [usize; 3] = [16, 8, 1];

/// One work-item for each entry of each member.
pub(super) fn each_entry<T: Value>(a: Matrix<'_, T>) -> NdRange {
    NdRange::new([a.rows(), a.cols(), a.batch()], PATCH)
}

/// Copies `from` into a matrix of the same shape and any layout. Pass `a.t()` or `a.adjoint()` to transpose.
///
/// One matrix may be copied into each of a batch.
pub fn copy<'a, 'b, T: Value>(
    queue: &Queue,
    from: impl Into<Matrix<'a, T>>,
    to: impl Into<MatrixMut<'b, T>>,
) -> Result<Event> {
    copy_part(queue, from.into(), to.into(), None)
}

/// [`copy`], of only one triangle if that is given.
pub(super) fn copy_part<T: Value>(
    queue: &Queue,
    from: Matrix<'_, T>,
    mut to: MatrixMut<'_, T>,
    part: Option<Triangle>,
) -> Result<Event> {
    check_alike(from, to.as_matrix())?;
    let [below, above] =
        [Triangle::Lower, Triangle::Upper].map(|it| part.is_none_or(|part| part == it));
    copy_entries(queue, each_entry(to.as_matrix()), &from, &mut to, below, above)
}

/// `A = alpha * A`.
pub fn scale<'a, T: BlasScalar>(
    queue: &Queue,
    alpha: T,
    a: impl Into<MatrixMut<'a, T>>,
) -> Result<Event> {
    let mut a = a.into();
    scale_entries(queue, each_entry(a.as_matrix()), alpha, &mut a)
}

/// `Y = alpha * X + Y`, for matrices of one shape and any layouts. One X may serve a whole batch.
pub fn axpy<'a, 'b, T: BlasScalar>(
    queue: &Queue,
    alpha: T,
    x: impl Into<Matrix<'a, T>>,
    y: impl Into<MatrixMut<'b, T>>,
) -> Result<Event> {
    let (x, mut y) = (x.into(), y.into());
    check_alike(x, y.as_matrix())?;
    add_entries(queue, each_entry(y.as_matrix()), alpha, &x, &mut y)
}

/// Sets the diagonal to `diagonal`, and all else to zero.
pub(super) fn set_diagonal_matrix<T: Field>(
    queue: &Queue,
    diagonal: T,
    mut a: MatrixMut<'_, T>,
) -> Result<Event> {
    set_entries(queue, each_entry(a.as_matrix()), diagonal, &mut a)
}

fn check_alike<T: Element>(from: Matrix<'_, T>, to: Matrix<'_, T>) -> Result<()> {
    if [from.rows(), from.cols()] == [to.rows(), to.cols()]
        && [1, to.batch()].contains(&from.batch())
    {
        return Ok(());
    }
    Err(Error::InvalidSize(format!(
        "one matrix is {}, and the other {}",
        describe(from),
        describe(to)
    )))
}

/// Member `member` of a batch, or the one matrix that serves for all.
pub(super) fn serving<T: Value>(a: &GlobalMatrix<T>, member: Val<usize>) -> GlobalMatrix<T> {
    a.member(member.min(a.batch().saturating_sub(1usize)))
}

#[kernel]
fn copy_entries<T: Value>(
    from: &GlobalMatrix<T>,
    to: &mut GlobalMatrix<T>,
    below: Val<bool>,
    above: Val<bool>,
) {
    let [row, col, member] = global_ids();
    let mut to = to.member(member);
    if row < to.rows() && col < to.cols() && (below || row <= col) && (above || row >= col) {
        to[(row, col)] = serving(from, member)[(row, col)];
    }
}

#[kernel]
fn scale_entries<T: Field>(alpha: Val<T>, a: &mut GlobalMatrix<T>) {
    let [row, col, member] = global_ids();
    let mut a = a.member(member);
    if row < a.rows() && col < a.cols() {
        a[(row, col)] *= alpha;
    }
}

#[kernel]
fn add_entries<T: Field>(alpha: Val<T>, x: &GlobalMatrix<T>, y: &mut GlobalMatrix<T>) {
    let [row, col, member] = global_ids();
    let mut y = y.member(member);
    if row < y.rows() && col < y.cols() {
        y[(row, col)] += alpha * serving(x, member)[(row, col)];
    }
}

#[kernel]
fn set_entries<T: Field>(diagonal: Val<T>, a: &mut GlobalMatrix<T>) {
    let [row, col, member] = global_ids();
    let mut a = a.member(member);
    if row < a.rows() && col < a.cols() {
        a[(row, col)] = select(row == col, diagonal, Val::zero());
    }
}
