//! Stream compaction. Each work-group counts what it keeps of its share; then, knowing where that starts, it writes it.

use std::ops::Range;

use super::Shares;
use super::reduce::length;
use crate::linalg::{Function, Inlined, Tuning, require};
use crate::prelude::*;
use crate::{Event, Requirement, Result, collective};

/// The consecutive indices that a work-item takes at once.
const RUN: usize = 4;

/// Copies to the front of `kept`, in their order, the elements for which `keep(x[i], arguments)` holds, and sets
/// `count[0]` to their number.
///
/// If `kept` is too short, it gets those that fit, and all are counted. The rest of it is left alone. `arguments` is
/// anything that a kernel can read, or `()`. `keep` may run more than once for an element.
///
/// ```
/// use compat::{algorithms, prelude::*};
///
/// #[device]
/// fn is_above(x: Val<i32>, limit: &Val<i32>) -> Val<bool> {
///     x > *limit
/// }
///
/// let queue = compat::get_default_queue()?;
/// let (x, mut kept, mut count) = (queue.upload(&[5, 1, 8, 2, 7])?, queue.zeros(5)?, queue.zeros(1)?);
/// algorithms::compact(&queue, &x, 4, is_above, &mut kept, &mut count)?;
/// assert_eq!(kept.view(..count.get(0)?)?.to_vec()?, [5, 8, 7]);
/// # Ok::<(), compat::Error>(())
/// ```
pub fn compact<T: Value, A: Argument<Traced: 'static>>(
    queue: &Queue,
    x: &impl AsView<T>,
    arguments: A,
    keep: impl Fn(Val<T>, &Traced<A>) -> Val<bool> + Inlined,
    kept: &mut impl AsViewMut<T>,
    count: &mut impl AsViewMut<usize>,
) -> Result<Event> {
    let (x, keep) = (x.as_view(), Const(Function::new(keep)));
    compact_range(queue, 0..x.len(), (x, arguments, keep), pick_element, kept, count)
}

fn pick_element<T: Value, A, F: Fn(Val<T>, &A) -> Val<bool> + Inlined>(
    index: Val<usize>,
    (x, arguments, keep): &(Global<T>, A, Const<Function<F>>),
) -> (Val<bool>, Val<T>) {
    let element = x.load_or_zero(index, true);
    (keep.get()(element, arguments), element)
}

/// As [`compact`], over a range: `pick(i, arguments)` gives whether to keep a value, and that value.
///
/// ```
/// use compat::{algorithms, prelude::*};
///
/// #[device]
/// fn nonzero(i: Val<usize>, x: &Global<f32>) -> (Val<bool>, Val<u32>) {
///     (x[i] != 0.0, i as u32)
/// }
///
/// let queue = compat::get_default_queue()?;
/// let (x, mut places, mut count) = (queue.upload(&[0.0f32, 2.5, 0.0, 1.0])?, queue.zeros(2)?, queue.zeros(1)?);
/// algorithms::compact_range(&queue, 0..x.len(), &x, nonzero, &mut places, &mut count)?;
/// assert_eq!((places.to_vec()?, count.get(0)?), (vec![1, 3], 2));
/// # Ok::<(), compat::Error>(())
/// ```
pub fn compact_range<T: Value, A: Argument>(
    queue: &Queue,
    range: Range<usize>,
    arguments: A,
    pick: impl Fn(Val<usize>, &Traced<A>) -> (Val<bool>, Val<T>) + Inlined,
    kept: &mut impl AsViewMut<T>,
    count: &mut impl AsViewMut<usize>,
) -> Result<Event> {
    require(queue, "the count of a compaction", count.as_view(), 1)?;
    let (len, pick, mut kept, mut count) =
        (length(&range)?, Function::new(pick), kept.as_view_mut(), count.as_view_mut());
    let (local, shares) = plan(queue.device(), len);
    let (launch, indices) = (
        NdRange::groups(shares.count, local),
        Indices { start: range.start, len, share: shares.len },
    );
    queue.routine(&counts_of(shares), |queue, mut workspace| {
        // SAFETY: the first launch writes every element before the second reads it.
        let mut counts = unsafe { workspace.take::<usize>(shares.count) };
        count_kept(queue, launch, pick, &indices, &arguments, &mut counts)?;
        write_kept(queue, launch, pick, &indices, &arguments, &counts, &mut kept, &mut count)
            .map(drop)
    })
}

