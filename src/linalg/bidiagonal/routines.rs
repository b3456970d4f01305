//! LABRD and GEBRD.

use super::outputs::check_device;
use super::panels::reduce;
use super::plan::{Goal, Plan};
use super::{BidiagonalMut, BidiagonalOptions};
use crate::linalg::BlasScalar;
use crate::{Device, Error, Event, Matrix, MatrixMut, Queue, Result};

/// Reduces a matrix, or each of a batch, to real bidiagonal form: `A = Q B P^H`, as LAPACK's GEBRD.
///
/// B is upper bidiagonal if `m >= n`, and lower otherwise. It is left in `out` and on the
/// bidiagonal of `a`. Below it are the vectors of Q's reflectors and above it those of P's, which
/// [`Unitary`](super::Unitary) reads.
///
/// ```
/// use compat::linalg::{Bidiagonal, BidiagonalOptions, gebrd};
/// use compat::{Layout, MatrixMut};
///
/// let queue = compat::get_default_queue()?;
/// let mut data = queue.upload(&[3.0f32, 1.0, 4.0, 2.0, 0.0, 2.0])?;
/// let mut b = Bidiagonal::new(&queue, 3, 2)?;
/// let a = MatrixMut::new(&mut data, 3, 2, Layout::RowMajor)?;
/// gebrd(&queue, a, b.as_mut(), &BidiagonalOptions::default())?;
/// compat::testing::assert_close(&b.d.to_vec()?, &[-5.0, -2.039608], 1e-6);
/// # Ok::<(), compat::Error>(())
/// ```
///
/// # Errors
///
/// Before any work: [`Error::InvalidSize`] if a vector is too short, [`Error::WrongDevice`],
/// [`Error::Unsupported`] for a type that the device lacks, and [`Error::OutOfMemory`] for the
/// workspace.
pub fn gebrd<T: BlasScalar>(
    queue: &Queue,
    a: MatrixMut<'_, T>,
    out: BidiagonalMut<'_, T>,
    options: &BidiagonalOptions,
) -> Result<Event> {
    let device = queue.device();
    check_device(device, a.as_matrix().storage().device(), "A")?;
    let plan = Plan::new(device, a.as_matrix(), Goal::Whole, options)?;
    let out = out.checked(device, [a.rows(), a.cols(), a.batch()], a.rows().min(a.cols()))?;
    queue.sequence(|queue| plan.map_or(Ok(()), |plan| reduce(queue, &plan, a, out, None)))
}

/// Reduces the first `nb` rows and columns of a matrix to bidiagonal form, as LAPACK's LABRD.
///
/// The rest of `a` is not touched: to go on, update it to `A - V Y^H - X U^H`, where V is the first
/// `nb` columns of `a` and `U^H` its first `nb` rows. For that, the bidiagonal of `a` gets ones. The
/// vectors in `out` get `nb` entries each, `x` is `m` x `nb`, `y` is `n` x `nb`, and the top `nb`
/// rows of both are scratch.
///
/// # Errors
///
/// As for [`gebrd`], and [`Error::InvalidSize`] if `nb > min(m, n)`, if `x` or `y` has another
/// shape, or if a matrix is a batch.
pub fn labrd<T: BlasScalar>(
    queue: &Queue,
    a: MatrixMut<'_, T>,
    nb: usize,
    out: BidiagonalMut<'_, T>,
    x: MatrixMut<'_, T>,
    y: MatrixMut<'_, T>,
    options: &BidiagonalOptions,
) -> Result<Event> {
    let (device, m, n) = (queue.device(), a.rows(), a.cols());
    let plan = Plan::new(device, a.as_matrix(), Goal::Panel(nb), options)?;
    for (name, matrix, [rows, cols]) in
        [("A", a.as_matrix(), [m, n]), ("X", x.as_matrix(), [m, nb]), ("Y", y.as_matrix(), [n, nb])]
    {
        check_device(device, matrix.storage().device(), name)?;
        if [matrix.batch(), matrix.rows(), matrix.cols()] != [1, rows, cols] {
            return Err(Error::InvalidSize(format!(
                "LABRD needs {name} to be one {rows} x {cols} matrix, not {} of {} x {}",
                matrix.batch(),
                matrix.rows(),
                matrix.cols()
            )));
        }
    }
    let out = out.checked(device, [m, n, 1], nb)?;
    queue.sequence(|queue| plan.map_or(Ok(()), |plan| reduce(queue, &plan, a, out, Some([x, y]))))
}

/// The bytes that [`gebrd`] takes from the device's pool for this matrix.
///
/// # Errors
///
/// Those that [`gebrd`] has for this type and these options.
pub fn gebrd_workspace_bytes<T: BlasScalar>(
    device: &Device,
    a: Matrix<'_, T>,
    options: &BidiagonalOptions,
) -> Result<usize> {
    workspace_bytes(device, a, Goal::Whole, options)
}

/// The bytes that [`labrd`] takes from the device's pool for this matrix.
///
/// # Errors
///
/// Those that [`labrd`] has for this type, this `nb` and these options.
pub fn labrd_workspace_bytes<T: BlasScalar>(
    device: &Device,
    a: Matrix<'_, T>,
    nb: usize,
    options: &BidiagonalOptions,
) -> Result<usize> {
    workspace_bytes(device, a, Goal::Panel(nb), options)
}

fn workspace_bytes<T: BlasScalar>(
    device: &Device,
    a: Matrix<'_, T>,
    goal: Goal,
    options: &BidiagonalOptions,
) -> Result<usize> {
    let [work, copy] = Plan::new(device, a, goal, options)?.map_or([0; 2], |plan| plan.workspace());
    Ok(work.saturating_add(copy).saturating_mul(size_of::<T>()))
}
