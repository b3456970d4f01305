//! The copies that wgpu's own cannot do: unaligned, pitched, or within one buffer.

use super::device::Shared;
use super::memory::Bound;
use super::program::Pipeline;
use super::stream::Stream;
use super::wgsl::{Binding, Scalars};
use crate::Result;

const GROUP_SIZE: usize = 64;

/// The work-groups along the first dimension, which keeps both within WebGPU's least limit.
const GRID_WIDTH: usize = 32_768;

const SCALAR_BYTES: u32 = 7 * 4;

#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub bound: &'a Bound,
    pub offset: usize,
    pub pitch: usize,
}

impl Shared {
    pub fn byte_copy(&self) -> Result<&Pipeline> {
        self.byte_copy.get_or_try_init(|| {
            let scalars = Scalars::place(SCALAR_BYTES, self.context.limits.max_immediate_size);
            let source = format!(
                "const GROUP_SIZE = {GROUP_SIZE}u;\nconst GRID_WIDTH = {GRID_WIDTH}u;\n{}\n{}",
                scalars.declaration(),
                include_str!("bytes.wgsl")
            );
            let bindings = [0, 1].map(|buffer| Binding { buffer, writable: true });
            Pipeline::new(&self.context, "copy_bytes", &source, bindings.into(), scalars)
        })
    }
}

impl Stream {
    /// `pipeline` is the device's `byte_copy`, which is compiled before the stream is locked.
    pub fn copy_bytes(
        &mut self,
        shared: &Shared,
        pipeline: &Pipeline,
        from: Rows<'_>,
        to: Rows<'_>,
        width: usize,
        rows: usize,
    ) -> Result<()> {
        // The most words that a row touches, however it is aligned.
        let row_words = (width + 3).div_ceil(4);
        let groups = (rows * row_words).div_ceil(GROUP_SIZE);
        let grid = [groups.min(GRID_WIDTH), groups.div_ceil(GRID_WIDTH), 1];
        // No allocation reaches 4 GiB, and the pitch of a single row is not used.
        let scalars = [from.offset, from.pitch, to.offset, to.pitch, width, rows, row_words];
        let buffers = shared.bind_groups.get(&shared.context, pipeline, &[from.bound, to.bound])?;
        self.dispatch(
            shared,
            pipeline,
            &buffers,
            &scalars.map(|n| n as u32),
            grid.map(|n| n as u32),
        )
    }
}
