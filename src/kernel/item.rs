//! Where a work-item is in its launch, and how it meets the others of its work-group.

use std::sync::Arc;

use super::Val;
use super::range::Grid;
use super::trace::{here, with};
use crate::ir::{Op, Statement};
use crate::{DeviceInfo, ScalarType};

fn grid() -> Grid {
    with(|tracer| tracer.grid).expect("the grid is traced before the kernel's body")
}

fn first<T: Copy, const N: usize>(all: [T; 3]) -> [T; N] {
    const { assert!(N <= 3, "a range has at most three dimensions") };
    std::array::from_fn(|dimension| all[dimension])
}

/// The work-item's index in the whole range, along dimension 0.
pub fn global_id() -> Val<usize> {
    global_ids::<1>()[0]
}

/// The work-item's index in the whole range, along the first `N` dimensions:
/// `let [x, y] = global_ids();`.
pub fn global_ids<const N: usize>() -> [Val<usize>; N] {
    let (group, local, size) = (group_ids::<3>(), local_ids::<3>(), local_sizes::<3>());
    first([0, 1, 2].map(|dimension| group[dimension] * size[dimension] + local[dimension]))
}

/// The number of work-items along dimension 0, after rounding up to whole work-groups.
pub fn global_size() -> Val<usize> {
    group_count() * local_sizes::<1>()[0]
}

/// The work-item's number in its work-group, below [`local_size`]. All dimensions count.
pub fn local_id() -> Val<usize> {
    if local_size() == 1 {
        return Val::zero();
    }
    Val::<u32>::of(with(|tracer| tracer.pure(ScalarType::U32, Op::LocalId))).cast()
}

/// The work-item's index in its work-group, along the first `N` dimensions.
pub fn local_ids<const N: usize>() -> [Val<usize>; N] {
    let [x, y, z] = local_sizes();
    let (number, row) = (local_id(), local_id() / x);
    first(match [y, z] {
        [1, 1] => [number, Val::zero(), Val::zero()],
        [_, 1] => [number % x, row, Val::zero()],
        _ => [number % x, row % y, row / y],
    })
}

/// The number of work-items in a work-group. It is a constant of the compiled kernel.
pub fn local_size() -> usize {
    local_sizes::<3>().iter().product()
}

/// The size of a work-group along the first `N` dimensions.
pub fn local_sizes<const N: usize>() -> [usize; N] {
    first(with(|tracer| tracer.target.local))
}

/// The work-group's index along dimension 0.
pub fn group_id() -> Val<usize> {
    grid().group[0]
}

/// The work-group's index along the first `N` dimensions.
pub fn group_ids<const N: usize>() -> [Val<usize>; N] {
    first(grid().group)
}

/// The number of work-groups along dimension 0.
pub fn group_count() -> Val<usize> {
    grid().groups[0]
}

/// The number of work-groups along the first `N` dimensions.
pub fn group_counts<const N: usize>() -> [Val<usize>; N] {
    first(grid().groups)
}

#[track_caller]
pub(crate) fn synchronize(statement: impl FnOnce(crate::ir::Site) -> Statement) {
    here(|tracer| {
        if tracer.borrowed_elements > 0 {
            tracer.refuse(
                "an element is still borrowed with `&mut` at this barrier, so its store would come \
                 after it; end the borrow first",
            );
        }
        tracer.emit(statement(tracer.site));
    });
}

/// Waits for the whole work-group. Afterwards each work-item sees what the others wrote to shared
/// memory before it.
///
/// Every work-item must reach it. A safe kernel in which some might not is refused.
#[track_caller]
pub fn barrier() {
    synchronize(|site| Statement::Barrier { global: false, site });
}

/// A [`barrier`] that also covers what the work-group wrote to global memory.
#[track_caller]
pub fn global_barrier() {
    synchronize(|site| Statement::Barrier { global: true, site });
}

/// The device that the kernel is being traced for. An `if` on its capabilities leaves no code.
pub fn target() -> Arc<DeviceInfo> {
    with(|tracer| tracer.target.info.clone())
}

/// Asks the compiler to use few enough registers for this many work-groups to share a compute unit.
pub fn hint_groups_per_unit(groups: usize) {
    with(|tracer| tracer.kernel.groups_per_unit = u32::try_from(groups).ok().filter(|&n| n > 0));
}
