//! Computes 64-bit integers in 32 bits: where their range fits, and where only their low word is used.
//!
//! The low word of a sum or a product depends only on its operands' low words. So an index into a
//! buffer needs no more, whatever its range; but comparing it does, unless the range is small.

use smallvec::SmallVec;

use crate::ScalarType::{self, I32, I64, U32, U64};
use crate::ir::facts::Facts;
use crate::ir::range::Range;
use crate::ir::*;

pub(super) fn is_long(ty: ScalarType) -> bool {
    matches!(ty, U64 | I64)
}

/// The 32-bit type that has every integer of a range.
fn fit(range: Range) -> Option<ScalarType> {
    [U32, I32].into_iter().find(|&ty| range.is_within(Range::all(ty)))
}

/// A value or a variable.
#[derive(Clone, Default)]
struct Node {
    /// The type in which its operation can be done on the low words of its operands.
    on_words: Option<ScalarType>,
    /// The type of the low word from which all of it follows.
    fits: Option<ScalarType>,
    /// Whether it has to be computed in 64 bits.
    is_whole: bool,
    /// What it is then computed from.
    sources: SmallVec<[usize; 2]>,
}

struct Narrowing {
    /// The values, and then the variables.
    nodes: Vec<Node>,
    first_variable: usize,
    /// The low word of each value; itself, if that is all it has.
    lows: Vec<Value>,
    has_short_indices: bool,
}

/// With `has_short_indices`, the low word of an address is all of it.
pub fn narrow(kernel: &mut Kernel, has_short_indices: bool) {
    let (nodes, first_variable) = (plan(kernel, has_short_indices), kernel.values.len());
    let mut lows = Vec::from_iter((0..first_variable as u32).map(Value));
    for low in &mut lows {
        if is_long(kernel.type_of(*low)) {
            *low = Value(kernel.values.len() as u32);
            kernel.values.push(U32);
        }
    }
    for (ty, node) in kernel.variables.iter_mut().zip(&nodes[first_variable..]) {
        if is_long(*ty) && !node.is_whole {
            *ty = U32;
        }
    }
    let narrowing = Narrowing { nodes, first_variable, lows, has_short_indices };
    Builder::rewrite(kernel, |builder, statement| narrowing.statement(builder, statement));
}

fn plan(kernel: &Kernel, has_short_indices: bool) -> Vec<Node> {
    let first_variable = kernel.values.len();
    let mut nodes = vec![Node::default(); first_variable + kernel.variables.len()];
    let mut wanted_whole = Vec::new();
    Facts::visit(kernel, |facts, statement| {
        let mut operands = statement.operands();
        match *statement {
            Statement::Assign(variable, value) => {
                let node = &mut nodes[first_variable + variable.index()];
                node.fits = fit(facts.variable(variable));
                return node.sources.push(value.index());
            }
            Statement::Let(value, Op::Read(variable)) => {
                nodes[value.index()].sources.push(first_variable + variable.index());
            }
            Statement::Let(_, Op::Below(..)) => operands.truncate(1),
            _ if has_short_indices => drop(operands.drain(..statement.addresses().count())),
            _ => {}
        }
        let operands =
            operands.into_iter().filter(|&it| is_long(kernel.type_of(it))).map(Value::index);
        match (statement.results(), on_words(kernel, facts, statement)) {
            (&[result], Some(ty)) => {
                let node = &mut nodes[result.index()];
                (node.on_words, node.fits) = (Some(ty), fit(facts.range(result)));
                node.sources.extend(operands);
            }
            _ => wanted_whole.extend(operands),
        }
    });
    while let Some(at) = wanted_whole.pop() {
        let node = &mut nodes[at];
        if node.fits.is_none() {
            node.is_whole = true;
            wanted_whole.extend(node.sources.drain(..));
        }
    }
    nodes
}

