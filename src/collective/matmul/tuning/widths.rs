//! The tilings of users' main loops, whose tiles have a given width.
//!
//! They are smaller than GEMM's, so that a work-item has the registers for several tiles at once.

use super::super::MatmulOptions;
use super::{Arithmetic, Engine, Tables, Tiling};
use crate::kernel::bulk::LINE_BYTES;
use crate::{Device, DeviceInfo, MatrixInput};

/// The most work-items of a work-group whose tiles are more than 16 rows high.
const MAX_ITEMS: usize = 256;
/// The bytes of depth in a stage of fragments.
const STAGE_BYTES: usize = 64;

/// The tilings that a main loop tries in turn, whether they fit or not.
pub(in super::super) fn of_width(
    device: &Device,
    arithmetic: Arithmetic,
    width: usize,
    options: &MatmulOptions,
) -> impl Iterator<Item = Tiling> {
    let tables = Tables::new(device, arithmetic, super::RowSource::BuiltIn);
    let usual = || tables.engines().chain([Engine::Registers]).collect();
    let engines: Vec<_> = options.engine.map_or_else(usual, |engine| vec![engine]);
    engines.into_iter().flat_map(move |engine| tilings(device.info(), engine, arithmetic, width))
}

fn tilings(info: &DeviceInfo, engine: Engine, arithmetic: Arithmetic, width: usize) -> Vec<Tiling> {
    let tiling = |[height, depth]: [usize; 2], [rows, cols]: [usize; 2], stages| Tiling {
        engine,
        tile: [height, width, depth],
        part: [rows.min(height), cols.min(width)],
        stages,
        groups_per_unit: 1,
    };
    let (parts, pipelines): (&[[usize; 2]], Vec<[usize; 2]>) = match engine {
        Engine::TileProduct => (&[[64, 1]], vec![[256, 1], [16, 1]]),
        // These multiply TF32 only along the depth, and a box is 64 lines.
        Engine::WarpGroups if arithmetic.input == MatrixInput::Tf32 || width < 64 => return vec![],
        Engine::WarpGroups => {
            let depth = LINE_BYTES / arithmetic.input_bytes();
            return [5, 4, 3].map(|stages| tiling([128, depth], [64, width], stages)).into();
        }
        Engine::Fragments => {
            let depth = (STAGE_BYTES / arithmetic.input_bytes()).max(8);
            let is_roomy = arithmetic.sum_bytes() == 4 && info.sub_group_size() >= 32;
            (
                if is_roomy { &[[32, 32], [16, 32]] } else { &[[16, 16]] },
                vec![[depth, 2], [depth, 1]],
            )
        }
        Engine::Registers => (&[[4, 4], [4, 8]], vec![[8, 2], [4, 2], [2, 2]]),
    };
    let mut tilings = Vec::new();
    for height in [64, 32, 16] {
        for &part in parts {
            let all =
                pipelines.iter().map(|&[depth, stages]| tiling([height, depth], part, stages));
            tilings
                .extend(all.filter(|tiling| height == 16 || tiling.group_size(info) <= MAX_ITEMS));
        }
    }
    // A taller tile is no use if each work-item has to hold more of it.
    tilings.sort_by_key(|tiling| engine == Engine::Registers && tiling.part[1] > 4);
    tilings
}
