//! `as` between every pair of primitives, against plain Rust.

use compat::prelude::*;
use compat::{Queue, Result, bf16, f16};

use crate::common::Suite;
use crate::{floats, integers};

#[derive(Clone, Copy, Debug, Element)]
#[repr(C)]
struct Every {
    i8: i8,
    i16: i16,
    i32: i32,
    i64: i64,
    u8: u8,
    u16: u16,
    u32: u32,
    u64: u64,
    f32: f32,
    f64: f64,
}

#[kernel]
fn to_every<T: Scalar>(x: &Global<T>, out: &mut Global<Every>) {
    let i = global_id();
    if i < x.len() {
        let (x, every) = (x[i], &mut out[i]);
        (every.i8, every.i16, every.i32, every.i64) = (x as i8, x as i16, x as i32, x as i64);
        (every.u8, every.u16, every.u32, every.u64) = (x as u8, x as u16, x as u32, x as u64);
        (every.f32, every.f64) = (x as f32, x as f64);
    }
}

macro_rules! check {
    ($suite:ident, $ty:ty, $inputs:expr, $widen:expr) => {{
        #[allow(clippy::unnecessary_cast, reason = "each type is also cast to itself")]
        fn case(queue: &Queue) -> Result<()> {
            let inputs: Vec<$ty> = $inputs(queue);
            let mut out = queue.zeros::<Every>(inputs.len())?;
            to_every(queue, inputs.len(), &queue.upload(&inputs)?, &mut out)?;
            for (input, found) in inputs.into_iter().zip(out.to_vec()?) {
                let x = $widen(input);
                let expected = Every {
                    i8: x as i8,
                    i16: x as i16,
                    i32: x as i32,
                    i64: x as i64,
                    u8: x as u8,
                    u16: x as u16,
                    u32: x as u32,
                    u64: x as u64,
                    f32: x as f32,
                    f64: x as f64,
                };
                // As text, a NaN equals a NaN and the two zeros differ.
                assert_eq!(format!("{found:?}"), format!("{expected:?}"), "from {input:?}");
            }
            Ok(())
        }
        $suite.case(concat!("casts::from_", stringify!($ty)), case).needs_type::<Every>();
    }};
}

/// Floats round the limits of each integer type, and those special ones that the device promises.
fn float_inputs(queue: &Queue) -> impl Iterator<Item = f64> {
    let near = |n: i128| [-0.5, 0.0, 0.5, 0.999].map(|step| n as f64 + step);
    let all = integers::edges().into_iter().flat_map(near).chain([2f64.powi(64), 1e300, -1e300]);
    let info = queue.device().info();
    all.chain(floats::edges()).filter(|&x| floats::is_promised::<f32>(info, x))
}

pub fn register(suite: &mut Suite) {
    macro_rules! integers {
        ($($ty:ty),*) => {$(
            check!(suite, $ty, |_| integers::edges().into_iter().map(|n| n as $ty).collect(), |x| x);
        )*};
    }
    integers!(i8, i16, i32, i64, u8, u16, u32, u64);
    check!(suite, f32, |queue| float_inputs(queue).map(|x| x as f32).collect(), |x| x);
    check!(suite, f64, |queue| float_inputs(queue).collect(), |x| x);
    check!(suite, f16, |queue| float_inputs(queue).map(f16::from_f64).collect(), f16::to_f32);
    check!(suite, bool, |_| vec![false, true], u8::from);
    suite.case("casts::f16_rounding", |queue| rounding(queue, f16::from_bits, f16::from_f32));
    suite.case("casts::bf16_rounding", |queue| rounding(queue, bf16::from_bits, bf16::from_f32));
}

#[kernel]
fn narrow_and_widen<T: Float>(x: &Global<f32>, narrow: &mut Global<T>, wide: &mut Global<f32>) {
    let i = global_id();
    if i < x.len() {
        wide[i] = narrow[i].cast::<f32>();
        narrow[i] = x[i].cast::<T>();
    }
}

/// Widens every value of a 16-bit float, and narrows what lies at and beside each tie.
fn rounding<T: Float + Into<f32>>(
    queue: &Queue,
    of: fn(u16) -> T,
    round: fn(f32) -> T,
) -> Result<()> {
    let around = |bits: u16| {
        let [low, high]: [f32; 2] = [bits, bits.wrapping_add(1)].map(|bits| of(bits).into());
        let below: f32 = of(bits.wrapping_sub(1)).into();
        let tie = low + if high.is_finite() { high - low } else { low - below } / 2.0;
        [low, tie.next_down(), tie, tie.next_up()].map(|x| (x, of(bits)))
    };
    let (x, before): (Vec<f32>, Vec<T>) = (0..=u16::MAX).flat_map(around).unzip();
    let (mut narrow, mut wide) = (queue.upload(&before)?, queue.zeros::<f32>(x.len())?);
    narrow_and_widen(queue, x.len(), &queue.upload(&x)?, &mut narrow, &mut wide)?;
    let same = |a: f32, b: f32| a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan();
    for (at, (narrow, wide)) in narrow.to_vec()?.into_iter().zip(wide.to_vec()?).enumerate() {
        assert!(same(wide, before[at].into()), "{:#x} widens to {wide:e}", at / 4);
        let (narrow, expected): (f32, f32) = (narrow.into(), round(x[at]).into());
        assert!(same(narrow, expected), "{:e} narrows to {narrow:e}, not {expected:e}", x[at]);
    }
    Ok(())
}
