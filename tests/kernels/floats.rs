//! Float functions against plain Rust, within the table of `docs/semantics.md`.

mod complex;
mod exact;
mod fast_math;

use compat::prelude::*;
use compat::testing::Sample;
use compat::{Aspect, Backend, Complex, DeviceInfo, Queue, Result, bf16, f16};

use crate::common::Suite;

const SEMANTICS: &str = include_str!("../../docs/semantics.md");

pub fn register(suite: &mut Suite) {
    suite.case("floats::basic::f16", basic::<f16>);
    suite.case("floats::basic::bf16", basic::<bf16>);
    suite.case("floats::basic::f32", basic::<f32>);
    suite.case("floats::basic::f64", basic::<f64>).needs(Aspect::Fp64).needs(Aspect::Int64);
    suite.case("floats::elementary::f16", elementary::<f16>);
    suite.case("floats::elementary::f32", elementary::<f32>);
    suite.case("floats::elementary::f64", elementary::<f64>).needs(Aspect::Fp64Transcendentals);
    suite.case("floats::fused_only_on_request", fused_only_on_request);
    suite.case("floats::complex::operators", complex);
    complex::register(suite);
    exact::register(suite);
    fast_math::register(suite);
}

pub fn edges() -> Vec<f64> {
    use std::f64::consts::{E, FRAC_PI_2, PI};
    let ordinary = [0.0, 0.1, 0.25, 0.499_999_97, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, E, FRAC_PI_2, PI];
    let large = [88.5, 89.25, 104.0, 709.5, 65504.0, 8_388_607.5, 1e30, f32::MAX.into(), f64::MAX];
    let small = [1e-5, 1e-30, f32::MIN_POSITIVE.into(), 1e-40, f64::MIN_POSITIVE, 1e-310];
    let all = [&ordinary[..], &large, &small, &[f64::INFINITY]].concat();
    all.into_iter().flat_map(|x| [x, -x]).chain([f64::NAN]).collect()
}

/// Whether the device promises to keep a number of this size in a `T`.
pub fn is_promised<T: Float>(info: &DeviceInfo, x: f64) -> bool {
    let smallest = T::MIN_POSITIVE.min(f32::MIN_POSITIVE.into());
    let (subnormal, special) = (x != 0.0 && x.abs() < smallest, x.is_nan() || x.abs() > T::MAX);
    (!subnormal || info.subnormals == Some(true))
        && (!special || info.nan_and_infinity == Some(true))
}

/// The error that the manual allows: the second cell of the function's row, or the third for `f64`.
fn allowed_ulps<T: Float>(name: &str) -> f64 {
    let table = SEMANTICS.split("## Accuracy").nth(1).expect("the manual has a table of errors");
    let rows = table.lines().filter_map(|line| line.strip_prefix('|'));
    let mut rows = rows.map(|row| row.split('|').collect::<Vec<_>>());
    let row = rows.find(|row| row[0].contains(&format!("`{name}`"))).expect(name);
    let ulps: f64 = row[1 + usize::from(size_of::<T>() == 8)].trim().parse().expect(name);
    if size_of::<T>() == 2 { ulps.min(1.0) } else { ulps }
}

/// How many numbers of type `T` lie from one to the other.
fn ulps_apart<T: Float>(found: f64, expected: f64) -> f64 {
    if found.is_nan() || expected.is_nan() {
        return if found.is_nan() == expected.is_nan() { 0.0 } else { f64::INFINITY };
    }
    let binade =
        f64::from_bits(expected.abs().clamp(T::MIN_POSITIVE, T::MAX).to_bits() >> 52 << 52);
    let finite = |x: f64| x.clamp(-T::MAX, T::MAX);
    let beyond = f64::from(found.is_infinite() != expected.is_infinite());
    (finite(found) - finite(expected)).abs() / (binade * T::EPSILON) + beyond
}

