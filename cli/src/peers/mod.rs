//! The libraries that we measure against, each loaded at run time.
//!
//! A peer has its own context and memory, so nothing of ours is in its time. It gives `None` if it
//! is not installed, or is not for this device or type.

pub mod clblast;
pub mod cublas;
pub mod cuda;
pub mod cuda_c;
pub mod cusolver;
pub mod cusolver_spectra;
pub mod nvidia_solvers;
pub mod openblas;
pub mod openblas_solvers;
pub mod openblas_spectra;
pub mod opencl;

use std::ffi::c_void;
use std::time::{Duration, Instant};

use libloading::Library;

use crate::Result;
use crate::bench::{Shape, Timer, Type};

type Raw = *mut c_void;
type In = *const c_void;

/// A peer's median time, and the result to check it by.
pub type Timed<R> = Result<Option<(Duration, R)>>;
pub type Outcome<T> = Timed<Vec<T>>;

/// Times a peer by turns with our own routine, and gives the peer's median.
pub type Race<'a> = &'a mut dyn FnMut(&mut dyn Timer) -> Result<Duration>;

/// A batch of products of packed, column-major matrices, with alpha = 1 and beta = 0.
pub struct Product<T> {
    pub ty: Type,
    pub shape: Shape,
    pub transposed: [bool; 2],
    pub a: Vec<T>,
    pub b: Vec<T>,
}

impl<T> Product<T> {
    pub fn leading_dimensions(&self) -> [usize; 2] {
        let (Shape { m, n, k, .. }, [a, b]) = (self.shape, self.transposed);
        [if a { k } else { m }, if b { n } else { k }]
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Routine {
    Labrd,
    Gebrd,
    SingularValues,
}

/// A batch of packed, column-major matrices to reduce. The result is the last member's two
/// diagonals, or its singular values.
pub struct Factorisation<'a, T> {
    pub routine: Routine,
    pub ty: Type,
    pub shape: Shape,
    pub a: &'a [T],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Solver {
    Trsm,
    Potrf,
    Getrf,
    Geqrf,
}

impl Solver {
    pub fn name(self) -> &'static str {
        ["trsm", "potrf", "getrf", "geqrf"][self as usize]
    }
}

/// A batch of packed, column-major `m` x `n` matrices to factor, or to solve for with `m` x `m` lower triangles.
pub struct System<T> {
    pub solver: Solver,
    pub ty: Type,
    pub shape: Shape,
    pub a: Vec<T>,
    pub triangles: Vec<T>,
}

/// What has become of a [`System`]'s matrices. Only LU sets the pivots, and only QR the taus.
pub struct Solved<T> {
    pub a: Vec<T>,
    pub pivots: Vec<i32>,
    pub tau: Vec<T>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spectral {
    Svd,
    Eigh,
}

impl Spectral {
    pub fn name(self) -> &'static str {
        ["svd", "eigh"][self as usize]
    }
}

/// A batch of packed, column-major matrices, of which the eigenproblem takes the lower triangles. The result is every
/// member's values.
pub struct Decomposition<T> {
    pub routine: Spectral,
    pub ty: Type,
    pub shape: Shape,
    pub a: Vec<T>,
}

#[derive(Clone, Copy)]
pub enum Direction {
    Upload,
    Download,
    OnDevice,
}

/// Sizes as the 32-bit integers that BLAS takes.
fn ints<const N: usize>(sizes: [usize; N]) -> Result<[i32; N]> {
    match sizes.iter().all(|&size| size <= i32::MAX as usize) {
        true => Ok(sizes.map(|size| size as i32)),
        false => Err("a size is too large for its 32-bit interface".into()),
    }
}

/// Opens the first of these libraries that loads. It is never closed: some leave threads behind.
fn open(names: &[&str]) -> Option<&'static Library> {
    // SAFETY: these are the vendors' own libraries, whose initialisers need nothing of us.
    let library = names.iter().find_map(|name| unsafe { Library::new(*name) }.ok())?;
    Some(Box::leak(Box::new(library)))
}

fn check(status: i32, function: &str) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(format!("{function} returned {status}").into()) }
}

/// Times, by the wall clock, a run of calls that ends with `finish`.
pub fn wall_timer(
    mut call: impl FnMut() -> Result<()>,
    finish: impl Fn() -> Result<()>,
) -> impl Timer {
    move |calls| {
        let start = Instant::now();
        (0..calls).try_for_each(|_| call())?;
        finish().map(|()| start.elapsed())
    }
}

/// Runs a closure when it is dropped.
struct Defer<F: FnMut()>(F);

impl<F: FnMut()> Drop for Defer<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

/// Declares a struct of a library's functions. In their names, `X` stands for a type's letter.
macro_rules! functions {
    ($name:ident { $($function:ident($($ty:ty),*) -> $result:ty;)* }) => {
        #[allow(non_snake_case, reason = "the names are the library's")]
        pub(super) struct $name {
            $(pub $function: unsafe extern "system" fn($($ty),*) -> $result,)*
        }

        impl $name {
            fn load(library: &'static libloading::Library, letter: &str) -> $crate::Result<Self> {
                Ok(Self {$(
                    // SAFETY: the type is that of the library's header, and the library stays open.
                    $function: *unsafe { library.get(&*stringify!($function).replace('X', letter)) }?,
                )*})
            }
        }
    };
}
use functions;

/// Calls a function that returns a status, and makes any but zero an error.
macro_rules! call {
    ($api:expr, $function:ident($($argument:expr),*)) => {
        $crate::peers::check(($api.$function)($($argument),*), stringify!($function))
    };
}
use call;
