//! `compat bench labrd`, `gebrd` and `svdvals`.

use std::io::{self, Write};
use std::time::Instant;

use clap::Args;
use compat::linalg::{self, Bidiagonal, BidiagonalOptions};
use compat::testing::{self, HostMatrix, Panel, Reduction, Sample, frobenius_norm, gebrd_gflop};
use compat::{AsView, AsViewMut, Layout, Matrix, MatrixMut, Queue};
use serde_json::json;

use super::case::{length, with_blas_type};
use super::in_place::{Arguments, Scalar, time_on_copies};
use super::report::{Record, Work, milliseconds, verify};
use super::{Case, Shape};
use crate::Result;
use crate::peers::{Factorisation, Routine, cusolver, openblas};

const LAYOUT: Layout = Layout::ColumnMajor;

/// LAPACK's usual block size.
const DEFAULT_PANEL: usize = 32;

#[derive(Args, Clone)]
pub struct PanelArguments {
    #[command(flatten)]
    common: Arguments,
    /// The leading dimension of A [default: m]
    #[arg(long)]
    lda: Option<usize>,
    /// The leading dimension of X [default: m]
    #[arg(long)]
    ldx: Option<usize>,
    /// The leading dimension of Y [default: n]
    #[arg(long)]
    ldy: Option<usize>,
    /// Keeps A, X and Y in managed memory
    #[arg(long)]
    managed: bool,
    /// Prints only the size of the workspace, in bytes
    #[arg(long)]
    workspace: bool,
}

pub fn labrd(queue: &Queue, arguments: &PanelArguments) -> Result<Vec<Record>> {
    with_blas_type!(arguments.common.case.ty, labrd_as(queue, arguments))
}

pub fn gebrd(queue: &Queue, arguments: &Arguments) -> Result<Vec<Record>> {
    with_blas_type!(arguments.case.ty, gebrd_as(queue, arguments))
}

pub fn svdvals(queue: &Queue, arguments: &Arguments) -> Result<Vec<Record>> {
    with_blas_type!(arguments.case.ty, svdvals_as(queue, arguments))
}

fn reduction<T: Scalar>(
    a: &HostMatrix<T>,
    f: &Bidiagonal<T>,
    member: [usize; 2],
) -> Result<Reduction> {
    fn part<E: Sample>(all: &impl AsView<E>, [index, count]: [usize; 2]) -> compat::Result<Vec<E>> {
        let len = all.as_view().len() / count;
        all.as_view().view(index * len..(index + 1) * len)?.to_vec()
    }
    let (d, e) = (part(&f.d, member)?, part(&f.e, member)?);
    Ok(Reduction::new(a, &d, &e, &part(&f.tauq, member)?, &part(&f.taup, member)?))
}

fn labrd_as<T: Scalar>(queue: &Queue, arguments: &PanelArguments) -> Result<Vec<Record>> {
    let mut shape @ Shape { m, n, .. } = arguments.common.case.single_shape()?;
    if arguments.common.case.k.is_none() {
        shape.k = shape.k.min(DEFAULT_PANEL);
    }
    let lds = [arguments.lda.unwrap_or(m), arguments.ldx.unwrap_or(m), arguments.ldy.unwrap_or(n)];
    let len = |ld, columns| length::<T>(queue.device(), &[ld, columns]);
    let [a, x, y] = [len(lds[0], n)?, len(lds[1], shape.k)?, len(lds[2], shape.k)?];
    if arguments.workspace {
        let a = queue.zeros::<T>(a)?;
        let (a, options) =
            (Matrix::with_ld(&a, m, n, LAYOUT, lds[0])?, BidiagonalOptions::default());
        let bytes = linalg::labrd_workspace_bytes(queue.device(), a, shape.k, &options)?;
        writeln!(io::stdout(), "{bytes}")?;
        return Ok(Vec::new());
    }
    let record = if arguments.managed {
        let storage = [queue.managed::<T>(a)?, queue.managed(x)?, queue.managed(y)?];
        Record {
            variant: "managed".into(),
            ..panel(queue, &arguments.common, shape, lds, storage)?
        }
    } else {
        let storage = [queue.zeros::<T>(a)?, queue.zeros(x)?, queue.zeros(y)?];
        panel(queue, &arguments.common, shape, lds, storage)?
    };
    Ok(vec![record])
}

