//! Allocations. The runtime pools them, so these are the driver's plain, synchronous ones.

use std::any::Any;
use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use cudarc::driver::sys::{self, CUdeviceptr, CUresult};
use cudarc::driver::{CudaContext, DriverError};

use super::{Device, During};
use crate::backend::{MemoryApi, MemoryKind};
use crate::error::Bytes;
use crate::{Error, Result};

pub struct Memory {
    /// Where kernels and copies reach it.
    pub pointer: CUdeviceptr,
    owner: Owner,
    context: Arc<CudaContext>,
}

enum Owner {
    Device,
    Managed { bytes: usize, total: Arc<AtomicUsize> },
    Host(*mut c_void),
    Foreign { _keep_alive: Box<dyn Any + Send + Sync> },
}

// SAFETY: the pointers are plain addresses, valid in every thread, that `Memory` never follows.
unsafe impl Send for Memory {}
// SAFETY: as for `Send`.
unsafe impl Sync for Memory {}

impl Memory {
    /// Wraps device memory that lives as long as `owner` does.
    pub fn foreign(
        device: &Device,
        pointer: CUdeviceptr,
        owner: Box<dyn Any + Send + Sync>,
    ) -> Self {
        Self {
            pointer,
            owner: Owner::Foreign { _keep_alive: owner },
            context: device.context.clone(),
        }
    }

    pub(super) fn allocate(device: &Device, bytes: usize, kind: MemoryKind) -> Result<Self> {
        let (context, operation) = (device.context.clone(), "allocating memory");
        context.bind_to_thread().during(operation)?;
        let refused = |reason| Error::OutOfMemory {
            bytes: bytes as u64,
            device: device.adapter.info.name.clone(),
            reason,
        };
        let check = |status: CUresult| match status {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(refused(match kind {
                MemoryKind::Pinned | MemoryKind::Status => "the host cannot pin that much".into(),
                _ => {
                    format!("{} is free", Bytes(context.mem_get_info().during(operation)?.0 as u64))
                }
            })),
            status => status.during(operation),
        };

        let mut pointer = 0;
        let owner = match kind {
            MemoryKind::Device => {
                // SAFETY: the context is current, and the pointer is to a live address.
                check(unsafe { sys::cuMemAlloc_v2(&mut pointer, bytes) })?;
                Owner::Device
            }
            MemoryKind::Managed => {
                // The driver would oversubscribe the card, which can hang it. Managed memory that
                // is not resident does not count as used, so its total is bounded too.
                let (free, size) = context.mem_get_info().during(operation)?;
                let total = device.managed_bytes.clone();
                let room = free.min(size.saturating_sub(total.load(Ordering::Relaxed)));
                if bytes > room {
                    return Err(refused(format!("{} is free", Bytes(room as u64))));
                }
                let flags = sys::CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL as u32;
                // SAFETY: the context is current, and the pointer is to a live address.
                check(unsafe { sys::cuMemAllocManaged(&mut pointer, bytes, flags) })?;
                total.fetch_add(bytes, Ordering::Relaxed);
                Owner::Managed { bytes, total }
            }
            MemoryKind::Pinned | MemoryKind::Status => {
                let flags = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
                let mut host = ptr::null_mut();
                // SAFETY: the context is current, and the pointer is to a live address.
                check(unsafe { sys::cuMemHostAlloc(&mut host, bytes, flags) })?;
                let mut memory = Self { pointer, owner: Owner::Host(host), context };
                // SAFETY: `host` was just allocated as mapped memory.
                unsafe { sys::cuMemHostGetDevicePointer_v2(&mut memory.pointer, host, 0) }
                    .during(operation)?;
                return Ok(memory);
            }
        };
        Ok(Self { pointer, owner, context })
    }

    fn free(&self) -> Result<(), DriverError> {
        self.context.bind_to_thread()?;
        // SAFETY: each allocation goes back once, to the function that matches its source, and the
        // runtime drops memory only when no work uses it.
        unsafe {
            match self.owner {
                Owner::Device | Owner::Managed { .. } => sys::cuMemFree_v2(self.pointer).result(),
                Owner::Host(host) => sys::cuMemFreeHost(host).result(),
                Owner::Foreign { .. } => Ok(()),
            }
        }
    }
}

impl MemoryApi for Memory {
    fn host_pointer(&self) -> Option<*mut u8> {
        match self.owner {
            Owner::Managed { .. } => Some(ptr::with_exposed_provenance_mut(self.pointer as usize)),
            Owner::Host(host) => Some(host.cast()),
            Owner::Device | Owner::Foreign { .. } => None,
        }
    }

    #[cfg(feature = "mpi")]
    fn unified_pointer(&self) -> Option<*mut u8> {
        Some(ptr::with_exposed_provenance_mut(self.pointer as usize))
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Owner::Managed { bytes, total } = &self.owner {
            total.fetch_sub(*bytes, Ordering::Relaxed);
        }
        if let Err(error) = self.free().during("freeing memory") {
            tracing::debug!("{error}");
        }
    }
}
