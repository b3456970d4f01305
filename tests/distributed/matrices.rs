//! Block-cyclic matrices and their product.

use compat::Result;
use compat::distributed::{self, BlockCyclic, Communicator, Grid};
use compat::prelude::*;
use compat::testing::{HostMatrix, reference_gemm};

fn grids<'c>(ranks: &'c Communicator<'c>) -> impl Iterator<Item = Result<Grid<'c>>> {
    (1..=ranks.size())
        .filter(|&rows| ranks.size().is_multiple_of(rows))
        .map(|rows| Grid::new(ranks, rows, ranks.size() / rows))
}

/// Each rank has exactly the entries that ScaLAPACK would give it, in its order.
pub fn layout(queue: &Queue, ranks: &Communicator<'_>) -> Result<()> {
    let root = ranks.size() / 2;
    for grid in grids(ranks) {
        let grid = grid?;
        for (sizes @ [m, n], block) in
            [([13, 10], 3), ([2, 5], 4), ([0, 3], 1), ([4, 4], usize::MAX)]
        {
            let whole = MatrixBuf::from_fn(queue, n, m, |col, row| (100 * row + col) as f32)?;
            let a = BlockCyclic::scatter(
                queue,
                &grid,
                (ranks.rank() == root).then(|| whole.t()),
                block,
                root,
            )?;
            let own = |axis: usize| {
                (0..sizes[axis])
                    .filter(|at| at / block % grid.shape()[axis] == grid.place()[axis])
                    .collect::<Vec<_>>()
            };
            let (rows, cols) = (own(0), own(1));
            let expected = HostMatrix::from_fn(rows.len(), cols.len(), |row, col| {
                assert_eq!(a.position(row, col), [rows[row], cols[col]]);
                (100 * rows[row] + cols[col]) as f32
            });
            assert_eq!(HostMatrix::read(a.local())?, expected);

            let gathered =
                a.gather(queue, 0)?.map(|it| HostMatrix::read(it.as_matrix())).transpose()?;
            assert_eq!(
                gathered,
                (ranks.rank() == 0).then(|| HostMatrix::read(whole.t())).transpose()?
            );
        }
    }
    Ok(())
}

pub fn products(queue: &Queue, ranks: &Communicator<'_>) -> Result<()> {
    for grid in grids(ranks) {
        let grid = grid?;
        for ([m, n, k], block) in
            [([37, 29, 1301], 12), ([5, 70, 9], 8), ([1, 1, 1], 64), ([6, 7, 0], 2), ([0, 3, 4], 2)]
        {
            let host = [[m, k], [k, n], [m, n]]
                .map(|[rows, cols]| HostMatrix::<f32>::small_integers(rows, cols, cols as u64));
            let [a, b, c] = host.each_ref().map(|it| {
                BlockCyclic::from_fn(queue, &grid, [it.rows(), it.cols()], block, |row, col| {
                    it[(row, col)]
                })
            });
            let mut c = c?;
            distributed::gemm(queue, 2.0, &a?, &b?, -3.0, &mut c)?;
            if let Some(found) = c.gather(queue, 0)? {
                let expected = reference_gemm(2, &host[0], &host[1], -3, &host[2])?;
                compat::testing::assert_close(&found.to_vec()?, expected.as_slice(), 0.0);
            }
        }
    }
    Ok(())
}

/// The counts are those of the manual's model.
pub fn traffic(queue: &Queue, ranks: &Communicator<'_>) -> Result<()> {
    let counted = |call: &mut dyn FnMut() -> Result<()>| {
        let before = ranks.traffic();
        call().map(|()| {
            [ranks.traffic().messages - before.messages, ranks.traffic().bytes - before.bytes]
                .map(|it| it as usize)
        })
    };
    let (n, block) = (24 * ranks.size(), 8);
    for grid in grids(ranks) {
        let grid = grid?;
        let (a, mut c) = (
            BlockCyclic::<f32>::zeros(queue, &grid, [n; 2], block)?,
            BlockCyclic::zeros(queue, &grid, [n; 2], block)?,
        );
        let [rows, cols] = grid.shape();
        let [of_a, of_b] = [cols > 1, rows > 1].map(usize::from);
        let expected = [(of_a + of_b) * n / block, 4 * n * (of_a * n / rows + of_b * n / cols)];
        assert_eq!(counted(&mut || distributed::gemm(queue, 1.0, &a, &a, 0.0, &mut c))?, expected);
    }

    let tall = MatrixBuf::<f32>::zeros(queue, 50, 6)?;
    let [messages, bytes] = counted(&mut || distributed::qr(queue, ranks, &tall).map(drop))?;
    let most =
        2 * ranks.size().next_power_of_two().ilog2() as usize + usize::from(ranks.size() > 1);
    assert!(
        bytes == 4 * 6 * 6 * messages && messages <= most && (ranks.rank() > 0 || messages == most)
    );
    Ok(())
}
