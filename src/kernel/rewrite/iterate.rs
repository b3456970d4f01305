//! `for` over anything but a range: a device loop over an [`Iter`], and otherwise an unrolled one.

use std::ops::{Range, RangeInclusive};

use super::{Borrowed, Ended, Flow, Left, Unify, steps, unrolled};
use crate::kernel::{Array, Integer, Iter, State, Val, Value};

#[diagnostic::on_unimplemented(message = "a `for` cannot run over a `{Self}`")]
pub trait Items {
    type Item;
}

/// What a `for` runs over, when its body is the closure `F` and changes `S`.
pub trait Iterate<S, F>: Items {
    fn each(self, state: S, body: F) -> Flow<()>;
}

#[track_caller]
pub fn iterate<I: Iterate<S, F>, S, F: Fn(&mut S, I::Item) -> Flow<()>>(
    items: I,
    state: S,
    body: F,
) -> Flow<()> {
    items.each(state, body)
}

impl<I: IntoIterator> Items for I {
    type Item = I::Item;
}

impl<I: IntoIterator, S, F: Fn(&mut S, I::Item) -> Flow<()>> Iterate<S, F> for I {
    fn each(self, mut state: S, body: F) -> Flow<()> {
        for item in self {
            unrolled();
            let Ended(()) = body(&mut state, item) else { return Left };
        }
        Ended(())
    }
}

impl<I> Items for Iter<'_, I> {
    type Item = I;
}

impl<I, S: State, F: Fn(&mut S, I) -> Flow<()> + Sync> Iterate<S, F> for Iter<'_, I> {
    #[track_caller]
    fn each(self, state: S, body: F) -> Flow<()> {
        steps(0, self.len, false)
            .each(state, |state, _, position| body(state, (self.item)(position)));
        Ended(())
    }
}

/// Lets a `for` run over a type by way of another.
macro_rules! forward {
    ($([$($generics:tt)*] $ty:ty, $item:ty, |$this:ident| $items:expr;)*) => {$(
        impl<$($generics)*> Items for $ty {
            type Item = $item;
        }

        impl<$($generics)*, S: State, F: Fn(&mut S, $item) -> Flow<()> + Sync> Iterate<S, F> for $ty {
            #[track_caller]
            fn each(self, state: S, body: F) -> Flow<()> {
                let $this = self;
                $items.each(state, body)
            }
        }
    )*};
}

forward! {
    ['a, T: Value, Space] &'a Array<T, Space>, &'a Val<T>, |array| array.iter();
    ['a, T: Value, Space] &'a mut Array<T, Space>, Borrowed<'a, T>, |array| array.iter_mut();
    [T: Value, const N: usize] Val<[T; N]>, Val<T>, |value| (*value);
}

/// `start..end`, with a plain end made a run-time one if the other is.
pub fn range<A: Unify<B>, B>(start: A, end: B) -> Range<A::Both> {
    start.left()..A::right(end)
}

pub fn inclusive_range<A: Unify<B>, B>(start: A, end: B) -> RangeInclusive<A::Both> {
    start.left()..=A::right(end)
}

/// A range that a method is called on.
pub struct Ranged<R>(pub R);

impl<T: Integer> Ranged<Range<Val<T>>> {
    pub fn __items(self) -> Iter<'static, Val<T>> {
        steps(self.0.start, self.0.end, false).values()
    }
}

impl<T: Integer> Ranged<RangeInclusive<Val<T>>> {
    pub fn __items(self) -> Iter<'static, Val<T>> {
        steps(*self.0.start(), *self.0.end(), true).values()
    }
}

pub trait AnyRange<R> {
    fn __items(self) -> R;
}

impl<R> AnyRange<R> for Ranged<R> {
    fn __items(self) -> R {
        self.0
    }
}