fn panel<T: Scalar, A: AsViewMut<T>>(
    queue: &Queue,
    Arguments { case, profile }: &Arguments,
    shape @ Shape { m, n, k: nb, .. }: Shape,
    [lda, ldx, ldy]: [usize; 3],
    [mut a, mut x, mut y]: [A; 3],
) -> Result<Record> {
    // A short leading dimension is refused here, before the host makes a matrix of these sizes.
    Matrix::with_ld(a.as_view(), m, n, LAYOUT, lda)?;
    let original = testing::labrd_matrix::<T>(m, n, 1);
    let mut stored = original.to_storage(LAYOUT, lda, T::from_f64(0.0))?;
    stored.resize(lda * n, T::from_f64(0.0));
    let (mut factors, options) = (Bidiagonal::<T>::new(queue, m, n)?, BidiagonalOptions::default());
    let (time, kernels) = time_on_copies(queue, *profile, &stored, &mut a, |queue, a| {
        let a = MatrixMut::with_ld(a.as_view_mut(), m, n, LAYOUT, lda)?;
        let x = MatrixMut::with_ld(x.as_view_mut(), m, nb, LAYOUT, ldx)?;
        let y = MatrixMut::with_ld(y.as_view_mut(), n, nb, LAYOUT, ldy)?;
        linalg::labrd(queue, a, nb, factors.as_mut(), x, y, &options)
    })?;

    let start = Instant::now();
    let expected = testing::reference_labrd(&original, nb)?;
    let reference_time = start.elapsed();
    let read = |from: &A, rows, columns, ld| {
        HostMatrix::read(Matrix::with_ld(from.as_view(), rows, columns, LAYOUT, ld)?)
    };
    let reduced = reduction(&read(&a, m, n, lda)?, &factors, [0, 1])?;
    let actual = Panel::new(reduced, &read(&x, m, nb, ldx)?, &read(&y, n, nb, ldy)?);
    let mut record = Record {
        // Each step multiplies the trailing matrix by two vectors.
        work: Work::Gflop((0..nb).map(|i| testing::gemm_gflop::<T>(m - i, n - i, 2)).sum()),
        tolerance: (nb * m.max(n)) as f64 * T::EPSILON,
        notes: vec![("cpu_ms", json!(milliseconds(reference_time)))],
        kernels,
        ..Record::new("labrd", case.ty, shape, time, actual.error(&expected))
    };
    add_peers(queue, case, &mut record, Routine::Labrd, original.as_slice());
    Ok(record)
}

/// The random members of a case, and its options.
fn problem<T: Scalar>(queue: &Queue, case: &Case) -> Result<(Shape, Vec<T>, BidiagonalOptions)> {
    let shape @ Shape { m, n, batch, .. } = case.shape();
    let data = testing::random(length::<T>(queue.device(), &[m, n, batch])?, 1);
    let options = BidiagonalOptions::default();
    Ok((shape, data, if let Some(nb) = case.k { options.block_size(nb.get()) } else { options }))
}

fn tolerance<T: Scalar>(Shape { m, n, .. }: Shape) -> f64 {
    (16.0 + 4.0 * (m.max(n) as f64).sqrt()) * T::EPSILON
}

