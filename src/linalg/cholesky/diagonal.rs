//! Cholesky's factorisation of a block that one work-group holds in its registers.
//!
//! A square of work-items shares the block cyclically, so all stay busy as it shrinks. A step takes one barrier.
//! The square roots wait until the end: until then the block holds `L D`, of `A = L D L^H`.

use crate::kernel::footprint::shared_bytes;
use crate::kernel::*;
use crate::linalg::BlasScalar;
use crate::linalg::blocking::Blocking;
use crate::linalg::groups::{halvings, no_room};
use crate::linalg::scaling::Reciprocal;
use crate::{Device, DeviceKind, MatrixMut, Queue, Result, collective};

/// A matrix of up to this order gets a smaller work-group, since it may be one of a large batch.
const SMALL: Grid = Grid { side: 8, each: 4 };

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Grid {
    /// The work-items along a side.
    side: usize,
    /// The rows, and the columns, in which each has entries.
    each: usize,
}

impl Grid {
    pub fn for_order<T: BlasScalar>(device: &Device, order: usize) -> Result<Self> {
        let [side, each] = Blocking::of::<T>(device.info()).diagonal;
        let is_small = order <= SMALL.order() && device.info().kind != DeviceKind::Cpu;
        let wanted = if is_small { SMALL } else { Self { side, each } };
        // SAFETY: the code is only measured.
        let measured = |grid| unsafe {
            let (mut a, mut info) = (footprint::any_matrix::<T>(), footprint::any_matrix());
            factor_in_registers(&mut a, Val::zero(), &mut info, grid);
        };
        let mut grids = halvings(wanted.side).map(|side| Self { side, ..wanted });
        grids
            .find(|&it| shared_bytes(device, [it.side; 2], it, measured).is_some())
            .ok_or_else(|| no_room::<T>(device))
    }

    pub fn order(self) -> usize {
        self.side * self.each
    }
}

/// Factors the lower triangle of `a`, whose first column is column `first` of the whole matrix.
pub(super) fn factor_diagonal<T: BlasScalar>(
    queue: &Queue,
    grid: Grid,
    mut a: MatrixMut<'_, T>,
    first: usize,
    info: &mut MatrixMut<'_, i32>,
) -> Result<()> {
    assert!(a.rows() == a.cols() && a.rows() <= grid.order() && info.cols() == a.batch());
    let range = NdRange::groups([a.batch(), 1], [grid.side; 2]);
    // SAFETY: the sizes have just been checked.
    unsafe { cholesky_block(queue, range, &mut a, first, info, grid) }.map(drop)
}

/// # Safety
///
/// `a` is square and within the grid's order, and `info` has a column for each of its members.
#[kernel]
unsafe fn cholesky_block<T: Field>(
    a: &mut GlobalMatrix<T>,
    first: Val<usize>,
    info: &mut GlobalMatrix<i32>,
    grid: Const<Grid>,
) {
    // SAFETY: passed on to the caller.
    unsafe { factor_in_registers(a, first, info, *grid) }
}

/// A work-item's entries of the lower triangle.
#[derive(State)]
struct Share<T: Field> {
    /// `[i][j]`, for `j <= i`, is in row `i * side + row` and column `j * side + col`.
    entries: Vec<Vec<Val<T>>>,
    row: Val<usize>,
    col: Val<usize>,
    grid: Const<Grid>,
}

impl<T: Field> Share<T> {
    #[device]
    fn load(a: &GlobalMatrix<T>, grid: Grid) -> Self {
        let ([x, y], by_columns) = (local_ids(), a.strides()[0] == 1);
        let (row, col) = (select(by_columns, x, y), select(by_columns, y, x));
        let share = Self { entries: Vec::new(), row, col, grid: Const(grid) };
        let load = |i: usize, j: usize| {
            let ([row, col], is_inside) = share.place(a, [i, j]);
            a.load_or_zero(row, col, is_inside)
        };
        let entries = (0..grid.each).map(|i| (0..=i).map(|j| load(i, j)).collect()).collect();
        Self { entries, ..share }
    }

