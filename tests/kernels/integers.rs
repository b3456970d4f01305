//! Every integer operation against plain Rust, on all pairs of edge values.

use compat::prelude::*;
use compat::{Queue, Result};

use crate::common::Suite;

/// The values round each power of two that matters to some width, and their negatives.
pub fn edges() -> Vec<i128> {
    let near = |power: u32| [-1, 0, 1].map(|step| (1i128 << power) + step);
    let positive = [1, 3, 5, 6, 7, 8, 15, 16, 24, 31, 32, 53, 63].into_iter().flat_map(near);
    let odd = [0, 768, 769, 0x0123_4567_89ab_cdef];
    positive.chain(odd).flat_map(|n| [n, -n]).collect()
}

/// Lists the operations, each as a kernel writes it and then as plain Rust does.
macro_rules! check {
    ($queue:ident, $ty:ty, |$a:ident, $b:ident| $($traced:expr => $plain:expr,)*) => {{
        const NAMES: &[&str] = &[$(stringify!($traced)),*];

        #[kernel]
        fn apply(x: &Global<$ty>, out: &mut Global<[$ty; NAMES.len()]>) {
            let i = global_id();
            if i < out.len() {
                let ($a, $b) = (x[i / x.len()], x[i % x.len()]);
                out[i] = Val::from([$(($traced) as $ty),*]);
            }
        }

        let mut x: Vec<$ty> = edges().into_iter().map(|n| n as $ty).collect();
        x.sort();
        x.dedup();
        let mut out = $queue.zeros::<[$ty; NAMES.len()]>(x.len() * x.len())?;
        apply($queue, out.len(), &$queue.upload(&x)?, &mut out)?;
        for (i, results) in out.to_vec()?.into_iter().enumerate() {
            let ($a, $b) = (x[i / x.len()], x[i % x.len()]);
            for ((name, found), expected) in NAMES.iter().zip(results).zip([$(($plain) as $ty),*]) {
                assert_eq!(found, expected, "{name} with a = {} and b = {}", $a, $b);
            }
        }
        Ok(())
    }};
}

fn ceiling(a: i128, b: i128) -> i128 {
    if b < 0 { ceiling(-a, -b) } else { -(-a).div_euclid(b) }
}

macro_rules! integers {
    ($($ty:ident)*) => {
        $(#[allow(clippy::unnecessary_cast, reason = "one table serves every type")]
        fn $ty(queue: &Queue) -> Result<()> {
            check!(queue, $ty, |a, b|
                a + b => a.wrapping_add(b),
                a - b => a.wrapping_sub(b),
                a * b => a.wrapping_mul(b),
                a / b => if b == 0 { 0 } else { a.wrapping_div(b) },
                a % b => if b == 0 { a } else { a.wrapping_rem(b) },
                a / 8 => a / 8,
                a % 8 => a % 8,
                a / 7 + a % 7 => a / 7 + a % 7,
                a / 0 + a % 0 => a,
                a.div_ceil(b | 1) => ceiling(a.into(), (b | 1).into()),
                a.mul_add(b, a) => a.wrapping_mul(b).wrapping_add(a),
                a.saturating_sub(b) => a.saturating_sub(b),
                a.wrapping_mul(b).wrapping_add(a).wrapping_sub(3) =>
                    a.wrapping_mul(b).wrapping_add(a).wrapping_sub(3),
                a.rem_euclid(b) => if b == 0 { a } else { a.wrapping_rem_euclid(b) },
                a.div_euclid(b) => if b == 0 { 0 } else { a.wrapping_div_euclid(b) },
                a.saturating_add(b) => a.saturating_add(b),
                a.saturating_mul(b) => a.saturating_mul(b),
                a.pow(b as u32) => a.wrapping_pow(b as u32),
                a.wrapping_pow(5) + a.pow(0) => a.wrapping_pow(5).wrapping_add(1),
                a.wrapping_neg() => a.wrapping_neg(),
                a.wrapping_shl(b as u32) => a.wrapping_shl(b as u32),
                a.wrapping_shr(35) => a.wrapping_shr(35),
                a.signum() => i128::from(a).signum(),
                a.is_positive() => i128::from(a).is_positive(),
                a.is_negative() => i128::from(a).is_negative(),
                a.abs_diff(b) => a.abs_diff(b),
                (a as i8).unsigned_abs() => (a as i8).unsigned_abs(),
                a.is_multiple_of(b) =>
                    i128::from(a).unsigned_abs().is_multiple_of(i128::from(b).unsigned_abs()),
                a.next_multiple_of(b) =>
                    if b == 0 { 0 } else { ceiling(a.into(), b.into()) * i128::from(b) },
                a.is_power_of_two() => u128::try_from(i128::from(a)).unwrap_or(0).is_power_of_two(),
                a.next_power_of_two() => u128::try_from(i128::from(a)).unwrap_or(0).next_power_of_two(),
                a.ilog2() => a.checked_ilog2().unwrap_or(0),
                a.count_zeros() => a.count_zeros(),
                a.rotate_left(b as u32) => a.rotate_left(b as u32),
                a.rotate_right(3) => a.rotate_right(3),
                -a => a.wrapping_neg(),
                a.abs() => i128::from(a).unsigned_abs(),
                !a => !a,
                a & b => a & b,
                a | b => a | b,
                a ^ b => a ^ b,
                a << b => a.wrapping_shl(b as u32),
                a >> b => a.wrapping_shr(b as u32),
                a >> 3 => a >> 3,
                a.min(b) => a.min(b),
                a.max(b) => a.max(b),
                a.clamp(3, 100) => a.clamp(3, 100),
                a.count_ones() => a.count_ones(),
                a.leading_zeros() => a.leading_zeros(),
                a.trailing_zeros() => a.trailing_zeros(),
                a.reverse_bits() => a.reverse_bits(),
                a == b => a == b,
                a != b => a != b,
                a < b => a < b,
                a <= b => a <= b,
                a > b => a > b,
                a >= b => a >= b,
                a + 1 > a => a.wrapping_add(1) > a,
                (a < b) ^ (a < 9) => (a < b) ^ (a < 9),
                (a < b) == (a < 9) => (a < b) == (a < 9),
                (a < b) < (a < 9) => (a >= b) & (a < 9),
                a ^ <$ty>::MIN ^ (b & <$ty>::MAX) => a ^ <$ty>::MIN ^ (b & <$ty>::MAX),
            )
        })*

        pub fn register(suite: &mut Suite) {
            $(suite.case(concat!("integers::", stringify!($ty)), $ty).needs_type::<$ty>();)*
            suite.case("integers::indices", indices).needs_type::<u64>();
        }
    };
}

integers!(i8 i16 i32 i64 u8 u16 u32 u64);

#[kernel]
fn index_magnitudes(a: Val<isize>, b: Val<isize>, out: &mut Global<[usize; 3]>) {
    out[0] = Val::from([a.unsigned_abs(), a.abs_diff(b), a.unsigned_abs().abs_diff(9)]);
}

fn indices(queue: &Queue) -> Result<()> {
    let mut out = queue.zeros::<[usize; 3]>(1)?;
    for (a, b) in [(-3, 4), (isize::MIN, isize::MAX), (1 << 40, -1)] {
        index_magnitudes(queue, NdRange::new(1, 1), a, b, &mut out)?;
        assert_eq!(out.get(0)?, [a.unsigned_abs(), a.abs_diff(b), a.unsigned_abs().abs_diff(9)]);
    }
    Ok(())
}
