//! The many shallow products of a factorisation.

use super::{GemmOptions, finish};
use crate::collective::Routed;
use crate::kernel::tile::{self, Factor};
use crate::linalg::elementwise::serving;
use crate::linalg::vector::Arithmetic;
use crate::prelude::*;
use crate::{Aspect, Result, Triangle, Workspace};

/// The most columns of a tile that meets a diagonal, and the work-items that store those.
const DIAGONAL_SIDE: usize = 128;
/// A tile is cut no further once it has so few multiply-adds.
const MIN_TILE_WORK: usize = 1 << 19;

/// `C = alpha * A * B + beta * C` as a step of a factorisation, whose workspace has the `room_for_updates`
/// left. It keeps to a triangle of C if one is given, though C be oblong.
pub(in crate::linalg) fn update<T: Arithmetic>(
    queue: &Queue,
    [alpha, beta]: [T; 2],
    [a, b]: [Matrix<'_, T>; 2],
    (c, triangle): (MatrixMut<'_, T>, Option<Triangle>),
    workspace: &mut Workspace<'_>,
) -> Result<()> {
    assert!([a.rows(), a.cols(), b.cols()] == [c.rows(), b.rows(), c.cols()]);
    if c.is_empty() {
        return Ok(());
    }
    let subtracts = [alpha, beta] == [-T::ONE, T::ONE];
    let is_plain = subtracts || [alpha, beta] == [T::ONE, T::default()] && triangle.is_none();
    let info = queue.device().info();
    let has_room = info.max_work_group_size >= DIAGONAL_SIDE
        && info.local_memory_bytes >= DIAGONAL_SIDE.pow(2) * size_of::<T>();
    if info.has(Aspect::TileProduct) && has_room && is_plain && triangle != Some(Triangle::Upper) {
        return in_place(queue, [a, b], c, subtracts, triangle.is_some());
    }
    let options = GemmOptions::for_update(&workspace.room(), triangle);
    let routed = Routed::new(queue.device(), a, b, c.as_matrix(), &options)?;
    finish(queue, routed.plan(queue, c, workspace.reborrow())?, [alpha, beta], None)
}

/// `C -= A * B`, as an [`update`].
pub(in crate::linalg) fn subtract_product<T: Arithmetic>(
    queue: &Queue,
    factors: [Matrix<'_, T>; 2],
    c: MatrixMut<'_, T>,
    workspace: &mut Workspace<'_>,
) -> Result<()> {
    update(queue, [-T::ONE, T::ONE], factors, (c, None), workspace)
}

/// Sets `c` to a product or subtracts one from it, on a device that multiplies whole tiles. An epilogue would take
/// it longer than a shallow product does.
fn in_place<T: Arithmetic>(
    queue: &Queue,
    [a, b]: [Matrix<'_, T>; 2],
    mut c: MatrixMut<'_, T>,
    subtracts: bool,
    is_lower: bool,
) -> Result<()> {
    let (wanted, all) = (
        queue.device().info().compute_units.unwrap_or(1).div_ceil(c.batch()),
        [c.rows(), c.cols()],
    );
    let tiles = |tile: [usize; 2]| [0, 1].map(|axis| all[axis].div_ceil(tile[axis]));
    let mut tile = [all[0], if is_lower { all[1].min(DIAGONAL_SIDE) } else { all[1] }];
    while tiles(tile)[0] * tiles(tile)[1] < wanted
        && tile[0] * tile[1] > MIN_TILE_WORK / a.cols().clamp(1, MIN_TILE_WORK)
    {
        let longer = usize::from(tile[1] > tile[0]);
        tile[longer] = tile[longer].div_ceil(2);
    }
    let ([down, across], items) = (tiles(tile), if is_lower { DIAGONAL_SIDE } else { 1 });
    let form = Form { conjugated: [a, b].map(|it| it.is_conjugated()), subtracts, is_lower };
    let range = NdRange::groups([down, across, c.batch()], [items, 1, 1]);
    // SAFETY: the shapes agree, and the range is that of these tiles.
    unsafe { update_tiles(queue, range, &a, &b, &mut c, tile, form) }.map(drop)
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Form {
    conjugated: [bool; 2],
    subtracts: bool,
    is_lower: bool,
}

fn block_at<T: Value>(matrix: &GlobalMatrix<T>, row: Val<usize>, col: Val<usize>) -> Factor<'_, T> {
    Factor::new(&matrix.storage, matrix.position(row, col), matrix.strides())
}

/// # Safety
///
/// The three shapes must agree, with a work-group for each tile of each member. Those of a lower triangle have a
/// work-item for each column, and subtract.
#[kernel]
unsafe fn update_tiles<T: Field>(
    a: &GlobalMatrix<T>,
    b: &GlobalMatrix<T>,
    c: &mut GlobalMatrix<T>,
    tile: Val<[usize; 2]>,
    form: Const<Form>,
) {
    let [down, across, member] = group_ids();
    let (a, b, mut c) = (serving(a, member), serving(b, member), c.member(member));
    let (left, zero) = (across * tile[1], Val::<usize>::zero());
    let cols = (c.cols() - left).min(tile[1]);
    let factors = |top: Val<usize>| {
        [
            block_at(&a, top, zero).conjugated(form.conjugated[0]),
            block_at(&b, zero, left).conjugated(form.conjugated[1]),
        ]
    };
    let top = if form.is_lower { (down * tile[0]).max(left + cols) } else { down * tile[0] };
    let rows = ((down + 1) * tile[0]).min(c.rows()).saturating_sub(top);
    // SAFETY: the tile lies within the matrices, and is this work-group's own.
    unsafe {
        tile::multiply_in_place(
            block_at(&c, top, left),
            form.subtracts,
            factors(top),
            [rows, cols, a.cols()],
        )
    };

    if form.is_lower && down == 0 {
        // SAFETY: the square on the diagonal lies within the matrices, and only what the product sets is read.
        let sums = unsafe {
            let mut sums = Shared::<T>::uninit(DIAGONAL_SIDE * DIAGONAL_SIDE);
            tile::multiply(&mut sums, DIAGONAL_SIDE, factors(left), [cols, cols, a.cols()]);
            sums
        };
        for col in 0..cols {
            let row = local_id();
            if col <= row && row < cols {
                c[(left + row, left + col)] -= sums[row * DIAGONAL_SIDE + col];
            }
        }
    }
}
