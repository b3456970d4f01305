//! Every engine and every tiling, in every type.

use compat::Layout::{ColumnMajor, RowMajor};
use compat::collective::Tiling;
use compat::linalg::{Engine, GemmOptions};
use compat::prelude::*;
use compat::testing::Sample;
use compat::{Aspect, Backend, DeviceKind, Result};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::common::Suite;
use crate::problem::{Input, Output, Placement, Problem};

pub const ENGINES: [(&str, Engine); 4] = [
    ("registers", Engine::Registers),
    ("fragments", Engine::Fragments),
    ("warp_groups", Engine::WarpGroups),
    ("tile_product", Engine::TileProduct),
];

type Test = Box<dyn Fn(&Queue) -> Result<()> + Send + Sync>;

/// Whether it is a GPU, and not the host posing as one.
pub fn is_fast(device: &Device) -> bool {
    device.info().kind == DeviceKind::Gpu && device.info().backend != Backend::Host
}

pub fn tilings<T: Input>(device: &Device, options: &GemmOptions, engine: Engine) -> Vec<Tiling> {
    options.tilings::<T>(device).into_iter().filter(|tiling| tiling.engine == engine).collect()
}

/// Random shapes, layouts, offsets and scalars. A CPU's driver compiles slowly, so it gets fewer.
fn random_products<T: Input, O: Output<T>>(queue: &Queue, options: &GemmOptions, seed: u8) {
    let (cases, largest) = match queue.device() {
        device if is_fast(device) => (8, 300),
        device if device.info().backend == Backend::Host => (4, 80),
        _ => (2, 80),
    };
    let config =
        Config { cases, max_shrink_iters: 0, failure_persistence: None, ..Config::default() };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]));
    let outcome =
        runner.run(&Problem::any(largest), |problem| Ok(problem.check::<T, O>(queue, options)?));
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

/// Each tiling on more than a tile each way and more than a lap of its stages, with tails, in turn in
/// each layout; the last one with a split depth too.
fn each_tiling<T: Input, O: Output<T>>(
    queue: &Queue,
    options: &GemmOptions,
    engine: Engine,
) -> Result<()> {
    let tilings = tilings::<T>(queue.device(), options, engine);
    let last = tilings.last().map(|&tiling| (tiling, 3));
    for (number, (tiling, splits)) in
        tilings.iter().map(|&tiling| (tiling, 1)).chain(last).enumerate()
    {
        let [rows, cols, depth] = tiling.tile;
        let layouts = [number % 2, number / 2 % 2, 0].map(|bit| [RowMajor, ColumnMajor][bit]);
        let mut problem =
            Problem::plain([rows + 13, cols + 29, depth * tiling.stages + 43], layouts)
                .aligned([16; 3]);
        problem.placements[number % 2] =
            Placement { conjugated: true, ..problem.placements[number % 2] };
        // SAFETY: the tiling is one of the library's own.
        problem.check::<T, O>(queue, &unsafe { options.clone().tiling(tiling, Some(splits)) })?;
    }
    Ok(())
}

/// Inputs that use the whole mantissa lose no more than the types' own rounding.
fn accuracy<T: Input, O: Output<T>>(
    queue: &Queue,
    options: &GemmOptions,
    input_rounding: f64,
) -> Result<()> {
    // A random `i32` in C would overflow, so C is left out.
    let problem = Problem {
        exact: false,
        beta: Complex::ZERO,
        ..Problem::plain([48, 64, 96], [RowMajor; 3])
    };
    let error = problem.error::<T, O>(queue, options)?;
    let bound = input_rounding + 96f64.sqrt() * T::Accumulator::EPSILON + O::EPSILON;
    assert!(error <= bound, "the error is {error:e}, above {bound:e}");
    Ok(())
}

