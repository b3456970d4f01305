//! The memory that MPI sees of a message. It is always the library's own, so no mistake of a caller's can race with MPI.

use std::future::poll_fn;
use std::task::Poll;

use super::wire::Bytes;
use crate::prelude::*;
use crate::{Event, Pinned, Result, Rows, linalg};

/// A message's elements, with no gaps.
pub(super) struct Parcel<T: Value> {
    /// Absent if MPI is given the device's memory.
    pinned: Option<Pinned<T>>,
    /// Present then, and for a matrix that has gaps.
    packed: Option<Buffer<T>>,
    len: usize,
    pub bytes: Bytes,
    /// After this, MPI may use the bytes.
    ready: Event,
}

pub(super) fn len_of<T: Element>(matrix: Matrix<'_, T>) -> usize {
    matrix.rows().saturating_mul(matrix.cols()).saturating_mul(matrix.batch())
}

fn is_packed<T: Element>(matrix: Matrix<'_, T>) -> bool {
    is_in_columns(matrix) && matrix.storage().len() == len_of(matrix)
}

/// Whether a pitched copy can take it.
fn is_in_columns<T: Element>(matrix: Matrix<'_, T>) -> bool {
    matrix.layout() == Layout::ColumnMajor && matrix.batch() == 1 && !matrix.is_conjugated()
}

/// [`linalg::copy`], with no kernel where it needs none.
pub(super) fn copy_block<T: Value>(
    queue: &Queue,
    from: Matrix<'_, T>,
    mut to: MatrixMut<'_, T>,
) -> Result<Event> {
    if !is_in_columns(from) || !is_in_columns(to.as_matrix()) || to.is_empty() {
        return linalg::copy(queue, from, to);
    }
    let rows = Rows::new(to.cols(), to.rows()).source_pitch(from.ld()).destination_pitch(to.ld());
    queue.copy_2d(&from.storage(), &mut to.storage_mut(), rows)
}

fn shaped_as<'a, T: Element>(
    packed: &'a mut Buffer<T>,
    like: Matrix<'_, T>,
) -> Result<MatrixMut<'a, T>> {
    let (rows, cols) = (like.rows(), like.cols());
    MatrixMut::strided(
        packed,
        rows,
        cols,
        Layout::ColumnMajor,
        rows.max(1),
        like.batch(),
        rows * cols,
    )
}

impl<T: Value> Parcel<T> {
    /// All the memory for a message to or from this matrix. It is the device's if MPI `can_reach` that.
    pub fn for_matrix(queue: &Queue, matrix: Matrix<'_, T>, can_reach: bool) -> Result<Self> {
        queue.check_owns(matrix.storage().region())?;
        let len = len_of(matrix);
        // SAFETY: MPI or a copy writes every element before any is read.
        let mut packed = (can_reach || !is_packed(matrix))
            .then(|| unsafe { queue.uninit::<T>(len) })
            .transpose()?;
        // It is ordered after the earlier users of that memory.
        let ready = queue.sequence(|queue| {
            packed.iter_mut().try_for_each(|it| queue.zero(&mut it.view_mut(..0)?).map(drop))
        })?;
        let direct = packed
            .as_ref()
            .filter(|_| can_reach)
            .and_then(|it| it.as_view().region().unified_pointer());
        let (pinned, start) = match direct {
            Some(start) => (None, start),
            None => {
                // SAFETY: as above.
                unsafe { queue.lend_pinned(len) }.map(|(pinned, start)| (Some(pinned), start))?
            }
        };
        Ok(Self { pinned, packed, len, bytes: Bytes { start, len: len * size_of::<T>() }, ready })
    }

    /// Starts to copy the matrix into one, as it is after the work enqueued so far.
    pub fn of(queue: &Queue, from: Matrix<'_, T>, can_reach: bool) -> Result<Self> {
        let mut parcel = Self::for_matrix(queue, from, can_reach)?;
        if let Some(packed) = &mut parcel.packed {
            parcel.ready = copy_block(queue, from, shaped_as(packed, from)?)?;
        }
        if let Some(pinned) = &mut parcel.pinned {
            parcel.ready = queue.read_async(
                &parcel.packed.as_ref().map_or(from.storage(), |it| it.as_view()),
                pinned,
            )?;
        }
        Ok(parcel)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Keeps later work out of the wait for it.
    pub fn started(self) -> Result<Self> {
        self.ready.is_complete().map(|_| self)
    }

    /// Waits for the device, which may have a fault to report.
    pub async fn ready(self) -> Result<Self> {
        poll_fn(|_| match self.ready.is_complete() {
            Ok(false) => Poll::Pending,
            outcome => Poll::Ready(outcome),
        })
        .await?;
        Ok(self)
    }

    /// Starts to copy it into the matrix that it was made for.
    pub fn unpack(mut self, queue: &Queue, mut to: MatrixMut<'_, T>) -> Result<()> {
        match (&self.pinned, &mut self.packed) {
            (Some(pinned), Some(packed)) => queue.write_async(packed, pinned).map(drop),
            (Some(pinned), None) => queue.write_async(&mut to.storage_mut(), pinned).map(drop),
            (None, _) => Ok(()),
        }?;
        let Some(packed) = &mut self.packed else { return Ok(()) };
        copy_block(queue, shaped_as(packed, to.as_matrix())?.into(), to).map(drop)
    }
}
