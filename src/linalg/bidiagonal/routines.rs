//! LABRD and GEBRD.

use super::outputs::Outputs;
use super::panels::reduce;
use super::plan::{Goal, Plan};
use super::restore::restore;
use super::{BidiagonalMut, BidiagonalOptions};
use crate::linalg::BlasScalar;
use crate::linalg::checks::check_device;
use crate::linalg::scaling::Scaling;
use crate::{
    Device, DeviceInfo, Error, Event, Matrix, MatrixMut, Queue, Requirement, Result, Workspace,
};

/// Reduces a matrix, or each of a batch, to real bidiagonal form: `A = Q B P^H`, as LAPACK's GEBRD.
///
/// B is upper bidiagonal if `m >= n`, and lower otherwise. It is left in `out` and on the
/// bidiagonal of `a`. Below it are the vectors of Q's reflectors and above it those of P's, which
/// [`Unitary`](crate::linalg::Unitary) reads.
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
    run(queue, plan, a, out, None, options)
}

/// Reduces the first `nb` rows and columns of a matrix to bidiagonal form, as LAPACK's LABRD.
///
/// The rest of `a` is left as it was: to go on, update it to `A - V Y^H - X U^H`, where V is the first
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
    run(queue, plan, a, out, Some([x, y]), options)
}

fn run<T: BlasScalar>(
    queue: &Queue,
    plan: Option<Plan>,
    mut a: MatrixMut<'_, T>,
    mut out: Outputs<'_, T>,
    mut factors: Option<[MatrixMut<'_, T>; 2]>,
    options: &BidiagonalOptions,
) -> Result<Event> {
    let Some(plan) = plan else { return queue.sequence(|_| Ok(())) };
    let outlines =
        factors.as_ref().map(|both| both.each_ref().map(|factor| factor.as_matrix().outline()));
    let call = (a.as_matrix().outline(), outlines, options);
    let needs = requirement(queue.device(), &plan, a.as_matrix());
    queue.rehearsed_routine(call, &needs, |queue, mut workspace| {
        // A single launch does its own scaling. A whole pass would slow one panel down noticeably.
        let scaling = (!plan.is_one_launch())
            .then(|| Scaling::apply(queue, &mut a, plan.goal != Goal::Whole, &mut workspace))
            .transpose()?;
        let written = factors.as_mut().map(|[x, y]| [x.reborrow(), y.reborrow()]);
        reduce(queue, &plan, a.reborrow(), &mut out, written, workspace)?;
        let written = factors.as_mut().map(|[x, y]| (x.reborrow(), y.reborrow()));
        scaling.map_or(Ok(()), |scaling| restore(queue, &scaling, &mut a, &mut out, written))
    })
}

fn requirement<T: BlasScalar>(device: &Device, plan: &Plan, a: Matrix<'_, T>) -> Requirement {
    match plan.is_one_launch() {
        true => Requirement::default(),
        false => Scaling::<T::Real>::requirement(device.info(), a)
            .and(plan.requirement::<T>(device.info())),
    }
}

/// The workspace of [`gebrd`] for this matrix.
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

/// The workspace of [`labrd`] for this matrix.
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
    Ok(Plan::new(device, a, goal, options)?.map_or(0, |plan| requirement(device, &plan, a).bytes()))
}

/// [`gebrd`] as a step of a routine, which has brought the matrix into range.
pub(in crate::linalg) struct Reduction(Plan);

impl Reduction {
    /// For any matrix of this one's sizes and layout. `None` if it is empty.
    pub fn new<T: BlasScalar>(device: &Device, a: Matrix<'_, T>) -> Result<Option<Self>> {
        Ok(Plan::new(device, a, Goal::Whole, &BidiagonalOptions::default())?.map(Self))
    }

    pub fn requirement<T: BlasScalar>(&self, info: &DeviceInfo) -> Requirement {
        self.0.requirement::<T>(info)
    }

    pub fn run<T: BlasScalar>(
        &self,
        queue: &Queue,
        a: MatrixMut<'_, T>,
        out: BidiagonalMut<'_, T>,
        workspace: Workspace<'_>,
    ) -> Result<()> {
        let mut out =
            out.checked(queue.device(), [a.rows(), a.cols(), a.batch()], a.rows().min(a.cols()))?;
        reduce(queue, &self.0, a, &mut out, None, workspace)
    }
}
