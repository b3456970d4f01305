//! The loop over the depth, which adds products into a tile on whichever engine the device has.

use std::any::type_name;
use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::distribution::Distribution;
use super::tile::require_alike;
use super::tiling::{Arithmetic, Engine, Tiling};
use super::{MatmulOptions, MatmulScalar, Source, Tile, vector_len};
use super::{column, fragments, registers, tile, tile_product, tuning, warp_groups};
use crate::kernel::rewrite::{Binder, Call, Id, Snapshot, abandon};
use crate::kernel::trace::here;
use crate::kernel::{Index, State, footprint, hint_groups_per_unit, scratch, target};
use crate::prelude::*;
use crate::{Error, Result};

const WIDTHS: RangeInclusive<usize> = 16..=256;

/// All that a kernel is specialised to, of a main loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Setup {
    pub tiling: Tiling,
    pub arithmetic: Arithmetic,
    pub group_size: usize,
    /// The most consecutive entries that a work-item should hold, where the engine has a choice.
    pub run_len: usize,
}

/// Adds products of `T` matrices into [`Tile`]s, on the device's fastest engine.
///
/// It is made on the host, where it fixes the shape of every tile. A kernel takes it as
/// `&Traced<MainLoop<T>>`, and is launched on the range of a [`Schedule`](super::Schedule).
///
/// ```
/// use compat::collective::{MainLoop, MatmulOptions, Schedule, Streamed, Tile};
/// use compat::prelude::*;
///
/// #[kernel]
/// fn square(
///     schedule: &Traced<Schedule>,
///     main_loop: &Traced<MainLoop<f32>>,
///     a: &Traced<Streamed<'_, f32>>,
///     out: &mut GlobalMatrix<f32>,
/// ) {
///     for work in schedule {
///         let mut sums = Tile::zeros(main_loop);
///         let (left, right) = (a.at(work.row, 0), a.at(0, work.col));
///         main_loop.add_product(&mut sums, left, right, work.depth);
///         sums.store(out, work.row, work.col);
///     }
/// }
///
/// let queue = compat::get_default_queue()?;
/// let (a, mut out) = (queue.upload(&[1.0f32, 2.0, 3.0, 4.0])?, queue.zeros::<f32>(4)?);
/// let main_loop = MainLoop::new(queue.device(), 16, &MatmulOptions::default())?;
/// let schedule = Schedule::new(&main_loop, [2, 2, 2]);
/// let a = Streamed::new(Matrix::new(&a, 2, 2, Layout::RowMajor)?);
/// let mut result = MatrixMut::new(&mut out, 2, 2, Layout::RowMajor)?;
/// square(&queue, schedule.range(), &schedule, &main_loop, &a, &mut result)?;
/// assert_eq!(out.to_vec()?, [7.0, 10.0, 15.0, 22.0]);
/// # Ok::<(), compat::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct MainLoop<T: MatmulScalar> {
    pub(super) setup: Setup,
    marker: PhantomData<fn() -> T>,
}

impl<T: MatmulScalar> MainLoop<T> {
    /// The main loop for tiles of `width` columns, a power of two from 16 to 256. The device decides their
    /// height. Of the options, it heeds `engine` and `tf32`.
    pub fn new(device: &Device, width: usize, options: &MatmulOptions) -> Result<Self> {
        if !(width.is_power_of_two() && WIDTHS.contains(&width)) {
            let (least, most) = WIDTHS.into_inner();
            return Err(Error::InvalidSize(format!(
                "a tile cannot have {width} columns: choose a power of two from {least} to {most}"
            )));
        }
        let arithmetic = options.arithmetic::<T>(device);
        let candidates: Vec<_> = tuning::of_width(device, arithmetic, width, options)
            .map(|tiling| Self::with(device, tiling, arithmetic, vector_len::<T>()))
            .collect();
        let with_room = |for_tiles| candidates.iter().find(|it| it.fits(device, for_tiles));
        with_room(true).or_else(|| with_room(false)).copied().ok_or_else(|| {
            let engine =
                options.engine.map(|it| format!(" on the {it:?} engine")).unwrap_or_default();
            let what = format!("tiles of {width} columns of {}{engine}", type_name::<T>());
            Error::Unsupported { device: device.to_string(), what }
        })
    }

    pub(super) fn with(
        device: &Device,
        tiling: Tiling,
        arithmetic: Arithmetic,
        run_len: usize,
    ) -> Self {
        let group_size = tiling.group_size(device.info());
        Self { setup: Setup { tiling, arithmetic, group_size, run_len }, marker: PhantomData }
    }

    /// Whether the device has room for operands of either layout, and if asked for a tile as one and for
    /// reductions.
    fn fits(self, device: &Device, for_tiles: bool) -> bool {
        let allocate = |(setup, for_tiles): (Setup, bool)| {
            let main_loop = Self { setup, marker: PhantomData };
            // SAFETY: the code is only measured.
            unsafe {
                setup.tiling.allocate::<T>(setup.arithmetic, [false; 2]);
                setup.tiling.allocate::<T>(setup.arithmetic, [true; 2]);
                for side in (0..2).filter(|_| setup.tiling.engine == Engine::TileProduct) {
                    tile_product::allocate_stage::<T>(setup.tiling, side);
                }
                if for_tiles {
                    tile::shared_copy::<T>(main_loop.tile_shape(), 0);
                    column::shared_parts::<T::Accumulator>(&main_loop.distribution());
                }
            }
        };
        let Setup { tiling, arithmetic, group_size, .. } = self.setup;
        tiling.suits(device.info(), arithmetic)
            && footprint::shared_bytes(device, [group_size, 1], (self.setup, for_tiles), allocate)
                .is_some()
    }

