//! A step of LU on a panel. No row leaves its registers: a swap only exchanges two rows' numbers.

use crate::kernel::footprint::any_matrix;
use crate::kernel::*;
use crate::linalg::panel::{Launch, Method, Pace, Rows, Share, Shares, Tile, progress, take_steps};
use crate::linalg::scaling::Scale;
use crate::{MatrixMut, collective};

/// A row that could be the pivot's. As in LAPACK, the greatest `|re| + |im|` wins, and of equals the first.
#[derive(Clone, Copy, State)]
struct Candidate<R: Float> {
    /// The bits of that size, in whose order a NaN is greatest.
    size: Val<R::Bits>,
    /// The complement of its number; zero for no row.
    tag: Val<u32>,
}

impl<R: Float> Candidate<R> {
    fn none() -> Self {
        Self { size: Val::zero(), tag: Val::zero() }
    }

    fn new<T: Field<Real = R>>(entry: Val<T>, tag: Val<u32>) -> Self {
        let size =
            if T::IS_COMPLEX { entry.real().abs() + entry.imag().abs() } else { entry.real() };
        Self { size: size.abs().to_bits(), tag }
    }

    #[device]
    fn beats(self, other: Self) -> Val<bool> {
        (self.size > other.size) | ((self.size == other.size) & (self.tag > other.tag))
    }

    fn or(self, other: Self, takes_other: Val<bool>) -> Self {
        Self {
            size: select(takes_other, other.size, self.size),
            tag: select(takes_other, other.tag, self.tag),
        }
    }

    fn better(self, other: Self) -> Self {
        self.or(other, other.beats(self))
    }

    /// The best among the work-items whose lanes differ in these bits.
    fn among_lanes(self, bits: std::ops::Range<u32>) -> Self {
        bits.map(|bit| 1usize << bit).fold(self, |own, mask| {
            own.better(Self {
                size: sub_group::shuffle_xor(own.size, mask),
                tag: sub_group::shuffle_xor(own.tag, mask),
            })
        })
    }

    /// The work-group's best, if each `alike` neighbours have the same. A barrier must come before the same call is
    /// reached again.
    #[device]
    fn across_group(self, alike: usize) -> Self {
        let (lanes, count) = (sub_group::size(), local_size() / sub_group::size());
        if lanes == 1 {
            let pack = |it: Self| Val::<[R::Bits; 2]>::from([it.size, it.tag.cast()]);
            let unpack = |it: Val<[R::Bits; 2]>| Self { size: it[0], tag: it[1].cast() };
            return unpack(collective::reduce(pack(self), |a, b| {
                pack(unpack(a).better(unpack(b)))
            }));
        }
        let best = self.among_lanes(alike.ilog2()..lanes.ilog2());
        if count == 1 {
            return best;
        }
        // SAFETY: each sub-group writes its entries before the barrier.
        let (mut sizes, mut tags) =
            unsafe { (Shared::<R::Bits>::uninit(count), Shared::<u32>::uninit(count)) };
        sizes.store_if(sub_group::id(), best.size, sub_group::lane() == 0);
        tags.store_if(sub_group::id(), best.tag, sub_group::lane() == 0);
        barrier();
        let places = (0..count).step_by(lanes).map(|first| (sub_group::lane() + first) % count);
        let own = places.map(|at| Self { size: sizes[at], tag: tags[at] }).reduce(Self::better);
        own.unwrap_or(best).among_lanes(0..count.min(lanes).ilog2())
    }
}

/// Where a panel's steps are recorded. Both matrices have a column for each member.
#[derive(Argument)]
pub(super) struct Outputs<'a> {
    pub pivots: MatrixMut<'a, i32>,
    pub info: MatrixMut<'a, i32>,
    /// The panel's first row and column in the whole matrix.
    pub first: usize,
}

#[derive(State)]
pub(super) struct Pivoting<T: Field> {
    /// The pivot's row. Steps take turns at two, which spares a barrier.
    pivot_rows: Shared<T>,
    width: Const<usize>,
    rows: Val<usize>,
    pivots: GlobalMatrix<i32>,
    info: GlobalMatrix<i32>,
    first: Val<usize>,
}

impl<T: Field> Pivoting<T> {
    fn new(tile: Tile, rows: Val<usize>, out: &Traced<Outputs<'_>>) -> Self {
        // SAFETY: a row is read only if a work-item has written it.
        let pivot_rows = unsafe { Shared::uninit(2 * tile.width) };
        let (pivots, info) = (out.pivots.selected(), out.info.selected());
        Self { pivot_rows, width: Const(tile.width), rows, pivots, info, first: out.first }
    }

    pub fn measured(tile: Tile) -> Self {
        let out =
            Traced::<Outputs<'_>> { pivots: any_matrix(), info: any_matrix(), first: Val::zero() };
        Self::new(tile, 0usize.trace(false), &out)
    }

    fn start(&self, step: Val<usize>) -> Val<usize> {
        step % 2 * *self.width
    }

    /// The places of a row that are not finished.
    fn live(&self, step: Val<usize>) -> Val<usize> {
        Val::from(*self.width).saturating_sub(step)
    }

