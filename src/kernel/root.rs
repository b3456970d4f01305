//! A barrier for all the work-groups of a launch, which SYCL calls its root group.

use super::trace::with;
use super::{Global, Val, global_barrier, local_id};
use crate::ir::Statement;

/// Waits for every work-group. Afterwards each work-item sees what all others wrote before it.
///
/// Each work-group adds 1 to `arrivals[0]`, and `target` is what that holds once all have, with wrapping.
///
/// # Safety
///
/// The device must have `has_root_barrier`, and a compute unit for each work-group. Every work-item must call
/// it with the same arguments, or the device hangs.
pub(crate) unsafe fn root_barrier(arrivals: &mut Global<u32>, target: Val<u32>) {
    global_barrier();
    let (counter, is_first) = (arrivals.address(Val::zero()), local_id().below(1usize));
    with(|tracer| {
        let target = tracer.value(target.id());
        tracer.when(is_first.id(), |tracer| tracer.emit(Statement::Meet { counter, target }));
    });
    global_barrier();
}
