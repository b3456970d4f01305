//! Chooses the tiling, the repacking, the sharing and the split of one product, from its shape alone.

use std::any::type_name;

use super::cost::{self, is_on_sectors};
use super::operand::{
    BULK_LIMIT, access_width, is_aligned, is_within_bulk_limits, packed_ld, packed_len,
};
use super::plan::Product;
use super::tiling::{Arithmetic, Engine, Tiling};
use super::tuning::{Row, Tables};
use super::{MainLoop, MatmulOptions, MatmulScalar, Schedule, partials, schedule, vector_len};
use crate::{Device, DeviceInfo, DeviceKind, Error, Layout, MatrixInput, Requirement, Result};

/// A routine has room to repack an operand only if each element is then used this many times, in a product
/// of at least the cube of it.
const REPACK_REUSE: usize = 256;
/// A split of the depth is at least this deep.
const MIN_SPLIT_DEPTH: usize = 128;
/// No tiling has shallower stages.
const MIN_STAGE_DEPTH: usize = 4;
/// The partial sums that keep a compute unit busy.
const PARTIALS_PER_UNIT: usize = 128 * 128;
/// The most pieces narrower than a vector that a work-item has registers for, in one stage.
const MAX_NARROW_PIECES: usize = 32;

#[derive(Clone, Copy, Debug)]
pub(super) struct Route {
    pub tiling: Tiling,
    /// The rows and columns of the rectangle of tiles.
    pub tiles: [usize; 2],
    /// For each operand that is repacked, the layout of the copy.
    pub repack: [Option<Layout>; 2],
    /// The side whose operand is loaded once for a pair of work-groups, which have neighbouring tiles.
    pub shared: Option<usize>,
    /// The depth is cut into this many runs, whose products are summed afterwards.
    pub splits: usize,
    pub split_depth: usize,
}

struct Problem<'a, T: MatmulScalar> {
    device: &'a Device,
    product: Product<'a, T>,
    arithmetic: Arithmetic,
    options: &'a MatmulOptions,
}

impl Route {
    /// The route that the cost model takes for the fastest, and its time.
    pub fn choose<T: MatmulScalar>(
        device: &Device,
        product: Product<'_, T>,
        options: &MatmulOptions,
    ) -> Result<Timed> {
        let arithmetic = options.arithmetic::<T>(device);
        let problem = Problem { device, product, arithmetic, options };
        let tables = Tables::new(device, arithmetic, options.rows);
        let of_engine = |engine| {
            let usual = match options.is_update {
                true => problem.fastest(engine, tables.few_rows(engine)),
                false => problem.fastest(engine, tables.rows(engine)),
            };
            usual.or_else(|| problem.fastest(engine, tables.fallback(engine)))
        };
        let fastest = match (options.tiling, options.engine) {
            (Some(tiling), _) => problem.fastest(tiling.engine, &[Row::new(tiling, [100; 4])]),
            (_, Some(engine)) => of_engine(engine),
            _ => {
                let mut each = tables.engines().filter_map(of_engine);
                let usual = if options.is_update { each.next() } else { each.reduce(faster) };
                usual.or_else(|| of_engine(Engine::Registers))
            }
        };
        fastest.ok_or_else(|| {
            let forced = options.tiling.map(|tiling| tiling.engine).or(options.engine);
            let (engine, ty) = (forced.unwrap_or(Engine::Registers), type_name::<T>());
            let what = format!("the {engine:?} engine for this product of {ty} matrices");
            Error::Unsupported { device: device.to_string(), what }
        })
    }

    /// Warp-groups stay resident, so that the next tile's operands arrive while this one is stored.
    pub fn schedule<I: MatmulScalar, T: MatmulScalar>(
        &self,
        info: &DeviceInfo,
        main_loop: &MainLoop<I>,
        product: &Product<'_, T>,
    ) -> Schedule {
        let all = Schedule::new(main_loop, product.extent()).batch(product.batch);
        let schedule = product
            .scheduled_triangle()
            .into_iter()
            .fold(all, Schedule::triangle)
            .shares_of(self.splits, self.split_depth);
        match self.tiling.engine {
            Engine::WarpGroups => {
                schedule.resident(cost::units(info) * self.tiling.groups_per_unit, self.shared)
            }
            _ => schedule,
        }
    }

