//! A kernel's run-time checks, and how it reports one that fails.
//!
//! The number of a failed check stays in a register until the work-item ends, so that a check costs
//! one select and never splits the code around it.

use rustc_hash::FxHashMap;

use super::{Id, Tracer};
use crate::ScalarType::U32;
use crate::ir::{
    self, Address, AtomicOp, Binary, Block, BufferParam, Compare, Memory, Op, Statement, Unary,
};
use crate::{FaultSite, slot};

const OUT_OF_BOUNDS: &str = "an index is out of bounds";

#[derive(Default)]
pub(super) struct Checks {
    pub sites: Vec<FaultSite>,
    /// For each condition that is checked, a value that the check defined.
    done: FxHashMap<Id, Id>,
    state: Option<FaultState>,
}

/// What a work-item keeps of its fault.
#[derive(Clone, Copy)]
struct FaultState {
    /// The number of the check, from 1.
    number: ir::Variable,
    index: ir::Variable,
    len: ir::Variable,
    group: [ir::Variable; 3],
}

/// An access to the elements from `index` to `index + reach`, of `len`.
#[derive(Clone, Copy)]
pub(crate) struct Bound {
    pub index: Id,
    pub reach: usize,
    pub len: Id,
}

/// How a work-item ends.
#[derive(Clone, Copy)]
struct Exit {
    fault: FaultState,
    /// The first word of the launch's slot in the status memory.
    slot: Id,
    /// Whether the driver may have ended a loop by itself.
    may_be_cut: bool,
}

impl Tracer {
    /// Makes the kernel report a fault at the current line where `condition` does not hold.
    pub fn require(&mut self, condition: Id, reason: &'static str) {
        self.check(condition, reason, &[]);
    }

    /// Makes the work-item report a fault at the current line, and end if no other could wait for it.
    pub fn panic(&mut self, message: String) {
        let never = self.literal(crate::ScalarType::Bool, 0);
        self.checks.done.remove(&never);
        self.check(never, &message, &[]);
    }

    /// The same for a condition that fails only where one of `bounds` is broken.
    pub fn require_within(&mut self, condition: Id, bounds: &[Bound]) {
        self.check(condition, OUT_OF_BOUNDS, bounds);
    }

    fn check(&mut self, condition: Id, reason: &str, bounds: &[Bound]) {
        let repeated =
            self.checks.done.get(&condition).is_some_and(|&check| self.is_visible(check));
        if repeated || self.constant(condition) == Some(1) {
            return;
        }
        let (site, sites) = (self.site, &mut self.checks.sites);
        let listed = sites.iter().rposition(|at| at.site == site && at.reason == reason);
        let position = listed.unwrap_or_else(|| {
            sites.push(FaultSite { site, reason: reason.into(), has_bound: !bounds.is_empty() });
            sites.len() - 1
        });
        let fault = self.fault_state();
        let (before, number) = (self.read(fault.number), self.literal(U32, position as u64 + 1));
        if self.target.explains_faults {
            let fails = self.unary(Unary::Not, condition);
            self.when(fails, |tracer| tracer.keep_if_first(fault, number, bounds));
        } else {
            let after = self.select(condition, before, number);
            self.assign(fault.number, after);
        }
        self.checks.done.insert(condition, before);
    }

    fn fault_state(&mut self) -> FaultState {
        let state = self.checks.state.unwrap_or_else(|| {
            let number = self.variable(U32);
            let [index, len, group @ ..] = [self.index_type(); 5].map(|ty| self.variable(ty));
            FaultState { number, index, len, group }
        });
        *self.checks.state.insert(state)
    }

    /// A work-item's later faults may only follow from its first.
    fn keep_if_first(&mut self, fault: FaultState, number: Id, bounds: &[Bound]) {
        let before = self.read(fault.number);
        let is_first = self.compare_with(Compare::Eq, before, 0);
        self.when(is_first, |tracer| {
            tracer.assign(fault.number, number);
            let group = tracer.grid.into_iter().flat_map(|grid| grid.group.map(|group| group.id()));
            for (variable, id) in fault.group.into_iter().zip(group) {
                if tracer.is_visible(id) {
                    tracer.assign(variable, id);
                }
            }
            for &Bound { index, reach, len } in bounds.iter().rev() {
                let starts_inside = tracer.compare(Compare::Lt, index, len);
                let last = tracer.binary_with(Binary::Add, index, reach as u64);
                let index = tracer.select(starts_inside, last, index);
                let is_broken = tracer.compare(Compare::Le, len, index);
                tracer.when(is_broken, |tracer| {
                    tracer.assign(fault.index, index);
                    tracer.assign(fault.len, len);
                });
            }
        });
    }

