//! Dense linear algebra, written once in the kernel language.

mod bidiagonal;
mod gemm;
mod vector;

pub use bidiagonal::*;
pub use gemm::*;
pub use vector::*;
