//! Routines that stream through memory once: reductions, scans, and matrix times vector.

mod gemv;
mod nrm2;
mod reduce;
mod scan;
mod stream;

use std::hash::{Hash, Hasher};

pub use gemv::{gemv, gemv_workspace_bytes};
pub use nrm2::{nrm2, nrm2_workspace_bytes};
pub(crate) use reduce::Steps;
pub use reduce::{dot, reduce, reduce_workspace_bytes, reduce_zip};
pub use scan::{exclusive_scan, scan, scan_workspace_bytes};
pub(crate) use stream::Tuning;

use super::checks::check_device;
use crate::collective::{MatmulOutput, MatmulScalar};
use crate::prelude::*;
use crate::{Error, Result};

/// One of the four types of the BLAS: `f32`, `f64`, `Complex<f32>` and `Complex<f64>`.
pub trait BlasScalar:
    Field<Real: Arithmetic> + MatmulScalar<Accumulator = Self> + MatmulOutput<Self> + Arithmetic
{
}

pub(super) use sealed::Arithmetic;

mod sealed {
    use super::{Field, MatmulOutput, MatmulScalar};

    /// What the routines need of a [`BlasScalar`](super::BlasScalar), and of its real type too.
    pub trait Arithmetic:
        Field + MatmulScalar<Accumulator = Self> + MatmulOutput<Self> + std::ops::Neg<Output = Self>
    {
        const ONE: Self;

        /// The nearest to a real number.
        fn narrowed(value: f64) -> Self;
    }
}

macro_rules! blas_scalars {
    ($($ty:ty: $one:expr),*) => {$(
        impl BlasScalar for $ty {}

        impl Arithmetic for $ty {
            const ONE: Self = $one;

            fn narrowed(value: f64) -> Self {
                Self::from(value as <Self as Field>::Real)
            }
        }
    )*};
}

blas_scalars!(f32: 1.0, f64: 1.0, Complex<f32>: Complex::ONE, Complex<f64>: Complex::ONE);

/// A function that a routine compiles into its kernel: a `#[device]` function, or a closure that
/// captures nothing. Its type alone says what it does, so the kernel is compiled once.
///
/// Passing a closure that captures something, or a function pointer, fails to build:
///
/// ```compile_fail,E0080
/// # let queue = compat::get_default_queue()?;
/// # let (x, mut sum) = (queue.zeros::<f32>(4)?, queue.zeros::<f32>(1)?);
/// let weight = 2.0f32;
/// compat::linalg::reduce(&queue, &x, 0.0, move |x| x * weight, |a, b| a + b, &mut sum)?;
/// # Ok::<(), compat::Error>(())
/// ```
pub trait Inlined: Copy + Send + Sync + 'static {}

impl<F: Copy + Send + Sync + 'static> Inlined for F {}

/// An [`Inlined`] function as the constant of a kernel.
#[derive(Clone, Copy)]
pub(crate) struct Function<F>(F);

impl<F: Inlined> Function<F> {
    pub fn new(function: F) -> Self {
        const {
            assert!(
                size_of::<F>() == 0,
                "a function that is compiled into a kernel cannot capture values or be a pointer"
            );
        }
        Self(function)
    }

    pub fn get(self) -> F {
        self.0
    }
}

impl<F> PartialEq for Function<F> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<F> Eq for Function<F> {}

impl<F> Hash for Function<F> {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// Refuses a vector that is on another device or of another length than a routine needs.
pub(crate) fn require<T: Element>(
    queue: &Queue,
    what: &str,
    vector: View<'_, T>,
    len: usize,
) -> Result<()> {
    check_device(queue.device(), vector.device(), "a buffer")?;
    match vector.len() {
        given if given == len => Ok(()),
        given => Err(Error::InvalidSize(format!("{what} has {given} elements, and needs {len}"))),
    }
}
