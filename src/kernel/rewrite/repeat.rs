//! `loop` and `while`, and the ways out of them.

use std::sync::atomic::{AtomicBool, Ordering};

use super::branch::CHANGED_SHAPE;
use super::{Ended, Snapshot};
use crate::ir::{Statement, Variable};
use crate::kernel::State;
use crate::kernel::trace::{Id, Tracer, here, with};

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
