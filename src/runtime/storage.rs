//! Untyped memory of a device, and ranges of it.

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Arc;

use super::fault::Spoils;
use super::hazards::Hazards;
use super::managed::HostSide;
use super::pool::{Allocation, size_class};
use super::timeline::Timeline;
use super::{Device, registry};
use crate::backend::{DeviceApi, MemoryApi, MemoryKind, Span};
use crate::backends::AnyMemory;
use crate::error::Bytes;
use crate::{Error, Result, host_memory};

/// An allocation with an owner. It returns to its device's pool once no graph keeps it either.
pub(super) struct Storage {
    allocation: ManuallyDrop<Arc<Allocation>>,
    pub device: Device,
    /// The size asked for. The allocation may be larger.
    pub bytes: usize,
    /// Present if the host reaches the contents through guards.
    pub host: Option<Box<HostSide>>,
    pub spoils: Arc<Spoils>,
}

impl Storage {
    /// Allocates `len` values of `T` with unspecified contents, for a first use on `timeline`.
    pub fn new<T>(
        device: &Device,
        len: usize,
        kind: MemoryKind,
        timeline: Option<&Arc<Timeline>>,
    ) -> Result<Self> {
        let bytes = len.saturating_mul(size_of::<T>());
        let (limit, what) = match kind {
            // Asking takes a while, and small requests cannot be over the limit.
            MemoryKind::Pinned if bytes <= 64 << 20 => (None, ""),
            MemoryKind::Pinned => (host_memory().total_bytes, "the host's memory"),
            _ => (Some(device.info().max_allocation_bytes), "its largest buffer"),
        };
        let limit = limit.unwrap_or(u64::MAX).min(isize::MAX as u64) as usize & !15;
        if bytes > limit {
            return Err(Error::OutOfMemory {
                bytes: bytes as u64,
                device: device.to_string(),
                reason: format!("{what} is {}", Bytes(limit as u64)),
            });
        }
        let rounded = size_class(bytes).map_or(limit, |class| class.min(limit));
        let native = device.native()?;
        let allocation = match device.pool().take(rounded, kind, timeline) {
            Some(allocation) => allocation,
            None => {
                let memory = native.allocate(rounded, kind).or_else(|error| match error {
                    Error::OutOfMemory { .. } => {
                        // Other devices may be the same card, or share the host's memory.
                        registry::listed().iter().chain([device]).for_each(Device::release_memory);
                        native.allocate(rounded, kind)
                    }
                    other => Err(other),
                });
                let memory = device.health().watch(memory).map_err(|error| match error {
                    Error::OutOfMemory { reason, .. } => Error::OutOfMemory {
                        bytes: bytes as u64,
                        device: device.to_string(),
                        reason,
                    },
                    other => other,
                })?;
                let hazards = Hazards::default();
                Arc::new(Allocation { memory, hazards, bytes: rounded, kind: Some(kind) })
            }
        };
        Ok(Self::owning(device, allocation, bytes))
    }

    pub fn owning(device: &Device, allocation: Arc<Allocation>, bytes: usize) -> Self {
        Self {
            allocation: ManuallyDrop::new(allocation),
            device: device.clone(),
            bytes,
            host: None,
            spoils: Arc::default(),
        }
    }

    /// A further owner, for a graph. The storage has no host side.
    pub fn share(&self) -> Self {
        let (allocation, spoils) = (self.allocation.clone(), self.spoils.clone());
        Self { allocation, device: self.device.clone(), bytes: self.bytes, host: None, spoils }
    }

    #[inline]
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.allocation) > 1
    }

    pub fn memory(&self) -> &AnyMemory {
        &self.allocation.memory
    }

    pub fn hazards(&self) -> &Hazards {
        &self.allocation.hazards
    }

    /// Where the host reaches pinned or managed memory.
    pub fn host_pointer(&self) -> Result<*mut u8> {
        self.memory().host_pointer().ok_or_else(|| self.hidden_from_host())
    }

    pub fn hidden_from_host(&self) -> Error {
        let what = "access to this memory from the host".into();
        Error::Unsupported { device: self.device.to_string(), what }
    }

    pub fn region(&self) -> Region<'_> {
        Region { storage: self, offset_bytes: 0, bytes: self.bytes }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        self.device.pool().give(unsafe { ManuallyDrop::take(&mut self.allocation) });
    }
}

/// A range of bytes in an allocation.
#[derive(Clone, Copy)]
pub(crate) struct Region<'a> {
    pub(super) storage: &'a Storage,
    pub offset_bytes: usize,
    pub bytes: usize,
}

impl<'a> Region<'a> {
    pub fn device(self) -> &'a Device {
        &self.storage.device
    }

    /// The part that starts `offset_bytes` into this region. The caller has checked that it fits.
    pub(super) fn part(self, offset_bytes: usize, bytes: usize) -> Self {
        Self { offset_bytes: self.offset_bytes + offset_bytes, bytes, ..self }
    }

    pub fn range(self) -> Range<usize> {
        self.offset_bytes..self.offset_bytes + self.bytes
    }

    pub fn shares_allocation(self, other: Region<'_>) -> bool {
        std::ptr::eq(self.storage, other.storage)
    }

    /// Where it starts in an address space that the process shares with the device, if there is one.
    #[cfg(feature = "mpi")]
    pub fn unified_pointer(self) -> Option<*mut u8> {
        self.storage.memory().unified_pointer().map(|start| start.wrapping_add(self.offset_bytes))
    }

    pub fn span(self) -> Span<'a> {
        Span { memory: self.storage.memory(), offset: self.offset_bytes, bytes: self.bytes }
    }

    pub(super) fn read(self) -> Access<'a> {
        Access { region: self, writes: false }
    }

    pub(super) fn write(self) -> Access<'a> {
        Access { region: self, writes: true }
    }
}

/// What a piece of work does to a region. A write may also read.
#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    pub region: Region<'a>,
    pub writes: bool,
}
