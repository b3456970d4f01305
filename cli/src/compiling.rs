//! Shows on the terminal which kernel is being compiled, by following the library's `compile` spans.

use std::fmt::Debug;
use std::sync::{Mutex, PoisonError};

use indicatif::{ProgressBar, WeakProgressBar};
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

static BAR: Mutex<Option<WeakProgressBar>> = Mutex::new(None);

/// From now on, the bar's prefix says what is being compiled.
pub fn show_in(bar: &ProgressBar) {
    // It fails only if this has been called before.
    _ = tracing::subscriber::set_global_default(Watcher);
    *BAR.lock().unwrap_or_else(PoisonError::into_inner) = Some(bar.downgrade());
}

fn show(text: String) {
    let bar =
        BAR.lock().unwrap_or_else(PoisonError::into_inner).as_ref().and_then(|it| it.upgrade());
    bar.into_iter().for_each(|bar| bar.set_prefix(text.clone()));
}

struct Watcher;

/// Only the latest compile is shown, so one id serves them all.
impl Subscriber for Watcher {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_span() && metadata.name() == "compile"
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        span.record(&mut |field: &Field, value: &dyn Debug| {
            if field.name() == "kernel" {
                show(format!("compiling {}", format!("{value:?}").trim_matches('"')));
            }
        });
        Id::from_u64(1)
    }

    fn exit(&self, _: &Id) {
        show(String::new());
    }

    fn enter(&self, _: &Id) {}

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, _: &Event<'_>) {}
}
