//! What a timeline remembers of each piece of work until it is complete.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use super::caller::Caller;
use super::fault::{Fault, Moment, Spoils};
use super::graph::Replay;
use super::hazards::Dependency;
use super::inbox::{Awaited, Notice};
use super::log::Printed;
use super::profile::{Activity, Track, Transfer};
use super::stopwatch::Timing;
use super::{Access, Program};
use crate::Error;

/// How many of the latest allocations [`Touches`] searches before it lists one again.
const RECENT: usize = 16;

pub(super) struct Work {
    pub number: u64,
    pub thread: Caller,
    moment: Moment,
    /// A launch keeps its program alive.
    pub program: Option<Program>,
    pub printed: Option<Printed>,
    /// Present if it is a driver's graph.
    pub replay: Option<Replay>,
    /// These two are present only for the profile.
    pub transfer: Option<(Transfer, usize)>,
    pub timing: Option<Arc<Timing>>,
    /// Its part of its checkpoint's [`Touches`].
    touches: Range<usize>,
    /// The work of other timelines that it waited for.
    pub sources: Vec<Dependency>,
}

/// The memory that the work between two checkpoints uses. An allocation that is used again and again
/// is listed once, which spares each launch its reference count.
#[derive(Default)]
pub(super) struct Touches {
    allocations: Vec<Arc<Spoils>>,
    all: Vec<Touch>,
}

struct Touch {
    allocation: usize,
    bytes: Range<usize>,
    writes: bool,
}

impl Touches {
    /// Gives what it holds, and leaves room for as much again.
    pub fn take(&mut self) -> Self {
        let all = Vec::with_capacity(self.all.len());
        mem::replace(self, Self { allocations: Vec::new(), all })
    }

    #[inline]
    fn add(&mut self, accesses: &[Access<'_>]) -> Range<usize> {
        let first = self.all.len();
        for &Access { region, writes } in accesses {
            let spoils = &region.storage.spoils;
            let mut recent = self.allocations.iter().enumerate().rev().take(RECENT);
            let allocation = match recent.find(|(_, listed)| Arc::ptr_eq(listed, spoils)) {
                Some((index, _)) => index,
                None => {
                    self.allocations.push(spoils.clone());
                    self.allocations.len() - 1
                }
            };
            self.all.push(Touch { allocation, bytes: region.range(), writes });
        }
        first..self.all.len()
    }
}

impl Work {
    /// Work of this thread, enqueued now. It adds its accesses to `touches`.
    #[inline]
    pub fn new(
        number: u64,
        accesses: &[Access<'_>],
        sources: Vec<Dependency>,
        touches: &mut Touches,
    ) -> Self {
        let (thread, moment) = (Caller::current(), Moment::now());
        let touches = touches.add(accesses);
        Self {
            number,
            thread,
            moment,
            program: None,
            printed: None,
            replay: None,
            transfer: None,
            timing: None,
            touches,
            sources,
        }
    }

    /// Adds it to the profile, once it is complete.
    pub fn count_in(&self, track: &mut Track) {
        let launch =
            self.program.as_ref().map(|program| Activity::Launch { kernel: program.name() });
        let transfer = self.transfer.map(|(kind, bytes)| Activity::Transfer { kind, bytes });
        launch
            .or(transfer)
            .into_iter()
            .for_each(|activity| track.add(activity, self.timing.as_deref()));
    }

    /// The error of a device that was lost before it had finished what this work awaited.
    pub fn lost_source(&self) -> Option<Error> {
        let is_unfinished =
            |it: &&Dependency| it.awaited.is_some() && !it.timeline.has_completed(it.number);
        self.sources
            .iter()
            .filter(is_unfinished)
            .find_map(|it| it.timeline.health.ensure_alive().err())
    }

    /// Passes on the faults of its inputs and its own `error`, to what it wrote and as notices. Its
    /// sources have done the same.
    pub fn pass_faults(
        &self,
        touches: &Touches,
        error: Option<Error>,
        due_from: u64,
    ) -> Vec<Notice> {
        let (mut spoiling, mut preceding) = (Vec::new(), Vec::new());
        let own = &touches.all[self.touches.clone()];
        let spoils = |touch: &Touch| &touches.allocations[touch.allocation];
        for touch in own {
            spoils(touch).collect(&touch.bytes, self.moment, &mut spoiling);
        }
        for Dependency { timeline, awaited, .. } in &self.sources {
            let faults = awaited.iter().flat_map(|awaited| timeline.faults(self.thread, awaited));
            match awaited {
                Some(Awaited::Event(..)) => spoiling.extend(faults),
                _ => preceding.extend(faults),
            }
        }
        spoiling.extend(error.map(|error| Fault::new(error, self.thread)));

        for touch in own.iter().filter(|touch| touch.writes) {
            spoiling.iter().for_each(|fault| spoils(touch).add(fault, &touch.bytes, self.moment));
        }
        let notice = |fault, spoiled| Notice { fault, thread: self.thread, due_from, spoiled };
        let spoiling =
            spoiling.into_iter().map(|fault| notice(fault, Some(self.number..=self.number)));
        preceding.into_iter().map(|fault| notice(fault, None)).chain(spoiling).collect()
    }
}
