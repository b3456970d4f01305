//! Lifts operations out of the loops that they do not depend on.

use std::mem::take;

use crate::ir::*;

pub fn hoist(kernel: &mut Kernel) {
    let mut depths = vec![0; kernel.values.len()];
    hoist_in(&mut kernel.body, 0, &mut depths);
}

/// `depths` has the number of loops round the definition of each value so far.
fn hoist_in(block: &mut Block, depth: u32, depths: &mut [u32]) {
    for mut statement in take(block) {
        let is_loop = statement.is_loop();
        for inner in statement.blocks_mut() {
            hoist_in(inner, depth + u32::from(is_loop), depths);
            if is_loop {
                block.extend(inner.extract_if(.., |it| is_invariant(it, depth, depths)));
            }
        }
        statement.results().iter().for_each(|result| depths[result.index()] = depth);
        block.push(statement);
    }
}

/// Whether it depends on nothing deeper than `depth`, to which it is then taken to move.
fn is_invariant(statement: &Statement, depth: u32, depths: &mut [u32]) -> bool {
    match *statement {
        // An index may be in range only once the loop has been entered.
        Statement::Let(_, Op::Read(_) | Op::Lookup(..)) => false,
        Statement::Let(value, op) if op.operands().all(|it| depths[it.index()] <= depth) => {
            depths[value.index()] = depth;
            true
        }
        _ => false,
    }
}
