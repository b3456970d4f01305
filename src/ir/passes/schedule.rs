//! Orders a round of an unrolled loop so that its loads wait for memory together.

use rustc_hash::FxHashMap;

use crate::ir::*;

/// The rank of what must stay in its order, after all the rest.
const IN_ORDER: u32 = u32::MAX;

/// Sorts the operations and the loads of constant buffers by how many loads they wait for in a row.
pub fn start_loads_early(builder: &mut Builder<'_>, round: Block) -> Block {
    let mut ranked = Vec::from_iter(ranks(builder.kernel, &round).into_iter().zip(round));
    ranked.sort_by_key(|&(rank, _)| rank);
    builder.nested(|builder| {
        for same in ranked.chunk_by(|a, b| a.0 == b.0) {
            let (gathers, others): (Vec<_>, Vec<_>) = same.iter().partition(|(rank, statement)| {
                (1..IN_ORDER).contains(rank) && guard(statement).is_some()
            });
            others.into_iter().for_each(|(_, statement)| builder.emit(statement.clone()));
            gather(builder, &Vec::from_iter(gathers.into_iter().map(|(_, load)| load)));
        }
    })
}

fn ranks(kernel: &Kernel, round: &[Statement]) -> Vec<u32> {
    let mut waits = FxHashMap::default();
    let rank = |statement: &Statement| {
        let inputs = statement.operands().into_iter().filter_map(|it| waits.get(&it).copied());
        let inputs = inputs.max().unwrap_or(0);
        let (rank, results) = match statement {
            Statement::Let(_, Op::Read(_)) => (IN_ORDER, IN_ORDER),
            Statement::Let(..) => (inputs, inputs),
            Statement::Load { from, .. } if kernel.is_constant(from.memory) => {
                (inputs, inputs.saturating_add(1))
            }
            _ => (IN_ORDER, IN_ORDER),
        };
        waits.extend(statement.results().iter().map(|&result| (result, results)));
        rank
    };
    round.iter().map(rank).collect()
}

fn guard(statement: &Statement) -> Option<Value> {
    if let Statement::Load { guard, .. } = *statement { guard } else { None }
}

/// Emits guarded loads under one test of all their guards. A driver cannot then save registers by
/// making each one wait for the last.
fn gather(builder: &mut Builder<'_>, loads: &[&Statement]) {
    let guards = loads.iter().filter_map(|load| guard(load));
    let Some(all) = guards.reduce(|all, one| builder.binary(Binary::And, all, one)) else { return };
    let results = Vec::from_iter(loads.iter().flat_map(|load| load.results()).copied());
    let kept = Vec::from_iter(results.iter().map(|&it| builder.variable(builder.type_of(it))));
    let [unguarded, guarded] = [false, true].map(|is_guarded| {
        builder.nested(|builder| {
            let mut loaded = Vec::new();
            for &load in loads {
                let mut load = load.clone();
                if let Statement::Load { results, guard, .. } = &mut load {
                    results.iter_mut().for_each(|it| *it = builder.fresh(builder.type_of(*it)));
                    *guard = guard.filter(|_| is_guarded);
                }
                loaded.extend_from_slice(load.results());
                builder.emit(load);
            }
            kept.iter().zip(loaded).for_each(|(&variable, value)| builder.assign(variable, value));
        })
    });
    builder.branch(all, unguarded, guarded);
    for (result, variable) in results.into_iter().zip(kept) {
        builder.emit(Statement::Let(result, Op::Read(variable)));
    }
}
