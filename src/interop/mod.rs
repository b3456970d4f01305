//! The native handles behind devices, queues and buffers, for code that also uses a driver directly.
//!
//! Each module is named for the crate whose types it hands out and for that crate's major version,
//! and re-exports it. They share one pattern: a `Guard` lends a queue's native stream and the
//! native handles of buffers, and the native work enqueued while it lives takes its place in the
//! order of all other work. The host never waits for that.

#[cfg(feature = "cuda")]
pub mod cudarc_0_19;
#[cfg(any(feature = "cuda", feature = "opencl", feature = "wgpu"))]
mod guard;
#[cfg(feature = "opencl")]
pub mod ocl_0_19;
#[cfg(feature = "wgpu")]
pub mod wgpu_31;

#[cfg(any(feature = "cuda", feature = "opencl", feature = "wgpu"))]
pub use guard::{Api, Guard, NativeView};
