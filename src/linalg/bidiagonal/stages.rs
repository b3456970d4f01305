//! The blocks of columns that are on their way to a sweep, through shared memory.
//!
//! A block fills the registers, so the next could not be loaded while one is in use, and memory would idle. Copies are
//! whole vectors, which pass the first-level cache by: the stages leave little of that.

use super::sweep::SweepTile;
use crate::collective::vector_len;
use crate::kernel::*;

/// The bytes of one column of a stage, which starts up to a vector before the tile's own bytes.
pub(super) fn column_bytes(of_tile: usize) -> usize {
    of_tile + vector_len::<u8>()
}

fn column_len<T>(rows: usize) -> usize {
    column_bytes(rows * local_size() * size_of::<T>()) / size_of::<T>()
}

#[derive(State)]
pub(super) struct Stages<T: Field> {
    blocks: Shared<T>,
    tile: Const<SweepTile>,
    /// The tile's first row.
    top: Val<usize>,
}

impl<T: Field> Stages<T> {
    /// For a tile that has stages.
    pub fn new(tile: SweepTile, top: Val<usize>) -> Self {
        // SAFETY: a block is read only once it has been copied.
        let blocks =
            unsafe { Shared::uninit(tile.stages * tile.cols * column_len::<T>(tile.rows)) };
        Self { blocks, tile: Const(tile), top }
    }

    fn start(&self, round: Val<usize>, col: usize) -> Val<usize> {
        let SweepTile { rows, cols, stages, .. } = *self.tile;
        (round % stages * cols + col) * column_len::<T>(rows)
    }

    /// Starts to copy the block of a round, if that `exists`. Rows past the matrix's last are zeros.
    ///
    /// # Safety
    ///
    /// `a` has these columns, and they are contiguous and aligned. A barrier has come since the stage was last taken.
    #[device]
    pub unsafe fn request(
        &mut self,
        a: &GlobalMatrix<T>,
        (round, exists): (Val<usize>, Val<bool>),
        cols: &[Val<usize>],
    ) {
        let (vector, len) = (vector_len::<T>(), column_len::<T>(self.tile.rows));
        if exists {
            #[unroll]
            for (j, col) in cols.iter().enumerate() {
                #[unroll]
                for first in (0..len).step_by(vector * local_size()) {
                    let within = local_id() * vector + first;
                    let (row, to) = (
                        (self.top - self.top % vector + within).small(),
                        self.start(round, j) + within,
                    );
                    if within < len {
                        // SAFETY: both places are aligned, and only rows of the matrix are read.
                        unsafe {
                            self.blocks.copy_async(
                                to,
                                a.elements(),
                                a.position(0usize, *col) + row,
                                a.rows().saturating_sub(row),
                            )
                        };
                    }
                }
            }
        }
        commit_copies();
    }

    /// Waits for the oldest block, which is that of `round`, and gives the work-item's rows of it. It is a barrier.
    #[device]
    pub fn take(&self, round: Val<usize>) -> Vec<Vec<Val<T>>> {
        wait_for_copies(self.tile.stages as u32 - 1);
        barrier();
        let first = self.top % vector_len::<T>() + local_id();
        let column = |j: usize| {
            (0..self.tile.rows)
                .map(|i| self.blocks[self.start(round, j) + first + i * local_size()])
                .collect()
        };
        (0..self.tile.cols).map(column).collect()
    }
}
