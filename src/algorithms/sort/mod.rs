//! A stable radix sort, a byte at a time from the least significant.
//!
//! The keys are cut into shares. A pass counts each share's digits, sums those counts across the shares, and then
//! moves each share's keys to their places in a second array. No work-group waits for another.

mod runs;
mod tiles;

use tiles::Tile;

use super::Shares;
use super::key::{Bits, Key, Kind, bits_of};
use crate::linalg::{Tuning, require};
use crate::prelude::*;
use crate::{Error, Event, Requirement, Result};

/// The values of a digit.
const RADIX: usize = 256;

/// Which way to sort. Equal keys keep their order either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// The least first, and NaNs last.
    Ascending,
    /// NaNs first, and then the largest.
    Descending,
}

/// Sorts up to 2^32 - 1 keys in place.
///
/// ```
/// use compat::algorithms::{self, Direction};
///
/// let queue = compat::get_default_queue()?;
/// let mut keys = queue.upload(&[2.5f32, -1.0, 7.0, 0.0])?;
/// algorithms::sort(&queue, Direction::Ascending, &mut keys)?;
/// assert_eq!(keys.to_vec()?, [-1.0, 0.0, 2.5, 7.0]);
/// # Ok::<(), compat::Error>(())
/// ```
pub fn sort<K: Key>(
    queue: &Queue,
    direction: Direction,
    keys: &mut impl AsViewMut<K>,
) -> Result<Event> {
    let keys = ViewMut::new(bits_of(keys.as_view_mut().into_view()));
    run::<_, u32>(queue, K::KIND, direction, keys, None)
}

/// As [`sort`], and moves each value with its key. With the values `0, 1, 2, ..` it gives the permutation that sorts.
///
/// ```
/// use compat::algorithms::{self, Direction};
///
/// let queue = compat::get_default_queue()?;
/// let (mut scores, mut places) = (queue.upload(&[3, 9, 3, 5])?, queue.upload(&[0u32, 1, 2, 3])?);
/// algorithms::sort_by_key(&queue, Direction::Descending, &mut scores, &mut places)?;
/// assert_eq!(places.to_vec()?, [1, 3, 0, 2]);
/// # Ok::<(), compat::Error>(())
/// ```
pub fn sort_by_key<K: Key, V: Value>(
    queue: &Queue,
    direction: Direction,
    keys: &mut impl AsViewMut<K>,
    values: &mut impl AsViewMut<V>,
) -> Result<Event> {
    let keys = ViewMut::new(bits_of(keys.as_view_mut().into_view()));
    require(queue, "the vector of values", values.as_view(), keys.len())?;
    let values = (size_of::<V>() > 0).then(|| values.as_view_mut());
    run(queue, K::KIND, direction, keys, values)
}

/// The workspace of [`sort_by_key`] for `len` keys: a little more than a copy of them and of their values. For [`sort`],
/// `V` is `[u8; 0]`.
pub fn sort_workspace_bytes<K: Key, V: Value>(device: &Device, len: usize) -> usize {
    Plan::new::<K::Bits, V>(device, len, size_of::<V>() > 0).map_or(0, |plan| plan.needs.bytes())
}

/// The digit that one pass sorts by.
#[derive(Argument)]
struct Pass {
    kind: Const<Kind>,
    /// Where the digit starts in the 64 bits of a key's rank.
    shift: u32,
    /// All of a digit's bits, for a descending sort.
    flip: u32,
    /// The keys of a share, and the number of shares.
    share: usize,
    shares: usize,
}

#[device]
fn digit<B: Bits>(pass: &Traced<Pass>, key: Val<B>) -> Val<u32> {
    let [high, low] = pass.kind.rank(key);
    let word = if size_of::<B>() > 4 { select::<u32>(pass.shift < 32, low, high) } else { high };
    ((word >> (pass.shift % 32)) % RADIX as u32) ^ pass.flip
}

/// The user's arrays, or their twins in the workspace.
#[derive(Argument)]
struct Side<'a, B: Bits, V: Value> {
    keys: ViewMut<'a, B>,
    values: Option<ViewMut<'a, V>>,
}

/// How many keys have each digit.
#[derive(Argument)]
struct Counts<'a> {
    /// In all.
    totals: ViewMut<'a, u32>,
    /// A row for each digit, with an entry for each share: in that share, and once summed, in the earlier ones.
    of_shares: ViewMut<'a, u32>,
    /// A row for each tile, with an entry for each digit: in the earlier tiles of its share. On a CPU
    /// it is a work-item's counters.
    of_tiles: ViewMut<'a, u32>,
}

