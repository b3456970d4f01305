//! An open device: what its queues share, and its allocations and programs.

use std::sync::Arc;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::context::Context;
use super::copy::Copiers;
use super::memory::{PinnedBuffers, USAGE};
use super::program::BindGroups;
use super::readback::Readbacks;
use super::sentinel::Sentinel;
use super::stream::Stream;
use super::{Memory, Program, Queue, vulkan};
use crate::backend::{DeviceApi, KernelCache, MemoryKind};
use crate::backends::{AnyMemory, AnyProgram, AnyQueue};
use crate::{Aspect, DeviceInfo, Error, MemoryInfo, Result, ir};

pub struct Device(pub(super) Arc<Shared>);

/// What all of a device's handles share. `stream` is locked before the others, never after.
pub struct Shared {
    pub context: Context,
    pub stream: Mutex<Stream>,
    pub readbacks: Readbacks,
    pub bind_groups: BindGroups,
    pub copiers: Copiers,
    pub pinned: PinnedBuffers,
    /// Whether its timestamps work, once one has been tried.
    pub has_clock: OnceCell<bool>,
}

impl Device {
    pub(super) fn new(
        adapter: wgpu::Adapter,
        device: wgpu::Device,
        queue: wgpu::Queue,
        info: &DeviceInfo,
        owned: bool,
    ) -> Result<Self> {
        let context = Context::new(adapter, device, queue, info, owned)?;
        let mut stream = Stream::default();
        if context.api == wgpu::Backend::Metal {
            stream.sentinel = Some(Sentinel::new(&context)?);
        }
        Ok(Self(Arc::new(Shared {
            context,
            stream: Mutex::new(stream),
            has_clock: OnceCell::new(),
            readbacks: Readbacks::default(),
            bind_groups: BindGroups::default(),
            copiers: Copiers::default(),
            pinned: PinnedBuffers::default(),
        })))
    }

    pub fn native(&self) -> (&wgpu::Adapter, &wgpu::Device, &wgpu::Queue) {
        let Context { adapter, device, queue, .. } = &self.0.context;
        (adapter, device, queue)
    }

    /// Adopts a buffer that the application made on this device.
    pub fn wrap_buffer(&self, buffer: wgpu::Buffer) -> Result<Memory> {
        let context = &self.0.context;
        if !buffer.usage().contains(USAGE) {
            return Err(Error::InvalidArgument(format!(
                "the wgpu buffer has {:?}; create it with STORAGE, COPY_SRC and COPY_DST",
                buffer.usage()
            )));
        }
        let (bytes, limit) = (buffer.size(), context.info.max_allocation_bytes);
        if bytes == 0 || !bytes.is_multiple_of(16) || bytes > limit {
            return Err(Error::InvalidSize(format!(
                "the wgpu buffer has {bytes} bytes; it needs a multiple of 16, from 16 to {limit}"
            )));
        }
        let memory = Memory::of_buffer(&self.0, buffer);
        // Binding it finds a buffer of another device now, before it can spoil a batch.
        let bound = [memory.bound()?; 2];
        self.0.bind_groups.get(context, self.0.byte_copier()?, &bound).map_err(|error| {
            Error::InvalidArgument(format!("the wgpu buffer cannot be used here: {error}"))
        })?;
        Ok(memory)
    }
}

impl DeviceApi for Device {
    fn memory(&self) -> MemoryInfo {
        vulkan::memory(&self.0.context.adapter)
    }

    fn allocate(&self, bytes: usize, kind: MemoryKind) -> Result<AnyMemory> {
        let context = &self.0.context;
        let memory = match kind {
            MemoryKind::Device | MemoryKind::Status => Memory::on_device(&self.0, bytes)?,
            MemoryKind::Pinned => {
                Memory::on_host(&self.0, bytes).ok_or_else(|| Error::OutOfMemory {
                    bytes: bytes as u64,
                    device: context.name(),
                    reason: "the host has too little memory left".into(),
                })?
            }
            MemoryKind::Managed => {
                let what = "managed memory".into();
                return Err(Error::Unsupported { device: context.name(), what });
            }
        };
        Ok(memory.into())
    }

    fn compile(&self, kernel: &ir::Kernel, cache: &KernelCache) -> Result<AnyProgram> {
        Program::compile(&self.0.context, kernel, cache).map(AnyProgram::Wgpu)
    }

    fn create_queue(&self, profiling: bool) -> Result<AnyQueue> {
        let context = &self.0.context;
        context.check()?;
        if profiling && !context.info.has(Aspect::QueueProfiling) {
            let what = "timestamp queries, which a profiling queue needs".into();
            return Err(Error::Unsupported { device: context.name(), what });
        }
        if profiling {
            self.0.rehearse_copies()?;
        }
        Ok(Queue::new(Arc::clone(&self.0)).into())
    }
}
