//! Keeps launches of one kernel with different grids from overlapping, for PoCL before 6.0.
//!
//! It loads a kernel anew for each grid that is wider than those before, counts the launches that use
//! each copy, and takes every launch that ends off the count of the latest copy. So it aborts if a
//! wider launch starts while a narrower one runs on another queue. It also unloads copies unseen,
//! which is why a narrower grid waits too.

use std::mem;

use ocl::ffi::{cl_command_queue, cl_event};

use super::Marker;
use crate::backend::MarkerApi;

/// A kernel's launches that may be unfinished: of each turn, the last on each queue.
#[derive(Default)]
pub(super) struct Turns {
    /// The grid of the current turn's launches.
    groups: [u32; 3],
    current: Vec<LastLaunch>,
    previous: Vec<LastLaunch>,
}

struct LastLaunch {
    queue_address: usize,
    end: Marker,
}

impl LastLaunch {
    /// Whether it may run beside what `queue` is given next.
    fn may_overlap(&self, queue: cl_command_queue) -> bool {
        self.queue_address != queue.addr() && matches!(self.end.is_complete(), Ok(false))
    }
}

impl Turns {
    /// The events that a launch of `groups` on `queue` must wait for. They live until the next [`Self::record`].
    pub fn wait_list(&self, queue: cl_command_queue, groups: [u32; 3]) -> Vec<cl_event> {
        let earlier = if groups == self.groups { &self.previous } else { &self.current };
        let running = earlier.iter().filter(|launch| launch.may_overlap(queue));
        running.map(|launch| launch.end.event.raw()).collect()
    }

    /// Notes a launch that was enqueued after its wait list.
    pub fn record(&mut self, queue: cl_command_queue, groups: [u32; 3], end: Marker) {
        if groups != self.groups {
            (self.groups, self.previous) = (groups, mem::take(&mut self.current));
        }
        self.current.retain(|launch| launch.may_overlap(queue));
        self.current.push(LastLaunch { queue_address: queue.addr(), end });
    }
}