    /// The elements of each repacked operand, and of the partial products.
    pub fn workspace<T: MatmulScalar>(&self, product: &Product<'_, T>) -> ([usize; 2], usize) {
        let copy = |side: usize| {
            self.repack[side].map_or(0, |layout| packed_len(&product.operands[side], layout))
        };
        let [m, n, _] = product.extent();
        let pitch = partials::pitch::<T::Accumulator>(n);
        ([copy(0), copy(1)], partial_len(self.splits, [m, pitch, product.batch]))
    }

    pub fn requirement<T: MatmulScalar>(&self, product: &Product<'_, T>) -> Requirement {
        let (copies, partials) = self.workspace(product);
        requirement::<T>(copies, partials)
    }

    /// Whether the lines of each operand run along the depth, as the engine gets it.
    pub fn along_depth<T: MatmulScalar>(&self, product: &Product<'_, T>) -> [bool; 2] {
        [0, 1].map(|side| {
            self.repack[side].unwrap_or(product.operands[side].layout()) == Layout::RowMajor
        })
    }

    /// The elements in a piece of each operand, as the engine gets it.
    pub fn widths<T: MatmulScalar>(&self, product: &Product<'_, T>) -> [usize; 2] {
        let width = |side: usize| access_width(&product.operands[side]);
        [0, 1].map(|side| self.repack[side].map_or(width(side), |_| vector_len::<T>()))
    }

    /// The pieces of one stage that are narrower than a vector.
    pub fn narrow_pieces<T: MatmulScalar>(&self, product: &Product<'_, T>) -> usize {
        let sides = self.tiling.tile.into_iter().zip(self.widths(product));
        let narrow = sides.filter(|&(_, width)| width < vector_len::<T>());
        narrow.map(|(lines, width)| lines * self.tiling.tile[2] / width).sum()
    }
}

/// A route, and its time by the cost model.
pub(super) type Timed = (Route, f64);

fn faster(a: Timed, b: Timed) -> Timed {
    if b.1 < a.1 { b } else { a }
}

fn partial_len(splits: usize, sizes: [usize; 3]) -> usize {
    if splits > 1 { sizes.into_iter().fold(splits, usize::saturating_mul) } else { 0 }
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
    let copies = [copies.max().unwrap_or(0).saturating_mul(batch); 2];
    requirement::<T>(copies, 0).or(room_for_updates::<T>(info, [m, n, k], batch))
}

/// The same for [`MatmulOptions::for_update`], which copies no operand.
pub(crate) fn room_for_updates<T: MatmulScalar>(
    info: &DeviceInfo,
    [m, n, k]: [usize; 3],
    batch: usize,
) -> Requirement {
    let [rows, cols] = [m, n].map(partials::pitch::<T::Accumulator>);
    let partials = |splits: usize| partial_len(splits, [rows, cols, batch]);
    let wanted = partials(k / MIN_SPLIT_DEPTH).min(cost::units(info) * PARTIALS_PER_UNIT);
    let needed = partials(fewest_splits(info, k, MIN_STAGE_DEPTH));
    requirement::<T>([0; 2], wanted.max(needed))
}

fn worth_repacking(info: &DeviceInfo, [m, n, k]: [usize; 3]) -> [bool; 2] {
    let large = m.saturating_mul(n).saturating_mul(k) >= REPACK_REUSE.pow(3);
    [n, m].map(|uses| large && uses >= REPACK_REUSE && info.kind != DeviceKind::Cpu)
}

/// The splits that keep a work-item's loop within what the device allows.
fn fewest_splits(info: &DeviceInfo, k: usize, stage_depth: usize) -> usize {
    info.max_loop_iterations.map_or(1, |limit| k.div_ceil(stage_depth * limit / 2).max(1))
}

