//! Principal components of samples that are spread over MPI ranks, by the SVD of a tall matrix.
//!
//! ```sh
//! cargo build --release --features mpi --example mpi_pca
//! mpiexec -n 4 target/release/examples/mpi_pca
//! ```

use std::ops::Range;

use compat::distributed::{self, Communicator, Reduction, mpi};
use compat::testing::{HostMatrix, assert_close};
use compat::{MatrixBuf, Queue, Result, linalg};

const SAMPLES: usize = 4001;
const FEATURES: usize = 24;
const COMPONENTS: usize = 3;

/// Some of the samples: a few strong patterns, noise and an offset. Each has its own seed, so any rank can make it.
fn samples(queue: &Queue, rows: Range<usize>) -> Result<MatrixBuf<f32>> {
    let patterns = HostMatrix::<f32>::random(COMPONENTS, FEATURES, 0);
    let draws: Vec<_> = rows
        .map(|row| compat::testing::random::<f32>(COMPONENTS + FEATURES, 1 + row as u64))
        .collect();
    MatrixBuf::from_fn(queue, draws.len(), FEATURES, |row, col| {
        let signal: f32 =
            (0..COMPONENTS).map(|at| draws[row][at] * patterns[(at, col)] / (1 << at) as f32).sum();
        signal + 0.05 * draws[row][COMPONENTS + col] + col as f32 / 8.0
    })
}

/// The row that sums the samples, each over their whole number.
fn share_of_the_mean(queue: &Queue, a: &MatrixBuf<f32>) -> Result<MatrixBuf<f32>> {
    linalg::matmul(queue, &MatrixBuf::from_fn(queue, 1, a.rows(), |_, _| 1.0 / SAMPLES as f32)?, a)
}

fn centred(queue: &Queue, a: &MatrixBuf<f32>, mean: &MatrixBuf<f32>) -> Result<MatrixBuf<f32>> {
    linalg::sub(
        queue,
        a,
        &linalg::matmul(queue, &MatrixBuf::column(queue, &vec![1.0; a.rows()])?, mean)?,
    )
}

fn main() -> Result<()> {
    let universe = mpi::initialize().expect("MPI starts once");
    let ranks = Communicator::world(&universe);
    let queue = &ranks.select_device()?.default_queue()?;
    let [first, end] = [0, 1].map(|next| SAMPLES * (ranks.rank() + next) / ranks.size());

    let own = ranks.agree(samples(queue, first..end))?;
    let mut mean = ranks.agree(share_of_the_mean(queue, &own))?;
    ranks.all_reduce(queue, &mut mean, Reduction::Sum).wait()?;
    let svd = distributed::svd(queue, &ranks, &ranks.agree(centred(queue, &own, &mean))?)?;
    if ranks.rank() > 0 {
        return Ok(());
    }

    let all = samples(queue, 0..SAMPLES)?;
    let alone = linalg::svd(queue, &centred(queue, &all, &share_of_the_mean(queue, &all)?)?)?;
    let values = svd.s.to_vec()?;
    assert_close(&values, &alone.s.to_vec()?, 1e-4);
    // A vector's sign is arbitrary.
    let cosines = linalg::matmul(queue, &svd.vh, alone.vh.t())?.to_host()?;
    assert!((0..COMPONENTS).all(|at| cosines[(at, at)].abs() > 0.9999));

    let total: f32 = values.iter().map(|value| value * value).sum();
    let shares: Vec<_> = values[..=COMPONENTS]
        .iter()
        .map(|value| format!("{:.1}%", 100.0 * value * value / total))
        .collect();
    println!(
        "{} ranks agree with {} alone: the first components explain {}",
        ranks.size(),
        queue.device(),
        shares.join(", ")
    );
    Ok(())
}
