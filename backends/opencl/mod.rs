//! Any OpenCL 1.2 platform, through a loader that is opened at run time.
//!
//! It calls the C interface: `ocl`'s wrappers panic on unknown error codes and failed releases.

mod device;
mod handle;
mod info;
mod loader;
mod marker;
mod memory;
mod program;
mod queue;
mod turns;

use std::ptr;

use ocl::ffi::{CL_DEVICE_TYPE_ALL, CL_SUCCESS};

pub use device::Device;
pub use info::Adapter;
pub use marker::Marker;
pub use memory::Memory;
pub use program::Program;
pub use queue::Queue;

/// Lists the devices that can compile kernels, sorted by platform name: the loader's own order is
/// that of a directory listing.
pub fn enumerate() -> Result<Vec<Adapter>, String> {
    if !loader::is_present() {
        return Err(
            "libOpenCL was not found; install an ICD loader (ocl-icd-libopencl1) and your \
                    device's OpenCL driver"
                .into(),
        );
    }
    // SAFETY: `list` passes an array of the length that it gives.
    let platforms = list(|room, ids, count| unsafe { loader::clGetPlatformIDs(room, ids, count) });
    if platforms.is_empty() {
        return Err("the loader finds no platform; install your device's OpenCL driver, or \
                    pocl-opencl-icd for the CPU"
            .into());
    }

    let mut adapters = Vec::new();
    let mut reason = "no OpenCL platform has a device".to_owned();
    for platform in platforms {
        // SAFETY: the platform is the loader's own, and the array has the length given.
        let devices = list(|room, ids, count| unsafe {
            loader::clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, room, ids, count)
        });
        for device in devices {
            match Adapter::new(platform, device) {
                Ok(adapter) => adapters.push(adapter),
                Err(error) => {
                    tracing::warn!("skipping an OpenCL device: {error}");
                    reason = error;
                }
            }
        }
    }
    adapters.sort_by(|a, b| a.platform_name.cmp(&b.platform_name));
    if adapters.is_empty() { Err(reason) } else { Ok(adapters) }
}

/// Asks for a count, then for that many handles. An error counts as none.
fn list(query: impl Fn(u32, *mut handle::Raw, *mut u32) -> i32) -> Vec<handle::Raw> {
    let mut count = 0;
    if query(0, ptr::null_mut(), &mut count) != CL_SUCCESS || count == 0 {
        return Vec::new();
    }
    let mut ids = vec![ptr::null_mut(); count as usize];
    if query(count, ids.as_mut_ptr(), ptr::null_mut()) == CL_SUCCESS { ids } else { Vec::new() }
}