/// The type in which a statement can be done on low words, if it has a 64-bit operand or result.
fn on_words(kernel: &Kernel, facts: &Facts<'_>, statement: &Statement) -> Option<ScalarType> {
    let both = |a, b| facts.numbers(a).hull(facts.numbers(b), kernel.type_of(a));
    let is_amount = |amount| facts.numbers(amount).high < 32;
    let (result, op) = match *statement {
        Statement::Let(result, op) => (kernel.type_of(result), op),
        Statement::Recorded(Recorded::For(Counted { start, end, .. })) => {
            return fit(both(start, end)).filter(|_| is_long(kernel.type_of(end)));
        }
        _ => return None,
    };
    if !is_long(result) && !op.operands().any(|it| is_long(kernel.type_of(it))) {
        return None;
    }
    match op {
        Op::Cast(a) if result.is_float() => fit(facts.numbers(a)),
        Op::Cast(a) | Op::Bitcast(a) => {
            (!result.is_float() && !kernel.type_of(a).is_float()).then_some(U32)
        }
        Op::Compare(_, a, b) | Op::Binary(Binary::Min | Binary::Max, a, b) => {
            if kernel.type_of(a).is_signed() {
                return fit(both(a, b));
            }
            // What has wrapped below zero is the largest of both widths. Its low word may even equal a
            // limit that it is not to be below.
            let (a, mut b) = (facts.range(a), facts.range(b));
            if matches!(op, Op::Compare(Compare::Lt, ..)) && b.low >= 0 && a.low < 0 {
                b.high -= 1;
            }
            let Range { low, high } = a.hull(b, U64);
            (high.max(0) - low.min(0) <= u32::MAX.into()).then_some(U32)
        }
        Op::Binary(Binary::Div | Binary::Rem, a, b) => {
            fit(both(a, b)).filter(|_| facts.numbers(a).low > i32::MIN.into())
        }
        Op::Binary(Binary::Shr, a, amount) => fit(facts.numbers(a)).filter(|_| is_amount(amount)),
        Op::Binary(Binary::Shl, _, amount) => is_amount(amount).then_some(U32),
        Op::Argument(_) | Op::Wraps(..) => None,
        _ => Some(U32),
    }
}

impl Narrowing {
    fn low(&self, value: Value) -> Value {
        self.lows[value.index()]
    }

    fn statement(&self, builder: &mut Builder<'_>, mut statement: Statement) {
        match statement {
            Statement::Let(value, op) => return self.define(builder, value, op),
            Statement::Recorded(Recorded::For(counted)) => return self.count(builder, counted),
            Statement::Assign(variable, ref mut value)
                if !self.nodes[self.first_variable + variable.index()].is_whole =>
            {
                *value = self.low(*value);
            }
            _ if self.has_short_indices => {
                statement.addresses_mut().for_each(|at| at.index = self.low(at.index));
            }
            _ => {}
        }
        let results = statement.results().to_vec();
        builder.emit(statement);
        results.into_iter().for_each(|result| self.take_low_word(builder, result));
    }

    fn define(&self, builder: &mut Builder<'_>, value: Value, op: Op) {
        let node = &self.nodes[value.index()];
        let (op, is_whole) = match op {
            Op::Read(variable) => (op, self.nodes[self.first_variable + variable.index()].is_whole),
            Op::Below(a, _) => (Op::Cast(a), node.is_whole),
            _ => (op, node.is_whole),
        };
        let Some(ty) = node.on_words.filter(|_| !is_whole) else {
            builder.emit(Statement::Let(value, op));
            return self.take_low_word(builder, value);
        };
        let op = match op {
            Op::Literal(bits) => Op::Literal(bits & U32.mask()),
            _ => op.map(|it| if self.low(it) == it { it } else { builder.cast(self.low(it), ty) }),
        };
        if self.low(value) == value {
            return builder.emit(Statement::Let(value, op));
        }
        let word = builder.define(ty, op);
        self.extend(builder, value, word);
    }

    fn count(&self, builder: &mut Builder<'_>, mut counted: Counted) {
        let index = counted.index;
        let head = match self.nodes[index.index()].on_words {
            Some(ty) => {
                [counted.start, counted.end] =
                    [counted.start, counted.end].map(|it| builder.cast(self.low(it), ty));
                counted.index = builder.fresh(ty);
                builder.nested(|builder| self.extend(builder, index, counted.index))
            }
            None => builder.nested(|builder| self.take_low_word(builder, index)),
        };
        counted.body.splice(..0, head);
        builder.emit(Recorded::For(counted).into());
    }

    fn take_low_word(&self, builder: &mut Builder<'_>, value: Value) {
        if self.low(value) != value {
            builder.emit(Statement::Let(self.low(value), Op::Cast(value)));
        }
    }

    /// Defines a value's low word as `word`, and the value too if that is all of it.
    fn extend(&self, builder: &mut Builder<'_>, value: Value, word: Value) {
        builder.emit(Statement::Let(self.low(value), Op::Cast(word)));
        if let Some(ty) = self.nodes[value.index()].fits {
            let word = builder.cast(word, ty);
            builder.emit(Statement::Let(value, Op::Cast(word)));
        }
    }
}
