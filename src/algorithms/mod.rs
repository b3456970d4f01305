//! Parallel algorithms, written once in the kernel language: reductions over an index range, arg-min and arg-max,
//! compaction and sorting.
//!
//! None of them waits. Reductions and scans of plain vectors are [`linalg::reduce`](crate::linalg::reduce) and
//! [`linalg::scan`](crate::linalg::scan).

mod compact;
mod extreme;
mod key;
mod reduce;
mod sort;

pub use compact::{compact, compact_range};
pub use extreme::{arg_max, arg_min};
pub use key::Key;
pub use reduce::{range_workspace_bytes, reduce_range};
pub use sort::{Direction, sort, sort_by_key, sort_workspace_bytes};

/// How the work-groups or work-items of a launch share out some elements, each taking consecutive ones.
#[derive(Clone, Copy)]
struct Shares {
    count: usize,
    /// The elements of each but the last.
    len: usize,
}

impl Shares {
    /// About `wanted` shares of whole tiles, or more if one would have over `max_tiles`. There is at least one.
    fn new(len: usize, tile: usize, wanted: usize, max_tiles: usize) -> Self {
        let tiles = len.div_ceil(tile).max(1);
        let each = tiles.div_ceil(wanted).min(max_tiles.max(1));
        Self { count: tiles.div_ceil(each), len: each.saturating_mul(tile) }
    }
}
