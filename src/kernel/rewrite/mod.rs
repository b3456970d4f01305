//! What the macros' output calls. None of it is public API.

#![allow(missing_docs)]

mod branch;
mod convert;
mod index;
mod repeat;
mod steps;

pub use branch::*;
pub use convert::*;
pub use repeat::*;
pub use steps::*;

pub use super::debug::{Stream, fail, print};

pub use super::argument::Binder;
pub use super::launch::{Header, launch};
pub use super::state::Snapshot;
pub use super::trace::Id;
use super::trace::with;
pub use super::value::{Compound, Leaf};

/// The traits whose methods rewritten code calls.
pub mod methods {
    pub use super::convert::{KeepKind as _, LiftKind as _};
    pub use super::index::{At as _, AtMut as _};
}

/// What a branch or a loop's body gives by running to its end. A `return` that a macro hides would
/// leave only their closure; it cannot give this, so it does not compile.
pub struct Ended<T>(pub T);

/// A call of a helper, in progress.
pub struct Call {
    caller_is_safe: bool,
}

impl Call {
    /// A safe helper is checked if the kernel is, even when unsafe code calls it.
    pub fn enter(safe: bool) -> Self {
        with(|tracer| {
            tracer.enter_call();
            let safe = safe && tracer.target.safe;
            Self { caller_is_safe: std::mem::replace(&mut tracer.safe, safe) }
        })
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        with(|tracer| {
            tracer.leave_call();
            tracer.safe = self.caller_is_safe;
        });
    }
}

/// Counts an iteration of an unrolled loop towards the trace's limit.
pub fn unrolled() {
    with(|tracer| tracer.step());
}
