//! Merges loads of neighbouring primitives of a constant buffer into one load of 16 bytes.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::ScalarType;
use crate::ir::fold::zero_bits;
use crate::ir::*;

const VECTOR_BYTES: usize = 16;
/// How many operations deep an index is taken apart.
const DEPTH: u32 = 10;

/// An index, as a sum of multiples of values and a constant.
#[derive(Default)]
struct Sum {
    terms: BTreeMap<Value, u64>,
    constant: u64,
}

impl Sum {
    fn add(&mut self, known: &Definitions, value: Value, factor: u64, depth: u32) {
        match (known.op(value), depth.checked_sub(1)) {
            (Some(Op::Literal(bits)), _) => {
                self.constant = self.constant.wrapping_add(factor.wrapping_mul(bits))
            }
            (Some(Op::Below(a, _)), Some(depth)) => self.add(known, a, factor, depth),
            (Some(Op::Binary(Binary::Add, a, b)), Some(depth)) => {
                [a, b].into_iter().for_each(|term| self.add(known, term, factor, depth));
            }
            (Some(Op::Binary(Binary::Mul, a, b)), Some(depth))
                if let Some(bits) = known.bits(b) =>
            {
                self.add(known, a, factor.wrapping_mul(bits), depth);
            }
            _ => {
                let total = self.terms.entry(value).or_default();
                *total = total.wrapping_add(factor);
            }
        }
    }
}

/// Whether it is a scalar argument, such as the start of a view.
fn is_argument(known: &Definitions, value: Value) -> bool {
    match known.op(value) {
        Some(Op::Cast(a) | Op::Below(a, _)) => is_argument(known, a),
        op => matches!(op, Some(Op::Argument(_))),
    }
}

fn always_holds(known: &Definitions, condition: Value) -> bool {
    match known.op(condition) {
        Some(Op::Binary(Binary::And, a, b)) => always_holds(known, a) && always_holds(known, b),
        op => op == Some(Op::Literal(1)),
    }
}

/// The loads that would make one vector: for each of its primitives, a load's place and its result.
#[derive(Default)]
struct Run(BTreeMap<u64, (usize, Value)>);

/// Merges the loads of a block that is run to its end. It emits and gives the tests that the result
/// needs to pass: that the arguments in their indices are aligned, as the start of a view mostly is.
pub fn merge(builder: &mut Builder<'_>, known: &Definitions, block: &mut Block) -> Vec<Value> {
    let mut runs = FxHashMap::<(Memory, ScalarType, Vec<(Value, u64)>, u64), Run>::default();
    for (place, statement) in block.iter().enumerate() {
        if let Statement::Load { results, from, guard } = statement
            && let [result] = results[..]
            && builder.kernel.is_constant(from.memory)
            && from.ty.size_bytes() >= 4
            && guard.is_none_or(|guard| always_holds(known, guard))
        {
            let (mut index, width) = (Sum::default(), (VECTOR_BYTES / from.ty.size_bytes()) as u64);
            index.add(known, from.index, 1, DEPTH);
            let key = (from.memory, from.ty, Vec::from_iter(index.terms), index.constant / width);
            runs.entry(key).or_default().0.entry(index.constant % width).or_insert((place, result));
        }
    }

    let mut runs = Vec::from_iter(runs);
    runs.sort_by_key(|(_, run)| run.0.values().min().copied());
    let (mut tests, mut changes) = (Vec::new(), BTreeMap::new());
    for ((_, ty, terms, _), Run(loads)) in runs {
        let width = (VECTOR_BYTES / ty.size_bytes()) as u64;
        let is_aligned = |&(term, factor): &(Value, u64)| {
            factor.trailing_zeros() + zero_bits(builder.kernel, known, term, DEPTH) >= width.ilog2()
        };
        let doubtful =
            Vec::from_iter(terms.into_iter().filter(|it| !is_aligned(it)).map(|(term, _)| term));
        let is_testable =
            |term| is_argument(known, term) && !block.iter().any(|it| it.results().contains(&term));
        if loads.len() as u64 != width || !doubtful.iter().copied().all(is_testable) {
            continue;
        }
        for term in doubtful {
            let excess = builder.binary_with(Binary::And, term, width - 1);
            tests.push(builder.compare_with(Compare::Eq, excess, 0));
        }
        let results = Vec::from_iter(loads.values().map(|&(_, result)| result));
        changes.extend(loads.values().map(|&(place, _)| (place, None)));
        // The vector is loaded where the earliest of them was.
        let earliest = loads.into_iter().min_by_key(|&(_, (place, _))| place);
        changes.extend(earliest.map(|(position, (place, _))| (place, Some((position, results)))));
    }

    let old = std::mem::take(block);
    *block = builder.nested(|builder| {
        for (place, statement) in old.into_iter().enumerate() {
            match (changes.remove(&place), statement) {
                (Some(Some((position, results))), Statement::Load { from, .. }) => {
                    let index = builder.binary_with(Binary::Sub, from.index, position);
                    builder.emit(Statement::Load {
                        results,
                        from: Address { index, ..from },
                        guard: None,
                    });
                }
                (Some(_), _) => {}
                (None, statement) => builder.emit(statement),
            }
        }
    });
    tests
}
