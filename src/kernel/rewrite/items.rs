//! A Rust array or slice at a run-time index: by selects, or from a table if it holds many constants.

use std::ops::{Deref, DerefMut};

use super::index::{At, AtMut, Loaded};
use super::{Lift, Snapshot, abandon};
use crate::ScalarType::U32;
use crate::ir::{Binary, Compare};
use crate::kernel::trace::{Bound, Id, Tracer, here, with};
use crate::kernel::{Index, Integer, State, Val};

/// Up to this many constants, selects are faster than a load.
const MAX_SELECTS: usize = 8;

/// A copy of the item at `index`, or zeros if there is none.
#[track_caller]
fn pick<S: State>(items: impl ExactSizeIterator<Item = S>, index: Val<usize>) -> S {
    let len = items.len().into();
    let (inside, mut last) = (index.below(len), None);
    let items = Vec::from_iter(items.map(|item| Snapshot::of(last.insert(item))));
    let ids = here(|tracer| {
        if tracer.checks_bounds() {
            tracer.require_within(inside.id(), &[Bound::new(index, 1, len)]);
        }
        let first = items.first().filter(|first| items.iter().all(|item| item.has_shape_of(first)));
        let Some(first) = first else {
            tracer.refuse(
                "a run-time index needs one or more items, which differ only in their values",
            );
            return Vec::new();
        };
        let column = |position: usize| Vec::from_iter(items.iter().map(|item| item.ids[position]));
        (0..first.ids.len()).map(|at| tracer.pick(&column(at), index.id(), inside.id())).collect()
    });
    let mut picked = last.unwrap_or_else(|| abandon());
    picked.restore(&mut ids.into_iter());
    picked
}

impl Tracer {
    fn pick(&mut self, choices: &[Id], index: Id, inside: Id) -> Id {
        let (ty, zero) = (self.type_of(choices[0]), self.literal_like(choices[0], 0));
        let constants: Option<Vec<_>> = choices.iter().map(|&id| self.constant(id)).collect();
        if let Some(constants) =
            constants.filter(|it| it.len() > MAX_SELECTS && self.constant(index).is_none())
        {
            let nearest = self.binary_with(Binary::Min, index, choices.len() as u64 - 1);
            let nearest = self.cast(nearest, U32);
            if let Some(found) = self.look_up(ty, &constants, nearest) {
                return self.select(inside, found, zero);
            }
        }
        (0..).zip(choices).fold(zero, |other, (position, &choice)| {
            let is_it = self.compare_with(Compare::Eq, index, position);
            self.select(is_it, choice, other)
        })
    }
}

impl<L: Lift + Clone, I: Integer> At<Val<I>> for [L]
where
    Val<I>: Index,
{
    type Element<'a>
        = Loaded<L::Lifted>
    where
        Self: 'a;

    #[track_caller]
    fn __at(&self, index: Val<I>) -> Loaded<L::Lifted> {
        Loaded(pick(self.iter().cloned().map(L::lift), index.index()))
    }
}

/// A mutably borrowed item. What has changed in it is put back when the borrow ends.
pub struct Picked<'a, S: State> {
    items: &'a mut [S],
    index: Val<usize>,
    before: Vec<Id>,
    now: S,
}

impl<S: State + Clone, I: Integer> AtMut<Val<I>> for [S]
where
    Val<I>: Index,
{
    type Element<'a>
        = Picked<'a, S>
    where
        Self: 'a;

    #[track_caller]
    fn __at_mut(&mut self, index: Val<I>) -> Picked<'_, S> {
        let index = index.index();
        let now = pick(self.iter().cloned(), index);
        with(|tracer| tracer.borrowed_elements += 1);
        Picked { items: self, index, before: Snapshot::of(&now).ids, now }
    }
}

impl<S: State> Deref for Picked<'_, S> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.now
    }
}

impl<S: State> DerefMut for Picked<'_, S> {
    fn deref_mut(&mut self) -> &mut S {
        &mut self.now
    }
}

impl<S: State> Drop for Picked<'_, S> {
    fn drop(&mut self) {
        with(|tracer| tracer.borrowed_elements -= 1);
        let now = Snapshot::of(&self.now).ids;
        for (position, item) in self.items.iter_mut().enumerate() {
            let (is_it, old) =
                (self.index.compare(Compare::Eq, position.into()).id(), Snapshot::of(item).ids);
            let changes = self.before.iter().zip(&now).zip(old);
            let new: Vec<_> = with(|tracer| {
                let put = |((before, &now), old): ((&Id, _), _)| {
                    if *before == now { old } else { tracer.replace_if(is_it, now, old) }
                };
                changes.map(put).collect()
            });
            item.restore(&mut new.into_iter());
        }
    }
}
