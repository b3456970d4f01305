//! Loads, stores and atomics. Nothing is touched until it is known to be inside its memory.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use smallvec::SmallVec;

use super::arithmetic::{Operation, Vectorise};
use super::checker::Touch;
use super::code::{Code, Compiler};
use super::mask::Mask;
use super::registers::{Lane, Register, Shape};
use super::{Binding, Machine, Outcome, fault};
use crate::ScalarType;
use crate::ir::eval::{self, Sink};
use crate::ir::{Address, AtomicOp, Binary, Memory, Site, Value};

/// A buffer or an array.
#[derive(Clone, Copy)]
pub struct Area {
    pub start: *mut u8,
    /// The size, as one work-item sees it.
    pub bytes: usize,
    pub kind: AreaKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AreaKind {
    ReadOnly,
    /// Other threads may be using it, so every access is atomic.
    Writable,
    Status,
    Shared,
    /// The lanes' copies are interleaved, so that one index for all is a block of memory.
    Private,
}

impl AreaKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Shared => "a shared array",
            Self::Private => "a private array",
            _ => "a buffer's allocation",
        }
    }

    pub fn is_buffer(self) -> bool {
        !matches!(self, Self::Shared | Self::Private)
    }

    fn may_race(self) -> bool {
        matches!(self, Self::Writable | Self::Status)
    }
}

impl Area {
    pub fn all(code: &Code, buffers: &[Binding], arrays: *mut u8) -> Vec<Self> {
        assert_eq!(code.buffers.len(), buffers.len());
        let buffers = code.buffers.iter().zip(buffers).map(|(parameter, buffer)| {
            let kind = match (buffer.is_status, parameter.writable) {
                (true, _) => AreaKind::Status,
                (false, true) => AreaKind::Writable,
                (false, false) => AreaKind::ReadOnly,
            };
            Self { start: buffer.start, bytes: buffer.bytes, kind }
        });
        let arrays = code.arrays.iter().map(|(memory, array, offset)| {
            let shared = matches!(memory, Memory::Shared(_));
            let kind = if shared { AreaKind::Shared } else { AreaKind::Private };
            Self { start: arrays.wrapping_add(*offset), bytes: array.size_bytes(), kind }
        });
        buffers.chain(arrays).collect()
    }
}

/// An [`Address`], with its memory as an index into the machine's areas.
#[derive(Clone, Copy)]
pub struct Place {
    pub area: usize,
    pub ty: ScalarType,
    pub index: Register,
    pub site: Site,
}

/// A load or a store.
pub struct Access {
    pub place: Place,
    pub values: SmallVec<[Register; 4]>,
    pub guard: Option<Register>,
}

pub struct Atomic {
    place: Place,
    result: Register,
    /// The new contents, from the old ones and the two operands.
    update: Box<dyn Operation>,
    operands: [Register; 2],
}

impl Atomic {
    pub fn new(
        compiler: &mut Compiler<'_>,
        result: Value,
        op: AtomicOp,
        at: Address,
        operand: Value,
    ) -> Option<Self> {
        let sink = || Vectorise::<u64, u64>(PhantomData);
        let binary = |op| eval::binary(op, at.ty, sink());
        let mut operands = [compiler.value(operand); 2];
        let update = match op {
            AtomicOp::Add => binary(Binary::Add)?,
            AtomicOp::Min => binary(Binary::Min)?,
            AtomicOp::Max => binary(Binary::Max)?,
            AtomicOp::And => binary(Binary::And)?,
            AtomicOp::Or => binary(Binary::Or)?,
            AtomicOp::Xor => binary(Binary::Xor)?,
            AtomicOp::Swap => sink().take(|_, new, _| new),
            AtomicOp::CompareExchange(expected) => {
                operands[1] = compiler.value(expected);
                sink().take(|old, new, expected| if old == expected { new } else { old })
            }
        };
        let (place, result) = (compiler.place(at), compiler.value(result));
        (at.ty.size_bytes() >= 4).then_some(Self { place, result, update, operands })
    }
}

/// The bits of a primitive in memory.
///
/// # Safety
///
/// Each method needs an aligned pointer into a live area.
pub trait Word: Copy {
    type Lane: Lane;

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

/// Where the lanes of an access go, in primitives from the start of its area.
#[derive(Clone, Copy)]
enum Pattern {
    /// The lanes are one run, and the first goes to `first`.
    Strided { first: usize, step: isize },
    /// See the machine's `offsets`.
    Scattered,
}

impl Machine<'_> {
    /// The distance between the consecutive primitives of one lane.
    #[inline(always)]
    fn pitch(&self, area: &Area) -> usize {
        if area.kind == AreaKind::Private { self.code.group_size } else { 1 }
    }

