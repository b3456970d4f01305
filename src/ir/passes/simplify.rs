//! Computes each thing once: it folds constants and constant branches, and reuses the results of
//! equal operations, of loads from constant buffers, and of reads of unchanged variables.

use std::mem::take;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ScalarType::{self, U32};
use crate::ir::fold::{Folded, fold};
use crate::ir::*;

/// A block, by its place in source order.
type Scope = usize;

#[derive(PartialEq, Eq, Hash)]
enum Work {
    Op(Op, ScalarType),
    Load { memory: Memory, ty: ScalarType, index: Value, count: usize, guard: Option<Value> },
    Check(Value),
}

struct Simplifier {
    definitions: Definitions,
    /// The results of what has been done, which hold while its scope is open.
    done: FxHashMap<Work, (Scope, SmallVec<[Value; 1]>)>,
    contents: Vec<Option<(Scope, Value)>>,
    is_open: Vec<bool>,
    scope: Scope,
    /// The definitions that need no operand, which go first.
    constants: Block,
}

pub fn simplify(kernel: &mut Kernel) {
    let mut simplifier = Simplifier {
        definitions: Definitions::default(),
        done: FxHashMap::default(),
        contents: vec![None; kernel.variables.len()],
        is_open: vec![true],
        scope: 0,
        constants: Vec::new(),
    };
    Builder::rebuild(kernel, |builder, body| simplifier.block(builder, body));
    kernel.body.splice(..0, simplifier.constants);
}

impl Simplifier {
    fn block(&mut self, builder: &mut Builder<'_>, block: Block) {
        for mut statement in block {
            if builder.has_left() {
                break;
            }
            builder.rename_operands(&mut statement);
            self.statement(builder, statement);
        }
    }

    fn nested(&mut self, builder: &mut Builder<'_>, block: &mut Block) {
        let outer = std::mem::replace(&mut self.scope, self.is_open.len());
        self.is_open.push(true);
        let old = take(block);
        *block = builder.nested(|builder| self.block(builder, old));
        self.is_open[self.scope] = false;
        self.scope = outer;
    }

    fn statement(&mut self, builder: &mut Builder<'_>, mut statement: Statement) {
        self.keep_inside_arrays(builder, &mut statement);
        match statement {
            Statement::Let(value, Op::Read(variable)) => match self.contents[variable.index()] {
                Some((scope, held)) if self.is_open[scope] => return builder.rename(value, held),
                _ => self.contents[variable.index()] = Some((self.scope, value)),
            },
            Statement::Let(value, op) => {
                let same = self.define(builder, builder.type_of(value), op);
                return builder.rename(value, same);
            }
            Statement::Assign(variable, value) => {
                self.contents[variable.index()] = Some((self.scope, value));
            }
            Statement::Load { ref results, from, ref mut guard } => {
                if !self.settle(guard) {
                    let zero = self.define(builder, from.ty, Op::Literal(0));
                    return results.iter().for_each(|&result| builder.rename(result, zero));
                }
                let (Address { memory, ty, index, .. }, count) = (from, results.len());
                let load = Work::Load { memory, ty, index, count, guard: *guard };
                if builder.kernel.is_constant(memory)
                    && let Some(earlier) = self.reuse(load, results)
                {
                    return results
                        .iter()
                        .zip(earlier)
                        .for_each(|(&it, old)| builder.rename(it, old));
                }
            }
            Statement::Store { ref mut guard, .. } => {
                if !self.settle(guard) {
                    return;
                }
            }
            Statement::Recorded(Recorded::Check { condition, .. }) => {
                let holds = self.definitions.bits(condition) == Some(1);
                if holds || self.reuse(Work::Check(condition), &[]).is_some() {
                    return;
                }
            }
            Statement::If { condition, ref mut then, ref mut otherwise } => {
                if let Some(bits) = self.definitions.bits(condition) {
                    return self.block(builder, take(if bits != 0 { then } else { otherwise }));
                }
                self.nested(builder, then);
                self.nested(builder, otherwise);
            }
            Statement::Recorded(Recorded::For(Counted {
                start, end, inclusive: false, ..
            })) if start == end => {
                return;
            }
            Statement::Loop(ref mut body)
            | Statement::Recorded(Recorded::For(Counted { ref mut body, .. })) => {
                walk(body, &mut |inner| self.forget_changes(inner));
                self.nested(builder, body);
            }
            _ => self.forget_changes(&statement),
        }
        builder.emit(statement);
    }

    fn forget_changes(&mut self, statement: &Statement) {
        let changed = match statement {
            Statement::Assign(variable, _) => std::slice::from_ref(variable),
            other => other.updated_variables(),
        };
        changed.iter().for_each(|variable| self.contents[variable.index()] = None);
    }

    /// Drops a guard that always holds. False if it never does.
    fn settle(&self, guard: &mut Option<Value>) -> bool {
        let bits = guard.and_then(|guard| self.definitions.bits(guard));
        guard.take_if(|_| bits == Some(1));
        bits != Some(0)
    }

    /// The results of the same work, if it has been done here. Otherwise it notes these.
    fn reuse(&mut self, work: Work, results: &[Value]) -> Option<SmallVec<[Value; 1]>> {
        match self.done.get(&work) {
            Some((scope, earlier)) if self.is_open[*scope] => Some(earlier.clone()),
            _ => self.done.insert(work, (self.scope, results.into())).and(None),
        }
    }

    fn define(&mut self, builder: &mut Builder<'_>, ty: ScalarType, op: Op) -> Value {
        match fold(builder.kernel, &self.definitions, ty, op) {
            Some(Folded::Same(value)) => return value,
            Some(Folded::Constant(bits)) => return self.define(builder, ty, Op::Literal(bits)),
            Some(Folded::Op(op)) => return self.define(builder, ty, op),
            Some(Folded::With(op, a, bits)) => {
                let b = self.define(
                    builder,
                    if op == Binary::Shr { U32 } else { ty },
                    Op::Literal(bits),
                );
                return self.define(builder, ty, Op::Binary(op, a, b));
            }
            None => {}
        }
        let work = Work::Op(op, ty);
        if let Some((_, earlier)) = self.done.get(&work).filter(|(scope, _)| self.is_open[*scope]) {
            return earlier[0];
        }
        let (value, is_constant) = (builder.fresh(ty), op.operands().next().is_none());
        self.definitions.insert(value, op);
        self.done.insert(work, (if is_constant { 0 } else { self.scope }, [value].into()));
        match is_constant {
            true => self.constants.push(Statement::Let(value, op)),
            false => builder.emit(Statement::Let(value, op)),
        }
        value
    }

    /// Some compilers refuse a constant index past the end of an array, even where it is never reached.
    fn keep_inside_arrays(&mut self, builder: &mut Builder<'_>, statement: &mut Statement) {
        for at in statement.addresses_mut() {
            let len = match at.memory {
                Memory::Buffer(_) => continue,
                Memory::Shared(array) => builder.kernel.shared[array as usize].len,
                Memory::Private(array) => builder.kernel.private[array as usize].len,
            };
            if self.definitions.bits(at.index) >= Some(len.into()) {
                at.index = self.define(builder, U32, Op::Literal(0));
            }
        }
    }
}
