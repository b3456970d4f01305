//! What is known of integers and conditions at each statement: their ranges, and which are in order.
//!
//! A value's range follows from its operands', as the branches that lead there have narrowed them.
//! A variable has one range, which holds all that is ever assigned to it.

use rustc_hash::FxHashMap;

use super::range::Range;
use super::*;
use crate::ScalarType::Bool;

/// How many levels of `&`, `|` and `!` are looked through.
const DEPTH: u32 = 6;
/// The rounds in which a variable's range grows by just what is assigned to it.
const EXACT_ROUNDS: u32 = 2;
/// After this many rounds, nothing is assumed of any variable.
const MAX_ROUNDS: u32 = 12;

pub struct Facts<'a> {
    kernel: &'a Kernel,
    pub definitions: Definitions,
    ranges: Vec<Range>,
    variables: Vec<Option<Range>>,
    /// Pairs in ascending order, and whether the first is less rather than at most the second.
    ordered: FxHashMap<[Value; 2], bool>,
    /// How to forget what the open branches have taught.
    lessons: Vec<Lesson>,
    round: u32,
    has_grown: bool,
}

enum Lesson {
    Range(Value, Range),
    Order([Value; 2], Option<bool>),
}

impl<'a> Facts<'a> {
    /// Visits each statement in the order of [`walk`], with what is known of its operands and results.
    /// Afterwards each value has the range of its definition.
    pub fn visit(kernel: &'a Kernel, mut visit: impl FnMut(&Self, &Statement)) -> Self {
        let mut facts = Self {
            kernel,
            definitions: Definitions::of(kernel),
            ranges: kernel.values.iter().map(|&ty| Range::all(ty)).collect(),
            variables: vec![None; kernel.variables.len()],
            ordered: FxHashMap::default(),
            lessons: Vec::new(),
            round: 0,
            has_grown: kernel.variables.iter().any(|ty| !ty.is_float()),
        };
        while std::mem::take(&mut facts.has_grown) {
            if facts.round == MAX_ROUNDS {
                facts.variables = kernel.variables.iter().map(|&ty| Some(Range::all(ty))).collect();
                break;
            }
            facts.scoped(|facts| facts.block(&kernel.body, &mut |_, _| {}));
            facts.round += 1;
        }
        facts.scoped(|facts| facts.block(&kernel.body, &mut visit));
        facts
    }

    pub fn range(&self, value: Value) -> Range {
        self.ranges[value.index()]
    }

    /// The numbers that it may be, as its own type has them.
    pub fn numbers(&self, value: Value) -> Range {
        self.range(value).as_type(self.kernel.type_of(value))
    }

    pub fn variable(&self, variable: Variable) -> Range {
        self.variables[variable.index()]
            .unwrap_or(Range::all(self.kernel.variables[variable.index()]))
    }

    /// The outcome of a condition, if it is certain here.
    pub fn truth(&self, condition: Value) -> Option<bool> {
        self.truth_within(condition, DEPTH)
    }

    /// The outcome of a comparison of integers, if it is certain here.
    pub fn compare(&self, op: Compare, a: Value, b: Value) -> Option<bool> {
        let holds = |strictly, a, b| {
            self.numbers(a).high + i128::from(strictly) <= self.numbers(b).low
                || self.ordered.get(&[a, b]).is_some_and(|&is_less| is_less >= strictly)
        };
        let (is_true, is_false) = match op {
            _ if self.kernel.type_of(a).is_float() => return None,
            Compare::Lt => (holds(true, a, b), holds(false, b, a)),
            Compare::Le => (holds(false, a, b), holds(true, b, a)),
            Compare::Eq => (false, holds(true, a, b) || holds(true, b, a)),
            Compare::Ne => (holds(true, a, b) || holds(true, b, a), false),
        };
        (is_true || is_false).then_some(is_true)
    }

    fn truth_within(&self, condition: Value, depth: u32) -> Option<bool> {
        if let Some(bits) = self.range(condition).only(Bool) {
            return Some(bits == 1);
        }
        self.truth_of(self.definitions.op(condition)?, depth.checked_sub(1)?)
    }

