//! Allocations: wgpu buffers, and host memory that stands in for pinned memory.

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use wgpu::BufferUsages;

use super::device::Shared;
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

pub struct Memory(Place);

enum Place {
    Device(Bound),
    /// wgpu copies only through its own staging buffers, so nothing is gained by locking pages.
    Host(HostBlock),
}

/// A buffer that kernels can bind.
pub struct Bound {
    /// Unique in the process.
    pub id: u64,
    pub buffer: wgpu::Buffer,
    owner: Weak<Shared>,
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

    pub(super) fn on_host(bytes: usize) -> Option<Self> {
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
            Place::Host(_) => Err(Error::InvalidArgument("pinned memory is not a buffer".into())),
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

impl Drop for HostBlock {
    fn drop(&mut self) {
        // SAFETY: the pointer came from `alloc_zeroed` with this layout.
        unsafe { alloc::dealloc(self.0.as_ptr(), self.1) }
    }
}
