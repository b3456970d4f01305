//! Warp-group multiplies, and the bulk tensor copies and phase barriers that feed them.

use super::{Address, Value, Variable};
use crate::{MatrixInput, ScalarType};

/// A batch of matrices in a buffer, described to the bulk copy engine at launch.
///
/// A copy moves one box. In shared memory its lines are 128 bytes apart and swizzled in 16-byte
/// pieces. Elements outside `extent` load as zero and are not stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TensorMap {
    /// The buffer argument that holds it.
    pub buffer: u32,
    /// Where it starts; a multiple of 16.
    pub offset_bytes: u64,
    pub ty: ScalarType,
    /// Elements in a line, lines in a matrix, and matrices.
    pub extent: [u64; 3],
    /// The steps to the next line and the next matrix; multiples of 16.
    pub strides_bytes: [u64; 2],
    /// Elements in a line of a box, which are one to eight whole pieces, and its lines, at most 256.
    pub box_extent: [u32; 2],
}

/// An operand of a warp-group multiply: swizzled 128-byte lines in a shared array.
#[derive(Clone, Copy, Debug)]
pub struct SwizzledTile {
    pub start: Address,
    /// `None` if the lines run along k. Otherwise they run along m or n, and this is the distance
    /// in bytes to the lines that hold the next 128 bytes of that dimension.
    pub panel_bytes: Option<u32>,
}

/// The work-items of a warp-group.
pub const WARP_GROUP: u32 = 128;

/// The left operand of a warp-group multiply.
#[derive(Clone, Copy, Debug)]
pub enum LeftOperand {
    Shared(SwizzledTile),
    /// Four `U32` of each work-item: pairs of 16-bit floats, placed as an accumulator's are.
    Registers([Value; 4]),
}

/// A phase barrier is one `U64` of a shared array.
///
/// `Acquire` and `Load` are recorded as the whole work-group's, and the `producer` pass gives them to
/// one work-item. Only that pass makes `InitBarrier`, `PrefetchMap`, `Elect`, `SetRegisters`, `ConsumerBarrier`
/// and `PairBarrier`.
#[derive(Clone, Debug)]
pub enum BulkOp {
    /// Makes a phase barrier whose phase ends after this many arrivals.
    InitBarrier { barrier: Address, arrivals: u32 },
    /// Waits for the end of `free`'s phase of this parity. Then it arrives at `full`, and makes that
    /// phase also wait for `bytes` of bulk copies. Each warp-group must arrive at `free`.
    Acquire { free: Address, parity: Value, full: Address, bytes: Value },
    /// In a paired kernel, it arrives at the barrier of both work-groups.
    Arrive(Address),
    /// Waits for the end of the phase whose parity is `parity`.
    WaitPhase { barrier: Address, parity: Value },
    /// Starts to copy the box at `origin` (three `U32`) into shared memory.
    Load {
        map: u32,
        /// Another map, and a condition under which that is taken instead.
        other_map: Option<(u32, Value)>,
        /// Whether both work-groups of a pair get it, and count it at their barriers.
        to_pair: bool,
        origin: [Value; 3],
        to: Address,
        barrier: Address,
    },
    /// Brings a map to the copy engine ahead of its first use.
    PrefetchMap(u32),
    /// Defines a `U32` that is 1 in one work-item of the sub-group, and 0 in the others.
    Elect(Value),
    /// Starts to copy a box out of shared memory, as a batch of its own.
    Store { map: u32, origin: [Value; 3], from: Address },
    /// Waits until at most this many of the work-item's stores are still reading shared memory.
    WaitStores(u32),
    /// Makes the work-item's writes to shared memory visible to the copy engine.
    PublishShared,
    /// Gives each work-item of the warp-group this many registers: more than before if `grow`.
    SetRegisters { count: u32, grow: bool },
    /// A barrier of this many work-items, which come before the producer's warp-group.
    ConsumerBarrier(u32),
    /// A barrier of both work-groups of a pair, after which each can use the phase barriers that the other has made.
    PairBarrier,
    /// Orders earlier accesses to these variables before the multiplies that follow.
    BeginMultiplies(Vec<Variable>),
    /// Starts a product of 64 rows, `2 * accumulator.len()` columns and 32 bytes of depth. It adds
    /// to the `F32` accumulator where `accumulate` is true, and replaces it otherwise.
    Multiply {
        input: MatrixInput,
        accumulator: Vec<Variable>,
        left: LeftOperand,
        right: SwizzledTile,
        accumulate: Value,
    },
    /// Closes the current batch of multiplies.
    CommitMultiplies,
    /// Waits until at most `pending` batches are unfinished. `settled` may be read afterwards.
    WaitMultiplies { pending: u32, settled: Vec<Variable> },
}
