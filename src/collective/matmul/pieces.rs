//! An `f32` product from `bf16` pieces, on warp-groups.
//!
//! A first kernel cuts each element into a high, a middle and a low piece, whose sum is exact. The main loop
//! adds the six largest of the nine products of pieces, the smallest first. Matrix units round their sums
//! towards zero, so after each stage's depth the sum moves to an ordinary `f32` one.
//!
//! The cutting also finds the operands' least and greatest exponents. If those allow anything to overflow
//! or underflow, a plain product runs instead, and the last kernel only finishes its sums. The device decides
//! that by itself, so both are always launched.

use super::epilogue::{Entry, Epilogue, Output, Writer};
use super::operand::{lines, members, packed_ld};
use super::plan::{Product, Routed};
use super::route::Route;
use super::tiling::{Arithmetic, Engine};
use super::warp_groups::Ring;
use super::{MainLoop, MatmulOptions, MatmulPlan, Schedule, Source, Streamed, Tile};
use super::{bulk_store, cost, partials, recent, schedule, tuning};
use crate::collective::reduce;
use crate::kernel::bulk::WarpGroupSums;
use crate::kernel::hint_groups_per_unit;
use crate::prelude::*;
use crate::{Aspect, Requirement, Result, Workspace};

const PIECES: usize = 3;
/// In a shallower product, plain `f32` has made too few roundings to be the less accurate.
const MIN_DEPTH: usize = 256;
/// The lowest bit of an element or of a product is a normal or exact number from this exponent on.
const LEAST_EXPONENT: i32 = -102;
/// No number with this exponent rounds to infinity.
const GREATEST_EXPONENT: i32 = 126;
const EXPONENT_BIAS: i32 = 127;
/// A work-item cuts so many elements of so many lines.
const RUN: usize = 4;
const LINES_PER_ITEM: usize = 4;
const GROUP: [usize; 3] = [64, 4, 1];

/// How a product is computed from pieces.
#[derive(Clone, Copy)]
pub(super) struct Method<'a> {
    product: Product<'a, f32>,
    route: Route,
    /// The route of the plain product that may take its place.
    plain: Route,
}

/// For each operand, the greatest biased exponent, and 255 less the least of those that are not zero's.
#[derive(Argument, Clone, Copy)]
struct Exponents<'a> {
    words: View<'a, u32>,
    /// The depth is at most two to this power.
    depth_bits: i32,
}

/// What the last kernel takes.
#[derive(Argument)]
pub(super) struct Pieces<'a> {
    /// Member `3 i + p` is piece `p` of member `i` of an `outer` x `depth` operand.
    operands: (Streamed<'a, bf16>, Streamed<'a, bf16>),
    pub schedule: Schedule,
    main_loop: MainLoop<bf16>,
    exponents: Exponents<'a>,
    plain_sums: Matrix<'a, f32>,
}

impl<'a> Method<'a> {
    /// The method, if the device can use it and it is faster than `plain_time`, or its engine is forced.
    pub fn choose(
        device: &Device,
        product: Product<'a, f32>,
        options: &MatmulOptions,
        plain_time: Option<f64>,
    ) -> Option<Self> {
        let (info, [m, n, k]) = (device.info(), product.extent());
        let (tiling, speed) = tuning::for_pieces(info)?;
        let tiles =
            schedule::tiles([m, n], [tiling.tile[0], tiling.tile[1]], None, product.triangle)?;
        let repack = product.operands.map(|operand| Some(operand.layout()));
        let route = Route { tiling, tiles, repack, shared: None, splits: 1, split_depth: k };
        let simplest = MatmulOptions { splits: Some(1), repack: Some(false), ..Default::default() };
        let (plain, _) = recent::route(device, product, &simplest).ok()?;
        let method = Self { product, route, plain };

        let needs = method.requirement();
        let has_room = |part| needs.part(part) as u64 <= info.max_allocation_bytes;
        let pays = |plain_time| {
            let planes = needs.part(1) + needs.part(2);
            k >= MIN_DEPTH
                && cost::time_from_pieces(info, &product, route, speed, planes) < plain_time
        };
        let can_run = info.has(Aspect::WarpGroupMatrix)
            && options.room.is_none()
            && (0..4).all(has_room)
            && method.planes_suit_bulk_copies();
        (can_run && plain_time.is_none_or(pays)).then_some(method)
    }

    fn planes_suit_bulk_copies(&self) -> bool {
        let sizes = self.product.extent().into_iter().chain([PIECES * self.product.batch]);
        let planes = self.product.operands.map(|operand| plane_len(&operand));
        sizes.chain(planes).all(|size| size < super::operand::BULK_LIMIT)
    }

