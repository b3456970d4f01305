//! A point in the stream: the end of a batch, and perhaps a timestamp in it.

use std::sync::Arc;
use std::time::Duration;

use super::context::Submission;
use super::device::Shared;
use super::stream::Outcome;
use crate::backend::MarkerApi;
use crate::backends::{AnyMarker, Variant};
use crate::{Error, Result};

pub struct Marker {
    pub(super) shared: Arc<Shared>,
    pub(super) outcome: Arc<Outcome>,
    pub(super) timestamp: Option<usize>,
}

impl Marker {
    fn submission(&self) -> Result<Submission> {
        if self.outcome.submission.get().is_none() {
            self.shared.stream.lock().flush(&self.shared)?;
        }
        let submission = self.outcome.submission.get().copied();
        submission.ok_or_else(|| self.shared.context.lose("a batch was never submitted"))
    }

    fn ticks(&self) -> Result<u64> {
        let ticks = self.timestamp.and_then(|index| self.outcome.timestamps.get()?.get(index));
        ticks.copied().ok_or_else(|| Error::InvalidArgument("the event has no device time".into()))
    }
}

impl MarkerApi for Marker {
    fn wait(&self) -> Result<()> {
        self.shared.readbacks.finish(&self.shared.context, self.submission()?)
    }

    fn is_complete(&self) -> Result<bool> {
        match self.shared.context.poll(self.submission()?, Duration::ZERO) {
            Ok(false) => Ok(false),
            // A failure is sticky, so the wait reports it too.
            _ => self.wait().map(|()| true),
        }
    }

    fn since(&self, start: &AnyMarker) -> Result<Duration> {
        let start: &Self = start.variant()?;
        let ticks = self.ticks()?.saturating_sub(start.ticks()?);
        let period_ns = f64::from(self.shared.context.queue.get_timestamp_period());
        Ok(Duration::from_nanos((ticks as f64 * period_ns) as u64))
    }
}
