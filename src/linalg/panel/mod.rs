//! What LU and QR share: a narrow panel whose rows are spread over the registers of several work-groups, and which
//! is eliminated a column at a time.
//!
//! A step needs one reduction over all the rows. Each work-group proposes a [`Share`] of it, and each then merges
//! all the shares and eliminates the column from its own rows. In between they must meet, which sets the [`Pace`].

mod exchange;
mod plan;
mod rows;

pub(super) use exchange::{Share, Shares};
pub(super) use plan::{Panels, Plan};
pub(super) use rows::{Rows, Tile, column};

use crate::kernel::root::root_barrier;
use crate::kernel::*;
use exchange::{Exchange, publish};

/// How one launch takes part in a panel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Pace {
    /// One work-group has all the rows, and takes all the steps.
    Alone,
    /// The work-groups meet at a root barrier in each step.
    Together,
    /// A launch finishes one step and starts the next.
    Stepwise,
    /// Between two such launches, one work-group merges more shares than each should have to.
    Merging,
}

/// What a panel's kernel is told of its launch.
#[derive(Argument)]
pub(super) struct Launch<'a, T: Field> {
    pub tile: Const<Tile>,
    pub pace: Const<Pace>,
    /// The step that it starts, where it does not take them all.
    pub step: usize,
    /// For every pace but the first.
    exchange: Option<Exchange<'a, T>>,
}

/// The arithmetic of a step. The whole work-group calls each part together.
pub(super) trait Method<T: Field>: State + Sync {
    /// What this work-group's rows have to say of column `step`.
    fn propose(&mut self, rows: &Rows<T>, step: Val<usize>) -> Share<T>;

    /// What all the rows have to say.
    fn merge(&mut self, shares: &Shares<'_, T>, step: Val<usize>) -> Share<T>;

    /// Finishes column `step`, and [turns](Rows::turn) the rows on to the next.
    fn eliminate(&mut self, rows: &mut Rows<T>, step: Val<usize>, share: &Share<T>);
}

/// The first column that is not finished when a launch starts, and when it ends.
pub(super) fn progress<T: Field>(
    launch: &Traced<Launch<'_, T>>,
    steps: Val<usize>,
) -> [Val<usize>; 2] {
    match *launch.pace {
        Pace::Alone | Pace::Together => [Val::zero(), steps],
        Pace::Stepwise | Pace::Merging => [launch.step.saturating_sub(1usize), launch.step],
    }
}

/// Does the launch's part of `steps` steps.
///
/// # Safety
///
/// The launch must be one that [`Panels::run`] has made, for these rows and steps.
pub(super) unsafe fn take_steps<T: Field, M: Method<T>>(
    method: &mut M,
    rows: &mut Rows<T>,
    launch: &mut Traced<Launch<'_, T>>,
    steps: Val<usize>,
) {
    let (pace, now) = (*launch.pace, launch.step);
    match (pace, launch.exchange.as_mut()) {
        (_, None) => alone(method, rows, steps),
        // SAFETY: the plan sets this pace only where the device holds every work-group at once.
        (Pace::Together, Some(exchange)) => unsafe { together(method, rows, exchange, steps) },
        (Pace::Merging, Some(exchange)) => {
            let (all, slot) =
                (method.merge(&Shares::of(exchange, now, false), now), exchange.groups);
            publish(exchange, now, slot, &all);
        }
        (_, Some(exchange)) => stepwise(method, rows, exchange, [now, steps]),
    }
}

#[device]
fn alone<T: Field, M: Method<T>>(method: &mut M, rows: &mut Rows<T>, steps: Val<usize>) {
    for step in 0..steps {
        let share = method.propose(rows, step);
        method.eliminate(rows, step, &share);
    }
}

/// # Safety
///
/// The device must have a root barrier, and a compute unit for each work-group.
#[device]
unsafe fn together<T: Field, M: Method<T>>(
    method: &mut M,
    rows: &mut Rows<T>,
    exchange: &mut Traced<Exchange<'_, T>>,
    steps: Val<usize>,
) {
    let [groups, members] = group_counts();
    for step in 0..steps {
        let own = method.propose(rows, step);
        publish(exchange, step, group_id(), &own);
        let target = exchange.arrived.wrapping_add(((step + 1) * groups * members) as u32);
        // SAFETY: the caller's promise, and all take the same steps.
        unsafe { root_barrier(&mut exchange.arrivals, target) };
        let all = method.merge(&Shares::of(exchange, step, false), step);
        method.eliminate(rows, step, &all);
    }
}

#[device]
fn stepwise<T: Field, M: Method<T>>(
    method: &mut M,
    rows: &mut Rows<T>,
    exchange: &mut Traced<Exchange<'_, T>>,
    [now, steps]: [Val<usize>; 2],
) {
    if now > 0 {
        let all = method.merge(&Shares::of(exchange, now - 1, exchange.is_merged), now - 1);
        method.eliminate(rows, now - 1, &all);
    }
    if now < steps {
        let own = method.propose(rows, now);
        publish(exchange, now, group_id(), &own);
    }
}
