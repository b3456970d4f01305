//! Products whose three matrices are blocks of one.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use compat::Result;
use compat::linalg::gemm;
use compat::prelude::*;
use compat::testing::{HostMatrix, assert_close, reference_gemm, small_integers};
use tracing::span::{Attributes, Id, Record};

use crate::common::Suite;

pub fn register(suite: &mut Suite) {
    suite.case("gemm::in_place", in_place).posing().exclusive();
}

/// Counts the kernels that are compiled.
#[derive(Default)]
struct Compiles(AtomicUsize);

impl tracing::Subscriber for Compiles {
    fn enabled(&self, what: &tracing::Metadata<'_>) -> bool {
        what.name() == "compile"
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(self.0.fetch_add(1, Relaxed) as u64 + 1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &tracing::Event<'_>) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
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
            let compiles = Arc::new(Compiles::default());
            tracing::subscriber::with_default(compiles.clone(), || {
                gemm(queue, -1.0, left, top, 1.0, rest.reborrow())
            })?;
            assert!(!is_in_place || compiles.0.load(Relaxed) == 0);
            assert_close(HostMatrix::read(rest.as_matrix())?.as_slice(), expected.as_slice(), 0.0);
            assert_eq!(HostMatrix::read(left)?.as_slice(), whole.block(k..n, 0..k).as_slice());
        }
    }
    Ok(())
}