    pub fn requirement(&self) -> Requirement {
        let [m, n, _] = self.product.extent();
        let planes = |side: usize| {
            let operand = &self.product.operands[side];
            Requirement::of::<bf16>(plane_len(operand).saturating_mul(PIECES * members(operand)))
        };
        let sums = [m, partials::pitch::<f32>(n)]
            .into_iter()
            .fold(self.product.batch, usize::saturating_mul);
        Requirement::of::<u32>(4).and(planes(0)).and(planes(1)).and(Requirement::of::<f32>(sums))
    }

    /// Enqueues all that comes before the last launch.
    pub fn prepare(&self, queue: &Queue, workspace: &mut Workspace<'a>) -> Result<Pieces<'a>> {
        let (device, [m, n, k], batch) =
            (queue.device(), self.product.extent(), self.product.batch);
        // SAFETY: it is filled at once.
        let mut words = unsafe { workspace.take::<u32>(4) };
        queue.fill(&mut words, 0)?;
        let mut cut = |side: usize| {
            let mut own = words.view_mut(2 * side..2 * side + 2)?;
            planes(queue, self.product.operands[side], &mut own, workspace).map(Streamed::new)
        };
        let operands = (cut(0)?, cut(1)?);
        let depth_bits = k.next_power_of_two().ilog2().cast_signed();
        let exponents = Exponents { words: words.into_view(), depth_bits };

        let pitch = partials::pitch::<f32>(n);
        // SAFETY: the last launch reads them only if the one below has written them.
        let mut sums = unsafe { workspace.take::<f32>(batch * m * pitch) };
        let each = MatrixMut::strided(&mut sums, m, n, Layout::RowMajor, pitch, batch, m * pitch)?;
        let mut plan = Routed::in_place(device, self.product, self.plain, each);
        // SAFETY: the kernel touches memory only through the plan, on the plan's own range.
        unsafe { plain_product(queue, plan.range(), &mut plan, &exponents)? };
        drop(plan);

        let main_loop = MainLoop::with(device, self.route.tiling, Arithmetic::of::<bf16>(false), 2);
        Ok(Pieces {
            operands,
            schedule: self.route.schedule(device.info(), &main_loop, &self.product),
            main_loop,
            exponents,
            plain_sums: Matrix::strided(
                sums.into_view(),
                m,
                n,
                Layout::RowMajor,
                pitch,
                batch,
                m * pitch,
            )?,
        })
    }
}

/// The elements of one piece of one member.
fn plane_len(operand: &Matrix<'_, f32>) -> usize {
    let [count, len] = lines(operand, operand.layout());
    packed_ld::<bf16>(len).saturating_mul(count)
}

/// Enqueues the cutting of an operand, and gives its pieces in its own layout.
fn planes<'a>(
    queue: &Queue,
    operand: Matrix<'_, f32>,
    exponents: &mut ViewMut<'_, u32>,
    workspace: &mut Workspace<'a>,
) -> Result<Matrix<'a, bf16>> {
    let is_row_major = operand.layout() == Layout::RowMajor;
    let from = if is_row_major { operand } else { operand.t() };
    let (count, len, members, plane) = (from.rows(), from.cols(), members(&from), plane_len(&from));
    // SAFETY: the launch below writes every element of the matrix that is described.
    let buffer = unsafe { workspace.take::<bf16>(PIECES * members * plane) };
    let (ld, padded) = (packed_ld::<bf16>(len), len.next_multiple_of(RUN));
    let mut to =
        MatrixMut::strided(buffer, count, padded, Layout::RowMajor, ld, PIECES * members, plane)?;
    let range = NdRange::new([padded / RUN, count.div_ceil(LINES_PER_ITEM), members], GROUP);
    cut_into_pieces(queue, range, &from, &mut to, exponents)?;
    Ok(if is_row_major { to.into() } else { to.t().into() })
}

