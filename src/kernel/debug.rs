//! Printing and panicking.

use std::fmt::Arguments;

use super::trace::here;

#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "only the macros name it")]
pub enum Stream {
    Out,
    Error,
}

/// What a trace has printed so far.
#[derive(Default)]
pub(crate) struct Log;

impl Log {
    /// Tells the runtime how to read it.
    pub fn describe(self, _: &mut crate::Interface) {}
}

/// `print!` or `eprint!`.
pub fn print(stream: Stream, text: Arguments<'_>) {
    match stream {
        Stream::Out => print!("{text}"),
        Stream::Error => eprint!("{text}"),
    }
}

/// `panic!`.
#[track_caller]
pub fn fail(message: Arguments<'_>) {
    let message = message.to_string();
    here(|tracer| tracer.panic(message));
}
