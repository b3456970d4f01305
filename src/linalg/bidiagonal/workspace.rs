//! The panel's terms, and what the two kernels of a step hand to each other.

use crate::kernel::*;
use crate::linalg::householder::{Reflector, real};
use crate::linalg::scaling::{Scale, ScaledNorm};

/// The most bytes of one sum's shares that a work-item loads before it waits for any.
const IN_FLIGHT_BYTES: usize = 136;
/// The fewest work-items that the terms are spread over, which bounds the number of slices.
const TERM_LANES: usize = 64;
/// A work-group's report starts with the scale and the squares of its norm.
const NORM_LEN: usize = 2;
/// A reflector is kept as its alpha, beta and tau.
const REFLECTOR_LEN: usize = 3;
/// Columns start at multiples of this many elements.
const ALIGNMENT: usize = 32;

/// Where one kernel leaves a row or a column for the next to make a reflector of.
///
/// Each work-group adds a report on its share of the line's tail: the norm, and the product with
/// each of the panel's terms, divided by the norm's scale.
#[derive(Clone, Copy, Debug, Default, Argument)]
pub(super) struct Handover {
    pub line: usize,
    reports: usize,
}

/// Where things are in one member's workspace.
#[derive(Clone, Copy, Debug, Default, Argument)]
pub(super) struct Map {
    /// The size of one member's workspace. It starts with `L`, column-major.
    pub len: usize,
    /// The leading dimension of `L` and of the partial products.
    pub ld: usize,
    /// The most terms, and the leading dimension of `R`.
    pub terms: usize,
    /// `R`, row-major.
    pub right: usize,
    /// Each sweeping work-group's share of `A r`, divided by its scale.
    pub products: usize,
    reflectors: usize,
    pub column: Handover,
    pub row: Handover,
}

impl Map {
    /// The map for a matrix, its panels' terms, and the most work-groups of each kernel. A size
    /// that overflows is `usize::MAX`.
    pub fn new(
        [rows, cols]: [usize; 2],
        terms: usize,
        sweep_groups: usize,
        finish_groups: usize,
    ) -> Self {
        let aligned = |len: usize| len.checked_next_multiple_of(ALIGNMENT).unwrap_or(usize::MAX);
        let ld = aligned(rows);
        let mut end = ld.saturating_mul(terms);
        let mut take = |count: usize, each: usize| {
            let start = end;
            end = aligned(start.saturating_add(count.saturating_mul(each)));
            start
        };
        Self {
            ld,
            terms,
            right: take(cols, terms),
            products: take(sweep_groups, ld),
            reflectors: take(terms, REFLECTOR_LEN),
            column: Handover {
                line: take(rows, 1),
                reports: take(finish_groups, NORM_LEN + terms),
            },
            row: Handover { line: take(cols, 1), reports: take(sweep_groups, NORM_LEN + terms) },
            len: end,
        }
    }
}

/// The reports of one kernel, as the next one finds them.
#[derive(Clone, Copy)]
pub(super) struct Reports {
    start: Val<usize>,
    step: Val<usize>,
    count: Val<usize>,
}

/// Positions in the workspace of the member that a work-group belongs to.
#[derive(Clone, Copy)]
pub(super) struct Places<'a> {
    map: &'a Traced<Map>,
    start: Val<usize>,
}

impl<'a> Places<'a> {
    pub fn new(map: &'a Traced<Map>, member: Val<usize>) -> Self {
        Self { map, start: member * map.len }
    }

    pub fn left(self, row: Val<usize>, term: Val<usize>) -> Val<usize> {
        self.start + term * self.map.ld + row
    }

    pub fn right(self, col: Val<usize>, term: Val<usize>) -> Val<usize> {
        self.start + self.map.right + col * self.map.terms + term
    }

    pub fn product(self, row: Val<usize>, group: Val<usize>) -> Val<usize> {
        self.start + self.map.products + group * self.map.ld + row
    }

    pub fn column(self, row: Val<usize>) -> Val<usize> {
        self.start + self.map.column.line + row
    }

    pub fn row(self, col: Val<usize>) -> Val<usize> {
        self.start + self.map.row.line + col
    }

    pub fn column_reports(self, count: Val<usize>) -> Reports {
        Reports {
            start: self.start + self.map.column.reports,
            step: self.map.terms + NORM_LEN,
            count,
        }
    }

    pub fn row_reports(self, count: Val<usize>) -> Reports {
        Reports { start: self.start + self.map.row.reports, step: self.map.terms + NORM_LEN, count }
    }

    /// Where the alpha, beta and tau of a term's reflector are.
    pub fn reflector(self, term: Val<usize>) -> [Val<usize>; REFLECTOR_LEN] {
        std::array::from_fn(|i| self.start + self.map.reflectors + term * REFLECTOR_LEN + i)
    }

    /// Keeps a reflector's scalars until the panel is exported.
    #[device]
    pub fn keep<T: Field>(self, work: &mut Global<T>, term: Val<usize>, reflector: &Reflector<T>) {
        let [alpha, beta, tau] = self.reflector(term);
        if global_id() == 0 {
            work[alpha] = reflector.alpha;
            work[beta] = real::<T>(reflector.beta);
            work[tau] = reflector.tau;
        }
    }
}

impl Reports {
    fn at(self, group: Val<usize>) -> Val<usize> {
        self.start + group * self.step
    }

    /// Where this work-group reports its product with a term.
    pub fn own_term(self, term: Val<usize>) -> Val<usize> {
        self.at(group_id()) + NORM_LEN + term
    }

