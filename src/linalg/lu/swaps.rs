//! Applies a run of LU's row swaps, as LAPACK's LASWP.
//!
//! A CPU takes a column at a time, while that is in its cache. On a GPU, each swap would then wait for memory. But a run
//! of `k` moves at most `2 k` rows: one into each of the first `k`, and some of those down. Each work-item traces one of
//! either kind, and all then move at once.

use std::ops::Range;

use crate::linalg::blocking::blocks;
use crate::linalg::groups::power_of_two_below;
use crate::prelude::*;
use crate::{DeviceKind, Result};

/// The work-items of a work-group, and so the swaps of a launch, where the device allows so many.
const GROUP_SIZE: usize = 256;
/// The columns that a work-item loads before it stores any.
const AT_ONCE: usize = 4;
const GROUPS_PER_UNIT: usize = 4;
const MAX_ROUNDS: usize = 64;
const CPU_GROUP_SIZE: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Forwards,
    /// Undoes them.
    Backwards,
}

/// Swaps row `i` of `a` with row `pivots[i] - 1 - first`, in all columns but those that are `skipped`. `pivots` has
/// a column for each member, or one for all.
pub(super) fn swap_rows<T: Value>(
    queue: &Queue,
    mut a: MatrixMut<'_, T>,
    skipped: Range<usize>,
    (pivots, first): (Matrix<'_, i32>, usize),
    direction: Direction,
) -> Result<()> {
    let (info, cols) = (queue.device().info(), a.cols() - skipped.len());
    let items = power_of_two_below(GROUP_SIZE.min(info.max_work_group_size));
    let filling = (info.compute_units.unwrap_or(1) * GROUPS_PER_UNIT).div_ceil(a.batch().max(1));
    let mut runs: Vec<_> = blocks(pivots.rows(), items).collect();
    if direction == Direction::Backwards {
        runs.reverse();
    }
    for run in runs {
        let height = run.len().next_power_of_two();
        let rounds = cols.div_ceil(items / height * AT_ONCE);
        let groups = filling.min(rounds).max(rounds.div_ceil(MAX_ROUNDS));
        let swaps = Swaps {
            pivots: pivots.block(run.clone(), ..)?,
            first: first + run.start,
            height,
            skipped: [skipped.start, skipped.len()],
            is_backwards: direction == Direction::Backwards,
        };
        let mut below = a.reborrow().block(run.start.., ..)?;
        if info.kind == DeviceKind::Cpu {
            let range = NdRange::new([cols, below.batch()], [CPU_GROUP_SIZE.min(items), 1]);
            swap_in_turn(queue, range, &mut below, &swaps)?;
        } else {
            move_rows(
                queue,
                NdRange::groups([groups, below.batch()], [items, 1]),
                &mut below,
                &swaps,
            )?;
        }
    }
    Ok(())
}

#[derive(Argument)]
struct Swaps<'a> {
    pivots: Matrix<'a, i32>,
    first: usize,
    /// The work-items that share a column: a power of two, and at least one for each pivot.
    height: usize,
    /// The first column that is left alone, and how many are.
    skipped: [usize; 2],
    is_backwards: bool,
}

/// The row that `row` is swapped with, of so many `rows`.
#[device]
fn partner(
    swaps: &Traced<Swaps<'_>>,
    row: Val<usize>,
    member: Val<usize>,
    rows: Val<usize>,
) -> Val<usize> {
    let pivot = swaps.pivots[(row, member.min(swaps.pivots.cols() - 1))];
    let partner = (pivot as u32).wrapping_sub(swaps.first as u32 + 1) as usize;
    let is_possible = (partner >= row) & (partner < rows);
    assert!(is_possible, "a pivot is before its own row, or past the last");
    select(is_possible, partner, row)
}

/// Column `number` of those that are not skipped.
#[device]
fn column(swaps: &Traced<Swaps<'_>>, number: Val<usize>) -> Val<usize> {
    select(number < swaps.skipped[0], number, number + swaps.skipped[1])
}

#[kernel]
fn swap_in_turn<T: Value>(a: &mut GlobalMatrix<T>, swaps: &Traced<Swaps<'_>>) {
    let ([number, member], count) = (global_ids(), swaps.pivots.rows());
    let (mut a, col) = (a.member(member), column(swaps, number));
    if col < a.cols() {
        for turn in 0..count {
            let row = select::<usize>(swaps.is_backwards, count - 1 - turn, turn);
            let other = partner(swaps, row, member, a.rows());
            let (upper, lower) = (a[(row, col)], a[(other, col)]);
            a[(row, col)] = lower;
            a[(other, col)] = upper;
        }
    }
}

/// The row from which `row` is filled, and the one to which it goes.
#[device]
fn trace(partners: &Shared<u32>, count: Val<usize>, row: Val<u32>) -> [Val<u32>; 2] {
    let swapped = |row: Val<u32>, swap: Val<usize>| {
        let (own, partner) = (swap as u32, partners[swap]);
        select::<u32>(row == own, partner, select::<u32>(row == partner, own, row))
    };
    let (mut source, mut target) = (row, row);
    for swap in 0..count {
        (source, target) = (swapped(source, count - 1 - swap), swapped(target, swap));
    }
    [source, target]
}

#[kernel]
fn move_rows<T: Value>(a: &mut GlobalMatrix<T>, swaps: &Traced<Swaps<'_>>) {
    let ([group, member], id) = (group_ids(), local_id());
    let (mut a, count) = (a.member(member), swaps.pivots.rows().min(local_size()));
    let mut partners = Shared::<u32>::new(local_size());
    if id < count {
        partners[id] = partner(swaps, id, member, a.rows()) as u32;
    }
    barrier();

    let (row, teams) = ((id % swaps.height) as u32, local_size() / swaps.height);
    let [source, target] = trace(&partners, count, row);
    let is_swapped = (row as usize) < count;
    let moves = [
        ([source, row], is_swapped & (source != row)),
        ([row, target], is_swapped & (target as usize >= count)),
    ];
    let moves = moves.map(|([from, to], happens)| {
        (
            select::<u32>(swaps.is_backwards, to, from),
            select::<u32>(swaps.is_backwards, from, to),
            happens,
        )
    });

    let (cols, per_round) = (a.cols() - swaps.skipped[1], teams * AT_ONCE);
    for first in (group * per_round..cols).step_by(group_count() * per_round) {
        let mut loaded = Vec::new();
        #[unroll]
        for turn in 0..AT_ONCE {
            let number = (first + turn * teams + id / swaps.height).small();
            let col = column(swaps, number);
            #[unroll]
            for (from, to, happens) in moves {
                let happens = happens & (number < cols);
                loaded.push((to, col, a.load_or_zero(from, col, happens), happens));
            }
        }
        global_barrier();
        #[unroll]
        for (to, col, entry, happens) in loaded {
            a.store_if(to, col, entry, happens);
        }
    }
}
