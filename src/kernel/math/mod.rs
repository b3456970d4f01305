//! The methods of run-time numbers. They have the names and the meaning of Rust's own.
//!
//! Those that both integers and floats have are here.

/// Defines methods that are one operation of the IR.
macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident $op:ident)*) => {$(
        $(#[$doc])*
        pub fn $name(self) -> Self {
            self.unary(Unary::$op)
        }
    )*};
}

mod complex;
mod elementary;
mod float;
mod integer;

use super::trace::with;
use super::{Number, Scalar, Val, device, select};
use crate::ScalarType;
use crate::ir::{Binary, Compare, Unary};

/// Whether the kernel allows approximations.
fn is_fast_math() -> bool {
    with(|tracer| tracer.kernel.fast_math)
}

/// Whether a float has 16 bits. A function of several steps takes them in `f32`, and so rounds to
/// 16 bits once.
const fn is_half<T: Scalar>() -> bool {
    size_of::<T>() == 2
}

fn scalar_type<T: Scalar>() -> ScalarType {
    with(|tracer| tracer.resolve(T::LEAF))
}

impl<T: Number> Val<T> {
    /// `self * a + b`, rounded once for a float. Nothing else is fused without `fast_math`.
    pub fn mul_add(self, a: impl Into<Self>, b: impl Into<Self>) -> Self {
        T::fused(self, a.into(), b.into())
    }

    /// Converts each part as `as` does. A real number gains a zero imaginary part, and a complex one
    /// loses its own.
    pub fn convert<U: Number>(self) -> Val<U> {
        let mut parts = self.ids().into_iter();
        with(|tracer| {
            Val::__assemble(&mut |leaf| match parts.next() {
                Some(part) => tracer.cast(part, tracer.resolve(leaf)),
                None => tracer.literal(tracer.resolve(leaf), 0),
            })
        })
    }

    /// This number to a power, by repeated squaring. A constant exponent needs no loop.
    fn power(self, exponent: Val<u32>) -> Self {
        let Some(exponent) = with(|tracer| tracer.constant(exponent.id())) else {
            return power_by_loop(self, exponent);
        };
        let (mut power, mut square) = (None, self);
        for bit in 0..u64::BITS - exponent.leading_zeros() {
            if exponent >> bit & 1 == 1 {
                power = Some(power.map_or(square, |power| power * square));
            }
            square *= square;
        }
        power.unwrap_or_else(|| T::lit(1.0))
    }
}

#[device]
fn power_by_loop<T: Number>(base: Val<T>, exponent: Val<u32>) -> Val<T> {
    let mut power: Val<T> = select((exponent & 1) == 1, base, T::lit(1.0));
    let mut square = base;
    let mut bits = exponent >> 1;
    while bits != 0 {
        square = square * square;
        power = select((bits & 1) == 1, power * square, power);
        bits >>= 1;
    }
    power
}

impl<T: Number + Scalar> Val<T> {
    /// The absolute value. That of the smallest signed integer is itself.
    pub fn abs(self) -> Self {
        self.unary(Unary::Abs)
    }

    /// The smaller of the two; if one is NaN, the other.
    pub fn min(self, other: impl Into<Self>) -> Self {
        self.binary(Binary::Min, other.into())
    }

    /// The larger of the two; if one is NaN, the other.
    pub fn max(self, other: impl Into<Self>) -> Self {
        self.binary(Binary::Max, other.into())
    }

    /// The nearest value from `low` to `high`. NaN stays NaN.
    pub fn clamp(self, low: impl Into<Self>, high: impl Into<Self>) -> Self {
        let (low, high) = (low.into(), high.into());
        let raised: Self = select(self.compare(Compare::Lt, low), low, self);
        select(high.compare(Compare::Lt, raised), high, raised)
    }

    /// 1 with this number's sign. For an integer, that of 0 is 0. NaN stays NaN.
    pub fn signum(self) -> Self {
        let ty = scalar_type::<T>();
        if !ty.is_float() {
            let sign = Self::zero().below(self).cast::<T>();
            return sign - self.below(Self::zero()).cast::<T>();
        }
        let [one, minus_zero] = [1.0, -0.0].map(T::lit);
        let unit = Self::of(with(|tracer| {
            let [bits, one, mask] =
                [self, one, minus_zero].map(|x| tracer.bitcast(x.id(), ty.unsigned()));
            let sign = tracer.binary(Binary::And, bits, mask);
            let unit = tracer.binary(Binary::Or, one, sign);
            tracer.bitcast(unit, ty)
        }));
        select(self.compare(Compare::Ne, self), self, unit)
    }

    /// The remainder that is never negative, as for an index that wraps round. Of an integer by 0,
    /// it is `self`.
    pub fn rem_euclid(self, divisor: impl Into<Self>) -> Self {
        let divisor = divisor.into();
        let rest = self % divisor;
        select(rest.below(Self::zero()), rest + divisor.abs(), rest)
    }

    /// The whole quotient that goes with [`Self::rem_euclid`]. Of an integer by 0, it is 0.
    pub fn div_euclid(self, divisor: impl Into<Self>) -> Self {
        let (divisor, is_float) = (divisor.into(), scalar_type::<T>().is_float());
        if is_float && is_half::<T>() {
            return self.cast::<f32>().div_euclid(divisor.cast::<f32>()).cast();
        }
        let quotient = self / divisor;
        let whole = if is_float { quotient.unary(Unary::Trunc) } else { quotient };
        select((self % divisor).below(Self::zero()), whole - divisor.signum(), whole)
    }
}
