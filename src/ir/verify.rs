//! Checks the rules that every pass keeps: scopes, single definitions and types.

use super::*;
use crate::ScalarType::{Bool, U32, U64};

#[derive(Clone, Copy, PartialEq)]
enum Life {
    Ahead,
    InScope,
    Over,
}

/// The first broken rule, in words.
pub fn verify(kernel: &Kernel) -> Result<(), String> {
    verify_block(kernel, &kernel.body, &mut vec![Life::Ahead; kernel.values.len()], false)
}

fn verify_block(
    kernel: &Kernel,
    block: &[Statement],
    lives: &mut [Life],
    in_loop: bool,
) -> Result<(), String> {
    let set = |lives: &mut [Life], statement: &Statement, life| {
        statement.results().iter().for_each(|result| lives[result.index()] = life);
    };
    for statement in block {
        let is_not = |life| {
            let lives = &*lives;
            move |value: &Value| lives[value.index()] != life
        };
        if let Some(operand) = statement.operands().into_iter().find(is_not(Life::InScope)) {
            return Err(format!("{operand} is used out of its scope"));
        }
        if let Some(result) = statement.results().iter().copied().find(is_not(Life::Ahead)) {
            return Err(format!("{result} is defined twice"));
        }
        if matches!(statement, Statement::Break | Statement::Continue) && !in_loop {
            return Err("there is no loop to leave".into());
        }
        if !is_well_typed(kernel, statement) {
            return Err(format!("the types of {statement:?} do not agree"));
        }
        set(lives, statement, Life::InScope);
        for inner in statement.blocks() {
            verify_block(kernel, inner, lives, in_loop || statement.is_loop())?;
        }
        if statement.is_loop() {
            set(lives, statement, Life::Over);
        }
    }
    block.iter().for_each(|statement| set(lives, statement, Life::Over));
    Ok(())
}

fn is_well_typed(kernel: &Kernel, statement: &Statement) -> bool {
    let ty = |value: Value| kernel.type_of(value);
    let are = |values: &[Value], wanted| values.iter().all(|&value| ty(value) == wanted);
    let has_indices = statement.addresses().all(|at| matches!(ty(at.index), U32 | U64));
    has_indices
        && match *statement {
            Statement::Let(result, op) => match op {
                Op::Literal(bits) => bits & !ty(result).mask() == 0,
                Op::Argument(index) => kernel.scalars[index as usize] == ty(result),
                Op::Read(variable) => kernel.variables[variable.index()] == ty(result),
                Op::LocalId | Op::GroupId(_) | Op::NativeSubGroupSize => ty(result) == U32,
                Op::Lookup(_, index) => are(&[result, index], U32),
                Op::Binary(Binary::Shl | Binary::Shr, a, amount) => {
                    ty(a) == ty(result) && ty(amount) == U32
                }
                Op::Compare(_, a, b) | Op::Wraps(_, a, b) => {
                    ty(result) == Bool && ty(a) == ty(b) && ty(a) != Bool
                }
                Op::Select(condition, a, b) => ty(condition) == Bool && are(&[a, b], ty(result)),
                Op::Cast(a) => (ty(a) == Bool) == (ty(result) == Bool),
                Op::Bitcast(a) => ty(a).bits() == ty(result).bits(),
                _ => are(&statement.operands(), ty(result)),
            },
            Statement::Assign(variable, value) => kernel.variables[variable.index()] == ty(value),
            Statement::Load { results: ref values, from: at, guard }
            | Statement::Store { ref values, to: at, guard } => {
                are(values, at.ty) && are(guard.as_slice(), Bool)
            }
            Statement::Atomic { result, at, operand, .. } => are(&[result, operand], at.ty),
            Statement::If { condition, .. }
            | Statement::Recorded(Recorded::Check { condition, .. }) => ty(condition) == Bool,
            Statement::Recorded(Recorded::For(Counted { index, start, end, .. })) => {
                are(&[start, end], ty(index))
            }
            _ => true,
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flaw(build: impl FnOnce(&mut Builder<'_>)) -> String {
        let mut kernel = Kernel::default();
        Builder::rebuild(&mut kernel, |builder, _| build(builder));
        verify(&kernel).unwrap_err()
    }

    #[test]
    fn each_broken_rule_is_found() {
        let escapes = flaw(|builder| {
            let (condition, mut inner) = (builder.literal(Bool, 1), None);
            builder.when(condition, |builder| inner = Some(builder.literal(U32, 1)));
            builder.unary(Unary::Not, inner.unwrap());
        });
        let repeats = flaw(|builder| {
            let value = builder.literal(U32, 1);
            builder.emit(Statement::Let(value, Op::LocalId));
        });
        let mixes = flaw(|builder| {
            let (a, b) = (builder.literal(U32, 1), builder.literal(U64, 1));
            builder.binary(Binary::Add, a, b);
        });
        assert!(escapes.contains("scope") && repeats.contains("twice") && mixes.contains("types"));
        assert!(flaw(|builder| builder.emit(Statement::Break)).contains("no loop"));
    }
}