impl<T: MatmulScalar> Problem<'_, T> {
    fn fastest<'r>(
        &self,
        engine: Engine,
        rows: impl IntoIterator<Item = &'r Row>,
    ) -> Option<Timed> {
        let [left, right] = [0, 1].map(|side| self.repack_choices(engine, side));
        let sharings = self.sharing_choices(engine);
        let with_row = |row: &Row| {
            let repacks =
                left.iter().flat_map(|&left| right.iter().map(move |&right| [left, right]));
            let each =
                repacks.flat_map(|repack| sharings.iter().map(move |&shared| (repack, shared)));
            each.filter_map(|(repack, shared)| self.fastest_split(engine, row, repack, shared))
                .reduce(faster)
        };
        rows.into_iter().filter_map(with_row).reduce(faster)
    }

    /// The side that pairs of work-groups share, if any. Only bulk copies can fill the stages of two.
    fn sharing_choices(&self, engine: Engine) -> &[Option<usize>] {
        match &self.options.shared {
            _ if engine != Engine::WarpGroups || self.product.triangle.is_some() => &[None],
            Some(forced) => std::slice::from_ref(forced),
            None => &[None, Some(0), Some(1)],
        }
    }

    /// An operand as it is, if the engine can take it so, and a copy, if that could be faster.
    fn repack_choices(&self, engine: Engine, side: usize) -> Vec<Option<Layout>> {
        let (operand, is_bulk) = (&self.product.operands[side], engine == Engine::WarpGroups);
        let only_along_depth = is_bulk && self.arithmetic.input == MatrixInput::Tf32;
        let layout = if only_along_depth { Layout::RowMajor } else { operand.layout() };
        let is_ideal = is_aligned(operand) && (!is_bulk || is_on_sectors(operand));
        let is_unusable = layout != operand.layout() || is_bulk && !is_aligned(operand);
        match self.options.repack {
            _ if is_unusable => vec![Some(layout)],
            _ if is_ideal || engine == Engine::TileProduct => vec![None],
            Some(true) => vec![Some(layout)],
            _ => vec![None, Some(layout)],
        }
    }

    fn fastest_split(
        &self,
        engine: Engine,
        row: &Row,
        repack: [Option<Layout>; 2],
        shared: Option<usize>,
    ) -> Option<Timed> {
        let (product, tiling) = (&self.product, row.tiling(engine));
        let ([m, n, k], [rows, cols, depth]) = (product.extent(), tiling.tile);
        let tiles = schedule::tiles([m, n], [rows, cols], shared, product.scheduled_triangle())?;
        let whole = Route { tiling, tiles, repack, shared, splits: 1, split_depth: k };
        if !self.can_run(whole) {
            return None;
        }
        let split = |splits: usize| {
            let split_depth = k.div_ceil(splits).next_multiple_of(depth);
            Route { splits: k.div_ceil(split_depth), split_depth, ..whole }
        };
        let speed = row.speed(whole.along_depth(product));
        let time = |route| match self.options.repack {
            Some(false) => repack.iter().flatten().count() as f64,
            _ => cost::time(self.device.info(), self.arithmetic, product, route, speed),
        };
        let routes =
            self.split_choices(whole).map(split).into_iter().filter(|&it| self.has_room(it));
        routes.map(|route| (route, time(route))).reduce(faster)
    }

    fn can_run(&self, route: Route) -> bool {
        let (product, tiling) = (&self.product, route.tiling);
        let engine_can = match tiling.engine {
            Engine::WarpGroups => {
                product.operands.iter().all(is_within_bulk_limits) && product.batch < BULK_LIMIT
            }
            Engine::Fragments => {
                route.narrow_pieces(product)
                    <= MAX_NARROW_PIECES * tiling.group_size(self.device.info())
            }
            Engine::Registers | Engine::TileProduct => true,
        };
        engine_can && tiling.fits::<T>(self.device, self.arithmetic, route.along_depth(product))
    }

    fn has_room(&self, route: Route) -> bool {
        let ([left, right], partials) = route.workspace(&self.product);
        let bytes = [
            (left, size_of::<T>()),
            (right, size_of::<T>()),
            (partials, size_of::<T::Accumulator>()),
        ];
        let largest =
            usize::try_from(self.device.info().max_allocation_bytes).unwrap_or(usize::MAX);
        let room = self.options.room.unwrap_or([largest, largest, usize::MAX]);
        bytes.into_iter().zip(room).all(|((len, size), room)| len.saturating_mul(size) <= room)
    }

    /// The fewest splits of the depth that the device allows, and those that fill it so many times.
    fn split_choices(&self, Route { tiling, tiles, .. }: Route) -> [usize; 6] {
        let (info, [.., k]) = (self.device.info(), self.product.extent());
        let tiles = (tiles[0] * tiles[1]).saturating_mul(self.product.batch);
        let (units, most) = (cost::units(info), tiling.groups_per_unit);
        let groups =
            [0, units / 2, units, units * most.div_ceil(2), units * most, 2 * units * most];
        let filling = |groups: usize| (groups / tiles).min(k / MIN_SPLIT_DEPTH);
        let fewest = fewest_splits(info, k, tiling.tile[2]);
        groups.map(|groups| self.options.splits.unwrap_or(filling(groups)).max(fewest))
    }
}
