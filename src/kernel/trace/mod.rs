//! Records the IR of a kernel while its Rust function runs.

mod branch;
mod checks;
mod facts;
mod finish;
mod fold;
mod lower;

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use rustc_hash::FxHashMap;

pub(crate) use self::branch::Side;
pub(crate) use self::checks::Bound;
use self::checks::Checks;
use super::debug::Log;
use super::range::Grid;
use super::signature::Signature;
use crate::ir::{self, Block, Op, Site, Statement};
use crate::{BufferSet, Device, DeviceInfo, Error, Interface, Result, ScalarType};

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

/// What a trace is specialised to.
#[derive(Clone)]
pub(crate) struct Target {
    pub name: &'static str,
    pub site: Site,
    pub device: String,
    pub info: Arc<DeviceInfo>,
    /// Whether the kernel is a safe function.
    pub safe: bool,
    pub fast_math: bool,
    /// Whether the device runs its checker, which wants bounds checks in unsafe code too.
    pub checker: bool,
    /// Whether a fault comes with its index, its length and its work-item.
    pub explains_faults: bool,
    pub wide: bool,
    pub local: [usize; 3],
    pub folded: bool,
    /// The buffers that it reads while another may write them.
    pub aliased: BufferSet,
}

/// Why a trace gave no kernel.
pub(crate) enum Failure {
    /// It met a `usize` that needs 64 bits.
    TooNarrow,
    Error(Error),
}

struct Definition {
    scope: usize,
    op: Option<Op>,
}

