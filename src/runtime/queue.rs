//! Queues: the choice of a timeline for each piece of work, and its ordering after other timelines.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::caller::Caller;
use super::feed::Feed;
use super::graph::{Recording, turn};
use super::hazards::{Dependency, merge};
use super::profile::{self, Track};
use super::submission::Submission;
use super::timeline::Timeline;
use super::workspace::Loan;
use super::{Access, Context, Device, Event, Region, stopwatch, timelines};
use crate::backend::DeviceApi;
use crate::{Aspect, Error, Result};

/// How many native queues an out-of-order queue spreads its work over.
const CONCURRENT_TIMELINES: usize = 4;

/// Whether a queue may overlap work. The results are the same either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Order {
    /// Each piece of work starts after the one before it ends.
    #[default]
    InOrder,
    /// Work waits only for the earlier work whose memory it shares, on a device with
    /// [`Aspect::ConcurrentWork`].
    OutOfOrder,
}

/// Runs kernels and copies on one device, while the host goes on.
///
/// Work reads its `&` arguments and writes its `&mut` ones. That orders it after all earlier work
/// on the same buffers, on this queue or any other. Clones are handles to the same queue.
#[derive(Clone)]
pub struct Queue {
    // The order matters: the queue goes before its device.
    state: Arc<QueueState>,
    device: Device,
    /// Inside a sequence, the timeline that takes all the work.
    sequence_timeline: Option<Arc<Timeline>>,
    /// Whether it is the library's own handle, which works even once the queue is closed.
    is_internal: bool,
    /// Whether it only compiles kernels, and enqueues nothing.
    pub(super) is_rehearsal: bool,
    /// Where routines take their workspace from, in place of the pool.
    pub(super) loan: Option<Arc<Loan>>,
    /// What takes its work, in place of the device.
    pub(super) recording: Option<Arc<Recording>>,
}

/// What the handles of one queue share.
pub(super) struct QueueState {
    timelines: Vec<Arc<Timeline>>,
    /// Indices of the timelines, least recently chosen first.
    turns: Mutex<Vec<usize>>,
    order: Order,
    profiling: bool,
    closed: AtomicBool,
}

impl QueueState {
    pub fn new(device: &Device, order: Order, profiling: bool) -> Result<Arc<Self>> {
        let overlaps = order == Order::OutOfOrder && device.has(Aspect::ConcurrentWork);
        let count = if overlaps { CONCURRENT_TIMELINES } else { 1 };
        let can_time = profiling || profile::is_on() && device.has(Aspect::QueueProfiling);
        let native = |_| {
            let mut feed = Feed::new(
                device.native()?.create_queue(can_time)?,
                device.health().clone(),
                can_time,
            );
            Track::new(device, &mut feed).map(|track| (feed, track))
        };
        let natives: Vec<_> = device.health().watch((0..count).map(native).collect())?;
        let state = Arc::new_cyclic(|state| {
            let timeline =
                |(feed, track)| Timeline::new(feed, track, device.health().clone(), state.clone());
            Self {
                timelines: natives.into_iter().map(timeline).collect(),
                turns: Mutex::new((0..count).collect()),
                order,
                profiling,
                closed: AtomicBool::new(false),
            }
        });
        device.timelines().add(&state.timelines);
        Ok(state)
    }

    /// Waits for all the work so far, and only then reports the first error.
    pub fn wait(&self) -> Result<()> {
        timelines::wait_quietly(&self.timelines)?;
        timelines::report(&self.timelines)
    }

    pub fn close(&self) {
        self.closed.store(true, Ordering::Release);
    }

    pub fn ensure_open(&self) -> Result<()> {
        if self.closed.load(Ordering::Acquire) { Err(Error::QueueClosed) } else { Ok(()) }
    }

    /// The timeline whose last work is a dependency, which costs no overlap; else the longest unused.
    fn choose(&self, dependencies: &[Dependency]) -> &Arc<Timeline> {
        let continues = |timeline: &Arc<Timeline>| {
            let is_last = |d: &Dependency| {
                Arc::ptr_eq(&d.timeline, timeline) && d.number == timeline.submitted()
            };
            dependencies.iter().any(is_last)
        };
        let mut turns = self.turns.lock();
        let turn = turns.iter().rposition(|&index| continues(&self.timelines[index])).unwrap_or(0);
        let index = turns.remove(turn);
        turns.push(index);
        &self.timelines[index]
    }
}