    /// The share of a winner whose row is being written.
    #[device]
    fn share(&self, tag: Val<u32>, step: Val<usize>) -> Share<T> {
        barrier();
        let value = self.pivot_rows.load_or_zero(
            self.start(step) + local_id(),
            (local_id() < self.live(step)) & (tag != 0),
        );
        Share { tag, value, head: Val::zero() }
    }

    #[device]
    fn record(&mut self, step: Val<usize>, row: Val<u32>, is_zero: Val<bool>) {
        let [group, member] = group_ids();
        if group == 0 && local_id() == 0 {
            self.pivots[(step, member)] = (self.first as u32 + row + 1) as i32;
            if is_zero && self.info[(0usize, member)] == 0 {
                self.info[(0usize, member)] = (self.first + step + 1) as i32;
            }
        }
    }
}

impl<T: Field> Method<T> for Pivoting<T> {
    #[device]
    fn propose(&mut self, rows: &Rows<T>, step: Val<usize>) -> Share<T> {
        let candidate = |(entries, number): (&Vec<Val<T>>, &Val<u32>)| {
            let is_open = (*number >= step as u32) & (*number < self.rows as u32);
            Candidate::none().or(Candidate::new(entries[0], !*number), is_open)
        };
        let own = rows.entries.iter().zip(&rows.numbers).map(candidate).reduce(Candidate::better);
        let best = own.unwrap_or_else(Candidate::none).across_group(1);
        let live_part = [self.start(step), self.live(step)];
        rows.write_row(!best.tag, &mut self.pivot_rows, live_part);
        self.share(best.tag, step)
    }

    #[device]
    fn merge(&mut self, shares: &Shares<'_, T>, step: Val<usize>) -> Share<T> {
        let (own, value) = shares.fold((Candidate::none(), Val::<T>::zero()), |kept, offer| {
            let offered = Candidate::new(offer.first, offer.tag);
            (kept.0.better(offered), select(offered.beats(kept.0), offer.value, kept.1))
        });
        let (best, at) =
            (own.across_group(*self.width), self.start(step) + local_id() % *self.width);
        self.pivot_rows.store_if(at, value, own.tag == best.tag);
        self.share(best.tag, step)
    }

    #[device]
    fn eliminate(&mut self, rows: &mut Rows<T>, step: Val<usize>, share: &Share<T>) {
        let (start, place, width) = (self.start(step), local_id(), *self.width);
        let is_finished = (place < width) & (step + place >= width);
        self.pivot_rows.store_if(start + place, Val::zero(), is_finished);
        barrier();
        let (pivot_row, chosen, top) =
            (rows.read_row(&self.pivot_rows, [start, self.live(step)]), !share.tag, step as u32);
        let is_zero = pivot_row[0] == Val::zero();
        let pivot = select::<T>(is_zero, T::lit(1.0), pivot_row[0]);
        // Not every device divides well by numbers near the ends of the range.
        let scale = Scale::of(pivot);
        #[unroll]
        for i in 0..rows.numbers.len() {
            let (old, entry) = (rows.numbers[i], rows.entries[i][0]);
            let number = select::<u32>(old == chosen, top, select::<u32>(old == top, chosen, old));
            let multiplier = scale.divide(entry) / scale.divide(pivot);
            rows.numbers[i] = number;
            rows.turn(
                i,
                select(number > top, multiplier, Val::zero()),
                &pivot_row,
                select(number > top, multiplier, entry),
            );
        }
        self.record(step, chosen, is_zero);
    }
}

/// Factors a panel that is no wider than it is tall, or does a part of that.
///
/// Between steps, another work-group may still be loading any row. So a stepwise launch stores each row where it
/// was, keeps its number in `numbers`, and leaves the swaps to the caller.
///
/// # Safety
///
/// As for [`take_steps`]. The outputs have the panel's steps and members, and a stepwise launch has `numbers`.
#[kernel]
pub(super) unsafe fn lu_panel<T: Field>(
    a: &mut GlobalMatrix<T>,
    out: &mut Traced<Outputs<'_>>,
    numbers: &mut Traced<Option<MatrixMut<'_, u32>>>,
    launch: &mut Traced<Launch<'_, T>>,
) {
    let [_, member] = group_ids();
    let mut a = a.member(member);
    let [before, after] = progress(launch, a.cols());
    let mut rows = Rows::load(&a, *launch.tile, before, before);
    let places = rows.numbers.clone();
    if let Some(numbers) = numbers.as_ref() {
        #[unroll]
        for number in rows.numbers.iter_mut() {
            let is_kept = (launch.step > 0) & ((*number as usize) < a.rows());
            *number = select(is_kept, numbers.load_or_zero(*number, member, is_kept), *number);
        }
    }

    let mut pivoting = Pivoting::new(*launch.tile, a.rows(), out);
    // SAFETY: passed on to the caller.
    unsafe { take_steps(&mut pivoting, &mut rows, launch, a.cols()) };

    if let Some(numbers) = numbers.as_mut() {
        #[unroll]
        for (place, number) in
            places.iter().zip(std::mem::replace(&mut rows.numbers, places.clone()))
        {
            numbers.store_if(*place, member, number, (*place as usize) < a.rows());
        }
    }
    if !matches!(*launch.pace, Pace::Merging) {
        global_barrier();
        rows.store(&mut a, [after, before], |entry, _, _| entry);
    }
}
