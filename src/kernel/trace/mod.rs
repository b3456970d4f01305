//! Records the IR of a kernel while its Rust function runs.
//!
//! It computes only operations whose operands are all constants, since a constant condition decides
//! what is traced. All else is left to the [passes](crate::ir::passes).

mod blocks;
mod branch;
mod carry;
mod checks;
mod finish;
mod operations;
mod parameters;
mod prologue;
mod target;

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::atomic::{AtomicU32, Ordering};

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::blocks::Construct;
use self::blocks::OpenBlock;
pub(crate) use self::branch::Side;
use self::carry::Borrow;
pub(crate) use self::carry::Carrier;
pub(crate) use self::checks::Bound;
pub(crate) use self::target::Target;
use super::debug::Log;
use super::range::Grid;
use super::scratch::Scratch;
use super::signature::Signature;
use crate::ir::fold::evaluate;
use crate::ir::{self, Op, Site, Statement};
use crate::{BufferSet, Device, Error, FaultSite, Interface, Result, ScalarType};

/// The most operations and unrolled iterations in one trace.
const MAX_STEPS: u64 = 1 << 20;
/// The deepest nesting of helper calls.
const MAX_CALL_DEPTH: u64 = 64;

/// A primitive of one trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id {
    value: ir::Value,
    trace: u32,
}

impl Id {
    /// The IR value, for a caller that knows it to be in scope where it is used.
    pub(crate) fn unchecked(self) -> ir::Value {
        self.value
    }
}

struct Definition {
    scope: usize,
    /// Its bits, if it is a constant.
    bits: Option<u64>,
}

pub(crate) struct Tracer {
    pub target: Target,
    pub kernel: ir::Kernel,
    pub grid: Option<Grid>,
    /// The latest line of the kernel that is known to have run.
    pub site: Site,
    /// Whether the running function is safe code of a safe kernel.
    pub safe: bool,
    /// How many elements are borrowed mutably, and so not yet stored back.
    pub borrowed_elements: usize,
    /// The shared arrays to clear when the kernel starts.
    pub zeroed_at_start: Vec<u32>,
    pub scratch: Scratch,
    pub signature: Signature,
    pub log: Log,
    /// The hash of each constant among the arguments.
    pub constants: Vec<u64>,
    /// The matrices whose padding the kernel can read.
    pub reaches_padding: BufferSet,
    /// Whether the passes that only make it faster are run.
    pub optimises: bool,
    number: u32,
    blocks: Vec<OpenBlock>,
    scope_is_open: Vec<bool>,
    definitions: Vec<Definition>,
    literals: FxHashMap<(ScalarType, u64), ir::Value>,
    borrows: FxHashMap<Id, Borrow>,
    /// The values that need `Aspect::Int64`, on a device without it.
    long_integers: FxHashSet<ir::Value>,
    faults: Vec<FaultSite>,
    failure: Option<Error>,
    /// Whether it passed a limit, and was left there.
    was_stopped: bool,
    steps: u64,
    call_depth: u64,
}

thread_local! {
    static TRACER: RefCell<Option<Tracer>> = const { RefCell::new(None) };
}

/// The payload that unwinds a runaway trace.
struct Runaway;

/// The payload that unwinds from a function which has no value to give, since it is sure to panic.
struct NoValue;

/// Leaves all code up to the nearest [`attempt`]. What has been recorded ends in a panic.
pub(crate) fn abandon() -> ! {
    panic::resume_unwind(Box::new(NoValue))
}

/// What `code` gives, unless it is [abandoned](abandon).
pub(crate) fn attempt<R>(code: impl FnOnce() -> R) -> Option<R> {
    match panic::catch_unwind(AssertUnwindSafe(code)) {
        Err(payload) if !payload.is::<NoValue>() => panic::resume_unwind(payload),
        outcome => outcome.ok(),
    }
}

