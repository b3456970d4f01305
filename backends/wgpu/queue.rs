//! A queue: launches and transfers, at any byte offset, on the device's one stream.

use std::ops::Range;
use std::sync::Arc;

use once_cell::sync::OnceCell;
use smallvec::SmallVec;

use super::copy::{Rows, VECTOR_BYTES};
use super::device::Shared;
use super::memory::Bound;
use super::readback::Destination;
use super::{Marker, Memory, Program};
use crate::backend::{Launch, PitchedCopy, QueueApi, Span};
use crate::backends::{AnyMarker, AnyProgram, Variant};
use crate::{DeviceKind, Result};

/// Transfers go in pieces of this size, so that the host copies one while the device moves another.
const PIECE_BYTES: usize = 8 << 20;

/// From this size on, a GPU copies and clears faster by a kernel.
const KERNEL_COPY_BYTES: usize = 1 << 20;

pub struct Queue {
    shared: Arc<Shared>,
    scratch: OnceCell<Memory>,
}

/// wgpu's transfers take only whole words. This splits a span into the bytes before its first whole
/// word, its whole words, and the bytes after them.
fn split(span: Span<'_>) -> [Range<usize>; 3] {
    let end = span.offset + span.bytes;
    let first = span.offset.next_multiple_of(4).min(end);
    let last = (end - end % 4).max(first);
    [span.offset..first, first..last, last..end]
}

fn pieces(range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(PIECE_BYTES).map(move |start| start..range.end.min(start + PIECE_BYTES))
}

#[inline]
fn buffers_of<'a>(launch: &Launch<'a>) -> Result<SmallVec<[&'a Bound; 12]>> {
    let mut buffers = SmallVec::new();
    for memory in launch.buffers {
        buffers.push(Bound::of(memory)?);
    }
    Ok(buffers)
}

impl Queue {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, scratch: OnceCell::new() }
    }

    /// Writes less than a word, which `fill` gives, by way of a scratch buffer.
    fn patch(&self, to: &Bound, range: &Range<usize>, fill: impl FnOnce(*mut u8)) -> Result<()> {
        if range.is_empty() {
            return Ok(());
        }
        let shared = &*self.shared;
        let scratch =
            self.scratch.get_or_try_init(|| Memory::on_device(&self.shared, 16))?.bound()?;
        shared.stream.lock().write(shared, &scratch.buffer, 0..4, fill)?;
        let from = Rows { bound: scratch, offset: 0, pitch: 0 };
        shared.copy_bytes(from, Rows { bound: to, offset: range.start, pitch: 0 }, range.len(), 1)
    }

    /// The pinned buffer and the offset in it that a transfer of `span` can use directly.
    fn pinned(&self, span: Span<'_>, host: *const u8) -> Option<(wgpu::Buffer, u64)> {
        let (buffer, offset) = self.shared.pinned.find(host, span.bytes)?;
        (offset | span.offset | span.bytes).is_multiple_of(4).then_some((buffer, offset as u64))
    }

    /// Whether a kernel moves these bytes faster than wgpu's own transfers do.
    fn prefers_kernel(&self, bytes: usize) -> bool {
        bytes >= KERNEL_COPY_BYTES && self.shared.context.info.kind == DeviceKind::Gpu
    }
}

impl QueueApi for Queue {
    unsafe fn launch(&mut self, program: &AnyProgram, launch: &Launch<'_>) -> Result<()> {
        let shared = &*self.shared;
        shared.context.check()?;
        let program: &Program = program.variant()?;
        let buffers = buffers_of(launch)?;
        let pipeline = program.pipeline(&shared.context, &buffers)?;
        let group = shared.bind_groups.get(&shared.context, pipeline, &buffers)?;
        let scalars = program.words(launch.scalars);
        shared.stream.lock().dispatch(shared, pipeline, &group, &scalars, launch.groups)
    }

    /// A launch of no work-groups does whatever compiling is left.
    unsafe fn timed_launch(
        &mut self,
        program: &AnyProgram,
        launch: &Launch<'_>,
    ) -> Result<Option<[AnyMarker; 2]>> {
        let own: &Program = program.variant()?;
        let mut pause = None;
        if own.has_compiling_left(&buffers_of(launch)?) {
            let before = self.mark(true)?;
            self.flush()?;
            // SAFETY: the caller's promise, and wgpu allows an empty grid.
            unsafe { self.launch(program, &Launch { groups: [0; 3], ..*launch }) }?;
            pause = Some([before, self.mark(true)?]);
        }
        // SAFETY: the caller's promise.
        unsafe { self.launch(program, launch) }.map(|()| pause)
    }

