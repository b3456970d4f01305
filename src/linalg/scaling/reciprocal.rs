//! Many divisions by one number, for the price of one.

use super::Scale;
use crate::kernel::*;

/// `1 / x` as two factors, so that it neither overflows nor underflows.
#[derive(Clone, Copy)]
pub(in crate::linalg) struct Reciprocal<T: Field> {
    pub fraction: Val<T>,
    pub power: Val<T::Real>,
}

impl<T: Field> Reciprocal<T> {
    /// That of an infinity is NaN, since a zero would hide it.
    pub fn of(value: Val<T>) -> Self {
        let power = Scale::of(value).recip::<T::Real>();
        let scaled = value.scale(power);
        let one = scaled.real().mul_add(Val::zero(), <T::Real>::lit(1.0));
        let fraction = match T::IS_COMPLEX {
            true => scaled.conj().scale(one / scaled.norm_sqr()),
            false => Val::from_parts(one / scaled.real(), Val::zero()),
        };
        Self { fraction, power }
    }

    pub fn times(self, value: Val<T>) -> Val<T> {
        (value * self.fraction).scale(self.power)
    }
}
