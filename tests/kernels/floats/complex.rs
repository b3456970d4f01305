//! Complex division and functions, across the whole range.

use compat::prelude::*;
use compat::testing::Sample;
use compat::{Aspect, Complex, Queue, Result, f16};

use super::{inputs, is_promised, ulps_apart};
use crate::common::Suite;

pub fn register(suite: &mut Suite) {
    suite.case("floats::complex::functions::f16", functions::<f16>);
    suite.case("floats::complex::functions::f32", functions::<f32>);
    suite.case("floats::complex::hard_quotients", hard_quotients).needs(Aspect::Fp64);
    suite
        .case("floats::complex::special_values", special_values)
        .only_if(|device| device.info().nan_and_infinity == Some(true), "needs IEEE NaN");
}

const NAMES: [&str; 5] = ["/", "sqrt", "exp", "ln", "arg"];

#[kernel]
fn apply<T: Float>(x: &Global<[Complex<T>; 2]>, out: &mut Global<[Complex<T>; 5]>) {
    if global_id() < x.len() {
        let [a, b] = *x[global_id()];
        out[global_id()] = Val::from([a / b, a.sqrt(), a.exp(), a.ln(), a.arg().convert()]);
    }
}

fn run<T: Float>(queue: &Queue, x: &[[Complex<T>; 2]]) -> Result<Vec<[Complex<T>; 5]>> {
    let mut out = queue.zeros::<[Complex<T>; 5]>(x.len())?;
    apply(queue, x.len(), &queue.upload(x)?, &mut out)?;
    out.to_vec()
}

/// Against `Complex<f64>`, in which no step overflows.
fn functions<T: Float + Sample>(queue: &Queue) -> Result<()> {
    let info = queue.device().info();
    let widen = |z: Complex<T>| Complex::new(z.re.widen().re, z.im.widen().re);
    let fits =
        |z: Complex<f64>| [z.re, z.im].map(|x| x.abs() <= T::MAX && is_promised::<T>(info, x));
    let numbers = inputs::<T>().into_iter().map(|[re, im]| Complex::new(re, im));
    let numbers: Vec<_> = numbers.filter(|&z| fits(widen(z)) == [true; 2]).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut near = |at: usize| numbers[(at + random.usize(..500)) % numbers.len()];
    let x: Vec<_> = numbers.iter().enumerate().map(|(at, &z)| [z, near(at)]).collect();
    let flushed = if info.subnormals == Some(true) { 0.0 } else { f64::from(f32::MIN_POSITIVE) };
    let ulps = if size_of::<T>() == 2 { 1.0 } else { 8.0 };
    for (pair, results) in x.iter().zip(run(queue, &x)?) {
        let [a, b] = pair.map(widen);
        let expected = [a / b, a.sqrt(), a.exp(), a.ln(), a.arg().into()];
        for ((name, found), exact) in NAMES.into_iter().zip(results.map(widen)).zip(expected) {
            let allowed =
                ulps * <T as Float>::EPSILON * exact.norm().max(T::MIN_POSITIVE) + 2.0 * flushed;
            let is_right = fits(exact) != [true; 2] || (found - exact).norm() <= allowed;
            assert!(is_right, "{name} of {a:e} and {b:e} is {found:e}, not {exact:e}");
        }
    }
    Ok(())
}

/// The values that C's `csqrt`, `cexp` and `clog` give at zeros and infinities.
fn special_values(queue: &Queue) -> Result<()> {
    use std::f32::consts::{FRAC_PI_2, PI};
    let (inf, nan) = (f32::INFINITY, f32::NAN);
    let cases = [
        ("sqrt", [-4.0, 0.0], [0.0, 2.0]),
        ("sqrt", [-4.0, -0.0], [0.0, -2.0]),
        ("sqrt", [-0.0, -0.0], [0.0, -0.0]),
        ("sqrt", [nan, -inf], [inf, -inf]),
        ("sqrt", [-inf, 1.0], [0.0, inf]),
        ("sqrt", [inf, 1.0], [inf, 0.0]),
        ("sqrt", [nan, 1.0], [nan, nan]),
        ("exp", [0.0, -0.0], [1.0, -0.0]),
        ("exp", [inf, 0.0], [inf, 0.0]),
        ("exp", [inf, 2.0], [-inf, inf]),
        ("exp", [-inf, inf], [0.0, 0.0]),
        ("exp", [inf, nan], [inf, nan]),
        ("exp", [1.0, inf], [nan, nan]),
        ("exp", [nan, 0.0], [nan, 0.0]),
        ("ln", [1.0, 0.0], [0.0, 0.0]),
        ("ln", [-0.0, -0.0], [-inf, -PI]),
        ("ln", [1.0, inf], [inf, FRAC_PI_2]),
        ("ln", [nan, inf], [inf, nan]),
        ("ln", [nan, 1.0], [nan, nan]),
    ];
    let x = cases.map(|(_, [re, im], _)| [Complex::new(re, im); 2]);
    for ((name, z, expected), results) in cases.into_iter().zip(run(queue, &x)?) {
        let found = results[NAMES.iter().position(|&other| other == name).expect(name)];
        assert_eq!(format!("{:?}", [found.re, found.im]), format!("{expected:?}"), "{name}{z:?}");
    }
    Ok(())
}

#[kernel]
fn divide(x: &Global<[Complex<f64>; 2]>, out: &mut Global<Complex<f64>>) {
    if global_id() < x.len() {
        let [a, b] = *x[global_id()];
        out[global_id()] = a / b;
    }
}

/// Quotients from Baudin and Smith, in which each part must be right however small.
fn hard_quotients(queue: &Queue) -> Result<()> {
    let two = |n: i32| libm::ldexp(1.0, n);
    let cases = [
        [[two(1023), two(1023)], [1.0, 1.0], [two(1023), 0.0]],
        [[two(1020), 0.0], [two(1023), two(1023)], [0.0625, -0.0625]],
        [[1.0, 1.0], [two(-1022), two(-1022)], [two(1022), 0.0]],
        [[two(1023), two(-1022)], [two(677), two(-677)], [two(346), -two(-1008)]],
        [[two(1020), two(-844)], [two(656), two(-780)], [two(364), -two(-1072)]],
        [[two(-71), two(1021)], [two(1001), two(-323)], [two(-1072), two(20)]],
        [[two(-622), two(-1000)], [two(-343), two(-798)], [two(-279), two(-657)]],
        [[two(-900), 0.0], [two(-500), two(-1000)], [two(-400), -two(-900)]],
    ]
    .map(|case| case.map(|[re, im]| Complex::new(re, im)));
    let mut out = queue.zeros::<Complex<f64>>(cases.len())?;
    divide(queue, cases.len(), &queue.upload(&cases.map(|[a, b, _]| [a, b]))?, &mut out)?;
    for ([a, b, exact], found) in cases.into_iter().zip(out.to_vec()?) {
        for (found, exact) in [(found.re, exact.re), (found.im, exact.im)] {
            let is_right = !is_promised::<f64>(queue.device().info(), exact)
                || ulps_apart::<f64>(found, exact) <= 2.0;
            assert!(is_right, "a part of {a:e} / {b:e} is {found:e}, not {exact:e}");
        }
    }
    Ok(())
}
