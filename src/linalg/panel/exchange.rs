//! The memory in which the work-groups of a panel leave their shares for each other.
//!
//! Each member of a batch has a slot for each work-group, and one for their merged share. Steps take turns at two
//! sets of slots, so that a quick work-group does not overwrite what a slow one has yet to read.

use crate::kernel::*;
use crate::{MatrixMut, ViewMut};

/// The shares that a work-item loads before it looks at any.
const AT_ONCE: usize = 4;

/// What some rows have to say of a step.
#[derive(State)]
pub(in crate::linalg) struct Share<T: Field> {
    /// The same in every work-item. Zero is the tag of no rows.
    pub tag: Val<u32>,
    /// Work-item `k` has what concerns place `k` of a row, for as many as a row has.
    pub value: Val<T>,
    /// Likewise, but only the first work-group's counts.
    pub head: Val<T>,
}

#[derive(Argument)]
pub(super) struct Exchange<'a, T: Field> {
    /// For each member and set, a row for each slot: the values, and then the heads.
    pub values: MatrixMut<'a, T>,
    /// For each member and set, a row of each slot's tag.
    pub tags: MatrixMut<'a, u32>,
    pub width: Const<usize>,
    /// The work-groups of each member, and so the number of the merged share's slot.
    pub groups: usize,
    pub is_merged: bool,
    /// The counter of the root barrier, and what it holds when the launch starts.
    pub arrivals: ViewMut<'a, u32>,
    pub arrived: u32,
}

fn set_of(step: Val<usize>) -> Val<usize> {
    group_ids::<2>()[1] * 2 + step % 2
}

#[device]
pub(super) fn publish<T: Field>(
    exchange: &mut Traced<Exchange<'_, T>>,
    step: Val<usize>,
    slot: Val<usize>,
    share: &Share<T>,
) {
    let (id, width, mut values) =
        (local_id(), *exchange.width, exchange.values.member(set_of(step)));
    values.store_if(slot, id, share.value, id < width);
    values.store_if(slot, id + width, share.head, (id < width) & (group_id() == 0));
    exchange.tags.store_if(set_of(step), slot, share.tag, id == 0);
}

/// One work-group's share, as a work-item sees it that looks after place `local_id() % width`.
#[derive(Clone, Copy)]
pub(in crate::linalg) struct Offer<T: Field> {
    pub tag: Val<u32>,
    /// The value at that place, and at the first.
    pub value: Val<T>,
    pub first: Val<T>,
}

/// The shares of one step.
pub(in crate::linalg) struct Shares<'a, T: Field> {
    values: GlobalMatrix<T>,
    tags: &'a GlobalMatrix<u32>,
    set: Val<usize>,
    slots: [Val<usize>; 2],
    width: usize,
}

impl<'a, T: Field> Shares<'a, T> {
    pub(super) fn of(
        exchange: &'a Traced<Exchange<'_, T>>,
        step: Val<usize>,
        merged: impl Into<Val<bool>>,
    ) -> Self {
        let (set, merged, groups) = (set_of(step), merged.into(), exchange.groups);
        let slots = [select(merged, groups, 0), select(merged, groups + 1, groups)];
        Self {
            values: exchange.values.member(set),
            tags: &exchange.tags,
            set,
            slots,
            width: *exchange.width,
        }
    }

    /// The first work-group's head.
    #[device]
    pub fn head(&self) -> Val<T> {
        self.values.load_or_zero(self.slots[0], local_id() + self.width, local_id() < self.width)
    }

    /// Folds some of the offers. The work-items that look after one place get each of them once between them.
    #[device]
    pub fn fold<S: State + Sync + Copy>(
        &self,
        start: S,
        add: impl Fn(S, Offer<T>) -> S + Sync,
    ) -> S {
        let (teams, place) = (local_size() / self.width, local_id() % self.width);
        let load = |slot: Val<usize>| {
            let exists = slot < self.slots[1];
            let [value, first] =
                [place, Val::zero()].map(|at| self.values.load_or_zero(slot, at, exists));
            Offer { tag: self.tags.load_or_zero(self.set, slot, exists), value, first }
        };
        let mut total = start;
        for first in (self.slots[0]..self.slots[1]).step_by(AT_ONCE * teams) {
            let slots = (0..AT_ONCE).map(|turn| first + local_id() / self.width + turn * teams);
            total = slots.map(load).collect::<Vec<_>>().into_iter().fold(total, &add);
        }
        total
    }
}
