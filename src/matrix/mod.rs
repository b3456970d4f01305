//! Views of device memory as matrices, or as batches of matrices of one shape.

mod shape;
mod storage;
mod view;
mod view_mut;

pub use shape::{Layout, Triangle};
pub(crate) use shape::{Shape, shape_accessors};
pub use storage::{IntoView, IntoViewMut};
pub use view::Matrix;
pub use view_mut::MatrixMut;