fn register_type<T: Input, O: Output<T>>(suite: &mut Suite, name: &str, tf32: bool) {
    for (label, engine) in ENGINES {
        let options = move || GemmOptions::default().tf32(tf32).engine(engine);
        let seed = name.bytes().chain(label.bytes()).fold(0, u8::wrapping_add);
        let rounding = if tf32 { 2f64.powi(-9) } else { 0.0 };
        let tests: [(&str, Test); 3] = [
            (
                "random",
                Box::new(move |queue| {
                    random_products::<T, O>(queue, &options(), seed);
                    Ok(())
                }),
            ),
            ("tilings", Box::new(move |queue| each_tiling::<T, O>(queue, &options(), engine))),
            ("accuracy", Box::new(move |queue| accuracy::<T, O>(queue, &options(), rounding))),
        ];
        for (test, run) in tests {
            suite
                .case(format!("gemm::{label}::{test}::{name}"), run)
                .needs_type::<T>()
                .posing()
                .only_if(
                    move |device| !tilings::<T>(device, &options(), engine).is_empty(),
                    "needs this engine for this type",
                );
        }
    }
}

/// More tiles than the device holds at once, with ragged edges, aligned or not.
fn many_tiles<T: Input, O: Output<T>>(queue: &Queue) -> Result<()> {
    for (extent, layout) in [([2312, 2056, 136], RowMajor), ([2307, 2051, 67], ColumnMajor)] {
        let options = GemmOptions::default().tf32(true);
        Problem::plain(extent, [layout, RowMajor, layout]).check::<T, O>(queue, &options)?;
    }
    Ok(())
}

/// One side is a single line or a few, as when a matrix multiplies a handful of vectors.
fn thin<T: Input, O: Output<T>>(queue: &Queue) -> Result<()> {
    for extent in [[1, 1100, 136], [1096, 3, 136], [8, 9000, 16], [9000, 16, 8]] {
        for layouts in [[RowMajor, ColumnMajor, RowMajor], [RowMajor; 3]] {
            Problem::plain(extent, layouts).check::<T, O>(queue, &GemmOptions::default())?;
        }
    }
    Ok(())
}

/// Tilings with two sums to a sub-group, in whose loops NVIDIA's assembler leaves out a wait.
fn close_sums(queue: &Queue) -> Result<()> {
    for (tile, groups_per_unit, right) in
        [([128, 16, 16], 4, RowMajor), ([16, 128, 16], 2, ColumnMajor)]
    {
        let tiling =
            Tiling { engine: Engine::Fragments, tile, part: [16, 16], stages: 3, groups_per_unit };
        // SAFETY: it is one of the library's thin tilings, with twice the sub-groups.
        let options = unsafe { GemmOptions::default().tiling(tiling, Some(1)) };
        Problem::plain([200, 328, 1096], [RowMajor, right, RowMajor])
            .check::<f64, f64>(queue, &options)?;
    }
    Ok(())
}

pub fn register(suite: &mut Suite) {
    register_type::<f32, f32>(suite, "f32", false);
    register_type::<f32, f32>(suite, "tf32", true);
    register_type::<f64, f64>(suite, "f64", false);
    register_type::<f16, f16>(suite, "f16", false);
    register_type::<f16, f32>(suite, "f16_to_f32", false);
    register_type::<bf16, bf16>(suite, "bf16", false);
    register_type::<bf16, f32>(suite, "bf16_to_f32", false);
    register_type::<Complex<f32>, Complex<f32>>(suite, "c32", false);
    register_type::<Complex<f32>, Complex<f32>>(suite, "c32_tf32", true);
    register_type::<Complex<f64>, Complex<f64>>(suite, "c64", false);
    register_type::<i8, i32>(suite, "i8", false);
    suite.case("gemm::thin::f16", thin::<f16, f16>).only_if(is_fast, "needs a GPU");
    suite
        .case("gemm::thin::f64", thin::<f64, f64>)
        .needs_type::<f64>()
        .only_if(is_fast, "needs a GPU");
    suite
        .case("gemm::close_sums", close_sums)
        .needs(Aspect::WarpGroupMatrix)
        .only_if(is_fast, "needs a GPU");
    suite.case("gemm::many_tiles::f16", many_tiles::<f16, f16>).only_if(is_fast, "needs a GPU");
    suite.case("gemm::many_tiles::tf32", many_tiles::<f32, f32>).only_if(is_fast, "needs a GPU");
}
