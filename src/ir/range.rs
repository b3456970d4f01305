//! Intervals of integers, and arithmetic on them.

use super::Binary;
use crate::ScalarType;

/// The values that equal some integer from `low` to `high`, modulo the size of their type.
///
/// So `n - 1` of an unsigned `n` below 8 is `-1..=6`, and adding 1 brings it back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: i128,
    pub high: i128,
}

/// How many values a type has.
fn modulus(ty: ScalarType) -> i128 {
    i128::from(ty.mask()) + 1
}

impl Range {
    pub fn all(ty: ScalarType) -> Self {
        let low = if ty.is_signed() { -modulus(ty) / 2 } else { 0 };
        Self { low, high: low + modulus(ty) - 1 }
    }

    pub fn constant(bits: u64, ty: ScalarType) -> Self {
        Self::wrapping(bits.into(), bits.into(), ty)
    }

    /// The integers from `low` to `high`, written with those nearest to zero.
    pub fn wrapping(low: i128, high: i128, ty: ScalarType) -> Self {
        let size = modulus(ty);
        match high.checked_sub(low) {
            Some(width) if width < size - 1 => {
                let low = low & (size - 1);
                let low = if low > size / 2 { low - size } else { low };
                Self { low, high: low + width }
            }
            _ => Self::all(ty),
        }
    }

    /// Its one value's bits, if it has only one.
    pub fn only(self, ty: ScalarType) -> Option<u64> {
        (self.low == self.high).then_some(self.low as u64 & ty.mask())
    }

    pub fn is_within(self, outer: Self) -> bool {
        outer.low <= self.low && self.high <= outer.high
    }

    /// The numbers that `ty` takes its bits for, if they are still one interval.
    fn unbroken(self, ty: ScalarType) -> Option<Self> {
        let shifted = |by: i128| Self { low: self.low + by, high: self.high + by };
        let candidates = [0, modulus(ty), -modulus(ty)].into_iter().map(shifted);
        candidates.into_iter().find(|range| range.is_within(Self::all(ty)))
    }

    /// An interval that holds the numbers which `ty` takes its bits for.
    pub fn as_type(self, ty: ScalarType) -> Self {
        self.unbroken(ty).unwrap_or(Self::all(ty))
    }

    pub fn hull(self, other: Self, ty: ScalarType) -> Self {
        let (low, high) = (self.low.min(other.low), self.high.max(other.high));
        if high - low < modulus(ty) - 1 { Self { low, high } } else { Self::all(ty) }
    }

    /// What is left of it if its value, as a `ty`, is known to lie in `known`.
    pub fn meet(self, known: Self, ty: ScalarType) -> Self {
        let own = match self.unbroken(ty) {
            Some(own) => own,
            // Its negative part stands for the type's largest numbers, which are ruled out.
            None if self.low < 0 && !ty.is_signed() && known.high < self.low + modulus(ty) => self,
            None if known.high - known.low < self.high - self.low => known,
            None => return self,
        };
        let (low, high) = (own.low.max(known.low), own.high.min(known.high));
        // If nothing is left, the code cannot be reached.
        if low <= high { Self::wrapping(low, high, ty) } else { self }
    }

    /// `Add`, `Sub` or `Mul` with no wrapping; `None` if that is beyond even this type.
    fn exact(self, op: Binary, other: Self) -> Option<Self> {
        Some(match op {
            Binary::Add => Self { low: self.low + other.low, high: self.high + other.high },
            Binary::Sub => Self { low: self.low - other.high, high: self.high - other.low },
            _ => {
                let corners = [
                    self.low.checked_mul(other.low)?,
                    self.low.checked_mul(other.high)?,
                    self.high.checked_mul(other.low)?,
                    self.high.checked_mul(other.high)?,
                ];
                Self { low: corners.into_iter().min()?, high: corners.into_iter().max()? }
            }
        })
    }

