//! Dense linear algebra, written once in the kernel language.
//!
//! It has two levels. Routines with LAPACK's names, such as [`getrf`], work in place on views and do not wait.
//! Those with NumPy's, such as [`solve()`], allocate their results and turn a failure into an error.

mod bidiagonal;
mod blocking;
mod checks;
mod cholesky;
mod determinant;
mod divide;
mod elementwise;
mod gemm;
mod groups;
mod householder;
mod lu;
mod norms;
pub(crate) mod owned;
mod panel;
mod qr;
mod scaling;
mod scratch;
mod solve;
mod spectral;
mod sums;
mod triangular;
mod tridiagonal;
mod vector;

pub use bidiagonal::*;
pub use cholesky::{potrf, potrf_workspace_bytes, potrs};
pub use determinant::{LogDet, slogdet};
pub use elementwise::{axpy, copy, scale};
pub use gemm::*;
pub use householder::{
    Unitary, apply_unitary, form_unitary, orgqr, ormqr, unitary_workspace_bytes,
};
pub use lu::{getrf, getrf_workspace_bytes, getrs};
pub use norms::{Norm, norm};
pub use owned::{add, from_diagonal, identity, matmul, sub, transpose, tril, triu};
pub use qr::{geqrf, geqrf_workspace_bytes, geqrs, geqrs_workspace_bytes};
#[cfg(feature = "mpi")]
pub(crate) use solve::rank_cutoff;
pub use solve::{
    Eigh, Lu, Qr, Svd, cholesky, cond, eigh, eigvalsh, inv, lstsq, lu, matrix_rank, pinv, qr,
    solve, solve_each, svd, svd_full, svdvals,
};
pub use spectral::{gesdd, gesdd_workspace_bytes, syevd, syevd_workspace_bytes};
pub use triangular::{Diagonal, trsm, trsm_workspace_bytes};
pub use vector::*;

/// The side from which a matrix is multiplied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// `U C`.
    Left,
    /// `C U`.
    Right,
}
