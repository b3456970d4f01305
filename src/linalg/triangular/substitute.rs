//! Forward substitution with a triangle that one work-group can take. An upper one is read backwards.
//!
//! The rows are cut into slices, and a work-item has one slice of one right-hand side. In each step one slice is
//! solved, and those after it add its terms to their sums. The triangle and the right-hand sides pass through
//! shared memory a step at a time, so that either layout is read along its lines.

use super::{Diagonal, Triangular};
use crate::collective::vector_len;
use crate::kernel::footprint::shared_bytes;
use crate::kernel::*;
use crate::linalg::BlasScalar;
use crate::linalg::blocking::Blocking;
use crate::linalg::elementwise::serving;
use crate::linalg::groups::{halvings, no_room};
use crate::linalg::scaling::Reciprocal;
use crate::{Device, MatrixMut, Queue, Result, Triangle};

/// Triangles of up to this order get work-groups of their own size, since they come in large batches.
const SMALL_ORDER: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    slices: usize,
    /// Of one slice.
    rows: usize,
    /// The right-hand sides of one work-group.
    lanes: usize,
}

impl Shape {
    pub fn for_order<T: BlasScalar>(device: &Device, order: usize) -> Result<Self> {
        let Blocking { triangle: [slices, rows], right_hand_sides, .. } =
            Blocking::of::<T>(device.info());
        let slices = if order <= SMALL_ORDER { slices.min(SMALL_ORDER / rows) } else { slices };
        let with_lanes = |lanes| halvings(slices).map(move |slices| Self { slices, rows, lanes });
        // SAFETY: the code is only measured.
        let allocate = |shape| drop(unsafe { Stage::<T>::new(shape) });
        let fits = |it: &Self| shared_bytes(device, [it.lanes, it.slices], *it, allocate).is_some();
        halvings(right_hand_sides)
            .flat_map(with_lanes)
            .find(fits)
            .ok_or_else(|| no_room::<T>(device))
    }

    pub fn order(self) -> usize {
        self.slices * self.rows
    }
}

pub(super) fn substitute<T: BlasScalar>(
    queue: &Queue,
    shape: Shape,
    a: Triangular<'_, T>,
    alpha: T,
    mut b: MatrixMut<'_, T>,
) -> Result<()> {
    let range =
        NdRange::groups([b.cols().div_ceil(shape.lanes), b.batch()], [shape.lanes, shape.slices]);
    let form = Form {
        is_upper: a.triangle == Triangle::Upper,
        is_unit: a.diagonal == Diagonal::Unit,
        is_inverted: a.is_inverted,
    };
    // SAFETY: A is square and of B's rows, which the shape holds, and the range covers B.
    unsafe { substitute_block(queue, range, &a.matrix, &form, alpha, &mut b, shape) }.map(drop)
}

#[derive(Argument)]
struct Form {
    is_upper: bool,
    is_unit: bool,
    is_inverted: bool,
}

/// What a step has in shared memory.
#[derive(State)]
struct Stage<T: Field> {
    /// The step's columns of the triangle, below the diagonal.
    columns: Shared<T>,
    /// The step's rows of the right-hand sides, and then of the solutions.
    rows: Shared<T>,
    /// The whole diagonal's [`Reciprocal`]s.
    fractions: Shared<T>,
    powers: Shared<T::Real>,
    shape: Const<Shape>,
}

impl<T: Field> Stage<T> {
    /// # Safety
    ///
    /// Nothing may be read before it is written.
    unsafe fn new(shape: Shape) -> Self {
        // SAFETY: passed on to the caller.
        unsafe {
            Self {
                columns: Shared::uninit(shape.rows * (shape.order() + vector_len::<T>())),
                rows: Shared::uninit(shape.rows * (shape.lanes + 1)),
                fractions: Shared::uninit(shape.order()),
                powers: Shared::uninit(shape.order()),
                shape: Const(shape),
            }
        }
    }

