//! A bounds check and the sum that gives its address, as one step.
//!
//! They are most of the steps of a stencil, and nearly always pass for a whole line of indices.

use super::code::{Compiler, Step};
use super::mask::Mask;
use super::registers::{Register, Registers};
use crate::ScalarType::{U32, U64};
use crate::ir::{Binary, Compare, Op, Statement};

/// `low = index as u32; fits = index < len; address = start + position; if !fits { .. }`.
pub struct Bounds {
    index: Register,
    len: Register,
    /// `None` if the position is the index, or has been computed before.
    low: Option<Register>,
    fits: Register,
    start: Register,
    position: Register,
    address: Register,
    /// The same, a statement at a time.
    pub steps: Vec<Step>,
}

impl Bounds {
    /// The check that a block begins with, with no steps yet, and the number of its statements.
    pub fn heading(block: &[Statement], compiler: &Compiler<'_>) -> Option<(Self, usize)> {
        let (cast, rest) = match *block {
            [Statement::Let(low, Op::Cast(whole)), ref rest @ ..] => (Some((low, whole)), rest),
            _ => (None, block),
        };
        let [
            Statement::Let(fits, Op::Compare(Compare::Lt, index, len)),
            Statement::Let(address, Op::Binary(Binary::Add, start, position)),
            Statement::If { condition, ref then, .. },
            ..,
        ] = *rest
        else {
            return None;
        };
        let is_index = |it| [U32, U64].contains(&compiler.kernel.type_of(it));
        let is_plain = cast
            .is_none_or(|cast| cast == (position, index) && start != position && len != position)
            && compiler.kernel.type_of(position).bits() <= compiler.kernel.type_of(index).bits();
        let is_check =
            condition == fits && then.is_empty() && is_index(index) && is_index(position);
        let [index, len, fits, start, position, address] =
            [index, len, fits, start, position, address].map(|it| compiler.value(it));
        let low = cast.map(|_| position);
        let this = Self { index, len, low, fits, start, position, address, steps: Vec::new() };
        (is_plain && is_check).then_some((this, 3 + usize::from(cast.is_some())))
    }
}

impl Registers {
    /// Does all its steps if the check passes in every lane. Otherwise it changes nothing.
    #[inline(always)]
    pub fn try_bounds(&mut self, bounds: &Bounds, active: &Mask) -> Option<()> {
        let line = self.line(bounds.index, &active.hull())?;
        let ((len, 0), (start, 0)) = (self.linear(bounds.len)?, self.linear(bounds.start)?) else {
            return None;
        };
        let (base, step) =
            self.linear(if bounds.low.is_some() { bounds.index } else { bounds.position })?;
        if line.first.max(line.last).cast_unsigned() >= len {
            return None;
        }
        if let Some(low) = bounds.low {
            self.set_linear(low, base, step);
        }
        self.set_linear(bounds.fits, 1, 0);
        self.set_linear(bounds.address, start.wrapping_add(base), step);
        Some(())
    }
}