    /// Reports this work-group's norm.
    #[device]
    pub fn store_norm<T: Field>(self, work: &mut Global<T>, norm: ScaledNorm<T::Real>) {
        if local_id() == 0 {
            work[self.at(group_id())] = real::<T>(norm.scale.value());
            work[self.at(group_id()) + 1] = real::<T>(norm.squares);
        }
    }

    /// The norm of the line's whole tail.
    #[device]
    pub fn norm<T: Field>(self, work: &Global<T>) -> ScaledNorm<T::Real> {
        let report = |group: Val<usize>| {
            let [scale, squares] = [0, 1]
                .map(|i: usize| work.load_or_zero(self.at(group) + i, group < self.count).real());
            ScaledNorm { scale: Scale::of(scale), squares }
        };
        let mut norm = report(local_id());
        for first in (local_size()..self.count).step_by(local_size()) {
            norm = norm.join(report(first + local_id()));
        }
        norm.across_group()
    }

    /// Starts to load the shares of work-groups `slice`, `slice + slices` and so on in one sum.
    /// Group 0's is at `start`, and the next `step` further. There are `usual` slices, or fewer.
    #[device]
    pub fn shares<T: Field>(
        self,
        work: &Global<T>,
        [start, step]: [Val<usize>; 2],
        wanted: Val<bool>,
        [slice, slices]: [Val<usize>; 2],
        usual: usize,
    ) -> Shares<T> {
        let in_flight = target()
            .compute_units
            .unwrap_or(1)
            .div_ceil(usual)
            .clamp(1, IN_FLIGHT_BYTES / size_of::<T>());
        let shares =
            Shares { reports: self, start, step, wanted, slice, slices, early: Vec::new() };
        Shares {
            early: (0..in_flight).map(|i| shares.load(work, slice + i * slices)).collect(),
            ..shares
        }
    }

    /// Starts to load the shares in the products of the line's tail with the first `terms` terms.
    #[device]
    pub fn term_shares<T: Field>(self, work: &Global<T>, terms: Val<usize>) -> TermShares<T> {
        let fewest = TERM_LANES.min(local_size());
        let shift = 32 - (terms.max(fewest) as u32 - 1).leading_zeros();
        // There are fewer terms than work-items. Saying so keeps what follows in 32 bits.
        let shift = shift.min(local_size().next_power_of_two().ilog2());
        let (lanes, slices) = (1usize << shift, local_size() >> shift);
        let (term, slice) = (local_id() & (lanes - 1), local_id() >> shift);
        let place = [self.start + NORM_LEN + term, self.step];
        let shares = self.shares(work, place, term < terms, [slice, slices], local_size() / fewest);
        TermShares { shares, lanes }
    }
}

/// A work-item's part in adding up the shares that the work-groups of the last launch have in a sum.
///
/// The first shares are loaded before their common scale is known, so that both waits overlap.
pub(super) struct Shares<T: Field> {
    reports: Reports,
    start: Val<usize>,
    step: Val<usize>,
    wanted: Val<bool>,
    slice: Val<usize>,
    slices: Val<usize>,
    early: Vec<Val<T>>,
}

impl<T: Field> Shares<T> {
    #[device]
    fn load(&self, work: &Global<T>, group: Val<usize>) -> Val<T> {
        work.load_or_zero(
            self.start + group * self.step,
            self.wanted & (group < self.reports.count),
        )
    }

    /// The sum of this slice's shares, divided by `scale` rather than by their own.
    #[device]
    pub fn sum(&self, work: &Global<T>, scale: Scale) -> Val<T> {
        let weighted = |share: Val<T>, group: Val<usize>| {
            let own_scale =
                work.load_or_zero(self.reports.at(group), group < self.reports.count).real();
            share.scale(own_scale * scale.recip::<T::Real>())
        };
        let groups = |first: Val<usize>, count: usize| {
            (0..count).map(move |i| first + self.slice + i * self.slices)
        };
        let early = self.early.iter().zip(groups(Val::zero(), self.early.len()));
        let mut sum = early.map(|(&share, group)| weighted(share, group)).sum::<Val<T>>();
        let batch = self.early.len().min(4);
        for first in
            (self.early.len() * self.slices..self.reports.count).step_by(batch * self.slices)
        {
            sum += groups(first, batch)
                .map(|group| weighted(self.load(work, group), group))
                .sum::<Val<T>>();
        }
        sum
    }
}

/// The shares in the products with the terms, spread over a work-group.
pub(super) struct TermShares<T: Field> {
    shares: Shares<T>,
    /// The work-items of a slice: a power of two that covers the terms.
    lanes: Val<usize>,
}

impl<T: Field> TermShares<T> {
    /// Gives work-item `term` the product of that term with the line's whole tail, divided by
    /// `scale`, and the others zero.
    #[device]
    pub fn sum(&self, work: &Global<T>, scale: Scale) -> Val<T> {
        // SAFETY: all of it is written before the barrier.
        let mut partial = unsafe { Shared::<T>::uninit(local_size()) };
        partial[local_id()] = self.shares.sum(work, scale);
        barrier();
        let places =
            (0..local_size().div_ceil(TERM_LANES)).map(|slice| local_id() + slice * self.lanes);
        places
            .map(|place| {
                partial.load_or_zero(place, (local_id() < self.lanes) & (place < local_size()))
            })
            .sum()
    }
}
