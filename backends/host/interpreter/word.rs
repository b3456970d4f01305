//! Moving primitives to and from memory that other threads may be using.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use super::registers::Lane;

/// The bits of a primitive in memory.
///
/// # Safety
///
/// Each method needs an aligned pointer into a live area.
pub trait Word: Copy {
    type Lane: Lane;

    /// Whether lanes and memory can be exchanged as bytes.
    const IS_LANE: bool = size_of::<Self>() == size_of::<Self::Lane>();

    unsafe fn load(at: *mut Self) -> Self::Lane;
    unsafe fn store(at: *mut Self, lane: Self::Lane);
    /// Replaces the contents by a function of them, in one step, and returns the old ones.
    unsafe fn update(at: *mut Self, change: impl Fn(u64) -> u64) -> Self::Lane;
}

macro_rules! words {
    ($($word:ty: $atomic:ty, $lane:ty;)*) => {$(
        impl Word for $word {
            type Lane = $lane;

            #[inline(always)]
            unsafe fn load(at: *mut Self) -> $lane {
                // SAFETY: the caller's promise.
                unsafe { <$atomic>::from_ptr(at) }.load(Relaxed).into()
            }

            #[inline(always)]
            unsafe fn store(at: *mut Self, lane: $lane) {
                // SAFETY: the caller's promise.
                unsafe { <$atomic>::from_ptr(at) }.store(lane as Self, Relaxed);
            }

            unsafe fn update(at: *mut Self, change: impl Fn(u64) -> u64) -> $lane {
                // SAFETY: the caller's promise.
                let cell = unsafe { <$atomic>::from_ptr(at) };
                cell.update(Relaxed, Relaxed, |old| change(old.into()) as Self).into()
            }
        }
    )*};
}

words! {
    u8: AtomicU8, u32;
    u16: AtomicU16, u32;
    u32: AtomicU32, u32;
    u64: AtomicU64, u64;
}

/// Calls a generic method with the [`Word`] of a type.
macro_rules! by_size {
    ($ty:expr, $this:ident.$method:ident($($argument:expr),*)) => {
        match $ty.size_bytes() {
            1 => $this.$method::<u8>($($argument),*),
            2 => $this.$method::<u16>($($argument),*),
            4 => $this.$method::<u32>($($argument),*),
            _ => $this.$method::<u64>($($argument),*),
        }
    };
}
pub(super) use by_size;

/// Copies `count` words. If `may_race`, it is as if each were loaded and stored atomically.
///
/// # Safety
///
/// The two ranges must be aligned, alive and disjoint.
#[inline(always)]
pub unsafe fn copy_words<W: Word>(from: *mut W, to: *mut W, count: usize, may_race: bool) {
    if !may_race {
        // SAFETY: the caller's promise.
        return unsafe { to.copy_from_nonoverlapping(from, count) };
    }
    let per_line = 64 / size_of::<W>();
    let in_lines = if cfg!(target_arch = "x86_64") { count - count % per_line } else { 0 };
    #[cfg(target_arch = "x86_64")]
    for at in (0..in_lines).step_by(per_line) {
        // SAFETY: the caller's promise. Rust has no vectors of relaxed atomics, but that is what
        // these instructions are, and the compiler assumes nothing about the bytes that they move.
        unsafe {
            std::arch::asm!(
                "movups {a}, [{from}]",
                "movups {b}, [{from} + 16]",
                "movups {c}, [{from} + 32]",
                "movups {d}, [{from} + 48]",
                "movups [{to}], {a}",
                "movups [{to} + 16], {b}",
                "movups [{to} + 32], {c}",
                "movups [{to} + 48], {d}",
                from = in(reg) from.add(at),
                to = in(reg) to.add(at),
                a = out(xmm_reg) _,
                b = out(xmm_reg) _,
                c = out(xmm_reg) _,
                d = out(xmm_reg) _,
                options(nostack, preserves_flags),
            );
        }
    }
    // SAFETY: the caller's promise.
    (in_lines..count).for_each(|at| unsafe { W::store(to.add(at), W::load(from.add(at))) });
}
