//! Times each kernel of a routine, by waiting for the queue at both ends of its `launch` span.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use compat::Queue;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use crate::Result;

/// The number of launches and the total wall time of each kernel, by its name.
pub type Profile = BTreeMap<String, (u32, Duration)>;

/// Runs `call` once, a kernel at a time. Each time includes one launch and one wait.
pub fn kernels<R>(queue: &Queue, call: impl FnOnce() -> compat::Result<R>) -> Result<Profile> {
    let profiler = Arc::new(Profiler { queue: queue.clone(), state: Mutex::default() });
    tracing::subscriber::with_default(profiler.clone(), call)?;
    let state = std::mem::take(&mut *profiler.state());
    state.error.map_or(Ok(state.profile), |error| Err(error.into()))
}

struct Profiler {
    queue: Queue,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    kernel: String,
    start: Option<Instant>,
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

/// Launch spans never nest, so one id serves them all.
impl Subscriber for Profiler {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_span() && metadata.name() == "launch"
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        span.record(&mut |field: &Field, value: &dyn Debug| {
            if field.name() == "kernel" {
                self.state().kernel = format!("{value:?}").trim_matches('"').into();
            }
        });
        Id::from_u64(1)
    }

    fn enter(&self, _: &Id) {
        let start = self.wait();
        self.state().start = Some(start);
    }

    fn exit(&self, _: &Id) {
        let end = self.wait();
        let State { kernel, start, profile, .. } = &mut *self.state();
        let (launches, time) = profile.entry(kernel.clone()).or_default();
        *launches += 1;
        *time += start.map_or(Duration::ZERO, |start| end - start);
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, _: &Event<'_>) {}
}
