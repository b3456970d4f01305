//! The completion of a piece of work.

use std::fmt;
use std::ops::RangeInclusive;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, Waker};
use std::thread;
use std::time::Duration;

use super::caller::Caller;
use super::graph::ensure_not_recording;
use super::hazards::Dependency;
use super::inbox::Awaited;
use super::stopwatch::Timing;
use super::timeline::Timeline;
use crate::{Error, Result};

/// A launch or a copy that may still be running. It can be waited for, polled or awaited.
///
/// Borrows already order all work, so most events can be dropped unused; they cost nothing then.
/// An in-order queue learns of progress only when asked, so there an event may not count as
/// complete until the work enqueued before the first question about it is complete too.
#[derive(Clone)]
pub struct Event {
    timeline: Arc<Timeline>,
    /// The thread that enqueued the work.
    thread: Caller,
    first: u64,
    /// The number of its last piece.
    number: u64,
    timing: Option<Arc<Timing>>,
}

impl Event {
    pub(super) fn new(
        timeline: Arc<Timeline>,
        thread: Caller,
        numbers: RangeInclusive<u64>,
        timing: Option<Arc<Timing>>,
    ) -> Self {
        let (first, number) = numbers.into_inner();
        Self { timeline, thread, first, number, timing }
    }

    fn awaited(&self) -> Awaited {
        Awaited::Event(self.thread, self.first..=self.number)
    }

    pub(super) fn dependency(&self) -> Dependency {
        Dependency {
            timeline: self.timeline.clone(),
            number: self.number,
            awaited: Some(self.awaited()),
        }
    }

    /// Waits for the work, and reports its error or that of earlier work that it depends on.
    pub fn wait(&self) -> Result<()> {
        ensure_not_recording("a wait")?;
        self.wait_quietly()?;
        self.timeline.report(&self.awaited())
    }

    /// Waits for the work, and leaves its errors for a later wait or read.
    pub(super) fn wait_quietly(&self) -> Result<()> {
        self.timeline.wait(self.number)
    }

    /// Whether the work is complete. It leaves errors in the same way.
    pub(super) fn poll_quietly(&self) -> Result<bool> {
        self.timeline.poll(self.number)
    }

    /// Whether the work is complete, without waiting. Complete work reports errors as in
    /// [`Event::wait`].
    pub fn is_complete(&self) -> Result<bool> {
        Ok(self.poll_quietly()? && self.timeline.report(&self.awaited()).map(|()| true)?)
    }

    /// Waits for the work, and returns the time that it took on the device. Compiling does not count.
    ///
    /// The event must come from a queue made by [`Device::create_profiling_queue`], outside any
    /// [`Queue::sequence`].
    ///
    /// [`Device::create_profiling_queue`]: crate::Device::create_profiling_queue
    /// [`Queue::sequence`]: crate::Queue::sequence
    pub fn elapsed(&self) -> Result<Duration> {
        let timing = self.timing.as_deref().ok_or_else(|| {
            Error::InvalidArgument(
                "the event was not timed; use a queue from `create_profiling_queue`, and inside a \
                 `sequence` use the sequence's own event"
                    .into(),
            )
        })?;
        self.wait()?;
        self.timeline.health.watch(timing.elapsed())
    }

    pub(super) fn poll(&self, context: &task::Context<'_>) -> Poll<Result<()>> {
        if self.is_complete()? {
            return Poll::Ready(Ok(()));
        }
        self.wake_when_complete(context.waker())?;
        Poll::Pending
    }

    fn wake_when_complete(&self, waker: &Waker) -> Result<()> {
        let mut watchers = self.timeline.watchers.lock();
        if !watchers.has_thread {
            let timeline = self.timeline.clone();
            let builder = thread::Builder::new().name("compat-waker".into());
            builder.spawn(move || wake_watchers(&timeline)).map_err(|error| Error::Driver {
                operation: "starting a thread to wake a future",
                message: error.to_string(),
            })?;
            watchers.has_thread = true;
        }
        let is_known =
            |(number, known): &(u64, Waker)| *number == self.number && known.will_wake(waker);
        if !watchers.waiting.iter().any(is_known) {
            watchers.waiting.push((self.number, waker.clone()));
        }
        Ok(())
    }
}

/// The futures that wait on a timeline. One thread serves them, for as long as there are any.
#[derive(Default)]
pub(super) struct Watchers {
    waiting: Vec<(u64, Waker)>,
    has_thread: bool,
}

fn wake_watchers(timeline: &Timeline) {
    loop {
        let mut watchers = timeline.watchers.lock();
        let Some(first) = watchers.waiting.iter().map(|(number, _)| *number).min() else {
            watchers.has_thread = false;
            return;
        };
        drop(watchers);
        let lost = timeline.wait(first).is_err();
        let is_due = |(number, _): &mut (u64, Waker)| lost || timeline.has_completed(*number);
        let due: Vec<_> = timeline.watchers.lock().waiting.extract_if(.., is_due).collect();
        due.into_iter().for_each(|(_, waker)| waker.wake());
    }
}

impl PartialEq for Event {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.timeline, &other.timeline) && self.number == other.number
    }
}

impl Eq for Event {}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("number", &self.number).finish_non_exhaustive()
    }
}

impl IntoFuture for Event {
    type Output = Result<()>;
    type IntoFuture = EventFuture;

    fn into_future(self) -> EventFuture {
        EventFuture(self)
    }
}

/// An [`Event`] that is being awaited, on any executor.
#[derive(Debug)]
#[must_use = "futures do nothing unless they are polled"]
pub struct EventFuture(Event);

impl Future for EventFuture {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Result<()>> {
        self.0.poll(context)
    }
}
