//! GEMM and the matmul collective, on every device.

#[path = "../common/mod.rs"]
mod common;

mod cases;
mod collective;
mod compiles;
mod engines;
mod in_place;
mod parts;
mod pieces;
mod problem;
mod refusals;
mod shapes;
mod tiles;
mod triangles;

fn main() -> std::process::ExitCode {
    let mut suite = common::Suite::new();
    cases::register(&mut suite);
    collective::register(&mut suite);
    engines::register(&mut suite);
    in_place::register(&mut suite);
    pieces::register(&mut suite);
    refusals::register(&mut suite);
    shapes::register(&mut suite);
    tiles::register(&mut suite);
    triangles::register(&mut suite);
    suite.run()
}
