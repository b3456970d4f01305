//! cuSOLVER's GEBRD and singular values. It has no LABRD, no batches of these, and no m < n.

use std::ptr::null_mut;

use compat::DeviceInfo;
use compat::testing::Sample;

use super::cuda::{Session, open_toolkit};
use super::{Defer, Factorisation, Outcome, Raw, Routine, call, functions, ints};
use crate::bench::{Shape, Timer};

functions!(Cusolver {
    cusolverDnCreate(*mut Raw) -> i32;
    cusolverDnDestroy(Raw) -> i32;
    cusolverDnSetStream(Raw, Raw) -> i32;
    cusolverDnXgebrd_bufferSize(Raw, i32, i32, *mut i32) -> i32;
    cusolverDnXgebrd(Raw, i32, i32, Raw, i32, Raw, Raw, Raw, Raw, Raw, i32, Raw) -> i32;
    cusolverDnXgesvd_bufferSize(Raw, i32, i32, *mut i32) -> i32;
    cusolverDnXgesvd(
        Raw, u8, u8, i32, i32, Raw, i32, Raw, Raw, i32, Raw, i32, Raw, i32, Raw, Raw
    ) -> i32;
});

/// `R` is the real type of `T`.
pub fn run<T: Sample, R: Sample>(info: &DeviceInfo, problem: &Factorisation<'_, T>) -> Outcome<R> {
    let (Shape { m, n, batch, .. }, routine) = (problem.shape, problem.routine);
    let letter = problem.ty.blas_letter().filter(|_| m >= n && routine != Routine::Labrd);
    let Some(letter) = letter else { return Ok(None) };
    let Some(session) = Session::open(info)? else { return Ok(None) };
    let Some(library) = open_toolkit("cusolver", [12, 11]) else { return Ok(None) };
    let cusolver = Cusolver::load(library, letter)?;

    let (bytes, original) = (size_of_val(problem.a), session.upload(problem.a)?);
    let a = session.allocate(bytes)?;
    let vector = || session.allocate(n * size_of::<T>());
    let (tauq, taup, status) = (vector()?, vector()?, vector()?);
    let d = session.allocate(2 * n * size_of::<R>())?;
    let e = d.wrapping_byte_add(n * size_of::<R>());
    let outputs = if routine == Routine::Gebrd { 2 * n - 1 } else { n };
    let ([m, n], none) = (ints([m, n])?, null_mut());
    let (mut handle, mut len) = (null_mut(), 0);

    // SAFETY: every array has the size that cuSOLVER documents or asks for, and no singular vectors
    // are wanted. The handle is destroyed last.
    unsafe {
        call!(cusolver, cusolverDnCreate(&mut handle))?;
        let _handle = Defer(|| _ = (cusolver.cusolverDnDestroy)(handle));
        call!(cusolver, cusolverDnSetStream(handle, session.stream))?;
        match routine {
            Routine::Gebrd => call!(cusolver, cusolverDnXgebrd_bufferSize(handle, m, n, &mut len))?,
            _ => call!(cusolver, cusolverDnXgesvd_bufferSize(handle, m, n, &mut len))?,
        }
        let work = session.allocate(usize::try_from(len)? * size_of::<T>())?;
        #[rustfmt::skip]
        let reduce = |member: usize| {
            let a = a.wrapping_byte_add(bytes / batch * member);
            match routine {
                Routine::Gebrd => call!(cusolver, cusolverDnXgebrd(
                    handle, m, n, a, m, d, e, tauq, taup, work, len, status
                )),
                _ => call!(cusolver, cusolverDnXgesvd(
                    handle, b'N', b'N', m, n, a, m, d, none, m, none, n, work, len, e, status
                )),
            }
        };
        let once = |_| {
            session.copy(a, original, bytes)?;
            session.time(|| (0..batch).try_for_each(reduce))
        };
        let time = (|calls| (0..calls).map(once).sum()).median()?;
        Ok(Some((time, session.download(d, outputs)?)))
    }
}