    /// Whether `Add`, `Sub` or `Mul` of two numbers of `ty` is sure not to wrap.
    pub fn stays_within(self, op: Binary, other: Self, ty: ScalarType) -> bool {
        let exact = self.as_type(ty).exact(op, other.as_type(ty));
        exact.is_some_and(|exact| exact.is_within(Self::all(ty)))
    }

    /// The results of an operation on integers of `ty`, with Rust's edge cases.
    pub fn binary(self, op: Binary, other: Self, ty: ScalarType) -> Self {
        let (a, b, all) = (self.as_type(ty), other.as_type(ty), Self::all(ty));
        let between = |low, high| Self::wrapping(low, high, ty);
        let wrapped = |exact: Option<Self>| exact.map_or(all, |it| between(it.low, it.high));
        let is_natural = a.low >= 0 && b.low >= 0;
        let is_amount = other.low >= 0 && other.high < ty.bits().into();
        match op {
            Binary::Add | Binary::Sub | Binary::Mul => wrapped(self.exact(op, other)),
            Binary::Shl if is_amount => wrapped(
                self.exact(Binary::Mul, Self { low: 1 << other.low, high: 1 << other.high }),
            ),
            Binary::Shr if is_amount && a.low >= 0 => {
                between(a.low >> other.high, a.high >> other.low)
            }
            Binary::Shr if is_amount => between(a.low >> other.low, a.high.max(0) >> other.low),
            Binary::Shr if a.low >= 0 => between(0, a.high),
            Binary::Div if is_natural && b.low > 0 => between(a.low / b.high, a.high / b.low),
            Binary::Rem if is_natural && b.low > 0 => between(0, a.high.min(b.high - 1)),
            Binary::Div | Binary::Rem if is_natural => between(0, a.high),
            Binary::Rem if b.low > 0 => between(1 - b.high, b.high - 1),
            Binary::Min => self.hull(other, ty).meet(Self { high: a.high.min(b.high), ..all }, ty),
            Binary::Max => self.hull(other, ty).meet(Self { low: a.low.max(b.low), ..all }, ty),
            Binary::And if is_natural => between(0, a.high.min(b.high)),
            Binary::And if a.low >= 0 => between(0, a.high),
            Binary::And if b.low >= 0 => between(0, b.high),
            Binary::Or | Binary::Xor if is_natural => {
                between(0, ((a.high.max(b.high) + 1) as u128).next_power_of_two() as i128 - 1)
            }
            _ => all,
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::ScalarType::{I32, I64, U32, U64};
    use crate::ir::eval::{self, Apply};

    /// A range near one of the places where types end, and one of its values.
    fn sample(random: &mut Rng, ty: ScalarType) -> (Range, u64) {
        let near = [0, 0, 0, 1 << 31, -(1 << 31), 1 << 32, 1 << 63][random.usize(..7)];
        let widths = [(); 2].map(|()| [1, 4, 31, 40][random.usize(..4)]);
        let [below, above] = widths.map(|bits| random.i128(0..1 << bits));
        let value = near + random.i128(-9..9);
        (Range::wrapping(value - below, value + above, ty), value as u64 & ty.mask())
    }

    fn holds(range: Range, bits: u64, ty: ScalarType) -> bool {
        (i128::from(bits) - range.low).rem_euclid(modulus(ty)) <= range.high - range.low
    }

    #[test]
    fn a_range_holds_every_result() {
        use Binary::*;
        let mut random = Rng::with_seed(1);
        for _ in 0..20_000 {
            let ty = [U32, I32, U64, I64][random.usize(..4)];
            let ((a, x), (b, y)) = (sample(&mut random, ty), sample(&mut random, ty));
            for op in [Add, Sub, Mul, Div, Rem, Min, Max, And, Or, Xor, Shl, Shr] {
                let result = eval::binary(op, ty, Apply([x, y, 0])).unwrap();
                assert!(
                    holds(a.binary(op, b, ty), result, ty),
                    "{op:?} of {x} in {a:?}, {y} in {b:?}"
                );
            }
            if holds(b, x, ty) {
                assert!(holds(a.meet(b.as_type(ty), ty), x, ty), "{x} in {a:?} and {b:?}");
            }
        }
    }
}
