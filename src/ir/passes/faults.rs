//! Lowers checks to the code that reports a fault in the launch's slot of the status memory.
//!
//! The number of a failed check stays in a register until the work-item ends, so that a check costs
//! one select and never splits the code around it. Only a fault that comes with details is written
//! where it happens.

use crate::ScalarType::{U32, U64};
use crate::ir::*;

/// The words of a slot. The first is the number of the fault, or 0.
///
/// Work-items that have details race for the second word, and the winner fills in the rest.
pub mod slot {
    pub const CLAIM: u32 = 1;
    /// An index, its bound, a work-item's number in its work-group, and that work-group's three
    /// coordinates, each as a low and a high word.
    pub const DETAILS: u32 = 2;
    /// The values in a panic's message.
    pub const MESSAGE: u32 = DETAILS + 12;
    /// A slot has one word, the words before `MESSAGE`, or this many.
    pub const MAX_WORDS: u32 = 32;
}

/// How a device's kernels report.
#[derive(Clone, Copy)]
pub struct Reports {
    /// The line that the reports' own accesses count as.
    pub site: Site,
    /// Whether a fault comes with its index, its length and its work-item.
    pub explains: bool,
    /// The fault to report if the driver has ended a loop by itself, on a device that may.
    pub cut_loop: Option<u32>,
}

struct Reporter {
    reports: Reports,
    status: Memory,
    /// The scalar argument that is the first word of the launch's slot.
    argument: u32,
    /// The number of the work-item's fault that is not yet written.
    pending: Variable,
}

/// Adds the status memory and the slot as the last arguments, and gives the slot's words, if the
/// kernel can fault.
pub fn lower(kernel: &mut Kernel, mut reports: Reports) -> Option<u32> {
    reports.cut_loop.take_if(|_| !contains(&kernel.body, &|it| may_loop(kernel, it)));
    let (mut has_checks, mut has_message) = (false, false);
    walk(&kernel.body, &mut |statement| {
        if let Statement::Recorded(Recorded::Check { fault, .. }) = statement {
            has_checks = true;
            has_message |= !fault.words.is_empty();
        }
    });
    if !has_checks && reports.cut_loop.is_none() {
        return None;
    }
    let reporter = Reporter {
        reports,
        status: Memory::Buffer(kernel.buffers.len() as u32),
        argument: kernel.scalars.len() as u32,
        pending: Variable(kernel.variables.len() as u32),
    };
    kernel.buffers.push(BufferParam::Writable);
    kernel.scalars.push(U32);
    kernel.variables.push(U32);
    if !leaves(&kernel.body) {
        kernel.body.push(Statement::Return);
    }
    Builder::rewrite(kernel, |builder, statement| match statement {
        Statement::Recorded(Recorded::Check { condition, fault }) => {
            reporter.check(builder, condition, &fault);
        }
        Statement::Return => {
            reporter.exit(builder);
            builder.emit(Statement::Return);
        }
        other => builder.emit(other),
    });
    kernel.body.pop_if(|last| matches!(last, Statement::Return));
    Builder::rebuild(kernel, |builder, body| {
        builder.set(reporter.pending, 0);
        body.into_iter().for_each(|statement| builder.emit(statement));
    });
    Some(if has_message {
        slot::MAX_WORDS
    } else if reports.explains {
        slot::MESSAGE
    } else {
        1
    })
}

/// Whether it is a loop, or something that a backend may print as one.
fn may_loop(kernel: &Kernel, statement: &Statement) -> bool {
    match statement {
        Statement::Let(value, Op::Binary(Binary::Rem, ..)) => kernel.type_of(*value).is_float(),
        Statement::Atomic { op, at, .. } => {
            at.ty.is_float()
                || matches!(op, AtomicOp::Min | AtomicOp::Max | AtomicOp::CompareExchange(_))
        }
        other => other.is_loop(),
    }
}

impl Reporter {
    fn check(&self, builder: &mut Builder<'_>, condition: Value, fault: &Fault) {
        let (before, number) =
            (builder.read(self.pending), builder.literal(U32, fault.number.into()));
        let is_first = builder.compare_with(Compare::Eq, before, 0);
        if self.reports.explains || !fault.words.is_empty() {
            return builder.unless(condition, |builder| {
                builder.when(is_first, |builder| self.explain(builder, fault, number));
            });
        }
        // A panic may only follow from an access out of bounds, which is then the better report.
        let number =
            if fault.bounds.is_empty() { builder.select(is_first, number, before) } else { number };
        let after = builder.select(condition, before, number);
        builder.assign(self.pending, after);
    }

