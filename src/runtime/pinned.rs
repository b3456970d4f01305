//! Transfers that run while the host goes on, in memory that the runtime owns.

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{self, Poll, ready};

use super::layout::{normalise, reserve};
use super::managed::HostSide;
use super::storage::Storage;
use super::transfer::check_same_length;
use super::{AsView, AsViewMut, Device, Event, Queue, ReadGuard, Region, View, WriteGuard};
use crate::backend::MemoryKind;
use crate::{Element, Result};

/// An array in the host's memory that one device copies to and from at full speed, while the host
/// goes on. The host reaches it through guards that wait for those copies.
///
/// ```
/// let queue = compat::cpu_device()?.default_queue()?;
/// let buffer = queue.filled(3, 7u8)?;
/// let mut staging = queue.pinned::<u8>(3)?;
/// queue.read_async(&buffer, &mut staging)?;
/// assert_eq!(*staging.read()?, [7, 7, 7]);
/// # Ok::<(), compat::Error>(())
/// ```
pub struct Pinned<T> {
    storage: Storage,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Element> Pinned<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device whose queues can copy it.
    pub fn device(&self) -> &Device {
        &self.storage.device
    }

    /// Waits for the copies into the elements, and lends them to the host.
    pub fn read(&self) -> Result<ReadGuard<'_, T>> {
        self.storage.read_guard(self.len)
    }

    /// Waits for all copies of the elements, and lends them to the host to change.
    pub fn write(&mut self) -> Result<WriteGuard<'_, T>> {
        self.storage.write_guard(self.len)
    }
}

impl<T> fmt::Debug for Pinned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        View::<T>::new(self.storage.region(), self.len).describe("Pinned", f)
    }
}

impl Queue {
    /// Makes `len` elements of pinned memory whose bytes are all zero.
    pub fn pinned<T: Element>(&self, len: usize) -> Result<Pinned<T>> {
        let mut storage = Storage::zeroed_by_host::<T>(self, len, MemoryKind::Pinned)?;
        storage.host = Some(HostSide::new(None));
        Ok(Pinned { storage, len, element: PhantomData })
    }

    /// Makes pinned memory that no work is using, and gives its address for another library to use.
    ///
    /// # Safety
    ///
    /// Each element must be written before it is read, and no guard may be taken.
    #[cfg(feature = "mpi")]
    pub(crate) unsafe fn lend_pinned<T: Element>(
        &self,
        len: usize,
    ) -> Result<(Pinned<T>, *mut u8)> {
        let storage = Storage::new::<T>(self.device(), len, MemoryKind::Pinned, None)?;
        let start = storage.host_pointer()?;
        Ok((Pinned { storage, len, element: PhantomData }, start))
    }

    /// Starts to copy pinned memory into device memory of the same length.
    ///
    /// The host waits only if a copy into `from` is unfinished.
    pub fn write_async<T: Element>(
        &self,
        to: &mut impl AsViewMut<T>,
        from: &Pinned<T>,
    ) -> Result<Event> {
        let to = to.as_view_mut();
        check_same_length(from.len, to.len())?;
        let (from, to) = (&from.storage, to.region());
        self.ensure_not_recording("a copy from pinned memory")?;
        // A backend may read the source at once.
        from.hazards().wait(false)?;
        let pointer = from.host_pointer()?;
        self.submit(&[from.region().read(), to.write()], |submission| match to.bytes {
            0 => Ok(()),
            // SAFETY: the sizes are equal, and `submit` vouches for both memories.
            _ => unsafe { submission.native.write(to.span(), pointer) },
        })
    }

    /// Starts to copy device memory into pinned memory of the same length.
    ///
    /// The host waits only if a copy into `to` is unfinished, and not for one on the same in-order
    /// queue.
    pub fn read_async<T: Element>(
        &self,
        from: &impl AsView<T>,
        to: &mut Pinned<T>,
    ) -> Result<Event> {
        let from = from.as_view();
        check_same_length(from.len(), to.len)?;
        self.start_read(from.region(), &to.storage)
    }

    /// Starts to copy device memory to the host, as it is after the work enqueued so far.
    ///
    /// ```
    /// # let queue = compat::cpu_device()?.default_queue()?;
    /// let mut buffer = queue.filled(2, 1.5f32)?;
    /// let before = queue.download(&buffer)?;
    /// queue.zero(&mut buffer)?;
    /// assert_eq!(before.wait()?, [1.5, 1.5]);
    /// # Ok::<(), compat::Error>(())
    /// ```
    pub fn download<T: Element>(&self, from: &impl AsView<T>) -> Result<Pending<T>> {
        let from = from.as_view();
        self.check_owns(from.region())?;
        let storage = Storage::new::<T>(self.device(), from.len(), MemoryKind::Pinned, None)?;
        let event = self.start_read(from.region(), &storage)?;
        // Asking now starts the copy, and keeps later work out of the wait for it.
        event.poll_quietly()?;
        Ok(Pending { storage, event, len: from.len(), element: PhantomData })
    }

    fn start_read(&self, from: Region<'_>, to: &Storage) -> Result<Event> {
        self.ensure_not_recording("a copy to the host")?;
        // A backend may deliver the bytes as late as the host's wait, so only the host can order
        // the copies of different timelines.
        let mut others = Default::default();
        to.hazards().collect(false, self.only_timeline(), &mut others);
        others.iter().try_for_each(|other| other.timeline.wait(other.number))?;
        let pointer = to.host_pointer()?;
        self.submit(&[from.read(), to.region().write()], |submission| match from.bytes {
            0 => Ok(()),
            // SAFETY: the sizes are equal, and `submit` vouches for both memories.
            _ => unsafe { submission.native.read(from.span(), pointer) },
        })
    }
}

/// Elements on their way to the host. It can be waited for, polled, or awaited on any executor.
#[must_use = "the elements are lost unless it is waited for or awaited"]
pub struct Pending<T> {
    storage: Storage,
    event: Event,
    len: usize,
    element: PhantomData<fn() -> T>,
}

impl<T: Element> Pending<T> {
    /// Whether the elements have arrived, without waiting.
    ///
    /// An error of the work that wrote them is left for [`Pending::wait`] or `.await`.
    pub fn is_complete(&self) -> Result<bool> {
        self.event.poll_quietly()
    }

    /// Waits for the elements.
    pub fn wait(self) -> Result<Vec<T>> {
        self.event.wait()?;
        self.arrived()
    }

    fn arrived(&self) -> Result<Vec<T>> {
        let mut values = reserve::<T>(self.len)?;
        // SAFETY: the copy into the storage is complete, and the vector has room for it.
        unsafe {
            self.storage.host_pointer()?.copy_to(values.as_mut_ptr().cast(), self.storage.bytes);
            normalise(values.as_mut_ptr(), self.len);
            values.set_len(self.len);
        }
        Ok(values)
    }
}

impl<T: Element> Future for Pending<T> {
    type Output = Result<Vec<T>>;

    fn poll(self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Self::Output> {
        ready!(self.event.poll(context))?;
        Poll::Ready(self.arrived())
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        View::<T>::new(self.storage.region(), self.len).describe("Pending", f)
    }
}
