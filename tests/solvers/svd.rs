//! The SVD, and what is built on it.

use compat::linalg;
use compat::prelude::*;
use compat::testing::{HostMatrix, Sample, assert_close, assert_frobenius};
use compat::{Error, Result};

use crate::common::{Suite, assert_error};
use crate::drivers::{assert_near, read, upload};
use crate::residuals::*;
use crate::spectra::{check_svd, tolerance};
use crate::{each_type, hard};

pub fn register(suite: &mut Suite) {
    each_type!(suite, "svd::shapes", shapes, posing);
    each_type!(suite, "svd::hard", hard_matrices);
    each_type!(suite, "svd::range", ends_of_the_range);
    each_type!(suite, "svd::rank_deficient", rank_deficient);
    suite.case("svd::large::f32", large::<f32>).gpu();
    suite.case("svd::large::f64", large::<f64>).needs_type::<f64>().gpu();
    suite.case("svd::large::c32", large::<Complex<f32>>).gpu();
    suite.case("svd::large::c64", large::<Complex<f64>>).needs_type::<f64>().gpu();
    suite.case("svd::parts_agree", parts_agree);
    suite.case("svd::refusals", refusals);
    suite.case("svd::empty_matrices", empty_matrices);
    let has_nan = |device: &Device| device.info().nan_and_infinity == Some(true);
    suite
        .case("svd::nan_spoils_only_its_member", nan_spoils_only_its_member)
        .only_if(has_nan, "has no NaN");
}

fn shapes<T: Blas>(queue: &Queue) -> Result<()> {
    let shapes =
        [[1, 1], [1, 4], [3, 1], [2, 2], [9, 5], [16, 16], [17, 33], [140, 6], [3, 130], [37, 35]];
    for (number, [m, n]) in shapes.into_iter().enumerate() {
        let members = HostMatrix::<T>::random_batch(m, n, 1 + number % 2, 1);
        check_svd(queue, &members, number % 3 != 2, Storage::number(number))?;
    }
    Ok(())
}

fn large<T: Blas>(queue: &Queue) -> Result<()> {
    for (number, [m, n, batch]) in
        [[1100, 1030, 1], [300, 2001, 2], [20, 20, 3000]].into_iter().enumerate()
    {
        check_svd(
            queue,
            &HostMatrix::<T>::random_batch(m, n, batch, 1),
            false,
            Storage::number(3 * number),
        )?;
    }
    check_svd(queue, &hard::bidiagonals::<T>(700), false, Storage::USUAL).map(drop)
}

fn hard_matrices<T: Blas>(queue: &Queue) -> Result<()> {
    let (shape, spectra) = ([100, 76], hard::spectra::<T>(76));
    let members: Vec<_> =
        spectra.iter().map(|values| hard::with_values::<T>(shape, values, [1, 5])).collect();
    for (found, expected) in check_svd(queue, &members, true, Storage::USUAL)?.iter().zip(&spectra)
    {
        assert_close(found, expected, 3.0 * tolerance::<T>(0));
    }
    check_svd(queue, &hard::dense::<T>(shape), false, Storage::USUAL)?;
    check_svd(queue, &hard::bidiagonals::<T>(148), false, Storage::USUAL).map(drop)
}

fn ends_of_the_range<T: Blas>(queue: &Queue) -> Result<()> {
    let sizes = [<T::Real as Float>::MAX / 32.0, tiny::<T>(queue.device()), 1e-15, 1e15];
    for [m, n] in [[36, 28], [132, 12]] {
        let members = sizes.map(|size| scaled(&HostMatrix::<T>::random(m, n, 2), |_, _| size));
        check_svd(queue, &members, false, Storage::USUAL)?;
    }
    // The largest value is out of range, and the answers are not.
    let huge = hard::with_values::<T>([12, 12], &[2.0; 12], [1, 5]);
    let largest = exact(&huge).as_slice().iter().fold(0.0, |most, it| it.norm().max(most));
    let huge = upload(
        queue,
        &scaled(&scaled(&huge, |_, _| 0.999 / largest), |_, _| <T::Real as Float>::MAX),
    )?;
    assert_eq!(linalg::matrix_rank(queue, &huge, None)?, [12]);
    assert_close(&linalg::cond(queue, &huge)?.to_vec()?, &[1.0], tolerance::<T>(12));
    Ok(())
}

