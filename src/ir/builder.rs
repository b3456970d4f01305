//! How a pass writes a kernel's new body.

use std::mem::{replace, take};

use super::*;

/// Appends statements to a block, and gives their values and variables a place in the kernel.
pub struct Builder<'a> {
    pub kernel: &'a mut Kernel,
    block: Block,
    /// What stands for each value from here on; most often itself.
    names: Vec<Value>,
}

impl<'a> Builder<'a> {
    /// Gives the kernel the body that `build` makes of its old one.
    pub fn rebuild(kernel: &'a mut Kernel, build: impl FnOnce(&mut Self, Block)) {
        let (body, names) = (take(&mut kernel.body), (0..kernel.values.len() as u32).map(Value));
        let mut builder = Self { names: names.collect(), kernel, block: Vec::new() };
        build(&mut builder, body);
        builder.kernel.body = builder.block;
    }

    /// Has `replace` emit what takes the place of each statement, after those inside it.
    pub fn rewrite(kernel: &'a mut Kernel, mut replace: impl FnMut(&mut Self, Statement)) {
        Self::rebuild(kernel, |builder, body| builder.rewrite_block(body, &mut replace));
    }

    fn rewrite_block(&mut self, block: Block, replace: &mut impl FnMut(&mut Self, Statement)) {
        for mut statement in block {
            self.rename_operands(&mut statement);
            for inner in statement.blocks_mut() {
                let old = take(inner);
                *inner = self.nested(|this| this.rewrite_block(old, replace));
            }
            replace(self, statement);
        }
    }

    /// Emits a copy of some statements, which defines values of its own. Each of `given` is replaced.
    pub fn copy(&mut self, block: &[Statement], given: &[(Value, Value)]) {
        let mut copies: rustc_hash::FxHashMap<_, _> = given.iter().copied().collect();
        let mut block = block.to_vec();
        walk_mut(&mut block, &mut |statement| {
            statement.map_operands(|value| copies.get(&value).copied().unwrap_or(value));
            for result in statement.results_mut() {
                let copy = self.fresh(self.type_of(*result));
                copies.entry(replace(result, copy)).or_insert(copy);
            }
        });
        self.block.extend(block);
    }

    /// Makes the statements that follow use `new` in place of `old`.
    pub fn rename(&mut self, old: Value, new: Value) {
        self.names[old.index()] = new;
    }

    pub fn rename_operands(&self, statement: &mut Statement) {
        statement.map_operands(|value| self.names[value.index()]);
    }

    pub fn emit(&mut self, statement: Statement) {
        self.block.push(statement);
    }

    /// Whether what has been emitted ends by leaving its block.
    pub fn has_left(&self) -> bool {
        leaves(&self.block)
    }

    /// The block of what `build` emits.
    pub fn nested(&mut self, build: impl FnOnce(&mut Self)) -> Block {
        let outer = take(&mut self.block);
        build(self);
        replace(&mut self.block, outer)
    }