    fn truth_of(&self, op: Op, depth: u32) -> Option<bool> {
        match op {
            Op::Compare(op, a, b) => self.compare(op, a, b),
            Op::Unary(Unary::Not, a) => self.truth_within(a, depth).map(|holds| !holds),
            Op::Binary(op @ (Binary::And | Binary::Or), a, b) => {
                let decisive = Some(op == Binary::Or);
                let [a, b] = [a, b].map(|side| self.truth_within(side, depth));
                if a == decisive || b == decisive { decisive } else { a.and(b) }
            }
            Op::Wraps(op, a, b) => self
                .range(a)
                .stays_within(op, self.range(b), self.kernel.type_of(a))
                .then_some(false),
            _ => None,
        }
    }

    fn block(&mut self, block: &[Statement], visit: &mut impl FnMut(&Self, &Statement)) {
        for statement in block {
            match statement {
                Statement::Let(value, op) => self.define(*value, *op),
                Statement::Assign(variable, value) => self.assign(*variable, self.range(*value)),
                Statement::Recorded(Recorded::For(counted)) => self.define_index(counted),
                _ => {}
            }
            visit(self, statement);
            match statement {
                Statement::If { condition, then, otherwise } => {
                    for (side, outcome) in [(then, true), (otherwise, false)] {
                        self.scoped(|facts| {
                            facts.learn(*condition, outcome, DEPTH);
                            facts.block(side, visit);
                        });
                    }
                    if leaves(then) != leaves(otherwise) {
                        self.learn(*condition, leaves(otherwise), DEPTH);
                    }
                }
                Statement::Recorded(Recorded::For(counted)) => self.scoped(|facts| {
                    facts.order(counted.start, counted.index, false);
                    facts.order(counted.index, counted.end, !counted.inclusive);
                    facts.block(&counted.body, visit);
                }),
                Statement::Loop(body) => self.scoped(|facts| facts.block(body, visit)),
                _ => {}
            }
        }
    }

    fn scoped(&mut self, inside: impl FnOnce(&mut Self)) {
        let before = self.lessons.len();
        inside(self);
        for lesson in self.lessons.drain(before..).rev() {
            match lesson {
                Lesson::Range(value, range) => self.ranges[value.index()] = range,
                Lesson::Order(pair, Some(is_less)) => _ = self.ordered.insert(pair, is_less),
                Lesson::Order(pair, None) => _ = self.ordered.remove(&pair),
            }
        }
    }

    fn define(&mut self, value: Value, op: Op) {
        let ty = self.kernel.type_of(value);
        if ty.is_float() {
            return;
        }
        self.ranges[value.index()] = self.range_of(op, ty).unwrap_or(Range::all(ty));
        match op {
            Op::Below(_, limit) => self.note_order([value, limit], true),
            Op::Binary(Binary::Min, a, b) => {
                [a, b].into_iter().for_each(|limit| self.note_order([value, limit], false));
            }
            _ => {}
        }
    }

    fn range_of(&self, op: Op, ty: ScalarType) -> Option<Range> {
        let up_to = |high: u32| Range { low: 0, high: high.into() };
        Some(match op {
            Op::Literal(bits) => Range::constant(bits, ty),
            Op::Read(variable) => self.variable(variable),
            Op::Assume(_, a) => self.range(a),
            _ if ty == Bool => Range::constant(self.truth_of(op, DEPTH)?.into(), ty),
            Op::LocalId => up_to(self.kernel.group_size - 1),
            Op::Unary(Unary::CountOnes | Unary::LeadingZeros, _) => up_to(32),
            Op::Binary(Binary::Sub, a, b)
                if !ty.is_signed() && self.compare(Compare::Le, b, a) == Some(true) =>
            {
                let (a, b) = (self.numbers(a), self.numbers(b));
                Range::wrapping((a.low - b.high).max(0), (a.high - b.low).max(0), ty)
            }
            Op::Binary(op, a, b) => self.range(a).binary(op, self.range(b), ty),
            Op::Select(_, a, b) => self.range(a).hull(self.range(b), ty),
            Op::Below(a, limit) => self
                .range(a)
                .meet(Range { high: self.numbers(limit).high - 1, ..Range::all(ty) }, ty),
            Op::Cast(a) | Op::Bitcast(a) if !self.kernel.type_of(a).is_float() => {
                let extends = self.kernel.type_of(a).bits() < ty.bits();
                let Range { low, high } = if extends { self.numbers(a) } else { self.range(a) };
                Range::wrapping(low, high, ty)
            }
            _ => return None,
        })
    }

