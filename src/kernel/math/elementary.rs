//! Roots, powers, logarithms and trigonometry of real numbers.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG10_2};

use super::{is_fast_math, is_half};
use crate::ir::{Binary, Compare, Unary};
use crate::kernel::{Float, Val, select};

impl<T: Float> Val<T> {
    functions! {
        /// `1 / self.sqrt()`.
        rsqrt Rsqrt
        /// 2 to this power.
        exp2 Exp2
        /// `self.exp() - 1`, accurate even near 0.
        exp_m1 ExpM1
        /// `(1 + self).ln()`, accurate even near 0.
        ln_1p Ln1p
        /// The logarithm to base 2.
        log2 Log2
        /// The sine, of radians.
        sin Sin
        /// The cosine, of radians.
        cos Cos
        /// The tangent, of radians.
        tan Tan
        /// The arcsine.
        asin Asin
        /// The arccosine.
        acos Acos
        /// The arctangent.
        atan Atan
        /// The hyperbolic sine.
        sinh Sinh
        /// The hyperbolic cosine.
        cosh Cosh
        /// The hyperbolic tangent.
        tanh Tanh
        /// The error function.
        erf Erf
        /// `1 - self.erf()`, accurate even where that is tiny.
        erfc Erfc
    }

    /// The sine and the cosine, of radians.
    pub fn sin_cos(self) -> (Self, Self) {
        (self.sin(), self.cos())
    }

    /// The angle of the point `(x, self)`.
    pub fn atan2(self, x: impl Into<Self>) -> Self {
        self.binary(Binary::Atan2, x.into())
    }

    /// The inverse hyperbolic sine.
    pub fn asinh(self) -> Self {
        if is_half::<T>() {
            return self.cast::<f32>().asinh().cast();
        }
        let (a, one) = (self.abs(), T::lit(1.0));
        let excess = a + a * a / (one + a.mul_add(a, one).sqrt());
        a.inverse_hyperbolic(excess).copysign(self)
    }

    /// The inverse hyperbolic cosine.
    pub fn acosh(self) -> Self {
        if is_half::<T>() {
            return self.cast::<f32>().acosh().cast();
        }
        let (above, one) = (self - T::lit(1.0), T::lit(1.0));
        let excess = above + (above * (self + one)).sqrt();
        select(self.below(one), T::lit(f64::NAN), self.inverse_hyperbolic(excess))
    }

    /// `ln(1 + excess)`, or `ln(2 * self)` where this is so large that they agree, since `excess`
    /// may then have overflowed.
    fn inverse_hyperbolic(self, excess: Self) -> Self {
        let is_large = T::lit(1.0 / T::EPSILON).below(self);
        let logarithm = select::<T>(is_large, self, excess).ln_1p();
        select(is_large, logarithm + T::lit(LN_2), logarithm)
    }

    /// The inverse hyperbolic tangent.
    pub fn atanh(self) -> Self {
        if is_half::<T>() {
            return self.cast::<f32>().atanh().cast();
        }
        let a = self.abs();
        (T::lit(0.5) * ((a + a) / (T::lit(1.0) - a)).ln_1p()).copysign(self)
    }

    /// The logarithm to any base: `self.ln() / base.ln()`.
    pub fn log(self, base: impl Into<Self>) -> Self {
        if is_half::<T>() {
            return self.cast::<f32>().log(base.into().cast::<f32>()).cast();
        }
        self.ln() / base.into().ln()
    }

    /// The logarithm to base 10.
    pub fn log10(self) -> Self {
        /// The first 12 bits of log10(2), whose product with any exponent is exact, and the rest.
        const HIGH: f64 = 1233.0 / 4096.0;
        const LOW: f64 = 4.605_038_981_195_214e-6;

        if is_half::<T>() {
            return self.cast::<f32>().log10().cast();
        }
        if is_fast_math() {
            return self.log2() * T::lit(LOG10_2);
        }
        // Only the small terms are rounded before the sum, so that of a power of ten is exact.
        let (near_one, exponent) = self.split_exponent();
        let is_ordinary = Self::zero().below(self) & self.is_finite();
        let exponent: Self = select(is_ordinary, exponent.cast::<T>(), Self::zero());
        let fraction = select::<T>(is_ordinary, near_one, self).log2();
        exponent * T::lit(HIGH) + fraction.mul_add(T::lit(LOG10_2), exponent * T::lit(LOW))
    }

