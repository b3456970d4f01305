//! Owned matrices, and the operations on their entries.

use compat::linalg::{self, Norm};
use compat::prelude::*;
use compat::testing::{HostMatrix, assert_close, frobenius_norm};
use compat::{Error, Result};

use crate::common::{Suite, assert_error};
use crate::each_type;
use crate::residuals::*;

pub fn register(suite: &mut Suite) {
    suite.case("matrices::copies", copies).posing();
    suite.case("matrices::arithmetic", arithmetic).posing();
    suite.case("matrices::printing", printing);
    suite.case("matrices::refusals", refusals);
    suite.case("matrices::in_a_kernel", in_a_kernel);
    each_type!(suite, "matrices::norms", norms, posing);
}

fn copies(queue: &Queue) -> Result<()> {
    let a = MatrixBuf::from_fn(queue, 37, 21, |row, col| Complex::new(row as f32, col as f32))?;
    let mut twin = a.try_clone()?;
    linalg::scale(queue, Complex::I, twin.block_mut(1.., ..)?)?;
    assert_eq!(
        [twin.to_host()?[(0, 5)], twin.to_host()?[(2, 5)]],
        [Complex::new(0.0, 5.0), Complex::new(-5.0, 2.0)]
    );
    assert_eq!(a.to_host()?[(2, 5)], Complex::new(2.0, 5.0));
    assert_eq!(a.adjoint().block(3.., 30..)?.to_host()?[(1, 2)], Complex::new(32.0, -4.0));

    let batch =
        MatrixBuf::batch_from_slice(queue, 2, 2, 3, Layout::RowMajor, &Vec::from_iter(0..12u8))?;
    assert_eq!(
        MatrixBuf::copy_of(queue, &batch, Layout::ColumnMajor)?.to_vec()?,
        [0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11]
    );
    assert_eq!(linalg::transpose(queue, &batch)?.to_host()?[(1, 2, 0)], 8);
    assert_eq!(linalg::tril(queue, &batch)?.to_vec()?, [0, 0, 0, 3, 4, 0, 6, 0, 0, 9, 10, 0]);
    assert_eq!(linalg::triu(queue, &batch)?.to_vec()?, [0, 1, 2, 0, 4, 5, 6, 7, 8, 0, 10, 11]);
    assert_eq!(
        linalg::from_diagonal(queue, batch.as_matrix().diagonal())?.to_vec()?,
        [0, 0, 0, 4, 6, 0, 0, 10]
    );
    Ok(())
}

fn arithmetic(queue: &Queue) -> Result<()> {
    let (mut a, one) =
        (MatrixBuf::from_rows(queue, &[[1.0f32, 2.0], [3.0, 4.0]])?, linalg::identity(queue, 2)?);
    assert_eq!(linalg::add(queue, &a, a.t())?.to_vec()?, [2.0, 5.0, 5.0, 8.0]);
    assert_eq!(linalg::sub(queue, &a, &one)?.to_vec()?, [0.0, 2.0, 3.0, 3.0]);
    assert_eq!(linalg::matmul(queue, &a, a.t())?.to_vec()?, [5.0, 11.0, 11.0, 25.0]);
    let ones = MatrixBuf::batch_from_slice(queue, 2, 2, 2, Layout::ColumnMajor, &[1.0; 8])?;
    assert_eq!(linalg::add(queue, &a, &ones)?.to_vec()?, [2.0, 3.0, 4.0, 5.0].repeat(2));
    linalg::axpy(queue, 10.0, one.as_matrix().diagonal(), a.as_matrix_mut().diagonal())?;
    assert_eq!(a.to_vec()?, [11.0, 2.0, 3.0, 14.0]);
    Ok(())
}

