//! The engine for matrix units: each sub-group sums a block of fragments.
//!
//! Shared memory holds several stages of each operand in the operand's own layout. They are filled
//! by asynchronous copies where the device and the alignment allow, and otherwise through registers.
//! (With a single stage, which lets a larger tile fit, the registers are the second.) A sub-group
//! loads the next step's fragments before it multiplies this step's. A complex product is four real
//! ones, on the real and imaginary parts as fragments of their own.

use super::epilogue::{Run, Writer};
use super::loader::{Loader, is_ragged};
use super::product::Tiled;
use super::schedule::Work;
use super::tiling::{Arithmetic, Image, Staging, Tiling};
use super::{MatmulScalar, vector_len};
use crate::MatrixShape;
use crate::ir::Role;
use crate::kernel::{Fragment, commit_copies, target, wait_for_copies};
use crate::prelude::*;

/// For each fragment of a block, its real part and, if it has one, its imaginary part.
type Block<T> = Vec<Vec<Fragment<T>>>;

fn block<T: MatmulScalar, P: Scalar>(count: usize, make: impl Fn() -> Fragment<P>) -> Block<P> {
    (0..count).map(|_| (0..1 + usize::from(T::CONJUGATES)).map(|_| make()).collect()).collect()
}

/// All that the engine keeps in shared memory.
pub(super) struct Arrays<T: MatmulScalar> {
    shape: MatrixShape,
    images: [Image; 2],
    stages: [Shared<T>; 2],
    /// Each sub-group's room for a row of accumulators.
    rows: Shared<T::Accumulator>,
    staging: Staging,
}

impl<T: MatmulScalar> Arrays<T> {
    /// `None` if the device has no matrix shape for the arithmetic.
    ///
    /// # Safety
    ///
    /// Nothing may be read from them before it is written.
    pub unsafe fn allocate(
        tiling: Tiling,
        arithmetic: Arithmetic,
        along_depth: [bool; 2],
    ) -> Option<Self> {
        let (info, depth) = (target(), tiling.tile[2]);
        let shape = arithmetic.shape(&info, depth)?;
        let images = [0, 1].map(|side| {
            Image::for_fragments(tiling.tile[side], depth, along_depth[side], size_of::<T>())
        });
        let staging = Staging::new(&info, &tiling, shape, size_of::<T::Accumulator>());
        // SAFETY: passed on to the caller.
        let (stages, rows) = unsafe {
            (
                images.map(|image| Shared::uninit(tiling.stages * image.len)),
                Shared::uninit(tiling.parts() * shape.m * staging.pitch),
            )
        };
        Some(Self { shape, images, stages, rows, staging })
    }
}

/// One operand's stages in shared memory, and a sub-group's fragments of two successive steps.
#[derive(State)]
struct Side<T: MatmulScalar> {
    stages: Shared<T>,
    steps: [Block<T::Part>; 2],
}

/// Where a sub-group's fragments of one operand lie in a stage.
#[derive(Clone, Copy)]
struct Placement {
    role: Role,
    image: Image,
    first: Val<usize>,
    /// The outer size and the depth of a fragment.
    extent: [usize; 2],
}

impl<T: MatmulScalar> Side<T> {
    fn new(
        stages: Shared<T>,
        tiling: Tiling,
        shape: MatrixShape,
        placement: Placement,
        side: usize,
    ) -> Self {
        let count = tiling.part[side] / placement.extent[0];
        Self {
            stages,
            steps: [(); 2]
                .map(|()| block::<T, _>(count, || Fragment::declare(shape, placement.role))),
        }
    }

    fn load(&mut self, placement: Placement, stage: Val<usize>, step: usize) {
        let Placement { role, image, first, extent } = placement;
        let [outer, depth] = image.strides;
        let strides = if role == Role::Left { [outer, depth] } else { [depth, outer] };
        for (number, parts) in self.steps[step % 2].iter_mut().enumerate() {
            let index = stage * image.len
                + first * outer
                + (number * extent[0] * outer + step * extent[1] * depth);
            for (part, fragment) in parts.iter_mut().enumerate() {
                fragment.load_part(&self.stages, index, strides, part);
            }
        }
    }
}

