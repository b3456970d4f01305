//! POTRF and POTRS.

use compat::prelude::*;
use compat::testing::HostMatrix;
use compat::{Result, Triangle, linalg};

use crate::common::Suite;
use crate::each_type;
use crate::residuals::*;

const TRIANGLES: [Triangle; 2] = [Triangle::Lower, Triangle::Upper];

pub fn register(suite: &mut Suite) {
    each_type!(suite, "potrf::shapes", shapes, posing);
    each_type!(suite, "potrf::hard", hard);
    each_type!(suite, "potrf::large", large, gpu);
    suite.case("potrf::other_triangle_is_not_read", other_triangle_is_not_read).posing();
}

fn shapes<T: Blas>(queue: &Queue) -> Result<()> {
    for (number, [order, batch]) in
        [[1, 1], [7, 5], [141, 1], [32, 3], [33, 2], [70, 2]].into_iter().enumerate()
    {
        let members: Vec<_> = (0..batch).map(|seed| definite::<T>(order, seed as u64)).collect();
        let info =
            check_cholesky(queue, TRIANGLES[number % 3 % 2], &members, Storage::number(number))?;
        assert_eq!(info, vec![0; batch]);
    }
    Ok(())
}

fn large<T: Blas>(queue: &Queue) -> Result<()> {
    for triangle in TRIANGLES {
        assert_eq!(
            check_cholesky(queue, triangle, &[definite::<T>(2100, 1)], Storage::USUAL)?,
            [0]
        );
    }
    Ok(())
}

/// Graded across the whole range, and failing in several ways between members that do not.
fn hard<T: Blas>(queue: &Queue) -> Result<()> {
    const ORDER: usize = 150;
    let a = definite::<T>(ORDER, 1);
    let root = (<T::Real as Float>::MAX / 1e5).sqrt();
    let grade = |at: usize| root.powf(2.0 * (at * 7 % ORDER) as f64 / ORDER as f64 - 1.0);
    let spoiled = |column, value| {
        with_diagonal(&a, |at| if at == column { value } else { a[(at, at)].widen().re })
    };
    let mut members = vec![
        spoiled(0, 0.0),
        scaled(&a, |row, col| grade(row) * grade(col)),
        spoiled(131, -1.0),
        a.clone(),
        spoiled(37, 1e-3),
    ];
    let mut expected = vec![1, 0, 132, 0, 38];
    if queue.device().info().nan_and_infinity == Some(true) {
        members.extend([spoiled(5, f64::NAN), spoiled(149, f64::INFINITY)]);
        expected.extend([6, 150]);
    }
    assert_eq!(check_cholesky(queue, Triangle::Lower, &members, Storage::USUAL)?, expected);
    Ok(())
}

fn other_triangle_is_not_read(queue: &Queue) -> Result<()> {
    let factor = |rest| -> Result<_> {
        let half = triangle_of(&definite::<f32>(140, 1), Triangle::Lower, rest);
        let mut a = MatrixBuf::from_slice(queue, 140, 140, Layout::ColumnMajor, half.as_slice())?;
        linalg::potrf(queue, Triangle::Lower, &mut a, &mut queue.zeros(1)?)?;
        Ok(triangle_of(&HostMatrix::read(a.as_matrix())?, Triangle::Lower, 0.0))
    };
    assert!(factor(f64::NAN)? == factor(0.0)?);
    Ok(())
}
