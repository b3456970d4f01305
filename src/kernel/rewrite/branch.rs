//! `if`, `&&` and `||`.
//!
//! The macro hands over the outer variables that a branch may change as `state`, and each branch as
//! a `Fn + Sync` closure. So whatever else a branch tried to change would not compile.

use super::{Ended, Flow, Left, Lift, Snapshot, Unify};
use crate::kernel::trace::{Construct, Side, attempt, here, with};
use crate::kernel::{Const, State, Val};

pub(crate) const CHANGED_SHAPE: &str = "run-time control flow changes a length, a constant, or \
     which array a name stands for; only values can change there";

/// What can steer an `if` whose branches, the closures `F`, change `S` and give `R`.
#[diagnostic::on_unimplemented(
    message = "a condition is a `bool` or a `Val<bool>`, not a `{Self}`"
)]
pub trait Condition<S, R, F> {
    type Output;

    fn choose(self, state: S, branch: impl Fn(bool, &mut S) -> Flow<R>) -> Flow<Self::Output>;
}

impl<S, R, F> Condition<S, R, F> for bool {
    type Output = R;

    fn choose(self, mut state: S, branch: impl Fn(bool, &mut S) -> Flow<R>) -> Flow<R> {
        branch(self, &mut state)
    }
}

impl<S, R, F> Condition<S, R, F> for Const<bool> {
    type Output = R;

    fn choose(self, mut state: S, branch: impl Fn(bool, &mut S) -> Flow<R>) -> Flow<R> {
        branch(self.0, &mut state)
    }
}

impl<S: State, R: Lift, F: Sync> Condition<S, R, F> for Val<bool> {
    type Output = R::Lifted;

    #[track_caller]
    fn choose(self, mut state: S, branch: impl Fn(bool, &mut S) -> Flow<R>) -> Flow<R::Lifted> {
        trace_both(self, &mut state, &|taken, state| branch(taken, state).map(R::lift))
    }
}

#[track_caller]
pub fn branch<C, S, A, B, F, G>(condition: C, state: S, then: F, otherwise: G) -> Flow<C::Output>
where
    F: Fn(&mut S) -> Flow<A>,
    G: Fn(&mut S) -> Flow<B>,
    A: Unify<B>,
    C: Condition<S, A::Both, (F, G)>,
{
    condition.choose(state, |taken, state| match taken {
        true => then(state).map(A::left),
        false => otherwise(state).map(A::right),
    })
}

/// A [`branch`] of which one side never ends, and so has no type of its own.
#[track_caller]
pub fn one_sided_branch<C, S, A, F, G>(
    condition: C,
    state: S,
    then: F,
    otherwise: G,
) -> Flow<C::Output>
where
    F: Fn(&mut S) -> Flow<A>,
    G: Fn(&mut S) -> Flow<A>,
    C: Condition<S, A, (F, G)>,
{
    condition.choose(state, |taken, state| if taken { then(state) } else { otherwise(state) })
}

/// Records a run-time `if`.
#[track_caller]
pub(super) fn trace_both<S: State, R: State>(
    condition: Val<bool>,
    state: &mut S,
    branch: &dyn Fn(bool, &mut S) -> Flow<R>,
) -> Flow<R> {
    if let Some(bits) = here(|tracer| tracer.constant(condition.id())) {
        return branch(bits != 0, state);
    }
    let (before, mut result) = (Snapshot::of(state), None);
    let sides = [true, false].map(|taken| {
        with(|tracer| tracer.open(Construct::Branch));
        let flow = attempt(|| branch(taken, state));
        let ended = if let Some(Ended(value)) = flow { Some(&*result.insert(value)) } else { None };
        close_side(&before, state, ended.map(|value| value as _))
    });
    let merged = here(|tracer| {
        let [(then, first), (otherwise, second)] = sides;
        if first.zip(second).is_some_and(|(a, b)| !a.has_shape_of(&b)) {
            tracer.refuse(CHANGED_SHAPE);
        }
        if tracer.has_failed() {
            Some(Vec::new())
        } else {
            tracer.join(condition.id(), [then, otherwise])
        }
    });
    let Some((merged, mut result)) = merged.zip(result) else { return Left };
    let mut merged = merged.into_iter();
    state.restore(&mut merged);
    result.restore(&mut merged);
    Ended(result)
}

/// Ends a branch, and winds the state back to what it was before. It gives the state and the result at
/// its end, if it has one.
fn close_side(
    before: &Snapshot,
    state: &mut dyn State,
    result: Option<&dyn State>,
) -> (Side, Option<Snapshot>) {
    let mut end = Snapshot::of(state);
    let kept_shape = end.has_shape_of(before);
    let end = result.map(|result| {
        result.save(&mut end);
        end
    });
    state.restore(&mut before.ids.iter().copied());
    let (ids, block) = (
        end.as_ref().map(|end| end.ids.clone()),
        with(|tracer| {
            if !kept_shape {
                tracer.refuse(CHANGED_SHAPE);
            }
            end.iter().flat_map(|end| &end.ids).for_each(|&id| _ = tracer.value(id));
            tracer.close()
        }),
    );
    (Side { block, ids }, end)
}
