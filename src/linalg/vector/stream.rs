//! How to read memory at a device's full speed.

use std::iter::successors;

use crate::kernel::footprint::shared_bytes;
use crate::prelude::*;
use crate::{DeviceKind, collective};

/// The shape of a kernel that is bound by memory.
#[derive(Clone, Copy)]
pub struct Tuning {
    /// Work-items in a work-group: a power of two.
    pub local: usize,
    /// The work-groups that fill the device.
    pub groups: usize,
    /// The most turns of a work-item's loop.
    pub max_turns: usize,
    /// The work-items that can shuffle with each other.
    pub sub_group: usize,
    pub is_cpu: bool,
}

impl Tuning {
    /// The shape for a kernel whose shared memory is all taken by `code`, which is only measured.
    pub fn of(device: &Device, code: impl Fn(()) + Copy) -> Self {
        let info = device.info();
        let is_cpu = info.kind == DeviceKind::Cpu;
        let (wanted, groups_per_unit, units) = if is_cpu { (512, 2, 8) } else { (256, 8, 64) };
        let mut sizes = successors(Some(wanted), |&size| (size > 1).then_some(size / 2));
        let local =
            sizes.find(|&size| shared_bytes(device, [size, 1], (), code).is_some()).unwrap_or(1);
        Self {
            local,
            sub_group: if info.sub_group_size() <= local { info.sub_group_size() } else { 1 },
            groups: info.compute_units.unwrap_or(units).max(1) * groups_per_unit,
            max_turns: info.max_loop_iterations.map_or(usize::MAX, |limit| limit.div_ceil(4)),
            is_cpu,
        }
    }

    /// The shape for a kernel that reduces a `U` from each work-item.
    pub fn of_reduction<U: Value>(device: &Device) -> Self {
        Self::of(device, |()| _ = collective::reduce(Val::<U>::zero(), |a, _| a))
    }

    /// How many consecutive elements a work-item loads at once: 16 bytes of them on a GPU. A CPU
    /// makes its vectors out of neighbouring work-items instead.
    pub fn width(self, element_bytes: usize) -> usize {
        if self.is_cpu || !element_bytes.is_power_of_two() {
            1
        } else {
            (16 / element_bytes).max(1)
        }
    }
}

/// `width` elements from each of `starts`, run after run, with all the loads in flight together.
///
/// If `whole` holds they are vector loads. Otherwise element `at` of run `run` is loaded only where
/// `exists(run, at)` holds, and is zero elsewhere.
///
/// # Safety
///
/// All that is loaded must be in bounds. `whole` must imply that all of it exists, and that every
/// run is aligned.
#[device]
pub unsafe fn load_runs<T: Value>(
    from: &Global<T>,
    starts: &[Val<usize>],
    width: usize,
    whole: Val<bool>,
    exists: impl Fn(usize, usize) -> Val<bool>,
) -> Vec<Val<T>> {
    let mut elements = vec![Val::<T>::zero(); starts.len() * width];
    if whole & (width > 1) {
        #[unroll]
        for (run, &start) in elements.chunks_mut(width).zip(starts) {
            // SAFETY: the caller's promise.
            run.copy_from_slice(&unsafe { from.load_aligned(start, width, true) });
        }
    } else {
        #[unroll]
        for (index, element) in elements.iter_mut().enumerate() {
            let (run, at) = (index / width, index % width);
            *element = from.load_or_zero(starts[run] + at, exists(run, at));
        }
    }
    elements
}
