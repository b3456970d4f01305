//! Arithmetic on whole [`Shape`]s, in constant time.

use std::ops::Range;

use super::arithmetic::Compute;
use super::mask::Mask;
use super::registers::{Register, Registers};
use super::slot::Shape;
use super::tag;
use crate::ScalarType;
use crate::ir::{Binary, Compare, Op, Unary};

/// The rule by which an operation may give a shape without looking at each lane.
#[derive(Clone, Copy)]
#[repr(u16)]
pub enum Shortcut {
    None = tag(0),
    Add = tag(1),
    Sub = tag(2),
    Mul = tag(3),
    Shl = tag(4),
    /// Monotonic in its first operand: equal results at the two ends hold in between.
    Quotient = tag(5),
    Remainder = tag(6),
    /// An `&` of integers, which is a remainder if the second is all low bits.
    LowBits = tag(7),
    Min = tag(8),
    Max = tag(9),
    /// A cast to a type that is no wider.
    Narrow = tag(10),
    Widen = tag(11),
    Compare(Compare) = tag(12),
    Not = tag(13),
    And = tag(14),
    Or = tag(15),
}

impl Shortcut {
    pub fn of(op: Op, from: ScalarType, to: ScalarType) -> Self {
        let is_index = |ty: ScalarType| !ty.is_float() && ty.size_bytes() >= 4;
        match op {
            Op::Unary(Unary::Not, _) if from == ScalarType::Bool => Self::Not,
            Op::Binary(Binary::And, ..) if from == ScalarType::Bool => Self::And,
            Op::Binary(Binary::Or, ..) if from == ScalarType::Bool => Self::Or,
            _ if !is_index(from) => Self::None,
            Op::Binary(Binary::Add, ..) => Self::Add,
            Op::Binary(Binary::Sub, ..) => Self::Sub,
            Op::Binary(Binary::Mul, ..) => Self::Mul,
            Op::Binary(Binary::Shl, ..) => Self::Shl,
            Op::Binary(Binary::Div | Binary::Shr, ..) => Self::Quotient,
            Op::Binary(Binary::Rem, ..) => Self::Remainder,
            Op::Binary(Binary::And, ..) => Self::LowBits,
            Op::Binary(Binary::Min, ..) => Self::Min,
            Op::Binary(Binary::Max, ..) => Self::Max,
            Op::Compare(compare, ..) => Self::Compare(compare),
            Op::Cast(_) if is_index(to) && to.size_bytes() <= from.size_bytes() => Self::Narrow,
            Op::Cast(_) if is_index(to) => Self::Widen,
            _ => Self::None,
        }
    }

    /// Whether it is on conditions. It may then apply even if an operand has no shape.
    pub fn is_logic(self) -> bool {
        matches!(self, Self::Not | Self::And | Self::Or)
    }
}

/// Evenly spaced integers that are not negative and do not wrap, over some lanes.
#[derive(Clone, Copy)]
pub struct Line {
    pub first: i64,
    pub last: i64,
    pub step: i64,
}

impl Registers {
    #[inline(always)]
    pub fn line(&self, register: Register, lanes: &Range<usize>) -> Option<Line> {
        let (base, step) = self.linear(register)?;
        let first = base.wrapping_add(step.wrapping_mul(lanes.start as u64)) & register.mask();
        let (step, limit) = match register.wide {
            true => (i32::try_from(step as i64).ok()?, 1 << 61),
            false => (step as i32, u64::from(u32::MAX >> u32::from(register.signed))),
        };
        let (step, steps) = (i64::from(step), (lanes.end - lanes.start) as i64 - 1);
        let last = (first as i64).wrapping_add(step * steps);
        (first.max(last as u64) <= limit).then_some(Line { first: first as i64, last, step })
    }

    /// Gives a register evenly spaced lanes, of which `lane` holds `first`.
    fn set_line(&mut self, register: Register, first: i64, step: i64, lane: usize) {
        self.set_linear(register, (first - step * lane as i64) as u64, step as u64);
    }
}

