//! The tilings worth trying, as data: a family's own rows, modest ones for every other GPU, and
//! those that `compat tune` has found on this card.
//!
//! Hopper's large tilings were measured, and its small ones fitted with the cost model. All other speeds
//! are estimates. Oblong tiles of 16 or 32 lines are for thin products.

mod amd;
mod candidates;
mod cpu;
mod default;
mod hopper;
mod kept;
mod nvidia;
mod widths;

use std::sync::Arc;

pub(super) use widths::of_width;

use super::tiling::{Arithmetic, Engine, Tiling};
use crate::{Aspect, Device, DeviceInfo, DeviceKind, Family, ScalarType};

/// The engines, fastest first.
const ENGINES: [Engine; 4] =
    [Engine::TileProduct, Engine::WarpGroups, Engine::Fragments, Engine::Registers];

/// A [`Tiling`] in one engine's table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Row {
    pub tile: [usize; 3],
    pub part: [usize; 2],
    pub stages: usize,
    /// How many work-groups should share a compute unit.
    pub per_unit: usize,
    /// What it reaches on a large product, in per cent of the table's usual best. The four are for
    /// column-major operands that are `nn`, `nt`, `tn` and `tt`.
    pub speeds: [usize; 4],
}

impl Row {
    pub(super) fn new(tiling: Tiling, speeds: [usize; 4]) -> Self {
        let Tiling { tile, part, stages, groups_per_unit, .. } = tiling;
        Self { tile, part, stages, per_unit: groups_per_unit, speeds }
    }

    pub(super) fn tiling(&self, engine: Engine) -> Tiling {
        let Self { tile, part, stages, per_unit, .. } = *self;
        Tiling { engine, tile, part, stages, groups_per_unit: per_unit }
    }

    /// Its speed on operands whose lines do or do not run `along_depth`.
    pub(super) fn speed(&self, along_depth: [bool; 2]) -> usize {
        let layout = LAYOUTS.iter().position(|&layout| layout == along_depth);
        self.speeds[layout.unwrap_or_default()]
    }
}

/// For each of a row's speeds, whether the lines of each operand run along the depth.
const LAYOUTS: [[bool; 2]; 4] = [[true, false], [false, false], [true, true], [false, true]];

/// The tiling and the speed of an `f32` product from `bf16` pieces, if the device has one.
pub(super) fn for_pieces(info: &DeviceInfo) -> Option<(Tiling, usize)> {
    let row = (info.family == Some(Family::Hopper)).then_some(hopper::PIECES)?;
    Some((row.tiling(Engine::WarpGroups), row.speeds[0]))
}

/// The rows that a product may choose among.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum RowSource {
    /// The built-in ones, and those in the kernel cache.
    #[default]
    All,
    /// Those of the device's family, or failing them the default ones.
    BuiltIn,
    /// Those for a GPU of no known family.
    Default,
}

/// One device's rows for one arithmetic.
pub(super) struct Tables<'a> {
    info: &'a DeviceInfo,
    family: Option<Family>,
    arithmetic: Arithmetic,
    kept: Option<Arc<kept::Winners>>,
}

impl<'a> Tables<'a> {
    pub fn new(device: &'a Device, arithmetic: Arithmetic, source: RowSource) -> Self {
        let info = device.info();
        let family = info.family.filter(|_| source != RowSource::Default);
        let kept = (source == RowSource::All).then(|| kept::find(device, arithmetic)).flatten();
        Self { info, family, arithmetic, kept }
    }

    fn of_family(&self, engine: Engine) -> Option<&'static [Row]> {
        let Self { info, arithmetic, .. } = *self;
        if engine == Engine::TileProduct
            || engine == Engine::Registers && info.kind == DeviceKind::Cpu
        {
            return Some(cpu::rows(engine, arithmetic));
        }
        match self.family? {
            Family::Hopper => hopper::rows(engine, arithmetic, info),
            family @ (Family::Gcn | Family::Cdna | Family::Rdna) => {
                amd::rows(engine, arithmetic, family)
            }
            Family::Xe | Family::Apple => None,
            Family::Maxwell
            | Family::Pascal
            | Family::Volta
            | Family::Turing
            | Family::Ampere
            | Family::Ada
            | Family::Blackwell => nvidia::rows(engine, arithmetic, info),
        }
    }

    /// The rows to choose among.
    pub fn rows(&self, engine: Engine) -> impl Iterator<Item = &Row> {
        let kept = self.kept.iter().filter(move |kept| kept.engine == engine);
        let built_in = self.of_family(engine).unwrap_or_else(|| self.fallback(engine));
        built_in.iter().chain(kept.flat_map(|kept| &kept.rows))
    }

    /// Those of a GPU's rows whose tiles are at least four times larger or smaller than the ones before.
    pub fn few_rows(&self, engine: Engine) -> Vec<&Row> {
        let size = |row: &Row| (row.tile[0] * row.tile[1]).ilog2();
        let mut few: Vec<&Row> = Vec::new();
        for row in self.rows(engine) {
            if self.info.kind == DeviceKind::Cpu
                || few.iter().all(|kept| size(kept).abs_diff(size(row)) >= 2)
            {
                few.push(row);
            }
        }
        few
    }

    /// The rows for when none of those fits.
    pub fn fallback(&self, engine: Engine) -> &'static [Row] {
        default::rows(engine, self.arithmetic, self.info)
    }

    /// Every tiling of [`Self::rows`].
    pub fn tilings(&self) -> impl Iterator<Item = Tiling> {
        ENGINES.into_iter().flat_map(|engine| self.rows(engine).map(move |row| row.tiling(engine)))
    }

    /// The engines that are worth choosing unasked.
    pub fn engines(&self) -> impl Iterator<Item = Engine> {
        let winner = self.kept.as_ref().map(|kept| kept.engine);
        let pays = move |&engine: &Engine| match engine {
            Engine::Fragments => winner == Some(engine) || self.has_fast_fragments(),
            Engine::Registers => winner == Some(engine) || !self.info.has(Aspect::TileProduct),
            Engine::WarpGroups | Engine::TileProduct => true,
        };
        let beaten = move |&engine: &Engine| winner.is_some_and(|winner| winner != engine);
        ENGINES.into_iter().skip_while(beaten).filter(pays)
    }

    fn has_fast_fragments(&self) -> bool {
        match (self.arithmetic.sum, self.family) {
            // Only these cards multiply `f64` faster on their matrix units than on their other ones.
            (ScalarType::F64, Some(Family::Hopper | Family::Cdna)) => true,
            (ScalarType::F64, _) => self.info.architecture.as_deref() == Some("sm_80"),
            // A CPU's driver only emulates fragments.
            _ => self.info.kind != DeviceKind::Cpu,
        }
    }
}
