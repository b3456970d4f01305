//! A point in a command queue.

use std::time::Duration;

use ocl::ffi::{
    CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_PROFILING_COMMAND_END,
    CL_PROFILING_COMMAND_START, cl_profiling_info,
};

use super::handle::{Handle, Status, query_one};
use super::loader;
use crate::Result;
use crate::backend::MarkerApi;
use crate::backends::{AnyMarker, Variant};

pub struct Marker {
    pub(super) event: Handle,
    /// Which of the event's times is the marker's.
    time: cl_profiling_info,
}

impl Marker {
    pub(super) fn at_start(event: Handle) -> Self {
        Self { event, time: CL_PROFILING_COMMAND_START }
    }

    pub(super) fn at_end(event: Handle) -> Self {
        Self { event, time: CL_PROFILING_COMMAND_END }
    }

    /// The end of an event that has another owner too.
    pub(super) fn sharing(event: &Handle) -> Result<Self> {
        // SAFETY: the event is live, and these are an event's functions.
        let event = unsafe {
            Handle::retaining(event.raw(), loader::clRetainEvent, loader::clReleaseEvent)
        };
        event.map(Self::at_end).map_err(|status| status.error("keeping an event"))
    }

    fn nanoseconds(&self) -> Result<u64> {
        // SAFETY: the event is live, and `query_one` gives the room that it states.
        let time = query_one(|room, value, size| unsafe {
            loader::clGetEventProfilingInfo(self.event.raw(), self.time, room, value, size)
        });
        time.map_err(|status| status.error("reading a device time"))
    }
}

impl MarkerApi for Marker {
    /// OpenCL promises nothing of a context in which a command has failed.
    fn wait(&self) -> Result<()> {
        // SAFETY: the list is one live event.
        let status = Status(unsafe { loader::clWaitForEvents(1, &self.event.raw()) });
        status.result().map_err(|status| status.lost("waiting for the device"))
    }

    fn is_complete(&self) -> Result<bool> {
        let name = CL_EVENT_COMMAND_EXECUTION_STATUS;
        // SAFETY: the event is live, and `query_one` gives the room that it states.
        let state = query_one::<i32>(|room, value, size| unsafe {
            loader::clGetEventInfo(self.event.raw(), name, room, value, size)
        });
        match state {
            // Only a wait, which now returns at once, makes the work's writes visible.
            Ok(CL_COMPLETE) => self.wait().map(|()| true),
            Ok(1..) => Ok(false),
            Ok(code) | Err(Status(code)) => Err(Status(code).lost("polling the device")),
        }
    }

    fn since(&self, start: &AnyMarker) -> Result<Duration> {
        let start: &Self = start.variant()?;
        Ok(Duration::from_nanos(self.nanoseconds()?.saturating_sub(start.nanoseconds()?)))
    }
}
