//! LAPACK's SVD and symmetric eigenproblem, by divide and conquer.
//!
//! Our workspace is on the device. But any call may go to the next LAPACK, so that one answers the queries.

#![allow(clippy::too_many_arguments, reason = "the arguments are LAPACK's")]

use std::cell::Cell;

use compat::Queue;
use compat::linalg::{self, BlasScalar};
use compat::testing::Sample;

use crate::array::{Array, QUERY, triangle_of, workspace_size};
use crate::offload::{HandOver, Symbol, pays};

/// Our status for a matrix that holds a NaN or an infinity.
const NOT_FINITE: i32 = 1;

/// # Safety
///
/// The arrays have the sizes that LAPACK asks for.
pub unsafe fn gesdd<T: BlasScalar<Real: Sample> + Sample>(
    symbol: &Symbol,
    jobz: &u8,
    &m: &i32,
    &n: &i32,
    a: *mut T,
    &lda: &i32,
    s: *mut T::Real,
    u: *mut T,
    &ldu: &i32,
    vt: *mut T,
    &ldvt: &i32,
    work: &mut T,
    &lwork: &i32,
    _iwork: *mut i32,
    info: &mut i32,
) -> HandOver {
    let (job, k) = (jobz.to_ascii_uppercase(), m.min(n));
    // With `O`, the factor that has A's shape replaces it.
    let [u_in_a, vt_in_a] = [m >= n, m < n].map(|fits| fits && job == b'O');
    let [left, right] = match job {
        b'A' => [m, n],
        b'N' => [0, 0],
        _ => [k, k],
    };
    let checks = [
        (1, !b"ASON".contains(&job)),
        (2, m < 0),
        (3, n < 0),
        (5, lda < m.max(1)),
        (8, ldu < 1 || job != b'N' && !u_in_a && ldu < m),
        (10, ldvt < 1 || !vt_in_a && ldvt < right),
        (12, lwork < 1 && lwork != QUERY),
    ];
    if !symbol.accept(&checks, info) {
        return None;
    }
    *work = workspace_size(1);
    if lwork == QUERY || k == 0 {
        return (lwork == QUERY).then(|| symbol.next()).flatten();
    }
    let (u, ldu) = if u_in_a { (a, lda) } else { (u, ldu) };
    let (vt, ldvt) = if vt_in_a { (a, lda) } else { (vt, ldvt) };
    // SAFETY: the sizes were checked, and the caller vouches for the arrays.
    let (a, s, u, vt) = unsafe {
        (
            Array::new(a, m, n, lda),
            Array::new(s, k, 1, 0),
            Array::new(u, m, left, ldu),
            Array::new(vt, right, n, ldvt),
        )
    };
    let info = Cell::from_mut(info);
    let decompose = |queue: &Queue| {
        let (mut a_data, mut values, mut status) =
            (a.upload(queue, true)?, s.upload(queue, false)?, queue.zeros(1)?);
        let (mut u_data, mut vt_data) = (u.upload(queue, false)?, vt.upload(queue, false)?);
        let (on_u, on_vt) =
            (job != b'N').then_some((u.matrix(&mut u_data)?, vt.matrix(&mut vt_data)?)).unzip();
        linalg::gesdd(queue, a.matrix(&mut a_data)?, &mut values, on_u, on_vt, &mut status)?;
        let (values, left, right, status) =
            (values.to_vec()?, u_data.to_vec()?, vt_data.to_vec()?, status.get(0)?);
        s.store(&values);
        u.store(&left);
        vt.store(&right);
        // LAPACK blames its fourth argument for a NaN.
        info.set(if status == NOT_FINITE { -4 } else { status });
        Ok(())
    };
    let spoil = || {
        s.fill_with_nan();
        [u, vt].into_iter().for_each(Array::fill_with_nan);
        info.set(1);
    };
    symbol.offload(pays([a.rows, a.cols, s.rows], 2 * a.len()), decompose, spoil)
}

/// [`gesdd`], with the argument that only the complex routines have.
///
/// # Safety
///
/// As there.
pub unsafe fn complex_gesdd<T: BlasScalar<Real: Sample> + Sample>(
    symbol: &Symbol,
    jobz: &u8,
    m: &i32,
    n: &i32,
    a: *mut T,
    lda: &i32,
    s: *mut T::Real,
    u: *mut T,
    ldu: &i32,
    vt: *mut T,
    ldvt: &i32,
    work: &mut T,
    lwork: &i32,
    _rwork: *mut T::Real,
    iwork: *mut i32,
    info: &mut i32,
) -> HandOver {
    // SAFETY: the caller's promise.
    unsafe { gesdd(symbol, jobz, m, n, a, lda, s, u, ldu, vt, ldvt, work, lwork, iwork, info) }
}