/// Runs `act` on this thread's tracer. `act` must not call back into the kernel language.
pub(crate) fn with<R>(act: impl FnOnce(&mut Tracer) -> R) -> R {
    TRACER.with_borrow_mut(|tracer| {
        act(tracer.as_mut().expect("the kernel language works only inside a #[kernel] function"))
    })
}

/// Like [`with`], and notes the caller's line for messages.
#[track_caller]
pub(crate) fn here<R>(act: impl FnOnce(&mut Tracer) -> R) -> R {
    let site = Location::caller();
    with(|tracer| {
        tracer.site = site;
        act(tracer)
    })
}

/// Traces `body`, and gives the lowered kernel with its interface.
pub(crate) fn record(
    device: &Device,
    target: Target,
    body: &dyn Fn(),
) -> Result<(ir::Kernel, Interface)> {
    let mut tracer = trace(target, &|| {
        body();
        with(Tracer::close_kernel);
    });
    tracer.failure.take().map_or_else(|| tracer.finish(device), Err)
}

/// Traces `body` for the bytes of shared memory that it takes; `None` if that is past the limit.
pub(crate) fn measure(target: Target, body: &dyn Fn()) -> Option<usize> {
    let tracer = trace(target, body);
    let bytes = tracer.kernel.shared_layout().1;
    (!tracer.was_stopped && bytes <= tracer.target.info.local_memory_bytes).then_some(bytes)
}

fn trace(target: Target, body: &dyn Fn()) -> Tracer {
    let outer = TRACER.replace(Some(Tracer::new(target)));
    let outcome = panic::catch_unwind(AssertUnwindSafe(body));
    let tracer = TRACER.replace(outer).expect("only this function removes the tracer");
    match outcome {
        Err(payload) if !payload.is::<Runaway>() => panic::resume_unwind(payload),
        _ => tracer,
    }
}

