//! Cuts a batch where a quotient of its work-items' numbers changes.
//!
//! Kernels often divide a flat index into a row and a column. Within one row both keep their shapes, and
//! so does each index that is made of them. The work-items of a batch are independent, so until one of
//! them has written, they can start again as two batches.

use super::code::Compiler;
use super::registers::Register;
use super::{Machine, Outcome, Stop};
use crate::ir::{Binary, Definitions, Op};

/// Shorter rows cost more in steps than their shapes save.
const MIN_LANES: u64 = 64;

/// Comes before a division of integers.
pub struct Split {
    dividend: Register,
    divisor: Divisor,
}

enum Divisor {
    Register(Register),
    /// That of a shift or a mask.
    PowerOfTwo(u64),
}

impl Split {
    pub fn before(op: Op, compiler: &Compiler<'_>, known: &Definitions) -> Option<Self> {
        let Op::Binary(op, a, b) = op else { return None };
        let power = |bits: Option<u64>| {
            bits.filter(|it| it.is_power_of_two() && *it >= MIN_LANES).map(Divisor::PowerOfTwo)
        };
        let divisor = match op {
            _ if compiler.kernel.type_of(a).is_float() => None,
            Binary::Div | Binary::Rem => Some(Divisor::Register(compiler.value(b))),
            Binary::Shr => power(1u64.checked_shl(known.bits(b)? as u32)),
            Binary::And => power(known.bits(b)?.checked_add(1)),
            _ => None,
        };
        Some(Self { dividend: compiler.value(a), divisor: divisor? })
    }
}

impl Machine<'_> {
    /// Stops the batch if its active lanes do not all have one quotient, and it can start again.
    #[inline(never)]
    pub(super) fn split(&self, split: &Split) -> Outcome {
        let Some(lane) = self.second_row(split) else { return Ok(()) };
        Err(Box::new(Stop::Split { lane }))
    }

    fn second_row(&self, Split { dividend, divisor }: &Split) -> Option<usize> {
        let lanes = self.active.hull();
        let line = self.registers.line(*dividend, &lanes).filter(|line| line.step == 1)?;
        let divisor = match *divisor {
            Divisor::Register(register) => {
                self.registers.linear(register).filter(|it| it.1 == 0)?.0
            }
            Divisor::PowerOfTwo(power) => power,
        };
        let may = divisor >= MIN_LANES && !self.has_written && self.checker.is_none();
        let left = may.then(|| divisor - line.first as u64 % divisor)?;
        (left < lanes.len() as u64).then(|| lanes.start + left as usize)
    }
}
