//! Calls each routine at sizes that reach each of its kernels, on a device that runs none.

use compat::algorithms::{self, Direction};
use compat::collective::{MatmulOutput, MatmulScalar};
use compat::linalg::{
    self, Bidiagonal, BidiagonalOptions, BlasScalar, Engine, GemmOptions, Unitary,
};
use compat::prelude::*;
use compat::random::{self, Seed};
use compat::testing::Sample;
use compat::{Aspect, MatrixInput, Result, Triangle};

const LAYOUTS: [Layout; 2] = [Layout::ColumnMajor, Layout::RowMajor];
const SIDE: usize = 2048;

/// With `every_shape`, GEMM's rarer shapes are multiplied in every type and not only in `f32`.
pub fn call_all(queue: &Queue, every_shape: bool) -> Result<()> {
    let (device, options) = (queue.device(), &GemmOptions::default());
    products::<f32, f32>(queue, options, true)?;
    products::<f16, f16>(queue, options, every_shape)?;
    products::<bf16, f32>(queue, options, every_shape)?;
    products::<i8, i32>(queue, options, every_shape)?;
    products::<Complex<f32>, Complex<f32>>(queue, options, every_shape)?;
    if device.info().matrix_shapes.iter().any(|shape| shape.input == MatrixInput::Tf32) {
        products::<f32, f32>(queue, &options.clone().tf32(true), every_shape)?;
    }
    repacked(queue)?;
    gemm::<f16, f16>(queue, [100, 100, 100, 2000], LAYOUTS, options)?;
    gemm::<f16, f16>(queue, [201, 201, 201, 1], LAYOUTS, options)?;
    gemm::<f16, f16>(
        queue,
        [2048, 2048, 2048, 1],
        LAYOUTS,
        &options.clone().triangle(Triangle::Upper),
    )?;
    gemm::<f32, f32>(queue, [2048, 2048, 2048, 1], LAYOUTS, &options.clone().bf16_pieces(true))?;
    crate::tiles::call_all(queue)?;
    herk::<Complex<f32>>(queue)?;
    gemv::<f16>(queue)?;
    each_tiling::<f16>(queue)?;
    each_tiling::<f32>(queue)?;
    bidiagonal::<f32>(queue)?;
    solvers::<f32>(queue, &[20, 300, 50_000])?;
    spectra::<f32>(queue, &[20, 300])?;
    sweeps::<f32>(queue, &HEIGHTS)?;
    sweeps::<Complex<f32>>(queue, &HEIGHTS[2..4])?;
    vectors::<f32>(queue)?;
    parallel_algorithms(queue)?;
    if device.has(Aspect::Fp64) {
        products::<f64, f64>(queue, options, every_shape)?;
        products::<Complex<f64>, Complex<f64>>(queue, options, every_shape)?;
        sweeps::<f64>(queue, &HEIGHTS[1..5])?;
        sweeps::<Complex<f64>>(queue, &HEIGHTS[1..3])?;
    }
    if every_shape {
        solvers::<f64>(queue, &[300])?;
        solvers::<Complex<f64>>(queue, &[300])?;
        spectra::<Complex<f64>>(queue, &[300])?;
        bidiagonal::<f64>(queue)?;
        bidiagonal::<Complex<f32>>(queue)?;
        bidiagonal::<Complex<f64>>(queue)?;
        vectors::<f64>(queue)?;
        vectors::<Complex<f32>>(queue)?;
        vectors::<Complex<f64>>(queue)?;
    }
    queue.wait()
}

#[device]
fn is_positive(x: Val<f32>, _: &()) -> Val<bool> {
    x > 0.0
}

fn parallel_algorithms(queue: &Queue) -> Result<()> {
    let (mut x, mut y, mut count) =
        (storage::<f32>(queue, 1 << 20)?, storage::<f32>(queue, 1 << 20)?, queue.zeros(1)?);
    random::fill_normal(queue, Seed::new(0), &mut x)?;
    algorithms::arg_max(queue, &x, &mut count)?;
    algorithms::compact(queue, &x, (), is_positive, &mut y, &mut count)?;
    algorithms::sort_by_key(queue, Direction::Ascending, &mut x, &mut y)?;
    algorithms::sort(queue, Direction::Ascending, &mut storage::<f64>(queue, 1 << 20)?).map(drop)
}

/// Storage that nothing touches, so that it costs no memory.
fn storage<T: Sample>(queue: &Queue, len: usize) -> Result<Buffer<T>> {
    // SAFETY: any bits are a number.
    unsafe { queue.uninit(len) }
}

