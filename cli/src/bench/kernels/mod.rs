//! `compat bench kernels`: safe, untuned kernels, each beside a twin in CUDA C or in plain Rust.
//!
//! They measure the compiler, so each is written in the first way that would come to mind. One has
//! `fast_math` only if it has a multiply and an add that nvcc would fuse in its twin.

mod binning;
mod black_scholes;
mod csr;
mod jacobi;
mod mandelbrot;
mod nbody;
mod triad;

use std::num::NonZeroUsize;
use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use clap::{Args, ValueEnum};
use compat::testing::{Sample, frobenius_error};
use compat::{Aspect, Backend, Buffer, Device, DeviceKind, Element, Event, Queue};

use super::case::length;
use super::report::{Record, verify};
use super::{Shape, Timer, Type, timing};
use crate::Result;
use crate::peers::cuda_c::{self, Twin};
use crate::peers::wall_timer;

#[derive(Args, Clone)]
pub struct Arguments {
    /// The kernels to run [default: all]
    kernels: Vec<Kernel>,
    /// Work-items, rounded down to a square or a cube for a grid [default: by kernel and device]
    #[arg(short)]
    n: Option<NonZeroUsize>,
    /// Times no peer
    #[arg(long)]
    no_peer: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kernel {
    Triad,
    Jacobi,
    Mandelbrot,
    BlackScholes,
    Csr,
    Nbody,
    Binning,
}

/// The inputs of a kernel, and the three ways to compute its `N` outputs, which start as zeros.
trait Workload<const N: usize = 1> {
    type Output: Element + Pod;

    const NAME: &str;
    const TYPE: Type;
    const ITEMS_ON_A_GPU: usize;
    const ITEMS_ON_A_CPU: usize;
    /// A work-item's share of the largest buffer.
    const BYTES_PER_ITEM: usize;
    const TOLERANCE: f64;

    /// Makes the inputs for at most so many work-items.
    fn new(items: usize) -> Self;

    fn shape(&self) -> Shape;

    /// The length of each output.
    fn output_len(&self) -> usize {
        let Shape { m, n, k, .. } = self.shape();
        m * n * k
    }

    /// Uploads the inputs, and gives what launches the kernel on them.
    fn upload(&self, queue: &Queue) -> compat::Result<impl Launch<Self::Output, N>>;

    fn twin(&self) -> Twin<'_>;

    fn with_rayon(&self, outputs: &mut [Vec<Self::Output>; N]);

