//! One native in-order queue, whose work is numbered from 1.
//!
//! No timeline's state is locked while another's is, or while the host waits for a marker. Once the
//! host sees a marker complete, it *retires* the work before it: it reads each launch's status, and
//! passes the faults on.

use std::collections::VecDeque;
use std::iter;
use std::mem::{self, MaybeUninit};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

use super::caller::Caller;
use super::event::{Event, Watchers};
use super::fault::{Fault, tell};
use super::feed::{Feed, Marker};
use super::hazards::Dependency;
use super::health::Health;
use super::inbox::{Awaited, Inbox};
use super::log::Log;
use super::profile::Track;
use super::queue::QueueState;
use super::status::{Reading, SLOTS, Status, kind_of};
use super::stopwatch::{self, Timing};
use super::submission::Submission;
use super::work::{Touches, Work};
use super::{Access, Device};
use crate::ir::passes::slot;
use crate::{Error, Result};

/// After this much work with no marker, a timeline makes one.
const PACE: u64 = 1024;
/// The host waits rather than run further ahead of the device than this.
const WINDOW: u64 = 2 * PACE;
/// The same after a launch that prints, since each holds a copy of the log.
const PRINTING_WINDOW: u64 = 32;

/// Its device keeps it until its work is complete.
pub(super) struct Timeline {
    pub health: Arc<Health>,
    pub watchers: Mutex<Watchers>,
    pub queue: Weak<QueueState>,
    /// The number of the last work enqueued.
    submitted: AtomicU64,
    /// The work up to this number is retired.
    completed: AtomicU64,
    /// A wait for the work up to this number has ended, and left nothing to report.
    settled: AtomicU64,
    inbox: Mutex<Inbox>,
    /// `None` once its queue is gone and its work is complete.
    state: Mutex<Option<State>>,
}

struct State {
    native: Feed,
    track: Option<Track>,
    statuses: [Option<Status>; 2],
    log: Option<Log>,
    /// The work that is not yet retired, oldest first.
    running: VecDeque<Work>,
    /// The markers not yet seen to be complete, oldest first.
    checkpoints: VecDeque<Checkpoint>,
    /// Host bytes that the work since the last checkpoint reads.
    staged: Vec<Vec<MaybeUninit<u8>>>,
    /// The memory that the same work uses.
    touches: Touches,
    /// What the backend has found wrong with launches that are not yet retired, by their numbers.
    errors: VecDeque<(u64, Error)>,
}

struct Checkpoint {
    number: u64,
    marker: Marker,
    readings: [Reading; 2],
    touches: Touches,
    _staged: Vec<Vec<MaybeUninit<u8>>>,
}

impl Timeline {
    pub fn new(
        native: Feed,
        track: Option<Track>,
        health: Arc<Health>,
        queue: Weak<QueueState>,
    ) -> Arc<Self> {
        let state = State {
            native,
            track,
            statuses: [None, None],
            log: None,
            running: VecDeque::new(),
            checkpoints: VecDeque::new(),
            staged: Vec::new(),
            touches: Touches::default(),
            errors: VecDeque::new(),
        };
        Arc::new(Self {
            health,
            watchers: Mutex::default(),
            queue,
            submitted: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            settled: AtomicU64::new(0),
            inbox: Mutex::default(),
            state: Mutex::new(Some(state)),
        })
    }

