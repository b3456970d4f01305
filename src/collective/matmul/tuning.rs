//! The tilings worth trying, as data.
//!
//! A speed is what a tiling reaches on a large product, as a share of the best in its table. The
//! large tilings for GPUs were measured on Hopper, and the speeds of the small ones are estimates.
//! Other devices take the entries that fit them. Oblong tiles of 16 lines are for thin products.

use super::tiling::{Arithmetic, Engine, Tiling, is_roomy};
use crate::{Aspect, DeviceInfo, DeviceKind, Family, MatrixInput, ScalarType};

/// A tiling, and its speed in per cent.
pub(super) type Tuned = (Tiling, usize);

const fn registers(tile: [usize; 3], part: [usize; 2], groups_per_unit: usize) -> Tiling {
    Tiling { engine: Engine::Registers, tile, part, stages: 2, groups_per_unit }
}

const fn fragments(
    tile: [usize; 3],
    part: [usize; 2],
    stages: usize,
    groups_per_unit: usize,
) -> Tiling {
    Tiling { engine: Engine::Fragments, tile, part, stages, groups_per_unit }
}

const fn warp_groups(tile: [usize; 3], stages: usize) -> Tiling {
    Tiling { engine: Engine::WarpGroups, tile, part: [64, tile[1]], stages, groups_per_unit: 1 }
}

const fn tile_product(rows: usize, cols: usize) -> Tiling {
    let tile = [rows, cols, 64];
    Tiling { engine: Engine::TileProduct, tile, part: [rows, 1], stages: 1, groups_per_unit: 1 }
}

// These three are ahead only when the left operand's lines run along the depth and the right's do
// not. The first also needs room for two of its work-groups.
const DEEP_REGISTERS: Tiling = registers([128, 128, 16], [8, 8], 2);
const NARROW_FRAGMENTS: Tiling = fragments([128, 64, 16], [64, 32], 3, 2);
const SINGLE_STAGE_FRAGMENTS: Tiling = fragments([128, 128, 8], [64, 32], 1, 1);

const REGISTERS_4: &[Tuned] = &[
    (registers([128, 128, 8], [16, 8], 2), 100),
    (DEEP_REGISTERS, 80),
    (registers([64, 64, 16], [8, 4], 4), 80),
    (registers([32, 32, 16], [8, 4], 16), 50),
    (registers([16, 64, 32], [4, 4], 8), 33),
    (registers([64, 16, 32], [4, 4], 8), 33),
];

const REGISTERS_8: &[Tuned] = &[
    (registers([64, 128, 4], [8, 8], 2), 100),
    (registers([64, 64, 8], [4, 4], 2), 80),
    (registers([32, 32, 8], [4, 4], 4), 60),
];

/// For `f64` through the portable drivers, whose compilers do better with one large work-group.
const REGISTERS_8_LEAN: &[Tuned] = &[
    (registers([128, 128, 8], [8, 8], 1), 100),
    (registers([64, 64, 8], [4, 4], 2), 84),
    (registers([32, 32, 8], [4, 4], 4), 60),
];

const REGISTERS_16: &[Tuned] =
    &[(registers([64, 32, 4], [4, 4], 2), 100), (registers([16, 16, 8], [2, 2], 4), 50)];

/// A CPU's driver spills every sum at each barrier, so a deep stage is faster, but slow to compile.
/// A larger tile than this is slower.
const REGISTERS_CPU: &[Tuned] =
    &[(registers([32, 32, 8], [4, 4], 1), 30), (registers([32, 64, 32], [4, 8], 1), 100)];

const FRAGMENTS_I8: &[Tuned] = &[
    (fragments([128, 128, 64], [64, 64], 4, 2), 100),
    (fragments([64, 64, 64], [32, 32], 2, 4), 55),
];

const FRAGMENTS_HALF: &[Tuned] = &[
    (fragments([128, 256, 64], [64, 64], 3, 1), 100),
    (fragments([128, 128, 32], [64, 64], 2, 2), 70),
    (fragments([64, 64, 32], [32, 32], 2, 4), 40),
    (fragments([32, 32, 32], [32, 32], 2, 16), 25),
];

/// For a device whose copies pass through registers.
const FRAGMENTS_HALF_SYNCHRONOUS: &[Tuned] = &[
    (fragments([128, 256, 32], [64, 64], 1, 1), 100),
    (fragments([128, 128, 32], [64, 32], 2, 2), 82),
    (fragments([64, 64, 32], [32, 32], 2, 4), 55),
    (fragments([32, 32, 32], [32, 32], 2, 16), 35),
];

const FRAGMENTS_TF32: &[Tuned] = &[
    (fragments([128, 256, 32], [64, 64], 3, 1), 100),
    (fragments([128, 128, 16], [64, 64], 2, 2), 80),
    (fragments([64, 64, 16], [32, 32], 2, 4), 55),
    (fragments([32, 32, 16], [16, 32], 2, 8), 25),
];

const FRAGMENTS_8: &[Tuned] = &[
    (fragments([128, 128, 16], [64, 32], 4, 1), 100),
    (NARROW_FRAGMENTS, 90),
    (fragments([64, 64, 16], [32, 32], 3, 3), 92),
    (fragments([64, 64, 8], [32, 32], 4, 4), 90),
    (fragments([32, 32, 16], [16, 16], 2, 6), 45),
    (fragments([16, 64, 16], [16, 16], 3, 4), 35),
    (fragments([64, 16, 16], [16, 16], 3, 4), 35),
];

