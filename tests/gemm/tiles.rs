//! The public parts of the matmul, on every engine.

use compat::Layout::{ColumnMajor, RowMajor};
use compat::collective::{Engine, MainLoop, MatmulOptions, Schedule, Source, Streamed, Tile};
use compat::prelude::*;
use compat::{Backend, Error, Result, Triangle};

use crate::common::{Suite, assert_error};
use crate::engines::{ENGINES, is_fast};
use crate::parts::Supply::{self, Closure, Memory};
use crate::parts::{check_chain, check_product};
use crate::problem::{Input, Problem};

/// The width that every engine has.
const WIDTH: usize = 64;

fn on(engine: Engine) -> MatmulOptions {
    MatmulOptions::default().engine(engine)
}

/// Each kind of operand on each side, with a depth that stops short of the matrices' own.
fn supplies<T: Input>(queue: &Queue, engine: Engine, all: bool) -> Result<()> {
    let main_loop = MainLoop::<T>::new(queue.device(), WIDTH, &on(engine))?;
    let cases = [
        ([Supply::Tile, Closure], [ColumnMajor, RowMajor, RowMajor], [16; 3], None, 1),
        ([Memory, Memory], [RowMajor, RowMajor, ColumnMajor], [16; 3], Some(Triangle::Lower), 2),
        ([Closure, Supply::Tile], [RowMajor; 3], [1, 16, 1], None, 1),
        ([Memory, Memory], [ColumnMajor, ColumnMajor, RowMajor], [16; 3], None, 4),
        ([Memory, Memory], [ColumnMajor, RowMajor, RowMajor], [1, 2, 16], Some(Triangle::Upper), 1),
        ([Memory, Closure], [ColumnMajor; 3], [16, 1, 16], None, 1),
    ];
    let side = main_loop.tile_shape()[0] + 9;
    for (supplies, layouts, units, triangle, shares) in
        cases.into_iter().take(if all { 6 } else { 2 })
    {
        let mut problem =
            Problem { triangle, batch: 2, ..Problem::plain([side, side, 150], layouts) }
                .aligned(units);
        (problem.placements[0].conjugated, problem.placements[1].single) = (true, shares > 1);
        check_product(queue, main_loop, &problem, supplies, [139, shares])?;
    }
    Ok(())
}

fn widths(queue: &Queue) -> Result<()> {
    let options = MatmulOptions::default();
    for (width, layout) in [(16, RowMajor), (32, ColumnMajor), (128, RowMajor), (256, ColumnMajor)]
    {
        check_chain::<bf16>(queue, width, &options, layout)?;
    }
    Ok(())
}

fn empty_products(queue: &Queue) -> Result<()> {
    let main_loop = MainLoop::<f16>::new(queue.device(), WIDTH, &MatmulOptions::default())?;
    for extent in [[20, 30, 0], [0, 30, 16]] {
        let problem = Problem::plain(extent, [RowMajor; 3]).aligned([16; 3]);
        check_product(queue, main_loop, &problem, [Memory, Closure], [extent[2], 1])?;
    }
    Ok(())
}

/// What a kernel does beside squaring a matrix of ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Twist {
    None,
    /// The depth comes through shared memory, and there are barriers between the main loops.
    SharedDepth,
    /// One work-group leaves between two main loops.
    EarlyExit,
    DivergentCall,
    DivergentDepth,
    DivergentBlock,
    DivergentExit,
    UnalignedBlock,
    MissingMember,
    /// A closure panics: in every work-item, or in one.
    Panic(bool),
}

#[kernel]
fn twisted(
    schedule: &Traced<Schedule>,
    main_loop: &Traced<MainLoop<f16>>,
    a: &Traced<Streamed<'_, f16>>,
    twist: Const<Twist>,
    out: &mut GlobalMatrix<f32>,
) {
    let mut shared = Shared::<usize>::new(1);
    let ones = Source::from_fn(a.rows(), a.cols(), |row, _| {
        if let Twist::Panic(is_uniform) = *twist {
            assert!(select::<usize>(is_uniform, a.rows(), row) < 700, "too deep");
        }
        f16::lit(1.0)
    });
    for work in schedule {
        let (mut sums, mut depth, mut row) = (Tile::zeros(main_loop), work.depth, work.row);
        main_loop.add_product(&mut sums, a.at(row, 0), a.at(0, work.col), depth);
        match *twist {
            Twist::SharedDepth => {
                shared.store_if(0, depth, local_id() == 0);
                depth = shared.load_uniform(0);
            }
            Twist::EarlyExit | Twist::DivergentExit => {
                if select::<usize>(*twist == Twist::EarlyExit, work.row, local_id()) > 8 {
                    return;
                }
            }
            Twist::DivergentDepth => depth -= local_id(),
            Twist::DivergentBlock => row += local_id() * 16,
            Twist::UnalignedBlock => row += 3,
            _ => {}
        }
        let member = usize::from(*twist == Twist::MissingMember) * 2;
        if *twist != Twist::DivergentCall || local_id() < 32 {
            main_loop.add_product(
                &mut sums,
                a.member(member).at(row, 0),
                ones.at(0, work.col),
                depth,
            );
        }
        sums.store(out, work.row, work.col);
    }
}

