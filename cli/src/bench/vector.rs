//! `compat bench reduce`, `gemv` and `axpy`. Memory bounds them, so their peer is a copy.

use std::ops::Range;

use clap::{Args, ValueEnum};
use compat::collective::MatmulScalar;
use compat::linalg::{self, BlasScalar};
use compat::prelude::*;
use compat::testing::{Sample, frobenius_error, frobenius_norm};
use compat::{Buffer, Complex, Layout, Matrix, Queue};

use super::case::{length, random, with_blas_type, with_type};
use super::report::{Record, Work};
use super::{Case, Input, Shape, Timer, timing};
use crate::Result;
use crate::peers::{Direction, cuda};

#[derive(Args, Clone)]
pub struct GemvArguments {
    #[command(flatten)]
    case: Case,
    /// Whether the matrix, which is column-major, is transposed
    #[arg(long, default_value = "n", ignore_case = true)]
    transpose: Transpose,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Transpose {
    N,
    T,
}

#[derive(Args, Clone)]
pub struct AxpyArguments {
    #[command(flatten)]
    case: Case,
    /// Elements for each work-item. One keeps too few loads in flight to fill a fast card's bus
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u8).range(1..=16))]
    per_item: u8,
}

#[kernel]
fn scaled_add<T: Field>(per_item: Const<usize>, a: Val<T>, x: &Global<T>, y: &mut Global<T>) {
    let first = group_id() * (local_size() * *per_item) + local_id();
    let places = (0..*per_item).map(|step| first + step * local_size()).collect::<Vec<_>>();
    let sum = |&i: &Val<usize>| y.load_or_zero(i, i < y.len()) + a * x.load_or_zero(i, i < y.len());
    let sums = places.iter().map(sum).collect::<Vec<_>>();
    #[unroll]
    for (i, sum) in places.into_iter().zip(sums) {
        if i < y.len() {
            y[i] = sum;
        }
    }
}

pub fn reduce(queue: &Queue, case: &Case) -> Result<Vec<Record>> {
    with_blas_type!(case.ty, reduce_as(queue, case))
}

pub fn gemv(queue: &Queue, arguments: &GemvArguments) -> Result<Vec<Record>> {
    with_type!(
        arguments.case.ty,
        [F16 f16, Bf16 bf16, F32 f32, F64 f64, C32 Complex<f32>, C64 Complex<f64>],
        gemv_as(queue, arguments)
    )
}

pub fn axpy(queue: &Queue, arguments: &AxpyArguments) -> Result<Vec<Record>> {
    with_blas_type!(arguments.case.ty, axpy_as(queue, arguments))
}

/// Completes the record of a routine that moves `passes` times the bytes of `data`.
fn beside_copy<T: Sample>(
    queue: &Queue,
    case: &Case,
    mut record: Record,
    data: &Buffer<T>,
    passes: u32,
) -> Result<Vec<Record>> {
    let bytes = data.len() * size_of::<T>();
    record.work = Work::Bytes(passes as usize * bytes);
    if !case.no_peer {
        let mut copy = queue.zeros::<T>(data.len())?;
        let read_and_write =
            timing::repeating(queue, |queue| queue.copy(data, &mut copy)).median()?;
        record.peers.push(("copy", read_and_write * passes / 2));
        // A backend's own copy may be far from the card's bandwidth.
        let raw = cuda::copy(queue.device().info(), Direction::OnDevice, bytes);
        record.add_peer("cuMemcpyAsync", raw.map(|time| time.map(|time| time * passes / 2)));
        record.peers.sort_by_key(|&(_, time)| time);
    }
    Ok(vec![record])
}

/// A few hundred places spread over a vector, its last included.
fn spread(places: Range<usize>) -> impl Iterator<Item = usize> + Clone {
    let step = (places.len() / 256) | 1;
    places.rev().step_by(step)
}

