//! Lowers labels to what every device language has: `if`, and the `break` and `continue` of the
//! innermost loop.
//!
//! A label round a loop, or round a loop's body, is that loop's own. Any other block becomes a loop
//! that runs once, unless the rest of it fits in an `else`. To leave several loops, each one's `break`
//! is followed by the test of a flag.

use std::mem::take;

use crate::ScalarType::Bool;
use crate::ir::*;

/// The most `else`s that one labelled block may nest. Compilers limit their depth.
const MAX_NESTING: usize = 4;

#[derive(Default)]
struct OpenLoop {
    breaks: Option<Label>,
    continues: Option<Label>,
    /// The outer labels that it is left for, and the flag of each.
    escapes: Vec<(Label, Variable)>,
}

pub fn lower(kernel: &mut Kernel) {
    Builder::rebuild(kernel, |builder, body| block(builder, body, &mut Vec::new()));
}

fn block(builder: &mut Builder<'_>, statements: Block, loops: &mut Vec<OpenLoop>) {
    for mut statement in statements {
        match statement {
            Statement::Recorded(Recorded::Leave(label)) => leave(builder, label, loops),
            Statement::Recorded(Recorded::Labelled(label, body)) => {
                labelled(builder, label, body, loops)
            }
            _ if statement.is_loop() => repeat(builder, statement, None, loops),
            _ => {
                for inner in statement.blocks_mut() {
                    let old = take(inner);
                    *inner = builder.nested(|builder| block(builder, old, loops));
                }
                builder.emit(statement);
            }
        }
    }
}

fn is_leave(statement: &Statement, label: Label) -> bool {
    matches!(statement, Statement::Recorded(Recorded::Leave(other)) if *other == label)
}

fn has_leave(statements: &[Statement], label: Label) -> bool {
    contains(statements, &|statement| is_leave(statement, label))
}

fn labelled(builder: &mut Builder<'_>, label: Label, mut body: Block, loops: &mut Vec<OpenLoop>) {
    nest_in_else(&mut body, label, MAX_NESTING);
    let first = body.iter().position(|it| has_leave(std::slice::from_ref(it), label));
    let mut rest = body.split_off(first.unwrap_or(body.len()));
    block(builder, body, loops);
    match &rest[..] {
        [] => {}
        [only] if only.is_loop() => repeat(builder, rest.remove(0), Some(label), loops),
        _ => {
            rest.extend((!leaves(&rest)).then_some(Statement::Break));
            repeat(builder, Statement::Loop(rest), Some(label), loops);
        }
    }
}

/// Drops the leaves that come last anyway, after moving what follows an `if` that leaves to its other side.
fn nest_in_else(body: &mut Block, label: Label, depth: usize) {
    body.pop_if(|last| is_leave(last, label));
    let Some(first) = body.iter().position(|it| has_leave(std::slice::from_ref(it), label)) else {
        return;
    };
    let mut rest = body.split_off(first + 1);
    if let Statement::If { then, otherwise, .. } = &mut body[first]
        && depth > 0
    {
        match (leaves(then), leaves(otherwise)) {
            (true, false) => otherwise.append(&mut rest),
            (false, true) => then.append(&mut rest),
            _ => {}
        }
        if rest.is_empty() {
            nest_in_else(then, label, depth - 1);
            nest_in_else(otherwise, label, depth - 1);
        }
    }
    body.append(&mut rest);
}

fn repeat(
    builder: &mut Builder<'_>,
    mut statement: Statement,
    breaks: Option<Label>,
    loops: &mut Vec<OpenLoop>,
) {
    loops.push(OpenLoop { breaks, ..OpenLoop::default() });
    for body in statement.blocks_mut() {
        let mut old = take(body);
        if let ([Statement::Recorded(Recorded::Labelled(label, inner))], Some(open)) =
            (&mut old[..], loops.last_mut())
        {
            open.continues = Some(*label);
            old = take(inner);
        }
        *body = builder.nested(|builder| block(builder, old, loops));
    }
    let escapes = loops.pop().map(|open| open.escapes).unwrap_or_default();
    escapes.iter().for_each(|&(_, flag)| builder.set(flag, 0));
    builder.emit(statement);
    for (label, flag) in escapes {
        let has_escaped = builder.read(flag);
        builder.when(has_escaped, |builder| leave(builder, label, loops));
    }
}

fn leave(builder: &mut Builder<'_>, label: Label, loops: &mut [OpenLoop]) {
    let innermost = loops.last_mut().expect("a label that is left has become a loop's");
    if innermost.continues == Some(label) {
        return builder.emit(Statement::Continue);
    }
    if innermost.breaks != Some(label) {
        let flag = match innermost.escapes.iter().find(|(other, _)| *other == label) {
            Some(&(_, flag)) => flag,
            None => innermost.escapes.push_mut((label, builder.variable(Bool))).1,
        };
        builder.set(flag, 1);
    }
    builder.emit(Statement::Break);
}
