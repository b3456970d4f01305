//! Sums of squares that neither overflow nor underflow.

use super::Scale;
use crate::collective;
use crate::kernel::*;

/// A vector's norm, as `scale * sqrt(squares)`. Only a zero vector has no squares.
#[derive(Clone, Copy, State)]
pub(in crate::linalg) struct ScaledNorm<R: Float> {
    pub scale: Scale,
    pub squares: Val<R>,
}

impl<R: Float> ScaledNorm<R> {
    pub fn zero() -> Self {
        Self { scale: Scale::smallest(), squares: Val::zero() }
    }

    pub fn of<T: Field<Real = R>>(value: Val<T>) -> Self {
        let scale = Scale::of(value);
        Self { scale, squares: scale.divide(value).norm_sqr() }
    }

    /// The norm of both vectors together.
    pub fn join(self, other: Self) -> Self {
        let scale = self.scale.max(other.scale);
        Self { scale, squares: self.squares_under(scale) + other.squares_under(scale) }
    }

    /// The norm of all the work-items' vectors together. It is a barrier, and another must come
    /// before the same call is reached again.
    #[device]
    pub fn across_group(self) -> Self {
        let (lanes, count) = (sub_group::size(), local_size() / sub_group::size());
        if lanes == 1 {
            Self::unpack(collective::reduce(self.pack(), |a, b| {
                Self::unpack(a).join(Self::unpack(b)).pack()
            }))
        } else {
            // Every step waits for this, so each sub-group finishes it rather than meet again.
            // SAFETY: each sub-group writes its entry before the barrier.
            let mut norms = unsafe { Shared::<[R; 2]>::uninit(count) };
            norms.store_if(sub_group::id(), self.across_sub_group().pack(), sub_group::lane() == 0);
            barrier();
            let places = (0..count).step_by(lanes).map(|first| sub_group::lane() + first);
            let own = places.map(|place| Self::unpack(norms.load_or_zero(place, place < count)));
            own.reduce(Self::join).unwrap_or(self).across_sub_group()
        }
    }

    /// The norm of the vectors of a sub-group's work-items together.
    pub fn across_sub_group(self) -> Self {
        let scale = Scale { exponent: sub_group::reduce(self.scale.exponent, |a, b| a.max(b)) };
        Self { scale, squares: sub_group::reduce(self.squares_under(scale), |a, b| a + b) }
    }

    fn pack(self) -> Val<[R; 2]> {
        [self.scale.value(), self.squares].into()
    }

    fn unpack(packed: Val<[R; 2]>) -> Self {
        Self { scale: Scale::of(packed[0]), squares: packed[1] }
    }

    pub fn value(self) -> Val<R> {
        self.squares.sqrt() * self.scale.value::<R>()
    }

    pub fn squares_under(self, larger: Scale) -> Val<R> {
        let ratio = self.scale.over::<R>(larger);
        self.squares * ratio * ratio
    }
}
