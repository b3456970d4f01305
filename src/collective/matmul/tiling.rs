//! How a product is cut up, and what that asks of a device.

use super::{
    MatmulScalar, VECTOR_BYTES, bulk_store, fragments, registers, tile_product, warp_groups,
};
use crate::ir::WARP_GROUP;
use crate::kernel::bulk::LINE_BYTES;
use crate::kernel::{Scalar, footprint};
use crate::{Aspect, Device, DeviceInfo, MatrixInput, MatrixShape, ScalarType};

/// A way to multiply tiles. All give the same result, up to the order of the sums.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Engine {
    /// Each work-item sums a small tile in its registers. It runs everywhere.
    Registers,
    /// Each sub-group multiplies matrix fragments. It needs a matrix shape for the type.
    Fragments,
    /// Four sub-groups multiply together, fed by bulk copies. It needs `Aspect::WarpGroupMatrix`,
    /// and 16-bit floats or TF32.
    WarpGroups,
    /// A tuned routine multiplies each tile. It needs `Aspect::TileProduct`.
    TileProduct,
}

/// The sizes that an engine is compiled for. All but `stages` are powers of two, except that a
/// warp-group's columns are any multiple of 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Tiling {
    pub engine: Engine,
    /// A work-group's rows and columns, and the depth of one stage.
    pub tile: [usize; 3],
    /// The rows and columns of one work-item, sub-group or warp-group.
    pub part: [usize; 2],
    /// How many tiles of the operands shared memory holds.
    pub stages: usize,
    /// How many work-groups should share a compute unit.
    pub groups_per_unit: usize,
}

/// The rows of a box of the result, which one sub-group stores.
pub(super) const RESULT_BOX_LINES: usize = 16;
/// The size of the narrowest asynchronous copy.
const MIN_COPY_BYTES: usize = 4;

/// What tells one type's products from another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Arithmetic {
    pub input: MatrixInput,
    pub sum: ScalarType,
    pub complex: bool,
}

impl Arithmetic {
    pub fn of<T: MatmulScalar>(tf32: bool) -> Self {
        let input = match <T::Part>::LEAF.ty() {
            ScalarType::F32 if tf32 => MatrixInput::Tf32,
            exact => MatrixInput::Exact(exact),
        };
        Self { input, sum: <T::SumPart>::LEAF.ty(), complex: T::CONJUGATES }
    }

    fn parts(self) -> usize {
        1 + usize::from(self.complex)
    }

    pub fn input_bytes(self) -> usize {
        self.input.storage().size_bytes() * self.parts()
    }

    pub fn sum_bytes(self) -> usize {
        self.sum.size_bytes() * self.parts()
    }

    /// The device's largest fragment for these types that takes two steps through `depth`. Only some
    /// can hold half a complex matrix, and the lines of the others must be whole vectors.
    pub fn shape(self, info: &DeviceInfo, depth: usize) -> Option<MatrixShape> {
        let strided = matches!(self.input, MatrixInput::Tf32 | MatrixInput::Exact(ScalarType::F64));
        let fits = |shape: &&MatrixShape| {
            let line_bytes = shape.m.min(shape.n).min(shape.k) * self.input_bytes();
            (shape.input, shape.accumulator) == (self.input, self.sum)
                && (strided || !self.complex && line_bytes >= VECTOR_BYTES)
                && 2 * shape.k <= depth
                && shape.m * shape.n >= info.sub_group_size()
        };
        info.matrix_shapes
            .iter()
            .filter(fits)
            .max_by_key(|shape| shape.m * shape.n * shape.k)
            .copied()
    }
}

/// An operand's tile in shared memory.
#[derive(Clone, Copy)]
pub(super) struct Image {
    /// The steps along the outer dimension and along the depth.
    pub strides: [usize; 2],
    pub len: usize,
}

impl Image {
    /// The register engine's: the outer dimension is contiguous, whatever the operand's layout.
    pub fn for_registers(outer: usize, depth: usize, element_bytes: usize) -> Self {
        let pitch = outer + VECTOR_BYTES / element_bytes;
        Self { strides: [1, pitch], len: depth * pitch }
    }

    /// The fragment engine's: the operand's own layout, padded so that a load meets each bank once.
    pub fn for_fragments(
        outer: usize,
        depth: usize,
        along_depth: bool,
        element_bytes: usize,
    ) -> Self {
        let padding = match (element_bytes, along_depth) {
            (4, false) => 8,
            (16, false) => 2,
            (8 | 16, _) => 4,
            _ => VECTOR_BYTES / element_bytes,
        };
        if along_depth {
            Self { strides: [depth + padding, 1], len: outer * (depth + padding) }
        } else {
            Self { strides: [1, outer + padding], len: depth * (outer + padding) }
        }
    }
}

