//! `compat bench svd` and `eigh`, with vectors.

use compat::Triangle;
use compat::linalg;
use compat::prelude::*;
use compat::testing::{self, Sample, frobenius_error};

use super::Shape;
use super::case::{length, with_blas_type};
use super::in_place::{Arguments, Scalar, time_on_copies};
use super::probes::{Wide, adjoint_times, dot, plus, times};
use super::report::{Record, verify};
use crate::Result;
use crate::peers::cuda::keep_awake;
use crate::peers::cusolver_spectra::{self, Driver};
use crate::peers::{Decomposition, Spectral, openblas_spectra};

pub fn run(queue: &Queue, routine: Spectral, arguments: &Arguments) -> Result<Vec<Record>> {
    with_blas_type!(arguments.case.ty, measure(queue, routine, arguments))
}

fn problem<T: Scalar>(
    queue: &Queue,
    routine: Spectral,
    Arguments { case, .. }: &Arguments,
) -> Result<Decomposition<T>> {
    let shape @ Shape { m, n, batch, .. } = Shape { k: 1, ..case.shape() };
    let is_square = routine == Spectral::Eigh;
    if case.k.is_some() || is_square && m != n {
        return Err(format!(
            "{} takes no -k{}",
            routine.name(),
            if is_square { " and no -m" } else { "" }
        )
        .into());
    }
    // Data that repeats would give it a special spectrum.
    let mut a = testing::random::<T>(length::<T>(queue.device(), &[m, n, batch])?, 1);
    if is_square {
        let diagonals = a.chunks_mut(n * n).flat_map(|member| member.iter_mut().step_by(n + 1));
        diagonals.for_each(|entry| *entry = T::from_f64(entry.widen().re));
    }
    Ok(Decomposition { routine, ty: case.ty, shape, a })
}

fn measure<T: Scalar>(
    queue: &Queue,
    routine: Spectral,
    arguments: &Arguments,
) -> Result<Vec<Record>> {
    let (problem, info) = (problem::<T>(queue, routine, arguments)?, queue.device().info());
    let (shape @ Shape { m, n, batch, .. }, layout) = (problem.shape, Layout::ColumnMajor);
    let (count, is_svd) = (m.min(n), routine == Spectral::Svd);
    let mut u = MatrixBuf::<T>::batch_of_zeros(queue, batch, m, count, layout)?;
    let mut vh =
        MatrixBuf::<T>::batch_of_zeros(queue, if is_svd { batch } else { 0 }, count, n, layout)?;
    let (mut a, mut values, mut statuses) =
        (queue.zeros::<T>(problem.a.len())?, queue.zeros(count * batch)?, queue.zeros(batch)?);
    let _awake = (!arguments.case.no_peer).then(|| keep_awake(info));
    let (time, kernels) =
        time_on_copies(queue, arguments.profile, &problem.a, &mut a, |queue, a| {
            let (a, u) =
                (MatrixMut::strided(a, m, n, layout, m, batch, m * n)?, Some(u.as_matrix_mut()));
            match routine {
                Spectral::Svd => {
                    linalg::gesdd(queue, a, &mut values, u, Some(vh.as_matrix_mut()), &mut statuses)
                }
                Spectral::Eigh => {
                    linalg::syevd(queue, Triangle::Lower, a, &mut values, u, &mut statuses)
                }
            }
        })?;

    let values = values.to_vec()?;
    let right =
        MatrixBuf::copy_of(queue, if is_svd { vh.adjoint() } else { u.as_matrix() }, layout)?;
    let error = error(&problem, [&u.to_vec()?, &right.to_vec()?], &values);
    let mut record = Record {
        tolerance: (16.0 + 4.0 * (m.max(n) as f64).sqrt()) * T::EPSILON,
        kernels,
        ..Record::new(routine.name(), arguments.case.ty, shape, time, error)
    };
    if arguments.case.no_peer {
        return Ok(vec![record]);
    }
    let drivers = Driver::all(routine, shape)
        .into_iter()
        .map(|it| (it.name(), cusolver_spectra::run::<T, T::Real>(info, it, &problem)));
    for (name, outcome) in drivers.chain([("OpenBLAS", openblas_spectra::run(info, &problem))]) {
        // Jacobi's method and the polar iteration stop at errors of their own.
        if let Ok(Some((_, found))) = &outcome
            && let Err(error) = verify(frobenius_error(found, &values), T::EPSILON.cbrt())
        {
            eprintln!("warning: {name} was timed, but has a {error}");
        }
        record.add_peer(name, outcome.map(|timed| timed.map(|(time, _)| time)));
    }
    record.peers.sort_by_key(|&(_, time)| time);
    Ok(vec![record])
}

/// The larger of the residual and the loss of orthogonality, on a random vector, for the first and the last member.
fn error<T: Scalar>(problem: &Decomposition<T>, [u, v]: [&[T]; 2], values: &[T::Real]) -> f64 {
    let Shape { m, n, batch, .. } = problem.shape;
    let (count, whole) = (m.min(n), |_| [0, usize::MAX]);
    let x = testing::random::<Wide>(count, 3);
    let of_member = |member: usize| {
        let (u, v) = (&u[member * m * count..][..m * count], &v[member * n * count..][..n * count]);
        let (a, y) = (&problem.a[member * m * n..][..m * n], times(v, n, &x, whole));
        let image = match problem.routine {
            Spectral::Svd => times(a, m, &y, whole),
            Spectral::Eigh => plus(times(a, m, &y, |col| [col, m]), &adjoint_times(a, &y, 1)),
        };
        let stretched: Vec<_> =
            x.iter().zip(&values[member * count..]).map(|(x, value)| x * value.widen()).collect();
        let there_and_back = |q: &[T], rows: usize| {
            let there = times(q, rows, &x, whole);
            frobenius_error(
                &q.chunks(rows).map(|column| dot(column, &there)).collect::<Vec<_>>(),
                &x,
            )
        };
        [
            frobenius_error(&times(u, m, &stretched, whole), &image),
            there_and_back(u, m),
            there_and_back(v, n),
        ]
    };
    (0..batch).step_by((batch - 1).max(1)).flat_map(of_member).fold(0.0, f64::max)
}
