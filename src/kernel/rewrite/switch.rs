//! A `match` on numbers, which may be run-time ones.
//!
//! The macro works out the number of the arm by comparisons, and passes all the arms as one closure.

use std::marker::PhantomData;
use std::ops::Range;

use super::branch::trace_both;
use super::{Flow, Lift, Unify};
use crate::kernel::{Scalar, State, Val};

/// A number that a pattern is compared with. A method call finds it behind any references.
pub trait Subject: Copy {
    type Plain;

    fn __subject(&self) -> Self {
        *self
    }

    /// For rustc to check that some patterns cover every value. It is never called.
    fn __plain(&self) -> Self::Plain {
        unreachable!()
    }
}

impl<T: Scalar> Subject for T {
    type Plain = T;
}

impl<T: Scalar> Subject for Val<T> {
    type Plain = T;
}

impl Subject for i128 {
    type Plain = Self;
}

impl Subject for u128 {
    type Plain = Self;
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