    /// This number to a real power.
    pub fn powf(self, exponent: impl Into<Self>) -> Self {
        let exponent = exponent.into();
        if is_fast_math() && size_of::<T>() <= 4 {
            return self.cast::<f32>().approximate_power(exponent.cast()).cast();
        }
        self.binary(Binary::Pow, exponent)
    }

    fn approximate_power(self, exponent: Self) -> Self {
        let is_whole = |x: Self| x.trunc().compare(Compare::Eq, x);
        let is_odd = is_whole(exponent) & !is_whole(exponent * T::lit(0.5));
        let base: Self = select(is_whole(exponent), self.abs(), self);
        let power = (exponent * base.log2()).exp2();
        let signed: Self = select(is_odd, power.copysign(self), power);
        select(exponent.compare(Compare::Eq, Self::zero()), T::lit(1.0), signed)
    }

    /// The cube root.
    pub fn cbrt(self) -> Self {
        if is_half::<T>() {
            return self.cast::<f32>().cbrt().cast();
        }
        // |self| = cube * 8^thirds. The offset keeps the dividend positive.
        let (near_one, exponent) = self.abs().split_exponent();
        let thirds = ((exponent + 1201).cast::<u32>() / 3).cast::<i32>() - 400;
        let cube = near_one * Self::power_of_two(exponent - thirds * 3);

        // Each step of Halley's method triples the correct digits.
        let step = |root: Self| {
            let other = cube / (root * root);
            root.mul_add((other - root) / (root + root + other), root)
        };
        let mut root = step(cube.mul_add(T::lit(0.28), T::lit(0.68)));
        if size_of::<T>() == 8 {
            root = step(root);
        }
        // As in fdlibm, the last step starts from so few digits that their square is exact. An
        // exact root has fewer still.
        let shift = T::lit(2f64.powi(T::MANTISSA_DIGITS as i32 / 2 + 2));
        let root = step((root + shift) - shift) * Self::power_of_two(thirds);
        let is_ordinary = Self::zero().below(self.abs()) & self.is_finite();
        select(is_ordinary, root.copysign(self), self)
    }

    /// The length of `(self, other)`, which overflows only if the result does.
    pub fn hypot(self, other: impl Into<Self>) -> Self {
        if is_half::<T>() {
            return self.cast::<f32>().hypot(other.into().cast::<f32>()).cast();
        }
        // A power of two brings both squares into the range, and rounds nothing.
        let octaves = T::MAX.log2().round() as i32;
        let [limit, factor] = [3, 6].map(|eighths| 2f64.powi(octaves / 8 * eighths));
        let (a, b) = (self.abs(), other.into().abs());
        let large = a.max(b);
        let (is_huge, is_tiny) = (T::lit(limit).below(large), large.below(T::lit(1.0 / limit)));
        let [scale, unscale] = [factor, 1.0 / factor].map(|up| -> Self {
            select(is_huge, T::lit(1.0 / up), select::<T>(is_tiny, T::lit(up), T::lit(1.0)))
        });
        let (a, b) = (a * scale, b * scale);
        select(large.is_infinite(), large, a.mul_add(a, b * b).sqrt() * unscale)
    }

    /// A positive finite number as `m * 2^e`, with `m` from sqrt(1/2) to sqrt(2).
    pub(crate) fn split_exponent(self) -> (Self, Val<i32>) {
        let digits = T::MANTISSA_DIGITS as i32;
        let is_subnormal = self.below(T::lit(T::MIN_POSITIVE));
        let normal: Self = select(is_subnormal, self * T::lit(2f64.powi(digits)), self);
        let (one, lowest) = (T::lit(1.0).to_bits(), T::lit(FRAC_1_SQRT_2).to_bits());
        let biased = (normal.to_bits() + (one - lowest)) >> (digits - 1);
        let near_one = Self::from_bits(normal.to_bits() + one - (biased << (digits - 1)));
        let exponent = biased.cast::<i32>() - (one >> (digits - 1)).cast::<i32>();
        (near_one, exponent - select::<i32>(is_subnormal, digits, 0))
    }

    /// `2^exponent`, which must be a normal number.
    fn power_of_two(exponent: Val<i32>) -> Self {
        let field = exponent.cast::<T::Bits>() << (T::MANTISSA_DIGITS - 1);
        Self::from_bits(T::lit(1.0).to_bits() + field)
    }
}
