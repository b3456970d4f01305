//! Memory that both kernels and the host use in place.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::{fmt, slice};

use parking_lot::Mutex;

use super::fault::{Moment, tell};
use super::graph::ensure_not_recording;
use super::layout::{check_host_alignment, normalise};
use super::storage::Storage;
use super::view::{sealed, slice_methods};
use super::{AsView, AsViewMut, Queue, View, ViewMut};
use crate::backend::MemoryKind;
use crate::{Aspect, Element, Result};

/// An array that goes wherever a [`Buffer`](crate::Buffer) goes, and that the host reads and writes
/// as a slice.
///
/// With [`Aspect::ManagedMemory`] both sides use the same memory. Otherwise each has its own, and
/// the whole array is copied when one side needs what the other wrote.
///
/// ```
/// let queue = compat::cpu_device()?.default_queue()?;
/// let mut numbers = queue.managed::<i32>(3)?;
/// numbers.write()?[0] = 1;
/// queue.fill(&mut numbers.view_mut(1..)?, 7)?;
/// assert_eq!(*numbers.read()?, [1, 7, 7]);
/// # Ok::<(), compat::Error>(())
/// ```
pub struct Managed<T> {
    storage: Storage,
    len: usize,
    element: PhantomData<T>,
}

/// The host's side of a storage that it reaches through guards.
pub(super) struct HostSide {
    /// The host's own copy, if it cannot touch the storage itself.
    mirror: Option<Storage>,
    latest: Mutex<Latest>,
}

/// Who has written since the other side last looked.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Latest {
    Neither,
    Host,
    Device,
}

impl HostSide {
    pub fn new(mirror: Option<Storage>) -> Box<Self> {
        Box::new(Self { mirror, latest: Mutex::new(Latest::Host) })
    }

    /// Prepares `storage` for work on `queue`.
    pub fn hand_to_device(&self, queue: &Queue, storage: &Storage, writes: bool) -> Result<()> {
        let mut latest = self.latest.lock();
        if *latest == Latest::Host {
            if let Some(mirror) = self.mirror.as_ref().filter(|mirror| mirror.bytes > 0) {
                let (from, to) = (mirror.host_pointer()?, storage.region());
                queue.submit_as_is(&[mirror.region().read(), to.write()], |submission| {
                    // SAFETY: the sizes are equal, and only the host has been writing the mirror.
                    unsafe { submission.native.write(to.span(), from) }
                })?;
            }
            *latest = Latest::Neither;
        }
        if writes {
            *latest = Latest::Device;
        }
        Ok(())
    }
}

impl Storage {
    /// Waits until the host may read, or write, the `len` elements, and returns where they are.
    fn hand_to_host<T: Element>(&self, len: usize, writes: bool) -> Result<*mut T> {
        ensure_not_recording("the host's use of managed or pinned memory")?;
        self.device.health().ensure_alive()?;
        let host = self.host.as_ref().ok_or_else(|| self.hidden_from_host())?;
        let visible = host.mirror.as_ref().unwrap_or(self);
        let pointer = visible.host_pointer()?;
        let mut latest = host.latest.lock();
        if *latest == Latest::Device && host.mirror.is_some() && self.bytes > 0 {
            // An earlier copy, whose wait reported an error, must not land after this one.
            visible.hazards().wait(false)?;
            let (from, to) = (self.region(), visible.region());
            from.nearest_queue(false)?.submit_as_is(&[from.read(), to.write()], |submission| {
                // SAFETY: the sizes are equal. The device's write borrowed the memory mutably, so
                // no guard from before it is alive.
                unsafe { submission.native.read(from.span(), pointer) }
            })?;
        }
        let (settled, mut spoiling) = (visible.hazards().settle(writes), Vec::new());
        visible.spoils.collect(&visible.region().range(), Moment::now(), &mut spoiling);
        settled.and(tell(spoiling))?;
        if *latest == Latest::Device {
            // SAFETY: the device has finished, and as above there is no other guard.
            unsafe { normalise(pointer.cast::<T>(), len) };
            *latest = Latest::Neither;
        }
        if writes {
            *latest = Latest::Host;
        }
        Ok(pointer.cast())
    }

    /// The storage holds `len` values of a `T` aligned to 16 bytes at most.
    pub(super) fn read_guard<T: Element>(&self, len: usize) -> Result<ReadGuard<'_, T>> {
        let pointer = self.hand_to_host(len, false)?;
        // SAFETY: the elements are valid, and new work cannot write them while `self` is borrowed.
        Ok(ReadGuard(unsafe { slice::from_raw_parts(pointer, len) }))
    }

    /// The storage is as for [`Self::read_guard`].
    pub(super) fn write_guard<T: Element>(&mut self, len: usize) -> Result<WriteGuard<'_, T>> {
        let pointer = self.hand_to_host(len, true)?;
        // SAFETY: the elements are valid, and no work can use them while `self` is borrowed.
        Ok(WriteGuard(unsafe { slice::from_raw_parts_mut(pointer, len) }))
    }

    /// Allocates `len` zeroed values of `T` in memory that the host can touch.
    pub(super) fn zeroed_by_host<T>(queue: &Queue, len: usize, kind: MemoryKind) -> Result<Self> {
        queue.ensure_open()?;
        check_host_alignment::<T>()?;
        let storage = Self::new::<T>(queue.device(), len, kind, None)?;
        // SAFETY: the pool hands out such memory only when it is idle.
        unsafe { storage.host_pointer()?.write_bytes(0, storage.bytes) };
        Ok(storage)
    }
}

impl Queue {
    /// Makes `len` elements of managed memory whose bytes are all zero.
    pub fn managed<T: Element>(&self, len: usize) -> Result<Managed<T>> {
        let (mut storage, mirror) = if self.device().has(Aspect::ManagedMemory) {
            (Storage::zeroed_by_host::<T>(self, len, MemoryKind::Managed)?, None)
        } else {
            let storage = Storage::new::<T>(self.device(), len, MemoryKind::Device, None)?;
            (storage, Some(Storage::zeroed_by_host::<T>(self, len, MemoryKind::Pinned)?))
        };
        storage.host = Some(HostSide::new(mirror));
        Ok(Managed { storage, len, element: PhantomData })
    }
}

impl<T> Managed<T> {
    slice_methods!();
}

impl<T: Element> Managed<T> {
    /// Waits for the work that writes the elements, and lends them to the host.
    pub fn read(&self) -> Result<ReadGuard<'_, T>> {
        self.storage.read_guard(self.len)
    }

    /// Waits for all work on the elements, and lends them to the host to change.
    pub fn write(&mut self) -> Result<WriteGuard<'_, T>> {
        self.storage.write_guard(self.len)
    }
}

impl<T> sealed::Sealed for Managed<T> {}

impl<T> AsView<T> for Managed<T> {
    fn as_view(&self) -> View<'_, T> {
        View::new(self.storage.region(), self.len)
    }
}

impl<T> AsViewMut<T> for Managed<T> {
    fn as_view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut::new(self.as_view())
    }
}

impl<T> fmt::Debug for Managed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_view().describe("Managed", f)
    }
}

/// Managed or pinned memory, as a slice that the host can read.
#[derive(Debug)]
pub struct ReadGuard<'a, T>(&'a [T]);

/// Managed or pinned memory, as a slice that the host can write. It counts as written from the
/// moment that the guard is made.
#[derive(Debug)]
pub struct WriteGuard<'a, T>(&'a mut [T]);

impl<T> Deref for ReadGuard<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.0
    }
}

impl<T> Deref for WriteGuard<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.0
    }
}

impl<T> DerefMut for WriteGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.0
    }
}
