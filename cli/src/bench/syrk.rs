//! `compat bench syrk`: `syrk` for a real type, and `herk` for a complex one.

use clap::{Args, ValueEnum};
use compat::linalg::{self, BlasScalar};
use compat::prelude::*;
use compat::testing::{self, Sample, frobenius_error, gemm_gflop};
use compat::{Event, Triangle};

use super::case::{length, random, with_type};
use super::report::{Record, Work};
use super::{Case, Input, Shape, Timer, Type, timing};
use crate::Result;

/// The entries of the triangle that are computed on the host.
const SAMPLES: usize = 256;

#[derive(Args, Clone)]
pub struct Arguments {
    #[command(flatten)]
    case: Case,
    /// The triangle of the result, which is column-major
    #[arg(long, default_value = "lower", ignore_case = true)]
    triangle: TriangleName,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum TriangleName {
    Lower,
    Upper,
}

/// Sets a triangle to that of a matrix times its adjoint.
type Routine<T> = fn(&Queue, Triangle, Matrix<'_, T>, MatrixMut<'_, T>) -> compat::Result<Event>;

pub fn run(queue: &Queue, arguments: &Arguments) -> Result<Vec<Record>> {
    match arguments.case.ty {
        Type::C32 => hermitian::<Complex<f32>>(queue, arguments),
        Type::C64 => hermitian::<Complex<f64>>(queue, arguments),
        ty @ (Type::Tf32 | Type::F32split) => Err(format!("syrk has no {ty}").into()),
        ty => with_type!(ty, [F16 f16, Bf16 bf16, F32 f32, F64 f64], symmetric(queue, arguments)),
    }
}

fn symmetric<T: Input>(queue: &Queue, arguments: &Arguments) -> Result<Vec<Record>> {
    measure::<T>(queue, arguments, "syrk", |queue, triangle, a, c| {
        let [one, zero] = [1.0, 0.0].map(T::Accumulator::from_f64);
        linalg::syrk(queue, triangle, one, a, zero, c)
    })
}

fn hermitian<T: Input + BlasScalar<Real: Sample>>(
    queue: &Queue,
    arguments: &Arguments,
) -> Result<Vec<Record>> {
    measure::<T>(queue, arguments, "herk", |queue, triangle, a, c| {
        let [one, zero] = [1.0, 0.0].map(<T::Real as Sample>::from_f64);
        linalg::herk(queue, triangle, one, a, zero, c)
    })
}

fn measure<T: Input>(
    queue: &Queue,
    Arguments { case, triangle: name }: &Arguments,
    op: &'static str,
    routine: Routine<T>,
) -> Result<Vec<Record>> {
    let shape @ Shape { m, n, k, .. } = case.single_shape()?;
    if m != n {
        return Err(format!("{op} gives an n x n matrix; leave out -m").into());
    }
    let triangle = match name {
        TriangleName::Lower => Triangle::Lower,
        TriangleName::Upper => Triangle::Upper,
    };
    let (len, nan) = (length::<T>(queue.device(), &[n, n])?, T::from_f64(f64::NAN));
    let data = random::<T>(length::<T>(queue.device(), &[n, k])?, 1);
    let (a, mut half, mut whole) =
        (queue.upload(&data)?, queue.filled(len, nan)?, queue.zeros(len)?);
    let a = Matrix::new(&a, n, k, Layout::ColumnMajor)?;
    let (time, gemm_time) = {
        let mut ours = timing::repeating(queue, |queue| {
            routine(queue, triangle, a, MatrixMut::new(&mut half, n, n, Layout::ColumnMajor)?)
        });
        let mut gemm = timing::repeating(queue, |queue| {
            let [one, zero] = [1.0, 0.0].map(T::Accumulator::from_f64);
            let c = MatrixMut::new(&mut whole, n, n, Layout::ColumnMajor)?;
            linalg::gemm::<T, T>(queue, one, a, a.adjoint(), zero, c)
        });
        match case.no_peer {
            true => (ours.median()?, None),
            false => timing::race([&mut ours, &mut gemm]).map(|[ours, gemm]| (ours, Some(gemm)))?,
        }
    };
    let mut record = Record {
        variant: format!("{name:?}").to_lowercase(),
        work: Work::Gflop(gemm_gflop::<T>(n, n + 1, k) / 2.0),
        tolerance: 2.0 * (T::EPSILON + T::Accumulator::EPSILON * (k as f64).sqrt()),
        ..Record::new(op, case.ty, shape, time, error(&data, &half.to_vec()?, n, triangle))
    };
    record.add_peer("our gemm", Ok(gemm_time));
    Ok(vec![record])
}

/// The relative error of some entries of the triangle of `c`, of order `n`.
fn error<T: Sample>(a: &[T], c: &[T], n: usize, triangle: Triangle) -> f64 {
    let sample = |draws: &[u32]| {
        let [i, j] = [draws[0], draws[1]].map(|draw| draw as usize % n);
        let (row, col) = if (triangle == Triangle::Lower) == (i >= j) { (i, j) } else { (j, i) };
        let terms = a.chunks(n).map(|column| column[row].widen() * column[col].widen().conj());
        (c[col * n + row], terms.sum::<Complex<f64>>())
    };
    let (actual, expected): (Vec<_>, Vec<_>) =
        testing::random(2 * SAMPLES, 3).chunks(2).map(sample).unzip();
    frobenius_error(&actual, &expected)
}
