//! The half-step of a column, which reads the trailing matrix once for both of the step's products.
//!
//! It makes the reflector `v` of the column that `finish` left. Then for each column `j` after it:
//!
//! 1. `y[j] = tau (A[:, j]^H v - R[j, :] L^H v)`;
//! 2. `r[j] = conj(A[top, j]) - R[j, :] L[top, :]^H - y[j]`, the conjugate of the pivot row's entry;
//! 3. `z += A[:, j] r[j]` and `q += R[j, :]^H r[j]`, unless `j` is the first.
//!
//! The row's reflector is a multiple of `r` after its leading 1, so `z` and `q` are all that its
//! product with the matrix needs. They are of the order of `|A|^2`, so a work-group keeps its share
//! divided by the largest power of two that it has seen in `r`.

use super::workspace::{Map, Places};
use crate::Device;
use crate::collective::CACHE_LINE_BYTES;
use crate::kernel::footprint::{any_buffer, any_matrix, shared_bytes};
use crate::kernel::*;
use crate::linalg::householder::Reflector;
use crate::linalg::scaling::{Scale, ScaledNorm};
use crate::linalg::sums::team_sums;

/// The part of the matrix that a work-item has in registers at one time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct SweepTile {
    /// They lie a work-group's size apart.
    pub rows: usize,
    /// A power of two.
    pub cols: usize,
    /// Whether the work-group's tiles cover whole columns. If not, a column is read a second time,
    /// from whatever cache holds it, and `v` and `z` stay in memory.
    pub resident: bool,
    /// Whether the next block waits in the cache, since the registers have no room for it.
    pub prefetches: bool,
}

/// Where a half-step is.
#[derive(Clone, Copy, Debug, Default, Argument)]
pub(super) struct Position {
    /// The first row of the column that is reflected or prepared.
    pub top: usize,
    /// The first column that the row's reflector acts on.
    pub first: usize,
    /// The terms so far.
    pub terms: usize,
    /// The work-groups of the previous launch.
    pub reports: usize,
}

/// A work-item's rows of some columns.
type Tile<T> = Vec<Vec<Val<T>>>;

/// A work-item's view of a run of rows: `tile.rows` times the work-group's size, from `top` on.
struct Rows {
    /// Each row, and whether the matrix has it.
    rows: Vec<(Val<usize>, Val<bool>)>,
}

impl Rows {
    #[device]
    fn new(top: Val<usize>, end: Val<usize>, tile: SweepTile) -> Self {
        let rows = (0..tile.rows).map(|i| top + local_id() + i * local_size());
        Self { rows: rows.map(|row| (row, row < end)).collect() }
    }

    fn load<T: Field>(
        &self,
        from: &Global<T>,
        start: Val<usize>,
        wanted: impl Into<Val<bool>> + Copy,
    ) -> Vec<Val<T>> {
        self.rows
            .iter()
            .map(|&(row, inside)| from.load_or_zero(start + row, inside & wanted))
            .collect()
    }

    fn store<T: Field>(&self, to: &mut Global<T>, start: Val<usize>, values: &[Val<T>]) {
        for (&(row, inside), &value) in self.rows.iter().zip(values) {
            to.store_if(start + row, value, inside);
        }
    }

    fn tile<T: Field>(&self, a: &GlobalMatrix<T>, cols: &[Val<usize>]) -> Tile<T> {
        cols.iter().map(|&col| self.load(a.elements(), a.position(0usize, col), true)).collect()
    }

    /// These rows of `v`, from the same rows of the column.
    #[device]
    fn reflect<T: Field>(
        &self,
        column: &[Val<T>],
        reflector: &Reflector<T>,
        top: Val<usize>,
    ) -> Vec<Val<T>> {
        let entry = |(&(row, _), &x): (&(Val<usize>, _), _)| {
            select(row == top, T::lit(1.0), reflector.entry(x))
        };
        self.rows.iter().zip(column).map(entry).collect()
    }
}

/// `sums + tile^H v`.
fn add_dots<T: Field>(sums: &[Val<T>], tile: &Tile<T>, v: &[Val<T>]) -> Vec<Val<T>> {
    let dot = |(&sum, column): (&Val<T>, &Vec<Val<T>>)| {
        column.iter().zip(v).fold(sum, |sum, (a, &v)| a.conj().mul_add(v, sum))
    };
    sums.iter().zip(tile).map(dot).collect()
}

