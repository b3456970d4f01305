//! The triangular solves and the factorisations of cuBLAS and cuSOLVER, with their batched calls for a batch.

use std::ptr::null_mut;

use compat::DeviceInfo;
use compat::testing::Sample;

use super::cuda::{Session, open_toolkit};
use super::{Defer, In, Raw, Solved, Solver, System, Timed, call, functions, ints};
use crate::bench::{Shape, Timer};

/// Of a side, a triangle, a transposition and a diagonal.
const LEFT: i32 = 0;
const LOWER: i32 = 0;
const PLAIN: i32 = 0;
const NON_UNIT: i32 = 0;

functions!(Cublas {
    cublasCreate_v2(*mut Raw) -> i32;
    cublasDestroy_v2(Raw) -> i32;
    cublasSetStream_v2(Raw, Raw) -> i32;
    cublasXtrsm_v2(Raw, i32, i32, i32, i32, i32, i32, In, In, i32, Raw, i32) -> i32;
    cublasXtrsmBatched(Raw, i32, i32, i32, i32, i32, i32, In, In, i32, In, i32, i32) -> i32;
    cublasXgetrfBatched(Raw, i32, In, i32, Raw, Raw, i32) -> i32;
    cublasXgeqrfBatched(Raw, i32, i32, In, i32, In, *mut i32, i32) -> i32;
});

functions!(Cusolver {
    cusolverDnCreate(*mut Raw) -> i32;
    cusolverDnDestroy(Raw) -> i32;
    cusolverDnSetStream(Raw, Raw) -> i32;
    cusolverDnXpotrf_bufferSize(Raw, i32, i32, Raw, i32, *mut i32) -> i32;
    cusolverDnXpotrf(Raw, i32, i32, Raw, i32, Raw, i32, Raw) -> i32;
    cusolverDnXpotrfBatched(Raw, i32, i32, In, i32, Raw, i32) -> i32;
    cusolverDnXgetrf_bufferSize(Raw, i32, i32, Raw, i32, *mut i32) -> i32;
    cusolverDnXgetrf(Raw, i32, i32, Raw, i32, Raw, Raw, Raw) -> i32;
    cusolverDnXgeqrf_bufferSize(Raw, i32, i32, Raw, i32, *mut i32) -> i32;
    cusolverDnXgeqrf(Raw, i32, i32, Raw, i32, Raw, Raw, i32, Raw) -> i32;
});

/// The library that has the routine.
pub fn name<T>(system: &System<T>) -> &'static str {
    match (system.solver, system.shape.batch) {
        (Solver::Potrf, _) | (Solver::Getrf | Solver::Geqrf, 1) => "cuSOLVER",
        _ => "cuBLAS",
    }
}

/// It has no batched LU of oblong matrices.
pub fn run<T: Sample>(info: &DeviceInfo, system: &System<T>) -> Timed<Solved<T>> {
    let (Shape { m, n, batch, .. }, solver) = (system.shape, system.solver);
    let letter =
        system.ty.blas_letter().filter(|_| solver != Solver::Getrf || batch == 1 || m == n);
    let Some((letter, session)) = letter.zip(Session::open(info)?) else { return Ok(None) };
    let libraries = open_toolkit("cublas", [13, 12]).zip(open_toolkit("cusolver", [12, 11]));
    let Some((cublas, cusolver)) = libraries else { return Ok(None) };
    let (cublas, cusolver) = (Cublas::load(cublas, letter)?, Cusolver::load(cusolver, letter)?);

    let (steps, bytes, original) =
        (m.min(n), size_of_val(&system.a[..]), session.upload(&system.a)?);
    let (a, tau) = (session.allocate(bytes)?, session.zeros(steps * batch * size_of::<T>())?);
    let (pivots, statuses) = (session.zeros(4 * steps * batch)?, session.allocate(4 * batch)?);
    let l = if solver == Solver::Trsm { session.upload(&system.triangles)? } else { null_mut() };
    let members = |first: Raw, len: usize| {
        let pointers: Vec<_> =
            (0..batch).map(|at| first.wrapping_byte_add(at * len * size_of::<T>())).collect();
        session.upload(&pointers).map(Raw::cast_const)
    };
    let (each_a, each_tau, each_l) = (members(a, m * n)?, members(tau, steps)?, members(l, m * m)?);
    let ([m, n, count], one) = (ints([m, n, batch])?, T::from_f64(1.0));
    let (one, mut blas, mut dense, mut len): (In, _, _, _) =
        ((&raw const one).cast(), null_mut(), null_mut(), 1);

    // SAFETY: every array has the size that the libraries document or ask for. The handles are destroyed last.
    #[rustfmt::skip]
    let time = unsafe {
        call!(cublas, cublasCreate_v2(&mut blas))?;
        let _blas = Defer(|| _ = (cublas.cublasDestroy_v2)(blas));
        call!(cusolver, cusolverDnCreate(&mut dense))?;
        let _dense = Defer(|| _ = (cusolver.cusolverDnDestroy)(dense));
        call!(cublas, cublasSetStream_v2(blas, session.stream))?;
        call!(cusolver, cusolverDnSetStream(dense, session.stream))?;
        match solver {
            Solver::Trsm => {}
            Solver::Potrf => call!(cusolver, cusolverDnXpotrf_bufferSize(dense, LOWER, n, a, n, &mut len))?,
            Solver::Getrf => call!(cusolver, cusolverDnXgetrf_bufferSize(dense, m, n, a, m, &mut len))?,
            Solver::Geqrf => call!(cusolver, cusolverDnXgeqrf_bufferSize(dense, m, n, a, m, &mut len))?,
        }
        let work = session.allocate(usize::try_from(len.max(1))? * size_of::<T>())?;
        let solve = || match (solver, batch) {
            (Solver::Trsm, 1) => call!(cublas, cublasXtrsm_v2(blas, LEFT, LOWER, PLAIN, NON_UNIT, m, n, one, l, m, a, m)),
            (Solver::Trsm, _) => call!(cublas, cublasXtrsmBatched(blas, LEFT, LOWER, PLAIN, NON_UNIT, m, n, one, each_l, m, each_a, m, count)),
            (Solver::Potrf, 1) => call!(cusolver, cusolverDnXpotrf(dense, LOWER, n, a, n, work, len, statuses)),
            (Solver::Potrf, _) => call!(cusolver, cusolverDnXpotrfBatched(dense, LOWER, n, each_a, n, statuses, count)),
            (Solver::Getrf, 1) => call!(cusolver, cusolverDnXgetrf(dense, m, n, a, m, work, pivots, statuses)),
            (Solver::Getrf, _) => call!(cublas, cublasXgetrfBatched(blas, n, each_a, n, pivots, statuses, count)),
            (Solver::Geqrf, 1) => call!(cusolver, cusolverDnXgeqrf(dense, m, n, a, m, tau, work, len, statuses)),
            (Solver::Geqrf, _) => call!(cublas, cublasXgeqrfBatched(blas, m, n, each_a, m, each_tau, &mut 0, count)),
        };
        let once = |_| session.copy(a, original, bytes).and_then(|()| session.time(solve));
        (|calls| (0..calls).map(once).sum()).median()?
    };
    // SAFETY: each array is that long, and has been written.
    let solved = unsafe {
        let (pivots, tau) =
            (session.download(pivots, steps * batch)?, session.download(tau, steps * batch)?);
        Solved { a: session.download(a, system.a.len())?, pivots, tau }
    };
    Ok(Some((time, solved)))
}
