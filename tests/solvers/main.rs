//! Owned matrices, the factorisations and the solvers, on every device.

mod cholesky;
#[path = "../common/mod.rs"]
mod common;
mod drivers;
mod eigh;
mod hard;
mod lu;
mod matrices;
mod qr;
mod residuals;
mod resources;
mod spectra;
mod svd;
mod triangular;

fn main() -> std::process::ExitCode {
    let mut suite = common::Suite::new();
    matrices::register(&mut suite);
    triangular::register(&mut suite);
    cholesky::register(&mut suite);
    lu::register(&mut suite);
    qr::register(&mut suite);
    drivers::register(&mut suite);
    svd::register(&mut suite);
    eigh::register(&mut suite);
    resources::register(&mut suite);
    suite.run()
}

/// Registers a generic case for each of the four types. A CPU's driver compiles slowly, so it gets one.
macro_rules! each_type {
    ($suite:expr, $name:literal, $case:ident $(, $method:ident)*) => {{
        use compat::Complex;
        $suite.case(concat!($name, "::f32"), $case::<f32>)$(.$method())*;
        $suite.case(concat!($name, "::f64"), $case::<f64>).needs_type::<f64>().quick_compiler();
        $suite.case(concat!($name, "::c32"), $case::<Complex<f32>>).quick_compiler();
        $suite.case(concat!($name, "::c64"), $case::<Complex<f64>>).needs_type::<f64>().quick_compiler()$(.$method())*;
    }};
}
use each_type;
