//! Operations that a whole sub-group does together.

use super::registers::Register;
use super::{Machine, Outcome, fault};
use crate::ir::Site;

pub struct Shuffle {
    pub to: Register,
    pub from: Register,
    pub lane: Register,
    pub site: Site,
}

impl Machine<'_> {
    /// The sub-groups that have active lanes. Under the checker, each must be active as a whole.
    pub(super) fn sub_groups(&self, site: Site) -> Outcome<Vec<usize>> {
        let (size, hull) = (self.code.sub_group_size, self.active.hull());
        let mut found = Vec::new();
        for sub_group in hull.start / size..hull.end.div_ceil(size) {
            match self.active.within(sub_group * size..(sub_group + 1) * size).count() {
                0 => {}
                arrived if arrived < size && self.checker.is_some() => {
                    let reason = format!(
                        "divergent sub-group operation: only {arrived} of the {size} work-items \
                         of sub-group {sub_group} reach it"
                    );
                    return fault(site, reason);
                }
                _ => found.push(sub_group),
            }
        }
        Ok(found)
    }

    #[inline(never)]
    pub(super) fn sub_group_barrier(&mut self, site: Site) -> Outcome {
        if self.checker.is_some() {
            for sub_group in self.sub_groups(site)? {
                self.checker.iter_mut().for_each(|checker| checker.sub_group_barrier(sub_group));
            }
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn shuffle(&mut self, shuffle: &Shuffle) -> Outcome {
        let size = self.code.sub_group_size;
        for sub_group in self.sub_groups(shuffle.site)? {
            let first = sub_group * size;
            for lane in first..first + size {
                let source = self.registers.get(shuffle.lane, lane) as usize;
                if source >= size && self.checker.is_some() {
                    let reason = format!("shuffle out of bounds: lane {source} of {size}");
                    return fault(shuffle.site, reason);
                }
                let bits = self.registers.get(shuffle.from, first + source.min(size - 1));
                self.registers.lanes_mut(shuffle.to)[lane] = bits as u32;
            }
        }
        Ok(())
    }
}
