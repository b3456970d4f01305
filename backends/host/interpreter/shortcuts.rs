//! Arithmetic on whole [`Shape`]s, in constant time.

use std::ops::Range;

use super::arithmetic::Compute;
use super::registers::Shape;
use crate::ScalarType;
use crate::ir::{Binary, Compare, Op, Unary};

/// The rule by which an operation may give a shape without looking at each lane.
#[derive(Clone, Copy)]
pub enum Shortcut {
    None,
    Add,
    Sub,
    Mul,
    Shl,
    /// Monotonic in its first operand: equal results at the two ends hold in between.
    Quotient,
    Remainder,
    /// A minimum or a maximum.
    Extreme,
    Cast,
    Compare(Compare),
    Not,
    And,
    Or,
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
            Op::Binary(Binary::Min | Binary::Max, ..) => Self::Extreme,
            Op::Compare(compare, ..) => Self::Compare(compare),
            Op::Cast(_) if is_index(to) => Self::Cast,
            _ => Self::None,
        }
    }
}

/// Evenly spaced integers that are not negative and do not wrap, over some lanes.
#[derive(Clone, Copy)]
pub struct Line {
    pub first: i64,
    pub last: i64,
    pub step: i64,
}

impl Line {
    #[inline(always)]
    pub fn of(shape: Shape, ty: ScalarType, lanes: &Range<usize>) -> Option<Self> {
        let (base, step) = linear(shape)?;
        let (step, mask) = match ty.size_bytes() {
            8 => (step as i64, u64::MAX),
            _ => (i64::from(step as i32), u32::MAX.into()),
        };
        let first = base.wrapping_add((step as u64).wrapping_mul(lanes.start as u64)) & mask;
        let last = (first as i64).checked_add(step.checked_mul(lanes.len() as i64 - 1)?)?;
        let limit = (mask >> u32::from(ty.is_signed())).min(i64::MAX as u64 / 2);
        (first <= limit && last as u64 <= limit).then_some(Self { first: first as i64, last, step })
    }

    /// The shape whose lane `lane` holds `first`.
    fn shape(first: u64, step: i64, lane: usize) -> Shape {
        let step = step as u64;
        match step {
            0 => Shape::Uniform(first),
            _ => Shape::Ramp { base: first.wrapping_sub(step.wrapping_mul(lane as u64)), step },
        }
    }
}

#[inline(always)]
fn linear(shape: Shape) -> Option<(u64, u64)> {
    match shape {
        Shape::Uniform(bits) => Some((bits, 0)),
        Shape::Ramp { base, step } => Some((base, step)),
        _ => None,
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
    // The lanes in which `a - b < bound`.
    let below = |bound: i64| match (first < bound, last < bound) {
        (true, true) => lanes.clone(),
        (false, false) => lanes.start..lanes.start,
        (true, false) => lanes.start..lanes.start + ((bound - 1 - first) / step) as usize + 1,
        (false, true) => lanes.start + ((first - bound) / -step) as usize + 1..lanes.end,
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

impl Compute {
    /// The shape of the result over `lanes`, which are at least two, if a rule gives it.
    #[inline(always)]
    pub fn shortcut(&self, a: Shape, b: Shape, lanes: Range<usize>) -> Option<Shape> {
        let ty = self.from[0].ty;
        let ramp = |base: u64, step: u64| match step & self.to.ty.mask() {
            0 => Some(Shape::Uniform(base & self.to.ty.mask())),
            _ => Some(Shape::Ramp { base, step }),
        };
        match self.shortcut {
            Shortcut::None => None,
            Shortcut::Add => {
                let (a, b) = (linear(a)?, linear(b)?);
                ramp(a.0.wrapping_add(b.0), a.1.wrapping_add(b.1))
            }
            Shortcut::Sub => {
                let (a, b) = (linear(a)?, linear(b)?);
                ramp(a.0.wrapping_sub(b.0), a.1.wrapping_sub(b.1))
            }
            Shortcut::Mul => match (linear(a)?, linear(b)?) {
                ((base, step), (factor, 0)) | ((factor, 0), (base, step)) => {
                    ramp(base.wrapping_mul(factor), step.wrapping_mul(factor))
                }
                _ => None,
            },
            Shortcut::Shl => {
                let ((base, step), Shape::Uniform(by)) = (linear(a)?, b) else { return None };
                ramp(self.operation.one(base, by, 0), self.operation.one(step, by, 0))
            }
            Shortcut::Cast if self.to.ty.size_bytes() <= ty.size_bytes() => {
                let (base, step) = linear(a)?;
                ramp(base, step)
            }
            Shortcut::Cast => {
                let a = Line::of(a, ty, &lanes)?;
                Some(Line::shape(a.first as u64, a.step, lanes.start))
            }
            Shortcut::Compare(op) => {
                compare(op, Line::of(a, ty, &lanes)?, Line::of(b, ty, &lanes)?, &lanes)
            }
            _ => self.rarer_shortcut(a, b, lanes),
        }
    }

    fn rarer_shortcut(&self, a: Shape, b: Shape, lanes: Range<usize>) -> Option<Shape> {
        let line = |shape| Line::of(shape, self.from[0].ty, &lanes);
        let ends = |a: Line, b: Line| {
            let at = |a: i64, b: i64| self.operation.one(a as u64, b as u64, 0) as i64;
            (at(a.first, b.first), at(a.last, b.last))
        };
        match self.shortcut {
            Shortcut::Quotient => {
                let (first, last) = ends(line(a)?, line(b).filter(|b| b.step == 0)?);
                (first == last).then_some(Shape::Uniform(first as u64))
            }
            Shortcut::Remainder => {
                let a = line(a)?;
                let (first, last) = ends(a, line(b).filter(|b| b.step == 0)?);
                let unbroken = last - first == a.last - a.first;
                unbroken.then(|| Line::shape(first as u64, a.step, lanes.start))
            }
            Shortcut::Extreme => {
                let lines = [line(a)?, line(b)?];
                let chosen = ends(lines[0], lines[1]);
                lines.iter().position(|it| (it.first, it.last) == chosen).map(|it| [a, b][it])
            }
            Shortcut::Not => complement(truth(a, &lanes)?, &lanes),
            Shortcut::And => {
                let (a, b) = (truth(a, &lanes)?, truth(b, &lanes)?);
                Some(run(a.start.max(b.start)..a.end.min(b.end), &lanes))
            }
            Shortcut::Or => match (truth(a, &lanes)?, truth(b, &lanes)?) {
                (none, some) | (some, none) if none.is_empty() => Some(run(some, &lanes)),
                (a, b) => (a.start <= b.end && b.start <= a.end)
                    .then(|| run(a.start.min(b.start)..a.end.max(b.end), &lanes)),
            },
            _ => None,
        }
    }
}
