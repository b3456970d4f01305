//! A `match` on numbers, which may be run-time ones.
//!
//! The macro works out the number of the arm by comparisons, and passes all the arms as one closure.

use std::marker::PhantomData;
use std::ops::Range;

use super::branch::trace_both;
use super::{Flow, Lift, Unify};
use crate::ir::Compare;
use crate::kernel::{Scalar, State, Val};

/// A number that a pattern is compared with. A method call finds it behind any references.
pub trait Subject: Copy {
    fn __subject(&self) -> Self {
        *self
    }
}

impl<T: Scalar> Subject for T {}
impl<T: Scalar> Subject for Val<T> {}
impl Subject for i128 {}
impl Subject for u128 {}

/// What a pattern is tried on, which need not be a number if the pattern is a name.
pub struct Tested<'a, S: ?Sized>(pub &'a S);

macro_rules! run_time_tests {
    ($($ty:ty),*) => {$(
        impl<'a, T: Scalar> Tested<'a, $ty> {
            pub fn __is(self, constant: T, _: impl FnOnce(&T) -> bool) -> Val<bool> {
                self.0.compare(Compare::Eq, constant.into())
            }

            /// For rustc to check that some patterns cover every value. It is never called.
            pub fn __plain(self) -> &'a T {
                unreachable!()
            }
        }
    )*};
}

run_time_tests!(Val<T>, &Val<T>);

pub trait AnyTested<'a, S: ?Sized + 'a>: Sized {
    fn __is<C>(self, _: C, fits: impl FnOnce(&S) -> bool) -> bool {
        fits(self.__plain())
    }

    fn __plain(self) -> &'a S;
}

impl<'a, S: ?Sized> AnyTested<'a, S> for Tested<'a, S> {
    fn __plain(self) -> &'a S {
        self.0
    }
}

/// Tells a closure the type of its state. A bound would too, but would also fix its kind.
pub struct Witness<S>(PhantomData<fn(S) -> S>);

impl<S> Witness<S> {
    pub fn of(_: &S) -> Self {
        Self(PhantomData)
    }

    pub fn typed<'a>(&self, state: &'a mut S) -> &'a mut S {
        state
    }
}

/// The value of one arm.
pub struct Arm<A>(pub A);

/// The value of one of two groups of arms.
pub enum Either<A, B> {
    First(A),
    Second(B),
}

/// The value of an arm that has a type of its own, or of one like `x.into()` that takes the others'.
pub enum Typing<R: Arms> {
    Own(R),
    Inferred(R::Common),
}

/// The values of some arms, which have a common type.
pub trait Arms {
    type Common;

    fn common(self) -> Self::Common;
}

impl<A> Arms for Arm<A> {
    type Common = A;

    fn common(self) -> A {
        self.0
    }
}

impl<R: Arms> Arms for Typing<R> {
    type Common = R::Common;

    fn common(self) -> R::Common {
        match self {
            Self::Own(arms) => arms.common(),
            Self::Inferred(value) => value,
        }
    }
}

impl<A: Arms<Common: Unify<B::Common>>, B: Arms> Arms for Either<A, B> {
    type Common = <A::Common as Unify<B::Common>>::Both;

    fn common(self) -> Self::Common {
        match self {
            Self::First(first) => first.common().left(),
            Self::Second(second) => A::Common::right(second.common()),
        }
    }
}

/// The number of an arm, below `count`. The closure `F` runs one, and may change `S`.
pub trait Switch<S, F> {
    type Output;

    fn switch(self, count: u32, state: S, arms: F) -> Flow<Self::Output>;
}

impl<S, R: Arms, F: FnOnce(u32, &mut S) -> Flow<R>> Switch<S, F> for u32 {
    type Output = R::Common;

    fn switch(self, _: u32, mut state: S, arms: F) -> Flow<R::Common> {
        arms(self, &mut state).map(R::common)
    }
}

impl<S: State, R: Arms<Common: Lift>, F: Fn(u32, &mut S) -> Flow<R> + Sync> Switch<S, F>
    for Val<u32>
{
    type Output = <R::Common as Lift>::Lifted;

    #[track_caller]
    fn switch(self, count: u32, mut state: S, arms: F) -> Flow<Self::Output> {
        bisect(self, 0..count, &mut state, &|arm, state| {
            arms(arm, state).map(|it| it.common().lift())
        })
    }
}

#[track_caller]
fn bisect<S: State, R: State>(
    arm: Val<u32>,
    among: Range<u32>,
    state: &mut S,
    arms: &dyn Fn(u32, &mut S) -> Flow<R>,
) -> Flow<R> {
    let middle = among.start.midpoint(among.end);
    if middle == among.start {
        return arms(middle, state);
    }
    trace_both(arm.below(middle), state, &|is_lower, state| {
        bisect(arm, if is_lower { among.start..middle } else { middle..among.end }, state, arms)
    })
}
