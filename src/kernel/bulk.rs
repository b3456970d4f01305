//! Bulk tensor copies, phase barriers and warp-group multiplies, for `Aspect::WarpGroupMatrix`.
//!
//! Nothing here is checked, and a mistake can hang the device. So it is private, and users reach it
//! through the matmul collective.

use std::hash::Hash;

use super::argument::Binder;
use super::signature::Parameter;
use super::state::Snapshot;
use super::trace::{Id, with};
use super::{Argument, Const, Shared, State, Val, Value, local_id, scratch, select};
use crate::ir::{
    self, Address, BulkOp, LeftOperand, Statement, SwizzledTile, TensorMap, WARP_GROUP,
};
use crate::{MatrixInput, ScalarType};

/// The length of a line of a box.
pub const LINE_BYTES: usize = 128;
/// The swizzle repeats after eight lines, and a box starts where it does.
const BOX_ALIGN_BYTES: u32 = 1024;

pub fn emit(op: BulkOp) {
    with(|tracer| tracer.emit(Statement::Bulk(op)));
}

fn word(value: Val<usize>) -> ir::Value {
    value.cast::<u32>().in_ir()
}

/// A shared array that boxes can be copied to and from.
///
/// # Safety
///
/// As for [`scratch::array`].
pub unsafe fn boxes<T: Value>(purpose: impl Hash, len: usize) -> Shared<T> {
    // SAFETY: passed on to the caller.
    unsafe { scratch::aligned_array(purpose, len, BOX_ALIGN_BYTES) }
}

/// Where element `at` of line `line` of a box lies.
pub fn swizzled<T>(line: Val<usize>, at: Val<usize>) -> Val<usize> {
    let piece = 16 / size_of::<T>();
    line * (LINE_BYTES / size_of::<T>()) + ((at / piece) ^ (line % 8)) * piece + at % piece
}

/// As an argument, it describes the buffer that was bound just before it.
impl Argument for TensorMap {
    type Traced = Const<u32>;

    fn bind<'a>(&'a self, _: bool, binder: &mut Binder<'a>) {
        binder.signature.add(Parameter::TensorMap);
        binder.tensor_maps.push(Self { buffer: binder.buffers.len() as u32 - 1, ..*self });
    }

    fn trace(&self, _: bool) -> Const<u32> {
        with(|tracer| {
            tracer.signature.add(Parameter::TensorMap);
            tracer.kernel.tensor_maps += 1;
            Const(tracer.kernel.tensor_maps - 1)
        })
    }
}

/// Starts to copy the box at `origin` out of shared memory.
pub fn store_box(map: Const<u32>, origin: [Val<usize>; 3], from: Address) {
    emit(BulkOp::Store { map: *map, origin: origin.map(word), from });
}

/// How a box is loaded, as in [`BulkOp::Load`].
#[derive(Clone, Copy)]
pub struct Load {
    pub map: Const<u32>,
    pub other_map: Option<(Const<u32>, Val<bool>)>,
    pub to_pair: bool,
}

/// The order in which stages are filled and given back. Two phase barriers for each stage say that it
/// is full and that it is free again.
pub struct Pipeline {
    full: Shared<u64>,
    free: Shared<u64>,
    /// The next stage, and a parity that flips with each lap.
    cursor: [ir::Variable; 2],
    stages: usize,
}

impl Pipeline {
    /// Each call with one `purpose` gives the same pipeline, wherever the kernel has got to in it.
    pub fn new(purpose: impl Hash + Copy, stages: usize) -> Self {
        // SAFETY: the `producer` pass has them made before the kernel's first statement.
        let [full, free] =
            ["full", "free"].map(|name| unsafe { scratch::array((purpose, name), stages) });
        let cursor = ["stage", "parity"].map(|name| scratch::counter((purpose, name)));
        Self { full, free, cursor, stages }
    }

    /// Gives the next stage once it is free, and `load` has filled it with `bytes` of boxes.
    pub fn fill(&self, bytes: Val<usize>, load: impl FnOnce(Val<usize>)) -> Val<usize> {
        let [stage, parity] = self.acquire(bytes);
        load(stage);
        emit(BulkOp::WaitPhase { barrier: self.full.address(stage), parity: word(parity) });
        stage
    }

    /// Waits until every stage is free. A work-group of a pair must last until the other has said so.
    pub fn drain(&self) {
        for _ in 0..self.stages {
            self.acquire(Val::zero());
        }
    }

