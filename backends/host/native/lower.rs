//! Turns the IR into [`Instruction`]s. What is the same for a whole work-group moves before the loop
//! over its work-items, and a condition is tested afresh wherever it decides something.

use rustc_hash::FxHashMap;

use super::Access;
use super::instruction::{Element, Function, Input, Instruction, Label, Test};
use crate::ScalarType::{self, Bool, U8, U32, U64};
use crate::backends::host::interpreter::Touch;
use crate::ir::{
    Address, AtomicOp, Binary, Compare, Kernel, Memory, Op, Statement, Unary, Value, Variable,
};

/// How deep in a tree of `&`, `|` and `!` the tests become branches of their own.
const MAX_SHORT_CIRCUITS: u32 = 6;

/// `None` if the kernel has a statement that only the interpreter runs.
pub fn lower(kernel: &Kernel) -> Option<(Function, Vec<Access>)> {
    let mut this = Lowering {
        kernel,
        function: Function::default(),
        prologue: Vec::new(),
        names: vec![Value(0); kernel.values.len()],
        is_invariant: Vec::new(),
        conditions: FxHashMap::default(),
        inputs: FxHashMap::default(),
        accesses: Vec::new(),
        loops: Vec::new(),
        is_aside: false,
    };
    for &ty in [U32].iter().chain(&kernel.variables) {
        this.fresh(ty);
    }
    let [zero, one, size] = [0, 1, kernel.group_size.into()].map(|bits| this.literal(U32, bits));
    let [again, next] = [this.label(), this.label()];
    this.emit(Instruction::Move(LOCAL_ID, zero));
    this.loops.push(Loop { again, exit: next });
    this.emit(Instruction::Label(again));
    this.block(&kernel.body)?;
    this.emit(Instruction::Label(next));
    this.emit(Instruction::Compute(LOCAL_ID, Op::Binary(Binary::Add, LOCAL_ID, one)));
    this.emit(Instruction::Branch(Test(Compare::Lt, LOCAL_ID, size), true, again));

    let Lowering { mut function, prologue, accesses, .. } = this;
    function.depths.splice(..0, prologue.iter().map(|_| 0));
    function.instructions.splice(..0, prologue);
    prune(&mut function);
    Some((function, accesses))
}

/// The first value. The kernel's variables are the next.
const LOCAL_ID: Value = Value(0);

fn variable(variable: Variable) -> Value {
    Value(1 + variable.0)
}

#[derive(Clone, Copy)]
struct Loop {
    again: Label,
    exit: Label,
}

struct Lowering<'a> {
    kernel: &'a Kernel,
    function: Function,
    /// What runs once for the work-group.
    prologue: Vec<Instruction>,
    /// The function's value for each of the kernel's.
    names: Vec<Value>,
    is_invariant: Vec<bool>,
    /// The operations of the conditions that differ between work-items.
    conditions: FxHashMap<Value, Op>,
    inputs: FxHashMap<(ScalarType, Input), Value>,
    accesses: Vec<Access>,
    /// The enclosing loops. The outermost is the one over the work-items, and a `Return` exits it.
    loops: Vec<Loop>,
    /// Whether what is being emitted seldom runs.
    is_aside: bool,
}

