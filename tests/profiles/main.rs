//! The library within other GPUs' limits: the host poses as each profile and as random devices, and
//! checks every kernel.

#[allow(dead_code, reason = "only its checks are used")]
#[path = "../collective/algorithms.rs"]
mod algorithms;
#[path = "../common/mod.rs"]
mod common;
mod kept;
#[path = "../gemm/parts.rs"]
mod parts;
#[allow(dead_code, reason = "only its checks are used")]
#[path = "../collective/philox.rs"]
mod philox;
mod posing;
#[path = "../gemm/problem.rs"]
mod problem;
mod random;
#[path = "../solvers/residuals.rs"]
mod residuals;
mod routines;
#[path = "../solvers/spectra.rs"]
mod spectra;
mod tilings;

fn main() -> std::process::ExitCode {
    let cache = tempfile::tempdir().expect("there is room for a cache");
    // SAFETY: no other thread has started.
    unsafe { std::env::set_var("COMPAT_CACHE_DIR", cache.path()) };
    let (mut suite, directory) = (common::Suite::new(), cache.path().to_owned());
    suite.once("kept::only_sound_rows_are_found", move || {
        kept::only_sound_rows_are_found(&directory)
    });
    posing::register(&mut suite);
    random::register(&mut suite);
    tilings::register(&mut suite);
    suite.run()
}