fn gemm<T, O>(
    queue: &Queue,
    [m, n, k, batch]: [usize; 4],
    layouts: [Layout; 2],
    options: &GemmOptions,
) -> Result<()>
where
    T: Sample + MatmulScalar<Accumulator: Sample>,
    O: Sample + MatmulOutput<T>,
{
    let (a, b) = (storage::<T>(queue, m * k * batch)?, storage::<T>(queue, k * n * batch)?);
    let mut d = storage::<O>(queue, m * n * batch)?;
    let ld =
        |layout, rows, cols| usize::max(1, if layout == Layout::ColumnMajor { rows } else { cols });
    let a = Matrix::strided(&a, m, k, layouts[0], ld(layouts[0], m, k), batch, m * k)?;
    let b = Matrix::strided(&b, k, n, layouts[1], ld(layouts[1], k, n), batch, k * n)?;
    let d = MatrixMut::strided(&mut d, m, n, Layout::ColumnMajor, m, batch, m * n)?;
    let one = T::Accumulator::from_f64(1.0);
    linalg::gemm_with(queue, one, a, b, one, None, d, options).map(drop)
}

/// A large product with both operands along the depth and across it, and perhaps the other shapes:
/// repacked, middling, shallow, split, small and batched, unaligned, and with no depth.
fn products<T, O>(queue: &Queue, options: &GemmOptions, every_shape: bool) -> Result<()>
where
    T: Sample + MatmulScalar<Accumulator: Sample>,
    O: Sample + MatmulOutput<T>,
{
    const OTHERS: [[usize; 4]; 7] = [
        [2049, 2049, 2049, 1],
        [1024, 1024, 1024, 1],
        [4096, 4096, 64, 1],
        [64, 64, 65536, 1],
        [32, 32, 32, 4096],
        [33, 17, 9, 1],
        [8, 8, 0, 1],
    ];
    let [columns, rows] = LAYOUTS;
    let side = if queue.device().info().max_allocation_bytes < 1 << 30 { 2048 } else { 4096 };
    let large = [side, side, side, 1];
    gemm::<T, O>(queue, large, [columns, rows], options)?;
    gemm::<T, O>(queue, large, [rows, columns], options)?;
    let mut others = OTHERS.into_iter().filter(|_| every_shape);
    others.try_for_each(|sizes| gemm::<T, O>(queue, sizes, [columns; 2], options))
}

fn herk<T: Sample + BlasScalar<Real: Sample>>(queue: &Queue) -> Result<()> {
    let (a, mut c) = (storage::<T>(queue, SIDE * SIDE)?, storage::<T>(queue, SIDE * SIDE)?);
    let a = Matrix::new(&a, SIDE, SIDE, Layout::ColumnMajor)?;
    let c = MatrixMut::new(&mut c, SIDE, SIDE, Layout::ColumnMajor)?;
    let one = <T::Real as Sample>::from_f64(1.0);
    linalg::herk(queue, Triangle::Lower, one, a, one, c).map(drop)
}

/// Only the warp-group engine asks for an operand to be transposed.
fn repacked(queue: &Queue) -> Result<()> {
    gemm::<f32, f32>(queue, [2049, 2049, 2049, 1], LAYOUTS, &GemmOptions::default().repack(true))?;
    if queue.device().has(Aspect::WarpGroupMatrix) {
        let options = GemmOptions::default().tf32(true).engine(Engine::WarpGroups);
        gemm::<f32, f32>(queue, [2048, 2048, 2048, 1], LAYOUTS, &options)?;
    }
    Ok(())
}

/// The tilings of the type's first engine.
fn each_tiling<T>(queue: &Queue) -> Result<()>
where
    T: Sample + MatmulScalar<Accumulator: Sample> + MatmulOutput<T>,
{
    let options = GemmOptions::default();
    let tilings = options.tilings::<T>(queue.device());
    tilings.iter().take_while(|tiling| tiling.engine == tilings[0].engine).try_for_each(|&tiling| {
        // SAFETY: the tiling is one of the library's own.
        let options = unsafe { options.clone().tiling(tiling, None) };
        gemm::<T, T>(queue, [2048, 2048, 2048, 1], [Layout::ColumnMajor; 2], &options)
    })
}

/// The columns whose tiles take the most registers for their width.
const HEIGHTS: [usize; 7] = [512, 768, 1536, 3072, 6144, 8192, 16384];

fn panel<T: Sample + BlasScalar<Real: Sample>>(
    queue: &Queue,
    [m, n]: [usize; 2],
    options: &BidiagonalOptions,
) -> Result<()> {
    const STEPS: usize = 8;
    let mut a = storage::<T>(queue, m * n)?;
    let (mut x, mut y) = (storage::<T>(queue, m * STEPS)?, storage::<T>(queue, n * STEPS)?);
    let a = MatrixMut::new(&mut a, m, n, Layout::ColumnMajor)?;
    let x = MatrixMut::new(&mut x, m, STEPS, Layout::ColumnMajor)?;
    let y = MatrixMut::new(&mut y, n, STEPS, Layout::ColumnMajor)?;
    let mut factors = Bidiagonal::<T>::new(queue, m, n)?;
    linalg::labrd(queue, a, STEPS, factors.as_mut(), x, y, options).map(drop)
}

