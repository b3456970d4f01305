//! Cholesky's factorisation of a diagonal block that one work-group holds in its registers, perhaps with some of the
//! rows below it.
//!
//! A square of work-items shares the block cyclically, so all stay busy as it shrinks. A step takes one barrier, and
//! little else is on the way from one pivot to the next:
//!
//! - The square roots wait until the end. Until then the block holds `L D`, of `A = L D L^H`.
//! - Rows and columns are first scaled by powers of two that bring the diagonal near 1, so a plain reciprocal will do.

use crate::kernel::footprint::{any_matrix, shared_bytes};
use crate::kernel::*;
use crate::linalg::BlasScalar;
use crate::linalg::blocking::Blocking;
use crate::linalg::groups::{halvings, no_room};
use crate::linalg::scaling::{Scale, bias};
use crate::{Device, DeviceKind, MatrixMut, Queue, Result, collective};

/// A matrix of up to this order gets a smaller work-group, since it may be one of a large batch.
const SMALL: Grid = Grid { side: 8, each: 4, below: 0 };

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Grid {
    /// The work-items along a side.
    side: usize,
    /// The rows, and the columns, of the diagonal block in which each has entries.
    each: usize,
    /// The rows below it in which each has.
    below: usize,
}

impl Grid {
    pub fn for_order<T: BlasScalar>(device: &Device, order: usize) -> Result<Self> {
        let [side, each, below] = Blocking::of::<T>(device.info()).diagonal;
        let is_small = order <= SMALL.order() && device.info().kind != DeviceKind::Cpu;
        let wanted = if is_small { SMALL } else { Self { side, each, below } };
        // SAFETY: the code is only measured.
        let measured = |grid| unsafe {
            factor_in_registers::<T>(&mut any_matrix(), Val::zero(), &mut any_matrix(), grid)
        };
        let mut grids = halvings(wanted.side).map(|side| Self { side, ..wanted });
        grids
            .find(|&it| shared_bytes(device, [it.side; 2], it, measured).is_some())
            .ok_or_else(|| no_room::<T>(device))
    }

    pub fn order(self) -> usize {
        self.side * self.each
    }

    /// The work-groups of [`factor_below`] for so many rows below a block, if it can have any.
    pub fn groups_below(self, rows: usize) -> Option<usize> {
        (self.below > 0).then(|| rows.div_ceil(self.side * self.below))
    }
}

/// Factors each block along the diagonal of the square `a` by itself. Its first column is column `first` of the whole
/// matrix. Only the last block sets `info`.
pub(super) fn factor_diagonal<T: BlasScalar>(
    queue: &Queue,
    grid: Grid,
    mut a: MatrixMut<'_, T>,
    first: usize,
    info: &mut MatrixMut<'_, i32>,
) -> Result<()> {
    assert!(a.rows() == a.cols() && info.cols() == a.batch());
    let range = NdRange::groups([a.batch(), a.rows().div_ceil(grid.order())], [grid.side; 2]);
    // SAFETY: the sizes have just been checked.
    unsafe { cholesky_panel(queue, range, &mut a, first, info, Grid { below: 0, ..grid }) }
        .map(drop)
}

/// Sets `info` and the rows below the diagonal block of a panel. Every work-group factors that block for itself, so
/// none may overwrite it.
pub(super) fn factor_below<T: BlasScalar>(
    queue: &Queue,
    grid: Grid,
    mut panel: MatrixMut<'_, T>,
    first: usize,
    info: &mut MatrixMut<'_, i32>,
) -> Result<()> {
    assert!([grid.order(), panel.rows()].contains(&panel.cols()) && info.cols() == panel.batch());
    let groups = grid.groups_below(panel.rows() - panel.cols()).unwrap_or(0);
    let range = NdRange::groups([panel.batch(), groups], [grid.side; 2]);
    // SAFETY: the sizes have just been checked.
    unsafe { cholesky_panel(queue, range, &mut panel, first, info, grid) }.map(drop)
}

/// # Safety
///
/// The launch must be that of [`factor_diagonal`] or [`factor_below`].
#[kernel]
unsafe fn cholesky_panel<T: Field>(
    a: &mut GlobalMatrix<T>,
    first: Val<usize>,
    info: &mut GlobalMatrix<i32>,
    grid: Const<Grid>,
) {
    // SAFETY: passed on to the caller.
    unsafe { factor_in_registers(a, first, info, *grid) }
}

/// A work-item's entries.
#[derive(State)]
struct Share<T: Field> {
    /// `[i][j]`, for `j <= i`, is in row `i * side + row` and column `j * side + col` of the work-group's part.
    entries: Vec<Vec<Val<T>>>,
    row: Val<usize>,
    col: Val<usize>,
    /// The first row and column of the diagonal block.
    corner: Val<usize>,
    grid: Const<Grid>,
}

