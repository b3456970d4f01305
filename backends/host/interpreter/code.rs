//! The form of a kernel that the interpreter runs, and its making from the IR.

use super::access::Access;
use super::area::Place;
use super::arithmetic::Compute;
use super::async_copy::AsyncCopy;
use super::atomic::Atomic;
use super::batching::batchable;
use super::bounds::Bounds;
use super::fragments::FragmentStep;
use super::liveness::Allocation;
use super::mask::MAX_GROUP_SIZE;
use super::moves::{Assign, Scope};
use super::registers::Register;
use super::splitting::Split;
use super::sub_group::Shuffle;
use super::tag;
use super::tally::counter_sizes;
use super::tile::Tile;
use super::wraps::WrapNote;
use crate::ir::{
    Address, Array, BufferParam, Definitions, FragmentType, Kernel, Memory, Op, Site, Statement,
    Value, Variable, walk,
};
use crate::{Error, Result, ScalarType};

/// The most that the registers and arrays of one work-group may take.
const MAX_STATE_BYTES: usize = 1 << 30;

pub struct Code {
    pub name: String,
    pub(super) group_size: usize,
    /// Whether neighbouring work-groups can run as one.
    can_batch: bool,
    pub(super) sub_group_size: usize,
    pub(super) buffers: Vec<BufferParam>,
    /// For each buffer that is only counted in, the bytes of a counter.
    pub(super) counter_sizes: Vec<Option<usize>>,
    /// For each buffer, whether all its accesses are stores.
    pub(super) is_write_only: Vec<bool>,
    pub(super) scalars: Vec<ScalarType>,
    /// Each shared array and then each private one, with its offset among the arrays.
    pub(super) arrays: Vec<(Memory, Array, usize)>,
    pub(super) array_bytes: usize,
    /// The smallest primitive by which each buffer and array is accessed.
    pub(super) granules: Vec<usize>,
    pub(super) fragments: Vec<FragmentType>,
    pub(super) tables: Vec<Vec<u32>>,
    pub(super) presets: Vec<Op>,
    pub(super) registers: usize,
    pub(super) body: Vec<Step>,
}

#[repr(u16)]
pub(super) enum Step {
    Compute(Compute) = tag(0),
    Select { to: Register, from: [Register; 3] } = tag(1),
    Copy { to: Register, from: Register } = tag(2),
    Lookup { to: Register, table: usize, index: Register } = tag(3),
    Assign(Assign) = tag(4),
    Load(Box<Access>) = tag(5),
    Store(Box<Access>) = tag(6),
    Atomic(Box<Atomic>) = tag(7),
    If { condition: Register, then: Box<[Step]>, otherwise: Box<[Step]> } = tag(8),
    Loop(Box<[Step]>) = tag(9),
    Break = tag(10),
    Continue = tag(11),
    Return = tag(12),
    Barrier { global: bool, site: Site } = tag(13),
    SubGroupBarrier(Site) = tag(14),
    Shuffle(Shuffle) = tag(15),
    AsyncCopy(Box<AsyncCopy>) = tag(16),
    AsyncCommit = tag(17),
    AsyncWait(u32) = tag(18),
    Fragment(Box<FragmentStep>) = tag(19),
    Tile(Box<Tile>) = tag(20),
    NoteWrap(WrapNote) = tag(21),
    Split(Split) = tag(22),
    Bounds(Box<Bounds>) = tag(23),
}

impl Code {
    /// How many work-groups to run at once, if the grid has so many along dimension 0.
    pub fn batch(&self, width: u64) -> usize {
        let most = if self.can_batch { MAX_GROUP_SIZE / self.group_size } else { 1 };
        width.min(most as u64).max(1) as usize
    }

