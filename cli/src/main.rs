//! The `compat` binary: lists, checks and benchmarks the devices.

mod bench;
mod check;
mod compiling;
mod devices;
mod peers;
mod spans;
mod tune;

use std::io;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Parser, Subcommand};
use indicatif::{ProgressBar, ProgressStyle};

type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

/// Lists, checks, benchmarks and tunes the devices that compat can use.
///
/// COMPAT_BACKEND and COMPAT_DEVICE_SELECTOR choose the devices. COMPAT_POSE adds one that poses as a
/// profile.
#[derive(Parser)]
#[command(name = "compat", version)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Runs GEMM and LABRD on each device and verifies them (the default)
    Check,
    /// Describes each device, and says why a backend has none
    Devices {
        /// Prints an array of objects, with every field of each device's description
        #[arg(long)]
        json: bool,
    },
    /// Lists the GPUs that COMPAT_POSE can name, with their limits
    Profiles,
    /// Finds GEMM's fastest tilings on each GPU, and keeps them in the kernel cache
    Tune(tune::Arguments),
    /// Times a routine beside the best peer that loads, and verifies its result
    Bench(bench::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command.unwrap_or(Command::Check) {
        Command::Check => check::run(),
        Command::Devices { json: true } => devices::print_json(),
        Command::Devices { json: false } => devices::print_details(),
        Command::Profiles => devices::print_profiles(),
        Command::Tune(arguments) => tune::run(&arguments),
        Command::Bench(arguments) => bench::run(&arguments),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if error.downcast_ref::<io::Error>().is_none_or(|e| e.kind() != io::ErrorKind::BrokenPipe) {
        eprintln!("error: {error}");
    }
    ExitCode::FAILURE
}

/// It shows only on a terminal.
fn progress_bar(steps: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:20} {pos}/{len} {msg} {spinner} {prefix}");
    let bar = ProgressBar::new(steps as u64)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    if !bar.is_hidden() {
        compiling::show_in(&bar);
        bar.enable_steady_tick(Duration::from_millis(250));
    }
    bar
}

/// Runs `work` while a terminal shows that it is step `step` of `steps`.
fn with_progress<T>(step: usize, steps: usize, name: String, work: impl FnOnce() -> T) -> T {
    let bar = progress_bar(steps).with_position(step as u64).with_message(name);
    let outcome = work();
    bar.finish_and_clear();
    outcome
}
