//! Moving primitives to and from memory that other threads may be using.

use std::mem::MaybeUninit;
use std::slice;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use pulp::Arch;

use super::area::Area;
use super::chunks::vectorised;
use super::mask::MAX_GROUP_SIZE;
use super::registers::Lane;

const LINE_BYTES: usize = 64;

/// The bits of a primitive in memory.
///
/// # Safety
///
/// Each unsafe method needs an aligned pointer into a live area.
pub trait Word: Copy + 'static {
    type Lane: Lane;

    /// Whether lanes and memory can be exchanged as bytes.
    const IS_LANE: bool = size_of::<Self>() == size_of::<Self::Lane>();

    fn lane(self) -> Self::Lane;
    fn narrow(lane: Self::Lane) -> Self;

    unsafe fn load(at: *mut Self) -> Self::Lane;
    unsafe fn store(at: *mut Self, lane: Self::Lane);
    /// Adds in one step, and returns the old contents.
    unsafe fn fetch_add(at: *mut Self, lane: Self::Lane) -> Self::Lane;
    /// Replaces the contents by a function of them, in one step. It is the last call that counts.
    unsafe fn update(at: *mut Self, change: impl Fn(u64) -> u64);
}

macro_rules! words {
    ($($word:ty: $atomic:ty, $lane:ty;)*) => {$(
        impl Word for $word {
            type Lane = $lane;

            #[inline(always)]
            fn lane(self) -> $lane {
                self.into()
            }

            #[inline(always)]
            fn narrow(lane: $lane) -> Self {
                lane as Self
            }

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

            #[inline(always)]
            unsafe fn fetch_add(at: *mut Self, lane: $lane) -> $lane {
                // SAFETY: the caller's promise.
                unsafe { <$atomic>::from_ptr(at) }.fetch_add(lane as Self, Relaxed).into()
            }

            #[inline(always)]
            unsafe fn update(at: *mut Self, change: impl Fn(u64) -> u64) {
                // SAFETY: the caller's promise.
                let cell = unsafe { <$atomic>::from_ptr(at) };
                let changed = |old: Self| Some(change(old.into()) as Self).filter(|&new| new != old);
                // The "failure" is an update that changes nothing, and so need not write.
                _ = cell.try_update(Relaxed, Relaxed, changed);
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

/// Calls a generic method with the [`Word`] of a place.
macro_rules! by_size {
    ($place:expr, $this:ident.$method:ident($($argument:expr),*)) => {
        match $place.bytes {
            1 => $this.$method::<u8>($($argument),*),
            2 => $this.$method::<u16>($($argument),*),
            4 => $this.$method::<u32>($($argument),*),
            _ => $this.$method::<u64>($($argument),*),
        }
    };
}
pub(super) use by_size;

/// Loads consecutive words into consecutive lanes.
///
/// # Safety
///
/// The two ranges must be aligned, alive and disjoint, and no longer than a work-group.
#[inline(always)]
pub unsafe fn load_run<W: Word>(
    arch: Arch,
    from: *mut W,
    to: *mut W::Lane,
    count: usize,
    area: &Area,
) {
    // SAFETY: the caller's promise, and the words are written before they are read.
    unsafe {
        if W::IS_LANE {
            return copy_words(from, to.cast(), count, area.kind.may_race());
        }
        let mut room = [MaybeUninit::<W>::uninit(); MAX_GROUP_SIZE];
        copy_words(from, room.as_mut_ptr().cast(), count, area.kind.may_race());
        let (words, to) = (room[..count].assume_init_ref(), slice::from_raw_parts_mut(to, count));
        vectorised(
            arch,
            #[inline(always)]
            move || to.iter_mut().zip(words).for_each(|(to, word)| *to = word.lane()),
        );
    }
}

/// Stores consecutive lanes as consecutive words.
///
/// # Safety
///
/// As for [`load_run`].
#[inline(always)]
pub unsafe fn store_run<W: Word>(
    arch: Arch,
    from: *const W::Lane,
    to: *mut W,
    count: usize,
    area: &Area,
) {
    // SAFETY: the caller's promise, and the words are written before they are read.
    unsafe {
        if W::IS_LANE && area.is_streamed {
            return stream_words(from.cast_mut().cast(), to, count);
        }
        if W::IS_LANE {
            return copy_words(from.cast_mut().cast(), to, count, area.kind.may_race());
        }
        let mut room = [MaybeUninit::<W>::uninit(); MAX_GROUP_SIZE];
        let (words, from) = (&mut room[..count], slice::from_raw_parts(from, count));
        vectorised(
            arch,
            #[inline(always)]
            move || {
                words.iter_mut().zip(from).for_each(|(to, lane)| _ = to.write(W::narrow(*lane)))
            },
        );
        copy_words(room.as_mut_ptr().cast(), to, count, area.kind.may_race());
    }
}

/// Copies `count` words. If `may_race`, it is as if each were loaded and stored atomically.
///
/// # Safety
///
/// The two ranges must be aligned, alive and disjoint.
#[inline(always)]
unsafe fn copy_words<W: Word>(from: *mut W, to: *mut W, count: usize, may_race: bool) {
    if !may_race {
        // SAFETY: the caller's promise.
        return unsafe { to.copy_from_nonoverlapping(from, count) };
    }
    let in_lines = count - count % (LINE_BYTES / size_of::<W>());
    // SAFETY: the caller's promise.
    unsafe {
        copy_lines::<W, false>(from, to, in_lines);
        copy_each(from.add(in_lines), to.add(in_lines), count - in_lines);
    }
}

/// Copies as [`copy_words`] does where they may race, but round the caches. Other threads see the
/// words only after [`finish_streams`].
///
/// # Safety
///
/// As for [`copy_words`].
#[inline(always)]
unsafe fn stream_words<W: Word>(from: *mut W, to: *mut W, count: usize) {
    let head = count.min(to.addr().wrapping_neg() % LINE_BYTES / size_of::<W>());
    let tail = count - (count - head) % (LINE_BYTES / size_of::<W>());
    // SAFETY: the caller's promise, and the head ends at the start of a line.
    unsafe {
        copy_each(from, to, head);
        copy_lines::<W, true>(from.add(head), to.add(head), tail - head);
        copy_each(from.add(tail), to.add(tail), count - tail);
    }
}

pub fn finish_streams() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}

/// # Safety
///
/// As for [`copy_words`].
#[inline(always)]
unsafe fn copy_each<W: Word>(from: *mut W, to: *mut W, count: usize) {
    // SAFETY: the caller's promise.
    (0..count).for_each(|at| unsafe { W::store(to.add(at), W::load(from.add(at))) });
}

/// # Safety
///
/// As for [`copy_words`], of whole lines' worth of words. If it `STREAMS`, `to` starts a line.
#[inline(always)]
unsafe fn copy_lines<W: Word, const STREAMS: bool>(from: *mut W, to: *mut W, count: usize) {
    #[cfg(not(target_arch = "x86_64"))]
    // SAFETY: the caller's promise.
    unsafe {
        copy_each(from, to, count);
    }
    #[cfg(target_arch = "x86_64")]
    for at in (0..count).step_by(LINE_BYTES / size_of::<W>()) {
        macro_rules! copy_line {
            ($store:literal) => {
                std::arch::asm!(
                    "movups {a}, [{from}]",
                    "movups {b}, [{from} + 16]",
                    "movups {c}, [{from} + 32]",
                    "movups {d}, [{from} + 48]",
                    concat!($store, " [{to}], {a}"),
                    concat!($store, " [{to} + 16], {b}"),
                    concat!($store, " [{to} + 32], {c}"),
                    concat!($store, " [{to} + 48], {d}"),
                    from = in(reg) from.add(at),
                    to = in(reg) to.add(at),
                    a = out(xmm_reg) _,
                    b = out(xmm_reg) _,
                    c = out(xmm_reg) _,
                    d = out(xmm_reg) _,
                    options(nostack, preserves_flags),
                )
            };
        }
        // SAFETY: the caller's promise. Rust has no vectors of relaxed atomics, but that is what
        // these instructions are, and the compiler assumes nothing about the bytes that they move.
        unsafe { if STREAMS { copy_line!("movntps") } else { copy_line!("movups") } }
    }
}
