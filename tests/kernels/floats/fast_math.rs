//! The functions of a fast-math kernel, within the table of `docs/semantics.md`.

use compat::prelude::*;
use compat::{Aspect, Queue, Result};

use super::{SEMANTICS, allowed_ulps, ulps_apart};
use crate::common::Suite;

pub fn register(suite: &mut Suite) {
    suite.case("floats::fast_math::f32", single);
    suite.case("floats::fast_math::f64", double).needs(Aspect::Fp64);
}

/// The error that the manual allows a result.
fn allowed_error(name: &str, exact: f64) -> f64 {
    let table = SEMANTICS.split("### Fast math").nth(1).expect("the manual has a table of errors");
    let mut rows = table.lines().filter(|line| line.starts_with('|'));
    let row = rows.find(|row| row.contains(&format!("`{name}`"))).expect(name);
    let bound = row.split('|').nth(3).and_then(|cell| cell.trim().strip_prefix("2^")).expect(name);
    let (power, kind) = bound.split_once(", ").expect(name);
    let size = if kind == "relative" { exact.abs() } else { exact.abs().max(1.0) };
    size * 2f64.powi(power.parse().expect(name))
}

/// Lists each function with the range of `a`, as a kernel writes it and then on plain `f64`.
macro_rules! functions {
    (|$a:ident, $b:ident| $($name:literal, $range:expr, $traced:expr => $plain:expr;)*) => {
        type Function = (&'static str, std::ops::Range<f64>, fn(f64, f64) -> f64);
        const FUNCTIONS: &[Function] = &[$(($name, $range, |$a, $b| {
            _ = $b;
            $plain
        })),*];
        const COUNT: usize = FUNCTIONS.len();

        #[kernel(fast_math)]
        fn apply(x: &Global<[[f32; 2]; COUNT]>, out: &mut Global<[f32; COUNT]>) {
            if global_id() < x.len() {
                out[global_id()] = apply_each(x[global_id()]);
            }
        }

        fn apply_each(operands: Val<[[f32; 2]; COUNT]>) -> Val<[f32; COUNT]> {
            let mut operands = (*operands).into_iter();
            Val::from([$({
                let [$a, $b] = *operands.next().expect("each function has its operands");
                _ = $b;
                $traced
            }),*])
        }
    };
}

functions!(|a, b|
    "/", -1e6..1e6, a / b => a / b;
    "recip", -1e6..1e6, a.recip() => a.recip();
    "sqrt", 0.0..1e6, a.sqrt() => a.sqrt();
    "rsqrt", 0.0..1e6, a.rsqrt() => a.sqrt().recip();
    "cbrt", -1e6..1e6, a.cbrt() => a.cbrt();
    "exp", -16.0..16.0, a.exp() => a.exp();
    "exp2", -16.0..16.0, a.exp2() => a.exp2();
    "ln", 0.0..8.0, a.ln() => a.ln();
    "log2", 0.0..8.0, a.log2() => a.log2();
    "log10", 0.0..1e6, a.log10() => a.log10();
    "powf", 0.0625..16.0, a.powf(b) => a.powf(b);
    "powf", -16.0..-0.0625, a.powf(b.trunc()) => a.powf(b.trunc());
    "sin", -3.125..3.125, a.sin() => a.sin();
    "cos", -3.125..3.125, a.cos() => a.cos();
    "tan", -1.0..1.0, a.tan() => a.tan();
    "tanh", -4.0..4.0, a.tanh() => a.tanh();
    "tanh", -200.0..200.0, a.tanh() => a.tanh();
    "erf", -6.0..6.0, a.erf() => libm::erf(a);
    "erfc", -4.0..4.0, a.erfc() => libm::erfc(a);
);

fn single(queue: &Queue) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut within = |start: f64, end: f64| (start + (end - start) * random.f64()) as f32;
    let mut operands =
        |at: usize| [within(FUNCTIONS[at].1.start, FUNCTIONS[at].1.end), within(-4.0, 4.0)];
    let x: Vec<[[f32; 2]; COUNT]> = (0..2000).map(|_| std::array::from_fn(&mut operands)).collect();
    let mut out = queue.zeros::<[f32; COUNT]>(x.len())?;
    apply(queue, x.len(), &queue.upload(&x)?, &mut out)?;
    let out = out.to_vec()?;
    let failures = FUNCTIONS.iter().enumerate().filter_map(|(at, (name, _, plain))| {
        let errors = x.iter().zip(&out).map(|(operands, results)| {
            let ([a, b], found) = (operands[at], results[at]);
            let exact = plain(a.into(), b.into());
            (((f64::from(found) - exact) / allowed_error(name, exact)).abs(), a, b)
        });
        let (share, a, b) = errors.max_by(|a, b| a.0.total_cmp(&b.0))?;
        (share > 1.0 || share.is_nan())
            .then(|| format!("{name}({a}, {b}): {share} times the bound"))
    });
    let failures: Vec<String> = failures.collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

#[kernel(fast_math)]
fn apply_double(x: Val<f64>, out: &mut Global<f64>) {
    out[0] = x.recip();
    out[1] = x.sqrt();
    out[2] = x.rsqrt();
}

fn double(queue: &Queue) -> Result<()> {
    let (x, mut out) = (1.234e200f64, queue.zeros::<f64>(3)?);
    apply_double(queue, NdRange::new(1, 1), x, &mut out)?;
    let expected = [("recip", x.recip()), ("sqrt", x.sqrt()), ("rsqrt", x.sqrt().recip())];
    for (found, (name, exact)) in out.to_vec()?.into_iter().zip(expected) {
        assert!(ulps_apart::<f64>(found, exact) <= allowed_ulps::<f64>(name), "{name}: {found}");
    }
    Ok(())
}
