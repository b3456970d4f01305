//! Devices, queues, events and memory. Work is validated and ordered here, once for all backends.
//!
//! A `Timeline` is one native in-order queue that numbers its work, and a [`Queue`] is one timeline or
//! a few. Each allocation remembers the numbers of the work that last wrote and read it, so new work
//! knows which other timelines to wait for. Native markers are made only when someone has to wait.

mod buffer;
mod caller;
mod config;
mod copy;
mod current;
mod device;
mod event;
mod exit;
#[cfg(test)]
mod failure_tests;
mod fault;
mod feed;
#[cfg(any(feature = "cuda", feature = "opencl", feature = "wgpu"))]
mod foreign;
mod graph;
mod hazards;
mod health;
mod inbox;
mod kept;
mod layout;
mod log;
mod managed;
mod memo;
mod message;
mod pinned;
mod pool;
mod posing;
mod profile;
mod program;
mod queue;
mod registry;
mod relay;
mod selector;
mod status;
mod stopwatch;
mod storage;
mod submission;
mod timeline;
mod timelines;
mod transfer;
mod variants;
mod view;
mod work;
mod workspace;

pub use buffer::Buffer;
pub use config::{Config, configure};
pub use copy::Rows;
pub use current::{
    create_queue, get_current_device, get_current_device_id, get_default_context,
    get_default_queue, select_device, set_default_queue, wait,
};
pub use device::{Context, Device};
pub use event::{Event, EventFuture};
#[cfg(any(feature = "cuda", feature = "opencl", feature = "wgpu"))]
pub(crate) use foreign::Scope;
pub use graph::Graph;
pub(crate) use log::{LOG_WORDS, Print};
pub use managed::{Managed, ReadGuard, WriteGuard};
pub(crate) use message::{Message, Piece, Placeholder, Show};
pub use pinned::{Pending, Pinned};
pub(crate) use profile::count_compile;
pub(crate) use program::{BufferSet, FaultSite, Interface, Program};
pub use queue::{Order, Queue};
pub use registry::{
    cpu_device, device_count, devices, filter_devices, get_device, get_device_id, gpus,
    host_memory, list_devices, unavailable_backends,
};
pub use selector::DeviceChoice;
pub(crate) use stopwatch::untimed;
pub(crate) use storage::{Access, Region};
pub(crate) use variants::{Key, Variant};
pub use view::{AsView, AsViewMut, View, ViewMut};
pub(crate) use workspace::{Parts, Requirement, Workspace};
