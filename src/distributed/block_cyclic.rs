//! A matrix that is dealt out to a grid in square blocks.

use super::Grid;
use super::messages::OWN_TAG;
use crate::prelude::*;
use crate::{Error, Result};

/// One rank's share of a matrix.
#[derive(Clone, Copy, Debug, Argument)]
struct Share {
    /// The whole matrix's rows and columns.
    sizes: [usize; 2],
    block: usize,
    /// The grid's rows and columns, and the rank's.
    shape: [usize; 2],
    place: [usize; 2],
}

impl Share {
    /// Its rows and its columns, as ScaLAPACK's NUMROC.
    fn local_sizes(self) -> [usize; 2] {
        [0, 1].map(|axis| {
            let round = self.block.saturating_mul(self.shape[axis]);
            let rest = (self.sizes[axis] % round)
                .saturating_sub(self.block.saturating_mul(self.place[axis]));
            self.sizes[axis] / round * self.block + rest.min(self.block)
        })
    }

    fn global(self, axis: usize, local: usize) -> usize {
        (local / self.block * self.shape[axis] + self.place[axis]) * self.block + local % self.block
    }

    fn zeros<T: Value>(self, queue: &Queue) -> Result<MatrixBuf<T>> {
        let [rows, cols] = self.local_sizes();
        MatrixBuf::zeros(queue, rows, cols)
    }

    fn take_from<T: Value>(self, queue: &Queue, whole: Matrix<'_, T>) -> Result<MatrixBuf<T>> {
        let mut local = self.zeros(queue)?;
        take_share(queue, self.local_sizes(), &self, &whole, &mut local.as_matrix_mut())?;
        Ok(local)
    }
}

/// A matrix in ScaLAPACK's 2-D block-cyclic layout: block `(i, j)` is on the rank at `(i % rows, j % cols)` of the grid.
///
/// All ranks must make it together, with the same sizes.
#[derive(Debug)]
pub struct BlockCyclic<'g, T: Value> {
    pub(super) grid: &'g Grid<'g>,
    share: Share,
    local: MatrixBuf<T>,
}

impl<'g, T: Value> BlockCyclic<'g, T> {
    fn new(
        grid: &'g Grid<'g>,
        sizes: [usize; 2],
        block: usize,
        make: impl FnOnce(Share) -> Result<MatrixBuf<T>>,
    ) -> Result<Self> {
        let share = Share { sizes, block, shape: grid.shape(), place: grid.place() };
        let is_possible =
            if block > 0 { Ok(()) } else { Err(Error::InvalidSize("the block size is 0".into())) };
        grid.all.agree_on(("matrix", std::any::type_name::<T>(), sizes, block), is_possible)?;
        Ok(Self { grid, share, local: grid.all.agree(make(share))? })
    }

    /// A matrix of zeros with these rows and columns, in blocks of this order.
    pub fn zeros(
        queue: &Queue,
        grid: &'g Grid<'g>,
        sizes: [usize; 2],
        block: usize,
    ) -> Result<Self> {
        Self::new(grid, sizes, block, |share| share.zeros(queue))
    }

    /// A matrix with `entry(row, col)` in each place. A rank computes only its own.
    pub fn from_fn(
        queue: &Queue,
        grid: &'g Grid<'g>,
        sizes: [usize; 2],
        block: usize,
        mut entry: impl FnMut(usize, usize) -> T,
    ) -> Result<Self> {
        Self::new(grid, sizes, block, |share| {
            let [rows, cols] = share.local_sizes();
            MatrixBuf::from_fn(queue, rows, cols, |row, col| {
                entry(share.global(0, row), share.global(1, col))
            })
        })
    }

