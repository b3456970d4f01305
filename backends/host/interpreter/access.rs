//! Loads and stores. Nothing is touched until it is known to be inside its memory.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::area::{Area, Place};
use super::checker::Touch;
use super::chunks::CHUNK;
use super::locate::Pattern;
use super::mask::Mask;
use super::registers::Register;
use super::slot::Shape;
use super::word::{Word, by_size, load_run, store_run};
use super::{Machine, Outcome};
use crate::ScalarType;

/// A load or a store.
pub struct Access {
    pub place: Place,
    pub values: SmallVec<[Register; 4]>,
    pub guard: Option<Register>,
}

/// Whether consecutive places are better moved a run at a time than a lane at a time.
#[inline(always)]
fn has_long_runs(lanes: &Mask) -> bool {
    (lanes.hull().len() - lanes.count()) * CHUNK <= lanes.count()
}

impl Machine<'_> {
    /// Does an access with the active lanes that its guard lets through. It is also given them all.
    #[inline(always)]
    fn guarded(
        &mut self,
        access: &Access,
        run: impl FnOnce(&mut Self, &Mask, &Mask) -> Outcome,
    ) -> Outcome {
        let active = std::mem::take(&mut self.active);
        let lanes = match access.guard.filter(|&guard| !self.always_holds(guard)) {
            Some(guard) => Cow::Owned(self.registers.filter(guard, &active)),
            None => Cow::Borrowed(&active),
        };
        let outcome = run(self, &lanes, &active);
        self.active = active;
        outcome
    }

    #[inline(always)]
    fn always_holds(&self, condition: Register) -> bool {
        self.registers.linear(condition) == Some((1, 0))
    }

    #[inline(always)]
    pub(super) fn load(&mut self, load: &Access) -> Outcome {
        self.try_load_in_place(load).map_or_else(|| self.load_fully(load), Ok)
    }

    /// Does the usual load, of one block of a buffer that nothing writes, without moving anything.
    #[inline(always)]
    fn try_load_in_place(&mut self, load: &Access) -> Option<()> {
        let &[to] = &load.values[..] else { return None };
        let (origin, 1) = self.registers.linear(load.place.index)? else { return None };
        let area = &self.areas[load.place.area];
        let lanes = self.block_in_place(area, load.place.bytes.into(), origin)?;
        let applies = origin + self.registers.lanes as u64 <= load.place.index.mask()
            && load.guard.is_none_or(|guard| self.always_holds(guard));
        applies.then(|| self.registers.set_shape(to, Shape::Lanes(lanes)))
    }

    /// The primitives from `origin` on, if a register may point at them rather than have a copy.
    #[inline(always)]
    fn block_in_place(&self, area: &Area, bytes: usize, origin: u64) -> Option<*const u8> {
        let end = origin.checked_add(self.registers.lanes.next_multiple_of(CHUNK) as u64)?;
        let may = area.is_unchanging
            && bytes >= 4
            && end <= (area.bytes >> bytes.trailing_zeros()) as u64
            && self.checker.is_none();
        may.then(|| area.start.wrapping_add(origin as usize * bytes).cast_const())
    }

    #[inline(never)]
    fn load_fully(&mut self, load: &Access) -> Outcome {
        self.guarded(load, |this, lanes, active| {
            by_size!(load.place, this.load_words(load, lanes, active))
        })?;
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

    fn load_words<W: Word>(&mut self, load: &Access, lanes: &Mask, active: &Mask) -> Outcome {
        if lanes.is_empty() {
            load.values.iter().for_each(|to| self.registers.set_shape(*to, Shape::Uniform(0)));
            return Ok(());
        }
        let pattern = self.locate::<W>(&load.place, lanes, load.values.len(), Touch::Read)?;
        let (area, arch) = (self.areas[load.place.area], self.registers.arch);
        let all = lanes.count() == active.count();
        for (component, &to) in load.values.iter().enumerate() {
            let start = area.start.cast::<W>().wrapping_add(component * self.pitch(&area));
            if all && (lanes.count() == 1 || matches!(pattern, Pattern::Strided { step: 0, .. })) {
                // SAFETY: `locate` checked the place.
                let bits = unsafe { W::load(start.add(pattern.offset(lanes.hull().start))) };
                self.registers.set_shape(to, Shape::Uniform(bits.into()));
                continue;
            }
            if let Pattern::Strided { origin, step: 1 } = pattern
                && (all && load.values.len() == 1)
                && let Some(block) = self.block_in_place(&area, size_of::<W>(), origin as u64)
            {
                self.registers.set_shape(to, Shape::Lanes(block));
                continue;
            }
            if !all {
                self.registers.lanes_mut::<W::Lane>(to)[active.hull()].fill(Default::default());
            }
            let to = self.registers.output::<W::Lane>(to);
            // SAFETY: `locate` checked every place, and a result has room for every lane.
            unsafe {
                match pattern {
                    Pattern::Strided { step: 1, .. } if has_long_runs(lanes) => {
                        lanes.for_each_run(|run| {
                            let from = start.add(pattern.offset(run.start));
                            load_run(arch, from, to.add(run.start), run.len(), &area);
                        });
                    }
                    _ => {
                        pattern.for_each(lanes, start, move |lane, at| *to.add(lane) = W::load(at))
                    }
                }
            }
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn store(&mut self, store: &Access) -> Outcome {
        self.has_written = true;
        self.guarded(store, |this, lanes, _| match lanes.is_empty() {
            true => Ok(()),
            false => by_size!(store.place, this.store_words(store, lanes)),
        })
    }

    fn store_words<W: Word>(&mut self, store: &Access, lanes: &Mask) -> Outcome {
        let pattern = self.locate::<W>(&store.place, lanes, store.values.len(), Touch::Write)?;
        let (area, arch) = (self.areas[store.place.area], self.registers.arch);
        for (component, &from) in store.values.iter().enumerate() {
            let start = area.start.cast::<W>().wrapping_add(component * self.pitch(&area));
            let from = self.registers.input::<W::Lane>(from, lanes.hull(), 0);
            // SAFETY: `input` made these lanes valid, and `locate` checked every place.
            unsafe {
                match pattern {
                    Pattern::Strided { step: 1, .. } if has_long_runs(lanes) => {
                        lanes.for_each_run(|run| {
                            let to = start.add(pattern.offset(run.start));
                            store_run(arch, from.add(run.start), to, run.len(), &area);
                        });
                    }
                    _ => pattern
                        .for_each(lanes, start, move |lane, at| W::store(at, *from.add(lane))),
                }
            }
        }
        Ok(())
    }
}