    /// Checks that one lane may touch `count` primitives from `index`, and returns their offset.
    #[inline]
    pub(super) fn admit(
        &mut self,
        place: &Place,
        lane: usize,
        (index, count): (u64, usize),
        touch: Touch,
    ) -> Outcome<usize> {
        let area = self.areas[place.area];
        let (len, pitch) = (area.bytes >> place.ty.size_bytes().ilog2(), self.pitch(&area));
        if index.saturating_add(count as u64) > len as u64 {
            return out_of_bounds(place, &area, index.saturating_add(count as u64 - 1), touch);
        }
        let own = if area.kind == AreaKind::Private { lane } else { 0 };
        let offset = index as usize * pitch + own;
        if let Some(checker) = &mut self.checker {
            (0..count).try_for_each(|k| checker.touch(place, offset + k * pitch, lane, touch))?;
        }
        Ok(offset)
    }

    /// Under the checker, faults unless `index` is a multiple of `count`.
    pub(super) fn require_aligned(&self, place: &Place, index: u64, count: usize) -> Outcome {
        if self.checker.is_none() || index.is_multiple_of(count as u64) {
            return Ok(());
        }
        let ty = place.ty;
        fault(
            place.site,
            format!("misaligned access: {ty} index {index} is no multiple of {count}"),
        )
    }

    /// Checks an access of `count` primitives by each of some lanes, at least one.
    #[inline(always)]
    fn locate<W>(
        &mut self,
        at: &Place,
        lanes: &Mask,
        count: usize,
        touch: Touch,
    ) -> Outcome<Pattern> {
        let (area, hull) = (&self.areas[at.area], lanes.hull());
        if self.checker.is_none()
            && lanes.is_dense()
            && let Some(line) = self.registers.line(at.index, &hull)
            && line.first.max(line.last) as u64 + count as u64
                <= (area.bytes / size_of::<W>()) as u64
        {
            let (first, step) = (line.first as usize, line.step as isize);
            let pitch = self.code.group_size;
            return Ok(match area.kind {
                AreaKind::Private => Pattern::Strided {
                    first: first * pitch + hull.start,
                    step: step.wrapping_mul(pitch as isize).wrapping_add(1),
                },
                _ => Pattern::Strided { first, step },
            });
        }
        self.scatter(at, lanes, count, touch).map(|()| Pattern::Scattered)
    }

