//! The host device: the CPU with no driver, and the definition of what the IR means.
//!
//! A queue is a thread. It spreads the work-groups of a launch over a pool of helpers, and the
//! [`interpreter`] runs each operation over a whole work-group at once. A plain kernel is also
//! compiled to [`native`] code where that is possible, and the two [`race`].

mod device;
mod info;
mod interpreter;
mod marker;
mod memory;
mod native;
mod pose;
mod program;
mod queue;
mod race;
#[cfg(test)]
mod tests;
#[cfg(test)]
pub mod trouble;
mod worker;

pub use device::Device;
pub use info::Adapter;
pub use marker::Marker;
pub use memory::{Memory, system_memory};
pub use program::{Program, helpers};
pub use queue::Queue;
