//! Ranges as callers write them.

use std::ops::{Bound, Range, RangeBounds};

/// The part of `0..len` that `range` names. If there is none, the error holds the ends that were
/// asked for, wide enough for the one after `usize::MAX`.
pub(crate) fn within(
    range: impl RangeBounds<usize>,
    len: usize,
) -> Result<Range<usize>, Range<u128>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start as u128,
        Bound::Excluded(&start) => start as u128 + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end as u128 + 1,
        Bound::Excluded(&end) => end as u128,
        Bound::Unbounded => len as u128,
    };
    if start > end || end > len as u128 {
        return Err(start..end);
    }
    Ok(start as usize..end as usize)
}