fn reduce_as<T: Sample + BlasScalar>(queue: &Queue, case: &Case) -> Result<Vec<Record>> {
    let shape = case.vector_shape()?;
    let data = random::<T>(length::<T>(queue.device(), &[shape.n])?, 1);
    let (x, mut sum) = (queue.upload(&data)?, queue.zeros::<T>(1)?);
    let time = timing::repeating(queue, |queue| {
        linalg::reduce(queue, &x, T::from_f64(0.0), |x| x, |a, b| a + b, &mut sum)
    })
    .median()?;
    let sum_of = |part: &[T]| part.iter().map(|x| x.widen()).sum::<Complex<f64>>();
    let expected: Complex<f64> = data.chunks(shape.n.isqrt()).map(sum_of).sum();
    let error =
        (sum.get(0)?.widen() - expected).norm() / frobenius_norm(&data).max(expected.norm());
    let tolerance = (shape.n as f64).sqrt() * T::EPSILON;
    let record = Record { tolerance, ..Record::new("reduce", case.ty, shape, time, error) };
    beside_copy(queue, case, record, &x, 1)
}

fn gemv_as<T: Input + MatmulScalar<Accumulator: BlasScalar>>(
    queue: &Queue,
    arguments: &GemvArguments,
) -> Result<Vec<Record>> {
    let GemvArguments { case, transpose } = arguments;
    let shape @ Shape { m, n, .. } = Shape { k: 1, ..case.single_shape()? };
    let (data, vector) = (random::<T>(length::<T>(queue.device(), &[m, n])?, 1), random::<T>(n, 2));
    let (stored, x, mut y) = (queue.upload(&data)?, queue.upload(&vector)?, queue.zeros::<T>(m)?);
    let a = match transpose {
        Transpose::N => Matrix::new(&stored, m, n, Layout::ColumnMajor)?,
        Transpose::T => Matrix::new(&stored, n, m, Layout::ColumnMajor)?.t(),
    };
    let [one, zero] = [1.0, 0.0].map(T::from_f64);
    let time =
        timing::repeating(queue, |queue| linalg::gemv(queue, one, a, &x, zero, &mut y)).median()?;

    let (y, [down, across]) = (y.to_vec()?, a.strides());
    let entry = |i: usize| {
        (0..n)
            .map(|j| data[i * down + j * across].widen() * vector[j].widen())
            .sum::<Complex<f64>>()
    };
    let (actual, expected): (Vec<T>, Vec<Complex<f64>>) =
        spread(0..m).map(|i| (y[i], entry(i))).unzip();
    let record = Record {
        variant: format!("{transpose:?}").to_lowercase(),
        tolerance: (4.0 * (n as f64).sqrt() * T::Accumulator::EPSILON).max(T::EPSILON),
        ..Record::new("gemv", case.ty, shape, time, frobenius_error(&actual, &expected))
    };
    beside_copy(queue, case, record, &stored, 1)
}

fn axpy_as<T: Sample + BlasScalar>(
    queue: &Queue,
    arguments: &AxpyArguments,
) -> Result<Vec<Record>> {
    let (case, per_item) = (&arguments.case, usize::from(arguments.per_item));
    let (shape, a) = (case.vector_shape()?, T::from_f64(0.5));
    let len = length::<T>(queue.device(), &[shape.n])?;
    let (xs, ys) = (random::<T>(len, 1), random::<T>(len, 2));
    let (x, mut y) = (queue.upload(&xs)?, queue.upload(&ys)?);
    let add = |y: &mut Buffer<T>, queue: &Queue| {
        scaled_add(queue, len.div_ceil(per_item), per_item, a, &x, y)
    };
    add(&mut y, queue)?;
    let once = y.to_vec()?;
    let time = timing::repeating(queue, |queue| add(&mut y, queue)).median()?;

    let pair = |i: usize| (once[i], ys[i].widen() + a.widen() * xs[i].widen());
    let (actual, expected): (Vec<T>, Vec<Complex<f64>>) = spread(0..len).map(pair).unzip();
    let error = frobenius_error(&actual, &expected);
    let record = Record {
        variant: format!("{per_item} an item"),
        tolerance: T::EPSILON,
        ..Record::new("axpy", case.ty, shape, time, error)
    };
    beside_copy(queue, case, record, &x, 3)
}
