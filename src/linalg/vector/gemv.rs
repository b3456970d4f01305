//! Matrix times vector.
//!
//! Neighbouring work-items must read neighbouring elements, so there are two kernels. Where rows are
//! contiguous, a team takes a few rows and reduces along them; it is a work-group, or for short rows
//! part of a sub-group. Otherwise each work-item owns a few rows and walks over the columns. If that
//! would leave the device idle, the columns are split between work-groups, and the second kernel adds
//! up their partial vectors in a fixed order.

use std::iter::successors;

use super::stream::{Tuning, load_runs};
use super::{BlasScalar, require};
use crate::collective::{MatmulOutput, MatmulScalar};
use crate::prelude::*;
use crate::{Error, Event, Requirement, Result, collective};

/// The rows of a team of [`along_rows`]. They share each load of `x`.
const ROWS: usize = 4;
/// The columns that a work-item of [`along_columns`] has in flight.
const COLUMNS: usize = 8;
/// The work-items whose loads a GPU merges.
const LANES: usize = 32;
/// The fewest turns of its loop that make a work-item worth having.
const MIN_TURNS: usize = 4;
/// The most sums that a work-item of [`along_columns`] adds between two barriers.
const RADIX: usize = 8;

/// Computes `y = alpha * a * x + beta * y`.
///
/// `a` is one matrix of any layout; pass `a.t()` or `a.adjoint()` for those products. With
/// `beta = 0`, `y` is not read, and with `alpha = 0`, neither are `a` and `x`. The same input on the
/// same device gives the same bits.
///
/// `T` is a [`BlasScalar`], or `f16` or `bf16`. Those two are summed in `f32`, and rounded once.
///
/// ```
/// use compat::{Layout, Matrix, linalg};
///
/// let queue = compat::get_default_queue()?;
/// let elements = queue.upload(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
/// let a = Matrix::new(&elements, 2, 3, Layout::RowMajor)?;
/// let (x, mut y) = (queue.upload(&[1.0f32, -1.0])?, queue.zeros::<f32>(3)?);
/// linalg::gemv(&queue, 2.0, a.t(), &x, 0.0, &mut y)?;
/// assert_eq!(y.to_vec()?, [-6.0; 3]);
/// # Ok::<(), compat::Error>(())
/// ```
pub fn gemv<T: MatmulScalar<Accumulator: BlasScalar> + MatmulOutput<T>>(
    queue: &Queue,
    alpha: T,
    a: Matrix<'_, T>,
    x: &impl AsView<T>,
    beta: T,
    y: &mut impl AsViewMut<T>,
) -> Result<Event> {
    run(queue, alpha, a, x.as_view(), beta, y.as_view_mut())
}

/// The workspace of [`gemv`] for this matrix. With `alpha = 0` it takes none.
pub fn gemv_workspace_bytes<T: MatmulScalar<Accumulator: BlasScalar>>(
    device: &Device,
    a: Matrix<'_, T>,
) -> usize {
    Plan::new::<T>(tuning::<T>(device), [a.rows(), a.cols()], a.strides(), true)
        .requirement::<T::Accumulator>()
        .bytes()
}

/// The shape that has room for either kernel, however its work-group is laid out.
fn tuning<T: MatmulScalar<Accumulator: BlasScalar>>(device: &Device) -> Tuning {
    let by_rows =
        Tuning::of(device, |()| _ = add_across_group([T::Accumulator::lit(0.0); ROWS].into()));
    let by_columns = Tuning::of(device, |()| {
        _ = add_slices(
            vec![T::Accumulator::lit(0.0); 16 / size_of::<T>()],
            [1, local_size()],
            local_id(),
        );
    });
    if by_rows.local < by_columns.local { by_rows } else { by_columns }
}

