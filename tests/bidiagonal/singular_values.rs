//! Singular values against Jacobi's method.

use compat::linalg::{self, BidiagonalOptions};
use compat::testing::{HostMatrix, assert_close, frobenius_norm, reference_singular_values};
use compat::{Error, Layout, Queue, Result};

use crate::common::{Suite, assert_error};
use crate::support::*;

pub fn register(suite: &mut Suite) {
    suite.case("singular_values::graded_diagonal", graded_diagonal).posing();
    suite.case("singular_values::batched", batched).needs_type::<f64>().posing();
    suite.case("singular_values::sum_of_squares", sum_of_squares);
    suite.case("singular_values::sizes", sizes);
    suite
        .case("singular_values::not_finite", not_finite)
        .only_if(|device| device.info().nan_and_infinity == Some(true), "needs IEEE NaN");
    for_each_type!(|T, name| {
        suite
            .case(format!("singular_values::hard_matrices::{name}"), hard::<T>)
            .for_blas_type::<T>();
    });
}

fn compute<T: Scalar>(
    queue: &Queue,
    members: &[HostMatrix<T>],
    layout: Layout,
) -> Result<Vec<f64>> {
    let mut a = Placed::new(queue, Memory::Buffer, members, layout, 1)?;
    let mut values =
        queue.filled(members.len() * members[0].rows().min(members[0].cols()), nan::<T::Real>())?;
    linalg::singular_values(queue, a.matrix()?, &mut values, &BidiagonalOptions::default())?;
    Ok(values.to_vec()?.into_iter().map(|value| compat::testing::Sample::widen(value).re).collect())
}

#[track_caller]
fn assert_values<T: Scalar>(actual: &[f64], a: &HostMatrix<T>, name: &str) {
    let expected = reference_singular_values(a);
    assert!(actual.is_sorted_by(|a, b| a >= b), "{name}: not descending: {actual:?}");
    let relative =
        |values: &[f64]| values.iter().map(|value| value / expected[0]).collect::<Vec<_>>();
    let error = compat::testing::max_error(&relative(actual), &relative(&expected));
    assert!(error <= a.rows().max(a.cols()) as f64 * epsilon::<T>(), "{name}: {error:e}");
}

fn hard<T: Scalar>(queue: &Queue) -> Result<()> {
    for ((m, n), layout) in [(37, 22), (22, 37)].into_iter().zip(LAYOUTS) {
        for (name, a) in hard_matrices::<T>(m, n)? {
            assert_values(&compute(queue, std::slice::from_ref(&a), layout)?, &a, name);
        }
    }
    Ok(())
}

/// Bisection loses nothing of a small value that the reduction kept.
fn graded_diagonal(queue: &Queue) -> Result<()> {
    let diagonal = [1e-10f32, -3.0, 0.0, 1e15, 3.0];
    let a = HostMatrix::from_fn(5, 5, |i, j| if i == j { diagonal[i] } else { 0.0 });
    let values = compute(queue, &[a], Layout::ColumnMajor)?;
    let ratios = [values[0] / 1e15, values[1] / 3.0, values[2] / 3.0, values[3] / 1e-10];
    assert_close(&ratios, &[1; 4], 4.0 * epsilon::<f32>());
    assert_eq!(values[4], 0.0);
    Ok(())
}

fn batched(queue: &Queue) -> Result<()> {
    let members = HostMatrix::<f64>::random_batch(14, 9, 3, 1);
    for (values, member) in compute(queue, &members, Layout::RowMajor)?.chunks(9).zip(&members) {
        assert_values(values, member, "batched");
    }
    Ok(())
}

fn sum_of_squares(queue: &Queue) -> Result<()> {
    let a = HostMatrix::<f32>::random(330, 300, 2);
    let values = compute(queue, std::slice::from_ref(&a), Layout::ColumnMajor)?;
    assert!(values.is_sorted_by(|a, b| a > b));
    assert_close(
        &[frobenius_norm(&values)],
        &[frobenius_norm(a.as_slice())],
        32.0 * epsilon::<f32>(),
    );
    Ok(())
}

fn sizes(queue: &Queue) -> Result<()> {
    let constant = |m, n, value: f32| {
        compute(queue, &[HostMatrix::constant(m, n, value)], Layout::ColumnMajor)
    };
    assert_eq!(constant(0, 3, 1.0)?, []);
    assert_eq!(constant(3, 2, 0.0)?, [0.0, 0.0]);
    assert_close(&constant(1, 1, -5.0)?, &[5], 2.0 * epsilon::<f32>());
    let mut a = Placed::single(queue, &HostMatrix::constant(3, 2, 1f32), Layout::ColumnMajor)?;
    let result = linalg::singular_values(
        queue,
        a.matrix()?,
        &mut queue.zeros::<f32>(1)?,
        &BidiagonalOptions::default(),
    );
    assert_error!(result, Error::InvalidSize(_));
    Ok(())
}

fn not_finite(queue: &Queue) -> Result<()> {
    let mut a = HostMatrix::<f32>::random(6, 5, 3);
    a[(4, 4)] = f32::NAN;
    assert!(compute(queue, &[a], Layout::ColumnMajor)?.iter().all(|value| value.is_nan()));
    Ok(())
}
