//! The traits that each backend implements.
//!
//! They are untyped and thin on purpose. The runtime above them validates sizes and devices, orders
//! work, pools memory and reports kernel faults, once for all backends. So a backend offers only
//! in-order queues (an out-of-order queue is several of them, joined by markers), only whole
//! allocations, and no markers but those it is asked for.
//!
//! The traits are sealed, and only [`DeviceInfoApi::info`] is meant to be called from outside.

#![allow(private_interfaces, missing_docs, reason = "the hidden methods are the crate's own")]

use std::sync::Arc;
use std::time::Duration;

use enum_dispatch::enum_dispatch;

use crate::backends::{AnyDevice, AnyMarker, AnyMemory, AnyProgram, AnyQueue};
use crate::{DeviceInfo, MemoryInfo, Result, ir};

pub(crate) use plain::*;

/// Describes a device without opening it.
#[enum_dispatch]
pub trait DeviceInfoApi: Sealed {
    /// What the device is and can do.
    fn info(&self) -> &DeviceInfo;

    /// Creates the device's context. The runtime does so once.
    #[doc(hidden)]
    fn open(&self) -> Result<AnyDevice>;
}

/// An open device: it allocates, compiles and makes queues, from any thread.
#[enum_dispatch]
pub trait DeviceApi: Sealed {
    #[doc(hidden)]
    fn memory(&self) -> MemoryInfo;

    /// Allocates with unspecified contents. `bytes` is a non-zero multiple of 16, and for memory
    /// that kernels use it is at most `max_allocation_bytes`. Lack of memory is
    /// `Error::OutOfMemory`, now rather than at first use where the driver allows.
    #[doc(hidden)]
    fn allocate(&self, bytes: usize, kind: MemoryKind) -> Result<AnyMemory>;

    /// Compiles a kernel that is within the limits of the device's info. It holds no lock that a
    /// launch needs.
    #[doc(hidden)]
    fn compile(&self, kernel: &ir::Kernel, cache: &KernelCache) -> Result<AnyProgram>;

    /// Makes an in-order queue, whose markers can be timed if `profiling`.
    #[doc(hidden)]
    fn create_queue(&self, profiling: bool) -> Result<AnyQueue>;

    /// Lets this device's queues `copy` to and from another's memory, and says whether they can.
    #[doc(hidden)]
    fn reach(&self, _other: &AnyDevice) -> Result<bool> {
        Ok(false)
    }

    /// Makes a graph of the launches, copies and zeroings that `enqueue` puts on a queue, which runs none of them.
    /// `None` if the driver has no graphs.
    #[doc(hidden)]
    fn capture(
        &self,
        _enqueue: &mut dyn FnMut(&mut AnyQueue) -> Result<()>,
    ) -> Result<Option<Arc<dyn GraphApi>>> {
        Ok(None)
    }
}

