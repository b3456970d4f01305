//! `loop`, `while`, `for`, and the ways out of them.

use std::sync::atomic::{AtomicBool, Ordering};

use super::branch::CHANGED_SHAPE;
use super::{Ended, Snapshot, Unify};
use crate::ir::{Binary, Compare, Statement, Variable};
use crate::kernel::trace::{Id, Tracer, here, with};
use crate::kernel::{Integer, Operand, State, Val};

const BORROWED: &str = "control leaves while an element is still borrowed with `&mut`, so its \
     store would be lost; end the borrow first";

/// A loop that is being traced.
pub struct Frame {
    /// The state at the top of an iteration.
    head: Snapshot,
    /// Where each primitive of the state lives, and whether the loop ever changes it.
    variables: Vec<(Variable, AtomicBool)>,
    borrowed_elements: usize,
}

impl Frame {
    fn open(state: &mut dyn State) -> Self {
        let mut head = Snapshot::of(state);
        let frame = with(|tracer| {
            let variables: Vec<_> =
                head.ids.iter().map(|&id| tracer.variable_holding(id)).collect();
            tracer.open(true);
            head.ids = variables.iter().map(|&variable| tracer.read(variable)).collect();
            let variables =
                variables.into_iter().map(|variable| (variable, false.into())).collect();
            Self { head, variables, borrowed_elements: tracer.borrowed_elements }
        });
        state.restore(&mut frame.head.ids.iter().copied());
        frame
    }

    /// Stores what this iteration has changed so far.
    fn store(&self, tracer: &mut Tracer, now: &Snapshot) {
        if !now.has_shape_of(&self.head) {
            return tracer.refuse(CHANGED_SHAPE);
        }
        if tracer.borrowed_elements > self.borrowed_elements {
            tracer.refuse(BORROWED);
        }
        for (((variable, changed), head), now) in
            self.variables.iter().zip(&self.head.ids).zip(&now.ids)
        {
            if head != now {
                changed.store(true, Ordering::Relaxed);
                tracer.assign(*variable, *now);
            }
        }
    }

    #[track_caller]
    fn close(self, before: Snapshot, state: &mut dyn State) {
        let now = Snapshot::of(state);
        let after: Vec<Id> = here(|tracer| {
            self.store(tracer, &now);
            let body = tracer.close();
            tracer.emit(Statement::Loop(body));
            let pairs = self.variables.into_iter().zip(before.ids);
            pairs
                .map(
                    |((variable, changed), id)| {
                        if changed.into_inner() { tracer.read(variable) } else { id }
                    },
                )
                .collect()
        });
        state.restore(&mut after.into_iter());
    }

    /// `break` if `breaking`, else `continue`. `save` saves the loop's state as it is now.
    #[track_caller]
    pub fn leave(&self, breaking: bool, save: impl FnOnce(&mut Snapshot)) {
        let mut now = Snapshot::default();
        save(&mut now);
        here(|tracer| {
            self.store(tracer, &now);
            tracer.emit(if breaking { Statement::Break } else { Statement::Continue });
        });
    }
}

#[track_caller]
pub fn repeat<S: State>(mut state: S, body: impl Fn(&mut S, &Frame) -> Ended<()> + Sync) {
    let before = Snapshot::of(&state);
    let frame = Frame::open(&mut state);
    body(&mut state, &frame);
    frame.close(before, &mut state);
}

/// The kernel's `return`.
#[track_caller]
pub fn exit() {
    here(|tracer| {
        if tracer.borrowed_elements > 0 {
            tracer.refuse(BORROWED);
        }
        tracer.emit(Statement::Return);
    });
}

/// The values of a `for`: `first + turn * step` for each turn up to `last_turn`, if there are `any`.
///
/// Counting turns, in an unsigned type, keeps a range that ends near the type's limit from wrapping.
pub struct Steps<T: Integer> {
    first: Val<T>,
    step: Val<T>,
    last_turn: Id,
    any: Val<bool>,
    /// Whether the number of turns could be one more than the counter holds.
    inclusive: bool,
}

pub fn steps<A, B, T>(start: A, end: B, inclusive: bool) -> Steps<T>
where
    A: Unify<B, Both: Operand<Of = T>>,
    T: Integer,
{
    let (first, end) = (start.left().val(), A::right(end).val());
    let any = first.compare(if inclusive { Compare::Le } else { Compare::Lt }, end);
    let span = (end - first - T::lit(if inclusive { 0.0 } else { 1.0 })).id();
    let last_turn = with(|tracer| {
        let ty = tracer.type_of(span).unsigned();
        let span = tracer.cast(span, ty);
        tracer.cast(span, ty.widened())
    });
    Steps { first, step: T::lit(1.0), last_turn, any, inclusive }
}

impl<T: Integer> Steps<T> {
    #[track_caller]
    pub fn step_by(mut self, step: impl Operand<Of: Integer>) -> Self {
        let step = step.val();
        let positive = !step.compare(Compare::Le, Val::zero());
        self.last_turn = here(|tracer| {
            if tracer.checks_bounds() {
                tracer.require(positive.id(), "a loop's step is not positive");
            }
            let ty = tracer.type_of(self.last_turn);
            let wider = tracer.type_of(step.id()).unsigned().max(ty);
            let [last_turn, step] = [self.last_turn, step.id()].map(|id| tracer.cast(id, wider));
            let last_turn = tracer.binary(Binary::Div, last_turn, step);
            tracer.cast(last_turn, ty)
        });
        self.step *= step.cast::<T>();
        self
    }

    pub fn rev(self) -> Self {
        Self { first: self.at(self.last_turn), step: -self.step, ..self }
    }

    fn at(&self, turn: Id) -> Val<T> {
        let turn = Val::<T>::of(with(|tracer| tracer.cast(turn, tracer.resolve(T::LEAF))));
        self.first + turn * self.step
    }

    #[track_caller]
    pub fn each<S: State>(
        self,
        state: S,
        body: impl Fn(&mut S, &Frame, Val<T>) -> Ended<()> + Sync,
    ) {
        let (counter, more, turns) = with(|tracer| {
            let zero = tracer.literal_like(self.last_turn, 0);
            let turns = tracer.binary_with(Binary::Add, self.last_turn, 1);
            let turns = tracer.select(self.any.id(), turns, zero);
            (tracer.variable_holding(zero), tracer.variable_holding(self.any.id()), turns)
        });
        repeat(state, |state, frame| {
            let turn = with(|tracer| {
                let turn = tracer.read(counter);
                let done = if self.inclusive {
                    let more = tracer.read(more);
                    tracer.unary(crate::ir::Unary::Not, more)
                } else {
                    tracer.compare(Compare::Le, turns, turn)
                };
                tracer.when(done, |tracer| tracer.emit(Statement::Break));
                let next = tracer.binary_with(Binary::Add, turn, 1);
                let not_last = tracer.compare(Compare::Ne, turn, self.last_turn);
                tracer.assign(counter, next);
                tracer.assign(more, not_last);
                turn
            });
            body(state, frame, self.at(turn))
        });
    }
}
