//! Loads and stores. Nothing is touched until it is known to be inside its memory.

use smallvec::SmallVec;

use super::area::{Area, AreaKind, Place, out_of_bounds};
use super::checker::Touch;
use super::mask::Mask;
use super::registers::{CHUNK, Register};
use super::slot::Shape;
use super::word::{Word, by_size, copy_words};
use super::{Machine, Outcome, fault};
use crate::ScalarType;

/// A load or a store.
pub struct Access {
    pub place: Place,
    pub values: SmallVec<[Register; 4]>,
    pub guard: Option<Register>,
}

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
    pub(super) fn scatter(
        &mut self,
        place: &Place,
        lanes: &Mask,
        count: usize,
        touch: Touch,
    ) -> Outcome {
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

    #[inline(always)]
    pub(super) fn load(&mut self, load: &Access) -> Outcome {
        self.try_load_in_place(load).map_or_else(|| self.load_fully(load), Ok)
    }

    /// Does a load that moves nothing: the register points at the block of a read-only buffer.
    #[inline(always)]
    fn try_load_in_place(&mut self, load: &Access) -> Option<()> {
        let (&[to], size) = (&load.values[..], self.code.group_size) else { return None };
        let (first, 1) = self.registers.linear(load.place.index)? else { return None };
        let (area, bytes) = (&self.areas[load.place.area], load.place.ty.size_bytes());
        let end = first.checked_add(size as u64).filter(|end| *end <= load.place.index.mask())?;
        let applies = area.kind == AreaKind::ReadOnly
            && bytes >= 4
            && size.is_multiple_of(CHUNK)
            && end <= (area.bytes >> bytes.ilog2()) as u64
            && self.active.count() == size
            && self.checker.is_none()
            && load.guard.is_none_or(|guard| self.registers.linear(guard) == Some((1, 0)));
        let lanes = area.start.wrapping_add((first as usize).wrapping_mul(bytes));
        applies.then(|| self.registers.set_shape(to, Shape::Lanes(lanes)))
    }

    #[inline(never)]
    fn load_fully(&mut self, load: &Access) -> Outcome {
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
            // SAFETY: `locate` checked every place.
            unsafe {
                match pattern {
                    Pattern::Strided { first, step: 1 } if W::IS_LANE => {
                        let to = to[hull.clone()].as_mut_ptr().cast();
                        copy_words(start.add(first), to, hull.len(), area.kind.may_race());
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
            // SAFETY: `input` made these lanes valid, and `locate` checked every place.
            unsafe {
                match pattern {
                    Pattern::Strided { first, step: 1 } if W::IS_LANE => {
                        let from = from.add(hull.start).cast_mut().cast();
                        copy_words(from, start.add(first), hull.len(), area.kind.may_race());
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
}
