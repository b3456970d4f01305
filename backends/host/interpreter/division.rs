//! Unsigned division of many lanes by one number. Processors have no vector instruction for it.

use super::arithmetic::Compute;
use super::chunks::map;
use super::mask::Mask;
use super::registers::{Lane, Registers};
use super::slot::Shape;

/// Which result of a division is wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Division {
    Quotient,
    Remainder,
}

impl Registers {
    /// Does a division by shifting or multiplying, if its divisor allows.
    #[inline(never)]
    pub fn try_division<L: Lane>(
        &mut self,
        step: &Compute,
        wanted: Division,
        active: &Mask,
    ) -> Option<()> {
        let Shape::Uniform(divisor @ 1..) = self.shape(step.from[1]) else { return None };
        if step.to.wide && !divisor.is_power_of_two() {
            return None;
        }
        let from = &[self.operand::<L>(step.from[0], active, 0); 3];
        let (arch, to, chunks) = (self.arch, self.output::<L>(step.to), active.chunks());
        macro_rules! each {
            (|$a:ident| $result:expr) => {
                // SAFETY: the operand has the active chunks, and a result has room for every chunk.
                unsafe { map::<L, L>(arch, to, from, chunks, move |$a, _, _| $result) }
            };
        }
        if divisor.is_power_of_two() {
            let shift = divisor.ilog2();
            match wanted {
                Division::Quotient => each!(|a| a >> shift),
                Division::Remainder => each!(|a| a & (divisor - 1)),
            }
        } else {
            // For 32-bit numbers, the quotient is the top 64 bits of a * ceil(2^64 / divisor).
            let reciprocal = u64::MAX / divisor + 1;
            let (high, low) = (reciprocal >> 32, reciprocal & u64::from(u32::MAX));
            let quotient = move |a: u64| (a * high + ((a * low) >> 32)) >> 32;
            match wanted {
                Division::Quotient => each!(|a| quotient(a)),
                Division::Remainder => each!(|a| a - quotient(a) * divisor),
            }
        }
        Some(())
    }
}
