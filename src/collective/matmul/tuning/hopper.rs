//! Hopper's rows. The lean ones are for the portable drivers, which give a work-group 48 KiB.

use super::{Arithmetic, Engine, Row};
use crate::{Aspect, DeviceInfo, MatrixInput};

pub(super) fn rows(
    engine: Engine,
    arithmetic: Arithmetic,
    info: &DeviceInfo,
) -> Option<&'static [Row]> {
    let is_lean = info.local_memory_bytes <= 64 << 10;
    Some(match engine {
        Engine::Registers => match arithmetic.sum_bytes() {
            4 if is_lean => REGISTERS_4_LEAN,
            4 => REGISTERS_4,
            8 if is_lean && !arithmetic.complex => REGISTERS_8_LEAN,
            8 if !is_lean && arithmetic.complex => REGISTERS_8_COMPLEX,
            8 => REGISTERS_8,
            _ => REGISTERS_16,
        },
        Engine::Fragments => match arithmetic.input_bytes() {
            1 => FRAGMENTS_1,
            2 if info.has(Aspect::AsyncCopy) => FRAGMENTS_2,
            2 => FRAGMENTS_2_SYNCHRONOUS,
            4 => FRAGMENTS_4,
            8 if is_lean => FRAGMENTS_8_LEAN,
            8 => FRAGMENTS_8,
            _ => FRAGMENTS_16,
        },
        Engine::WarpGroups if arithmetic.input == MatrixInput::Tf32 => WARP_GROUPS_4,
        Engine::WarpGroups => WARP_GROUPS_2,
        Engine::TileProduct => return None,
    })
}

/// The first is the fastest on large products, so the others stay too far behind to win by their finer turns.
#[rustfmt::skip]
const REGISTERS_4: &[Row] = &[
    Row { tile: [128, 128, 8], part: [16, 8], stages: 2, per_unit: 2, speeds: [100; 4] },
    Row { tile: [64, 128, 16], part: [8, 8], stages: 2, per_unit: 3, speeds: [97; 4] },
    Row { tile: [128, 64, 8], part: [8, 8], stages: 2, per_unit: 4, speeds: [97; 4] },
    Row { tile: [64, 128, 32], part: [8, 4], stages: 2, per_unit: 1, speeds: [85; 4] },
    Row { tile: [64, 64, 16], part: [8, 4], stages: 2, per_unit: 4, speeds: [94; 4] },
    Row { tile: [32, 64, 16], part: [4, 4], stages: 2, per_unit: 6, speeds: [74; 4] },
    Row { tile: [64, 32, 16], part: [4, 4], stages: 2, per_unit: 6, speeds: [78; 4] },
    Row { tile: [32, 32, 16], part: [8, 4], stages: 2, per_unit: 16, speeds: [68; 4] },
    Row { tile: [32, 32, 16], part: [4, 4], stages: 2, per_unit: 12, speeds: [69; 4] },
    Row { tile: [16, 64, 32], part: [4, 4], stages: 2, per_unit: 8, speeds: [58; 4] },
    Row { tile: [64, 16, 32], part: [4, 4], stages: 2, per_unit: 8, speeds: [59; 4] },
    Row { tile: [16, 16, 32], part: [2, 2], stages: 2, per_unit: 12, speeds: [31; 4] },
];

#[rustfmt::skip]
const REGISTERS_4_LEAN: &[Row] = &[
    Row { tile: [128, 128, 8], part: [16, 8], stages: 2, per_unit: 2, speeds: [100; 4] },
    Row { tile: [64, 64, 16], part: [8, 4], stages: 2, per_unit: 4, speeds: [85; 4] },
    Row { tile: [32, 32, 16], part: [8, 4], stages: 2, per_unit: 16, speeds: [68; 4] },
    Row { tile: [32, 32, 16], part: [4, 4], stages: 2, per_unit: 12, speeds: [64; 4] },
    Row { tile: [16, 64, 32], part: [4, 4], stages: 2, per_unit: 8, speeds: [55; 4] },
    Row { tile: [64, 16, 32], part: [4, 4], stages: 2, per_unit: 8, speeds: [55; 4] },
];

#[rustfmt::skip]
pub(super) const REGISTERS_8: &[Row] = &[
    Row { tile: [64, 128, 4], part: [8, 8], stages: 2, per_unit: 2, speeds: [100; 4] },
    Row { tile: [64, 64, 8], part: [4, 4], stages: 2, per_unit: 2, speeds: [86; 4] },
    Row { tile: [32, 32, 8], part: [4, 4], stages: 2, per_unit: 4, speeds: [71; 4] },
];

