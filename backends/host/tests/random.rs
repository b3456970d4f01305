//! Random kernels must give what running each work-item alone gives. That tests the masks, the
//! shapes, the batches and the reuse of registers, none of which the plain interpreter here has.

use std::panic::Location;

use fastrand::Rng;

use super::{NATIVE_WAYS, Way, run};
use crate::ScalarType::{self, Bool, I32, I64, U32, U64};
use crate::ir::eval::{self, Apply};
use crate::ir::*;

const INTEGERS: [ScalarType; 4] = [U32, I32, U64, I64];

const GLOBAL_ID: Value = Value(0);
const GROUPS: u64 = 2;

struct Generator {
    rng: Rng,
    kernel: Kernel,
    values: Vec<Value>,
    variables: Vec<Variable>,
}

impl Generator {
    fn define(&mut self, block: &mut Block, ty: ScalarType, op: Op) -> Value {
        let value = Value(self.kernel.values.len() as u32);
        self.kernel.values.push(ty);
        self.values.push(value);
        block.push(Statement::Let(value, op));
        value
    }

    fn declare(&mut self, block: &mut Block, value: Value) -> Variable {
        let variable = Variable(self.kernel.variables.len() as u32);
        self.kernel.variables.push(self.kernel.type_of(value));
        block.push(Statement::Assign(variable, value));
        variable
    }

    fn pick(&mut self, block: &mut Block, ty: ScalarType) -> Value {
        let known = self.values.iter().filter(|value| self.kernel.type_of(**value) == ty);
        let known: Vec<Value> = known.copied().collect();
        match self.rng.choice(known) {
            Some(value) if self.rng.u8(..4) > 0 => value,
            _ if ty == Bool => self.condition(block),
            _ if self.rng.bool() => self.define(block, ty, Op::Cast(GLOBAL_ID)),
            _ => {
                let bits = [self.rng.i64(-3..4), self.rng.i64(0..90), i64::from(i32::MAX) - 20];
                let bits = bits[self.rng.usize(..5) / 2] as u64 & ty.mask();
                self.define(block, ty, Op::Literal(bits))
            }
        }
    }

    fn condition(&mut self, block: &mut Block) -> Value {
        let ty = INTEGERS[self.rng.usize(..4)];
        let compare = [Compare::Eq, Compare::Ne, Compare::Lt, Compare::Le][self.rng.usize(..4)];
        let op = Op::Compare(compare, self.pick(block, ty), self.pick(block, ty));
        self.define(block, Bool, op)
    }

    fn arithmetic(&mut self, block: &mut Block) {
        use Binary::*;
        let ty = INTEGERS[self.rng.usize(..4)];
        let [a, b] = [(); 2].map(|()| self.pick(block, ty));
        let [p, q] = [(); 2].map(|()| self.pick(block, Bool));
        let (ty, op) = match self.rng.u8(..10) {
            0 => (Bool, Op::Binary([And, Or, Xor][self.rng.usize(..3)], p, q)),
            1 => (Bool, Op::Unary(Unary::Not, p)),
            2 => (ty, Op::Select(p, a, b)),
            3 => (INTEGERS[self.rng.usize(..4)], Op::Cast(a)),
            4 => (ty.unsigned(), Op::Bitcast(a)),
            5 => (ty, Op::Binary([Shl, Shr][self.rng.usize(..2)], a, self.pick(block, U32))),
            _ => {
                let op = [Add, Sub, Mul, Div, Rem, Min, Max, And][self.rng.usize(..8)];
                (ty, Op::Binary(op, a, b))
            }
        };
        self.define(block, ty, op);
    }