struct OpenBlock {
    statements: Block,
    scope: usize,
    is_loop: bool,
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
    pub signature: Signature,
    pub log: Log,
    /// The hash of each constant among the arguments.
    pub constants: Vec<u64>,
    /// The matrices whose padding the kernel can read.
    pub reaches_padding: BufferSet,
    number: u32,
    blocks: Vec<OpenBlock>,
    scope_is_open: Vec<bool>,
    definitions: Vec<Definition>,
    known: FxHashMap<(Op, ScalarType), ir::Value>,
    /// The results of loads from buffers that do not change, by place, width and guard.
    pub known_loads: FxHashMap<(ir::Memory, ScalarType, ir::Value, usize, Id), Vec<Id>>,
    /// Pairs of integers in ascending order, each with the scope in which that is known.
    below: FxHashMap<[ir::Value; 2], usize>,
    checks: Checks,
    failure: Option<Failure>,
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

/// Traces `body`, and gives the checked kernel with its interface.
pub(crate) fn record(target: Target, body: &dyn Fn()) -> Result<(ir::Kernel, Interface), Failure> {
    let tracer = trace(target, &|| {
        body();
        with(Tracer::close_kernel);
    });
    if let Some(failure) = tracer.failure {
        return Err(failure);
    }
    finish::validate(&tracer.kernel, &tracer.target).map_err(Failure::Error)?;
    let mut interface = Interface {
        checks: tracer.checks.sites,
        signature: tracer.signature.0,
        reaches_padding: tracer.reaches_padding,
        local: tracer.target.local,
        ..Default::default()
    };
    tracer.log.describe(&mut interface);
    Ok((tracer.kernel, interface))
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

impl Target {
    /// For unsafe code with no name, on a plain grid.
    pub fn new(device: &Device, local: [usize; 3]) -> Self {
        Self {
            name: "",
            site: Location::caller(),
            device: device.to_string(),
            info: Arc::new(device.info().clone()),
            safe: false,
            fast_math: false,
            checker: device.checks_kernels(),
            explains_faults: device.explains_faults(),
            wide: false,
            local,
            folded: false,
            aliased: BufferSet::default(),
        }
    }

    pub fn invalid(&self, location: Site, reason: impl Into<String>) -> Error {
        Error::InvalidKernel { kernel: self.name.into(), location, reason: reason.into() }
    }

    pub fn unsupported(&self, what: &str) -> Error {
        let mut what = format!("{what}, which kernel `{}` needs", self.name);
        what.extend(self.info.advice.as_ref().map(|advice| format!("; {advice}")));
        Error::Unsupported { device: self.device.clone(), what }
    }

    pub fn within(&self, resource: &'static str, need: u64, limit: u64) -> Result<()> {
        if need <= limit {
            return Ok(());
        }
        let (kernel, device) = (self.name.into(), self.device.clone());
        Err(Error::LimitExceeded { kernel, device, resource, need, limit })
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
            signature: Signature::default(),
            log: Default::default(),
            constants: Vec::new(),
            reaches_padding: BufferSet::default(),
            number: NEXT.fetch_add(1, Ordering::Relaxed),
            blocks: Vec::new(),
            scope_is_open: Vec::new(),
            definitions: Vec::new(),
            known: FxHashMap::default(),
            known_loads: FxHashMap::default(),
            below: FxHashMap::default(),
            checks: Checks::default(),
            failure: None,
            was_stopped: false,
            steps: 0,
            call_depth: 0,
        };
        // The outermost block holds the constants, and the next one the kernel's own statements.
        tracer.open(false);
        tracer.open(false);
        tracer
    }

    /// Notes the trace's first failure. Tracing goes on with stand-in values.
    pub fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(Failure::Error(error));
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    pub fn refuse(&mut self, reason: impl Into<String>) {
        self.fail(self.target.invalid(self.site, reason));
    }

    pub fn require_wide(&mut self) {
        if !self.target.wide {
            self.failure.get_or_insert(Failure::TooNarrow);
        }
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

    pub fn index_type(&self) -> ScalarType {
        if self.target.wide { ScalarType::U64 } else { ScalarType::U32 }
    }

    pub fn checks_bounds(&self) -> bool {
        self.safe || self.target.checker
    }

    /// Whether no run-time `if` or loop is open.
    pub fn is_at_top_level(&self) -> bool {
        self.blocks.len() == 2
    }

    pub fn in_loop(&self) -> bool {
        self.blocks.iter().any(|block| block.is_loop)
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

    fn define(&mut self, ty: ScalarType, depth: usize, op: Option<Op>) -> ir::Value {
        self.kernel.values.push(ty);
        self.definitions.push(Definition { scope: self.blocks[depth].scope, op });
        ir::Value(self.kernel.values.len() as u32 - 1)
    }

    pub fn emit(&mut self, statement: Statement) {
        self.step();
        let depth = self.blocks.len() - 1;
        self.blocks[depth].statements.push(statement);
    }

    /// Defines a value by an operation without effect. It is folded or reused where it can be, and
    /// lifted out of the loops that it does not depend on.
    pub fn pure(&mut self, ty: ScalarType, op: Op) -> Id {
        self.step();
        if let Some(simpler) = self.fold(ty, op) {
            return simpler;
        }
        if let Some(&value) = self.known.get(&(op, ty))
            && self.is_visible(self.id(value))
        {
            return self.id(value);
        }
        let newest = op.operands().map(|value| self.definitions[value.index()].scope).max();
        let mut depth = if newest.is_some() { self.blocks.len() - 1 } else { 0 };
        while self.blocks[depth].is_loop && newest < Some(self.blocks[depth].scope) {
            depth -= 1;
        }
        let value = self.define(ty, depth, Some(op));
        self.blocks[depth].statements.push(Statement::Let(value, op));
        self.known.insert((op, ty), value);
        self.id(value)
    }

    pub fn literal(&mut self, ty: ScalarType, bits: u64) -> Id {
        self.pure(ty, Op::Literal(bits & ty.mask()))
    }

    pub fn index_literal(&mut self, value: u64) -> Id {
        if value > u64::from(u32::MAX) {
            self.require_wide();
        }
        self.literal(self.index_type(), value)
    }

    /// The bits of `id`, if they are known while tracing.
    pub fn constant(&mut self, id: Id) -> Option<u64> {
        let value = self.value(id);
        self.bits_of(value)
    }

    pub fn variable(&mut self, ty: ScalarType) -> ir::Variable {
        self.kernel.variables.push(ty);
        ir::Variable(self.kernel.variables.len() as u32 - 1)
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

    pub fn open(&mut self, is_loop: bool) {
        let scope = self.scope_is_open.len();
        self.scope_is_open.push(true);
        self.blocks.push(OpenBlock { statements: Vec::new(), scope, is_loop });
    }

    /// Ends the current block, less anything after a statement that leaves it.
    pub fn close(&mut self) -> Block {
        let OpenBlock { mut statements, scope, .. } = self.blocks.pop().expect("a block is open");
        self.scope_is_open[scope] = false;
        if let Some(last) = statements.iter().position(Statement::leaves_block) {
            statements.truncate(last + 1);
        }
        statements
    }

    fn scope(&self) -> usize {
        self.blocks[self.blocks.len() - 1].scope
    }

    /// Moves the statements of a closed block into the current one.
    pub fn splice(&mut self, block: Block) {
        let scope = self.scope();
        for statement in block {
            for result in statement.results() {
                self.definitions[result.index()].scope = scope;
            }
            self.emit(statement);
        }
    }

    /// Emits what `then` records, to run where `condition` holds.
    pub fn when(&mut self, condition: Id, then: impl FnOnce(&mut Self)) {
        match self.constant(condition) {
            Some(0) => {}
            Some(_) => then(self),
            None => {
                let condition = self.value(condition);
                self.open(false);
                then(self);
                let then = self.close();
                self.emit(Statement::If {
                    condition,
                    then,
                    otherwise: Vec::new(),
                    site: self.site,
                });
            }
        }
    }
}
