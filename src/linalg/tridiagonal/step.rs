//! One step, which finishes a reflector, finds the next column, and multiplies the matrix by that column's *tail*.
//!
//! The reflector's vector is `v = e + factor * tail`, and `e` picks the tail's row of 1. All that its term needs is
//! linear or quadratic in the tail, so the step before has been able to sum it without knowing `factor`. With `M` for
//! the matrix less the panel's terms, and `c = M e`:
//!
//! 1. `w = tau M v - |tau|^2 (v^H M v) v / 2`, where `M v = c + factor * M tail`;
//! 2. the next column is `x = c - v conj(w[0]) - w`.
//!
//! Each work-group works these out for the rows and the columns of its own tile, with the same bits as any other that
//! has them. So the work-groups meet only once in a step.

use super::bands::{Bands, Shape, Tile};
use super::{Tridiagonal, any_outputs, product, record, reflector, tile_product};
use crate::kernel::footprint::{any_matrix, shared_bytes};
use crate::kernel::*;
use crate::linalg::BlasScalar;
use crate::linalg::householder::real;
use crate::{Device, MatrixMut, collective};

/// Steps take turns at two sets of the lines and of the reports.
#[derive(Argument)]
pub(super) struct Memory<'a, T: BlasScalar> {
    pub a: MatrixMut<'a, T>,
    /// V, W and perhaps V again, each as wide as a panel.
    pub terms: MatrixMut<'a, T>,
    /// A set is the column `x`, and then each band's share of `A tail`. Tile products add each band's copy of the tail.
    pub lines: MatrixMut<'a, T>,
    /// A column for each tile: its shares of `V^H tail`, `W^H tail`, `|tail|^2` and `tail^H A tail`. Only a tile on the
    /// diagonal has any of the first three.
    pub reports: MatrixMut<'a, T>,
}

pub(super) fn lines_in_a_set(bands: usize, shape: Shape) -> usize {
    1 + bands * if shape.by_products { 2 } else { 1 }
}

pub(super) fn report_len(shape: Shape) -> usize {
    2 * shape.panel + 2
}

#[derive(Argument)]
pub(super) struct Steps {
    pub shape: Const<Shape>,
    pub bands: Bands,
    /// The first, counted in the panel, and the one after the last. Only a lone work-group can take several.
    pub numbers: [usize; 2],
}

/// Where a step is.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub shape: Shape,
    pub tile: Tile,
    bands: Val<usize>,
    /// Its number in the panel, which is that of the terms once it has finished one.
    pub number: Val<usize>,
    /// The column that it finds.
    pub col: Val<usize>,
    /// The first line and the first report of the set that it reads, and of the set that it writes.
    read: [Val<usize>; 2],
    pub written: [Val<usize>; 2],
}

impl Step {
    /// The line of a band's share of the product, among those that are written.
    pub fn share(&self, band: Val<usize>) -> Val<usize> {
        self.written[0] + 1 + band
    }

    /// The line of a band's copy of the tail.
    pub fn copy(&self, band: Val<usize>) -> Val<usize> {
        self.share(band) + self.bands
    }
}

/// One member's part of the [`Memory`].
#[derive(State)]
pub(super) struct Member<T: Field> {
    pub a: GlobalMatrix<T>,
    pub terms: GlobalMatrix<T>,
    pub lines: GlobalMatrix<T>,
    pub reports: GlobalMatrix<T>,
}

/// A value for each place of the tile, and one more for the row of the vector's 1.
#[derive(State)]
pub(super) struct Vectors<T: Field> {
    /// First `c`, and then the next tail.
    pub x: Shared<T>,
    /// First `M tail`, and then the tile's share of the next `A tail`.
    pub y: Shared<T>,
}

/// Runs as `[tiles, batch]` work-groups.
///
/// # Safety
///
/// The memory must have the sizes that the plan of these bands gives, and the panel's earlier steps must have been taken.
#[kernel]
pub(super) unsafe fn take_steps<T: BlasScalar>(
    memory: &mut Traced<Memory<'_, T>>,
    out: &mut Traced<Tridiagonal<'_, T>>,
    steps: &Traced<Steps>,
) {
    // SAFETY: passed on to the caller.
    unsafe { steps_of_a_tile(memory, out, steps) }
}

