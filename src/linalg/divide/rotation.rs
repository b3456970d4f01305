//! The orthogonal matrices that turn the vectors of a block's halves into its own.
//!
//! A root's right vector is `z / distance(root, poles)`. So that these are orthogonal, `z` is first replaced by the
//! one whose exact roots are those that were computed (Gu and Eisenstat). An index that has no weight gets its column
//! of its cluster's reflection. So each entry follows from its [`Row`] and its [`Root`], and no vector is ever moved.

use super::Problem;
use super::block::{Block, Level, Team};
use super::deflate::{Deflation, Pole};
use super::roots::{Root, distance};
use crate::kernel::*;
use crate::{Element, View};

#[derive(Clone, Copy, Element)]
#[repr(C)]
pub(super) struct Row<R: Float> {
    pub pole: R,
    /// Its entry of the new `z`.
    pub z: R,
    /// As in its [`Deflation`].
    pub mirror: R,
    /// The first entry of its right vector in a block's first half, and the last in the second.
    pub edge: R,
}

#[derive(Argument)]
pub(super) struct Rotation<'a, R: Float> {
    pub rows: View<'a, Row<R>>,
    pub roots: View<'a, Root<R>>,
}

/// An entry of the left rotation and of the right, before their columns are normalised.
#[device]
pub(super) fn entries<R: Float>(
    rotation: &Traced<Rotation<'_, R>>,
    (problem, block): (Problem, &Block),
    [i, j]: [Val<usize>; 2],
) -> [Val<R>; 2] {
    let (row, root, zero, one) = (rotation.rows[i], rotation.roots[j], R::lit(0.0), R::lit(1.0));
    let (is_root, is_joint) = (root.offset != zero, block.has_joint_at(problem, j));
    let away = root.offset - distance(problem, row.pole, root.origin);
    let secular = row.z / select::<R>(away != zero, away, one);
    let identity = select::<R>(i == j, one, zero);
    let reflected = identity - select::<R>(row.pole == root.origin, row.mirror * root.mirror, zero);

    // A joint with no weight has the left vector of a root at zero. Rows of zeros need no reflection.
    let left_secular = select::<R>(block.has_joint_at(problem, i), one, row.pole * secular);
    let left_reflected = select::<R>(row.pole == zero, identity, reflected);
    [select(is_root | is_joint, left_secular, left_reflected), select(is_root, secular, reflected)]
}

/// Finds the new `z` by Löwner's formula, as a product of ratios that interlace.
#[kernel]
pub(super) fn find_rows<R: Float>(
    level: &Traced<Level>,
    poles: &Global<Pole<R>>,
    deflations: &Global<Deflation<R>>,
    roots: &Global<Root<R>>,
    edges: &Global<[R; 2]>,
    rows: &mut Global<Row<R>>,
) {
    let (team, problem, zero, one) = (Team::new(level), *level.problem, R::lit(0.0), R::lit(1.0));
    if !team.exists {
        return;
    }
    let (own, deflation, [first, last]) =
        (poles[team.index].at, deflations[team.index], *edges[team.index]);
    let ratio = |index: Val<usize>| {
        let (pole, root) = (poles[index], roots[index]);
        let to_root = root.offset - distance(problem, own, root.origin);
        let to_pole = select::<R>(pole.at == own, one, distance(problem, pole.at, own));
        select::<R>(pole.weight > zero, to_root / to_pole, one)
    };
    let weight = team.reduce(one, ratio, |a, b| a * b);
    if team.leads {
        rows[team.index] = Row {
            pole: own,
            z: select(deflation.direction == zero, zero, deflation.direction * weight.abs().sqrt()),
            mirror: deflation.mirror,
            edge: select(team.index < team.block.middle, first, last),
        };
    }
}

/// Finds what each column of either rotation is divided by, and the `edges` of the merged right vectors.
#[kernel]
pub(super) fn measure_columns<R: Float>(
    level: &Traced<Level>,
    rotation: &Traced<Rotation<'_, R>>,
    norms: &mut Global<[R; 2]>,
    edges: &mut Global<[R; 2]>,
) {
    let (team, zero) = (Team::new(level), R::lit(0.0));
    if !team.exists {
        return;
    }
    let [left, right, first, last] = team.sums(|row| {
        let [left, right] = entries(rotation, (*level.problem, &team.block), [row, team.index]);
        let (edge, is_first) = (rotation.rows[row].edge * right, row < team.block.middle);
        [left * left, right * right, select(is_first, edge, zero), select(is_first, zero, edge)]
    });
    let right = right.sqrt();
    let left = match *level.problem {
        Problem::Tridiagonal => right,
        Problem::Bidiagonal => left.sqrt() * rotation.roots[team.index].sign,
    };
    norms.store_if(team.index, [left, right], team.leads);
    edges.store_if(team.index, [first / right, last / right], team.leads);
}