fn run<T: MatmulScalar<Accumulator = S>, S: BlasScalar>(
    queue: &Queue,
    alpha: T,
    a: Matrix<'_, T>,
    x: View<'_, T>,
    beta: T,
    mut y: ViewMut<'_, T>,
) -> Result<Event> {
    if a.batch() != 1 {
        let reason = format!("gemv takes one matrix, not a batch of {}; use `member`", a.batch());
        return Err(Error::InvalidSize(reason));
    }
    require(queue, "gemv's `x`, with an element for each column,", x, a.cols())?;
    require(queue, "gemv's `y`, with an element for each row,", y.as_view(), a.rows())?;
    let (tuning, zero, rows) = (tuning::<T>(queue.device()), T::default(), a.rows());
    let (alpha, cols) = if alpha == zero || a.cols() == 0 { (zero, 0) } else { (alpha, a.cols()) };
    let plan = Plan::new::<T>(tuning, [rows, cols], a.strides(), true);
    let (elements, conjugate) = (a.storage(), S::IS_COMPLEX && a.is_conjugated());
    if plan.splits == 1 || rows == 0 {
        // SAFETY: the plan is for this matrix, and the vectors have been checked against it.
        return unsafe {
            plan.launch::<T, S, T>(queue, [alpha, beta], elements, conjugate, Some(x), &mut y)
        };
    }

    let sum = Plan::new::<S>(tuning, [rows, plan.splits], [1, rows], false);
    // SAFETY: as above. The first launch writes all of `partials`, the matrix that `sum` is for.
    queue.routine(&plan.requirement::<S>(), |queue, mut workspace| unsafe {
        let mut partials = workspace.take(rows * plan.splits);
        plan.launch::<T, S, S>(
            queue,
            [S::ONE, S::default()],
            elements,
            conjugate,
            Some(x),
            &mut partials,
        )?;
        sum.launch::<S, S, T>(queue, [alpha, beta], partials.as_view(), false, None, &mut y)
            .map(drop)
    })
}

/// The matrix as the kernels see it.
#[derive(Clone, Copy, Element)]
#[repr(C)]
struct Shape {
    rows: usize,
    cols: usize,
    strides: [usize; 2],
    /// The columns of each split: a multiple of the work-items' width.
    span: usize,
}

struct Plan {
    shape: Shape,
    by_rows: bool,
    /// The consecutive elements that a work-item loads at once.
    width: usize,
    local: [usize; 2],
    /// The work-groups that cover the rows.
    blocks: usize,
    splits: usize,
}

impl Plan {
    fn new<T>(tuning: Tuning, [rows, cols]: [usize; 2], strides: [usize; 2], splits: bool) -> Self {
        let vector = tuning.width(size_of::<T>());
        let fitting = |wanted: usize, most: usize| wanted.clamp(1, most).next_power_of_two();
        let has_teams = !tuning.is_cpu && tuning.sub_group > 1;
        let by_rows = splits && strides[1] == 1 && cols >= if has_teams { vector } else { LANES };
        let width = if by_rows || strides[0] == 1 { vector } else { 1 };
        let (local, block_rows, turn_cols) = if by_rows {
            let [lanes, teams] = if has_teams && cols <= tuning.sub_group * width * MIN_TURNS {
                let lanes = fitting(cols.div_ceil(width), tuning.sub_group);
                [lanes, tuning.local / lanes]
            } else {
                [fitting((cols / (width * MIN_TURNS)).max(LANES), tuning.local), 1]
            };
            ([lanes, teams], teams * ROWS, lanes * width)
        } else {
            let fewest_lanes =
                if tuning.is_cpu { LANES } else { fitting(rows.div_ceil(width), LANES) };
            let most_slices = if tuning.is_cpu { 1 } else { (tuning.local / fewest_lanes).max(1) };
            let slices = fitting(cols / (COLUMNS * MIN_TURNS), most_slices);
            let fewest_lanes = fewest_lanes.max(LANES / slices);
            let lanes = fitting(rows.div_ceil(width).max(fewest_lanes), tuning.local / slices);
            ([lanes, slices], lanes * width, slices * COLUMNS)
        };
        let (blocks, turns) = (rows.div_ceil(block_rows), cols.div_ceil(turn_cols).max(1));
        let wanted = (tuning.groups / blocks.max(1)).min(turns / MIN_TURNS);
        let splits = if splits { wanted.max(turns.div_ceil(tuning.max_turns)) } else { 1 };
        let turns_each = turns.div_ceil(splits);
        let shape = Shape { rows, cols, strides, span: turns_each * turn_cols };
        Self { shape, by_rows, width, local, blocks, splits: turns.div_ceil(turns_each) }
    }

