//! Makes a block's poles distinct and its weights significant, with no scan from one index to the next.
//!
//! A block is measured in *units* of half a rounding of its largest entry, and its poles are rounded to whole units.
//! Equal poles are a *cluster*. A reflection gathers a cluster's entries of `z` in one index, its *leader*, and the
//! others keep their values. So does the leader, if what it has gathered is under a unit.
//!
//! Gaps and weights then lie between 1 and about `1 / eps`, so nothing that follows can leave the exponent range.

use super::Problem;
use super::block::{Block, Level, Team};
use super::ends::{Diagonals, Solved, finite_or_zero};
use crate::Element;
use crate::kernel::*;
use crate::linalg::scaling::Scale;

/// One term of the secular equation, in units.
#[derive(Clone, Copy, Element)]
#[repr(C)]
pub(super) struct Pole<R: Float> {
    pub at: R,
    /// A leader's sum of `z^2`. Zero means that it is no term.
    pub weight: R,
}

#[derive(Clone, Copy, Element)]
#[repr(C)]
pub(super) struct Deflation<R: Float> {
    /// Its entry of `z`, over the cluster's norm. Zero if the cluster has no weight.
    pub direction: R,
    /// Its entry of the `v` of the cluster's reflection, `I - v v^T`. Zero likewise.
    pub mirror: R,
    /// The value that it keeps if it has no weight. A joint's may be negative.
    pub kept: R,
    pub unit: R,
}

#[kernel]
pub(super) fn deflate<R: Float>(
    level: &Traced<Level>,
    matrix: &Traced<Diagonals<'_, R>>,
    halves: &Traced<Solved<'_, R>>,
    poles: &mut Global<Pole<R>>,
    deflations: &mut Global<Deflation<R>>,
) {
    let (team, problem, zero, one) = (Team::new(level), *level.problem, R::lit(0.0), R::lit(1.0));
    if !team.exists {
        return;
    }
    let (own, block @ Block { member, middle, end, .. }) = (team.index, team.block);
    let off = finite_or_zero(matrix.off.load_or_zero(middle - 1 - member, middle < end));
    let main = match problem {
        Problem::Tridiagonal => zero,
        Problem::Bidiagonal => finite_or_zero(matrix.main.load_or_zero(middle - 1, middle < end)),
    };

    let largest =
        team.reduce(off.abs().max(main.abs()), |it| halves.values[it].abs(), |a, b| a.max(b));
    let exponent = Scale::of(largest).exponent - R::MANTISSA_DIGITS as i32;
    let unit = Scale { exponent }.max(Scale::smallest());
    let pole = |index: Val<usize>| unit.divide(halves.values[index]).round_ties_even();

    // `z` is a multiple of the first half's last row, and one of the second half's first row.
    let (main, off) = (unit.divide(main), unit.divide(off));
    let (multiples, reach) = match problem {
        Problem::Tridiagonal => ([off.abs().sqrt(), off.abs().sqrt().copysign(off)], off.abs()),
        Problem::Bidiagonal => ([main, off], one),
    };
    let z = |index: Val<usize>| {
        let [first, last] = *halves.edges[index];
        select::<R>(index < middle, multiples[0] * last, multiples[1] * first)
    };

    let at = pole(own);
    let [weight] = team.sums(|it| [select(pole(it) == at, z(it) * z(it), zero)]);
    let candidate = |it: Val<usize>| select(pole(it) == at, (it - block.start) as u32, u32::MAX);
    let first = block.start + team.reduce(Val::from(u32::MAX), candidate, |a, b| a.min(b)) as usize;
    let leader = select((at == zero) & block.has_joint_at(problem, middle - 1), middle - 1, first);

    let has_weight = weight * reach > one;
    let norm = select::<R>(has_weight, weight, one).sqrt();
    let (direction, leading) = (z(own) / norm, z(leader) / norm);
    let mirror = (direction + select(own == leader, one.copysign(leading), zero))
        / (one + leading.abs()).sqrt();
    let joint_value = finite_or_zero(matrix.main[own]) * halves.edges[own][1];
    if team.leads {
        poles[own] = Pole { at, weight: select(has_weight & (own == leader), weight, zero) };
        deflations[own] = Deflation {
            direction: select(has_weight, direction, zero),
            mirror: select(has_weight, mirror, zero),
            kept: select(block.has_joint_at(problem, own), joint_value, halves.values[own]),
            unit: unit.value::<R>(),
        };
    }
}
