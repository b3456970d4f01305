//! The whole reduction of a small matrix in one work-group's shared memory, as LAPACK's HETD2. Each work-item has a row.

use super::{Tridiagonal, any_outputs, record, reflector};
use crate::kernel::footprint::{any_matrix, shared_bytes};
use crate::kernel::*;
use crate::linalg::BlasScalar;
use crate::{Device, collective};

const GROUP_SIZES: [usize; 2] = [32, 64];

/// The work-items of a work-group that holds a matrix of this order, if one does.
pub(super) fn group_size<T: BlasScalar>(device: &Device, order: usize) -> Option<usize> {
    // SAFETY: the code is only measured.
    let code = |()| unsafe { reduce_rows::<T>(&mut any_matrix(), &mut any_outputs()) };
    let items = GROUP_SIZES.into_iter().find(|&items| order <= items)?;
    shared_bytes(device, [items, 1], (), code).map(|_| items)
}

/// Runs as one work-group for each member.
///
/// # Safety
///
/// The work-group has a work-item for each row of the square `a`, and `out` is for that batch.
#[kernel]
pub(super) unsafe fn reduce_small<T: BlasScalar>(
    a: &mut GlobalMatrix<T>,
    out: &mut Traced<Tridiagonal<'_, T>>,
) {
    // SAFETY: passed on to the caller.
    unsafe { reduce_rows(a, out) }
}

/// # Safety
///
/// As for [`reduce_small`].
#[device]
unsafe fn reduce_rows<T: BlasScalar>(
    a: &mut GlobalMatrix<T>,
    out: &mut Traced<Tridiagonal<'_, T>>,
) {
    let (row, side, mut a) = (local_id(), local_size(), a.member(group_id()));
    let order = a.rows().min(side);
    // SAFETY: the matrix's columns are loaded first, and each step writes both vectors before it reads them.
    let (mut matrix, mut vs, mut ws) = unsafe {
        (Shared::<T>::uninit(side * side), Shared::<T>::uninit(side), Shared::<T>::uninit(side))
    };
    for col in 0..order {
        matrix[col * side + row] = a.load_or_zero(row, col, row < order);
    }
    out.d.store_if(group_id() * order, matrix[row].real(), row == 0);

    for col in 1..order {
        let x = matrix[(col - 1) * side + row];
        let squares =
            collective::reduce(select(row > col, x.norm_sqr(), Val::zero()), |a, b| a + b);
        let (beta, tau, factor) = reflector(matrix[(col - 1) * side + col], squares);
        let v =
            select::<T>(row == col, T::lit(1.0), select::<T>(row > col, x * factor, Val::zero()));
        a.store_if(row, col - 1, v, (row > col) & (row < order));
        vs[row] = v;
        barrier();

        let mut product = Val::<T>::zero();
        for other in col..order {
            product = matrix[other * side + row].mul_add(vs[other], product);
        }
        let form = collective::reduce((v.conj() * product).real(), |a, b| a + b);
        let w = tau * product - v.scale(form * tau.norm_sqr() * <T::Real>::lit(0.5));
        ws[row] = w;
        barrier();

        for other in col..order {
            let entry = matrix[other * side + row];
            matrix[other * side + row] =
                (-v).mul_add(ws[other].conj(), (-w).mul_add(vs[other].conj(), entry));
        }
        if row == col {
            record(out, [group_id(), order, col], matrix[col * side + row], (beta, tau));
        }
    }
}
