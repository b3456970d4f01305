//! Tools for testing and timing kernels: seeded data, host references and strict comparisons.
//!
//! ```
//! use compat::testing::{assert_close, for_each_device, random};
//!
//! let data = random::<f32>(1000, 7);
//! for_each_device(|queue| {
//!     let copy = queue.upload(&data)?.to_vec()?;
//!     assert_close(&copy, &data, 0.0);
//!     Ok(())
//! })?;
//! # Ok::<(), compat::Error>(())
//! ```

mod bidiagonal;
mod compare;
mod devices;
mod fill;
mod gemm;
mod host_matrix;
mod householder;
mod sample;
mod singular_values;
mod timing;

pub use bidiagonal::{Panel, Reduction, labrd_matrix, reference_gebrd, reference_labrd};
pub use compare::{assert_close, assert_frobenius, frobenius_error, frobenius_norm, max_error};
pub use devices::for_each_device;
pub use fill::{random, small_integers};
pub use gemm::reference_gemm;
pub use host_matrix::{HostMatrix, batch_storage};
pub use sample::Sample;
pub use singular_values::reference_singular_values;
pub use timing::{Timing, gebrd_gflop, gemm_gflop, tflops, time, time_wall};

/// The type that references compute in and comparisons widen to.
type Wide = crate::Complex<f64>;
