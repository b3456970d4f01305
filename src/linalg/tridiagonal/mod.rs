//! Reduction of a Hermitian matrix to real tridiagonal form, `A = Q T Q^H`. The vectors of Q's reflectors are left where
//! LAPACK's HETRD leaves those of a lower triangle.

mod bands;
mod panels;
mod product;
mod step;
mod tile_product;
mod unblocked;

use panels::Panels;

use super::BlasScalar;
use super::householder::Reflector;
use super::scaling::{Scale, ScaledNorm};
use crate::kernel::footprint::any_buffer;
use crate::prelude::*;
use crate::{Requirement, Result, Workspace};

/// Where a reduction leaves its vectors, with no gaps between members.
#[derive(Argument)]
pub(super) struct Tridiagonal<'a, T: BlasScalar> {
    pub d: ViewMut<'a, T::Real>,
    /// Each member has one entry fewer.
    pub e: ViewMut<'a, T::Real>,
    /// Each member's last is not set.
    pub tau: ViewMut<'a, T>,
}

/// The plan for a batch that is not empty.
pub(super) enum Reduction {
    /// One launch, with so many work-items for each member.
    Unblocked(usize),
    Panels(Panels),
}

impl Reduction {
    pub fn new<T: BlasScalar>(device: &Device, sizes @ [order, _]: [usize; 2]) -> Result<Self> {
        match unblocked::group_size::<T>(device, order) {
            Some(items) => Ok(Self::Unblocked(items)),
            None => Panels::new::<T>(device, sizes).map(Self::Panels),
        }
    }

    pub fn requirement<T: BlasScalar>(&self, device: &Device) -> Requirement {
        match self {
            Self::Unblocked(_) => Requirement::default(),
            Self::Panels(panels) => panels.requirement::<T>(device),
        }
    }

    /// `a` is column-major and has both triangles. Its largest entry is about 1, so that cubes stay in range.
    pub fn run<T: BlasScalar>(
        &self,
        queue: &Queue,
        mut a: MatrixMut<'_, T>,
        out: &mut Tridiagonal<'_, T>,
        workspace: Workspace<'_>,
    ) -> Result<()> {
        let len = a.rows() * a.batch();
        assert!(a.rows() == a.cols() && [out.d.len(), out.e.len(), out.tau.len()] == [len; 3]);
        match *self {
            Self::Unblocked(items) => {
                assert!(a.rows() <= items);
                // SAFETY: the sizes have just been checked.
                unsafe {
                    unblocked::reduce_small(queue, NdRange::groups(a.batch(), items), &mut a, out)
                }
                .map(drop)
            }
            Self::Panels(ref panels) => panels.run(queue, a, out, workspace),
        }
    }
}

/// The beta and the tau of a reflector, and what turns its tail into its vector.
#[device]
fn reflector<T: Field>(alpha: Val<T>, squares: Val<T::Real>) -> (Val<T::Real>, Val<T>, Val<T>) {
    // A tail whose cube could underflow is far below the matrix's rounding errors.
    let is_zero = squares < <T::Real>::lit(T::Real::MIN_POSITIVE.powf(2.0 / 3.0));
    let squares = select::<T::Real>(is_zero, Val::zero(), squares);
    let scale = Scale::of(squares.sqrt());
    let Reflector { beta, tau, factor, .. } =
        Reflector::new(alpha, ScaledNorm { scale, squares: scale.divide(scale.divide(squares)) });
    (beta, tau, select(is_zero, Val::zero(), scale.divide(factor)))
}

/// Stores a column's entry on the diagonal, and the beta and the tau of the column before it.
#[device]
fn record<T: BlasScalar>(
    out: &mut Traced<Tridiagonal<'_, T>>,
    [member, order, col]: [Val<usize>; 3],
    diagonal: Val<T>,
    (beta, tau): (Val<T::Real>, Val<T>),
) {
    let at = member * order + col;
    out.d[at] = diagonal.real();
    out.e[at - member - 1] = beta;
    out.tau[at - 1] = tau;
}

/// The vectors for code that is only measured.
fn any_outputs<'a, T: BlasScalar>() -> Traced<Tridiagonal<'a, T>> {
    Traced::<Tridiagonal<'a, T>> { d: any_buffer(), e: any_buffer(), tau: any_buffer() }
}
