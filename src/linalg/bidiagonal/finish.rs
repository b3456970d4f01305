//! The half-step of a row, which also prepares the next column.
//!
//! It makes the reflector `u = (1, factor * r)` of the row that `sweep` left. With `c` for the next
//! column as the panel's terms leave it:
//!
//! 1. `x = tau (c + factor (z - L q))`, where `z` and `q` add up the sweeping groups' shares;
//! 2. `c -= x`;
//! 3. each work-group reports the norm of its rows of `c`, and their product with `L`.
//!
//! Its time is latency, so a work-group takes few rows and cuts their sums into slices.

use super::sweep::Position;
use super::workspace::{Map, Places};
use crate::Device;
use crate::kernel::footprint::{any_buffer, any_matrix, shared_bytes};
use crate::kernel::*;
use crate::linalg::householder::Reflector;
use crate::linalg::scaling::ScaledNorm;
use crate::linalg::sums::{fold, team_sums};

/// How a work-group is laid over the rows and the terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct FinishTile {
    /// The rows of a work-group: a power of two. The work-items of a row share out its terms.
    pub rows: usize,
    /// The terms that a work-item loads at once: a power of two, at most `rows`.
    pub terms: usize,
}

/// Runs as `[groups, batch]` work-groups.
///
/// With no terms there is no row to reflect, and it only prepares column `at.first`, or a column of
/// zeros if `blank`.
///
/// # Safety
///
/// `a` is column-major, `work` and `map` are for it, and if there are terms, `sweep` has just left
/// the row above `at.top`. There are more terms in `map`, and more work-items in a group, than
/// `at.terms`. The groups cover the rows from `at.top` on, and `map` has room for them all.
#[kernel]
pub(super) unsafe fn finish<T: Field>(
    a: &GlobalMatrix<T>,
    work: &mut Global<T>,
    map: &Traced<Map>,
    at: &Traced<Position>,
    blank: Val<bool>,
    tile: Const<FinishTile>,
) {
    // SAFETY: the caller's promise.
    unsafe { finish_rows(a, work, map, at, blank, *tile) }
}

/// Whether the device has room for a work-group of [`finish`].
pub(super) fn fits<T: Field>(device: &Device, group_size: usize, tile: FinishTile) -> bool {
    let code = |tile| {
        let (map, at) = (Map::default().trace(false), Position::default().trace(false));
        // SAFETY: the code is only measured.
        unsafe {
            finish_rows::<T>(&any_matrix(), &mut any_buffer(), &map, &at, false.trace(false), tile)
        }
    };
    shared_bytes(device, [group_size, 1], tile, code).is_some()
}