/// # Safety
///
/// The arrays have the sizes that LAPACK asks for.
pub unsafe fn syevd<T: BlasScalar<Real: Sample> + Sample>(
    symbol: &Symbol,
    jobz: &u8,
    uplo: &u8,
    &n: &i32,
    a: *mut T,
    lda: &i32,
    w: *mut T::Real,
    work: &mut T,
    &lwork: &i32,
    iwork: &mut i32,
    &liwork: &i32,
    info: &mut i32,
) -> HandOver {
    let least = least_lengths(jobz, n, |n| [2 * n + 1, 1], |n| [1 + 6 * n + 2 * n * n, 3 + 5 * n]);
    let lengths = [(8, lwork, least[0]), (10, liwork, least[1])];
    let answer = || (*work, *iwork) = (workspace_size(least[0]), least[1]);
    // SAFETY: the caller's promise.
    unsafe { eigenproblem(symbol, [jobz, uplo], (n, a, *lda), w, (&lengths, answer), info) }
}

/// # Safety
///
/// The arrays have the sizes that LAPACK asks for.
pub unsafe fn heevd<T: BlasScalar<Real: Sample> + Sample>(
    symbol: &Symbol,
    jobz: &u8,
    uplo: &u8,
    &n: &i32,
    a: *mut T,
    lda: &i32,
    w: *mut T::Real,
    work: &mut T,
    &lwork: &i32,
    rwork: &mut T::Real,
    &lrwork: &i32,
    iwork: &mut i32,
    &liwork: &i32,
    info: &mut i32,
) -> HandOver {
    let least = least_lengths(
        jobz,
        n,
        |n| [n + 1, n, 1],
        |n| [2 * n + n * n, 1 + 5 * n + 2 * n * n, 3 + 5 * n],
    );
    let lengths = [(8, lwork, least[0]), (10, lrwork, least[1]), (12, liwork, least[2])];
    let answer =
        || (*work, *rwork, *iwork) = (workspace_size(least[0]), workspace_size(least[1]), least[2]);
    // SAFETY: the caller's promise.
    unsafe { eigenproblem(symbol, [jobz, uplo], (n, a, *lda), w, (&lengths, answer), info) }
}

/// What LAPACK asks of each workspace, from its formulas for the values alone and for the vectors too.
fn least_lengths<const N: usize>(
    jobz: &u8,
    n: i32,
    for_values: fn(i64) -> [i64; N],
    for_vectors: fn(i64) -> [i64; N],
) -> [i32; N] {
    let lengths = if jobz.eq_ignore_ascii_case(&b'V') { for_vectors } else { for_values };
    if n <= 1 { [1; N] } else { lengths(n.into()).map(|len| len.try_into().unwrap_or(i32::MAX)) }
}

/// Each workspace has its argument's position, its length and its least length. `answer` reports those.
///
/// # Safety
///
/// The arrays have the sizes that LAPACK asks for.
unsafe fn eigenproblem<T: BlasScalar<Real: Sample> + Sample>(
    symbol: &Symbol,
    [jobz, &uplo]: [&u8; 2],
    (n, a, lda): (i32, *mut T, i32),
    w: *mut T::Real,
    (lengths, answer): (&[(i32, i32, i32)], impl FnOnce()),
    info: &mut i32,
) -> HandOver {
    let (job, triangle) = (jobz.to_ascii_uppercase(), triangle_of(uplo));
    let is_query = lengths.iter().any(|&(_, len, _)| len == QUERY);
    let mut checks =
        vec![(1, !b"NV".contains(&job)), (2, triangle.is_none()), (3, n < 0), (5, lda < n.max(1))];
    checks
        .extend(lengths.iter().map(|&(position, len, least)| (position, len < least && !is_query)));
    if !symbol.accept(&checks, info) {
        return None;
    }
    answer();
    if is_query || n == 0 {
        return is_query.then(|| symbol.next()).flatten();
    }
    let (triangle, info, count) =
        (triangle?, Cell::from_mut(info), if job == b'V' { n } else { 0 });
    // SAFETY: the sizes were checked, and the caller vouches for the arrays.
    let (a, w, v) = unsafe {
        (
            Array::new(a, n, n, lda).triangle(triangle),
            Array::new(w, n, 1, 0),
            Array::new(a, n, count, lda),
        )
    };
    let decompose = |queue: &Queue| {
        let (mut a_data, mut v_data) = (a.upload(queue, true)?, v.upload(queue, false)?);
        let (mut values, mut status) = (w.upload(queue, false)?, queue.zeros(1)?);
        let on_v = (job == b'V').then_some(v.matrix(&mut v_data)?);
        linalg::syevd(queue, triangle, a.matrix(&mut a_data)?, &mut values, on_v, &mut status)?;
        let (values, vectors, status) = (values.to_vec()?, v_data.to_vec()?, status.get(0)?);
        w.store(&values);
        v.store(&vectors);
        info.set(status);
        Ok(())
    };
    let spoil = || {
        w.fill_with_nan();
        v.fill_with_nan();
        info.set(1);
    };
    symbol.offload(pays([a.rows; 3], 2 * a.len()), decompose, spoil)
}
