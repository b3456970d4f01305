//! Counts the singular values of a bidiagonal matrix that are at least `x`.
//!
//! They are the positive eigenvalues of its Golub-Kahan form: the tridiagonal matrix with a zero
//! diagonal and `d[0], e[0], d[1], ...` beside it. That matrix less `x` has a negative pivot for each
//! eigenvalue below `x`, and no square is ever formed.

use crate::kernel::*;
use crate::linalg::scaling::{Scale, bias};

/// One member's `count` entries of `d`, and one fewer of `e`.
pub(super) struct Entries<'a, R: Float> {
    pub d: &'a Global<R>,
    pub e: &'a Global<R>,
    pub count: Val<usize>,
    pub member: Val<usize>,
}

impl<R: Float> Entries<'_, R> {
    /// `d[i]` and `e[i]`. The zero after the last `d` adds an eigenvalue of 0.
    #[device]
    pub fn pair(&self, i: Val<usize>) -> [Val<R>; 2] {
        let at = self.member * self.count + i;
        [self.d[at], self.e.load_or_zero(at - self.member, i + 1 < self.count)]
    }

    /// `x` is positive and finite. `unit` is a power of two that brings every entry below 1.
    #[device]
    pub fn values_from(&self, x: Val<R>, unit: Val<R>) -> Val<usize> {
        // A pivot that matters can be as small as a rounding of `x`, and the next is its reciprocal.
        let plain_from = R::lit(R::MIN_POSITIVE * 2f64.powi(R::MANTISSA_DIGITS as i32 + 2));
        let scaled = x.min(R::lit(4.0) / unit) * unit;
        let negative = if scaled >= plain_from {
            self.negative_pivots(scaled, unit)
        } else {
            self.negative_wide_pivots(x)
        };
        2 * self.count + 1 - negative as usize
    }

    #[device]
    fn negative_pivots(&self, x: Val<R>, unit: Val<R>) -> Val<u32> {
        // Keeping pivots away from zero keeps their quotients finite.
        let tiny = R::lit(R::MIN_POSITIVE);
        let mut pivot = -x;
        let mut negative = 1u32;
        for i in 0..self.count {
            #[unroll]
            for entry in self.pair(i).map(|entry| entry * unit) {
                pivot = -entry.mul_add(entry / select::<R>(pivot.abs() < tiny, tiny, pivot), x);
                negative += (pivot <= -tiny) as u32;
            }
        }
        negative
    }

    /// The same recurrence, on numbers whose exponents have no bound.
    #[device]
    fn negative_wide_pivots(&self, x: Val<R>) -> Val<u32> {
        let x = Wide::new(x, 0.into());
        let mut pivot = Wide { fraction: -x.fraction, exponent: x.exponent };
        let mut negative = 1u32;
        for i in 0..self.count {
            #[unroll]
            for entry in self.pair(i).map(|entry| Wide::new(entry, 0.into())) {
                let quotient = entry.fraction * (entry.fraction / pivot.fraction);
                let exponent = select::<i32>(
                    quotient == Val::zero(),
                    x.exponent,
                    2 * entry.exponent - pivot.exponent,
                );
                let top = exponent.max(x.exponent);
                let sum = shifted(quotient, top - exponent) + shifted(x.fraction, top - x.exponent);
                let almost_zero = R::lit(0.25f64.powi(R::MANTISSA_DIGITS as i32));
                pivot = Wide::new(select::<R>(sum == Val::zero(), almost_zero, -sum), top);
                negative += (sum > Val::zero()) as u32;
            }
        }
        negative
    }
}

/// `fraction * 2^exponent`.
#[derive(Clone, Copy, State)]
struct Wide<R: Float> {
    fraction: Val<R>,
    exponent: Val<i32>,
}

impl<R: Float> Wide<R> {
    fn new(value: Val<R>, exponent: Val<i32>) -> Self {
        let scale = Scale::of(value);
        Self { fraction: scale.divide(value), exponent: exponent + scale.exponent - bias::<R>() }
    }
}

/// `value / 2^places`, or 0 for very many places.
fn shifted<R: Float>(value: Val<R>, places: Val<i32>) -> Val<R> {
    value * Scale { exponent: 0.into() }.over::<R>(Scale { exponent: places })
}