#[rustfmt::skip]
const REGISTERS_8_COMPLEX: &[Row] = &[
    Row { tile: [128, 128, 16], part: [8, 4], stages: 2, per_unit: 1, speeds: [109, 104, 111, 108] },
    Row { tile: [64, 128, 4], part: [8, 8], stages: 2, per_unit: 2, speeds: [100; 4] },
    Row { tile: [64, 64, 8], part: [4, 4], stages: 2, per_unit: 2, speeds: [98; 4] },
    Row { tile: [32, 32, 8], part: [4, 4], stages: 2, per_unit: 4, speeds: [90; 4] },
];

/// These drivers' compilers do better with one large work-group.
#[rustfmt::skip]
const REGISTERS_8_LEAN: &[Row] = &[
    Row { tile: [128, 128, 8], part: [8, 8], stages: 2, per_unit: 1, speeds: [100; 4] },
    Row { tile: [64, 64, 8], part: [4, 4], stages: 2, per_unit: 2, speeds: [84; 4] },
    Row { tile: [32, 32, 8], part: [4, 4], stages: 2, per_unit: 4, speeds: [60; 4] },
];

#[rustfmt::skip]
const REGISTERS_16: &[Row] = &[
    Row { tile: [64, 32, 4], part: [4, 4], stages: 2, per_unit: 2, speeds: [100; 4] },
    Row { tile: [16, 16, 8], part: [2, 2], stages: 2, per_unit: 4, speeds: [50; 4] },
];

#[rustfmt::skip]
const FRAGMENTS_1: &[Row] = &[
    Row { tile: [128, 128, 64], part: [64, 64], stages: 4, per_unit: 2, speeds: [100; 4] },
    Row { tile: [64, 64, 64], part: [32, 32], stages: 2, per_unit: 4, speeds: [55; 4] },
];

#[rustfmt::skip]
const FRAGMENTS_2: &[Row] = &[
    Row { tile: [128, 256, 64], part: [64, 64], stages: 3, per_unit: 1, speeds: [100; 4] },
    Row { tile: [128, 128, 32], part: [64, 64], stages: 2, per_unit: 2, speeds: [83; 4] },
    Row { tile: [64, 64, 64], part: [32, 32], stages: 3, per_unit: 3, speeds: [65; 4] },
    Row { tile: [64, 64, 32], part: [32, 32], stages: 2, per_unit: 4, speeds: [50; 4] },
    Row { tile: [128, 32, 32], part: [32, 32], stages: 3, per_unit: 4, speeds: [48; 4] },
    Row { tile: [32, 128, 32], part: [32, 32], stages: 3, per_unit: 4, speeds: [49; 4] },
    Row { tile: [32, 32, 64], part: [16, 16], stages: 3, per_unit: 6, speeds: [18; 4] },
    Row { tile: [32, 32, 32], part: [32, 32], stages: 2, per_unit: 16, speeds: [19; 4] },
];

/// For a device whose copies pass through registers.
#[rustfmt::skip]
const FRAGMENTS_2_SYNCHRONOUS: &[Row] = &[
    Row { tile: [128, 256, 32], part: [64, 64], stages: 1, per_unit: 1, speeds: [100; 4] },
    Row { tile: [128, 128, 32], part: [64, 32], stages: 2, per_unit: 2, speeds: [82; 4] },
    Row { tile: [64, 64, 32], part: [32, 32], stages: 2, per_unit: 4, speeds: [55; 4] },
    Row { tile: [32, 32, 32], part: [32, 32], stages: 2, per_unit: 16, speeds: [35; 4] },
];

#[rustfmt::skip]
const FRAGMENTS_4: &[Row] = &[
    Row { tile: [128, 256, 32], part: [64, 64], stages: 3, per_unit: 1, speeds: [100; 4] },
    Row { tile: [128, 128, 16], part: [64, 64], stages: 2, per_unit: 2, speeds: [80; 4] },
    Row { tile: [64, 64, 16], part: [32, 32], stages: 2, per_unit: 4, speeds: [55; 4] },
    Row { tile: [32, 32, 16], part: [16, 32], stages: 2, per_unit: 8, speeds: [25; 4] },
];

