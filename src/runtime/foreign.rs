//! What the interop modules need of the runtime: other people's work, memory and devices.

use std::mem;
use std::sync::Arc;

use super::config::Settings;
use super::device::Place;
use super::hazards::Hazards;
use super::pool::Allocation;
use super::storage::Storage;
use super::{Access, Buffer, Device, Event, Queue};
use crate::backend::QueueApi;
use crate::backends::{AnyAdapter, AnyMemory, AnyQueue};
use crate::error::Bytes;
use crate::{Error, Result};

/// A stretch of one timeline in which the application enqueues native work of its own.
pub(crate) struct Scope<'a> {
    queue: Queue,
    accesses: Vec<Access<'a>>,
    is_open: bool,
}

impl<'a> Scope<'a> {
    /// Opens a scope after the timeline's work so far, and returns what `look` finds in the timeline.
    pub fn open<T>(queue: &Queue, look: impl FnOnce(&AnyQueue) -> Result<T>) -> Result<(Self, T)> {
        queue.ensure_open()?;
        queue.ensure_not_recording("native work")?;
        let timeline = queue.next_timeline();
        let found = timeline.with_native(|native| look(native))?;
        timeline.flush()?;
        Ok((
            Self {
                queue: queue.on_timeline(timeline.clone()),
                accesses: Vec::new(),
                is_open: true,
            },
            found,
        ))
    }

    /// Makes the timeline wait until the access is safe.
    pub fn add(&mut self, access: Access<'a>) -> Result<()> {
        self.queue.submit(&[access], |_| Ok(()))?;
        self.accesses.push(access);
        self.queue.next_timeline().with_native(AnyQueue::flush)
    }

    /// Numbers the native work, so that a marker made while the scope was open cannot pass for one
    /// that covers it.
    pub fn close(&mut self) -> Result<Event> {
        self.is_open = false;
        self.queue.submit_as_is(&mem::take(&mut self.accesses), |_| Ok(()))
    }
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        if self.is_open {
            // It fails only if the device is lost, which the next call reports.
            let _ = self.close();
        }
    }
}

impl Device {
    /// A device that the application has opened itself.
    #[cfg_attr(not(feature = "wgpu"), expect(dead_code, reason = "only wgpu has such devices"))]
    pub(crate) fn adopt(adapter: AnyAdapter, label: &str) -> Result<Self> {
        let place = Place::Unlisted { label: label.into() };
        let device = Self::new(adapter, place, &Settings::current()?);
        device.native()?;
        Ok(device)
    }

    /// A buffer over the first `len` elements of `room` bytes of the application's memory.
    pub(crate) fn adopt_memory<T>(
        &self,
        memory: AnyMemory,
        room: u64,
        len: usize,
    ) -> Result<Buffer<T>> {
        let (bytes, limit) =
            (len as u128 * size_of::<T>() as u128, self.info().max_allocation_bytes);
        if bytes == 0 || bytes > room.min(limit).into() {
            return Err(Error::InvalidSize(format!(
                "cannot wrap {len} elements of {} bytes: there must be some, and they must fit in {}",
                size_of::<T>(),
                Bytes(room.min(limit))
            )));
        }
        let bytes = bytes as usize;
        let allocation = Allocation { memory, hazards: Hazards::default(), bytes, kind: None };
        Ok(Buffer::new(Storage::owning(self, Arc::new(allocation), bytes), len))
    }
}
