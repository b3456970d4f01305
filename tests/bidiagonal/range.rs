//! Each routine across the whole exponent range. One input is scaled by every few powers of two, and
//! the result, scaled back, is held against a reference for the input as it was.

use compat::linalg::{self, BidiagonalOptions, Side, Unitary};
use compat::testing::*;
use compat::{Complex, Layout, Matrix, Queue, Result};

use crate::common::Suite;
use crate::support::*;

type Wide = Complex<f64>;

pub fn register(suite: &mut Suite) {
    for_each_type!(|T, name| {
        suite
            .case(format!("range::singular_values::{name}"), singular_values::<T>)
            .for_blas_type::<T>();
        suite
            .case(format!("range::gebrd_and_unitary::{name}"), gebrd_and_unitary::<T>)
            .for_blas_type::<T>();
        suite.case(format!("range::labrd::{name}"), labrd::<T>).for_blas_type::<T>();
        suite.case(format!("range::products::{name}"), products::<T>).for_blas_type::<T>();
    });
    suite.case("range::both_ends", both_ends).posing();
    suite.case("range::small_values_of_a_bidiagonal", small_values_of_a_bidiagonal).posing();
}

/// Powers of two, from that which leaves `least` just normal to that which leaves `most` just finite.
fn factors<T: Scalar>(least: f64, most: f64) -> Vec<f64> {
    let (top, step) = if size_of::<T::Real>() == 4 { (128, 11) } else { (1024, 97) };
    let (low, high) = (2 - top - least.log2().floor() as i32, top - 1 - most.log2().floor() as i32);
    let exponents = (low..high).step_by(step).chain([low + 1, low + 4, high - 4, high - 1, high]);
    exponents.map(|exponent| 2f64.powi(exponent)).collect()
}

/// Every part of every entry is at least 1 and below 2, so scaling it is exact.
fn input<T: Scalar>(m: usize, n: usize) -> HostMatrix<T> {
    let away = |x: f64| x.signum() + x % 1.0;
    HostMatrix::<T>::random(m, n, 5)
        .map(|x| T::narrow(Wide::new(away(x.widen().re), away(x.widen().im))))
}

fn unscaled<T: Sample>(values: &[T], factor: f64) -> Vec<Wide> {
    values.iter().map(|x| x.widen().unscale(factor)).collect()
}

fn values_of<T: Scalar>(
    queue: &Queue,
    a: &HostMatrix<T>,
    options: &BidiagonalOptions,
) -> Result<Vec<T::Real>> {
    let mut values = queue.zeros(a.rows().min(a.cols()))?;
    linalg::singular_values(
        queue,
        Placed::single(queue, a, Layout::ColumnMajor)?.matrix()?,
        &mut values,
        options,
    )?;
    values.to_vec()
}

fn hadamard<T: Sample>(n: usize, entry: f64) -> HostMatrix<T> {
    HostMatrix::from_fn(n, n, |i, j| {
        T::from_f64(if (i & j).count_ones() % 2 == 0 { entry } else { -entry })
    })
}

fn singular_values<T: Scalar>(queue: &Queue) -> Result<()> {
    for a in [input::<T>(21, 13), hadamard(16, 1.25)] {
        let expected = reference_singular_values(&a);
        for (factor, (_, options)) in
            factors::<T>(1.0, expected[0]).into_iter().zip(routes().iter().cycle())
        {
            let values = unscaled(&values_of(queue, &scaled(&a, |_, _| factor), options)?, factor);
            let error = max_error(&values, &expected);
            assert!(
                error <= 21.0 * epsilon::<T>() * expected[0],
                "{factor:e}, {options:?}: {error:e}"
            );
        }
    }
    Ok(())
}

/// A device that flushes subnormal numbers loses this much of a result that was scaled by `factor`.
fn underflow<T: Scalar>(queue: &Queue, factor: f64) -> f64 {
    let least =
        if size_of::<T::Real>() == 4 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
    if queue.device().info().subnormals == Some(true) { 0.0 } else { least / factor }
}

