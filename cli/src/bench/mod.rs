//! `compat bench`: times a routine and its peers in the same way, and verifies the results.

mod algorithms;
mod bidiagonal;
mod case;
mod copy;
mod gemm;
mod in_place;
mod kernels;
mod launch;
mod probes;
mod profile;
mod report;
mod routes;
mod solvers;
mod spectra;
mod suite;
mod sweep;
mod syrk;
pub mod timing;
mod vector;

use std::io::{self, Write};

use clap::{Args, Parser, Subcommand};
use compat::{Aspect, Device, Order, Queue};

pub(crate) use case::with_type;
pub use case::{Case, Shape, Type, length, random};
pub use gemm::Input;
use report::Record;
pub use timing::Timer;

use crate::peers::{Solver, Spectral};
use crate::{Result, with_progress};

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Prints one JSON object on a line for each case, as it ends
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    One(Routine),
    /// Products of random sizes and transposes, and their speed against the peer's in summary
    Sweep(sweep::Arguments),
    #[command(hide = true)]
    Routes(routes::Arguments),
    /// Every case of the documented tables, on each device
    All {
        /// Runs only the cases that have all these words, such as `cuda0 gemm f16`
        filter: Vec<String>,
        /// Prints the cases instead of running them
        #[arg(long)]
        list: bool,
    },
}

#[derive(Clone, Parser)]
enum Routine {
    /// The product of an m x k and a k x n matrix
    Gemm(gemm::Arguments),
    /// One triangle of the product of an n x k matrix and its adjoint, beside our GEMM of the whole
    Syrk(syrk::Arguments),
    /// A solve with a lower triangle of order m, for n right-hand sides
    Trsm(in_place::Arguments),
    /// Cholesky's factorisation of an n x n matrix
    Potrf(in_place::Arguments),
    /// LU with partial pivoting, of an m x n matrix
    Getrf(in_place::Arguments),
    /// QR of an m x n matrix
    Geqrf(in_place::Arguments),
    /// The first k steps of a reduction to bidiagonal form
    Labrd(bidiagonal::PanelArguments),
    /// A whole reduction to bidiagonal form
    Gebrd(in_place::Arguments),
    /// The singular values of an m x n matrix
    Svdvals(in_place::Arguments),
    /// The thin SVD of an m x n matrix, with its vectors
    Svd(in_place::Arguments),
    /// The eigenvalues and eigenvectors of a symmetric or Hermitian n x n matrix
    Eigh(in_place::Arguments),
    /// The cost of a cached launch and of a replayed one, and the overlap on an out-of-order queue
    Launch(Case),
    /// Pinned uploads and downloads, and copies on the device, of n elements
    Copy(Case),
    /// The sum of n elements, beside a copy of as many bytes
    Reduce(Case),
    /// The product of an m x n matrix and a vector, beside a copy of as many bytes
    Gemv(vector::GemvArguments),
    /// A bounds-checked y += a x on n elements, beside a copy of as many bytes
    Axpy(vector::AxpyArguments),
    /// A stable sort of n random keys, beside a copy of them
    Sort(algorithms::SortArguments),
    /// Random numbers, a reduction over a range, arg-max and compaction of n elements, beside a copy of them
    Algorithms(Case),
    /// Safe, untuned kernels, beside their twins in CUDA C or in Rust with rayon
    Kernels(kernels::Arguments),
}

/// A routine to run on a device.
pub struct Job {
    device: Device,
    routine: Routine,
    name: String,
}

impl Job {
    /// `line` is what follows `compat bench` on a command line.
    pub fn parse(device: &Device, line: &str) -> Result<Self> {
        let routine =
            Routine::try_parse_from(["bench"].into_iter().chain(line.split_whitespace()))?;
        Ok(Self { device: device.clone(), routine, name: format!("{} {line}", device.label()) })
    }

