//! Handles as [`wgpu`] 31's types, and kernels on a wgpu device that the application already has.
//!
//! ```no_run
//! use compat::interop::wgpu_31::{Guard, wgpu, wrap_device};
//!
//! # fn frame(adapter: wgpu::Adapter, device: wgpu::Device, queue: wgpu::Queue) -> compat::Result<()> {
//! let compute = wrap_device(&adapter, &device, &queue)?.default_queue()?;
//! let positions = compute.filled(1024, [0.0f32; 2])?;
//!
//! let mut guard = Guard::new(&compute)?;
//! let vertices = guard.read(&positions)?;
//! let encoder = device.create_command_encoder(&Default::default());
//! // Record a pass that draws from `vertices.memory()`.
//! queue.submit([encoder.finish()]);
//! guard.finish()?;
//! # Ok(())
//! # }
//! ```

pub use wgpu;

use super::Api;
use super::guard::{Sealed, backend_device};
use crate::backends::{AnyDevice, AnyMemory, AnyQueue, Variant, wgpu as backend};
use crate::{Backend, Buffer, Device, Element, Result};

/// wgpu's interface.
#[derive(Clone, Copy, Debug)]
pub enum Wgpu {}

/// Lends the wgpu queue and buffers. Native work counts from when it is submitted, not recorded.
///
/// Buffers can be used for storage, copies, vertices, indices, uniforms and indirect arguments.
pub type Guard<'a> = super::Guard<'a, Wgpu>;

impl Sealed for Wgpu {}

impl Api for Wgpu {
    type Stream = wgpu::Queue;
    type Memory = wgpu::Buffer;

    const BACKEND: Backend = Backend::Wgpu;

    fn stream(device: &AnyDevice, _: &AnyQueue) -> Result<Self::Stream> {
        device.variant().map(|device: &backend::Device| device.native().2.clone())
    }

    fn memory(memory: &AnyMemory) -> Result<Self::Memory> {
        memory.variant().and_then(backend::Memory::native).cloned()
    }
}

fn native(device: &Device) -> Result<&backend::Device> {
    backend_device::<Wgpu, _>(device)
}

/// The adapter behind the device.
pub fn adapter(device: &Device) -> Result<wgpu::Adapter> {
    Ok(native(device)?.native().0.clone())
}

/// The wgpu device, for the application's own shaders, pipelines and buffers.
pub fn device(device: &Device) -> Result<wgpu::Device> {
    Ok(native(device)?.native().1.clone())
}

/// Runs kernels on the application's own wgpu device, within the features and limits that it chose.
///
/// The three handles belong together. The result is not among [`devices`](crate::devices), and each
/// call makes a distinct device, so call it once. The application's callbacks stay in place.
pub fn wrap_device(
    adapter: &wgpu::Adapter,
    device: &wgpu::Device,
    queue: &wgpu::Queue,
) -> Result<Device> {
    let adapter = backend::Adapter::wrap(adapter.clone(), device.clone(), queue.clone());
    Device::adopt(adapter.into(), "wrapped")
}

/// Makes a buffer of the first `len` elements of one of the application's wgpu buffers.
///
/// That needs the usages `STORAGE`, `COPY_SRC` and `COPY_DST`, and a size that is a multiple of 16.
/// From then on, native work is ordered with the buffer's own only under a [`Guard`], and mapping
/// or destroying the wgpu buffer loses the device. Dropping the buffer waits for its work.
pub fn wrap_buffer<T: Element>(
    device: &Device,
    buffer: &wgpu::Buffer,
    len: usize,
) -> Result<Buffer<T>> {
    let memory = native(device)?.wrap_buffer(buffer.clone())?;
    device.adopt_memory(memory.into(), buffer.size(), len)
}
