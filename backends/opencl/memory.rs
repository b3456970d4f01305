//! Allocations. Each is a buffer object, so that launches and copies treat all kinds alike.

use std::ptr::null_mut;
use std::sync::Arc;

use ocl::ffi::*;

use super::device::Shared;
use super::handle::{Handle, Raw, Status};
use super::{Device, loader};
use crate::backend::{MemoryApi, MemoryKind};
use crate::{Aspect, DeviceKind, Error, Result};

/// The alignment of shared virtual memory: that of OpenCL's largest type.
const SVM_ALIGNMENT_BYTES: u32 = 128;

pub struct Memory {
    // The order matters: the mapping goes before the buffer, and the buffer before its storage.
    mapping: Option<Mapping>,
    buffer: Handle,
    storage: Option<Svm>,
}

// SAFETY: the pointers are plain addresses, valid in every thread, that `Memory` never follows.
unsafe impl Send for Memory {}
// SAFETY: as for `Send`.
unsafe impl Sync for Memory {}

/// A buffer that stays mapped, which is how OpenCL offers pinned memory.
struct Mapping {
    pointer: Raw,
    buffer: cl_mem,
    shared: Arc<Shared>,
}

/// Fine-grained shared virtual memory.
struct Svm {
    pointer: Raw,
    shared: Arc<Shared>,
}

impl Memory {
    /// Takes a reference of its own to a buffer of the application's.
    ///
    /// # Safety
    ///
    /// `buffer` is a live buffer object.
    pub unsafe fn foreign(buffer: cl_mem) -> Result<Self> {
        // SAFETY: the buffer is live, and these are a buffer's functions.
        let buffer = unsafe {
            Handle::retaining(buffer, loader::clRetainMemObject, loader::clReleaseMemObject)
        };
        buffer.map(Self::plain).map_err(|status| status.error("wrapping an OpenCL buffer"))
    }

    pub fn raw(&self) -> cl_mem {
        self.buffer.raw()
    }

    fn plain(buffer: Handle) -> Self {
        Self { mapping: None, buffer, storage: None }
    }

    pub(super) fn allocate(device: &Device, bytes: usize, kind: MemoryKind) -> Result<Self> {
        let info = &device.adapter.info;
        let memory = match kind {
            MemoryKind::Pinned => Self::pinned(device, bytes),
            MemoryKind::Managed | MemoryKind::Status if info.has(Aspect::ManagedMemory) => {
                Self::managed(device, bytes)
            }
            _ => Self::on_device(device, bytes),
        };
        memory.map_err(|status| match status.0 {
            CL_MEM_OBJECT_ALLOCATION_FAILURE
            | CL_OUT_OF_RESOURCES
            | CL_OUT_OF_HOST_MEMORY
            | CL_INVALID_BUFFER_SIZE
            | CL_MAP_FAILURE => Error::OutOfMemory {
                bytes: bytes as u64,
                device: info.name.clone(),
                reason: format!("the driver has no room for it ({})", status.name()),
            },
            _ => status.error("allocating memory"),
        })
    }

    fn on_device(device: &Device, bytes: usize) -> Result<Self, Status> {
        // Without this flag PoCL allocates at the first use, and aborts if it cannot.
        let is_cpu = device.adapter.info.kind == DeviceKind::Cpu;
        let flags = if is_cpu { CL_MEM_ALLOC_HOST_PTR } else { 0 };
        // SAFETY: there is no host pointer.
        let buffer = unsafe { create_buffer(device, flags, bytes, null_mut()) }?;
        if !is_cpu {
            // Drivers find room for a buffer at its first use, so use it while refusal is harmless.
            let (queue, byte) = (device.shared.service_queue.raw(), [0u8].as_ptr().cast());
            let (raw, none) = (buffer.raw(), null_mut());
            // SAFETY: the write is one byte of a new buffer, and it blocks.
            Status(unsafe {
                loader::clEnqueueWriteBuffer(queue, raw, CL_TRUE, 0, 1, byte, 0, none, none)
            })
            .result()?;
            // SAFETY: the queue is live.
            Status(unsafe { loader::clFinish(queue) }).result()?;
        }
        Ok(Self::plain(buffer))
    }

    fn pinned(device: &Device, bytes: usize) -> Result<Self, Status> {
        // SAFETY: there is no host pointer.
        let buffer = unsafe { create_buffer(device, CL_MEM_ALLOC_HOST_PTR, bytes, null_mut()) }?;
        let (queue, access) = (device.shared.service_queue.raw(), CL_MAP_READ | CL_MAP_WRITE);
        let (raw, none, mut status) = (buffer.raw(), null_mut(), CL_MAP_FAILURE);
        // SAFETY: the range is the whole of a new buffer, and the call blocks.
        let pointer = unsafe {
            loader::clEnqueueMapBuffer(
                queue,
                raw,
                CL_TRUE,
                access,
                0,
                bytes,
                0,
                none,
                none,
                &mut status,
            )
        };
        Status(status).result()?;
        let mapping = Mapping { pointer, buffer: raw, shared: device.shared.clone() };
        Ok(Self { mapping: Some(mapping), buffer, storage: None })
    }

    /// A buffer made over shared virtual memory has that memory as its storage.
    fn managed(device: &Device, bytes: usize) -> Result<Self, Status> {
        let flags = CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER;
        // SAFETY: the context is live.
        let pointer =
            unsafe { loader::clSVMAlloc(device.raw_context(), flags, bytes, SVM_ALIGNMENT_BYTES) };
        if pointer.is_null() {
            return Err(Status(CL_MEM_OBJECT_ALLOCATION_FAILURE));
        }
        let storage = Svm { pointer, shared: device.shared.clone() };
        // SAFETY: the storage has this size, and is freed after the buffer.
        let buffer = unsafe { create_buffer(device, CL_MEM_USE_HOST_PTR, bytes, pointer) }?;
        Ok(Self { mapping: None, buffer, storage: Some(storage) })
    }
}

/// # Safety
///
/// `host` is null, or `bytes` of memory that outlive the buffer.
unsafe fn create_buffer(
    device: &Device,
    flags: u64,
    bytes: usize,
    host: Raw,
) -> Result<Handle, Status> {
    // SAFETY: the context is live, the caller vouches for `host`, and a buffer is what is made.
    unsafe {
        Handle::new(loader::clReleaseMemObject, |status| {
            loader::clCreateBuffer(
                device.raw_context(),
                CL_MEM_READ_WRITE | flags,
                bytes,
                host,
                status,
            )
        })
    }
}

impl MemoryApi for Memory {
    fn host_pointer(&self) -> Option<*mut u8> {
        let mapped = self.mapping.as_ref().map(|mapping| mapping.pointer);
        mapped.or(self.storage.as_ref().map(|svm| svm.pointer)).map(Raw::cast)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let (queue, none) = (self.shared.service_queue.raw(), null_mut());
        // SAFETY: the buffer is still live and mapped here, and no work uses the pointer.
        unsafe {
            loader::clEnqueueUnmapMemObject(queue, self.buffer, self.pointer, 0, none, none);
            loader::clFinish(queue);
        }
    }
}

impl Drop for Svm {
    fn drop(&mut self) {
        // SAFETY: the memory is this context's, its buffer is released, and no work uses it.
        unsafe { loader::clSVMFree(self.shared.context.raw(), self.pointer) };
    }
}
