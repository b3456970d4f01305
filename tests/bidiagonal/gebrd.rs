//! GEBRD: LAPACK's values where they are determined, and the residual where they are not.

use compat::linalg::{self, Bidiagonal, BidiagonalOptions};
use compat::testing::{
    HostMatrix, Reduction, assert_close, assert_frobenius, labrd_matrix, reference_gebrd,
};
use compat::{Complex, Error, Layout, MatrixMut, Order, Queue, Result};

use crate::common::{Suite, assert_error};
use crate::support::*;

pub fn register(suite: &mut Suite) {
    suite.case("gebrd::examples", examples).needs_type::<f64>().posing();
    suite.case("gebrd::bad_sizes", bad_sizes);
    suite.case("gebrd::zero_sizes", zero_sizes);
    suite.case("gebrd::not_finite", not_finite);
    suite.case("gebrd::repeatable_in_any_order", repeatable_in_any_order);
    suite
        .case("gebrd::subnormal", subnormal)
        .only_if(|device| device.info().subnormals == Some(true), "needs subnormal numbers");
    for_each_type!(|T, name| {
        let named = |case: &str| format!("gebrd::{case}::{name}");
        for (memory, kind) in Memory::ALL {
            let body = move |queue: &Queue| matches_the_reference::<T>(queue, memory);
            suite.case(format!("{}::{kind}", named("reference")), body).for_blas_type::<T>();
        }
        suite.case(named("extreme_column"), extreme_column::<T>).for_blas_type::<T>().posing();
        suite.case(named("zeros"), zeros::<T>).for_blas_type::<T>();
        suite.case(named("small_sizes"), small_sizes::<T>).for_blas_type::<T>();
        suite.case(named("hard_matrices"), hard::<T>).for_blas_type::<T>();
        suite.case(named("batched"), batched::<T>).for_blas_type::<T>().posing();
        suite.case(named("large"), large::<T>).for_blas_type::<T>().gpu().memory(4 << 30);
    });
}

fn reduce<T: Scalar>(
    queue: &Queue,
    a: &HostMatrix<T>,
    layout: Layout,
    options: &BidiagonalOptions,
) -> Result<Reduction> {
    let (a, out) =
        reduce_on_device(queue, Memory::Buffer, std::slice::from_ref(a), layout, options)?;
    Ok(out.read(&a.read()?)?.remove(0))
}

/// Hands `check` the reduction of `a` by each route in each layout, with words that say which.
fn by_every_route<T: Scalar>(
    queue: &Queue,
    a: &HostMatrix<T>,
    check: impl Fn(Reduction, &str),
) -> Result<()> {
    for (route, options) in routes() {
        for layout in LAYOUTS {
            check(reduce(queue, a, layout, &options)?, &format!("{route} route, {layout}"));
        }
    }
    Ok(())
}

#[track_caller]
fn assert_residual<T: Scalar>(reduction: &Reduction, a: &HostMatrix<T>, context: &str) {
    let (m, n) = (a.rows(), a.cols());
    // Rounding errors add like a random walk; each reflector has a few to begin with.
    let tolerance = (16.0 + 4.0 * (m.max(n) as f64).sqrt()) * epsilon::<T>();
    let residual = reduction.residual(a);
    assert!(residual <= tolerance, "{m} x {n}, {context}: {residual:e} > {tolerance:e}");
}

