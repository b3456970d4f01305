//! A point in a stream.

use std::time::Duration;

use cudarc::driver::{CudaEvent, result, sys};

use super::During;
use crate::Result;
use crate::backend::MarkerApi;
use crate::backends::{AnyMarker, Variant};

pub struct Marker(pub(super) CudaEvent);

impl MarkerApi for Marker {
    fn wait(&self) -> Result<()> {
        self.0.synchronize().during("waiting for the device")
    }

    fn is_complete(&self) -> Result<bool> {
        let operation = "polling the device";
        self.0.context().bind_to_thread().during(operation)?;
        // SAFETY: the event is live.
        match unsafe { sys::cuEventQuery(self.0.cu_event()) } {
            sys::CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            status => status.during(operation).map(|()| true),
        }
    }

    fn since(&self, start: &AnyMarker) -> Result<Duration> {
        let (start, operation): (&Self, _) = (start.variant()?, "reading a device time");
        self.0.context().bind_to_thread().during(operation)?;
        // SAFETY: both events are live.
        let elapsed = unsafe { result::event::elapsed(start.0.cu_event(), self.0.cu_event()) };
        let seconds = f64::from(elapsed.during(operation)?) / 1e3;
        Ok(Duration::try_from_secs_f64(seconds).unwrap_or_default())
    }
}
