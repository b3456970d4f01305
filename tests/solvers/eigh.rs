//! The symmetric and Hermitian eigenproblem.

use compat::linalg;
use compat::prelude::*;
use compat::testing::{HostMatrix, assert_close};
use compat::{Error, Result, Triangle};

use crate::common::{Suite, assert_error};
use crate::drivers::upload;
use crate::residuals::*;
use crate::spectra::{check_eigh, hermitian, tolerance};
use crate::{each_type, hard};

const TRIANGLES: [Triangle; 2] = [Triangle::Lower, Triangle::Upper];

pub fn register(suite: &mut Suite) {
    each_type!(suite, "eigh::shapes", shapes, posing);
    each_type!(suite, "eigh::several_bands", several_bands);
    each_type!(suite, "eigh::hard", hard_matrices);
    each_type!(suite, "eigh::range", ends_of_the_range);
    suite.case("eigh::large::f32", large::<f32>).gpu();
    suite.case("eigh::large::f64", large::<f64>).needs_type::<f64>().gpu();
    suite.case("eigh::large::c32", large::<Complex<f32>>).gpu();
    suite.case("eigh::large::c64", large::<Complex<f64>>).needs_type::<f64>().gpu();
    suite.case("eigh::values_alone", values_alone).posing();
    suite.case("eigh::refusals", refusals);
    let has_nan = |device: &Device| device.info().nan_and_infinity == Some(true);
    suite.case("eigh::nan_is_an_error", nan_is_an_error).only_if(has_nan, "has no NaN");
}

fn check_random<T: Blas>(queue: &Queue, cases: &[[usize; 2]]) -> Result<()> {
    cases.iter().enumerate().try_for_each(|(number, &[order, batch])| {
        let members: Vec<_> =
            HostMatrix::<T>::random_batch(order, order, batch, 1).iter().map(hermitian).collect();
        check_eigh(queue, TRIANGLES[number / 2 % 2], &members, Storage::number(3 * number))
            .map(drop)
    })
}

fn shapes<T: Blas>(queue: &Queue) -> Result<()> {
    check_random::<T>(
        queue,
        &[[1, 1], [2, 3], [3, 1], [7, 2], [16, 1], [17, 1], [32, 2], [33, 1], [66, 1], [81, 1]],
    )
}

fn several_bands<T: Blas>(queue: &Queue) -> Result<()> {
    check_random::<T>(queue, &[[300, 1]])
}

fn large<T: Blas>(queue: &Queue) -> Result<()> {
    check_random::<T>(queue, &[[2051, 1], [515, 5], [100, 200], [20, 3000]])?;
    let members: Vec<_> = hard::bidiagonals::<T>(700).iter().map(|a| hermitian(&a.t())).collect();
    check_eigh(queue, Triangle::Lower, &members, Storage::USUAL).map(drop)
}

fn hard_matrices<T: Blas>(queue: &Queue) -> Result<()> {
    let check = |members: Vec<HostMatrix<T>>| {
        let members: Vec<_> = members.iter().map(|a| hermitian(&a.t())).collect();
        check_eigh(queue, Triangle::Lower, &members, Storage::USUAL)
    };
    let mut spectra = hard::spectra::<T>(76);
    spectra.iter_mut().for_each(|values| values.iter_mut().step_by(3).for_each(|it| *it = -*it));
    let found =
        check(spectra.iter().map(|values| hard::with_values([76; 2], values, [1; 2])).collect())?;
    for (found, mut expected) in found.iter().zip(spectra) {
        expected.sort_by(f64::total_cmp);
        assert_close(found, &expected, 3.0 * tolerance::<T>(0));
    }
    check(hard::dense([76; 2]))?;
    check(hard::bidiagonals(148)).map(drop)
}

fn ends_of_the_range<T: Blas>(queue: &Queue) -> Result<()> {
    let sizes = [<T::Real as Float>::MAX / 16.0, tiny::<T>(queue.device()), 1e-15, 1e15];
    let a = hermitian(&HostMatrix::<T>::random(36, 36, 2));
    let mut members = sizes.map(|size| scaled(&a, |_, _| size)).to_vec();
    // Columns whose squares or cubes would underflow.
    let least = <T::Real as Float>::MIN_POSITIVE;
    members.extend(
        [0.3, 0.4, 0.6].map(|power| {
            scaled(&a, |row, col| if row + col == 0 { 1.0 } else { least.powf(power) })
        }),
    );
    check_eigh(queue, Triangle::Upper, &members, Storage::USUAL).map(drop)
}

/// They have the same bits as with the vectors, and those of a diagonal matrix are exact.
fn values_alone(queue: &Queue) -> Result<()> {
    let a = upload(queue, &HostMatrix::<f32>::random(132, 132, 1))?;
    let with_vectors = linalg::eigh(queue, Triangle::Upper, &a)?.values.to_vec()?;
    assert_eq!(linalg::eigvalsh(queue, Triangle::Lower, a.t())?.to_vec()?, with_vectors);

    let diagonal =
        linalg::from_diagonal(queue, &MatrixBuf::column(queue, &[3.1f32, -1e-20, 0.0, 0.7, 3.1])?)?;
    assert_eq!(
        linalg::eigvalsh(queue, Triangle::Lower, &diagonal)?.to_vec()?,
        [-1e-20, 0.0, 0.7, 3.1, 3.1]
    );
    assert_close(
        &linalg::svdvals(queue, &diagonal)?
            .to_vec()?
            .iter()
            .zip([3.1, 3.1, 0.7, 1e-20])
            .map(|(a, b)| a / b)
            .collect::<Vec<_>>(),
        &[1.0; 4],
        3e-7,
    );
    Ok(())
}

fn refusals(queue: &Queue) -> Result<()> {
    let (oblong, square) =
        (MatrixBuf::<f32>::zeros(queue, 3, 2)?, MatrixBuf::<f32>::zeros(queue, 3, 3)?);
    assert_error!(linalg::eigh(queue, Triangle::Lower, &oblong), Error::InvalidSize(text) if text.contains("square"));
    assert_error!(linalg::eigvalsh(queue, Triangle::Upper, &oblong), Error::InvalidSize(text) if text.contains("3 x 2"));
    let call = |values: usize, mut vectors: MatrixBuf<f32>| {
        let vectors = Some(vectors.as_matrix_mut());
        linalg::syevd(
            queue,
            Triangle::Lower,
            &square,
            &mut queue.zeros(values)?,
            vectors,
            &mut queue.zeros(1)?,
        )
    };
    assert_error!(call(3, oblong), Error::InvalidSize(text) if text.ends_with("needs one of 3 x 3"));
    assert_error!(call(2, square.try_clone()?), Error::InvalidSize(text) if text.contains("eigenvalues"));
    assert!(linalg::eigh(queue, Triangle::Lower, square.block(..0, ..0)?)?.vectors.is_empty());
    Ok(())
}

fn nan_is_an_error(queue: &Queue) -> Result<()> {
    for place in [[0, 0], [35, 35], [35, 0], [20, 19]] {
        for (value, rest) in
            [(f32::NAN, 0.0), (f32::INFINITY, 0.0), (f32::NAN, 1.0), (f32::NEG_INFINITY, 1.0)]
        {
            let a =
                MatrixBuf::from_fn(
                    queue,
                    36,
                    36,
                    |row, col| if [row, col] == place { value } else { rest },
                )?;
            assert_error!(linalg::eigh(queue, Triangle::Lower, &a), Error::NotFinite { .. });
            assert_error!(linalg::svdvals(queue, &a), Error::NotFinite { .. });
        }
    }
    Ok(())
}
