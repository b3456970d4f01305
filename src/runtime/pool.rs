//! Keeps freed memory for reuse. Its hazards stay with it, so that reuse needs no wait.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;

use super::hazards::Hazards;
use super::timeline::Timeline;
use crate::backend::MemoryKind;
use crate::backends::AnyMemory;
use crate::{DeviceInfo, DeviceKind};

const MAX_ENTRIES: usize = 256;
/// The most that one shelf keeps of the host's own memory.
const MAX_HOST_BYTES: u64 = 256 << 20;
/// With this many busy allocations of a size, waiting for another timeline beats making one more.
const MAX_BUSY: usize = 4;

/// Native memory. Dropping it waits for the work that uses it.
pub(super) struct Allocation {
    pub memory: AnyMemory,
    pub hazards: Hazards,
    pub bytes: usize,
    /// `None` for memory that the application owns, which is never reused.
    pub kind: Option<MemoryKind>,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // It fails only if the device is lost, and the work has ended even then.
        let _ = self.hazards.wait(true);
    }
}

pub(super) struct Pool {
    for_kernels: Shelf,
    pinned: Shelf,
}

struct Shelf {
    capacity_bytes: usize,
    /// Oldest first.
    free: Mutex<VecDeque<Arc<Allocation>>>,
}

/// Rounds a size up by at most an eighth, so that similar requests share allocations.
pub(super) fn size_class(bytes: usize) -> Option<usize> {
    let step = (bytes.checked_next_power_of_two()? / 16).clamp(16, 2 << 20);
    bytes.max(1).checked_next_multiple_of(step)
}

impl Pool {
    pub fn new(info: &DeviceInfo) -> Self {
        let share = info.global_memory_bytes.map_or(1 << 30, |total| total / 8);
        let shares_host_memory = info.kind == DeviceKind::Cpu || info.integrated == Some(true);
        let capacity = if shares_host_memory { share.min(MAX_HOST_BYTES) } else { share };
        let shelf = |capacity: u64| Shelf {
            capacity_bytes: capacity.try_into().unwrap_or(usize::MAX),
            free: Mutex::default(),
        };
        Self { for_kernels: shelf(capacity), pinned: shelf(capacity.min(MAX_HOST_BYTES)) }
    }

    fn shelf(&self, kind: MemoryKind) -> &Shelf {
        if kind == MemoryKind::Pinned { &self.pinned } else { &self.for_kernels }
    }

    /// Takes an allocation for work on `timeline`. Memory that the host touches is always idle.
    pub fn take(
        &self,
        bytes: usize,
        kind: MemoryKind,
        timeline: Option<&Arc<Timeline>>,
    ) -> Option<Arc<Allocation>> {
        let on_device = kind == MemoryKind::Device;
        let timeline = timeline.filter(|_| on_device);
        let mut free = self.shelf(kind).free.lock();
        let mut fitting =
            (0..free.len()).filter(|&i| free[i].bytes == bytes && free[i].kind == Some(kind));
        let index = match fitting.clone().rfind(|&i| free[i].hazards.is_idle(timeline)) {
            Some(idle) => idle,
            None if on_device && fitting.clone().count() >= MAX_BUSY => fitting.next()?,
            None => return None,
        };
        free.remove(index)
    }

    pub fn give(&self, mut allocation: Arc<Allocation>) {
        let shelf = allocation.kind.map(|kind| self.shelf(kind));
        let Some(shelf) = shelf.filter(|shelf| allocation.bytes <= shelf.capacity_bytes) else {
            return;
        };
        // A graph and a buffer may share it, and then the later to go gives it back.
        let Some(own) = Arc::get_mut(&mut allocation) else { return };
        own.hazards.discard_contents();
        let mut evicted = Vec::new();
        let mut free = shelf.free.lock();
        free.push_back(allocation);
        let mut held: usize = free.iter().map(|entry| entry.bytes).sum();
        while (held > shelf.capacity_bytes || free.len() > MAX_ENTRIES)
            && let Some(oldest) = free.pop_front()
        {
            held -= oldest.bytes;
            evicted.push(oldest);
        }
        // Freeing may wait, so the lock goes first.
        drop(free);
    }

    /// Frees everything, once its work is complete.
    pub fn empty(&self) {
        let all = [&self.for_kernels, &self.pinned].map(|shelf| mem::take(&mut *shelf.free.lock()));
        drop(all);
    }
}
