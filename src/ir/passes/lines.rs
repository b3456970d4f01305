//! Finds the checks of a counted loop that one test before it can stand for.
//!
//! An index that moves by a fixed step with each turn is in bounds all along if it is at both ends.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ScalarType::{Bool, I32, I64, U64};
use crate::ir::*;

/// Steps and counts of turns below this cannot make an index wrap unseen.
const SMALL: u64 = 1 << 31;

/// An integer that is `first + step * turn`, wrapping.
#[derive(Clone, Copy)]
struct Line {
    first: Value,
    last: Value,
    step: Value,
    /// Whether it is all that in truth: its widenings do not hide a wrap.
    holds: Value,
}

/// Emits and gives each condition of the loop's checks that can be tested beforehand, with that test.
/// `count` is the number of turns.
pub fn provable(
    builder: &mut Builder<'_>,
    counted: &Counted,
    known: &Definitions,
    count: Value,
) -> Vec<(Value, Value)> {
    let (mut lines, mut found) = (Lines::of(builder, counted, known, count), Vec::new());
    for statement in &counted.body {
        if let Statement::Recorded(Recorded::Check { condition, fault }) = statement
            && !fault.bounds.is_empty()
        {
            lines.prove(builder, *condition, &mut |condition, test| found.push((condition, test)));
        }
    }
    found
}

/// The integers of one loop that are lines. Their ends and steps are computed before it.
struct Lines<'a> {
    known: &'a Definitions,
    index: Value,
    /// The values that the loop's body defines.
    inner: FxHashSet<Value>,
    lines: FxHashMap<Value, Line>,
    /// The number of the last turn, as a `U64`.
    last_turn: Value,
    /// What stands for a value that is the same in every turn, before the loop.
    constants: FxHashMap<Value, Value>,
}

impl<'a> Lines<'a> {
    fn of(
        builder: &mut Builder<'_>,
        counted: &Counted,
        known: &'a Definitions,
        count: Value,
    ) -> Self {
        let mut inner = FxHashSet::from_iter([counted.index]);
        walk(&counted.body, &mut |statement| inner.extend(statement.results()));
        let count = builder.cast(count, U64);
        let last_turn = builder.binary_with(Binary::Sub, count, 1);
        let line = Line {
            first: counted.start,
            last: builder.binary_with(Binary::Sub, counted.end, 1),
            step: builder.literal(builder.type_of(counted.index), 1),
            holds: builder.compare_with(Compare::Lt, last_turn, SMALL),
        };
        let (index, lines) = (counted.index, FxHashMap::from_iter([(counted.index, line)]));
        let mut this =
            Self { known, index, inner, lines, last_turn, constants: FxHashMap::default() };
        for statement in &counted.body {
            if let Statement::Let(value, op) = *statement {
                this.follow(builder, value, op);
            }
        }
        this
    }

    fn constant(&self, value: Value) -> Option<Value> {
        if self.inner.contains(&value) { self.constants.get(&value).copied() } else { Some(value) }
    }

    /// A constant is a line with no step.
    fn line(&self, builder: &mut Builder<'_>, value: Value) -> Option<Line> {
        let Some(same) = self.constant(value) else { return self.lines.get(&value).copied() };
        let (step, holds) = (builder.literal(builder.type_of(value), 0), builder.literal(Bool, 1));
        Some(Line { first: same, last: same, step, holds })
    }

    /// Notes a value of the body, if it is a constant or a line.
    fn follow(&mut self, builder: &mut Builder<'_>, value: Value, op: Op) -> Option<()> {
        let ty = Some(builder.type_of(value)).filter(|ty| !ty.is_float())?;
        if op.operands().all(|it| self.constant(it).is_some())
            && !matches!(op, Op::Read(_) | Op::Lookup(..))
        {
            let same = builder.define(ty, op.map(|it| self.constant(it).unwrap_or(it)));
            self.constants.insert(value, same);
            return Some(());
        }
        let line = match op {
            Op::Below(a, _) => self.line(builder, a)?,
            Op::Binary(op @ (Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl), x, y) => {
                let (a, b) = (self.line(builder, x)?, self.line(builder, y)?);
                let step = match (op, self.constant(x), self.constant(y)) {
                    (Binary::Add | Binary::Sub, ..) => builder.binary(op, a.step, b.step),
                    (_, _, Some(factor)) => builder.binary(op, a.step, factor),
                    (Binary::Mul, Some(factor), _) => builder.binary(op, factor, b.step),
                    _ => return None,
                };
                let (first, last) =
                    (builder.binary(op, a.first, b.first), builder.binary(op, a.last, b.last));
                Line { first, last, step, holds: builder.binary(Binary::And, a.holds, b.holds) }
            }
            Op::Cast(a) => {
                let (line, from) = (self.line(builder, a)?, builder.type_of(a));
                let [first, last, step] =
                    [line.first, line.last, line.step].map(|it| builder.cast(it, ty));
                if from.bits() >= ty.bits() || a == self.index {
                    Line { first, last, step, ..line }
                } else if from.bits() == 32 {
                    self.widened(builder, Line { first, last, ..line })
                } else {
                    return None;
                }
            }
            _ => return None,
        };
        self.lines.insert(value, line);
        Some(())
    }

    /// A line whose ends have been widened from 32 bits, and whose step has not.
    fn widened(&self, builder: &mut Builder<'_>, line: Line) -> Line {
        let (ty, signed) = (builder.type_of(line.first), builder.cast(line.step, I32));
        let (step, last_turn) = (builder.cast(signed, ty), builder.cast(self.last_turn, ty));
        let (rise, span) = (
            builder.binary(Binary::Mul, step, last_turn),
            builder.binary(Binary::Sub, line.last, line.first),
        );
        let is_straight = builder.compare(Compare::Eq, rise, span);
        Line { step, holds: builder.binary(Binary::And, line.holds, is_straight), ..line }
    }

    /// Gives `found` each part of a check that a test before the loop can vouch for, with that test.
    fn prove(
        &mut self,
        builder: &mut Builder<'_>,
        condition: Value,
        found: &mut impl FnMut(Value, Value),
    ) -> Option<()> {
        if let Some(same) = self.constant(condition) {
            found(condition, same);
            return Some(());
        }
        match self.known.op(condition)? {
            Op::Binary(Binary::And, a, b) => {
                [a, b].into_iter().for_each(|part| _ = self.prove(builder, part, found))
            }
            Op::Compare(Compare::Lt, index, len) if builder.type_of(index) == U64 => {
                let (line, len) = (self.line(builder, index)?, self.constant(len)?);
                let (step, smallest) =
                    (builder.cast(line.step, I64), builder.literal(I64, SMALL.wrapping_neg()));
                let tests = [
                    builder.compare(Compare::Le, smallest, step),
                    builder.compare_with(Compare::Lt, step, SMALL),
                    builder.compare_with(Compare::Le, len, i64::MAX as u64),
                    builder.compare(Compare::Lt, line.first, len),
                    builder.compare(Compare::Lt, line.last, len),
                ];
                let all = tests
                    .into_iter()
                    .fold(line.holds, |all, it| builder.binary(Binary::And, all, it));
                found(condition, all);
            }
            _ => {}
        }
        Some(())
    }
}
