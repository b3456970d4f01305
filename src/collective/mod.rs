//! Building blocks that a whole work-group runs together, for use inside kernels.

mod blocks;
mod matmul;

pub use blocks::*;
pub use matmul::*;
