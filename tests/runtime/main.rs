//! Devices, queues, events and memory, on every device.

#[path = "../common/mod.rs"]
mod common;

mod buffers;
mod copies;
mod devices;
mod environment;
mod faults;
mod host_access;
mod interop;
mod kernels;
mod ordering;
mod programs;
mod queues;

use std::process::ExitCode;

fn main() -> ExitCode {
    if let Some(exit) = environment::run_as_child() {
        return exit;
    }
    let mut suite = common::Suite::new();
    buffers::register(&mut suite);
    copies::register(&mut suite);
    devices::register(&mut suite);
    environment::register(&mut suite);
    faults::register(&mut suite);
    host_access::register(&mut suite);
    interop::register(&mut suite);
    ordering::register(&mut suite);
    programs::register(&mut suite);
    queues::register(&mut suite);
    suite.run()
}
