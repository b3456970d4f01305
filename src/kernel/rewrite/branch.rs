//! `if`, `&&` and `||`.
//!
//! The macro hands over the outer variables that a branch may change as `state`, and each branch as
//! a `Fn + Sync` closure. So whatever else a branch tried to change would not compile.

use super::{Ended, Lift, Snapshot, Unify};
use crate::ir::Block;
use crate::kernel::trace::{Id, Side, Tracer, here, with};
use crate::kernel::{Const, State, Val};

pub(crate) const CHANGED_SHAPE: &str = "run-time control flow changes a length, a constant, or \
     which array a name stands for; only values can change there";

/// What can steer an `if` whose branches, the closures `F`, change `S` and give `R`.
#[diagnostic::on_unimplemented(
    message = "a condition is a `bool` or a `Val<bool>`, not a `{Self}`"
)]
pub trait Condition<S, R, F> {
    type Output;

    fn choose(self, state: S, branch: impl Fn(bool, &mut S) -> R) -> Self::Output;
}

impl<S, R, F> Condition<S, R, F> for bool {
    type Output = R;

    fn choose(self, mut state: S, branch: impl Fn(bool, &mut S) -> R) -> R {
        branch(self, &mut state)
    }
}

impl<S, R, F> Condition<S, R, F> for Const<bool> {
    type Output = R;

    fn choose(self, mut state: S, branch: impl Fn(bool, &mut S) -> R) -> R {
        branch(self.0, &mut state)
    }
}

impl<S: State, R: Lift, F: Sync> Condition<S, R, F> for Val<bool> {
    type Output = R::Lifted;

    #[track_caller]
    fn choose(self, mut state: S, branch: impl Fn(bool, &mut S) -> R) -> R::Lifted {
        if let Some(bits) = here(|tracer| tracer.constant(self.id())) {
            return branch(bits != 0, &mut state).lift();
        }
        let before = Snapshot::of(&state);
        let trace = |taken: bool, state: &mut S| {
            with(|tracer| tracer.open_side(self.id(), taken));
            let result = branch(taken, state).lift();
            let arm = Arm::close(&before, state, &result);
            (arm, result)
        };
        let (then, _) = trace(true, &mut state);
        let (otherwise, mut result) = trace(false, &mut state);
        let mut merged = here(|tracer| merge(tracer, self.id(), then, otherwise)).into_iter();
        state.restore(&mut merged);
        result.restore(&mut merged);
        result
    }
}

#[track_caller]
pub fn branch<C, S, A, B, F, G>(condition: C, state: S, then: F, otherwise: G) -> C::Output
where
    F: Fn(&mut S) -> Ended<A>,
    G: Fn(&mut S) -> Ended<B>,
    A: Unify<B>,
    C: Condition<S, A::Both, (F, G)>,
{
    condition.choose(
        state,
        |taken, state| {
            if taken { then(state).0.left() } else { A::right(otherwise(state).0) }
        },
    )
}

/// A traced branch, with the state and the result at its end.
struct Arm {
    block: Block,
    end: Snapshot,
    kept_shape: bool,
}

impl Arm {
    /// Ends a branch, and winds the state back to what it was before.
    fn close(before: &Snapshot, state: &mut dyn State, result: &dyn State) -> Self {
        let mut end = Snapshot::of(state);
        let kept_shape = end.has_shape_of(before);
        result.save(&mut end);
        state.restore(&mut before.ids.iter().copied());
        let block = with(|tracer| {
            end.ids.iter().for_each(|&id| _ = tracer.value(id));
            tracer.close()
        });
        Self { block, end, kept_shape }
    }
}

/// Emits the `if`, and gives each primitive of the state and the result after it.
fn merge(tracer: &mut Tracer, condition: Id, then: Arm, otherwise: Arm) -> Vec<Id> {
    if !(then.kept_shape && otherwise.kept_shape && then.end.has_shape_of(&otherwise.end)) {
        tracer.refuse(CHANGED_SHAPE);
    }
    if tracer.has_failed() {
        return Vec::new();
    }
    tracer.join(condition, [then, otherwise].map(|arm| Side { block: arm.block, ids: arm.end.ids }))
}
