//! Counter-based random numbers, inside kernels and to fill buffers.
//!
//! The generator is Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3".
//! A number depends only on its seed, its stream and its place in that. So the integers and the uniform numbers are
//! the same on every device, and the normal ones differ only by rounding. It is not for cryptography.

mod fill;
mod floats;
mod philox;

pub use fill::{fill_bits, fill_normal, fill_uniform};
pub use philox::{Philox, Seed};
