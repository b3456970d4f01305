//! Results that a type holds exactly are exact, whatever the error of their function elsewhere.

use compat::prelude::*;
use compat::testing::Sample;
use compat::{Aspect, Complex, Error, Queue, Result, bf16, f16};

use super::is_promised;
use crate::common::Suite;

pub fn register(suite: &mut Suite) {
    suite.case("floats::exact::roots::f32", roots::<f32>);
    suite.case("floats::exact::roots::f64", roots::<f64>).needs(Aspect::Fp64).needs(Aspect::Int64);
    suite.case("floats::exact::powers::f32", powers::<f32>);
    suite.case("floats::exact::powers::f64", powers::<f64>).needs(Aspect::Fp64Transcendentals);
    suite.case("floats::exact::integer_powers::f16", integer_powers::<f16>);
    suite.case("floats::exact::integer_powers::bf16", integer_powers::<bf16>);
    suite.case("floats::exact::integer_powers::f32", integer_powers::<f32>);
    suite.case("floats::exact::long_remainders", long_remainders).needs(Aspect::Fp64);
    suite
        .case("floats::exact::constant_operands", constant_operands)
        .only_if(|device| device.info().nan_and_infinity == Some(true), "needs IEEE NaN");
}

/// A function's place in a kernel's results, its operands, and its exact result.
type Case = (usize, [f64; 2], f64);

type Launcher<T, const N: usize> =
    fn(&Queue, usize, &Buffer<[T; 2]>, &mut Buffer<[T; N]>) -> Result<()>;