    fn requirement<T>(&self) -> Requirement {
        Requirement::of::<T>(if self.splits > 1 { self.splits * self.shape.rows } else { 0 })
    }

    /// Writes one vector to `y` for each split, from sums of type `S`. An absent `x` is all ones.
    ///
    /// # Safety
    ///
    /// `a` and `x` must hold all that the plan's shape names.
    unsafe fn launch<T: Number, S: Field, O: Number>(
        &self,
        queue: &Queue,
        factors: [O; 2],
        a: View<'_, T>,
        conjugate: bool,
        x: Option<View<'_, T>>,
        y: &mut ViewMut<'_, O>,
    ) -> Result<Event> {
        let Self { shape, width, .. } = *self;
        let range = NdRange::groups([self.blocks, self.splits], self.local);
        // SAFETY: the caller's promise, and the range is the one that the plan is for.
        unsafe {
            match x.filter(|_| self.by_rows) {
                Some(x) => {
                    along_rows::<T, S, O>(queue, range, width, conjugate, shape, factors, &a, &x, y)
                }
                None => along_columns::<T, S, O>(
                    queue, range, width, conjugate, shape, factors, &a, &x, y,
                ),
            }
        }
    }
}

/// Updates one row of this split's vector, where `wanted` holds and the row exists.
#[device]
fn update<S: Field, O: Number>(
    y: &mut Global<O>,
    shape: Val<Shape>,
    factors: Val<[O; 2]>,
    row: Val<usize>,
    sum: Val<S>,
    wanted: Val<bool>,
) {
    let ([alpha, beta], [_, split]) = ((*factors).map(Val::convert::<S>), group_ids());
    let (at, wanted) = (split * shape.rows + row, wanted & (row < shape.rows));
    let old = y.load_or_zero(at, wanted & (beta != S::lit(0.0))).convert::<S>();
    y.store_if(at, alpha.mul_add(sum, beta * old).convert::<O>(), wanted);
}

/// The first column of this work-group's split, and the one after its last.
fn split_columns(shape: Val<Shape>) -> (Val<usize>, Val<usize>) {
    let [_, split] = group_ids();
    let start = (split * shape.span).small();
    (start, shape.cols.min(start + shape.span))
}

fn conjugated<T: Field>(value: Val<T>, conjugate: bool) -> Val<T> {
    if conjugate { value.conj() } else { value }
}

fn add_rows<T: Field>(a: Val<[T; ROWS]>, b: Val<[T; ROWS]>) -> Val<[T; ROWS]> {
    std::array::from_fn(|row| a[row] + b[row]).into()
}

#[device]
fn add_across_group<T: Field>(sums: Val<[T; ROWS]>) -> Val<[T; ROWS]> {
    collective::reduce(sums, add_rows)
}

/// Dimension 0 of a work-group is a team, which runs along the rows.
#[kernel]
unsafe fn along_rows<T: Number, S: Field, O: Number>(
    width: Const<usize>,
    conjugate: Const<bool>,
    shape: Val<Shape>,
    factors: Val<[O; 2]>,
    a: &Global<T>,
    x: &Global<T>,
    y: &mut Global<O>,
) {
    let ((start, end), width, ld) = (split_columns(shape), *width, shape.strides[0]);
    let ([lanes, teams], [lane, team]) = (local_sizes(), local_ids());
    let rows: [_; ROWS] =
        std::array::from_fn(|row| ((group_id() * ROWS + row) * teams + team).small());
    let (a_aligned, x_aligned) =
        (a.is_aligned(0, width) & (ld % width == 0), x.is_aligned(0, width));
    let mut sums = [S::lit(0.0); ROWS];
    for first in (start..end).step_by(lanes * width) {
        let col = first + lane * width;
        let (whole, exists) = (col + width <= end, |_: usize, at: usize| col + at < end);
        let starts = rows.map(|row| row.min(shape.rows - 1) * ld + col);
        // SAFETY: the rows and the columns are the matrix's, and `col` is a multiple of `width`.
        let (tile, xs) = unsafe {
            let tile = load_runs(a, &starts, width, whole & a_aligned, exists);
            (tile, load_runs(x, &[col], width, whole & x_aligned, exists))
        };
        #[unroll]
        for (index, element) in tile.into_iter().enumerate() {
            let (row, at) = (index / width, index % width);
            sums[row] = conjugated(element.convert::<S>(), *conjugate)
                .mul_add(xs[at].convert::<S>(), sums[row]);
        }
    }
    let mut totals = Val::<[S; ROWS]>::from(sums);
    if teams == 1 {
        totals = add_across_group(totals);
    } else {
        #[unroll]
        for bit in 0..lanes.ilog2() {
            totals = add_rows(totals, sub_group::shuffle_xor(totals, 1usize << bit));
        }
    }
    #[unroll]
    for (row, total) in rows.into_iter().zip(*totals) {
        update(y, shape, factors, row, total, lane == 0);
    }
}

