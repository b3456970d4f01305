//! The heat equation on a plate whose columns are shared out among MPI ranks. Each step exchanges the halos while the
//! device works on the interior.
//!
//! ```sh
//! cargo build --release --features mpi --example mpi_heat
//! mpiexec -n 4 target/release/examples/mpi_heat
//! ```

use compat::Result;
use compat::distributed::{Communicator, Request, mpi};
use compat::prelude::*;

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

fn on_ranks(queue: &Queue, ranks: &Communicator<'_>) -> Result<MatrixBuf<f32>> {
    let (rank, width) = (ranks.rank(), COLUMNS_PER_RANK);
    let [mut old, mut new] =
        ranks.agree(plates(queue, [rank * width, width, ranks.size() * width]))?;
    // Each neighbour, the column that it needs, and the halo that it fills.
    let sides = [
        (rank.checked_sub(1), 1, 0),
        (Some(rank + 1).filter(|&it| it < ranks.size()), width, width + 1),
    ];
    let sides: Vec<_> =
        sides.into_iter().filter_map(|(peer, edge, halo)| Some((peer?, edge, halo))).collect();
    for _ in 0..STEPS {
        let mut advance = || {
            step(queue, &old, &mut new, [1, width - 1, 2])?;
            let send = |&(peer, edge, _): &(_, usize, _)| {
                Ok(ranks.send(queue, new.block(.., edge..=edge)?, peer, 0))
            };
            let sends = sides.iter().map(send).collect::<Result<Vec<_>>>()?;
            // A receive waits for the work before it, so the halos go to buffers of their own and are asked for now.
            let mut halos = sides
                .iter()
                .map(|_| MatrixBuf::zeros(queue, ROWS, 1))
                .collect::<Result<Vec<_>>>()?;
            let receives = halos
                .iter_mut()
                .zip(&sides)
                .map(|(halo, &(peer, ..))| ranks.receive(queue, halo, peer, 0));
            let requests: Vec<_> = receives.chain(sends).collect();

            step(queue, &old, &mut new, [2, 1, width - 2])?;
            queue.flush()?;
            requests.into_iter().try_for_each(Request::wait)?;
            halos.iter().zip(&sides).try_for_each(|(halo, &(.., col))| {
                compat::linalg::copy(queue, halo, new.block_mut(.., col..=col)?).map(drop)
            })
        };
        // A transfer tells only its two ranks of an error.
        ranks.agree(advance())?;
        std::mem::swap(&mut old, &mut new);
    }
    let mut whole = ranks.agree(MatrixBuf::zeros(
        queue,
        ROWS,
        if rank == 0 { ranks.size() * width } else { 0 },
    ))?;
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
