//! The `compat` binary: lists, checks and benchmarks the devices.

mod bench;
mod check;
mod devices;
mod peers;

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::time::Duration;

use clap::{Parser, Subcommand};
use indicatif::{ProgressBar, ProgressStyle};

type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

/// Lists, checks and benchmarks the devices that compat can use.
///
/// COMPAT_BACKEND and COMPAT_DEVICE_SELECTOR choose the devices.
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
    /// Times a routine beside the best peer that loads, and verifies its result
    Bench(bench::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command.unwrap_or(Command::Check) {
        Command::Check => check::run(),
        Command::Devices { json: true } => devices::print_json(),
        Command::Devices { json: false } => devices::print_details(),
        Command::Bench(arguments) => bench::run(&arguments),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if error.downcast_ref::<io::Error>().is_none_or(|e| e.kind() != io::ErrorKind::BrokenPipe) {
        eprintln!("error: {error}");
    }
    ExitCode::FAILURE
}

/// Runs `work` while a terminal shows that it is step `step` of `steps`.
fn with_progress<T>(step: usize, steps: usize, name: String, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    let style = ProgressStyle::with_template("{bar:20} {pos}/{len} {msg} {spinner}");
    let bar = ProgressBar::new(steps as u64)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_position(step as u64)
        .with_message(name);
    bar.enable_steady_tick(Duration::from_millis(250));
    let outcome = work();
    bar.finish_and_clear();
    outcome
}
