//! Finds where the lanes of an access go, and checks that it is inside its memory.

use super::area::{Area, AreaKind, Place, out_of_bounds};
use super::checker::Touch;
use super::chunks::vectorised;
use super::mask::Mask;
use super::registers::Register;
use super::shortcuts::Line;
use super::slot::Shape;
use super::{Machine, Outcome, fault};

/// The temporary that holds an access's indices. Its values take the others.
const INDICES: usize = 2;

/// Where the lanes of an access go, in primitives from the start of its area.
#[derive(Clone, Copy)]
pub enum Pattern {
    /// Lane `l` goes to `origin + l * step`, which wraps.
    Strided { origin: usize, step: usize },
    /// The lanes of the index.
    Indexed(*const u32),
    /// The machine's `offsets`.
    Scattered(*const usize),
}

impl Pattern {
    /// # Safety
    ///
    /// The lane is one of the access, and the machine has done nothing else since locating it.
    #[inline(always)]
    pub unsafe fn offset(self, lane: usize) -> usize {
        match self {
            Self::Strided { origin, step } => origin.wrapping_add(lane.wrapping_mul(step)),
            // SAFETY: the caller's promise.
            Self::Indexed(indices) => unsafe { *indices.add(lane) as usize },
            // SAFETY: the caller's promise.
            Self::Scattered(offsets) => unsafe { *offsets.add(lane) },
        }
    }

    /// Visits each lane, and its place in the memory at `start`.
    ///
    /// # Safety
    ///
    /// As for [`Self::offset`].
    #[inline(never)]
    pub unsafe fn for_each<W>(
        self,
        lanes: &Mask,
        start: *mut W,
        visit: impl Fn(usize, *mut W) + Copy,
    ) {
        // SAFETY: the caller's promise.
        let at = move |pattern: Self, lane| start.wrapping_add(unsafe { pattern.offset(lane) });
        // Each arm names its pattern, so that its loop is compiled for that one.
        match self {
            Self::Strided { origin, step } => {
                lanes.for_each(move |lane| visit(lane, at(Self::Strided { origin, step }, lane)));
            }
            Self::Indexed(indices) => {
                lanes.for_each(move |lane| visit(lane, at(Self::Indexed(indices), lane)));
            }
            Self::Scattered(_) => lanes.lanes().for_each(|lane| visit(lane, at(self, lane))),
        }
    }
}

impl Machine<'_> {
    /// The distance between the consecutive primitives of one lane.
    #[inline(always)]
    pub(super) fn pitch(&self, area: &Area) -> usize {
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
        let (len, pitch) = (area.bytes >> place.bytes.ilog2(), self.pitch(&area));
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
    pub(super) fn locate<W>(
        &mut self,
        at: &Place,
        lanes: &Mask,
        count: usize,
        touch: Touch,
    ) -> Outcome<Pattern> {
        let (area, first_lane) = (&self.areas[at.area], lanes.hull().start);
        let len = (area.bytes / size_of::<W>()) as u64;
        if self.checker.is_none()
            && let Some(line) = self.index_line(at.index, lanes)
            && line.first.max(line.last) as u64 + count as u64 <= len
        {
            let (first, step) = (line.first as usize, line.step as usize);
            let pitch = self.code.group_size;
            let (first, step) = match area.kind {
                AreaKind::Private => {
                    (first * pitch + first_lane, step.wrapping_mul(pitch).wrapping_add(1))
                }
                _ => (first, step),
            };
            let origin = first.wrapping_sub(first_lane.wrapping_mul(step));
            return Ok(Pattern::Strided { origin, step });
        }
        self.locate_each(at, lanes, count, touch)
    }

    /// The indices of some lanes, if their shape is a line or they turn out to be consecutive.
    #[inline(always)]
    fn index_line(&self, index: Register, lanes: &Mask) -> Option<Line> {
        let hull = lanes.hull();
        let Shape::Lanes(indices) = self.registers.shape(index) else {
            return self.registers.line(index, &hull);
        };
        if index.wide {
            return None;
        }
        // SAFETY: a register of this shape has every lane, and nothing writes them meanwhile.
        let indices =
            unsafe { &std::slice::from_raw_parts(indices.cast(), hull.end)[hull.start..] };
        let (first, last) = (i64::from(*indices.first()?), i64::from(*indices.last()?));
        (last - first + 1 == indices.len() as i64 && self.are_consecutive(indices))
            .then_some(Line { first, last, step: 1 })
    }

    #[inline(never)]
    fn are_consecutive(&self, indices: &[u32]) -> bool {
        vectorised(
            self.registers.arch,
            #[inline(always)]
            move || {
                let steps = indices.iter().zip(&indices[1..]).map(|(a, b)| b.wrapping_sub(*a));
                steps.fold(0, |others, step| others | step ^ 1) == 0
            },
        )
    }

    #[inline(never)]
    fn locate_each(
        &mut self,
        place: &Place,
        lanes: &Mask,
        count: usize,
        touch: Touch,
    ) -> Outcome<Pattern> {
        let area = self.areas[place.area];
        if self.checker.is_none() && area.kind != AreaKind::Private && !place.index.wide {
            let indices = self.registers.input::<u32>(place.index, lanes.hull(), INDICES);
            let len = (area.bytes >> place.bytes.ilog2()) as u64;
            let fits = |highest: u32| u64::from(highest) + count as u64 <= len;
            // SAFETY: `input` made these lanes valid, and nothing writes them meanwhile.
            if unsafe { self.highest_fits(indices, lanes, fits) } {
                return Ok(Pattern::Indexed(indices));
            }
        }
        self.offsets.resize(self.registers.lanes, 0);
        for lane in lanes.lanes() {
            let index = self.registers.get(place.index, lane);
            self.offsets[lane] = self.admit(place, lane, (index, count), touch)?;
            self.require_aligned(place, index, count)?;
        }
        Ok(Pattern::Scattered(self.offsets.as_ptr()))
    }

    /// # Safety
    ///
    /// The indices are valid in the hull of the lanes.
    #[inline(always)]
    unsafe fn highest_fits(
        &self,
        indices: *const u32,
        lanes: &Mask,
        fits: impl Fn(u32) -> bool,
    ) -> bool {
        let hull = lanes.hull();
        // SAFETY: the caller's promise.
        let all = unsafe { std::slice::from_raw_parts(indices.add(hull.start), hull.len()) };
        let highest = vectorised(
            self.registers.arch,
            #[inline(always)]
            move || all.iter().fold(0, |highest, &index| index.max(highest)),
        );
        // The gaps may hold anything.
        fits(highest) || {
            let mut highest = 0;
            lanes.for_each(|lane| highest = all[lane - hull.start].max(highest));
            fits(highest)
        }
    }
}
