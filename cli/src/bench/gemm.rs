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
use super::{Case, Shape, Timer, Type, timing};
use crate::Result;
use crate::peers::{Outcome, Product, clblast, cublas, openblas};

/// The multiply-adds that the host spends on checking one result.
const CHECK_BUDGET: usize = 1 << 21;

/// The distance from 1 to the next number with TF32's ten bits of mantissa.
const TF32_EPSILON: f64 = 1.0 / 1024.0;

#[derive(Args, Clone)]
pub struct Arguments {
    #[command(flatten)]
    case: Case,
    /// Whether A and B, which are column-major, are transposed
    #[arg(long, default_value = "nn", ignore_case = true)]
    transpose: Transpose,
    /// The engine [default: the best that the device has]
    #[arg(long, ignore_case = true)]
    engine: Option<EngineName>,
    /// Fuses a bias and ReLU into the product through the public collective, beside our plain GEMM
    #[arg(long)]
    bias_relu: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Transpose {
    Nn,
    Nt,
    Tn,
    Tt,
}

impl Transpose {
    /// Whether each of A and B is transposed.
    pub fn operands(self) -> [bool; 2] {
        [matches!(self, Self::Tn | Self::Tt), matches!(self, Self::Nt | Self::Tt)]
    }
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
pub trait Input: Sample + MatmulScalar<Accumulator: Sample> + MatmulOutput<Self> {}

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
        return with_type!(ty, [F16 f16, Bf16 bf16, F32 f32, Tf32 f32, F32split f32], fused(queue, arguments));
    }
    with_type!(
        ty,
        [F16 f16, Bf16 bf16, F32 f32, Tf32 f32, F32split f32, F64 f64, C32 Complex<f32>, C64 Complex<f64>],
        plain(queue, arguments)
    )
}

fn plain<T: Input>(queue: &Queue, arguments: &Arguments) -> Result<Vec<Record>> {
    let (product, info) = (arguments.product::<T>(queue.device())?, queue.device().info());
    let (operands, mut d) = Operands::upload(queue, arguments, &product)?;
    let alone = operands.timer(&mut d, multiply).median()?;
    let expected = Expected::new(&product);
    let mut record = arguments.record::<T>(alone, expected.error(&d.to_vec()?));
    if arguments.case.no_peer {
        return Ok(vec![record]);
    }

    // Our time is the one taken by turns with the first peer.
    let (mut ours, mut beside_peer) = (operands.timer(&mut d, multiply), None);
    let mut race = |peer: &mut dyn Timer| {
        let [ours, theirs] = timing::race([&mut ours, peer])?;
        beside_peer.get_or_insert(ours);
        Ok(theirs)
    };
    let mut add = |name, outcome: Outcome<T>| {
        let time = outcome.and_then(|outcome| {
            let Some((time, result)) = outcome else { return Ok(None) };
            verify(expected.error(&result), record.tolerance).map(|()| Some(time))
        });
        record.add_peer(name, time);
    };
    add("cuBLAS", cublas::gemm(info, &product, &mut race));
    add("CLBlast", clblast::gemm(info, &product, &mut race));
    add("OpenBLAS", openblas::gemm(info, &product));
    Ok(vec![Record { time: beside_peer.unwrap_or(alone), ..record }])
}

fn fused<T>(queue: &Queue, arguments: &Arguments) -> Result<Vec<Record>>
where
    T: Input + Float + MatmulScalar<Accumulator = f32>,
{
    let product = arguments.product::<T>(queue.device())?;
    let Shape { m, n, .. } = product.shape;
    let biases = random::<f32>(n, 4);
    let bias = queue.upload(&biases)?;
    let (operands, mut d) = Operands::upload(queue, arguments, &product)?;
    let mut plain_d = queue.zeros(d.len())?;
    let (time, plain_time) = {
        let mut timer = operands.timer(&mut d, |queue, [a, b], d, options| {
            let mut plan = MatmulPlan::new(queue, a, b, d, options)?;
            bias_relu::<T>(queue, plan.range(), &mut plan, &bias)
        });
        if arguments.case.no_peer {
            (timer.median()?, None)
        } else {
            let [fused, plain] =
                timing::race([&mut timer, &mut operands.timer(&mut plain_d, multiply)])?;
            (fused, Some(plain))
        }
    };
    let mut expected = Expected::new(&product);
    for (position, value) in expected.positions.iter().zip(&mut expected.values) {
        value.re = (value.re + f64::from(biases[position / m % n])).max(0.0);
    }
    let mut record = arguments.record::<T>(time, expected.error(&d.to_vec()?));
    record.variant += " bias-relu";
    record.add_peer("plain gemm", Ok(plain_time));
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

/// A product's operands on the device.
struct Operands<'a, T: Element> {
    queue: &'a Queue,
    product: &'a Product<T>,
    a: Buffer<T>,
    b: Buffer<T>,
    options: GemmOptions,
}

impl<'a, T: Input> Operands<'a, T> {
    /// Also gives a result that is all NaN, so that an entry left unwritten shows.
    fn upload(
        queue: &'a Queue,
        arguments: &Arguments,
        product: &'a Product<T>,
    ) -> Result<(Self, Buffer<T>)> {
        let Shape { m, n, batch, .. } = product.shape;
        let mut options = GemmOptions::default()
            .tf32(product.ty == Type::Tf32)
            .bf16_pieces(product.ty == Type::F32split);
        if let Some(engine) = arguments.engine {
            options = options.engine(engine.into());
        }
        let (a, b) = (queue.upload(&product.a)?, queue.upload(&product.b)?);
        let d = queue.filled(m * n * batch, <T as Sample>::from_f64(f64::NAN))?;
        Ok((Self { queue, product, a, b, options }, d))
    }

    fn timer(
        &self,
        d: &mut Buffer<T>,
        routine: impl for<'m> Fn(
            &Queue,
            [Matrix<'m, T>; 2],
            MatrixMut<'m, T>,
            &GemmOptions,
        ) -> compat::Result<Event>,
    ) -> impl Timer {
        let Shape { m, n, k, batch } = self.product.shape;
        let layouts =
            self.product.transposed.map(|t| if t { Layout::RowMajor } else { Layout::ColumnMajor });
        let [lda, ldb] = self.product.leading_dimensions();
        timing::repeating(self.queue, move |queue| {
            let a = Matrix::strided(&self.a, m, k, layouts[0], lda, batch, m * k)?;
            let b = Matrix::strided(&self.b, k, n, layouts[1], ldb, batch, k * n)?;
            let d = MatrixMut::strided(&mut *d, m, n, Layout::ColumnMajor, m, batch, m * n)?;
            routine(queue, [a, b], d, &self.options)
        })
    }
}

impl Arguments {
    fn product<T: Sample>(&self, device: &Device) -> Result<Product<T>> {
        let shape @ Shape { m, n, k, batch } = self.case.shape();
        let transposed = self.transpose.operands();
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
