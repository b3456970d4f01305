//! QR, the SVD and least squares of matrices that are spread by rows.

use std::ops::Range;

use compat::distributed::{self, Communicator, Reduction};
use compat::prelude::*;
use compat::testing::{HostMatrix, assert_close, reference_singular_values};
use compat::{Result, linalg};

type C32 = Complex<f32>;

const TOLERANCE: f64 = 2e-5;

/// For each way to spread the rows, how many there are and this rank's: evenly, unevenly with none on some ranks, fewer
/// than the columns, and none at all.
fn spreads(ranks: &Communicator<'_>) -> [(usize, Range<usize>); 4] {
    let counts: [fn(usize) -> usize; 4] = [|_| 20, |rank| [0, 31, 2][rank % 3], |_| 1, |_| 0];
    counts.map(|count| {
        let before = |rank: usize| (0..rank).map(count).sum();
        (before(ranks.size()), before(ranks.rank())..before(ranks.rank() + 1))
    })
}

fn upload(queue: &Queue, a: &HostMatrix<C32>, rows: &Range<usize>) -> Result<MatrixBuf<C32>> {
    MatrixBuf::from_fn(queue, rows.len(), a.cols(), |row, col| a[(rows.start + row, col)])
}

/// A random matrix, and one of rank 2.
fn matrices(rows: usize) -> [HostMatrix<C32>; 2] {
    let a = HostMatrix::random(rows, 8, 1);
    [HostMatrix::from_fn(rows, 8, |row, col| a[(row, col % 2)]), a]
}

fn assert_orthonormal(queue: &Queue, ranks: &Communicator<'_>, q: &MatrixBuf<C32>) -> Result<()> {
    let mut gram = linalg::matmul(queue, q.adjoint(), q)?;
    ranks.all_reduce(queue, &mut gram, Reduction::Sum).wait()?;
    assert_close(
        &gram.to_vec()?,
        HostMatrix::<f32>::identity(q.cols(), q.cols()).as_slice(),
        TOLERANCE,
    );
    Ok(())
}

pub fn factors(queue: &Queue, ranks: &Communicator<'_>) -> Result<()> {
    for (m, own) in spreads(ranks) {
        for whole in matrices(m) {
            let a = upload(queue, &whole, &own)?;
            let qr = distributed::qr(queue, ranks, &a)?;
            assert_eq!([qr.q.rows(), qr.q.cols()], [own.len(), m.min(8)]);
            assert_eq!(linalg::triu(queue, &qr.r)?.to_vec()?, qr.r.to_vec()?);
            assert_close(&linalg::matmul(queue, &qr.q, &qr.r)?.to_vec()?, &a.to_vec()?, TOLERANCE);
            assert_orthonormal(queue, ranks, &qr.q)?;

            let svd = distributed::svd(queue, ranks, &a)?;
            let (values, u) = (svd.s.to_vec()?, svd.u.to_host()?);
            assert_close(&values, &reference_singular_values(&whole), TOLERANCE);
            let stretched = MatrixBuf::from_fn(queue, own.len(), values.len(), |row, col| {
                u[(row, col)] * values[col]
            })?;
            assert_close(
                &linalg::matmul(queue, &stretched, &svd.vh)?.to_vec()?,
                &a.to_vec()?,
                TOLERANCE,
            );
            assert_orthonormal(queue, ranks, &svd.u)?;
        }
    }
    Ok(())
}

pub fn least_squares(queue: &Queue, ranks: &Communicator<'_>) -> Result<()> {
    for (m, own) in spreads(ranks) {
        for a in matrices(m) {
            let b = HostMatrix::random(m, 4, 2);
            let found = distributed::lstsq(
                queue,
                ranks,
                &upload(queue, &a, &own)?,
                &upload(queue, &b, &own)?,
            )?;
            let expected =
                linalg::lstsq(queue, &upload(queue, &a, &(0..m))?, &upload(queue, &b, &(0..m))?)?;
            assert_close(&found.to_vec()?, &expected.to_vec()?, TOLERANCE);
        }
    }
    Ok(())
}
