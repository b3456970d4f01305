//! The operators of run-time values, with plain ones and references on either side.

use std::iter::{Product, Sum};
use std::ops;
use std::panic::Location;

use super::trace::with;
use super::{Bitwise, Integer, Number, Operand, Scalar, Val, Value};
use crate::ir::{Binary, Unary};
use crate::{Complex, bf16, f16};

/// What can stand to the right of a `Val<T>`.
#[diagnostic::on_unimplemented(
    message = "a `Val<{T}>` cannot be combined with a `{Self}`",
    note = "beside a generic `Val<T>`, write a literal as `T::lit(2.0)`",
    note = "convert a value of another type with `as`, or with `.cast::<T>()` if that is generic"
)]
pub trait Term<T: Value> {
    fn term(self) -> Val<T>;
}

#[diagnostic::do_not_recommend]
impl<T: Value, R: Into<Val<T>>> Term<T> for R {
    fn term(self) -> Val<T> {
        self.into()
    }
}

macro_rules! operators {
    ($($op:ident $method:ident, $assign_op:ident $assign:ident,
       [$($left:tt)+] [$($right:tt)+] |$a:ident, $b:ident| $body:expr;)*) => {$(
        impl<T: $($left)+, R: $($right)+> ops::$op<R> for Val<T> {
            type Output = Self;

            #[track_caller]
            fn $method(self, $b: R) -> Self {
                let $a = self;
                $body
            }
        }

        impl<T: $($left)+, R: $($right)+> ops::$op<R> for &Val<T> {
            type Output = Val<T>;

            #[track_caller]
            fn $method(self, other: R) -> Val<T> {
                ops::$op::$method(*self, other)
            }
        }

        impl<T: $($left)+, R: $($right)+> ops::$assign_op<R> for Val<T> {
            #[track_caller]
            fn $assign(&mut self, other: R) {
                *self = ops::$op::$method(*self, other);
            }
        }
    )*};
}

operators! {
    Add add, AddAssign add_assign, [Number] [Term<T>] |a, b| a.binary(Binary::Add, a.watched(Binary::Add, b));
    Sub sub, SubAssign sub_assign, [Number] [Term<T>] |a, b| a.binary(Binary::Sub, a.watched(Binary::Sub, b));
    Mul mul, MulAssign mul_assign, [Number] [Term<T>] |a, b| T::product(a, a.watched(Binary::Mul, b));
    Div div, DivAssign div_assign, [Number] [Term<T>] |a, b| T::quotient(a, b.term());
    Rem rem, RemAssign rem_assign, [Number + Scalar] [Term<T>] |a, b| a.binary(Binary::Rem, b.term());
    BitAnd bitand, BitAndAssign bitand_assign, [Bitwise] [Term<T>] |a, b| a.binary(Binary::And, b.term());
    BitOr bitor, BitOrAssign bitor_assign, [Bitwise] [Term<T>] |a, b| a.binary(Binary::Or, b.term());
    BitXor bitxor, BitXorAssign bitxor_assign, [Bitwise] [Term<T>] |a, b| a.binary(Binary::Xor, b.term());
    Shl shl, ShlAssign shl_assign, [Integer] [Operand<Of: Integer>] |a, b| a.shift(Binary::Shl, b);
    Shr shr, ShrAssign shr_assign, [Integer] [Operand<Of: Integer>] |a, b| a.shift(Binary::Shr, b);
}

impl<T: Number> Val<T> {
    /// The other operand of an operation that the checker watches for wrapping.
    #[track_caller]
    fn watched(self, op: Binary, other: impl Term<T>) -> Self {
        let (other, site) = (other.term(), Location::caller());
        with(|tracer| tracer.watch_for_wraps(op, [self.ids()[0], other.ids()[0]], site));
        other
    }
}

impl<T: Integer> Val<T> {
    fn shift(self, op: Binary, amount: impl Operand) -> Self {
        let amount = amount.val().id();
        self.map_ids(|tracer, a| tracer.binary(op, a, amount))
    }
}

