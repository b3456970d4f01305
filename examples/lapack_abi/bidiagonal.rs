//! LAPACK's reductions to bidiagonal form.

#![allow(clippy::too_many_arguments, reason = "the arguments are LAPACK's")]

use compat::linalg::{self, Bidiagonal, BidiagonalOptions, BlasScalar};
use compat::testing::Sample;

use crate::array::{Array, QUERY, workspace_size};
use crate::offload::{HandOver, Result, Symbol};

/// A reduction pays from this many steps, each of which reads a matrix of this many elements.
const MIN_STEPS: usize = 32;
const MIN_ELEMENTS: usize = 256 * 256;

fn pays<T>(a: Array<T>, steps: usize) -> bool {
    steps >= MIN_STEPS && a.rows * a.cols >= MIN_ELEMENTS
}

/// The four vectors that LABRD and GEBRD write.
struct Vectors<T: BlasScalar> {
    d: Array<T::Real>,
    e: Array<T::Real>,
    tauq: Array<T>,
    taup: Array<T>,
}

impl<T: BlasScalar<Real: Sample> + Sample> Vectors<T> {
    /// # Safety
    ///
    /// The vectors have the lengths that LAPACK asks for `steps` steps on an `m` x `n` matrix.
    unsafe fn new(
        [d, e]: [*mut T::Real; 2],
        [tauq, taup]: [*mut T; 2],
        [m, n, steps]: [i32; 3],
    ) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            Self {
                d: Array::new(d, steps, 1, 0),
                e: Array::new(e, steps.min(m.min(n) - 1), 1, 0),
                tauq: Array::new(tauq, steps, 1, 0),
                taup: Array::new(taup, steps, 1, 0),
            }
        }
    }

    /// Stores all four, or none.
    fn download(&self, from: &Bidiagonal<T>) -> Result<()> {
        let (d, e, tauq, taup) =
            (from.d.to_vec()?, from.e.to_vec()?, from.tauq.to_vec()?, from.taup.to_vec()?);
        self.d.store(&d);
        self.e.store(&e);
        self.tauq.store(&tauq);
        self.taup.store(&taup);
        Ok(())
    }

    fn fill_with_nan(&self) {
        [self.d, self.e].into_iter().for_each(Array::fill_with_nan);
        [self.tauq, self.taup].into_iter().for_each(Array::fill_with_nan);
    }
}

/// # Safety
///
/// The arrays have the sizes that LAPACK asks for.
pub unsafe fn labrd<T: BlasScalar<Real: Sample> + Sample>(
    symbol: &Symbol,
    &m: &i32,
    &n: &i32,
    &nb: &i32,
    a: *mut T,
    &lda: &i32,
    d: *mut T::Real,
    e: *mut T::Real,
    tauq: *mut T,
    taup: *mut T,
    x: *mut T,
    &ldx: &i32,
    y: *mut T,
    &ldy: &i32,
) -> HandOver {
    let checks = [(3, nb > m.min(n)), (5, lda < m), (11, ldx < m), (13, ldy < n)];
    if m <= 0 || n <= 0 || nb <= 0 || symbol.refuse(&checks).is_some() {
        return None;
    }
    // SAFETY: the sizes were checked, and the caller vouches for the arrays.
    let ([a, x, y], vectors) = unsafe {
        let (x, y) = (Array::new(x, m, nb, ldx), Array::new(y, n, nb, ldy));
        ([Array::new(a, m, n, lda), x, y], Vectors::new([d, e], [tauq, taup], [m, n, nb]))
    };
    let reduce = |queue: &_| {
        let mut a_data = a.upload(queue, true)?;
        let (mut x_data, mut y_data) = (x.upload(queue, false)?, y.upload(queue, false)?);
        let mut out = Bidiagonal::new(queue, a.rows, a.cols)?;
        let (on_x, on_y) = (x.matrix(&mut x_data)?, y.matrix(&mut y_data)?);
        linalg::labrd(
            queue,
            a.matrix(&mut a_data)?,
            x.cols,
            out.as_mut(),
            on_x,
            on_y,
            &BidiagonalOptions::default(),
        )?;
        let results = [(a, a_data.to_vec()?), (x, x_data.to_vec()?), (y, y_data.to_vec()?)];
        vectors.download(&out)?;
        results.iter().for_each(|(array, values)| array.store(values));
        Ok(())
    };
    symbol.offload(pays(a, x.cols), reduce, || vectors.fill_with_nan())
}

/// Our workspace is on the device, so a query is for the routine that takes the small calls.
///
/// # Safety
///
/// The arrays have the sizes that LAPACK asks for.
pub unsafe fn gebrd<T: BlasScalar<Real: Sample> + Sample>(
    symbol: &Symbol,
    &m: &i32,
    &n: &i32,
    a: *mut T,
    &lda: &i32,
    d: *mut T::Real,
    e: *mut T::Real,
    tauq: *mut T,
    taup: *mut T,
    work: &mut T,
    &lwork: &i32,
    info: &mut i32,
) -> HandOver {
    let is_query = lwork == QUERY;
    let least = if m.min(n) <= 0 { 1 } else { m.max(n) };
    let checks = [(1, m < 0), (2, n < 0), (4, lda < m.max(1)), (10, lwork < least && !is_query)];
    if !symbol.accept(&checks, info) {
        return None;
    }
    *work = workspace_size(least);
    if is_query || m.min(n) == 0 {
        return is_query.then(|| symbol.next_for_small_calls()).flatten();
    }
    // SAFETY: the sizes were checked, and the caller vouches for the arrays.
    let (a, vectors) =
        unsafe { (Array::new(a, m, n, lda), Vectors::new([d, e], [tauq, taup], [m, n, m.min(n)])) };
    let reduce = |queue: &_| {
        let mut a_data = a.upload(queue, true)?;
        let mut out = Bidiagonal::new(queue, a.rows, a.cols)?;
        linalg::gebrd(queue, a.matrix(&mut a_data)?, out.as_mut(), &BidiagonalOptions::default())?;
        let reduced = a_data.to_vec()?;
        vectors.download(&out)?;
        a.store(&reduced);
        Ok(())
    };
    let spoil = || {
        vectors.fill_with_nan();
        *info = 1;
    };
    symbol.offload(pays(a, a.rows.min(a.cols)), reduce, spoil)
}