/// Whether the device has room for a work-group of [`take_steps`].
pub(super) fn fits<T: BlasScalar>(device: &Device, shape: Shape) -> bool {
    let code = |shape| {
        let [a, terms, lines, reports] = [(); 4].map(|()| any_matrix());
        let mut memory = Traced::<Memory<'_, T>> { a, terms, lines, reports };
        let steps =
            Steps { shape: Const(shape), bands: Bands::default(), numbers: [0; 2] }.trace(false);
        // SAFETY: the code is only measured.
        unsafe { steps_of_a_tile(&mut memory, &mut any_outputs(), &steps) }
    };
    shared_bytes(device, [shape.items, 1], shape, code).is_some()
}

/// # Safety
///
/// As for [`take_steps`].
#[device]
unsafe fn steps_of_a_tile<T: BlasScalar>(
    memory: &mut Traced<Memory<'_, T>>,
    out: &mut Traced<Tridiagonal<'_, T>>,
    steps: &Traced<Steps>,
) {
    let (shape, tile, [_, member]) = (*steps.shape, Tile::new(&steps.bands), group_ids());
    // SAFETY: all four are column-major.
    let [a, terms, lines, reports] = [&memory.a, &memory.terms, &memory.lines, &memory.reports]
        .map(|it| unsafe { it.member(member).by_columns() });
    let mut own = Member { a, terms, lines, reports };
    // SAFETY: each step writes the places of its tile before it reads them.
    let [x, y] = [(); 2].map(|()| unsafe { Shared::<T>::uninit(2 * shape.height + 1) });
    let mut vectors = Vectors { x, y };
    hint_groups_per_unit(if shape.items > 128 { 1 } else { 512 / shape.items });

    for number in steps.numbers[0]..steps.numbers[1] {
        let set = |number: Val<usize>| {
            [&own.lines, &own.reports].map(|it| (number % 2 * (it.cols() / 2)).small())
        };
        let (col, bands) = ((steps.bands.first + number).small(), steps.bands.count);
        let step =
            Step { shape, tile, bands, number, col, read: set(number + 1), written: set(number) };

        let (weights, [squares, energy]) = gather_reports(&own, &step);
        apply_terms(&own, &step, &weights, &mut vectors);
        let term = Term::new(&own, &step, &vectors, [squares, energy]);
        find_column(&mut own, &step, &term, &mut vectors, out);
        global_barrier();
        if (number < shape.panel) & (col + 1 < own.a.rows()) {
            // SAFETY: the tile is within the matrix but for its last rows, which both leave out.
            unsafe {
                match shape.by_products {
                    true => tile_product::multiply(&mut own, &step, &mut vectors),
                    false => product::multiply(&mut own, &step, &mut vectors),
                }
            }
            report(&mut own, &step, &vectors);
            global_barrier();
        }
    }
}

/// The loads of a sum that a work-item makes before it waits for any.
fn at_once<T>(shape: Shape) -> usize {
    if shape.by_products { 1 } else { (64 / size_of::<T>()).min(8).min(shape.panel) }
}

/// `start` and the first `count` of `terms`.
#[device]
fn sum<V: State + Sync + Copy>(
    start: V,
    (count, at_once): (Val<usize>, usize),
    load: impl Fn(Val<usize>, Val<bool>) -> V + Sync,
    add: impl Fn(V, Val<usize>, V) -> V + Sync,
) -> V {
    let mut total = start;
    for first in (0..count).step_by(at_once) {
        let loaded: Vec<_> =
            (0..at_once).map(|i| (first + i, load(first + i, first + i < count))).collect();
        total = loaded.into_iter().fold(total, |total, (at, value)| add(total, at, value));
    }
    total
}

