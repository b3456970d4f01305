//! Loops that run on the device, and their `break` and `continue`.

use parking_lot::Mutex;

use super::exit::Carriers;
use super::{Ended, Flow, Snapshot};
use crate::ir::{Block, Label, Statement};
use crate::kernel::State;
use crate::kernel::trace::{Construct, Id, Tracer, attempt, here, with};

/// A loop that is being traced.
pub struct Frame {
    /// The state at the top of a turn.
    head: Vec<Id>,
    carriers: Mutex<Carriers>,
    breaks: Label,
    continues: Label,
    borrowed_elements: usize,
}

impl Frame {
    fn open(tracer: &mut Tracer, before: Snapshot) -> Self {
        let (carriers, breaks) = (Carriers::holding(tracer, before), tracer.open_labelled());
        tracer.open(Construct::Loop);
        let (continues, borrowed_elements) = (tracer.open_labelled(), tracer.borrowed_elements);
        Self {
            head: carriers.fetch_all(tracer),
            carriers: carriers.into(),
            breaks,
            continues,
            borrowed_elements,
        }
    }

    /// Stores what this turn has changed so far.
    fn store(&self, tracer: &mut Tracer, now: &Snapshot) {
        tracer.require_borrows_ended(self.borrowed_elements);
        self.carriers.lock().update(tracer, now, &self.head);
    }

    /// `break` if `breaking`, else `continue`. `save` saves the loop's state as it is now.
    #[track_caller]
    pub fn leave(&self, breaking: bool, save: impl FnOnce(&mut Snapshot)) {
        let mut now = Snapshot::default();
        save(&mut now);
        here(|tracer| {
            self.store(tracer, &now);
            tracer.leave(if breaking { self.breaks } else { self.continues });
        });
    }

    /// Records a loop, which `statement` makes of its body.
    #[track_caller]
    pub(super) fn trace<S: State>(
        mut state: S,
        body: impl FnOnce(&mut S, &Self) -> Flow<()>,
        statement: impl FnOnce(Block) -> Statement,
    ) {
        let before = Snapshot::of(&state);
        let frame = with(|tracer| Self::open(tracer, before));
        state.restore(&mut frame.head.iter().copied());
        let flow = attempt(|| body(&mut state, &frame));
        let now = Snapshot::of(&state);
        let after = here(|tracer| {
            if let Some(Ended(())) = flow {
                frame.store(tracer, &now);
            }
            tracer.close_labelled();
            let body = tracer.close();
            tracer.emit(statement(body));
            tracer.close_labelled();
            frame.carriers.lock().fetch_changed(tracer)
        });
        state.restore(&mut after.into_iter());
    }
}

#[track_caller]
pub fn repeat<S: State>(state: S, body: impl Fn(&mut S, &Frame) -> Flow<()> + Sync) {
    Frame::trace(state, body, Statement::Loop);
}
