//! The device time of some work, less the stretches in which the device waited for a compiler.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use super::feed::{Marker, Pause};
use super::timeline::Timeline;
use crate::Result;

/// Timed markers before and after a stretch of one timeline.
type Stretch = [Marker; 2];

pub(super) struct Timing {
    pub whole: Stretch,
    pub pauses: Vec<Pause>,
}

/// Waits for a stretch, and gives its time.
fn length([start, end]: &Stretch) -> Result<Duration> {
    start.wait().and(end.wait()).and_then(|()| end.since(start))
}

impl Timing {
    pub fn paused(&self) -> Result<Duration> {
        self.pauses.iter().filter_map(Pause::ends).map(length).sum()
    }

    pub fn elapsed(&self) -> Result<Duration> {
        Ok(length(&self.whole)?.saturating_sub(self.paused()?))
    }
}

struct Stopwatch {
    timeline: Arc<Timeline>,
    pauses: Vec<Pause>,
}

thread_local! {
    /// One for each timed sequence that this thread is inside, outermost first.
    static RUNNING: RefCell<Vec<Stopwatch>> = const { RefCell::new(Vec::new()) };
}

/// A thread that is ending has none.
fn with_running<R: Default>(call: impl FnOnce(&mut Vec<Stopwatch>) -> R) -> R {
    RUNNING.try_with(|running| call(&mut running.borrow_mut())).unwrap_or_default()
}

/// Times the work that `enqueue` puts on a timeline.
pub(super) fn time(
    timeline: &Arc<Timeline>,
    enqueue: impl FnOnce() -> Result<()>,
) -> Result<Timing> {
    struct StopOnDrop(usize);

    impl Drop for StopOnDrop {
        fn drop(&mut self) {
            with_running(|running| running.truncate(self.0));
        }
    }

    let (start, _stop) = (timeline.timed_marker()?, StopOnDrop(with_running(|it| it.len())));
    with_running(|running| {
        running.push(Stopwatch { timeline: timeline.clone(), pauses: Vec::new() })
    });
    enqueue()?;
    let pauses = with_running(|running| running.pop()).map(|it| it.pauses).unwrap_or_default();
    Ok(Timing { whole: [start, timeline.timed_marker()?], pauses })
}

/// Leaves a pause of a timeline out of all that this thread is timing on it.
pub(super) fn leave_out(timeline: &Arc<Timeline>, pause: &Pause) {
    with_running(|running| {
        let concerned = running.iter_mut().filter(|it| Arc::ptr_eq(&it.timeline, timeline));
        concerned.for_each(|it| it.pauses.push(pause.clone()));
    });
}

/// A driver that held this marker back for the next work would stamp it only after the pause.
fn begin_pause(timeline: &Timeline) -> Result<Marker> {
    let start = timeline.timed_marker()?;
    timeline.flush().map(|()| start)
}

/// Runs `call`, which traces or compiles, with this thread's stopwatches paused.
pub(crate) fn untimed<R>(call: impl FnOnce() -> R) -> R {
    let mut paused = with_running(std::mem::take);
    let starts: Vec<_> = paused.iter().map(|it| begin_pause(&it.timeline)).collect();
    let outcome = call();
    for (stopwatch, start) in paused.iter_mut().zip(starts) {
        // If a marker fails, so does the one that ends the timing.
        let ends = start.and_then(|start| Ok([start, stopwatch.timeline.timed_marker()?]));
        stopwatch.pauses.extend(ends.map(Pause::between));
    }
    with_running(|running| *running = paused);
    outcome
}