/// For each old term, what its `v` and its `w` are multiplied by in `c`, and then in `M tail`. Also the tail's squares,
/// and `tail^H M tail`. It is a barrier.
#[device]
fn gather_reports<T: Field>(own: &Member<T>, step: &Step) -> (Shared<[T; 4]>, [Val<T::Real>; 2]) {
    let (id, panel, zero) = (local_id(), step.shape.panel, Val::<T>::zero());
    let (has_term, tiles) =
        (id + 1 < step.number, select::<usize>(step.number > 0, group_count(), 0));
    let [v_head, w_head] =
        [id, id + panel].map(|term| own.terms.load_or_zero(step.col, term, has_term));
    let mut totals = [Val::<T::Real>::zero(); 2];
    for tile in (id..tiles).step_by(local_size()) {
        totals = [0, 1]
            .map(|i: usize| totals[i] + own.reports[(2 * panel + i, step.read[1] + tile)].real());
    }
    let shares = |band: Val<usize>, exists: Val<bool>| {
        [id, id + panel].map(|term| own.reports.load_or_zero(term, step.read[1] + band, exists))
    };
    let bands = (select::<usize>(has_term, step.bands, 0), at_once::<T>(step.shape));
    let [v_dot, w_dot] = sum([zero; 2], bands, shares, |a, _, b| [a[0] + b[0], a[1] + b[1]]);

    // SAFETY: all of it is written before the reduction's barrier.
    let mut weights = unsafe { Shared::<[T; 4]>::uninit(panel) };
    weights.store_if(id, [-w_head.conj(), -v_head.conj(), -w_dot, -v_dot], id < panel);
    let energy = totals[1] - (v_dot.conj() * w_dot).real() * <T::Real>::lit(2.0);
    (weights, group_sums([totals[0], energy]))
}

fn group_sums<R: Float>(values: [Val<R>; 2]) -> [Val<R>; 2] {
    *collective::reduce(Val::<[R; 2]>::from(values), |a, b| {
        [(*a)[0] + (*b)[0], (*a)[1] + (*b)[1]].into()
    })
}

/// Sets the vectors to `c` and `M tail`. It is a barrier.
#[device]
fn apply_terms<T: Field>(
    own: &Member<T>,
    step: &Step,
    weights: &Shared<[T; 4]>,
    vectors: &mut Vectors<T>,
) {
    let (places, panel, at_once) = (step.tile.places(), step.shape.panel, at_once::<T>(step.shape));
    for first in (0..places + 1).step_by(local_size()) {
        let place = first + local_id();
        let row = select::<usize>(place < places, step.tile.line(place)[0], step.col);
        let exists = (place <= places) & (row >= step.col) & (row < own.a.rows());
        let entry = own.a.load_or_zero(row, step.col, exists);

        let share = |band: Val<usize>, wanted| {
            own.lines.load_or_zero(row, step.read[0] + 1 + band, exists & wanted)
        };
        let bands = select::<usize>(step.number > 0, step.bands, 0);
        let product = sum(Val::<T>::zero(), (bands, 2 * at_once), share, |a, _, b| a + b);

        let term = |term: Val<usize>, wanted| {
            [term, term + panel].map(|it| own.terms.load_or_zero(row, it, exists & wanted))
        };
        let add = |sums: [Val<T>; 2], term: Val<usize>, [v, w]: [Val<T>; 2]| {
            let weights = weights[term];
            [0, 1].map(|i: usize| w.mul_add(weights[2 * i + 1], v.mul_add(weights[2 * i], sums[i])))
        };
        let [c, product] =
            sum([entry, product], (step.number.saturating_sub(1usize), at_once), term, add);
        vectors.x.store_if(place, c, place <= places);
        vectors.y.store_if(place, product, place <= places);
    }
    barrier();
}

/// The scalars of the term that a step finishes. In a panel's first step they are zeros.
#[derive(Clone, Copy)]
struct Term<T: Field> {
    beta: Val<T::Real>,
    tau: Val<T>,
    factor: Val<T>,
    /// The multiple of `v` in `w`.
    along: Val<T::Real>,
    /// `w[0]`.
    head: Val<T>,
}

