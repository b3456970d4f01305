//! Powers of two, by which numbers are kept inside the exponent range.

use crate::collective;
use crate::kernel::*;

/// A power of two of the float type `R`, whose reciprocal is a normal number too.
///
/// Dividing by it is exact, and comparing two of them is integer work.
#[derive(Clone, Copy, State)]
pub(in crate::linalg) struct Scale {
    /// The exponent field of its bits.
    pub exponent: Val<i32>,
}

/// The exponent field of 1.
pub(in crate::linalg) fn bias<R: Float>() -> i32 {
    1 - R::MIN_POSITIVE.log2() as i32
}

fn with_exponent<R: Float>(exponent: Val<i32>) -> Val<R> {
    Val::from_bits(exponent.cast::<R::Bits>() << (R::MANTISSA_DIGITS - 1))
}

impl Scale {
    pub fn smallest() -> Self {
        Self { exponent: 1.into() }
    }

    /// The nearest scale at or below the larger part of `value`.
    pub fn of<T: Field>(value: Val<T>) -> Self {
        let bias = bias::<T::Real>();
        let field = |part: Val<T::Real>| {
            (part.to_bits() >> (T::Real::MANTISSA_DIGITS - 1)).cast::<i32>() & (2 * bias + 1)
        };
        let exponent = if T::IS_COMPLEX {
            field(value.real()).max(field(value.imag()))
        } else {
            field(value.real())
        };
        Self { exponent: exponent.max(1).min(2 * bias - 1) }
    }

    pub fn max(self, other: Self) -> Self {
        Self { exponent: self.exponent.max(other.exponent) }
    }

    pub fn value<R: Float>(self) -> Val<R> {
        with_exponent(self.exponent)
    }

    pub fn recip<R: Float>(self) -> Val<R> {
        with_exponent(2 * bias::<R>() - self.exponent)
    }

    /// `self / larger`, or 0 if that is subnormal.
    pub fn over<R: Float>(self, larger: Self) -> Val<R> {
        with_exponent((self.exponent - larger.exponent + bias::<R>()).max(0))
    }

    /// `value / self`.
    pub fn divide<T: Field>(self, value: Val<T>) -> Val<T> {
        value.scale(self.recip::<T::Real>())
    }

    /// The largest of the work-group's scales. Among several work-items, it is a barrier.
    #[device]
    pub fn across_group(self) -> Self {
        match local_size() {
            1 => self,
            _ => Self { exponent: collective::reduce(self.exponent, |a, b| a.max(b)) },
        }
    }

    /// [`Self::across_group`] with at most one barrier where there are sub-groups. Another must come before the
    /// same call is reached again.
    #[device]
    pub fn across_sub_groups(self) -> Self {
        let (lanes, count) = (sub_group::size(), local_size() / sub_group::size());
        if lanes == 1 {
            return self.across_group();
        }
        let exchange =
            |own: Val<i32>, bit: u32| own.max(sub_group::shuffle_xor(own, 1usize << bit));
        let exponent = (0..lanes.ilog2()).fold(self.exponent, exchange);
        if count == 1 {
            return Self { exponent };
        }
        // SAFETY: each sub-group writes its entry before the barrier.
        let mut exponents = unsafe { Shared::<i32>::uninit(count) };
        exponents.store_if(sub_group::id(), exponent, sub_group::lane() == 0);
        barrier();
        Self { exponent: (0..count).map(|at| exponents[at]).fold(exponent, |a, b| a.max(b)) }
    }

    pub fn is_one<R: Float>(self) -> Val<bool> {
        self.exponent.compare(crate::ir::Compare::Eq, bias::<R>().into())
    }

    /// What to multiply a matrix by before it is reduced, if its largest entry has this scale.
    ///
    /// A tiny matrix goes far up, so that even its rounding errors are normal numbers. A huge one comes
    /// down only until no sum can overflow, which spares its smallest entries.
    #[device]
    pub fn remedy<T: Field>(self, a: &GlobalMatrix<T>) -> Self {
        let bias = bias::<T::Real>();
        let side_bits = 32 - (a.rows().max(a.cols()).min(1usize << 30) as u32).leading_zeros();
        let excess = self.exponent + (2 * side_bits) as i32 + (5 - 2 * bias);
        let is_tiny = self.exponent < bias - bias / 3;
        Self { exponent: select(is_tiny, bias + 2 * bias / 3, bias - excess.max(0)) }
    }
}
