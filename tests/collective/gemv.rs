//! Matrix times vector.

use compat::collective::{MatmulOutput, MatmulScalar};
use compat::linalg::{self, BlasScalar};
use compat::prelude::*;
use compat::testing::{HostMatrix, Sample, reference_gemm};
use compat::{Error, Result};

use crate::common::{Suite, assert_error};

/// Each reaches another plan: one work-item, short rows, ragged vectors, split columns, and
/// columns that few or many slices share.
const SHAPES: [[usize; 2]; 8] =
    [[1, 1], [3, 9], [600, 5], [131, 257], [5, 20_001], [8, 300], [300, 64], [2, 9000]];

pub fn register(suite: &mut Suite) {
    suite.case("gemv::f32", shapes::<f32>).posing();
    suite.case("gemv::f64", shapes::<f64>).needs_type::<f64>();
    suite.case("gemv::c32", shapes::<Complex<f32>>).posing();
    suite.case("gemv::c64", shapes::<Complex<f64>>).needs_type::<f64>();
    suite.case("gemv::f16", shapes::<f16>).posing();
    suite.case("gemv::bf16", shapes::<bf16>);
    suite.case("gemv::unread_operands", unread_operands).posing();
    suite.case("gemv::long_rows", long_rows);
    suite.case("gemv::bad_sizes", bad_sizes);
}

/// Small integers make every sum exact, so that only the result is rounded. NaN surrounds the matrix.
fn shapes<T>(queue: &Queue) -> Result<()>
where
    T: MatmulScalar<Accumulator: BlasScalar> + MatmulOutput<T> + Sample,
{
    let [alpha, beta] = [Complex::new(2.0, -1.0), Complex::new(-3.0, 1.0)].map(T::narrow);
    let nan = T::from_f64(f64::NAN);
    for (index, [rows, cols]) in SHAPES.into_iter().enumerate() {
        for (layout, offset) in
            [Layout::RowMajor, Layout::ColumnMajor].into_iter().flat_map(|it| [(it, 0), (it, 1)])
        {
            let a = HostMatrix::<T>::small_integers(rows, cols, 1);
            let x = HostMatrix::<T>::small_integers(cols, 1, 2);
            let y = HostMatrix::<T>::small_integers(rows, 1, 3);
            let expected = reference_gemm(alpha, &a, &x, beta, &y)?.map(T::narrow);

            // Every other shape is stored as its adjoint.
            let adjoint = index % 2 == 1;
            let stored = if adjoint { a.adjoint() } else { a };
            let line = if layout == Layout::RowMajor { stored.cols() } else { stored.rows() };
            let ld = line.next_multiple_of(4) + offset;
            let elements = [vec![nan; offset], stored.to_storage(layout, ld, nan)?].concat();
            let elements = queue.upload(&elements)?;
            let a = Matrix::with_ld(
                elements.view(offset..)?,
                stored.rows(),
                stored.cols(),
                layout,
                ld,
            )?;
            let x = queue.upload(&[&[nan][..offset], x.as_slice(), &[nan]].concat())?;
            let mut y = queue.upload(y.as_slice())?;
            let a = if adjoint { a.adjoint() } else { a };
            linalg::gemv(queue, alpha, a, &x.view(offset..offset + cols)?, beta, &mut y)?;

            let actual = y.to_vec()?;
            assert!(actual == expected.as_slice(), "{rows} x {cols}, {layout:?}, offset {offset}");
        }
    }
    Ok(())
}

fn unread_operands(queue: &Queue) -> Result<()> {
    let (nans, ones) = (queue.filled(4, f32::NAN)?, queue.filled(4, 1.0f32)?);
    let square = |elements| Matrix::new(elements, 2, 2, Layout::RowMajor);
    let mut y = queue.filled(2, f32::NAN)?;
    linalg::gemv(queue, 1.0, square(&ones)?, &ones.view(..2)?, 0.0, &mut y)?;
    assert_eq!(y.to_vec()?, [2.0; 2]);
    linalg::gemv(queue, 0.0, square(&nans)?, &nans.view(..2)?, 2.0, &mut y)?;
    assert_eq!(y.to_vec()?, [4.0; 2]);
    let empty = square(&nans)?.block(.., ..0)?;
    linalg::gemv(queue, f32::INFINITY, empty, &nans.view(..0)?, 2.0, &mut y)?;
    assert_eq!(y.to_vec()?, [8.0; 2]);
    linalg::gemv(queue, 1.0, empty.t(), &nans.view(..2)?, 2.0, &mut y.view_mut(..0)?)?;
    assert_eq!(y.to_vec()?, [8.0; 2]);
    Ok(())
}

fn long_rows(queue: &Queue) -> Result<()> {
    let cols = 1_200_001;
    let ones = queue.filled(2 * cols, 1.0f32)?;
    for layout in [Layout::RowMajor, Layout::ColumnMajor] {
        let (a, mut y) = (Matrix::new(&ones, 2, cols, layout)?, queue.zeros::<f32>(2)?);
        linalg::gemv(queue, 1.0, a, &ones.view(..cols)?, 0.0, &mut y)?;
        assert_eq!(y.to_vec()?, [cols as f32; 2]);
        assert!(linalg::gemv_workspace_bytes(queue.device(), a) < cols);
    }
    Ok(())
}

fn bad_sizes(queue: &Queue) -> Result<()> {
    let (elements, mut y) = (queue.zeros::<f32>(12)?, queue.zeros::<f32>(2)?);
    let a = Matrix::new(&elements, 2, 3, Layout::RowMajor)?;
    let batch = Matrix::strided(&elements, 2, 3, Layout::RowMajor, 3, 2, 6)?;
    for (a, len) in [(a, 2), (a.t(), 2), (batch, 3)] {
        let x = elements.view(..len)?;
        assert_error!(linalg::gemv(queue, 1.0, a, &x, 0.0, &mut y), Error::InvalidSize(_));
    }
    Ok(())
}