impl<T: Field> Term<T> {
    #[device]
    fn new(
        own: &Member<T>,
        step: &Step,
        vectors: &Vectors<T>,
        [squares, energy]: [Val<T::Real>; 2],
    ) -> Self {
        let lit = <T::Real>::lit;
        let alpha = own.lines.load_or_zero(step.col, step.read[0], step.number > 0);
        let (beta, tau, factor) = reflector(alpha, squares);
        let (corner, product) =
            (vectors.x[step.tile.places()].real(), vectors.y[step.tile.places()] * factor);
        let form = corner + product.real() * lit(2.0) + factor.norm_sqr() * energy;
        let along = form * tau.norm_sqr() * lit(-0.5);
        Self {
            beta,
            tau,
            factor,
            along,
            head: tau * (real::<T>(corner) + product) + real::<T>(along),
        }
    }
}

/// Sets the vectors to the next tail and to zero. A tile on the diagonal stores its rows of the term and of the column.
#[device]
fn find_column<T: BlasScalar>(
    own: &mut Member<T>,
    step: &Step,
    term: &Term<T>,
    vectors: &mut Vectors<T>,
    out: &mut Traced<Tridiagonal<'_, T>>,
) {
    let (Step { tile, number, col, .. }, panel, order) = (*step, step.shape.panel, own.a.rows());
    for first in (0..tile.places()).step_by(local_size()) {
        let (place, has_term) = (first + local_id(), number > 0);
        let (row, is_placed) = (tile.line(place)[0], place < tile.places());
        let exists = is_placed & (row >= col) & (row < order);
        let [c, product] = [&vectors.x, &vectors.y].map(|it| it.load_or_zero(place, is_placed));
        let tail = own.lines.load_or_zero(row, step.read[0], exists & has_term);
        let v = select::<T>(row == col, T::lit(1.0), tail * term.factor);
        let w = term.tau * product.mul_add(term.factor, c) + v.scale(term.along);
        let x = c - v * term.head.conj() - w;
        vectors.x.store_if(place, select(exists & (row > col + 1), x, Val::zero()), is_placed);
        vectors.y.store_if(place, Val::zero(), is_placed);

        let (stores, last) = (exists & tile.is_diagonal, number.saturating_sub(1usize));
        own.lines.store_if(row, step.written[0], x, stores);
        own.terms.store_if(row, last, v, stores & has_term);
        own.terms.store_if(row, last + panel, w, stores & has_term);
        own.terms.store_if(
            row,
            last + 2 * panel,
            v,
            stores & has_term & (own.terms.cols() > 2 * panel),
        );
        own.a.store_if(row, col.saturating_sub(1usize), v, stores & has_term);
        if stores & (row == col) && has_term {
            record(out, [group_ids::<2>()[1], order, col], x, (term.beta, term.tau));
        }
        out.d.store_if(group_ids::<2>()[1] * order, x.real(), stores & (row == 0));
    }
}

/// Stores the tile's share of the product, and its two sums.
#[device]
fn report<T: Field>(own: &mut Member<T>, step: &Step, vectors: &Vectors<T>) {
    let (tile, mut sums) = (step.tile, [Val::<T::Real>::zero(); 2]);
    for first in (0..tile.places()).step_by(local_size()) {
        let place = first + local_id();
        let [row, band] = tile.line(place);
        let exists = (place < tile.places()) & (row > step.col) & (row < own.a.rows());
        let [x, y] = [&vectors.x, &vectors.y].map(|it| it.load_or_zero(place, exists));
        let diagonal =
            own.a.load_or_zero(row, row, exists & tile.is_diagonal & !step.shape.by_products);
        let y = y + x.scale(diagonal.real());
        own.lines.store_if(row, step.share(band), y, exists);
        sums = [
            sums[0] + select::<T::Real>(tile.is_diagonal, x.norm_sqr(), Val::zero()),
            sums[1] + (x.conj() * y).real(),
        ];
    }
    #[unroll]
    for (i, total) in group_sums(sums).into_iter().enumerate() {
        own.reports.store_if(
            2 * step.shape.panel + i,
            step.written[1] + group_id(),
            real::<T>(total),
            local_id() == 0,
        );
    }
}
