//! What the host device says of itself when it poses as another.

use crate::MatrixInput::{Exact, Tf32};
use crate::ScalarType::{BF16, F16, F32, F64, I8, I32};
use crate::{Aspect, DeviceInfo, DeviceKind, Error, MatrixShape, Result};

const MAX_SUB_GROUP_SIZE: usize = 128;
const MAX_MATRIX_SIDE: usize = 64;
/// The work-groups along a dimension that every GPU allows.
const GRID_SIDE: usize = 65535;

/// A shape for each pair of types that matrix units take, but for exact `f32`.
const SHAPES: [MatrixShape; 5] = [
    MatrixShape::new(Exact(F16), F32, [16, 16, 16]),
    MatrixShape::new(Exact(BF16), F32, [16, 16, 16]),
    MatrixShape::new(Tf32, F32, [16, 16, 8]),
    MatrixShape::new(Exact(I8), I32, [16, 16, 32]),
    MatrixShape::new(Exact(F64), F64, [16, 8, 4]),
];

/// A made-up GPU that has all that the host can do.
pub(super) fn with_sub_groups(size: usize, mut host: DeviceInfo) -> DeviceInfo {
    host.aspects.extend([Aspect::AsyncCopy, Aspect::SubGroups]);
    DeviceInfo {
        name: format!("CPU posing as a GPU with sub-groups of {size}"),
        kind: DeviceKind::Gpu,
        compute_units: Some(3),
        local_memory_bytes: 48 << 10,
        max_nd_range_groups: [GRID_SIDE; 3],
        sub_group_sizes: vec![size],
        matrix_shapes: SHAPES.into(),
        shows_fragment_entries: true,
        ..host
    }
}

/// `wanted`, cut down to what the `host` can do, and with the limits that it leaves at zero filled in.
pub(super) fn as_described(wanted: &DeviceInfo, host: &DeviceInfo) -> Result<DeviceInfo> {
    if let Some(flaw) = flaw(wanted) {
        return Err(Error::InvalidArgument(format!("the host cannot pose as this device: {flaw}")));
    }
    let or_if_zero = |limit, usual| if limit == 0 { usual } else { limit };
    let group_size = wanted.max_work_group_size.min(host.max_work_group_size);
    let name = if wanted.name.is_empty() { "another device" } else { &wanted.name };
    let mut info = DeviceInfo {
        name: format!("CPU posing as {name}"),
        backend: host.backend,
        max_allocation_bytes: match wanted.max_allocation_bytes {
            0 => host.max_allocation_bytes,
            limit => limit.min(host.max_allocation_bytes),
        },
        base_alignment_bytes: host.base_alignment_bytes,
        max_work_group_size: group_size,
        max_work_item_sizes: wanted.max_work_item_sizes.map(|size| or_if_zero(size, group_size)),
        max_nd_range_groups: wanted.max_nd_range_groups.map(|count| or_if_zero(count, GRID_SIDE)),
        uuid: None,
        pci_address: None,
        has_root_barrier: false,
        ..wanted.clone()
    };
    info.aspects.retain(|&aspect| aspect != Aspect::WarpGroupMatrix);
    Ok(info)
}

fn flaw(info: &DeviceInfo) -> Option<String> {
    let is_within = |size: usize, most| size.is_power_of_two() && size <= most;
    let is_possible = |shape: &&MatrixShape| {
        let types = (shape.input, shape.accumulator);
        let is_known = SHAPES.iter().any(|known| (known.input, known.accumulator) == types);
        (is_known || types == (Exact(F32), F32))
            && [shape.m, shape.n, shape.k].iter().all(|&side| is_within(side, MAX_MATRIX_SIDE))
    };
    let sizes = &info.sub_group_sizes;
    if info.max_work_group_size == 0 {
        Some("`max_work_group_size` is 0".into())
    } else if info.compute_units == Some(0) {
        Some("`compute_units` is 0; use `None` for a device that does not tell".into())
    } else if !sizes.iter().all(|&size| is_within(size, MAX_SUB_GROUP_SIZE)) {
        Some(format!(
            "`sub_group_sizes` are {sizes:?}, not powers of two up to {MAX_SUB_GROUP_SIZE}"
        ))
    } else if info.has(Aspect::SubGroups) && sizes.is_empty() {
        Some("it has `Aspect::SubGroups`, but `sub_group_sizes` is empty".into())
    } else {
        let impossible = info.matrix_shapes.iter().find(|shape| !is_possible(shape));
        impossible.map(|shape| format!("no matrix unit has the shape {shape:?}"))
    }
}
