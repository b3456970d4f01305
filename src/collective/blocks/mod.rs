//! Reductions and scans over the work-items of a work-group.

mod reduce;
mod scan;

pub use reduce::reduce;
pub use scan::{exclusive_scan, inclusive_scan};

use crate::prelude::*;

/// The element at `index` where `condition` holds, and zero elsewhere.
///
/// # Safety
///
/// Where `condition` holds, the element must exist and have been written.
#[device]
unsafe fn fetch<T: Value>(array: &Shared<T>, index: Val<usize>, condition: Val<bool>) -> Val<T> {
    array.load_or_zero(index, condition)
}

/// Stores an element where `condition` holds.
///
/// # Safety
///
/// Where `condition` holds, the element must exist.
#[device]
unsafe fn put<T: Value>(
    array: &mut Shared<T>,
    index: Val<usize>,
    value: Val<T>,
    condition: Val<bool>,
) {
    array.store_if(index, value, condition);
}
