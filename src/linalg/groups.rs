//! What the routines share in choosing their work-groups.

use std::any::type_name;
use std::iter::successors;

use crate::{Aspect, Device, DeviceInfo, DeviceKind, Error};

const MINOR_GROUP_SIZE: usize = 128;

/// Whether the device is a CPU whose driver compiles kernels.
pub(super) fn is_compiling_cpu(info: &DeviceInfo) -> bool {
    info.kind == DeviceKind::Cpu && !info.has(Aspect::TileProduct)
}

/// The work-group of the scaling and the bisection. A single sub-group spares a CPU's compiler most
/// barriers.
pub(super) fn minor_group_size(info: &DeviceInfo) -> usize {
    let wanted = if is_compiling_cpu(info) { info.sub_group_size() } else { MINOR_GROUP_SIZE };
    wanted.min(info.max_work_group_size)
}

pub(super) fn power_of_two_below(value: usize) -> usize {
    1 << value.max(1).ilog2()
}

/// `most`, half of that, and so on down to 1.
pub(super) fn halvings(most: usize) -> impl Iterator<Item = usize> {
    successors(Some(most), |&size| (size > 1).then_some(size / 2))
}

/// The error for a device on which no work-group of a routine fits.
pub(super) fn no_room<T>(device: &Device) -> Error {
    let what = format!("solvers in {}: its work-groups are too small", type_name::<T>());
    Error::Unsupported { device: device.to_string(), what }
}
