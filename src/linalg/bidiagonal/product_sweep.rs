//! The half-step of [`sweep`](super::sweep), for a device with `Aspect::TileProduct`.
//!
//! A work-group takes its columns a block at a time. Each product with the block is one operation,
//! and the second finds the block in the cache. In between, each work-item looks after one column.

use super::sweep::Position;
use super::workspace::{Map, Places};
use crate::Device;
use crate::kernel::footprint::{any_buffer, any_matrix, shared_bytes};
use crate::kernel::tile::{self, Factor};
use crate::kernel::*;
use crate::linalg::householder::Reflector;
use crate::linalg::scaling::ScaledNorm;

/// The most rows of `z` that one product makes.
const Z_ROWS: usize = 4096;

/// Sets the first `rows` of `result` to a matrix of `cols` columns times a vector in `work`.
///
/// # Safety
///
/// As for [`tile::multiply`].
unsafe fn multiply<T: Field>(
    result: &mut Shared<T>,
    matrix: Factor<'_, T>,
    [rows, cols]: [Val<usize>; 2],
    work: &Global<T>,
    vector: Val<usize>,
) {
    let one = Val::from(1);
    global_barrier();
    // SAFETY: the caller's promise.
    unsafe {
        tile::multiply(result, 1, [matrix, Factor::new(work, vector, [one; 2])], [rows, one, cols])
    };
    global_barrier();
}

/// Runs as `[groups, batch]` work-groups.
///
/// # Safety
///
/// As for `sweep`, but with no tile, and `map` has room for the products of twice the groups.
#[kernel]
pub(super) unsafe fn product_sweep<T: Field>(
    a: &GlobalMatrix<T>,
    work: &mut Global<T>,
    map: &Traced<Map>,
    at: &Traced<Position>,
) {
    // SAFETY: the caller's promise.
    unsafe { sweep_blocks(a, work, map, at) }
}

/// Whether the device has room for a work-group of [`product_sweep`].
pub(super) fn fits<T: Field>(device: &Device, group_size: usize) -> bool {
    let code = |()| {
        let (map, at) = (Map::default().trace(false), Position::default().trace(false));
        // SAFETY: the code is only measured.
        unsafe { sweep_blocks::<T>(&any_matrix(), &mut any_buffer(), &map, &at) }
    };
    shared_bytes(device, [group_size, 1], (), code).is_some()
}

/// # Safety
///
/// As for [`product_sweep`].
#[device]
unsafe fn sweep_blocks<T: Field>(
    a: &GlobalMatrix<T>,
    work: &mut Global<T>,
    map: &Traced<Map>,
    at: &Traced<Position>,
) {
    let (id, [group, member], one) = (local_id(), group_ids(), Val::<usize>::from(1));
    let (a, places) = (&a.member(member), Places::new(map, member));
    let (top, first, terms, [_, lda]) = (at.top, at.first, at.terms, a.strides());

    let reports = places.column_reports(at.reports);
    let pivot_term = work.load_or_zero(places.left(top, id), id < terms).conj();
    let reflector = Reflector::<T>::new(work[places.column(top)], reports.norm(work));
    let term_sum = reports.term_shares(work, terms).sum(work, reflector.scale);
    let term_dot_v = term_sum.mul_add(reflector.factor, pivot_term);
    places.keep(work, terms, &reflector);

    // The group keeps its own `conj(v)`, since a product with no conjugate is the fast one.
    let own_v = group_count() + group;
    for run in (top..a.rows()).step_by(local_size()) {
        let row = run + id;
        if row < a.rows() {
            let v = select::<T>(row == top, T::lit(1.0), reflector.entry(work[places.column(row)]));
            work[places.product(row, own_v)] = v.conj();
            work[places.product(row, group)] = Val::zero();
            work.store_if(places.left(row, terms), v, group == 0);
        }
    }

    let reports = places.row_reports(group_count());
    let share = (a.cols() - first).div_ceil(group_count());
    let (start, end) = (first + group * share, a.cols().min(first + (group + 1) * share));
    let mut sums = Shared::<T>::new(Z_ROWS.max(local_size()));
    let mut norm = ScaledNorm::<T::Real>::zero();
    let mut q = Val::<T>::zero();
    for block in (start..end).step_by(local_size()) {
        let (col, cols) = (block + id, (end - block).min(local_size()));
        let (has_col, right) = (id < cols, places.right(block, Val::zero()));

        // The report's room holds each vector of terms while the block's rows of `R` multiply it.
        let [correction, pivot_correction] = [term_dot_v, pivot_term].map(|vector| {
            work.store_if(reports.own_term(id), vector, id < terms);
            let (r, vector) =
                (Factor::new(work, right, [map.terms, one]), reports.own_term(Val::zero()));
            // SAFETY: `R` has these rows and terms.
            unsafe { multiply(&mut sums, r, [cols, terms], work, vector) };
            sums.load_or_zero(id, has_col)
        });
        let transpose = Factor::new(a.elements(), a.position(top, block), [lda, one]);
        // SAFETY: the matrix has these columns, and `v` has its rows.
        unsafe {
            multiply(&mut sums, transpose, [cols, a.rows() - top], work, places.product(top, own_v))
        };
        let y = (sums.load_or_zero(id, has_col).conj() - correction) * reflector.tau;
        let r = a.load_or_zero(top, col, has_col).conj() - pivot_correction - y;
        work.store_if(places.right(col, terms), y, has_col);

        // The row's room holds the weights until they have been used.
        let tail = select::<T>(has_col & (col != first), r, Val::zero());
        let before = norm.scale;
        norm = norm.join(ScaledNorm::of(tail).across_group());
        let (ratio, weights) = (before.over::<T::Real>(norm.scale), places.row(block));
        work.store_if(places.row(col), norm.scale.divide(tail), has_col);

        let adjoint = Factor::new(work, right, [one, map.terms]).conjugated(T::IS_COMPLEX);
        // SAFETY: `R` has these rows, and now one more term.
        unsafe { multiply(&mut sums, adjoint, [terms + 1, cols], work, weights) };
        q = q.scale(ratio) + sums.load_or_zero(id, id <= terms);
        for part in (top..a.rows()).step_by(Z_ROWS) {
            let rows = (a.rows() - part).min(Z_ROWS);
            let columns = Factor::new(a.elements(), a.position(part, block), [one, lda]);
            // SAFETY: the matrix has these rows and columns.
            unsafe { multiply(&mut sums, columns, [rows, cols], work, weights) };
            for run in (0..rows).step_by(local_size()) {
                let (row, z) = (run + id, places.product(part + run + id, group));
                if row < rows {
                    work[z] = work[z].scale(ratio) + sums[row];
                }
            }
        }
        work.store_if(places.row(col), r, has_col);
    }
    reports.store_norm(work, norm);
    work.store_if(reports.own_term(id), q, id <= terms);
}
