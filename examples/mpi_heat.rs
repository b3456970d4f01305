//! The heat equation on a plate whose columns are shared out among MPI ranks. Each step exchanges the halos while the
//! device works on the interior.
//!
//! ```sh
//! cargo build --release --features mpi --example mpi_heat
//! mpiexec -n 4 target/release/examples/mpi_heat
//! ```

use compat::distributed::{Communicator, Request, mpi};
use compat::prelude::*;
use compat::{Result, linalg};

const ROWS: usize = 256;
const COLUMNS_PER_RANK: usize = 100;
const STEPS: usize = 50;

/// One step for `count` columns, every `stride`-th from `first` on. The first and the last row stay cold.
#[kernel]
fn diffuse(old: &GlobalMatrix<f32>, new: &mut GlobalMatrix<f32>, columns: Val<[usize; 3]>) {
    let ([row, number], [first, stride, count]) = (global_ids(), *columns);
    let col = first + number * stride;
    if row > 0 && row + 1 < old.rows() && number < count {
        let around =
            old[(row - 1, col)] + old[(row + 1, col)] + old[(row, col - 1)] + old[(row, col + 1)];
        new[(row, col)] = 0.2 * (old[(row, col)] + around);
    }
}

fn step(
    queue: &Queue,
    old: &MatrixBuf<f32>,
    new: &mut MatrixBuf<f32>,
    columns @ [.., count]: [usize; 3],
) -> Result<()> {
    diffuse(queue, [ROWS, count], &old.as_matrix(), &mut new.as_matrix_mut(), columns).map(drop)
}

/// So many columns of the plate from `first` on, between two halos. It starts as warm stripes inside a cold edge.
fn plates(queue: &Queue, [first, count, total]: [usize; 3]) -> Result<[MatrixBuf<f32>; 2]> {
    let is_inside =
        |row: usize, col: usize| (1..ROWS - 1).contains(&row) && (1..=total).contains(&col);
    let heat = |row: usize, col: usize| {
        f32::from(is_inside(row, first + col) && (row + first + col) % 64 < 20)
    };
    Ok([
        MatrixBuf::from_fn(queue, ROWS, count + 2, heat)?,
        MatrixBuf::zeros(queue, ROWS, count + 2)?,
    ])
}

/// A neighbour, the column that it needs, and the halo that it fills.
struct Side {
    peer: usize,
    edge: usize,
    halo: usize,
    /// The halo arrives here, since the plate is borrowed by the step meanwhile.
    inbox: MatrixBuf<f32>,
}

fn sides(queue: &Queue, ranks: &Communicator<'_>) -> Result<Vec<Side>> {
    let (rank, last) = (ranks.rank(), COLUMNS_PER_RANK);
    let both = [(rank.wrapping_sub(1), 1, 0), (rank + 1, last, last + 1)];
    let side = |(peer, edge, halo)| {
        Ok(Side { peer, edge, halo, inbox: MatrixBuf::zeros(queue, ROWS, 1)? })
    };
    both.into_iter().filter(|&(peer, ..)| peer < ranks.size()).map(side).collect()
}

/// Finishes a step whose two edges are enqueued. The transfers wait only for those, and travel during the rest.
fn finish_step(
    queue: &Queue,
    ranks: &Communicator<'_>,
    (old, new): (&MatrixBuf<f32>, &mut MatrixBuf<f32>),
    sides: &mut [Side],
) -> Result<()> {
    let mut requests = Vec::new();
    for Side { peer, edge, inbox, .. } in sides.iter_mut() {
        requests.push(ranks.send(queue, new.block(.., *edge..=*edge)?, *peer, 0));
        requests.push(ranks.receive(queue, inbox, *peer, 0));
    }
    step(queue, old, new, [2, 1, COLUMNS_PER_RANK - 2])?;
    queue.flush()?;
    requests.into_iter().try_for_each(Request::wait)?;
    for Side { halo, inbox, .. } in &*sides {
        linalg::copy(queue, inbox, new.block_mut(.., *halo..=*halo)?)?;
    }
    Ok(())
}

fn on_ranks(queue: &Queue, ranks: &Communicator<'_>) -> Result<MatrixBuf<f32>> {
    let (rank, width, total) = (ranks.rank(), COLUMNS_PER_RANK, ranks.size() * COLUMNS_PER_RANK);
    let [mut old, mut new] = ranks.agree(plates(queue, [rank * width, width, total]))?;
    let (mut sides, mut outcome) = (ranks.agree(sides(queue, ranks))?, Ok(()));
    for _ in 0..STEPS {
        // A send or a receive tells only its two ranks of an error.
        ranks.agree(outcome.and_then(|()| step(queue, &old, &mut new, [1, width - 1, 2])))?;
        outcome = finish_step(queue, ranks, (&old, &mut new), &mut sides);
        std::mem::swap(&mut old, &mut new);
    }
    let mut whole = ranks.agree(
        outcome.and_then(|()| MatrixBuf::zeros(queue, ROWS, if rank == 0 { total } else { 0 })),
    )?;
    ranks.gather(queue, old.block(.., 1..=width)?, &mut whole, 0).wait()?;
    Ok(whole)
}

fn on_one_device(queue: &Queue, width: usize) -> Result<MatrixBuf<f32>> {
    let [mut old, mut new] = plates(queue, [0, width, width])?;
    for _ in 0..STEPS {
        step(queue, &old, &mut new, [1, 1, width])?;
        std::mem::swap(&mut old, &mut new);
    }
    MatrixBuf::copy_of(queue, old.block(.., 1..=width)?, Layout::ColumnMajor)
}

fn main() -> Result<()> {
    let universe = mpi::initialize().expect("MPI starts once");
    let ranks = Communicator::world(&universe);
    let queue = ranks.select_device()?.default_queue()?;
    let plate = on_ranks(&queue, &ranks)?;
    if ranks.rank() == 0 {
        compat::testing::assert_close(
            &plate.to_vec()?,
            &on_one_device(&queue, plate.cols())?.to_vec()?,
            1e-5,
        );
        println!(
            "{} ranks agree with {} alone, on a plate of {ROWS} x {}",
            ranks.size(),
            queue.device(),
            plate.cols()
        );
    }
    Ok(())
}