/// Where a sub-group lays out a row of accumulators to store them.
#[derive(Clone, Copy)]
pub(super) struct Staging {
    pub cols: usize,
    pub pitch: usize,
}

impl Staging {
    /// Where shared memory is plentiful, its rows are whole cache lines and are padded.
    pub fn new(info: &DeviceInfo, tiling: &Tiling, shape: MatrixShape, sum_bytes: usize) -> Self {
        let cols = (LINE_BYTES / sum_bytes).min(tiling.part[1]);
        if info.local_memory_bytes >= 128 << 10 && cols > shape.n {
            Self { cols, pitch: cols + 8 }
        } else {
            Self { cols: shape.n, pitch: shape.n }
        }
    }
}

impl Tiling {
    /// The number of work-items, sub-groups or warp-groups that share a tile.
    pub(super) fn parts(&self) -> usize {
        self.tile[0] / self.part[0] * (self.tile[1] / self.part[1])
    }

    pub(super) fn group_size(&self, info: &DeviceInfo) -> usize {
        match self.engine {
            Engine::Registers | Engine::TileProduct => self.parts(),
            Engine::Fragments => self.parts() * info.sub_group_size(),
            Engine::WarpGroups => self.parts() * WARP_GROUP as usize,
        }
    }

    /// Whether asynchronous copies fill its stages, from operands that move `piece_bytes` at a time.
    pub(super) fn is_asynchronous(&self, info: &DeviceInfo, piece_bytes: usize) -> bool {
        self.engine == Engine::Fragments
            && self.stages > 1
            && info.has(Aspect::AsyncCopy)
            && piece_bytes >= MIN_COPY_BYTES
    }

    /// Whether the device can run a planned product with it, on operands whose lines do or do not run `along_depth`.
    pub(super) fn fits<T: MatmulScalar>(
        &self,
        device: &Device,
        arithmetic: Arithmetic,
        along_depth: [bool; 2],
    ) -> bool {
        let allocate = |(tiling, arithmetic, along_depth): (Self, Arithmetic, [bool; 2])| {
            // SAFETY: the code is only measured.
            unsafe {
                tiling.allocate::<T>(arithmetic, along_depth);
                if tiling.engine == Engine::WarpGroups {
                    bulk_store::allocate::<T::SumPart>(tiling.tile[0]);
                }
            }
        };
        let local = [self.group_size(device.info()), 1];
        self.suits(device.info(), arithmetic)
            && footprint::shared_bytes(device, local, (*self, arithmetic, along_depth), allocate)
                .is_some()
    }

    /// Takes the shared memory of its main loop.
    ///
    /// # Safety
    ///
    /// The code is only measured.
    pub(super) unsafe fn allocate<T: MatmulScalar>(
        self,
        arithmetic: Arithmetic,
        along_depth: [bool; 2],
    ) {
        // SAFETY: nothing is read.
        unsafe {
            match self.engine {
                Engine::Registers => drop(registers::allocate::<T>(self)),
                Engine::Fragments => {
                    drop(fragments::Arrays::<T>::allocate(self, arithmetic, along_depth))
                }
                Engine::WarpGroups => drop(warp_groups::allocate::<T>(self)),
                Engine::TileProduct => drop(tile_product::allocate::<T>(self)),
            }
        }
    }

    /// Whether the device has what it needs for this arithmetic, given room.
    pub(super) fn suits(&self, info: &DeviceInfo, arithmetic: Arithmetic) -> bool {
        match self.engine {
            Engine::Registers => true,
            Engine::Fragments => {
                let divides =
                    |shape: MatrixShape| self.part[0] >= shape.m && self.part[1] >= shape.n;
                (self.stages <= 2 || info.has(Aspect::AsyncCopy))
                    && arithmetic.shape(info, self.tile[2]).is_some_and(divides)
            }
            Engine::WarpGroups => {
                info.has(Aspect::WarpGroupMatrix)
                    && arithmetic.sum == ScalarType::F32
                    && arithmetic.input != MatrixInput::Exact(ScalarType::F32)
                    && !arithmetic.complex
            }
            Engine::TileProduct => info.has(Aspect::TileProduct),
        }
    }
}
