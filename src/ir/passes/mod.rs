//! The way from a recorded kernel to one that a backend can print, a pass to a file.
//!
//! The lowerings are needed. The others only make the kernel faster, and change no result.

mod arithmetic;
mod counted;
mod faults;
mod fuse;
mod hoist;
mod jumps;
mod lines;
mod narrow;
mod pairs;
mod panics;
mod producer;
mod prove;
mod prune;
mod renumber;
mod schedule;
mod selects;
mod simplify;
mod unroll;
mod vectors;

pub use faults::{Reports, slot};
pub use prune::prune;

use super::{Kernel, Recorded, Statement, retain, verify};
use crate::{Aspect, DeviceInfo, DeviceKind};

/// The turns of a small loop that a GPU has in flight together.
const GPU_UNROLLING: u64 = 8;

/// What the passes need to know of a launch and its device.
pub struct Passes<'a> {
    pub device: &'a DeviceInfo,
    pub optimises: bool,
    /// Whether to verify the kernel after each pass.
    pub verifies: bool,
    /// Whether every primitive of a buffer has an index below 2^31.
    pub has_short_indices: bool,
    pub reports: Reports,
}

impl Passes<'_> {
    fn run(&self, kernel: &mut Kernel, name: &str, pass: impl FnOnce(&mut Kernel)) {
        pass(kernel);
        if self.verifies
            && let Err(flaw) = verify(kernel)
        {
            panic!("after the pass `{name}`, {flaw}, in:\n{kernel}");
        }
    }

    fn optimise(&self, kernel: &mut Kernel, name: &str, pass: impl FnOnce(&mut Kernel)) {
        if self.optimises {
            self.run(kernel, name, pass);
        }
    }

    fn tidy(&self, kernel: &mut Kernel) {
        self.optimise(kernel, "simplify", simplify::simplify);
        self.run(kernel, "prune", prune);
    }

    /// Gives the kernel its final control flow, as the analysis of uniformity needs it.
    pub fn prepare(&self, kernel: &mut Kernel) {
        self.run(kernel, "jumps", jumps::lower);
        self.run(kernel, "panics", panics::lower);
        self.tidy(kernel);
        self.optimise(kernel, "selects", selects::convert);
        self.tidy(kernel);
        self.optimise(kernel, "prove", prove::prove);
        self.tidy(kernel);
    }

    /// Finishes a prepared kernel. It gives the words in its slot of the status memory, if it has one.
    pub fn lower(&self, kernel: &mut Kernel) -> Option<u32> {
        let is_cpu = self.device.kind == DeviceKind::Cpu;
        let turns = if is_cpu { 1 } else { GPU_UNROLLING };
        let is_demand =
            |it: &Statement| matches!(it, Statement::Recorded(Recorded::Together { .. }));
        retain(&mut kernel.body, &|it| !is_demand(it));
        self.run(kernel, "producer", producer::lower);
        let mut has_unrolled = false;
        self.optimise(kernel, "unroll", |kernel| has_unrolled = unroll::unroll(kernel, turns));
        if has_unrolled {
            self.tidy(kernel);
            self.optimise(kernel, "prove", prove::prove);
            self.tidy(kernel);
        }

        let mut slot_words = None;
        self.run(kernel, "faults", |kernel| slot_words = faults::lower(kernel, self.reports));
        self.optimise(kernel, "narrow", |kernel| narrow::narrow(kernel, self.has_short_indices));
        self.run(kernel, "prune", prune);
        self.run(kernel, "counted", |kernel| counted::lower(kernel, is_cpu));
        self.run(kernel, "arithmetic", arithmetic::lower);
        if !self.device.has(Aspect::Int64) {
            self.tidy(kernel);
            self.run(kernel, "pairs", pairs::lower);
        }
        self.tidy(kernel);
        if kernel.fast_math {
            self.optimise(kernel, "fuse", fuse::fuse);
        }
        self.optimise(kernel, "hoist", hoist::hoist);
        self.tidy(kernel);
        self.run(kernel, "renumber", renumber::renumber);
        slot_words
    }
}