    /// The first work-item to claim the slot fills it in.
    fn explain(&self, builder: &mut Builder<'_>, fault: &Fault, number: Value) {
        let (at, claimed) = (self.word(builder, slot::CLAIM), builder.fresh(U32));
        builder.emit(Statement::Atomic {
            result: claimed,
            op: AtomicOp::Swap,
            at,
            operand: number,
        });
        let is_first = builder.compare_with(Compare::Eq, claimed, 0);
        builder.when(is_first, |builder| {
            if let Some([x, y, z]) = fault.group {
                let [index, len] = broken_bound(builder, &fault.bounds);
                let details = [index, len, builder.define(U32, Op::LocalId), x, y, z];
                for (word, detail) in (slot::DETAILS..).step_by(2).zip(details) {
                    let wide = builder.cast(detail, U64);
                    let high = builder.binary_with(Binary::Shr, wide, 32);
                    self.store(builder, word, wide);
                    self.store(builder, word + 1, high);
                }
            }
            (slot::MESSAGE..)
                .zip(&fault.words)
                .for_each(|(word, &it)| self.store(builder, word, it));
            self.store(builder, 0, number);
        });
    }

    /// Writes the work-item's pending fault, if it has one. Any one work-item's will do.
    fn exit(&self, builder: &mut Builder<'_>) {
        if let Some(number) = self.reports.cut_loop {
            let (ran, bounds, words) = (self.loops_still_run(builder), Vec::new(), Vec::new());
            self.check(builder, ran, &Fault { number, bounds, group: None, words });
        }
        let number = builder.read(self.pending);
        let has_faulted = builder.compare_with(Compare::Ne, number, 0);
        builder.when(has_faulted, |builder| self.store(builder, 0, number));
    }

    /// Once a driver has cut a loop short, it runs every later one only once. Its compiler assumes
    /// that this never happens, so the test is a loop of two or three turns that it cannot foresee.
    fn loops_still_run(&self, builder: &mut Builder<'_>) -> Value {
        let unknown = builder.define(U32, Op::Argument(self.argument));
        let extra = builder.binary_with(Binary::And, unknown, 1);
        let turns = builder.binary_with(Binary::Add, extra, 2);
        let [zero, one, two_turns] = [0, 1, 9].map(|bits| builder.literal(U32, bits));
        let power = builder.variable_holding(one);
        builder.count(zero, turns, |builder, _| {
            let before = builder.read(power);
            let tripled = builder.binary_with(Binary::Mul, before, 3);
            builder.assign(power, tripled);
        });
        let reached = builder.read(power);
        builder.compare(Compare::Le, two_turns, reached)
    }

    fn word(&self, builder: &mut Builder<'_>, word: u32) -> Address {
        let first = builder.define(U32, Op::Argument(self.argument));
        let index = builder.binary_with(Binary::Add, first, word.into());
        Address { memory: self.status, ty: U32, index, site: self.reports.site }
    }

    /// Stores the low 32 bits of `value`.
    fn store(&self, builder: &mut Builder<'_>, word: u32, value: Value) {
        let (to, low) = (self.word(builder, word), builder.cast(value, U32));
        builder.emit(Statement::Store { values: vec![low], to, guard: None });
    }
}

/// The index and the length of the first bound that is broken.
fn broken_bound(builder: &mut Builder<'_>, bounds: &[Bound]) -> [Value; 2] {
    let mut broken = [builder.literal(U64, 0); 2];
    for bound in bounds.iter().rev() {
        let [index, len] = [bound.index, bound.len].map(|it| builder.cast(it, U64));
        let starts_inside = builder.compare(Compare::Lt, index, len);
        let last = builder.binary_with(Binary::Add, index, bound.reach);
        let index = builder.select(starts_inside, last, index);
        let is_broken = builder.compare(Compare::Le, len, index);
        broken = [
            builder.select(is_broken, index, broken[0]),
            builder.select(is_broken, len, broken[1]),
        ];
    }
    broken
}