impl Drop for QueueState {
    fn drop(&mut self) {
        for timeline in &self.timelines {
            // This starts any unfinished work. It fails only if the device is lost.
            let _ = timeline.poll(timeline.submitted());
            timeline.release_if_unused();
        }
    }
}

impl Queue {
    pub(super) fn new(device: &Device, state: Arc<QueueState>) -> Self {
        let device = device.clone();
        Self {
            state,
            device,
            sequence_timeline: None,
            is_internal: false,
            is_rehearsal: false,
            loan: None,
            recording: None,
        }
    }

    /// A handle of the library's own, for one of a queue's timelines.
    pub(super) fn internal(
        device: &Device,
        state: Arc<QueueState>,
        timeline: Option<Arc<Timeline>>,
    ) -> Self {
        Self { sequence_timeline: timeline, is_internal: true, ..Self::new(device, state) }
    }

    /// This queue, with all its work sent to one of its timelines.
    pub(super) fn on_timeline(&self, timeline: Arc<Timeline>) -> Self {
        Self { sequence_timeline: Some(timeline), ..self.clone() }
    }

    pub(super) fn ensure_open(&self) -> Result<()> {
        if self.is_internal { Ok(()) } else { self.state.ensure_open() }
    }

    pub(super) fn state(&self) -> &Arc<QueueState> {
        &self.state
    }

    /// The device that runs the work.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The context of the queue's device.
    pub fn context(&self) -> Context {
        Context::of_open(&self.device)
    }

    /// Whether the queue was made with [`Order::InOrder`].
    pub fn is_in_order(&self) -> bool {
        self.state.order == Order::InOrder
    }

    /// Hands the work so far to the device, without waiting. Waits and reads do this themselves.
    pub fn flush(&self) -> Result<()> {
        self.ensure_open()?;
        self.state.timelines.iter().try_for_each(|timeline| timeline.flush())
    }

    /// Waits for all the work so far, of every thread, and reports the first error that this thread
    /// has not yet been told of.
    pub fn wait(&self) -> Result<()> {
        self.ensure_open()?;
        self.ensure_not_recording("a wait")?;
        self.state.wait()
    }

    /// Reports the first error of the work known to be complete, without waiting.
    pub fn check(&self) -> Result<()> {
        self.ensure_open()?;
        self.state.timelines.iter().try_for_each(|timeline| timeline.catch_up())?;
        timelines::report(&self.state.timelines)
    }

