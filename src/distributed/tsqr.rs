//! Factorisations of a tall matrix whose rows are spread over the ranks, by a tree of QR factorisations (TSQR).
//!
//! Each rank factors its own rows. Then pairs of ranks stack their R's and factor those, until rank 0 has the R of the
//! whole. Q is applied on the way back down. An error travels along the same tree in place of a matrix.

use std::iter::successors;

use super::Communicator;
use super::messages::OWN_TAG;
use crate::linalg::{self, BlasScalar, Qr, Side, Svd, Unitary};
use crate::prelude::*;
use crate::{Error, Result};

/// The thin QR factorisation of the matrix whose rows are each rank's `a`, in the order of the ranks.
///
/// A rank may have any number of rows, or none. It gets the same rows of Q, and all of R. All ranks must call it.
pub fn qr<'a, T: BlasScalar>(
    queue: &Queue,
    ranks: &Communicator<'_>,
    a: impl Into<Matrix<'a, T>>,
) -> Result<Qr<T>> {
    let tree = Tree::new(queue, ranks, "qr", &[a.into()])?;
    let r = tree.share([tree.count, tree.cols], |r| r.try_clone())?;
    Ok(Qr { q: tree.times(|| linalg::identity(queue, tree.count))?, r })
}

/// The thin SVD of such a matrix as [`qr`] takes. A rank gets its own rows of U, and all of the rest.
pub fn svd<'a, T: BlasScalar>(
    queue: &Queue,
    ranks: &Communicator<'_>,
    a: impl Into<Matrix<'a, T>>,
) -> Result<Svd<T>> {
    let tree = Tree::new(queue, ranks, "svd", &[a.into()])?;
    let of_r = ranks.agree(tree.r.as_ref().map(|r| linalg::svd(queue, r)).transpose())?;
    let of_r = || of_r.as_ref().expect("the root has R");
    let s = tree.share([tree.count, 1], |_| of_r().s.try_clone())?;
    let vh = tree.share([tree.count, tree.cols], |_| of_r().vh.try_clone())?;
    Ok(Svd { u: tree.times(|| of_r().u.try_clone())?, s, vh })
}

/// The X of [`linalg::lstsq`], on every rank, for an A and a B whose rows are spread alike, as for [`qr`].
pub fn lstsq<'a, 'b, T: BlasScalar>(
    queue: &Queue,
    ranks: &Communicator<'_>,
    a: impl Into<Matrix<'a, T>>,
    b: impl Into<Matrix<'b, T>>,
) -> Result<MatrixBuf<T>> {
    let (a, b) = (a.into(), b.into());
    // The R of `[A B]` is that of A beside `Q^H B`.
    let tree = Tree::new(queue, ranks, "lstsq", &[a, b])?;
    let (rows, n) = (tree.count.min(a.cols()), a.cols());
    tree.share([n, b.cols()], |whole| {
        let (r, c) = (whole.block(..rows, ..n)?, whole.block(..rows, n..)?);
        if rows == n {
            return linalg::lstsq(queue, r, c);
        }
        // A short row of a wide R is rounding error, which `lstsq` would take for an equation in small units.
        linalg::matmul(queue, &linalg::pinv(queue, r, Some(linalg::rank_cutoff::<T>(n)))?, c)
    })
}

/// One factorisation of the tree.
struct Node<T: BlasScalar> {
    factored: MatrixBuf<T>,
    tau: Buffer<T>,
}

impl<T: BlasScalar> Node<T> {
    /// The node, and its R.
    fn new(queue: &Queue, mut factored: MatrixBuf<T>) -> Result<(Self, MatrixBuf<T>)> {
        let steps = factored.rows().min(factored.cols());
        let mut tau = queue.zeros(steps)?;
        linalg::geqrf(queue, &mut factored, &mut tau)?;
        let r = linalg::triu(queue, factored.block(..steps, ..)?)?;
        Ok((Self { factored, tau }, r))
    }

    /// Its thin Q times the first rows of `c`.
    fn times(&self, queue: &Queue, c: &MatrixBuf<T>) -> Result<MatrixBuf<T>> {
        let (steps, mut product) =
            (self.tau.len(), MatrixBuf::zeros(queue, self.factored.rows(), c.cols())?);
        linalg::copy(queue, c.block(..steps, ..)?, product.block_mut(..steps, ..)?)?;
        linalg::ormqr(queue, Side::Left, Unitary::of_qr(&self.factored, &self.tau)?, &mut product)?;
        Ok(product)
    }
}

/// A rank's part of the tree.
struct Tree<'a, T: BlasScalar> {
    queue: &'a Queue,
    ranks: &'a Communicator<'a>,
    /// The rows and the columns of R.
    count: usize,
    cols: usize,
    leaf: Node<T>,
    /// From the leaves up: each rank whose R it has taken in, the rows of its own above that, and the merge.
    merges: Vec<(usize, usize, Node<T>)>,
    /// The rank that has taken in its own R.
    parent: Option<usize>,
    /// Only the root has it.
    r: Option<MatrixBuf<T>>,
}

