//! The routines that allocate their results.

use compat::linalg::{self, Norm};
use compat::prelude::*;
use compat::testing::{HostMatrix, Sample, assert_close, assert_frobenius};
use compat::{Error, Result};

use crate::common::{Suite, assert_error};
use crate::each_type;
use crate::residuals::*;

pub fn register(suite: &mut Suite) {
    each_type!(suite, "drivers::factors_multiply_back", factors_multiply_back);
    each_type!(suite, "drivers::least_squares", least_squares);
    each_type!(suite, "drivers::determinants", determinants);
    suite.case("drivers::failures_name_the_column", failures_name_the_column).posing();
    suite.case("drivers::empty_matrices", empty_matrices);
    let has_nan = |device: &Device| device.info().nan_and_infinity == Some(true);
    suite.case("drivers::nan_is_never_hidden", nan_is_never_hidden).only_if(has_nan, "has no NaN");
}

pub fn upload<T: Sample>(queue: &Queue, a: &HostMatrix<T>) -> Result<MatrixBuf<T>> {
    MatrixBuf::from_slice(queue, a.rows(), a.cols(), Layout::ColumnMajor, a.as_slice())
}

pub fn read<T: Sample>(a: &MatrixBuf<T>) -> Result<Exact> {
    HostMatrix::read(a.as_matrix()).map(|a| exact(&a))
}

#[track_caller]
pub fn assert_near<T: Sample>(found: &Exact, expected: &Exact) {
    assert_eq!([found.rows(), found.cols()], [expected.rows(), expected.cols()]);
    assert_frobenius(found.as_slice(), expected.as_slice(), 50.0 * T::EPSILON);
}

fn factors_multiply_back<T: Blas>(queue: &Queue) -> Result<()> {
    let (square, b) = (definite::<T>(44, 1), HostMatrix::<T>::random(44, 4, 2));
    let (on_square, on_b, square) = (upload(queue, &square)?, upload(queue, &b)?, exact(&square));
    let l = linalg::cholesky(queue, &on_square)?;
    assert_near::<T>(&read(&linalg::matmul(queue, &l, l.adjoint())?)?, &square);
    assert_near::<T>(
        &product(&square, &read(&linalg::solve(queue, &on_square, &on_b)?)?),
        &exact(&b),
    );
    assert_near::<T>(
        &product(&square, &read(&linalg::lu(queue, &on_square)?.solve(queue, &on_b)?)?),
        &exact(&b),
    );
    assert_near::<T>(
        &product(&square, &read(&linalg::inv(queue, &on_square)?)?),
        &Exact::identity(44, 44),
    );

    for [m, n] in [[20, 12], [12, 20]] {
        let a = HostMatrix::<T>::random(m, n, 3);
        let (lu, qr) =
            (linalg::lu(queue, &upload(queue, &a)?)?, linalg::qr(queue, &upload(queue, &a)?)?);
        let order = lu.permutation()?;
        let permuted = Exact::from_fn(m, n, |row, col| a[(order[row], col)].widen());
        assert_near::<T>(&product(&read(&lu.l(queue)?)?, &read(&lu.u(queue)?)?), &permuted);
        assert_near::<T>(&product(&read(&qr.q)?, &read(&qr.r)?), &exact(&a));
    }
    Ok(())
}

fn least_squares<T: Blas>(queue: &Queue) -> Result<()> {
    let (most, tiny) = (<T::Real as Float>::MAX, 4.0 * tiny::<T>(queue.device()));
    for [of_a, of_b] in [[1.0, 1.0], [most / 2.0, most / 2.0], [tiny, tiny], [tiny, 1e-6]] {
        let solve = |a: &HostMatrix<T>, b: &HostMatrix<T>| -> Result<Exact> {
            let (a, b) =
                (upload(queue, &scaled(a, |_, _| of_a))?, upload(queue, &scaled(b, |_, _| of_b))?);
            Ok(scaled(&read(&linalg::lstsq(queue, &a, &b)?)?, |_, _| of_a / of_b))
        };
        let (a, b) = (HostMatrix::<T>::random(60, 20, 1), HostMatrix::<T>::random(60, 4, 2));
        let (adjoint, fitted) = (exact(&a.adjoint()), product(&exact(&a), &solve(&a, &b)?));
        assert_near::<T>(&product(&adjoint, &fitted), &product(&adjoint, &exact(&b)));

        // The shortest solution is the one among the combinations of the rows.
        let shortest = scaled(
            &product(&exact(&a), &Exact::random(20, 4, 3).map(|it| T::narrow(it).widen())),
            |_, _| 0.01,
        );
        assert_near::<T>(
            &solve(&a.adjoint(), &product(&adjoint, &shortest).map(T::narrow))?,
            &shortest,
        );
    }
    Ok(())
}

/// Shifts of a diagonal whose product leaves the range, and one with a zero.
fn determinants<T: Blas>(queue: &Queue) -> Result<()> {
    const ORDER: usize = 40;
    let diagonal = scaled(&HostMatrix::<T>::random(ORDER, 1, 1), |_, _| 1e20);
    let entry = |at: usize| {
        let (member, col, row) = (at / (ORDER * ORDER), at / ORDER % ORDER, at % ORDER);
        let is_there = row == (col + member) % ORDER && (member, col) != (2, 7);
        if is_there { diagonal[(col, 0)] } else { T::default() }
    };
    let entries: Vec<_> = (0..3 * ORDER * ORDER).map(entry).collect();
    let det = linalg::slogdet(
        queue,
        &MatrixBuf::batch_from_slice(queue, 3, ORDER, ORDER, Layout::ColumnMajor, &entries)?,
    )?;
    let diagonal = exact(&diagonal);
    let sign: Wide = diagonal.as_slice().iter().map(|it| it / it.norm()).product();
    let log: f64 = diagonal.as_slice().iter().map(|it| it.norm().ln()).sum();
    assert_close(&det.sign.to_vec()?, &[sign, -sign, Wide::ZERO], 40.0 * T::EPSILON);
    assert_close(&det.log_abs.to_vec()?[..2], &[log; 2], 8.0 * T::EPSILON);
    assert!(det.log_abs.get(2)?.widen().re <= -<T::Real as Float>::MAX);
    Ok(())
}

