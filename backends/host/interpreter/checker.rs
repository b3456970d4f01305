//! Finds data races and reads of unwritten arrays.
//!
//! Work-groups run one after another, and a clock ticks at the start of each and at every barrier.
//! Each primitive remembers who last read, wrote and atomically updated it, and when. Two accesses
//! are ordered if one work-item made both, or a barrier that covers both came between them.

use std::fmt;

use super::area::{Area, AreaKind, Place};
use super::code::Code;
use super::{Outcome, fault};
use crate::ir::Site;

/// The primitives whose history is allocated at once.
const PAGE: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Touch {
    Read,
    Write,
    Atomic,
    /// The start of an asynchronous copy, which leaves its target unreadable until it is awaited.
    CopyStart,
}

impl fmt::Display for Touch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Atomic => "atomic update",
            Self::CopyStart => "asynchronous copy",
        })
    }
}

/// Who made the accesses that nothing has yet ordered.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Who {
    Lane(u16),
    /// Several lanes of this sub-group.
    SubGroup(u16),
    #[default]
    Several,
}

#[derive(Clone, Copy, Default)]
struct Stamp {
    /// Zero for never.
    time: u32,
    who: Who,
    /// An index into the checker's sites.
    site: u16,
}

/// The last read, write and atomic update of a primitive, indexed by [`Touch`].
type History = [Stamp; 3];

struct Shadow {
    kind: AreaKind,
    granule: usize,
    pages: Vec<Option<Box<[History; PAGE]>>>,
}

pub struct Checker {
    clock: Clock,
    /// For each area, an index into `shadows`; `None` if nothing can write it.
    watched: Vec<Option<usize>>,
    shadows: Vec<Shadow>,
    sites: Vec<Site>,
    last_site: usize,
}

struct Clock {
    now: u32,
    group_start: u32,
    barrier: u32,
    global_barrier: u32,
    sub_group_barriers: Vec<u32>,
    sub_group_size: u16,
}

impl Clock {
    fn tick(&mut self) -> u32 {
        self.now = self.now.saturating_add(1);
        self.now
    }

    fn sub_group(&self, who: Who) -> Option<u16> {
        match who {
            Who::Lane(lane) => Some(lane / self.sub_group_size),
            Who::SubGroup(sub_group) => Some(sub_group),
            Who::Several => None,
        }
    }

    /// Whether the accesses of a stamp are sure to come before one that `who` makes now.
    #[inline]
    fn is_ordered(&self, earlier: Stamp, who: Who, kind: AreaKind) -> bool {
        if earlier.time < self.group_start {
            return earlier.time == 0 || !kind.is_buffer();
        }
        if kind.is_buffer() {
            return earlier.who == who || earlier.time < self.global_barrier;
        }
        earlier.who == who
            || earlier.time < self.barrier
            || self.sub_group(earlier.who).is_some_and(|sub_group| {
                earlier.time < self.sub_group_barriers[usize::from(sub_group)]
                    && self.sub_group(who) == Some(sub_group)
            })
    }

    /// The stamp that stands for an earlier one and a new one of the same sort.
    fn merge(&self, earlier: Stamp, new: Stamp, kind: AreaKind) -> Stamp {
        if self.is_ordered(earlier, new.who, kind) {
            return new;
        }
        if earlier.time < self.group_start {
            return earlier;
        }
        let shared = self.sub_group(new.who).filter(|it| self.sub_group(earlier.who) == Some(*it));
        Stamp { who: shared.map_or(Who::Several, Who::SubGroup), ..new }
    }
}

