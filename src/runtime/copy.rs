//! Fills, and copies within and between devices.

use super::graph::Command;
use super::layout::{bytes_of, is_zero};
use super::submission::Submission;
use super::transfer::{STAGED_BYTES, check_same_length};
use super::{AsView, AsViewMut, Event, Queue, Region};
use crate::backend::{Pitched, PitchedCopy};
use crate::{Element, Error, Result};

/// The shape of a pitched copy, counted in elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rows {
    pub(super) count: usize,
    pub(super) width: usize,
    pub(super) from_pitch: usize,
    pub(super) to_pitch: usize,
}

impl Rows {
    /// `count` rows of `width` elements, back to back on both sides.
    pub fn new(count: usize, width: usize) -> Self {
        Self { count, width, from_pitch: width, to_pitch: width }
    }

    /// Sets the distance between the starts of rows in the source.
    pub fn source_pitch(self, from_pitch: usize) -> Self {
        Self { from_pitch, ..self }
    }

    /// Sets the distance between the starts of rows in the destination.
    pub fn destination_pitch(self, to_pitch: usize) -> Self {
        Self { to_pitch, ..self }
    }

    fn check(&self, side: &str, pitch: usize, len: usize) -> Result<()> {
        let Self { count, width, .. } = *self;
        if pitch < width {
            return Err(Error::InvalidSize(format!(
                "the {side}'s pitch, {pitch}, is less than the width of a row, {width}"
            )));
        }
        let need = count.saturating_sub(1) as u128 * pitch as u128 + width as u128;
        if count > 0 && width > 0 && need > len as u128 {
            return Err(Error::InvalidSize(format!(
                "{count} rows of {width} at a pitch of {pitch} span {need} elements, and the \
                 {side} has {len}"
            )));
        }
        Ok(())
    }

    /// The same rows, which fit their memory, counted in bytes; as one row where they touch.
    fn in_bytes(self, size: usize) -> Self {
        let Self { count, width, from_pitch, to_pitch } = self;
        if count <= 1 || width == 0 || (from_pitch, to_pitch) == (width, width) {
            return Self::new(1, count * width * size);
        }
        Self {
            count,
            width: width * size,
            from_pitch: from_pitch * size,
            to_pitch: to_pitch * size,
        }
    }
}

/// `rows` counts bytes.
pub(super) fn pitched_copy<'a>(from: Region<'a>, to: Region<'a>, rows: Rows) -> PitchedCopy<'a> {
    let [from, to] = [(from, rows.from_pitch), (to, rows.to_pitch)].map(|(region, pitch)| {
        Pitched { memory: region.storage.memory(), offset: region.offset_bytes, pitch }
    });
    PitchedCopy { from, to, width_bytes: rows.width, rows: rows.count }
}

impl Queue {
    /// Sets every byte of the elements to zero.
    pub fn zero<T: Element>(&self, to: &mut impl AsViewMut<T>) -> Result<Event> {
        self.zero_bytes(to.as_view_mut().region())
    }

    pub(super) fn zero_bytes(&self, to: Region<'_>) -> Result<Event> {
        if self.is_recording() {
            return self.keep(Command::Zero, &[to.write()]);
        }
        self.submit(&[to.write()], |submission| match to.bytes {
            0 => Ok(()),
            // SAFETY: the span is not empty and lies in its memory, which `submit` vouches for.
            _ => unsafe { submission.native.zero(to.span()) },
        })
    }

    /// Sets every element to `value`.
    pub fn fill<T: Element>(&self, to: &mut impl AsViewMut<T>, value: T) -> Result<Event> {
        let (len, region) = (to.as_view().len(), to.as_view_mut().region());
        if len == 0 || is_zero(&value) {
            return self.zero(&mut to.as_view_mut());
        }
        // A power of two keeps the copies aligned.
        let seed = vec![value; len.min(1 << (STAGED_BYTES / size_of::<T>()).max(1).ilog2())];
        self.sequence(|queue| {
            let mut done = size_of_val(&seed[..]);
            queue.write_bytes(region.part(0, done), bytes_of(&seed))?;
            while done < region.bytes {
                let bytes = done.min(region.bytes - done);
                queue.copy_rows(
                    region.part(0, bytes),
                    region.part(done, bytes),
                    Rows::new(1, bytes),
                )?;
                done += bytes;
            }
            Ok(())
        })
    }

    /// Copies `from` to `to`, which has the same length.
    ///
    /// One of them may be on another device, of any backend. The copy then goes directly if the
    /// driver can do that, and otherwise through pinned memory. The host does not wait.
    pub fn copy<T: Element>(
        &self,
        from: &impl AsView<T>,
        to: &mut impl AsViewMut<T>,
    ) -> Result<Event> {
        let len = from.as_view().len();
        check_same_length(len, to.as_view().len())?;
        self.copy_2d(from, to, Rows::new(1, len))
    }

    /// Copies rows from the start of `from` to the start of `to`, and leaves the elements between
    /// the rows alone. Devices are as for [`Queue::copy`].
    ///
    /// ```
    /// # let queue = compat::cpu_device()?.default_queue()?;
    /// let matrix = queue.upload(&[1, 2, 3, 4, 5, 6])?;
    /// let mut block = queue.zeros::<i32>(4)?;
    /// queue.copy_2d(&matrix.view(1..)?, &mut block, compat::Rows::new(2, 2).source_pitch(3))?;
    /// assert_eq!(block.to_vec()?, [2, 3, 5, 6]);
    /// # Ok::<(), compat::Error>(())
    /// ```
    pub fn copy_2d<T: Element>(
        &self,
        from: &impl AsView<T>,
        to: &mut impl AsViewMut<T>,
        rows: Rows,
    ) -> Result<Event> {
        let (from, to) = (from.as_view(), to.as_view_mut());
        rows.check("source", rows.from_pitch, from.len())?;
        rows.check("destination", rows.to_pitch, to.len())?;
        let (from, to, rows) = (from.region(), to.region(), rows.in_bytes(size_of::<T>()));
        if from.device() == to.device() {
            return self.copy_rows(from, to, rows);
        }
        self.check_owns(from).or_else(|_| self.check_owns(to))?;
        self.ensure_not_recording("a copy between devices")?;
        self.sequence(|queue| queue.copy_between_devices(from, to, rows))
    }

    pub(super) fn copy_rows(&self, from: Region<'_>, to: Region<'_>, rows: Rows) -> Result<Event> {
        if self.is_recording() {
            return self.keep(Command::Copy(rows), &[from.read(), to.write()]);
        }
        self.submit(&[from.read(), to.write()], copier(from, to, rows))
    }

    /// The same for regions that have been handed over, and that this device can reach.
    pub(super) fn copy_reachable(
        &self,
        from: Region<'_>,
        to: Region<'_>,
        rows: Rows,
    ) -> Result<Event> {
        self.submit_as_is(&[from.read(), to.write()], copier(from, to, rows))
    }
}

fn copier<'a>(
    from: Region<'a>,
    to: Region<'a>,
    rows: Rows,
) -> impl FnOnce(&mut Submission<'_>) -> Result<()> + use<'a> {
    let copy = pitched_copy(from, to, rows);
    move |submission| match rows.width {
        0 => Ok(()),
        // SAFETY: the rows lie in their regions, which the borrows keep apart.
        _ => unsafe { submission.native.copy(&copy) },
    }
}
