//! Prefix sums of whole vectors: reduce each tile, scan those totals in the same way, then scan each
//! tile from its total. No work-group waits for another, which not every device could promise.

use super::stream::{Tuning, load_runs};
use super::{Function, Inlined, require};
use crate::prelude::*;
use crate::{Event, Requirement, Result, collective};

/// The consecutive elements of one work-item.
const RUN: usize = 8;

/// Sets `result[i]` to the combination of `x[0]` to `x[i]`, in that order.
///
/// `combine` must be associative, and `identity` its neutral element. The two vectors have one
/// length. The same input on the same device gives the same bits.
///
/// ```
/// use compat::linalg;
///
/// let queue = compat::get_default_queue()?;
/// let x = queue.upload(&[3u32, 1, 4, 1])?;
/// let mut sums = queue.zeros::<u32>(4)?;
/// linalg::scan(&queue, &x, 0, |a, b| a + b, &mut sums)?;
/// assert_eq!(sums.to_vec()?, [3, 4, 8, 9]);
/// linalg::exclusive_scan(&queue, &x, 0, |a, b| a + b, &mut sums)?;
/// assert_eq!(sums.to_vec()?, [0, 3, 4, 8]);
/// # Ok::<(), compat::Error>(())
/// ```
pub fn scan<T: Value>(
    queue: &Queue,
    x: &impl AsView<T>,
    identity: T,
    combine: impl Fn(Val<T>, Val<T>) -> Val<T> + Inlined,
    result: &mut impl AsViewMut<T>,
) -> Result<Event> {
    run(queue, true, x.as_view(), identity, Function::new(combine), result.as_view_mut())
}

/// As [`scan`], but `result[i]` leaves out `x[i]`, so `result[0]` is `identity`.
pub fn exclusive_scan<T: Value>(
    queue: &Queue,
    x: &impl AsView<T>,
    identity: T,
    combine: impl Fn(Val<T>, Val<T>) -> Val<T> + Inlined,
    result: &mut impl AsViewMut<T>,
) -> Result<Event> {
    run(queue, false, x.as_view(), identity, Function::new(combine), result.as_view_mut())
}

/// The workspace of [`scan`] or [`exclusive_scan`] for `len` elements.
pub fn scan_workspace_bytes<T: Value>(device: &Device, len: usize) -> usize {
    Requirement::of::<T>(scratch_len(group_size::<T>(device), len)).bytes()
}

/// The totals of the tiles and their scan, at every level.
fn scratch_len(local: usize, len: usize) -> usize {
    match len.div_ceil(local * RUN) {
        0 | 1 => 0,
        tiles => 2 * tiles + scratch_len(local, tiles),
    }
}

/// The two kernels must have the same tiles.
fn group_size<T: Value>(device: &Device) -> usize {
    let totals = Tuning::of_reduction::<T>(device);
    let scans = Tuning::of(device, |()| {
        _ = collective::exclusive_scan(Val::<T>::zero(), Val::zero(), |a, _| a)
    });
    totals.local.min(scans.local)
}

fn run<T: Value, C: Fn(Val<T>, Val<T>) -> Val<T> + Inlined>(
    queue: &Queue,
    inclusive: bool,
    x: View<'_, T>,
    identity: T,
    combine: Function<C>,
    result: ViewMut<'_, T>,
) -> Result<Event> {
    require(queue, "the result of a scan", result.as_view(), x.len())?;
    let local = group_size::<T>(queue.device());
    let len = scratch_len(local, x.len());
    queue.routine(&Requirement::of::<T>(len), |queue, mut workspace| {
        // SAFETY: each level writes its totals and its starts whole before it reads them.
        let scratch = unsafe { workspace.take_any(len) };
        Scan { queue, local, identity, combine }.level(inclusive, x, result, scratch)
    })
}

/// What the levels of one scan share.
struct Scan<'a, T, C> {
    queue: &'a Queue,
    local: usize,
    identity: T,
    combine: Function<C>,
}

impl<T: Value, C: Fn(Val<T>, Val<T>) -> Val<T> + Inlined> Scan<'_, T, C> {
    fn level(
        &self,
        inclusive: bool,
        x: View<'_, T>,
        mut result: ViewMut<'_, T>,
        scratch: Option<ViewMut<'_, T>>,
    ) -> Result<()> {
        let Self { queue, local, identity, combine } = *self;
        let tiles = x.len().div_ceil(local * RUN);
        let (range, mut starts) = (NdRange::groups(tiles, local), None);
        if let Some(scratch) = scratch.filter(|_| tiles > 1) {
            let (mut totals, rest) = scratch.into_split_at(tiles)?;
            let (mut scanned, rest) = rest.into_split_at(tiles)?;
            tile_totals(queue, range, combine, identity, &x, &mut totals)?;
            self.level(false, totals.as_view(), scanned.as_view_mut(), Some(rest))?;
            starts = Some(scanned.into_view());
        }
        scan_tiles(queue, range, combine, inclusive, identity, &x, &starts, &mut result).map(drop)
    }
}

/// The inclusive scan of the work-item's own run, which the identity pads.
#[device]
fn scan_run<T: Value>(
    x: &Global<T>,
    identity: Val<T>,
    combine: impl Fn(Val<T>, Val<T>) -> Val<T> + Inlined,
) -> [Val<T>; RUN] {
    let first = (global_id() * RUN).small();
    let whole = (first + RUN <= x.len()) & x.is_aligned(0, RUN);
    let exists = |_: usize, at: usize| first + at < x.len();
    // SAFETY: a whole run exists, and starts a multiple of `RUN` in.
    let elements = unsafe { load_runs(x, &[first], RUN, whole, exists) };
    let mut run: [Val<T>; RUN] =
        std::array::from_fn(|at| select(exists(0, at), elements[at], identity));
    #[unroll]
    for at in 1..RUN {
        run[at] = combine(run[at - 1], run[at]);
    }
    run
}

#[kernel]
fn tile_totals<T: Value, C: Fn(Val<T>, Val<T>) -> Val<T> + Inlined>(
    combine: Const<Function<C>>,
    identity: Val<T>,
    x: &Global<T>,
    totals: &mut Global<T>,
) {
    let own = scan_run(x, identity, combine.get())[RUN - 1];
    totals.store_if(group_id(), collective::reduce(own, combine.get()), local_id() == 0);
}

#[kernel]
fn scan_tiles<T: Value, C: Fn(Val<T>, Val<T>) -> Val<T> + Inlined>(
    combine: Const<Function<C>>,
    inclusive: Const<bool>,
    identity: Val<T>,
    x: &Global<T>,
    starts: &Traced<Option<View<'_, T>>>,
    result: &mut Global<T>,
) {
    let (combine, first) = (combine.get(), (global_id() * RUN).small());
    let run = scan_run(x, identity, combine);
    let start = starts.as_ref().map_or(identity, |starts| starts[group_id()]);
    let before = collective::exclusive_scan(run[RUN - 1], start, combine);
    let scanned: [Val<T>; RUN] = std::array::from_fn(|at| {
        let last = at.checked_sub(usize::from(!*inclusive));
        last.map_or(before, |last| combine(before, run[last]))
    });
    if first + RUN <= result.len() {
        result.store_vector(first, scanned);
    } else {
        #[unroll]
        for (at, value) in scanned.into_iter().enumerate() {
            result.store_if(first + at, value, first + at < result.len());
        }
    }
}
