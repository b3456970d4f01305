//! Many sums across a work-group at once, for little more than the cost of one.

use crate::kernel::*;

/// The most partial sums that a work-item adds up between two barriers, unless there are more.
const RADIX: usize = 16;

/// Adds up each of `values` over every team of `width` consecutive work-items. Both counts are
/// powers of two, and there are no more values than a team has work-items.
///
/// Work-item `team * values.len() + i` gets that team's sum of value `i`, and the others get zero.
/// A barrier must come before the next call.
#[device]
pub(super) fn team_sums<T: Field>(values: Vec<Val<T>>, width: usize) -> Val<T> {
    let (count, id) = (values.len(), local_id());
    let lanes = sub_group::size().min(width);
    let (sums, parts) = (count * local_size() / width, width / lanes);
    // SAFETY: all of it is written just below.
    let mut partial = unsafe { Shared::<T>::uninit(parts * sums) };

    let (team, part, lane) = match width == local_size() {
        true => (Val::zero(), id / lanes, id % lanes),
        false => (id / width, id % width / lanes, id % lanes),
    };
    #[unroll]
    for (i, value) in lane_sums(values, lanes).into_iter().enumerate() {
        partial.store_if(part * sums + team * count + lane + i * lanes, value, lane < count);
    }
    fold(&mut partial, parts * sums, sums)
}

/// Adds up each value over `lanes` neighbouring work-items of a sub-group, and deals the sums out:
/// result `i` of lane `l` is the sum of value `i * lanes + l`.
///
/// In each round a work-item passes on one half of its values and takes over the other half.
#[device]
pub(super) fn lane_sums<T: Field>(values: Vec<Val<T>>, lanes: usize) -> Vec<Val<T>> {
    (0..lanes.ilog2()).map(|bit| 1usize << bit).fold(values, |values, mask| {
        let is_upper = sub_group::lane() & mask != 0;
        let exchange = |pair: &[Val<T>]| {
            let (low, high) = (pair[0], pair[pair.len() - 1]);
            select::<T>(is_upper, high, low)
                + sub_group::shuffle_xor(select::<T>(is_upper, low, high), mask)
        };
        values.chunks(2).map(exchange).collect()
    })
}

/// Adds up the first `len` entries of `partial`, which have just been written, `sums` apart.
/// Work-item `i < sums` gets the sum from entry `i` on, and the others get zero.
#[device]
pub(super) fn fold<T: Field>(partial: &mut Shared<T>, len: usize, sums: usize) -> Val<T> {
    let (id, left) = (local_id(), (len / RADIX).clamp(sums, local_size()));
    barrier();
    let total = if id < left {
        (0..len / left).map(|i| partial[id + i * left]).sum::<Val<T>>()
    } else {
        Val::<T>::zero()
    };
    if left == sums {
        total
    } else {
        partial.store_if(id, total, id < left);
        fold(partial, left, sums)
    }
}