fn gebrd_as<T: Scalar>(
    queue: &Queue,
    Arguments { case, profile }: &Arguments,
) -> Result<Vec<Record>> {
    let (shape @ Shape { m, n, batch, .. }, original, options) = problem::<T>(queue, case)?;
    let mut a = queue.zeros::<T>(original.len())?;
    let mut factors = Bidiagonal::<T>::batched(queue, m, n, batch)?;
    let (time, kernels) = time_on_copies(queue, *profile, &original, &mut a, |queue, a| {
        let a = MatrixMut::strided(a, m, n, LAYOUT, m, batch, m * n)?;
        linalg::gebrd(queue, a, factors.as_mut(), &options)
    })?;

    let last = (batch - 1) * m * n;
    let reduced = HostMatrix::read(Matrix::new(a.view(last..)?, m, n, LAYOUT)?)?;
    let before = HostMatrix::from_storage(&original[last..], m, n, LAYOUT, m)?;
    let error = reduction(&reduced, &factors, [batch - 1, batch])?.residual(&before);
    let mut record = Record {
        work: Work::Gflop(gebrd_gflop::<T>(m, n) * batch as f64),
        tolerance: tolerance::<T>(shape),
        kernels,
        ..Record::new("gebrd", case.ty, shape, time, error)
    };
    add_peers(queue, case, &mut record, Routine::Gebrd, &original);
    Ok(vec![record])
}

fn svdvals_as<T: Scalar>(
    queue: &Queue,
    Arguments { case, profile }: &Arguments,
) -> Result<Vec<Record>> {
    let (shape @ Shape { m, n, batch, .. }, original, options) = problem::<T>(queue, case)?;
    let mut a = queue.zeros::<T>(original.len())?;
    let mut values = queue.zeros::<T::Real>(m.min(n) * batch)?;
    let (time, kernels) = time_on_copies(queue, *profile, &original, &mut a, |queue, a| {
        let a = MatrixMut::strided(a, m, n, LAYOUT, m, batch, m * n)?;
        linalg::singular_values(queue, a, &mut values, &options)
    })?;

    // The singular values descend, and have the matrix's Frobenius norm.
    let values: Vec<f64> = values.to_vec()?.into_iter().map(|value| value.widen().re).collect();
    let descend = values.chunks(m.min(n)).all(|member| member.is_sorted_by(|a, b| a >= b));
    let error = (frobenius_norm(&values) / frobenius_norm(&original) - 1.0).abs();
    let mut record = Record {
        tolerance: tolerance::<T>(shape),
        kernels,
        ..Record::new("svdvals", case.ty, shape, time, if descend { error } else { f64::INFINITY })
    };
    add_peers(queue, case, &mut record, Routine::SingularValues, &original);
    Ok(vec![record])
}

fn add_peers<T: Scalar>(
    queue: &Queue,
    case: &Case,
    record: &mut Record,
    routine: Routine,
    a: &[T],
) {
    if case.no_peer {
        return;
    }
    let shape @ Shape { m, n, .. } = record.shape;
    let problem = Factorisation { routine, ty: case.ty, shape, a };
    // A peer's outputs have the norm of what it reduced: the last member, or the first step's vector.
    let norm = match routine {
        Routine::Labrd if m >= n => frobenius_norm(&a[..m]),
        Routine::Labrd => frobenius_norm(&a.iter().step_by(m).copied().collect::<Vec<_>>()),
        _ => frobenius_norm(&a[a.len() - m * n..]),
    };
    let peers = [cusolver::run::<T, T::Real>, openblas::factorise];
    for (name, peer) in ["cuSOLVER", "OpenBLAS"].into_iter().zip(peers) {
        let time = peer(queue.device().info(), &problem).and_then(|outcome| {
            let Some((time, outputs)) = outcome else { return Ok(None) };
            let outputs = if routine == Routine::Labrd { &outputs[..1] } else { &outputs };
            let error = (frobenius_norm(outputs) / norm - 1.0).abs();
            verify(error, m.max(n) as f64 * tolerance::<T>(shape)).map(|()| Some(time))
        });
        record.add_peer(name, time);
    }
}
