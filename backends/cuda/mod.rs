//! NVIDIA's cards, through the driver API and NVRTC. Both are loaded at run time.

mod device;
mod graph;
mod info;
mod marker;
mod memory;
mod nvrtc;
mod program;
mod queue;

use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{DriverError, result};

pub use device::Device;
pub use info::Adapter;
pub use marker::Marker;
pub use memory::Memory;
pub use program::Program;
pub use queue::Queue;

use crate::{Error, Result};

/// The functions that this backend reaches, but for those of graphs and cooperative launches, which are older than
/// the last one here. cudarc panics at the first use of a missing one.
const FUNCTIONS: &str = "cuCtxEnablePeerAccess cuCtxGetCurrent cuCtxSetCurrent cuDeviceGet cuDeviceGetAttribute \
    cuDeviceGetCount cuDeviceGetName cuDeviceGetUuid_v2 cuDevicePrimaryCtxRelease_v2 \
    cuDevicePrimaryCtxRetain cuDeviceTotalMem_v2 cuDriverGetVersion cuEventCreate cuEventDestroy_v2 \
    cuEventElapsedTime cuEventQuery cuEventRecord cuEventSynchronize cuFuncSetAttribute \
    cuGetErrorName cuGetErrorString cuInit cuLaunchKernel cuMemAllocManaged cuMemAlloc_v2 \
    cuMemFreeHost cuMemFree_v2 cuMemGetInfo_v2 cuMemHostAlloc cuMemHostGetDevicePointer_v2 \
    cuMemcpy2DAsync_v2 cuMemcpyAsync cuMemsetD8Async cuModuleGetFunction cuModuleLoadData \
    cuModuleUnload cuStreamCreate cuStreamDestroy_v2 cuStreamQuery cuStreamSynchronize cuStreamWaitEvent \
    cuTensorMapEncodeTiled";

/// Lists the cards that an installed NVRTC can compile for, in the driver's order.
pub fn enumerate() -> Result<Vec<Adapter>, String> {
    // SAFETY: loading NVIDIA's driver runs only its own initialisers.
    if !unsafe { sys::is_culib_present() } {
        return Err("libcuda was not found; install NVIDIA's driver".into());
    }
    // SAFETY: the library is present, and the symbols are only looked up.
    let lacks = |name: &&str| unsafe { sys::culib().get::<*const ()>(name.as_bytes()).is_err() };
    if let Some(name) = FUNCTIONS.split_whitespace().find(lacks) {
        return Err(format!("libcuda has no {name}; install a driver for CUDA 12 or later"));
    }
    result::init().during("starting NVIDIA's driver").map_err(|error| error.to_string())?;
    let count = result::device::get_count().during("counting CUDA devices");
    let count = count.map_err(|error| error.to_string())?;

    let mut adapters = Vec::new();
    let mut reason = "NVIDIA's driver shows no device".to_owned();
    for ordinal in 0..count {
        match Adapter::new(ordinal) {
            Ok(adapter) => adapters.push(adapter),
            Err(error) => {
                tracing::warn!("skipping CUDA device {ordinal}: {error}");
                reason = error.to_string();
            }
        }
    }
    if adapters.is_empty() { Err(reason) } else { Ok(adapters) }
}

/// Turns the driver's status into an error that names the operation.
pub trait During<T> {
    fn during(self, operation: &'static str) -> Result<T>;
}

impl<T> During<T> for Result<T, DriverError> {
    #[inline]
    fn during(self, operation: &'static str) -> Result<T> {
        self.map_err(|error| describe(error, operation))
    }
}

impl During<()> for CUresult {
    #[inline]
    fn during(self, operation: &'static str) -> Result<()> {
        self.result().during(operation)
    }
}

#[cold]
fn describe(error: DriverError, operation: &'static str) -> Error {
    use CUresult::*;
    /// After one of these the driver refuses all work in the context.
    const FATAL: [CUresult; 12] = [
        CUDA_ERROR_ASSERT,
        CUDA_ERROR_CONTEXT_IS_DESTROYED,
        CUDA_ERROR_DEINITIALIZED,
        CUDA_ERROR_ECC_UNCORRECTABLE,
        CUDA_ERROR_HARDWARE_STACK_ERROR,
        CUDA_ERROR_ILLEGAL_ADDRESS,
        CUDA_ERROR_ILLEGAL_INSTRUCTION,
        CUDA_ERROR_INVALID_ADDRESS_SPACE,
        CUDA_ERROR_INVALID_PC,
        CUDA_ERROR_LAUNCH_FAILED,
        CUDA_ERROR_LAUNCH_TIMEOUT,
        CUDA_ERROR_MISALIGNED_ADDRESS,
    ];
    let message = match (error.error_string(), error.error_name()) {
        (Ok(text), Ok(name)) => format!("{} ({})", text.to_string_lossy(), name.to_string_lossy()),
        _ => format!("CUDA error {}", error.0 as u32),
    };
    match FATAL.contains(&error.0) {
        true => Error::DeviceLost(format!("{message}, seen while {operation}")),
        false => Error::Driver { operation, message },
    }
}
