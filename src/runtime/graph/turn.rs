//! Keeps a replay apart from other threads' work on its memory.
//!
//! Borrows stop two threads from enqueuing conflicting work at once, but a graph borrows nothing. So whoever uses
//! memory that a graph keeps takes the device's *turn* while enqueuing. A routine or a replay has it from then to its
//! end, since its kernels rely on what the earlier ones left.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use parking_lot::{ArcReentrantMutexGuard, RawMutex, RawThreadId, ReentrantMutex};
use smallvec::SmallVec;

use crate::runtime::Access;

pub type Turns = Arc<ReentrantMutex<()>>;
type Turn = ArcReentrantMutexGuard<RawMutex, RawThreadId, ()>;

// Neither has a destructor, so work can be enqueued while a thread ends.
thread_local! {
    static IS_KEEPING: Cell<bool> = const { Cell::new(false) };
    static KEPT: Cell<Option<ManuallyDrop<Turn>>> = const { Cell::new(None) };
}

/// Waits for the turns that these accesses need. A copy between devices may need two, which all take in one order.
#[inline]
pub fn take(accesses: &[Access<'_>]) -> SmallVec<[Turn; 2]> {
    let recorded = accesses.iter().filter(|access| access.region.storage.is_shared());
    let mut needed = recorded.map(|access| access.region.device().turns());
    let Some(first) = needed.next() else { return SmallVec::new() };
    if IS_KEEPING.get() {
        KEPT.set(KEPT.take().or_else(|| Some(ManuallyDrop::new(first.lock_arc()))));
        return SmallVec::new();
    }
    let second = needed.find(|turns| !Arc::ptr_eq(turns, first));
    let mut all = SmallVec::<[_; 2]>::from_iter([first].into_iter().chain(second));
    all.sort_by_key(|turns| Arc::as_ptr(turns));
    all.into_iter().map(ReentrantMutex::lock_arc).collect()
}

/// Runs `call`, which works on one device. Once it has needed that device's turn, it keeps it.
pub fn keeping<R>(call: impl FnOnce() -> R) -> R {
    struct Release {
        was_keeping: bool,
    }

    impl Drop for Release {
        fn drop(&mut self) {
            if !self.was_keeping {
                IS_KEEPING.set(false);
                drop(KEPT.take().map(ManuallyDrop::into_inner));
            }
        }
    }

    let _release = Release { was_keeping: IS_KEEPING.replace(true) };
    call()
}