/// `to` has rows of whole, aligned runs, which are filled up with zeros.
#[kernel]
fn cut_into_pieces(
    from: &GlobalMatrix<f32>,
    to: &mut GlobalMatrix<bf16>,
    exponents: &mut Global<u32>,
) {
    let [run, lines, member] = global_ids();
    let (from, col) = (from.member(member), (run * RUN).small());
    let element = |at: usize| {
        let (row, col) = (lines * LINES_PER_ITEM + at / RUN, col + at % RUN);
        from.load_or_zero(row, col, (row < from.rows()) & (col < from.cols()))
    };
    let elements: Vec<_> = (0..LINES_PER_ITEM * RUN).map(element).collect();
    #[unroll]
    for (line, elements) in elements.chunks(RUN).enumerate() {
        let (row, mut rest) = (lines * LINES_PER_ITEM + line, elements.to_vec());
        #[unroll]
        for piece in 0..PIECES {
            let pieces: Vec<_> = rest.iter().map(|rest| rest.cast::<bf16>()).collect();
            rest =
                rest.iter().zip(&pieces).map(|(&rest, piece)| rest - piece.cast::<f32>()).collect();
            let position = to.member(member * PIECES + piece).position(row, col);
            let inside = (row < to.rows()) & (col < to.cols());
            // SAFETY: it is one of the rows' own runs, which are aligned.
            unsafe { to.elements_mut().store_aligned(position, &pieces, inside) };
        }
    }

    let mut extremes = Val::<[u32; 2]>::zero();
    #[unroll]
    for element in elements {
        let exponent = element.abs().to_bits() >> 23u32;
        extremes[0] = extremes[0].max(exponent);
        extremes[1] =
            extremes[1].max(select::<u32>(element.to_bits() << 1u32 == 0, 0, 255 - exponent));
    }
    let extremes = reduce(extremes, |a, b| [a[0].max(b[0]), a[1].max(b[1])].into());
    if local_id() == 0 {
        exponents.atomic_max(0, extremes[0]);
        exponents.atomic_max(1, extremes[1]);
    }
}

/// Whether every piece and every product of pieces is exact, and no sum can overflow.
#[device]
fn are_harmless(exponents: &Traced<Exponents<'_>>) -> Val<bool> {
    let word = |at: usize| exponents.words[at] as i32;
    let greatest = [word(0) - EXPONENT_BIAS, word(2) - EXPONENT_BIAS];
    let least = [255 - word(1) - EXPONENT_BIAS, 255 - word(3) - EXPONENT_BIAS];
    let of_a_sum = greatest[0] + greatest[1] + 1 + exponents.depth_bits;
    (greatest[0].max(greatest[1]).max(of_a_sum) <= GREATEST_EXPONENT)
        & (least[0].min(least[1]).min(least[0] + least[1]) >= LEAST_EXPONENT)
}

#[kernel]
unsafe fn plain_product(
    plan: &mut Traced<MatmulPlan<'_, f32, f32>>,
    exponents: &Traced<Exponents<'_>>,
) {
    if are_harmless(exponents) {
        return;
    }
    // SAFETY: the whole launch reads the same exponents.
    unsafe { plan.finish(&|entry: Entry<f32, f32>| entry.sum) };
}

/// Adds the products at depth `done`. Each stage holds one piece of both operands.
fn add_stage(
    ring: &Ring<bf16>,
    sums: &mut Tile<f32>,
    pieces: &[[Source<'_, bf16>; 2]; PIECES],
    done: Val<usize>,
) {
    let mut partial = WarpGroupSums::unset(sums.entries.len());
    let middle = ring.fill(&pieces[1], done);
    ring.multiply(&mut partial, [middle, middle], &[], false);
    let mut add = |products: &[_]| {
        products.iter().for_each(|&stages| ring.multiply(&mut partial, stages, &[], true));
        partial.commit();
    };
    let high = ring.fill(&pieces[0], done);
    add(&[[high, middle], [middle, high]]);
    let low = ring.fill(&pieces[2], done);
    add(&[[high, low], [low, high]]);
    ring.release(middle, true);
    add(&[[high, high]]);
    ring.release(low, true);
    sums.add(partial.finish());
    ring.release(high, true);
}

#[device]
pub(super) fn multiply<S: Number, O: Number>(
    pieces: &Traced<Pieces<'_>>,
    output: &Traced<Output<'_, O>>,
    epilogue: &dyn Epilogue<S, O>,
) {
    let main_loop = &pieces.main_loop;
    let (ring, tiling) = (Ring::new(main_loop.setup), main_loop.setup.tiling);
    hint_groups_per_unit(tiling.groups_per_unit);
    for work in &pieces.schedule {
        let mut sums = Tile::<f32>::zeros(main_loop);
        if are_harmless(&pieces.exponents) {
            let planes = [0, 1, 2].map(|piece: usize| {
                [(&pieces.operands.0, work.row), (&pieces.operands.1, work.col)].map(
                    |(all, first)| {
                        let last = all.stored().map_or(Val::zero(), |stored| stored.batch - PIECES);
                        all.unchecked_member((work.member * PIECES).min(last) + piece)
                            .unchecked_at([first, Val::zero()])
                    },
                )
            });
            for done in (0..work.depth).step_by(tiling.tile[2]) {
                add_stage(&ring, &mut sums, &planes, done);
            }
        } else {
            sums =
                Tile::load(main_loop, &pieces.plain_sums.member(work.member), work.row, work.col);
        }
        let mut writer = Writer::of_tile(output, epilogue, work, main_loop.tile_shape());
        // SAFETY: the schedule has checked the launch, and the plan made it for this output.
        unsafe { writer.write_tile(Engine::WarpGroups, &sums.convert(), work) };
    }
    bulk_store::finish(output);
}