struct Plan {
    /// A work-group's tile, on a GPU. On a CPU each work-item takes a share by itself.
    tile: Option<Tile>,
    shares: Shares,
    tiles: usize,
    needs: Requirement,
}

impl Plan {
    fn new<B: Bits, V: Value>(device: &Device, len: usize, has_values: bool) -> Result<Self> {
        if u32::try_from(len).is_err() {
            return Err(Error::InvalidSize(format!(
                "a sort takes fewer than 2^32 keys, and was given {len}"
            )));
        }
        let Tuning { groups, max_turns, is_cpu, .. } = Tuning::of(device, |()| ());
        let tile = if is_cpu { None } else { Tile::choose::<B, V>(device, has_values) };
        let shares = match tile {
            Some(tile) => Shares::new(len, tile.len(), groups, max_turns / tile.each),
            None => Shares::new(
                len,
                runs::MIN_LEN,
                groups * runs::GROUP_SIZE,
                max_turns / runs::MIN_LEN,
            ),
        };
        let tiles = tile.map_or(shares.count, |tile| len.div_ceil(tile.len()));
        let needs = Requirement::of::<V>(if has_values { len } else { 0 })
            .and(Requirement::of::<B>(len))
            .and(Requirement::of::<u32>(RADIX * (1 + shares.count + tiles)));
        Ok(Self { tile, shares, tiles, needs })
    }

    /// Moves the keys and values from one side to the other, in the order of one digit.
    fn pass<B: Bits, V: Value>(
        &self,
        queue: &Queue,
        pass: &Pass,
        counts: &mut Counts<'_>,
        from: &Side<'_, B, V>,
        to: &mut Side<'_, B, V>,
    ) -> Result<Event> {
        // SAFETY: the shares and the tiles cover the keys, both sides are as long, and the counts are of these keys.
        unsafe {
            if let Some(tile) = self.tile {
                let [shares, digits, tiles] = [self.shares.count, RADIX, self.tiles]
                    .map(|it| NdRange::groups(it, tile.local));
                tiles::count_digits(queue, shares, tile, pass, &from.keys, counts)?;
                tiles::sum_counts(queue, digits, &mut counts.of_shares, &mut counts.totals)?;
                tiles::scatter_keys(queue, tiles, tile, pass, counts, from, to)
            } else {
                let shares = NdRange::new(
                    self.shares.count,
                    runs::GROUP_SIZE.min(queue.device().info().max_work_group_size),
                );
                runs::count_digits(queue, shares, pass, &from.keys, counts)?;
                runs::sum_counts(queue, RADIX, &mut counts.of_shares, &mut counts.totals)?;
                runs::scatter_keys(queue, shares, pass, counts, from, to)
            }
        }
    }
}

fn run<B: Bits, V: Value>(
    queue: &Queue,
    kind: Kind,
    direction: Direction,
    keys: ViewMut<'_, B>,
    values: Option<ViewMut<'_, V>>,
) -> Result<Event> {
    let (len, values_len) = (keys.len(), values.as_ref().map_or(0, ViewMut::len));
    queue.check_owns(keys.region())?;
    if len < 2 {
        return queue.sequence(|_| Ok(()));
    }
    let plan = Plan::new::<B, V>(queue.device(), len, values.is_some())?;
    let (shares, flip) =
        (plan.shares, if direction == Direction::Descending { RADIX as u32 - 1 } else { 0 });
    queue.routine(&plan.needs, |queue, mut workspace| {
        let (mut workspace, mut from) = (workspace.reborrow(), Side { keys, values });
        // SAFETY: a pass writes every count before it reads one, and every place of the side that it moves to.
        let (mut to, counts) = unsafe {
            let twins = Side { values: workspace.take_any(values_len), keys: workspace.take(len) };
            (twins, workspace.take(RADIX * (1 + shares.count + plan.tiles)))
        };
        let (totals, counts) = counts.into_split_at(RADIX)?;
        let (of_shares, of_tiles) = counts.into_split_at(RADIX * shares.count)?;
        let mut counts = Counts { totals, of_shares, of_tiles };
        for shift in (64 - 8 * size_of::<B>() as u32..64).step_by(8) {
            let pass =
                Pass { kind: Const(kind), shift, flip, share: shares.len, shares: shares.count };
            plan.pass(queue, &pass, &mut counts, &from, &mut to)?;
            (from, to) = (to, from);
        }
        if size_of::<B>() == 1 {
            queue.copy(&from.keys, &mut to.keys)?;
            from.values
                .zip(to.values)
                .map(|(from, mut to)| queue.copy(&from, &mut to))
                .transpose()?;
        }
        Ok(())
    })
}
