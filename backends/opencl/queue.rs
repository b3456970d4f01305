//! An in-order command queue.

use std::ptr::{null, null_mut};
use std::sync::Arc;

use ocl::ffi::{
    CL_FALSE, CL_INVALID_VALUE, CL_MEM_COPY_OVERLAP, cl_command_queue, cl_event, cl_mem,
};

use super::handle::{Handle, Status};
use super::{Marker, Memory, Program, loader};
use crate::Result;
use crate::backend::{Launch, Pitched, PitchedCopy, QueueApi, Span};
use crate::backends::{AnyMarker, AnyMemory, AnyProgram, Variant};

const LAUNCHING: &str = "launching a kernel";

pub struct Queue(pub(super) Arc<Handle>);

/// Enqueues a command that waits for no event and makes none.
macro_rules! enqueue {
    ($function:ident($($argument:expr),*)) => {
        Status(loader::$function($($argument,)* 0, null(), null_mut()))
    };
}

impl Queue {
    pub fn raw(&self) -> cl_command_queue {
        self.0.raw()
    }

    /// # Safety
    ///
    /// As for [`QueueApi::launch`]. `after` has live events of the queue's context. `event` is null,
    /// or gets the launch's event.
    unsafe fn enqueue_kernel(
        &self,
        program: &Program,
        launch: &Launch<'_>,
        after: &[cl_event],
        event: *mut cl_event,
    ) -> Result<()> {
        let kernel = program.kernel.lock();
        let mut position = 0;
        let mut push = |bytes: &[u8]| {
            let (size, value) = (bytes.len(), bytes.as_ptr().cast());
            // SAFETY: the kernel is locked, and the driver copies the value now.
            let status = unsafe { loader::clSetKernelArg(kernel.raw(), position, size, value) };
            position += 1;
            Status(status).during(LAUNCHING)
        };
        for &memory in launch.buffers {
            push(&buffer(memory)?.expose_provenance().to_ne_bytes())?;
        }
        push(bytemuck::cast_slice(&program.pack(launch.scalars)))?;

        let [x, y, z] = launch.groups.map(|count| count as usize);
        let (global, local) = ([x * program.group_size, y, z], [program.group_size, 1, 1]);
        let (global, local) = (global.as_ptr(), local.as_ptr());
        // SAFETY: the caller matches the arguments to the kernel, and both ranges have three sizes.
        unsafe {
            Status(loader::clEnqueueNDRangeKernel(
                self.raw(),
                kernel.raw(),
                3,
                null(),
                global,
                local,
                after.len() as u32,
                if after.is_empty() { null() } else { after.as_ptr() },
                event,
            ))
        }
        .during(LAUNCHING)
    }

    /// Enqueues a launch, in its turn if the kernel takes turns, and gives its event.
    ///
    /// # Safety
    ///
    /// As for [`QueueApi::launch`].
    unsafe fn launch_with_event(
        &mut self,
        program: &Program,
        launch: &Launch<'_>,
    ) -> Result<Handle> {
        let turns = program.turns.as_ref().map(|turns| turns.lock());
        let after = turns.as_ref().map(|turns| turns.wait_list(self.raw(), launch.groups));
        let mut raw = null_mut();
        // SAFETY: the caller's promise. The lock keeps the list's events, and the new one is ours to release.
        let event = unsafe {
            self.enqueue_kernel(program, launch, &after.unwrap_or_default(), &mut raw)?;
            Handle::new(loader::clReleaseEvent, |_| raw)
        };
        let event = event.map_err(|status| status.error(LAUNCHING))?;
        if let Some(mut turns) = turns {
            turns.record(self.raw(), launch.groups, Marker::sharing(&event)?);
            // Another queue may wait only for what has been submitted.
            self.flush()?;
        }
        Ok(event)
    }
}

fn buffer(memory: &AnyMemory) -> Result<cl_mem> {
    memory.variant().map(Memory::raw)
}

impl QueueApi for Queue {
    unsafe fn launch(&mut self, program: &AnyProgram, launch: &Launch<'_>) -> Result<()> {
        let program: &Program = program.variant()?;
        // SAFETY: the caller's promise.
        unsafe {
            match program.turns {
                Some(_) => self.launch_with_event(program, launch).map(drop),
                None => self.enqueue_kernel(program, launch, &[], null_mut()),
            }
        }
    }

