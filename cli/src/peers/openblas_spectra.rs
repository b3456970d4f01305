//! OpenBLAS's GESDD, SYEVD and HEEVD, with vectors, a member of a batch at a time.

use std::time::Instant;

use compat::DeviceInfo;
use compat::testing::Sample;

use super::openblas::{Int, Letter, WORK_VECTORS, library, raw, zeros};
use super::{Decomposition, Outcome, Raw, Spectral, check, functions, ints};
use crate::bench::{Shape, Timer};

functions!(Real {
    Xgesdd_(Letter, Int, Int, Raw, Int, Raw, Raw, Int, Raw, Int, Raw, Int, Raw, *mut i32, usize) -> ();
    Xsyevd_(Letter, Letter, Int, Raw, Int, Raw, Raw, Int, Raw, Int, *mut i32, usize, usize) -> ();
});

functions!(Complex {
    Xgesdd_(Letter, Int, Int, Raw, Int, Raw, Raw, Int, Raw, Int, Raw, Int, Raw, Raw, *mut i32, usize) -> ();
    Xheevd_(Letter, Letter, Int, Raw, Int, Raw, Raw, Int, Raw, Int, Raw, Int, *mut i32, usize, usize) -> ();
});

/// `R` is the real type of `T`.
pub fn run<T: Sample, R: Sample>(info: &DeviceInfo, problem: &Decomposition<T>) -> Outcome<R> {
    let Some((library, letter)) = library(info, problem.ty) else { return Ok(None) };
    let real = (!T::IS_COMPLEX).then(|| Real::load(library, &letter)).transpose()?;
    let complex = T::IS_COMPLEX.then(|| Complex::load(library, &letter)).transpose()?;
    let Shape { m: rows, n: cols, batch, .. } = problem.shape;
    let (short, mut a) = (rows.min(cols), problem.a.clone());
    let (mut values, mut u, mut vh) =
        (zeros::<R>(short * batch), zeros::<T>(rows * short), zeros::<T>(short * cols));
    // These are more than any of the routines asks for.
    let len = 4 * short * short + WORK_VECTORS * (rows + cols);
    let (mut work, mut words) = (zeros::<T>(len), vec![0i32; 8 * short + 3]);
    let mut reals =
        zeros::<R>(if T::IS_COMPLEX { len + short * short + 2 * rows * cols } else { 0 });
    let [m, n, k, len, word_count] = &ints([rows, cols, short, len, words.len()])?;
    let (u, vh, work, reals, words) =
        (raw(&mut u), raw(&mut vh), raw(&mut work), raw(&mut reals), raw(&mut words));

    let mut decompose = |a: &mut [T], member: usize| {
        let (a, values, mut status) =
            (raw(&mut a[member * rows * cols..]), raw(&mut values[member * short..]), 0);
        // SAFETY: every array has the size that LAPACK documents, and `T` is the letter's type.
        #[rustfmt::skip]
        unsafe {
            match (problem.routine, &real, &complex) {
                (Spectral::Svd, Some(it), _) => (it.Xgesdd_)(&b'S', m, n, a, m, values, u, m, vh, k, work, len, words, &mut status, 1),
                (Spectral::Svd, _, Some(it)) => (it.Xgesdd_)(&b'S', m, n, a, m, values, u, m, vh, k, work, len, reals, words, &mut status, 1),
                (Spectral::Eigh, Some(it), _) => (it.Xsyevd_)(&b'V', &b'L', n, a, n, values, work, len, words, word_count, &mut status, 1, 1),
                (Spectral::Eigh, _, Some(it)) => (it.Xheevd_)(&b'V', &b'L', n, a, n, values, work, len, reals, len, words, word_count, &mut status, 1, 1),
                (_, None, None) => unreachable!("a type is real or complex"),
            }
        };
        check(status, "LAPACK")
    };
    let mut once = || {
        a.copy_from_slice(&problem.a);
        let start = Instant::now();
        (0..batch).try_for_each(|member| decompose(&mut a, member)).map(|()| start.elapsed())
    };
    let time = (|calls| (0..calls).map(|_| once()).sum()).median()?;
    Ok(Some((time, values)))
}