const FRAGMENTS_8_LEAN: &[Tuned] = &[
    (fragments([128, 64, 8], [64, 32], 2, 2), 100),
    (SINGLE_STAGE_FRAGMENTS, 94),
    (fragments([64, 64, 8], [32, 32], 3, 3), 88),
    (fragments([32, 32, 16], [16, 16], 2, 6), 55),
    (fragments([16, 64, 16], [16, 16], 3, 4), 35),
    (fragments([64, 16, 16], [16, 16], 3, 4), 35),
];

const FRAGMENTS_16: &[Tuned] =
    &[(fragments([64, 64, 8], [32, 32], 3, 2), 100), (fragments([32, 32, 8], [16, 16], 2, 4), 70)];

/// The tiles of 64 rows or columns also serve thin products, whose copies stop at the edge.
const WARP_GROUPS_HALF: &[Tuned] = &[
    (warp_groups([128, 256, 64], 4), 100),
    (warp_groups([128, 192, 64], 4), 97),
    (warp_groups([128, 128, 64], 6), 95),
    (warp_groups([64, 256, 64], 5), 88),
    (warp_groups([64, 128, 64], 8), 70),
    (warp_groups([128, 64, 64], 8), 60),
    (warp_groups([64, 64, 64], 12), 50),
];

const WARP_GROUPS_TF32: &[Tuned] = &[
    (warp_groups([128, 256, 32], 4), 100),
    (warp_groups([128, 192, 32], 4), 95),
    (warp_groups([128, 128, 32], 6), 90),
    (warp_groups([64, 128, 32], 8), 60),
    (warp_groups([64, 64, 32], 12), 45),
];

const TILE_PRODUCTS: &[Tuned] = &[
    (tile_product(512, 256), 100),
    (tile_product(128, 256), 90),
    (tile_product(64, 64), 60),
    (tile_product(256, 16), 40),
];

/// A tiling's speed on operands whose lines do or do not run `along_depth`.
pub(super) fn speed_in_layout(
    (tiling, speed): Tuned,
    info: &DeviceInfo,
    along_depth: [bool; 2],
) -> usize {
    let favoured = match tiling {
        DEEP_REGISTERS => is_roomy(info),
        other => [NARROW_FRAGMENTS, SINGLE_STAGE_FRAGMENTS].contains(&other),
    };
    if favoured && along_depth == [true, false] { 106 } else { speed }
}

/// The most speed that a warp-group tiling has if its operands' lines start inside a sector. The
/// cache then bounds it, in proportion to the multiplies that each loaded element feeds.
pub(super) fn speed_off_sector(tiling: Tiling) -> usize {
    let [rows, cols, _] = tiling.tile;
    rows * cols / (rows + cols)
}

pub(super) fn table(engine: Engine, arithmetic: Arithmetic, info: &DeviceInfo) -> &'static [Tuned] {
    match engine {
        Engine::Registers if info.kind == DeviceKind::Cpu => match arithmetic.input {
            MatrixInput::Exact(ScalarType::F32 | ScalarType::F64) if !arithmetic.complex => {
                REGISTERS_CPU
            }
            _ => &REGISTERS_CPU[..1],
        },
        Engine::Registers => match arithmetic.sum_bytes() {
            4 => REGISTERS_4,
            8 if arithmetic.complex || is_roomy(info) => REGISTERS_8,
            8 => REGISTERS_8_LEAN,
            _ => REGISTERS_16,
        },
        Engine::Fragments => match arithmetic.input_bytes() {
            1 => FRAGMENTS_I8,
            2 if info.has(Aspect::AsyncCopy) => FRAGMENTS_HALF,
            2 => FRAGMENTS_HALF_SYNCHRONOUS,
            4 => FRAGMENTS_TF32,
            8 if is_roomy(info) => FRAGMENTS_8,
            8 => FRAGMENTS_8_LEAN,
            _ => FRAGMENTS_16,
        },
        Engine::WarpGroups if arithmetic.input == MatrixInput::Tf32 => WARP_GROUPS_TF32,
        Engine::WarpGroups => WARP_GROUPS_HALF,
        Engine::TileProduct => TILE_PRODUCTS,
    }
}

/// Whether an engine is worth choosing unasked for a product of `[m, n, k]`.
pub(super) fn pays(
    engine: Engine,
    arithmetic: Arithmetic,
    info: &DeviceInfo,
    [m, n, _]: [usize; 3],
) -> bool {
    match engine {
        // Only these cards multiply `f64` faster on their matrix units than on their other ones.
        Engine::Fragments if arithmetic.sum == ScalarType::F64 => {
            info.family == Some(Family::Hopper) || info.architecture.as_deref() == Some("sm_80")
        }
        // A CPU's driver only emulates fragments.
        Engine::Fragments => info.kind != DeviceKind::Cpu,
        Engine::WarpGroups => m.min(n) >= 128 || m.max(n) >= 1024,
        Engine::Registers | Engine::TileProduct => true,
    }
}
