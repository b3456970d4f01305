//! The engine for matrix units: each sub-group sums a block of fragments.
//!
//! Shared memory holds several stages of each operand in the operand's own layout. They are filled
//! by asynchronous copies where the device and the alignment allow, and otherwise through registers.
//! (With a single stage, which lets a larger tile fit, the registers are the second.) A sub-group
//! loads the next step's fragments before it multiplies this step's. A complex product is four real
//! ones, on the real and imaginary parts as fragments of their own.

use super::distribution::{Digit, Distribution};
use super::loader::{Loader, is_ragged, loops};
use super::main_loop::Setup;
use super::tiling::{Arithmetic, Image, Staging, Tiling};
use super::{MatmulScalar, Source, Tile, vector_len};
use crate::ir::Role;
use crate::kernel::{Fragment, commit_copies, scratch, target, wait_for_copies};
use crate::prelude::*;
use crate::{DeviceInfo, MatrixShape};

/// For each fragment of a block, its real part and, if it has one, its imaginary part.
type Block<T> = Vec<Vec<Fragment<T>>>;

fn block<T: MatmulScalar, P: Scalar>(count: usize, make: impl Fn() -> Fragment<P>) -> Block<P> {
    (0..count).map(|_| (0..1 + usize::from(T::CONJUGATES)).map(|_| make()).collect()).collect()
}

fn shape_and_staging<T: MatmulScalar>(
    info: &DeviceInfo,
    tiling: Tiling,
    arithmetic: Arithmetic,
) -> (MatrixShape, Staging) {
    let shape = arithmetic.shape(info, tiling.tile[2]).expect("the tiling suits the device");
    (shape, Staging::new(info, &tiling, shape, size_of::<T::Accumulator>()))
}

