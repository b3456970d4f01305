//! `compat bench gemm`.

use std::time::Duration;

use clap::{Args, ValueEnum};
use compat::Event;
use compat::collective::{Entry, MatmulOutput, MatmulPlan, MatmulScalar};
use compat::linalg::{self, Engine, GemmOptions};
use compat::prelude::*;
use compat::testing::{self, Sample, frobenius_error, gemm_gflop};

use super::case::{length, random, with_type};
use super::report::{Record, Work, verify};
use super::{Case, Shape, Type, timing};
use crate::Result;
use crate::peers::{Product, clblast, cublas, openblas};

/// The multiply-adds that the host spends on checking one result.
const CHECK_BUDGET: usize = 1 << 21;

/// The distance from 1 to the next number with TF32's ten bits of mantissa.
const TF32_EPSILON: f64 = 1.0 / 1024.0;

#[derive(Args, Clone)]
pub struct Arguments {
    #[command(flatten)]
    case: Case,
    /// Whether A and B, which are column-major, are transposed
    #[arg(long, default_value = "nn")]
    transpose: Transpose,
    /// The engine [default: the best that the device has]
    #[arg(long)]
    engine: Option<EngineName>,
    /// Fuses a bias and ReLU into the product through the public collective, beside our plain GEMM
    #[arg(long)]
    bias_relu: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Transpose {
    Nn,
    Nt,
    Tn,
    Tt,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum EngineName {
    Registers,
    Fragments,
    WarpGroups,
    TileProduct,
}

impl From<EngineName> for Engine {
    fn from(name: EngineName) -> Self {
        match name {
            EngineName::Registers => Self::Registers,
            EngineName::Fragments => Self::Fragments,
            EngineName::WarpGroups => Self::WarpGroups,
            EngineName::TileProduct => Self::TileProduct,
        }
    }
}

/// A type that GEMM both takes and gives.
trait Input: Sample + MatmulScalar<Accumulator: Sample> + MatmulOutput<Self> {}

impl<T: Sample + MatmulScalar<Accumulator: Sample> + MatmulOutput<T>> Input for T {}

#[kernel]
fn bias_relu<T: Float + MatmulScalar<Accumulator = f32>>(
    plan: &mut Traced<MatmulPlan<'_, T, T>>,
    bias: &Global<f32>,
) {
    plan.for_each_tile(|entry: Entry<f32, T>| (entry.sum + bias[entry.col]).max(0.0).cast::<T>());
}

pub fn run(queue: &Queue, arguments: &Arguments) -> Result<Vec<Record>> {
    let ty = arguments.case.ty;
    if arguments.bias_relu {
        return with_type!(ty, [F16 f16, Bf16 bf16, F32 f32, Tf32 f32], fused(queue, arguments));
    }
    with_type!(
        ty,
        [F16 f16, Bf16 bf16, F32 f32, Tf32 f32, F64 f64, C32 Complex<f32>, C64 Complex<f64>],
        plain(queue, arguments)
    )
}

fn plain<T: Input>(queue: &Queue, arguments: &Arguments) -> Result<Vec<Record>> {
    let product = arguments.product::<T>(queue.device())?;
    let (time, result) = measure(queue, arguments, &product, multiply)?;
    let expected = Expected::new(&product);
    let mut record = arguments.record::<T>(time, expected.error(&result));
    if !arguments.case.no_peer {
        let peers = [cublas::gemm, clblast::gemm, openblas::gemm];
        for (name, peer) in ["cuBLAS", "CLBlast", "OpenBLAS"].into_iter().zip(peers) {
            let time = peer(queue.device().info(), &product).and_then(|outcome| {
                let Some((time, result)) = outcome else { return Ok(None) };
                verify(expected.error(&result), record.tolerance).map(|()| Some(time))
            });
            record.add_peer(name, time);
        }
    }
    Ok(vec![record])
}

fn fused<T>(queue: &Queue, arguments: &Arguments) -> Result<Vec<Record>>
where
    T: Input + Float + MatmulScalar<Accumulator = f32>,
{
    let product = arguments.product::<T>(queue.device())?;
    let Shape { m, n, .. } = product.shape;
    let biases = random::<f32>(n, 4);
    let bias = queue.upload(&biases)?;
    let (time, result) = measure(queue, arguments, &product, |queue, [a, b], d, options| {
        let mut plan = MatmulPlan::new(queue, a, b, d, options)?;
        bias_relu::<T>(queue, plan.range(), &mut plan, &bias)
    })?;
    let mut expected = Expected::new(&product);
    for (position, value) in expected.positions.iter().zip(&mut expected.values) {
        value.re = (value.re + f64::from(biases[position / m % n])).max(0.0);
    }
    let mut record = arguments.record::<T>(time, expected.error(&result));
    record.variant += " bias-relu";
    if !arguments.case.no_peer {
        record.peers.push(("plain gemm", measure(queue, arguments, &product, multiply)?.0));
    }
    Ok(vec![record])
}

fn multiply<T: Input>(
    queue: &Queue,
    [a, b]: [Matrix<'_, T>; 2],
    d: MatrixMut<'_, T>,
    options: &GemmOptions,
) -> compat::Result<Event> {
    let [one, zero] = [1.0, 0.0].map(T::Accumulator::from_f64);
    linalg::gemm_with(queue, one, a, b, zero, None, d, options)
}

/// The time of `routine` on a product's operands, and its result.
fn measure<T: Input>(
    queue: &Queue,
    arguments: &Arguments,
    product: &Product<T>,
    routine: impl for<'a> Fn(
        &Queue,
        [Matrix<'a, T>; 2],
        MatrixMut<'a, T>,
        &GemmOptions,
    ) -> compat::Result<Event>,
) -> Result<(Duration, Vec<T>)> {
    let Shape { m, n, k, batch } = product.shape;
    let (a, b) = (queue.upload(&product.a)?, queue.upload(&product.b)?);
    let mut d = queue.filled(m * n * batch, <T as Sample>::from_f64(f64::NAN))?;
    let layouts =
        product.transposed.map(|t| if t { Layout::RowMajor } else { Layout::ColumnMajor });
    let [lda, ldb] = product.leading_dimensions();
    let a = Matrix::strided(&a, m, k, layouts[0], lda, batch, m * k)?;
    let b = Matrix::strided(&b, k, n, layouts[1], ldb, batch, k * n)?;
    let mut options = GemmOptions::default().tf32(product.ty == Type::Tf32);
    if let Some(engine) = arguments.engine {
        options = options.engine(engine.into());
    }
    let time = timing::repeated(queue, |queue| {
        let d = MatrixMut::strided(&mut d, m, n, Layout::ColumnMajor, m, batch, m * n)?;
        routine(queue, [a, b], d, &options)
    })?;
    Ok((time, d.to_vec()?))
}

impl Arguments {
    fn product<T: Sample>(&self, device: &Device) -> Result<Product<T>> {
        let shape @ Shape { m, n, k, batch } = self.case.shape();
        let transposed = match self.transpose {
            Transpose::Nn => [false, false],
            Transpose::Nt => [false, true],
            Transpose::Tn => [true, false],
            Transpose::Tt => [true, true],
        };
        let len = |rows, columns| length::<T>(device, &[rows, columns, batch]);
        let [a, b, _] = [len(m, k)?, len(k, n)?, len(m, n)?];
        Ok(Product { ty: self.case.ty, shape, transposed, a: random(a, 1), b: random(b, 2) })
    }

    fn record<T: Input>(&self, time: Duration, error: f64) -> Record {
        let (ty, shape @ Shape { m, n, k, batch }) = (self.case.ty, self.case.shape());
        let engine = self.engine.map(|engine| format!(" {engine:?}")).unwrap_or_default();
        let rounding = if ty == Type::Tf32 { TF32_EPSILON } else { T::EPSILON };
        Record {
            variant: format!("{:?}{engine}", self.transpose).to_lowercase(),
            work: Work::Gflop(gemm_gflop::<T>(m, n, k) * batch as f64),
            tolerance: 2.0 * (rounding + T::Accumulator::EPSILON * (k as f64).sqrt()),
            ..Record::new("gemm", ty, shape, time, error)
        }
    }
}

/// Some entries of a product, computed on the host: the first, the last, and others at random.
struct Expected {
    positions: Vec<usize>,
    values: Vec<Complex<f64>>,
}

impl Expected {
    fn new<T: Sample>(product: &Product<T>) -> Self {
        let Shape { m, n, k, batch } = product.shape;
        let len = m * n * batch;
        let draws = testing::random::<u64>((CHECK_BUDGET / k).clamp(64, 1 << 14), 3);
        let positions = draws.into_iter().map(|draw| draw as usize % len).chain([0, len - 1]);
        let positions: Vec<usize> = positions.collect();
        let entry = |&position: &usize| {
            let (row, column, member) = (position % m, position / m % n, position / (m * n));
            let (a, b) = (&product.a[member * m * k..], &product.b[member * k * n..]);
            let term = |depth: usize| {
                let a = a[if product.transposed[0] { row * k + depth } else { depth * m + row }];
                let b =
                    b[if product.transposed[1] { depth * n + column } else { column * k + depth }];
                a.widen() * b.widen()
            };
            (0..k).map(term).sum::<Complex<f64>>()
        };
        Self { values: positions.iter().map(entry).collect(), positions }
    }

    fn error<T: Sample>(&self, result: &[T]) -> f64 {
        let sampled: Vec<T> = self.positions.iter().map(|&position| result[position]).collect();
        frobenius_error(&sampled, &self.values)
    }
}