    /// The rows and columns of every tile. Both are multiples of 16.
    pub fn tile_shape(&self) -> [usize; 2] {
        [self.setup.tiling.tile[0], self.setup.tiling.tile[1]]
    }

    /// The engine that multiplies.
    pub fn engine(&self) -> Engine {
        self.setup.tiling.engine
    }

    /// Adds to `sums` the product of the first `depth` columns of `left` and the first `depth` rows of `right`.
    ///
    /// The whole work-group must call it together, with the same blocks and depth. A safe kernel in which
    /// some work-items might not is refused.
    #[track_caller]
    pub fn add_product<'a>(
        &self,
        sums: &mut Tile<T::Accumulator>,
        left: impl Into<Source<'a, T>>,
        right: impl Into<Source<'a, T>>,
        depth: impl Index,
    ) {
        let (operands, depth) = ([left.into(), right.into().t()], depth.index());
        require_alike(&sums.distribution, &self.distribution());
        let mut shared = vec![depth];
        for operand in &operands {
            shared.extend(operand.corner.into_iter().chain(operand.extent));
            shared.extend(operand.stored().map(|stored| stored.member));
        }
        let shared: Vec<_> = shared.into_iter().map(Val::id).collect();
        here(|tracer| {
            tracer.require_together("main loop, with the same blocks and depth,", &shared)
        });

        // Past both edges there is nothing to add. A constant depth stays one.
        let edge = operands[0].cols().max(operands[1].cols());
        let is_short = |depth: u64| depth <= self.tile_shape()[1] as u64;
        let depth = if depth.constant().is_some_and(is_short) { depth } else { depth.min(edge) };
        let operands = operands.map(|operand| operand.cut(operand.cols().min(depth)));
        // SAFETY: `distribution` has checked the launch, `Source` keeps its blocks inside their matrices,
        // and a safe kernel is refused if its work-items could disagree.
        unsafe { self.accumulate(sums, &operands, depth, Tail::Anywhere) };
    }

    /// [`Self::add_product`], with both operands as `outer` x `depth` matrices that end within `depth`.
    ///
    /// # Safety
    ///
    /// `sums` must be this main loop's, and the whole work-group must call it with the same arguments.
    pub(super) unsafe fn accumulate(
        &self,
        sums: &mut Tile<T::Accumulator>,
        operands: &[Source<'_, T>; 2],
        depth: Val<usize>,
        tail: Tail,
    ) {
        let (_unchecked, tiling) = (Call::enter(false), self.setup.tiling);
        hint_groups_per_unit(tiling.groups_per_unit);
        let is_bulk = tiling.engine == Engine::WarpGroups;
        let is_held = is_bulk && warp_groups::can_hold(self, &operands[0], depth);
        let copied: Vec<_> =
            (usize::from(is_held)..2).filter(|&side| operands[side].tile().is_some()).collect();
        if !(is_bulk && copied.is_empty()) {
            scratch::claim();
        }
        let mut operands = operands.clone();
        for &side in &copied {
            // SAFETY: the arrays are claimed, and the barrier follows.
            operands[side] = unsafe { operands[side].shared(side) };
        }
        if !copied.is_empty() {
            barrier();
        }
        // SAFETY: passed on to the caller.
        unsafe {
            match tiling.engine {
                Engine::Registers => registers::add_product(self.setup, sums, &operands, depth),
                Engine::Fragments => fragments::add_product(self.setup, sums, &operands, depth),
                Engine::WarpGroups => {
                    warp_groups::add_product(self.setup, sums, &operands, depth, tail)
                }
                Engine::TileProduct => tile_product::add_product(tiling, sums, &operands, depth),
            }
        }
    }

    /// How its tiles are spread. It refuses a kernel whose device or work-groups are not its own.
    #[track_caller]
    pub(super) fn distribution(&self) -> Arc<Distribution> {
        let Setup { tiling, arithmetic, group_size, .. } = self.setup;
        let info = target();
        let flaw = if !tiling.suits(&info, arithmetic) || tiling.group_size(&info) != group_size {
            "the main loop was made for another device"
        } else if local_size() != group_size {
            "a main loop must be launched on the range of one of its schedules"
        } else {
            return Arc::new(match tiling.engine {
                Engine::Registers => registers::distribution::<T>(tiling, self.setup.run_len),
                Engine::Fragments => fragments::distribution::<T>(self.setup),
                Engine::WarpGroups => warp_groups::distribution(tiling),
                Engine::TileProduct => tile_product::distribution(tiling),
            });
        };
        here(|tracer| tracer.refuse(flaw));
        abandon()
    }
}

/// Where a depth that is not whole stages ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tail {
    /// At the edge of the operands' matrices.
    AtTheEdge,
    Anywhere,
}

impl<T: MatmulScalar> Argument for MainLoop<T> {
    type Traced = Self;

    fn bind<'a>(&'a self, _: bool, binder: &mut Binder<'a>) {
        binder.constants.push(&self.setup);
    }

    fn trace(&self, _: bool) -> Self {
        Const(self.setup).trace(false);
        *self
    }
}

impl<T: MatmulScalar> State for MainLoop<T> {
    fn save(&self, snapshot: &mut Snapshot) {
        snapshot.constant(self.setup);
    }

    fn restore(&mut self, _: &mut dyn Iterator<Item = Id>) {}
}