    /// Deals out the `whole` matrix of the `root`. The other ranks pass `None`.
    pub fn scatter(
        queue: &Queue,
        grid: &'g Grid<'g>,
        whole: Option<Matrix<'_, T>>,
        block: usize,
        root: usize,
    ) -> Result<Self> {
        let (ranks, is_root) = (grid.all, root == grid.all.rank());
        let whole = whole.filter(|whole| is_root && whole.batch() == 1);
        let is_given = match is_root && whole.is_none() {
            true => Err(Error::InvalidArgument("the root needs one matrix to scatter".into())),
            false => ranks.check_rank(root),
        };
        ranks.agree_on(("scatter", root), is_given)?;
        let sizes = ranks.maxima(whole.map_or([0; 2], |whole| [whole.rows(), whole.cols()]));

        Self::new(grid, [sizes[0], sizes[1]], block, |share| {
            let Some(whole) = whole else { return receive_share(queue, grid, share, root) };
            let send = |rank| {
                let local = Share { place: grid.place_of(rank), ..share }.take_from(queue, whole);
                ranks
                    .send_or_fail(
                        queue,
                        local.as_ref().map(Matrix::from).map_err(Clone::clone),
                        rank,
                        OWN_TAG,
                    )
                    .wait()
            };
            // Every rank hears from the root, whatever has happened to the others.
            let sent =
                (0..ranks.size()).filter(|&rank| rank != root).map(send).fold(Ok(()), Result::and);
            sent.and_then(|()| share.take_from(queue, whole))
        })
    }

    /// The whole matrix on the `root`, and `None` on the other ranks.
    pub fn gather(&self, queue: &Queue, root: usize) -> Result<Option<MatrixBuf<T>>> {
        let (ranks, [rows, cols]) = (self.grid.all, self.share.sizes);
        let room = (root == ranks.rank()).then(|| MatrixBuf::zeros(queue, rows, cols)).transpose();
        let arguments = ("gather", self.share.sizes, self.share.block, root);
        let Some(mut whole) = ranks.agree_on(arguments, ranks.check_rank(root).and(room))? else {
            return ranks.agree(
                ranks.send_or_fail(queue, Ok(self.local()), root, OWN_TAG).wait().map(|()| None),
            );
        };
        let place = |rank| {
            let share = Share { place: self.grid.place_of(rank), ..self.share };
            let received =
                (rank != root).then(|| receive_share(queue, self.grid, share, rank)).transpose()?;
            let local = received.as_ref().unwrap_or(&self.local).as_matrix();
            put_share(queue, share.local_sizes(), &share, &local, &mut whole.as_matrix_mut())?
                .wait()
        };
        let placed = (0..ranks.size()).map(place).fold(Ok(()), Result::and);
        ranks.agree(placed.map(|()| Some(whole)))
    }

    /// The rows of the whole matrix.
    pub fn rows(&self) -> usize {
        self.share.sizes[0]
    }

    /// The columns of the whole matrix.
    pub fn cols(&self) -> usize {
        self.share.sizes[1]
    }

    /// The order of a block.
    pub fn block(&self) -> usize {
        self.share.block
    }

    /// This rank's entries, column-major, as ScaLAPACK stores them.
    pub fn local(&self) -> Matrix<'_, T> {
        self.local.as_matrix()
    }

    /// The same, for writing.
    pub fn local_mut(&mut self) -> MatrixMut<'_, T> {
        self.local.as_matrix_mut()
    }

    /// The row and the column, in the whole matrix, of an entry of [`Self::local`].
    pub fn position(&self, row: usize, col: usize) -> [usize; 2] {
        [self.share.global(0, row), self.share.global(1, col)]
    }
}

fn receive_share<T: Value>(
    queue: &Queue,
    grid: &Grid<'_>,
    share: Share,
    from: usize,
) -> Result<MatrixBuf<T>> {
    let mut local = share.zeros(queue);
    let room = local.as_mut().map(MatrixMut::from).map_err(|error| error.clone());
    grid.all.receive_or_fail(queue, room, from, OWN_TAG).wait()?;
    local
}

/// [`Share::global`], for both of a work-item's indices.
fn global_position(share: &Traced<Share>) -> (Val<usize>, Val<usize>) {
    let (local, block, shape, place): ([Val<usize>; 2], _, _, _) =
        (global_ids(), share.block, *share.shape, *share.place);
    [0, 1]
        .map(|axis| (local[axis] / block * shape[axis] + place[axis]) * block + local[axis] % block)
        .into()
}

#[kernel]
fn take_share<T: Value>(
    share: &Traced<Share>,
    whole: &GlobalMatrix<T>,
    local: &mut GlobalMatrix<T>,
) {
    let [row, col] = global_ids();
    if row < local.rows() && col < local.cols() {
        local[(row, col)] = whole[global_position(share)];
    }
}

#[kernel]
fn put_share<T: Value>(
    share: &Traced<Share>,
    local: &GlobalMatrix<T>,
    whole: &mut GlobalMatrix<T>,
) {
    let [row, col] = global_ids();
    if row < local.rows() && col < local.cols() {
        whole[global_position(share)] = local[(row, col)];
    }
}
