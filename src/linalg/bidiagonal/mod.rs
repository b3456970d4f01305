//! Reduction to bidiagonal form, and what is built on it. `docs/bidiagonal.md` has the maths.
//!
//! The reduction is a sequence of *half-steps*, each of which makes one Householder reflector.
//! Within a panel the matrix is not written: it stands for `A - L R^H`, and each half-step adds one
//! *term*, a column of `L` and of `R`. A column's reflector adds `v y^H` (in `sweep`), and a row's
//! adds `x u^H` (in `finish`).

mod bisection;
mod export;
mod finish;
mod fit;
mod options;
mod outputs;
mod panels;
mod plan;
mod product_sweep;
mod restore;
mod routines;
mod stepwise;
mod sturm;
mod sweep;
mod tuning;
mod unblocked;
mod workspace;

pub use bisection::{singular_values, singular_values_workspace_bytes};
pub use options::BidiagonalOptions;
pub use outputs::{Bidiagonal, BidiagonalMut};
pub(super) use routines::Reduction;
pub use routines::{gebrd, gebrd_workspace_bytes, labrd, labrd_workspace_bytes};