    /// Makes all later work on this queue wait for an event.
    ///
    /// The event may be another device's. The host does not wait.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        self.ensure_open()?;
        self.ensure_not_recording("a wait for an event")?;
        let dependency = event.dependency();
        for timeline in self.timelines() {
            timeline.submit(&[], vec![dependency.clone()], false, drop, |_| Ok(()))?;
        }
        Ok(())
    }

    /// Runs the work that `enqueue` puts on the queue it is given in order, as one event.
    ///
    /// On a profiling queue that event times all of it, and the events inside are not timed.
    ///
    /// ```
    /// # let queue = compat::cpu_device()?.default_queue()?;
    /// let (mut a, mut b) = (queue.zeros::<f32>(8)?, queue.zeros::<f32>(8)?);
    /// let both = queue.sequence(|queue| {
    ///     queue.fill(&mut a, 1.0)?;
    ///     queue.fill(&mut b, 2.0)?;
    ///     Ok(())
    /// })?;
    /// both.wait()?;
    /// # Ok::<(), compat::Error>(())
    /// ```
    pub fn sequence(&self, enqueue: impl FnOnce(&Queue) -> Result<()>) -> Result<Event> {
        self.ensure_open()?;
        self.device.health().ensure_alive()?;
        let timeline = self.next_timeline();
        let first = timeline.submitted() + 1;
        let timing = if self.is_timed() {
            let enqueue = || enqueue(&self.on_timeline(timeline.clone()));
            Some(Arc::new(stopwatch::time(timeline, enqueue)?))
        } else if self.only_timeline().is_some() {
            enqueue(self).map(|()| None)?
        } else {
            enqueue(&self.on_timeline(timeline.clone())).map(|()| None)?
        };
        self.mark_if_concurrent(timeline)?;
        Ok(Event::new(timeline.clone(), Caller::current(), first..=timeline.submitted(), timing))
    }

    /// Refuses memory of another device.
    pub(crate) fn check_owns(&self, region: Region<'_>) -> Result<()> {
        self.device.check_is(region.device(), "the buffer")
    }

    /// The timelines that may take the work.
    pub(super) fn timelines(&self) -> &[Arc<Timeline>] {
        self.sequence_timeline.as_ref().map_or(&self.state.timelines, std::slice::from_ref)
    }

    /// The timeline that takes all the work, if there is no choice.
    pub(super) fn only_timeline(&self) -> Option<&Arc<Timeline>> {
        match self.timelines() {
            [timeline] => Some(timeline),
            _ => None,
        }
    }

    /// The timeline for work whose dependencies are not known yet.
    pub(super) fn next_timeline(&self) -> &Arc<Timeline> {
        self.only_timeline().unwrap_or_else(|| self.state.choose(&[]))
    }

    fn is_timed(&self) -> bool {
        self.state.profiling && self.sequence_timeline.is_none()
    }

    /// Marks the end of a piece of work at once on a queue of several timelines. A marker made later
    /// would also cover the work that follows, and whatever waited for it would lose the overlap.
    fn mark_if_concurrent(&self, timeline: &Timeline) -> Result<()> {
        if self.only_timeline().is_none() {
            timeline.marker(timeline.submitted())?;
        }
        Ok(())
    }

    /// Enqueues work that makes these accesses. Their memory outlives it, and is free of
    /// conflicting use while it runs.
    pub(super) fn submit(
        &self,
        accesses: &[Access<'_>],
        work: impl FnOnce(&mut Submission<'_>) -> Result<()>,
    ) -> Result<Event> {
        self.ensure_open()?;
        accesses.iter().try_for_each(|access| self.check_owns(access.region))?;
        if self.is_rehearsal {
            return self.sequence(|_| Ok(()));
        }
        self.ensure_not_recording("work on any queue but the one that `record` gives")?;
        accesses.iter().try_for_each(|&access| self.hand_over(access))?;
        self.submit_as_is(accesses, work)
    }

    /// Brings this device's side of managed memory up to date, for an access.
    #[inline]
    pub(super) fn hand_over(
        &self,
        Access { region: Region { storage, .. }, writes }: Access<'_>,
    ) -> Result<()> {
        storage.host.as_ref().map_or(Ok(()), |host| host.hand_to_device(self, storage, writes))
    }

    /// The same for accesses that are already checked, and whose mirrors are left as they are.
    pub(super) fn submit_as_is(
        &self,
        accesses: &[Access<'_>],
        work: impl FnOnce(&mut Submission<'_>) -> Result<()>,
    ) -> Result<Event> {
        let _turns = turn::take(accesses);
        let (only_timeline, mut sources) = (self.only_timeline(), Vec::new());
        let mut seen = SmallVec::<[_; 8]>::new();
        for Access { region, writes } in accesses {
            seen.push(region.storage.hazards().collect(*writes, only_timeline, &mut sources));
        }
        merge(&mut sources);
        let timeline = only_timeline.unwrap_or_else(|| self.state.choose(&sources));
        let record = |number| {
            for (Access { region, writes }, &seen) in accesses.iter().zip(&seen) {
                region.storage.hazards().record(timeline, number, *writes, seen);
            }
        };
        let event = timeline.submit(accesses, sources, self.is_timed(), record, work)?;
        self.mark_if_concurrent(timeline)?;
        Ok(event)
    }
}

impl PartialEq for Queue {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.state, &other.state)
    }
}

impl Eq for Queue {}

impl Hash for Queue {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        Arc::as_ptr(&self.state).hash(hasher);
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue")
            .field("device", &self.device)
            .field("order", &self.state.order)
            .finish_non_exhaustive()
    }
}
