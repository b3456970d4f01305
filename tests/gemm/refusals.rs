//! Products that cannot be done are refused before any work.

use compat::Layout::RowMajor;
use compat::linalg::{Engine, GemmOptions, gemm, gemm_with};
use compat::prelude::*;
use compat::{Error, Result};

use crate::common::{Suite, assert_error};

fn bad_arguments(queue: &Queue) -> Result<()> {
    let (ones, mut out) = (queue.filled(64, 1.0f32)?, queue.filled(64, 7.0f32)?);
    let foreign = Device::posing_host(8, false)?.default_queue()?.zeros::<f32>(6)?;
    let matrix =
        |rows, cols, batch| Matrix::strided(&ones, rows, cols, RowMajor, cols, batch, rows * cols);
    let (a, b, plain) = (matrix(2, 3, 1)?, matrix(3, 2, 1)?, GemmOptions::default());
    let mut attempt = |alpha, a, b, c, options: &GemmOptions| {
        gemm_with(queue, alpha, a, b, 1.0, c, MatrixMut::new(&mut out, 2, 2, RowMajor)?, options)
    };
    for alpha in [0.0, 1.0] {
        assert_error!(
            attempt(alpha, a, a.t().block(..2, ..)?, None, &plain),
            Error::InvalidSize(_)
        );
        assert_error!(attempt(alpha, b, a, None, &plain), Error::InvalidSize(_));
        assert_error!(attempt(alpha, matrix(2, 3, 2)?, b, None, &plain), Error::InvalidSize(_));
        assert_error!(attempt(alpha, a, b, Some(a), &plain), Error::InvalidSize(_));
        assert_error!(
            attempt(alpha, Matrix::new(&foreign, 2, 3, RowMajor)?, b, None, &plain),
            Error::WrongDevice { .. }
        );
    }
    let impossible = GemmOptions::default().engine(Engine::WarpGroups);
    assert_error!(attempt(1.0, a, b, None, &impossible), Error::Unsupported { .. });
    assert_eq!(out.to_vec()?, [7.0; 64]);

    gemm(queue, 1.0, a, b, 1.0, MatrixMut::new(&mut out, 2, 2, RowMajor)?)?;
    assert_eq!(out.get(3)?, 10.0);
    Ok(())
}

pub fn register(suite: &mut Suite) {
    suite.case("gemm::bad_arguments", bad_arguments);
}
