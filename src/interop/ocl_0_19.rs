//! OpenCL handles, as [`ocl`] 0.19's types.
//!
//! Queues and buffers are those of [`ocl::core`], because `ocl`'s own wrappers cannot be made from
//! a handle.
//!
//! ```no_run
//! use compat::interop::ocl_0_19::ocl::core::{self, ArgVal, Event};
//! use compat::interop::ocl_0_19::{Guard, compile};
//!
//! let queue = compat::select_device("opencl:*")?.default_queue()?;
//! let source = "kernel void twice(global float* x) { x[get_global_id(0)] *= 2; }";
//! let twice = core::create_kernel(&compile(queue.device(), source, "")?, "twice")?;
//! let mut x = queue.filled(64, 1.0f32)?;
//!
//! let mut guard = Guard::new(&queue)?;
//! core::set_kernel_arg(&twice, 0, ArgVal::mem(guard.write(&mut x)?.memory()))?;
//! let (waits, event) = (None::<Event>, None::<&mut Event>);
//! // SAFETY: the kernel's one argument is set, and each work-item has an element.
//! unsafe { core::enqueue_kernel(guard.stream(), &twice, 1, None, &[64, 1, 1], None, waits, event) }?;
//! guard.finish()?;
//! assert_eq!(x.get(0)?, 2.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use ocl;
use ocl::core::{self, CommandQueue, DeviceId, Mem, MemInfo, MemInfoResult, Program};

use super::Api;
use super::guard::{Sealed, backend_device};
use crate::backends::{AnyDevice, AnyMemory, AnyQueue, Variant, opencl};
use crate::{Backend, Buffer, Device, Element, Error, Result};

/// OpenCL's interface.
#[derive(Clone, Copy, Debug)]
pub enum OpenCl {}

/// Lends an in-order command queue and buffer objects.
pub type Guard<'a> = super::Guard<'a, OpenCl>;

impl Sealed for OpenCl {}

impl Api for OpenCl {
    type Stream = CommandQueue;
    type Memory = Mem;

    const BACKEND: Backend = Backend::OpenCl;

    fn stream(_: &AnyDevice, queue: &AnyQueue) -> Result<Self::Stream> {
        let queue: &opencl::Queue = queue.variant()?;
        // SAFETY: the queue is live, and the new handle takes a reference of its own.
        Ok(unsafe { CommandQueue::from_raw_copied_ptr(queue.raw()) })
    }

    fn memory(memory: &AnyMemory) -> Result<Self::Memory> {
        let memory: &opencl::Memory = memory.variant()?;
        // SAFETY: the buffer is live, and the new handle takes a reference of its own.
        Ok(unsafe { Mem::from_raw_copied_ptr(memory.raw()) })
    }
}

fn native(device: &Device) -> Result<&opencl::Device> {
    backend_device::<OpenCl, _>(device)
}

/// The context that holds the device's queues and buffers.
pub fn context(device: &Device) -> Result<ocl::Context> {
    // SAFETY: the context is live, and the new handle takes a reference of its own.
    Ok(unsafe { core::Context::from_raw_copied_ptr(native(device)?.raw_context()) }.into())
}

/// The OpenCL device.
pub fn device(device: &Device) -> Result<ocl::Device> {
    // SAFETY: the id came from the platform, and such ids are never released.
    Ok(unsafe { DeviceId::from_raw(native(device)?.raw_device()) }.into())
}

/// Builds OpenCL C for the device with the given compiler options, through the kernel cache.
pub fn compile(device: &Device, source: &str, options: &str) -> Result<Program> {
    let program = native(device)?.build("source", source, options, device.cache())?;
    // SAFETY: the program is live, and the new handle takes a reference of its own.
    Ok(unsafe { Program::from_raw_copied_ptr(program.raw()) })
}

/// Makes a buffer of the first `len` elements of a buffer object from the device's [`context`].
///
/// The buffer holds a reference to the object. Dropping it waits for its work.
///
/// # Safety
///
/// The elements are initialised, and kernels and the host may read and write them. All other work
/// on them is complete, and later work reaches them through a [`Guard`].
pub unsafe fn wrap_buffer<T: Element>(
    device: &Device,
    buffer: &Mem,
    len: usize,
) -> Result<Buffer<T>> {
    let own_context = native(device)?.raw_context();
    let facts =
        [MemInfo::Context, MemInfo::Size].map(|fact| core::get_mem_object_info(buffer, fact));
    let size = match facts {
        [Ok(MemInfoResult::Context(context)), Ok(MemInfoResult::Size(size))]
            if context.as_ptr() == own_context =>
        {
            size
        }
        _ => {
            let reason = format!("the OpenCL buffer is not from the context of {device}");
            return Err(Error::InvalidArgument(reason));
        }
    };
    // SAFETY: the borrowed handle keeps the object live.
    let memory = unsafe { opencl::Memory::foreign(buffer.as_ptr()) }?;
    device.adopt_memory(memory.into(), size as u64, len)
}
