//! Reductions over an index range.
//!
//! The work-items stride through the range, and each work-group leaves one result. A second launch, of one work-group,
//! reduces those. The grouping depends only on the length and the device, so a result repeats bit for bit.

use std::convert::identity as unchanged;
use std::ops::Range;

use super::extreme::Candidate;
use crate::linalg::{Function, Inlined, Steps, Tuning, require};
use crate::prelude::*;
use crate::{Error, Event, Requirement, Result, collective};

/// The fewest indices for which a work-item is worth having.
const MIN_TURNS: usize = 4;

/// Sets `result[0]` to the combination of `map(i, arguments)` for every `i` in a range, like SYCL's `parallel_for`
/// with a reduction.
///
/// `arguments` is anything that a kernel can take, such as a tuple of buffers and numbers. `map` runs once for each
/// index, as safe kernel code, and may write the buffers that are lent by `&mut`. The rest is as for
/// [`linalg::reduce`](crate::linalg::reduce).
///
/// ```
/// use compat::{algorithms, prelude::*};
///
/// #[device]
/// fn jump(i: Val<usize>, (x, power): &mut (Global<f32>, Val<f32>)) -> Val<f32> {
///     (x[i] - x[i - 1]).abs().powf(*power)
/// }
///
/// let queue = compat::get_default_queue()?;
/// let (x, mut total) = (queue.upload(&[1.0f32, 3.0, 2.0, 6.0])?, queue.zeros(1)?);
/// algorithms::reduce_range(&queue, 1..x.len(), (&x, 2.0f32), 0.0, jump, |a, b| a + b, &mut total)?;
/// assert!((total.get(0)? - 21.0).abs() < 1e-4);
/// # Ok::<(), compat::Error>(())
/// ```
pub fn reduce_range<A: Argument, U: Value>(
    queue: &Queue,
    range: Range<usize>,
    arguments: A,
    identity: U,
    map: impl Fn(Val<usize>, &mut Traced<A>) -> Val<U> + Inlined,
    combine: impl Fn(Val<U>, Val<U>) -> Val<U> + Inlined,
    result: &mut impl AsViewMut<U>,
) -> Result<Event> {
    run(
        queue,
        range,
        arguments,
        identity,
        Steps { map, combine, finish: unchanged },
        result.as_view_mut(),
    )
}

/// The workspace of [`reduce_range`], to reduce `len` indices to a `U`. With any `U` it is also enough for
/// [`arg_min`](super::arg_min), [`arg_max`](super::arg_max) and compaction.
pub fn range_workspace_bytes<U: Value>(device: &Device, len: usize) -> usize {
    let ours = requirement::<U>(device, len).or(requirement::<Candidate>(device, len));
    ours.or(super::compact::requirement(device, len)).bytes()
}

/// Refuses a range that runs backwards.
pub(super) fn length(range: &Range<usize>) -> Result<usize> {
    let backwards = || Error::InvalidSize(format!("the range {range:?} ends before it starts"));
    range.end.checked_sub(range.start).ok_or_else(backwards)
}

/// The work-groups of the first launch, and the work-items of each.
fn plan<U: Value>(device: &Device, len: usize) -> [usize; 2] {
    let Tuning { local, groups, max_turns, .. } = Tuning::of_reduction::<U>(device);
    let fewest = len.div_ceil(local).div_ceil(max_turns);
    [len.div_ceil(local * MIN_TURNS).clamp(1, groups).max(fewest), local]
}

fn requirement<U: Value>(device: &Device, len: usize) -> Requirement {
    totals_of::<U>(plan::<U>(device, len)[0])
}

/// A single work-group writes the result itself.
fn totals_of<U>(groups: usize) -> Requirement {
    Requirement::of::<U>(if groups > 1 { groups } else { 0 })
}

pub(super) fn run<A: Argument, U: Value, R: Value, M, C, F>(
    queue: &Queue,
    range: Range<usize>,
    mut arguments: A,
    identity: U,
    steps: Steps<M, C, F>,
    mut result: ViewMut<'_, R>,
) -> Result<Event>
where
    M: Fn(Val<usize>, &mut Traced<A>) -> Val<U> + Inlined,
    C: Fn(Val<U>, Val<U>) -> Val<U> + Inlined,
    F: Fn(Val<U>) -> Val<R> + Inlined,
{
    require(queue, "the result of a reduction", result.as_view(), 1)?;
    let (device, start, len) = (queue.device(), range.start, length(&range)?);
    let [groups, local] = plan::<U>(device, len);
    let [all, one] = [groups, 1].map(|groups| NdRange::groups(groups, local));
    let Steps { map, combine, finish } = steps;
    let first = Function::new(Steps { map, combine, finish: unchanged });
    let second = Function::new(Steps { map: element::<U>, combine, finish });
    queue.routine(&totals_of::<U>(groups), |queue, mut workspace| {
        if groups == 1 {
            let only = Function::new(steps);
            return reduce_indices(
                queue,
                one,
                only,
                start,
                len,
                identity,
                &mut arguments,
                &mut result,
            )
            .map(drop);
        }
        // SAFETY: the first launch writes every element before the second reads it.
        let mut totals = unsafe { workspace.take::<U>(groups) };
        reduce_indices(queue, all, first, start, len, identity, &mut arguments, &mut totals)?;
        reduce_indices(queue, one, second, 0, groups, identity, &mut totals.as_view(), &mut result)
            .map(drop)
    })
}

fn element<U: Value>(index: Val<usize>, totals: &mut Global<U>) -> Val<U> {
    totals.load_or_zero(index, true)
}

/// Leaves one result for each work-group.
#[kernel]
fn reduce_indices<A: Argument, U: Value, R: Value, M, C, F>(
    steps: Const<Function<Steps<M, C, F>>>,
    start: Val<usize>,
    len: Val<usize>,
    identity: Val<U>,
    arguments: &mut Traced<A>,
    results: &mut Global<R>,
) where
    M: Fn(Val<usize>, &mut Traced<A>) -> Val<U> + Inlined,
    C: Fn(Val<U>, Val<U>) -> Val<U> + Inlined,
    F: Fn(Val<U>) -> Val<R> + Inlined,
{
    let (Steps { map, combine, finish }, mut total) = (steps.get(), identity);
    for offset in (global_id()..len).step_by(global_size()) {
        total = combine(total, map(start + offset, arguments));
    }
    results.store_if(group_id(), finish(collective::reduce(total, combine)), local_id() == 0);
}
