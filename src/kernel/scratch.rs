//! Shared arrays and counters that every call of a collective in one kernel uses again.

use std::any::TypeId;
use std::hash::{BuildHasher, Hash};

use rustc_hash::FxHashMap;

use super::memory::Storage;
use super::trace::with;
use super::{Shared, Val, Value, barrier};
use crate::ScalarType;
use crate::ir::{Memory, Variable};

/// What a trace has made so far, by the hash of its purpose.
#[derive(Default)]
pub(crate) struct Scratch {
    hasher: std::hash::RandomState,
    /// Each array's memory, and its length.
    arrays: FxHashMap<u64, (Storage, usize)>,
    counters: FxHashMap<u64, Variable>,
    is_claimed: bool,
}

/// The kernel's array for this purpose and type, which grows to the longest that is asked for.
///
/// # Safety
///
/// Each element must be written before it is read.
pub(crate) unsafe fn array<T: Value>(purpose: impl Hash, len: usize) -> Shared<T> {
    // SAFETY: passed on to the caller.
    unsafe { aligned_array(purpose, len, 16) }
}

/// # Safety
///
/// As for [`array()`].
pub(super) unsafe fn aligned_array<T: Value>(
    purpose: impl Hash,
    len: usize,
    align_bytes: u32,
) -> Shared<T> {
    let key = with(|tracer| tracer.scratch.hasher.hash_one((purpose, TypeId::of::<T>())));
    let (storage, before) = with(|tracer| tracer.scratch.arrays.remove(&key))
        .unwrap_or_else(|| (Shared::<T>::aligned(len, align_bytes).storage, len));
    with(|tracer| {
        for memory in storage.memories() {
            if let Memory::Shared(number) = memory {
                let array = &mut tracer.kernel.shared[number as usize];
                array.len = array.len / before as u32 * before.max(len) as u32;
            }
        }
        tracer.scratch.arrays.insert(key, (storage.clone(), before.max(len)));
    });
    Shared::over(storage, Val::zero(), len.into())
}

/// Comes before a work-group writes such arrays: it is a barrier if they may have been used.
pub(crate) fn claim() {
    if with(|tracer| std::mem::replace(&mut tracer.scratch.is_claimed, true) || tracer.in_loop()) {
        barrier();
    }
}

/// The kernel's `U32` variable for this purpose, which starts at zero.
pub(super) fn counter(purpose: impl Hash) -> Variable {
    with(|tracer| {
        let key = tracer.scratch.hasher.hash_one(purpose);
        let known = tracer.scratch.counters.get(&key).copied();
        let counter = known.unwrap_or_else(|| tracer.variable_from_start(ScalarType::U32));
        tracer.scratch.counters.insert(key, counter);
        counter
    })
}
