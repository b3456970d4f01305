//! Views of device memory as matrices, or as batches of matrices of one shape.

mod shape;
mod storage;
mod view;
mod view_mut;

pub(crate) use shape::Shape;
pub use shape::{Layout, Triangle};
pub use storage::{IntoView, IntoViewMut};
pub use view::Matrix;
pub use view_mut::MatrixMut;