/// All pairs of edge values, and random pairs both near 1 and across the whole range.
fn inputs<T: Float + Sample>() -> Vec<[T; 2]> {
    let edges = edges();
    let mut pairs: Vec<_> =
        edges.iter().flat_map(|&a| edges.iter().map(move |&b| [a, b])).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for octaves in [1.0, 3.0, 7.0, T::MAX.log2()] {
        let mut signed = || 2.0 * random.f64() - 1.0;
        pairs.extend((0..2000).map(|_| [(); 2].map(|()| signed() * (signed() * octaves).exp2())));
    }
    // The error of `powf` is largest for a base near sqrt(2) and a result near an end of the range.
    let mut steep = || [1.35 + 0.1 * random.f64(), T::MAX.log2() * (4.0 * random.f64() - 2.0)];
    pairs.extend((0..1000).map(|_| steep()));
    pairs.into_iter().map(|pair| pair.map(T::from_f64)).collect()
}

fn compare<T: Float + Sample>(
    info: &DeviceInfo,
    name: &str,
    plain: fn(f64, f64) -> f64,
    results: impl Iterator<Item = ([T; 2], T)>,
) -> Option<String> {
    let allowed = allowed_ulps::<T>(name);
    let mut worst = (0.0, String::new());
    for (pair, found) in results {
        let ([a, b], found) = (pair.map(|x| x.widen().re), found.widen().re);
        let exact = plain(a, b);
        let expected = T::from_f64(exact).widen().re;
        let remainder = if name == "rem_euclid" { a % b } else { exact };
        if ![a, b, remainder, exact].into_iter().all(|x| is_promised::<T>(info, x)) {
            continue;
        }
        let signs_matter = info.nan_and_infinity == Some(true) && !matches!(name, "min" | "max");
        let wrong_zero =
            signs_matter && found == 0.0 && exact == 0.0 && found.total_cmp(&exact).is_ne();
        let error = if wrong_zero { f64::INFINITY } else { ulps_apart::<T>(found, expected) };
        if error > allowed && error > worst.0 {
            worst = (
                error,
                format!("{name}({a:e}, {b:e}) is {found:e}, not {expected:e}: {error} ULP"),
            );
        }
    }
    (worst.0 > 0.0).then_some(worst.1)
}

macro_rules! first {
    ($first:expr $(, $other:expr)?) => {
        $first
    };
}

/// Makes a test of expressions in `a` and `b`, which mean the same in a kernel and on plain `f64`.
/// After `=>` comes the reference, where Rust has none or an inaccurate one.
macro_rules! functions {
    ($test:ident, |$a:ident, $b:ident| $($name:literal: $expression:expr $(=> $plain:expr)?,)*) => {
        fn $test<T: Float + Sample>(queue: &Queue) -> Result<()> {
            const PLAIN: &[(&str, fn(f64, f64) -> f64)] = &[$(($name, |$a, $b| {
                _ = $b;
                f64::from(first!($($plain,)? $expression))
            })),*];

            #[kernel]
            fn apply<T: Float>(x: &Global<[T; 2]>, out: &mut Global<[T; PLAIN.len()]>) {
                if global_id() < x.len() {
                    let [$a, $b] = *x[global_id()];
                    out[global_id()] = Val::from([$(($expression).cast::<T>()),*]);
                }
            }

            let x = inputs::<T>();
            let mut out = queue.zeros::<[T; PLAIN.len()]>(x.len())?;
            apply(queue, x.len(), &queue.upload(&x)?, &mut out)?;
            let out = out.to_vec()?;
            let failures = PLAIN.iter().enumerate().filter_map(|(at, &(name, plain))| {
                let results = x.iter().zip(&out).map(|(&pair, row)| (pair, row[at]));
                compare(queue.device().info(), name, plain, results)
            });
            let failures: Vec<String> = failures.collect();
            assert!(failures.is_empty(), "{}", failures.join("\n"));
            Ok(())
        }
    };
}

functions!(basic, |a, b|
    "+": a + b,
    "-": a - b,
    "-": -a,
    "*": a * b,
    "/": a / b,
    "%": a % b,
    "recip": a.recip(),
    "sqrt": a.sqrt(),
    "rsqrt": a.rsqrt() => a.sqrt().recip(),
    "cbrt": a.cbrt(),
    "rem_euclid": a.rem_euclid(b),
    "to_degrees": a.to_degrees(),
    "to_radians": a.to_radians(),
    "hypot": a.hypot(b),
    "abs": a.abs(),
    "min": a.min(b),
    "max": a.max(b),
    "copysign": a.copysign(b),
    "signum": a.signum(),
    "floor": a.floor(),
    "ceil": a.ceil(),
    "trunc": a.trunc(),
    "fract": a.fract(),
    "round": a.round(),
    "round_ties_even": a.round_ties_even(),
    "==": a == b,
    "!=": a != b,
    "<": a < b,
    "<=": a <= b,
    ">": a > b,
    ">=": a >= b,
    "is_nan": a.is_nan(),
    "is_finite": a.is_finite(),
    "is_infinite": a.is_infinite(),
    "is_sign_negative": a.is_sign_negative(),
    "is_sign_positive": a.is_sign_positive(),
);

