//! Lets plain and run-time values meet in assignments, comparisons, casts and `let mut`.

use crate::Complex;
use crate::ir::Compare;
use crate::kernel::{Scalar, State, Val, Value};

/// The right side of an assignment, as the type of the left.
#[diagnostic::on_unimplemented(message = "cannot assign a `{Self}` to a `{To}`")]
pub trait Coerce<To> {
    fn coerce(self) -> To;
}

impl<T> Coerce<T> for T {
    fn coerce(self) -> T {
        self
    }
}

impl<T: Value> Coerce<Val<T>> for T {
    fn coerce(self) -> Val<T> {
        self.into()
    }
}

/// The common type of two branches or two ends of a range: a run-time one if either is.
#[diagnostic::on_unimplemented(message = "`{Self}` and `{B}` are not the same type")]
pub trait Unify<B> {
    type Both;

    fn left(self) -> Self::Both;
    fn right(other: B) -> Self::Both;
}

impl<T> Unify<T> for T {
    type Both = T;

    fn left(self) -> T {
        self
    }

    fn right(other: T) -> T {
        other
    }
}

impl<T: Value> Unify<T> for Val<T> {
    type Both = Self;

    fn left(self) -> Self {
        self
    }

    fn right(other: T) -> Self {
        other.into()
    }
}

impl<T: Value> Unify<Val<T>> for T {
    type Both = Val<T>;

    fn left(self) -> Val<T> {
        self.into()
    }

    fn right(other: Val<T>) -> Val<T> {
        other
    }
}

/// Turns the plain numbers in something into run-time ones.
#[diagnostic::on_unimplemented(
    message = "a run-time `if` cannot give a `{Self}`",
    note = "it can give numbers, `Val`s, and tuples, arrays and `#[derive(State)]` structs of them"
)]
pub trait Lift {
    type Lifted: State;

    fn lift(self) -> Self::Lifted;
}

impl<T: Scalar> Lift for T {
    type Lifted = Val<T>;

    fn lift(self) -> Val<T> {
        self.into()
    }
}

impl<T: Value> Lift for Complex<T> {
    type Lifted = Val<Self>;

    fn lift(self) -> Val<Self> {
        self.into()
    }
}

impl<T: Value> Lift for Val<T> {
    type Lifted = Self;

    fn lift(self) -> Self {
        self
    }
}

impl<L: Lift, const N: usize> Lift for [L; N] {
    type Lifted = [L::Lifted; N];

    fn lift(self) -> Self::Lifted {
        self.map(L::lift)
    }
}

macro_rules! tuples {
    ($(($($item:ident $index:tt),*))*) => {$(
        #[allow(clippy::unused_unit)]
        impl<$($item: Lift),*> Lift for ($($item,)*) {
            type Lifted = ($($item::Lifted,)*);

            fn lift(self) -> Self::Lifted {
                ($(self.$index.lift(),)*)
            }
        }
    )*};
}

for_tuples!(tuples);

/// `(&x).__kind().apply(x)` lifts `x` if it can be lifted, and keeps it otherwise: method
/// resolution tries [`LiftKind`] before it adds the reference that [`KeepKind`] needs.
pub trait LiftKind {
    fn __kind(&self) -> Lifting {
        Lifting
    }
}

pub trait KeepKind {
    fn __kind(&self) -> Keeping {
        Keeping
    }
}

impl<T: Lift> LiftKind for T {}
impl<T> KeepKind for &T {}

pub struct Lifting;
pub struct Keeping;

impl Lifting {
    pub fn apply<T: Lift>(self, value: T) -> T::Lifted {
        value.lift()
    }
}

impl Keeping {
    pub fn apply<T>(self, value: T) -> T {
        value
    }
}

#[diagnostic::on_unimplemented(message = "cannot compare a `{Self}` with a `{B}`")]
pub trait Equate<B: ?Sized> {
    type Answer;

    fn eq(&self, other: &B) -> Self::Answer;
    fn ne(&self, other: &B) -> Self::Answer;
}

#[diagnostic::on_unimplemented(message = "cannot order a `{Self}` and a `{B}`")]
pub trait Rank<B: ?Sized> {
    type Answer;

    fn lt(&self, other: &B) -> Self::Answer;
    fn le(&self, other: &B) -> Self::Answer;
    fn gt(&self, other: &B) -> Self::Answer;
    fn ge(&self, other: &B) -> Self::Answer;
}

macro_rules! plain_comparisons {
    ($name:ident by $std:ident: $($method:ident),*) => {
        impl<T: $std + ?Sized> $name<T> for T {
            type Answer = bool;

            $(fn $method(&self, other: &T) -> bool {
                $std::$method(self, other)
            })*
        }
    };
}

plain_comparisons!(Equate by PartialEq: eq, ne);
plain_comparisons!(Rank by PartialOrd: lt, le, gt, ge);

/// Whether any primitive of `a` differs from that of `b`.
fn differ<T: Value>(a: Val<T>, b: Val<T>) -> Val<bool> {
    let pairs = a.ids().into_iter().zip(b.ids());
    let each = pairs.map(|(a, b)| super::with(|tracer| tracer.compare(Compare::Ne, a, b)));
    each.fold(false.into(), |any: Val<bool>, id| any | Val::of(id))
}

macro_rules! run_time_comparisons {
    ($($left:ty, $right:ty;)*) => {$(
        impl<T: Value> Equate<$right> for $left {
            type Answer = Val<bool>;

            fn eq(&self, other: &$right) -> Val<bool> {
                !Equate::ne(self, other)
            }

            fn ne(&self, other: &$right) -> Val<bool> {
                differ::<T>((*self).into(), (*other).into())
            }
        }

        impl<T: Scalar> Rank<$right> for $left {
            type Answer = Val<bool>;

            fn lt(&self, other: &$right) -> Val<bool> {
                Val::<T>::from(*self).compare(Compare::Lt, (*other).into())
            }

            fn le(&self, other: &$right) -> Val<bool> {
                Val::<T>::from(*self).compare(Compare::Le, (*other).into())
            }

            fn gt(&self, other: &$right) -> Val<bool> {
                Val::<T>::from(*other).compare(Compare::Lt, (*self).into())
            }

            fn ge(&self, other: &$right) -> Val<bool> {
                Val::<T>::from(*other).compare(Compare::Le, (*self).into())
            }
        }
    )*};
}

run_time_comparisons! {
    Val<T>, Val<T>;
    Val<T>, T;
    T, Val<T>;
}

/// The left side of `as`.
#[diagnostic::on_unimplemented(message = "`as` in a kernel converts primitives, not a `{Self}`")]
pub trait Cast {
    type To<U: Scalar>;

    fn cast<U: Scalar>(self) -> Self::To<U>;
}

impl<T: Scalar> Cast for Val<T> {
    type To<U: Scalar> = Val<U>;

    fn cast<U: Scalar>(self) -> Val<U> {
        self.cast()
    }
}

impl<T: Scalar> Cast for T {
    type To<U: Scalar> = U;

    /// The tracer folds the conversion, in the host's own width of `usize`.
    fn cast<U: Scalar>(self) -> U {
        let [from, to] = [super::super::memory::leaves::<T>(), super::super::memory::leaves::<U>()];
        U::from_raw(super::with(|tracer| {
            let plain = tracer.literal(from[0].ty, self.raw());
            let converted = tracer.cast(plain, to[0].ty);
            tracer.constant(converted).expect("a cast of a constant is a constant")
        }))
    }
}
