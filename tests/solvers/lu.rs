//! GETRF and GETRS.

use compat::linalg::{self, Side};
use compat::prelude::*;
use compat::testing::HostMatrix;
use compat::{Error, Result};

use crate::common::{Suite, assert_error};
use crate::each_type;
use crate::residuals::*;

/// Rows, columns and members.
pub const SHAPES: [[usize; 3]; 8] = [
    [1, 1, 1],
    [32, 32, 3],
    [5, 40, 2],
    [70, 70, 1],
    [9, 3, 4],
    [37, 90, 1],
    [2100, 10, 1],
    [560, 36, 2],
];
pub const LARGE: [[usize; 3]; 5] =
    [[2100, 2100, 1], [50_000, 70, 1], [300_000, 9, 1], [300, 1500, 1], [600, 40, 70]];

pub fn register(suite: &mut Suite) {
    each_type!(suite, "getrf::shapes", shapes, posing);
    each_type!(suite, "getrf::hard", hard);
    each_type!(suite, "getrf::large", large, gpu);
    suite.case("getrf::very_tall", very_tall);
    suite.case("getrf::ties_go_to_the_first_row", ties_go_to_the_first_row).posing();
    suite.case("getrf::impossible_pivots_are_faults", impossible_pivots_are_faults);
}

fn check<T: Blas>(queue: &Queue, [m, n, batch]: [usize; 3], storage: Storage) -> Result<()> {
    let [_, info] = check_lu(queue, &HostMatrix::<T>::random_batch(m, n, batch, 1), storage)?;
    assert_eq!(info, vec![0; batch]);
    Ok(())
}

fn shapes<T: Blas>(queue: &Queue) -> Result<()> {
    SHAPES
        .into_iter()
        .enumerate()
        .try_for_each(|(number, sizes)| check::<T>(queue, sizes, Storage::number(number)))
}

fn large<T: Blas>(queue: &Queue) -> Result<()> {
    LARGE.into_iter().try_for_each(|sizes| check::<T>(queue, sizes, Storage::USUAL))
}

/// It has more work-groups than each should merge.
fn very_tall(queue: &Queue) -> Result<()> {
    check::<f32>(queue, [340_000, 3, 1], Storage::USUAL)
}

/// Members that are graded, at both ends of the range, ill-conditioned, and of lower rank.
pub fn hard_members<T: Blas>(m: usize, n: usize) -> Vec<HostMatrix<T>> {
    let (a, most) = (HostMatrix::<T>::random(m, n, 1), <T::Real as Float>::MAX);
    let grade = |at: usize, len: usize| most.powf(0.8 * (at * 7 % len) as f64 / len as f64 - 0.4);
    vec![
        scaled(&a, |_, col| f64::from(col != 41 && col != 50)),
        scaled(&a, |row, _| grade(row, m)),
        scaled(&a, |_, col| grade(col, n).powi(2)),
        scaled(&a, |_, _| 0.0),
        HostMatrix::from_fn(m, n, |row, col| T::from_f64(1.0 / (1 + row + col) as f64)),
        HostMatrix::from_fn(m, n, |row, col| a[(row, col % 20)]),
        scaled(&a, |_, _| 1e8 / most),
        scaled(&a, |_, _| most / 1e3),
    ]
}

fn hard<T: Blas>(queue: &Queue) -> Result<()> {
    // They are not square, since some of their solutions would leave the range.
    for [m, n] in [[71, 70], [600, 60]] {
        let [_, info] = check_lu(queue, &hard_members::<T>(m, n), Storage::USUAL)?;
        assert_eq!((&info[..4], &info[6..]), (&[42, 0, 0, 1][..], &[0, 0][..]));
    }
    Ok(())
}

/// Each column has its greatest size twice below the diagonal, and elimination changes nothing.
fn ties_go_to_the_first_row(queue: &Queue) -> Result<()> {
    let entry = |row: usize, col: usize| match row.wrapping_sub(col) {
        300 => -2.0,
        2200 => 2.0,
        _ => 0.0f32,
    };
    let [pivots, _] = check_lu(queue, &[HostMatrix::from_fn(2300, 9, entry)], Storage::USUAL)?;
    assert_eq!(pivots, Vec::from_iter(301..310));
    // It is `|re| + |im|` that counts.
    let column = HostMatrix::from_rows(&[[Complex::new(5.0f32, 0.0)], [Complex::new(3.0, 3.0)]]);
    assert_eq!(check_lu(queue, &[column], Storage::USUAL)?[0], [2]);
    Ok(())
}

fn impossible_pivots_are_faults(queue: &Queue) -> Result<()> {
    let factors = linalg::identity::<f32>(queue, 2)?;
    for pivots in [[0, 2], [3, 2], [2, 1], [i32::MIN, 2]] {
        let (pivots, mut b) = (queue.upload(&pivots)?, MatrixBuf::zeros(queue, 2, 1)?);
        let outcome = linalg::getrs(queue, Side::Left, &factors, &pivots, &mut b)?.wait();
        assert_error!(outcome, Error::KernelFault { reason, .. } if reason.contains("pivot"));
    }
    Ok(())
}
