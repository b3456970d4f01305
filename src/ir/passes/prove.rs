//! Replaces what the [`Facts`] decide by constants. This is what removes a bounds check that the
//! kernel's own tests, its loops or its arithmetic imply.

use rustc_hash::FxHashMap;

use crate::ScalarType::{self, Bool};
use crate::ir::facts::Facts;
use crate::ir::range::Range;
use crate::ir::*;

enum Proof {
    Constant(u64),
    Same(Value),
    /// These conditions, which it reads, have these outcomes.
    Conditions(Vec<(Value, bool)>),
    /// The dividend fits 32 bits, so any larger divisor does what the largest of 32 bits does.
    SmallDividend,
    /// The loop's end fits 32 bits, and a start beyond it is as good as the end.
    SmallEnd,
    /// An inclusive loop's end is not the largest of its type.
    HasSuccessor,
}

pub fn prove(kernel: &mut Kernel) {
    let (mut proofs, mut count) = (FxHashMap::default(), 0usize);
    Facts::visit(kernel, |facts, statement| {
        proofs.extend(find(kernel, facts, statement).map(|proof| (count, proof)));
        count += 1;
    });
    let mut proofs = (0..count).map(|position| proofs.remove(&position));
    Builder::rebuild(kernel, |builder, body| apply(builder, body, &mut proofs));
}

fn find(kernel: &Kernel, facts: &Facts<'_>, statement: &Statement) -> Option<Proof> {
    let words = Range { low: 0, high: i128::from(u32::MAX) - 1 };
    let is_larger = |a, b| {
        let is_wide = kernel.type_of(a) == ScalarType::U64;
        is_wide && !facts.range(a).is_within(words) && facts.range(b).is_within(words)
    };
    match *statement {
        Statement::Let(_, Op::Literal(_)) => return None,
        Statement::Let(value, op) if !kernel.type_of(value).is_float() => {
            if let Some(bits) = facts.range(value).only(kernel.type_of(value)) {
                return Some(Proof::Constant(bits));
            }
            match op {
                Op::Binary(op @ (Binary::Min | Binary::Max), a, b) => {
                    let takes_first = facts.compare(Compare::Le, a, b)? == (op == Binary::Min);
                    return Some(Proof::Same(if takes_first { a } else { b }));
                }
                Op::Binary(Binary::Div | Binary::Rem, a, b) if is_larger(b, a) => {
                    return Some(Proof::SmallDividend);
                }
                _ => {}
            }
        }
        Statement::Recorded(Recorded::For(Counted { start, end, inclusive, .. })) => {
            let has_successor = facts.numbers(end).high < Range::all(kernel.type_of(end)).high;
            return match inclusive {
                true => has_successor.then_some(Proof::HasSuccessor),
                false => is_larger(start, end).then_some(Proof::SmallEnd),
            };
        }
        _ => {}
    }
    let is_open = |&it: &Value| kernel.type_of(it) == Bool && facts.definitions.bits(it).is_none();
    let conditions = statement.operands().into_iter().filter(is_open);
    let outcomes: Vec<_> = conditions.filter_map(|it| Some((it, facts.truth(it)?))).collect();
    (!outcomes.is_empty()).then_some(Proof::Conditions(outcomes))
}

/// `proofs` has an item for each statement, in the order of [`walk`].
fn apply(
    builder: &mut Builder<'_>,
    block: Block,
    proofs: &mut impl Iterator<Item = Option<Proof>>,
) {
    for mut statement in block {
        match (proofs.next().flatten(), &mut statement) {
            (Some(Proof::Constant(bits)), Statement::Let(_, op)) => *op = Op::Literal(bits),
            (Some(Proof::Same(value)), Statement::Let(_, op)) => *op = Op::Cast(value),
            (Some(Proof::SmallDividend), Statement::Let(_, Op::Binary(_, _, divisor))) => {
                *divisor = builder.binary_with(Binary::Min, *divisor, u32::MAX.into());
            }
            (Some(Proof::SmallEnd), Statement::Recorded(Recorded::For(counted))) => {
                counted.start = builder.binary(Binary::Min, counted.start, counted.end);
            }
            (Some(Proof::HasSuccessor), Statement::Recorded(Recorded::For(counted))) => {
                counted.end = builder.binary_with(Binary::Add, counted.end, 1);
                counted.inclusive = false;
            }
            (Some(Proof::Conditions(outcomes)), statement) => statement.map_operands(|operand| {
                let outcome = outcomes.iter().find(|(condition, _)| *condition == operand);
                outcome.map_or(operand, |&(_, holds)| builder.literal(Bool, holds.into()))
            }),
            _ => {}
        }
        for inner in statement.blocks_mut() {
            let old = std::mem::take(inner);
            *inner = builder.nested(|builder| apply(builder, old, proofs));
        }
        builder.emit(statement);
    }
}