/// Dimension 0 of a work-group runs down the rows, and dimension 1 shares out the columns.
#[kernel]
unsafe fn along_columns<T: Number, S: Field, O: Number>(
    width: Const<usize>,
    conjugate: Const<bool>,
    shape: Val<Shape>,
    factors: Val<[O; 2]>,
    a: &Global<T>,
    x: &Traced<Option<View<'_, T>>>,
    y: &mut Global<O>,
) {
    let ((start, end), width, [step, ld]) = (split_columns(shape), *width, *shape.strides);
    let ([lanes, slices], [_, slice], row) =
        (local_sizes(), local_ids(), (global_id() * width).small());
    let whole_run = (row + width <= shape.rows) & a.is_aligned(0, width) & (ld % width == 0);
    let mut sums = vec![S::lit(0.0); width];
    for first in (start..end).step_by(slices * COLUMNS) {
        let cols: [_; COLUMNS] = std::array::from_fn(|col| first + col * slices + slice);
        let xs = cols.map(|col| {
            x.as_ref().map_or(S::lit(1.0), |x| x.load_or_zero(col, col < end).convert::<S>())
        });
        let exists = |col: usize, at: usize| (cols[col] < end) & (row + at < shape.rows);
        let starts = cols.map(|col| row * step + col * ld);
        // SAFETY: the rows and the columns are the matrix's. If `width` is above 1, `step` is 1.
        let tile =
            unsafe { load_runs(a, &starts, width, whole_run & (cols[COLUMNS - 1] < end), exists) };
        #[unroll]
        for (index, element) in tile.into_iter().enumerate() {
            let (col, at) = (index / width, index % width);
            sums[at] = conjugated(element.convert::<S>(), *conjugate).mul_add(xs[col], sums[at]);
        }
    }
    #[unroll]
    for (at, sum) in add_slices(sums, [lanes, slices], slice).into_iter().enumerate() {
        update(y, shape, factors, row + at, sum, slice == 0);
    }
}

/// Gives slice 0 the sums over all the slices.
#[device]
fn add_slices<T: Field>(
    own: Vec<Val<T>>,
    [lanes, slices]: [usize; 2],
    slice: Val<usize>,
) -> Vec<Val<T>> {
    let (width, mut sums) = (own.len(), own);
    #[unroll]
    for holders in successors(Some(slices), |left| Some(left / RADIX)).take_while(|&n| n > 1) {
        let (mut shared, adders) =
            (Shared::<T>::new(holders * lanes * width), holders.div_ceil(RADIX));
        #[unroll]
        for (at, &sum) in sums.iter().enumerate() {
            shared.store_if(local_id() + at * holders * lanes, sum, slice < holders);
        }
        barrier();
        #[unroll]
        for (at, sum) in sums.iter_mut().enumerate() {
            let own = local_id() + at * holders * lanes;
            *sum = (0..holders)
                .step_by(adders)
                .map(|other| shared.load_or_zero(own + other * lanes, slice < adders))
                .sum::<Val<T>>();
        }
    }
    sums
}
