//! One native in-order queue, whose work is numbered from 1.
//!
//! No lane is locked while another is, or while the host waits.

use std::collections::VecDeque;
use std::iter;
use std::mem::{self, MaybeUninit};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::event::{Event, Watchers};
use super::hazards::Dependency;
use super::health::Health;
use super::status::{Reading, Status};
use crate::backend::{MarkerApi, QueueApi};
use crate::backends::{AnyDevice, AnyMarker, AnyMemory, AnyQueue};
use crate::{Error, Result};

/// After this much work with no marker, a lane makes one.
const PACE: u64 = 1024;
/// The host waits rather than run further ahead of the device than this.
const WINDOW: u64 = 2 * PACE;

pub(super) struct Lane {
    pub health: Arc<Health>,
    pub watchers: Mutex<Watchers>,
    /// The number of the last work enqueued.
    submitted: AtomicU64,
    /// The work up to this number is known to be complete.
    completed: AtomicU64,
    /// The work up to this number is complete, and has no error left to report.
    settled: AtomicU64,
    state: Mutex<State>,
}

struct State {
    native: AnyQueue,
    /// The markers not yet seen to be complete, oldest first.
    checkpoints: VecDeque<Checkpoint>,
    status: Option<Status>,
    /// Whether a kernel that can fault was launched since the last checkpoint.
    may_fault: bool,
    /// The number of the work that last cleared the status. Earlier readings repeat an old fault.
    status_cleared: u64,
    /// Host bytes that the work since the last checkpoint reads.
    staged: Vec<Vec<MaybeUninit<u8>>>,
    /// The first error not yet reported. Those that follow it are likely its consequences.
    error: Option<Error>,
    sources: Vec<Source>,
}

struct Checkpoint {
    number: u64,
    marker: Arc<AnyMarker>,
    reading: Option<Reading>,
    _staged: Vec<Vec<MaybeUninit<u8>>>,
}

/// Another lane whose results this one has used, and whose errors are therefore this one's too.
#[derive(Clone)]
struct Source {
    lane: Weak<Lane>,
    /// The last of its work that was waited for.
    theirs: u64,
    /// The work of this lane that waited.
    ours: u64,
}

/// A locked lane, on which one piece of work is being enqueued.
pub(super) struct Recorder<'a>(&'a mut State);

impl Recorder<'_> {
    pub fn native(&mut self) -> &mut AnyQueue {
        &mut self.0.native
    }

    /// The queue, and the status memory for a kernel that can fault.
    pub fn checked(&mut self, device: &AnyDevice) -> Result<(&mut AnyQueue, &AnyMemory)> {
        let State { native, status, may_fault, .. } = &mut *self.0;
        let status = match status {
            Some(status) => status,
            None => status.insert(Status::new(device, native)?),
        };
        *may_fault = true;
        Ok((native, status.memory()))
    }

    /// A copy of `bytes` that lives until this work is complete.
    pub fn stage(&mut self, bytes: &[MaybeUninit<u8>]) -> *const u8 {
        self.0.staged.push_mut(bytes.to_vec()).as_ptr().cast()
    }
}

impl Lane {
    pub fn new(native: AnyQueue, health: Arc<Health>) -> Arc<Self> {
        Arc::new(Self {
            health,
            watchers: Mutex::default(),
            submitted: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            settled: AtomicU64::new(0),
            state: Mutex::new(State {
                native,
                checkpoints: VecDeque::new(),
                status: None,
                may_fault: false,
                status_cleared: 0,
                staged: Vec::new(),
                error: None,
                sources: Vec::new(),
            }),
        })
    }

    pub fn submitted(&self) -> u64 {
        self.submitted.load(Ordering::Acquire)
    }

    pub fn has_completed(&self, number: u64) -> bool {
        self.completed.load(Ordering::Acquire) >= number
    }

    pub fn has_settled(&self, number: u64) -> bool {
        self.settled.load(Ordering::Acquire) >= number
    }

