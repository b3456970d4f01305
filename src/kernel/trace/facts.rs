//! What the conditions that lead to a statement prove, so that a bounds check need not repeat it.

use super::{Id, Tracer};
use crate::ScalarType::Bool;
use crate::ir::{Binary, Compare, Op, Unary, Value};

/// How many levels of `&&`, `||` and `!` are looked through.
const DEPTH: u32 = 6;

impl Tracer {
    /// Notes that `condition` has this outcome from here to the end of the current block.
    pub fn learn(&mut self, condition: Id, outcome: bool) {
        let condition = self.value(condition);
        self.learn_within(condition, outcome, DEPTH);
    }

    fn learn_within(&mut self, condition: Value, outcome: bool, depth: u32) {
        let (Some(op), Some(depth)) =
            (self.definitions[condition.index()].op, depth.checked_sub(1))
        else {
            return;
        };
        let is = |value, wanted: bool| self.bits_of(value) == Some(wanted.into());
        let parts = match (op, outcome) {
            (Op::Compare(Compare::Lt, a, b), true) | (Op::Compare(Compare::Le, b, a), false) => {
                // A NaN fails every comparison, so a failed one proves nothing of floats.
                if !self.kernel.type_of(a).is_float() && !self.is_below(a, b) {
                    self.below.insert([a, b], self.scope());
                }
                return;
            }
            (Op::Unary(Unary::Not, a), _) => return self.learn_within(a, !outcome, depth),
            (Op::Binary(Binary::And, a, b), true) | (Op::Binary(Binary::Or, a, b), false) => [a, b],
            (Op::Select(a, b, otherwise), true) if is(otherwise, false) => [a, b],
            (Op::Select(a, then, b), false) if is(then, true) => [a, b],
            _ => return,
        };
        parts.into_iter().for_each(|part| self.learn_within(part, outcome, depth));
    }

    fn is_below(&self, a: Value, b: Value) -> bool {
        self.below.get(&[a, b]).is_some_and(|&scope| self.scope_is_open[scope])
    }

    /// Whether `index < limit`: a constant if the conditions that lead here say so.
    pub fn in_bounds(&mut self, index: Id, limit: Id) -> Id {
        let (a, b) = (self.value(index), self.value(limit));
        match self.is_below(a, b) {
            true => self.literal(Bool, 1),
            false => self.compare(Compare::Lt, index, limit),
        }
    }
}