    fn run(&self) -> Result<Vec<Record>> {
        let queue = &timed_queue(&self.device)?;
        let records = match &self.routine {
            Routine::Gemm(arguments) => gemm::run(queue, arguments),
            Routine::Syrk(arguments) => syrk::run(queue, arguments),
            Routine::Trsm(arguments) => solvers::run(queue, Solver::Trsm, arguments),
            Routine::Potrf(arguments) => solvers::run(queue, Solver::Potrf, arguments),
            Routine::Getrf(arguments) => solvers::run(queue, Solver::Getrf, arguments),
            Routine::Geqrf(arguments) => solvers::run(queue, Solver::Geqrf, arguments),
            Routine::Labrd(arguments) => bidiagonal::labrd(queue, arguments),
            Routine::Gebrd(arguments) => bidiagonal::gebrd(queue, arguments),
            Routine::Svdvals(arguments) => bidiagonal::svdvals(queue, arguments),
            Routine::Svd(arguments) => spectra::run(queue, Spectral::Svd, arguments),
            Routine::Eigh(arguments) => spectra::run(queue, Spectral::Eigh, arguments),
            Routine::Launch(case) => launch::run(&self.device, case),
            Routine::Copy(case) => copy::run(queue, case),
            Routine::Reduce(case) => vector::reduce(queue, case),
            Routine::Gemv(arguments) => vector::gemv(queue, arguments),
            Routine::Axpy(arguments) => vector::axpy(queue, arguments),
            Routine::Sort(arguments) => algorithms::sort(queue, arguments),
            Routine::Algorithms(case) => algorithms::others(queue, case),
            Routine::Kernels(arguments) => kernels::run(queue, arguments),
        };
        let destroyed = self.device.destroy_queue(queue);
        self.device.release_memory();
        records.and_then(|records| Ok(destroyed.map(|()| records)?))
    }
}

/// A queue whose work the device times, if it can.
pub fn timed_queue(device: &Device) -> compat::Result<Queue> {
    match device.has(Aspect::QueueProfiling) {
        true => device.create_profiling_queue(Order::InOrder),
        false => device.create_queue(Order::InOrder),
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let jobs = match &arguments.command {
        Command::One(routine) => {
            let device = compat::get_current_device()?;
            vec![Job { name: device.to_string(), device, routine: routine.clone() }]
        }
        Command::Sweep(sweep) => return sweep::run(sweep, arguments.json),
        Command::Routes(routes) => return routes::run(routes),
        Command::All { filter, list: false } => suite::jobs(filter)?,
        Command::All { filter, list: true } => {
            let jobs = suite::jobs(filter)?;
            return Ok(jobs.iter().try_for_each(|job| writeln!(io::stdout(), "{}", job.name))?);
        }
    };
    run_jobs(&jobs, arguments.json)
}

/// Prints each job's records as it ends. A failure does not stop the jobs after it.
pub fn run_jobs(jobs: &[Job], json: bool) -> Result<()> {
    run_and_collect(jobs, json, &mut Vec::new())
}

/// [`run_jobs`], which also adds the records of each job that succeeds to `kept`.
fn run_and_collect(jobs: &[Job], json: bool, kept: &mut Vec<Record>) -> Result<()> {
    let (mut out, mut needs_header, mut failures) = (io::stdout(), !json, 0);
    for (step, job) in jobs.iter().enumerate() {
        let outcome = with_progress(step, jobs.len(), job.name.clone(), || job.run());
        for record in outcome.iter().flatten() {
            if std::mem::take(&mut needs_header) {
                writeln!(out, "{}", report::header())?;
            }
            let line = if json { record.json(&job.device) } else { record.row(&job.device) };
            writeln!(out, "{line}")?;
        }
        match outcome
            .and_then(|records| records.iter().try_for_each(Record::verify).map(|()| records))
        {
            Ok(records) => kept.extend(records),
            Err(error) if jobs.len() == 1 => return Err(error),
            Err(error) => {
                eprintln!("error: {}: {error}", job.name);
                failures += 1;
            }
        }
    }
    if failures == 0 {
        Ok(())
    } else {
        Err(format!("{failures} of {} cases failed", jobs.len()).into())
    }
}
