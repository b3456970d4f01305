//! A pass on a GPU. A work-group sorts one tile in shared memory, so that the keys of a digit are written together.
//! Neighbouring tiles run at about the same time, which lets the cache join what they write.
//!
//! Each *team* of 16 work-items has a consecutive part of the tile, and a counter for each digit. It ranks 16 keys at a
//! time. Each work-item adds 1 to the low half of its digit's counter, and a bit of its own to the high half. The change
//! in that half then shows it which others have the same digit.

use super::{Bits, Counts, Pass, RADIX, Side, digit};
use crate::collective;
use crate::kernel::footprint::shared_bytes;
use crate::kernel::hint_groups_per_unit;
use crate::prelude::*;

/// The bits in half of a counter.
const TEAM: usize = 16;
const LOW_HALF: u32 = (1 << TEAM) - 1;
/// The most bytes of keys and values that a work-item holds, and the most keys. With more, registers spill on an H200.
const ITEM_BYTES: usize = 192;
const MAX_EACH: usize = 24;
/// Larger values go straight to their places.
const MAX_STAGED_BYTES: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Tile {
    /// The work-items of a work-group: whole teams, and at most one for each digit.
    pub local: usize,
    /// The keys of each.
    pub each: usize,
    stages_values: bool,
}

impl Tile {
    /// The largest that fits, if any does.
    pub fn choose<B: Bits, V: Value>(device: &Device, has_values: bool) -> Option<Self> {
        let stages_values = has_values && size_of::<V>() <= MAX_STAGED_BYTES;
        let bytes = size_of::<B>().max(4) + if has_values { size_of::<V>() } else { 0 };
        let most = (ITEM_BYTES / bytes).clamp(1, MAX_EACH);
        let measured = |tile: Tile| {
            Board::<B, V>::new(tile);
            sums_before(&[Val::zero()]);
        };
        let with_local = |local| {
            (most.div_ceil(3)..=most).rev().map(move |each| Self { local, each, stages_values })
        };
        let mut tiles = [256, 128, 64, 32].into_iter().flat_map(with_local);
        tiles.find(|&tile| shared_bytes(device, [tile.local, 1], tile, measured).is_some())
    }

    pub fn len(self) -> usize {
        self.local * self.each
    }
}

/// The digits whose sums this work-item keeps.
fn own_digits() -> Vec<Val<usize>> {
    let count = RADIX / local_size();
    (0..count).map(|at| local_id() * count + at).collect()
}

/// For each of a work-item's digits, the sums of two counts over all lower digits.
fn sums_before(counts: &[Val<[u32; 2]>]) -> Vec<Val<[u32; 2]>> {
    let add = |a: Val<[u32; 2]>, b: Val<[u32; 2]>| Val::from([a[0] + b[0], a[1] + b[1]]);
    let mut sums = vec![collective::exclusive_scan(
        counts.iter().copied().fold(Val::zero(), add),
        [0; 2],
        add,
    )];
    for (at, &count) in counts[..counts.len() - 1].iter().enumerate() {
        sums.push(add(sums[at], count));
    }
    sums
}

fn team_barrier() {
    if sub_group::size() >= TEAM { sub_group::barrier() } else { barrier() }
}

/// A work-group counts a share.
///
/// # Safety
///
/// The counts have room for the pass's shares and tiles.
#[kernel]
pub(super) unsafe fn count_digits<B: Bits>(
    tile: Const<Tile>,
    pass: &Traced<Pass>,
    keys: &Global<B>,
    counts: &mut Traced<Counts<'_>>,
) {
    let (first, mut bins) = ((group_id() * pass.share).small(), Shared::<u32>::new(RADIX));
    #[unroll]
    for digit in own_digits() {
        bins[digit] = 0;
    }
    for start in (first..(first + pass.share).min(keys.len())).step_by(tile.len()) {
        let places = (0..tile.each).map(|turn| start + turn * tile.local + local_id());
        let loaded: Vec<_> =
            places.map(|at| (keys.load_or_zero(at, at < keys.len()), at < keys.len())).collect();
        #[unroll]
        for digit in own_digits() {
            counts.of_tiles[start / tile.len() * RADIX + digit] = bins[digit];
        }
        barrier();
        #[unroll]
        for (key, exists) in loaded {
            if exists {
                bins.atomic_add(digit(pass, key), 1u32);
            }
        }
        barrier();
    }
    #[unroll]
    for digit in own_digits() {
        counts.of_shares[digit * pass.shares + group_id()] = bins[digit];
    }
}

/// A work-group replaces each entry of a digit's row by the sum of those before it, and gives the row's total.
///
/// # Safety
///
/// There is a work-group, a row and a total for each digit.
#[kernel]
pub(super) unsafe fn sum_counts(counts: &mut Global<u32>, totals: &mut Global<u32>) {
    let shares = counts.len() / RADIX;
    let (row, each) = (group_id() * shares, shares.div_ceil(local_size()));
    let [first, end] = [0, 1].map(|next: usize| row + ((local_id() + next) * each).min(shares));
    let mut own = 0u32;
    for at in first..end {
        own += counts[at];
    }
    let mut before = collective::exclusive_scan(own, 0u32, |a, b| a + b);
    for at in first..end {
        let count = counts[at];
        counts[at] = before;
        before += count;
    }
    totals.store_if(group_id(), before, local_id() == local_size() - 1);
}

/// A work-group's shared memory.
#[derive(State)]
struct Board<B: Bits, V: Value> {
    /// For each team and digit, its counter; and then where its keys start in the sorted tile.
    counters: Shared<u32>,
    /// For each digit, what takes a place in the sorted tile to a place in the whole, with wrapping.
    shifts: Shared<u32>,
    keys: Shared<B>,
    values: Option<Shared<V>>,
}