    /// Folds a value into the work-item's own element of the buffer.
    fn observe(&mut self, block: &mut Block) {
        let value = self.values[self.rng.usize(..self.values.len())];
        let site = Location::caller();
        let at = Address { memory: Memory::Buffer(0), ty: U64, index: GLOBAL_ID, site };
        let guard = self.rng.bool().then(|| self.pick(block, Bool));
        let old = Value(self.kernel.values.len() as u32);
        self.kernel.values.push(U64);
        block.push(Statement::Load { results: vec![old], from: at, guard });
        let factor = self.define(block, U64, Op::Literal(0x9e37_79b9_7f4a_7c15));
        let mixed = self.define(block, U64, Op::Binary(Binary::Mul, old, factor));
        let wide = self.define(block, U64, Op::Cast(value));
        let new = self.define(block, U64, Op::Binary(Binary::Add, mixed, wide));
        block.push(Statement::Store { values: vec![new], to: at, guard });
    }

    fn repeat(&mut self, block: &mut Block, depth: u32) {
        let [zero, one, limit] = [0, 1, 3].map(|n| self.define(block, U32, Op::Literal(n)));
        let counter = self.declare(block, zero);
        let (known, mut body) = (self.values.len(), Block::new());
        let count = self.define(&mut body, U32, Op::Read(counter));
        let condition = self.define(&mut body, Bool, Op::Compare(Compare::Le, limit, count));
        let then = vec![Statement::Break];
        body.push(Statement::If { condition, then, otherwise: vec![] });
        let next = self.define(&mut body, U32, Op::Binary(Binary::Add, count, one));
        body.push(Statement::Assign(counter, next));
        body.extend(self.block(depth - 1, true));
        self.values.truncate(known);
        block.push(Statement::Loop(body));
    }

    fn block(&mut self, depth: u32, in_loop: bool) -> Block {
        let (values, variables) = (self.values.len(), self.variables.len());
        let mut block = Block::new();
        for _ in 0..self.rng.u32(..6 + 5 * depth) {
            match (self.rng.u8(..12), self.rng.choice(&self.variables).copied()) {
                (0, _) => {
                    let value = self.values[self.rng.usize(..self.values.len())];
                    let variable = self.declare(&mut block, value);
                    self.variables.push(variable);
                }
                (1 | 2, Some(variable)) => {
                    let value = self.pick(&mut block, self.kernel.variables[variable.index()]);
                    block.push(Statement::Assign(variable, value));
                }
                (3 | 4, Some(variable)) => {
                    let ty = self.kernel.variables[variable.index()];
                    self.define(&mut block, ty, Op::Read(variable));
                }
                (5, _) if depth > 0 => {
                    let condition = self.pick(&mut block, Bool);
                    let [mut then, otherwise] = [(); 2].map(|()| self.block(depth - 1, in_loop));
                    match self.rng.u8(..12) {
                        0 => then.push(Statement::Return),
                        1..=3 if in_loop => then.push(Statement::Break),
                        4..=6 if in_loop => then.push(Statement::Continue),
                        _ => {}
                    }
                    block.push(Statement::If { condition, then, otherwise });
                }
                (6, _) if depth > 0 => self.repeat(&mut block, depth),
                (7..=9, _) => self.observe(&mut block),
                _ => self.arithmetic(&mut block),
            }
        }
        self.values.truncate(values);
        self.variables.truncate(variables);
        block
    }
}

fn random_kernel(seed: u64) -> Kernel {
    let mut rng = Rng::with_seed(seed);
    let kernel = Kernel {
        group_size: [1, 2, 16, 37, 70][rng.usize(..5)],
        buffers: vec![BufferParam::Writable],
        ..Kernel::default()
    };
    let mut generator = Generator { rng, kernel, values: Vec::new(), variables: Vec::new() };
    let mut body = Block::new();
    let [local, group, size, first] = [1, 2, 3, 4].map(Value);
    generator.kernel.values = vec![U32; 5];
    body.extend([
        Statement::Let(local, Op::LocalId),
        Statement::Let(group, Op::GroupId(0)),
        Statement::Let(size, Op::Literal(generator.kernel.group_size.into())),
        Statement::Let(first, Op::Binary(Binary::Mul, group, size)),
        Statement::Let(GLOBAL_ID, Op::Binary(Binary::Add, first, local)),
    ]);
    // A kernel that uses the others may be able to tell its work-groups apart.
    let known = if generator.rng.u8(..4) == 0 { 5 } else { 1 };
    generator.values.extend((0..known).map(Value));
    body.extend(generator.block(3, false));
    Kernel { body, ..generator.kernel }
}