/// The matrices side by side, in a new one.
fn joined<T: BlasScalar>(queue: &Queue, parts: &[Matrix<'_, T>]) -> Result<MatrixBuf<T>> {
    let (rows, mut left) = (parts[0].rows(), 0);
    if let Some(other) = parts.iter().find(|part| part.rows() != rows || part.batch() != 1) {
        let (other, batch) = (other.rows(), other.batch());
        return Err(Error::InvalidSize(format!(
            "a rank needs single matrices of {rows} rows, and has {batch} of {other}"
        )));
    }
    let mut whole = MatrixBuf::zeros(queue, rows, parts.iter().map(Matrix::cols).sum())?;
    for &part in parts {
        linalg::copy(queue, part, whole.block_mut(.., left..left + part.cols())?)?;
        left += part.cols();
    }
    Ok(whole)
}

impl<'a, T: BlasScalar> Tree<'a, T> {
    fn new(
        queue: &'a Queue,
        ranks: &'a Communicator<'a>,
        routine: &str,
        parts: &[Matrix<'_, T>],
    ) -> Result<Self> {
        let (rank, widths) = (ranks.rank(), parts.iter().map(Matrix::cols).collect::<Vec<_>>());
        let leaf = joined(queue, parts).and_then(|whole| Node::new(queue, whole));
        let (leaf, r) = ranks.agree_on((routine, std::any::type_name::<T>(), widths), leaf)?;
        let heights =
            ranks.maxima((0..ranks.size()).map(|other| if other == rank { r.rows() } else { 0 }));
        let cols = r.cols();
        let height = |first: usize, span: usize| {
            heights.iter().skip(first).take(span).sum::<usize>().min(cols)
        };

        // A rank's subtree is as wide as the lowest bit of its number.
        let spans = successors(Some(1), |span| Some(2 * span))
            .take_while(|span| rank & span == 0 && rank + span < ranks.size());
        let (mut r, mut merges) = (Ok(r), Vec::new());
        for span in spans {
            let (child, own) = (rank + span, height(rank, span));
            let mut stack = r.and_then(|r: MatrixBuf<T>| {
                let mut stack = MatrixBuf::zeros(queue, own + height(child, span), cols)?;
                linalg::copy(queue, &r, stack.block_mut(..own, ..)?).map(|_| stack)
            });
            let room = stack
                .as_mut()
                .map_err(|error| error.clone())
                .and_then(|stack| stack.block_mut(own.., ..));
            let received = ranks.receive_or_fail(queue, room, child, OWN_TAG).wait();
            r = received.and(stack).and_then(|stack| Node::new(queue, stack)).map(|(node, r)| {
                merges.push((child, own, node));
                r
            });
        }
        let parent = (rank > 0).then(|| rank & (rank - 1));
        let sent = parent.map(|parent| {
            ranks
                .send_or_fail(
                    queue,
                    r.as_ref().map(Matrix::from).map_err(Clone::clone),
                    parent,
                    OWN_TAG,
                )
                .wait()
        });
        let r = ranks.agree(sent.unwrap_or(Ok(())).and(r))?;
        Ok(Self {
            queue,
            ranks,
            count: height(0, ranks.size()),
            cols,
            leaf,
            merges,
            parent,
            r: parent.is_none().then_some(r),
        })
    }

    /// Gives every rank what the root makes of R, which has these sizes.
    fn share<U: Value>(
        &self,
        [rows, cols]: [usize; 2],
        make: impl FnOnce(&MatrixBuf<T>) -> Result<MatrixBuf<U>>,
    ) -> Result<MatrixBuf<U>> {
        let made =
            self.r.as_ref().map(|r| MatrixBuf::copy_of(self.queue, &make(r)?, Layout::ColumnMajor));
        let mut shared =
            self.ranks.agree(made.unwrap_or_else(|| MatrixBuf::zeros(self.queue, rows, cols)))?;
        self.ranks.broadcast(self.queue, &mut shared, 0).wait()?;
        Ok(shared)
    }

    /// This rank's rows of Q times a square matrix, which the root makes.
    fn times(&self, make: impl FnOnce() -> Result<MatrixBuf<T>>) -> Result<MatrixBuf<T>> {
        let Self { queue, ranks, .. } = *self;
        let top = self.merges.last().map_or(&self.leaf, |(.., node)| node);
        let mut c = if self.parent.is_none() {
            make()
        } else {
            MatrixBuf::zeros(queue, top.tau.len(), self.count)
        };
        if let Some(parent) = self.parent {
            let room = c.as_mut().map(MatrixMut::from).map_err(|error| error.clone());
            c = ranks.receive_or_fail(queue, room, parent, OWN_TAG).wait().and(c);
        }
        for &(child, own, ref node) in self.merges.iter().rev() {
            c = c.and_then(|c| node.times(queue, &c));
            let lower = c.as_ref().map_err(Clone::clone).and_then(|c| c.block(own.., ..));
            c = ranks.send_or_fail(queue, lower, child, OWN_TAG).wait().and(c);
        }
        ranks.agree(c.and_then(|c| self.leaf.times(queue, &c)))
    }
}
