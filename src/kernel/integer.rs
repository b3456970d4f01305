//! The methods of run-time integers. They have the names and the meaning of Rust's own.

use super::trace::with;
use super::{Integer, Val, select};
use crate::ScalarType;
use crate::ir::{Binary, Compare, Op, Unary};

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

    /// The remainder that is never negative, as for an index that wraps round. By 0, it is `self`.
    pub fn rem_euclid(self, divisor: impl Into<Self>) -> Self {
        let divisor = divisor.into();
        let rest = self % divisor;
        select(rest.below(Self::zero()), rest + divisor.abs(), rest)
    }

    /// The quotient, rounded up.
    pub fn div_ceil(self, divisor: impl Into<Self>) -> Self {
        let (divisor, zero) = (divisor.into(), Self::zero());
        let rest = self % divisor;
        let same_sign = !(rest ^ divisor).compare(Compare::Lt, zero);
        self / divisor + (rest.compare(Compare::Ne, zero) & same_sign).cast::<T>()
    }

    /// `self - other`, or the nearest value of the type if that does not fit.
    pub fn saturating_sub(self, other: impl Into<Self>) -> Self {
        let (other, zero) = (other.into(), Self::zero());
        if !with(|tracer| tracer.resolve(T::LEAF)).is_signed() {
            return self - self.min(other);
        }
        let difference = self - other;
        let overflows = ((self ^ other) & (self ^ difference)).compare(Compare::Lt, zero);
        let (smallest, largest) = (T::lit(f64::MIN), T::lit(f64::MAX));
        let end: Self = select(self.compare(Compare::Lt, zero), smallest, largest);
        select(overflows, end, difference)
    }

    /// The number of ones.
    pub fn count_ones(self) -> Val<u32> {
        self.words().into_iter().map(|word| word.on_word(Unary::CountOnes)).sum()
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

    fn words(self) -> Vec<Val<u32>> {
        with(|tracer| tracer.words(self.id())).into_iter().map(Val::of).collect()
    }

    /// The bits of a word that this type leaves unused.
    fn padding_bits(self) -> u32 {
        32u32.saturating_sub(with(|tracer| tracer.resolve(T::LEAF)).bits())
    }
}

impl Val<u32> {
    fn on_word(self, op: Unary) -> Self {
        self.map_ids(|tracer, id| {
            let word = tracer.value(id);
            tracer.pure(ScalarType::U32, Op::Unary(op, word))
        })
    }
}
