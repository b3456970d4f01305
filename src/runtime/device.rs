//! Devices, and the queues that each one keeps.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::config::Settings;
use super::graph::ensure_not_recording;
use super::graph::turn::Turns;
use super::health::Health;
use super::memo::Memo;
use super::pool::Pool;
use super::queue::QueueState;
use super::timelines::{self, Timelines};
use super::variants::Variants;
use super::{Order, Queue, exit, profile};
use crate::backend::{DeviceApi, DeviceInfoApi, KernelCache};
use crate::backends::{AnyAdapter, AnyDevice};
use crate::{Aspect, DeviceInfo, DeviceKind, Error, MemoryInfo, Result};

/// A processor, as one backend reaches it. Clones are handles to the same device.
///
/// Its driver's context is opened by the first call that needs it.
#[derive(Clone)]
pub struct Device(Arc<DeviceState>);

/// The order of the fields is the order of release: all work ends before the device closes.
struct DeviceState {
    pool: Pool,
    queues: Mutex<Queues>,
    /// Serves reads and writes that name no queue.
    service: OnceCell<Arc<QueueState>>,
    timelines: Arc<Timelines>,
    turns: Turns,
    variants: Variants,
    memo: Memo,
    health: Arc<Health>,
    native: OnceCell<AnyDevice>,
    adapter: AnyAdapter,
    /// The adapter's, less what the settings turn off.
    info: DeviceInfo,
    place: Place,
    label: String,
    checks_kernels: bool,
    cache: KernelCache,
}

/// Where a device stands among the others.
pub(super) enum Place {
    Listed { id: usize, index: usize },
    Unlisted { label: String },
}

#[derive(Default)]
struct Queues {
    /// `None` until it is asked for.
    default: Option<Arc<QueueState>>,
    /// `None` while it is the default.
    saved: Option<Arc<QueueState>>,
}

impl Device {
    pub(super) fn new(adapter: AnyAdapter, place: Place, settings: &Settings) -> Self {
        let mut info = adapter.info().clone();
        if !settings.sub_groups {
            info.withdraw_sub_groups();
        }
        Self(Arc::new(DeviceState {
            pool: Pool::new(&info),
            queues: Mutex::default(),
            service: OnceCell::new(),
            timelines: Arc::default(),
            turns: Turns::default(),
            variants: Variants::default(),
            memo: Memo::default(),
            health: Arc::default(),
            native: OnceCell::new(),
            checks_kernels: matches!(&adapter, AnyAdapter::Host(host) if host.checks()),
            adapter,
            label: match &place {
                Place::Listed { index, .. } => format!("{}{index}", info.backend),
                Place::Unlisted { label } => label.clone(),
            },
            info,
            place,
            cache: settings.cache.clone(),
        }))
    }

    /// Its position in [`devices`](crate::devices), or `usize::MAX` if it is not listed there.
    pub fn id(&self) -> usize {
        match self.0.place {
            Place::Listed { id, .. } => id,
            Place::Unlisted { .. } => usize::MAX,
        }
    }

    /// Its index within its backend, as selectors count.
    pub(super) fn index(&self) -> Option<usize> {
        match self.0.place {
            Place::Listed { index, .. } => Some(index),
            Place::Unlisted { .. } => None,
        }
    }

    /// Its backend and its index there as one word, such as `opencl0`.
    pub fn label(&self) -> &str {
        &self.0.label
    }

    /// What it is and can do.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// Whether it has an optional ability.
    pub fn has(&self, aspect: Aspect) -> bool {
        self.info().has(aspect)
    }

    /// The size of its memory, and how much is free now. Memory kept for reuse is not free until
    /// [`Device::release_memory`].
    pub fn memory(&self) -> Result<MemoryInfo> {
        Ok(self.native()?.memory())
    }

    /// Gives the memory of dropped buffers back to the driver, after the work that uses it.
    /// An allocation that would otherwise fail does this itself.
    pub fn release_memory(&self) {
        self.0.pool.empty();
    }

    /// Opens the device if need be, and returns its context.
    pub fn context(&self) -> Result<Context> {
        self.native().map(|_| Context::of_open(self))
    }

    /// The queue that all threads share. It starts in order.
    pub fn default_queue(&self) -> Result<Queue> {
        self.0.health.ensure_alive()?;
        let mut queues = self.0.queues.lock();
        let state = match &queues.default {
            Some(state) => state.clone(),
            None => queues.default.insert(QueueState::new(self, Order::InOrder, false)?).clone(),
        };
        Ok(Queue::new(self, state))
    }

    /// Waits for the default queue, then makes `queue` the default. The saved queue follows if it
    /// was the default. If the wait reports an error, nothing changes.
    pub fn set_default_queue(&self, queue: &Queue) -> Result<()> {
        self.check_is(queue.device(), "the queue")?;
        let old = self.0.queues.lock().default.clone();
        old.map_or(Ok(()), |old| old.wait())?;
        let queues = &mut *self.0.queues.lock();
        queue.state().ensure_open()?;
        let old = queues.default.replace(queue.state().clone());
        queues.saved.take_if(|saved| old.is_some_and(|old| Arc::ptr_eq(&old, saved)));
        Ok(())
    }

    /// The queue last given to [`Device::set_saved_queue`]. It starts as the default queue.
    pub fn saved_queue(&self) -> Result<Queue> {
        let saved = self.0.queues.lock().saved.clone();
        saved.map_or_else(|| self.default_queue(), |state| Ok(Queue::new(self, state)))
    }

