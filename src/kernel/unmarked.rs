//! Has rustc name the remedy when a function that compares or indexes lacks `#[device]`.
//!
//! Without these, it would only say that the operator does not apply.

use std::cmp::Ordering;

use super::{Array, GlobalMatrix, Val, Value};

/// Nothing has it, so none of the code below can run.
#[diagnostic::on_unimplemented(
    message = "run-time values can be compared and indexed only in a `#[kernel]` or `#[device]` function",
    note = "mark this function `#[device]`",
    note = "inside a macro's brackets, or for a tuple or an array of `Val`s, compare the values first, one by one"
)]
pub trait InKernelCode {
    fn impossible(&self) -> !;
}

impl<T: Value, R: InKernelCode> PartialEq<R> for Val<T> {
    fn eq(&self, other: &R) -> bool {
        other.impossible()
    }
}

impl<T: Value, R: InKernelCode> PartialOrd<R> for Val<T> {
    fn partial_cmp(&self, other: &R) -> Option<Ordering> {
        other.impossible()
    }
}

macro_rules! indexing {
    ($([$($space:ident)?] $ty:ty),*) => {$(
        impl<T: Value, I: InKernelCode, $($space)?> std::ops::Index<I> for $ty {
            type Output = Val<T>;

            fn index(&self, index: I) -> &Val<T> {
                index.impossible()
            }
        }

        impl<T: Value, I: InKernelCode, $($space)?> std::ops::IndexMut<I> for $ty {
            fn index_mut(&mut self, index: I) -> &mut Val<T> {
                index.impossible()
            }
        }
    )*};
}

indexing!([S] Array<T, S>, [] GlobalMatrix<T>);
