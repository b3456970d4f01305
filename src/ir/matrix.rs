//! Matrix products as single operations: on a sub-group's fragments, or on a whole tile.

use super::{Address, Fragment, Site, Value};
use crate::{MatrixShape, ScalarType};

/// Which matrix of `accumulator += left * right` a fragment holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Left,
    Right,
    Accumulator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FragmentType {
    /// One of the device's shapes.
    pub shape: MatrixShape,
    pub role: Role,
}

impl FragmentType {
    /// Its rows and columns.
    pub fn extent(&self) -> [usize; 2] {
        let MatrixShape { m, n, k, .. } = self.shape;
        match self.role {
            Role::Left => [m, k],
            Role::Right => [k, n],
            Role::Accumulator => [m, n],
        }
    }

    /// The type of its elements in memory.
    pub fn scalar(&self) -> ScalarType {
        match self.role {
            Role::Accumulator => self.shape.accumulator,
            _ => self.shape.input.storage(),
        }
    }
}

/// A fragment's image in a shared array: element `(r, c)` is at
/// `start.index + r * strides[0] + c * strides[1]`.
///
/// `start` is the same for the whole sub-group. With `F64` or `Tf32` inputs the strides are free.
/// Otherwise one stride is 1, and the other and `start` are multiples of 16 bytes.
#[derive(Clone, Copy, Debug)]
pub struct FragmentImage {
    pub start: Address,
    pub strides: [u32; 2],
}

/// An operation that a whole sub-group does together. Fragments are mutable, like variables.
#[derive(Clone, Copy, Debug)]
pub enum MatrixOp {
    /// Clears an accumulator.
    Zero(Fragment),
    /// Loads a left or right operand; or an accumulator, where `Entry` is not offered.
    Load(Fragment, FragmentImage),
    /// Sets `to` to minus `from`. Both are `F64` or `Tf32` operands of one type.
    Negate {
        to: Fragment,
        from: Fragment,
    },
    MultiplyAdd {
        accumulator: Fragment,
        left: Fragment,
        right: Fragment,
        site: Site,
    },
    /// Stores an accumulator. A barrier comes before any work-item reads it.
    Store(Fragment, FragmentImage),
    /// Defines one of the work-item's entries of an accumulator, and its row and column (`U32`). Each
    /// work-item has an equal share of them. It needs `DeviceInfo::shows_fragment_entries`.
    Entry {
        results: [Value; 3],
        of: Fragment,
        number: u32,
        site: Site,
    },
    /// Replaces such an entry.
    SetEntry {
        of: Fragment,
        number: u32,
        value: Value,
    },
}

/// An operand of a [`TileProduct`], in a buffer or a shared array.
#[derive(Clone, Copy, Debug)]
pub struct TileOperand {
    /// Its first primitive.
    pub start: Address,
    /// The steps to the next row and the next column, in elements (not primitives).
    pub strides: [Value; 2],
    pub conjugate: bool,
}

/// `result = left * right`, done once by the whole work-group with operands that are the same for
/// all its work-items. It acts as a barrier before and after.
///
/// The types are `F32` or `F64` throughout, real or complex; or `F16` or `BF16` with a result of
/// `F32`; or `I8` with one of `I32`.
#[derive(Clone, Debug)]
pub struct TileProduct {
    /// Whether an element is two consecutive primitives, real and imaginary.
    pub complex: bool,
    /// It is not conjugated.
    pub result: TileOperand,
    /// Whether the product is subtracted from the result, rather than replacing it. Not for narrow operands.
    pub subtracts: bool,
    pub left: TileOperand,
    pub right: TileOperand,
    /// `[m, n, k]`; any may be zero.
    pub extent: [Value; 3],
}