/// The lanes in which a condition holds.
fn truth(shape: Shape, lanes: &Range<usize>) -> Option<Range<usize>> {
    match shape {
        Shape::Uniform(0) => Some(0..0),
        Shape::Uniform(_) => Some(lanes.clone()),
        Shape::Run { start, end } => Some(start.max(lanes.start)..end.min(lanes.end)),
        _ => None,
    }
}

#[inline(always)]
fn run(truth: Range<usize>, lanes: &Range<usize>) -> Shape {
    match truth.len() {
        0 => Shape::Uniform(0),
        count if count == lanes.len() => Shape::Uniform(1),
        _ => Shape::Run { start: truth.start, end: truth.end },
    }
}

fn complement(truth: Range<usize>, lanes: &Range<usize>) -> Option<Shape> {
    if truth.is_empty() {
        Some(Shape::Uniform(1))
    } else if truth.start == lanes.start {
        Some(run(truth.end..lanes.end, lanes))
    } else {
        (truth.end == lanes.end).then(|| run(lanes.start..truth.start, lanes))
    }
}

#[inline(always)]
fn compare(op: Compare, a: Line, b: Line, lanes: &Range<usize>) -> Option<Shape> {
    let (first, last, step) = (a.first - b.first, a.last - b.last, a.step - b.step);
    // Dividing takes as long as the rest of the step.
    let steps = |span: i64| if step.abs() == 1 { span } else { span / step.abs() } as usize + 1;
    // The lanes in which `a - b < bound`.
    let below = |bound: i64| match (first < bound, last < bound) {
        (true, true) => lanes.clone(),
        (false, false) => lanes.start..lanes.start,
        (true, false) => lanes.start..lanes.start + steps(bound - 1 - first),
        (false, true) => lanes.start + steps(first - bound)..lanes.end,
    };
    let equal = || match (below(0), below(1)) {
        (less, most) if less.is_empty() => most,
        (less, most) if step >= 0 => less.end..most.end,
        (less, most) => most.start..less.start,
    };
    match op {
        Compare::Lt => Some(run(below(0), lanes)),
        Compare::Le => Some(run(below(1), lanes)),
        Compare::Eq => Some(run(equal(), lanes)),
        Compare::Ne => complement(equal(), lanes),
    }
}

impl Registers {
    /// Does a step by one of the rules that most steps of most kernels follow, if one applies.
    #[inline(always)]
    pub fn try_common_shortcut(&mut self, step: &Compute, lanes: Range<usize>) -> Option<()> {
        let (to, [left, right, _]) = (step.to, step.from);
        let (a, b) = (self.linear(left)?, self.linear(right)?);
        let (base, by) = match step.shortcut {
            Shortcut::Add => (a.0.wrapping_add(b.0), a.1.wrapping_add(b.1)),
            Shortcut::Sub => (a.0.wrapping_sub(b.0), a.1.wrapping_sub(b.1)),
            Shortcut::Mul if a.1 == 0 || b.1 == 0 => {
                (a.0.wrapping_mul(b.0), a.0.wrapping_mul(b.1) | a.1.wrapping_mul(b.0))
            }
            // A linear `bool` is uniform.
            Shortcut::Not => (a.0 ^ 1, 0),
            Shortcut::And => (a.0 & b.0, 0),
            Shortcut::Or => (a.0 | b.0, 0),
            Shortcut::Narrow => a,
            Shortcut::Widen => {
                let a = self.line(left, &lanes)?;
                ((a.first - a.step * lanes.start as i64) as u64, a.step as u64)
            }
            Shortcut::Compare(op) if a.1 | b.1 == 0 && !left.signed => {
                let holds = match op {
                    Compare::Lt | Compare::Le => a.0 < b.0 || (op == Compare::Le && a.0 == b.0),
                    Compare::Eq | Compare::Ne => (a.0 == b.0) == (op == Compare::Eq),
                };
                (holds.into(), 0)
            }
            Shortcut::Compare(op @ (Compare::Lt | Compare::Le)) => {
                let (a, b) = (self.line(left, &lanes)?, self.line(right, &lanes)?);
                let bound = i64::from(op == Compare::Le);
                let holds = a.first - b.first < bound;
                (holds == (a.last - b.last < bound)).then_some((holds.into(), 0))?
            }
            _ => return None,
        };
        self.set_linear(to, base, by);
        Some(())
    }

