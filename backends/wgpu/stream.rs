//! Records the work of all a device's queues, and submits it in batches.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use wgpu::BufferUsages;

use super::context::{Context, Submission};
use super::device::Shared;
use super::pace::{BUDGET, Kind, Pace};
use super::program::{Pipeline, uniform_layout};
use super::readback::{Destination, Readback};
use super::sentinel::Sentinel;
use super::wgsl::Scalars;
use crate::{DeviceKind, Result};

/// A submit costs as much as ten launches, and the device idles until the first one. So a batch is
/// short after a flush, and doubles from there.
const FIRST_BATCH_COMMANDS: usize = 16;
const MAX_BATCH_COMMANDS: usize = 256;

/// Batches hold memory until they finish, so the host gets no further ahead than this.
const MAX_BATCHES_IN_FLIGHT: usize = 16;

const MAX_TIMESTAMPS: u32 = 32;

/// What becomes known about a batch.
#[derive(Default)]
pub struct Outcome {
    pub submission: OnceLock<Submission>,
    pub timestamps: OnceLock<Vec<u64>>,
}

#[derive(Default)]
pub struct Stream {
    batch: Batch,
    /// How many batches have filled up since the last flush.
    filled: u32,
    pub pace: Pace,
    pub sentinel: Option<Sentinel>,
    uniforms: Option<(wgpu::Buffer, wgpu::BindGroup)>,
    queries: Option<(wgpu::QuerySet, wgpu::Buffer)>,
}

#[derive(Default)]
struct Batch {
    /// Stays open from one launch to the next.
    pass: Option<Pass>,
    encoder: Option<wgpu::CommandEncoder>,
    commands: usize,
    launches: Vec<Kind>,
    /// The longest that the launches should take.
    work: Duration,
    uniform_bytes: Vec<u8>,
    timestamps: u32,
    readbacks: Vec<Readback>,
    staged_bytes: u64,
    outcome: Arc<Outcome>,
}

struct Pass {
    native: wgpu::ComputePass<'static>,
    pipeline: Option<u64>,
}

impl Stream {
    fn end_pass(&mut self) {
        if let (Some(mut pass), Some(sentinel)) = (self.batch.pass.take(), &mut self.sentinel) {
            sentinel.close(&mut pass.native);
        }
    }

    fn encoder(&mut self, context: &Context) -> &mut wgpu::CommandEncoder {
        self.end_pass();
        let create = || context.device.create_command_encoder(&Default::default());
        self.batch.encoder.get_or_insert_with(create)
    }

    pub fn dispatch(
        &mut self,
        shared: &Shared,
        pipeline: &Pipeline,
        buffers: &wgpu::BindGroup,
        scalars: &[u32],
        [x, y, z]: [u32; 3],
    ) -> Result<()> {
        let context = &shared.context;
        if pipeline.scalars == Scalars::Uniform && self.uniforms.is_none() {
            self.uniforms = Some(create_uniforms(context)?);
        }
        let kind = Kind::of(pipeline.id, [x, y, z], scalars);
        let work = self.pace.bound(kind);
        if !self.batch.launches.is_empty() && self.batch.work + work > BUDGET {
            self.submit_full(shared)?;
        }
        let pass = self.batch.pass.take().unwrap_or_else(|| {
            let native = self.encoder(context).begin_compute_pass(&Default::default());
            Pass { native: native.forget_lifetime(), pipeline: None }
        });
        let batch = &mut self.batch;
        let pass = batch.pass.insert(pass);
        batch.launches.push(kind);
        batch.work += work;
        if pass.pipeline.replace(pipeline.id) != Some(pipeline.id) {
            pass.native.set_pipeline(&pipeline.native);
            pipeline.awaits_first_dispatch.store(false, Relaxed);
        }
        pass.native.set_bind_group(0, buffers, &[]);
        let scalars: &[u8] = bytemuck::cast_slice(scalars);
        if let (Scalars::Uniform, Some((_, group))) = (pipeline.scalars, &self.uniforms) {
            let alignment = context.limits.min_uniform_buffer_offset_alignment as usize;
            let start = batch.uniform_bytes.len().next_multiple_of(alignment);
            batch.uniform_bytes.resize(start, 0);
            batch.uniform_bytes.extend_from_slice(scalars);
            pass.native.set_bind_group(1, group, &[start as u32]);
        } else if !scalars.is_empty() {
            pass.native.set_immediates(0, scalars);
        }
        pass.native.dispatch_workgroups(x, y, z);
        self.count(shared)
    }