    pub fn compile(kernel: &Kernel, device: &str) -> Result<Self> {
        let batchable = batchable(kernel);
        let kernel = batchable.as_ref().unwrap_or(kernel);
        let group_size = kernel.group_size as usize;
        let mut compiler = Compiler {
            kernel,
            device,
            splittable: batchable.as_ref().map(Definitions::of),
            allocation: Allocation::of(kernel),
            assignments: vec![0; kernel.variables.len()],
            granules: vec![8; kernel.buffers.len() + kernel.shared.len() + kernel.private.len()],
        };
        compiler.limit("work-items in a work-group", group_size, MAX_GROUP_SIZE)?;

        let (mut arrays, mut array_bytes) = (Vec::new(), 0usize);
        let shared = kernel.shared.iter().zip(0..).map(|(it, n)| (Memory::Shared(n), it, 1));
        let private = kernel.private.iter().zip(0..);
        for (memory, array, copies) in
            shared.chain(private.map(|(it, n)| (Memory::Private(n), it, group_size)))
        {
            arrays.push((memory, *array, array_bytes));
            array_bytes += (array.size_bytes() * copies).next_multiple_of(64);
        }
        let state_bytes = array_bytes + compiler.allocation.registers * group_size * 8;
        compiler.limit("bytes of private memory in a work-group", state_bytes, MAX_STATE_BYTES)?;

        Ok(Self {
            body: compiler.block(&kernel.body)?,
            name: kernel.name.clone(),
            group_size,
            can_batch: batchable.is_some(),
            is_write_only: write_only_buffers(kernel),
            counter_sizes: counter_sizes(kernel),
            sub_group_size: kernel.sub_group_size.max(1) as usize,
            buffers: kernel.buffers.clone(),
            scalars: kernel.scalars.clone(),
            arrays,
            array_bytes,
            granules: compiler.granules,
            fragments: kernel.fragments.clone(),
            tables: kernel.tables.clone(),
            presets: compiler.allocation.presets,
            registers: compiler.allocation.registers,
        })
    }
}

fn write_only_buffers(kernel: &Kernel) -> Vec<bool> {
    let mut is_write_only = vec![true; kernel.buffers.len()];
    walk(&kernel.body, &mut |statement| {
        for at in statement.addresses() {
            if let Memory::Buffer(buffer) = at.memory {
                is_write_only[buffer as usize] &= matches!(statement, Statement::Store { .. });
            }
        }
    });
    is_write_only
}

pub(super) struct Compiler<'a> {
    pub kernel: &'a Kernel,
    device: &'a str,
    /// The kernel's definitions, for as long as it is cheap for a batch to start again: until a loop.
    splittable: Option<Definitions>,
    allocation: Allocation,
    /// How many assignments to each variable have been compiled.
    assignments: Vec<usize>,
    granules: Vec<usize>,
}

