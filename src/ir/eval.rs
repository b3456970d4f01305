//! The meaning of each operation, on the zero-extended bits of its operands.
//!
//! Each function hands the operation to a [`Sink`] as a closure of its own type. Constant
//! folding calls the closure once; the host device compiles it into a loop over a
//! work-group. `None` means that the IR has no such operation on that type.

use half::{bf16, f16};
use libm::Libm;

use super::{Binary, Compare, Unary};
use crate::ScalarType;

/// Receives an operation as a function of three operands, which ignores those it does not need.
pub trait Sink {
    type Output;

    fn take(self, op: impl Fn(u64, u64, u64) -> u64 + Copy + Send + Sync + 'static)
    -> Self::Output;
}

/// The sink that applies the operation to these operands.
pub struct Apply(pub [u64; 3]);

impl Sink for Apply {
    type Output = u64;

    fn take(self, op: impl Fn(u64, u64, u64) -> u64) -> u64 {
        op(self.0[0], self.0[1], self.0[2])
    }
}

/// A primitive as zero-extended bits.
pub trait Bits: Copy {
    fn from_raw(bits: u64) -> Self;
    fn raw(self) -> u64;
}

macro_rules! bits {
    ($($ty:ty: $unsigned:ty, $from:expr, $to:expr;)*) => {$(
        impl Bits for $ty {
            #[inline(always)]
            fn from_raw(bits: u64) -> Self {
                $from(bits as $unsigned)
            }

            #[inline(always)]
            fn raw(self) -> u64 {
                $to(self) as u64
            }
        }
    )*};
}

bits! {
    bool: u8, |byte| byte != 0, u8::from;
    u8: u8, u8::from, u8::from;
    u16: u16, u16::from, u16::from;
    u32: u32, u32::from, u32::from;
    u64: u64, u64::from, u64::from;
    usize: usize, usize::from, usize::from;
    isize: usize, usize::cast_signed, isize::cast_unsigned;
    i8: u8, u8::cast_signed, i8::cast_unsigned;
    i16: u16, u16::cast_signed, i16::cast_unsigned;
    i32: u32, u32::cast_signed, i32::cast_unsigned;
    i64: u64, u64::cast_signed, i64::cast_unsigned;
    f16: u16, f16::from_bits, f16::to_bits;
    bf16: u16, bf16::from_bits, bf16::to_bits;
    f32: u32, f32::from_bits, f32::to_bits;
    f64: u64, f64::from_bits, f64::to_bits;
}

/// Gives `$sink` the closure `$body`, with its operands read as `$ty`.
macro_rules! give {
    ($sink:ident, $ty:ty, |$($operand:ident),+| $body:expr) => {
        Some($sink.take(
            #[inline(always)]
            move |a, b, c| {
                let [$($operand,)+ ..] = [<$ty>::from_raw(a), <$ty>::from_raw(b), <$ty>::from_raw(c)];
                Bits::raw($body)
            },
        ))
    };
}

/// Evaluates `$body` with `$alias` naming the Rust type of `$ty`, if it is one of those listed.
macro_rules! typed {
    ($ty:expr, floats as $alias:ident, $body:expr) => {
        typed!($ty, [F32 f32, F64 f64] as $alias, $body)
    };
    ($ty:expr, integers as $alias:ident, $body:expr) => {
        typed!($ty, [I32 i32, U32 u32, I64 i64, U64 u64] as $alias, $body)
    };
    ($ty:expr, numbers as $alias:ident, $body:expr) => {
        typed!($ty, [I32 i32, U32 u32, I64 i64, U64 u64, F32 f32, F64 f64] as $alias, $body)
    };
    ($ty:expr, [$($scalar:ident $rust:ty),*] as $alias:ident, $body:expr) => {
        match $ty {
            $(ScalarType::$scalar => {
                type $alias = $rust;
                $body
            })*
            _ => None,
        }
    };
}

pub fn unary<S: Sink>(op: Unary, ty: ScalarType, sink: S) -> Option<S::Output> {
    macro_rules! methods {
        ($($op:ident $method:ident),*) => {
            match op {
                Unary::Not => {
                    let mask = ty.mask();
                    give!(sink, u64, |a| a ^ mask).filter(|_| !ty.is_float())
                }
                Unary::CountOnes => give!(sink, u32, |a| a.count_ones()),
                Unary::LeadingZeros => give!(sink, u32, |a| a.leading_zeros()),
                Unary::ReverseBits => give!(sink, u32, |a| a.reverse_bits()),
                Unary::Neg => typed!(ty, floats as T, give!(sink, T, |a| -a)),
                Unary::Rsqrt => typed!(ty, floats as T, give!(sink, T, |a| a.sqrt().recip())),
                Unary::Erf => typed!(ty, floats as T, give!(sink, T, |a| Libm::<T>::erf(a))),
                Unary::Erfc => typed!(ty, floats as T, give!(sink, T, |a| Libm::<T>::erfc(a))),
                $(Unary::$op => typed!(ty, floats as T, give!(sink, T, |a| a.$method())),)*
            }
        };
    }
    methods!(
        Abs abs, Sqrt sqrt, Floor floor, Ceil ceil, Trunc trunc, RoundTiesEven round_ties_even,
        Exp exp, Exp2 exp2, Ln ln, Log2 log2, Sin sin, Cos cos, Tan tan, Asin asin, Acos acos,
        Atan atan, Sinh sinh, Cosh cosh, Tanh tanh, ExpM1 exp_m1, Ln1p ln_1p
    )
}

pub fn binary<S: Sink>(op: Binary, ty: ScalarType, sink: S) -> Option<S::Output> {
    match op {
        Binary::Min => typed!(ty, numbers as T, give!(sink, T, |a, b| a.min(b))),
        Binary::Max => typed!(ty, numbers as T, give!(sink, T, |a, b| a.max(b))),
        _ if ty.is_float() => typed!(
            ty,
            floats as T,
            match op {
                Binary::Add => give!(sink, T, |a, b| a + b),
                Binary::Sub => give!(sink, T, |a, b| a - b),
                Binary::Mul => give!(sink, T, |a, b| a * b),
                Binary::Div => give!(sink, T, |a, b| a / b),
                Binary::Rem => give!(sink, T, |a, b| a % b),
                Binary::Pow => give!(sink, T, |a, b| a.powf(b)),
                Binary::Atan2 => give!(sink, T, |a, b| a.atan2(b)),
                _ => None,
            }
        ),
        Binary::And => give!(sink, u64, |a, b| a & b),
        Binary::Or => give!(sink, u64, |a, b| a | b),
        Binary::Xor => give!(sink, u64, |a, b| a ^ b),
        _ => typed!(
            ty,
            integers as T,
            match op {
                Binary::Add => give!(sink, T, |a, b| a.wrapping_add(b)),
                Binary::Sub => give!(sink, T, |a, b| a.wrapping_sub(b)),
                Binary::Mul => give!(sink, T, |a, b| a.wrapping_mul(b)),
                Binary::Div => give!(sink, T, |a, b| if b == 0 { 0 } else { a.wrapping_div(b) }),
                Binary::Rem => give!(sink, T, |a, b| if b == 0 { a } else { a.wrapping_rem(b) }),
                Binary::Shl => give!(sink, T, |a, b| a.wrapping_shl(b.raw() as u32)),
                Binary::Shr => give!(sink, T, |a, b| a.wrapping_shr(b.raw() as u32)),
                _ => None,
            }
        ),
    }
}

/// `ty` is the operands' type.
pub fn compare<S: Sink>(op: Compare, ty: ScalarType, sink: S) -> Option<S::Output> {
    typed!(
        ty,
        numbers as T,
        match op {
            Compare::Eq => give!(sink, T, |a, b| a == b),
            Compare::Ne => give!(sink, T, |a, b| a != b),
            Compare::Lt => give!(sink, T, |a, b| a < b),
            Compare::Le => give!(sink, T, |a, b| a <= b),
        }
    )
}

pub fn mul_add<S: Sink>(ty: ScalarType, sink: S) -> Option<S::Output> {
    typed!(ty, floats as T, give!(sink, T, |a, b, c| a.mul_add(b, c)))
}

#[allow(clippy::unnecessary_cast, reason = "the macro also pairs each type with itself")]
pub fn cast<S: Sink>(from: ScalarType, to: ScalarType, sink: S) -> Option<S::Output> {
    match (from, to) {
        (ScalarType::F16, ScalarType::F32) => give!(sink, f16, |a| a.to_f32()),
        (ScalarType::BF16, ScalarType::F32) => give!(sink, bf16, |a| a.to_f32()),
        (ScalarType::F32, ScalarType::F16) => give!(sink, f32, |a| f16::from_f32(a)),
        (ScalarType::F32, ScalarType::BF16) => give!(sink, f32, |a| bf16::from_f32(a)),
        _ if from.is_float() || to.is_float() => {
            typed!(from, numbers as A, typed!(to, numbers as B, give!(sink, A, |a| a as B)))
        }
        _ => {
            let sign = if from.is_signed() { 1u64 << (from.bits() - 1) } else { 0 };
            let mask = to.mask();
            give!(sink, u64, |a| (a ^ sign).wrapping_sub(sign) & mask)
        }
    }
}
