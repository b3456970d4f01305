//! A step of Householder QR on a panel, with a single reduction.
//!
//! Let `x` be the column below its head. After its leading 1, the reflector's vector is a multiple of `x`. So the
//! products of `x` with every column can be summed along with its norm, before that multiple is known. Those with
//! the later columns update them, and those with the earlier ones are the couplings of a block reflector.

use crate::MatrixMut;
use crate::kernel::footprint::any_matrix;
use crate::kernel::*;
use crate::linalg::householder::{Reflector, real};
use crate::linalg::panel::{
    Launch, Method, Pace, Rows, Share, Shares, Tile, column, progress, take_steps,
};
use crate::linalg::scaling::{Scale, ScaledNorm, bias};
use crate::linalg::sums::{fold, team_sums};

#[derive(Argument)]
pub(super) struct Outputs<'a, T: Field> {
    /// A column for each member.
    pub tau: MatrixMut<'a, T>,
    /// A block reflector's vectors and couplings.
    pub block: Option<(MatrixMut<'a, T>, MatrixMut<'a, T>)>,
}

/// A share's tag is the scale of its rows of `x`. Its first value is the sum of the squares of `x / scale`, and
/// the others are `(x / scale / headroom)^H` times each column. Its head is the row of the diagonal.
#[derive(State)]
pub(super) struct Reflecting<T: Field> {
    head: Shared<T>,
    /// The first value and the first head.
    leading: Shared<T>,
    /// What each column loses for each 1 in the vector.
    weights: Shared<T>,
    width: Const<usize>,
    /// At least the norm of `x / scale`, so that a product overflows only if a column's norm does.
    headroom: Scale,
    tau: GlobalMatrix<T>,
    couplings: Option<GlobalMatrix<T>>,
}

impl<T: Field> Reflecting<T> {
    fn new(
        tile: Tile,
        rows: Val<usize>,
        tau: GlobalMatrix<T>,
        couplings: Option<GlobalMatrix<T>>,
    ) -> Self {
        // SAFETY: a step writes each of them before it reads it.
        let [head, leading, weights] =
            [tile.width, 2, tile.width].map(|len| unsafe { Shared::uninit(len) });
        let row_bits = (32u32 - rows.cast::<u32>().leading_zeros()).cast::<i32>();
        let headroom = Scale { exponent: row_bits / 2 + (bias::<T::Real>() + 2) };
        Self { head, leading, weights, width: Const(tile.width), headroom, tau, couplings }
    }

    pub fn measured(tile: Tile) -> Self {
        Self::new(tile, 0usize.trace(false), any_matrix(), None)
    }

    /// Records `tau`, and at each finished `place` the coupling of that column's vector with the new one.
    #[device]
    fn record(&mut self, step: Val<usize>, place: Val<usize>, tau: Val<T>, product: Val<T>) {
        let (is_first, width) = (group_id() == 0, *self.width);
        self.tau.store_if(step, 0usize, tau, is_first & (place == 0));
        if let Some(couplings) = self.couplings.as_mut() {
            let is_finished = (place < width) & (step + place >= width);
            let coupling = select::<T>(place == 0, tau, product.conj());
            couplings.store_if(
                column(step, place, width),
                step,
                coupling,
                is_first & (is_finished | (place == 0)),
            );
        }
    }
}

/// A sum that was under `scale` as it is under `larger`.
#[device]
fn rescaled<T: Field>(sum: Val<T>, [scale, larger]: [Scale; 2], is_squares: Val<bool>) -> Val<T> {
    let ratio = scale.over::<T::Real>(larger);
    sum.scale(ratio).scale(select::<T::Real>(is_squares, ratio, <T::Real>::lit(1.0)))
}

impl<T: Field> Method<T> for Reflecting<T> {
    #[device]
    fn propose(&mut self, rows: &Rows<T>, step: Val<usize>) -> Share<T> {
        let below = |(entries, number): (&Vec<Val<T>>, &Val<u32>)| {
            select::<T>(*number > step as u32, entries[0], Val::zero())
        };
        let x: Vec<_> = rows.entries.iter().zip(&rows.numbers).map(below).collect();
        let own = x.iter().map(|entry| Scale::of(*entry)).fold(Scale::smallest(), Scale::max);
        let scale = own.across_sub_groups();
        rows.write_row(step as u32, &mut self.head, [Val::zero(), Val::from(*self.width)]);

        let mut sums = vec![Val::<T>::zero(); *self.width];
        #[unroll]
        for (x, entries) in x.iter().zip(&rows.entries) {
            let x = scale.divide(*x);
            sums[0] += real::<T>(x.norm_sqr());
            let x = self.headroom.divide(x).conj();
            #[unroll]
            for place in 1..*self.width {
                sums[place] = x.mul_add(entries[place], sums[place]);
            }
        }
        let value = team_sums(sums, local_size());
        let head =
            self.head.load_or_zero(local_id(), (local_id() < *self.width) & (group_id() == 0));
        Share { tag: scale.exponent as u32, value, head }
    }