fn rank_deficient<T: Blas>(queue: &Queue) -> Result<()> {
    for ([m, n], rank) in [([60, 20], 19), ([20, 60], 7), ([20, 20], 1), ([20, 12], 0)] {
        let values: Vec<_> =
            (0..m.min(n)).map(|at| if at < rank { 1.0 - 0.03 * at as f64 } else { 0.0 }).collect();
        let inverses: Vec<_> =
            values.iter().map(|&it| if it > 0.0 { it.recip() } else { 0.0 }).collect();
        let a = upload(queue, &hard::with_values::<T>([m, n], &values, [1, 5]))?;
        let inverse = exact(&hard::with_values::<T>([n, m], &inverses, [5, 1]));
        let b = HostMatrix::<T>::random(m, 4, 2);
        assert_eq!(linalg::matrix_rank(queue, &a, None)?, [rank]);
        assert_eq!(linalg::matrix_rank(queue, &a, Some(0.9))?, [rank.min(4)]);
        assert_near::<T>(&read(&linalg::pinv(queue, &a, None)?)?, &inverse);
        assert_near::<T>(
            &read(&linalg::lstsq(queue, &a, &upload(queue, &b)?)?)?,
            &product(&inverse, &exact(&b)),
        );
        assert!(linalg::cond(queue, &a)?.get(0)?.widen().re > 0.1 / T::EPSILON);
    }
    let a = hard::with_values::<T>([20, 4], &[8.0, 4.0, 3.0, 0.5], [1, 5]);
    assert_close(
        &linalg::cond(queue, &upload(queue, &a)?)?.to_vec()?,
        &[16.0],
        16.0 * tolerance::<T>(0),
    );

    // A member whose columns are only of different sizes keeps its exact answer.
    let entries = [1.0, 0.0, 0.0, 1e-20, 1.0, 1.0, 1.0, 1.0].map(T::from_f64);
    let a = MatrixBuf::batch_from_slice(queue, 2, 2, 2, Layout::RowMajor, &entries)?;
    let x = linalg::lstsq(queue, &a, &MatrixBuf::column(queue, &[1.0, 3.0].map(T::from_f64))?)?;
    assert_close(&x.to_vec()?, &[1.0, 3e20, 1.0, 1.0], tolerance::<T>(0));
    // One A serves a batch of B.
    let x = linalg::lstsq(queue, a.as_matrix().member(1)?, &a)?;
    assert_close(&x.to_vec()?, &[0.25, 0.0, 0.25, 0.0, 0.5, 0.5, 0.5, 0.5], tolerance::<T>(0));
    Ok(())
}

/// The values have the same bits whichever vectors are asked for, and so have the vectors.
fn parts_agree(queue: &Queue) -> Result<()> {
    let a = upload(queue, &HostMatrix::<f32>::random(44, 36, 1))?;
    let (thin, full) = (linalg::svd(queue, &a)?, linalg::svd_full(queue, &a)?);
    assert_eq!([thin.u.cols(), thin.s.rows(), thin.vh.rows(), full.u.cols()], [36, 36, 36, 44]);
    assert_eq!(linalg::svdvals(queue, &a)?.to_vec()?, thin.s.to_vec()?);
    assert_frobenius(&full.u.to_vec()?[..44 * 36], &thin.u.to_vec()?, 1e-6);

    let (mut u, mut values) = (MatrixBuf::zeros(queue, 44, 36)?, queue.zeros(36)?);
    linalg::gesdd(
        queue,
        &mut a.try_clone()?,
        &mut values,
        Some(u.as_matrix_mut()),
        None,
        &mut queue.zeros(1)?,
    )?;
    assert_eq!((u.to_vec()?, values.to_vec()?), (thin.u.to_vec()?, thin.s.to_vec()?));
    Ok(())
}

