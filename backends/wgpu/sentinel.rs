//! Finds out that Metal has aborted work, which wgpu reports as done.
//!
//! An abort drops the rest of one command buffer, and each pass may have its own. So every pass ends
//! with a launch that counts it, and each marker reads the count back.

use super::context::Context;
use super::memory::USAGE;
use super::program::Pipeline;
use super::wgsl::{Binding, Scalars};
use crate::Result;

const SOURCE: &str = "@group(0) @binding(0) var<storage, read_write> passes: array<u32>;
                      @compute @workgroup_size(1) fn main() { passes[0] += 1u; }";

pub struct Sentinel {
    pipeline: Pipeline,
    group: wgpu::BindGroup,
    pub counter: wgpu::Buffer,
    /// What the counter will hold once all the recorded passes have run.
    pub passes: u32,
    /// What the last marker expects.
    pub checked: u32,
}

impl Sentinel {
    pub fn new(context: &Context) -> Result<Self> {
        let bindings = vec![Binding { buffer: 0, writable: true }];
        let pipeline = Pipeline::new(
            context,
            "sentinel",
            SOURCE,
            bindings,
            Scalars::Immediate { bytes: 0 },
            context.float_controls,
        )?;
        let counter = context.create_buffer(16, USAGE)?;
        let group = pipeline.bind(context, |_| &counter)?;
        Ok(Self { pipeline, group, counter, passes: 0, checked: 0 })
    }

    /// Records the last launch of a pass.
    pub fn close(&mut self, pass: &mut wgpu::ComputePass<'_>) {
        pass.set_pipeline(&self.pipeline.native);
        pass.set_bind_group(0, &self.group, &[]);
        pass.dispatch_workgroups(1, 1, 1);
        self.passes = self.passes.wrapping_add(1);
    }
}
