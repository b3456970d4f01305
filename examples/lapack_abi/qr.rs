//! LAPACK's QR factorisation, and forming and applying its Q.
//!
//! Our workspace is on the device, so a query is for the routine that takes the small calls.

#![allow(clippy::too_many_arguments, reason = "the arguments are LAPACK's")]

use compat::linalg::{self, BlasScalar, Side, Unitary};
use compat::testing::Sample;

use crate::array::{Array, QUERY, workspace_size};
use crate::offload::{HandOver, Symbol, pays};

/// # Safety
///
/// The arrays have the sizes that LAPACK asks for.
pub unsafe fn geqrf<T: BlasScalar + Sample>(
    symbol: &Symbol,
    &m: &i32,
    &n: &i32,
    a: *mut T,
    &lda: &i32,
    tau: *mut T,
    work: &mut T,
    &lwork: &i32,
    info: &mut i32,
) -> HandOver {
    let least = if m == 0 { 1 } else { n.max(1) };
    if !symbol.accept(
        &[(1, m < 0), (2, n < 0), (4, lda < m.max(1)), (7, lwork < least && lwork != QUERY)],
        info,
    ) {
        return None;
    }
    *work = workspace_size(least);
    if lwork == QUERY || m.min(n) == 0 {
        return (lwork == QUERY).then(|| symbol.next_for_small_calls()).flatten();
    }
    // SAFETY: the sizes were checked, and the caller vouches for the arrays.
    let (a, tau) = unsafe { (Array::new(a, m, n, lda), Array::new(tau, m.min(n), 1, 0)) };
    let factor = |queue: &_| {
        let (mut a_data, mut tau_data) = (a.upload(queue, true)?, tau.upload(queue, false)?);
        linalg::geqrf(queue, a.matrix(&mut a_data)?, &mut tau_data)?;
        let results = [(a, a_data.to_vec()?), (tau, tau_data.to_vec()?)];
        results.iter().for_each(|(array, values)| array.store(values));
        Ok(())
    };
    symbol.offload(pays([a.rows, a.cols, tau.rows], 2 * a.len()), factor, || {
        [a, tau].into_iter().for_each(Array::fill_with_nan)
    })
}

/// # Safety
///
/// The arrays have the sizes that LAPACK asks for.
pub unsafe fn orgqr<T: BlasScalar + Sample>(
    symbol: &Symbol,
    &m: &i32,
    &n: &i32,
    &k: &i32,
    a: *mut T,
    &lda: &i32,
    tau: *const T,
    work: &mut T,
    &lwork: &i32,
    info: &mut i32,
) -> HandOver {
    let checks = [
        (1, m < 0),
        (2, n < 0 || n > m),
        (3, k < 0 || k > n),
        (5, lda < m.max(1)),
        (8, lwork < n.max(1) && lwork != QUERY),
    ];
    if !symbol.accept(&checks, info) {
        return None;
    }
    *work = workspace_size(n.max(1));
    if lwork == QUERY || n == 0 {
        return (lwork == QUERY).then(|| symbol.next_for_small_calls()).flatten();
    }
    // SAFETY: the sizes were checked, and the caller vouches for the arrays.
    let [vectors, tau, q] =
        unsafe { [Array::new(a, m, k, lda), Array::new(tau, k, 1, 0), Array::new(a, m, n, lda)] };
    let form = |queue: &_| {
        let (mut stored, tau, mut q_data) =
            (vectors.upload(queue, true)?, tau.upload(queue, true)?, q.upload(queue, false)?);
        linalg::orgqr(
            queue,
            Unitary::of_qr(vectors.matrix(&mut stored)?, &tau)?,
            q.matrix(&mut q_data)?,
        )?;
        q.store(&q_data.to_vec()?);
        Ok(())
    };
    symbol.offload(pays([q.rows, q.cols, tau.rows], vectors.len() + q.len()), form, || {
        q.fill_with_nan()
    })
}

/// # Safety
///
/// The arrays have the sizes that LAPACK asks for.
pub unsafe fn ormqr<T: BlasScalar + Sample>(
    symbol: &Symbol,
    side: &u8,
    trans: &u8,
    &m: &i32,
    &n: &i32,
    &k: &i32,
    a: *const T,
    &lda: &i32,
    tau: *const T,
    c: *mut T,
    &ldc: &i32,
    work: &mut T,
    &lwork: &i32,
    info: &mut i32,
) -> HandOver {
    let [side, trans] = [side, trans].map(u8::to_ascii_uppercase);
    let (order, least) = if side == b'L' { (m, n.max(1)) } else { (n, m.max(1)) };
    let checks = [
        (1, !b"LR".contains(&side)),
        (2, ![b'N', if <T as Sample>::IS_COMPLEX { b'C' } else { b'T' }].contains(&trans)),
        (3, m < 0),
        (4, n < 0),
        (5, k < 0 || k > order),
        (7, lda < order.max(1)),
        (10, ldc < m.max(1)),
        (12, lwork < least && lwork != QUERY),
    ];
    if !symbol.accept(&checks, info) {
        return None;
    }
    *work = workspace_size(least);
    if lwork == QUERY || m.min(n).min(k) == 0 {
        return (lwork == QUERY).then(|| symbol.next_for_small_calls()).flatten();
    }
    // SAFETY: the sizes were checked, and the caller vouches for the arrays.
    let [vectors, tau, c] = unsafe {
        [Array::new(a, order, k, lda), Array::new(tau, k, 1, 0), Array::new(c, m, n, ldc)]
    };
    let apply = |queue: &_| {
        let (mut stored, tau, mut c_data) =
            (vectors.upload(queue, true)?, tau.upload(queue, true)?, c.upload(queue, true)?);
        let q = Unitary::of_qr(vectors.matrix(&mut stored)?, &tau)?;
        let side = if side == b'L' { Side::Left } else { Side::Right };
        linalg::ormqr(
            queue,
            side,
            if trans == b'N' { q } else { q.adjoint() },
            c.matrix(&mut c_data)?,
        )?;
        c.store(&c_data.to_vec()?);
        Ok(())
    };
    symbol.offload(pays([c.rows, c.cols, 2 * tau.rows], vectors.len() + 2 * c.len()), apply, || {
        c.fill_with_nan()
    })
}
