//! The kernel's side of a product.

use super::epilogue::{Epilogue, Output, Writer};
use super::operand::Operand;
use super::partials::Partials;
use super::schedule::Schedule;
use super::tiling::{Arithmetic, Engine, Tiling};
use super::{MatmulScalar, fragments, partials, registers, tile_product, warp_groups};
use crate::ir::{Address, Statement};
use crate::kernel::trace::here;
use crate::kernel::{hint_groups_per_unit, target};
use crate::prelude::*;

/// Two operands for an engine to multiply.
#[derive(Argument)]
pub(super) struct Tiled<'a, T: MatmulScalar> {
    pub left: Operand<'a, T>,
    pub right: Operand<'a, T>,
    pub schedule: Schedule,
    pub tiling: Const<Tiling>,
    pub arithmetic: Const<Arithmetic>,
}

/// Where the sums come from: one of the two is there.
#[derive(Argument)]
pub(super) struct Source<'a, T: MatmulScalar> {
    pub tiled: Option<Tiled<'a, T>>,
    pub partials: Option<Partials<'a, T::Accumulator>>,
}

/// A [`MatmulPlan`](super::MatmulPlan) as its kernel sees it.
#[derive(State)]
pub struct Matmul<'a, T: MatmulScalar, O: Number> {
    source: Traced<Source<'a, T>>,
    output: Traced<Output<'a, O>>,
    used: Const<bool>,
}

impl<'a, T: MatmulScalar, O: Number> Matmul<'a, T, O> {
    pub(super) fn new(source: Traced<Source<'a, T>>, output: Traced<Output<'a, O>>) -> Self {
        Self { source, output, used: Const(false) }
    }

    /// Multiplies, and stores `epilogue`'s value for each entry of the product.
    ///
    /// The whole kernel calls it once, outside any run-time `if` or loop. It owns the loop over the
    /// tiles, and decides which work-item gets which entry.
    #[track_caller]
    pub fn for_each_tile(&mut self, epilogue: impl Epilogue<T::Accumulator, O>) {
        let repeated = std::mem::replace(&mut self.used, Const(true));
        let (groups, size) = match (&self.source.tiled, &self.source.partials) {
            (Some(tiled), _) => (*tiled.schedule.groups, tiled.tiling.group_size(&target())),
            (_, partials) => partials::range(partials.as_ref(), &self.output.matrix),
        };
        let result = self.output.matrix.storage.address(Val::zero());
        here(|tracer| tracer.require_writable(Address { site: tracer.site, ..result }));
        if !require_range(groups, size, *repeated) {
            return;
        }
        let mut writer = Writer::new(&self.output, &epilogue);
        // SAFETY: the plan made the operands, the output and the tiling fit each other and the device,
        // and the launch has the plan's range.
        unsafe {
            if let Some(partials) = &self.source.partials {
                partials::sum(partials, &mut writer);
            }
            if let Some(tiled) = &self.source.tiled {
                hint_groups_per_unit(tiled.tiling.groups_per_unit);
                match tiled.tiling.engine {
                    Engine::Registers => registers::multiply(tiled, &mut writer),
                    Engine::Fragments => fragments::multiply(tiled, &mut writer),
                    Engine::WarpGroups => warp_groups::multiply(tiled, &mut writer),
                    Engine::TileProduct => tile_product::multiply(tiled, &mut writer),
                }
            }
        }
    }
}

/// Ends a launch that is not on the plan's range with a fault. False if the kernel is refused.
#[track_caller]
fn require_range(groups: [Val<usize>; 2], size: usize, repeated: bool) -> bool {
    const WRONG_RANGE: &str = "a matmul must be launched on its plan's range";
    let ([x, y, z], local) = (group_counts(), local_sizes());
    let matches = ((x ^ groups[0]) | (y ^ groups[1]) | (z ^ 1)).below(1usize);
    let mismatch = !matches;
    here(|tracer| {
        if repeated || !tracer.is_at_top_level() {
            tracer.refuse("`for_each_tile` must be called once, outside any run-time `if` or loop");
        } else if local != [size, 1, 1] {
            tracer.refuse(WRONG_RANGE);
        } else if tracer.checks_bounds() {
            tracer.require(matches.id(), WRONG_RANGE);
            tracer.when(mismatch.id(), |tracer| tracer.emit(Statement::Return));
        }
        !tracer.has_failed()
    })
}