/// Checks the cases whose numbers are all of type `T`.
fn check<T: Float + Sample, const N: usize>(
    queue: &Queue,
    names: [&str; N],
    mut cases: Vec<Case>,
    launch: Launcher<T, N>,
) -> Result<()> {
    let info = queue.device().info();
    let fits =
        |x: f64| x.is_finite() && T::from_f64(x).widen().re == x && is_promised::<T>(info, x);
    cases.retain(|&(_, [a, b], result)| [a, b, result].into_iter().all(fits));
    let x: Vec<[T; 2]> = cases.iter().map(|case| case.1.map(T::from_f64)).collect();
    let mut out = queue.zeros::<[T; N]>(x.len())?;
    launch(queue, x.len(), &queue.upload(&x)?, &mut out)?;
    let out = out.to_vec()?;
    let mut failures = Vec::new();
    for (at, name) in names.into_iter().enumerate() {
        let own: Vec<_> = cases.iter().zip(&out).filter(|(case, _)| case.0 == at).collect();
        assert!(own.len() >= 10, "{name} has too few cases");
        let wrong: Vec<_> = own.iter().filter(|(case, row)| row[at].widen().re != case.2).collect();
        if let Some(((_, [a, b], exact), row)) = wrong.first() {
            let (found, count) = (row[at].widen().re, wrong.len());
            failures
                .push(format!("{name}({a:e}, {b:e}) is {found:e}, not {exact:e} ({count} such)"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

#[kernel]
fn take_roots<T: Float>(x: &Global<[T; 2]>, out: &mut Global<[T; 5]>) {
    if global_id() < x.len() {
        let [a, b] = *x[global_id()];
        out[global_id()] = Val::from([a / b, a.sqrt(), a.cbrt(), a.div_euclid(b), a.hypot(b)]);
    }
}

fn roots<T: Float + Sample>(queue: &Queue) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    // A number with so few digits, and so small an exponent, that its `n`th power is exact.
    let mut root = |n: u32| {
        let digits = random.u32(1..=T::MANTISSA_DIGITS / n);
        let octaves = T::MAX.log2() as i32 / n as i32 - 1;
        let fraction = random.u64(1 << (digits - 1)..1 << digits) as f64 / f64::from(1 << digits);
        libm::ldexp(fraction, random.i32(-octaves..=octaves))
    };
    let mut cases = Vec::new();
    for _ in 0..10_000 {
        let (a, b, c) = (root(2), -root(2), root(3));
        cases.extend([(0, [a * b, b], a), (1, [a * a, 1.0], a), (2, [c * c * c, 1.0], c)]);
        let far = libm::ldexp(a, libm::ilogb(a));
        // Outside the normal range, even the `f64` product is rounded.
        cases.extend((far * b).is_normal().then_some((0, [far * b, b], far)));
    }
    // Euclid's triples, across the range.
    for (m, n) in (2..45).flat_map(|m| (1..m).map(move |n| (m, n))) {
        let octaves = T::MAX.log2() as i32;
        let shift = random.i32(-octaves..octaves);
        let sides = [m * m - n * n, 2 * m * n, m * m + n * n];
        let [a, b, c] = sides.map(|side| libm::ldexp(side.into(), shift));
        cases.push((4, [a, b], c));
    }
    let divisors = (1..40).flat_map(|n| [f64::from(n), f64::from(-n)]);
    for (a, b) in divisors.flat_map(|b| (-80..80).map(move |a| (f64::from(a), b))) {
        cases.push((3, [a, b], a.div_euclid(b)));
    }
    check::<T, _>(
        queue,
        ["/", "sqrt", "cbrt", "div_euclid", "hypot"],
        cases,
        |queue, len, x, out| take_roots(queue, len, x, out).map(drop),
    )
}

#[kernel]
fn take_powers<T: Float>(x: &Global<[T; 2]>, out: &mut Global<[T; 4]>) {
    if global_id() < x.len() {
        let [a, b] = *x[global_id()];
        out[global_id()] = Val::from([a.exp2(), a.log2(), a.log10(), a.powf(b)]);
    }
}

fn powers<T: Float + Sample>(queue: &Queue) -> Result<()> {
    let mut cases = Vec::new();
    for n in -1074..1024 {
        let (power, n) = (libm::ldexp(1.0, n), f64::from(n));
        cases.extend([(0, [n, 0.0], power), (1, [power, 0.0], n), (3, [0.5, -n], power)]);
    }
    cases.extend((0..=22).map(|n| (2, [10u128.pow(n) as f64, 0.0], f64::from(n))));

    let mut random = fastrand::Rng::with_seed(1);
    let large = (0..3000).map(|n| random.u64(2..1 << (T::MANTISSA_DIGITS / (n % 3 + 1))));
    for base in (2..500).chain(large.collect::<Vec<_>>()) {
        let powers = (1..).map_while(|n| Some((n, base.checked_pow(n)?)));
        for (n, power) in powers.take_while(|&(_, power)| power < 1 << T::MANTISSA_DIGITS) {
            let octaves = (T::MAX.log2() as i32 - T::MANTISSA_DIGITS as i32) / n as i32;
            let shift = if random.bool() { 0 } else { random.i32(-octaves..=octaves) };
            let base = libm::ldexp(base as f64, shift);
            let (power, sign) =
                (libm::ldexp(power as f64, shift * n as i32), (-1f64).powi(n as i32));
            cases.extend([(3, [base, n.into()], power), (3, [-base, n.into()], sign * power)]);
            if n.is_power_of_two() {
                cases.push((3, [power, 1.0 / f64::from(n)], base));
            }
        }
    }
    check::<T, _>(queue, ["exp2", "log2", "log10", "powf"], cases, |queue, len, x, out| {
        take_powers(queue, len, x, out).map(drop)
    })
}

#[kernel]
fn take_integer_powers<T: Float>(x: &Global<[T; 2]>, out: &mut Global<[T; 4]>) {
    if global_id() < x.len() {
        let [a, b] = *x[global_id()];
        let square = Val::<Complex<T>>::from_parts(a, b).powi(-2);
        out[global_id()] = Val::from([a.powi(b.cast::<i32>()), a.powi(-2), a.powi(5), square.im]);
    }
}

/// A 16-bit result is the rounded `f32` one, though a step on the way may not fit in 16 bits.
fn integer_powers<T: Float + Sample>(queue: &Queue) -> Result<()> {
    let rounded = |x: f64| T::from_f64(x).widen().re;
    let mut cases = Vec::new();
    for n in -11..12 {
        let a = 2f64.powi(n);
        cases.extend((-9..10).map(|exponent| (0, [-a, exponent.into()], (-a).powi(exponent))));
        cases.extend([(1, [a, 0.0], a.powi(-2)), (3, [a, a], -0.5 / (a * a))]);
    }
    for a in (-27..28).map(|n| f64::from(n) / 8.0) {
        cases.extend((0..6).map(|n| (0, [a, n.into()], rounded(a.powi(n)))));
        cases.push((2, [a, 0.0], rounded(a.powi(5))));
    }
    let names = ["powi", "powi(-2)", "powi(5)", "complex powi(-2)"];
    check::<T, _>(queue, names, cases, |queue, len, x, out| {
        take_integer_powers(queue, len, x, out).map(drop)
    })
}

crate::twins! {
    fn with_constants(x: V<f32>, y: V<f32>) -> [V<f32>; 10] {
        [x * 0.0, 0.0 * x, x - y, x + 0.0, 0.0 + x, 0.0 - x, 0.0 / x, x / 0.0, x / y, x * -0.0]
    }
}

#[kernel]
fn apply_constants(x: &Global<f32>, out: &mut Global<[f32; 10]>) {
    if global_id() < x.len() {
        let x = x[global_id()];
        out[global_id()] = Val::from(traced::with_constants(x, x));
    }
}

fn constant_operands(queue: &Queue) -> Result<()> {
    let x = [0.0, -0.0, 1.5, -1.5, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
    let mut out = queue.zeros::<[f32; 10]>(x.len())?;
    apply_constants(queue, x.len(), &queue.upload(&x)?, &mut out)?;
    for (x, found) in x.into_iter().zip(out.to_vec()?) {
        assert_eq!(format!("{found:?}"), format!("{:?}", plain::with_constants(x, x)), "of {x:?}");
    }
    Ok(())
}

const REMAINDERS: usize = 18;

#[kernel]
fn take_remainders(turns: Val<u32>, x: &Global<f64>, out: &mut Global<f64>) {
    for _ in 0..turns {
        out[0] += 1.0;
    }
    #[unroll]
    for at in 1..REMAINDERS + 1 {
        out[at] = x[0] % x[at];
    }
}

/// A remainder may be a loop, which a device with a limit on iterations must not cut unseen.
fn long_remainders(queue: &Queue) -> Result<()> {
    let divisors = (1..=REMAINDERS).map(|n| n as f64 * 1e-280);
    let x: Vec<f64> = [1e308].into_iter().chain(divisors).collect();
    let expected: Vec<f64> = x[1..].iter().map(|divisor| x[0] % divisor).collect();
    let limit = queue.device().info().max_loop_iterations;
    for turns in [0, limit.map_or(1, |limit| limit as u32 - 1000)] {
        let mut out = queue.zeros::<f64>(x.len())?;
        take_remainders(queue, NdRange::new(1, 1), turns, &queue.upload(&x)?, &mut out)?;
        match out.to_vec() {
            Err(Error::KernelFault { .. }) if turns > 1 => {}
            found => assert_eq!(found?[1..], expected),
        }
    }
    Ok(())
}
