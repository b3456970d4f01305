//! The families of numbers that generic kernels ask for.

use std::fmt::{Debug, LowerExp};

use super::trace::with;
use super::{Scalar, Val, Value};
use crate::ir::{Binary, Compare, Unary};
use crate::{Complex, bf16, f16};

mod sealed {
    pub trait Sealed {}
}

/// An integer, a float or a complex number: a value with `+`, `-`, `*` and `/`.
pub trait Number: Value + PartialEq + Default + Debug + sealed::Sealed {
    /// A literal of this type, converted as by `as`: `T::lit(2.0)`.
    fn lit(value: f64) -> Val<Self> {
        let mut parts = [value, 0.0].into_iter();
        with(|tracer| {
            Val::__assemble(&mut |leaf| {
                tracer.float_literal(tracer.resolve(leaf), parts.next().unwrap_or_default())
            })
        })
    }

    #[doc(hidden)]
    fn product(a: Val<Self>, b: Val<Self>) -> Val<Self> {
        a.binary(Binary::Mul, b)
    }

    #[doc(hidden)]
    fn quotient(a: Val<Self>, b: Val<Self>) -> Val<Self> {
        a.binary(Binary::Div, b)
    }

    #[doc(hidden)]
    fn fused(a: Val<Self>, b: Val<Self>, c: Val<Self>) -> Val<Self> {
        Val::from_ids([with(|tracer| tracer.mul_add(a.ids()[0], b.ids()[0], c.ids()[0]))])
    }
}

/// A signed or unsigned integer. Its arithmetic wraps.
pub trait Integer: Number + Scalar + Bitwise {}

/// An integer or `bool`: a value with `&`, `|`, `^` and `!`.
pub trait Bitwise: Scalar {}

/// A real or complex floating-point number.
pub trait Field: Number {
    /// The type of its real part.
    type Real: Float;

    /// Whether it has an imaginary part.
    const IS_COMPLEX: bool;
}

/// `f16`, `bf16`, `f32` or `f64`.
pub trait Float: Field<Real = Self> + Scalar + LowerExp {
    /// The unsigned integer of the same size.
    type Bits: Integer;

    /// The distance from 1 to the next larger number.
    const EPSILON: f64;
    /// The smallest positive normal number.
    const MIN_POSITIVE: f64;
    /// The largest finite number.
    const MAX: f64;
    /// The significant binary digits, the implicit one included.
    const MANTISSA_DIGITS: u32;
}

impl<T: Float> sealed::Sealed for Complex<T> {}

impl<T: Float> Field for Complex<T> {
    type Real = T;
    const IS_COMPLEX: bool = true;
}

impl Bitwise for bool {}

impl<T: Value> Val<T> {
    pub(crate) fn binary(self, op: Binary, other: Self) -> Self {
        self.zip_ids(other, |tracer, a, b| tracer.binary(op, a, b))
    }

    /// The conjugate where `condition` holds, if this is a complex number.
    pub(crate) fn conjugated_if(self, condition: Val<bool>) -> Self {
        let mut parts = self.ids();
        if T::CONJUGATES {
            parts[1] = with(|tracer| {
                let negated = tracer.unary(Unary::Neg, parts[1]);
                tracer.select(condition.id(), negated, parts[1])
            });
        }
        Self::from_ids(parts)
    }

    pub(crate) fn unary(self, op: Unary) -> Self {
        self.map_ids(|tracer, a| tracer.unary(op, a))
    }
}

impl<T: Scalar> Val<T> {
    /// `self < limit`, for code that the macros do not rewrite.
    pub(crate) fn below(self, limit: impl Into<Self>) -> Val<bool> {
        self.compare(Compare::Lt, limit.into())
    }

    pub(crate) fn compare(self, op: Compare, other: Self) -> Val<bool> {
        Val::of(with(|tracer| tracer.compare(op, self.id(), other.id())))
    }
}

/// A plain primitive or a [`Val`] of one, where the two need not have one type: an index, or the
/// amount of a shift.
pub trait Operand: Copy {
    /// The primitive.
    type Of: Scalar;

    #[doc(hidden)]
    fn val(self) -> Val<Self::Of>;
}

impl<T: Scalar> Operand for T {
    type Of = T;

    fn val(self) -> Val<T> {
        self.into()
    }
}

impl<T: Scalar> Operand for Val<T> {
    type Of = T;

    fn val(self) -> Self {
        self
    }
}

macro_rules! integers {
    ($($ty:ty),*) => {$(
        impl sealed::Sealed for $ty {}
        impl Number for $ty {}
        impl Bitwise for $ty {}
        impl Integer for $ty {}
    )*};
}

macro_rules! floats {
    ($($ty:ty: $bits:ty, $widen:expr;)*) => {$(
        impl sealed::Sealed for $ty {}
        impl Number for $ty {}

        impl Field for $ty {
            type Real = Self;
            const IS_COMPLEX: bool = false;
        }

        impl Float for $ty {
            type Bits = $bits;
            const EPSILON: f64 = $widen(<$ty>::EPSILON);
            const MIN_POSITIVE: f64 = $widen(<$ty>::MIN_POSITIVE);
            const MAX: f64 = $widen(<$ty>::MAX);
            const MANTISSA_DIGITS: u32 = <$ty>::MANTISSA_DIGITS;
        }
    )*};
}

const fn widen(value: f32) -> f64 {
    value as f64
}

integers!(i8, i16, i32, i64, u8, u16, u32, u64, usize, isize);
floats! {
    f16: u16, f16::to_f64_const;
    bf16: u16, bf16::to_f64_const;
    f32: u32, widen;
    f64: u64, std::convert::identity;
}