fn examples(queue: &Queue) -> Result<()> {
    by_every_route(
        queue,
        &HostMatrix::from_rows(&[[3f64, 1.0], [4.0, 2.0], [0.0, 2.0]]),
        |r, _| {
            assert_close(&[r.d, r.e].concat(), &[-5.0, -2.039607805437114, -2.2], 1e-15);
            assert_close(&[r.tauq, r.taup].concat(), &[1.6, 1.196116135138184, 0.0, 0.0], 1e-15);
        },
    )?;
    let single = |d: f64, tauq: Complex<f64>, taup: f64| {
        move |r: Reduction, _: &str| {
            assert_close(
                &[r.d[0].into(), r.tauq[0], r.taup[0]],
                &[d.into(), tauq, taup.into()],
                1e-15,
            )
        }
    };
    by_every_route(
        queue,
        &HostMatrix::from_rows(&[[3f64, 4.0]]),
        single(-5.0, Complex::ZERO, 1.6),
    )?;
    by_every_route(queue, &HostMatrix::from_rows(&[[-5f64]]), single(-5.0, Complex::ZERO, 0.0))?;
    let complex = HostMatrix::from_rows(&[[Complex::new(3f64, 4.0)]]);
    by_every_route(queue, &complex, single(-5.0, Complex::new(1.6, 0.8), 0.0))
}

fn extreme_column<T: Scalar>(queue: &Queue) -> Result<()> {
    let single = [1e20, 1e-25, 6e37, 1e-38];
    for s in if epsilon::<T>() > 1e-10 { single } else { [1e200, 1e-200, 3e307, 1e-308] } {
        let a = HostMatrix::from_rows(&[[T::from_f64(3.0 * s)], [T::from_f64(4.0 * s)]]);
        by_every_route(queue, &a, |r, _| {
            let found = [(r.d[0] / s).into(), r.tauq[0], r.a[(1, 0)]];
            assert_close(&found, &[-5.0, 1.6, 0.5], 4.0 * epsilon::<T>());
        })?;
    }
    Ok(())
}

fn subnormal(queue: &Queue) -> Result<()> {
    let unit = f32::from_bits(1);
    by_every_route(queue, &HostMatrix::from_rows(&[[3.0 * unit], [4.0 * unit]]), |r, _| {
        let found = [(r.d[0] / f64::from(unit)).into(), r.tauq[0], r.a[(1, 0)]];
        assert_close(&found, &[-5.0, 1.6, 0.5], 4.0 * epsilon::<f32>());
    })
}

fn zeros<T: Scalar>(queue: &Queue) -> Result<()> {
    by_every_route(queue, &HostMatrix::constant(21, 13, T::from_f64(0.0)), |r, _| {
        assert_close(&[r.d, r.e].concat(), &[0; 25], 0.0);
        assert_close(&[r.a.as_slice(), &r.tauq, &r.taup].concat(), &[0; 23 * 13], 0.0);
    })
}

fn not_finite(queue: &Queue) -> Result<()> {
    let promised = queue.device().info().nan_and_infinity == Some(true);
    for bad in [f32::NAN, f32::INFINITY] {
        let mut a = HostMatrix::<f32>::random(21, 13, 1);
        a[(5, 3)] = bad;
        by_every_route(queue, &a, |r, context| {
            assert!(!promised || r.d.iter().any(|d| !d.is_finite()), "{context}: {bad} was lost");
        })?;
    }
    Ok(())
}

fn matches_the_reference<T: Scalar>(queue: &Queue, memory: Memory) -> Result<()> {
    for (m, n) in [(150, 120), (98, 130)] {
        let a = labrd_matrix::<T>(m, n, 2);
        let expected = reference_gebrd(&a);
        let tolerance = (m * n) as f64 * epsilon::<T>();
        for layout in LAYOUTS {
            let options = BidiagonalOptions::default().crossover(2000);
            let (reduced, out) =
                reduce_on_device(queue, memory, std::slice::from_ref(&a), layout, &options)?;
            let actual = out.read(&reduced.read()?)?.remove(0);
            assert_residual(&actual, &a, "the kind matrix");
            assert_frobenius(actual.a.as_slice(), expected.a.as_slice(), tolerance);
            assert_frobenius(&actual.d, &expected.d, tolerance);
            assert_frobenius(&actual.e, &expected.e, tolerance);
            assert_frobenius(&actual.tauq, &expected.tauq, tolerance);
            assert_frobenius(&actual.taup, &expected.taup, tolerance);
        }
    }
    Ok(())
}

