//! Queues: the choice of a lane for each piece of work, and its ordering after other lanes.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::hazards::{Dependencies, Dependency};
use super::lane::{Lane, Recorder};
use super::{Access, Context, Device, Event, Region};
use crate::backend::DeviceApi;
use crate::{Aspect, Error, Result};

/// How many native queues an out-of-order queue spreads its work over.
const CONCURRENT_LANES: usize = 4;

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
    device: Device,
    state: Arc<QueueState>,
    /// Inside a sequence, the lane that takes all the work.
    sequence_lane: Option<Arc<Lane>>,
}

/// The part of a queue that its device keeps.
pub(super) struct QueueState {
    lanes: Vec<Arc<Lane>>,
    /// Indices of the lanes, least recently chosen first.
    turns: Mutex<Vec<usize>>,
    order: Order,
    profiling: bool,
    closed: AtomicBool,
}

impl QueueState {
    pub fn new(device: &Device, order: Order, profiling: bool) -> Result<Arc<Self>> {
        let overlaps = order == Order::OutOfOrder && device.has(Aspect::ConcurrentWork);
        let count = if overlaps { CONCURRENT_LANES } else { 1 };
        let lane = |_| {
            let native = device.health().watch(device.native()?.create_queue(profiling))?;
            Ok(Lane::new(native, device.health().clone()))
        };
        Ok(Arc::new(Self {
            lanes: (0..count).map(lane).collect::<Result<_>>()?,
            turns: Mutex::new((0..count).collect()),
            order,
            profiling,
            closed: AtomicBool::new(false),
        }))
    }

    /// Waits for all the work so far, and only then reports the first error.
    pub fn wait(&self) -> Result<()> {
        self.lanes.iter().try_for_each(|lane| lane.wait(lane.submitted()))?;
        self.report()
    }

    /// Takes the errors of every lane, as an in-order queue would, and returns the first.
    fn report(&self) -> Result<()> {
        self.lanes.iter().map(|lane| lane.report()).fold(Ok(()), Result::and)
    }

    pub fn close(&self) {
        self.closed.store(true, Ordering::Release);
    }

    pub fn ensure_open(&self) -> Result<()> {
        if self.closed.load(Ordering::Acquire) { Err(Error::QueueClosed) } else { Ok(()) }
    }

    pub fn is_finished(&self) -> bool {
        self.lanes.iter().all(|lane| lane.is_finished())
    }

    /// The lane whose last work is a dependency, which costs no overlap; else the longest unused.
    fn choose(&self, dependencies: &[Dependency]) -> &Arc<Lane> {
        let continues = |lane: &Arc<Lane>| {
            let is_last =
                |d: &Dependency| Arc::ptr_eq(&d.lane, lane) && d.number == lane.submitted();
            dependencies.iter().any(is_last)
        };
        let mut turns = self.turns.lock();
        let turn = turns.iter().rposition(|&index| continues(&self.lanes[index])).unwrap_or(0);
        let index = turns.remove(turn);
        turns.push(index);
        &self.lanes[index]
    }
}

impl Queue {
    pub(super) fn new(device: &Device, state: Arc<QueueState>) -> Self {
        Self { device: device.clone(), state, sequence_lane: None }
    }

    /// This queue, with all its work sent to one lane of the same device.
    pub(super) fn on_lane(&self, lane: Arc<Lane>) -> Self {
        Self { device: self.device.clone(), state: self.state.clone(), sequence_lane: Some(lane) }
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
        self.state.ensure_open()?;
        self.state.lanes.iter().try_for_each(|lane| lane.flush())
    }

    /// Waits for all the work so far, and reports its first error.
    pub fn wait(&self) -> Result<()> {
        self.state.ensure_open()?;
        self.state.wait()
    }

    /// Reports the first error of the work known to be complete, without waiting.
    pub fn check(&self) -> Result<()> {
        self.state.ensure_open()?;
        self.state.lanes.iter().try_for_each(|lane| lane.catch_up())?;
        self.state.report()
    }

