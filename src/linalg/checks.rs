//! What the routines check of their arguments, before any work.

use std::any::type_name;

use super::{BlasScalar, Side};
use crate::{Aspect, Device, Element, Error, Layout, Matrix, MatrixMut, Result, View, ViewMut};

/// LAPACK's pivots and statuses are 32-bit integers.
const MAX_SIDE: usize = i32::MAX as usize;

/// Refuses an argument of another device, which a launch would do only after others had run.
pub(super) fn check_device(device: &Device, owner: &Device, what: &'static str) -> Result<()> {
    match owner == device {
        true => Ok(()),
        false => {
            Err(Error::WrongDevice { what, owner: owner.to_string(), device: device.to_string() })
        }
    }
}

pub(super) fn check_len(name: &str, len: usize, each: usize, batch: usize) -> Result<()> {
    match each.saturating_mul(batch) {
        need if need <= len => Ok(()),
        need => Err(Error::InvalidSize(format!("{name} has {len} elements, and needs {need}"))),
    }
}

/// Checks that the device has the matrix, can compute with its type, and can count its rows and columns.
pub(super) fn check_matrix<T: BlasScalar>(
    device: &Device,
    a: Matrix<'_, T>,
    what: &'static str,
) -> Result<()> {
    check_device(device, a.storage().device(), what)?;
    if size_of::<T::Real>() == 8 && !(device.has(Aspect::Fp64) && device.has(Aspect::Int64)) {
        let what = format!("linear algebra in {}", type_name::<T>());
        return Err(Error::Unsupported { device: device.to_string(), what });
    }
    if a.rows().max(a.cols()) > MAX_SIDE {
        let limit = format!("a side can be at most {MAX_SIDE}");
        return Err(Error::InvalidSize(format!("{what} is {}, and {limit}", describe(a))));
    }
    Ok(())
}

/// [`check_matrix`], for one that must be square.
pub(super) fn check_square<T: BlasScalar>(
    device: &Device,
    a: Matrix<'_, T>,
    what: &'static str,
) -> Result<()> {
    match a.rows() == a.cols() {
        true => check_matrix(device, a, what),
        false => Err(Error::InvalidSize(format!("{what} is {}, and must be square", describe(a)))),
    }
}

/// Checks that `a` can act on `b` from this side. One matrix may serve a whole batch.
pub(super) fn check_system<T: BlasScalar>(
    device: &Device,
    side: Side,
    a: Matrix<'_, T>,
    b: Matrix<'_, T>,
) -> Result<()> {
    check_matrix(device, a, "A")?;
    check_matrix(device, b, "B")?;
    let (lines, has, needs) = match side {
        Side::Left => ("rows", b.rows(), a.rows()),
        Side::Right => ("columns", b.cols(), a.cols()),
    };
    let flaw = if has != needs {
        format!("B needs {needs} {lines}")
    } else if ![1, b.batch()].contains(&a.batch()) {
        "A must be one matrix, or one for each of B".into()
    } else {
        return Ok(());
    };
    Err(Error::InvalidSize(format!("A is {} and B is {}: {flaw}", describe(a), describe(b))))
}

/// Its sizes, for a message.
pub(super) fn describe<T: Element>(a: Matrix<'_, T>) -> String {
    match a.batch() {
        1 => format!("{} x {}", a.rows(), a.cols()),
        batch => format!("a batch of {batch} of {} x {}", a.rows(), a.cols()),
    }
}

/// A vector that has `each` elements for each member of a batch, as a matrix with a column for each.
pub(super) fn per_member<'a, T: Element>(
    device: &Device,
    name: &'static str,
    vector: View<'a, T>,
    [each, batch]: [usize; 2],
) -> Result<Matrix<'a, T>> {
    check_device(device, vector.device(), name)?;
    check_len(name, vector.len(), each, batch)?;
    Matrix::new(vector, each, batch, Layout::ColumnMajor)
}

/// [`per_member`], for writing.
pub(super) fn per_member_mut<'a, T: Element>(
    device: &Device,
    name: &'static str,
    vector: ViewMut<'a, T>,
    [each, batch]: [usize; 2],
) -> Result<MatrixMut<'a, T>> {
    check_device(device, vector.device(), name)?;
    check_len(name, vector.len(), each, batch)?;
    MatrixMut::new(vector, each, batch, Layout::ColumnMajor)
}