/// The sweep with columns of these heights in registers, and with columns that are not.
fn sweeps<T: Sample + BlasScalar<Real: Sample>>(queue: &Queue, heights: &[usize]) -> Result<()> {
    let options = BidiagonalOptions::default();
    heights.iter().try_for_each(|&m| panel::<T>(queue, [m, 64], &options))?;
    panel::<T>(queue, [512, 64], &options.resident_rows(0))
}

fn bidiagonal<T: Sample + BlasScalar<Real: Sample>>(queue: &Queue) -> Result<()> {
    let options = &BidiagonalOptions::default();
    for [m, n] in [[20, 12], [400, 300], [70_000, 40]] {
        let (mut a, mut values) = (storage::<T>(queue, m * n)?, storage(queue, m.min(n))?);
        let a = MatrixMut::new(&mut a, m, n, Layout::ColumnMajor)?;
        linalg::singular_values(queue, a, &mut values, options)?;
    }
    let (a, tau) = (storage::<T>(queue, 96 * 96)?, storage::<T>(queue, 96)?);
    let q = Unitary::q(Matrix::new(&a, 96, 96, Layout::ColumnMajor)?, &tau)?;
    let mut out = storage::<T>(queue, 96 * 96)?;
    let out = MatrixMut::new(&mut out, 96, 96, Layout::ColumnMajor)?;
    linalg::form_unitary(queue, q, out, options).map(drop)
}

/// Panels of these heights, and every other kernel of the solvers.
fn solvers<T: Sample + BlasScalar<Real: Sample>>(queue: &Queue, heights: &[usize]) -> Result<()> {
    let (mut pivots, mut info, one) = (queue.zeros(64)?, queue.zeros(1)?, T::from_f64(1.0));
    for &m in heights {
        let mut a = MatrixBuf::<T>::zeros(queue, m, 64.min(m))?;
        linalg::getrf(queue, &mut a, &mut pivots, &mut info)?;
        linalg::geqrf(queue, &mut a, &mut storage(queue, 64)?)?;
    }
    let (a, mut b) = (linalg::identity::<T>(queue, 64)?, MatrixBuf::zeros(queue, 64, 64)?);
    linalg::potrf(queue, Triangle::Lower, &mut MatrixBuf::<T>::zeros(queue, 300, 300)?, &mut info)?;
    linalg::scale(queue, one, &mut b)?;
    linalg::axpy(queue, one, &a, &mut b)?;
    linalg::norm(queue, &a, linalg::Norm::Frobenius)?;
    linalg::slogdet(queue, &a)?;
    linalg::lstsq(queue, &a, &b).map(drop)
}

/// Eigenproblems of these orders, and every other kernel of the SVD and of what is built on it.
fn spectra<T: Sample + BlasScalar<Real: Sample>>(queue: &Queue, orders: &[usize]) -> Result<()> {
    for &order in orders {
        linalg::eigh(queue, Triangle::Lower, &MatrixBuf::<T>::zeros(queue, order, order)?)?;
    }
    let a = MatrixBuf::<T>::zeros(queue, 20, 12)?;
    linalg::pinv(queue, &a, None)?;
    linalg::cond(queue, &a)?;
    linalg::matrix_rank(queue, &a, None).map(drop)
}

pub fn vectors<T: Sample + BlasScalar<Real: Sample>>(queue: &Queue) -> Result<()> {
    let (x, mut y) = (storage::<T>(queue, SIDE * SIDE)?, storage::<T>(queue, SIDE * SIDE)?);
    linalg::dot(queue, &x, &x, &mut y.view_mut(..1)?)?;
    linalg::nrm2(queue, &x, &mut storage(queue, 1)?)?;
    linalg::scan(queue, &x, T::from_f64(0.0), |a, b| a + b, &mut y)?;
    gemv::<T>(queue)
}

fn gemv<T>(queue: &Queue) -> Result<()>
where
    T: Sample + MatmulScalar<Accumulator: BlasScalar> + MatmulOutput<T>,
{
    let (x, mut y) = (storage::<T>(queue, SIDE * SIDE)?, storage::<T>(queue, SIDE)?);
    let one = T::from_f64(1.0);
    LAYOUTS.into_iter().try_for_each(|layout| {
        let a = Matrix::new(&x, SIDE, SIDE, layout)?;
        linalg::gemv(queue, one, a, &x.view(..SIDE)?, one, &mut y).map(drop)
    })
}