fn norms<T: Blas>(queue: &Queue) -> Result<()> {
    let most = <T::Real as Float>::MAX;
    for ([m, n], layout) in
        [[1, 1], [70, 45], [3, 1100], [1100, 2]].into_iter().zip(LAYOUTS.into_iter().cycle())
    {
        let (a, sizes) = (HostMatrix::<T>::random(m, n, 1), [1.0, most / 4096.0, 1e6 / most]);
        let stored = Stored::new(queue, &sizes.map(|size| scaled(&a, |_, _| size)), layout, false)?;
        let greatest_sum = |a: &HostMatrix<T>| {
            a.as_slice()
                .chunks(a.rows())
                .map(|it| it.iter().map(|it| it.widen().norm()).sum())
                .fold(0.0, f64::max)
        };
        let greatest = a.as_slice().iter().map(|it| it.widen().norm()).fold(0.0, f64::max);
        let all = [Norm::Frobenius, Norm::One, Norm::Infinity, Norm::Max];
        let expected =
            [frobenius_norm(a.as_slice()), greatest_sum(&a), greatest_sum(&a.t()), greatest];
        for (norm, expected) in all.into_iter().zip(expected) {
            let found = linalg::norm(queue, stored.view()?, norm)?.to_vec()?;
            let unscaled: Vec<_> = found
                .iter()
                .zip(sizes)
                .map(|(it, size)| compat::testing::Sample::widen(*it).re / size)
                .collect();
            assert_close(&unscaled, &[expected; 3], 16.0 * T::EPSILON);
        }
    }
    Ok(())
}

fn printing(queue: &Queue) -> Result<()> {
    let a = MatrixBuf::from_rows(queue, &[[1.5f32, -20.0], [0.0, f32::NAN]])?;
    assert_eq!(a.to_string(), "[[  1.5000 -20.0000]\n [  0.0000      NaN]]");
    assert_eq!(format!("{:.1}", a.t().block(1.., ..1)?), "[[-20.0]]");
    assert_eq!(
        MatrixBuf::column(queue, &[1e-9f32, 1.0])?.to_string(),
        "[[1.0000e-9]\n [ 1.0000e0]]"
    );
    assert_eq!(
        MatrixBuf::column(queue, &[Complex::new(1.0f32, 2.0)])?.adjoint().to_string(),
        "[[1-2i]]"
    );
    assert_eq!(MatrixBuf::<f32>::zeros(queue, 0, 3)?.to_string(), "[]");
    let batch = MatrixBuf::batch_from_slice(queue, 2, 2, 1, Layout::RowMajor, &[1, 2, 3, 4])?;
    assert_eq!(batch.to_host()?.to_string(), "[[[1]\n  [2]]\n\n [[3]\n  [4]]]");

    let large = MatrixBuf::from_fn(queue, 200, 9, |_, col| col as u32)?.to_host()?;
    let row = "[0 1 2 ... 6 7 8]";
    assert_eq!(large.to_string(), format!("[{row}\n {row}\n {row}\n ...\n {row}\n {row}\n {row}]"));
    assert_eq!(format!("{large:#}").lines().count(), 200);
    Ok(())
}

fn refusals(queue: &Queue) -> Result<()> {
    let short = MatrixBuf::from_slice(queue, 2, 3, Layout::RowMajor, &[0.0f32; 7]);
    assert_error!(short, Error::InvalidSize(text) if text.contains("has 6 elements, and was given 7"));
    let ragged = MatrixBuf::from_rows(queue, &[vec![1.0f32, 2.0], vec![3.0]]);
    assert_error!(ragged, Error::InvalidSize(text) if text.contains("row 1 has 1"));
    assert_error!(
        MatrixBuf::from_fn(queue, 1 << 25, 1 << 25, |_, _| 0u8),
        Error::OutOfMemory { .. }
    );
    assert_error!(MatrixBuf::<f32>::zeros(queue, usize::MAX, 3), Error::InvalidSize(_));
    let a = MatrixBuf::<f32>::zeros(queue, 2, 3)?;
    assert_error!(linalg::add(queue, &a, a.t()), Error::InvalidSize(text) if text.contains("3 x 2"));
    assert_error!(linalg::matmul(queue, &a, &a), Error::InvalidSize(_));
    assert_error!(linalg::from_diagonal(queue, &a), Error::InvalidSize(_));
    let other = Device::posing_host(8, false)?.default_queue()?;
    assert_error!(linalg::qr(&other, &a), Error::WrongDevice { .. });
    assert_error!(linalg::transpose(&other, &a), Error::WrongDevice { .. });
    Ok(())
}

#[kernel]
fn number_rows(a: &mut Traced<MatrixBuf<u32>>) {
    if global_id() < a.rows() {
        a[(global_id(), 1usize)] = global_id() as u32;
    }
}

fn in_a_kernel(queue: &Queue) -> Result<()> {
    let mut a = MatrixBuf::zeros(queue, 3, 2)?;
    number_rows(queue, 3, &mut a)?;
    assert_eq!(a.to_vec()?, [0, 0, 0, 0, 1, 2]);
    Ok(())
}
