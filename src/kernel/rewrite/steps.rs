//! `for` over a range.

use super::{Ended, Frame, Unify, repeat};
use crate::ir::{Binary, Compare, Statement};
use crate::kernel::trace::{Id, here, with};
use crate::kernel::{Integer, Operand, State, Val};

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
