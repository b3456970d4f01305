//! What comes before the first merge, and after the last.

use super::block::{Block, Level, Team};
use super::{NOT_FINITE, Problem};
use crate::kernel::*;
use crate::{MatrixMut, View, ViewMut};

/// The two diagonals of each member, with no gaps between members.
#[derive(Argument)]
pub(in crate::linalg) struct Diagonals<'a, R: Float> {
    pub main: View<'a, R>,
    /// Each member has one entry fewer.
    pub off: View<'a, R>,
}

/// What is known of the blocks of a level, for each index.
#[derive(Argument)]
pub(super) struct Solved<'a, R: Float> {
    pub values: ViewMut<'a, R>,
    /// The first and the last entry of its right vector.
    pub edges: ViewMut<'a, [R; 2]>,
}

/// The left and the right vectors, where they are wanted.
pub(super) type Sides<'a, R> = (Option<MatrixMut<'a, R>>, Option<MatrixMut<'a, R>>);

/// A matrix that is not finite has no answer, so zeros may keep its iterations harmless.
pub(super) fn finite_or_zero<R: Float>(entry: Val<R>) -> Val<R> {
    select(entry.is_finite(), entry, Val::zero())
}

/// Solves the blocks of order 1, and sets the diagonals of their left and right `vectors`.
#[kernel]
pub(super) fn start<R: Float>(
    level: &Traced<Level>,
    matrix: &Traced<Diagonals<'_, R>>,
    solved: &mut Traced<Solved<'_, R>>,
    vectors: &mut Traced<Sides<'_, R>>,
    info: &mut Global<i32>,
) {
    let (index, one) = (global_id(), R::lit(1.0));
    if index >= level.order * level.batch {
        return;
    }
    let Block { member, base, .. } = Block::of(level, index);
    let (row, entry) = (index - base, matrix.main[index]);
    let is_last = row + 1 == level.order;
    let before = matrix.off.load_or_zero((index - member).saturating_sub(1usize), row > 0);
    let after = matrix.off.load_or_zero(index - member, !is_last);
    if !(entry.is_finite() & after.is_finite()) {
        info.atomic_max(member, NOT_FINITE);
    }

    let (value, sign) = match *level.problem {
        Problem::Tridiagonal => (entry - before.abs() - after.abs(), one),
        Problem::Bidiagonal => {
            (select(is_last, entry.abs(), Val::zero()), select(is_last, one.copysign(entry), one))
        }
    };
    solved.values[index] = finite_or_zero(value);
    solved.edges[index] = Val::from([one, one]);
    if let Some(left) = vectors.0.as_mut() {
        left.member(member).store_if(row, row, sign, true);
    }
    if let Some(right) = vectors.1.as_mut() {
        right.member(member).store_if(row, row, one, true);
    }
}

/// Puts each member's values in order, and keeps the place that each has got.
#[kernel]
pub(super) fn sort<R: Float>(
    level: &Traced<Level>,
    values: &Global<R>,
    info: &Global<i32>,
    ranks: &mut Global<u32>,
    sorted: &mut GlobalMatrix<R>,
) {
    let team = Team::new(level);
    if !team.exists {
        return;
    }
    // A value that is not a number would leave a gap among the ranks.
    let key = |index: Val<usize>| match *level.problem {
        Problem::Tridiagonal => finite_or_zero(values[index]),
        Problem::Bidiagonal => -finite_or_zero(values[index]),
    };
    let (own, member) = (key(team.index), team.block.member);
    let precedes = |other: Val<usize>| {
        ((key(other) < own) | ((key(other) == own) & (other < team.index))) as u32
    };
    let rank = team.reduce(Val::<u32>::zero(), precedes, |a, b| a + b);
    let value = select(info[member] == 0, values[team.index], R::lit(f64::NAN));
    ranks.store_if(team.index, rank, team.leads);
    sorted.store_if(rank, member, value, team.leads);
}
