//! The work of [`product`](super::product), for a device with `Aspect::TileProduct`. A tile on the diagonal is
//! multiplied whole.

use super::step::{Member, Step, Vectors};
use crate::kernel::tile::{self, Factor};
use crate::kernel::*;

fn block_at<T: Field>(matrix: &GlobalMatrix<T>, row: Val<usize>, col: Val<usize>) -> Factor<'_, T> {
    Factor::new(&matrix.storage, matrix.position(row, col), matrix.strides())
}

fn adjoint_at<T: Field>(
    matrix: &GlobalMatrix<T>,
    row: Val<usize>,
    col: Val<usize>,
) -> Factor<'_, T> {
    let [down, across] = matrix.strides();
    Factor::new(&matrix.storage, matrix.position(row, col), [across, down])
        .conjugated(T::IS_COMPLEX)
}

/// Copies the first `len` of `from` to `to`, from `start` on. It is a barrier.
#[device]
fn put<T: Field>(from: &Shared<T>, to: &mut Shared<T>, [start, len]: [Val<usize>; 2]) {
    for first in (0..len).step_by(local_size()) {
        let at = first + local_id();
        to.store_if(start + at, from.load_or_zero(at, at < len), at < len);
    }
    barrier();
}

/// # Safety
///
/// As for `take_steps`.
#[device]
pub(super) unsafe fn multiply<T: Field>(
    own: &mut Member<T>,
    step: &Step,
    vectors: &mut Vectors<T>,
) {
    let (tile, order, one) = (step.tile, own.a.rows(), Val::<usize>::from(1));
    // A factor must be in a buffer.
    for first in (0..tile.places()).step_by(local_size()) {
        let place = first + local_id();
        let ([row, band], is_placed) = (tile.line(place), place < tile.places());
        own.lines.store_if(
            row,
            step.copy(band),
            vectors.x.load_or_zero(place, is_placed),
            is_placed & (row < order),
        );
    }
    global_barrier();

    let [top, left] = [tile.top, tile.left].map(|start| start.max(step.col + 1));
    let [rows, cols] = [[tile.top, top], [tile.left, left]]
        .map(|[band, start]| (band + tile.height).min(order) - start);
    // SAFETY: only what a product has just set is read.
    let mut sums = unsafe { Shared::<T>::uninit(step.shape.height) };
    let factors =
        [block_at(&own.a, top, left), block_at(&own.lines, left, step.copy(tile.bands[0]))];
    // SAFETY: the tile's rows and columns are within the matrix, and the copies of the tail are the work-group's own.
    unsafe { tile::multiply(&mut sums, 1, factors, [rows, one, cols]) };
    put(&sums, &mut vectors.y, [top - tile.top, rows]);

    if tile.is_diagonal {
        #[unroll]
        for first in [0, step.shape.panel] {
            let factors = [
                adjoint_at(&own.terms, top, first.into()),
                block_at(&own.lines, top, step.copy(tile.bands[1])),
            ];
            // SAFETY: likewise, and this work-group has written these rows of the terms.
            unsafe { tile::multiply(&mut sums, 1, factors, [step.number, one, rows]) };
            let exists = local_id() < step.number;
            own.reports.store_if(
                local_id() + first,
                step.written[1] + group_id(),
                sums.load_or_zero(local_id(), exists),
                exists,
            );
        }
    } else {
        let factors =
            [adjoint_at(&own.a, top, left), block_at(&own.lines, top, step.copy(tile.bands[1]))];
        // SAFETY: as for the first product.
        unsafe { tile::multiply(&mut sums, 1, factors, [cols, one, rows]) };
        put(&sums, &mut vectors.y, [tile.second + left - tile.left, cols]);
    }
}
