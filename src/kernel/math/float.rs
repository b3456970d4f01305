//! The rounding, the signs and the bits of floats.

use super::is_half;
use crate::ir::{Compare, Unary};
use crate::kernel::trace::with;
use crate::kernel::{Float, Scalar, Val, select};

impl<T: Float> Val<T> {
    functions! {
        /// The largest integer that is not above it.
        floor Floor
        /// The smallest integer that is not below it.
        ceil Ceil
        /// The integer part.
        trunc Trunc
        /// The nearest integer, and the even one of two.
        round_ties_even RoundTiesEven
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

    /// This angle in degrees, from radians.
    pub fn to_degrees(self) -> Self {
        self.times(1f64.to_degrees())
    }

    /// This angle in radians, from degrees.
    pub fn to_radians(self) -> Self {
        self.times(1f64.to_radians())
    }

    fn times(self, factor: f64) -> Self {
        if is_half::<T>() { self.cast::<f32>().times(factor).cast() } else { self * T::lit(factor) }
    }

    /// This magnitude with the sign of `sign`.
    pub fn copysign(self, sign: impl Into<Self>) -> Self {
        let mask = Self::sign_mask();
        Self::from_bits(self.to_bits() & !mask | sign.into().to_bits() & mask)
    }

    /// Whether the sign bit is set, as it is for `-0.0`.
    pub fn is_sign_negative(self) -> Val<bool> {
        (self.to_bits() & Self::sign_mask()).cast()
    }

    /// Whether the sign bit is clear, as it is for `0.0`.
    pub fn is_sign_positive(self) -> Val<bool> {
        !self.is_sign_negative()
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
