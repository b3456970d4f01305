//! SYCL for Rust: write a kernel once, and run it on CUDA, OpenCL, wgpu or the bare CPU.

extern crate self as compat;

pub mod backend;
#[path = "../backends/mod.rs"]
mod backends;
mod cache;
pub mod collective;
mod element;
mod error;
mod info;
pub mod interop;
mod ir;
pub mod kernel;
pub mod linalg;
mod matrix;
pub mod prelude;
mod runtime;
pub mod testing;

pub use compat_macros::Element;
pub use element::{Element, ScalarType};
pub use error::{Error, Result};
pub use half::{bf16, f16};
pub use info::{
    Aspect, Backend, DeviceInfo, DeviceKind, Family, MatrixInput, MatrixShape, MemoryInfo,
    PciAddress, parse_version,
};
pub use matrix::*;
pub use num_complex::Complex;
pub use runtime::*;
