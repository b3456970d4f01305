//! Timing, and operation counts to turn times into rates.

use std::time::{Duration, Instant};

use super::Sample;
use crate::{Queue, Result};

/// The times of a first run, which pays for compiling, and of the runs after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    cold: Duration,
    hot: Duration,
    best: Duration,
}

impl Timing {
    /// The first run.
    pub fn cold(&self) -> Duration {
        self.cold
    }

    /// The median of the later runs.
    pub fn hot(&self) -> Duration {
        self.hot
    }

    /// The fastest of the later runs.
    pub fn best(&self) -> Duration {
        self.best
    }
}

/// Calls `run` once cold and then `hot_runs` times (at least once). Each call reports its own time,
/// such as an event's [`elapsed`](crate::Event::elapsed), so it can leave its set-up out.
///
/// # Errors
///
/// The first error of `run`.
pub fn time(hot_runs: usize, mut run: impl FnMut() -> Result<Duration>) -> Result<Timing> {
    let cold = run()?;
    let mut times = (0..hot_runs.max(1)).map(|_| run()).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(Timing { cold, hot: times[times.len() / 2], best: times[0] })
}

/// Like [`time`], by the wall clock, from an idle queue until what `submit` put on it is done.
///
/// # Errors
///
/// The first error of `submit` or of its work.
pub fn time_wall<R>(
    queue: &Queue,
    hot_runs: usize,
    mut submit: impl FnMut() -> Result<R>,
) -> Result<Timing> {
    queue.wait()?;
    time(hot_runs, || {
        let start = Instant::now();
        submit()?;
        queue.wait()?;
        Ok(start.elapsed())
    })
}

fn gflop<T: Sample>(multiply_adds: f64) -> f64 {
    multiply_adds * if T::IS_COMPLEX { 8e-9 } else { 2e-9 }
}

/// Billions of real operations in the product of an `m` x `k` and a `k` x `n` matrix.
pub fn gemm_gflop<T: Sample>(m: usize, n: usize, k: usize) -> f64 {
    gflop::<T>(m as f64 * n as f64 * k as f64)
}

/// Billions of real operations in reducing an `m` x `n` matrix to bidiagonal form, to leading order.
pub fn gebrd_gflop<T: Sample>(m: usize, n: usize) -> f64 {
    let (long, short) = (m.max(n) as f64, m.min(n) as f64);
    gflop::<T>(2.0 * short * short * (long - short / 3.0))
}

/// The rate in TFLOP/s of `gflop` billion operations done in `time`.
pub fn tflops(gflop: f64, time: Duration) -> f64 {
    gflop / 1e3 / time.as_secs_f64()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_close;

    #[test]
    fn the_cold_run_stays_out_of_the_median() -> Result<()> {
        let mut times = [900, 5, 1, 3].map(Duration::from_millis).into_iter();
        let timing = time(3, || Ok(times.next().unwrap()))?;
        assert_eq!(
            [timing.cold(), timing.hot(), timing.best()].map(|t| t.as_millis()),
            [900, 3, 1]
        );
        Ok(())
    }

    #[test]
    fn rates_count_real_operations() {
        let work = gemm_gflop::<crate::Complex<f32>>(1000, 1000, 1000);
        let figures =
            [work, tflops(work, Duration::from_millis(2)), gebrd_gflop::<f64>(3000, 3000)];
        assert_close(&figures, &[8, 4, 72], 1e-14);
    }
}
