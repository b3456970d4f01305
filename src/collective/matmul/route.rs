//! Chooses the tiling, the repacking and the split of one product, from its shape alone.

use super::operand::{is_aligned, packed_ld, packed_len};
use super::tiling::{Arithmetic, Engine, Tiling};
use super::tuning::{Row, Tables, speed_off_sector};
use super::{MatmulOptions, MatmulScalar, SECTOR_BYTES};
use crate::{
    Device, DeviceInfo, DeviceKind, Error, Layout, Matrix, MatrixInput, Requirement, Result,
};

/// An operand is repacked unasked only if each element is then used this many times, in a product
/// of at least the cube of it.
const REPACK_REUSE: usize = 256;
/// A split of the depth is at least this deep.
const MIN_SPLIT_DEPTH: usize = 128;
/// No tiling has shallower stages.
const MIN_STAGE_DEPTH: usize = 4;
/// The partial sums that keep a compute unit busy.
const PARTIALS_PER_UNIT: usize = 128 * 128;
/// The depth that starting a tile and storing it cost as much as, with no other tile to hide them.
const TILE_OVERHEAD_DEPTH: usize = 96;
/// The multiply-adds that storing a byte of a partial product, and loading it again, cost as much as.
const PARTIAL_BYTE_COST: usize = 10;
/// The multiply-adds of one compute unit that a second launch costs as much as.
const LAUNCH_COST: f64 = 1e6;
/// The bulk copy engine takes coordinates and strides below this.
const BULK_LIMIT: usize = 1 << 31;

#[derive(Clone, Copy, Debug)]
pub(super) struct Route {
    pub tiling: Tiling,
    /// For each operand that is repacked, the layout of the copy.
    pub repack: [Option<Layout>; 2],
    /// The depth is cut into this many runs, whose products are summed afterwards.
    pub splits: usize,
    pub split_depth: usize,
}

struct Problem<'a, T: MatmulScalar> {
    device: &'a Device,
    info: &'a DeviceInfo,
    operands: [Matrix<'a, T>; 2],
    batch: usize,
    arithmetic: Arithmetic,
    options: &'a MatmulOptions,
}