    #[device]
    fn merge(&mut self, shares: &Shares<'_, T>, _: Val<usize>) -> Share<T> {
        let (head, is_squares) = (shares.head(), local_id() % *self.width == 0);
        let (own, sum) = shares.fold((Scale::smallest(), Val::<T>::zero()), |kept, offer| {
            let offered = Scale { exponent: offer.tag as i32 };
            let larger = kept.0.max(offered);
            (
                larger,
                rescaled(kept.1, [kept.0, larger], is_squares)
                    + rescaled(offer.value, [offered, larger], is_squares),
            )
        });
        let scale = own.across_sub_groups();
        // SAFETY: each work-item writes its entry.
        let mut sums = unsafe { Shared::<T>::uninit(local_size()) };
        sums[local_id()] = rescaled(sum, [own, scale], is_squares);
        Share {
            tag: scale.exponent as u32,
            value: fold(&mut sums, local_size(), *self.width),
            head,
        }
    }

    #[device]
    fn eliminate(&mut self, rows: &mut Rows<T>, step: Val<usize>, share: &Share<T>) {
        let place = local_id();
        self.leading.store_if(0usize, share.value, place == 0);
        self.leading.store_if(1usize, share.head, place == 0);
        barrier();
        let scale = Scale { exponent: share.tag as i32 };
        let reflector = Reflector::<T>::new(
            self.leading[1],
            ScaledNorm { scale, squares: self.leading[0].real() },
        );
        let factor = reflector.factor.conj().scale(self.headroom.value::<T::Real>());
        let product = factor.mul_add(share.value, share.head);
        let is_later = (place > 0) & (step + place < *self.width);
        let weight = select::<T>(is_later, reflector.tau.conj() * product, Val::zero());
        self.weights.store_if(place, weight, place < *self.width);
        self.record(step, place, reflector.tau, product);
        barrier();

        let (weights, top) = (
            rows.read_row(
                &self.weights,
                [Val::zero(), Val::from(*self.width).saturating_sub(step)],
            ),
            step as u32,
        );
        #[unroll]
        for i in 0..rows.numbers.len() {
            let (number, entry) = (rows.numbers[i], rows.entries[i][0]);
            let by_row = |above: Val<T>, on: Val<T>| {
                select::<T>(
                    number > top,
                    reflector.entry(entry),
                    select::<T>(number == top, on, above),
                )
            };
            rows.turn(
                i,
                by_row(Val::zero(), T::lit(1.0)),
                &weights,
                by_row(entry, real::<T>(reflector.beta)),
            );
        }
    }
}

/// Factors a panel, or does a part of that.
///
/// # Safety
///
/// As for [`take_steps`]. The outputs have the panel's rows, steps and members.
#[kernel]
pub(super) unsafe fn qr_panel<T: Field>(
    a: &mut GlobalMatrix<T>,
    out: &mut Traced<Outputs<'_, T>>,
    launch: &mut Traced<Launch<'_, T>>,
) {
    let [_, member] = group_ids();
    let (mut a, steps) = (a.member(member), out.tau.rows());
    let [before, after] = progress(launch, steps);
    let mut rows = Rows::load(&a, *launch.tile, before, Val::zero());
    let couplings = out.block.as_ref().map(|block| block.1.member(member));
    let mut reflecting = Reflecting::new(*launch.tile, a.rows(), out.tau.member(member), couplings);
    // SAFETY: passed on to the caller.
    unsafe { take_steps(&mut reflecting, &mut rows, launch, steps) };
    if matches!(*launch.pace, Pace::Merging) {
        return;
    }
    rows.store(&mut a, [after, before], |entry, _, _| entry);
    if let Some(block) = out.block.as_ref() {
        let written_out = |entry: Val<T>, row: Val<usize>, col: Val<usize>| {
            select::<T>(row > col, entry, select::<T>(row == col, T::lit(1.0), Val::zero()))
        };
        if after == steps {
            rows.store(&mut block.0.member(member), [after, Val::zero()], written_out);
        }
    }
}
