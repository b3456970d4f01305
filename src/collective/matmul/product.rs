//! The kernel's side of a planned product: a schedule, a main loop and an epilogue.

use std::panic::{RefUnwindSafe, UnwindSafe};

use super::epilogue::{Epilogue, Output, Writer};
use super::main_loop::Tail;
use super::partials::{self, Partials};
use super::pieces::{self, Pieces};
use super::schedule::require_range;
use super::{
    Engine, MainLoop, MatmulScalar, Schedule, Streamed, Tile, bulk_store, tile_product, warp_groups,
};
use crate::kernel::trace::here;
use crate::prelude::*;

/// Two `outer` x `depth` operands for a main loop to multiply.
#[derive(Argument)]
pub(super) struct Tiled<'a, T: MatmulScalar> {
    pub operands: (Streamed<'a, T>, Streamed<'a, T>),
    pub schedule: Schedule,
    pub main_loop: MainLoop<T>,
}

/// Where the sums come from: one of the three is there.
#[derive(Argument, Default)]
pub(super) struct Sums<'a, T: MatmulScalar> {
    pub tiled: Option<Tiled<'a, T>>,
    pub pieces: Option<Pieces<'a>>,
    pub partials: Option<Partials<'a, T::Accumulator>>,
}

/// A [`MatmulPlan`](super::MatmulPlan) as its kernel sees it.
#[derive(State)]
pub struct Matmul<'a, T: MatmulScalar, O: Number> {
    sums: Traced<Sums<'a, T>>,
    output: Traced<Output<'a, O>>,
    used: Const<bool>,
}

// A `Source` could hold a closure, but a plan's are always in memory.
impl<T: MatmulScalar, O: Number> UnwindSafe for Matmul<'_, T, O> {}
impl<T: MatmulScalar, O: Number> RefUnwindSafe for Matmul<'_, T, O> {}

impl<'a, T: MatmulScalar, O: Number> Matmul<'a, T, O> {
    pub(super) fn new(sums: Traced<Sums<'a, T>>, output: Traced<Output<'a, O>>) -> Self {
        Self { sums, output, used: Const(false) }
    }

    /// Multiplies, and stores `epilogue`'s value for each entry of the product.
    ///
    /// The whole kernel calls it once, outside any run-time `if` or loop. It owns the loop over the
    /// tiles, and decides which work-item gets which entry.
    #[track_caller]
    pub fn for_each_tile(&mut self, epilogue: impl Epilogue<T::Accumulator, O>) {
        let repeated = std::mem::replace(&mut self.used, Const(true));
        self.output.matrix.require_writable();
        let is_refused = here(|tracer| {
            if *repeated || !tracer.is_at_top_level() {
                tracer.refuse(
                    "`for_each_tile` must be called once, outside any run-time `if` or loop",
                );
            }
            tracer.has_failed()
        });
        if !is_refused {
            // SAFETY: every work-item gets here.
            unsafe { self.finish(&epilogue) };
        }
    }

    /// # Safety
    ///
    /// The whole launch must call it, once.
    #[track_caller]
    pub(super) unsafe fn finish(&self, epilogue: &dyn Epilogue<T::Accumulator, O>) {
        let (sums, output) = (&self.sums, &self.output);
        if let Some(tiled) = &sums.tiled {
            multiply(tiled, output, epilogue);
        } else if let Some(pieces) = &sums.pieces {
            pieces::multiply(pieces, output, epilogue);
        } else if let Some(partials) = &sums.partials {
            let (groups, size) = partials::range(partials, &output.matrix);
            require_range(groups, size);
            // SAFETY: the plan made the partials for this output, and the launch has their range.
            unsafe { partials::sum(partials, output, epilogue) };
        }
    }
}

#[device]
fn multiply<T: MatmulScalar, O: Number>(
    tiled: &Traced<Tiled<'_, T>>,
    output: &Traced<Output<'_, O>>,
    epilogue: &dyn Epilogue<T::Accumulator, O>,
) {
    let main_loop = &tiled.main_loop;
    for work in &tiled.schedule {
        let operands =
            [(&tiled.operands.0, work.row), (&tiled.operands.1, work.col)].map(|(all, first)| {
                all.unchecked_member(work.member)
                    .unchecked_at([first, work.first_depth])
                    .cut(work.depth)
            });
        let mut writer = Writer::of_tile(output, epilogue, work, main_loop.tile_shape());
        // SAFETY: the plan made the operands, the output and the main loop fit each other and the device,
        // and the schedule has checked the launch.
        unsafe {
            if matches!(main_loop.engine(), Engine::TileProduct) {
                tile_product::write_product(main_loop.setup.tiling, &mut writer, &operands, work);
            } else {
                let mut sums = Tile::zeros(main_loop);
                main_loop.accumulate(&mut sums, &operands, work.depth, Tail::AtTheEdge);
                writer.write_tile(main_loop.engine(), &sums, work);
            }
        }
    }
    warp_groups::finish(main_loop.setup.tiling, [&tiled.operands.0, &tiled.operands.1]);
    bulk_store::finish(output);
}
