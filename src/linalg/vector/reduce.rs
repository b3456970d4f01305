//! Reductions of whole vectors.
//!
//! The work-groups stride through the input and leave one partial result each; a second launch of
//! the same kernel, with one work-group, reduces those. No atomics are used, and the grouping
//! depends only on the length and the device, so a result repeats bit for bit.

use std::convert::identity as unchanged;

use super::stream::{Tuning, load_runs};
use super::{BlasScalar, Function, Inlined, require};
use crate::prelude::*;
use crate::{Event, Requirement, Result, collective};

/// The runs of each input that a work-item has in flight.
const RUNS: usize = 4;

/// Reduces a vector on the device: `result[0]` becomes the combination of `map(x[i])` for all `i`.
///
/// `combine` must be associative and commutative, and `identity` its neutral element, which is also
/// the result for an empty vector. `result` has one element. The same input on the same device
/// gives the same bits.
///
/// `map` sees only the elements of `x`, and `combine` only what `map`, `identity` and it give. Every
/// step is rounded to `U`, so to sum 16-bit floats, map them to `f32`.
///
/// ```
/// use compat::linalg;
///
/// let queue = compat::get_default_queue()?;
/// let x = queue.upload(&[3.0f32, -7.0, 5.0])?;
/// let mut largest = queue.zeros::<f32>(1)?;
/// linalg::reduce(&queue, &x, 0.0, |x| x.abs(), |a, b| a.max(b), &mut largest)?;
/// assert_eq!(largest.get(0)?, 7.0);
/// # Ok::<(), compat::Error>(())
/// ```
pub fn reduce<T: Value, U: Value>(
    queue: &Queue,
    x: &impl AsView<T>,
    identity: U,
    map: impl Fn(Val<T>) -> Val<U> + Inlined,
    combine: impl Fn(Val<U>, Val<U>) -> Val<U> + Inlined,
    result: &mut impl AsViewMut<U>,
) -> Result<Event> {
    let inputs = (x.as_view(), None::<View<'_, T>>);
    let steps = Steps { map: move |x, _| map(x), combine, finish: unchanged };
    run(queue, inputs, identity, steps, result.as_view_mut())
}

/// As [`reduce`], over `map(x[i], y[i])` for two vectors of one length.
pub fn reduce_zip<A: Value, B: Value, U: Value>(
    queue: &Queue,
    x: &impl AsView<A>,
    y: &impl AsView<B>,
    identity: U,
    map: impl Fn(Val<A>, Val<B>) -> Val<U> + Inlined,
    combine: impl Fn(Val<U>, Val<U>) -> Val<U> + Inlined,
    result: &mut impl AsViewMut<U>,
) -> Result<Event> {
    let steps = Steps { map, combine, finish: unchanged };
    run(queue, (x.as_view(), Some(y.as_view())), identity, steps, result.as_view_mut())
}

/// Sets `result[0]` to the sum of `conj(x[i]) * y[i]`, as [`reduce_zip`] does.
pub fn dot<T: BlasScalar>(
    queue: &Queue,
    x: &impl AsView<T>,
    y: &impl AsView<T>,
    result: &mut impl AsViewMut<T>,
) -> Result<Event> {
    reduce_zip(queue, x, y, T::default(), |x, y| x.conj() * y, |a, b| a + b, result)
}

/// The workspace of [`reduce`], [`reduce_zip`] or [`dot`], to reduce `len` elements to a `U`.
pub fn reduce_workspace_bytes<U: Value>(device: &Device, len: usize) -> usize {
    requirement::<U>(Tuning::of_reduction::<U>(device), len).bytes()
}

/// Room for the most work-groups that inputs of any type take.
fn requirement<U>(tuning: Tuning, len: usize) -> Requirement {
    match group_count_for(tuning, len, 1) {
        1 => Requirement::default(),
        groups => Requirement::of::<U>(groups),
    }
}

fn group_count_for(tuning: Tuning, len: usize, width: usize) -> usize {
    let tiles = len.div_ceil(tuning.local * RUNS * width);
    tiles.clamp(1, tuning.groups).max(tiles.div_ceil(tuning.max_turns))
}

/// A reduction gives `finish` of the combination of the mapped inputs.
#[derive(Clone, Copy)]
pub(crate) struct Steps<M, C, F> {
    pub map: M,
    pub combine: C,
    pub finish: F,
}

/// Without a second input, the map gets zeros in its place.
pub(super) fn run<A: Value, B: Value, U: Value, R: Value, M, C, F>(
    queue: &Queue,
    (x, y): (View<'_, A>, Option<View<'_, B>>),
    identity: U,
    steps: Steps<M, C, F>,
    mut result: ViewMut<'_, R>,
) -> Result<Event>
where
    M: Fn(Val<A>, Val<B>) -> Val<U> + Inlined,
    C: Fn(Val<U>, Val<U>) -> Val<U> + Inlined,
    F: Fn(Val<U>) -> Val<R> + Inlined,
{
    require(queue, "the result of a reduction", result.as_view(), 1)?;
    y.map_or(Ok(()), |y| require(queue, "the second input of a reduction", y, x.len()))?;
    let tuning = Tuning::of_reduction::<U>(queue.device());
    let width = tuning.width(size_of::<A>()).min(tuning.width(size_of::<B>()));
    let groups = group_count_for(tuning, x.len(), width);
    let range = |groups| NdRange::groups(groups, tuning.local);
    let Steps { map, combine, finish } = steps;
    let first = Function::new(Steps { map, combine, finish: unchanged });
    let second =
        Function::new(Steps { map: |partial: Val<U>, _: Val<U>| partial, combine, finish });
    queue.routine(&requirement::<U>(tuning, x.len()), |queue, mut workspace| {
        if groups == 1 {
            let only = Function::new(steps);
            return partials(queue, range(1), only, width, identity, &x, &y, &mut result).map(drop);
        }
        // SAFETY: the first launch writes every element before the second reads it.
        let mut totals = unsafe { workspace.take::<U>(groups) };
        partials(queue, range(groups), first, width, identity, &x, &y, &mut totals)?;
        let (x, y) = (totals.as_view(), None::<View<'_, U>>);
        partials(queue, range(1), second, 1, identity, &x, &y, &mut result).map(drop)
    })
}

/// Leaves one result for each work-group. `y` is as long as `x`.
#[kernel]
fn partials<A: Value, B: Value, U: Value, R: Value, M, C, F>(
    steps: Const<Function<Steps<M, C, F>>>,
    width: Const<usize>,
    identity: Val<U>,
    x: &Global<A>,
    y: &Traced<Option<View<'_, B>>>,
    results: &mut Global<R>,
) where
    M: Fn(Val<A>, Val<B>) -> Val<U> + Inlined,
    C: Fn(Val<U>, Val<U>) -> Val<U> + Inlined,
    F: Fn(Val<U>) -> Val<R> + Inlined,
{
    let (Steps { map, combine, finish }, width) = (steps.get(), *width);
    let (stride, len) = (local_size() * width, x.len());
    let aligned = y.iter().fold(x.is_aligned(0, width), |all, y| all & y.is_aligned(0, width));
    let mut total = identity;
    for tile in (group_id()..len.div_ceil(RUNS * stride)).step_by(group_count()) {
        let first = tile * (RUNS * stride);
        let starts: [_; RUNS] =
            std::array::from_fn(|run| first + run * stride + local_id() * width);
        let full = first + RUNS * stride <= len;
        let exists = |run: usize, at: usize| starts[run] + at < len;
        // SAFETY: the runs of a full tile exist, and each starts a multiple of `width` in.
        let xs = unsafe { load_runs(x, &starts, width, full & aligned, exists) };
        let zeros = || vec![Val::zero(); xs.len()];
        // SAFETY: as for `x`.
        let load = |y| unsafe { load_runs(y, &starts, width, full & aligned, exists) };
        let ys = y.as_ref().map_or_else(zeros, load);
        if full {
            let terms = xs.iter().zip(&ys).map(|(&x, &y)| map(x, y));
            total = combine(total, terms.reduce(combine).unwrap_or(identity));
        } else {
            #[unroll]
            for (index, (&x, &y)) in xs.iter().zip(&ys).enumerate() {
                if exists(index / width, index % width) {
                    total = combine(total, map(x, y));
                }
            }
        }
    }
    results.store_if(group_id(), finish(collective::reduce(total, combine)), local_id() == 0);
}
