//! Follows the library's spans, which tell when it compiles or launches a kernel.

use std::fmt::Debug;

use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

/// What is done at both ends of each span of one name.
pub trait Watch: Send + Sync + 'static {
    const SPAN: &str;

    fn start(&self, kernel: &str);

    fn end(&self);
}

/// Hands the spans to a [`Watch`]. The library enters each as it makes it, and none nest, so one id serves them all.
pub struct Watching<W>(pub W);

impl<W: Watch> Subscriber for Watching<W> {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_span() && metadata.name() == W::SPAN
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        span.record(&mut |field: &Field, value: &dyn Debug| {
            if field.name() == "kernel" {
                self.0.start(format!("{value:?}").trim_matches('"'));
            }
        });
        Id::from_u64(1)
    }

    fn exit(&self, _: &Id) {
        self.0.end();
    }

    fn enter(&self, _: &Id) {}

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, _: &Event<'_>) {}
}