    /// Enqueues one piece of work after its dependencies. `record` is given its number first,
    /// because work that fails may have been enqueued in part.
    pub fn submit(
        self: &Arc<Self>,
        dependencies: &[Dependency],
        timed: bool,
        record: impl FnOnce(u64),
        work: impl FnOnce(&mut Recorder<'_>) -> Result<()>,
    ) -> Result<Event> {
        self.health.ensure_alive()?;
        let foreign = dependencies.iter().filter(|other| !Arc::ptr_eq(&other.lane, self));
        let mut markers = SmallVec::<[_; 2]>::new();
        for other in foreign.clone() {
            markers.extend(other.lane.marker(other.number)?);
        }

        let mut state = self.state.lock();
        let number = self.next_number(&mut state);
        record(number);
        foreign.filter(|other| other.passes_errors).for_each(|other| state.follow(other, number));
        let enqueue = || {
            markers.iter().try_for_each(|(_, marker)| state.native.wait_for(marker))?;
            let start = timed.then(|| state.native.mark(true)).transpose()?;
            work(&mut Recorder(&mut state))?;
            start.map(|start| Ok(Arc::new([start, state.native.mark(true)?]))).transpose()
        };
        let times = self.health.watch(enqueue())?;
        drop(state);

        if number.is_multiple_of(PACE) {
            self.marker(number)?;
            self.wait(number.saturating_sub(WINDOW))?;
        }
        Ok(Event::new(self.clone(), number, times))
    }

    /// Takes the state to show that the lane is locked.
    fn next_number(&self, _: &mut State) -> u64 {
        let number = self.submitted() + 1;
        self.submitted.store(number, Ordering::Release);
        number
    }

    /// Calls the native queue for something other than work.
    pub fn with_native<T>(&self, call: impl FnOnce(&mut AnyQueue) -> Result<T>) -> Result<T> {
        self.health.ensure_alive()?;
        self.health.watch(call(&mut self.state.lock().native))
    }

    pub fn timed_marker(&self) -> Result<AnyMarker> {
        self.with_native(|native| native.mark(true))
    }

    pub fn flush(&self) -> Result<()> {
        self.with_native(AnyQueue::flush)
    }

    /// The first marker after the work `number`, and the last work that it covers; or `None` if
    /// that work is known to be complete.
    pub fn marker(&self, number: u64) -> Result<Option<(u64, Arc<AnyMarker>)>> {
        self.health.ensure_alive()?;
        let mut state = self.state.lock();
        if self.has_completed(number) {
            return Ok(None);
        }
        let index = state.checkpoints.partition_point(|point| point.number < number);
        if index == state.checkpoints.len() {
            // With no marker there is no way to learn when the device has let go of its memory.
            state.checkpoint(self.submitted()).map_err(|error| self.health.lose(error))?;
        }
        let point = &state.checkpoints[index];
        Ok(Some((point.number, point.marker.clone())))
    }

    /// Waits for the work up to `number`. It fails only if the device is lost; other errors are
    /// kept for [`Self::report`].
    pub fn wait(&self, number: u64) -> Result<()> {
        match self.marker(number)? {
            Some((covered, marker)) => self.retire(covered, marker.wait()),
            None => Ok(()),
        }
    }

    /// Whether the work up to `number` is complete. It fails as [`Self::wait`] does.
    pub fn poll(&self, number: u64) -> Result<bool> {
        let Some((covered, marker)) = self.marker(number)? else { return Ok(true) };
        match marker.is_complete() {
            Ok(false) => Ok(false),
            outcome => self.retire(covered, outcome.map(drop)).map(|()| true),
        }
    }

    /// Learns how far the device has come, without waiting.
    pub fn catch_up(&self) -> Result<()> {
        let end = self.submitted();
        self.marker(end)?;
        while !self.has_completed(end) && self.poll(self.completed.load(Ordering::Acquire) + 1)? {}
        Ok(())
    }

    /// Notes that the work up to `number` has ended, and collects its errors.
    fn retire(&self, number: u64, outcome: Result<()>) -> Result<()> {
        let outcome = self.health.watch(outcome);
        self.health.ensure_alive()?;
        let state = &mut *self.state.lock();
        if self.has_completed(number) {
            return Ok(());
        }
        while let Some(point) = state.checkpoints.pop_front_if(|point| point.number <= number) {
            let (Some(status), Some(reading)) = (&state.status, &point.reading) else { continue };
            let word = status.word(reading);
            if word != 0 && point.number >= state.status_cleared {
                state.error.get_or_insert_with(|| self.health.fault(word));
                status.clear(&mut state.native).map_err(|error| self.health.lose(error))?;
                state.status_cleared = self.next_number(state);
            }
        }
        for error in iter::from_fn(|| state.native.take_error()).chain(outcome.err()) {
            state.error.get_or_insert(error);
        }
        self.completed.store(number, Ordering::Release);
        Ok(())
    }

    /// Takes the oldest error of complete work, here or on a lane whose results this one used.
    pub fn report(&self) -> Result<()> {
        self.health.ensure_alive()?;
        self.search(&mut SmallVec::new(), Option::take)
    }

    /// Whether all the work is complete and left nothing to report.
    pub fn is_finished(&self) -> bool {
        self.poll(self.submitted()) == Ok(true)
            && self.search(&mut SmallVec::new(), |error| error.clone()).is_ok()
    }

    fn search(
        &self,
        visited: &mut SmallVec<[*const Lane; 4]>,
        pick: fn(&mut Option<Error>) -> Option<Error>,
    ) -> Result<()> {
        visited.push(self);
        let completed = self.completed.load(Ordering::Acquire);
        let sources = self.state.lock().sources.clone();
        for source in &sources {
            let Some(lane) = source.lane.upgrade() else { continue };
            if source.ours <= completed {
                lane.wait(source.theirs)?;
            } else {
                lane.catch_up()?;
            }
            if !visited.contains(&Arc::as_ptr(&lane)) {
                lane.search(visited, pick)?;
            }
        }
        let mut state = self.state.lock();
        state.sources.retain(|source| source.ours > completed);
        pick(&mut state.error).map_or(Ok(()), Err)?;
        self.settled.fetch_max(completed, Ordering::Release);
        Ok(())
    }
}

impl State {
    fn checkpoint(&mut self, number: u64) -> Result<()> {
        let status = self.status.as_ref().filter(|_| mem::take(&mut self.may_fault));
        let reading = status.map(|status| status.start_reading(&mut self.native)).transpose()?;
        match self.native.mark(false) {
            Ok(marker) => {
                let (marker, _staged) = (Arc::new(marker), mem::take(&mut self.staged));
                self.checkpoints.push_back(Checkpoint { number, marker, reading, _staged });
                Ok(())
            }
            Err(error) => {
                // The device may still write it.
                mem::forget(reading);
                Err(error)
            }
        }
    }

    fn follow(&mut self, other: &Dependency, ours: u64) {
        let lane = Arc::downgrade(&other.lane);
        match self.sources.iter_mut().find(|source| source.lane.ptr_eq(&lane)) {
            Some(source) => {
                *source = Source { lane, theirs: source.theirs.max(other.number), ours }
            }
            None => self.sources.push(Source { lane, theirs: other.number, ours }),
        }
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        // Retiring a fault enqueues one more piece of work. A lost device runs nothing.
        while !self.has_completed(self.submitted()) && self.wait(self.submitted()).is_ok() {}
    }
}
