//! A pass on a CPU, where barriers are dear. Each work-item goes through its share alone, as a tile of its own.

use super::{Bits, Counts, Pass, RADIX, Side, digit};
use crate::prelude::*;

/// The fewest keys that are worth a set of counters.
pub(super) const MIN_LEN: usize = 4 * RADIX;
pub(super) const GROUP_SIZE: usize = 16;

fn own_share(pass: &Traced<Pass>, len: Val<usize>) -> [Val<usize>; 2] {
    [global_id(), global_id() + 1usize].map(|share| (share * pass.share).min(len))
}

/// # Safety
///
/// The counts have room for the pass's shares, and for as many tiles.
#[kernel]
pub(super) unsafe fn count_digits<B: Bits>(
    pass: &Traced<Pass>,
    keys: &Global<B>,
    counts: &mut Traced<Counts<'_>>,
) {
    if global_id() >= pass.shares {
        return;
    }
    let ([first, end], row) = (own_share(pass, keys.len()), global_id() * RADIX);
    for digit in 0..RADIX {
        counts.of_tiles[row + digit] = 0;
    }
    for at in first..end {
        counts.of_tiles[row + digit(pass, keys[at]) as usize] += 1;
    }
    for digit in 0..RADIX {
        counts.of_shares[digit * pass.shares + global_id()] = counts.of_tiles[row + digit];
    }
}

/// A work-item replaces each entry of a digit's row by the sum of those before it, and gives the row's total.
#[kernel]
pub(super) fn sum_counts(counts: &mut Global<u32>, totals: &mut Global<u32>) {
    let (shares, mut before) = (counts.len() / RADIX, 0u32);
    if global_id() < RADIX {
        for at in global_id() * shares..(global_id() + 1) * shares {
            let count = counts[at];
            counts[at] = before;
            before += count;
        }
        totals[global_id()] = before;
    }
}

/// # Safety
///
/// The two sides are alike, and the counts are those of these keys, summed.
#[kernel]
pub(super) unsafe fn scatter_keys<B: Bits, V: Value>(
    pass: &Traced<Pass>,
    counts: &mut Traced<Counts<'_>>,
    from: &Traced<Side<'_, B, V>>,
    to: &mut Traced<Side<'_, B, V>>,
) {
    if global_id() >= pass.shares {
        return;
    }
    let (row, mut start) = (global_id() * RADIX, 0u32);
    for digit in 0..RADIX {
        counts.of_tiles[row + digit] = start + counts.of_shares[digit * pass.shares + global_id()];
        start += counts.totals[digit];
    }
    let [first, end] = own_share(pass, from.keys.len());
    for at in first..end {
        let key = from.keys[at];
        let next = row + digit(pass, key) as usize;
        let place = counts.of_tiles[next];
        counts.of_tiles[next] = place + 1;
        to.keys[place] = key;
        if let (Some(from), Some(to)) = (from.values.as_ref(), to.values.as_mut()) {
            to[place] = from[at];
        }
    }
}
