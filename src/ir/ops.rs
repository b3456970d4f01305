//! The operations that define a value.

use super::{Spread, Value, Variable};

/// An operation with no effect. Unless a variant says otherwise, its operands and its result have
/// one type.
///
/// As it is recorded, it takes any type and has Rust's edge cases. For a backend, that type is `Bool`
/// or 32 or 64 bits wide, and the preconditions stated here hold. No operation traps: one whose
/// precondition fails, as it may in a work-item that the host device has masked off, gives an
/// unspecified value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The bits of a constant of any type, zero-extended.
    Literal(u64),
    /// A scalar argument.
    Argument(u32),
    /// The work-item's number in its work-group, as a `U32`.
    LocalId,
    /// The work-group's coordinate on the native grid, as a `U32`.
    GroupId(u8),
    /// The size of the driver's own sub-groups, as a `U32`. It is asked only where that is assumed.
    NativeSubGroupSize,
    /// The current contents of a variable of any type.
    Read(Variable),
    Unary(Unary, Value),
    Binary(Binary, Value, Value),
    /// Gives a `Bool`. The operands are never `Bool`.
    Compare(Compare, Value, Value),
    /// `a * b + c` on floats, rounded once.
    MulAdd(Value, Value, Value),
    /// `if condition { a } else { b }`, for any type.
    Select(Value, Value, Value),
    /// Converts to the result's type. The pairs are:
    /// - any integer to any other, wrapping;
    /// - a 32- or 64-bit integer to `F32` or `F64`, rounding to nearest;
    /// - `F32` or `F64` to a 32- or 64-bit integer, towards zero, of a value in range;
    /// - `F32` to and from `F64`, `F16` and `BF16`, rounding to nearest even.
    Cast(Value),
    /// The same bits as another type of the same size, narrow ones included, but not `Bool`.
    Bitcast(Value),
    /// A copy of a value of any type that is promised to vary no more than this.
    Assume(Spread, Value),
    /// The `U32` at a `U32` index, which is in range, of one of the kernel's tables.
    Lookup(u32, Value),
    /// A copy of the first integer, which is promised to be less than the second. No backend sees it.
    Below(Value, Value),
    /// Whether an integer `Add`, `Sub` or `Mul` wraps, as a `Bool`. No backend sees it.
    Wraps(Binary, Value, Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// On floats.
    Neg,
    /// On integers and `Bool`.
    Not,
    /// On `U32`.
    CountOnes,
    /// On `U32`; 32 for zero.
    LeadingZeros,
    /// On `U32`.
    ReverseBits,
    // The rest are on floats.
    Abs,
    Sqrt,
    /// `1 / sqrt(x)`.
    Rsqrt,
    Floor,
    Ceil,
    Trunc,
    RoundTiesEven,
    // On `F64`, the rest need `Aspect::Fp64Transcendentals`.
    Exp,
    Exp2,
    ExpM1,
    Ln,
    Ln1p,
    Log2,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Erf,
    Erfc,
}

impl Unary {
    pub fn is_transcendental(self) -> bool {
        self as u8 >= Self::Exp as u8
    }
}

/// Integer arithmetic wraps. A float multiply and add are not to be fused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// On integers, the divisor is not zero, the quotient fits, and it is rounded towards zero.
    Div,
    /// It has the dividend's sign. On integers, the preconditions are those of `Div`.
    Rem,
    /// On floats, a NaN operand gives the other one.
    Min,
    Max,
    /// On integers and `Bool`, as are `Or` and `Xor`.
    And,
    Or,
    Xor,
    /// The amount is a `U32` below the width, for `Shr` too, which is arithmetic if signed.
    Shl,
    Shr,
    /// On floats; transcendental, as is `Atan2`.
    Pow,
    Atan2,
}

/// With a NaN operand, only `Ne` holds. `Ne` of a float and itself is how a NaN is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compare {
    Eq,
    Ne,
    Lt,
    Le,
}

/// On 32-bit integers; on 64-bit ones with `Aspect::Atomic64`; `Add` on floats of every width
/// too, where `F64` needs that aspect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicOp {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
    Swap,
    /// Stores the operand if the contents equal this value. It never fails spuriously.
    CompareExchange(Value),
}
