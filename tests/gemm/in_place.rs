//! Products whose three matrices are blocks of one.

use compat::Result;
use compat::linalg::gemm;
use compat::prelude::*;
use compat::testing::{HostMatrix, assert_close, reference_gemm, small_integers};

use crate::common::Suite;
use crate::compiles::compiles;

pub fn register(suite: &mut Suite) {
    suite.case("gemm::in_place", in_place).posing().exclusive();
}

/// The update of a factorisation, first from a copy of the matrix and then from the matrix itself.
fn in_place(queue: &Queue) -> Result<()> {
    for (layout, n, k) in [(Layout::ColumnMajor, 160, 32), (Layout::RowMajor, 75, 13)] {
        let values = small_integers::<f32>(n * n, 1);
        let whole = HostMatrix::from_storage(&values, n, n, layout, n)?;
        let expected = reference_gemm(
            -1,
            &whole.block(k..n, 0..k),
            &whole.block(0..k, k..n),
            1,
            &whole.block(k..n, k..n),
        )?;
        for is_in_place in [false, true] {
            let (mut data, copy) = (queue.upload(&values)?, queue.upload(&values)?);
            let (top, bottom) = MatrixMut::new(&mut data, n, n, layout)?.split_at_row(k)?;
            let ((left, mut rest), copy) =
                (bottom.split_at_col(k)?, Matrix::new(&copy, n, n, layout)?);
            let [left, top] = match is_in_place {
                true => [left.into(), top.block(.., k..)?.into()],
                false => [copy.block(k.., ..k)?, copy.block(..k, k..)?],
            };
            let compiled = compiles(|| gemm(queue, -1.0, left, top, 1.0, rest.reborrow()))?;
            assert!(!is_in_place || compiled == 0);
            assert_close(HostMatrix::read(rest.as_matrix())?.as_slice(), expected.as_slice(), 0.0);
            assert_eq!(HostMatrix::read(left)?.as_slice(), whole.block(k..n, 0..k).as_slice());
        }
    }
    Ok(())
}