fn refusals(queue: &Queue) -> Result<()> {
    let mut a = MatrixBuf::batch_from_slice(queue, 2, 3, 2, Layout::RowMajor, &[2.0f32; 12])?;
    let mut call = |[values, statuses]: [usize; 2], [batch, rows, cols]: [usize; 3]| {
        let mut u = MatrixBuf::batch_of_zeros(queue, batch, rows, cols, Layout::RowMajor)?;
        linalg::gesdd(
            queue,
            &mut a,
            &mut queue.zeros(values)?,
            Some(u.as_matrix_mut()),
            None,
            &mut queue.zeros(statuses)?,
        )
    };
    assert_error!(call([3, 2], [2, 3, 2]), Error::InvalidSize(text) if text.contains("singular values"));
    assert_error!(call([4, 1], [2, 3, 2]), Error::InvalidSize(text) if text.contains("info"));
    assert_error!(call([4, 2], [2, 2, 3]), Error::InvalidSize(text) if text.contains("3 x 2 or 3 x 3"));
    assert_error!(call([4, 2], [1, 3, 3]), Error::InvalidSize(text) if text.contains("U is 3 x 3"));
    for rtol in [-1.0, f64::NAN] {
        assert_error!(linalg::pinv(queue, &a, Some(rtol)), Error::InvalidArgument(text) if text.contains("rtol"));
    }
    assert_eq!(a.to_vec()?, [2.0; 12]);
    Ok(())
}

fn empty_matrices(queue: &Queue) -> Result<()> {
    let zeros = |batch, rows, cols| {
        MatrixBuf::<f32>::batch_of_zeros(queue, batch, rows, cols, Layout::RowMajor)
    };
    let sizes = |a: MatrixBuf<f32>| [a.batch(), a.rows(), a.cols()];
    assert_eq!(linalg::svd_full(queue, &zeros(1, 0, 2)?)?.vh.to_vec()?, [1.0, 0.0, 0.0, 1.0]);
    assert_eq!(sizes(linalg::svd(queue, &zeros(2, 3, 0)?)?.u), [2, 3, 0]);
    assert_eq!(sizes(linalg::svd_full(queue, &zeros(0, 300, 2)?)?.u), [0, 300, 300]);
    assert_eq!(sizes(linalg::pinv(queue, &zeros(2, 0, 3)?, None)?), [2, 3, 0]);
    assert_eq!(linalg::matrix_rank(queue, &zeros(2, 0, 3)?, None)?, [0, 0]);
    assert_eq!(linalg::cond(queue, &zeros(1, 0, 0)?)?.to_vec()?, [1.0]);
    Ok(())
}

fn nan_spoils_only_its_member(queue: &Queue) -> Result<()> {
    for ([m, n], place, value) in
        [([36, 28], 0, f32::NAN), ([28, 36], 1007, f32::INFINITY), ([132, 12], 700, f32::NAN)]
    {
        let mut entries = HostMatrix::<f32>::random(m, 3 * n, 1).as_slice().to_vec();
        entries[m * n + place] = value;
        let mut a = MatrixBuf::batch_from_slice(queue, 3, m, n, Layout::ColumnMajor, &entries)?;
        assert_error!(linalg::svd(queue, &a), Error::NotFinite { member: 1, batch: 3, .. });
        assert_error!(linalg::pinv(queue, &a, None), Error::NotFinite { member: 1, .. });
        let (count, expected) =
            (m.min(n), linalg::svdvals(queue, a.as_matrix().member(2)?)?.to_vec()?);
        let mut u = MatrixBuf::batch_of_zeros(queue, 3, m, count, Layout::ColumnMajor)?;
        let (mut values, mut info) = (queue.zeros(3 * count)?, queue.zeros(3)?);
        linalg::gesdd(queue, &mut a, &mut values, Some(u.as_matrix_mut()), None, &mut info)?;
        let (values, u) = (values.to_vec()?, u.to_vec()?);
        assert_eq!(info.to_vec()?, [0, 1, 0]);
        assert!(
            values[count..2 * count]
                .iter()
                .chain(&u[m * count..2 * m * count])
                .all(|it| it.is_nan())
        );
        assert_frobenius(&values[2 * count..], &expected, 1e-6);
    }
    Ok(())
}
