//! Which tile of the result, and which run of the depth, each work-group takes.
//!
//! Tiles are numbered over a rectangle. A triangle is cut into squares as large as a tile's longer
//! side, and its far corner is turned over into the gap beside its near one. That makes a rectangle
//! too, as in LAPACK's rectangular full packed format, so no work-group is left without work.

use super::MatmulScalar;
use super::plan::Product;
use super::product::Tiled;
use super::route::Route;
use super::tiling::{Engine, Tiling};
use crate::prelude::*;
use crate::{DeviceInfo, Triangle};

/// Tiles are visited in bands of this many rows, so that those in flight share their operands.
const BAND_ROWS: usize = 16;

#[derive(Argument)]
pub(super) struct Schedule {
    depth: usize,
    splits: usize,
    split_depth: usize,
    /// The rows and columns of the rectangle of tiles.
    pub tiles: [usize; 2],
    /// The work-groups that the plan asks for.
    pub groups: [usize; 2],
    triangle: Const<Option<Triangle>>,
}

/// The rows and columns of a product's rectangle of tiles; `None` if such tiles make no squares.
pub(super) fn tiles<T: MatmulScalar>(
    product: &Product<'_, T>,
    tiling: Tiling,
) -> Option<[usize; 2]> {
    let ([m, n, _], [rows, cols, _]) = (product.extent(), tiling.tile);
    if product.triangle.is_none() {
        return Some([m.div_ceil(rows), n.div_ceil(cols)]);
    }
    let side = rows.max(cols);
    let squares = n.div_ceil(side);
    let folded = [(squares | 1) * (side / rows), squares.div_ceil(2) * (side / cols)];
    side.is_multiple_of(rows.min(cols)).then_some(folded)
}

impl Schedule {
    pub fn new<T: MatmulScalar>(info: &DeviceInfo, product: &Product<'_, T>, route: Route) -> Self {
        let Route { tiling, tiles, splits, split_depth, .. } = route;
        let mut groups = [tiles[0] * tiles[1], product.batch * splits];
        if tiling.engine == Engine::WarpGroups {
            let resident = info.compute_units.unwrap_or(1) * tiling.groups_per_unit;
            groups = [resident.min(groups[0] * groups[1]), 1];
        }
        let ([.., depth], triangle) = (product.extent(), Const(product.triangle));
        Self { depth, splits, split_depth, tiles, groups, triangle }
    }
}

/// One tile of one member of the output, and the run of the depth that goes into it.
#[derive(Clone, Copy)]
pub(super) struct Work {
    /// Its first row and column. In a triangle's last squares they may lie past the edge.
    pub origin: [Val<usize>; 2],
    pub output_member: Val<usize>,
    pub operand_member: Val<usize>,
    pub first_depth: Val<usize>,
    pub depth: Val<usize>,
}

impl Work {
    /// The tile of this work-group, where each has one.
    pub fn of_group<T: MatmulScalar>(tiled: &Traced<Tiled<'_, T>>) -> Self {
        let [tile, member] = group_ids();
        Self::new(tiled, tile, member)
    }

    /// Tile `number` of the whole batch, for work-groups that take one after another.
    pub fn numbered<T: MatmulScalar>(tiled: &Traced<Tiled<'_, T>>, number: Val<usize>) -> Self {
        let per_member = (tiled.schedule.tiles[0] * tiled.schedule.tiles[1]).small();
        Self::new(tiled, number % per_member, number / per_member)
    }

    fn new<T: MatmulScalar>(
        tiled: &Traced<Tiled<'_, T>>,
        tile: Val<usize>,
        member: Val<usize>,
    ) -> Self {
        let (schedule, [height, width, _]) = (&tiled.schedule, tiled.tiling.tile);
        let [row, col] = in_bands(tile, *schedule.tiles);
        let mut origin = [row * height, col * width].map(Val::small);
        if let Some(triangle) = *schedule.triangle {
            let side = height.max(width);
            let corner = origin.map(|at| at / side);
            let folded = [schedule.tiles[0] / (side / height), schedule.tiles[1] / (side / width)];
            let [far, near] = unfold(corner, folded);
            let square = if triangle == Triangle::Lower { [far, near] } else { [near, far] };
            origin = [0, 1].map(|axis| (square[axis] * side + origin[axis] % side).small());
        }
        let first_depth = (member % schedule.splits * schedule.split_depth).small();
        Self {
            origin,
            output_member: member,
            operand_member: member / schedule.splits,
            first_depth,
            depth: (schedule.depth - first_depth).small().min(schedule.split_depth),
        }
    }
}

/// The row and column of tile `number` of a rectangle.
fn in_bands(number: Val<usize>, [rows, cols]: [Val<usize>; 2]) -> [Val<usize>; 2] {
    let band = number / BAND_ROWS / cols;
    let within = (number - band * BAND_ROWS * cols).small();
    let height = (rows - band * BAND_ROWS).small().min(BAND_ROWS);
    [band * BAND_ROWS + within % height, within / height]
}

/// The place in a lower triangle of a square of the `rows` x `cols` into which it was folded.
fn unfold([row, col]: [Val<usize>; 2], [rows, cols]: [Val<usize>; 2]) -> [Val<usize>; 2] {
    // A triangle with an even side has one row more than it, and starts in the second.
    let spare = select::<usize>((cols * 2).below(rows), 1, 0);
    let is_turned = row.below(col + spare);
    [
        select(is_turned, cols + col + spare - 1, row.saturating_sub(spare)),
        select(is_turned, cols + row, col),
    ]
}
