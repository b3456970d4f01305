//! The one way in which our routines and their peers are timed.

use std::time::{Duration, Instant};

use compat::{Aspect, Queue};

use crate::Result;

/// A sample is enough back-to-back calls to last this long.
const SAMPLE: Duration = Duration::from_millis(5);
const MAX_CALLS: u32 = 1000;
const WARM_UP: Duration = Duration::from_millis(25);
/// Samples are taken for this long, and at least three.
const BUDGET: Duration = Duration::from_millis(75);

/// Makes the given number of calls, back to back, and returns the time that they took.
pub trait Timer: FnMut(u32) -> Result<Duration> + Sized {
    /// The median time of one call, after a first call that compiles and others that warm up.
    fn median(mut self) -> Result<Duration> {
        self(1)?;
        let (mut calls, start) = (1, Instant::now());
        let mut last = self(calls)?;
        while start.elapsed() < WARM_UP {
            let wanted = SAMPLE.div_duration_f64(last.max(Duration::from_nanos(1)));
            calls = (wanted.ceil() as u32).min(MAX_CALLS);
            last = self(calls)? / calls;
        }
        // A call that outlasts the budget has been warmed up by the first.
        let mut samples = if last > BUDGET { vec![last] } else { Vec::new() };
        let start = Instant::now();
        while samples.len() < 3 || start.elapsed() < BUDGET {
            samples.push(self(calls)? / calls);
        }
        samples.sort();
        Ok(samples[samples.len() / 2])
    }
}

impl<F: FnMut(u32) -> Result<Duration>> Timer for F {}

/// The time of some work between two device events, or by the wall clock on a device without them.
pub fn device_time(
    queue: &Queue,
    work: impl FnOnce(&Queue) -> compat::Result<()>,
) -> Result<Duration> {
    match queue.device().has(Aspect::QueueProfiling) {
        true => Ok(queue.sequence(work)?.elapsed()?),
        false => wall_time(queue, work),
    }
}

/// The time from an idle queue until some work on it has ended.
pub fn wall_time(
    queue: &Queue,
    work: impl FnOnce(&Queue) -> compat::Result<()>,
) -> Result<Duration> {
    queue.wait()?;
    let start = Instant::now();
    work(queue)?;
    queue.wait()?;
    Ok(start.elapsed())
}

/// The median device time of a call that can be repeated as it is.
pub fn repeated<R>(
    queue: &Queue,
    mut call: impl FnMut(&Queue) -> compat::Result<R>,
) -> Result<Duration> {
    (|calls| device_time(queue, |queue| (0..calls).try_for_each(|_| call(queue).map(drop))))
        .median()
}
