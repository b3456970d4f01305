//! NVIDIA's other cards. They have Hopper's registers and compiler, and so take most of its rows, but
//! less shared memory for the stages of their matrix units.

use super::{Arithmetic, Engine, Row, hopper};
use crate::{Aspect, DeviceInfo};

pub(super) fn rows(
    engine: Engine,
    arithmetic: Arithmetic,
    info: &DeviceInfo,
) -> Option<&'static [Row]> {
    match (engine, arithmetic.input_bytes()) {
        (Engine::Fragments, 1) => Some(FRAGMENTS_1),
        (Engine::Fragments, 2) if info.has(Aspect::AsyncCopy) => Some(FRAGMENTS_2),
        (Engine::Fragments, 2) => Some(FRAGMENTS_2_SYNCHRONOUS),
        (Engine::Registers, _) if arithmetic.sum_bytes() == 4 => Some(REGISTERS_4),
        // Hopper's largest complex tile spills here, on operands that are not aligned.
        (Engine::Registers, 8) if arithmetic.complex => Some(hopper::REGISTERS_8),
        (Engine::Fragments, 4) => Some(FRAGMENTS_4),
        _ => hopper::rows(engine, arithmetic, info),
    }
}

#[rustfmt::skip]
const REGISTERS_4: &[Row] = &[
    Row { tile: [128, 128, 8], part: [16, 8], stages: 2, per_unit: 2, speeds: [100; 4] },
    Row { tile: [64, 64, 16], part: [8, 4], stages: 2, per_unit: 3, speeds: [80; 4] },
    Row { tile: [32, 32, 16], part: [8, 4], stages: 2, per_unit: 8, speeds: [50; 4] },
    Row { tile: [16, 64, 16], part: [4, 4], stages: 2, per_unit: 6, speeds: [33; 4] },
    Row { tile: [64, 16, 16], part: [4, 4], stages: 2, per_unit: 6, speeds: [33; 4] },
];

#[rustfmt::skip]
const FRAGMENTS_1: &[Row] = &[
    Row { tile: [128, 128, 64], part: [64, 32], stages: 4, per_unit: 1, speeds: [100; 4] },
    Row { tile: [64, 64, 64], part: [32, 32], stages: 2, per_unit: 3, speeds: [60; 4] },
];

/// The first needs the 163 KiB of sm_80, and the next two fit the 99 KiB of the others.
#[rustfmt::skip]
const FRAGMENTS_2: &[Row] = &[
    Row { tile: [128, 256, 32], part: [64, 64], stages: 4, per_unit: 1, speeds: [100; 4] },
    Row { tile: [128, 256, 32], part: [64, 64], stages: 3, per_unit: 1, speeds: [97; 4] },
    Row { tile: [128, 128, 32], part: [64, 64], stages: 4, per_unit: 1, speeds: [88; 4] },
    Row { tile: [128, 128, 32], part: [64, 64], stages: 2, per_unit: 2, speeds: [70; 4] },
    Row { tile: [64, 64, 32], part: [32, 32], stages: 3, per_unit: 3, speeds: [45; 4] },
    Row { tile: [32, 32, 32], part: [32, 32], stages: 2, per_unit: 8, speeds: [25; 4] },
];

/// For a device whose copies pass through registers.
#[rustfmt::skip]
const FRAGMENTS_2_SYNCHRONOUS: &[Row] = &[
    Row { tile: [128, 256, 32], part: [64, 64], stages: 1, per_unit: 1, speeds: [100; 4] },
    Row { tile: [128, 128, 32], part: [64, 32], stages: 2, per_unit: 1, speeds: [82; 4] },
    Row { tile: [64, 64, 32], part: [32, 32], stages: 2, per_unit: 3, speeds: [55; 4] },
    Row { tile: [32, 32, 32], part: [32, 32], stages: 2, per_unit: 8, speeds: [35; 4] },
];

#[rustfmt::skip]
const FRAGMENTS_4: &[Row] = &[
    Row { tile: [128, 256, 16], part: [64, 64], stages: 3, per_unit: 1, speeds: [100; 4] },
    Row { tile: [128, 128, 16], part: [64, 64], stages: 2, per_unit: 2, speeds: [80; 4] },
    Row { tile: [64, 64, 16], part: [32, 32], stages: 2, per_unit: 4, speeds: [55; 4] },
    Row { tile: [32, 32, 16], part: [16, 32], stages: 2, per_unit: 8, speeds: [25; 4] },
];
