//! The methods of run-time integers.

use super::scalar_type;
use crate::ScalarType;
use crate::ir::{Binary, Compare, Op, Unary};
use crate::kernel::trace::with;
use crate::kernel::{Integer, Val, select};

impl<T: Integer> Val<T> {
    /// The same as `self + other`.
    pub fn wrapping_add(self, other: impl Into<Self>) -> Self {
        self + other
    }

    /// The same as `self - other`.
    pub fn wrapping_sub(self, other: impl Into<Self>) -> Self {
        self - other
    }

    /// The same as `self * other`.
    pub fn wrapping_mul(self, other: impl Into<Self>) -> Self {
        self * other
    }

    /// The same as `-self`.
    pub fn wrapping_neg(self) -> Self {
        -self
    }

    /// The same as `self << amount`.
    pub fn wrapping_shl(self, amount: impl Into<Val<u32>>) -> Self {
        self << amount.into()
    }

    /// The same as `self >> amount`.
    pub fn wrapping_shr(self, amount: impl Into<Val<u32>>) -> Self {
        self >> amount.into()
    }

    /// The same as [`Self::pow`].
    pub fn wrapping_pow(self, exponent: impl Into<Val<u32>>) -> Self {
        self.pow(exponent)
    }

    /// This number to a power, by repeated squaring. It wraps.
    pub fn pow(self, exponent: impl Into<Val<u32>>) -> Self {
        self.power(exponent.into())
    }

    /// Whether it is above zero.
    pub fn is_positive(self) -> Val<bool> {
        Self::zero().below(self)
    }

    /// Whether it is below zero.
    pub fn is_negative(self) -> Val<bool> {
        self.below(Self::zero())
    }

    /// Whether `divisor` divides it. Only 0 is a multiple of 0.
    pub fn is_multiple_of(self, divisor: impl Into<Self>) -> Val<bool> {
        (self % divisor).compare(Compare::Eq, Self::zero())
    }

    /// The first multiple of `step` from here on, in the direction of its sign. It wraps, and is 0
    /// if `step` is.
    pub fn next_multiple_of(self, step: impl Into<Self>) -> Self {
        let step = step.into();
        self.div_ceil(step) * step
    }

    /// Whether it is `2^k` for some `k`.
    pub fn is_power_of_two(self) -> Val<bool> {
        self.is_positive() & (self & (self - T::lit(1.0))).compare(Compare::Eq, Self::zero())
    }

    /// The smallest power of two that is not below it. It wraps: for an unsigned type, to 0.
    pub fn next_power_of_two(self) -> Self {
        let one = T::lit(1.0);
        select(one.below(self), T::lit(2.0) << (self - one).ilog2(), one)
    }

    /// The logarithm to base 2, rounded down; 0 if it is not positive.
    pub fn ilog2(self) -> Val<u32> {
        scalar_type::<T>().bits() - 1 - self.max(T::lit(1.0)).leading_zeros()
    }

    /// The quotient, rounded up.
    pub fn div_ceil(self, divisor: impl Into<Self>) -> Self {
        let (divisor, zero) = (divisor.into(), Self::zero());
        let rest = self % divisor;
        let same_sign = !(rest ^ divisor).compare(Compare::Lt, zero);
        self / divisor + (rest.compare(Compare::Ne, zero) & same_sign).cast::<T>()
    }

    /// `self + other`, or the nearest value of the type if that does not fit.
    pub fn saturating_add(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        if !scalar_type::<T>().is_signed() {
            return self + other.min(!self);
        }
        let sum = self + other;
        select(((self ^ sum) & (other ^ sum)).is_negative(), self.end_of_range(), sum)
    }

    /// `self - other`, or the nearest value of the type if that does not fit.
    pub fn saturating_sub(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        if !scalar_type::<T>().is_signed() {
            return self - self.min(other);
        }
        let difference = self - other;
        let overflows = ((self ^ other) & (self ^ difference)).is_negative();
        select(overflows, self.end_of_range(), difference)
    }

    /// `self * other`, or the nearest value of the type if that does not fit.
    pub fn saturating_mul(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        let product = self * other;
        let is_zero = self.compare(Compare::Eq, Self::zero());
        let is_lost = !is_zero & (product / self).compare(Compare::Ne, other);
        // The division misses `-1 * MIN`, since it wraps too.
        let has_wrong_sign = (self & other & product).is_negative();
        select(is_lost | has_wrong_sign, (self ^ other).end_of_range(), product)
    }