impl Compiler<'_> {
    fn limit(&self, resource: &'static str, need: usize, limit: usize) -> Result<()> {
        if need <= limit {
            return Ok(());
        }
        let (kernel, device) = (self.kernel.name.clone(), self.device.into());
        Err(Error::LimitExceeded {
            kernel,
            device,
            resource,
            need: need as u64,
            limit: limit as u64,
        })
    }

    pub fn value(&self, value: Value) -> Register {
        Register::new(self.allocation.value(value), self.kernel.type_of(value))
    }

    fn variable(&self, variable: Variable) -> Register {
        Register::new(self.allocation.variable(variable), self.kernel.variables[variable.index()])
    }

    pub fn place(&mut self, address: Address) -> Place {
        let area = match address.memory {
            Memory::Buffer(n) => n as usize,
            Memory::Shared(n) => self.kernel.buffers.len() + n as usize,
            Memory::Private(n) => self.kernel.buffers.len() + self.kernel.shared.len() + n as usize,
        };
        self.granules[area] = self.granules[area].min(address.ty.size_bytes());
        let Address { ty, index, site, .. } = address;
        Place { area, ty, bytes: ty.size_bytes() as u8, index: self.value(index), site }
    }

    fn access(&mut self, values: &[Value], at: Address, guard: Option<Value>) -> Box<Access> {
        Box::new(Access {
            place: self.place(at),
            values: values.iter().map(|value| self.value(*value)).collect(),
            guard: guard.map(|guard| self.value(guard)),
        })
    }

    fn block(&mut self, mut block: &[Statement]) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        while let [statement, rest @ ..] = block {
            if let Some((mut bounds, count)) = Bounds::heading(block, self) {
                for statement in &block[..count] {
                    bounds.steps.extend(self.step(statement)?);
                }
                steps.push(Step::Bounds(Box::new(bounds)));
                block = &block[count..];
                continue;
            }
            match (statement, &self.splittable) {
                (Statement::Loop(_), _) => self.splittable = None,
                (&Statement::Let(_, op), Some(known)) => {
                    steps.extend(Split::before(op, self, known).map(Step::Split));
                }
                _ => {}
            }
            steps.extend(self.step(statement)?);
            block = rest;
        }
        Ok(steps)
    }

    /// `None` for a hint, or if the choice of registers leaves nothing to do.
    fn step(&mut self, statement: &Statement) -> Result<Option<Step>> {
        let unsupported = |compiler: &Self| Error::Unsupported {
            device: compiler.device.into(),
            what: format!("{statement:?}, which kernel `{}` uses", compiler.kernel.name),
        };
        Ok(Some(match *statement {
            Statement::Let(value, op) => {
                let to = self.value(value);
                match op {
                    Op::Literal(_)
                    | Op::Argument(_)
                    | Op::LocalId
                    | Op::GroupId(_)
                    | Op::NativeSubGroupSize => {
                        return Ok(None);
                    }
                    Op::Bitcast(_) | Op::Assume(..) => return Ok(None),
                    Op::Read(variable) => match self.variable(variable) {
                        from if from.index == to.index => return Ok(None),
                        from => Step::Copy { to, from },
                    },
                    Op::Select(condition, a, b) => {
                        Step::Select { to, from: [condition, a, b].map(|it| self.value(it)) }
                    }
                    Op::Lookup(table, index) => {
                        Step::Lookup { to, table: table as usize, index: self.value(index) }
                    }
                    _ => Step::Compute(
                        Compute::new(self, value, op).ok_or_else(|| unsupported(self))?,
                    ),
                }
            }
            Statement::Assign(variable, value) => {
                let nth = self.assignments[variable.index()];
                self.assignments[variable.index()] += 1;
                let scope = match self.allocation.is_scoped(variable) {
                    false => Scope::WorkGroup,
                    true if self.allocation.narrows(variable, nth) => Scope::Opens,
                    true => Scope::Open,
                };
                let (to, from) = (self.variable(variable), self.value(value));
                if to.index == from.index {
                    return Ok(None);
                }
                let consumes = self.allocation.consumes(variable, nth);
                Step::Assign(Assign { to, from, scope, consumes })
            }
            Statement::Load { ref results, from, guard } => {
                Step::Load(self.access(results, from, guard))
            }
            Statement::Store { ref values, to, guard } => {
                Step::Store(self.access(values, to, guard))
            }
            Statement::Atomic { result, op, at, operand } => {
                let atomic = Atomic::new(self, result, op, at, operand);
                Step::Atomic(Box::new(atomic.ok_or_else(|| unsupported(self))?))
            }
            Statement::If { condition, ref then, ref otherwise, .. } => Step::If {
                condition: self.value(condition),
                then: self.block(then)?.into(),
                otherwise: self.block(otherwise)?.into(),
            },
            Statement::Loop(ref body) => Step::Loop(self.block(body)?.into()),
            Statement::Break => Step::Break,
            Statement::Continue => Step::Continue,
            Statement::Return => Step::Return,
            Statement::Barrier { global, site } => Step::Barrier { global, site },
            Statement::SubGroupBarrier(site) => Step::SubGroupBarrier(site),
            Statement::Shuffle { result, value, lane, site } => {
                let [to, from, lane] = [result, value, lane].map(|it| self.value(it));
                Step::Shuffle(Shuffle { to, from, lane, site })
            }
            Statement::AsyncCopy { to, from, size, bytes } => {
                let (to, from, bytes) = (self.place(to), self.place(from), self.value(bytes));
                Step::AsyncCopy(Box::new(AsyncCopy { to, from, size: size.into(), bytes }))
            }
            Statement::Prefetch(_) => return Ok(None),
            Statement::AsyncCommit => Step::AsyncCommit,
            Statement::AsyncWait(batches) => Step::AsyncWait(batches),
            Statement::Matrix(op) => Step::Fragment(Box::new(FragmentStep::new(self, op))),
            Statement::TileProduct(ref tile) => Step::Tile(Box::new(Tile::new(self, tile))),
            Statement::NoteWrap(op, site) => Step::NoteWrap(WrapNote::new(op, site)),
            Statement::Bulk(_) | Statement::Meet { .. } | Statement::Recorded(_) => {
                return Err(unsupported(self));
            }
        }))
    }
}