/// The place of a counter of this work-item's team.
fn counter(digit: Val<u32>) -> Val<u32> {
    (local_id() / TEAM * RADIX).cast::<u32>() + digit
}

fn member() -> Val<u32> {
    (local_id() % TEAM).cast()
}

impl<B: Bits, V: Value> Board<B, V> {
    /// With every counter at zero.
    fn new(tile: Tile) -> Self {
        // SAFETY: the counters are cleared below, and a tile writes what it reads of the others.
        let mut board = unsafe {
            let [counters, shifts] =
                [tile.local / TEAM * RADIX, RADIX].map(|len| Shared::uninit(len));
            let values = tile.stages_values.then(|| Shared::uninit(tile.len()));
            Self { counters, shifts, keys: Shared::uninit(tile.len()), values }
        };
        for turn in 0..RADIX / TEAM {
            board.counters.store_if(local_id() + turn * tile.local, 0u32, true);
        }
        barrier();
        board
    }

    /// Counts a key of each work-item, and gives the number of its team's earlier ones with the same digit.
    #[device]
    fn rank(&mut self, digit: Val<u32>) -> Val<u32> {
        let (before, bit) = (self.counters[counter(digit)], Val::from(LOW_HALF + 1) << member());
        team_barrier();
        self.counters.atomic_add(counter(digit), bit + 1);
        team_barrier();
        let peers = self.counters[counter(digit)].wrapping_sub(before) & !LOW_HALF;
        (before & LOW_HALF) + (peers & (bit - 1)).count_ones()
    }

    /// Turns the counters into places. For each of its own digits, a work-item gives how many keys have it: in all,
    /// and in the earlier tiles.
    #[device]
    fn place_digits(&mut self, elsewhere: &[[Val<u32>; 2]]) {
        let (digits, teams) = (own_digits(), local_size() / TEAM);
        barrier();
        let of_teams = |digit: &Val<usize>| {
            Vec::from_iter((0..teams).map(|team| self.counters[*digit + team * RADIX] & LOW_HALF))
        };
        let counts: Vec<_> = digits.iter().map(of_teams).collect();
        let here_and_in_all =
            |at: usize| Val::from([counts[at].iter().copied().sum(), elsewhere[at][0]]);
        let starts = sums_before(&Vec::from_iter((0..digits.len()).map(here_and_in_all)));
        #[unroll]
        for (at, start) in starts.into_iter().enumerate() {
            let [mut place, in_all] = *start;
            self.shifts[digits[at]] = (in_all + elsewhere[at][1]).wrapping_sub(place);
            #[unroll]
            for team in 0..teams {
                self.counters[digits[at] + team * RADIX] = place;
                place += counts[at][team];
            }
        }
        barrier();
    }
}

/// A work-group moves a tile.
///
/// # Safety
///
/// The two sides are alike, and the counts are those of these keys, summed.
#[kernel]
pub(super) unsafe fn scatter_keys<B: Bits, V: Value>(
    tile: Const<Tile>,
    pass: &Traced<Pass>,
    counts: &Traced<Counts<'_>>,
    from: &Traced<Side<'_, B, V>>,
    to: &mut Traced<Side<'_, B, V>>,
) {
    hint_groups_per_unit(2);
    let (start, end) = ((group_id() * tile.len()).small(), from.keys.len());
    let own = start + local_id() / TEAM * (TEAM * tile.each) + local_id() % TEAM;
    let sources: Vec<_> = (0..tile.each).map(|turn| own + turn * TEAM).collect();
    let keys: Vec<_> = sources.iter().map(|at| from.keys.load_or_zero(*at, *at < end)).collect();
    let elsewhere = |digit: Val<usize>| {
        let earlier_shares = counts.of_shares[digit * pass.shares + start / pass.share];
        [counts.totals[digit], earlier_shares + counts.of_tiles[group_id() * RADIX + digit]]
    };
    let elsewhere: Vec<_> = own_digits().into_iter().map(elsewhere).collect();

    let mut board = Board::<B, V>::new(*tile);
    // Those past the end take the last digit, and so the last places.
    let digit_of =
        |turn: usize| select::<u32>(sources[turn] < end, digit(pass, keys[turn]), RADIX as u32 - 1);
    let ranks: Vec<_> = (0..tile.each).map(|turn| board.rank(digit_of(turn))).collect();
    let load = |values: &Global<V>| {
        Vec::from_iter(sources.iter().map(|at| values.load_or_zero(*at, *at < end)))
    };
    let values = from.values.as_ref().map(load);
    board.place_digits(&elsewhere);

    let places: Vec<_> =
        (0..tile.each).map(|turn| board.counters[counter(digit_of(turn))] + ranks[turn]).collect();
    #[unroll]
    for turn in 0..tile.each {
        board.keys[places[turn]] = keys[turn];
    }
    #[unroll]
    for (turn, place) in places.into_iter().enumerate() {
        match (values.as_ref(), board.values.as_mut(), to.values.as_mut()) {
            (Some(values), Some(staged), _) => staged[place] = values[turn],
            (Some(values), None, Some(to)) => {
                to.store_if(
                    board.shifts[digit_of(turn)].wrapping_add(place),
                    values[turn],
                    sources[turn] < end,
                );
            }
            _ => {}
        }
    }
    barrier();
    #[unroll]
    for turn in 0..tile.each {
        let at = turn * tile.local + local_id();
        let (key, exists) = (board.keys[at], start + at < end);
        let place = board.shifts[digit(pass, key)].wrapping_add(at as u32);
        to.keys.store_if(place, key, exists);
        if let (Some(staged), Some(to)) = (board.values.as_ref(), to.values.as_mut()) {
            to.store_if(place, staged[at], exists);
        }
    }
}
