//! Triangular solves by substitution. The triangle is halved until one launch can take it, so nearly all the
//! work is GEMM's. No block is inverted, which would lose accuracy where it is ill-conditioned.

mod substitute;

use substitute::{Shape, substitute};

use super::checks::{check_square, check_system};
use super::elementwise::set_diagonal_matrix;
use super::gemm::update;
use super::{BlasScalar, Side};
use crate::collective::room_for_updates;
use crate::prelude::*;
use crate::{Event, Requirement, Result, Triangle, Workspace};

/// What a triangular matrix has on its diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Diagonal {
    /// What is stored there.
    NonUnit,
    /// Ones. What is stored there is not read.
    Unit,
}

/// A triangle of a square matrix or batch.
#[derive(Clone, Copy)]
pub(super) struct Triangular<'a, T: BlasScalar> {
    matrix: Matrix<'a, T>,
    triangle: Triangle,
    diagonal: Diagonal,
    /// Whether the diagonal holds the reciprocals of its entries, which may be zero.
    is_inverted: bool,
}

impl<'a, T: BlasScalar> Triangular<'a, T> {
    pub fn new(matrix: Matrix<'a, T>, triangle: Triangle, diagonal: Diagonal) -> Self {
        Self { matrix, triangle, diagonal, is_inverted: false }
    }

    pub fn with_inverted_diagonal(matrix: Matrix<'a, T>, triangle: Triangle) -> Self {
        Self { is_inverted: true, ..Self::new(matrix, triangle, Diagonal::NonUnit) }
    }

    pub fn t(self) -> Self {
        Self { matrix: self.matrix.t(), triangle: self.triangle.transposed(), ..self }
    }

    pub fn adjoint(self) -> Self {
        Self { matrix: self.matrix.conj(), ..self }.t()
    }
}

/// Solves the triangles of one routine, all by the same kernel.
#[derive(Clone, Copy)]
pub(super) struct Solver(Shape);

impl Solver {
    /// For triangles of up to this order.
    pub fn new<T: BlasScalar>(device: &Device, order: usize) -> Result<Self> {
        Shape::for_order::<T>(device, order).map(Self)
    }

    /// The workspace for a triangle of this order, with so many right-hand sides.
    pub fn requirement<T: BlasScalar>(
        device: &Device,
        [order, others, batch]: [usize; 3],
    ) -> Requirement {
        room_for_updates::<T>(device.info(), [order, others, order], batch)
    }

    /// Replaces B by X, where `A X = B`.
    pub fn solve<T: BlasScalar>(
        self,
        queue: &Queue,
        a: Triangular<'_, T>,
        b: MatrixMut<'_, T>,
        workspace: &mut Workspace<'_>,
    ) -> Result<()> {
        self.solve_scaled(queue, a, T::ONE, b, workspace)
    }

    /// The same with `alpha B`.
    fn solve_scaled<T: BlasScalar>(
        self,
        queue: &Queue,
        a: Triangular<'_, T>,
        alpha: T,
        b: MatrixMut<'_, T>,
        workspace: &mut Workspace<'_>,
    ) -> Result<()> {
        let (order, leaf) = (b.rows(), self.0.order());
        if b.is_empty() {
            return Ok(());
        }
        if order <= leaf {
            return substitute(queue, self.0, a, alpha, b);
        }
        // Whole leaves before the cut keep every block as aligned as the matrix is.
        let cut = order.div_ceil(2).next_multiple_of(leaf);
        let (top, bottom) = b.split_at_row(cut)?;
        let [(first, mut solved), (second, mut rest)] = match a.triangle {
            Triangle::Lower => [(0..cut, top), (cut..order, bottom)],
            Triangle::Upper => [(cut..order, bottom), (0..cut, top)],
        };
        let [before, after] = [&first, &second].map(|range| {
            a.matrix.block(range.clone(), range.clone()).map(|matrix| Triangular { matrix, ..a })
        });
        self.solve_scaled(queue, before?, alpha, solved.reborrow(), workspace)?;
        let factors = [a.matrix.block(second, first)?, solved.as_matrix()];
        update(queue, [-T::ONE, alpha], factors, (rest.reborrow(), None), workspace)?;
        self.solve(queue, after?, rest, workspace)
    }
}

/// Replaces B by the X of `A X = alpha B` or, on the right, of `X A = alpha B`.
///
/// Only `triangle` of A is read, as A is passed: the lower triangle of `l` is the upper one of `l.t()`. One A
/// may serve a whole batch. A zero on the diagonal gives infinities or NaN.
///
/// ```
/// use compat::linalg::{Diagonal, Side, trsm};
/// use compat::{MatrixBuf, Triangle};
///
/// let queue = compat::get_default_queue()?;
/// let l = MatrixBuf::from_rows(&queue, &[[2.0f32, 0.0], [1.0, 4.0]])?;
/// let mut b = MatrixBuf::column(&queue, &[2.0, 9.0])?;
/// trsm(&queue, Side::Left, Triangle::Lower, Diagonal::NonUnit, 1.0, &l, &mut b)?;
/// assert_eq!(b.to_vec()?, [1.0, 2.0]);
/// # Ok::<(), compat::Error>(())
/// ```
pub fn trsm<'a, 'b, T: BlasScalar>(
    queue: &Queue,
    side: Side,
    triangle: Triangle,
    diagonal: Diagonal,
    alpha: T,
    a: impl Into<Matrix<'a, T>>,
    b: impl Into<MatrixMut<'b, T>>,
) -> Result<Event> {
    let (device, a, b) = (queue.device(), Triangular::new(a.into(), triangle, diagonal), b.into());
    check_square(device, a.matrix, "A")?;
    check_system(device, side, a.matrix, b.as_matrix())?;
    if alpha == T::default() {
        return set_diagonal_matrix(queue, alpha, b);
    }
    let (a, mut b) = if side == Side::Left { (a, b) } else { (a.t(), b.t()) };
    let solver = Solver::new::<T>(device, b.rows())?;
    let needs = Solver::requirement::<T>(device, [b.rows(), b.cols(), b.batch()]);
    let call = (a.matrix.outline(), a.triangle, b.as_matrix().outline());
    queue.rehearsed_routine(call, &needs, |queue, mut workspace| {
        solver.solve_scaled(queue, a, alpha, b.reborrow(), &mut workspace)
    })
}

/// The workspace of [`trsm`], [`potrs`](super::potrs) and [`getrs`](super::getrs) for these right-hand sides.
pub fn trsm_workspace_bytes<'a, T: BlasScalar>(
    device: &Device,
    side: Side,
    b: impl Into<Matrix<'a, T>>,
) -> usize {
    let b = if side == Side::Left { b.into() } else { b.into().t() };
    Solver::requirement::<T>(device, [b.rows(), b.cols(), b.batch()]).bytes()
}