struct WorkItem<'a> {
    kernel: &'a Kernel,
    id: u64,
    values: Vec<u64>,
    variables: Vec<u64>,
    element: u64,
}

impl WorkItem<'_> {
    fn evaluate(&self, op: Op, to: ScalarType) -> Option<u64> {
        let mut operands = [0; 3];
        op.operands().zip(&mut operands).for_each(|(from, to)| *to = self.values[from.index()]);
        let (apply, ty) = (Apply(operands), |value| self.kernel.type_of(value));
        match op {
            Op::Literal(bits) => Some(bits),
            Op::LocalId => Some(self.id % u64::from(self.kernel.group_size)),
            Op::GroupId(_) => Some(self.id / u64::from(self.kernel.group_size)),
            Op::Read(variable) => Some(self.variables[variable.index()]),
            Op::Unary(op, a) => eval::unary(op, ty(a), apply),
            Op::Binary(op, a, _) => eval::binary(op, ty(a), apply),
            Op::Compare(op, a, _) => eval::compare(op, ty(a), apply),
            Op::Select(..) => Some(operands[2 - operands[0] as usize]),
            Op::Cast(a) => eval::cast(ty(a), to, apply),
            Op::Bitcast(_) => Some(operands[0]),
            _ => None,
        }
    }

    /// The error is the statement that left the block early.
    fn run<'b>(&mut self, block: &'b [Statement]) -> Result<(), &'b Statement> {
        for statement in block {
            let holds = |guard: &Option<Value>| guard.is_none_or(|it| self.values[it.index()] == 1);
            match statement {
                Statement::Let(to, op) => {
                    self.values[to.index()] = self.evaluate(*op, self.kernel.type_of(*to)).unwrap();
                }
                Statement::Assign(to, from) => {
                    self.variables[to.index()] = self.values[from.index()]
                }
                Statement::Load { results, guard, .. } => {
                    self.values[results[0].index()] = if holds(guard) { self.element } else { 0 };
                }
                Statement::Store { values, guard, .. } if holds(guard) => {
                    self.element = self.values[values[0].index()];
                }
                Statement::Store { .. } => {}
                Statement::If { condition, then, otherwise, .. } => {
                    self.run(if holds(&Some(*condition)) { then } else { otherwise })?;
                }
                Statement::Loop(body) => loop {
                    match self.run(body) {
                        Ok(()) | Err(Statement::Continue) => {}
                        Err(Statement::Break) => break,
                        Err(exit) => return Err(exit),
                    }
                },
                exit => return Err(exit),
            }
        }
        Ok(())
    }
}

#[test]
fn work_groups_agree_with_single_work_items() {
    for seed in 0..3000 {
        let kernel = random_kernel(seed);
        let alone = |id| {
            let (values, variables) =
                (vec![0; kernel.values.len()], vec![0; kernel.variables.len()]);
            let mut item = WorkItem { kernel: &kernel, id, values, variables, element: 1 };
            _ = item.run(&kernel.body);
            item.element
        };
        let expected: Vec<u64> = (0..GROUPS * u64::from(kernel.group_size)).map(alone).collect();

        let interpreted = if seed % 4 == 0 { Way::Checker } else { Way::Interpreter };
        let results = |way| run(&kernel, way, GROUPS, vec![1; expected.len()]);
        assert_eq!(results(interpreted).as_ref(), Some(&expected), "seed {seed}");
        let native = NATIVE_WAYS[seed as usize % NATIVE_WAYS.len()];
        if let Some(actual) = results(native) {
            assert_eq!(actual, expected, "seed {seed}, {native:?}");
        }
    }
}
