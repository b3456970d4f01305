//! Divides the results of a reduction by what its matrix was scaled by.

use super::outputs::{Outputs, scale_entries};
use crate::kernel::*;
use crate::linalg::BlasScalar;
use crate::linalg::scaling::{Scaling, factor, multiply};
use crate::{MatrixMut, Queue, Result};

/// LABRD's X and Y.
type Factors<'a, T> = (MatrixMut<'a, T>, MatrixMut<'a, T>);

pub(super) fn restore<T: BlasScalar>(
    queue: &Queue,
    scaling: &Scaling<'_, T::Real>,
    a: &mut MatrixMut<'_, T>,
    out: &mut Outputs<'_, T>,
    mut factors: Option<Factors<'_, T>>,
) -> Result<()> {
    let range = Scaling::<T::Real>::range_for(queue.device().info(), a.as_matrix());
    restore_scale(queue, range, scaling, a, out, &mut factors).map(drop)
}

/// Divides all that grows with the matrix: B, and LABRD's X, Y and the part that it leaves.
#[kernel]
fn restore_scale<T: BlasScalar>(
    scaling: &Traced<Scaling<'_, T::Real>>,
    a: &mut GlobalMatrix<T>,
    out: &mut Traced<Outputs<'_, T>>,
    factors: &mut Traced<Option<Factors<'_, T>>>,
) {
    let [_, member] = group_ids();
    let mut a = a.member(member);
    let factor = factor(scaling, &a, member);
    let (by, is_upper, diagonal) =
        (factor.recip::<T::Real>(), a.rows() >= a.cols(), a.rows().min(a.cols()));
    if !factor.is_one::<T::Real>() {
        if let Some((x, y)) = factors.as_mut() {
            let steps = x.cols();
            // The last reflector is the only one whose place does not get a 1.
            let is_last = |row: Val<usize>, col: Val<usize>| (row == col) & (row + 1 == diagonal);
            multiply(&mut a, by, |row, col| (row.min(col) >= steps) | is_last(row, col));
            multiply(x, by, |row, col| row > col);
            multiply(y, by, |row, col| row > col);
            scale_entries(out, member, steps, by);
        } else {
            multiply(&mut a, by, |row, col| {
                (row == col) | select::<bool>(is_upper, row + 1 == col, row == col + 1)
            });
            scale_entries(out, member, diagonal, by);
        }
    }
}
