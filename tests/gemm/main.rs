//! GEMM and the matmul collective, on every device.

#[path = "../common/mod.rs"]
mod common;

mod cases;
mod collective;
mod engines;
mod problem;
mod refusals;

fn main() -> std::process::ExitCode {
    let mut suite = common::Suite::new();
    cases::register(&mut suite);
    collective::register(&mut suite);
    engines::register(&mut suite);
    refusals::register(&mut suite);
    suite.run()
}
