//! A native queue that can be made to wait for another device.
//!
//! Drivers share no events, and wgpu cannot wait for the host at all. So from such a wait on, the calls are kept in a
//! *backlog*, which a thread of its own works off. At all other times they go straight to the driver.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::health::Health;
use super::kept::{Kept, KeptLaunch, KeptSpan};
use super::profile::Transfer;
use crate::backend::{GraphApi, Launch, MarkerApi, Pitched, PitchedCopy, QueueApi, Span};
use crate::backends::{AnyMarker, AnyProgram, AnyQueue};
use crate::{Error, Result};

/// A point in a [`Feed`]. Its native marker may be yet to come.
#[derive(Clone, Default)]
pub(super) struct Marker(Arc<OnceCell<Result<AnyMarker>>>);

impl Marker {
    /// Waits until it has reached the driver.
    fn native(&self) -> Result<&AnyMarker> {
        self.0.wait().as_ref().map_err(Error::clone)
    }

    pub fn wait(&self) -> Result<()> {
        self.native()?.wait()
    }

    pub fn is_complete(&self) -> Result<bool> {
        Ok(self.0.get().is_some() && self.native()?.is_complete()?)
    }

    /// The device time from `start` to this marker. Both are timed and complete.
    pub fn since(&self, start: &Self) -> Result<Duration> {
        self.native()?.since(start.native()?)
    }
}

impl From<AnyMarker> for Marker {
    fn from(native: AnyMarker) -> Self {
        Self(Arc::new(OnceCell::with_value(Ok(native))))
    }
}

/// Timed markers before and after some compiling. For a launch in a backlog, it is yet to be seen whether there is any.
#[derive(Clone, Default)]
pub(super) struct Pause(Arc<OnceCell<Option<[Marker; 2]>>>);

impl Pause {
    pub fn between(ends: [Marker; 2]) -> Self {
        Self(Arc::new(OnceCell::with_value(Some(ends))))
    }

    /// Waits until its launch has reached the driver.
    pub fn ends(&self) -> Option<&[Marker; 2]> {
        self.0.wait().as_ref()
    }
}

type Call = Box<dyn FnOnce(&mut AnyQueue) -> Result<()> + Send>;

enum Step {
    /// For a marker of another device.
    Await(Marker),
    /// For a marker of this one.
    Follow(Marker),
    Call(Call),
    TimedLaunch(KeptLaunch, Pause),
    Mark {
        marker: Marker,
        timed: bool,
    },
}

struct Shared {
    native: Mutex<AnyQueue>,
    /// `None` once it has been worked off.
    backlog: Mutex<Option<VecDeque<Step>>>,
    health: Arc<Health>,
}

/// Its unsafe methods are those of [`QueueApi`], with the same contract. A call that fails in the backlog has nobody to
/// tell, so it loses the device.
pub(super) struct Feed {
    shared: Arc<Shared>,
    /// Present if there may be a backlog.
    thread: Option<JoinHandle<()>>,
    /// Whether its markers can be timed.
    pub can_time: bool,
    /// The last transfer that it was given, with its bytes.
    pub transfer: Option<(Transfer, usize)>,
}

impl Feed {
    pub fn new(native: AnyQueue, health: Arc<Health>, can_time: bool) -> Self {
        let shared = Shared { native: Mutex::new(native), backlog: Mutex::new(None), health };
        Self { shared: Arc::new(shared), thread: None, can_time, transfer: None }
    }

    /// Adds a step to the backlog, and says whether there is one.
    #[inline]
    fn defer(&mut self, step: impl FnOnce() -> Step) -> bool {
        if self.thread.is_none() {
            return false;
        }
        let is_deferred =
            self.shared.backlog.lock().as_mut().map(|steps| steps.push_back(step())).is_some();
        if !is_deferred {
            self.thread = None;
        }
        is_deferred
    }

    /// Adds a step to the backlog, which it starts if need be.
    fn hold(&mut self, step: Step) -> Result<()> {
        let mut backlog = self.shared.backlog.lock();
        if backlog.is_none() {
            self.shared.native.lock().flush()?;
            let (shared, builder) =
                (self.shared.clone(), thread::Builder::new().name("compat-backlog".into()));
            self.thread =
                Some(builder.spawn(move || shared.work_off()).map_err(|error| Error::Driver {
                    operation: "starting a thread to wait for another device",
                    message: error.to_string(),
                })?);
        }
        backlog.get_or_insert_default().push_back(step);
        Ok(())
    }

    /// Makes a call now, or keeps it.
    fn call(
        &mut self,
        call: impl FnOnce(&mut AnyQueue) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let mut call = Some(call);
        self.defer(|| Step::Call(Box::new(call.take().expect("a step is made once"))));
        call.map_or(Ok(()), |call| call(&mut self.shared.native.lock()))
    }

    /// Waits for the backlog, and then calls the driver's queue.
    pub fn with_native<T>(&mut self, call: impl FnOnce(&mut AnyQueue) -> T) -> T {
        if let Some(thread) = self.thread.take() {
            // It has nothing to say but a panic, which has been printed.
            let _ = thread.join();
        }
        call(&mut self.shared.native.lock())
    }

    /// Makes later work wait for a marker of this device.
    pub fn follow(&mut self, marker: &Marker) -> Result<()> {
        if marker.0.get().is_none() {
            return self.hold(Step::Follow(marker.clone()));
        }
        let marker = marker.clone();
        self.call(move |native| native.wait_for(marker.native()?))
    }

