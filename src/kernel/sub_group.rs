//! Operations among the work-items of a sub-group: a warp, or a wavefront.
//!
//! Sub-group `s` is the work-items whose [`local_id`] is from `s * size()` on. Where the device has
//! no sub-groups, or the work-group size is not a multiple of it, [`size`] is 1 and
//! each operation still has its meaning. All work-items of a sub-group must reach an operation
//! together; a safe kernel in which some might not is refused.

use super::item::synchronize;
use super::trace::{here, with};
use super::{Index, Val, Value, local_id};
use crate::ir::{Spread, Statement};

/// The number of work-items in a sub-group: a power of two, and a constant of the compiled kernel.
pub fn size() -> usize {
    with(|tracer| tracer.kernel.sub_group_size as usize)
}

/// The sub-group's number in its work-group.
pub fn id() -> Val<usize> {
    uniform(local_id() / size())
}

/// The work-item's number in its sub-group.
pub fn lane() -> Val<usize> {
    if size() == 1 { Val::zero() } else { local_id() % size() }
}

fn uniform<T: Value>(value: Val<T>) -> Val<T> {
    value.map_ids(|tracer, id| tracer.assume(Spread::SubGroup, id))
}

/// The `value` of work-item `lane % size()` of the sub-group.
#[track_caller]
pub fn shuffle<T: Value>(value: Val<T>, lane: impl Index) -> Val<T> {
    if size() == 1 {
        return value;
    }
    let lane = (lane.index() % size()).cast::<u32>().id();
    let site = here(|tracer| tracer.site);
    value.map_ids(|tracer, id| {
        let mut words = tracer.words(id);
        for word in &mut words {
            let result = tracer.fresh(crate::ScalarType::U32);
            let (value, lane) = (tracer.value(*word), tracer.value(lane));
            tracer.emit(Statement::Shuffle { result, value, lane, site });
            *word = tracer.id(result);
        }
        let ty = tracer.type_of(id);
        tracer.join_words(&words, ty)
    })
}

/// The `value` of work-item `lane() ^ mask`.
#[track_caller]
pub fn shuffle_xor<T: Value>(value: Val<T>, mask: impl Index) -> Val<T> {
    shuffle(value, lane() ^ mask.index())
}

/// Combines the sub-group's values, in the order of their lanes, by an associative operation.
/// Every work-item gets the same result.
#[track_caller]
pub fn reduce<T: Value>(value: Val<T>, combine: impl Fn(Val<T>, Val<T>) -> Val<T>) -> Val<T> {
    let mut total = value;
    for step in 0..size().ilog2() {
        total = combine(total, shuffle_xor(total, 1usize << step));
    }
    shuffle(total, 0usize)
}

/// Waits for the sub-group. Afterwards each work-item sees what the others wrote to shared memory
/// before it.
#[track_caller]
pub fn barrier() {
    if size() > 1 {
        synchronize(Statement::SubGroupBarrier);
    }
}