fn failures_name_the_column(queue: &Queue) -> Result<()> {
    let entries = [[2.0f32, 0.0, 0.0, 4.0], [1.0, 2.0, 2.0, 4.0], [1.0, 0.0, 0.0, 2.0], [0.0; 4]];
    let a = MatrixBuf::batch_from_slice(queue, 4, 2, 2, Layout::RowMajor, entries.as_flattened())?;
    let b = MatrixBuf::column(queue, &[2.0, 4.0])?;
    assert_error!(
        linalg::solve(queue, &a, &b),
        Error::Singular { column: 1, member: 1, batch: 4, .. }
    );
    assert_error!(linalg::inv(queue, &a), Error::Singular { column: 1, member: 1, .. });
    assert_error!(
        linalg::cholesky(queue, &a),
        Error::NotPositiveDefinite { column: 1, member: 1, .. }
    );

    let (x, errors) = linalg::solve_each(queue, &a, &b)?;
    assert_eq!([&x.to_vec()?[..2], &x.to_vec()?[4..6]], [[1.0, 1.0], [2.0, 2.0]]);
    assert!(matches!(
        errors[..],
        [Error::Singular { member: 1, .. }, Error::Singular { column: 0, member: 3, .. }]
    ));
    assert_eq!(
        errors[0].to_string(),
        "member 1 of the batch of 4 is singular: its column 1 depends on those before it"
    );

    let tall = MatrixBuf::zeros(queue, 300, 12)?;
    assert_error!(linalg::solve(queue, &tall, &b), Error::InvalidSize(text) if text.contains("square"));
    assert_error!(linalg::lstsq(queue, &tall, &b), Error::InvalidSize(text) if text.contains("300 rows"));
    Ok(())
}

fn empty_matrices(queue: &Queue) -> Result<()> {
    let zeros = |batch, rows, cols| {
        MatrixBuf::<f32>::batch_of_zeros(queue, batch, rows, cols, Layout::RowMajor)
    };
    let sizes = |a: MatrixBuf<f32>| [a.batch(), a.rows(), a.cols()];
    assert_eq!(sizes(linalg::solve(queue, &zeros(1, 0, 0)?, &zeros(1, 0, 2)?)?), [1, 0, 2]);
    assert_eq!(sizes(linalg::solve(queue, &zeros(0, 3, 3)?, &zeros(1, 3, 2)?)?), [0, 3, 2]);
    assert_eq!(sizes(linalg::inv(queue, &zeros(2, 0, 0)?)?), [2, 0, 0]);
    assert_eq!(sizes(linalg::cholesky(queue, &zeros(0, 5, 5)?)?), [0, 5, 5]);
    assert_eq!(sizes(linalg::cholesky(queue, &zeros(1, 0, 0)?)?), [1, 0, 0]);
    assert_eq!(sizes(linalg::qr(queue, &zeros(1, 4, 0)?)?.q), [1, 4, 0]);
    assert_eq!(sizes(linalg::lu(queue, &zeros(1, 0, 4)?)?.l(queue)?), [1, 0, 0]);
    assert_eq!(linalg::lstsq(queue, &zeros(1, 0, 2)?, &zeros(1, 0, 1)?)?.to_vec()?, [0.0; 2]);
    assert_eq!(linalg::matmul(queue, &zeros(1, 2, 0)?, &zeros(1, 0, 1)?)?.to_vec()?, [0.0; 2]);
    assert_eq!(linalg::norm(queue, &zeros(2, 0, 3)?, Norm::Max)?.to_vec()?, [0.0; 2]);
    let det = linalg::slogdet(queue, &zeros(1, 0, 0)?)?;
    assert_eq!([det.sign.get(0)?, det.log_abs.get(0)?], [1.0, 0.0]);
    Ok(())
}

fn nan_is_never_hidden(queue: &Queue) -> Result<()> {
    let (a, b) = (definite::<f32>(44, 1), upload(queue, &HostMatrix::random(44, 4, 2))?);
    let shows = |x: Result<Vec<f32>>| x.map_or(true, |x| x.iter().any(|entry| !entry.is_finite()));
    for (place, value) in [[0, 0], [43, 43], [40, 2], [3, 41]]
        .into_iter()
        .flat_map(|at| [(at, f32::NAN), (at, f32::INFINITY)])
    {
        let a = MatrixBuf::from_fn(queue, 44, 44, |row, col| {
            if [row, col] == place { value } else { a[(row, col)] }
        })?;
        let results =
            [linalg::solve(queue, &a, &b), linalg::lstsq(queue, &a, &b), linalg::inv(queue, &a)];
        assert!(
            results.into_iter().all(|x| shows(x.and_then(|x| x.to_vec()))),
            "{value} at {place:?}"
        );
        assert!(shows(linalg::slogdet(queue, &a)?.log_abs.to_vec()), "{value} at {place:?}");
        assert!(
            shows(linalg::qr(queue, &a)?.r.to_vec())
                && shows(linalg::norm(queue, &a, Norm::Max)?.to_vec())
        );
        assert_eq!(
            linalg::cholesky(queue, &a).is_err(),
            place[0] >= place[1],
            "{value} at {place:?}"
        );
    }
    Ok(())
}
