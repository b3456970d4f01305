//! Moves bounds checks out of inner loops, and gives a GPU several turns to do at once.
//!
//! Where a test of its [lines](super::lines) passes, a copy of the loop without their checks takes as
//! many turns as it can: in full rounds, then half a round, a quarter and so on. The loop itself takes
//! the rest, which is all of them if the test fails. The loads of a round [go first](super::schedule), as
//! [vectors](super::vectors) where they can, so that their waits overlap.

use super::{lines, schedule, vectors};
use crate::ScalarType::Bool;
use crate::ir::*;

/// The most statements of a round.
const MAX_STATEMENTS: u64 = 256;
/// A loop that is known to be shorter is not worth the test.
const MIN_TURNS: u64 = 8;

/// Whether it copied a loop. `turns`, a power of two, are wanted in each round.
pub fn unroll(kernel: &mut Kernel, turns: u64) -> bool {
    let (mut known, mut has_copied) = (Definitions::of(kernel), false);
    let is_candidate = |it: &Statement| matches!(it, Statement::Recorded(Recorded::For(counted)) if worth_copying(counted, &known, turns).is_some());
    if !contains(&kernel.body, &is_candidate) {
        return false;
    }
    let (uniformity, may_hint) = (
        Uniformity::of(kernel, true),
        turns > 1 && !contains(&kernel.body, &Statement::is_collective),
    );
    let is_own_load = |it: &Statement| matches!(it, Statement::Load { from: Address { memory: Memory::Buffer(_), index, .. }, .. } if uniformity.value(*index) == Spread::WorkItem);
    Builder::rewrite(kernel, |builder, mut statement| {
        if let Statement::Recorded(Recorded::For(counted)) = &mut statement
            && let Some(turns) = worth_copying(counted, &known, turns)
        {
            // Left to itself, a compiler saves registers by making these loads one after another.
            if may_hint && contains(&counted.body, &is_own_load) {
                builder.kernel.groups_per_unit.get_or_insert(1);
            }
            counted.start = copy_loop(builder, &mut known, counted, turns);
            has_copied = true;
        }
        builder.emit(statement);
    });
    has_copied
}

/// How many turns a round of the copy takes, if there is to be one.
fn worth_copying(counted: &Counted, known: &Definitions, wanted: u64) -> Option<u64> {
    let (mut size, mut has_checks, mut is_plain) = (0, false, !counted.inclusive);
    walk(&counted.body, &mut |statement| {
        size += 1;
        has_checks |= matches!(statement, Statement::Recorded(Recorded::Check { .. }));
        is_plain &= !statement.is_loop() && !statement.is_collective();
        is_plain &= !matches!(statement, Statement::Break | Statement::Continue);
    });
    let ends = known.bits(counted.start).zip(known.bits(counted.end));
    let is_short = ends.is_some_and(|(start, end)| end.wrapping_sub(start) < MIN_TURNS);
    let turns =
        (0..=wanted.ilog2()).map(|power| 1 << power).rfind(|turns| turns * size <= MAX_STATEMENTS);
    turns.filter(|_| has_checks && is_plain && !is_short && !leaves(&counted.body))
}

/// A loop's turns without the checks that have been tested.
struct Unchecked<'a> {
    counted: &'a Counted,
    /// Each condition that is known to hold, and a value that says so.
    proved: Vec<(Value, Value)>,
}

impl Unchecked<'_> {
    /// Emits the turn whose index is `first + turn`.
    fn turn(&self, builder: &mut Builder<'_>, first: Value, turn: u64) {
        let &Counted { index, end, ref body, .. } = self.counted;
        let own = builder.binary_with(Binary::Add, first, turn);
        let mut given = self.proved.clone();
        given.push((index, builder.define(builder.type_of(own), Op::Below(own, end))));
        // The index does not wrap, so the sum can follow a widening, where it shows which loads are neighbours.
        for statement in body {
            if let Statement::Let(value, Op::Cast(from)) = *statement
                && from == index
                && !builder.type_of(value).is_float()
            {
                let wide = builder.cast(first, builder.type_of(value));
                given.push((value, builder.binary_with(Binary::Add, wide, turn)));
            }
        }
        builder.copy(body, &given);
    }

    /// The statements of `turns` turns from `start + done` on. It adds the tests that they need.
    fn round(
        &self,
        builder: &mut Builder<'_>,
        known: &mut Definitions,
        start: Value,
        done: impl FnOnce(&mut Builder<'_>) -> Value,
        turns: u64,
        tests: &mut Vec<Value>,
    ) -> Block {
        let mut body = builder.nested(|builder| {
            let done = done(builder);
            let first = advanced(builder, start, done);
            (0..turns).for_each(|turn| self.turn(builder, first, turn));
        });
        if turns > 1 && !contains(&body, &Statement::leaves_block) {
            known.add(&body);
            tests.extend(vectors::merge(builder, known, &mut body));
            body = schedule::start_loads_early(builder, body);
        }
        body
    }
}

fn advanced(builder: &mut Builder<'_>, start: Value, done: Value) -> Value {
    let done = builder.cast(done, builder.type_of(start));
    builder.binary(Binary::Add, start, done)
}

/// Emits the test and the copy, and gives the index at which the copy ends.
fn copy_loop(
    builder: &mut Builder<'_>,
    known: &mut Definitions,
    counted: &Counted,
    turns: u64,
) -> Value {
    let (ty, end) = (builder.type_of(counted.end).unsigned(), counted.end);
    let from = builder.binary(Binary::Min, counted.start, end);
    let count = builder.binary(Binary::Sub, end, from);
    let count = builder.cast(count, ty);
    let (conditions, mut tests): (Vec<_>, Vec<_>) =
        lines::provable(builder, counted, known, count).into_iter().unzip();
    if conditions.is_empty() && turns == 1 {
        return counted.start;
    }
    let (yes, zero) = (builder.literal(Bool, 1), builder.literal(ty, 0));
    known.insert(yes, Op::Literal(1));
    let unchecked =
        Unchecked { counted, proved: conditions.into_iter().map(|it| (it, yes)).collect() };
    // Only a constant start is known to be aligned, and a test of any other would often fail.
    let start = if known.bits(counted.start).is_some() { counted.start } else { from };

    let index = builder.fresh(ty);
    let done = |builder: &mut Builder<'_>| builder.binary_with(Binary::Mul, index, turns);
    let body = unchecked.round(builder, known, start, done, turns, &mut tests);
    let parts = (1..turns.ilog2()).rev().map(|power| {
        let done = |builder: &mut Builder<'_>| {
            builder.binary_with(Binary::And, count, u64::MAX << (power + 1))
        };
        (1 << power, unchecked.round(builder, known, start, done, 1 << power, &mut tests))
    });
    let parts = Vec::from_iter(parts);

    let passes = tests.into_iter().fold(yes, |all, test| builder.binary(Binary::And, all, test));
    let taken = builder.select(passes, count, zero);
    let rounds = builder.binary_with(Binary::Div, taken, turns);
    builder.emit(
        Recorded::For(Counted { index, start: zero, end: rounds, inclusive: false, body }).into(),
    );
    for (turns, body) in parts {
        let bit = builder.binary_with(Binary::And, taken, turns);
        let is_left = builder.compare(Compare::Ne, bit, zero);
        builder.branch(is_left, body, Vec::new());
    }
    let done = builder.binary_with(Binary::And, taken, if turns > 1 { !1 } else { !0 });
    let reached = advanced(builder, from, done);
    // It is no further than the end, which keeps it as narrow as that is.
    builder.binary(Binary::Min, reached, end)
}
