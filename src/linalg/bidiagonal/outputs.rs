//! The four vectors that describe a reduction.

use std::fmt;

use crate::kernel::footprint::any_buffer;
use crate::kernel::*;
use crate::linalg::BlasScalar;
use crate::linalg::checks::{check_device, check_len};
use crate::{Buffer, Device, IntoViewMut, Queue, Result, ViewMut};

/// Buffers for the vectors that [`gebrd`](super::gebrd) writes. In a batch, the members' vectors
/// follow each other with no gaps.
#[derive(Debug)]
#[non_exhaustive]
pub struct Bidiagonal<T: BlasScalar> {
    /// The diagonal of B: `min(m, n)` elements.
    pub d: Buffer<T::Real>,
    /// The off-diagonal of B, one element shorter: above the diagonal if `m >= n`, else below it.
    pub e: Buffer<T::Real>,
    /// The scalar factors of Q's reflectors: `min(m, n)` elements.
    pub tauq: Buffer<T>,
    /// The scalar factors of P's reflectors: `min(m, n)` elements.
    pub taup: Buffer<T>,
}

impl<T: BlasScalar> Bidiagonal<T> {
    /// Zeroed vectors for one `m` x `n` matrix.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory) if they do not fit.
    pub fn new(queue: &Queue, m: usize, n: usize) -> Result<Self> {
        Self::batched(queue, m, n, 1)
    }

    /// Zeroed vectors for `batch` matrices of `m` x `n`.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory) if they do not fit.
    pub fn batched(queue: &Queue, m: usize, n: usize, batch: usize) -> Result<Self> {
        let len = m.min(n).saturating_mul(batch);
        Ok(Self {
            d: queue.zeros(len)?,
            e: queue.zeros(len.saturating_sub(batch))?,
            tauq: queue.zeros(len)?,
            taup: queue.zeros(len)?,
        })
    }

    /// The vectors, as a routine takes them.
    pub fn as_mut(&mut self) -> BidiagonalMut<'_, T> {
        BidiagonalMut::new(&mut self.d, &mut self.e, &mut self.tauq, &mut self.taup)
    }
}

/// The vectors of a [`Bidiagonal`], borrowed from any buffers, managed memory or views.
pub struct BidiagonalMut<'a, T: BlasScalar> {
    d: ViewMut<'a, T::Real>,
    e: ViewMut<'a, T::Real>,
    tauq: ViewMut<'a, T>,
    taup: ViewMut<'a, T>,
}

impl<'a, T: BlasScalar> BidiagonalMut<'a, T> {
    /// Gathers the vectors. The routine checks their lengths, and leaves any excess alone.
    pub fn new(
        d: impl IntoViewMut<'a, T::Real>,
        e: impl IntoViewMut<'a, T::Real>,
        tauq: impl IntoViewMut<'a, T>,
        taup: impl IntoViewMut<'a, T>,
    ) -> Self {
        Self {
            d: d.into_view_mut(),
            e: e.into_view_mut(),
            tauq: tauq.into_view_mut(),
            taup: taup.into_view_mut(),
        }
    }

    /// Checks that the vectors are on `device` and hold `steps` steps of each of `batch` matrices.
    pub(super) fn checked(
        self,
        device: &Device,
        [m, n, batch]: [usize; 3],
        steps: usize,
    ) -> Result<Outputs<'a, T>> {
        let Self { d, e, tauq, taup } = self;
        let diagonal = m.min(n);
        for (name, owner, len, each) in [
            ("d", d.device(), d.len(), steps),
            ("e", e.device(), e.len(), steps.min(diagonal.saturating_sub(1))),
            ("tauq", tauq.device(), tauq.len(), steps),
            ("taup", taup.device(), taup.len(), steps),
        ] {
            check_device(device, owner, name)?;
            check_len(name, len, each, batch)?;
        }
        let (d_tau, e_tau) = if m >= n { (tauq, taup) } else { (taup, tauq) };
        Ok(Outputs { d, e, d_tau, e_tau, diagonal })
    }
}

impl<T: BlasScalar> fmt::Debug for BidiagonalMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { d, e, tauq, taup } = self;
        f.debug_tuple("BidiagonalMut").field(d).field(e).field(tauq).field(taup).finish()
    }
}

/// The vectors in the order of the half-steps: even ones give an entry of `d`, and odd ones of `e`.
#[derive(Argument)]
pub(super) struct Outputs<'a, T: BlasScalar> {
    pub d: ViewMut<'a, T::Real>,
    pub e: ViewMut<'a, T::Real>,
    d_tau: ViewMut<'a, T>,
    e_tau: ViewMut<'a, T>,
    /// `min(m, n)`.
    diagonal: usize,
}

/// The vectors for code that is only measured.
pub(super) fn any_outputs<'a, T: BlasScalar>() -> Traced<Outputs<'a, T>> {
    Traced::<Outputs<'a, T>> {
        d: any_buffer(),
        e: any_buffer(),
        d_tau: any_buffer(),
        e_tau: any_buffer(),
        diagonal: 0usize.trace(false),
    }
}

/// Stores the outcome of a half-step, and says whether it is the last of the whole reduction.
#[device]
pub(super) fn record<T: BlasScalar>(
    out: &mut Traced<Outputs<'_, T>>,
    member: Val<usize>,
    half: Val<usize>,
    beta: Val<T::Real>,
    tau: Val<T>,
) -> Val<bool> {
    let at = member * out.diagonal + half / 2;
    let is_last = half / 2 + 1 == out.diagonal;
    let gives_d = half % 2 == 0;
    out.d.store_if(at, beta, gives_d);
    out.d_tau.store_if(at, tau, gives_d);
    out.e.store_if(at - member, beta, !gives_d);
    out.e_tau.store_if(at, select::<T>(gives_d, Val::zero(), tau), !gives_d | is_last);
    is_last
}

/// Has a launch multiply what `steps` steps have stored of one member's `d` and `e`.
#[device]
pub(super) fn scale_entries<T: BlasScalar>(
    out: &mut Traced<Outputs<'_, T>>,
    member: Val<usize>,
    steps: Val<usize>,
    by: Val<T::Real>,
) {
    for step in (global_id()..steps).step_by(global_size()) {
        let at = member * out.diagonal + step;
        out.d[at] *= by;
        if step + 1 < out.diagonal {
            out.e[at - member] *= by;
        }
    }
}