impl Tracer {
    fn new(target: Target) -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let group_size: usize = target.local.iter().product();
        let native = target.info.sub_group_size();
        let kernel = ir::Kernel {
            name: target.name.into(),
            group_size: group_size as u32,
            fast_math: target.fast_math,
            sub_group_size: if group_size.is_multiple_of(native) { native as u32 } else { 1 },
            ..Default::default()
        };
        let mut tracer = Self {
            site: target.site,
            safe: target.safe,
            target,
            kernel,
            grid: None,
            borrowed_elements: 0,
            zeroed_at_start: Vec::new(),
            scratch: Scratch::default(),
            signature: Signature::default(),
            log: Default::default(),
            constants: Vec::new(),
            reaches_padding: BufferSet::default(),
            number: NEXT.fetch_add(1, Ordering::Relaxed),
            blocks: Vec::new(),
            scope_is_open: Vec::new(),
            definitions: Vec::new(),
            optimises: true,
            literals: FxHashMap::default(),
            borrows: FxHashMap::default(),
            long_integers: FxHashSet::default(),
            faults: Vec::new(),
            failure: None,
            was_stopped: false,
            steps: 0,
            call_depth: 0,
        };
        // The outermost block holds the constants, and the next one the kernel's own statements.
        tracer.open(Construct::Top);
        tracer.open(Construct::Top);
        tracer
    }

    /// Notes the trace's first failure. Tracing goes on with stand-in values.
    pub fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    pub fn refuse(&mut self, reason: impl Into<String>) {
        self.fail(self.target.invalid(self.site, reason));
    }

    /// Leaves the trace at once if it has passed a limit, since it may never end by itself.
    pub fn stop_above(&mut self, resource: &'static str, need: u64, limit: u64) {
        if let Err(error) = self.target.within(resource, need, limit) {
            self.fail(error);
            self.was_stopped = true;
            if !std::thread::panicking() {
                panic::resume_unwind(Box::new(Runaway));
            }
        }
    }

    pub fn step(&mut self) {
        self.steps += 1;
        self.stop_above("operations after unrolling", self.steps, MAX_STEPS);
    }

    pub fn enter_call(&mut self) {
        self.step();
        self.call_depth += 1;
        self.stop_above("nested calls", self.call_depth, MAX_CALL_DEPTH);
    }

    pub fn leave_call(&mut self) {
        self.call_depth -= 1;
    }

    pub fn checks_bounds(&self) -> bool {
        self.safe || self.target.checker
    }

    /// The IR value of `id`, which must be usable here.
    pub fn value(&mut self, id: Id) -> ir::Value {
        if id.trace != self.number {
            self.refuse("a value of another kernel or launch is used");
            return self.literal(ScalarType::U32, 0).value;
        }
        if !self.is_visible(id) {
            self.refuse("a value is used outside the run-time `if` or loop that made it");
        }
        id.value
    }

    pub fn is_visible(&self, id: Id) -> bool {
        id.trace == self.number && self.scope_is_open[self.definitions[id.value.index()].scope]
    }

    pub fn type_of(&mut self, id: Id) -> ScalarType {
        let value = self.value(id);
        self.kernel.type_of(value)
    }

    pub fn id(&self, value: ir::Value) -> Id {
        Id { value, trace: self.number }
    }

    /// A value of the current block, for a statement that the caller emits.
    pub fn fresh(&mut self, ty: ScalarType) -> ir::Value {
        self.define(ty, self.blocks.len() - 1, None)
    }

    fn define(&mut self, ty: ScalarType, depth: usize, bits: Option<u64>) -> ir::Value {
        self.kernel.values.push(ty);
        self.definitions.push(Definition { scope: self.blocks[depth].scope, bits });
        ir::Value(self.kernel.values.len() as u32 - 1)
    }

    pub fn emit(&mut self, statement: Statement) {
        self.step();
        let depth = self.blocks.len() - 1;
        self.blocks[depth].statements.push(statement);
    }

    /// Defines a value by an operation without effect.
    pub fn pure(&mut self, ty: ScalarType, op: Op) -> Id {
        if let Some(bits) = evaluate(&self.kernel, ty, op, |it| self.definitions[it.index()].bits) {
            return self.literal(ty, bits);
        }
        let value = self.fresh(ty);
        self.emit(Statement::Let(value, op));
        self.id(value)
    }

    /// A constant, which is one value that the whole kernel can use.
    pub fn literal(&mut self, ty: ScalarType, bits: u64) -> Id {
        self.step();
        let bits = bits & ty.mask();
        let value = self.literals.get(&(ty, bits)).copied().unwrap_or_else(|| {
            let value = self.define(ty, 0, Some(bits));
            self.blocks[0].statements.push(Statement::Let(value, Op::Literal(bits)));
            self.literals.insert((ty, bits), value);
            value
        });
        self.id(value)
    }

    /// The bits of `id`, if they are known while tracing.
    pub fn constant(&mut self, id: Id) -> Option<u64> {
        let value = self.value(id);
        self.definitions[value.index()].bits
    }

    pub fn variable(&mut self, ty: ScalarType) -> ir::Variable {
        self.kernel.variables.push(ty);
        ir::Variable(self.kernel.variables.len() as u32 - 1)
    }

    /// A variable that is zero when the kernel starts.
    pub fn variable_from_start(&mut self, ty: ScalarType) -> ir::Variable {
        let (variable, zero) = (self.variable(ty), self.literal(ty, 0));
        self.blocks[0].statements.push(Statement::Assign(variable, zero.value));
        variable
    }

    pub fn variable_holding(&mut self, id: Id) -> ir::Variable {
        let ty = self.type_of(id);
        let variable = self.variable(ty);
        self.assign(variable, id);
        variable
    }

    pub fn assign(&mut self, variable: ir::Variable, id: Id) {
        let value = self.value(id);
        self.emit(Statement::Assign(variable, value));
    }

    pub fn read(&mut self, variable: ir::Variable) -> Id {
        let value = self.fresh(self.kernel.variables[variable.index()]);
        self.emit(Statement::Let(value, Op::Read(variable)));
        self.id(value)
    }
}
