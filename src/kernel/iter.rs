//! Iterators whose length is known only at run time.

use std::iter::{Product, Sum, empty, once};

use super::rewrite::{Borrowed, Ended, Iterate, Lift};
use super::{Array, Index, State, Val, Value, device};

/// What `iter()` gives for an [`Array`], and what a range with a run-time end is when a method is
/// called on it. A `for` over it is a loop on the device.
///
/// It has these methods of Rust's `Iterator`, with their meaning.
#[must_use = "an iterator does nothing until it is run"]
pub struct Iter<'a, I> {
    pub(crate) len: Val<usize>,
    /// The item at a position below `len`.
    pub(crate) item: Box<dyn Fn(Val<usize>) -> I + Sync + 'a>,
}

impl<T: Value, S> Array<T, S> {
    /// The elements, in order.
    pub fn iter(&self) -> Iter<'_, &Val<T>> {
        Iter::new(self.len(), |index| {
            self.lent.push_get(Box::new(self.unchecked(index).load_one()))
        })
    }

    /// The elements, in order, to be written with `*element = ..`.
    pub fn iter_mut(&mut self) -> Iter<'_, Borrowed<'_, T>> {
        let this = &*self;
        Iter::new(this.len(), |index| Borrowed::of(this.unchecked(index)))
    }
}

impl<'a, T: Value, S> From<&'a Array<T, S>> for Iter<'a, &'a Val<T>> {
    fn from(array: &'a Array<T, S>) -> Self {
        array.iter()
    }
}

impl<'a, T: Value> Iter<'a, &'a Val<T>> {
    /// The values behind the references.
    pub fn copied(self) -> Iter<'a, Val<T>> {
        self.map(|value| *value)
    }

    /// The same as [`Self::copied`].
    pub fn cloned(self) -> Iter<'a, Val<T>> {
        self.copied()
    }
}

impl<'a, I: 'a> Iter<'a, I> {
    pub(crate) fn new(len: Val<usize>, item: impl Fn(Val<usize>) -> I + Sync + 'a) -> Self {
        Self { len, item: Box::new(item) }
    }

    /// What `change` makes of each item.
    pub fn map<J: 'a>(self, change: impl Fn(I) -> J + Sync + 'a) -> Iter<'a, J> {
        Iter::new(self.len, move |position| change((self.item)(position)))
    }

    /// Each item after its position.
    pub fn enumerate(self) -> Iter<'a, (Val<usize>, I)> {
        Iter::new(self.len, move |position| (position, (self.item)(position)))
    }

    /// Pairs of items, as many as the shorter has.
    pub fn zip<J: 'a>(self, other: impl Into<Iter<'a, J>>) -> Iter<'a, (I, J)> {
        let other = other.into();
        Iter::new(self.len.min(other.len), move |position| {
            ((self.item)(position), (other.item)(position))
        })
    }

    /// The items from last to first.
    pub fn rev(self) -> Self {
        Self::new(self.len, move |position| (self.item)(self.len - 1 - position))
    }

    /// All but the first `count` items.
    pub fn skip(self, count: impl Index) -> Self {
        let count = count.index().min(self.len);
        Self::new(self.len - count, move |position| (self.item)(position + count))
    }

    /// At most the first `count` items.
    pub fn take(self, count: impl Index) -> Self {
        Self { len: self.len.min(count.index()), ..self }
    }

    /// The first item, and each that is `step` after another. A step of 0 is a fault.
    #[track_caller]
    pub fn step_by(self, step: impl Index) -> Self {
        super::rewrite::steps(0, self.len, false).step_by(step.index()).values().map(self.item)
    }

    /// The number of items.
    pub fn count(self) -> Val<usize> {
        self.len
    }

    /// Combines `first` with each item in turn. A plain `first` becomes a run-time one.
    #[track_caller]
    pub fn fold<B: Lift>(
        self,
        first: B,
        combine: impl Fn(B::Lifted, I) -> B::Lifted + Sync,
    ) -> B::Lifted {
        self.accumulate(first.lift(), combine)
    }

    /// The sum of the items, from first to last.
    #[track_caller]
    pub fn sum<S: Sum<I> + Sum + State>(self) -> S {
        self.accumulate(empty::<S>().sum(), |total, item| {
            [total, once(item).sum()].into_iter().sum()
        })
    }

    /// The product of the items, from first to last.
    #[track_caller]
    pub fn product<P: Product<I> + Product + State>(self) -> P {
        self.accumulate(empty::<P>().product(), |total, item| {
            [total, once(item).product()].into_iter().product()
        })
    }

    /// Whether `test` holds for some item. It stops at the first.
    #[device]
    pub fn any(self, test: impl Fn(I) -> Val<bool>) -> Val<bool> {
        for item in self {
            if test(item) {
                return true;
            }
        }
        false.into()
    }

    /// Whether `test` holds for every item. It stops at the first for which it does not.
    pub fn all(self, test: impl Fn(I) -> Val<bool> + Sync) -> Val<bool> {
        !self.any(|item| !test(item))
    }

    #[track_caller]
    fn accumulate<S: State>(self, first: S, combine: impl Fn(S, I) -> S + Sync) -> S {
        let mut total = Some(first);
        let turn = |total: &mut &mut Option<S>, item| {
            **total = total.take().map(|so_far| combine(so_far, item));
            Ended(())
        };
        self.each(&mut total, turn);
        total.unwrap_or_else(|| super::rewrite::abandon())
    }
}
