//! `f32` products from `bf16` pieces.

use compat::Layout::{ColumnMajor, RowMajor};
use compat::collective::MatmulPlan;
use compat::linalg::{Engine, GemmOptions, gemm_with};
use compat::prelude::*;
use compat::testing::{HostMatrix, reference_gemm};
use compat::{Aspect, Result, Triangle};
use fastrand::Rng;

use crate::common::Suite;
use crate::problem::{Placement, Problem};

const SIDE: usize = 144;

fn allowed() -> GemmOptions {
    GemmOptions::default().bf16_pieces(true)
}

/// The engine has no other way to multiply `f32`, so this takes pieces at any size.
fn forced() -> GemmOptions {
    allowed().engine(Engine::WarpGroups)
}

/// One run of the depth, as in a product that is large enough for pieces.
fn plain(device: &Device) -> GemmOptions {
    // SAFETY: the tiling is one of the library's own.
    unsafe {
        GemmOptions::default().tiling(GemmOptions::default().tilings::<f32>(device)[0], Some(1))
    }
}

fn multiply(
    queue: &Queue,
    [a, b]: &[HostMatrix<f32>; 2],
    options: &GemmOptions,
) -> Result<Vec<f32>> {
    let (left, right) = (queue.upload(a.as_slice())?, queue.upload(b.as_slice())?);
    let mut d = queue.zeros(a.rows() * b.cols())?;
    let left = Matrix::new(&left, a.rows(), a.cols(), ColumnMajor)?;
    let right = Matrix::new(&right, b.rows(), b.cols(), ColumnMajor)?;
    let out = MatrixMut::new(&mut d, a.rows(), b.cols(), ColumnMajor)?;
    gemm_with(queue, 1.0, left, right, 0.0, None, out, options)?;
    d.to_vec()
}

fn operands(depth: usize, draw: fn(&mut Rng) -> f64) -> [HostMatrix<f32>; 2] {
    let mut rng = Rng::with_seed(depth as u64);
    [(SIDE, depth), (depth, SIDE)].map(|(rows, cols)| {
        let entries: Vec<_> = (0..rows * cols).map(|_| draw(&mut rng) as f32).collect();
        HostMatrix::from_fn(rows, cols, |row, col| entries[row * cols + col])
    })
}

fn signed(rng: &mut Rng) -> f64 {
    2.0 * rng.f64() - 1.0
}

fn spread(rng: &mut Rng) -> f64 {
    let mut normal = || (0..12).map(|_| rng.f64()).sum::<f64>() - 6.0;
    normal() * (4.0 * normal()).exp()
}

fn accuracy(queue: &Queue) -> Result<()> {
    for (name, draw) in
        [("signed", signed as fn(&mut Rng) -> f64), ("positive", Rng::f64), ("spread", spread)]
    {
        for depth in [256, 1000, 4096] {
            let (both, zeros) = (operands(depth, draw), HostMatrix::constant(SIDE, SIDE, 0));
            let exact = reference_gemm(1, &both[0], &both[1], 0, &zeros)?;
            let sizes =
                reference_gemm(1, &both[0].map(f32::abs), &both[1].map(f32::abs), 0, &zeros)?;
            let error = |options| {
                let entries = multiply(queue, &both, options)?.into_iter().zip(exact.as_slice());
                let errors = entries
                    .zip(sizes.as_slice())
                    .map(|((found, exact), size)| (f64::from(found) - exact.re).abs() / size.re);
                Ok::<_, compat::Error>(
                    errors.max_by(f64::total_cmp).unwrap_or(f64::NAN) * f64::from(1 << 24),
                )
            };
            let (from_pieces, usual) = (error(&forced())?, error(&plain(queue.device()))?);
            println!(
                "{name}, depth {depth}: {from_pieces:.1} from pieces, {usual:.1} plain, in 2^-24"
            );
            assert!(from_pieces <= usual, "{name}, depth {depth}: {from_pieces} against {usual}");
        }
    }
    Ok(())
}

fn extremes(queue: &Queue) -> Result<()> {
    let bits = |entries: Vec<f32>| Vec::from_iter(entries.into_iter().map(f32::to_bits));
    let check = |both: &[HostMatrix<f32>; 2], what: String| {
        let (found, usual) =
            (multiply(queue, both, &forced())?, multiply(queue, both, &plain(queue.device()))?);
        assert!(bits(found) == bits(usual), "{what}");
        Ok::<_, compat::Error>(())
    };
    let usual = operands(300, signed);
    let odd =
        [f32::INFINITY, f32::NEG_INFINITY, f32::NAN, f32::MAX, f32::MIN_POSITIVE, 1e-42, 1e-33];
    for (number, value) in odd.into_iter().enumerate() {
        let mut both = usual.clone();
        both[number % 2][(SIDE - 1 - number, 77)] = value;
        check(&both, format!("one {value:e}"))?;
    }
    for scales in [[1e19, 1e19], [1e-21, 1e-21], [3e38, 1e-38], [1e-38, 1e30]] {
        check(
            &[0, 1].map(|side| usual[side].map(|entry| entry * scales[side])),
            format!("{scales:?}"),
        )?;
    }
    Ok(())
}

fn geometries(queue: &Queue) -> Result<()> {
    let layouts = |number: usize| [0, 1, 2].map(|bit| [RowMajor, ColumnMajor][number >> bit & 1]);
    let extents = [[300, 139, 203], [1, 513, 64], [257, 257, 1], [2100, 1100, 70]];
    for (number, extent) in [0, 5, 2, 7].into_iter().zip(extents) {
        let mut problem =
            Problem { batch: 1 + number % 2, ..Problem::plain(extent, layouts(number)) };
        problem.placements[0] =
            Placement { offset: number, padding: 3, single: true, ..problem.placements[0] };
        problem.triangle = (extent[0] == extent[1]).then_some(Triangle::Upper);
        problem.check::<f32, f32>(queue, &forced())?;
    }
    Ok(())
}

/// A small product, another type and another device all multiply as they would without the option.
fn only_where_it_pays(queue: &Queue) -> Result<()> {
    fn engines<T: crate::problem::Input>(
        queue: &Queue,
        side: usize,
    ) -> Result<[Option<Engine>; 2]> {
        let (a, mut d) =
            (queue.zeros::<T>(side * side)?, queue.zeros::<T::Accumulator>(side * side)?);
        let a = Matrix::new(&a, side, side, RowMajor)?;
        let mut engine = |options| {
            let d = MatrixMut::new(&mut d, side, side, RowMajor)?;
            MatmulPlan::new(queue, a, a, d, &options).map(|plan| plan.engine())
        };
        Ok([engine(allowed())?, engine(GemmOptions::default())?])
    }
    let [small, complex, large] = [
        engines::<f32>(queue, 200)?,
        engines::<Complex<f32>>(queue, 2048)?,
        engines::<f32>(queue, 2048)?,
    ];
    assert_eq!((small[0], complex[0]), (small[1], complex[1]));
    assert_ne!(large[1], Some(Engine::WarpGroups));
    let can = queue.device().has(Aspect::WarpGroupMatrix);
    assert_eq!(large[0], if can { Some(Engine::WarpGroups) } else { large[1] });
    Ok(())
}

pub fn register(suite: &mut Suite) {
    suite.case("pieces::accuracy", accuracy).needs(Aspect::WarpGroupMatrix);
    suite.case("pieces::extremes", extremes).needs(Aspect::WarpGroupMatrix);
    suite.case("pieces::geometries", geometries).needs(Aspect::WarpGroupMatrix);
    suite.case("pieces::only_where_it_pays", only_where_it_pays);
}