    fn define_index(&mut self, &Counted { index, start, end, inclusive, .. }: &Counted) {
        let (low, last) =
            (self.numbers(start).low, self.numbers(end).high - i128::from(!inclusive));
        self.ranges[index.index()] =
            Range::wrapping(low, last.max(low), self.kernel.type_of(index));
    }

    /// A range that keeps growing jumps to the next of a few ends within 32 bits, and then to everything.
    fn assign(&mut self, variable: Variable, range: Range) {
        let (ty, old) = (self.kernel.variables[variable.index()], self.variables[variable.index()]);
        if ty.is_float() || old.is_some_and(|old| range.is_within(old) || old == Range::all(ty)) {
            return;
        }
        let mut new = old.map_or(range, |old| old.hull(range, ty));
        if self.round >= EXACT_ROUNDS {
            let low = [0, i32::MIN.into()].into_iter().find(|&low| low <= new.low);
            let ends = [i32::MAX as u32, 3 << 30, u32::MAX].map(i128::from);
            let high = ends.into_iter().find(|&high| new.high <= high);
            new = low
                .zip(high)
                .map_or(Range::all(ty), |(low, high)| new.hull(Range { low, high }, ty));
        }
        (self.variables[variable.index()], self.has_grown) = (Some(new), true);
    }

    /// Notes that `condition` has this outcome from here to the end of the current block.
    fn learn(&mut self, condition: Value, outcome: bool, depth: u32) {
        self.narrow(condition, Range::constant(outcome.into(), Bool));
        let (Some(op), Some(depth)) = (self.definitions.op(condition), depth.checked_sub(1)) else {
            return;
        };
        match (op, outcome) {
            (Op::Unary(Unary::Not, a), _) => self.learn(a, !outcome, depth),
            (Op::Binary(Binary::And, a, b), true) | (Op::Binary(Binary::Or, a, b), false) => {
                [a, b].into_iter().for_each(|part| self.learn(part, outcome, depth));
            }
            // A NaN fails every comparison, so a failed one proves nothing of floats.
            (Op::Compare(_, a, _), _) if self.kernel.type_of(a).is_float() => {}
            (Op::Compare(Compare::Lt, a, b), true) | (Op::Compare(Compare::Le, b, a), false) => {
                self.order(a, b, true);
            }
            (Op::Compare(Compare::Le, a, b), true) | (Op::Compare(Compare::Lt, b, a), false) => {
                self.order(a, b, false);
            }
            (Op::Compare(Compare::Eq, a, b), true) | (Op::Compare(Compare::Ne, a, b), false) => {
                self.order(a, b, false);
                self.order(b, a, false);
            }
            (Op::Compare(_, a, b), _) => {
                for (a, b) in [(a, b), (b, a)] {
                    if self.compare(Compare::Le, a, b) == Some(true) {
                        self.order(a, b, true);
                    }
                }
            }
            _ => {}
        }
    }

    /// Learns that `a` is less than `b`, or at most `b`.
    fn order(&mut self, a: Value, b: Value, is_less: bool) {
        let (all, gap) = (Range::all(self.kernel.type_of(a)), i128::from(is_less));
        self.note_order([a, b], is_less);
        self.narrow(a, Range { high: self.numbers(b).high - gap, ..all });
        self.narrow(b, Range { low: self.numbers(a).low + gap, ..all });
    }

    fn note_order(&mut self, pair: [Value; 2], is_less: bool) {
        let before = self.ordered.get(&pair).copied();
        self.ordered.insert(pair, is_less || before == Some(true));
        self.lessons.push(Lesson::Order(pair, before));
    }

    fn narrow(&mut self, value: Value, known: Range) {
        let before = self.range(value);
        self.ranges[value.index()] = before.meet(known, self.kernel.type_of(value));
        self.lessons.push(Lesson::Range(value, before));
    }
}
