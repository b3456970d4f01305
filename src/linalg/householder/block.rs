//! A block of reflectors, `I - V T V^H`, applied by two GEMMs and a triangular solve.
//!
//! T is never formed. Its inverse is the upper triangle of `V^H V`, with `1 / tau` on the diagonal (Joffrain and
//! others, "Accumulating Householder transformations, revisited", 2006).

use crate::collective::room_for_updates;
use crate::linalg::BlasScalar;
use crate::linalg::elementwise::{copy, each_entry, serving};
use crate::linalg::gemm::{subtract_product, update};
use crate::linalg::scratch::Scratch;
use crate::linalg::triangular::{Solver, Triangular};
use crate::prelude::*;
use crate::{DeviceInfo, Requirement, Result, Triangle, Workspace};

/// Room for a block of reflectors, and for applying it. Any run of them on the diagonal is a block too.
pub(in crate::linalg) struct BlockReflector<'a, T: BlasScalar> {
    /// V, with its ones and zeros written out.
    pub vectors: MatrixMut<'a, T>,
    /// The inverse of T, but with the taus themselves on the diagonal.
    pub couplings: MatrixMut<'a, T>,
    /// `V^H C`, and then T times that.
    weights: MatrixMut<'a, T>,
    solver: Solver,
}

impl<'a, T: BlasScalar> BlockReflector<'a, T> {
    /// For `count` reflectors of `rows` entries, and a matrix of `cols` columns. The room for its products is last.
    pub fn requirement(
        info: &DeviceInfo,
        [rows, count, cols]: [usize; 3],
        batch: usize,
    ) -> Requirement {
        let matrix = |rows, cols| Scratch::new(rows, cols, batch).requirement::<T>();
        let products = room_for_updates::<T>(info, [count, cols.max(count), rows], batch);
        matrix(rows, count).and(matrix(count, count)).and(matrix(count, cols)).and(products)
    }

    /// None of the sizes is zero.
    pub fn new(
        device: &Device,
        [rows, count, cols]: [usize; 3],
        batch: usize,
        workspace: &mut Workspace<'a>,
    ) -> Result<Self> {
        // SAFETY: the vectors and the couplings are set before they are applied, and `apply` writes the weights.
        let mut matrix = |rows, cols| unsafe { Scratch::new(rows, cols, batch).take(workspace) };
        let (vectors, couplings, weights) =
            (matrix(rows, count)?, matrix(count, count)?, matrix(count, cols)?);
        Ok(Self { vectors, couplings, weights, solver: Solver::new::<T>(device, count)? })
    }

    /// The `count` reflectors from `first` on, down to row `end`.
    pub fn part(&mut self, [first, count, end]: [usize; 3]) -> Result<BlockReflector<'_, T>> {
        let run = first..first + count;
        Ok(BlockReflector {
            vectors: self.vectors.reborrow().block(first..end, run.clone())?,
            couplings: self.couplings.reborrow().block(run.clone(), run)?,
            weights: self.weights.reborrow().block(..count, ..)?,
            solver: self.solver,
        })
    }

    /// Sets the vectors from LAPACK's storage.
    pub fn unpack(&mut self, queue: &Queue, stored: Matrix<'_, T>) -> Result<()> {
        unpack_vectors(queue, each_entry(self.vectors.as_matrix()), &stored, &mut self.vectors)
            .map(drop)
    }

    /// Sets the couplings from the vectors. `tau` is a batch of columns.
    pub fn couple(
        &mut self,
        queue: &Queue,
        tau: Matrix<'_, T>,
        workspace: &mut Workspace<'_>,
    ) -> Result<()> {
        let (v, couplings) = (self.vectors.as_matrix(), (self.couplings.reborrow(), None));
        update(queue, [T::ONE, T::default()], [v.adjoint(), v], couplings, workspace)?;
        copy(queue, tau, self.couplings.reborrow().diagonal()).map(drop)
    }

    /// Multiplies `c` from the left by the block, or by its adjoint.
    pub fn apply(
        &mut self,
        queue: &Queue,
        adjoint: bool,
        c: MatrixMut<'_, T>,
        workspace: &mut Workspace<'_>,
    ) -> Result<()> {
        let (v, mut w) = (self.vectors.as_matrix(), self.weights.reborrow().block(.., ..c.cols())?);
        let inverse =
            Triangular::with_inverted_diagonal(self.couplings.as_matrix(), Triangle::Upper);
        update(
            queue,
            [T::ONE, T::default()],
            [v.adjoint(), c.as_matrix()],
            (w.reborrow(), None),
            workspace,
        )?;
        self.solver.solve(
            queue,
            if adjoint { inverse.adjoint() } else { inverse },
            w.reborrow(),
            workspace,
        )?;
        subtract_product(queue, [v, w.as_matrix()], c, workspace)
    }
}

/// Writes out the ones and the zeros that LAPACK's storage implies.
#[kernel]
fn unpack_vectors<T: Field>(stored: &GlobalMatrix<T>, v: &mut GlobalMatrix<T>) {
    let [row, col, member] = global_ids();
    let mut v = v.member(member);
    if row < v.rows() && col < v.cols() {
        let below = serving(stored, member).load_or_zero(row, col, row > col);
        v[(row, col)] = select(row == col, T::lit(1.0), below);
    }
}
