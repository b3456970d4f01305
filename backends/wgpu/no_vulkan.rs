//! Stands in for `vulkan/` on the systems where wgpu has no Vulkan.

use std::ptr::NonNull;

use crate::{DeviceInfo, MemoryInfo};

pub enum Pinned {}

impl Pinned {
    pub fn new(_: &wgpu::Device, _: u64) -> Option<(Self, wgpu::Buffer)> {
        None
    }

    pub fn start(&self) -> NonNull<u8> {
        match *self {}
    }
}

pub fn describe(_: &wgpu::Adapter, _: wgpu::Features, _: &mut DeviceInfo) {}

pub fn memory(_: &wgpu::Adapter) -> MemoryInfo {
    MemoryInfo::default()
}

pub fn compile(_: &wgpu::Adapter, _: wgpu::Features, _: &str) -> Option<Result<Vec<u32>, String>> {
    None
}