    #[device]
    fn place(&self, a: &GlobalMatrix<T>, [i, j]: [usize; 2]) -> ([Val<usize>; 2], Val<bool>) {
        let (row, col) = (self.row + i * self.grid.side, self.col + j * self.grid.side);
        ([row, col], (col <= row) & (row < a.rows()))
    }

    /// Subtracts from the later columns the terms of column `within` of `block`, which is in `shared` from `start`.
    #[device]
    fn eliminate(
        &mut self,
        shared: &Shared<T>,
        start: Val<usize>,
        block: usize,
        within: Val<usize>,
    ) {
        let entry = |i: usize, at: Val<usize>| shared[start + i * self.grid.side + at];
        let pivot = Reciprocal::<T::Real>::of(entry(block, within).real());
        let left: Vec<_> = (block..self.grid.each).map(|i| entry(i, self.row)).collect();
        let right: Vec<_> = (block..self.grid.each).map(|j| entry(j, self.col).conj()).collect();
        #[unroll]
        for (j, right) in (block..).zip(right) {
            let right = right.scale(pivot.fraction).scale(pivot.power);
            let is_later = (self.col > within) | (j > block);
            #[unroll]
            for i in j..self.grid.each {
                let old = self.entries[i][j];
                self.entries[i][j] = select(is_later, (-left[i - block]).mul_add(right, old), old);
            }
        }
    }

    /// Stores each column over its root, given the roots' reciprocals.
    #[device]
    fn store(&self, a: &mut GlobalMatrix<T>, reciprocals: &Shared<T::Real>) {
        #[unroll]
        for (i, entries) in self.entries.iter().enumerate() {
            #[unroll]
            for (j, entry) in entries.iter().enumerate() {
                let ([row, col], is_inside) = self.place(a, [i, j]);
                a.store_if(row, col, entry.scale(reciprocals[col]), is_inside & (row != col));
            }
        }
    }
}

/// # Safety
///
/// As for [`cholesky_block`].
#[device]
unsafe fn factor_in_registers<T: Field>(
    a: &mut GlobalMatrix<T>,
    first: Val<usize>,
    info: &mut GlobalMatrix<i32>,
    grid: Grid,
) {
    let (Grid { side, each }, order, mut a) = (grid, grid.order(), a.member(group_id()));
    let mut share = Share::load(&a, grid);
    // SAFETY: a step writes its column from the diagonal's block down, and the pivots are all written after them.
    let (mut columns, mut pivots) =
        unsafe { (Shared::<T>::uninit(2 * order), Shared::<T::Real>::uninit(order)) };
    #[unroll]
    for block in 0..each {
        for within in 0..a.rows().saturating_sub(block * side).min(side) {
            let start = (within + block * side) % 2 * order;
            #[unroll]
            for i in block..each {
                columns.store_if(
                    start + i * side + share.row,
                    share.entries[i][block],
                    share.col == within,
                );
            }
            barrier();
            share.eliminate(&columns, start, block, within);
        }
        pivots.store_if(
            block * side + share.row,
            share.entries[block][block].real(),
            share.row == share.col,
        );
    }
    global_barrier();

    let mut failure = Val::<u32>::from(u32::MAX);
    for col in (local_id()..order).step_by(local_size()) {
        let (pivot, is_inside) = (pivots[col], col < a.rows());
        let is_positive = (pivot > Val::zero()) & pivot.is_finite();
        failure = select(is_inside & !is_positive, failure.min(col as u32), failure);
        a.store_if(col, col, Val::from_parts(pivot.sqrt(), Val::zero()), is_inside);
        pivots[col] = pivot.sqrt().recip();
    }
    let failure = collective::reduce(failure, |a, b| a.min(b));
    if local_id() == 0 && failure != u32::MAX && info[(0usize, group_id())] == 0 {
        info[(0usize, group_id())] = (first as u32 + failure + 1) as i32;
    }
    share.store(&mut a, &pivots);
}
