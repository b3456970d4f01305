//! Lets plain and run-time values meet in assignments, branches, casts and `let mut`.

use crate::Complex;
use crate::kernel::{Scalar, State, Val, Value};

/// The right side of an assignment, as the type of the left.
#[diagnostic::on_unimplemented(
    message = "cannot assign a `{Self}` to a `{To}`",
    note = "for a generic `Val<T>`, write a literal as `T::lit(2.0)`",
    note = "what holds run-time values must be a `Val` itself: `Val<f32>` rather than `f32`"
)]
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

impl<T: Value, const N: usize> Coerce<Val<[T; N]>> for [Val<T>; N] {
    fn coerce(self) -> Val<[T; N]> {
        self.into()
    }
}

impl<T: Value, const N: usize> Coerce<[Val<T>; N]> for [T; N] {
    fn coerce(self) -> [Val<T>; N] {
        self.map(Val::from)
    }
}

impl<T: Value> Coerce<Val<Complex<T>>> for Complex<Val<T>> {
    fn coerce(self) -> Val<Complex<T>> {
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

impl<T: Value> Lift for Complex<Val<T>> {
    type Lifted = Val<Complex<T>>;

    fn lift(self) -> Self::Lifted {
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

/// What a `let` with no value holds until a branch sets it.
#[diagnostic::on_unimplemented(
    message = "an `if` or a loop cannot be the first to set a `{Self}`",
    note = "give the variable a first value, or write `let x = if ..`"
)]
pub trait Blank {
    fn blank() -> Self;
}

impl<T: Value> Blank for Val<T> {
    fn blank() -> Self {
        Self::zero()
    }
}

impl<B: Blank, const N: usize> Blank for [B; N] {
    fn blank() -> Self {
        std::array::from_fn(|_| B::blank())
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

        #[allow(clippy::unused_unit)]
        impl<$($item: Blank),*> Blank for ($($item,)*) {
            fn blank() -> Self {
                ($($item::blank(),)*)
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

/// The left side of `as`.
#[diagnostic::on_unimplemented(
    message = "`as` in a kernel converts primitives, not a `{Self}`",
    note = "cast a compile-time enum or `char` in a plain function, which the kernel can call"
)]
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

    fn cast<U: Scalar>(self) -> U {
        U::from_raw(super::with(|tracer| {
            let plain = tracer.literal(T::LEAF.ty(), self.raw());
            let converted = tracer.cast(plain, U::LEAF.ty());
            tracer.constant(converted).expect("a cast of a constant is a constant")
        }))
    }
}