    fn in_columns(&self, row: Val<usize>, col: impl Into<Val<usize>>) -> Val<usize> {
        col.into() * (self.shape.order() + vector_len::<T>()) + row
    }

    fn in_rows(&self, row: impl Into<Val<usize>>, lane: Val<usize>) -> Val<usize> {
        row.into() * (self.shape.lanes + 1) + lane
    }

    /// Subtracts `x` times one slice of column `col` from the `values` from `skip` on.
    fn eliminate(
        &self,
        values: &mut [Val<T>],
        skip: usize,
        [slice, col]: [Val<usize>; 2],
        x: Val<T>,
    ) {
        let (start, width) = (self.in_columns(slice * self.shape.rows, col), vector_len::<T>());
        // SAFETY: a column and a slice are whole vectors.
        let load = |at: usize| unsafe { self.columns.load_aligned(start + at, width, true) };
        let entries = (0..values.len()).step_by(width).flat_map(load);
        for (value, entry) in values.iter_mut().zip(entries).skip(skip) {
            *value = (-entry).mul_add(x, *value);
        }
    }

    /// Solves slice `step` of one right-hand side, from which `sums` have yet to be taken.
    #[device]
    fn solve(&mut self, step: Val<usize>, lane: Val<usize>, alpha: Val<T>, sums: &[Val<T>]) {
        let right_hand_side =
            |row: usize| self.rows[self.in_rows(row, lane)].mul_add(alpha, sums[row]);
        let mut x: Vec<_> = (0..sums.len()).map(right_hand_side).collect();
        #[unroll]
        for row in 0..sums.len() {
            let at = step * sums.len() + row;
            let solved =
                Reciprocal { fraction: self.fractions[at], power: self.powers[at] }.times(x[row]);
            x[row] = solved;
            self.eliminate(&mut x, row + 1, [step, row.into()], solved);
        }
        #[unroll]
        for (row, solved) in x.into_iter().enumerate() {
            let at = self.in_rows(row, lane);
            self.rows[at] = solved;
        }
    }
}

/// The work-item's places in a block of `matrix` of this size, such that neighbours are along a line.
#[device]
fn places<T: Value>(matrix: &GlobalMatrix<T>, [rows, cols]: [usize; 2]) -> Vec<[Val<usize>; 2]> {
    let by_columns = matrix.strides()[0] == 1;
    let place = |first: usize| {
        let number = local_id() + first;
        [
            select(by_columns, number % rows, number / cols),
            select(by_columns, number / rows, number % cols),
        ]
    };
    (0..rows * cols).step_by(local_size()).map(place).collect()
}

/// One member's system, with its rows counted in the order in which they are solved.
#[derive(State)]
struct System<T: Field> {
    a: GlobalMatrix<T>,
    b: GlobalMatrix<T>,
    is_upper: Val<bool>,
    in_a: Vec<[Val<usize>; 2]>,
    in_b: Vec<[Val<usize>; 2]>,
    shape: Const<Shape>,
}

impl<T: Field> System<T> {
    fn stored(&self, row: Val<usize>) -> Val<usize> {
        select(self.is_upper, self.a.rows().saturating_sub(row + 1), row)
    }

    #[device]
    fn put_reciprocals(&self, stage: &mut Stage<T>, form: &Traced<Form>) {
        for row in (local_id()..self.shape.order()).step_by(local_size()) {
            let (at, is_read) = (self.stored(row), (row < self.a.rows()) & !form.is_unit);
            let entry = select::<T>(is_read, self.a.load_or_zero(at, at, is_read), T::lit(1.0));
            let Reciprocal { fraction, power } = Reciprocal::of(entry);
            stage.fractions[row] = select(form.is_inverted, entry, fraction);
            stage.powers[row] = select(form.is_inverted, <T::Real>::lit(1.0), power);
        }
    }

