//! TRSM.

use compat::linalg::{self, Diagonal, Side};
use compat::prelude::*;
use compat::testing::HostMatrix;
use compat::{Error, Result, Triangle};

use crate::common::{Suite, assert_error};
use crate::each_type;
use crate::residuals::*;

pub fn register(suite: &mut Suite) {
    each_type!(suite, "trsm::every_form", every_form, posing);
    each_type!(suite, "trsm::hard", hard);
    each_type!(suite, "trsm::large", large, gpu);
    suite.case("trsm::edges", edges);
}

fn forms() -> impl Iterator<Item = (Side, Triangle, Diagonal)> {
    let (sides, triangles) = ([Side::Left, Side::Right], [Triangle::Lower, Triangle::Upper]);
    (0..8).map(move |at| {
        (sides[at % 2], triangles[at / 2 % 2], [Diagonal::NonUnit, Diagonal::Unit][at / 4])
    })
}

fn check<T: Blas>(
    queue: &Queue,
    form: (Side, Triangle, Diagonal),
    [order, others, triangles, batch]: [usize; 4],
    number: usize,
) -> Result<()> {
    let tame =
        |a: &HostMatrix<T>| scaled(a, |row, col| if row == col { 1.0 } else { 1.0 / order as f64 });
    let a: Vec<_> = HostMatrix::random_batch(order, order, triangles, 1).iter().map(tame).collect();
    let [rows, cols] = if form.0 == Side::Left { [order, others] } else { [others, order] };
    let b = HostMatrix::random_batch(rows, cols, batch, 2);
    check_trsm(queue, form, [&a, &b], (Storage::number(number), number.is_multiple_of(3)))
}

fn every_form<T: Blas>(queue: &Queue) -> Result<()> {
    for (number, form) in forms().enumerate() {
        check::<T>(queue, form, [1 + 4 * number, 3, 1 + number % 2 * 2, 3], number)?;
        check::<T>(queue, form, [141, 35 - number, 1, 1], number / 2)?;
    }
    Ok(())
}

fn large<T: Blas>(queue: &Queue) -> Result<()> {
    forms().take(4).try_for_each(|form| check::<T>(queue, form, [1100, 700, 1, 1], 0))
}

/// A random triangle's condition grows exponentially. The others have diagonals at both ends of the range.
fn hard<T: Blas>(queue: &Queue) -> Result<()> {
    let (a, b) = (HostMatrix::<T>::random(40, 40, 3), HostMatrix::<T>::random(40, 5, 4));
    let (most, form) = (<T::Real as Float>::MAX, (Side::Left, Triangle::Lower, Diagonal::NonUnit));
    check_trsm(
        queue,
        form,
        [std::slice::from_ref(&a), std::slice::from_ref(&b)],
        (Storage::USUAL, false),
    )?;
    for size in [most / 64.0, tiny::<T>(queue.device())] {
        let a = scaled(&with_diagonal(&a, |_| 40.0), |_, _| size);
        check_trsm(queue, form, [&[a], &[scaled(&b, |_, _| size)]], (Storage::USUAL, false))?;
    }
    Ok(())
}

fn edges(queue: &Queue) -> Result<()> {
    let solve = |alpha, a: &MatrixBuf<f32>, b: &mut MatrixBuf<f32>| {
        linalg::trsm(queue, Side::Left, Triangle::Lower, Diagonal::NonUnit, alpha, a, b)
    };
    let zeros = |rows, cols| MatrixBuf::<f32>::zeros(queue, rows, cols);
    let mut b = MatrixBuf::column(queue, &[f32::NAN, 1.0])?;
    solve(0.0, &zeros(2, 2)?, &mut b)?;
    assert_eq!(b.to_vec()?, [0.0; 2]);
    solve(1.0, &zeros(0, 0)?, &mut zeros(0, 3)?)?.wait()?;
    solve(1.0, &zeros(2, 2)?, &mut zeros(2, 0)?)?.wait()?;
    assert_error!(solve(1.0, &zeros(2, 3)?, &mut b), Error::InvalidSize(text) if text.contains("square"));
    assert_error!(solve(1.0, &zeros(3, 3)?, &mut b), Error::InvalidSize(text) if text.contains("3 rows"));
    let three = MatrixBuf::batch_of_zeros(queue, 3, 2, 2, Layout::RowMajor)?;
    assert_error!(solve(1.0, &three, &mut b), Error::InvalidSize(text) if text.contains("batch of 3"));
    Ok(())
}
