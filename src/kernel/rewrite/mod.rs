//! What the macros' output calls. None of it is public API.
//!
//! A macro sees no types. Where a plain value and a run-time one need different code, it calls a
//! method that a wrapper has as its own for the one, and through a trait in [`methods`] for the other:
//! Rust prefers the first if its bounds hold.

#![allow(missing_docs)]

mod branch;
mod compare;
mod constant;
mod convert;
mod exit;
mod index;
mod items;
mod iterate;
mod literal;
mod mixed;
mod repeat;
mod slice;
mod steps;
mod switch;

pub use Flow::{Ended, Left};
pub use branch::*;
pub use compare::*;
pub use constant::*;
pub use convert::*;
pub use exit::*;
pub(crate) use index::Borrowed;
pub use iterate::*;
pub use literal::*;
pub use mixed::*;
pub use repeat::*;
pub(crate) use slice::Part;
pub use steps::*;
pub use switch::*;

pub use super::argument::Binder;
pub use super::debug::{fail, print};
pub use super::launch::{Header, launch};
pub use super::state::Snapshot;
pub use super::trace::Id;
use super::trace::{self, with};
pub use super::value::{Compound, Leaf};

/// The traits whose methods rewritten code calls.
pub mod methods {
    pub use super::compare::{AnyEquality as _, AnySides as _};
    pub use super::constant::AnyConstant as _;
    pub use super::convert::{KeepKind as _, LiftKind as _};
    pub use super::exit::{AnyCarried as _, AnyCarriedMut as _, AnyResult as _};
    pub use super::index::{At as _, AtMut as _};
    pub use super::iterate::AnyRange as _;
    pub use super::literal::AnyLiteral as _;
    pub use super::mixed::{AnyNeighbour as _, AnySource as _};
    pub use super::slice::Slice as _;
    pub use super::switch::{AnyTested as _, Subject as _};
}

/// How a branch or a loop's body ends. A `return` that a macro hides would leave only their closure; it
/// cannot give this, so it does not compile.
pub enum Flow<T> {
    Ended(T),
    /// By a `return`, a `break`, a `continue` or a panic, which has been noted where it leads.
    Left,
}

impl<T> Flow<T> {
    /// The value of code that has no way out of its own.
    pub fn value(self) -> T {
        match self {
            Ended(value) => value,
            Left => abandon(),
        }
    }

    fn map<U>(self, change: impl FnOnce(T) -> U) -> Flow<U> {
        match self {
            Ended(value) => Ended(change(value)),
            Left => Left,
        }
    }
}

/// Leaves a function that is sure to panic, and so has no value to give.
pub fn abandon() -> ! {
    trace::abandon()
}

/// For tests: the kernel goes through only the passes that it cannot do without.
pub fn skip_optimisations() {
    with(|tracer| tracer.optimises = false);
}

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

/// Keeps an expression from being rewritten, as any macro's brackets do.
#[doc(hidden)]
#[macro_export]
macro_rules! __plain {
    ($expression:expr) => {
        $expression
    };
}