impl<T: Field> Share<T> {
    #[device]
    fn load(a: &GlobalMatrix<T>, corner: Val<usize>, grid: Grid) -> Self {
        let ([x, y], by_columns) = (local_ids(), a.strides()[0] == 1);
        let (row, col) = (select(by_columns, x, y), select(by_columns, y, x));
        let share = Self { entries: Vec::new(), row, col, corner, grid: Const(grid) };
        let load = |i: usize, j: usize| {
            let ([row, col], is_inside) = share.place(a, [i, j]);
            a.load_or_zero(row, col, is_inside)
        };
        let row = |i: usize| (0..grid.each.min(i + 1)).map(|j| load(i, j)).collect();
        Self { entries: (0..grid.each + grid.below).map(row).collect(), ..share }
    }

    #[device]
    fn place(&self, a: &GlobalMatrix<T>, [i, j]: [usize; 2]) -> ([Val<usize>; 2], Val<bool>) {
        let (Grid { side, each, below }, [_, group]) = (*self.grid, group_ids());
        let top = select::<usize>(i < each, self.corner, group * (side * below));
        let (row, col) =
            ((top + self.row + i * side).small(), (self.corner + self.col + j * side).small());
        ([row, col], (col <= row) & (row < a.rows()))
    }

    /// Multiplies each entry by the factor of its column and, in the diagonal block, by that of its row.
    #[device]
    fn scale(&mut self, of_rows: &Shared<T::Real>, of_cols: &Shared<T::Real>) {
        let Grid { side, each, below } = *self.grid;
        #[unroll]
        for i in 0..each + below {
            let of_row = if i < each { of_rows[self.row + i * side] } else { <T::Real>::lit(1.0) };
            #[unroll]
            for j in 0..each.min(i + 1) {
                self.entries[i][j] =
                    self.entries[i][j].scale(of_row).scale(of_cols[self.col + j * side]);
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

    /// Eliminates the first `count` columns of one `block`, each of which passes through `columns`.
    #[device]
    fn eliminate(&mut self, columns: &mut Shared<T>, block: usize, count: Val<usize>) {
        let (Grid { side, each, .. }, rows) = (*self.grid, self.entries.len());
        for within in 0..count {
            let start = (within + block * side) % 2 * (side * rows);
            #[unroll]
            for i in block..rows {
                columns.store_if(
                    start + i * side + self.row,
                    self.entries[i][block],
                    self.col == within,
                );
            }
            barrier();
            let reciprocal = columns[start + block * side + within].real().recip();
            #[unroll]
            for j in block..each {
                let right = columns[start + j * side + self.col].conj().scale(reciprocal);
                #[unroll]
                for i in j..rows {
                    let old = self.entries[i][j];
                    let new = (-columns[start + i * side + self.row]).mul_add(right, old);
                    self.entries[i][j] = select((self.col > within) | (j > block), new, old);
                }
            }
        }
    }

    /// Stores the rows below the block if it has any, and otherwise the block below its diagonal.
    #[device]
    fn store(&self, a: &mut GlobalMatrix<T>) {
        let skipped = self.grid.each * self.grid.below.min(1);
        #[unroll]
        for (i, entries) in self.entries.iter().enumerate().skip(skipped) {
            #[unroll]
            for (j, entry) in entries.iter().enumerate() {
                let ([row, col], is_inside) = self.place(a, [i, j]);
                a.store_if(row, col, *entry, is_inside & (row != col));
            }
        }
    }
}

/// # Safety
///
/// As for [`cholesky_panel`].
#[device]
unsafe fn factor_in_registers<T: Field>(
    a: &mut GlobalMatrix<T>,
    first: Val<usize>,
    info: &mut GlobalMatrix<i32>,
    grid: Grid,
) {
    let (Grid { side, each, below }, order, [member, group]) = (grid, grid.order(), group_ids());
    let (mut a, corner) = (a.member(member), select::<usize>(below == 0, group * order, 0).small());
    let (mut share, count) = (Share::load(&a, corner, grid), a.cols().saturating_sub(corner));
    // SAFETY: a step writes its column from the diagonal's block down, and the others are written whole.
    let (mut columns, [mut pivots, mut scales]) = unsafe {
        (
            Shared::<T>::uninit(2 * side * (each + below)),
            [(); 2].map(|()| Shared::<T::Real>::uninit(order)),
        )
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
        share.eliminate(&mut columns, block, count.saturating_sub(block * side).min(side));
    }
    share.put_diagonal(&mut pivots);
    global_barrier();

    let mut failure = Val::<u32>::from(u32::MAX);
    for col in (local_id()..order).step_by(local_size()) {
        let (pivot, back, at) =
            (pivots[col], Scale::of(scales[col]).recip::<T::Real>(), corner + col);
        let is_positive = (pivot > Val::zero()) & pivot.is_finite();
        failure = select((col < count) & !is_positive, failure.min(at as u32), failure);
        a.store_if(
            at,
            at,
            Val::from_parts(pivot.sqrt() * back, Val::zero()),
            (col < count) & (below == 0),
        );
        pivots[col] = pivot.sqrt().recip();
        scales[col] = back;
    }
    let failure = collective::reduce(failure, |a, b| a.min(b));
    let reports = (local_id() == 0) & (group + 1 == group_counts::<2>()[1]);
    if reports && failure != u32::MAX && info[(0usize, member)] == 0 {
        info[(0usize, member)] = (first as u32 + failure + 1) as i32;
    }
    share.scale(&scales, &pivots);
    share.store(&mut a);
}
