//! The unitary matrix of a factorisation: forming and applying it, as LAPACK's ORGQR, ORMQR, ORGBR and ORMBR.

use super::BlockReflector;
use crate::linalg::blocking::{Blocking, blocks};
use crate::linalg::checks::{check_device, check_len};
use crate::linalg::elementwise::set_diagonal_matrix;
use crate::linalg::{BidiagonalOptions, BlasScalar, Side};
use crate::{
    DeviceInfo, Error, Event, IntoView, Layout, Matrix, MatrixMut, Queue, Requirement, Result,
    View, Workspace,
};

/// The fewest reflectors in a block, unless the options or the matrix have fewer.
const MIN_BLOCK: usize = 64;

/// A unitary matrix or its adjoint, as the reflectors that [`geqrf`](crate::linalg::geqrf) or
/// [`gebrd`](crate::linalg::gebrd) leaves.
#[derive(Clone, Copy, Debug)]
pub struct Unitary<'a, T: BlasScalar> {
    /// Reflector `i` has its leading 1 in row `i + shift` of column `i`.
    vectors: Matrix<'a, T>,
    shift: usize,
    tau: View<'a, T>,
    conjugate_tau: bool,
    adjoint: bool,
}

impl<'a, T: BlasScalar> Unitary<'a, T> {
    /// The Q of `A = Q R`, of order `m`, from the factored `m` x `n` matrix or batch.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSize`] if `tau` is too short.
    pub fn of_qr(factored: impl Into<Matrix<'a, T>>, tau: impl IntoView<'a, T>) -> Result<Self> {
        Self::new(factored.into(), false, "tau", tau.into_view())
    }

    /// The Q of `A = Q B P^H`, of order `m`, from the reduced `m` x `n` matrix or batch.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSize`] if `tauq` is too short.
    pub fn q(reduced: Matrix<'a, T>, tauq: impl IntoView<'a, T>) -> Result<Self> {
        Self::new(reduced, reduced.rows() < reduced.cols(), "tauq", tauq.into_view())
    }

    /// P, of order `n`, from the reduced `m` x `n` matrix or batch.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSize`] if `taup` is too short.
    pub fn p(reduced: Matrix<'a, T>, taup: impl IntoView<'a, T>) -> Result<Self> {
        Self::new(reduced.adjoint(), reduced.rows() >= reduced.cols(), "taup", taup.into_view())
    }

    /// The Q of `A = Q T Q^H`, from the reduced matrix or batch.
    pub(in crate::linalg) fn of_tridiagonal(
        reduced: Matrix<'a, T>,
        tau: View<'a, T>,
    ) -> Result<Self> {
        Self::new(reduced, true, "tau", tau)
    }

    fn new(vectors: Matrix<'a, T>, shifted: bool, name: &str, tau: View<'a, T>) -> Result<Self> {
        check_len(name, tau.len(), vectors.rows().min(vectors.cols()), vectors.batch())?;
        Ok(Self { vectors, shift: shifted.into(), tau, conjugate_tau: false, adjoint: false })
    }

    /// The number of its rows, and of its columns.
    pub fn order(&self) -> usize {
        self.vectors.rows()
    }

    /// The conjugate transpose, which is the inverse.
    #[must_use]
    pub fn adjoint(self) -> Self {
        Self { adjoint: !self.adjoint, ..self }
    }

    pub(in crate::linalg) fn conj(self) -> Self {
        Self { vectors: self.vectors.conj(), conjugate_tau: !self.conjugate_tau, ..self }
    }

    fn reflectors(&self) -> usize {
        self.vectors.cols().min(self.order().saturating_sub(self.shift))
    }

    pub(in crate::linalg) fn block_size(&self, options: &BidiagonalOptions) -> Result<usize> {
        let blocking = Blocking::of::<T>(self.tau.device().info());
        let usual = blocking.outer_for(self.reflectors(), MIN_BLOCK);
        Ok(options.block_size_or(usual)?.min(blocking.outer.max(usual)).min(self.reflectors()))
    }

    /// What [`Self::multiply`] takes, for blocks of `nb` and a matrix of `others` columns.
    pub(in crate::linalg) fn requirement(&self, nb: usize, others: usize) -> Requirement {
        requirement::<T>(self.tau.device().info(), [self.order(), nb, others], self.vectors.batch())
    }

