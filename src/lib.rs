//! SYCL for Rust: write a kernel once, and run it on CUDA, OpenCL, wgpu or the bare CPU.
//!
//! Start from [`prelude`] and [`get_default_queue`]. [`kernel`] is the language, [`collective`],
//! [`algorithms`], [`random`] and [`linalg`] are what is built in it, and [`testing`] helps to test your own
//! kernels. The manual is the repository's `README.md` and `docs/`.
//!
//! What this documentation shows keeps working in later releases. Hidden items are for the macros and
//! may change, so implement `Element`, `Argument` and `State` only by their derives.

extern crate self as compat;

pub mod algorithms;
pub mod backend;
#[path = "../backends/mod.rs"]
mod backends;
mod bounds;
mod cache;
pub mod collective;
#[cfg(feature = "mpi")]
pub mod distributed;
mod element;
mod error;
mod info;
pub mod interop;
mod ir;
pub mod kernel;
pub mod linalg;
mod matrix;
pub mod prelude;
pub mod random;
mod runtime;
pub mod testing;

pub use backends::DeviceProfile;
pub use compat_macros::Element;
pub use element::{Element, ScalarType};
pub use error::{Error, Result};
pub use half::{bf16, f16};
pub use info::{
    Aspect, Backend, DeviceInfo, DeviceKind, Family, MatrixInput, MatrixShape, MemoryInfo,
    PciAddress, parse_version,
};
pub use linalg::owned::{HostArray, MatrixBuf};
pub use matrix::*;
pub use num_complex::Complex;
pub use runtime::*;

/// The manual's snippets are tests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/algorithms.md")]
#[doc = include_str!("../docs/bidiagonal.md")]
#[doc = include_str!("../docs/gemm.md")]
#[cfg_attr(feature = "cuda", doc = include_str!("../docs/interop.md"))]
#[doc = include_str!("../docs/kernels.md")]
#[doc = include_str!("../docs/other-gpus.md")]
#[doc = include_str!("../docs/runtime.md")]
#[doc = include_str!("../docs/solvers.md")]
#[doc = include_str!("../docs/svd.md")]
#[doc = include_str!("../docs/sycl-and-cuda.md")]
#[doc = include_str!("../docs/testing.md")]
#[doc = include_str!("../docs/tiles.md")]
struct Manual;
