//! What the host device says of itself, plainly or posing as a GPU.

use std::num::NonZero;

use sysinfo::{CpuRefreshKind, RefreshKind, System};

use super::interpreter::MAX_GROUP_SIZE;
use super::memory::{ALIGNMENT, system_memory};
use crate::backend::DeviceInfoApi;
use crate::backends::{AnyDevice, Options};
use crate::{
    Aspect, Backend, DeviceInfo, DeviceKind, MatrixInput, MatrixShape, Result, ScalarType,
};

pub struct Adapter {
    info: DeviceInfo,
    check: bool,
}

impl Adapter {
    pub fn new(options: &Options) -> Self {
        let mut info = match options.pose {
            Some(sub_group_size) => posing(sub_group_size),
            None => plain(),
        };
        info.aspects.sort();
        info.derive_element_types();
        Self { info, check: options.check }
    }
}

impl DeviceInfoApi for Adapter {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn open(&self) -> Result<AnyDevice> {
        Ok(super::Device { name: format!("host ({})", self.info.name), check: self.check }.into())
    }
}

/// What holds whether or not the device poses.
fn common(extra_aspect: Aspect) -> DeviceInfo {
    let total_bytes = system_memory().total_bytes;
    DeviceInfo {
        backend: Backend::Host,
        host_unified_memory: Some(true),
        native_host_atomics: Some(true),
        global_memory_bytes: total_bytes,
        max_allocation_bytes: total_bytes.unwrap_or(u64::MAX).min(isize::MAX as u64),
        base_alignment_bytes: Some(ALIGNMENT),
        max_work_group_size: MAX_GROUP_SIZE,
        max_work_item_sizes: [MAX_GROUP_SIZE; 3],
        subnormals: Some(true),
        nan_and_infinity: Some(true),
        aspects: vec![
            Aspect::Fp64,
            Aspect::Fp64Transcendentals,
            Aspect::Int64,
            Aspect::Atomic64,
            Aspect::ManagedMemory,
            Aspect::ConcurrentWork,
            Aspect::QueueProfiling,
            extra_aspect,
        ],
        ..DeviceInfo::default()
    }
}

fn plain() -> DeviceInfo {
    let wanted = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing());
    let system = System::new_with_specifics(wanted).ok();
    let cpu = system.as_ref().and_then(|system| system.cpus().first());
    let known = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
    DeviceInfo {
        name: cpu.and_then(|cpu| known(cpu.brand())).unwrap_or_else(|| "CPU".into()),
        vendor: cpu.and_then(|cpu| known(cpu.vendor_id())),
        kind: DeviceKind::Cpu,
        architecture: Some(std::env::consts::ARCH.into()),
        compute_units: std::thread::available_parallelism().ok().map(NonZero::get),
        local_memory_bytes: 4 << 20,
        max_nd_range_groups: [i32::MAX as usize; 3],
        ..common(Aspect::TileProduct)
    }
}

fn posing(sub_group_size: usize) -> DeviceInfo {
    use MatrixInput::{Exact, Tf32};
    use ScalarType::{BF16, F16, F32, F64, I8, I32};
    let mut info = DeviceInfo {
        name: format!("CPU posing as a GPU with sub-groups of {sub_group_size}"),
        kind: DeviceKind::Gpu,
        compute_units: Some(3),
        local_memory_bytes: 48 << 10,
        max_nd_range_groups: [65535; 3],
        ..common(Aspect::AsyncCopy)
    };
    if sub_group_size > 1 {
        info.aspects.push(Aspect::SubGroups);
        info.sub_group_sizes = vec![sub_group_size];
        info.matrix_shapes = vec![
            MatrixShape::new(Exact(F16), F32, [16, 16, 16]),
            MatrixShape::new(Exact(BF16), F32, [16, 16, 16]),
            MatrixShape::new(Tf32, F32, [16, 16, 8]),
            MatrixShape::new(Exact(I8), I32, [16, 16, 32]),
            MatrixShape::new(Exact(F64), F64, [16, 8, 4]),
        ];
    }
    info
}
