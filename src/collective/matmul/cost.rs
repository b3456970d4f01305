//! The time of a route in nanoseconds, as a model. Only its order among a product's routes matters.
//!
//! A compute unit takes its work-groups in turns, of which a wave is resident at once. A stage takes
//! as long as the multiplies of all those, or as one load if that is longer.
//!
//! The figures for a GPU are fitted to the times that `compat bench routes` measures on an H100 or H200;
//! `scripts/fit-cost.py` makes such a fit. The rows' speeds scale them to each tiling.

use super::plan::Product;
use super::route::Route;
use super::tiling::{Arithmetic, Engine};
use super::{CACHE_LINE_BYTES, MatmulScalar, SECTOR_BYTES, VECTOR_BYTES};
use crate::{DeviceInfo, DeviceKind, Element, Matrix};

/// The work-items that keep a compute unit busy, if its registers hold so many.
const BUSY_ITEMS: usize = 512;
/// What the work-groups of a pair take to meet.
const PAIRING: f64 = 120.0;

/// What one compute unit takes for each part of an engine's work.
struct Work {
    /// The real multiply-adds in a nanosecond, with a row of speed 100.
    rate: f64,
    /// From the start of a wave to its first multiply.
    start: f64,
    /// The least time of a stage.
    latency: f64,
    /// The turns that a last wave of one work-group loses, on a unit that would have room for many.
    idle: f64,
    /// For each piece of an operand that is narrower than a vector.
    narrow_load: f64,
    /// For each byte of an operand that it loads itself, and again if the operand's lines start inside sectors.
    load: f64,
    split_sector: f64,
    /// The share that memory takes longer for an operand of whose lines a stage takes less than a cache line.
    short_run: f64,
    /// For each byte of a tile of the result, and for each store that is narrower than a vector.
    store: f64,
    narrow_store: f64,
}

#[rustfmt::skip]
impl Work {
    const REGISTERS: Self = Self { rate: 170.0, start: 530.0, latency: 460.0, idle: 1.2, narrow_load: 0.0041, load: 0.0, split_sector: 0.0, short_run: 0.0, store: 0.0032, narrow_store: 0.04 };
    const FRAGMENTS: Self = Self { rate: 1800.0, start: 1300.0, latency: 230.0, idle: 0.65, narrow_load: 0.04, load: 0.0, split_sector: 0.0007, short_run: 0.58, store: 0.017, narrow_store: 0.038 };
    const WARP_GROUPS: Self = Self { rate: 5250.0, start: 390.0, latency: 130.0, idle: 0.2, narrow_load: 0.0, load: 0.0019, split_sector: 0.0076, short_run: 0.0, store: 0.031, narrow_store: 0.025 };
    const CPU: Self = Self { rate: 45.0, start: 0.0, latency: 0.0, idle: 0.0, narrow_load: 0.0, load: 0.0, split_sector: 0.0, short_run: 0.0, store: 0.5, narrow_store: 0.0 };
}

impl Work {
    /// The rates above are for 4-byte sums in registers, and for 2-byte inputs to matrix units.
    fn of(info: &DeviceInfo, engine: Engine, arithmetic: Arithmetic) -> Self {
        let sum_bytes = arithmetic.sum.size_bytes() as f64;
        let input_bytes = arithmetic.input.storage().size_bytes();
        let (work, scale) = match engine {
            _ if info.kind == DeviceKind::Cpu => (Self::CPU, 4.0 / sum_bytes),
            Engine::TileProduct => (Self::CPU, 4.0 / sum_bytes),
            Engine::Registers => (Self::REGISTERS, 4.0 / sum_bytes),
            Engine::Fragments if input_bytes == 8 => (Self::FRAGMENTS, 0.136),
            Engine::Fragments => (Self::FRAGMENTS, 2.0 / input_bytes as f64),
            Engine::WarpGroups => (Self::WARP_GROUPS, 2.0 / input_bytes as f64),
        };
        Self { rate: work.rate * scale / if arithmetic.complex { 4.0 } else { 1.0 }, ..work }
    }
}

/// What the whole device takes.
struct Overhead {
    /// For each launch: on the device, and meanwhile on the host.
    launch: [f64; 2],
    /// For each byte of the three matrices, were there only one compute unit.
    memory: f64,
    /// The same for each byte of the workspace, which is written and read again.
    workspace: f64,
}

impl Overhead {
    const GPU: Self = Self { launch: [2740.0, 4000.0], memory: 0.033, workspace: 0.063 };
    const CPU: Self = Self { launch: [20_000.0, 0.0], memory: 0.0, workspace: 0.2 };
}

pub(super) fn units(info: &DeviceInfo) -> usize {
    info.compute_units.unwrap_or(16).max(1)
}

