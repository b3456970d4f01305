//! OpenBLAS's triangular solve and factorisations, a member of a batch at a time.

use std::time::Instant;

use compat::DeviceInfo;
use compat::testing::Sample;

use super::openblas::{Int, Letter, WORK_VECTORS, library, raw, zeros};
use super::{In, Raw, Solved, Solver, System, Timed, check, functions, ints};
use crate::bench::{Shape, Timer};

functions!(Lapack {
    Xtrsm_(Letter, Letter, Letter, Letter, Int, Int, In, In, Int, Raw, Int, usize, usize, usize, usize) -> ();
    Xpotrf_(Letter, Int, Raw, Int, *mut i32, usize) -> ();
    Xgetrf_(Int, Int, Raw, Int, Raw, *mut i32) -> ();
    Xgeqrf_(Int, Int, Raw, Int, Raw, Raw, Int, *mut i32) -> ();
});

pub fn run<T: Sample>(info: &DeviceInfo, system: &System<T>) -> Timed<Solved<T>> {
    let Some((library, letter)) = library(info, system.ty) else { return Ok(None) };
    let (lapack, Shape { m: rows, n: cols, batch, .. }) =
        (Lapack::load(library, &letter)?, system.shape);
    let (steps, mut work, one) =
        (rows.min(cols), zeros::<T>(cols * WORK_VECTORS), T::from_f64(1.0));
    let mut solved =
        Solved { a: system.a.clone(), pivots: vec![0; steps * batch], tau: zeros(steps * batch) };
    let ([m, n, len], [lower, plain]) = (&ints([rows, cols, work.len()])?, b"LN");

    let mut solve = |solved: &mut Solved<T>, member: usize| {
        let (a, mut status) = (raw(&mut solved.a[member * rows * cols..]), 0);
        let (pivots, tau) =
            (raw(&mut solved.pivots[member * steps..]), raw(&mut solved.tau[member * steps..]));
        // SAFETY: every array has the size that LAPACK documents, and `T` is the letter's type.
        unsafe {
            match system.solver {
                Solver::Trsm => {
                    let (l, one) = (
                        system.triangles[member * rows * rows..].as_ptr().cast(),
                        (&raw const one).cast(),
                    );
                    (lapack.Xtrsm_)(&b'L', lower, plain, plain, m, n, one, l, m, a, m, 1, 1, 1, 1);
                }
                Solver::Potrf => (lapack.Xpotrf_)(lower, n, a, n, &mut status, 1),
                Solver::Getrf => (lapack.Xgetrf_)(m, n, a, m, pivots, &mut status),
                Solver::Geqrf => {
                    (lapack.Xgeqrf_)(m, n, a, m, tau, raw(&mut work), len, &mut status)
                }
            }
        }
        check(status, "LAPACK")
    };
    let mut once = || {
        solved.a.copy_from_slice(&system.a);
        let start = Instant::now();
        (0..batch).try_for_each(|member| solve(&mut solved, member)).map(|()| start.elapsed())
    };
    let time = (|calls| (0..calls).map(|_| once()).sum()).median()?;
    Ok(Some((time, solved)))
}
