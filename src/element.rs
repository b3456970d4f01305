//! The types that buffers hold, and their layout in memory.

use std::fmt;

use half::{bf16, f16};
use num_complex::Complex;

/// A primitive type, as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant is the Rust type of that name")]
pub enum ScalarType {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    BF16,
    F32,
    F64,
}

impl ScalarType {
    pub(crate) const ALL: [Self; 13] = {
        use ScalarType::*;
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64]
    };

    /// The size of one value in memory.
    pub const fn size_bytes(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::BF16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    pub(crate) const fn bits(self) -> u32 {
        8 * self.size_bytes() as u32
    }

    /// The bits that a value of this type may have set.
    pub(crate) const fn mask(self) -> u64 {
        match self {
            Self::Bool => 1,
            _ => u64::MAX >> (64 - self.bits()),
        }
    }

    pub(crate) const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    /// Whether this is a signed integer.
    pub(crate) const fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The unsigned integer of the same size.
    pub(crate) const fn unsigned(self) -> Self {
        match self.size_bytes() {
            1 => Self::U8,
            2 => Self::U16,
            4 => Self::U32,
            _ => Self::U64,
        }
    }

    /// The type that arithmetic on this one is done in.
    pub(crate) const fn widened(self) -> Self {
        match self {
            Self::I8 | Self::I16 => Self::I32,
            Self::U8 | Self::U16 => Self::U32,
            Self::F16 | Self::BF16 => Self::F32,
            other => other,
        }
    }
}

impl fmt::Display for ScalarType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A type that a buffer can hold: `bool`, the 8- to 64-bit integers, `usize`, `isize`, `f16`, `bf16`,
/// `f32`, `f64`, `Complex`, arrays of elements, and `#[repr(C)]` structs with `#[derive(Element)]`.
///
/// # Safety
///
/// Only the derive may implement it. The type must consist of the primitives that `fields` lists
/// and padding, and accept any valid value in each of them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored in a buffer",
    note = "elements are primitives, complex numbers, arrays, and structs with `#[derive(Element)]`"
)]
pub unsafe trait Element: Copy + Send + Sync + 'static {
    /// Visits the byte offset, counted from `base`, and the type of each primitive, in order.
    #[doc(hidden)]
    fn fields(base: usize, visit: &mut dyn FnMut(usize, ScalarType));
}

macro_rules! primitive_elements {
    ($($rust:ty => $scalar:ident),*) => {$(
        // SAFETY: the type is the one primitive that it lists.
        unsafe impl Element for $rust {
            fn fields(base: usize, visit: &mut dyn FnMut(usize, ScalarType)) {
                visit(base, ScalarType::$scalar);
            }
        }
    )*};
}

primitive_elements!(
    bool => Bool, i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32,
    u64 => U64, f16 => F16, bf16 => BF16, f32 => F32, f64 => F64
);

// SAFETY: `usize` is the unsigned integer of its size.
unsafe impl Element for usize {
    fn fields(base: usize, visit: &mut dyn FnMut(usize, ScalarType)) {
        visit(base, if usize::BITS == 64 { ScalarType::U64 } else { ScalarType::U32 });
    }
}

// SAFETY: `isize` is the signed integer of its size.
unsafe impl Element for isize {
    fn fields(base: usize, visit: &mut dyn FnMut(usize, ScalarType)) {
        visit(base, if isize::BITS == 64 { ScalarType::I64 } else { ScalarType::I32 });
    }
}

// SAFETY: `Complex` is `#[repr(C)]` with two fields of one type.
unsafe impl<T: Element> Element for Complex<T> {
    fn fields(base: usize, visit: &mut dyn FnMut(usize, ScalarType)) {
        <[T; 2]>::fields(base, visit);
    }
}

// SAFETY: an array is its elements, back to back.
unsafe impl<T: Element, const N: usize> Element for [T; N] {
    fn fields(base: usize, visit: &mut dyn FnMut(usize, ScalarType)) {
        for index in 0..N {
            T::fields(base + index * size_of::<T>(), visit);
        }
    }
}