    unsafe fn write(&mut self, to: Span<'_>, from: *const u8) -> Result<()> {
        let bound = Bound::of(to.memory)?;
        if let Some((pinned, start)) = self.pinned(to, from) {
            let (offset, bytes) = (to.offset as u64, to.bytes as u64);
            return self.shared.stream.lock().encode(&self.shared, |encoder| {
                encoder.copy_buffer_to_buffer(&pinned, start, &bound.buffer, offset, bytes);
            });
        }
        let copy_out = |range: &Range<usize>, into: *mut u8| {
            // SAFETY: the range is inside the span, whose bytes the caller has at `from`, and each
            // use below gives room for it. The copy is untyped, so padding is allowed.
            unsafe { into.copy_from_nonoverlapping(from.add(range.start - to.offset), range.len()) }
        };
        let [head, words, tail] = split(to);
        for piece in pieces(words) {
            let fill = |into| copy_out(&piece, into);
            self.shared.stream.lock().write(&self.shared, &bound.buffer, piece.clone(), fill)?;
        }
        self.patch(bound, &head, |into| copy_out(&head, into))?;
        self.patch(bound, &tail, |into| copy_out(&tail, into))
    }

    unsafe fn read(&mut self, from: Span<'_>, to: *mut u8) -> Result<()> {
        let shared = &*self.shared;
        let buffer = &Bound::of(from.memory)?.buffer;
        let mut stream = shared.stream.lock();
        // A staged read ends on the host, so a direct one could overtake it.
        if let Some((pinned, start)) = self
            .pinned(from, to)
            .filter(|_| !stream.will_write(shared, to.addr()..to.addr() + from.bytes))
        {
            return stream.encode(shared, |encoder| {
                let (offset, bytes) = (from.offset as u64, from.bytes as u64);
                encoder.copy_buffer_to_buffer(buffer, offset, &pinned, start, bytes);
                let to_host =
                    wgpu::BufferTransition { buffer: &pinned, state: wgpu::BufferUses::MAP_READ };
                encoder.transition_resources([to_host].into_iter(), [].into_iter());
            });
        }
        drop(stream);
        pieces(0..from.bytes).try_for_each(|piece| {
            shared.readbacks.make_room(&shared.context)?;
            let (mut stream, to) =
                (shared.stream.lock(), Destination::Host(to.wrapping_add(piece.start)));
            stream.read(shared, buffer, from.offset + piece.start, piece.len(), to)?;
            let is_full = piece.end < from.bytes || stream.staged_bytes() >= PIECE_BYTES as u64;
            if is_full { stream.flush(shared) } else { Ok(()) }
        })
    }

    unsafe fn copy(&mut self, copy: &PitchedCopy<'_>) -> Result<()> {
        let PitchedCopy { from, to, mut width_bytes, mut rows } = *copy;
        if from.pitch == width_bytes && to.pitch == width_bytes {
            (width_bytes, rows) = (width_bytes * rows, 1);
        }
        let (source, target) = (Bound::of(from.memory)?, Bound::of(to.memory)?);
        let pitches = if rows == 1 { 0 } else { from.pitch | to.pitch };
        let sizes = from.offset | to.offset | width_bytes | pitches;
        let native = rows == 1 && sizes.is_multiple_of(4) && source.buffer != target.buffer;
        let from = Rows { bound: source, offset: from.offset, pitch: from.pitch };
        let to = Rows { bound: target, offset: to.offset, pitch: to.pitch };
        if sizes.is_multiple_of(VECTOR_BYTES) && (!native || self.prefers_kernel(width_bytes)) {
            self.shared.copy_vectors(Some(from), to, width_bytes, rows)
        } else if native {
            let [start, offset, bytes] = [from.offset, to.offset, width_bytes].map(|n| n as u64);
            self.shared.stream.lock().encode(&self.shared, |encoder| {
                encoder.copy_buffer_to_buffer(&source.buffer, start, &target.buffer, offset, bytes);
            })
        } else {
            self.shared.copy_bytes(from, to, width_bytes, rows)
        }
    }

    unsafe fn zero(&mut self, span: Span<'_>) -> Result<()> {
        let bound = Bound::of(span.memory)?;
        if (span.offset | span.bytes).is_multiple_of(VECTOR_BYTES)
            && self.prefers_kernel(span.bytes)
        {
            let to = Rows { bound, offset: span.offset, pitch: 0 };
            return self.shared.copy_vectors(None, to, span.bytes, 1);
        }
        let [head, words, tail] = split(span);
        if !words.is_empty() {
            self.shared.stream.lock().encode(&self.shared, |encoder| {
                encoder.clear_buffer(&bound.buffer, words.start as u64, Some(words.len() as u64));
            })?;
        }
        // SAFETY: `patch` gives room for a word.
        let zeros = |into: *mut u8| unsafe { into.write_bytes(0, 4) };
        self.patch(bound, &head, zeros)?;
        self.patch(bound, &tail, zeros)
    }

    fn mark(&mut self, timed: bool) -> Result<AnyMarker> {
        let marker =
            if timed { Marker::timed(&self.shared) } else { Marker::untimed(&self.shared) };
        marker.map(Into::into)
    }

    /// The marker is earlier in the same stream.
    fn wait_for(&mut self, _marker: &AnyMarker) -> Result<()> {
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.shared.stream.lock().flush(&self.shared)
    }

    /// wgpu keeps its own buffers alive, and only a readback writes any other memory.
    fn abandon(&mut self) {
        self.shared.context.lose("its work could no longer be followed");
        self.shared.readbacks.wait_for_copying();
    }
}
