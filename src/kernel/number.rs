//! The families of numbers that generic kernels ask for, and their operators.

use std::ops;

use super::trace::with;
use super::{Scalar, Val, Value};
use crate::ir::{Binary, Compare, Unary};
use crate::{Complex, bf16, f16};

mod sealed {
    pub trait Sealed {}
}

/// An integer, a float or a complex number: a value with `+`, `-`, `*` and `/`.
pub trait Number: Value + PartialEq + Default + sealed::Sealed {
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
pub trait Float: Field<Real = Self> + Scalar {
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

macro_rules! operators {
    ($($op:ident $method:ident, $assign_op:ident $assign:ident,
       [$($left:tt)+] [$($right:tt)+] |$a:ident, $b:ident| $body:expr;)*) => {$(
        impl<T: $($left)+, R: $($right)+> ops::$op<R> for Val<T> {
            type Output = Self;

            fn $method(self, $b: R) -> Self {
                let $a = self;
                $body
            }
        }

        impl<T: $($left)+, R: $($right)+> ops::$assign_op<R> for Val<T> {
            fn $assign(&mut self, other: R) {
                *self = ops::$op::$method(*self, other);
            }
        }
    )*};
}

operators! {
    Add add, AddAssign add_assign, [Number] [Into<Self>] |a, b| a.binary(Binary::Add, b.into());
    Sub sub, SubAssign sub_assign, [Number] [Into<Self>] |a, b| a.binary(Binary::Sub, b.into());
    Mul mul, MulAssign mul_assign, [Number] [Into<Self>] |a, b| T::product(a, b.into());
    Div div, DivAssign div_assign, [Number] [Into<Self>] |a, b| T::quotient(a, b.into());
    Rem rem, RemAssign rem_assign, [Number + Scalar] [Into<Self>] |a, b| a.binary(Binary::Rem, b.into());
    BitAnd bitand, BitAndAssign bitand_assign, [Bitwise] [Into<Self>] |a, b| a.binary(Binary::And, b.into());
    BitOr bitor, BitOrAssign bitor_assign, [Bitwise] [Into<Self>] |a, b| a.binary(Binary::Or, b.into());
    BitXor bitxor, BitXorAssign bitxor_assign, [Bitwise] [Into<Self>] |a, b| a.binary(Binary::Xor, b.into());
    Shl shl, ShlAssign shl_assign, [Integer] [Operand<Of: Integer>] |a, b| a.shift(Binary::Shl, b);
    Shr shr, ShrAssign shr_assign, [Integer] [Operand<Of: Integer>] |a, b| a.shift(Binary::Shr, b);
}

impl<T: Integer> Val<T> {
    fn shift(self, op: Binary, amount: impl Operand) -> Self {
        let amount = amount.val().id();
        self.map_ids(|tracer, a| tracer.binary(op, a, amount))
    }
}

impl<T: Number> ops::Neg for Val<T> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Unary::Neg)
    }
}

impl<T: Bitwise> ops::Not for Val<T> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Unary::Not)
    }
}

impl<T: Number> std::iter::Sum for Val<T> {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.reduce(|sum, term| sum + term).unwrap_or_else(Self::zero)
    }
}

/// Lets a plain number stand to the left of a run-time one.
macro_rules! plain_on_the_left {
    ($ty:ty: $($op:ident $method:ident),*) => {$(
        impl ops::$op<Val<$ty>> for $ty {
            type Output = Val<$ty>;

            fn $method(self, other: Val<$ty>) -> Val<$ty> {
                ops::$op::$method(Val::from(self), other)
            }
        }
    )*};
}

macro_rules! integers {
    ($($ty:ty),*) => {$(
        impl sealed::Sealed for $ty {}
        impl Number for $ty {}
        impl Bitwise for $ty {}
        impl Integer for $ty {}
        plain_on_the_left!($ty: Add add, Sub sub, Mul mul, Div div, Rem rem);
        plain_on_the_left!($ty: BitAnd bitand, BitOr bitor, BitXor bitxor);

        impl<R: Integer> ops::Shl<Val<R>> for $ty {
            type Output = Val<$ty>;

            fn shl(self, amount: Val<R>) -> Val<$ty> {
                Val::from(self) << amount
            }
        }

        impl<R: Integer> ops::Shr<Val<R>> for $ty {
            type Output = Val<$ty>;

            fn shr(self, amount: Val<R>) -> Val<$ty> {
                Val::from(self) >> amount
            }
        }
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

        plain_on_the_left!($ty: Add add, Sub sub, Mul mul, Div div, Rem rem);
        plain_on_the_left!(Complex<$ty>: Add add, Sub sub, Mul mul, Div div);
    )*};
}

const fn widen(value: f32) -> f64 {
    value as f64
}

plain_on_the_left!(bool: BitAnd bitand, BitOr bitor, BitXor bitxor);
integers!(i8, i16, i32, i64, u8, u16, u32, u64, usize);
floats! {
    f16: u16, f16::to_f64_const;
    bf16: u16, bf16::to_f64_const;
    f32: u32, widen;
    f64: u64, std::convert::identity;
}