    /// The error of the outputs of one run.
    fn error(&self, outputs: &[Vec<Self::Output>; N]) -> f64;
}

trait Launch<T: Element, const N: usize>:
    Fn(&Queue, &mut [Buffer<T>; N]) -> compat::Result<Event>
{
}

impl<T: Element, const N: usize, F> Launch<T, N> for F where
    F: Fn(&Queue, &mut [Buffer<T>; N]) -> compat::Result<Event>
{
}

pub fn run(queue: &Queue, arguments: &Arguments) -> Result<Vec<Record>> {
    let runs_here = |kernel: &Kernel| {
        queue.device().has(Aspect::Fp64)
            || !matches!(kernel, Kernel::Triad | Kernel::Jacobi | Kernel::Csr)
    };
    let kernels = match &arguments.kernels[..] {
        [] => Kernel::value_variants().iter().copied().filter(runs_here).collect(),
        named => named.to_vec(),
    };
    let run = |kernel| {
        let record = match kernel {
            Kernel::Triad => measure::<triad::Triad, _>(queue, arguments),
            Kernel::Jacobi => measure::<jacobi::Jacobi, _>(queue, arguments),
            Kernel::Mandelbrot => measure::<mandelbrot::Mandelbrot, _>(queue, arguments),
            Kernel::BlackScholes => measure::<black_scholes::BlackScholes, _>(queue, arguments),
            Kernel::Csr => measure::<csr::Csr, _>(queue, arguments),
            Kernel::Nbody => measure::<nbody::Nbody, _>(queue, arguments),
            Kernel::Binning => measure::<binning::Binning, _>(queue, arguments),
        };
        queue.device().release_memory();
        record
    };
    kernels.into_iter().map(run).collect()
}

/// The work-items that were asked for, or else as many of the usual number as the memory holds.
fn items<W: Workload<N>, const N: usize>(
    device: &Device,
    asked: Option<NonZeroUsize>,
) -> Result<usize> {
    /// All of a kernel's buffers and its twin's are smaller than this many of the largest.
    const BUFFERS: u64 = 12;
    let fits_a_buffer = |items| length::<u8>(device, &[items, W::BYTES_PER_ITEM]);
    if let Some(items) = asked {
        return fits_a_buffer(items.get()).map(|_| items.get());
    }
    let share = device.info().global_memory_bytes.map_or(u64::MAX, |bytes| bytes / BUFFERS);
    let mut items = match device.info().kind {
        DeviceKind::Cpu => W::ITEMS_ON_A_CPU,
        _ => W::ITEMS_ON_A_GPU,
    };
    while items > 1 && !fits_a_buffer(items).is_ok_and(|bytes| bytes as u64 <= share) {
        items /= 2;
    }
    Ok(items)
}

fn measure<W: Workload<N>, const N: usize>(queue: &Queue, arguments: &Arguments) -> Result<Record> {
    let info = queue.device().info();
    let workload = W::new(items::<W, N>(queue.device(), arguments.n)?);
    let len = workload.output_len();
    let launch = workload.upload(queue)?;
    let mut outputs = try_array(|_| Ok(queue.zeros(len)?))?;
    launch(queue, &mut outputs)?;
    let error = workload.error(&try_array(|index| Ok(outputs[index].to_vec()?))?);
    let mut record = Record {
        tolerance: W::TOLERANCE,
        ..Record::new(W::NAME, W::TYPE, workload.shape(), Duration::ZERO, error)
    };

    let (mut ours, mut beside_peer) =
        (timing::repeating(queue, |queue| launch(queue, &mut outputs)), None);
    let mut race = |peer: &mut dyn Timer| {
        let [ours, theirs] = timing::race([&mut ours, peer])?;
        beside_peer = Some(ours);
        Ok(theirs)
    };
    let check = |outputs: &[Vec<W::Output>; N]| verify(workload.error(outputs), W::TOLERANCE);
    match info.backend {
        _ if arguments.no_peer => {}
        Backend::Host => {
            let mut outputs = std::array::from_fn(|_| vec![W::Output::zeroed(); len]);
            workload.with_rayon(&mut outputs);
            let time = check(&outputs).and_then(|()| {
                let call = || {
                    workload.with_rayon(&mut outputs);
                    Ok(())
                };
                race(&mut wall_timer(call, || Ok(())))
            });
            record.add_peer("rayon", time.map(Some));
        }
        _ => record.add_peer("CUDA C", cuda_c::run(info, &workload.twin(), len, check, &mut race)),
    }
    record.time = beside_peer.map_or_else(|| ours.median(), Ok)?;
    Ok(record)
}

fn try_array<T, const N: usize>(make: impl FnMut(usize) -> Result<T>) -> Result<[T; N]> {
    let made = (0..N).map(make).collect::<Result<Vec<_>>>()?;
    Ok(made.try_into().unwrap_or_else(|_| unreachable!("there are N")))
}

fn vector(n: usize) -> Shape {
    Shape { m: 1, n, k: 1, batch: 1 }
}

fn cube(side: usize) -> Shape {
    Shape { m: side, n: side, k: side, batch: 1 }
}

/// The side of the largest cube of at most so many points.
fn cube_side(points: usize) -> usize {
    (1usize..).take_while(|side| side.pow(3) <= points).count()
}

/// About a thousand places spread over an output, its last included.
fn spread(len: usize) -> impl Iterator<Item = usize> {
    (0..len).rev().step_by((len / 1000) | 1)
}

/// The relative error of an output, at places spread over it.
fn sampled_error<T: Sample>(output: &[T], expected: impl Fn(usize) -> T) -> f64 {
    let (actual, expected): (Vec<T>, Vec<T>) =
        spread(output.len()).map(|i| (output[i], expected(i))).unzip();
    frobenius_error(&actual, &expected)
}