/// Completes both operands' tiles at depth `done`, which have arrived in tile `stage`.
#[device]
fn mend<T: MatmulScalar>(
    [from_a, from_b]: [&Loader<'_, T>; 2],
    a: &mut Side<T>,
    b: &mut Side<T>,
    [stage, done]: [Val<usize>; 2],
) {
    if is_ragged([from_a, from_b], done) {
        from_a.mend(&mut a.stages, stage, done, &|value| value);
        from_b.mend(&mut b.stages, stage, done, &|value| value);
    }
}

/// Adds the products of one step. `conjugated` tells it of the left and of the right.
fn add_products<P: Scalar, S: Scalar>(
    sums: &mut Block<S>,
    left: &Block<P>,
    right: &Block<P>,
    conjugated: [bool; 2],
) {
    let negate = |parts: &Vec<Fragment<P>>| parts.get(1).map(Fragment::negated);
    let minus_right: Vec<_> =
        right.iter().map(|b| conjugated[1].then(|| negate(b)).flatten()).collect();
    for (row, (sums, a)) in sums.chunks_mut(right.len()).zip(left).enumerate() {
        let minus_a = negate(a);
        for step in 0..right.len() {
            let col = if row % 2 == 0 { step } else { right.len() - 1 - step };
            let (sum, b) = (&mut sums[col], &right[col]);
            sum[0].add_product(&a[0], &b[0]);
            if let Some(minus_a) = &minus_a {
                let (a_im, minus_a_im) =
                    if conjugated[0] { (minus_a, &a[1]) } else { (&a[1], minus_a) };
                let b_im = minus_right[col].as_ref().unwrap_or(&b[1]);
                sum[1].add_product(&a[0], b_im);
                sum[0].add_product(minus_a_im, b_im);
                sum[1].add_product(a_im, &b[0]);
            }
        }
    }
}

/// Passes the accumulators through shared memory, from which each work-item takes runs of a row.
///
/// # Safety
///
/// The whole work-group must call it, with `first` the place of the sub-group's block.
unsafe fn write<T: MatmulScalar, O: Number>(
    writer: &mut Writer<'_, T::Accumulator, O>,
    sums: &Block<T::SumPart>,
    tiling: Tiling,
    shape: MatrixShape,
    (mut staging, Staging { cols, pitch }): (Shared<T::Accumulator>, Staging),
    first: Run,
) {
    let (lanes, per_row) = (sub_group::size(), tiling.part[1] / cols);
    let start = sub_group::id() * (shape.m * pitch);
    let len = writer.width((shape.m * cols / lanes).min(cols));
    let (across, width) = ((cols / len).min(lanes), len.min(vector_len::<T::Accumulator>()));
    let (lane_row, lane_col) = (sub_group::lane() / across, sub_group::lane() % across * len);
    for (number, neighbours) in sums.chunks(cols / shape.n).enumerate() {
        for (position, parts) in neighbours.iter().enumerate() {
            for (part, fragment) in parts.iter().enumerate() {
                fragment.store_part(&mut staging, start + position * shape.n, [pitch, 1], part);
            }
        }
        sub_group::barrier();
        let run = |skip: usize| {
            let (row, col) = (skip / cols, skip % cols);
            let index = start + lane_row * pitch + lane_col + (row * pitch + col);
            // SAFETY: the pitch is whole vectors, and a run starts at a multiple of its length.
            let load = |at: usize| unsafe { staging.load_aligned(index + at, width, true) };
            let values: Vec<_> = (0..len).step_by(width).flat_map(load).collect();
            let row = first.row + lane_row + (number / per_row * shape.m + row);
            let col = first.col + lane_col + (number % per_row * cols + col);
            (Run { row, col, ..first }, values)
        };
        writer.write(&(0..shape.m * cols).step_by(lanes * len).map(run).collect::<Vec<_>>());
        sub_group::barrier();
    }
}

/// # Safety
///
/// The operands, the writer and the launch must be those of one plan.
#[device]
pub(super) unsafe fn multiply<T: MatmulScalar, O: Number>(
    tiled: &Traced<Tiled<'_, T>>,
    writer: &mut Writer<'_, T::Accumulator, O>,
) {
    let (tiling, work, info) = (*tiled.tiling, Work::of_group(tiled), target());
    let operands = [&tiled.left, &tiled.right];
    let along_depth = operands.map(|operand| operand.form.along_depth);
    // SAFETY: each stage is filled before it is read, and a sub-group reads only the accumulators
    // that it has just stored.
    let arrays = unsafe { Arrays::<T>::allocate(tiling, *tiled.arithmetic, along_depth) };
    let Some(Arrays { shape, images, stages: [left, right], rows, staging }) = arrays else {
        return;
    };
    let narrowest = tiled.left.form.width.min(tiled.right.form.width);
    let asynchronous = tiling.is_asynchronous(&info, narrowest * size_of::<T>());
    let stages = if asynchronous { tiling.stages } else { tiling.stages.min(2) };
    let stage_depth = tiling.tile[2];
    let steps = stage_depth / shape.k;
    let across = tiling.tile[1] / tiling.part[1];
    let [at_a, at_b] = [0, 1].map(|side: usize| Placement {
        role: [Role::Left, Role::Right][side],
        image: images[side],
        first: [sub_group::id() / across, sub_group::id() % across][side] * tiling.part[side],
        extent: [[shape.m, shape.n][side], shape.k],
    });
    // SAFETY: the plan's tiles lie within its operands.
    let (from_a, from_b) = unsafe {
        (
            Loader::new(&tiled.left, work, 0, [tiling.tile[0], stage_depth], at_a.image),
            Loader::new(&tiled.right, work, 1, [tiling.tile[1], stage_depth], at_b.image),
        )
    };
    let mut a = Side::new(left, tiling, shape, at_a, 0);
    let mut b = Side::new(right, tiling, shape, at_b, 1);
    let per_row = tiling.part[1] / shape.n;
    let mut sums =
        block::<T, _>(tiling.part[0] / shape.m * per_row, || Fragment::accumulator(shape));

    // A stage is refilled as soon as the barrier has freed it. With stages to spare, its copies are
    // spread over the steps, so that they do not hold up the multiplies.
    let shares = if stages > 2 { steps - 1 } else { 1 };
    let pending = stages.saturating_sub(2) as u32;
    let fetch = |done: Val<usize>| [from_a.fetch(done), from_b.fetch(done)];
    let mut fetched = [Vec::new(), Vec::new()];
    if asynchronous {
        #[unroll]
        for stage in 0..stages {
            let (done, share) =
                (stage * stage_depth, [0, if stage < stages - 1 { 1 } else { shares }]);
            // SAFETY: the pieces are wide enough, and no stage is in use yet.
            unsafe {
                from_a.copy_async(&mut a.stages, stage.into(), done.into(), share);
                from_b.copy_async(&mut b.stages, stage.into(), done.into(), share);
            }
            if stage < stages - 1 {
                commit_copies();
            }
        }
    } else {
        let first = fetch(Val::zero());
        fetched = fetch(stage_depth.into());
        from_a.put(&mut a.stages, Val::zero(), &first[0]);
        from_b.put(&mut b.stages, Val::zero(), &first[1]);
    }
    wait_for_copies(pending);
    mend([&from_a, &from_b], &mut a, &mut b, [Val::zero(); 2]);
    barrier();
    let (mut reading, mut filling, mut ahead) =
        (0usize, stages - 1, (stages - 1).max(1) * stage_depth);
    a.load(at_a, reading, 0);
    b.load(at_b, reading, 0);

    for turn in 0..work.depth.div_ceil(stage_depth) {
        #[unroll]
        for step in 0..steps {
            let next = (step + 1) % steps;
            if next == 0 {
                if stages == 1 {
                    barrier();
                }
                if !asynchronous {
                    from_a.put(&mut a.stages, filling, &fetched[0]);
                    from_b.put(&mut b.stages, filling, &fetched[1]);
                }
                commit_copies();
                wait_for_copies(pending);
                (filling, ahead) = (reading, (ahead + stage_depth).small());
                reading = select::<usize>(reading == stages - 1, 0, reading + 1).small();
                mend([&from_a, &from_b], &mut a, &mut b, [reading, (turn + 1) * stage_depth]);
                barrier();
            }
            a.load(at_a, reading, next);
            b.load(at_b, reading, next);
            if asynchronous && next < shares {
                // SAFETY: the last load from this stage came before the last barrier.
                unsafe {
                    from_a.copy_async(&mut a.stages, filling, ahead, [next, shares]);
                    from_b.copy_async(&mut b.stages, filling, ahead, [next, shares]);
                }
            } else if !asynchronous && next == 0 {
                fetched = fetch(ahead);
            }
            let conjugated = operands.map(|operand| operand.form.conjugated);
            add_products(&mut sums, &a.steps[step % 2], &b.steps[step % 2], conjugated);
        }
    }
    commit_copies();
    wait_for_copies(0);

    let first = Run {
        member: work.output_member,
        row: work.origin[0] + at_a.first,
        col: work.origin[1] + at_b.first,
    };
    let writer = &mut writer.of_tile(work.origin, tiling);
    // SAFETY: every work-item gets here.
    unsafe { write::<T, O>(writer, &sums, tiling, shape, (rows, staging), first) };
}
