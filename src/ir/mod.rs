//! The typed, structured form of a kernel that every backend compiles.
//!
//! The tracer records it with Rust's meaning, and the [`passes`] improve it and lower it. What reaches
//! a backend is small: arithmetic only on 32- and 64-bit types, bounds checks as guards, plain loops,
//! and one-dimensional work-groups on a grid that fits the device. The preconditions stated here then
//! hold, so a backend prints each operation as its plainest native form.
//!
//! A [`Value`] is defined once and can be used in the rest of its block, nested blocks included.
//! Only a [`Variable`] carries data out of a block or round a loop.

mod builder;
mod bulk;
pub mod eval;
mod facts;
pub mod fold;
mod matrix;
mod ops;
pub mod passes;
mod print;
mod range;
mod recorded;
mod uniformity;
mod verify;
mod walk;

use std::panic::Location;

pub use builder::{Builder, Definitions};
pub use bulk::*;
pub use matrix::*;
pub use ops::*;
pub use recorded::*;
pub use uniformity::{Spread, Uniformity};
pub use verify::verify;
pub use walk::{contains, has_sub_group_operation, leaves, retain, walk, walk_mut};

use crate::ScalarType;

/// The Rust line that an operation came from.
pub type Site = &'static Location<'static>;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids!(
    /// One primitive for each work-item; an index into [`Kernel::values`].
    Value,
    /// A mutable primitive for each work-item, written before it is read; an index into
    /// [`Kernel::variables`].
    Variable,
    /// A matrix spread over a sub-group; an index into [`Kernel::fragments`].
    Fragment,
    /// The end of a [`Recorded::Labelled`] block.
    Label
);

/// A whole kernel, specialised to one device and one work-group size.
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// The Rust name, for messages. It never appears in generated source.
    pub name: String,
    /// Work-items in a work-group, which is always one-dimensional here.
    pub group_size: u32,
    /// Sub-group `s` is the work-items `s * sub_group_size ..`. It divides `group_size`, and is 1
    /// or the device's own size. The driver's sub-groups may each hold several, unless there are
    /// fragments.
    pub sub_group_size: u32,
    /// How many work-groups should fit on a compute unit at once, as a hint to the compiler.
    pub groups_per_unit: Option<u32>,
    /// Whether work-groups `2 i` and `2 i + 1` run side by side, and bulk copies can fill the stages of both.
    pub is_paired: bool,
    /// Whether floats may be fused, and their functions approximated.
    pub fast_math: bool,
    /// The buffer arguments. Each is a whole allocation, and several may be the same one.
    pub buffers: Vec<BufferParam>,
    /// A hint: the launch that it is compiled for reads one allocation and writes the same one.
    #[cfg_attr(
        not(feature = "wgpu"),
        allow(dead_code, reason = "only wgpu binds them differently")
    )]
    pub first_launch_shares_an_allocation: bool,
    /// The scalar arguments: `U32`, `I32`, `F32`, `U64`, `I64` or `F64`.
    pub scalars: Vec<ScalarType>,
    /// How many [`TensorMap`] arguments there are.
    pub tensor_maps: u32,
    /// Arrays of the work-group. Their first contents are unspecified.
    pub shared: Vec<Array>,
    /// Arrays of each work-item. Their first contents are unspecified.
    pub private: Vec<Array>,
    /// Constants that are indexed at run time. None is empty, and all fit in 64 KiB together.
    pub tables: Vec<Vec<u32>>,
    /// The type of each value.
    pub values: Vec<ScalarType>,
    pub variables: Vec<ScalarType>,
    pub fragments: Vec<FragmentType>,
    pub body: Block,
}

impl Kernel {
    pub fn type_of(&self, value: Value) -> ScalarType {
        self.values[value.index()]
    }

    /// Whether this is a buffer whose contents stay as they are while the kernel runs.
    pub fn is_constant(&self, memory: Memory) -> bool {
        matches!(memory, Memory::Buffer(buffer)
            if self.buffers.get(buffer as usize).is_none_or(|&buffer| buffer == BufferParam::Constant))
    }

    pub fn is_writable(&self, memory: Memory) -> bool {
        !matches!(memory, Memory::Buffer(buffer) if self.buffers.get(buffer as usize) != Some(&BufferParam::Writable))
    }

    /// Whether it has a shuffle, a sub-group barrier or a fragment, in sub-groups of more than one.
    pub fn uses_sub_groups(&self) -> bool {
        self.sub_group_size > 1 && has_sub_group_operation(&self.body)
    }