    /// Records one command that is not a dispatch.
    pub fn encode(
        &mut self,
        shared: &Shared,
        command: impl FnOnce(&mut wgpu::CommandEncoder),
    ) -> Result<()> {
        command(self.encoder(&shared.context));
        self.count(shared)
    }

    /// Writes whole words, after the work so far. `fill` gets room for them.
    pub fn write(
        &mut self,
        shared: &Shared,
        to: &wgpu::Buffer,
        range: Range<usize>,
        fill: impl FnOnce(*mut u8),
    ) -> Result<()> {
        let Some(size) = wgpu::BufferSize::new(range.len() as u64) else { return Ok(()) };
        // wgpu runs the write ahead of the batch that it is submitted with.
        self.flush(shared)?;
        let context = &shared.context;
        context.attempt("staging a write", || {
            if let Some(mut view) = context.queue.write_buffer_with(to, range.start as u64, size) {
                fill(view.slice(..).as_raw_element_ptr().as_ptr());
            }
        })?;
        self.submit(shared).map(drop)
    }

    /// Reads bytes at any alignment.
    pub fn read(
        &mut self,
        shared: &Shared,
        from: &wgpu::Buffer,
        offset: usize,
        bytes: usize,
        to: Destination,
    ) -> Result<()> {
        let skip = offset % 4;
        let covered = (skip + bytes).next_multiple_of(4) as u64;
        let staging = shared.readbacks.staging(&shared.context, covered)?;
        let encoder = self.encoder(&shared.context);
        encoder.copy_buffer_to_buffer(from, (offset - skip) as u64, &staging, 0, covered);
        self.batch.staged_bytes += staging.size();
        self.batch.readbacks.push(Readback { staging, range: skip..skip + bytes, to });
        self.batch.commands += 1;
        Ok(())
    }

    /// The staging memory of the reads that are not yet submitted.
    pub fn staged_bytes(&self) -> u64 {
        self.batch.staged_bytes
    }

    /// Whether an earlier `read` may still write to these addresses of the host.
    pub fn will_write(&self, shared: &Shared, host: Range<usize>) -> bool {
        self.batch.readbacks.iter().any(|read| read.writes(&host))
            || shared.readbacks.will_write(&host)
    }

    /// Records the device's clock, which will be this entry of the outcome's timestamps.
    pub fn timestamp(&mut self, shared: &Shared) -> Result<(Arc<Outcome>, usize)> {
        let context = &shared.context;
        let query_set = &match &self.queries {
            Some((set, _)) => set.clone(),
            None => self.queries.insert(create_queries(context)?).0.clone(),
        };
        let index = self.batch.timestamps;
        self.batch.timestamps += 1;
        let pass = self.encoder(context).begin_compute_pass(&wgpu::ComputePassDescriptor {
            label: None,
            timestamp_writes: Some(wgpu::ComputePassTimestampWrites {
                query_set,
                beginning_of_pass_write_index: None,
                end_of_pass_write_index: Some(index),
            }),
        });
        // Metal takes no timestamp in an empty pass, but there the sentinel ends this one too.
        self.batch.pass = Some(Pass { native: pass.forget_lifetime(), pipeline: None });
        self.end_pass();
        let outcome = Arc::clone(&self.batch.outcome);
        // A timestamp that no work is waiting on stays with the work that it is about to time, so
        // that the time leaves out the gap between two submits.
        let follows_work = self.batch.commands > 0;
        self.check_passes(shared)?;
        if follows_work || self.batch.timestamps == MAX_TIMESTAMPS {
            self.flush(shared)?;
        }
        Ok((outcome, index as usize))
    }

    /// Makes the next wait fail unless every pass so far has run to its end.
    pub fn check_passes(&mut self, shared: &Shared) -> Result<()> {
        self.end_pass();
        let Some(sentinel) = self.sentinel.as_mut().filter(|it| it.checked != it.passes) else {
            return Ok(());
        };
        sentinel.checked = sentinel.passes;
        let (counter, expected) = (sentinel.counter.clone(), Destination::Passes(sentinel.passes));
        self.read(shared, &counter, 0, size_of::<u32>(), expected)
    }