    /// The smallest value of the type if this is negative, and otherwise the largest.
    fn end_of_range(self) -> Self {
        select(self.is_negative(), T::lit(f64::MIN), T::lit(f64::MAX))
    }

    /// The number of ones.
    pub fn count_ones(self) -> Val<u32> {
        self.words().into_iter().map(|word| word.on_word(Unary::CountOnes)).sum()
    }

    /// The number of zeros.
    pub fn count_zeros(self) -> Val<u32> {
        (!self).count_ones()
    }

    /// The number of zeros above the highest one.
    pub fn leading_zeros(self) -> Val<u32> {
        let counts = self.words().into_iter().map(|word| word.on_word(Unary::LeadingZeros));
        let in_words = counts.fold(None, |below, count| match below {
            Some(below) => {
                Some(select(count.compare(Compare::Eq, 32.into()), count + below, count))
            }
            None => Some(count),
        });
        in_words.unwrap_or_else(Val::zero) - self.padding_bits()
    }

    /// The number of zeros below the lowest one.
    pub fn trailing_zeros(self) -> Val<u32> {
        self.reverse_bits().leading_zeros()
    }

    /// The bits moved up by `amount`, with those that leave the top entering at the bottom.
    pub fn rotate_left(self, amount: impl Into<Val<u32>>) -> Self {
        let amount = amount.into();
        self.map_ids(|tracer, id| {
            let (ty, back) = (tracer.type_of(id), tracer.unary(Unary::Neg, amount.id()));
            let bits = tracer.cast(id, ty.unsigned());
            let high = tracer.binary(Binary::Shl, bits, amount.id());
            let low = tracer.binary(Binary::Shr, bits, back);
            let rotated = tracer.binary(Binary::Or, high, low);
            tracer.cast(rotated, ty)
        })
    }

    /// The inverse of [`Self::rotate_left`].
    pub fn rotate_right(self, amount: impl Into<Val<u32>>) -> Self {
        self.rotate_left(-amount.into())
    }

    /// The bits in the opposite order.
    pub fn reverse_bits(self) -> Self {
        let reversed = self.words().into_iter().rev().map(|word| word.on_word(Unary::ReverseBits));
        let words: Vec<_> = reversed.map(|word| (word >> self.padding_bits()).id()).collect();
        self.map_ids(|tracer, _| tracer.join_words(&words, tracer.resolve(T::LEAF)))
    }

    fn distance(self, other: Self) -> Self {
        self.max(other) - self.min(other)
    }

    fn words(self) -> Vec<Val<u32>> {
        with(|tracer| tracer.words(self.id())).into_iter().map(Val::of).collect()
    }

    /// The bits of a word that this type leaves unused.
    fn padding_bits(self) -> u32 {
        32u32.saturating_sub(scalar_type::<T>().bits())
    }
}

/// The methods that give the unsigned type of the same size.
macro_rules! magnitudes {
    ($($signed:ty: $unsigned:ty),*) => {$(
        impl Val<$signed> {
            /// The absolute value, which cannot wrap.
            pub fn unsigned_abs(self) -> Val<$unsigned> {
                self.abs().cast()
            }

            /// The distance between the two, which cannot wrap.
            pub fn abs_diff(self, other: impl Into<Self>) -> Val<$unsigned> {
                self.distance(other.into()).cast()
            }
        }

        impl Val<$unsigned> {
            /// The distance between the two.
            pub fn abs_diff(self, other: impl Into<Self>) -> Self {
                self.distance(other.into())
            }
        }
    )*};
}

magnitudes!(i8: u8, i16: u16, i32: u32, i64: u64, isize: usize);

impl Val<u32> {
    /// The low and the high word of the whole product, on every device.
    pub(crate) fn widening_mul(self, other: impl Into<Self>) -> [Self; 2] {
        let factors = [self.id(), other.into().id()];
        let words = with(|tracer| {
            let [a, b] = factors.map(|factor| tracer.cast(factor, ScalarType::U64));
            let product = tracer.binary(Binary::Mul, a, b);
            tracer.words(product)
        });
        [0, 1].map(|at| Self::of(words[at]))
    }

    fn on_word(self, op: Unary) -> Self {
        self.map_ids(|tracer, id| {
            let word = tracer.value(id);
            tracer.pure(ScalarType::U32, Op::Unary(op, word))
        })
    }
}