    /// Where an entry of step `step` is in B, and whether there is one.
    #[device]
    fn in_b(&self, step: Val<usize>, [row, lane]: [Val<usize>; 2]) -> ([Val<usize>; 2], Val<bool>) {
        let (row, col) = (step * self.shape.rows + row, group_id() * self.shape.lanes + lane);
        ([self.stored(row), col], (row < self.b.rows()) & (col < self.b.cols()))
    }

    /// The work-item's share of a step's columns of A and rows of B.
    #[device]
    fn fetch(&self, step: Val<usize>) -> [Vec<Val<T>>; 2] {
        let of_a = |place: &[Val<usize>; 2]| {
            let (row, col) = (place[0], step * self.shape.rows + place[1]);
            let is_inside = (col < row) & (row < self.a.rows()) & (place[1] < self.shape.rows);
            self.a.load_or_zero(self.stored(row), self.stored(col), is_inside)
        };
        let of_b = |place: &[Val<usize>; 2]| {
            let ([row, col], is_inside) = self.in_b(step, *place);
            self.b.load_or_zero(row, col, is_inside)
        };
        [self.in_a.iter().map(of_a).collect(), self.in_b.iter().map(of_b).collect()]
    }

    fn put(&self, stage: &mut Stage<T>, [of_a, of_b]: &[Vec<Val<T>>; 2]) {
        for (&[row, col], &entry) in self.in_a.iter().zip(of_a) {
            let is_inside = row.below(self.shape.order()) & col.below(self.shape.rows);
            stage.columns.store_if(stage.in_columns(row, col), entry, is_inside);
        }
        for (&[row, lane], &entry) in self.in_b.iter().zip(of_b) {
            stage.rows.store_if(stage.in_rows(row, lane), entry, true);
        }
    }

    fn store(&mut self, stage: &Stage<T>, step: Val<usize>) {
        for place @ [row, lane] in self.in_b.clone() {
            let solved = stage.rows.load_or_zero(stage.in_rows(row, lane), true);
            let ([row, col], is_inside) = self.in_b(step, place);
            self.b.store_if(row, col, solved, is_inside);
        }
    }
}

/// Runs as `[columns, members]` work-groups of `[shape.lanes, shape.slices]`.
///
/// # Safety
///
/// `a` is square and has the rows of `b`, which are at most the shape's order.
#[kernel]
unsafe fn substitute_block<T: Field>(
    a: &GlobalMatrix<T>,
    form: &Traced<Form>,
    alpha: Val<T>,
    b: &mut GlobalMatrix<T>,
    shape: Const<Shape>,
) {
    let ([lane, slice], [_, member]) = (local_ids(), group_ids());
    let mut system = System {
        in_a: places(a, [shape.order(), shape.rows]),
        in_b: places(b, [shape.rows, shape.lanes]),
        a: serving(a, member),
        b: b.member(member),
        is_upper: form.is_upper,
        shape,
    };
    // SAFETY: the reciprocals are written here, and the rest in each step before its first barrier.
    let mut stage = unsafe { Stage::<T>::new(*shape) };
    let mut fetched = system.fetch(Val::zero());
    system.put_reciprocals(&mut stage, form);

    let (steps, mut sums) =
        (a.rows().div_ceil(shape.rows).min(shape.slices), vec![Val::<T>::zero(); shape.rows]);
    for step in 0..steps {
        system.put(&mut stage, &fetched);
        barrier();
        if shape.slices > 1 {
            fetched = system.fetch(step + 1);
        }
        if slice == step {
            stage.solve(step, lane, alpha, &sums);
        }
        barrier();
        system.store(&stage, step);
        if shape.slices > 1 && slice > step && slice < steps {
            #[unroll]
            for col in 0..shape.rows {
                stage.eliminate(
                    &mut sums,
                    0,
                    [slice, col.into()],
                    stage.rows[stage.in_rows(col, lane)],
                );
            }
        }
        barrier();
    }
}