impl Checker {
    pub fn new(code: &Code, areas: &[Area]) -> Self {
        let (mut watched, mut shadows) = (vec![None; areas.len()], Vec::new());
        for (index, area) in areas.iter().enumerate() {
            if watched[index].is_some()
                || matches!(area.kind, AreaKind::ReadOnly | AreaKind::Status)
            {
                continue;
            }
            // Parameters that are one allocation share its history.
            let mut granule = usize::MAX;
            for alias in (0..areas.len()).filter(|other| areas[*other].start == area.start) {
                watched[alias] = Some(shadows.len());
                granule = granule.min(code.granules[alias]);
            }
            shadows.push(Shadow { kind: area.kind, granule, pages: Vec::new() });
        }
        let clock = Clock {
            now: 0,
            group_start: 0,
            barrier: 0,
            global_barrier: 0,
            sub_group_barriers: vec![0; code.group_size.div_ceil(code.sub_group_size)],
            sub_group_size: code.sub_group_size as u16,
        };
        Self { clock, watched, shadows, sites: Vec::new(), last_site: 0 }
    }

    pub fn begin_group(&mut self) {
        self.clock.group_start = self.clock.tick();
    }

    pub fn barrier(&mut self, global: bool) {
        self.clock.barrier = self.clock.tick();
        if global {
            self.clock.global_barrier = self.clock.barrier;
        }
    }

    pub fn sub_group_barrier(&mut self, sub_group: usize) {
        self.clock.sub_group_barriers[sub_group] = self.clock.tick();
    }

    pub fn watches(&self, place: &Place) -> bool {
        self.watched[place.area].is_some()
    }

    fn number(&mut self, site: Site) -> u16 {
        if !self.sites.get(self.last_site).is_some_and(|last| std::ptr::eq(*last, site)) {
            let known = self.sites.iter().position(|known| std::ptr::eq(*known, site));
            self.last_site = known.unwrap_or_else(|| {
                self.sites.push(site);
                self.sites.len() - 1
            });
        }
        self.last_site as u16
    }

    /// Records that a lane touches the primitive at `offset`, which is inside the place's area.
    pub fn touch(&mut self, place: &Place, offset: usize, lane: usize, touch: Touch) -> Outcome {
        let Some(shadow) = self.watched[place.area] else { return Ok(()) };
        let who = Who::Lane(lane as u16);
        let stamp = Stamp { time: self.clock.now, who, site: self.number(place.site) };
        let (clock, Shadow { kind, granule, pages }) = (&self.clock, &mut self.shadows[shadow]);
        let granules = place.ty.size_bytes() >> granule.ilog2();
        for at in offset * granules..(offset + 1) * granules {
            if pages.len() <= at / PAGE {
                pages.resize_with(at / PAGE + 1, || None);
            }
            let page = pages[at / PAGE].get_or_insert_with(|| Box::new([History::default(); PAGE]));
            let history = &mut page[at % PAGE];
            for other in [Touch::Write, Touch::Read, Touch::Atomic] {
                let earlier = history[other as usize];
                if (other != touch || other == Touch::Write)
                    && !clock.is_ordered(earlier, who, *kind)
                {
                    let by = match earlier.who {
                        _ if earlier.time < clock.group_start => "another work-group".into(),
                        Who::Lane(lane) => format!("work-item {lane}"),
                        _ => "other work-items".into(),
                    };
                    let (name, site) = (kind.name(), self.sites[usize::from(earlier.site)]);
                    let reason = format!(
                        "data race on index {offset} of {name}: no barrier orders this {touch} by \
                         work-item {lane} and the {other} by {by} at {site}"
                    );
                    return fault(place.site, reason);
                }
            }
            let unwritten = history[Touch::Write as usize].time < clock.group_start;
            match touch {
                Touch::Read | Touch::Atomic if unwritten && !kind.is_buffer() => {
                    let reason = format!(
                        "{touch} of unwritten memory: work-item {lane} uses {} before a store or \
                         a finished copy has set that element",
                        kind.name()
                    );
                    return fault(place.site, reason);
                }
                Touch::CopyStart => *history = History::default(),
                _ => history[touch as usize] = clock.merge(history[touch as usize], stamp, *kind),
            }
        }
        Ok(())
    }
}