    /// Multiplies `c` from the left, in blocks of `nb`. It saves work if it is told that `c` is an identity.
    pub(in crate::linalg) fn multiply(
        &self,
        queue: &Queue,
        nb: usize,
        (mut c, is_identity): (MatrixMut<'_, T>, bool),
        mut workspace: Workspace<'_>,
    ) -> Result<()> {
        if c.is_empty() || nb == 0 {
            return Ok(());
        }
        let Self { vectors, shift, tau, conjugate_tau, adjoint } = *self;
        let steps = vectors.rows().min(vectors.cols());
        let tau =
            Matrix::strided(tau, steps, 1, Layout::ColumnMajor, steps, vectors.batch(), steps)?;
        let tau = if conjugate_tau { tau.conj() } else { tau };
        let mut room = BlockReflector::new(
            queue.device(),
            [self.order(), nb, c.cols()],
            c.batch(),
            &mut workspace,
        )?;
        let mut runs: Vec<_> = blocks(self.reflectors(), nb).collect();
        if !adjoint {
            runs.reverse();
        }
        for run in runs {
            let top = run.start + shift;
            // Going backwards, the columns before `top` are still zero from that row down.
            let left = if is_identity && !adjoint { top.min(c.cols()) } else { 0 };
            let rest = c.reborrow().block(top.., left..)?;
            if !rest.is_empty() {
                let mut block = room.part([0, run.len(), rest.rows()])?;
                block.unpack(queue, vectors.block(top.., run.clone())?)?;
                block.couple(queue, tau.block(run, ..)?, &mut workspace)?;
                block.apply(queue, adjoint, rest, &mut workspace)?;
            }
        }
        Ok(())
    }
}

fn requirement<T: BlasScalar>(info: &DeviceInfo, sizes: [usize; 3], batch: usize) -> Requirement {
    match sizes.contains(&0) || batch == 0 {
        true => Requirement::default(),
        false => BlockReflector::<T>::requirement(info, sizes, batch),
    }
}

/// A routine's plan for applying reflectors that it has yet to make.
pub(in crate::linalg) struct Reflecting {
    nb: usize,
    pub needs: Requirement,
}

impl Reflecting {
    /// For a unitary matrix of this order and at most so many reflectors, and a matrix of `others` columns.
    pub fn new<T: BlasScalar>(
        info: &DeviceInfo,
        [order, reflectors, others]: [usize; 3],
        batch: usize,
    ) -> Self {
        let nb = Blocking::of::<T>(info).outer_for(reflectors, MIN_BLOCK).min(reflectors);
        Self { nb, needs: requirement::<T>(info, [order, nb, others], batch) }
    }

    /// Multiplies `c` from the left. One unitary matrix may serve a whole batch.
    pub fn apply<T: BlasScalar>(
        &self,
        queue: &Queue,
        unitary: Unitary<'_, T>,
        c: MatrixMut<'_, T>,
        workspace: Workspace<'_>,
    ) -> Result<()> {
        unitary.multiply(queue, self.nb, (c, false), workspace)
    }
}

/// [`apply_unitary`] with the default options, under LAPACK's name. It is UNMQR too.
pub fn ormqr<'a, T: BlasScalar>(
    queue: &Queue,
    side: Side,
    q: Unitary<'_, T>,
    c: impl Into<MatrixMut<'a, T>>,
) -> Result<Event> {
    apply_unitary(queue, side, q, c.into(), &BidiagonalOptions::default())
}

/// [`form_unitary`] with the default options, under LAPACK's name. It is UNGQR too.
pub fn orgqr<'a, T: BlasScalar>(
    queue: &Queue,
    q: Unitary<'_, T>,
    out: impl Into<MatrixMut<'a, T>>,
) -> Result<Event> {
    form_unitary(queue, q, out.into(), &BidiagonalOptions::default())
}

/// Replaces `c` by `U c` or `c U`, member by member.
///
/// # Errors
///
/// Before any work: [`Error::InvalidSize`] if the shapes or the batches do not match,
/// [`Error::WrongDevice`], and [`Error::OutOfMemory`] for the workspace.
pub fn apply_unitary<T: BlasScalar>(
    queue: &Queue,
    side: Side,
    unitary: Unitary<'_, T>,
    c: MatrixMut<'_, T>,
    options: &BidiagonalOptions,
) -> Result<Event> {
    check_and_multiply(queue, side, unitary, c, false, options)
}

