//! Scoped access to native handles, for any backend.

use std::fmt;

use crate::backends::{AnyDevice, AnyMemory, AnyQueue, Variant};
use crate::runtime::{Access, Region, Scope};
use crate::{AsView, AsViewMut, Backend, Device, Error, Event, Queue, Result};

/// A driver's interface, as one of the interop modules offers it. It is sealed.
pub trait Api: Sealed {
    /// Its in-order queue.
    type Stream;
    /// Its handle of a whole allocation.
    type Memory;

    #[doc(hidden)]
    const BACKEND: Backend;

    #[doc(hidden)]
    fn stream(device: &AnyDevice, queue: &AnyQueue) -> Result<Self::Stream>;

    #[doc(hidden)]
    fn memory(memory: &AnyMemory) -> Result<Self::Memory>;
}

pub trait Sealed {}

/// Opens a device, unless another backend reaches it.
fn open<A: Api>(device: &Device) -> Result<&AnyDevice> {
    if device.info().backend != A::BACKEND {
        let what = format!("{} handles", A::BACKEND);
        return Err(Error::Unsupported { device: device.to_string(), what });
    }
    device.native()
}

/// The backend's own side of a device.
pub(super) fn backend_device<A: Api, D>(device: &Device) -> Result<&D>
where
    AnyDevice: Variant<D>,
{
    open::<A>(device)?.variant()
}

/// Lends a queue's native stream, and buffers for native work to read and write.
///
/// Work enqueued on the stream while the guard lives runs after all earlier work on the buffers
/// lent so far, on any queue, and before all later work on them. The handles must not be used for
/// new work once the guard is finished or dropped, and work enqueued under a guard that is leaked
/// is ordered with nothing but the rest of its stream.
pub struct Guard<'a, A: Api> {
    scope: Scope<'a>,
    stream: A::Stream,
}

impl<'a, A: Api> Guard<'a, A> {
    /// Submits the queue's work so far, and lends its stream; of an out-of-order queue, one of its
    /// streams. A queue of another backend is [`Error::Unsupported`].
    pub fn new(queue: &Queue) -> Result<Self> {
        let device = open::<A>(queue.device())?;
        let (scope, stream) = Scope::open(queue, |native| A::stream(device, native))?;
        Ok(Self { scope, stream })
    }

    /// Where to enqueue the native work.
    pub fn stream(&self) -> &A::Stream {
        &self.stream
    }

    /// Lends memory for the native work to read.
    pub fn read<T: 'a>(&mut self, memory: &'a impl AsView<T>) -> Result<NativeView<A>> {
        self.lend(memory.as_view().region(), false)
    }

    /// Lends memory for the native work to read and write.
    pub fn write<T: 'a>(&mut self, memory: &'a mut impl AsViewMut<T>) -> Result<NativeView<A>> {
        self.lend(memory.as_view_mut().region(), true)
    }

    fn lend(&mut self, region: Region<'a>, writes: bool) -> Result<NativeView<A>> {
        self.scope.add(Access { region, writes })?;
        let memory = A::memory(region.span().memory)?;
        Ok(NativeView { memory, offset_bytes: region.offset_bytes, size_bytes: region.bytes })
    }

    /// Ends the loan, as dropping the guard does, and returns the event of the native work.
    pub fn finish(mut self) -> Result<Event> {
        self.scope.close()
    }
}

impl<A: Api> fmt::Debug for Guard<'_, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard").field("backend", &A::BACKEND).finish_non_exhaustive()
    }
}

/// The bytes of a native allocation that a [`Guard`] has lent. The allocation may be larger, and
/// the rest of it is not lent.
#[derive(Clone, Debug)]
pub struct NativeView<A: Api> {
    memory: A::Memory,
    offset_bytes: usize,
    size_bytes: usize,
}

impl<A: Api> NativeView<A> {
    /// The whole allocation.
    pub fn memory(&self) -> &A::Memory {
        &self.memory
    }

    /// Where the elements start in the allocation. It is 0 for a whole buffer.
    pub fn offset_bytes(&self) -> usize {
        self.offset_bytes
    }

    /// The size of the elements.
    pub fn size_bytes(&self) -> usize {
        self.size_bytes
    }
}