functions!(elementary, |a, b|
    "exp": a.exp(),
    "exp2": a.exp2(),
    "ln": a.ln(),
    "log2": a.log2(),
    "log10": a.log10(),
    "powf": a.powf(b),
    "sin": a.sin(),
    "cos": a.cos(),
    "tan": a.tan(),
    "asin": a.asin(),
    "acos": a.acos(),
    "atan": a.atan(),
    "atan2": a.atan2(b),
    "sinh": a.sinh(),
    "cosh": a.cosh(),
    "tanh": a.tanh(),
    "sin_cos": a.sin_cos().0,
    "sin_cos": a.sin_cos().1,
    "exp_m1": a.exp_m1(),
    "ln_1p": a.ln_1p(),
    "log": a.log(b),
    "asinh": a.asinh() => libm::asinh(a),
    "acosh": a.acosh() => if a < 1.0 { f64::NAN } else { libm::acosh(a) },
    "atanh": a.atanh() => libm::atanh(a),
    "erf": a.erf() => libm::erf(a),
    "erfc": a.erfc() => libm::erfc(a),
);

#[kernel]
fn roundings(a: Val<f32>, b: Val<f32>, c: Val<f32>, large: Val<f32>, out: &mut Global<f32>) {
    out[0] = a * b + c;
    out[1] = (large + a) - large;
    out[2] = b.mul_add(b, c);
    out[3] = large.powi(-2) + a.clamp(-1.0, 0.0);
}

fn fused_only_on_request(queue: &Queue) -> Result<()> {
    let (a, c) = (1.0 + 2f32.powi(-12), -1.0 - 2f32.powi(-11));
    let mut out = queue.zeros::<f32>(4)?;
    roundings(queue, NdRange::new(1, 1), a, a, c, 2f32.powi(30), &mut out)?;
    let [apart, absorbed, fused, power] = out.to_vec()?[..] else { unreachable!() };
    assert_eq!(power, 2f32.powi(-60));
    let info = queue.device().info();
    let by_wgpu = info.backend == Backend::Wgpu;
    assert!(fused == 2f32.powi(-24) || by_wgpu && fused == 0.0, "{fused:e}");
    if !by_wgpu || info.nan_and_infinity == Some(true) {
        assert_eq!([apart, absorbed], [0.0; 2]);
    }
    Ok(())
}

#[kernel]
fn complex_operations(z: Val<[Complex<f32>; 3]>, out: &mut Global<[Complex<f32>; 7]>) {
    let [a, b, huge] = *z;
    let sizes = Val::<Complex<f32>>::from_parts(a.norm_sqr(), huge.norm());
    let tests = Val::<Complex<f32>>::from_parts((a == b) as f32, (a != a.conj()) as f32);
    out[0] = Val::from([
        a * b,
        a / b,
        a.mul_add(b, -a),
        a.scale(2.0) - b,
        huge / huge.conj(),
        sizes,
        tests,
    ]);
}

fn complex(queue: &Queue) -> Result<()> {
    let (a, b) = (Complex::new(3.0f32, 4.0), Complex::new(1.0, -2.0));
    let mut out = queue.zeros::<[Complex<f32>; 7]>(1)?;
    complex_operations(queue, NdRange::new(1, 1), [a, b, a * 1e30], &mut out)?;
    let expected =
        [a * b, a / b, a * b - a, a * 2.0 - b, a / a.conj(), Complex::new(25.0, 5e30), Complex::I];
    for (found, expected) in out.get(0)?.into_iter().zip(expected) {
        assert!((found - expected).norm() <= 4.0 * f32::EPSILON * expected.norm(), "{found}");
    }
    Ok(())
}