    pub fn branch(&mut self, condition: Value, then: Block, otherwise: Block) {
        self.emit(Statement::If { condition, then, otherwise });
    }

    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let then = self.nested(then);
        self.branch(condition, then, Vec::new());
    }

    pub fn unless(&mut self, condition: Value, otherwise: impl FnOnce(&mut Self)) {
        let otherwise = self.nested(otherwise);
        self.branch(condition, Vec::new(), otherwise);
    }

    /// Emits a loop of `body` for each index from `start` to just before `end`.
    pub fn count(&mut self, start: Value, end: Value, body: impl FnOnce(&mut Self, Value)) {
        let index = self.fresh(self.type_of(start));
        let body = self.nested(|this| body(this, index));
        self.emit(Recorded::For(Counted { index, start, end, inclusive: false, body }).into());
    }

    pub fn type_of(&self, value: Value) -> ScalarType {
        self.kernel.type_of(value)
    }

    /// A value for a statement that the caller emits.
    pub fn fresh(&mut self, ty: ScalarType) -> Value {
        let value = Value(self.kernel.values.len() as u32);
        self.kernel.values.push(ty);
        self.names.push(value);
        value
    }

    pub fn define(&mut self, ty: ScalarType, op: Op) -> Value {
        let value = self.fresh(ty);
        self.emit(Statement::Let(value, op));
        value
    }

    pub fn variable(&mut self, ty: ScalarType) -> Variable {
        self.kernel.variables.push(ty);
        Variable(self.kernel.variables.len() as u32 - 1)
    }

    pub fn variable_holding(&mut self, value: Value) -> Variable {
        let variable = self.variable(self.type_of(value));
        self.assign(variable, value);
        variable
    }

    pub fn assign(&mut self, variable: Variable, value: Value) {
        self.emit(Statement::Assign(variable, value));
    }

    /// Assigns a constant.
    pub fn set(&mut self, variable: Variable, bits: u64) {
        let value = self.literal(self.kernel.variables[variable.index()], bits);
        self.assign(variable, value);
    }

    pub fn read(&mut self, variable: Variable) -> Value {
        self.define(self.kernel.variables[variable.index()], Op::Read(variable))
    }

    pub fn literal(&mut self, ty: ScalarType, bits: u64) -> Value {
        self.define(ty, Op::Literal(bits & ty.mask()))
    }

    /// A constant of `F32` or `F64`.
    pub fn float(&mut self, ty: ScalarType, value: f64) -> Value {
        let is_single = ty == ScalarType::F32;
        self.literal(ty, if is_single { (value as f32).to_bits().into() } else { value.to_bits() })
    }

    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        self.define(self.type_of(a), Op::Unary(op, a))
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.define(self.type_of(a), Op::Binary(op, a, b))
    }

    /// An operation whose second operand is a constant integer.
    pub fn binary_with(&mut self, op: Binary, a: Value, bits: u64) -> Value {
        let is_shift = matches!(op, Binary::Shl | Binary::Shr);
        let b = self.literal(if is_shift { ScalarType::U32 } else { self.type_of(a) }, bits);
        self.binary(op, a, b)
    }

    pub fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        self.define(ScalarType::Bool, Op::Compare(op, a, b))
    }

    pub fn compare_with(&mut self, op: Compare, a: Value, bits: u64) -> Value {
        let b = self.literal(self.type_of(a), bits);
        self.compare(op, a, b)
    }

    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.define(self.type_of(a), Op::Select(condition, a, b))
    }

    /// 1 where `condition` holds, and 0 elsewhere.
    pub fn one_if(&mut self, condition: Value, ty: ScalarType) -> Value {
        let [one, zero] = [1, 0].map(|bits| self.literal(ty, bits));
        self.select(condition, one, zero)
    }

    pub fn cast(&mut self, a: Value, to: ScalarType) -> Value {
        if self.type_of(a) == to { a } else { self.define(to, Op::Cast(a)) }
    }
}

impl From<Recorded> for Statement {
    fn from(recorded: Recorded) -> Self {
        Self::Recorded(recorded)
    }
}

/// The operation behind each value that a `Let` defines.
#[derive(Default)]
pub struct Definitions(Vec<Option<Op>>);

impl Definitions {
    pub fn of(kernel: &Kernel) -> Self {
        let mut definitions = Self::default();
        definitions.add(&kernel.body);
        definitions
    }

    pub fn add(&mut self, block: &[Statement]) {
        walk(block, &mut |statement| {
            if let Statement::Let(value, op) = *statement {
                self.insert(value, op);
            }
        });
    }

    pub fn insert(&mut self, value: Value, op: Op) {
        self.0.resize(self.0.len().max(value.index() + 1), None);
        self.0[value.index()] = Some(op);
    }

    pub fn op(&self, value: Value) -> Option<Op> {
        *self.0.get(value.index())?
    }

    /// Its bits, if it is a literal.
    pub fn bits(&self, value: Value) -> Option<u64> {
        match self.op(value)? {
            Op::Literal(bits) => Some(bits),
            _ => None,
        }
    }
}
