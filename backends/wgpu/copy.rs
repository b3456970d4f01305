//! Copies by kernels. wgpu's own cannot be unaligned, pitched or within one buffer, and on a GPU they
//! reach a fraction of the memory's bandwidth.

use std::sync::Arc;

use once_cell::sync::OnceCell;

use super::context::Context;
use super::device::Shared;
use super::marker::Marker;
use super::memory::{Bound, Memory};
use super::program::Pipeline;
use super::wgsl::{Binding, Scalars};
use crate::Result;
use crate::backend::MarkerApi;

pub const VECTOR_BYTES: usize = 16;

/// The work-groups along the first dimension. With it, both stay within WebGPU's least limit.
const GRID_WIDTH: usize = 4096;

type Arguments = [usize; 7];

#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub bound: &'a Bound,
    pub offset: usize,
    pub pitch: usize,
}

/// The kernels, each compiled when it is first needed.
#[derive(Default)]
pub struct Copiers {
    pub bytes: OnceCell<Pipeline>,
    pub vectors: OnceCell<Pipeline>,
    rehearsed: OnceCell<()>,
}

fn group_size(context: &Context) -> usize {
    context.info.max_work_group_size.min(256)
}

fn compile(context: &Context, name: &str, text: &str) -> Result<Pipeline> {
    let bytes = 4 * Arguments::default().len() as u32;
    let scalars = Scalars::place(bytes, context.limits.max_immediate_size);
    let source = format!(
        "const GROUP_SIZE = {}u;\nconst GRID_WIDTH = {GRID_WIDTH}u;\n{}\n{text}",
        group_size(context),
        scalars.declaration(),
    );
    let bindings = [0, 1].map(|buffer| Binding { buffer, writable: true });
    Pipeline::new(context, name, &source, bindings.into(), scalars, context.float_controls)
}

impl Shared {
    /// Runs each kernel once, so that no timed copy has to compile.
    pub fn rehearse_copies(self: &Arc<Self>) -> Result<()> {
        let rehearse = || {
            let scratch = Memory::on_device(self, VECTOR_BYTES)?;
            let start = Rows { bound: scratch.bound()?, offset: 0, pitch: 0 };
            self.copy_vectors(None, start, VECTOR_BYTES, 1)?;
            self.copy_bytes(start, Rows { offset: 4, ..start }, 1, 1)?;
            // No queue follows this work, so nothing else would keep the exit from overtaking it.
            Marker::untimed(self)?.wait()
        };
        self.copiers.rehearsed.get_or_try_init(rehearse).copied()
    }

    pub fn byte_copier(&self) -> Result<&Pipeline> {
        let text = include_str!("bytes.wgsl");
        self.copiers.bytes.get_or_try_init(|| compile(&self.context, "copy_bytes", text))
    }

    pub fn copy_bytes(
        &self,
        from: Rows<'_>,
        to: Rows<'_>,
        width: usize,
        rows: usize,
    ) -> Result<()> {
        // The most words that a row touches, however it is aligned.
        let row_words = (width + 3).div_ceil(4);
        let arguments = [from.offset, from.pitch, to.offset, to.pitch, width, rows, row_words];
        self.run(self.byte_copier()?, [from.bound, to.bound], arguments, rows * row_words)
    }

    /// Copies rows whose offsets, pitches and width are whole vectors. With no source, it clears.
    pub fn copy_vectors(
        &self,
        from: Option<Rows<'_>>,
        to: Rows<'_>,
        width: usize,
        rows: usize,
    ) -> Result<()> {
        let text = include_str!("vectors.wgsl");
        let pipeline = self
            .copiers
            .vectors
            .get_or_try_init(|| compile(&self.context, "copy_vectors", text))?;
        let source = from.unwrap_or(to);
        let [a, b, c, d, width] = [source.offset, source.pitch, to.offset, to.pitch, width]
            .map(|bytes| bytes / VECTOR_BYTES);
        let arguments = [a, b, c, d, width, rows, from.is_none().into()];
        self.run(pipeline, [source.bound, to.bound], arguments, rows * width)
    }

    fn run(
        &self,
        pipeline: &Pipeline,
        buffers: [&Bound; 2],
        arguments: Arguments,
        items: usize,
    ) -> Result<()> {
        let groups = items.div_ceil(group_size(&self.context));
        let grid =
            [groups.min(GRID_WIDTH), groups.div_ceil(GRID_WIDTH), 1].map(|count| count as u32);
        // No allocation reaches 4 GiB, and the pitch of a single row is not used.
        let scalars = arguments.map(|count| count as u32);
        let buffers = self.bind_groups.get(&self.context, pipeline, &buffers)?;
        self.stream.lock().dispatch(self, pipeline, &buffers, &scalars, grid)
    }
}
