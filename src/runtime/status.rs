//! The word of device memory in which a lane's kernels report a failed check.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::Result;
use crate::backend::{DeviceApi, MemoryApi, MemoryKind, QueueApi, Span};
use crate::backends::{AnyDevice, AnyMemory, AnyQueue};

const BYTES: usize = 16;

/// Its lane keeps it, and every [`Reading`] of it, until the lane's work is complete.
pub(super) struct Status(Box<AnyMemory>);

/// A look at the word, which can be taken once the work before it is complete.
pub(super) enum Reading {
    InPlace,
    Copied(Box<AtomicU32>),
}

impl Status {
    pub fn new(device: &AnyDevice, queue: &mut AnyQueue) -> Result<Self> {
        let status = Self(Box::new(device.allocate(BYTES, MemoryKind::Status)?));
        status.clear(queue)?;
        Ok(status)
    }

    pub fn memory(&self) -> &AnyMemory {
        &self.0
    }

    pub fn clear(&self, queue: &mut AnyQueue) -> Result<()> {
        // SAFETY: the span is the whole memory, which only this queue uses.
        unsafe { queue.zero(Span { memory: &self.0, offset: 0, bytes: BYTES }) }
    }

    pub fn start_reading(&self, queue: &mut AnyQueue) -> Result<Reading> {
        if self.0.host_pointer().is_some() {
            return Ok(Reading::InPlace);
        }
        let word = Box::new(AtomicU32::new(0));
        let from = Span { memory: &self.0, offset: 0, bytes: size_of::<u32>() };
        // SAFETY: the lane keeps the memory and the word until a later marker is complete.
        unsafe { queue.read(from, word.as_ptr().cast()) }?;
        Ok(Reading::Copied(word))
    }

    pub fn word(&self, reading: &Reading) -> u32 {
        match reading {
            Reading::Copied(word) => word.load(Ordering::Acquire),
            Reading::InPlace => self.0.host_pointer().map_or(0, |pointer| {
                // SAFETY: the pointer is aligned, and lives as long as the memory.
                unsafe { AtomicU32::from_ptr(pointer.cast()) }.load(Ordering::Acquire)
            }),
        }
    }
}