/// None of these may hang: each is refused, or faults, or gives the right answer.
fn twists(queue: &Queue, engine: Engine) -> Result<()> {
    const SIDE: usize = 768;
    let main_loop = MainLoop::new(queue.device(), WIDTH, &on(engine))?;
    let height = main_loop.tile_shape()[0];
    let (ones, schedule) = (
        queue.filled(2 * SIDE * SIDE, f16::ONE)?,
        Schedule::new(&main_loop, [2 * height, 8, SIDE]),
    );
    let a = Streamed::new(Matrix::strided(&ones, SIDE, SIDE, RowMajor, SIDE, 2, SIDE * SIDE)?);
    let run = |twist, range| {
        let mut out = queue.zeros::<f32>(2 * height * 8)?;
        twisted(
            queue,
            range,
            &schedule,
            &main_loop,
            &a,
            twist,
            &mut MatrixMut::new(&mut out, 2 * height, 8, RowMajor)?,
        )?;
        out.to_vec()
    };
    let (range, tile) = (schedule.range(), vec![2.0 * SIDE as f32; height * 8]);
    assert_eq!(run(Twist::SharedDepth, range)?, tile.repeat(2));
    assert_eq!(run(Twist::EarlyExit, range)?, [tile, vec![0.0; height * 8]].concat());
    for twist in
        [Twist::DivergentCall, Twist::DivergentDepth, Twist::DivergentBlock, Twist::DivergentExit]
    {
        assert_error!(run(twist, range), Error::InvalidKernel { location, .. } if location.file() == file!());
    }
    for twist in
        [Twist::UnalignedBlock, Twist::MissingMember, Twist::Panic(true), Twist::Panic(false)]
    {
        assert_error!(run(twist, range), Error::KernelFault { location, .. } if location.file() == file!());
    }
    assert_error!(run(Twist::None, NdRange::groups(2, 24)), Error::InvalidKernel { .. });
    assert_error!(run(Twist::None, schedule.batch(3).range()), Error::KernelFault { .. });
    Ok(())
}

#[kernel]
fn mixed(
    first: &Traced<MainLoop<f32>>,
    second: &Traced<MainLoop<f32>>,
    out: &mut GlobalMatrix<f32>,
) {
    let (a, b) = (Tile::<f32>::zeros(first), Tile::<f32>::zeros(second));
    a.zip(&b, |a, b| a + b).store(out, 0, 0);
}

fn refusals(queue: &Queue) -> Result<()> {
    let (device, options) = (queue.device(), &MatmulOptions::default());
    for width in [0, 8, 48, 512, usize::MAX] {
        assert_error!(MainLoop::<f32>::new(device, width, options), Error::InvalidSize(_));
    }
    assert_error!(
        MainLoop::<f32>::new(device, 64, &on(Engine::WarpGroups)),
        Error::Unsupported { .. }
    );

    let mut out = queue.zeros::<f32>(1)?;
    let mut out = MatrixMut::new(&mut out, 1, 1, RowMajor)?;
    let (narrow, wide) =
        (MainLoop::new(device, 64, options)?, MainLoop::new(device, 128, options)?);
    let range = Schedule::new(&narrow, [1; 3]).range();
    assert_error!(mixed(queue, range, &narrow, &wide, &mut out), Error::InvalidKernel { .. });
    let is_host = |device: &Device| device.info().backend == Backend::Host;
    if let Some(host) = compat::cpu_device().ok().filter(|it| is_host(it) && !is_host(device)) {
        let foreign = MainLoop::new(&host, 64, options)?;
        let range = Schedule::new(&foreign, [1; 3]).range();
        assert_error!(
            mixed(queue, range, &foreign, &foreign, &mut out),
            Error::InvalidKernel { .. }
        );
    }
    Ok(())
}

/// A CPU's driver compiles slowly, and the checker runs slowly, so they get fewer cases.
fn is_quick(device: &Device) -> bool {
    is_fast(device)
        || device.info().backend == Backend::Host && device.info().matrix_shapes.is_empty()
}

fn register_type<T: Input>(suite: &mut Suite, name: &str, (label, engine): (&str, Engine)) {
    let is_main = size_of::<T>() == 2;
    let all =
        move |device: &Device| is_fast(device) || is_main && device.info().backend == Backend::Host;
    suite
        .case(format!("tiles::{label}::supplies::{name}"), move |queue| {
            supplies::<T>(queue, engine, all(queue.device()))
        })
        .needs_type::<T>()
        .posing()
        .only_if(
            move |device| is_main || is_quick(device) || engine == Engine::Fragments,
            "is slow here",
        )
        .only_if(
            move |device| MainLoop::<T>::new(device, WIDTH, &on(engine)).is_ok(),
            "needs this engine",
        );
}

pub fn register(suite: &mut Suite) {
    for named @ (label, engine) in ENGINES {
        register_type::<f16>(suite, "f16", named);
        register_type::<f32>(suite, "f32", named);
        register_type::<i8>(suite, "i8", named);
        register_type::<Complex<f64>>(suite, "c64", named);
        let has_engine =
            move |device: &Device| MainLoop::<f16>::new(device, WIDTH, &on(engine)).is_ok();
        suite
            .case(format!("tiles::{label}::chain"), move |queue| {
                check_chain::<f16>(queue, WIDTH, &on(engine), RowMajor)
            })
            .posing()
            .only_if(has_engine, "needs this engine");
        suite
            .case(format!("tiles::{label}::twists"), move |queue| twists(queue, engine))
            .only_if(is_quick, "is slow here")
            .only_if(has_engine, "needs this engine");
    }
    suite.case("tiles::widths", widths).only_if(is_quick, "is slow here");
    suite.case("tiles::empty_products", empty_products).posing().only_if(
        |device| is_fast(device) || device.info().backend == Backend::Host,
        "is slow here",
    );
    suite.case("tiles::refusals", refusals);
}
