//! Work that is recorded once and replayed.
//!
//! A graph is a list of steps, which own their memory. Every backend can replay it by enqueuing them again. A driver
//! that has graphs of its own is given all of them at once.

mod native;
mod recording;
mod step;
pub(super) mod turn;

use std::fmt;

use native::Native;
pub(super) use native::Replay;
pub(super) use recording::{Recording, ensure_not_recording};
pub(super) use step::Command;
use step::Steps;

use super::{Device, Event, Queue};
use crate::Result;

/// Launches and copies that [`Queue::record`] has kept, for [`Queue::replay`] to run again.
///
/// It borrows nothing, and keeps the memory of every buffer that it uses, even a dropped one. So between replays
/// the host and other work can read and write those buffers as usual.
pub struct Graph {
    native: Option<Native>,
    steps: Steps,
    device: Device,
}

impl Queue {
    /// Keeps the work that `enqueue` puts on the queue it is given, in place of running it.
    ///
    /// Kernels, the copies and fills within the device, writes from slices and the routines that do not wait can be
    /// recorded. Their sizes, scalars and slices are kept as they are now. A buffer that `enqueue` makes holds zeros
    /// until the first replay, and each replay makes its contents anew.
    ///
    /// These give [`Error::NotRecordable`](crate::Error::NotRecordable): a read by the host, a wait, managed or pinned
    /// memory, a copy between devices, and work that this thread puts on any other queue meanwhile.
    ///
    /// ```
    /// let queue = compat::get_default_queue()?;
    /// let (mut x, mut sum) = (queue.upload(&[3.0f32, 4.0])?, queue.zeros(1)?);
    /// let graph = queue.record(|queue| compat::linalg::dot(queue, &x, &x, &mut sum).map(drop))?;
    /// queue.replay(&graph)?;
    /// assert_eq!(sum.get(0)?, 25.0);
    /// x.set(0, 1.0)?;
    /// queue.replay(&graph)?;
    /// assert_eq!(sum.get(0)?, 17.0);
    /// # Ok::<(), compat::Error>(())
    /// ```
    pub fn record(&self, enqueue: impl FnOnce(&Queue) -> Result<()>) -> Result<Graph> {
        self.ensure_open()?;
        self.ensure_not_recording("a recording")?;
        let steps = Recording::make(self, enqueue)?;
        let native = Native::new(self.device(), &steps)?;
        Ok(Graph { native, steps, device: self.device().clone() })
    }

    /// Runs a graph's work in order, as one event. Any queue of its device will do, and so will one that records.
    ///
    /// It comes after all earlier work that writes what it reads or uses what it writes, and before all such later work.
    pub fn replay(&self, graph: &Graph) -> Result<Event> {
        self.device().check_is(&graph.device, "the graph")?;
        match &graph.native {
            Some(native) if !self.is_recording() => native.replay(self, &graph.steps),
            _ => turn::keeping(|| self.sequence(|queue| graph.steps.enqueue(queue))),
        }
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = self.steps.iter().count();
        f.debug_struct("Graph").field("steps", &steps).field("device", &self.device).finish()
    }
}