/// The work-items of a work-group, and the work-groups' shares.
fn plan(device: &Device, len: usize) -> (usize, Shares) {
    let Tuning { local, groups, max_turns, .. } = Tuning::of(device, |()| {
        collective::reduce(Val::<usize>::zero(), |a, _| a);
        places(Val::zero());
    });
    (local, Shares::new(len, local * RUN, groups, max_turns / RUN))
}

pub(super) fn requirement(device: &Device, len: usize) -> Requirement {
    counts_of(plan(device, len).1)
}

fn counts_of(shares: Shares) -> Requirement {
    Requirement::of::<usize>(shares.count)
}

#[derive(Argument)]
struct Indices {
    start: usize,
    len: usize,
    /// How many each work-group takes.
    share: usize,
}

/// The offsets into the range that this work-group takes.
fn own_share(indices: &Traced<Indices>) -> [Val<usize>; 2] {
    let first = group_id() * indices.share;
    [first, first + indices.share.min(indices.len - first)]
}

/// This work-item's run of the tile at `first`, which is not empty. Past `end` nothing is kept.
#[device]
fn pick_run<T: Value>(
    [first, end]: [Val<usize>; 2],
    pick: impl Fn(Val<usize>) -> (Val<bool>, Val<T>),
) -> [(Val<bool>, Val<T>); RUN] {
    std::array::from_fn(|at| {
        let offset = first + local_id() * RUN + at;
        let (is_kept, value) = pick(offset.min(end - 1));
        (is_kept & (offset < end), value)
    })
}

/// How many the work-items before this one keep, and how many all do.
#[device]
fn places(own: Val<u32>) -> [Val<u32>; 2] {
    // SAFETY: the last work-item writes it before the barrier after which it is read.
    let mut total = unsafe { Shared::<u32>::uninit(1) };
    let before = collective::exclusive_scan(own, 0u32, |a, b| a + b);
    total.store_if(0usize, before + own, local_id() == local_size() - 1);
    barrier();
    [before, total[0usize]]
}

#[kernel]
fn count_kept<T: Value, A: Argument, P>(
    pick: Const<Function<P>>,
    indices: &Traced<Indices>,
    arguments: &Traced<A>,
    counts: &mut Global<usize>,
) where
    P: Fn(Val<usize>, &Traced<A>) -> (Val<bool>, Val<T>) + Inlined,
{
    let ([first, end], mut count) = (own_share(indices), Val::<usize>::zero());
    for offset in (first + local_id()..end).step_by(local_size()) {
        count += pick.get()(indices.start + offset, arguments).0 as usize;
    }
    counts.store_if(group_id(), collective::reduce(count, |a, b| a + b), local_id() == 0);
}

#[kernel]
fn write_kept<T: Value, A: Argument, P>(
    pick: Const<Function<P>>,
    indices: &Traced<Indices>,
    arguments: &Traced<A>,
    counts: &Global<usize>,
    kept: &mut Global<T>,
    count: &mut Global<usize>,
) where
    P: Fn(Val<usize>, &Traced<A>) -> (Val<bool>, Val<T>) + Inlined,
{
    let mut earlier = Val::<usize>::zero();
    for group in (local_id()..group_id()).step_by(local_size()) {
        earlier += counts[group];
    }
    let ([first, end], mut next) = (own_share(indices), collective::reduce(earlier, |a, b| a + b));
    for tile in (first..end).step_by(local_size() * RUN) {
        let run = pick_run([tile, end], |offset| pick.get()(indices.start + offset, arguments));
        let [before, total] = places(run.iter().map(|picked| picked.0 as u32).sum());
        let mut place = next + before as usize;
        #[unroll]
        for (is_kept, value) in run {
            kept.store_if(place, value, is_kept & (place < kept.len()));
            place += is_kept as usize;
        }
        next += total as usize;
    }
    count.store_if(0usize, next, (group_id() == group_count() - 1) & (local_id() == 0));
}
