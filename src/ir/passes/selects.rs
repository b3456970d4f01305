//! Turns a short `if` that only computes values into selects, with both sides computed.

use std::mem::take;

use crate::ir::*;

/// The most operations that the two sides may have together.
const MAX_SPECULATED: usize = 8;

pub fn convert(kernel: &mut Kernel) {
    let mut reads = vec![0; kernel.variables.len()];
    walk(&kernel.body, &mut |statement| {
        if let Statement::Let(_, Op::Read(variable)) = statement {
            reads[variable.index()] += 1;
        }
    });
    convert_block(&mut kernel.body, &reads);
}

fn convert_block(block: &mut Block, reads: &[u32]) {
    let mut rest = take(block).into_iter();
    while let Some(mut statement) = rest.next() {
        statement.blocks_mut().for_each(|inner| convert_block(inner, reads));
        let selects = selects(&statement, rest.as_slice(), reads);
        match (statement, selects) {
            (Statement::If { then, otherwise, .. }, Some(selects)) => {
                let sides = then.into_iter().chain(otherwise);
                block.extend(sides.filter(|it| matches!(it, Statement::Let(..))));
                rest.by_ref().take(selects.len()).for_each(drop);
                block.extend(selects);
            }
            (statement, _) => block.push(statement),
        }
    }
}

/// A side's operations, and the assignments that end it.
fn split(side: &[Statement]) -> (&[Statement], &[Statement]) {
    let is_cheap = |statement: &&Statement| match statement {
        // An index may be in range only under its condition.
        Statement::Let(_, Op::Lookup(..) | Op::Binary(Binary::Pow | Binary::Atan2, ..)) => false,
        Statement::Let(_, Op::Unary(op, _)) => !op.is_transcendental(),
        other => matches!(other, Statement::Let(..)),
    };
    side.split_at(side.iter().take_while(is_cheap).count())
}

/// What replaces the first of the `following` statements, if they read the only results of a short `if`.
fn selects(statement: &Statement, following: &[Statement], reads: &[u32]) -> Option<Block> {
    let Statement::If { condition, then, otherwise } = statement else { return None };
    let [(first, a), (second, b)] = [then, otherwise].map(|side| split(side));
    if first.len() + second.len() > MAX_SPECULATED || a.len() != b.len() {
        return None;
    }
    let triples = a.iter().zip(b).zip(following.get(..a.len())?);
    let select = |triple: ((&Statement, &Statement), &Statement)| match triple {
        (
            (Statement::Assign(x, a), Statement::Assign(y, b)),
            Statement::Let(result, Op::Read(z)),
        ) if x == y && x == z && reads[x.index()] == 1 => {
            Some(Statement::Let(*result, Op::Select(*condition, *a, *b)))
        }
        _ => None,
    };
    triples.map(select).collect()
}