    /// PoCL compiles between the end of the command before a kernel's first launch and that launch's own start.
    unsafe fn timed_launch(
        &mut self,
        program: &AnyProgram,
        launch: &Launch<'_>,
    ) -> Result<Option<[AnyMarker; 2]>> {
        let own: &Program = program.variant()?;
        if !own.take_first_timed_launch() {
            // SAFETY: the caller's promise.
            return unsafe { self.launch(program, launch) }.map(|()| None);
        }
        let before = self.mark(true)?;
        // SAFETY: the caller's promise.
        let event = unsafe { self.launch_with_event(own, launch)? };
        Ok(Some([before, Marker::at_start(event).into()]))
    }

    unsafe fn write(&mut self, to: Span<'_>, from: *const u8) -> Result<()> {
        let (queue, to, Span { offset, bytes, .. }) = (self.raw(), buffer(to.memory)?, to);
        // SAFETY: the caller keeps both ranges valid.
        unsafe { enqueue!(clEnqueueWriteBuffer(queue, to, CL_FALSE, offset, bytes, from.cast())) }
            .during("copying to the device")
    }

    unsafe fn read(&mut self, from: Span<'_>, to: *mut u8) -> Result<()> {
        let (queue, from, Span { offset, bytes, .. }) = (self.raw(), buffer(from.memory)?, from);
        // SAFETY: the caller keeps both ranges valid.
        unsafe { enqueue!(clEnqueueReadBuffer(queue, from, CL_FALSE, offset, bytes, to.cast())) }
            .during("copying from the device")
    }

    unsafe fn copy(&mut self, copy: &PitchedCopy<'_>) -> Result<()> {
        let &PitchedCopy { from, to, width_bytes, rows } = copy;
        let (queue, source, target) = (self.raw(), buffer(from.memory)?, buffer(to.memory)?);
        if rows > 1 {
            let origin =
                |side: Pitched<'_>| [side.offset % side.pitch, side.offset / side.pitch, 0];
            let (from_origin, to_origin, region) =
                (origin(from), origin(to), [width_bytes, rows, 1]);
            // SAFETY: the caller keeps every row valid, and each array has three sizes.
            let status = unsafe {
                enqueue!(clEnqueueCopyBufferRect(
                    queue,
                    source,
                    target,
                    from_origin.as_ptr(),
                    to_origin.as_ptr(),
                    region.as_ptr(),
                    from.pitch,
                    0,
                    to.pitch,
                    0
                ))
            };
            // Within one buffer, OpenCL refuses unequal pitches, and drivers see false overlaps.
            if !matches!(status.0, CL_INVALID_VALUE | CL_MEM_COPY_OVERLAP) {
                return status.during("copying memory");
            }
        }
        (0..rows).try_for_each(|row| {
            let (from, to) = (from.offset + row * from.pitch, to.offset + row * to.pitch);
            // SAFETY: the caller keeps every row valid.
            unsafe { enqueue!(clEnqueueCopyBuffer(queue, source, target, from, to, width_bytes)) }
                .during("copying memory")
        })
    }

    unsafe fn zero(&mut self, span: Span<'_>) -> Result<()> {
        static ZEROS: u128 = 0;
        let (queue, to, Span { offset, bytes, .. }) = (self.raw(), buffer(span.memory)?, span);
        // The widest pattern that tiles the range is the fastest.
        let width = 1 << (offset | bytes | size_of_val(&ZEROS)).trailing_zeros();
        let pattern = (&raw const ZEROS).cast();
        // SAFETY: the caller keeps the range valid, and the pattern is at least `width` long.
        unsafe { enqueue!(clEnqueueFillBuffer(queue, to, pattern, width, offset, bytes)) }
            .during("zeroing memory")
    }

    fn mark(&mut self, _timed: bool) -> Result<AnyMarker> {
        // SAFETY: the queue is live, and an event is what is made.
        let event = unsafe {
            Handle::new(loader::clReleaseEvent, |status| {
                let mut event: cl_event = null_mut();
                *status = loader::clEnqueueMarkerWithWaitList(self.raw(), 0, null(), &mut event);
                event
            })
        };
        let event = event.map_err(|status| status.error("recording an event"))?;
        self.flush()?;
        Ok(Marker::at_end(event).into())
    }

    fn wait_for(&mut self, marker: &AnyMarker) -> Result<()> {
        let marker: &Marker = marker.variant()?;
        // SAFETY: the list is one live event of the queue's context.
        Status(unsafe {
            loader::clEnqueueBarrierWithWaitList(self.raw(), 1, &marker.event.raw(), null_mut())
        })
        .during("ordering two queues")
    }

    fn flush(&mut self) -> Result<()> {
        // SAFETY: the queue is live.
        Status(unsafe { loader::clFlush(self.raw()) }).during("submitting work")
    }

    fn abandon(&mut self) {
        // SAFETY: the queue is live.
        unsafe { loader::clFinish(self.raw()) };
    }
}
