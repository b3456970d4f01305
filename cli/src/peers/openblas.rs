//! OpenBLAS's GEMM and LAPACK, for devices that are the CPU.

use std::time::Instant;

use compat::testing::Sample;
use compat::{DeviceInfo, DeviceKind};

use super::{
    Factorisation, In, Outcome, Product, Raw, Routine, check, functions, ints, open, wall_timer,
};
use crate::Result;
use crate::bench::{Shape, Timer, Type};

pub(super) type Int = *const i32;
pub(super) type Letter = *const u8;

// Each letter's length follows the other arguments, as Fortran has it.
functions!(Lapack {
    Xgemm_(Letter, Letter, Int, Int, Int, In, In, Int, In, Int, In, Raw, Int, usize, usize) -> ();
    Xlabrd_(Int, Int, Int, Raw, Int, Raw, Raw, Raw, Raw, Raw, Int, Raw, Int) -> ();
    Xgebrd_(Int, Int, Raw, Int, Raw, Raw, Raw, Raw, Raw, Int, *mut i32) -> ();
});

functions!(RealSvd {
    Xgesvd_(
        Letter, Letter, Int, Int, Raw, Int, Raw, Raw, Int, Raw, Int, Raw, Int, *mut i32, usize, usize
    ) -> ();
});

functions!(ComplexSvd {
    Xgesvd_(
        Letter, Letter, Int, Int, Raw, Int, Raw, Raw, Int, Raw, Int, Raw, Int, Raw, *mut i32, usize,
        usize
    ) -> ();
});

/// Twice LAPACK's block size: a workspace of this many vectors of m + n never limits it.
pub(super) const WORK_VECTORS: usize = 64;

pub(super) fn library(
    info: &DeviceInfo,
    ty: Type,
) -> Option<(&'static libloading::Library, String)> {
    let letter = ty.blas_letter().filter(|_| info.kind == DeviceKind::Cpu)?;
    Some((
        open(&["libopenblas.so.0", "libopenblas.dylib", "libopenblas.dll"])?,
        letter.to_lowercase(),
    ))
}

pub(super) fn zeros<T: Sample>(len: usize) -> Vec<T> {
    vec![T::from_f64(0.0); len]
}

pub(super) fn raw<T>(array: &mut [T]) -> Raw {
    array.as_mut_ptr().cast()
}

/// It runs alone, not by turns: its threads spin on after a call, and would slow ours.
pub fn gemm<T: Sample>(info: &DeviceInfo, product: &Product<T>) -> Outcome<T> {
    let Some((library, letter)) = library(info, product.ty) else { return Ok(None) };
    let gemm = Lapack::load(library, &letter)?.Xgemm_;
    let Shape { m, n, k, batch } = product.shape;
    let mut result = zeros::<T>(m * n * batch);
    let ([rows, columns, depth], [lda, ldb]) =
        (&ints([m, n, k])?, &ints(product.leading_dimensions())?);
    let [ta, tb] = &product.transposed.map(|t| if t { b'T' } else { b'N' });
    let scalars = [1.0, 0.0].map(T::from_f64);
    let [one, zero] = scalars.each_ref().map(|scalar| std::ptr::from_ref(scalar).cast());
    let multiply = || {
        let operands = product.a.chunks(m * k).zip(product.b.chunks(k * n));
        for ((a, b), c) in operands.zip(result.chunks_mut(m * n)) {
            let (a, b, c) = (a.as_ptr().cast(), b.as_ptr().cast(), raw(c));
            // SAFETY: the three matrices have the stated sizes, and `T` is the letter's type.
            unsafe { gemm(ta, tb, rows, columns, depth, one, a, lda, b, ldb, zero, c, rows, 1, 1) };
        }
        Ok(())
    };
    Ok(Some((wall_timer(multiply, || Ok(())).median()?, result)))
}

/// `R` is the real type of `T`.
pub fn factorise<T: Sample, R: Sample>(
    info: &DeviceInfo,
    problem: &Factorisation<'_, T>,
) -> Outcome<R> {
    let Some((library, letter)) = library(info, problem.ty) else { return Ok(None) };
    let lapack = Lapack::load(library, &letter)?;
    let (real, complex) = (RealSvd::load(library, &letter)?, ComplexSvd::load(library, &letter)?);
    let Shape { m, n, k: nb, .. } = problem.shape;
    let (steps, member_len) = (m.min(n), m * n);
    let vectors = if problem.routine == Routine::Labrd { nb } else { WORK_VECTORS };
    let (mut outputs, mut taus) = (zeros::<R>(2 * steps), zeros::<T>(2 * steps));
    let (mut work, mut real_work) = (zeros::<T>((m + n) * vectors), zeros::<R>(5 * steps));
    let x_len = m * vectors;
    let [m, n, nb, len] = &ints([m, n, nb, work.len()])?;

    let mut reduce = |a: &mut [T]| -> Result<()> {
        let (a, none, no, mut status) = (raw(a), std::ptr::null_mut(), &b'N', 0);
        let (d, tauq, x) = (raw(&mut outputs), raw(&mut taus), raw(&mut work));
        let e = d.wrapping_byte_add(steps * size_of::<R>());
        let taup = tauq.wrapping_byte_add(steps * size_of::<T>());
        let (y, extra) = (x.wrapping_byte_add(x_len * size_of::<T>()), raw(&mut real_work));
        // SAFETY: every array has the size that LAPACK documents, `T` and `R` are the letter's
        // types, and no singular vectors are wanted.
        unsafe {
            match problem.routine {
                Routine::Labrd => (lapack.Xlabrd_)(m, n, nb, a, m, d, e, tauq, taup, x, m, y, n),
                Routine::Gebrd => {
                    (lapack.Xgebrd_)(m, n, a, m, d, e, tauq, taup, x, len, &mut status)
                }
                Routine::SingularValues if T::IS_COMPLEX => {
                    (complex.Xgesvd_)(
                        no,
                        no,
                        m,
                        n,
                        a,
                        m,
                        d,
                        none,
                        m,
                        none,
                        n,
                        x,
                        len,
                        extra,
                        &mut status,
                        1,
                        1,
                    );
                }
                Routine::SingularValues => {
                    (real.Xgesvd_)(
                        no,
                        no,
                        m,
                        n,
                        a,
                        m,
                        d,
                        none,
                        m,
                        none,
                        n,
                        x,
                        len,
                        &mut status,
                        1,
                        1,
                    );
                }
            }
        }
        check(status, "LAPACK")
    };
    let mut a = problem.a.to_vec();
    let mut once = || {
        a.copy_from_slice(problem.a);
        let start = Instant::now();
        a.chunks_mut(member_len).try_for_each(&mut reduce).map(|()| start.elapsed())
    };
    let time = (|calls| (0..calls).map(|_| once()).sum()).median()?;
    Ok(Some((time, outputs)))
}
