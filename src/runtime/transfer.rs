//! Copies between a device and the host's slices. Each has finished with its slice on return.

use std::mem::MaybeUninit;
use std::sync::Arc;

use super::hazards::Dependency;
use super::layout::{bytes_of, normalise, reserve};
use super::{AsView, AsViewMut, Event, Queue, Region, View, timelines};
use crate::{Element, Error, Result};

/// Writes up to this size are copied aside, so that the host need not wait for the queue.
pub(super) const STAGED_BYTES: usize = 32 << 10;

pub(super) fn check_same_length(from: usize, to: usize) -> Result<()> {
    if from == to {
        return Ok(());
    }
    Err(Error::InvalidSize(format!(
        "cannot copy {from} elements to {to}; take a view to copy a part"
    )))
}

impl Queue {
    /// Copies `from` into device memory of the same length.
    ///
    /// Above 32 KiB it waits for the copy. [`Queue::write_async`] never waits for the queue.
    pub fn write<T: Element>(&self, to: &mut impl AsViewMut<T>, from: &[T]) -> Result<()> {
        let to = to.as_view_mut();
        check_same_length(from.len(), to.len())?;
        self.write_bytes(to.region(), bytes_of(from)).map(drop)
    }

    /// Waits for the work that writes `from`, and copies it into a slice of the same length.
    pub fn read<T: Element>(&self, from: &impl AsView<T>, to: &mut [T]) -> Result<()> {
        let from = from.as_view();
        check_same_length(from.len(), to.len())?;
        // SAFETY: the slice is as long as the region.
        let outcome = unsafe { self.read_bytes(from.region(), to.as_mut_ptr().cast()) };
        // SAFETY: the copy is over. Even one that failed may have written some of the slice.
        unsafe { normalise(to.as_mut_ptr(), to.len()) };
        outcome
    }

    pub(super) fn read_to_vec<T: Element>(&self, from: View<'_, T>) -> Result<Vec<T>> {
        let mut values = reserve::<T>(from.len())?;
        // SAFETY: the vector has room for the region, which then initialises it.
        unsafe {
            self.read_bytes(from.region(), values.as_mut_ptr().cast())?;
            normalise(values.as_mut_ptr(), from.len());
            values.set_len(from.len());
        }
        Ok(values)
    }

    /// Copies the first `to.bytes` of `from`.
    pub(super) fn write_bytes(&self, to: Region<'_>, from: &[MaybeUninit<u8>]) -> Result<Event> {
        let from = &from[..to.bytes];
        if self.is_recording() {
            return self.keep_write(to, from);
        }
        let staged = from.len() <= STAGED_BYTES;
        let outcome = self.submit(&[to.write()], |submission| {
            if from.is_empty() {
                return Ok(());
            }
            let pointer = if staged { submission.stage(from) } else { from.as_ptr().cast() };
            // SAFETY: the timeline keeps staged bytes, and the others are waited for below.
            unsafe { submission.native.write(to.span(), pointer) }
        });
        if staged { outcome } else { self.release_host_memory(outcome) }
    }

    /// # Safety
    ///
    /// `to` is valid for writes of `from.bytes`.
    pub(super) unsafe fn read_bytes(&self, from: Region<'_>, to: *mut u8) -> Result<()> {
        self.ensure_not_recording("a read by the host")?;
        let outcome = self.submit(&[from.read()], |submission| match from.bytes {
            0 => Ok(()),
            // SAFETY: the caller vouches for `to`, and the copy is waited for below.
            _ => unsafe { submission.native.read(from.span(), to) },
        });
        self.release_host_memory(outcome)?.wait()
    }

    /// Waits until a copy has let go of the caller's memory. A failure may have come after the
    /// copy was enqueued, so it is waited for too.
    fn release_host_memory(&self, outcome: Result<Event>) -> Result<Event> {
        match &outcome {
            Ok(event) => event.wait_quietly()?,
            Err(Error::WrongDevice { .. } | Error::QueueClosed | Error::NotRecordable(_)) => {}
            Err(_) => timelines::wait_quietly(self.timelines())?,
        }
        outcome
    }
}

impl Region<'_> {
    /// The queue for an access that names none. Behind the work that it depends on, the access
    /// needs no marker and sees that work's errors; with no such work, it disturbs no queue.
    pub(super) fn nearest_queue(self, writes: bool) -> Result<Queue> {
        let dependencies = self.storage.hazards().dependencies(writes);
        let is_own =
            |other: &Dependency| Arc::ptr_eq(&other.timeline.health, self.device().health());
        let last =
            dependencies.into_iter().filter(is_own).max_by_key(|other| other.awaited.is_some());
        match last.and_then(|other| Some((other.timeline.queue.upgrade()?, other.timeline))) {
            Some((queue, timeline)) => Ok(Queue::internal(self.device(), queue, Some(timeline))),
            None => self.device().service_queue(),
        }
    }
}
