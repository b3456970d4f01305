//! Allocations of the host device, all of them ordinary memory.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

use super::interpreter::Binding;
use crate::MemoryInfo;
use crate::backend::{MemoryApi, MemoryKind};

/// A cache line.
pub(super) const ALIGNMENT: usize = 64;

pub struct Memory {
    block: NonNull<u8>,
    layout: Layout,
    kind: MemoryKind,
    #[cfg(test)]
    _counted: std::sync::Arc<()>,
}

// SAFETY: it owns its block, and gives out only raw pointers to it.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

impl Memory {
    pub(super) fn new(bytes: usize, kind: MemoryKind) -> Option<Self> {
        // Aligning by hand lets the allocator give untouched zero pages.
        let layout = Layout::array::<u8>(bytes.checked_add(ALIGNMENT)?).ok()?;
        // SAFETY: the layout is not empty.
        let block = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
        #[cfg(target_os = "linux")]
        ask_for_huge_pages(block, layout.size());
        Some(Self {
            block,
            layout,
            kind,
            #[cfg(test)]
            _counted: super::trouble::count_allocation(),
        })
    }

    pub(super) fn start(&self) -> *mut u8 {
        self.block.as_ptr().map_addr(|address| address.next_multiple_of(ALIGNMENT))
    }

    pub(super) fn binding(&self) -> Binding {
        Binding {
            start: self.start(),
            bytes: self.layout.size() - ALIGNMENT,
            is_status: self.kind == MemoryKind::Status,
        }
    }
}

/// Small pages slow a kernel that strides or gathers, and stop the processor's prefetching.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(block: NonNull<u8>, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = block.addr().get().wrapping_neg() % HUGE_PAGE;
    let whole = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if whole > 0 {
        // SAFETY: the range is inside the block, and advice changes no contents. It may be refused.
        unsafe { libc::madvise(block.as_ptr().add(skipped).cast(), whole, libc::MADV_HUGEPAGE) };
    }
}

impl MemoryApi for Memory {
    fn host_pointer(&self) -> Option<*mut u8> {
        Some(self.start())
    }

    #[cfg(feature = "mpi")]
    fn unified_pointer(&self) -> Option<*mut u8> {
        Some(self.start())
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: `new` allocated the block with this layout.
        unsafe { alloc::dealloc(self.block.as_ptr(), self.layout) }
    }
}

/// The memory that this process may have, within its control group. Page cache counts as free.
pub fn system_memory() -> MemoryInfo {
    let Ok(mut system) = System::new() else { return MemoryInfo::default() };
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let (total, available) = (system.total_memory(), system.available_memory());
    if total == 0 {
        return MemoryInfo::default();
    }
    let own_group = sysinfo::get_current_pid().ok().and_then(|pid| {
        let refresh = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, refresh);
        system.process(pid)?.cgroup_limits()
    });
    let group = own_group.or_else(|| system.cgroup_limits());
    within_group(total, available, group.map(|group| (group.total_memory, group.rss)))
}

/// `group` is a control group's limit, and what it uses apart from page cache.
fn within_group(total: u64, available: u64, group: Option<(u64, u64)>) -> MemoryInfo {
    let (limit, used) = group.unwrap_or((total, 0));
    MemoryInfo {
        total_bytes: Some(total.min(limit)),
        free_bytes: Some(available.min(limit.saturating_sub(used))),
    }
}

#[test]
fn a_control_group_caps_what_is_available() {
    const GIB: u64 = 1 << 30;
    let sizes = |group| {
        let memory = within_group(32 * GIB, 20 * GIB, group);
        (memory.total_bytes, memory.free_bytes)
    };
    assert_eq!(sizes(None), (Some(32 * GIB), Some(20 * GIB)));
    assert_eq!(sizes(Some((2 * GIB, 3 * GIB / 2))), (Some(2 * GIB), Some(GIB / 2)));
    assert_eq!(sizes(Some((u64::MAX, GIB))), (Some(32 * GIB), Some(20 * GIB)));
}
