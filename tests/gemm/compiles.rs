//! Counts the kernels that are compiled.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use compat::Result;
use tracing::span::{Attributes, Id, Record};

/// How many kernels `work` compiles on this thread.
pub fn compiles<R>(work: impl FnOnce() -> Result<R>) -> Result<usize> {
    let counter = Arc::new(Compiles::default());
    tracing::subscriber::with_default(counter.clone(), work)?;
    Ok(counter.0.load(Relaxed))
}

#[derive(Default)]
struct Compiles(AtomicUsize);

impl tracing::Subscriber for Compiles {
    fn enabled(&self, what: &tracing::Metadata<'_>) -> bool {
        what.name() == "compile"
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(self.0.fetch_add(1, Relaxed) as u64 + 1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &tracing::Event<'_>) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
