//! The options that every benchmark takes, and its data.

use std::fmt;
use std::num::NonZeroUsize;

use clap::{Args, ValueEnum};
use compat::testing::{self, Sample};
use compat::{Device, host_memory};
use rayon::prelude::*;

use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Type {
    F16,
    Bf16,
    F32,
    Tf32,
    F32split,
    F64,
    C32,
    C64,
}

impl Type {
    /// The letter that starts BLAS's routines of this type.
    pub fn blas_letter(self) -> Option<&'static str> {
        match self {
            Self::F32 | Self::F32split => Some("S"),
            Self::F64 => Some("D"),
            Self::C32 => Some("C"),
            Self::C64 => Some("Z"),
            Self::F16 | Self::Bf16 | Self::Tf32 => None,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Calls a generic function with the Rust type of a [`Type`] that is one of those listed.
macro_rules! with_type {
    ($ty:expr, [$($name:ident $rust:ty),*], $function:ident $arguments:tt) => {
        match $ty {
            $($crate::bench::Type::$name => $function::<$rust> $arguments,)*
            #[allow(unreachable_patterns, reason = "a benchmark may take every type")]
            other => {
                let names = [$($crate::bench::Type::$name.to_string()),*].join(", ");
                Err(format!("this benchmark has no {other}; its types are {names}").into())
            }
        }
    };
}
pub(crate) use with_type;

macro_rules! with_blas_type {
    ($ty:expr, $function:ident $arguments:tt) => {
        $crate::bench::case::with_type!(
            $ty,
            [F32 f32, F64 f64, C32 compat::Complex<f32>, C64 compat::Complex<f64>],
            $function $arguments
        )
    };
}
pub(super) use with_blas_type;

#[derive(Args, Clone)]
pub struct Case {
    /// The element type
    #[arg(long = "type", value_name = "TYPE", default_value = "f32", ignore_case = true)]
    pub ty: Type,
    /// Rows [default: n]
    #[arg(short)]
    pub m: Option<NonZeroUsize>,
    /// Columns, or the length of a vector [default: 1024, or 2^24 for a vector]
    #[arg(short)]
    pub n: Option<NonZeroUsize>,
    /// GEMM's depth [default: min(m, n)], or the block size nb of a reduction
    #[arg(short)]
    pub k: Option<NonZeroUsize>,
    /// Matrices in a batch, for gemm, trsm, the factorisations, svdvals, svd and eigh
    #[arg(long, default_value = "1")]
    pub batch: NonZeroUsize,
    /// Times no peer
    #[arg(long)]
    pub no_peer: bool,
}

/// The sizes of a case, none of them zero.
#[derive(Clone, Copy)]
pub struct Shape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub batch: usize,
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { m, n, k, batch } = *self;
        if batch > 1 {
            write!(f, "{batch} of ")?;
        }
        match (m, k) {
            (1, 1) => write!(f, "{n}"),
            (_, 1) => write!(f, "{m}x{n}"),
            _ => write!(f, "{m}x{n}x{k}"),
        }
    }
}

impl Case {
    pub fn shape(&self) -> Shape {
        let n = self.n.map_or(1024, usize::from);
        let m = self.m.map_or(n, usize::from);
        Shape { m, n, k: self.k.map_or(m.min(n), usize::from), batch: self.batch.get() }
    }

    /// The shape of a benchmark that has no batched form.
    pub fn single_shape(&self) -> Result<Shape> {
        match self.shape() {
            shape @ Shape { batch: 1, .. } => Ok(shape),
            _ => Err("this benchmark takes no --batch".into()),
        }
    }

    pub fn vector_shape(&self) -> Result<Shape> {
        Ok(Shape { m: 1, n: self.n.map_or(1 << 24, usize::from), k: 1, ..self.single_shape()? })
    }
}

/// The product of some sizes, if that many `T` fit in a buffer and in the host's memory.
pub fn length<T>(device: &Device, sizes: &[usize]) -> Result<usize> {
    /// The data, a result, and a reference that may be four times as wide.
    const HOST_COPIES: u64 = 8;
    let host = host_memory().total_bytes.map_or(u64::MAX, |total| total / HOST_COPIES);
    let limit = device.info().max_allocation_bytes.min(host);
    let len = sizes.iter().try_fold(1usize, |len, &size| len.checked_mul(size));
    len.filter(|&len| len as u64 <= limit / size_of::<T>() as u64).ok_or_else(|| {
        let sizes = sizes.iter().map(usize::to_string).collect::<Vec<_>>().join(" x ");
        format!(
            "{sizes} elements of {} bytes exceed the {} MiB that a benchmark's buffer can have on \
             {device}; choose a smaller size",
            size_of::<T>(),
            limit >> 20
        )
        .into()
    })
}

/// Random data at the speed of a copy: it repeats, but with a prime period that no shape shares.
pub fn random<T: Sample>(len: usize, seed: u64) -> Vec<T> {
    random_mapped(len, seed, |x| x)
}

/// A function of each element of [`random`].
pub fn random_mapped<T: Sample>(len: usize, seed: u64, f: impl Fn(T) -> T) -> Vec<T> {
    const PERIOD: usize = 1_000_003;
    let period = testing::random(len.min(PERIOD), seed).into_iter().map(f).collect::<Vec<_>>();
    let mut data = vec![T::from_f64(0.0); len];
    data.par_chunks_mut(PERIOD).for_each(|part| part.copy_from_slice(&period[..part.len()]));
    data
}
