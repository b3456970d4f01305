//! `compat bench trsm`, `potrf`, `getrf` and `geqrf`.

use compat::Triangle;
use compat::linalg::{self, Diagonal, Side};
use compat::prelude::*;
use compat::testing::{self, Sample, frobenius_error};

use super::Shape;
use super::case::{length, random, with_blas_type};
use super::in_place::{Arguments, Scalar, time_on_copies};
use super::probes::{Wide, adjoint_times, dot, plus, times};
use super::report::{Record, Work, verify};
use crate::Result;
use crate::peers::cuda::keep_awake;
use crate::peers::{Solved, Solver, System, nvidia_solvers, openblas_solvers};

pub fn run(queue: &Queue, solver: Solver, arguments: &Arguments) -> Result<Vec<Record>> {
    with_blas_type!(arguments.case.ty, measure(queue, solver, arguments))
}

/// Random matrices, with a dominant diagonal where only the lower triangle counts.
fn system<T: Scalar>(
    queue: &Queue,
    solver: Solver,
    Arguments { case, .. }: &Arguments,
) -> Result<System<T>> {
    let shape @ Shape { m, n, batch, .. } = Shape { k: 1, ..case.shape() };
    if case.k.is_some() || solver == Solver::Potrf && m != n {
        return Err(format!(
            "{} takes no -k{}",
            solver.name(),
            if solver == Solver::Potrf { " and no -m" } else { "" }
        )
        .into());
    }
    let matrices = |cols, seed| {
        length::<T>(queue.device(), &[m, cols, batch]).map(|len| random::<T>(len, seed))
    };
    let dominant = || -> Result<_> {
        let mut all = matrices(m, 2)?;
        let diagonals = all.chunks_mut(m * m).flat_map(|member| member.iter_mut().step_by(m + 1));
        diagonals.for_each(|entry| *entry = T::from_f64(2.0 * m as f64));
        Ok(all)
    };
    let (a, triangles) = match solver {
        Solver::Trsm => (matrices(n, 1)?, dominant()?),
        Solver::Potrf => (dominant()?, Vec::new()),
        Solver::Getrf | Solver::Geqrf => (matrices(n, 1)?, Vec::new()),
    };
    Ok(System { solver, ty: case.ty, shape, a, triangles })
}

fn measure<T: Scalar>(queue: &Queue, solver: Solver, arguments: &Arguments) -> Result<Vec<Record>> {
    let system = system::<T>(queue, solver, arguments)?;
    let (shape @ Shape { m, n, batch, .. }, layout) = (system.shape, Layout::ColumnMajor);
    let (mut a, triangles) = (queue.zeros::<T>(system.a.len())?, queue.upload(&system.triangles)?);
    let (mut pivots, mut tau) = (queue.zeros(m.min(n) * batch)?, queue.zeros(m.min(n) * batch)?);
    let mut info = queue.zeros(batch)?;
    let _awake = (!arguments.case.no_peer).then(|| keep_awake(queue.device().info()));
    let (time, kernels) =
        time_on_copies(queue, arguments.profile, &system.a, &mut a, |queue, a| {
            let a = MatrixMut::strided(a, m, n, layout, m, batch, m * n)?;
            match solver {
                Solver::Trsm => {
                    let l = Matrix::strided(&triangles, m, m, layout, m, batch, m * m)?;
                    linalg::trsm(
                        queue,
                        Side::Left,
                        Triangle::Lower,
                        Diagonal::NonUnit,
                        T::from_f64(1.0),
                        l,
                        a,
                    )
                }
                Solver::Potrf => linalg::potrf(queue, Triangle::Lower, a, &mut info),
                Solver::Getrf => linalg::getrf(queue, a, &mut pivots, &mut info),
                Solver::Geqrf => linalg::geqrf(queue, a, &mut tau),
            }
        })?;

    let solved = Solved { a: a.to_vec()?, pivots: pivots.to_vec()?, tau: tau.to_vec()? };
    // Elimination's entries grow.
    let growth =
        if solver == Solver::Getrf { m.min(n) as f64 } else { 4.0 * (m.max(n) as f64).sqrt() };
    let mut record = Record {
        work: Work::Gflop(gflop::<T>(solver, shape)),
        tolerance: (16.0 + growth) * T::EPSILON,
        kernels,
        ..Record::new(solver.name(), arguments.case.ty, shape, time, error(&system, &solved))
    };
    let peers = [
        (nvidia_solvers::name(&system), nvidia_solvers::run as fn(_, _) -> _),
        ("OpenBLAS", openblas_solvers::run),
    ];
    for (name, peer) in peers.into_iter().filter(|_| !arguments.case.no_peer) {
        let checked =
            |(time, solved)| verify(error(&system, &solved), record.tolerance).map(|()| time);
        let time = peer(queue.device().info(), &system)
            .and_then(|outcome| outcome.map(checked).transpose());
        record.add_peer(name, time);
    }
    Ok(vec![record])
}

fn gflop<T: Sample>(solver: Solver, Shape { m, n, batch, .. }: Shape) -> f64 {
    let [short, long] = [m.min(n), m.max(n)].map(|side| side as f64);
    let multiply_adds = match solver {
        Solver::Trsm => (m * m) as f64 * n as f64 / 2.0,
        Solver::Potrf => short.powi(3) / 6.0,
        Solver::Getrf => short * short * (long - short / 3.0) / 2.0,
        Solver::Geqrf => short * short * (long - short / 3.0),
    };
    multiply_adds * testing::gemm_gflop::<T>(batch, 1, 1)
}

/// The relative error with which the factors of the first and the last member give it back, on a random vector.
fn error<T: Sample>(system: &System<T>, solved: &Solved<T>) -> f64 {
    let Shape { m, n, batch, .. } = system.shape;
    let (x, steps) = (testing::random::<Wide>(n, 3), m.min(n));
    let (all, lower, upper) = (|_| [0, m], |col| [col, m], |col| [0, col + 1]);
    let of_member = |member: usize| {
        let [a, factors] = [&system.a, &solved.a].map(|all| &all[member * m * n..][..m * n]);
        match system.solver {
            Solver::Trsm => {
                let l = &system.triangles[member * m * m..][..m * m];
                [times(l, m, &times(factors, m, &x, all), lower), times(a, m, &x, all)]
            }
            Solver::Potrf => {
                let expected = plus(times(a, m, &x, lower), &adjoint_times(a, &x, 1));
                [times(factors, m, &adjoint_times(factors, &x, 0), lower), expected]
            }
            Solver::Getrf => {
                let (y, mut expected) = (times(factors, m, &x, upper), times(a, m, &x, all));
                for (row, &pivot) in solved.pivots[member * steps..][..steps].iter().enumerate() {
                    expected.swap(row, (pivot as usize).clamp(1, m) - 1);
                }
                [plus(times(factors, m, &y, |col| [col + 1, m]), &y), expected]
            }
            Solver::Geqrf => {
                let mut y = times(factors, m, &x, upper);
                for (col, tau) in solved.tau[member * steps..][..steps].iter().enumerate().rev() {
                    let vector = &factors[col * m..][col + 1..m];
                    let weight = tau.widen() * (y[col] + dot(vector, &y[col + 1..]));
                    y[col] -= weight;
                    y[col + 1..]
                        .iter_mut()
                        .zip(vector)
                        .for_each(|(y, entry)| *y -= entry.widen() * weight);
                }
                [y, times(a, m, &x, all)]
            }
        }
    };
    let members = (0..batch).step_by((batch - 1).max(1)).map(of_member);
    members.map(|[found, expected]| frobenius_error(&found, &expected)).fold(0.0, f64::max)
}