/// The entries of a fragment have no known places, so a tile's are those that [`unpack`] gives out: each
/// sub-group's lanes take runs along the rows of its part.
pub(super) fn distribution<T: MatmulScalar>(setup: Setup) -> Distribution {
    let (tiling @ Tiling { tile, part, .. }, lanes) = (setup.tiling, sub_group::size());
    let (shape, Staging { cols, .. }) = shape_and_staging::<T>(&target(), tiling, setup.arithmetic);
    let run_len = setup.run_len.min(shape.m * cols / lanes).min(cols);
    let across = (cols / run_len).min(lanes);
    let digits = vec![
        Digit::across(across, run_len),
        Digit::down(lanes / across, 1),
        Digit::across(tile[1] / part[1], part[1]),
        Digit::down(tile[0] / part[0], part[0]),
    ];
    let start = |entry: usize| {
        let (block, within) = (entry / (shape.m * cols), entry % (shape.m * cols));
        let per_row = part[1] / cols;
        [block / per_row * shape.m + within / cols, block % per_row * cols + within % cols]
    };
    let runs = (0..part[0] * part[1]).step_by(lanes * run_len).map(start).collect();
    Distribution { shape: [tile[0], tile[1]], digits, runs, run_len }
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
    /// # Safety
    ///
    /// Nothing may be read from them before it is written.
    pub unsafe fn allocate(tiling: Tiling, arithmetic: Arithmetic, along_depth: [bool; 2]) -> Self {
        let (info, depth) = (target(), tiling.tile[2]);
        let (shape, staging) = shape_and_staging::<T>(&info, tiling, arithmetic);
        let images = [0, 1].map(|side| {
            Image::for_fragments(tiling.tile[side], depth, along_depth[side], size_of::<T>())
        });
        // SAFETY: passed on to the caller.
        let (stages, rows) = unsafe {
            (
                [0, 1]
                    .map(|side| scratch::array(("stages", side), tiling.stages * images[side].len)),
                scratch::array("accumulators", tiling.parts() * shape.m * staging.pitch),
            )
        };
        Self { shape, images, stages, rows, staging }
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

/// Completes both operands' tiles at depth `done`, which have arrived in tile `stage`. A branch round the
/// loads instead would make the multiplies wait for them.
#[device]
fn mend<T: MatmulScalar>(
    [from_a, from_b]: [&Loader<'_, T>; 2],
    a: &mut Side<T>,
    b: &mut Side<T>,
    [stage, done]: [Val<usize>; 2],
) {
    if is_ragged([from_a, from_b], done) {
        from_a.mend(&mut a.stages, stage, done);
        from_b.mend(&mut b.stages, stage, done);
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

/// Passes the accumulators through shared memory, a row of fragments at a time, and gives the work-item's
/// entries.
///
/// # Safety
///
/// The whole sub-group must call it.
unsafe fn unpack<T: MatmulScalar>(
    sums: &Block<T::SumPart>,
    distribution: &Distribution,
    shape: MatrixShape,
    (mut staging, Staging { cols, pitch }): (Shared<T::Accumulator>, Staging),
) -> Vec<Val<T::Accumulator>> {
    let (start, len) = (sub_group::id() * (shape.m * pitch), distribution.run_len);
    let across = (cols / len).min(sub_group::size());
    let first = start + sub_group::lane() / across * pitch + sub_group::lane() % across * len;
    let blocks = sums.chunks(cols / shape.n);
    let runs = distribution.runs.chunks(distribution.runs.len() / blocks.len());
    let (width, mut entries) = (len.min(vector_len::<T::Accumulator>()), Vec::new());
    for (neighbours, runs) in blocks.zip(runs) {
        for (position, parts) in neighbours.iter().enumerate() {
            for (part, fragment) in parts.iter().enumerate() {
                fragment.store_part(&mut staging, start + position * shape.n, [pitch, 1], part);
            }
        }
        sub_group::barrier();
        for &[row, col] in runs {
            for skip in (0..len).step_by(width) {
                let index = first + (row % shape.m * pitch + col % cols + skip);
                // SAFETY: the pitch is whole vectors, and a run starts at a multiple of its length.
                entries.extend(unsafe { staging.load_aligned(index, width, true) });
            }
        }
        sub_group::barrier();
    }
    entries
}

/// # Safety
///
/// As for `MainLoop::accumulate`.
#[device]
pub(super) unsafe fn add_product<T: MatmulScalar>(
    setup: Setup,
    tile: &mut Tile<T::Accumulator>,
    operands: &[Source<'_, T>; 2],
    depth: Val<usize>,
) {
    let (tiling, forms) = (setup.tiling, operands.each_ref().map(Source::form));
    let along_depth = forms.map(|form| form.along_depth);
    // SAFETY: each stage is filled before it is read, and a sub-group reads only the accumulators
    // that it has just stored.
    let arrays = unsafe { Arrays::<T>::allocate(tiling, setup.arithmetic, along_depth) };
    let Arrays { shape, images, stages: [left, right], rows, staging } = arrays;
    let [from_a, from_b] = [0, 1].map(|side: usize| {
        Loader::new(&operands[side], [tiling.tile[side], tiling.tile[2]], images[side])
    });
    let asynchronous =
        tiling.is_asynchronous(&target(), from_a.piece_bytes().min(from_b.piece_bytes()));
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
    let mut a = Side::new(left, tiling, shape, at_a, 0);
    let mut b = Side::new(right, tiling, shape, at_b, 1);
    let per_row = tiling.part[1] / shape.n;
    let mut sums =
        block::<T, _>(tiling.part[0] / shape.m * per_row, || Fragment::accumulator(shape));

    // A stage is refilled as soon as the barrier has freed it. With stages to spare, its copies are
    // spread over the steps, so that they do not hold up the multiplies.
    let shares = if stages > 2 { steps - 1 } else { 1 };
    let pending = stages.saturating_sub(2) as u32;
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
        let first = [from_a.fetch(Val::zero()), from_b.fetch(Val::zero())];
        fetched = [from_a.fetch(stage_depth.into()), from_b.fetch(stage_depth.into())];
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

    #[unroll]
    for (turns, [from_a, from_b]) in loops([&from_a, &from_b], depth, (!asynchronous).then_some(2))
    {
        for turn in turns.start..turns.end {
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
                    fetched = [from_a.fetch(ahead), from_b.fetch(ahead)];
                }
                let conjugated = forms.map(|form| form.conjugated);
                add_products(&mut sums, &a.steps[step % 2], &b.steps[step % 2], conjugated);
            }
        }
    }
    commit_copies();
    wait_for_copies(0);
    // SAFETY: every work-item gets here.
    let product = unsafe { unpack::<T>(&sums, &tile.distribution, shape, (rows, staging)) };
    tile.add(product);
}
