//! Conditions that differ between lanes in no simple way. They are kept as a bit for each lane.

use std::ops::Range;

use pulp::Arch;

use super::arithmetic::Compute;
use super::chunks::{self, ChunkBits, Operand};
use super::mask::{Mask, Words};
use super::registers::{Lane, Register, Registers, by_width};
use super::shortcuts::Shortcut;
use super::slot::Shape;

/// Writes some lanes' bits as zeros and ones, and leaves the other lanes as they are.
///
/// # Safety
///
/// `to` has the whole chunks of these lanes.
pub unsafe fn spell_out_bits<L: Lane>(arch: Arch, bits: Words, lanes: Range<usize>, to: *mut L) {
    let (lanes, old) = (Mask::dense(lanes), Operand::lanes(to));
    let ([zero, one], chunks) = ([0, 1].map(Operand::uniform), lanes.chunks());
    let all = lanes.words();
    let set: Words = std::array::from_fn(|word| all[word] & bits[word]);
    // SAFETY: the caller's promise.
    unsafe {
        chunks::blend(arch, to, all.as_ptr().cast(), [zero, old], chunks);
        chunks::blend(arch, to, set.as_ptr().cast(), [one, old], chunks);
    }
}

impl Registers {
    /// Where a register of the shape [`Shape::Bits`] has them.
    #[inline(always)]
    pub fn bits(&self, register: Register) -> *mut Words {
        self.slot(register).storage.cast()
    }

    /// A bit for each lane, which for an active lane is whether the condition holds.
    #[inline]
    fn truth(&self, condition: Register, active: &Mask) -> Words {
        match self.shape(condition) {
            Shape::Uniform(bit) => [bit.wrapping_neg(); _],
            Shape::Run { start, end } => Mask::dense(start..end).words(),
            // SAFETY: a register of this shape has storage, which has room for the words.
            Shape::Bits => unsafe { *self.bits(condition) },
            _ => {
                let (flags, mut words) = (self.operand::<u32>(condition, active, 0), [0; _]);
                let (to, chunks) = (words.as_mut_ptr().cast::<ChunkBits>(), active.chunks());
                // SAFETY: the operand has the active chunks, and the words have bits for them all.
                unsafe { chunks::test::<u32>(self.arch, to, &[flags; 3], chunks, |a, _, _| a & 1) };
                words
            }
        }
    }

    /// Gives its shape to a condition whose bits have been written: uniform, if the active lanes agree.
    #[inline]
    pub fn settle_bits(&mut self, condition: Register, active: &Mask) {
        // SAFETY: a result has storage, which has room for the words.
        let agreed = active.agreed_bit(unsafe { &*self.bits(condition) });
        self.set_shape(condition, agreed.map_or(Shape::Bits, |bit| Shape::Uniform(bit.into())));
    }

    /// `!`, `&` or `|` of conditions.
    #[inline(never)]
    pub fn logic(&mut self, step: &Compute, active: &Mask) {
        let (a, b) = (self.truth(step.from[0], active), self.truth(step.from[1], active));
        let words: Words = match step.shortcut {
            Shortcut::And => std::array::from_fn(|word| a[word] & b[word]),
            Shortcut::Or => std::array::from_fn(|word| a[word] | b[word]),
            _ => a.map(|word| !word),
        };
        // SAFETY: a result has storage, which has room for the words.
        unsafe { *self.bits(step.to) = words };
        self.settle_bits(step.to, active);
    }

    /// The active lanes in which a condition holds.
    #[inline(always)]
    pub fn filter(&self, condition: Register, active: &Mask) -> Mask {
        match self.shape(condition) {
            Shape::Uniform(0) => Mask::default(),
            Shape::Uniform(_) => active.clone(),
            Shape::Run { start, end } => active.within(start..end),
            _ => active.flagged(&self.truth(condition, active)),
        }
    }

    #[inline(always)]
    pub fn select(&mut self, to: Register, from: [Register; 3], active: &Mask) {
        match self.shape(from[0]) {
            Shape::Uniform(0) => self.copy(to, from[2], active),
            Shape::Uniform(_) => self.copy(to, from[1], active),
            _ => by_width!(to, self.select_lanes(to, from, active)),
        }
    }

    #[inline(never)]
    fn select_lanes<L: Lane>(&mut self, to: Register, from: [Register; 3], active: &Mask) {
        let choices = self.truth(from[0], active);
        let from = [self.operand::<L>(from[1], active, 1), self.operand::<L>(from[2], active, 2)];
        let to = self.output::<L>(to);
        // SAFETY: the operands have the active chunks, and a result has room for every chunk.
        unsafe { chunks::blend(self.arch, to, choices.as_ptr().cast(), from, active.chunks()) }
    }
}