fn gebrd_and_unitary<T: Scalar>(queue: &Queue) -> Result<()> {
    let (a, tolerance) = (input::<T>(13, 21), 21.0 * epsilon::<T>());
    let norm = reference_singular_values(&a)[0];
    for (factor, (_, options)) in factors::<T>(1.0, norm).into_iter().zip(routes().iter().cycle()) {
        let members = [scaled(&a, |_, _| factor), a.clone()];
        let (mut reduced, out) =
            reduce_on_device(queue, Memory::Buffer, &members, Layout::RowMajor, options)?;
        let [mut first, second]: [_; 2] = out.read(&reduced.read()?)?.try_into().unwrap();
        assert_eq!((first.a[(5, 5)].re, first.a[(6, 5)].re), (first.d[5], first.e[5]));
        first.d.iter_mut().chain(&mut first.e).for_each(|entry| *entry /= factor);
        let slack = underflow::<T>(queue, factor);
        assert!(first.residual(&a) <= tolerance + slack, "{factor:e}, {options:?}");
        assert!(second.residual(&a) <= tolerance, "{factor:e}, {options:?}");

        // A reflection can double a column on the way, and a block of them more.
        let factor = if factor > 1.0 { factor / 16.0 } else { factor };
        let tauq = queue.upload(&out.taus[0].to_vec()?)?;
        let mut c = Placed::single(queue, &scaled(&a, |_, _| factor), Layout::ColumnMajor)?;
        let q = Unitary::q(Matrix::from(reduced.matrix()?).member(0)?, &tauq)?;
        for unitary in [q, q.adjoint()] {
            linalg::apply_unitary(queue, Side::Left, unitary, c.matrix()?, options)?;
        }
        let error = frobenius_error(&unscaled(c.read()?[0].as_slice(), factor), a.as_slice());
        assert!(error <= tolerance + 13.0 * slack, "{factor:e}, {options:?}: {error:e}");
    }
    Ok(())
}

fn labrd<T: Scalar>(queue: &Queue) -> Result<()> {
    for [m, n, nb] in [[19, 14, 4], [5, 9, 5]] {
        let a = input::<T>(m, n);
        let (expected, norm) = (reference_labrd(&a, nb)?, reference_singular_values(&a)[0]);
        for (factor, (_, options)) in
            factors::<T>(1.0, 4.0 * norm).into_iter().zip(routes().iter().cycle())
        {
            let place = |a: &HostMatrix<T>| Placed::single(queue, a, Layout::ColumnMajor);
            let (mut on_device, mut out) = (
                place(&scaled(&a, |_, _| factor))?,
                Vectors::new(queue, Memory::Buffer, nb, nb.min(m.min(n) - 1))?,
            );
            let (mut x, mut y) = (place(&a.block(0..m, 0..nb))?, place(&a.t().block(0..n, 0..nb))?);
            linalg::labrd(
                queue,
                on_device.matrix()?,
                nb,
                out.as_mut(),
                x.matrix()?,
                y.matrix()?,
                options,
            )?;

            let mut reduction = out.read(&on_device.read()?)?.remove(0);
            reduction.d.iter_mut().chain(&mut reduction.e).for_each(|entry| *entry /= factor);
            let grows = |i: usize, j: usize| i.min(j) >= nb || (i == j && i + 1 == m.min(n));
            reduction.a = HostMatrix::from_fn(m, n, |i, j| {
                reduction.a[(i, j)].unscale(if grows(i, j) { factor } else { 1.0 })
            });
            assert_close(
                reduction.a.block(nb..m, nb..n).as_slice(),
                a.block(nb..m, nb..n).as_slice(),
                0.0,
            );
            let [x, y] = [x.read()?, y.read()?]
                .map(|read| read[0].map(|entry| entry.widen().unscale(factor)));
            let error = Panel::new(reduction, &x, &y).error(&expected);
            let tolerance = (nb * m.max(n)) as f64 * epsilon::<T>() + underflow::<T>(queue, factor);
            assert!(error <= tolerance, "{m} x {n}, {factor:e}, {options:?}: {error:e}");
        }
    }
    Ok(())
}

