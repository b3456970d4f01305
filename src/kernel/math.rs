//! The methods of all run-time numbers, and of real and complex ones. They have the names and the meaning of Rust's own.

use super::trace::with;
use super::{Field, Float, Number, Scalar, Val, select};
use crate::ir::{Binary, Compare, Unary};

impl<T: Number> Val<T> {
    /// `self * a + b`, rounded once for a float. Nothing else is ever fused.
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
}

impl<T: Field> Val<T> {
    /// The number `re + i * im`. A real type ignores `im`.
    pub fn from_parts(re: impl Into<Val<T::Real>>, im: impl Into<Val<T::Real>>) -> Self {
        Self::from_ids([re.into().id(), im.into().id()])
    }

    /// The real part.
    pub fn real(self) -> Val<T::Real> {
        Val::of(self.ids()[0])
    }

    /// The imaginary part; zero for a real type.
    pub fn imag(self) -> Val<T::Real> {
        self.ids().get(1).map_or_else(Val::zero, |&id| Val::of(id))
    }

    /// The complex conjugate; a real number is its own.
    pub fn conj(self) -> Self {
        Self::from_parts(self.real(), -self.imag())
    }

    /// The square of the magnitude.
    pub fn norm_sqr(self) -> Val<T::Real> {
        let square = self.real() * self.real();
        if T::IS_COMPLEX { self.imag().mul_add(self.imag(), square) } else { square }
    }

    /// The magnitude, which overflows only if the result does.
    pub fn norm(self) -> Val<T::Real> {
        if T::IS_COMPLEX { self.real().hypot(self.imag()) } else { self.real().abs() }
    }

    /// The product with a real number.
    pub fn scale(self, factor: impl Into<Val<T::Real>>) -> Self {
        let factor = factor.into();
        Self::from_parts(self.real() * factor, self.imag() * factor)
    }

    /// `1 / self`.
    pub fn recip(self) -> Self {
        T::lit(1.0) / self
    }
}

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident $op:ident)*) => {$(
        $(#[$doc])*
        pub fn $name(self) -> Self {
            self.unary(Unary::$op)
        }
    )*};
}

impl<T: Float> Val<T> {
    functions! {
        /// The square root.
        sqrt Sqrt
        /// The largest integer that is not above it.
        floor Floor
        /// The smallest integer that is not below it.
        ceil Ceil
        /// The integer part.
        trunc Trunc
        /// The nearest integer, and the even one of two.
        round_ties_even RoundTiesEven
        /// `e` to this power.
        exp Exp
        /// 2 to this power.
        exp2 Exp2
        /// The natural logarithm.
        ln Ln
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
    }

    /// `1 / self.sqrt()`.
    pub fn rsqrt(self) -> Self {
        self.sqrt().recip()
    }

    /// The logarithm to base 10.
    pub fn log10(self) -> Self {
        if size_of::<T>() < 4 {
            return self.cast::<f32>().log10().cast();
        }
        self.log2() * T::lit(std::f64::consts::LOG10_2)
    }

    /// The nearest integer, and the one further from zero of two.
    pub fn round(self) -> Self {
        let whole = self.trunc();
        let away = T::lit(0.5).compare(Compare::Le, (self - whole).abs());
        select(away, whole + T::lit(1.0).copysign(self), whole)
    }

    /// `self - self.trunc()`.
    pub fn fract(self) -> Self {
        self - self.trunc()
    }

    /// This number to a real power.
    pub fn powf(self, exponent: impl Into<Self>) -> Self {
        self.binary(Binary::Pow, exponent.into())
    }

    /// This number to a constant integer power, by repeated squaring.
    pub fn powi(self, exponent: i32) -> Self {
        let (mut power, mut square) = (None, self);
        for bit in 0..u32::BITS - exponent.unsigned_abs().leading_zeros() {
            if exponent.unsigned_abs() >> bit & 1 == 1 {
                power = Some(power.map_or(square, |power| power * square));
            }
            square *= square;
        }
        let power = power.unwrap_or_else(|| T::lit(1.0));
        if exponent < 0 { power.recip() } else { power }
    }

    /// The angle of the point `(x, self)`.
    pub fn atan2(self, x: impl Into<Self>) -> Self {
        self.binary(Binary::Atan2, x.into())
    }

    /// The length of `(self, other)`, which overflows only if the result does.
    pub fn hypot(self, other: impl Into<Self>) -> Self {
        if size_of::<T>() < 4 {
            return self.cast::<f32>().hypot(other.into().cast::<f32>()).cast();
        }
        let (a, b) = (self.abs(), other.into().abs());
        let (large, ratio) = (a.max(b), a.min(b) / a.max(b));
        let length = large * ratio.mul_add(ratio, T::lit(1.0)).sqrt();
        let ordinary = Self::zero().compare(Compare::Lt, large) & a.is_finite() & b.is_finite();
        let special: Self = select(large.is_infinite(), large, a + b);
        select(ordinary, length, special)
    }

    /// This magnitude with the sign of `sign`.
    pub fn copysign(self, sign: impl Into<Self>) -> Self {
        let mask = Self::sign_mask();
        Self::from_bits(self.to_bits() & !mask | sign.into().to_bits() & mask)
    }

    /// 1 with this number's sign; NaN stays NaN.
    pub fn signum(self) -> Self {
        select(self.is_nan(), self, T::lit(1.0).copysign(self))
    }

    /// Whether the sign bit is set, as it is for `-0.0`.
    pub fn is_sign_negative(self) -> Val<bool> {
        (self.to_bits() & Self::sign_mask()).cast()
    }

    /// Whether it is NaN.
    pub fn is_nan(self) -> Val<bool> {
        Self::infinity_bits().compare(Compare::Lt, self.magnitude_bits())
    }

    /// Whether it is plus or minus infinity.
    pub fn is_infinite(self) -> Val<bool> {
        self.magnitude_bits().compare(Compare::Eq, Self::infinity_bits())
    }

    /// Whether it is neither NaN nor infinite.
    pub fn is_finite(self) -> Val<bool> {
        self.magnitude_bits().compare(Compare::Lt, Self::infinity_bits())
    }

    /// The same bits as an integer.
    pub fn to_bits(self) -> Val<T::Bits> {
        Val::of(with(|tracer| tracer.bitcast(self.id(), tracer.resolve(<T::Bits>::LEAF))))
    }

    /// The float that has these bits.
    pub fn from_bits(bits: impl Into<Val<T::Bits>>) -> Self {
        let bits = bits.into().id();
        Self::of(with(|tracer| tracer.bitcast(bits, tracer.resolve(T::LEAF))))
    }

    fn sign_mask() -> Val<T::Bits> {
        T::lit(-0.0).to_bits()
    }

    fn infinity_bits() -> Val<T::Bits> {
        T::lit(f64::INFINITY).to_bits()
    }

    /// Floats are classified by their bits, since some drivers assume that NaN never occurs.
    fn magnitude_bits(self) -> Val<T::Bits> {
        self.to_bits() & !Self::sign_mask()
    }
}
