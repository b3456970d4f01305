//! Runs the SVD and the eigenproblem on padded storage, and checks their residuals and orthogonality.

#![allow(dead_code, reason = "the profiles' suite uses a part of it")]

use compat::linalg;
use compat::prelude::*;
use compat::testing::{HostMatrix, Sample, frobenius_norm};
use compat::{Result, Triangle};

use crate::residuals::{Blas, Exact, Storage, exact, product, scaled, triangle_of};

/// The error that is allowed of a vector, over its own norm or the matrix's.
pub fn tolerance<T: Sample>(order: usize) -> f64 {
    T::EPSILON * (6.0 + 2.0 * (order as f64).sqrt())
}

/// The roundings in a sum of equal terms do not cancel, so a constant matrix's errors grow as its order does.
fn bound_for<T: Sample>(a: &HostMatrix<T>) -> f64 {
    let (order, entries) = (a.rows().max(a.cols()), a.as_slice());
    let is_constant = entries.iter().all(|entry| *entry == entries[0]);
    tolerance::<T>(order) + if is_constant { order as f64 * T::EPSILON } else { 0.0 }
}

/// Asserts that each column of the difference is within `bound` times that of `probes`.
#[track_caller]
fn assert_columns(found: &Exact, expected: &Exact, probes: &Exact, bound: f64, what: &str) {
    for col in 0..probes.cols() {
        let difference: Vec<_> =
            (0..found.rows()).map(|row| found[(row, col)] - expected[(row, col)]).collect();
        let length = frobenius_norm(probes.block(0..probes.rows(), col..col + 1).as_slice());
        let error = frobenius_norm(&difference) / length;
        assert!(error <= bound, "{what}: an error of {error:e} against {bound:e}, for probe {col}");
    }
}

/// Every unit vector for a small order, so that no single bad vector can hide.
fn probes(order: usize) -> Exact {
    if order <= 150 { Exact::identity(order, order) } else { Exact::random(order, 3, 9) }
}

#[track_caller]
fn assert_orthonormal(q: &Exact, bound: f64, what: &str) {
    let probes = probes(q.cols());
    let found = product(&q.adjoint(), &product(q, &probes));
    assert_columns(&found, &probes, &probes, bound, &format!("{what}, orthogonality"));
}

/// Asserts that `A V = U diag(values)`.
#[track_caller]
fn assert_pairs(a: &Exact, [u, v]: [&Exact; 2], values: &[f64], bound: f64, what: &str) {
    let largest = values.iter().fold(f64::MIN_POSITIVE, |most, it| most.max(it.abs()));
    let (a, probes) = (a.map(|it| it.unscale(largest)), probes(v.cols()));
    let weighted =
        scaled(&probes.block(0..values.len(), 0..probes.cols()), |row, _| values[row] / largest);
    let (found, expected) = (
        product(&a, &product(v, &probes)),
        product(&u.block(0..u.rows(), 0..values.len()), &weighted),
    );
    assert_columns(&found, &expected, &probes, bound, &format!("{what}, residual"));
}

fn unwritten<T: Sample>(batch: usize, rows: usize, cols: usize) -> Vec<HostMatrix<T>> {
    vec![HostMatrix::constant(rows, cols, T::from_f64(f64::NAN)); batch]
}

fn by_member<R: Sample>(values: &Buffer<R>, each: usize) -> Result<Vec<Vec<f64>>> {
    Ok(values
        .to_vec()?
        .chunks(each)
        .map(|member| member.iter().map(|it| it.widen().re).collect())
        .collect())
}

/// Gives each member's singular values.
pub fn check_svd<T: Blas>(
    queue: &Queue,
    members: &[HostMatrix<T>],
    is_full: bool,
    storage: Storage,
) -> Result<Vec<Vec<f64>>> {
    let (m, n, batch) = (members[0].rows(), members[0].cols(), members.len());
    let [left, right] = if is_full { [m, n] } else { [m.min(n); 2] };
    let mut on_a = storage.store(queue, 0, members)?;
    let mut on_u = storage.store(queue, 1, &unwritten::<T>(batch, m, left))?;
    let mut on_vh = storage.store(queue, 1, &unwritten::<T>(batch, right, n))?;
    let (mut values, mut info) = (queue.zeros(m.min(n) * batch)?, queue.filled(batch, -5)?);
    linalg::gesdd(
        queue,
        on_a.view_mut()?,
        &mut values,
        Some(on_u.view_mut()?),
        Some(on_vh.view_mut()?),
        &mut info,
    )?;
    assert_eq!(info.to_vec()?, vec![0; batch]);
    on_a.read()?;

    let values = by_member(&values, m.min(n))?;
    for (at, (u, vh)) in on_u.read()?.iter().zip(on_vh.read()?).enumerate() {
        let what = format!("gesdd of {m} x {n}, member {at}, {storage:?}");
        let bound = bound_for(&members[at]);
        let (a, u, v, values) = (exact(&members[at]), exact(u), exact(&vh.adjoint()), &values[at]);
        assert!(
            values.is_sorted_by(|a, b| a >= b) && values[values.len() - 1] >= 0.0,
            "{what}: {values:?}"
        );
        assert_orthonormal(&u, bound, &what);
        assert_orthonormal(&v, bound, &what);
        assert_pairs(&a, [&u, &v], values, bound, &what);
        assert_pairs(&a.adjoint(), [&v, &u], values, bound, &what);
    }
    Ok(values)
}

/// Gives each member's eigenvalues. What is not to be read of it holds NaN.
pub fn check_eigh<T: Blas>(
    queue: &Queue,
    triangle: Triangle,
    members: &[HostMatrix<T>],
    storage: Storage,
) -> Result<Vec<Vec<f64>>> {
    let (order, batch) = (members[0].rows(), members.len());
    let poisoned =
        |a: &HostMatrix<T>| {
            let a = triangle_of(a, triangle, f64::NAN);
            let diagonal = |at| T::narrow(Complex::new(a[(at, at)].widen().re, f64::NAN));
            HostMatrix::from_fn(order, order, |row, col| {
                if row == col { diagonal(row) } else { a[(row, col)] }
            })
        };
    let on_a = storage.store(queue, 0, &members.iter().map(poisoned).collect::<Vec<_>>())?;
    let mut on_v = storage.store(queue, 1, &unwritten::<T>(batch, order, order))?;
    let (mut values, mut info) = (queue.zeros(order * batch)?, queue.filled(batch, -5)?);
    linalg::syevd(queue, triangle, on_a.view()?, &mut values, Some(on_v.view_mut()?), &mut info)?;
    assert_eq!(info.to_vec()?, vec![0; batch]);

    let values = by_member(&values, order)?;
    for (at, v) in on_v.read()?.iter().map(exact).enumerate() {
        let what = format!("syevd of {order}, member {at}, {triangle:?}, {storage:?}");
        let bound = bound_for(&members[at]);
        assert!(values[at].is_sorted(), "{what}: {:?}", values[at]);
        assert_orthonormal(&v, bound, &what);
        assert_pairs(&exact(&members[at]), [&v, &v], &values[at], bound, &what);
    }
    Ok(values)
}

/// The Hermitian matrix that has this one's lower triangle.
pub fn hermitian<T: Sample>(a: &HostMatrix<T>) -> HostMatrix<T> {
    HostMatrix::from_fn(a.rows(), a.rows(), |row, col| {
        let entry = a[(row.max(col), row.min(col))].widen();
        T::narrow(if row == col {
            entry.re.into()
        } else if row > col {
            entry
        } else {
            entry.conj()
        })
    })
}