impl Lowering<'_> {
    fn fresh(&mut self, ty: ScalarType) -> Value {
        self.function.types.push(ty);
        self.function.inputs.push(None);
        self.is_invariant.push(false);
        Value(self.function.types.len() as u32 - 1)
    }

    fn input(&mut self, ty: ScalarType, input: Input) -> Value {
        if let Some(&known) = self.inputs.get(&(ty, input)) {
            return known;
        }
        let value = self.fresh(ty);
        self.function.inputs[value.index()] = Some(input);
        self.is_invariant[value.index()] = true;
        self.prologue.push(Instruction::Input(value));
        self.inputs.insert((ty, input), value);
        value
    }

    fn literal(&mut self, ty: ScalarType, bits: u64) -> Value {
        self.input(ty, Input::Literal(bits))
    }

    fn label(&mut self) -> Label {
        self.function.labels += 1;
        Label(self.function.labels - 1)
    }

    fn emit(&mut self, instruction: Instruction) {
        self.function.instructions.push(instruction);
        self.function.depths.push(if self.is_aside { 0 } else { self.loops.len() as u32 });
    }

    fn name(&self, value: Value) -> Value {
        self.names[value.index()]
    }

    /// A new value of the function for one of the kernel's.
    fn define(&mut self, value: Value) -> Value {
        self.names[value.index()] = self.fresh(self.kernel.type_of(value));
        self.name(value)
    }

    fn block(&mut self, block: &[Statement]) -> Option<()> {
        let mut statements = block.iter().peekable();
        while let Some(statement) = statements.next() {
            // A check and the access that it guards need only one test.
            if let Statement::If { condition, then, otherwise: report, .. } = statement
                && then.is_empty()
                && let Some(access) = statements.next_if(|next| guard(next) == Some(*condition))
            {
                self.access(access, report)?;
            } else {
                self.statement(statement)?;
            }
        }
        Some(())
    }

    fn statement(&mut self, statement: &Statement) -> Option<()> {
        match *statement {
            Statement::Let(value, op) => self.names[value.index()] = self.operation(value, op)?,
            Statement::Assign(to, from) => {
                self.emit(Instruction::Move(variable(to), self.name(from)))
            }
            Statement::Load { .. } | Statement::Store { .. } => self.access(statement, &[])?,
            Statement::Atomic {
                result,
                op: op @ (AtomicOp::Add | AtomicOp::Swap),
                at,
                operand,
            } if !at.ty.is_float() => {
                let (at, operand) = (self.locate(at, 1, Touch::Atomic)?, self.name(operand));
                let (result, adds) = (self.define(result), op == AtomicOp::Add);
                self.emit(Instruction::Exchange { result, operand, at, adds });
            }
            Statement::If { condition, ref then, ref otherwise, .. } => {
                self.choose(self.name(condition), then, otherwise)?;
            }
            Statement::Loop(ref body) => {
                let (again, exit) = (self.label(), self.label());
                self.loops.push(Loop { again, exit });
                self.emit(Instruction::Label(again));
                self.block(body)?;
                self.emit(Instruction::Jump(again));
                self.loops.pop();
                self.emit(Instruction::Label(exit));
            }
            _ => self.emit(Instruction::Jump(self.target(statement)?)),
        }
        Some(())
    }

    /// Where a statement jumps, if that is all it does.
    fn target(&self, statement: &Statement) -> Option<Label> {
        match statement {
            Statement::Break => Some(self.loops.last()?.exit),
            Statement::Continue => Some(self.loops.last()?.again),
            Statement::Return => Some(self.loops.first()?.exit),
            _ => None,
        }
    }

    fn operation(&mut self, value: Value, op: Op) -> Option<Value> {
        let (ty, op) = (self.kernel.type_of(value), op.map(|it| self.name(it)));
        let is_invariant = op.operands().all(|it| self.is_invariant[it.index()]);
        let to = match op {
            Op::Literal(bits) => return Some(self.literal(ty, bits)),
            Op::Argument(index) => return Some(self.input(ty, Input::Argument(index))),
            Op::GroupId(dimension) => return Some(self.input(ty, Input::GroupId(dimension))),
            Op::LocalId => return Some(LOCAL_ID),
            Op::Assume(_, from) => return Some(from),
            _ => self.fresh(ty),
        };
        let instruction = match op {
            Op::Read(from) => {
                self.emit(Instruction::Move(to, variable(from)));
                return Some(to);
            }
            Op::Bitcast(from) => Instruction::Move(to, from),
            Op::Compare(compare, a, b) => Instruction::Set(to, Test(compare, a, b)),
            Op::Select(condition, a, b) => Instruction::Select(to, self.test(condition), [a, b]),
            Op::Unary(..) | Op::Binary(..) | Op::MulAdd(..) | Op::Cast(_) => {
                Instruction::Compute(to, op)
            }
            _ => return None,
        };
        if is_invariant && !self.is_aside {
            self.is_invariant[to.index()] = true;
            self.prologue.push(instruction);
        } else {
            self.conditions.extend((ty == Bool).then_some((to, op)));
            self.emit(instruction);
        }
        Some(to)
    }

    fn test(&mut self, condition: Value) -> Test {
        match self.conditions.get(&condition) {
            Some(&Op::Compare(compare, a, b)) => Test(compare, a, b),
            _ => Test(Compare::Ne, condition, self.literal(Bool, 0)),
        }
    }

    /// Jumps if a condition has this outcome.
    fn branch(&mut self, condition: Value, outcome: bool, to: Label, depth: u32) {
        match self.conditions.get(&condition).filter(|_| depth < MAX_SHORT_CIRCUITS) {
            Some(&Op::Unary(Unary::Not, a)) => self.branch(a, !outcome, to, depth + 1),
            Some(&Op::Binary(op @ (Binary::And | Binary::Or), a, b)) => {
                let (deciding, past) = (op == Binary::Or, self.label());
                self.branch(a, deciding, if deciding == outcome { to } else { past }, depth + 1);
                self.branch(b, outcome, to, depth + 1);
                self.emit(Instruction::Label(past));
            }
            _ => {
                let test = self.test(condition);
                self.emit(Instruction::Branch(test, outcome, to));
            }
        }
    }

    fn choose(
        &mut self,
        condition: Value,
        then: &[Statement],
        otherwise: &[Statement],
    ) -> Option<()> {
        for (outcome, taken, other) in [(true, then, otherwise), (false, otherwise, then)] {
            if let Some(target) = taken.first().and_then(|first| self.target(first)) {
                self.branch(condition, outcome, target, 0);
                return self.block(other);
            }
        }
        let (second, done) = (self.label(), self.label());
        self.branch(condition, false, second, 0);
        if then.is_empty() {
            // That is the form of a check, which is to pass.
            return self.aside(second, |this| this.block(otherwise));
        }
        self.block(then)?;
        if !otherwise.is_empty() {
            self.emit(Instruction::Jump(done));
        }
        self.emit(Instruction::Label(second));
        self.block(otherwise)?;
        self.emit(Instruction::Label(done));
        Some(())
    }

    /// Emits code that runs only after a jump to `entry`, and then goes on from here.
    fn aside(&mut self, entry: Label, body: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        let back = self.label();
        self.emit(Instruction::BeginAside);
        let was_aside = std::mem::replace(&mut self.is_aside, true);
        self.emit(Instruction::Label(entry));
        body(self)?;
        self.emit(Instruction::Jump(back));
        self.is_aside = was_aside;
        self.emit(Instruction::EndAside);
        self.emit(Instruction::Label(back));
        Some(())
    }

    /// Checks an access against its allocation, as even an unsafe kernel's is.
    fn locate(&mut self, at: Address, count: usize, touch: Touch) -> Option<Element> {
        let Memory::Buffer(buffer) = at.memory else { return None };
        let limit = self.input(U64, Input::Limit { buffer, bytes: at.ty.size_bytes(), count });
        let (base, index) = (self.input(U64, Input::Base(buffer)), self.name(at.index));
        self.emit(Instruction::Check { index, limit, access: self.accesses.len() });
        self.accesses.push(Access { buffer, ty: at.ty, count, touch, site: at.site });
        Some(Element { base, index, component: 0 })
    }

    /// A load or a store. Where its guard fails, `report` runs instead.
    fn access(&mut self, access: &Statement, report: &[Statement]) -> Option<()> {
        let refused = self.label();
        if let Some(guard) = guard(access) {
            self.branch(self.name(guard), false, refused, 0);
        }
        match *access {
            Statement::Load { ref results, from, .. } => self.load(results, from)?,
            Statement::Store { ref values, to, .. } => self.store(values, to)?,
            _ => return None,
        }
        if guard(access).is_none() {
            return Some(());
        }
        self.aside(refused, |this| {
            this.block(report)?;
            for &result in access.results() {
                let zero = this.literal(this.kernel.type_of(result), 0);
                this.emit(Instruction::Move(this.name(result), zero));
            }
            Some(())
        })
    }

    fn load(&mut self, results: &[Value], from: Address) -> Option<()> {
        let at = self.locate(from, results.len(), Touch::Read)?;
        for (component, &result) in results.iter().enumerate() {
            let (to, at) = (self.define(result), Element { component, ..at });
            if from.ty == Bool {
                let (byte, zero) = (self.fresh(U8), self.literal(U8, 0));
                self.emit(Instruction::Load(byte, at));
                self.emit(Instruction::Set(to, Test(Compare::Ne, byte, zero)));
            } else {
                self.emit(Instruction::Load(to, at));
            }
        }
        Some(())
    }

    fn store(&mut self, values: &[Value], to: Address) -> Option<()> {
        let at = self.locate(to, values.len(), Touch::Write)?;
        for (component, &value) in values.iter().enumerate() {
            self.emit(Instruction::Store(self.name(value), Element { component, ..at }));
        }
        Some(())
    }
}

fn guard(statement: &Statement) -> Option<Value> {
    match *statement {
        Statement::Load { guard, .. } | Statement::Store { guard, .. } => guard,
        _ => None,
    }
}

/// Drops what computes a value that nothing reads, as most conditions now are.
fn prune(function: &mut Function) {
    let mut reads = vec![0u32; function.types.len()];
    function
        .instructions
        .iter()
        .flat_map(Instruction::operands)
        .for_each(|it| reads[it.index()] += 1);
    for at in (0..function.instructions.len()).rev() {
        let instruction = function.instructions[at];
        if instruction.result().is_some_and(|result| reads[result.index()] == 0)
            && !matches!(instruction, Instruction::Exchange { .. })
        {
            instruction.operands().into_iter().for_each(|it| reads[it.index()] -= 1);
            function.instructions.remove(at);
            function.depths.remove(at);
        }
    }
}