fn small_sizes<T: Scalar>(queue: &Queue) -> Result<()> {
    for (m, n) in (1..=15).flat_map(|size| [(size, size), (size, 16 - size)]) {
        let a = HostMatrix::<T>::random(m, n, 3);
        by_every_route(queue, &a, |r, context| assert_residual(&r, &a, context))?;
    }
    Ok(())
}

fn hard<T: Scalar>(queue: &Queue) -> Result<()> {
    for (name, a) in hard_matrices::<T>(41, 27)? {
        by_every_route(queue, &a, |r, context| {
            assert_residual(&r, &a, &format!("{name}, {context}"))
        })?;
    }
    Ok(())
}

/// The second size has more rows than the resident route holds, so it is copied.
fn batched<T: Scalar>(queue: &Queue) -> Result<()> {
    for (m, n) in [(11, 19), (203, 10)] {
        let members = HostMatrix::<T>::random_batch(m, n, 3, 4);
        for (route, options) in routes() {
            let (a, out) =
                reduce_on_device(queue, Memory::Buffer, &members, Layout::ColumnMajor, &options)?;
            for (reduction, member) in out.read(&a.read()?)?.iter().zip(&members) {
                assert_residual(reduction, member, route);
            }
        }
    }
    Ok(())
}

fn large<T: Scalar>(queue: &Queue) -> Result<()> {
    let default = BidiagonalOptions::default();
    let streamed = default.clone().resident_rows(0);
    for (m, n, options) in [
        (2500, 2100, &default),
        (1100, 4500, &default),
        (20_000, 300, &default),
        (3000, 700, &streamed),
    ] {
        let a = HostMatrix::<T>::random(m, n, 5);
        assert_residual(&reduce(queue, &a, Layout::ColumnMajor, options)?, &a, "random");
    }
    Ok(())
}

fn repeatable_in_any_order(queue: &Queue) -> Result<()> {
    let a = HostMatrix::<f32>::random(301, 150, 6);
    let options = BidiagonalOptions::default();
    let first = reduce(queue, &a, Layout::ColumnMajor, &options)?;
    assert_residual(&first, &a, "random");
    let unordered = queue.device().create_queue(Order::OutOfOrder)?;
    assert!(first == reduce(&unordered, &a, Layout::ColumnMajor, &options)?, "the bits differ");
    Ok(())
}

fn bad_sizes(queue: &Queue) -> Result<()> {
    let mut data = queue.filled(40, 1f32)?;
    let mut out = Bidiagonal::<f32>::new(queue, 5, 4)?;
    let options = BidiagonalOptions::default();
    let batch = MatrixMut::strided(&mut data, 5, 4, Layout::ColumnMajor, 5, 2, 20)?;
    assert_error!(linalg::gebrd(queue, batch, out.as_mut(), &options), Error::InvalidSize(_));
    let a = MatrixMut::new(&mut data, 5, 4, Layout::ColumnMajor)?;
    assert_error!(
        linalg::gebrd(queue, a, out.as_mut(), &options.block_size(0)),
        Error::InvalidSize(_)
    );
    assert_error!(Bidiagonal::<f32>::batched(queue, 5, 4, usize::MAX), Error::OutOfMemory { .. });
    assert_eq!(data.to_vec()?, [1.0; 40]);
    Ok(())
}

fn zero_sizes(queue: &Queue) -> Result<()> {
    let mut data = queue.zeros::<f32>(0)?;
    for (m, n, batch) in [(0, 4, 1), (4, 0, 1), (4, 4, 0)] {
        let mut out = Bidiagonal::batched(queue, m, n, batch)?;
        let a = MatrixMut::strided(&mut data, m, n, Layout::ColumnMajor, 4, batch, 16)?;
        let options = BidiagonalOptions::default();
        assert_eq!(linalg::gebrd_workspace_bytes(queue.device(), a.as_matrix(), &options)?, 0);
        linalg::gebrd(queue, a, out.as_mut(), &options)?.wait()?;
        assert!(out.d.is_empty());
    }
    Ok(())
}