    /// Has each way out of a kernel's `body` report the work-item's fault.
    pub(super) fn add_reports(&mut self, body: &mut Block) {
        let mut may_be_cut = false;
        if self.target.info.max_loop_iterations.is_some() {
            ir::walk(body, &mut |statement| may_be_cut |= matches!(statement, Statement::Loop(_)));
        }
        if self.checks.state.is_none() && !may_be_cut {
            return;
        }
        self.kernel.buffers.push(BufferParam::Writable);
        let exit = Exit { fault: self.fault_state(), slot: self.argument(U32), may_be_cut };
        let FaultState { number, index, len, group } = exit.fault;
        for variable in [number, index, len].into_iter().chain(group) {
            let zero = self.literal(self.kernel.variables[variable.index()], 0);
            self.assign(variable, zero);
        }
        self.report_at_returns(body, exit);
        if !body.last().is_some_and(Statement::leaves_block) {
            body.extend(self.report(exit));
        }
    }

    fn report_at_returns(&mut self, block: &mut Block, exit: Exit) {
        for statement in block.iter_mut() {
            match statement {
                Statement::If { then, otherwise, .. } => {
                    self.report_at_returns(then, exit);
                    self.report_at_returns(otherwise, exit);
                }
                Statement::Loop(body) => self.report_at_returns(body, exit),
                _ => {}
            }
        }
        if let Some(leave) = block.pop_if(|last| matches!(last, Statement::Return)) {
            block.extend(self.report(exit));
            block.push(leave);
        }
    }

    /// Once a driver has cut a loop short, it runs every later one only once. Its compiler assumes
    /// that this never happens, so the test is a loop of two or three turns that it cannot foresee.
    fn require_loops_to_run(&mut self, unknown: Id) {
        let one = self.literal(U32, 1);
        let (extra, power) =
            (self.binary_with(Binary::And, unknown, 1), self.variable_holding(one));
        let turns = self.binary_with(Binary::Add, extra, 2);
        let left = self.variable_holding(turns);
        self.open(true);
        let (before, now) = (self.read(power), self.read(left));
        let done = self.compare_with(Compare::Eq, now, 0);
        self.when(done, |tracer| tracer.emit(Statement::Break));
        let (tripled, fewer) =
            (self.binary_with(Binary::Mul, before, 3), self.binary(Binary::Sub, now, one));
        self.assign(power, tripled);
        self.assign(left, fewer);
        let body = self.close();
        self.emit(Statement::Loop(body));
        let (reached, two_turns) = (self.read(power), self.literal(U32, 9));
        let ran = self.compare(Compare::Le, two_turns, reached);
        self.require(ran, "the driver cut a loop short (see `max_loop_iterations`)");
    }

    /// The statements that write a work-item's fault, if it has one, to the launch's slot.
    fn report(&mut self, exit: Exit) -> Block {
        self.open(false);
        if exit.may_be_cut {
            self.require_loops_to_run(exit.slot);
        }
        let number = self.read(exit.fault.number);
        let faulted = self.compare_with(Compare::Ne, number, 0);
        self.when(faulted, |tracer| match tracer.target.explains_faults {
            true => tracer.explain(exit, number),
            false if tracer.target.checker => _ = tracer.swap_word(exit, 0, number),
            // Any one fault will do.
            false => tracer.store_word(exit, 0, number),
        });
        self.close()
    }

    /// The first work-item to claim the slot fills it in.
    fn explain(&mut self, exit: Exit, number: Id) {
        let claimed = self.swap_word(exit, slot::CLAIM, number);
        let is_first = self.compare_with(Compare::Eq, claimed, 0);
        self.when(is_first, |tracer| {
            let (index, len) = (tracer.read(exit.fault.index), tracer.read(exit.fault.len));
            let mut details = vec![index, len, tracer.pure(U32, Op::LocalId)];
            details.extend(exit.fault.group.map(|group| tracer.read(group)));
            for (first, detail) in (slot::DETAILS..).step_by(2).zip(details) {
                for (word, value) in (first..).zip(tracer.words(detail)) {
                    tracer.store_word(exit, word, value);
                }
            }
            tracer.store_word(exit, 0, number);
        });
    }

    fn status_word(&mut self, exit: Exit, word: u32) -> Address {
        let memory = Memory::Buffer(self.kernel.buffers.len() as u32 - 1);
        let index = self.binary_with(Binary::Add, exit.slot, word.into()).value;
        Address { memory, ty: U32, index, site: self.site }
    }

    fn store_word(&mut self, exit: Exit, word: u32, value: Id) {
        let to = self.status_word(exit, word);
        self.emit(Statement::Store { values: vec![value.value], to, guard: None });
    }

    fn swap_word(&mut self, exit: Exit, word: u32, value: Id) -> Id {
        let (at, result) = (self.status_word(exit, word), self.fresh(U32));
        self.emit(Statement::Atomic { result, op: AtomicOp::Swap, at, operand: value.value });
        self.id(result)
    }
}