    /// The byte offset of each shared array when all lie in one block, and the block's size.
    pub fn shared_layout(&self) -> (Vec<usize>, usize) {
        let mut end = 0usize;
        let place = |array: &Array| {
            let start = end.next_multiple_of(array.align_bytes as usize);
            end = start + array.size_bytes();
            start
        };
        (self.shared.iter().map(place).collect(), end)
    }
}

/// Untyped memory: each access gives its own type, as a struct's fields need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BufferParam {
    /// Nothing writes the parts that it reads while the kernel runs, though another parameter may write
    /// other parts of the same allocation.
    Constant,
    /// It is only read, but another parameter may write the same bytes.
    Aliased,
    Writable,
}

/// A shared or private array. Every access to it has its element type.
#[derive(Clone, Copy, Debug)]
pub struct Array {
    pub ty: ScalarType,
    /// The length, at least 1.
    pub len: u32,
    /// A power of two, at least 16. Only bulk operations ask for more.
    pub align_bytes: u32,
}

impl Array {
    pub fn size_bytes(&self) -> usize {
        self.len as usize * self.ty.size_bytes()
    }
}

/// Something that can be indexed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Memory {
    Buffer(u32),
    Shared(u32),
    Private(u32),
}

/// A place in memory. A `Bool` is stored as one byte, and any non-zero byte loads as true.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub memory: Memory,
    pub ty: ScalarType,
    /// A `U32` (at most 2^31) or a `U64`, counted in units of `ty` from the start of the memory.
    pub index: Value,
    pub site: Site,
}

pub type Block = Vec<Statement>;

#[derive(Clone, Debug)]
pub enum Statement {
    /// Defines a value by an operation that has no effect.
    Let(Value, Op),
    Assign(Variable, Value),
    /// Defines `results` as consecutive primitives, or as zeros where `guard` is false.
    ///
    /// Several results are a vector access: 2, 4, 8 or 16 of them, of 4, 8 or 16 bytes in all, at
    /// an index that is a multiple of their number.
    Load {
        results: Vec<Value>,
        from: Address,
        guard: Option<Value>,
    },
    /// Stores consecutive primitives where `guard` is true. Vectors are as for `Load`.
    Store {
        values: Vec<Value>,
        to: Address,
        guard: Option<Value>,
    },
    /// A relaxed atomic update of a buffer or a shared array. `result` is the old contents.
    Atomic {
        result: Value,
        op: AtomicOp,
        at: Address,
        operand: Value,
    },
    If {
        condition: Value,
        then: Block,
        otherwise: Block,
    },
    /// Repeats until a `Break` or a `Return`.
    Loop(Block),
    Break,
    Continue,
    Return,
    /// Waits for the work-group, and orders its accesses to shared memory. With `global`, it orders
    /// the work-group's accesses to buffers too.
    Barrier {
        global: bool,
        site: Site,
    },
    /// Waits for the sub-group, and orders its accesses to shared memory.
    SubGroupBarrier(Site),
    /// Defines `result` as the 32-bit `value` of work-item `lane` (a `U32` in range) of the
    /// sub-group. The whole sub-group takes part.
    Shuffle {
        result: Value,
        value: Value,
        lane: Value,
        site: Site,
    },
    /// Starts to copy `size` aligned bytes (4, 8 or 16) from a buffer to a shared array. Only the first
    /// `bytes` (a `U32`, at most `size`) are read, and zeros are written for the rest.
    AsyncCopy {
        to: Address,
        from: Address,
        size: u8,
        bytes: Value,
    },
    /// One work-item adds 1 to a `U32` counter, and waits until that has reached `target`, with wrapping. What
    /// it saw before, the others that wait so see afterwards. It needs `DeviceInfo::has_root_barrier`, and
    /// makes the launch one whose work-groups all run at once.
    Meet {
        counter: Address,
        target: Value,
    },
    /// A hint that a buffer's element will soon be read.
    Prefetch(Address),
    /// Closes the work-item's current batch of asynchronous copies.
    AsyncCommit,
    /// Waits until at most this many of the work-item's batches are unfinished.
    AsyncWait(u32),
    /// Needs an entry in `DeviceInfo::matrix_shapes`.
    Matrix(MatrixOp),
    /// Needs `Aspect::TileProduct`.
    TileProduct(Box<TileProduct>),
    /// Needs `Aspect::WarpGroupMatrix`.
    Bulk(BulkOp),
    /// Has the checker point out that this operation wraps at this line. Without one, it does nothing.
    NoteWrap(Binary, Site),
    Recorded(Recorded),
}