impl Route {
    pub fn choose<T: MatmulScalar>(
        device: &Device,
        operands: [Matrix<'_, T>; 2],
        batch: usize,
        options: &MatmulOptions,
    ) -> Result<Self> {
        let arithmetic = options.arithmetic::<T>(device);
        let problem = Problem { device, info: device.info(), operands, batch, arithmetic, options };
        let tables = Tables::new(device, arithmetic, options.rows);
        let of_engine = |engine, forced| {
            let usual = problem.fastest(engine, tables.rows(engine), forced);
            usual.or_else(|| problem.fastest(engine, tables.fallback(engine), forced))
        };
        let route = match (options.tiling, options.engine) {
            (Some(tiling), _) => {
                problem.fastest(tiling.engine, &[Row::new(tiling, [100; 4])], true)
            }
            (_, Some(engine)) => of_engine(engine, true),
            _ => tables.engines(problem.extent()).find_map(|engine| of_engine(engine, false)),
        };
        route.ok_or_else(|| {
            let engine = options
                .tiling
                .map(|tiling| tiling.engine)
                .or(options.engine)
                .unwrap_or(Engine::Registers);
            let what = format!(
                "the {engine:?} engine for this product of {} matrices",
                std::any::type_name::<T>()
            );
            Error::Unsupported { device: device.to_string(), what }
        })
    }

    /// The two repacked operands and the partial products, for a result of `entries` in all.
    pub fn requirement<T: MatmulScalar>(
        &self,
        operands: [Matrix<'_, T>; 2],
        entries: usize,
    ) -> Requirement {
        let copies = [0, 1]
            .map(|side| self.repack[side].map_or(0, |layout| packed_len(&operands[side], layout)));
        requirement::<T>(
            copies,
            if self.splits > 1 { self.splits.saturating_mul(entries) } else { 0 },
        )
    }
}

fn requirement<T: MatmulScalar>([left, right]: [usize; 2], partials: usize) -> Requirement {
    Requirement::of::<T>(left)
        .and(Requirement::of::<T>(right))
        .and(Requirement::of::<T::Accumulator>(partials))
}

/// The room in which a product of `[m, n, k]`, or any smaller one, has a fast route whatever its
/// layouts. A routine takes it for the products that it makes under [`MatmulOptions::within`].
pub(crate) fn room_for_products<T: MatmulScalar>(
    info: &DeviceInfo,
    [m, n, k]: [usize; 3],
    batch: usize,
) -> Requirement {
    let copy = |outer: usize| {
        packed_ld::<T>(outer).saturating_mul(k).max(packed_ld::<T>(k).saturating_mul(outer))
    };
    let worth = worth_repacking(info, [m, n, k]);
    let copies =
        [m, n].into_iter().zip(worth).filter(|(_, worth)| *worth).map(|(outer, _)| copy(outer));
    let partials = |splits: usize| {
        if splits > 1 { [m, n, batch].into_iter().fold(splits, usize::saturating_mul) } else { 0 }
    };
    let wanted = partials(k / MIN_SPLIT_DEPTH).min(units(info) * PARTIALS_PER_UNIT);
    let needed = partials(fewest_splits(info, k, MIN_STAGE_DEPTH));
    requirement::<T>([copies.max().unwrap_or(0).saturating_mul(batch); 2], wanted.max(needed))
}

impl MatmulOptions {
    /// The default options, for a product that must fit in what [`room_for_products`] gave.
    pub(crate) fn within(room: &Requirement) -> Self {
        Self { most_partial_bytes: Some(room.part(2)), ..Self::default() }
    }
}

fn worth_repacking(info: &DeviceInfo, [m, n, k]: [usize; 3]) -> [bool; 2] {
    let large = m.saturating_mul(n).saturating_mul(k) >= REPACK_REUSE.pow(3);
    [n, m].map(|uses| large && uses >= REPACK_REUSE && info.kind != DeviceKind::Cpu)
}

fn units(info: &DeviceInfo) -> usize {
    info.compute_units.unwrap_or(16).max(1)
}

/// The splits that keep a work-item's loop within what the device allows.
fn fewest_splits(info: &DeviceInfo, k: usize, stage_depth: usize) -> usize {
    info.max_loop_iterations.map_or(1, |limit| k.div_ceil(stage_depth * limit / 2).max(1))
}

impl<T: MatmulScalar> Problem<'_, T> {
    fn extent(&self) -> [usize; 3] {
        [self.operands[0].rows(), self.operands[1].rows(), self.operands[0].cols()]
    }

    /// What must be repacked, or is worth it; `None` if a needed copy would not pay.
    fn repack(&self, engine: Engine, forced: bool) -> Option<[Option<Layout>; 2]> {
        let [m, n, k] = self.extent();
        let only_along_depth =
            engine == Engine::WarpGroups && self.arithmetic.input == MatrixInput::Tf32;
        let wanted = self.operands.map(|operand| {
            let layout = if only_along_depth { Layout::RowMajor } else { operand.layout() };
            (layout != operand.layout() || !is_aligned(&operand)).then_some(layout)
        });
        let worth = worth_repacking(self.info, [m, n, k]);
        match engine {
            Engine::TileProduct => Some([None; 2]),
            Engine::Registers => {
                Some([0, 1].map(|side| {
                    wanted[side].filter(|_| worth[side] && m.min(n) >= 2 * REPACK_REUSE)
                }))
            }
            _ => (forced || [0, 1].iter().all(|&side| wanted[side].is_none() || worth[side]))
                .then_some(wanted),
        }
    }

    fn tiles(&self, tiling: Tiling) -> usize {
        let ([m, n, _], [rows, cols, _]) = (self.extent(), tiling.tile);
        (m.div_ceil(rows) * n.div_ceil(cols)).saturating_mul(self.batch)
    }

    fn fastest<'r>(
        &self,
        engine: Engine,
        rows: impl IntoIterator<Item = &'r Row>,
        forced: bool,
    ) -> Option<Route> {
        let routes = rows.into_iter().filter_map(|row| self.route(engine, row, forced));
        routes.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(route, _)| route)
    }

    /// The faster route with this row, split or not, and its time.
    fn route(&self, engine: Engine, row: &Row, forced: bool) -> Option<(Route, f64)> {
        let tiling = row.tiling(engine);
        let repack = self.repack(tiling.engine, forced)?;
        let along_depth = [0, 1]
            .map(|side| repack[side].unwrap_or(self.operands[side].layout()) == Layout::RowMajor);
        if !tiling.fits::<T>(self.device, self.arithmetic, along_depth)
            || tiling.engine == Engine::WarpGroups && !self.suits_warp_groups(tiling, forced)
        {
            return None;
        }
        let mut speed = row.speed(along_depth);
        let off_sector = |side: usize| {
            repack[side].is_none()
                && !self.operands[side].ld().is_multiple_of(SECTOR_BYTES / size_of::<T>())
        };
        if tiling.engine == Engine::WarpGroups && (off_sector(0) || off_sector(1)) {
            speed = speed.min(speed_off_sector(tiling));
        }
        let ([.., k], [.., depth]) = (self.extent(), tiling.tile);
        let timed = |splits: usize| {
            let split_depth = k.div_ceil(splits).next_multiple_of(depth).max(depth);
            let route =
                Route { tiling, repack, splits: k.div_ceil(split_depth).max(1), split_depth };
            (route, self.time(route, speed))
        };
        let choices = self.split_choices(tiling, repack != [None; 2]);
        choices.map(timed).into_iter().min_by(|a, b| a.1.total_cmp(&b.1))
    }

    fn suits_warp_groups(&self, tiling: Tiling, forced: bool) -> bool {
        let [m, n, k] = self.extent();
        let steps = self.operands.iter().flat_map(|operand| [operand.ld(), operand.batch_stride()]);
        let in_reach = steps.chain([m, n, k, self.batch]).all(|size| size < BULK_LIMIT);
        // This engine does not split, so it leaves a deep product of few tiles to the next.
        let idle = self.tiles(tiling) <= units(self.info) / 4 && k >= 32 * MIN_SPLIT_DEPTH;
        in_reach && (forced || !idle)
    }

    /// The fewest splits of the depth that the device allows, and the most that could pay.
    fn split_choices(&self, tiling: Tiling, repacked: bool) -> [usize; 2] {
        let ([m, n, k], [.., depth]) = (self.extent(), tiling.tile);
        let split_bytes = m * n * self.batch * self.arithmetic.sum_bytes();
        let fitting = self.options.most_partial_bytes.map_or(usize::MAX, |room| room / split_bytes);
        let filling = units(self.info) * tiling.groups_per_unit / self.tiles(tiling).max(1);
        let choices = match self.options.splits {
            _ if tiling.engine == Engine::WarpGroups => [1; 2],
            Some(splits) => [splits; 2],
            None if repacked => [1; 2],
            None => [1, filling.min(k / MIN_SPLIT_DEPTH).min(fitting)],
        };
        choices.map(|splits| splits.max(fewest_splits(self.info, k, depth)))
    }

    /// The time of a route whose tiling has this speed, in multiply-adds of one compute unit.
    fn time(&self, Route { tiling, splits, split_depth, .. }: Route, speed: usize) -> f64 {
        let ([m, n, _], [rows, cols, _], units) = (self.extent(), tiling.tile, units(self.info));
        let wanted = tiling.groups_per_unit.min(4);
        let turns = self.tiles(tiling).saturating_mul(splits).div_ceil(units);
        // A compute unit with fewer work-groups than it wants cannot hide its latencies.
        let turns = (turns as f64).max((3 * turns + wanted) as f64 / 4.0);
        let tile = (rows * cols * (split_depth + TILE_OVERHEAD_DEPTH / wanted)) as f64;
        let products = turns * (tile * 100.0 / speed as f64);
        if splits == 1 {
            return products;
        }
        let partial_bytes = (splits * m * n * self.batch * self.arithmetic.sum_bytes()) as f64;
        products + LAUNCH_COST + partial_bytes * PARTIAL_BYTE_COST as f64 / units as f64
    }
}
