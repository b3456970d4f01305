//! The last rank fails, every rank of the call is told, and the next call works.

use std::fmt::Debug;

use compat::distributed::{self, BlockCyclic, Communicator, Grid, Reduction};
use compat::prelude::*;
use compat::{Error, Result};

use crate::transfers::{collectives, neighbours};

#[kernel]
fn poke(row: Val<usize>, a: &mut GlobalMatrix<f32>) {
    a[(row, 0usize)] = 1.0;
}

fn is_last(ranks: &Communicator<'_>) -> bool {
    ranks.rank() + 1 == ranks.size()
}

/// Has a kernel of the last rank go out of bounds.
fn spoil(queue: &Queue, ranks: &Communicator<'_>, mut a: MatrixMut<'_, f32>) -> Result<()> {
    poke(queue, NdRange::groups(usize::from(is_last(ranks)), 1), a.rows(), &mut a).map(drop)
}

/// The last rank has an error with these words, and the others have been told so.
#[track_caller]
fn assert_told<T: Debug>(ranks: &Communicator<'_>, outcome: Result<T>, words: &str) {
    let error = outcome.unwrap_err();
    let names_the_last = matches!(error, Error::OtherRank { rank, .. } if rank + 1 == ranks.size());
    assert!(error.to_string().contains(words) && names_the_last != is_last(ranks), "{error}");
}

pub fn in_transfers(queue: &Queue, ranks: &Communicator<'_>) -> Result<()> {
    let ([next, previous], last) = (neighbours(ranks), ranks.size() - 1);
    let mut data = MatrixBuf::column(queue, &[5.0f32; 4])?;

    let (mut short, mut other_type) = (queue.zeros::<f32>(3)?, queue.zeros::<i32>(4)?);
    let send = ranks.send(queue, &data, next, 0);
    let outcomes = [ranks.receive(queue, &mut short, previous, 0).wait(), send.wait()];
    assert!(
        outcomes
            .iter()
            .all(|it| matches!(it, Err(Error::InvalidSize(text)) if text.contains("has 3")))
    );
    let send = ranks.send(queue, &data, next, 0);
    let outcomes = [ranks.receive(queue, &mut other_type, previous, 0).wait(), send.wait()];
    assert!(outcomes.iter().all(|it| matches!(it, Err(Error::InvalidArgument(_)))));
    assert!(
        ranks.send(queue, &data, ranks.size(), 0).wait().is_err()
            && ranks.send(queue, &data, 0, u16::MAX).wait().is_err()
    );
    assert_told(ranks, ranks.gather(queue, &data, &mut short, last).wait(), "the whole has 3");

    assert_told(
        ranks,
        ranks.broadcast(queue, &mut data, if is_last(ranks) { 99 } else { 0 }).wait(),
        "no rank 99",
    );
    assert_told(
        ranks,
        ranks.agree(queue.zeros::<u8>(if is_last(ranks) { 1 << 60 } else { 1 })),
        "cannot allocate",
    );
    if ranks.size() > 1 {
        let uneven = data.block_mut(..if is_last(ranks) { 2 } else { 4 }, ..)?;
        assert!(matches!(
            ranks.all_reduce(queue, uneven, Reduction::Sum).wait(),
            Err(Error::InvalidSize(_))
        ));
        let outcome = if is_last(ranks) {
            ranks.agree(Ok(()))
        } else {
            ranks.broadcast(queue, &mut data, 0).wait()
        };
        assert!(matches!(outcome, Err(Error::InvalidArgument(_))));
    }

    spoil(queue, ranks, data.as_matrix_mut())?;
    assert_told(ranks, ranks.all_reduce(queue, &mut data, Reduction::Sum).wait(), "kernel `poke`");
    spoil(queue, ranks, data.as_matrix_mut())?;
    assert_told(ranks, ranks.broadcast(queue, &mut data, last).wait(), "kernel `poke`");
    assert_eq!((data.to_vec()?, short.to_vec()?), (vec![5.0; 4], vec![0.0; 3]));
    collectives(queue, ranks)
}

pub fn in_routines(queue: &Queue, ranks: &Communicator<'_>) -> Result<()> {
    assert!(matches!(Grid::new(ranks, 2, ranks.size()), Err(Error::InvalidSize(_))));
    let grid = Grid::squarest(ranks)?;
    let zeros = |sizes, block| BlockCyclic::<f32>::zeros(queue, &grid, sizes, block);
    assert_told(ranks, zeros([4, 4], usize::from(!is_last(ranks))), "block size is 0");
    assert!(
        zeros([1 << 30, 1 << 30], 1 << 30).unwrap_err().to_string().contains("cannot allocate")
    );
    assert_told(
        ranks,
        BlockCyclic::<f32>::scatter(queue, &grid, None, 2, ranks.size() - 1),
        "one matrix",
    );

    let (mut a, b, mut c) = (zeros([20, 1200], 4)?, zeros([1200, 20], 4)?, zeros([20, 20], 4)?);
    let first = if is_last(ranks) { &b } else { &a };
    assert_told(ranks, distributed::gemm(queue, 1.0, first, &b, 0.0, &mut c), "A is 1200 x 20");
    spoil(queue, ranks, a.local_mut())?;
    assert_told(ranks, distributed::gemm(queue, 1.0, &a, &b, 0.0, &mut c), "kernel `poke`");
    spoil(queue, ranks, c.local_mut())?;
    assert_told(ranks, c.gather(queue, 0), "kernel `poke`");
    distributed::gemm(queue, 1.0, &a, &b, 0.0, &mut c)?;

    let mut tall = MatrixBuf::<f32>::zeros(queue, 20, 4)?;
    let b = tall.block(..if is_last(ranks) { 19 } else { 20 }, ..)?;
    assert_told(ranks, distributed::lstsq(queue, ranks, &tall, b), "20 rows");
    spoil(queue, ranks, tall.as_matrix_mut())?;
    assert_told(ranks, distributed::qr(queue, ranks, &tall), "kernel `poke`");
    let broken =
        MatrixBuf::from_fn(queue, 20, 4, |_, _| if is_last(ranks) { f32::NAN } else { 1.0 })?;
    assert!(distributed::svd(queue, ranks, &broken).unwrap_err().to_string().contains("NaN"));
    distributed::qr(queue, ranks, &tall).map(drop)
}