/// GEMM, GEMV and DOT, whose sums reach at most 8 times their length.
fn products<T: Scalar>(queue: &Queue) -> Result<()> {
    const N: usize = 32;
    let (a, one, zero) = (input::<T>(N, N), T::from_f64(1.0), T::default());
    let (expected, plain) = (product(&a.adjoint(), &a)?, queue.upload(a.as_slice())?);
    for factor in factors::<T>(1.0, 8.0 * N as f64) {
        let (scaled, mut out) =
            (queue.upload(scaled(&a, |_, _| factor).as_slice())?, queue.zeros::<T>(N * N)?);
        let check = |out: &compat::Buffer<T>, len: usize| {
            let error =
                max_error(&unscaled(&out.to_vec()?[..len], factor), &expected.as_slice()[..len]);
            assert!(
                error <= 4.0 * N as f64 * (8.0 * epsilon::<T>() + underflow::<T>(queue, factor)),
                "{len}, {factor:e}: {error:e}"
            );
            Result::<()>::Ok(())
        };
        let [left, right] =
            [&scaled, &plain].map(|data| Matrix::new(data, N, N, Layout::ColumnMajor));
        let left = left?.adjoint();
        linalg::dot(queue, &scaled.view(..N)?, &plain.view(..N)?, &mut out.view_mut(..1)?)?;
        check(&out, 1)?;
        linalg::gemv(queue, one, left, &plain.view(..N)?, zero, &mut out.view_mut(..N)?)?;
        check(&out, N)?;
        linalg::gemm(
            queue,
            one,
            left,
            right?,
            zero,
            compat::MatrixMut::new(&mut out, N, N, Layout::ColumnMajor)?,
        )?;
        check(&out, N * N)?;
    }
    Ok(())
}

fn both_ends(queue: &Queue) -> Result<()> {
    let options = &BidiagonalOptions::default();
    let huge = values_of(queue, &HostMatrix::constant(2, 2, 1.5e38f32), options)?;
    assert_close(&unscaled(&huge, 3e38), &[1, 0], 4.0 * epsilon::<f32>());
    let tiny = values_of::<f32>(queue, &hadamard(128, 2e-37 / 128f64.sqrt()), options)?;
    assert_close(&unscaled(&tiny, 2e-37), &[1; 128], 128.0 * epsilon::<f32>());
    let spread = HostMatrix::from_rows(&[[1e30f32, 0.0], [0.0, 1e-30]]);
    assert_eq!(values_of(queue, &spread, options)?, [1e30, 1e-30]);
    Ok(())
}

/// The same routine in double precision is nowhere near the end of its range.
fn small_values_of_a_bidiagonal(queue: &Queue) -> Result<()> {
    let (host, options) =
        (compat::Device::posing_host(32, false)?.default_queue()?, &BidiagonalOptions::default());
    for glue in [1e-3f32, 1e-8, 1e-11, 3e-12] {
        let a = HostMatrix::from_fn(12, 12, |i, j| match j.wrapping_sub(i) {
            0 if i % 4 == 1 => glue * (1.0 + i as f32 / 7.0),
            0 | 1 => 1.0 + (i + j) as f32 / 30.0,
            _ => 0.0,
        });
        let expected = values_of(&host, &a.map(f64::from), options)?;
        let ratios: Vec<_> = values_of(queue, &a, options)?
            .into_iter()
            .zip(expected)
            .map(|(x, y)| f64::from(x) / y)
            .collect();
        assert_close(&ratios, &[1; 12], 12.0 * epsilon::<f32>());
    }
    Ok(())
}
