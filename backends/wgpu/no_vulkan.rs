//! Stands in for `vulkan/` on the systems where wgpu has no Vulkan.

use crate::{DeviceInfo, MemoryInfo};

pub fn describe(_: &wgpu::Adapter, _: wgpu::Features, _: &mut DeviceInfo) {}

pub fn memory(_: &wgpu::Adapter) -> MemoryInfo {
    MemoryInfo::default()
}

pub fn compile(_: &wgpu::Adapter, _: wgpu::Features, _: &str) -> Option<Result<Vec<u32>, String>> {
    None
}
