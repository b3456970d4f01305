//! Times each kernel of a routine, by waiting for the queue at both ends of its `launch` span.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use compat::Queue;

use crate::Result;
use crate::spans::{Watch, Watching};

/// The number of launches and the total wall time of each kernel, by its name.
pub type Profile = BTreeMap<String, (u32, Duration)>;

/// Runs `call` once, a kernel at a time. Each time includes one launch and one wait.
pub fn kernels<R>(queue: &Queue, call: impl FnOnce() -> compat::Result<R>) -> Result<Profile> {
    let profiler = Arc::new(Watching(Profiler { queue: queue.clone(), state: Mutex::default() }));
    tracing::subscriber::with_default(profiler.clone(), call)?;
    let state = std::mem::take(&mut *profiler.0.state());
    state.error.map_or(Ok(state.profile), |error| Err(error.into()))
}

struct Profiler {
    queue: Queue,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The kernel that is running, and when it started.
    running: Option<(String, Instant)>,
    profile: Profile,
    error: Option<compat::Error>,
}

impl Profiler {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait(&self) -> Instant {
        if let Err(error) = self.queue.wait() {
            self.state().error.get_or_insert(error);
        }
        Instant::now()
    }
}

impl Watch for Profiler {
    const SPAN: &str = "launch";

    fn start(&self, kernel: &str) {
        let start = self.wait();
        self.state().running = Some((kernel.into(), start));
    }

    fn end(&self) {
        let (end, mut state) = (self.wait(), self.state());
        let Some((kernel, start)) = state.running.take() else { return };
        let (launches, time) = state.profile.entry(kernel).or_default();
        *launches += 1;
        *time += end - start;
    }
}
