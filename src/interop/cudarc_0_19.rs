//! CUDA handles, as [`cudarc`] 0.19's types.
//!
//! ```no_run
//! use compat::interop::cudarc_0_19::cudarc::driver::{LaunchConfig, PushKernelArg};
//! use compat::interop::cudarc_0_19::{Guard, compile};
//!
//! let queue = compat::select_device("cuda:*")?.default_queue()?;
//! let source = r#"extern "C" __global__ void twice(float* x) { x[threadIdx.x] *= 2; }"#;
//! let twice = compile(queue.device(), source)?.load_function("twice")?;
//! let mut x = queue.filled(1024, 1.0f32)?;
//!
//! let mut guard = Guard::new(&queue)?;
//! let pointer = guard.write(&mut x)?.pointer();
//! let grid = LaunchConfig::for_num_elems(1024);
//! // SAFETY: the kernel takes one pointer, and each thread has an element.
//! unsafe { guard.stream().launch_builder(&twice).arg(&pointer).launch(grid) }?;
//! guard.finish()?;
//! assert_eq!(x.get(0)?, 2.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::sync::Arc;

pub use cudarc;
use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{CudaContext, CudaModule, CudaStream};
use cudarc::nvrtc::Ptx;

use super::guard::{Sealed, backend_device};
use super::{Api, NativeView};
use crate::backends::cuda::{self, During};
use crate::backends::{AnyDevice, AnyMemory, AnyQueue, Variant};
use crate::{Backend, Buffer, Device, Element, Error, Result};

/// CUDA's driver interface.
#[derive(Clone, Copy, Debug)]
pub enum Cuda {}

/// Lends a CUDA stream and device pointers.
pub type Guard<'a> = super::Guard<'a, Cuda>;

impl Sealed for Cuda {}

impl Api for Cuda {
    type Stream = Arc<CudaStream>;
    type Memory = CUdeviceptr;

    const BACKEND: Backend = Backend::Cuda;

    fn stream(_: &AnyDevice, queue: &AnyQueue) -> Result<Self::Stream> {
        queue.variant().map(|queue: &cuda::Queue| queue.stream.clone())
    }

    fn memory(memory: &AnyMemory) -> Result<Self::Memory> {
        memory.variant().map(|memory: &cuda::Memory| memory.pointer)
    }
}

impl NativeView<Cuda> {
    /// The address of the first element.
    pub fn pointer(&self) -> CUdeviceptr {
        self.memory() + self.offset_bytes() as u64
    }
}

fn native(device: &Device) -> Result<&cuda::Device> {
    backend_device::<Cuda, _>(device)
}

/// The device's primary context. cudarc's own tracking of events is off in this handle, so slices
/// made through it are ordered only by their streams.
pub fn context(device: &Device) -> Result<Arc<CudaContext>> {
    Ok(native(device)?.context.clone())
}

/// Compiles CUDA C for the device and loads it, with the NVRTC and the cache that kernels use.
/// As for them, a multiply and an add are fused only by a call to `fma`.
pub fn compile(device: &Device, source: &str) -> Result<Arc<CudaModule>> {
    let native = native(device)?;
    let cubin = native.cubin("source", source, device.cache())?;
    native.context.load_module(Ptx::from_binary(cubin)).during("loading a module")
}

/// Makes a buffer of the application's own device memory, such as a `CudaSlice`'s.
///
/// The pointer must be aligned to 16 bytes. Dropping the buffer waits for its work, and then drops
/// `owner`. An error drops it too, so pass a clone of an `Arc` to keep the memory.
///
/// # Safety
///
/// `pointer` is `len` initialised elements in the device's primary context, which live as long as
/// `owner`. All other work on them is complete, and later work reaches them through a [`Guard`].
pub unsafe fn wrap_buffer<T: Element>(
    device: &Device,
    pointer: CUdeviceptr,
    len: usize,
    owner: impl Send + Sync + 'static,
) -> Result<Buffer<T>> {
    if pointer == 0 || !pointer.is_multiple_of(16) {
        return Err(Error::InvalidArgument(format!(
            "cannot wrap the address {pointer:#x}; it must be a non-zero multiple of 16"
        )));
    }
    let memory = cuda::Memory::foreign(native(device)?, pointer, Box::new(owner));
    device.adopt_memory(memory.into(), u64::MAX, len)
}