/// `z * ratio + tile * weights`.
fn add_columns<T: Field>(
    z: &[Val<T>],
    ratio: Val<T::Real>,
    tile: &Tile<T>,
    weights: &[Val<T>],
) -> Vec<Val<T>> {
    let row = |(i, z): (usize, &Val<T>)| {
        tile.iter().zip(weights).fold(z.scale(ratio), |z, (column, &w)| column[i].mul_add(w, z))
    };
    z.iter().enumerate().map(row).collect()
}

/// Runs as `[groups, batch]` work-groups.
///
/// # Safety
///
/// `a` is column-major, `work` and `map` are for it, and `finish` has just prepared the column at
/// `at.top`. There are more terms in `map`, and more work-items in a group, than `at.terms`. `map`
/// has room for every group, and each has a block of `tile.cols` columns if there are any. A
/// resident tile covers the rows from `at.top` on.
#[kernel]
pub(super) unsafe fn sweep<T: Field>(
    a: &GlobalMatrix<T>,
    work: &mut Global<T>,
    map: &Traced<Map>,
    at: &Traced<Position>,
    tile: Const<SweepTile>,
) {
    // SAFETY: the caller's promise.
    unsafe { sweep_columns(a, work, map, at, *tile) }
}

/// Whether the device has room for a work-group of [`sweep`].
pub(super) fn fits<T: Field>(device: &Device, group_size: usize, tile: SweepTile) -> bool {
    let code = |tile| {
        let (map, at) = (Map::default().trace(false), Position::default().trace(false));
        // SAFETY: the code is only measured.
        unsafe { sweep_columns::<T>(&any_matrix(), &mut any_buffer(), &map, &at, tile) }
    };
    shared_bytes(device, [group_size, 1], tile, code).is_some()
}

