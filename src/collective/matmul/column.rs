//! One value for each row of a tile.

use std::sync::Arc;

use super::distribution::Distribution;
use super::tile::{clamped, require_alike};
use super::{MainLoop, MatmulScalar, Tile};
use crate::kernel::{Index, scratch};
use crate::prelude::*;

/// One value for each row of a [`Tile`], such as the rows' sums.
#[derive(Clone, State)]
pub struct Column<T: Number> {
    distribution: Const<Arc<Distribution>>,
    /// Each work-item has the values of all the rows of which it holds a part.
    values: Vec<Val<T>>,
}

impl<T: Number> Column<T> {
    /// A column with `value` in every row.
    #[track_caller]
    pub fn filled<I: MatmulScalar>(main_loop: &MainLoop<I>, value: impl Into<Val<T>>) -> Self {
        let distribution = main_loop.distribution();
        let values = vec![value.into(); distribution.rows().len()];
        Self { distribution: Const(distribution), values }
    }

    /// What `change` makes of each value and its row.
    pub fn map<U: Number>(&self, change: impl Fn(Val<T>, Val<usize>) -> Val<U>) -> Column<U> {
        let values = self.placed().map(|(row, value)| change(value, row)).collect();
        Column { distribution: self.distribution.clone(), values }
    }

    /// What `combine` makes of the values in each row of two columns.
    #[track_caller]
    pub fn zip<U: Number, V: Number>(
        &self,
        other: &Column<U>,
        combine: impl Fn(Val<T>, Val<U>) -> Val<V>,
    ) -> Column<V> {
        require_alike(&self.distribution, &other.distribution);
        let values = self.values.iter().zip(&other.values).map(|(&a, &b)| combine(a, b)).collect();
        Column { distribution: self.distribution.clone(), values }
    }

    /// The tile that has this in every column. It takes no work to make.
    pub fn broadcast(&self) -> Tile<T> {
        let entries = self.distribution.row_of_each().into_iter().map(|row| self.values[row]);
        Tile { distribution: self.distribution.clone(), entries: entries.collect() }
    }

    /// Stores it in `matrix` from this row and column down, as far as the matrix reaches.
    #[track_caller]
    pub fn store(&self, matrix: &mut GlobalMatrix<T>, row: impl Index, col: impl Index) {
        let [top, col] = clamped(matrix, row, col);
        let stores = self.distribution.first()[1].below(1usize) & col.below(matrix.cols());
        for (row, value) in self.placed() {
            matrix.store_if(top + row, col, value, stores & (top + row).below(matrix.rows()));
        }
    }

    fn placed(&self) -> impl Iterator<Item = (Val<usize>, Val<T>)> {
        let [first, _] = self.distribution.first();
        self.distribution.rows().into_iter().map(move |row| first + row).zip(self.values.clone())
    }

    /// Combines what each work-item has made of its own part of its rows.
    pub(super) fn of_parts(
        distribution: &Arc<Distribution>,
        mut values: Vec<Val<T>>,
        combine: &(impl Fn(Val<T>, Val<T>) -> Val<T> + Sync),
    ) -> Self {
        let [in_sub_group, beyond] = bits(distribution);
        for &mask in &in_sub_group {
            for value in &mut values {
                *value = combine(*value, sub_group::shuffle_xor(*value, mask));
            }
        }
        let mut column = Self { distribution: Const(distribution.clone()), values };
        if !beyond.is_empty() {
            column.combine_sub_groups(in_sub_group.iter().sum(), &beyond, combine);
        }
        column
    }

    /// The first of each sub-group's work-items in a row writes its value. Then one work-item combines them.
    #[device]
    fn combine_sub_groups(
        &mut self,
        lanes_in_row: usize,
        beyond: &[usize],
        combine: &(impl Fn(Val<T>, Val<T>) -> Val<T> + Sync),
    ) {
        let (height, count) = (self.distribution.shape[0], 1usize << beyond.len());
        let place = beyond
            .iter()
            .rev()
            .fold(Val::<usize>::zero(), |high, &mask| high * 2 + local_id() / mask % 2);
        scratch::claim();
        // SAFETY: each place of each row is written before the barrier.
        let mut parts = unsafe { shared_parts::<T>(&self.distribution) };
        #[unroll]
        for (row, value) in self.placed() {
            parts.store_if(place * height + row, value, local_id() & lanes_in_row == 0);
        }
        barrier();
        for row in (local_id()..height).step_by(local_size()) {
            let mut total = parts[row];
            for place in 1..count {
                total = combine(total, parts[place * height + row]);
            }
            parts[row] = total;
        }
        barrier();
        self.values = self.placed().map(|(row, _)| parts.load_or_zero(row, true)).collect();
    }
}

/// The bits in which the work-items of a row differ: within a sub-group, and beyond it.
fn bits(distribution: &Distribution) -> [Vec<usize>; 2] {
    distribution.bits_within_a_row().into_iter().partition(|&mask| mask < sub_group::size()).into()
}

/// The array in which the sub-groups that share a row combine their parts of it.
///
/// # Safety
///
/// It must be written before it is read.
pub(super) unsafe fn shared_parts<T: Number>(distribution: &Distribution) -> Shared<T> {
    let [_, beyond] = bits(distribution);
    // SAFETY: passed on to the caller.
    unsafe { scratch::array("parts of rows", distribution.shape[0] << beyond.len()) }
}