/// A native in-order queue. Each call enqueues work and returns without waiting for it.
///
/// # Safety
///
/// For every unsafe method: all handles are this device's, but for memory that it can `reach`; all ranges are non-empty, of any
/// alignment, and inside their memory; and the caller keeps every memory, program and host pointer
/// alive, and free of conflicting use, until a later marker of this queue is complete.
#[enum_dispatch]
#[allow(clippy::missing_safety_doc, reason = "the trait's own section covers every method")]
pub trait QueueApi: Sealed {
    /// The arguments match the program's kernel, and the grid is non-empty and within the limits.
    #[doc(hidden)]
    unsafe fn launch(&mut self, program: &AnyProgram, launch: &Launch<'_>) -> Result<()>;

    /// As `launch`, on a profiling queue. If compiling has been left until now, it gives timed markers before and
    /// after that.
    #[doc(hidden)]
    unsafe fn timed_launch(
        &mut self,
        program: &AnyProgram,
        launch: &Launch<'_>,
    ) -> Result<Option<[AnyMarker; 2]>> {
        // SAFETY: the caller's promise.
        unsafe { self.launch(program, launch) }.map(|()| None)
    }

    /// Copies from the host. `from` is not written by any unfinished work, so it may be read at
    /// once. It may hold padding bytes.
    #[doc(hidden)]
    unsafe fn write(&mut self, to: Span<'_>, from: *const u8) -> Result<()>;

    /// Copies to the host. The bytes are there once a later marker is seen to be complete.
    #[doc(hidden)]
    unsafe fn read(&mut self, from: Span<'_>, to: *mut u8) -> Result<()>;

    /// Copies rows between places that do not overlap, though they may be in one memory.
    #[doc(hidden)]
    unsafe fn copy(&mut self, copy: &PitchedCopy<'_>) -> Result<()>;

    #[doc(hidden)]
    unsafe fn zero(&mut self, span: Span<'_>) -> Result<()>;

    /// Marks the end of the work so far, and submits it. The marker completes with no further call
    /// on the queue. `timed` is only asked of a profiling queue.
    #[doc(hidden)]
    fn mark(&mut self, timed: bool) -> Result<AnyMarker>;

    /// Makes later work wait for a marker of another queue of this device.
    #[doc(hidden)]
    fn wait_for(&mut self, marker: &AnyMarker) -> Result<()>;

    /// Submits the work so far.
    #[doc(hidden)]
    fn flush(&mut self) -> Result<()>;

    /// Returns once the work so far will touch no more memory of the host. The device has been given
    /// up, and markers may no longer work.
    #[doc(hidden)]
    fn abandon(&mut self);

    /// Takes the oldest error that a finished launch has met, with that launch's number.
    #[doc(hidden)]
    fn take_error(&mut self) -> Option<(u64, crate::Error)> {
        None
    }
}

/// A point in a native queue. It outlives its queue, and any thread may use it.
#[enum_dispatch]
pub(crate) trait MarkerApi {
    fn wait(&self) -> Result<()>;

    fn is_complete(&self) -> Result<bool>;

    /// The device time from `start` to this marker. Both are timed and complete.
    fn since(&self, start: &AnyMarker) -> Result<Duration>;
}

/// An allocation, freed on drop.
#[enum_dispatch]
pub(crate) trait MemoryApi {
    /// Where the host reaches it, aligned to 16 bytes: always for `Managed` and `Pinned` memory,
    /// and for `Status` memory where the backend can.
    fn host_pointer(&self) -> Option<*mut u8>;

    /// Its place in an address space that the process shares with the device, if there is one.
    #[cfg(feature = "mpi")]
    fn unified_pointer(&self) -> Option<*mut u8> {
        None
    }
}

/// The traits' arguments. They are `pub` in a private module, so that no other crate can name them.
mod plain {
    use crate::backends::{AnyMemory, AnyQueue};
    pub use crate::cache::KernelCache;
    use crate::ir::TensorMap;

    pub trait Sealed {}

    /// A driver's own graph.
    pub trait GraphApi: Send + Sync {
        /// # Safety
        ///
        /// As for the calls that it was made from, and the caller keeps the graph alive as long.
        unsafe fn launch(&self, queue: &mut AnyQueue) -> crate::Result<()>;
    }

    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub enum MemoryKind {
        /// The device's own memory.
        Device,
        /// Memory that kernels use and that the host may touch while other work runs. Only asked of
        /// a device with `Aspect::ManagedMemory`.
        Managed,
        /// Host memory that `write` and `read` move at full speed. Kernels never see it.
        Pinned,
        /// A little memory that kernels rarely write and that the host reads after each wait.
        Status,
    }

    /// A range of bytes in an allocation.
    #[derive(Clone, Copy)]
    pub struct Span<'a> {
        pub memory: &'a AnyMemory,
        pub offset: usize,
        pub bytes: usize,
    }

    /// Rows that start `pitch` bytes apart. The pitch is at least the width of a row.
    #[derive(Clone, Copy)]
    pub struct Pitched<'a> {
        pub memory: &'a AnyMemory,
        pub offset: usize,
        pub pitch: usize,
    }

    #[derive(Clone, Copy)]
    pub struct PitchedCopy<'a> {
        pub from: Pitched<'a>,
        pub to: Pitched<'a>,
        pub width_bytes: usize,
        pub rows: usize,
    }

    /// The grid and the arguments of one launch, in the order of the kernel's parameters.
    #[derive(Clone, Copy)]
    pub struct Launch<'a> {
        /// What `take_error` knows it by.
        pub number: u64,
        pub groups: [u32; 3],
        pub buffers: &'a [&'a AnyMemory],
        /// Each scalar, in as many low bits as its type has.
        pub scalars: &'a [u64],
        pub tensor_maps: &'a [TensorMap],
    }
}