/// What a value and a reference to one both have.
macro_rules! either_way {
    ($($ty:ty),*) => {$(
        impl<'a, T: Number> ops::Neg for $ty {
            type Output = Val<T>;

            fn neg(self) -> Val<T> {
                self.unary(Unary::Neg)
            }
        }

        impl<'a, T: Bitwise> ops::Not for $ty {
            type Output = Val<T>;

            fn not(self) -> Val<T> {
                self.unary(Unary::Not)
            }
        }

        impl<'a, T: Number> Sum<$ty> for Val<T> {
            fn sum<I: Iterator<Item = $ty>>(terms: I) -> Self {
                terms.map(Term::<T>::term).reduce(|sum, term| sum + term).unwrap_or_else(Self::zero)
            }
        }

        impl<'a, T: Number> Product<$ty> for Val<T> {
            fn product<I: Iterator<Item = $ty>>(factors: I) -> Self {
                factors.map(Term::<T>::term).reduce(|all, factor| all * factor).unwrap_or_else(|| T::lit(1.0))
            }
        }
    )*};
}

either_way!(Val<T>, &'a Val<T>);

/// Lets a plain number stand to the left of a run-time one.
macro_rules! plain_on_the_left {
    ([$($plain:ty => $ty:ty),*] $operators:tt) => {$(
        plain_on_the_left!($plain, $ty, Val<$ty>, $operators);
        plain_on_the_left!($plain, $ty, &Val<$ty>, $operators);
    )*};
    ([$($ty:ty),*] $operators:tt) => {
        plain_on_the_left!([$($ty => $ty),*] $operators);
    };
    ($plain:ty, $ty:ty, $right:ty, [$($op:ident $method:ident),*]) => {$(
        impl ops::$op<$right> for $plain {
            type Output = Val<$ty>;

            #[track_caller]
            fn $method(self, other: $right) -> Val<$ty> {
                ops::$op::$method(Term::<$ty>::term(self), other)
            }
        }
    )*};
}

/// Lets a reference to a plain number, as a table's iterator gives, stand on either side.
macro_rules! plain_references {
    ($($ty:ty),*) => {$(
        impl Term<$ty> for &$ty {
            fn term(self) -> Val<$ty> {
                Val::from(*self)
            }
        }

        plain_on_the_left!([&$ty => $ty] [Add add, Sub sub, Mul mul, Div div, Rem rem]);
    )*};
}

plain_references!(f16, bf16, f32, f64);
plain_on_the_left!([f16, bf16, f32, f64] [Add add, Sub sub, Mul mul, Div div, Rem rem]);
plain_on_the_left!([Complex<f16>, Complex<bf16>, Complex<f32>, Complex<f64>] [Add add, Sub sub, Mul mul, Div div]);
plain_on_the_left!([bool] [BitAnd bitand, BitOr bitor, BitXor bitxor]);

macro_rules! integers {
    ($($ty:ty),*) => {$(
        plain_references!($ty);
        plain_on_the_left!([$ty] [Add add, Sub sub, Mul mul, Div div, Rem rem, BitAnd bitand, BitOr bitor, BitXor bitxor]);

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

integers!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);

/// Rust has no literals of the 16-bit floats, so an `f64` stands for one.
macro_rules! halves {
    ($($ty:ty),*) => {$(
        impl Term<$ty> for f64 {
            fn term(self) -> Val<$ty> {
                <$ty>::lit(self)
            }
        }

        plain_on_the_left!([f64 => $ty] [Add add, Sub sub, Mul mul, Div div, Rem rem]);

        impl Val<$ty> {
            /// The same number as an `f32`.
            pub fn to_f32(self) -> Val<f32> {
                self.cast()
            }

            /// The same number as an `f64`.
            pub fn to_f64(self) -> Val<f64> {
                self.cast()
            }
        }
    )*};
}

halves!(f16, bf16);
