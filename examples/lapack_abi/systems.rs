//! LAPACK's Cholesky and LU factorisations, and their solves.

#![allow(clippy::too_many_arguments, reason = "the arguments are LAPACK's")]

use std::cell::Cell;

use compat::linalg::{self, BlasScalar, Side};
use compat::testing::Sample;

use crate::array::{Array, triangle_of};
use crate::offload::{HandOver, Symbol, pays};

/// # Safety
///
/// The arrays have the sizes that LAPACK asks for.
pub unsafe fn potrf<T: BlasScalar + Sample>(
    symbol: &Symbol,
    &uplo: &u8,
    &n: &i32,
    a: *mut T,
    &lda: &i32,
    info: &mut i32,
) -> HandOver {
    let triangle = triangle_of(uplo);
    if !symbol.accept(&[(1, triangle.is_none()), (2, n < 0), (4, lda < n.max(1))], info) || n == 0 {
        return None;
    }
    let (triangle, info) = (triangle?, Cell::from_mut(info));
    // SAFETY: the sizes were checked, and the caller vouches for the array.
    let a = unsafe { Array::new(a, n, n, lda) }.triangle(triangle);
    let factor = |queue: &compat::Queue| {
        let (mut a_data, mut status) = (a.upload(queue, true)?, queue.zeros(1)?);
        linalg::potrf(queue, triangle, a.matrix(&mut a_data)?, &mut status)?;
        let (factored, status) = (a_data.to_vec()?, status.get(0)?);
        a.store(&factored);
        info.set(status);
        Ok(())
    };
    let spoil = || {
        a.fill_with_nan();
        info.set(1);
    };
    symbol.offload(pays([a.rows, a.rows, a.rows / 6], 2 * a.len()), factor, spoil)
}

/// # Safety
///
/// The arrays have the sizes that LAPACK asks for.
pub unsafe fn potrs<T: BlasScalar + Sample>(
    symbol: &Symbol,
    &uplo: &u8,
    &n: &i32,
    &nrhs: &i32,
    a: *const T,
    &lda: &i32,
    b: *mut T,
    &ldb: &i32,
    info: &mut i32,
) -> HandOver {
    let triangle = triangle_of(uplo);
    let checks = [
        (1, triangle.is_none()),
        (2, n < 0),
        (3, nrhs < 0),
        (5, lda < n.max(1)),
        (7, ldb < n.max(1)),
    ];
    if !symbol.accept(&checks, info) || n == 0 || nrhs == 0 {
        return None;
    }
    let triangle = triangle?;
    // SAFETY: the sizes were checked, and the caller vouches for the arrays.
    let (a, b) =
        unsafe { (Array::new(a, n, n, lda).triangle(triangle), Array::new(b, n, nrhs, ldb)) };
    let solve = |queue: &_| {
        let (mut a_data, mut b_data) = (a.upload(queue, true)?, b.upload(queue, true)?);
        linalg::potrs(queue, triangle, a.matrix(&mut a_data)?, b.matrix(&mut b_data)?)?;
        b.store(&b_data.to_vec()?);
        Ok(())
    };
    symbol
        .offload(pays([a.rows, a.rows, b.cols], a.len() + 2 * b.len()), solve, || b.fill_with_nan())
}

/// # Safety
///
/// The arrays have the sizes that LAPACK asks for.
pub unsafe fn getrf<T: BlasScalar + Sample>(
    symbol: &Symbol,
    &m: &i32,
    &n: &i32,
    a: *mut T,
    &lda: &i32,
    ipiv: *mut i32,
    info: &mut i32,
) -> HandOver {
    if !symbol.accept(&[(1, m < 0), (2, n < 0), (4, lda < m.max(1))], info) || m.min(n) == 0 {
        return None;
    }
    // SAFETY: the sizes were checked, and the caller vouches for the arrays.
    let (a, ipiv) = unsafe { (Array::new(a, m, n, lda), Array::new(ipiv, m.min(n), 1, 0)) };
    let info = Cell::from_mut(info);
    let factor = |queue: &compat::Queue| {
        let (mut a_data, mut pivots, mut status) =
            (a.upload(queue, true)?, queue.zeros(ipiv.rows)?, queue.zeros(1)?);
        linalg::getrf(queue, a.matrix(&mut a_data)?, &mut pivots, &mut status)?;
        let (factored, pivots, status) = (a_data.to_vec()?, pivots.to_vec()?, status.get(0)?);
        a.store(&factored);
        ipiv.store(&pivots);
        info.set(status);
        Ok(())
    };
    let spoil = || {
        a.fill_with_nan();
        ipiv.store(&Vec::from_iter(1..=m.min(n)));
        info.set(1);
    };
    symbol.offload(pays([a.rows, a.cols, ipiv.rows / 3], 2 * a.len()), factor, spoil)
}

/// # Safety
///
/// The arrays have the sizes that LAPACK asks for.
pub unsafe fn getrs<T: BlasScalar + Sample>(
    symbol: &Symbol,
    trans: &u8,
    &n: &i32,
    &nrhs: &i32,
    a: *const T,
    &lda: &i32,
    ipiv: *const i32,
    b: *mut T,
    &ldb: &i32,
    info: &mut i32,
) -> HandOver {
    let trans = trans.to_ascii_uppercase();
    let checks = [
        (1, !b"NTC".contains(&trans)),
        (2, n < 0),
        (3, nrhs < 0),
        (5, lda < n.max(1)),
        (8, ldb < n.max(1)),
    ];
    if !symbol.accept(&checks, info) || n == 0 || nrhs == 0 {
        return None;
    }
    // SAFETY: the sizes were checked, and the caller vouches for the arrays.
    let (a, ipiv, b) = unsafe {
        (Array::new(a, n, n, lda), Array::new(ipiv, n, 1, 0), Array::new(b, n, nrhs, ldb))
    };
    let solve = |queue: &_| {
        let (mut a_data, pivots, mut b_data) =
            (a.upload(queue, true)?, ipiv.upload(queue, true)?, b.upload(queue, true)?);
        let (factors, x) = (a.operand(&mut a_data, b'N')?, b.matrix(&mut b_data)?);
        match trans {
            b'N' => linalg::getrs(queue, Side::Left, factors, &pivots, x),
            b'T' => linalg::getrs(queue, Side::Right, factors, &pivots, x.t()),
            _ => linalg::getrs(queue, Side::Right, factors.conj(), &pivots, x.t()),
        }?;
        b.store(&b_data.to_vec()?);
        Ok(())
    };
    symbol
        .offload(pays([a.rows, a.rows, b.cols], a.len() + 2 * b.len()), solve, || b.fill_with_nan())
}
