//! Allocations: wgpu buffers, and pinned or plain host memory.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use wgpu::BufferUsages;

use super::device::Shared;
use super::vulkan::Pinned;
use crate::backend::MemoryApi;
use crate::backends::{AnyMemory, Variant};
use crate::{Error, Result};

pub const USAGE: BufferUsages =
    BufferUsages::STORAGE.union(BufferUsages::COPY_SRC).union(BufferUsages::COPY_DST);

/// So that an application can draw from a buffer without copying it.
const RENDER_USAGE: BufferUsages = BufferUsages::VERTEX
    .union(BufferUsages::INDEX)
    .union(BufferUsages::UNIFORM)
    .union(BufferUsages::INDIRECT);

/// Smaller blocks gain nothing from being pinned, and a driver allows few allocations of its own.
const MIN_PINNED_BYTES: usize = 256 << 10;

pub struct Memory(Place);

enum Place {
    Device(Bound),
    Pinned(PinnedBlock),
    /// Stands in for pinned memory, and is copied through staging buffers like any other.
    Host(HostBlock),
}

/// A buffer that kernels can bind.
pub struct Bound {
    /// Unique in the process.
    pub id: u64,
    pub buffer: wgpu::Buffer,
    owner: Weak<Shared>,
}

struct PinnedBlock {
    memory: Pinned,
    owner: Weak<Shared>,
}

/// The buffers over a device's pinned blocks, by their address on the host.
#[derive(Default)]
pub struct PinnedBuffers(Mutex<BTreeMap<usize, wgpu::Buffer>>);

impl PinnedBuffers {
    /// The buffer that holds these bytes of the host, and their offset in it.
    pub fn find(&self, start: *const u8, bytes: usize) -> Option<(wgpu::Buffer, usize)> {
        let buffers = self.0.lock();
        let (base, buffer) = buffers.range(..=start.addr()).next_back()?;
        let offset = start.addr() - base;
        ((offset + bytes) as u64 <= buffer.size()).then(|| (buffer.clone(), offset))
    }
}

struct HostBlock(NonNull<u8>, Layout);

// SAFETY: the block owns its bytes, and only hands out a raw pointer to them.
unsafe impl Send for HostBlock {}
// SAFETY: as for `Send`.
unsafe impl Sync for HostBlock {}

pub fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Memory {
    pub(super) fn of_buffer(owner: &Arc<Shared>, buffer: wgpu::Buffer) -> Self {
        Self(Place::Device(Bound { id: next_id(), buffer, owner: Arc::downgrade(owner) }))
    }

    pub(super) fn on_device(owner: &Arc<Shared>, bytes: usize) -> Result<Self> {
        let buffer = owner.context.create_buffer(bytes as u64, USAGE | RENDER_USAGE)?;
        Ok(Self::of_buffer(owner, buffer))
    }

    pub(super) fn on_host(owner: &Arc<Shared>, bytes: usize) -> Option<Self> {
        let context = &owner.context;
        if (MIN_PINNED_BYTES as u64..=context.limits.max_buffer_size).contains(&(bytes as u64))
            && let Ok(Some((memory, buffer))) =
                context.scoped(|| Pinned::new(&context.device, bytes as u64))
        {
            owner.pinned.0.lock().insert(memory.start().addr().get(), buffer);
            return Some(Self(Place::Pinned(PinnedBlock { memory, owner: Arc::downgrade(owner) })));
        }
        let layout = Layout::from_size_align(bytes.max(1), 16).ok()?;
        // SAFETY: the layout's size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
        Some(Self(Place::Host(HostBlock(start, layout))))
    }

    pub fn native(&self) -> Result<&wgpu::Buffer> {
        self.bound().map(|bound| &bound.buffer)
    }

    pub(super) fn bound(&self) -> Result<&Bound> {
        match &self.0 {
            Place::Device(bound) => Ok(bound),
            _ => Err(Error::InvalidArgument("pinned memory is not a buffer".into())),
        }
    }
}

impl Bound {
    pub fn of(memory: &AnyMemory) -> Result<&Self> {
        Variant::<Memory>::variant(memory)?.bound()
    }
}

impl MemoryApi for Memory {
    fn host_pointer(&self) -> Option<*mut u8> {
        match &self.0 {
            Place::Device(_) => None,
            Place::Pinned(block) => Some(block.memory.start().as_ptr()),
            Place::Host(block) => Some(block.0.as_ptr()),
        }
    }
}

impl Drop for Bound {
    /// A cached bind group would keep the buffer alive.
    fn drop(&mut self) {
        if let Some(owner) = self.owner.upgrade() {
            owner.bind_groups.forget(self.id);
        }
    }
}

impl Drop for PinnedBlock {
    fn drop(&mut self) {
        if let Some(owner) = self.owner.upgrade() {
            owner.pinned.0.lock().remove(&self.memory.start().addr().get());
        }
    }
}

impl Drop for HostBlock {
    fn drop(&mut self) {
        // SAFETY: the pointer came from `alloc_zeroed` with this layout.
        unsafe { alloc::dealloc(self.0.as_ptr(), self.1) }
    }
}
