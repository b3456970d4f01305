//! Records what a kernel tells of itself as it runs: failed checks, panics, and arithmetic that wraps.

use std::panic::Location;

use super::{Id, Tracer};
use crate::ScalarType::Bool;
use crate::ir::{self, Binary, Fault, Op, Recorded, Statement};
use crate::{FaultSite, Message};

const OUT_OF_BOUNDS: &str = "an index is out of bounds";

/// An access to the elements from `index` to `index + reach`, of `len`.
#[derive(Clone, Copy)]
pub(crate) struct Bound {
    pub index: Id,
    pub reach: usize,
    pub len: Id,
}

impl Tracer {
    /// Makes the kernel report a fault at the current line where `condition` does not hold.
    pub fn require(&mut self, condition: Id, reason: &'static str) {
        self.check(condition, reason, &[]);
    }

    /// The same for a condition that fails only where one of `bounds` is broken.
    pub fn require_within(&mut self, condition: Id, bounds: &[Bound]) {
        self.check(condition, OUT_OF_BOUNDS, bounds);
    }

    /// Has a safe kernel refused unless its whole work-group gets here together, with the same values.
    pub fn require_together(&mut self, what: &'static str, ids: &[Id]) {
        if self.target.safe {
            let values = ids.iter().map(|&id| self.value(id)).collect();
            self.emit(Recorded::Together { values, what, site: self.site }.into());
        }
    }

    /// Makes the work-item end, and report a message with the values in `words` at the current line.
    pub fn panic(&mut self, message: Message, words: Vec<ir::Value>) {
        let fault = Fault { words, ..self.fault(message, &[]) };
        self.emit(Recorded::Panic(Box::new(fault)).into());
    }

    fn check(&mut self, condition: Id, reason: &'static str, bounds: &[Bound]) {
        if self.constant(condition) != Some(1) {
            let (condition, fault) =
                (self.value(condition), Box::new(self.fault(reason.into(), bounds)));
            self.emit(Recorded::Check { condition, fault }.into());
        }
    }

    fn fault(&mut self, message: Message, bounds: &[Bound]) -> Fault {
        let grid = self.grid.filter(|_| self.target.explains_faults);
        let (has_bound, is_explained) = (!bounds.is_empty(), grid.is_some());
        let number =
            self.list_fault(FaultSite { site: self.site, message, has_bound, is_explained });
        let bound = |&Bound { index, reach, len }| ir::Bound {
            index: self.value(index),
            reach: reach as u64,
            len: self.value(len),
        };
        let group = grid.map(|grid| grid.group.map(|coordinate| coordinate.id().value));
        Fault { number, bounds: bounds.iter().map(bound).collect(), group, words: Vec::new() }
    }

    /// The number of a fault, from 1. The turns of an unrolled loop share theirs.
    pub(super) fn list_fault(&mut self, fault: FaultSite) -> u32 {
        const RECENT: usize = 64;
        let mut recent = self.faults.iter().enumerate().rev().take(RECENT);
        let listed =
            recent.find(|(_, it)| it.site == fault.site && it.message.is_same_text(&fault.message));
        let position = listed.map_or(self.faults.len(), |(position, _)| position);
        self.faults.extend((position == self.faults.len()).then_some(fault));
        position as u32 + 1
    }

    /// Has the checker point out a user's `+`, `-` or `*` if it wraps. The library's own mean to.
    pub fn watch_for_wraps(
        &mut self,
        op: Binary,
        [a, b]: [Id; 2],
        site: &'static Location<'static>,
    ) {
        let library = file!().rsplit_once("kernel").map_or(file!(), |(source, _)| source);
        if self.target.checker && !self.type_of(a).is_float() && !site.file().starts_with(library) {
            let wraps = Op::Wraps(op, self.value(a), self.value(b));
            let wraps = self.pure(Bool, wraps);
            self.when(wraps, |tracer| tracer.emit(Statement::NoteWrap(op, site)));
        }
    }
}
