//! The matrix product as a collective, in three parts: a [`Schedule`] gives each work-group its tiles, a
//! [`MainLoop`] adds products into them, and a [`Tile`] holds the sums. A [`MatmulPlan`] puts the three
//! together for one whole product, and turns it so that the result's rows are contiguous.
//!
//! To an engine, both operands are `outer` x `depth` matrices: the left is A, and the right is B transposed.

mod access;
mod boxes;
mod bulk_store;
mod column;
mod cost;
mod distribution;
mod epilogue;
mod fragments;
mod loader;
mod main_loop;
mod operand;
mod options;
mod partials;
mod pieces;
mod plan;
mod product;
mod recent;
mod registers;
mod repack;
mod route;
mod schedule;
mod source;
mod tile;
mod tile_product;
mod tiling;
mod tuning;
mod warp_groups;

pub use column::Column;
pub use epilogue::{Entry, Epilogue};
pub use main_loop::MainLoop;
pub use options::MatmulOptions;
pub use plan::MatmulPlan;
pub(crate) use plan::Routed;
pub use product::Matmul;
pub(crate) use route::{room_for_products, room_for_updates};
pub use schedule::{Schedule, Work, WorkList};
pub use source::{Source, Streamed};
pub use tile::Tile;
pub use tiling::Engine;
#[doc(hidden)]
pub use {tiling::Tiling, tuning::Row, tuning::RowSource};

use crate::kernel::{Number, Scalar};
use crate::{Complex, bf16, f16};

/// A type whose matrices can be multiplied: `f16`, `bf16`, `f32`, `f64`, their two complex types,
/// and `i8`.
pub trait MatmulScalar: Number {
    /// The type in which products are summed: `f32` for the 16-bit floats, `i32` for `i8`, and
    /// otherwise the type itself.
    type Accumulator: MatmulOutput<Self>;

    /// The primitives of an element and of a sum.
    #[doc(hidden)]
    type Part: Scalar;
    #[doc(hidden)]
    type SumPart: Scalar;
}

/// A type that GEMM can give for inputs of type `T`: the accumulator's, or a 16-bit float's own.
#[diagnostic::on_unimplemented(
    message = "a product of `{T}` matrices cannot be stored as `{Self}`"
)]
pub trait MatmulOutput<T>: Number {}

macro_rules! scalars {
    ($($input:ty => $sum:ty, of $part:ty => $sum_part:ty;)*) => {$(
        impl MatmulScalar for $input {
            type Accumulator = $sum;
            type Part = $part;
            type SumPart = $sum_part;
        }

        impl MatmulOutput<$input> for $sum {}
    )*};
}

scalars! {
    f16 => f32, of f16 => f32;
    bf16 => f32, of bf16 => f32;
    f32 => f32, of f32 => f32;
    f64 => f64, of f64 => f64;
    Complex<f32> => Complex<f32>, of f32 => f32;
    Complex<f64> => Complex<f64>, of f64 => f64;
    i8 => i32, of i8 => i32;
}

impl MatmulOutput<f16> for f16 {}
impl MatmulOutput<bf16> for bf16 {}

/// The bytes of the widest access.
const VECTOR_BYTES: usize = 16;

/// The bytes that a GPU's cache moves at once.
const SECTOR_BYTES: usize = 32;
/// The bytes of a line of that cache, which one prefetch brings.
pub(crate) const CACHE_LINE_BYTES: usize = 128;

/// The elements in the widest access.
pub(crate) const fn vector_len<T>() -> usize {
    VECTOR_BYTES / size_of::<T>()
}