/// Writes the leading columns or the leading rows of `unitary` to `out`: as many as it has.
///
/// ```
/// use compat::linalg::{Bidiagonal, BidiagonalOptions, Unitary, form_unitary, gebrd};
/// use compat::{Layout, MatrixMut};
///
/// let (queue, options) = (compat::get_default_queue()?, BidiagonalOptions::default());
/// let (mut data, mut q) = (queue.upload(&[3.0f32, 4.0])?, queue.zeros(2)?);
/// let mut a = MatrixMut::new(&mut data, 2, 1, Layout::ColumnMajor)?;
/// let mut b = Bidiagonal::new(&queue, 2, 1)?;
/// gebrd(&queue, a.reborrow(), b.as_mut(), &options)?;
///
/// let first_column = MatrixMut::new(&mut q, 2, 1, Layout::ColumnMajor)?;
/// form_unitary(&queue, Unitary::q(a.as_matrix(), &b.tauq)?, first_column, &options)?;
/// compat::testing::assert_close(&q.to_vec()?, &[-0.6, -0.8], 1e-6);
/// # Ok::<(), compat::Error>(())
/// ```
///
/// # Errors
///
/// As for [`apply_unitary`]. One side of `out` must be the order, and the other no longer.
pub fn form_unitary<T: BlasScalar>(
    queue: &Queue,
    unitary: Unitary<'_, T>,
    out: MatrixMut<'_, T>,
    options: &BidiagonalOptions,
) -> Result<Event> {
    let is_left = out.rows() > out.cols() || (out.rows() == out.cols() && !unitary.adjoint);
    check_and_multiply(
        queue,
        if is_left { Side::Left } else { Side::Right },
        unitary,
        out,
        true,
        options,
    )
}

/// The workspace of [`apply_unitary`] and [`form_unitary`], for a matrix whose other side is `others`
/// long.
///
/// # Errors
///
/// [`Error::InvalidSize`] if the block size is 0.
pub fn unitary_workspace_bytes<T: BlasScalar>(
    unitary: Unitary<'_, T>,
    others: usize,
    options: &BidiagonalOptions,
) -> Result<usize> {
    Ok(unitary.requirement(unitary.block_size(options)?, others).bytes())
}

fn check_and_multiply<T: BlasScalar>(
    queue: &Queue,
    side: Side,
    unitary: Unitary<'_, T>,
    c: MatrixMut<'_, T>,
    from_identity: bool,
    options: &BidiagonalOptions,
) -> Result<Event> {
    let (order, batch, shape) = (unitary.order(), unitary.vectors.batch(), [c.rows(), c.cols()]);
    // `C U` is the transpose of `U^T C^T`.
    let (unitary, mut c) =
        if side == Side::Left { (unitary, c) } else { (unitary.adjoint().conj(), c.t()) };
    if (c.rows(), c.batch()) != (order, batch) {
        return Err(Error::InvalidSize(format!(
            "a unitary matrix of order {order} (batch {batch}) does not match a {} x {} matrix (batch {}) on its {}",
            shape[0],
            shape[1],
            c.batch(),
            if side == Side::Left { "left" } else { "right" }
        )));
    }
    check_device(queue.device(), unitary.vectors.storage().device(), "the reduced matrix")?;
    check_device(queue.device(), unitary.tau.device(), "tau")?;
    check_device(queue.device(), c.as_matrix().storage().device(), "the matrix")?;
    let nb = unitary.block_size(options)?;

    let call = (
        unitary.vectors.outline(),
        unitary.shift,
        unitary.adjoint,
        c.as_matrix().outline(),
        from_identity,
        nb,
    );
    queue.rehearsed_routine(call, &unitary.requirement(nb, c.cols()), |queue, workspace| {
        if from_identity {
            set_diagonal_matrix(queue, T::ONE, c.reborrow())?;
        }
        unitary.multiply(queue, nb, (c.reborrow(), from_identity), workspace)
    })
}
