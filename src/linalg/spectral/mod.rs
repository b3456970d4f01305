//! The SVD and the Hermitian eigenproblem. Each reduces its matrix by reflectors, solves what is left by
//! [divide and conquer](super::divide), and applies the reflectors to the vectors.

mod hermitian;
mod singular;

pub use hermitian::{syevd, syevd_workspace_bytes};
pub use singular::{gesdd, gesdd_workspace_bytes};

use super::BlasScalar;
use super::checks::{check_device, check_len, describe};
use crate::{Device, Error, Matrix, Result, ViewMut};

/// Checks that a result has one of two shapes, and a member for each of A's.
fn check_vectors<T: BlasScalar>(
    device: &Device,
    a: Matrix<'_, T>,
    (name, vectors): (&'static str, Option<Matrix<'_, T>>),
    shapes: [[usize; 2]; 2],
) -> Result<()> {
    let Some(vectors) = vectors else { return Ok(()) };
    check_device(device, vectors.storage().device(), name)?;
    if shapes.contains(&[vectors.rows(), vectors.cols()]) && vectors.batch() == a.batch() {
        return Ok(());
    }
    let mut allowed = shapes.map(|[rows, cols]| format!("{rows} x {cols}")).to_vec();
    allowed.dedup();
    let ([a, vectors], allowed) = ([a, vectors].map(describe), allowed.join(" or "));
    Err(Error::InvalidSize(format!(
        "A is {a} and {name} is {vectors}: each A needs one of {allowed}"
    )))
}

/// The part of `info` that has a status for each member.
fn statuses<'a>(device: &Device, info: ViewMut<'a, i32>, batch: usize) -> Result<ViewMut<'a, i32>> {
    check_device(device, info.device(), "info")?;
    check_len("info", info.len(), 1, batch)?;
    info.into_range(..batch)
}
