//! A tile's two products with the tail, for which each entry is read once.
//!
//! A sub-group's lanes lie down the columns, and each sub-group takes its own columns. So a column's sum is made within
//! one sub-group, and the rows' sums wait in registers until a run of rows is done.

use super::step::{Member, Step, Vectors};
use crate::kernel::*;
use crate::linalg::sums::lane_sums;

/// A work-item's rows of one run.
struct Rows<T: Field> {
    /// Each row, and whether it is in the tile and the trailing matrix.
    rows: Vec<(Val<usize>, Val<bool>)>,
    /// The tail's entries.
    x: Vec<Val<T>>,
}

impl<T: Field> Rows<T> {
    /// The run from place `first` on.
    #[device]
    fn new(own: &Member<T>, step: &Step, x: &Shared<T>, first: Val<usize>) -> Self {
        let entry = |i: usize| {
            let place = first + sub_group::lane() + i * sub_group::size();
            let row = (step.tile.top + place).small();
            let exists = (place < step.tile.height) & (row > step.col) & (row < own.a.rows());
            ((row, exists), x.load_or_zero(place, exists))
        };
        let (rows, x) = (0..step.shape.patch[0]).map(entry).unzip();
        Self { rows, x }
    }

    /// The rows of a column, where `wanted` holds of them.
    fn load(
        &self,
        from: &GlobalMatrix<T>,
        col: Val<usize>,
        wanted: impl Fn(Val<usize>) -> Val<bool>,
    ) -> Vec<Val<T>> {
        self.rows
            .iter()
            .map(|&(row, exists)| from.load_or_zero(row, col, exists & wanted(row)))
            .collect()
    }

    /// `sum + column^H x`.
    fn add_dot(&self, sum: Val<T>, column: &[Val<T>]) -> Val<T> {
        column.iter().zip(&self.x).fold(sum, |sum, (entry, &x)| entry.conj().mul_add(x, sum))
    }
}

/// Adds up each value over the sub-group, and gives a work-item its sums: each with its number, and whether it has one.
#[device]
fn deal_sums<T: Field>(values: Vec<Val<T>>) -> Vec<(Val<usize>, Val<T>, Val<bool>)> {
    let (count, lanes) = (values.len(), sub_group::size());
    let numbered =
        |(i, sum): (usize, Val<T>)| (sub_group::lane() + i * lanes, sum, sub_group::lane() < count);
    lane_sums(values, lanes).into_iter().enumerate().map(numbered).collect()
}

/// Adds the products of the entries below the diagonal to `y`, and has a tile on it report those of the terms. It is a
/// barrier.
///
/// # Safety
///
/// As for `take_steps`.
#[device]
pub(super) unsafe fn multiply<T: Field>(
    own: &mut Member<T>,
    step: &Step,
    vectors: &mut Vectors<T>,
) {
    let (tile, [each, width], zero) = (step.tile, step.shape.patch, Val::<T>::zero());
    let (run, slices) = (each * sub_group::size(), local_size() / sub_group::size());
    if tile.is_diagonal {
        multiply_terms(own, step, &vectors.x);
    }
    // SAFETY: each run writes all of it before its barrier.
    let mut partial = unsafe { Shared::<T>::uninit(slices * run) };
    let runs = tile.height.min(own.a.rows() - tile.top).div_ceil(run);
    for turn in 0..runs {
        // Every other step goes backwards, starting with what is still in the cache.
        let first = (select::<usize>(step.col % 2 == 0, turn, runs - 1 - turn) * run).small();
        let (rows, mut sums) = (Rows::new(own, step, &vectors.x, first), vec![zero; each]);
        let end = select::<usize>(tile.is_diagonal, tile.height.min(first + run), tile.height);
        for start in (sub_group::id() * width..end).step_by(slices * width) {
            let load = |i: usize| {
                let col = (tile.left + start + i).small();
                rows.load(&own.a, col, |row| (col > step.col) & (col < row))
            };
            let columns: Vec<_> = (0..width).map(load).collect();
            #[unroll]
            for (i, column) in columns.iter().enumerate() {
                let x = vectors.x[tile.second + start + i];
                sums = sums.iter().zip(column).map(|(&sum, entry)| entry.mul_add(x, sum)).collect();
            }
            #[unroll]
            for (i, dot, exists) in
                deal_sums(columns.iter().map(|it| rows.add_dot(zero, it)).collect())
            {
                let place = tile.second + start + i;
                let sum = vectors.y.load_or_zero(place, exists) + dot;
                vectors.y.store_if(place, sum, exists);
            }
        }

        #[unroll]
        for (i, sum) in sums.iter().enumerate() {
            partial[sub_group::id() * run + sub_group::lane() + i * sub_group::size()] = *sum;
        }
        barrier();
        for within in (local_id()..(tile.height - first).min(run)).step_by(local_size()) {
            vectors.y[first + within] +=
                (0..slices).map(|slice| partial[slice * run + within]).sum::<Val<T>>();
        }
        barrier();
    }
}

/// Reports the band's share of `V^H tail` and `W^H tail`.
#[device]
fn multiply_terms<T: Field>(own: &mut Member<T>, step: &Step, x: &Shared<T>) {
    let ([each, width], panel) = (step.shape.patch, step.shape.panel);
    let slices = local_size() / sub_group::size();
    for start in (sub_group::id() * width..2 * panel).step_by(slices * width) {
        if start % panel < step.number {
            let mut dots = vec![Val::<T>::zero(); width];
            for first in (0..step.tile.height).step_by(each * sub_group::size()) {
                let rows = Rows::new(own, step, x, first);
                let load = |i: usize| {
                    rows.load(&own.terms, start + i, |_| start % panel + i < step.number)
                };
                let columns: Vec<_> = (0..width).map(load).collect();
                dots = dots
                    .iter()
                    .zip(&columns)
                    .map(|(&dot, column)| rows.add_dot(dot, column))
                    .collect();
            }
            #[unroll]
            for (i, dot, exists) in deal_sums(dots) {
                own.reports.store_if(start + i, step.written[1] + group_id(), dot, exists);
            }
        }
    }
}
