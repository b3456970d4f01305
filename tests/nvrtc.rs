//! Compiles every kernel that the library ships with NVRTC, for sm_90a and for sm_80.
//!
//! It calls each routine at sizes that reach each of its kernels, on `scripts/mock-cuda.sh`'s two
//! devices. Their launches do nothing, so a call that succeeds has shown that its kernels compile.
//!
//! `scripts/mock-cuda.sh cargo test --test nvrtc -- --ignored`

use compat::collective::{MatmulOutput, MatmulScalar};
use compat::linalg::{
    self, Bidiagonal, BidiagonalOptions, BlasScalar, Engine, GemmOptions, Unitary,
};
use compat::prelude::*;
use compat::testing::Sample;
use compat::{Aspect, Result};

const LAYOUTS: [Layout; 2] = [Layout::ColumnMajor, Layout::RowMajor];

fn on_both_architectures(calls: impl Fn(&Queue) -> Result<()>) -> Result<()> {
    let devices = compat::filter_devices(&["Mock"])?;
    let architectures: Vec<_> = devices.iter().map(|d| d.info().architecture.as_deref()).collect();
    assert_eq!(
        architectures,
        [Some("sm_90"), Some("sm_80")],
        "run this under scripts/mock-cuda.sh"
    );
    devices.iter().try_for_each(|device| calls(&device.create_queue(Order::InOrder)?))
}

/// Storage that the mock never touches, so that it costs no memory.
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

/// A large product with both operands along the depth and across it, then the other shape classes:
/// repacked, middling, shallow, split, small and batched, unaligned, and with no depth.
fn products<T, O>(options: &GemmOptions) -> Result<()>
where
    T: Sample + MatmulScalar<Accumulator: Sample>,
    O: Sample + MatmulOutput<T>,
{
    const LARGE: [usize; 4] = [4096, 4096, 4096, 1];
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
    on_both_architectures(|queue| {
        gemm::<T, O>(queue, LARGE, [columns, rows], options)?;
        gemm::<T, O>(queue, LARGE, [rows, columns], options)?;
        OTHERS.into_iter().try_for_each(|sizes| gemm::<T, O>(queue, sizes, [columns; 2], options))
    })
}

fn engines() -> Result<()> {
    on_both_architectures(|queue| {
        let mut engines = vec![Engine::Registers, Engine::Fragments];
        engines.extend(queue.device().has(Aspect::WarpGroupMatrix).then_some(Engine::WarpGroups));
        for engine in engines {
            let options = GemmOptions::default().engine(engine);
            gemm::<f16, f32>(queue, [2048, 2048, 2048, 1], LAYOUTS, &options)?;
        }
        let options = GemmOptions::default();
        let tilings = options.tilings::<f16>(queue.device()).into_iter();
        tilings.filter(|tiling| tiling.engine == Engine::WarpGroups).try_for_each(|tiling| {
            // SAFETY: the tiling is one of the library's own.
            let options = unsafe { options.clone().tiling(tiling, None) };
            gemm::<f16, f16>(queue, [2048, 2048, 2048, 1], LAYOUTS, &options)
        })
    })
}

fn bidiagonal<T: Sample + BlasScalar<Real: Sample>>() -> Result<()> {
    let options = &BidiagonalOptions::default();
    on_both_architectures(|queue| {
        for [m, n] in [[20, 12], [12, 20], [1200, 400], [400, 1200], [70_000, 40]] {
            let (mut a, mut values) = (storage::<T>(queue, m * n)?, storage(queue, m.min(n))?);
            let (mut x, mut y) = (storage::<T>(queue, m * 8)?, storage::<T>(queue, n * 8)?);
            let mut a = MatrixMut::new(&mut a, m, n, Layout::ColumnMajor)?;
            let x = MatrixMut::new(&mut x, m, 8, Layout::ColumnMajor)?;
            let y = MatrixMut::new(&mut y, n, 8, Layout::ColumnMajor)?;
            let mut factors = Bidiagonal::<T>::new(queue, m, n)?;
            linalg::labrd(queue, a.reborrow(), 8, factors.as_mut(), x, y, options)?;
            linalg::singular_values(queue, a.reborrow(), &mut values, options)?;
        }
        let (a, tau) = (storage::<T>(queue, 96 * 96)?, storage::<T>(queue, 96)?);
        let q = Unitary::q(Matrix::new(&a, 96, 96, Layout::ColumnMajor)?, &tau)?;
        let mut out = storage::<T>(queue, 96 * 96)?;
        let out = MatrixMut::new(&mut out, 96, 96, Layout::ColumnMajor)?;
        linalg::form_unitary(queue, q, out, options).map(drop)
    })
}

fn vectors<T: Sample + BlasScalar<Real: Sample>>() -> Result<()> {
    const SIDE: usize = 2048;
    let (zero, one) = (T::from_f64(0.0), T::from_f64(1.0));
    on_both_architectures(|queue| {
        let (x, mut y) = (storage::<T>(queue, SIDE * SIDE)?, storage::<T>(queue, SIDE * SIDE)?);
        linalg::dot(queue, &x, &x, &mut y.view_mut(..1)?)?;
        linalg::nrm2(queue, &x, &mut storage(queue, 1)?)?;
        linalg::scan(queue, &x, zero, |a, b| a + b, &mut y)?;
        linalg::exclusive_scan(queue, &x, zero, |a, b| a + b, &mut y)?;
        LAYOUTS.into_iter().try_for_each(|layout| {
            let a = Matrix::new(&x, SIDE, SIDE, layout)?;
            linalg::gemv(queue, one, a, &x.view(..SIDE)?, one, &mut y.view_mut(..SIDE)?).map(drop)
        })
    })
}

macro_rules! tests {
    ($($name:ident: $body:expr;)*) => {$(
        #[test]
        #[ignore = "needs NVRTC and scripts/mock-cuda.sh"]
        fn $name() -> Result<()> {
            $body
        }
    )*};
}

tests! {
    gemm_f16: products::<f16, f16>(&GemmOptions::default());
    gemm_bf16: products::<bf16, f32>(&GemmOptions::default());
    gemm_tf32: products::<f32, f32>(&GemmOptions::default().tf32(true));
    gemm_f32: products::<f32, f32>(&GemmOptions::default());
    gemm_f64: products::<f64, f64>(&GemmOptions::default());
    gemm_c32: products::<Complex<f32>, Complex<f32>>(&GemmOptions::default());
    gemm_c64: products::<Complex<f64>, Complex<f64>>(&GemmOptions::default());
    gemm_i8: products::<i8, i32>(&GemmOptions::default());
    gemm_engines: engines();
    bidiagonal_f32: bidiagonal::<f32>();
    bidiagonal_f64: bidiagonal::<f64>();
    bidiagonal_c32: bidiagonal::<Complex<f32>>();
    bidiagonal_c64: bidiagonal::<Complex<f64>>();
    vectors_f32: vectors::<f32>();
    vectors_f64: vectors::<f64>();
    vectors_c32: vectors::<Complex<f32>>();
    vectors_c64: vectors::<Complex<f64>>();
}