    /// Makes all later work on this queue wait for an event.
    ///
    /// The host does not wait, unless the event is another device's.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        self.state.ensure_open()?;
        let dependency = [event.dependency()];
        if !Arc::ptr_eq(&dependency[0].lane.health, self.device.health()) {
            return event.wait();
        }
        for lane in self.lanes() {
            lane.submit(&dependency, false, drop, |_| Ok(()))?;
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
        self.state.ensure_open()?;
        self.device.health().ensure_alive()?;
        if let Some(lane) = self.only_lane().filter(|_| !self.is_timed()) {
            enqueue(self)?;
            return Ok(Event::new(lane.clone(), lane.submitted(), None));
        }
        let lane = self.next_lane();
        let start = self.is_timed().then(|| lane.timed_marker()).transpose()?;
        enqueue(&self.on_lane(lane.clone()))?;
        let times = start.map(|start| Ok(Arc::new([start, lane.timed_marker()?]))).transpose()?;
        self.mark_if_concurrent(lane)?;
        Ok(Event::new(lane.clone(), lane.submitted(), times))
    }

    /// Refuses memory of another device.
    pub(crate) fn check_owns(&self, region: Region<'_>) -> Result<()> {
        self.device.check_is(region.device(), "the buffer")
    }

    /// The lanes that may take the work.
    pub(super) fn lanes(&self) -> &[Arc<Lane>] {
        self.sequence_lane.as_ref().map_or(&self.state.lanes, std::slice::from_ref)
    }

    /// The lane that takes all the work, if there is no choice.
    pub(super) fn only_lane(&self) -> Option<&Arc<Lane>> {
        match self.lanes() {
            [lane] => Some(lane),
            _ => None,
        }
    }

    /// The lane for work whose dependencies are not known yet.
    pub(super) fn next_lane(&self) -> &Arc<Lane> {
        self.only_lane().unwrap_or_else(|| self.state.choose(&[]))
    }

    fn is_timed(&self) -> bool {
        self.state.profiling && self.sequence_lane.is_none()
    }

    /// Marks the end of a piece of work at once on a queue of several lanes. A marker made later
    /// would also cover the work that follows, and whatever waited for it would lose the overlap.
    fn mark_if_concurrent(&self, lane: &Lane) -> Result<()> {
        if self.only_lane().is_none() {
            lane.marker(lane.submitted())?;
        }
        Ok(())
    }

    /// Enqueues work that makes these accesses. Their memory outlives it, and is free of
    /// conflicting use while it runs.
    pub(super) fn submit(
        &self,
        accesses: &[Access<'_>],
        work: impl FnOnce(&mut Recorder<'_>) -> Result<()>,
    ) -> Result<Event> {
        self.state.ensure_open()?;
        accesses.iter().try_for_each(|access| self.check_owns(access.region))?;
        for Access { region: Region { storage, .. }, writes } in accesses {
            if let Some(host) = &storage.host {
                host.hand_to_device(self, storage, *writes)?;
            }
        }
        self.submit_as_is(accesses, work)
    }

    /// The same for accesses that are already checked, and whose mirrors are left as they are.
    pub(super) fn submit_as_is(
        &self,
        accesses: &[Access<'_>],
        work: impl FnOnce(&mut Recorder<'_>) -> Result<()>,
    ) -> Result<Event> {
        let only_lane = self.only_lane();
        let mut dependencies = Dependencies::new();
        for Access { region, writes } in accesses {
            region.storage.hazards().collect(*writes, only_lane, &mut dependencies);
        }
        let lane = only_lane.unwrap_or_else(|| self.state.choose(&dependencies));
        let record = |number| {
            for Access { region, writes } in accesses {
                region.storage.hazards().record(lane, number, *writes);
            }
        };
        let event = lane.submit(&dependencies, self.is_timed(), record, work)?;
        self.mark_if_concurrent(lane)?;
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
