//! Kernels of the kind that users write on tiles and fragments, for a device that runs none.

use compat::collective::{MainLoop, MatmulOptions, Schedule, Source, Streamed, Tile};
use compat::kernel::Fragment;
use compat::prelude::*;
use compat::{MatrixInput, MatrixShape, Result, ScalarType};

const SIDE: usize = 256;

/// Each kind of operand, and a reduction between two products.
#[kernel]
fn two_products(
    schedule: &Traced<Schedule>,
    main_loop: &Traced<MainLoop<f16>>,
    a: &Traced<Streamed<'_, f16>>,
    out: &mut GlobalMatrix<f32>,
) {
    let differences = Source::from_fn(a.rows(), a.cols(), |row, col| (row - col).cast::<f16>());
    for work in schedule {
        let (mut first, mut second) = (Tile::zeros(main_loop), Tile::zeros(main_loop));
        main_loop.add_product(
            &mut first,
            a.at(work.row, 0),
            differences.at(0, work.col),
            work.depth,
        );
        let greatest = first.reduce_rows(|a, b| a.max(b)).broadcast();
        let shifted = first.zip(&greatest, |entry, greatest| entry - greatest).convert::<f16>();
        main_loop.add_product(&mut second, &shifted, a, main_loop.tile_shape()[1]);
        second.store(out, work.row, work.col);
    }
}

#[kernel]
fn mapped(shape: Const<MatrixShape>, out: &mut Global<f32>) {
    let (operands, mut sums) = (Shared::<f16>::new(1024), Shared::<f32>::new(shape.m * shape.n));
    let mut sum = Fragment::accumulator(*shape);
    let left = Fragment::left(*shape, &operands, 0, [shape.k, 1]);
    sum.add_product(&left, &Fragment::right(*shape, &operands, 0, [1, shape.k]));
    sum.map(|entry, row, col| entry + (row * col) as f32);
    sum.store(&mut sums, 0, [shape.n, 1]);
    barrier();
    out[local_id()] = sums[local_id()];
}

pub fn call_all(queue: &Queue) -> Result<()> {
    let (a, mut out) = (queue.zeros::<f16>(SIDE * SIDE)?, queue.zeros::<f32>(SIDE * SIDE)?);
    let info = queue.device().info();
    let half = MatrixInput::Exact(ScalarType::F16);
    if let Some(&shape) = info.matrix_shapes.iter().find(|shape| shape.input == half) {
        mapped(queue, NdRange::groups(1, info.sub_group_size()), shape, &mut out)?;
    }
    let main_loop = MainLoop::new(queue.device(), 64, &MatmulOptions::default())?;
    let schedule = Schedule::new(&main_loop, [SIDE; 3]);
    let a = Streamed::new(Matrix::new(&a, SIDE, SIDE, Layout::RowMajor)?);
    let mut out = MatrixMut::new(&mut out, SIDE, SIDE, Layout::RowMajor)?;
    two_products(queue, schedule.range(), &schedule, &main_loop, &a, &mut out).map(drop)
}