    #[inline(never)]
    fn scatter(&mut self, place: &Place, lanes: &Mask, count: usize, touch: Touch) -> Outcome {
        self.offsets.resize(self.code.group_size, 0);
        let (area, hull) = (self.areas[place.area], lanes.hull());
        if self.checker.is_none() && area.kind != AreaKind::Private && !place.index.wide {
            let indices = self.registers.input::<u32>(place.index, hull.clone(), 0);
            // SAFETY: `input` made these lanes valid, and nothing writes them meanwhile.
            let indices =
                unsafe { std::slice::from_raw_parts(indices.add(hull.start), hull.len()) };
            let mut highest = 0;
            for (offset, index) in self.offsets[hull].iter_mut().zip(indices) {
                *offset = *index as usize;
                highest = highest.max(*index);
            }
            if u64::from(highest) + count as u64 <= (area.bytes / place.ty.size_bytes()) as u64 {
                return Ok(());
            }
        }
        for lane in lanes.lanes() {
            let index = self.registers.get(place.index, lane);
            self.offsets[lane] = self.admit(place, lane, (index, count), touch)?;
            self.require_aligned(place, index, count)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn guarded(&self, access: &Access) -> Mask {
        match access.guard {
            Some(guard) => self.registers.filter(guard, &self.active),
            None => self.active.clone(),
        }
    }

    #[inline(never)]
    pub(super) fn load(&mut self, load: &Access) -> Outcome {
        by_size!(load.place.ty, self.load_words(load))?;
        if load.place.ty == ScalarType::Bool {
            for &to in &load.values {
                match self.registers.shape(to) {
                    Shape::Uniform(byte) => {
                        self.registers.set_shape(to, Shape::Uniform(byte.min(1)))
                    }
                    _ => self.registers.lanes_mut(to).iter_mut().for_each(|it| *it = 1u32.min(*it)),
                }
            }
        }
        Ok(())
    }

    fn load_words<W: Word>(&mut self, load: &Access) -> Outcome {
        let lanes = self.guarded(load);
        if lanes.is_empty() {
            load.values.iter().for_each(|to| self.registers.set_shape(*to, Shape::Uniform(0)));
            return Ok(());
        }
        let pattern = self.locate::<W>(&load.place, &lanes, load.values.len(), Touch::Read)?;
        let (area, hull) = (self.areas[load.place.area], lanes.hull());
        let all = lanes.count() == self.active.count();
        for (component, &to) in load.values.iter().enumerate() {
            let start = area.start.cast::<W>().wrapping_add(component * self.pitch(&area));
            if let Pattern::Strided { first, step } = pattern
                && all
                && (step == 0 || hull.len() == 1)
            {
                // SAFETY: `locate` checked the place.
                let bits = unsafe { W::load(start.add(first)) }.into();
                self.registers.set_shape(to, Shape::Uniform(bits));
                continue;
            }
            let to = self.registers.lanes_mut::<W::Lane>(to);
            if !all {
                to[self.active.hull()].fill(Default::default());
            }
            // SAFETY: `locate` checked every place, and a block is copied only if nothing races.
            unsafe {
                match pattern {
                    Pattern::Strided { first, step: 1 } if is_plain::<W>(&area) => {
                        let to = to[hull.clone()].as_mut_ptr();
                        to.copy_from_nonoverlapping(start.add(first).cast(), hull.len());
                    }
                    Pattern::Strided { first, step } => {
                        let mut at = start.add(first);
                        for to in &mut to[hull.clone()] {
                            *to = W::load(at);
                            at = at.wrapping_offset(step);
                        }
                    }
                    Pattern::Scattered if lanes.is_dense() => {
                        for (to, offset) in
                            to[hull.clone()].iter_mut().zip(&self.offsets[hull.clone()])
                        {
                            *to = W::load(start.add(*offset));
                        }
                    }
                    Pattern::Scattered => {
                        lanes.lanes().for_each(|it| to[it] = W::load(start.add(self.offsets[it])));
                    }
                }
            }
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn store(&mut self, store: &Access) -> Outcome {
        let lanes = self.guarded(store);
        if lanes.is_empty() {
            return Ok(());
        }
        by_size!(store.place.ty, self.store_words(store, &lanes))
    }

    fn store_words<W: Word>(&mut self, store: &Access, lanes: &Mask) -> Outcome {
        let pattern = self.locate::<W>(&store.place, lanes, store.values.len(), Touch::Write)?;
        let (area, hull) = (self.areas[store.place.area], lanes.hull());
        for (component, &from) in store.values.iter().enumerate() {
            let start = area.start.cast::<W>().wrapping_add(component * self.pitch(&area));
            let from = self.registers.input::<W::Lane>(from, hull.clone(), 0);
            // SAFETY: `input` made these lanes valid, `locate` checked every place, and a block is
            // copied only if nothing races.
            unsafe {
                match pattern {
                    Pattern::Strided { first, step: 1 } if is_plain::<W>(&area) => {
                        let from = from.add(hull.start);
                        from.copy_to_nonoverlapping(start.add(first).cast(), hull.len());
                    }
                    Pattern::Strided { first, step } => {
                        let mut at = start.add(first);
                        for lane in hull.clone() {
                            W::store(at, *from.add(lane));
                            at = at.wrapping_offset(step);
                        }
                    }
                    Pattern::Scattered => {
                        for lane in lanes.lanes() {
                            W::store(start.add(self.offsets[lane]), *from.add(lane));
                        }
                    }
                }
            }
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn atomic(&mut self, atomic: &Atomic) -> Outcome {
        self.scatter(&atomic.place, &self.active.clone(), 1, Touch::Atomic)?;
        by_size!(atomic.place.ty, self.update_words(atomic));
        Ok(())
    }

    fn update_words<W: Word>(&mut self, atomic: &Atomic) {
        let area = self.areas[atomic.place.area];
        for lane in self.active.lanes() {
            let [a, b] = atomic.operands.map(|operand| self.registers.get(operand, lane));
            let change = |old| atomic.update.one(old, a, b);
            // SAFETY: `scatter` checked the place.
            self.registers.lanes_mut(atomic.result)[lane] = unsafe {
                let at = area.start.cast::<W>().add(self.offsets[lane]);
                if area.kind.may_race() {
                    W::update(at, change)
                } else {
                    let old = W::load(at);
                    W::store(at, Lane::wrap(change(old.into())));
                    old
                }
            };
        }
    }
}

/// Whether lanes and memory can be exchanged as bytes.
#[inline(always)]
fn is_plain<W: Word>(area: &Area) -> bool {
    size_of::<W>() == size_of::<W::Lane>() && !area.kind.may_race()
}

#[cold]
pub fn out_of_bounds<T>(place: &Place, area: &Area, index: u64, touch: Touch) -> Outcome<T> {
    let (len, name) = (area.bytes / place.ty.size_bytes(), area.kind.name());
    let reason = format!("{touch} out of bounds: index {index} of {name} of {len} {}", place.ty);
    fault(place.site, reason)
}