/// Whether the step between lines is whole sectors.
pub(super) fn is_on_sectors<T: Element>(matrix: &Matrix<'_, T>) -> bool {
    matrix.ld().is_multiple_of(SECTOR_BYTES / size_of::<T>())
}

fn product_of<const N: usize>(factors: [usize; N]) -> f64 {
    factors.into_iter().map(|factor| factor as f64).product()
}

/// The time of a route whose tiling has this `speed`. Of two things that go on at once, the longer
/// never quite hides the shorter, so they add up as the sides of a right triangle do.
pub(super) fn time<T: MatmulScalar>(
    info: &DeviceInfo,
    arithmetic: Arithmetic,
    product: &Product<'_, T>,
    route: Route,
    speed: usize,
) -> f64 {
    let overhead = if info.kind == DeviceKind::Cpu { Overhead::CPU } else { Overhead::GPU };
    let work = Work::of(info, route.tiling.engine, arithmetic);
    let tiles = tiles_time(info, &work, product, route, speed);

    let ([m, n, k], units) = (product.extent(), units(info) as f64);
    let is_short = route.tiling.tile[2] * size_of::<T>() < CACHE_LINE_BYTES;
    let slowed = route
        .along_depth(product)
        .map(|along| if along && is_short { 1.0 + work.short_run } else { 1.0 });
    let elements =
        slowed[0] * product_of([m, k]) + slowed[1] * product_of([n, k]) + product_of([m, n]);
    let memory = elements * product_of([product.batch, size_of::<T>()]) * overhead.memory / units;

    let ([left, right], partials) = route.workspace(product);
    let copies = (left as f64 + right as f64) * size_of::<T>() as f64;
    let workspace = copies + product_of([partials, arithmetic.sum_bytes()]);
    let launches = 1 + usize::from(route.repack != [None; 2]) + usize::from(route.splits > 1);
    let [on_device, on_host] = overhead.launch.map(|each| each * launches as f64);
    (tiles.hypot(memory) + workspace * overhead.workspace / units + on_device).hypot(on_host)
}

/// The time of an `f32` product from `bf16` pieces, which take `bytes`. It makes five launches.
pub(super) fn time_from_pieces(
    info: &DeviceInfo,
    product: &Product<'_, f32>,
    route: Route,
    speed: usize,
    bytes: usize,
) -> f64 {
    let cutting = bytes as f64 * Overhead::GPU.workspace / units(info) as f64;
    let [on_device, on_host] = Overhead::GPU.launch.map(|each| each * 5.0);
    (tiles_time(info, &Work::WARP_GROUPS, product, route, speed) + cutting + on_device)
        .hypot(on_host)
}

/// The time that the busiest compute unit spends on its tiles.
fn tiles_time<T: MatmulScalar>(
    info: &DeviceInfo,
    work: &Work,
    product: &Product<'_, T>,
    route: Route,
    speed: usize,
) -> f64 {
    let Route { tiling, tiles, splits, split_depth, repack, shared } = route;
    let [rows, cols, depth] = tiling.tile;
    let groups = product_of([tiles[0], tiles[1], product.batch, splits]);
    let turns = (groups / units(info) as f64).ceil();
    let waves = (turns / tiling.groups_per_unit as f64).ceil();
    let wanted = tiling.groups_per_unit.min(BUSY_ITEMS.div_ceil(tiling.group_size(info)));
    let last_wave = turns - (waves - 1.0) * tiling.groups_per_unit as f64;
    let lost_turns = work.idle * (last_wave.recip() - (wanted as f64).recip()).max(0.0);

    let load = |side: usize| {
        let splits_sectors = repack[side].is_none() && !is_on_sectors(&product.operands[side]);
        let byte = work.load + if splits_sectors { work.split_sector } else { 0.0 };
        let share = if shared == Some(side) { 0.5 } else { 1.0 };
        product_of([tiling.tile[side], depth, size_of::<T>()]) * share * byte
    };
    let stage = product_of([rows, cols, depth, 100]) / (work.rate * speed as f64)
        + work.narrow_load * route.narrow_pieces(product) as f64
        + load(0)
        + load(1);
    let stages = split_depth.div_ceil(depth) as f64;

    let (entry_bytes, store_bytes) = match splits {
        1 => (product.entry_bytes, product.store_bytes),
        _ => (size_of::<T::Accumulator>(), VECTOR_BYTES),
    };
    let narrow_stores = if store_bytes < VECTOR_BYTES { 1.0 / store_bytes as f64 } else { 0.0 };
    let byte = work.store + work.narrow_store * narrow_stores;
    shared.map_or(0.0, |_| PAIRING)
        + waves * work.start
        + stages * ((turns + lost_turns) * stage).max(waves * work.latency)
        + turns * product_of([rows, cols, entry_bytes]) * byte
}
