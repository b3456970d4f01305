//! Matrices to and from ndarray, nalgebra and faer.

use compat::{Complex, Error, Layout, MatrixBuf, Result};
use ndarray::{Array2, s};

fn entry(row: usize, col: usize) -> Complex<f64> {
    Complex::new(row as f64, col as f64)
}

#[test]
fn ndarray_with_any_strides() -> Result<()> {
    let (queue, a) =
        (compat::get_default_queue()?, Array2::from_shape_fn((5, 7), |(row, col)| entry(row, col)));
    assert_eq!(MatrixBuf::from_ndarray(&queue, &a)?.to_host()?[(3, 6)], entry(3, 6));
    let line = a.row(2);
    let repeated = line.broadcast((4, 7)).expect("the row has 7 entries");
    for view in [a.t(), a.slice(s![..;-2, 1..;3]), a.slice(s![..0, ..]), repeated] {
        assert_eq!(MatrixBuf::from_ndarray(&queue, &view)?.to_ndarray()?, view);
    }
    assert_eq!(MatrixBuf::from_fn(&queue, 5, 7, entry)?.to_ndarray()?, a);
    Ok(())
}

#[test]
fn nalgebra_with_any_strides() -> Result<()> {
    let (queue, a) = (compat::get_default_queue()?, nalgebra::DMatrix::from_fn(5, 7, entry));
    let view = a.view_with_steps((1, 0), (2, 3), (1, 2));
    assert_eq!(MatrixBuf::from_nalgebra(&queue, &view)?.to_nalgebra()?, view);
    assert_eq!(
        MatrixBuf::from_nalgebra(&queue, &nalgebra::Vector2::new(1u8, 2))?.to_vec()?,
        [1, 2]
    );
    let by_rows = MatrixBuf::from_rows(&queue, &[[1, 2, 3], [4, 5, 6]])?;
    assert_eq!(by_rows.to_nalgebra()?, nalgebra::Matrix2x3::new(1, 2, 3, 4, 5, 6));
    Ok(())
}

#[test]
fn faer_with_any_strides() -> Result<()> {
    let (queue, a) = (compat::get_default_queue()?, faer::Mat::from_fn(5, 7, entry));
    for view in [a.as_ref(), a.transpose(), a.as_ref().reverse_rows().submatrix(1, 2, 3, 4)] {
        assert!(MatrixBuf::from_faer(&queue, view)?.to_faer()?.as_ref() == view);
    }
    Ok(())
}

#[test]
fn a_batch_is_not_one_matrix() -> Result<()> {
    let batch =
        MatrixBuf::<f32>::batch_of_zeros(&compat::get_default_queue()?, 2, 3, 3, Layout::RowMajor)?;
    let refusals = [batch.to_ndarray().err(), batch.to_nalgebra().err(), batch.to_faer().err()];
    assert!(refusals.iter().all(|error| matches!(error, Some(Error::InvalidSize(_)))));
    Ok(())
}
