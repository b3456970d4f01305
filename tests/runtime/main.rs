//! Devices, queues, events and memory, on every device.

#[path = "../common/mod.rs"]
mod common;

mod buffers;
mod child;
mod copies;
mod devices;
mod environment;
mod fault_programs;
mod faults;
mod graphs;
mod host_access;
mod interop;
mod kernels;
mod ordering;
mod printing;
mod process;
mod profiling;
mod programs;
mod queues;

use std::process::ExitCode;

fn main() -> ExitCode {
    if let Some(role) = child::role() {
        match process::play(&role)
            .or_else(|| printing::play(&role))
            .or_else(|| profiling::play(&role))
            .unwrap_or_else(|| environment::play(&role))
        {
            Ok(text) => print!("{text}"),
            Err(error) => print!("error: {error}"),
        }
        return ExitCode::SUCCESS;
    }
    let mut suite = common::Suite::new();
    buffers::register(&mut suite);
    copies::register(&mut suite);
    devices::register(&mut suite);
    environment::register(&mut suite);
    fault_programs::register(&mut suite);
    faults::register(&mut suite);
    graphs::register(&mut suite);
    host_access::register(&mut suite);
    interop::register(&mut suite);
    ordering::register(&mut suite);
    printing::register(&mut suite);
    process::register(&mut suite);
    profiling::register(&mut suite);
    programs::register(&mut suite);
    queues::register(&mut suite);
    suite.run()
}