    /// Makes later work wait for a marker of another device, or for that device to be lost.
    pub fn await_foreign(&mut self, marker: &Marker) -> Result<()> {
        self.hold(Step::Await(marker.clone()))
    }

    pub fn mark(&mut self, timed: bool) -> Result<Marker> {
        let marker = Marker::default();
        if !self.defer(|| Step::Mark { marker: marker.clone(), timed }) {
            let native = self.shared.native.lock().mark(timed)?;
            marker.0.get_or_init(|| Ok(native));
        }
        Ok(marker)
    }

    pub fn flush(&mut self) -> Result<()> {
        self.call(AnyQueue::flush)
    }

    pub fn take_error(&mut self) -> Option<(u64, Error)> {
        self.shared.native.lock().take_error()
    }

    pub fn abandon(&mut self) {
        self.with_native(AnyQueue::abandon);
    }

    #[inline]
    pub unsafe fn launch(&mut self, program: &AnyProgram, launch: &Launch<'_>) -> Result<()> {
        let kept = || {
            let kept = KeptLaunch::new(program, launch);
            // SAFETY: the caller's promise.
            Step::Call(Box::new(move |native| unsafe {
                kept.with(|program, launch| native.launch(program, launch))
            }))
        };
        if self.defer(kept) {
            Ok(())
        } else {
            // SAFETY: the caller's promise.
            unsafe { self.shared.native.lock().launch(program, launch) }
        }
    }

    pub unsafe fn timed_launch(
        &mut self,
        program: &AnyProgram,
        launch: &Launch<'_>,
    ) -> Result<Option<Pause>> {
        let mut pause = None;
        let kept = || {
            Step::TimedLaunch(
                KeptLaunch::new(program, launch),
                pause.insert(Pause::default()).clone(),
            )
        };
        if self.defer(kept) {
            return Ok(pause);
        }
        // SAFETY: the caller's promise.
        let ends = unsafe { self.shared.native.lock().timed_launch(program, launch) }?;
        Ok(ends.map(|ends| Pause::between(ends.map(Marker::from))))
    }

    pub unsafe fn replay(&mut self, graph: Arc<dyn GraphApi>) -> Result<()> {
        // SAFETY: the caller's promise.
        self.call(move |native| unsafe { graph.launch(native) })
    }

    pub unsafe fn write(&mut self, to: Span<'_>, from: *const u8) -> Result<()> {
        self.transfer = Some((Transfer::ToDevice, to.bytes));
        let (to, from) = (KeptSpan::new(to), Kept(from));
        // SAFETY: the caller's promise.
        self.call(move |native| unsafe { native.write(to.get(), from.pointer()) })
    }

    pub unsafe fn read(&mut self, from: Span<'_>, to: *mut u8) -> Result<()> {
        self.transfer = Some((Transfer::ToHost, from.bytes));
        let (from, to) = (KeptSpan::new(from), Kept(to));
        // SAFETY: the caller's promise.
        self.call(move |native| unsafe { native.read(from.get(), to.pointer()) })
    }

    pub unsafe fn zero(&mut self, span: Span<'_>) -> Result<()> {
        self.transfer = Some((Transfer::Zero, span.bytes));
        let span = KeptSpan::new(span);
        // SAFETY: the caller's promise.
        self.call(move |native| unsafe { native.zero(span.get()) })
    }

    pub unsafe fn copy(
        &mut self,
        &PitchedCopy { from, to, width_bytes, rows }: &PitchedCopy<'_>,
    ) -> Result<()> {
        self.transfer = Some((Transfer::OnDevice, width_bytes * rows));
        let ends =
            [from, to].map(|Pitched { memory, offset, pitch }| (Kept(memory), offset, pitch));
        // SAFETY: the caller's promise.
        self.call(move |native| unsafe {
            let [from, to] =
                ends.map(|(memory, offset, pitch)| Pitched { memory: memory.get(), offset, pitch });
            native.copy(&PitchedCopy { from, to, width_bytes, rows })
        })
    }
}

impl Drop for Feed {
    /// The driver's queue must not outlive its device on the other thread.
    fn drop(&mut self) {
        self.with_native(|_| ());
    }
}

impl Shared {
    fn work_off(&self) {
        loop {
            let mut backlog = self.backlog.lock();
            let Some(step) = backlog.as_mut().and_then(VecDeque::pop_front) else {
                *backlog = None;
                return;
            };
            drop(backlog);
            match step {
                Step::Await(marker) => {
                    // The work that follows learns of a lost device when it is retired.
                    let _ = (self.run(AnyQueue::flush), marker.wait());
                }
                Step::Follow(marker) => {
                    let other = marker.native();
                    let _ = self.run(|native| native.wait_for(other?));
                }
                Step::Call(call) => _ = self.run(call),
                Step::TimedLaunch(kept, pause) => {
                    // SAFETY: the promise of whoever made the launch.
                    let ends = self.run(|native| unsafe {
                        kept.with(|program, launch| native.timed_launch(program, launch))
                    });
                    _ = pause.0.set(ends.unwrap_or_default().map(|ends| ends.map(Marker::from)));
                }
                Step::Mark { marker, timed } => {
                    _ = marker.0.set(self.run(|native| native.mark(timed)))
                }
            }
        }
    }

    fn run<T>(&self, call: impl FnOnce(&mut AnyQueue) -> Result<T>) -> Result<T> {
        self.health.ensure_alive()?;
        call(&mut self.native.lock()).map_err(|error| self.health.lose(error))
    }
}