    fn count(&mut self, shared: &Shared) -> Result<()> {
        self.batch.commands += 1;
        let most = MAX_BATCH_COMMANDS.min(FIRST_BATCH_COMMANDS << self.filled);
        if self.batch.commands >= most || self.batch.work >= BUDGET {
            self.submit_full(shared)?;
        }
        Ok(())
    }

    fn submit_full(&mut self, shared: &Shared) -> Result<()> {
        let filled = (self.filled + 1).min(MAX_BATCH_COMMANDS.ilog2());
        self.submit(shared)?;
        self.filled = filled;
        Ok(())
    }

    pub fn flush(&mut self, shared: &Shared) -> Result<()> {
        if self.batch.encoder.is_some() {
            self.submit(shared)?;
        }
        shared.context.check()
    }

    /// Whether a submit would block. Each one waits on a semaphore of the one before, and a CPU's
    /// driver does that on the caller's thread.
    pub fn is_blocked(&self, context: &Context) -> Result<bool> {
        match self.pace.newest().filter(|_| context.info.kind == DeviceKind::Cpu) {
            Some(newest) => Ok(!context.poll(newest, Duration::ZERO)?),
            None => Ok(false),
        }
    }

    /// Submits the open batch, or leaves it to the next flush if that would block.
    pub fn end_batch(&mut self, shared: &Shared) -> Result<Arc<Outcome>> {
        if !self.is_blocked(&shared.context)? {
            return self.submit(shared);
        }
        self.encoder(&shared.context);
        Ok(Arc::clone(&self.batch.outcome))
    }

    /// Submits the open batch, even if it is empty.
    pub fn submit(&mut self, shared: &Shared) -> Result<Arc<Outcome>> {
        let context = &shared.context;
        if let (count @ 1.., Some((set, resolved))) = (self.batch.timestamps, self.queries.clone())
        {
            self.encoder(context).resolve_query_set(&set, 0..count, &resolved, 0);
            let to = Destination::Timestamps(Arc::clone(&self.batch.outcome));
            let read = self.read(shared, &resolved, 0, 8 * count as usize, to);
            read.map_err(|error| context.lose(error))?;
        }
        self.end_pass();
        let Batch { encoder, launches, uniform_bytes, readbacks, outcome, .. } =
            std::mem::take(&mut self.batch);
        self.filled = 0;
        // This runs after earlier batches and before this one, so one buffer serves them all.
        if let (1.., Some((buffer, _))) = (uniform_bytes.len(), &self.uniforms) {
            let written = context.scoped(|| context.queue.write_buffer(buffer, 0, &uniform_bytes));
            written.map_err(|error| context.lose(error))?;
        }
        let now = Instant::now();
        let submission = context.submit(encoder)?;
        shared.readbacks.expect(context, submission, readbacks)?;
        outcome.submission.get_or_init(|| submission);

        self.pace.submitted(submission, launches, now);
        if let Some(oldest) = self.pace.oldest_beyond(MAX_BATCHES_IN_FLIGHT) {
            let start = Instant::now();
            context.wait(oldest)?;
            self.pace.ended(oldest, [start, Instant::now()]);
        }
        Ok(outcome)
    }
}

fn create_uniforms(context: &Context) -> Result<(wgpu::Buffer, wgpu::BindGroup)> {
    let window = Scalars::MAX_BYTES.max(context.limits.min_uniform_buffer_offset_alignment);
    let bytes = u64::from(window) * MAX_BATCH_COMMANDS as u64;
    let buffer = context.create_buffer(bytes, BufferUsages::UNIFORM | BufferUsages::COPY_DST)?;
    let size = wgpu::BufferSize::new(Scalars::MAX_BYTES.into());
    let resource =
        wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer: &buffer, offset: 0, size });
    let group = context.attempt("binding scalar arguments", || {
        context.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &uniform_layout(&context.device),
            entries: &[wgpu::BindGroupEntry { binding: 0, resource }],
        })
    })?;
    Ok((buffer, group))
}

fn create_queries(context: &Context) -> Result<(wgpu::QuerySet, wgpu::Buffer)> {
    let usage = BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC;
    let resolved = context.create_buffer(8 * u64::from(MAX_TIMESTAMPS), usage)?;
    let ty = wgpu::QueryType::Timestamp;
    let descriptor = wgpu::QuerySetDescriptor { label: None, ty, count: MAX_TIMESTAMPS };
    let set =
        context.attempt("creating timers", || context.device.create_query_set(&descriptor))?;
    Ok((set, resolved))
}