/// # Safety
///
/// As for [`finish`].
#[device]
unsafe fn finish_rows<T: Field>(
    a: &GlobalMatrix<T>,
    work: &mut Global<T>,
    map: &Traced<Map>,
    at: &Traced<Position>,
    blank: Val<bool>,
    tile: FinishTile,
) {
    let (id, [group, member]) = (local_id(), group_ids());
    let (a, places) = (&a.member(member), Places::new(map, member));
    let (top, first, terms, zero) = (at.top, at.first, at.terms, Val::<usize>::zero());
    let slices = local_size() / tile.rows;
    let run = slices * tile.terms;
    let (lane, slice) = if slices == 1 { (id, zero) } else { (id % tile.rows, id / tile.rows) };
    let row = (top + group * tile.rows + lane).small();
    let (inside, leads, has_row) = (row < a.rows(), id < tile.rows, terms > 0);
    let own_terms = |from: Val<usize>| (0..tile.terms).map(move |i| from + slice * tile.terms + i);
    let lefts = |work: &Global<T>, from: Val<usize>| -> Vec<_> {
        own_terms(from)
            .map(|term| work.load_or_zero(places.left(row, term), inside & (term < terms)))
            .collect()
    };
    hint_groups_per_unit(1);

    let reports = places.row_reports(at.reports);
    let z = reports.shares(
        work,
        [places.product(row, zero), map.ld],
        inside,
        [slice, slices.into()],
        slices,
    );
    let q = reports.term_shares(work, terms);
    let first_lefts = lefts(work, zero);
    let entry = a.load_or_zero(row, first, inside & leads & !blank);
    let head = work.load_or_zero(places.right(first, id), id < terms).conj();
    let alpha = work.load_or_zero(places.row(first), has_row);
    let u_col = first + global_id();
    let r = work.load_or_zero(places.row(u_col), has_row & (u_col < a.cols()));

    let reflector = Reflector::<T>::new(alpha, reports.norm(work));
    let (z, q) = (z.sum(work, reflector.scale), q.sum(work, reflector.scale));

    // SAFETY: all of it is written before the barrier.
    let mut weights = unsafe { Shared::<[T; 2]>::uninit(local_size()) };
    weights[id] = Val::from([head, q]);
    barrier();
    let subtract = |sums: [Val<T>; 2], from: Val<usize>, lefts: &[Val<T>]| {
        own_terms(from).zip(lefts).fold(sums, |sums, (term, &left)| {
            let weights = weights.load_or_zero(term, term < terms);
            [0usize, 1].map(|i| (-left).mul_add(weights[i], sums[i]))
        })
    };
    let mut sums = subtract([entry, z], zero, &first_lefts);
    for from in (run..terms).step_by(run) {
        sums = subtract(sums, from, &lefts(work, from));
    }
    let [column, product] = add_slices(sums, tile.rows);
    let x = product.mul_add(reflector.factor, column) * reflector.tau;
    let column = column - x;
    work.store_if(places.left(row, terms), x, inside & leads & has_row);
    work.store_if(places.column(row), column, inside & leads);

    if has_row {
        places.keep(work, terms, &reflector);
        let u = select::<T>(u_col == first, T::lit(1.0), reflector.entry(r));
        work.store_if(places.right(u_col, terms), u, u_col < a.cols());
        for col in (u_col + global_size()..a.cols()).step_by(global_size()) {
            let u = reflector.entry(work[places.row(col)]);
            work[places.right(col, terms)] = u;
        }
    }

    let tail = select::<T>(inside & (row != top), column, Val::zero());
    // A sub-group that has all the rows needs no help from the others.
    let norm = if tile.rows == sub_group::size() {
        ScaledNorm::of(tail).across_sub_group()
    } else {
        ScaledNorm::of(select::<T>(leads, tail, Val::zero())).across_group()
    };
    let reports = places.column_reports(group_count());
    reports.store_norm(work, norm);

    let weight = norm.scale.divide(tail);
    let (mut from, mut held) = (zero, first_lefts);
    loop {
        let share =
            |(term, &left): (Val<usize>, _)| select::<T>(term == terms, x, left).conj() * weight;
        let sum = team_sums(own_terms(from).zip(&held).map(share).collect(), tile.rows);
        work.store_if(reports.own_term(from + id), sum, (id < run) & (from + id <= terms));
        from = (from + run).small();
        if from > terms {
            break;
        }
        held = lefts(work, from);
        barrier();
    }
}

/// Gives every work-item the sums of both values over the work-items of its row.
#[device]
fn add_slices<T: Field>(values: [Val<T>; 2], rows: usize) -> [Val<T>; 2] {
    if rows == local_size() {
        values
    } else {
        let (id, lane) = (local_id(), local_id() % rows);
        // SAFETY: each of them is written in full before the barrier that precedes its reads.
        let (mut partial, mut sums) =
            unsafe { (Shared::<T>::uninit(2 * local_size()), Shared::<T>::uninit(2 * rows)) };
        partial[2 * id - lane] = values[0];
        partial[2 * id - lane + rows] = values[1];
        let sum = fold(&mut partial, 2 * local_size(), 2 * rows);
        sums.store_if(id, sum, id < 2 * rows);
        barrier();
        [sums[lane], sums[lane + rows]]
    }
}
