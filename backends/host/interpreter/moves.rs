//! Copies between registers, and assignments to variables.

use super::chunks::{Operand, blend};
use super::mask::Mask;
use super::registers::{Lane, Register, Registers, by_width};
use super::slot::Shape;

/// `variable = value`, for the active lanes.
pub struct Assign {
    pub to: Register,
    pub from: Register,
    pub scope: Scope,
    /// Whether nothing reads `from` afterwards.
    pub consumes: bool,
}

/// Which lanes may read a variable after an assignment.
pub enum Scope {
    /// Those that are active now.
    Opens,
    /// Those that were active when its scope opened.
    Open,
    WorkGroup,
}

impl Registers {
    /// Copies to a register whose inactive lanes do not matter.
    #[inline(always)]
    pub fn copy(&mut self, to: Register, from: Register, active: &Mask) {
        match self.shape(from) {
            Shape::Uniform(bits) => self.set_shape(to, Shape::Uniform(bits)),
            Shape::Bits => {
                // SAFETY: both registers have storage, which has room for the words.
                unsafe { *self.bits(to) = *self.bits(from) };
                self.set_shape(to, Shape::Bits);
            }
            _ if self.slot(from).owns_lanes() && to.index != from.index => {
                let storage = self.output::<u32>(to).cast();
                by_width!(to, self.spell_out(from, active.hull(), storage));
            }
            shape => self.set_shape(to, shape),
        }
    }

    /// An inactive lane's index may be anything.
    #[inline(never)]
    pub fn look_up(&mut self, to: Register, table: &[u32], index: Register, active: &Mask) {
        let (indices, words) = (self.input::<u32>(index, active.hull(), 0), self.output::<u32>(to));
        for lane in active.hull() {
            // SAFETY: `input` made these lanes valid, and a result has room for every lane.
            unsafe { *words.add(lane) = table[(*indices.add(lane) as usize).min(table.len() - 1)] };
        }
    }

    #[inline(always)]
    pub fn assign(&mut self, assign: &Assign, active: &Mask) {
        let Assign { to, from, .. } = *assign;
        match assign.scope {
            Scope::Opens => self.slot_mut(to).readers = active.count() as u32,
            Scope::WorkGroup => self.slot_mut(to).readers = self.work_items as u32,
            Scope::Open => {}
        }
        if self.slot(to).readers != active.count() as u32 {
            by_width!(to, self.merge(to, from, active));
        } else if assign.consumes && self.slot(from).owns_lanes() {
            let (old, new) = (self.slot(to).storage, self.slot(from).storage);
            self.slot_mut(from).storage = old;
            self.slot_mut(from).set(Shape::Uniform(0));
            self.slot_mut(to).storage = new;
            self.slot_mut(to).set(Shape::Lanes(new));
        } else {
            self.copy(to, from, active);
        }
    }

    /// Copies the active lanes, and keeps the others.
    #[inline(never)]
    fn merge<L: Lane>(&mut self, to: Register, from: Register, active: &Mask) {
        if self.linear(to).is_some_and(|old| self.linear(from) == Some(old)) {
            return;
        }
        // Before its first assignment, a variable holds whatever last used its register.
        let old = self.slot(to);
        let is_stale = matches!(old.shape(), Shape::Lanes(_)) && old.borrowed_wide != to.wide;
        if !old.owns_lanes() && !is_stale {
            self.spell_out::<L>(to, 0..self.lanes, old.storage);
        }
        let to = self.output::<L>(to);
        let Some(choices) = active.sparse_words() else {
            return self.spell_out::<L>(from, active.hull(), to.cast());
        };
        let from = [self.operand::<L>(from, active, 0), Operand::lanes(to)];
        // SAFETY: both have the active chunks.
        unsafe { blend(self.arch, to, choices.as_ptr().cast(), from, active.chunks()) }
    }
}