    /// Remembers one of this device's queues, for libraries that take theirs from the device.
    pub fn set_saved_queue(&self, queue: &Queue) -> Result<()> {
        self.check_is(queue.device(), "the queue")?;
        let mut queues = self.0.queues.lock();
        queue.state().ensure_open()?;
        queues.saved = Some(queue.state().clone());
        Ok(())
    }

    /// Makes a queue. Dropping its handles does not cancel its work.
    pub fn create_queue(&self, order: Order) -> Result<Queue> {
        Ok(Queue::new(self, QueueState::new(self, order, false)?))
    }

    /// Makes a queue whose events know their [`elapsed`](crate::Event::elapsed) time. The device
    /// needs [`Aspect::QueueProfiling`].
    pub fn create_profiling_queue(&self, order: Order) -> Result<Queue> {
        if !self.has(Aspect::QueueProfiling) {
            let what = "profiling queues".into();
            return Err(Error::Unsupported { device: self.to_string(), what });
        }
        Ok(Queue::new(self, QueueState::new(self, order, true)?))
    }

    /// Waits for a queue and closes it: its handles give [`Error::QueueClosed`] from then on.
    ///
    /// A new in-order queue replaces it as the default, and the default as the saved queue.
    pub fn destroy_queue(&self, queue: &Queue) -> Result<()> {
        self.check_is(queue.device(), "the queue")?;
        let state = queue.state();
        let mut queues = self.0.queues.lock();
        state.ensure_open()?;
        state.close();
        queues.default.take_if(|other| Arc::ptr_eq(other, state));
        queues.saved.take_if(|other| Arc::ptr_eq(other, state));
        drop(queues);
        state.wait()
    }

    /// Waits for every queue of the device, dropped ones too, and reports the first error.
    pub fn wait_all_queues(&self) -> Result<()> {
        ensure_not_recording("a wait")?;
        let all = self.0.timelines.all();
        timelines::wait_quietly(&all).and(self.0.health.ensure_alive())?;
        timelines::report(&all)
    }

    /// Waits for every queue, closes them all, and makes one new queue both default and saved.
    ///
    /// Buffers survive. An error of the old work is reported, and the reset happens regardless.
    pub fn reset(&self, order: Order) -> Result<()> {
        let state = QueueState::new(self, order, false)?;
        let mut queues = self.0.queues.lock();
        let all =
            self.0.timelines.all().into_iter().filter_map(|timeline| timeline.queue.upgrade());
        all.filter(|queue| !Arc::ptr_eq(queue, &state)).for_each(|queue| queue.close());
        *queues = Queues { default: Some(state), saved: None };
        drop(queues);
        self.wait_all_queues()
    }

    pub(super) fn timelines(&self) -> &Timelines {
        &self.0.timelines
    }

    pub(super) fn turns(&self) -> &Turns {
        &self.0.turns
    }

    pub(crate) fn variants(&self) -> &Variants {
        &self.0.variants
    }

    /// What `compute` gave the first time that it was asked for `key` on this device.
    pub(crate) fn memo<K, V>(&self, key: K, compute: impl FnOnce() -> V) -> V
    where
        K: Eq + Hash + Send + Sync + 'static,
        V: Clone + Send + Sync + 'static,
    {
        self.0.memo.get(key, compute)
    }

    /// Whether this is a host device that checks every kernel.
    pub(crate) fn checks_kernels(&self) -> bool {
        self.0.checks_kernels
    }

    /// Whether a fault comes with its index, its length and its work-item. A GPU has no registers to
    /// spare for them, so neither has a profile whose kernels are written out.
    pub(crate) fn explains_faults(&self) -> bool {
        let is_dumped = self.0.cache.dump_directory.is_some();
        matches!(&self.0.adapter, AnyAdapter::Host(host) if host.profile().is_none() || !is_dumped)
    }

    /// Refuses `what`, which belongs to `owner`, unless that is this device.
    #[inline]
    pub(super) fn check_is(&self, owner: &Device, what: &'static str) -> Result<()> {
        if self == owner {
            return Ok(());
        }
        Err(Error::WrongDevice { what, owner: owner.to_string(), device: self.to_string() })
    }

    pub(crate) fn native(&self) -> Result<&AnyDevice> {
        self.0.health.ensure_alive()?;
        self.0.native.get_or_try_init(|| {
            let native = self.0.adapter.open()?;
            let is_cpu_driver =
                self.info().kind == DeviceKind::Cpu && !matches!(native, AnyDevice::Host(_));
            if is_cpu_driver && cfg!(target_os = "linux") || profile::is_on() {
                exit::finish_before_exit(&self.0.timelines);
            }
            Ok(native)
        })
    }

    pub(super) fn service_queue(&self) -> Result<Queue> {
        let state =
            self.0.service.get_or_try_init(|| QueueState::new(self, Order::InOrder, false))?;
        Ok(Queue::internal(self, state.clone(), None))
    }

    pub(super) fn health(&self) -> &Arc<Health> {
        &self.0.health
    }

    pub(super) fn pool(&self) -> &Pool {
        &self.0.pool
    }

    pub(crate) fn cache(&self) -> &KernelCache {
        &self.0.cache
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl Hash for Device {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        Arc::as_ptr(&self.0).hash(hasher);
    }
}

/// Its selector and its name, such as `cuda:0 (NVIDIA H100)`.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let DeviceInfo { backend, name, .. } = self.info();
        f.pad(&match self.index() {
            Some(index) => format!("{backend}:{index} ({name})"),
            None => format!("{} ({name})", self.label()),
        })
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// An open device. Each device has one context, which all its queues and buffers share.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Context(Device);

impl Context {
    pub(super) fn of_open(device: &Device) -> Self {
        Self(device.clone())
    }

    /// The device that it belongs to.
    pub fn device(&self) -> &Device {
        &self.0
    }
}
