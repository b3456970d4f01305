//! Cholesky's factorisation of a block that one work-group holds in its registers.
//!
//! A square of work-items shares the block cyclically, so all stay busy as it shrinks. A step takes one barrier.
//! Little else is left on the way from one pivot to the next:
//!
//! - The square roots wait until the end. Until then the block holds `L D`, of `A = L D L^H`.
//! - Rows and columns are first scaled by powers of two that bring the diagonal near 1, so a plain reciprocal will do.
//! - The columns that are not needed next get a step's terms while the next step waits for its reciprocal.

use crate::kernel::footprint::shared_bytes;
use crate::kernel::*;
use crate::linalg::BlasScalar;
use crate::linalg::blocking::Blocking;
use crate::linalg::groups::{halvings, no_room};
use crate::linalg::scaling::{Scale, bias};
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

    /// Multiplies each entry by the factor of its row and that of its column.
    #[device]
    fn scale(&mut self, of_rows: &Shared<T::Real>, of_cols: &Shared<T::Real>) {
        #[unroll]
        for i in 0..self.grid.each {
            #[unroll]
            for j in 0..=i {
                let (row, col) = (self.row + i * self.grid.side, self.col + j * self.grid.side);
                self.entries[i][j] = self.entries[i][j].scale(of_rows[row]).scale(of_cols[col]);
            }
        }
    }

    /// Writes the real parts of the diagonal.
    #[device]
    fn put_diagonal(&self, to: &mut Shared<T::Real>) {
        #[unroll]
        for i in 0..self.grid.each {
            to.store_if(
                i * self.grid.side + self.row,
                self.entries[i][i].real(),
                self.row == self.col,
            );
        }
    }

    /// Subtracts terms from the work-item's column `j`, if that is `wanted`.
    fn subtract(&mut self, terms: &Terms<T>, j: usize, wanted: Val<bool>) {
        for i in j..self.grid.each {
            let old = self.entries[i][j];
            self.entries[i][j] = select(wanted, (-terms.left[i]).mul_add(terms.right[j], old), old);
        }
    }

    fn subtract_after(&mut self, terms: &Terms<T>, block: usize) {
        (block + 1..self.grid.each).for_each(|j| self.subtract(terms, j, true.into()));
    }

    /// Eliminates the first `count` columns of one `block`, each of which passes through `columns`.
    #[device]
    fn eliminate(&mut self, columns: &mut Shared<T>, block: usize, count: Val<usize>) {
        let Grid { side, each } = *self.grid;
        let mut pending =
            Terms { left: vec![Val::<T>::zero(); each], right: vec![Val::<T>::zero(); each] };
        for within in 0..count {
            let start = (within + block * side) % 2 * (side * each);
            #[unroll]
            for i in block..each {
                columns.store_if(
                    start + i * side + self.row,
                    self.entries[i][block],
                    self.col == within,
                );
            }
            barrier();
            let pivot = columns[start + block * side + within].real();
            let read = |at: Val<usize>| {
                (0..each).map(|i| columns[start + i.max(block) * side + at]).collect::<Vec<_>>()
            };
            let (left, right) = (read(self.row), read(self.col));
            self.subtract_after(&pending, block);
            pending = Terms {
                left,
                right: right.iter().map(|entry| entry.conj().scale(pivot.recip())).collect(),
            };
            self.subtract(&pending, block, self.col > within);
        }
        self.subtract_after(&pending, block);
    }

    /// Stores all below the diagonal.
    #[device]
    fn store(&self, a: &mut GlobalMatrix<T>) {
        #[unroll]
        for (i, entries) in self.entries.iter().enumerate() {
            #[unroll]
            for (j, entry) in entries.iter().enumerate() {
                let ([row, col], is_inside) = self.place(a, [i, j]);
                a.store_if(row, col, *entry, is_inside & (row != col));
            }
        }
    }
}

/// One column's outer product, in a work-item's rows and columns.
#[derive(State)]
struct Terms<T: Field> {
    left: Vec<Val<T>>,
    right: Vec<Val<T>>,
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
    // SAFETY: a step writes its column from the diagonal's block down, and the others are written whole.
    let (mut columns, [mut pivots, mut scales]) = unsafe {
        (Shared::<T>::uninit(2 * order), [(); 2].map(|()| Shared::<T::Real>::uninit(order)))
    };
    share.put_diagonal(&mut pivots);
    barrier();
    for col in (local_id()..order).step_by(local_size()) {
        let exponent = (Scale::of(pivots[col]).exponent + bias::<T::Real>()) / 2;
        scales[col] = Scale { exponent }.recip::<T::Real>();
    }
    barrier();
    share.scale(&scales, &scales);

    #[unroll]
    for block in 0..each {
        share.eliminate(&mut columns, block, a.rows().saturating_sub(block * side).min(side));
    }
    share.put_diagonal(&mut pivots);
    global_barrier();

    let mut failure = Val::<u32>::from(u32::MAX);
    for col in (local_id()..order).step_by(local_size()) {
        let (pivot, back, is_inside) =
            (pivots[col], Scale::of(scales[col]).recip::<T::Real>(), col < a.rows());
        let is_positive = (pivot > Val::zero()) & pivot.is_finite();
        failure = select(is_inside & !is_positive, failure.min(col as u32), failure);
        a.store_if(col, col, Val::from_parts(pivot.sqrt() * back, Val::zero()), is_inside);
        pivots[col] = pivot.sqrt().recip();
        scales[col] = back;
    }
    let failure = collective::reduce(failure, |a, b| a.min(b));
    if local_id() == 0 && failure != u32::MAX && info[(0usize, group_id())] == 0 {
        info[(0usize, group_id())] = (first as u32 + failure + 1) as i32;
    }
    share.scale(&scales, &pivots);
    share.store(&mut a);
}