    /// The next stage and its parity, once it is free.
    fn acquire(&self, bytes: Val<usize>) -> [Val<usize>; 2] {
        let read = |variable| Val::<u32>::of(with(|tracer| tracer.read(variable)));
        let [stage, parity] = self.cursor.map(|variable| read(variable).cast::<usize>().small());
        let (free, full) = (self.free.address(stage), self.full.address(stage));
        // Waiting for the phase before the first ends at once, so the first lap finds each stage free.
        emit(BulkOp::Acquire { free, parity: word(parity ^ 1), full, bytes: word(bytes) });
        let stays = stage.below(self.stages - 1);
        let next = [select(stays, stage + 1, 0), select(stays, parity, parity ^ 1)].map(word);
        for (variable, value) in self.cursor.into_iter().zip(next) {
            with(|tracer| tracer.emit(Statement::Assign(variable, value)));
        }
        [stage, parity]
    }

    /// Starts to copy the box at `origin`, whose bytes count towards filling `stage`.
    pub fn load_box(&self, stage: Val<usize>, load: Load, origin: [Val<usize>; 3], to: Address) {
        let Load { map, other_map, to_pair } = load;
        let other_map = other_map.map(|(map, is_taken)| (*map, is_taken.in_ir()));
        let (origin, barrier) = (origin.map(word), self.full.address(stage));
        emit(BulkOp::Load { map: *map, other_map, to_pair, origin, to, barrier });
    }

    /// Says that this warp-group is done with a stage, if `condition` holds.
    pub fn release(&self, stage: Val<usize>, condition: Val<bool>) {
        let is_first = (local_id() % WARP_GROUP as usize).below(1usize);
        let (arrives, barrier) = ((is_first & condition).id(), self.free.address(stage));
        with(|tracer| {
            tracer.when(arrives, |tracer| tracer.emit(Statement::Bulk(BulkOp::Arrive(barrier))));
        });
    }
}

/// A warp-group's 64 rows of `f32` sums.
///
/// Sub-group `w` holds rows `16 w ..`. Its lane `4 g + t` holds, as sums `4 j ..`, columns
/// `8 j + 2 t` and the next of row `g`, and then the same of row `g + 8`.
pub struct WarpGroupSums(Vec<ir::Variable>);

impl WarpGroupSums {
    /// `sums` are `f32`.
    pub fn holding<T: Value>(sums: &[Val<T>]) -> Self {
        let ids = sums.iter().flat_map(|sum| sum.ids());
        Self(ids.map(|id| with(|tracer| tracer.variable_holding(id))).collect())
    }

    /// Sums that the first multiply must replace.
    pub fn unset(len: usize) -> Self {
        Self(with(|tracer| (0..len).map(|_| tracer.variable(ScalarType::F32)).collect()))
    }

    /// Comes before each batch of multiplies. It gives the left operands that are made of `held`: 16-bit
    /// floats that lie as sums do.
    ///
    /// NVRTC 13.0 overwrites an operand's registers after the multiply, even if the next turn of a loop needs
    /// them. So each batch computes its own, with a zero that it takes from the number of its `stage`.
    pub fn begin<T: Value>(&mut self, held: &[Val<T>], stage: Val<usize>) -> Vec<LeftOperand> {
        let zero = stage.cast::<u32>() >> 16u32;
        let bits = |value: &Val<T>| {
            let id = value.ids()[0];
            Val::<u16>::of(with(|tracer| tracer.bitcast(id, ScalarType::U16))).cast::<u32>()
        };
        let pairs =
            held.chunks(2).map(|pair| ((bits(&pair[0]) | bits(&pair[1]) << 16u32) ^ zero).id());
        let pairs: Vec<_> = pairs.map(|id| with(|tracer| tracer.variable_holding(id))).collect();
        emit(BulkOp::BeginMultiplies([&self.0[..], &pairs].concat()));
        let read = |pair| with(|tracer| tracer.read(pair).unchecked());
        pairs.as_chunks().0.iter().map(|four| LeftOperand::Registers(four.map(read))).collect()
    }

    /// Starts a product that is added to the sums if `adds`, and otherwise replaces them.
    pub fn multiply(
        &mut self,
        input: MatrixInput,
        left: LeftOperand,
        right: SwizzledTile,
        adds: bool,
    ) {
        let accumulate = Val::from(adds).id().unchecked();
        emit(BulkOp::Multiply { input, accumulator: self.0.clone(), left, right, accumulate });
    }

    /// Closes a batch, and waits for those before it.
    pub fn commit(&mut self) {
        emit(BulkOp::CommitMultiplies);
        emit(BulkOp::WaitMultiplies { pending: 1, settled: Vec::new() });
    }

    /// Waits for every multiply, and reads the sums.
    pub fn finish<T: Value>(&self) -> Vec<Val<T>> {
        emit(BulkOp::WaitMultiplies { pending: 0, settled: self.0.clone() });
        self.0.iter().map(|&sum| Val::from_ids([with(|tracer| tracer.read(sum))])).collect()
    }
}

impl State for WarpGroupSums {
    fn save(&self, snapshot: &mut Snapshot) {
        snapshot.constant(&self.0);
    }

    fn restore(&mut self, _: &mut dyn Iterator<Item = Id>) {}
}