/// # Safety
///
/// As for [`sweep`].
#[device]
unsafe fn sweep_columns<T: Field>(
    a: &GlobalMatrix<T>,
    work: &mut Global<T>,
    map: &Traced<Map>,
    at: &Traced<Position>,
    tile: SweepTile,
) {
    let (id, [group, member]) = (local_id(), group_ids());
    let (a, places) = (&a.member(member), Places::new(map, member));
    let (top, first, terms, zero) = (at.top, at.first, at.terms, Val::<usize>::zero());
    let run = tile.rows * local_size();
    hint_groups_per_unit(1);

    // Work-item `id` looks after term `id`.
    let has_term = id < terms;
    let reports = places.column_reports(at.reports);
    let term_shares = reports.term_shares(work, terms);
    let pivot_term = work.load_or_zero(places.left(top, id), has_term).conj();
    let alpha = work[places.column(top)];
    let own_rows = Rows::new(top, a.rows(), tile);
    let column = own_rows.load(work, places.column(zero), true);

    // Blocks count from the last column, so a work-group keeps its own from step to step. Every
    // other step takes them backwards, starting with those that are still in the cache.
    let count = (a.cols() - first).small();
    let rounds = (count.div_ceil(tile.cols) + group_count() - 1 - group).small() / group_count();
    let block_of = |round: Val<usize>| {
        let turn = select::<usize>(top % 2 == 0, round, rounds.saturating_sub(round + 1));
        ((turn * group_count() + group) * tile.cols).small()
    };
    // A block that sticks out repeats the first column, which has no part in step 3.
    let col_at = |index: Val<usize>| (a.cols() - 1 - index.min(count.saturating_sub(1))).small();
    let cols_of =
        |round: Val<usize>| (0..tile.cols).map(|i| col_at(block_of(round) + i)).collect::<Vec<_>>();
    let own_index = |round: Val<usize>| block_of(round) + id % tile.cols;
    let (gets_y, gets_result) = (id < tile.cols, id < 2 * tile.cols);
    let fetch = |work: &Global<T>, round: Val<usize>| {
        let cols = cols_of(round);
        let right = cols
            .iter()
            .map(|&col| work.load_or_zero(places.right(col, id), has_term & (count > 0)));
        let pivot_entry = a.load_or_zero(top, col_at(own_index(round)), gets_result & !gets_y);
        (own_rows.tile(a, &cols), right.collect::<Vec<_>>(), pivot_entry)
    };
    let prefetch = |round: Val<usize>| {
        let line = CACHE_LINE_BYTES / size_of::<T>();
        cols_of(round).into_iter().for_each(|col| {
            (0..run).step_by(line * local_size()).for_each(|start| {
                let row = (top + start + id * line).small();
                a.elements().prefetch_if(a.position(row, col), (round < rounds) & (row < a.rows()));
            })
        })
    };
    // The first block is on its way while the reflector is made.
    let mut block = fetch(work, zero);

    let reflector = Reflector::<T>::new(alpha, reports.norm(work));
    let term_dot_v = term_shares.sum(work, reflector.scale).mul_add(reflector.factor, pivot_term);
    let v = own_rows.reflect(&column, &reflector, top);
    places.keep(work, terms, &reflector);

    // SAFETY: each round writes all of it before it reads any.
    let mut results = unsafe { Shared::<T>::uninit(2 * tile.cols) };
    let mut norm = ScaledNorm::<T::Real>::zero();
    let mut z = vec![Val::<T>::zero(); tile.rows];
    let mut q = Val::<T>::zero();
    for round in 0..rounds {
        let (cols, (held, right, pivot_entry)) = (cols_of(round), block.clone());
        if tile.prefetches {
            prefetch(round + 1);
        }
        let corrections: Vec<_> = right.iter().map(|&term| -term * term_dot_v).collect();
        let mut dots = add_dots(&corrections, &held, &v);
        if !tile.resident {
            for next in (top + run..a.rows()).step_by(run) {
                let rows = Rows::new(next, a.rows(), tile);
                let v: Vec<_> = rows
                    .load(work, places.column(zero), true)
                    .into_iter()
                    .map(|x| reflector.entry(x))
                    .collect();
                dots = add_dots(&dots, &rows.tile(a, &cols), &v);
            }
        }
        let ys: Vec<_> = dots.iter().map(|&dot| dot * reflector.tau).collect();
        let rs: Vec<_> =
            ys.iter().zip(&right).map(|(&y, term)| -term.mul_add(pivot_term, y)).collect();
        let result = team_sums([ys, rs].concat(), local_size()) + pivot_entry.conj();
        if gets_result {
            let own_col = col_at(own_index(round));
            let place = select::<usize>(gets_y, places.right(own_col, terms), places.row(own_col));
            work.store_if(place, result, own_index(round) < count);
            results[id] = select(own_col == first, Val::zero(), result);
        }
        barrier();

        let r: Vec<_> = (0..tile.cols).map(|i| results[tile.cols + i]).collect();
        let scale = r.iter().map(|&r| Scale::of(r)).fold(norm.scale, Scale::max);
        let ratio = norm.scale.over::<T::Real>(scale);
        let weights: Vec<_> = r.iter().map(|&r| scale.divide(r)).collect();
        norm = ScaledNorm {
            scale,
            squares: weights.iter().fold(norm.squares * ratio * ratio, |sum, w| sum + w.norm_sqr()),
        };
        q = q.scale(ratio);
        #[unroll]
        for i in 0..tile.cols {
            q = select::<T>(has_term, right[i], results[i]).conj().mul_add(weights[i], q);
        }
        z = add_columns(&z, ratio, &held, &weights);
        if !tile.resident {
            for next in (top + run..a.rows()).step_by(run) {
                let rows = Rows::new(next, a.rows(), tile);
                let old = rows.load(work, places.product(zero, group), round > 0);
                rows.store(
                    work,
                    places.product(zero, group),
                    &add_columns(&old, ratio, &rows.tile(a, &cols), &weights),
                );
            }
        }
        if round + 1 < rounds {
            block = fetch(work, round + 1);
        }
    }

    own_rows.store(work, places.product(zero, group), &z);
    let reports = places.row_reports(group_count());
    reports.store_norm(work, norm);
    work.store_if(reports.own_term(id), q, id <= terms);
    #[unroll]
    for (i, &(row, inside)) in own_rows.rows.iter().enumerate() {
        work.store_if(
            places.left(row, terms),
            v[i],
            inside & (group == (group_count() - 1).min(i)),
        );
    }
    if !tile.resident {
        for row in (top + run + global_id()..a.rows()).step_by(global_size()) {
            let entry = reflector.entry(work[places.column(row)]);
            work[places.left(row, terms)] = entry;
        }
    }
}