    fn is_of_a_device_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.health, &other.health)
    }

    pub fn submitted(&self) -> u64 {
        self.submitted.load(Ordering::Acquire)
    }

    fn completed(&self) -> u64 {
        self.completed.load(Ordering::Acquire)
    }

    pub fn has_completed(&self, number: u64) -> bool {
        self.completed() >= number
    }

    pub fn has_settled(&self, number: u64) -> bool {
        self.settled.load(Ordering::Acquire) >= number
    }

    /// Enqueues one piece of work after its sources. `record` is given its number first, because work
    /// that fails may have been enqueued in part.
    pub fn submit(
        self: &Arc<Self>,
        accesses: &[Access<'_>],
        sources: Vec<Dependency>,
        timed: bool,
        record: impl FnOnce(u64),
        enqueue: impl FnOnce(&mut Submission<'_>) -> Result<()>,
    ) -> Result<Event> {
        self.health.ensure_alive()?;
        let mut markers = SmallVec::<[_; 2]>::new();
        for source in sources.iter().filter(|source| !Arc::ptr_eq(&source.timeline, self)) {
            let marker = source.timeline.marker(source.number)?;
            markers.extend(
                marker.map(|(_, marker)| (marker, self.is_of_a_device_with(&source.timeline))),
            );
        }

        let mut guard = self.lock_with_a_free_slot()?;
        let Some(state) = guard.as_mut() else { return Err(Error::QueueClosed) };
        for (marker, is_own) in &markers {
            self.health.watch(if *is_own {
                state.native.follow(marker)
            } else {
                state.native.await_foreign(marker)
            })?;
        }
        let number = self.next_number(state);
        record(number);
        let State { native, track, statuses, log, running, staged, touches, .. } = state;
        let work = running.push_back_mut(Work::new(number, accesses, sources, touches));
        let thread = work.thread;
        native.transfer = None;
        let (is_timed, mut pause) = (timed || track.as_ref().is_some_and(Track::is_timed), None);
        let timed_enqueue = || {
            let start = is_timed.then(|| native.mark(true)).transpose()?;
            enqueue(&mut Submission { native, statuses, log, staged, work, pause: &mut pause })?;
            let whole = start.map(|start| Ok([start, native.mark(true)?])).transpose()?;
            Ok(whole.map(|whole| Arc::new(Timing { whole, pauses: Vec::from_iter(pause.clone()) })))
        };
        let timing = self.health.watch(timed_enqueue());
        if track.is_some() {
            (work.transfer, work.timing) =
                (native.transfer.take(), timing.clone().unwrap_or_default());
        }
        let prints = work.printed.is_some();
        drop(guard);

        pause.iter().for_each(|pause| stopwatch::leave_out(self, pause));
        if prints || number.is_multiple_of(PACE) {
            self.marker(number)?;
            self.wait(number.saturating_sub(if prints { PRINTING_WINDOW } else { WINDOW }))?;
        }
        Ok(Event::new(self.clone(), thread, number..=number, timing?.filter(|_| timed)))
    }

    /// While one thread waits for the window, others could come round to slots that are still in use.
    fn lock_with_a_free_slot(&self) -> Result<MutexGuard<'_, Option<State>>> {
        loop {
            let guard = self.state.lock();
            let previous_user = (self.submitted() + 1).saturating_sub(SLOTS);
            if self.has_completed(previous_user) {
                return Ok(guard);
            }
            drop(guard);
            self.wait(previous_user)?;
        }
    }

    /// Takes the state to show that the timeline is locked.
    fn next_number(&self, _: &mut State) -> u64 {
        let number = self.submitted() + 1;
        self.submitted.store(number, Ordering::Release);
        number
    }

    fn with_state<T>(&self, call: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        self.health.ensure_alive()?;
        self.health.watch(call(self.state.lock().as_mut().ok_or(Error::QueueClosed)?))
    }

    /// Calls the native queue for something other than work, once it has been given all the work so far.
    #[cfg(any(feature = "cuda", feature = "opencl", feature = "wgpu"))]
    pub fn with_native<T>(
        &self,
        call: impl FnOnce(&mut crate::backends::AnyQueue) -> Result<T>,
    ) -> Result<T> {
        self.with_state(|state| state.native.with_native(call))
    }

    /// Allocates now what a launch with checks would.
    pub fn prepare_for_checks(&self, device: &Device) -> Result<()> {
        let slot_words = if device.explains_faults() { slot::MESSAGE } else { 1 };
        self.with_state(|state| Status::among(&mut state.statuses, device, slot_words).map(drop))
    }

    pub fn timed_marker(&self) -> Result<Marker> {
        self.with_state(|state| state.native.mark(true))
    }

    pub fn flush(&self) -> Result<()> {
        self.with_state(|state| state.native.flush())
    }

    /// The first marker after the work `number`, and the last work that it covers; or `None` if
    /// that work is known to be complete.
    pub fn marker(&self, number: u64) -> Result<Option<(u64, Marker)>> {
        self.health.ensure_alive()?;
        let mut guard = self.state.lock();
        let Some(state) = guard.as_mut().filter(|_| !self.has_completed(number)) else {
            return Ok(None);
        };
        let index = state.checkpoints.partition_point(|point| point.number < number);
        if index == state.checkpoints.len() {
            // With no marker there is no way to follow the device any further.
            state.checkpoint(self.submitted()).map_err(|error| self.health.lose(error))?;
        }
        let point = &state.checkpoints[index];
        Ok(Some((point.number, point.marker.clone())))
    }

    /// Waits for the work up to `number`, and leaves its faults for [`Self::report`].
    ///
    /// It fails only if the device is lost. Even then, the work has let go of all memory.
    pub fn wait(&self, number: u64) -> Result<()> {
        self.reach(number, true).map(drop)
    }

    /// Whether the work up to `number` is complete. It fails as [`Self::wait`] does.
    pub fn poll(&self, number: u64) -> Result<bool> {
        self.reach(number, false)
    }

    fn reach(&self, number: u64, waits: bool) -> Result<bool> {
        let reach = || {
            let Some((covered, marker)) = self.marker(number)? else { return Ok(true) };
            let is_complete =
                if waits { marker.wait().map(|()| true) } else { marker.is_complete() };
            Ok(is_complete? && self.retire_with_sources(covered).map(|()| true)?)
        };
        reach().map_err(|error| {
            let error = self.health.lose(error);
            self.abandon();
            error
        })
    }

    /// Lets the work of a lost device run out, and forgets it.
    fn abandon(&self) {
        if let Some(state) = self.state.lock().as_mut() {
            state.native.abandon();
            state.running.clear();
        }
    }

    /// Learns how far the device has come, without waiting.
    pub fn catch_up(&self) -> Result<()> {
        let end = self.submitted();
        self.marker(end)?;
        while !self.has_completed(end) && self.poll(self.completed() + 1)? {}
        Ok(())
    }

    /// Retires complete work, after that of other timelines which it waited for. A chain of those can
    /// be longer than a stack is deep.
    fn retire_with_sources(&self, number: u64) -> Result<()> {
        while let Some(mut pending) = self.retire(number)? {
            while let Some(source) = pending.pop() {
                if !self.is_of_a_device_with(&source.timeline) {
                    // If that device is lost, this one's work is spoiled, and no more.
                    let _ = source.timeline.wait(source.number);
                    continue;
                }
                let Some((covered, marker)) = source.timeline.marker(source.number)? else {
                    continue;
                };
                marker.wait()?;
                if let Some(earlier) = source.timeline.retire(covered)? {
                    pending.push(source);
                    pending.extend(earlier);
                }
            }
        }
        Ok(())
    }

    /// Retires the complete work up to `number`, or stops and gives the sources that come first.
    fn retire(&self, number: u64) -> Result<Option<Vec<Dependency>>> {
        let mut guard = self.state.lock();
        self.health.ensure_alive()?;
        let Some(state) = guard.as_mut() else { return Ok(None) };
        state.errors.extend(iter::from_fn(|| state.native.take_error()));
        while let Some(last) =
            state.checkpoints.front().map(|point| point.number).filter(|&last| last <= number)
        {
            let sources = state
                .running
                .iter()
                .take_while(|work| work.number <= last)
                .flat_map(|work| &work.sources);
            let is_pending = |source: &&Dependency| {
                !std::ptr::eq(&*source.timeline, self)
                    && !source.timeline.has_completed(source.number)
                    && source.timeline.health.ensure_alive().is_ok()
            };
            let pending: Vec<_> = sources.filter(is_pending).cloned().collect();
            if !pending.is_empty() {
                return Ok(Some(pending));
            }
            self.retire_checkpoint(state)?;
        }
        drop(guard);
        self.release_if_unused();
        Ok(None)
    }

    fn retire_checkpoint(&self, state: &mut State) -> Result<()> {
        let Some(point) = state.checkpoints.pop_front() else { return Ok(()) };
        let (due_from, mut failed) = (self.completed() + 1, Vec::new());
        while let Some(mut work) = state.running.pop_front_if(|work| work.number <= point.number) {
            let failed_check = work.program.as_ref().and_then(|program| {
                if let Some(printed) = work.printed.take() {
                    printed.write(program.name(), &program.interface().prints);
                }
                let kind = kind_of(program.interface().slot_words?);
                let words =
                    state.statuses[kind].as_ref()?.outcome(&point.readings[kind], work.number)?;
                failed.push((kind, work.number));
                Some(program.fault(&words))
            });
            state.track.iter_mut().for_each(|track| work.count_in(track));
            // SAFETY: the work is complete, and this retires it.
            let failed_check = failed_check.or_else(|| unsafe { work.replay.as_ref()?.fault() });
            let found = state.errors.pop_front_if(|(number, _)| *number == work.number);
            let error =
                failed_check.or(found.map(|(_, error)| error)).or_else(|| work.lost_source());
            if error.is_some() || work.sources.iter().any(|it| it.timeline.health.has_had_a_fault())
            {
                self.health.note_fault();
            }
            if self.health.has_had_a_fault() {
                let notices = work.pass_faults(&point.touches, error, due_from);
                notices.into_iter().for_each(|notice| self.inbox.lock().post(notice));
            }
        }
        if !failed.is_empty() && self.queue.strong_count() > 0 {
            self.next_number(state);
            for (kind, number) in failed {
                let mut status = state.statuses[kind].iter();
                status.try_for_each(|status| status.clear(number, &mut state.native))?;
            }
        }
        self.completed.store(point.number, Ordering::Release);
        Ok(())
    }

    /// Frees the native queue, if no more work can come and none is left.
    pub fn release_if_unused(&self) {
        if self.queue.strong_count() == 0 && self.has_completed(self.submitted()) {
            self.state.lock().take();
        }
    }

    /// The faults that a wait by this thread would report.
    pub fn faults(&self, waiter: Caller, awaited: &Awaited) -> Vec<Arc<Fault>> {
        self.inbox.lock().select(waiter, awaited)
    }

    /// Tells this thread of the faults that its wait has found.
    pub fn report(&self, awaited: &Awaited) -> Result<()> {
        self.health.ensure_alive()?;
        let (completed, waiter) = (self.completed(), Caller::current());
        let mut inbox = self.inbox.lock();
        let outcome = tell(inbox.select(waiter, awaited));
        inbox.sweep(waiter, awaited);
        let settled = inbox.first_due().map_or(completed, |due| completed.min(due - 1));
        self.settled.fetch_max(settled, Ordering::Release);
        outcome
    }

    /// Whether its queue is gone, and all its work is complete and left nothing to report.
    pub fn is_finished(&self) -> bool {
        self.queue.strong_count() == 0
            && self.poll(self.submitted()) == Ok(true)
            && self.inbox.lock().first_due().is_none()
    }
}

impl State {
    fn checkpoint(&mut self, number: u64) -> Result<()> {
        let Self { native, statuses, .. } = self;
        let mut readings = <[Reading; 2]>::default();
        let read = statuses.iter_mut().zip(&mut readings).try_for_each(|(status, reading)| {
            status.iter_mut().try_for_each(|status| status.start_reading(native, reading))
        });
        let marker = read.and_then(|()| native.mark(false)).inspect_err(|_| native.abandon())?;
        let (touches, _staged) = (self.touches.take(), mem::take(&mut self.staged));
        self.checkpoints.push_back(Checkpoint { number, marker, readings, touches, _staged });
        Ok(())
    }
}
