//! The product of block-cyclic matrices, by van de Geijn and Watts's SUMMA.
//!
//! For each panel of the depth, A's columns are broadcast along the grid's rows and B's rows down its columns, and every
//! rank adds their product to its share of C. Two panels take turns, and travel on a queue of their own, so the next
//! arrives while the device multiplies the last.

use std::ops::Range;

use super::parcel::copy_block;
use super::{BlockCyclic, Request};
use crate::linalg::{self, BlasScalar};
use crate::prelude::*;
use crate::{Error, Event, Result};

/// A panel is as many whole blocks as reach this depth, which keeps a local product near its best speed.
const DEPTH: usize = 512;

struct Panel<T: BlasScalar> {
    /// This rank's rows of some columns of A, and its columns of as many rows of B.
    factors: [MatrixBuf<T>; 2],
    /// The last product that has read them.
    product: Option<Event>,
}

/// `C = alpha * A * B + beta * C`, for matrices of one grid and one block size. All its ranks must call it.
///
/// It returns once the product is complete. Beside its shares, a rank holds two panels of each factor.
pub fn gemm<T: BlasScalar>(
    queue: &Queue,
    alpha: T,
    a: &BlockCyclic<'_, T>,
    b: &BlockCyclic<'_, T>,
    beta: T,
    c: &mut BlockCyclic<'_, T>,
) -> Result<()> {
    let (ranks, k) = (c.grid.all, a.cols());
    let depth = DEPTH.next_multiple_of(a.block()).min(k).max(1);
    let panel = || -> Result<_> {
        let factors = [
            MatrixBuf::zeros(queue, a.local().rows(), depth)?,
            MatrixBuf::zeros(queue, depth, b.local().cols())?,
        ];
        Ok(Panel { factors, product: None })
    };
    let prepared = check(queue, a, b, c)
        .and_then(|()| Ok((queue.device().create_queue(Order::InOrder)?, [panel()?, panel()?])));
    let (transfers, mut panels) =
        ranks.agree_on(("gemm", [c.rows(), c.cols(), k, c.block()]), prepared)?;

    // A rank that has failed goes on with its broadcasts, so that the others reach the end.
    let mut outcome = Ok(());
    for (turn, start) in (0..k.max(1)).step_by(depth).enumerate() {
        let (panel, run) = (&mut panels[turn % 2], start..k.min(start + depth));
        outcome = outcome.and(panel.wait()).and(panel.fetch(&transfers, [a, b], run.clone()));
        outcome = outcome.and_then(|()| {
            panel.multiply(
                queue,
                [alpha, if turn == 0 { beta } else { T::ONE }],
                run.len(),
                c.local_mut(),
            )
        });
    }
    ranks.agree(panels.iter_mut().map(Panel::wait).fold(outcome, Result::and))
}

fn check<T: BlasScalar>(
    queue: &Queue,
    a: &BlockCyclic<'_, T>,
    b: &BlockCyclic<'_, T>,
    c: &BlockCyclic<'_, T>,
) -> Result<()> {
    if [a, b].iter().any(|it| !std::ptr::eq(it.grid, c.grid) || it.block() != c.block()) {
        return Err(Error::InvalidArgument(
            "A, B and C must have one grid and one block size".into(),
        ));
    }
    if [a.rows(), a.cols(), b.cols()] != [c.rows(), b.rows(), c.cols()] {
        let [a, b, c] = [a, b, c].map(|it| format!("{} x {}", it.rows(), it.cols()));
        return Err(Error::InvalidSize(format!("A is {a}, B is {b} and C is {c}")));
    }
    [a, b, c].iter().try_for_each(|it| queue.check_owns(it.local().storage().region()))
}

impl<T: BlasScalar> Panel<T> {
    fn wait(&mut self) -> Result<()> {
        self.product.take().map_or(Ok(()), |product| product.wait())
    }

    fn fetch(
        &mut self,
        queue: &Queue,
        [a, b]: [&BlockCyclic<'_, T>; 2],
        run: Range<usize>,
    ) -> Result<()> {
        let (block, [down, along]) = (a.block(), &a.grid.lines);
        let mut rests = self.factors.each_mut().map(MatrixBuf::as_matrix_mut);
        let (mut requests, mut outcome) = (Vec::new(), Ok(()));
        for start in run.clone().step_by(block) {
            let (len, number, [columns, rows]) = (block.min(run.end - start), start / block, rests);
            let ((columns, later_columns), (rows, later_rows)) =
                (columns.split_at_col(len)?, rows.split_at_row(len)?);
            rests = [later_columns, later_rows];

            let local = |owners: usize| number / owners * block..number / owners * block + len;
            let owned =
                [a.local().block(.., local(along.size())), b.local().block(local(down.size()), ..)];
            for ((line, mut part), owned) in [(along, columns), (down, rows)].into_iter().zip(owned)
            {
                let root = number % line.size();
                if line.rank() == root {
                    outcome = outcome.and(
                        owned.and_then(|owned| copy_block(queue, owned, part.reborrow())).map(drop),
                    );
                }
                requests.extend((line.size() > 1).then(|| line.broadcast(queue, part, root)));
            }
        }
        requests.into_iter().map(Request::wait).fold(outcome, Result::and)
    }

    fn multiply(
        &mut self,
        queue: &Queue,
        [alpha, beta]: [T; 2],
        depth: usize,
        c: MatrixMut<'_, T>,
    ) -> Result<()> {
        let [a, b] = &self.factors;
        let product =
            linalg::gemm(queue, alpha, a.block(.., ..depth)?, b.block(..depth, ..)?, beta, c)?;
        // Asking starts it, and keeps the next product out of the wait for it.
        self.product.insert(product).is_complete().map(drop)
    }
}