    /// Does a step by any other rule, if one applies. At least two lanes are active.
    #[inline(never)]
    pub fn try_rare_shortcut(&mut self, step: &Compute, active: &Mask) -> Option<()> {
        let (to, [left, right, _], lanes) = (step.to, step.from, &active.hull());
        let lines = || Some((self.line(left, lanes)?, self.line(right, lanes)?));
        let ends = |a: Line, b: Line| {
            let at = |a: i64, b: i64| step.operation.one(a as u64, b as u64, 0) as i64;
            (at(a.first, b.first), at(a.last, b.last))
        };
        match step.shortcut {
            Shortcut::Shl => {
                let ((base, by), (amount, 0)) = (self.linear(left)?, self.linear(right)?) else {
                    return None;
                };
                let [base, by] = [base, by].map(|bits| step.operation.one(bits, amount, 0));
                self.set_linear(to, base, by);
            }
            Shortcut::Compare(op) => {
                let (a, b) = lines()?;
                self.set_shape(to, compare(op, a, b, lanes)?);
            }
            Shortcut::Quotient => {
                let (a, b) = lines().filter(|(_, b)| b.step == 0)?;
                let (first, _) = Some(ends(a, b)).filter(|(first, last)| first == last)?;
                self.set_line(to, first, 0, 0);
            }
            Shortcut::Remainder | Shortcut::LowBits => {
                let (a, b) = lines().filter(|(_, b)| b.step == 0)?;
                let (first, last) = ends(a, b);
                let divides =
                    matches!(step.shortcut, Shortcut::Remainder) || b.first & (b.first + 1) == 0;
                if !divides || last - first != a.last - a.first {
                    return None;
                }
                self.set_line(to, first, a.step, lanes.start);
            }
            Shortcut::Min | Shortcut::Max => {
                let (a, b) = lines()?;
                let [lower, higher] =
                    if a.first + a.last <= b.first + b.last { [a, b] } else { [b, a] };
                if lower.first > higher.first || lower.last > higher.last {
                    return None;
                }
                let chosen = if matches!(step.shortcut, Shortcut::Min) { lower } else { higher };
                self.set_line(to, chosen.first, chosen.step, lanes.start);
            }
            Shortcut::Not => {
                self.set_shape(to, complement(truth(self.shape(left), lanes)?, lanes)?)
            }
            Shortcut::And | Shortcut::Or => return self.join(step, active),
            _ => return None,
        }
        Some(())
    }

    /// `&` or `|` of conditions.
    fn join(&mut self, step: &Compute, active: &Mask) -> Option<()> {
        let (to, [left, right, _], lanes) = (step.to, step.from, &active.hull());
        let is_or = matches!(step.shortcut, Shortcut::Or);
        for (known, other) in [(left, right), (right, left)] {
            if let Shape::Uniform(bit) = self.shape(known) {
                self.copy(to, if (bit == 1) == is_or { known } else { other }, active);
                return Some(());
            }
        }
        let (a, b) = (truth(self.shape(left), lanes)?, truth(self.shape(right), lanes)?);
        let truth = match is_or {
            false => a.start.max(b.start)..a.end.min(b.end),
            true if a.is_empty() => b,
            true if b.is_empty() => a,
            true if a.start <= b.end && b.start <= a.end => a.start.min(b.start)..a.end.max(b.end),
            true => return None,
        };
        self.set_shape(to, run(truth, lanes));
        Some(())
    }
}