#[rustfmt::skip]
const FRAGMENTS_8: &[Row] = &[
    Row { tile: [128, 128, 16], part: [64, 32], stages: 4, per_unit: 1, speeds: [100; 4] },
    Row { tile: [128, 64, 16], part: [64, 32], stages: 3, per_unit: 2, speeds: [106, 90, 90, 90] },
    Row { tile: [64, 64, 16], part: [32, 32], stages: 3, per_unit: 3, speeds: [95; 4] },
    Row { tile: [64, 64, 8], part: [32, 32], stages: 4, per_unit: 4, speeds: [89; 4] },
    Row { tile: [128, 32, 16], part: [32, 32], stages: 2, per_unit: 3, speeds: [70; 4] },
    Row { tile: [32, 128, 16], part: [32, 32], stages: 2, per_unit: 3, speeds: [70; 4] },
    Row { tile: [64, 32, 16], part: [32, 16], stages: 3, per_unit: 4, speeds: [64; 4] },
    Row { tile: [32, 64, 16], part: [16, 32], stages: 3, per_unit: 4, speeds: [64; 4] },
    Row { tile: [32, 32, 32], part: [16, 16], stages: 3, per_unit: 3, speeds: [53; 4] },
    Row { tile: [32, 32, 16], part: [16, 16], stages: 2, per_unit: 6, speeds: [44; 4] },
    Row { tile: [16, 64, 16], part: [16, 16], stages: 3, per_unit: 4, speeds: [42; 4] },
    Row { tile: [64, 16, 16], part: [16, 16], stages: 3, per_unit: 4, speeds: [43; 4] },
];

#[rustfmt::skip]
const FRAGMENTS_8_LEAN: &[Row] = &[
    Row { tile: [128, 64, 8], part: [64, 32], stages: 2, per_unit: 2, speeds: [100; 4] },
    Row { tile: [128, 128, 8], part: [64, 32], stages: 1, per_unit: 1, speeds: [106, 94, 94, 94] },
    Row { tile: [64, 64, 8], part: [32, 32], stages: 3, per_unit: 3, speeds: [88; 4] },
    Row { tile: [32, 32, 16], part: [16, 16], stages: 2, per_unit: 6, speeds: [55; 4] },
    Row { tile: [16, 64, 16], part: [16, 16], stages: 3, per_unit: 4, speeds: [35; 4] },
    Row { tile: [64, 16, 16], part: [16, 16], stages: 3, per_unit: 4, speeds: [35; 4] },
];

#[rustfmt::skip]
const FRAGMENTS_16: &[Row] = &[
    Row { tile: [128, 64, 8], part: [32, 32], stages: 2, per_unit: 1, speeds: [105, 100, 104, 100] },
    Row { tile: [64, 64, 8], part: [32, 32], stages: 3, per_unit: 2, speeds: [100; 4] },
    Row { tile: [32, 32, 8], part: [16, 16], stages: 2, per_unit: 4, speeds: [70; 4] },
];

/// The tiles of 64 rows or columns also serve thin products, whose copies stop at the edge.
#[rustfmt::skip]
const WARP_GROUPS_2: &[Row] = &[
    Row { tile: [128, 256, 64], part: [64, 256], stages: 4, per_unit: 1, speeds: [100; 4] },
    Row { tile: [128, 192, 64], part: [64, 192], stages: 4, per_unit: 1, speeds: [98; 4] },
    Row { tile: [128, 128, 64], part: [64, 128], stages: 6, per_unit: 1, speeds: [94; 4] },
    Row { tile: [64, 256, 64], part: [64, 256], stages: 5, per_unit: 1, speeds: [78; 4] },
    Row { tile: [64, 128, 64], part: [64, 128], stages: 8, per_unit: 1, speeds: [66; 4] },
    Row { tile: [128, 64, 64], part: [64, 64], stages: 8, per_unit: 1, speeds: [69; 4] },
    Row { tile: [64, 64, 64], part: [64, 64], stages: 6, per_unit: 2, speeds: [57; 4] },
];

#[rustfmt::skip]
const WARP_GROUPS_4: &[Row] = &[
    Row { tile: [128, 256, 32], part: [64, 256], stages: 4, per_unit: 1, speeds: [100; 4] },
    Row { tile: [128, 192, 32], part: [64, 192], stages: 4, per_unit: 1, speeds: [98; 4] },
    Row { tile: [128, 128, 32], part: [64, 128], stages: 6, per_unit: 1, speeds: [94; 4] },
    Row { tile: [64, 128, 32], part: [64, 128], stages: 8, per_unit: 1, speeds: [66; 4] },
    Row { tile: [64, 64, 32], part: [64, 64], stages: 12, per_unit: 1, speeds: [57; 4] },
];

/// A work-item holds two tiles of sums, and a step of the depth takes three stages.
#[rustfmt::skip]
pub(super) const PIECES: Row = Row { tile: [128, 128, 64], part: [64, 128], stages: 6, per_unit: 1, speeds: [12; 4] };
