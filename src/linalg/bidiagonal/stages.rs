//! The blocks of columns that are on their way to a sweep, through shared memory.
//!
//! A block fills the registers, so the next could not be loaded while one is in use, and memory would idle. Each work-item
//! copies its own rows to its own places, which takes no barrier.

use super::sweep::SweepTile;
use crate::kernel::*;

#[derive(State)]
pub(super) struct Stages<T: Field> {
    blocks: Shared<T>,
    tile: Const<SweepTile>,
}

impl<T: Field> Stages<T> {
    /// For a tile that has stages.
    pub fn new(tile: SweepTile) -> Self {
        // SAFETY: a block is read only once it has been copied.
        let blocks = unsafe { Shared::uninit(tile.stages * tile.cols * tile.rows * local_size()) };
        Self { blocks, tile: Const(tile) }
    }

    fn place(&self, round: Val<usize>, [row, col]: [usize; 2]) -> Val<usize> {
        let SweepTile { rows, cols, stages, .. } = *self.tile;
        (round % stages * (rows * cols) + (col * rows + row)) * local_size() + local_id()
    }

    /// Starts to copy the block of a round, if that `exists`: these columns, from row `top` on. The last row stands in
    /// for those past it.
    ///
    /// # Safety
    ///
    /// `a` is column-major and has these columns, and the block that had the same stage has been taken.
    #[device]
    pub unsafe fn request(
        &mut self,
        a: &GlobalMatrix<T>,
        (round, exists): (Val<usize>, Val<bool>),
        top: Val<usize>,
        cols: &[Val<usize>],
    ) {
        if exists {
            #[unroll]
            for (j, col) in cols.iter().enumerate() {
                #[unroll]
                for i in 0..self.tile.rows {
                    let (row, to) = (
                        (top + local_id() + i * local_size()).min(a.rows() - 1),
                        self.place(round, [i, j]),
                    );
                    // SAFETY: one element is aligned to its own size, and the place is the work-item's own.
                    unsafe {
                        self.blocks.copy_piece_async(
                            to,
                            1,
                            a.elements(),
                            a.position(0usize, *col) + row,
                            1.into(),
                        )
                    };
                }
            }
        }
        commit_copies();
    }

    /// Waits for the oldest block, which is that of `round`, and gives each of its columns.
    #[device]
    pub fn take(&self, round: Val<usize>) -> Vec<Vec<Val<T>>> {
        wait_for_copies(self.tile.stages as u32 - 1);
        let column = |j: usize| {
            (0..self.tile.rows).map(|i| self.blocks[self.place(round, [i, j])]).collect()
        };
        (0..self.tile.cols).map(column).collect()
    }
}
