//! One Householder reflector, for a vector anywhere in the exponent range.

use crate::kernel::*;
use crate::linalg::scaling::{Scale, ScaledNorm};

/// `H = I - tau v v^H` with `H^H (alpha, tail) = (beta, 0)`, as from LAPACK's LARFG.
#[derive(Clone, Copy)]
pub(in crate::linalg) struct Reflector<T: Field> {
    pub alpha: Val<T>,
    pub beta: Val<T::Real>,
    pub tau: Val<T>,
    /// The scale of the tail.
    pub scale: Scale,
    /// After its leading 1, `v` is `tail / scale * factor`.
    pub factor: Val<T>,
}

impl<T: Field> Reflector<T> {
    #[device]
    pub fn new(alpha: Val<T>, tail: ScaledNorm<T::Real>) -> Self {
        let scale = tail.scale.max(Scale::of(alpha));
        let head = scale.divide(alpha);
        let beta = -(head.norm_sqr() + tail.squares_under(scale)).sqrt().copysign(head.real());
        let gap = head - real::<T>(beta);
        let tau = Val::<T>::from_parts(-gap.real() / beta, -gap.imag() / beta);
        let factor = gap.recip().scale(tail.scale.over::<T::Real>(scale));

        let zero = Val::<T::Real>::zero();
        let is_identity = (tail.squares == zero) & (alpha.imag() == zero);
        Self {
            alpha,
            beta: select(is_identity, alpha.real(), beta * scale.value::<T::Real>()),
            tau: select(is_identity, Val::zero(), tau),
            scale: tail.scale,
            factor: select(is_identity, Val::zero(), factor),
        }
    }

    /// The entry of `v` that comes from an entry of the tail.
    pub fn entry(&self, tail: Val<T>) -> Val<T> {
        self.scale.divide(tail) * self.factor
    }
}

/// A real number as a `T`.
pub(in crate::linalg) fn real<T: Field>(value: Val<T::Real>) -> Val<T> {
    Val::from_parts(value, Val::zero())
}
