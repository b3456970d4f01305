//! The operations that define a value.

use super::{Printer, bitcast, held_as, join, name};
use crate::Result;
use crate::ScalarType::{self, BF16, Bool, F16, F32, F64, I32, I64, U32, U64};
use crate::ir::{Binary, Compare, Op, Unary, Value};

impl Printer<'_> {
    /// `ty` is the result's type.
    pub(super) fn expression(&mut self, op: Op, ty: ScalarType) -> Result<String> {
        let transcendental = match op {
            Op::Unary(op, _) => op.is_transcendental(),
            _ => matches!(op, Op::Binary(Binary::Pow | Binary::Atan2, ..)),
        };
        if transcendental && ty == F64 {
            let what = "exponentials, logarithms and trigonometry on f64";
            return Err(self.target.unsupported(self.kernel, what));
        }
        let expression = match op {
            Op::Literal(bits) => literal(bits, ty),
            Op::Argument(index) => {
                let word = self.argument_words[index as usize];
                match ty.size_bytes() {
                    8 => join(ty, &format!("scalars.w{word}"), &format!("scalars.w{}", word + 1)),
                    _ => bitcast(U32, ty, &format!("scalars.w{word}")),
                }
            }
            Op::LocalId => "item".into(),
            Op::NativeSubGroupSize => "lanes".into(),
            Op::GroupId(axis) => format!("group[{axis}]"),
            Op::Read(variable) => {
                self.variables.insert(variable);
                format!("x{}", variable.0)
            }
            Op::Unary(op, a) => match self.approximation(op, ty, &name(a)) {
                Some(approximation) => approximation,
                None => self.unary(op, ty, &name(a)),
            },
            Op::Binary(op, a, b) => self.binary(op, ty, &name(a), &name(b)),
            Op::Compare(op, a, b) => self.compare(op, a, b),
            Op::MulAdd(a, b, c) => format!("fma({}, {}, {})", name(a), name(b), name(c)),
            Op::Select(test, a, b) => format!("select({}, {}, {})", name(b), name(a), name(test)),
            Op::Cast(a) => self.cast(self.kernel.type_of(a), ty, &name(a)),
            Op::Bitcast(a) => bitcast(held_as(self.kernel.type_of(a)), held_as(ty), &name(a)),
            Op::Assume(_, a) => name(a),
            Op::Lookup(table, index) => format!("table{table}[{}]", name(index)),
            Op::Below(..) | Op::Wraps(..) => unreachable!("the kernel is lowered"),
        };
        Ok(if self.must_hide(op, ty) { self.call("opaque", ty, &expression) } else { expression })
    }

    fn unary(&mut self, op: Unary, ty: ScalarType, a: &str) -> String {
        let function = match op {
            Unary::Neg => return format!("-{a}"),
            Unary::Not => return format!("{}{a}", if ty == Bool { '!' } else { '~' }),
            Unary::CountOnes => "countOneBits",
            Unary::LeadingZeros => "countLeadingZeros",
            Unary::ReverseBits => "reverseBits",
            Unary::Abs => "abs",
            Unary::Sqrt if ty == F32 && !self.target.rounds_correctly => {
                return self.call("sqrt", ty, a);
            }
            Unary::Sqrt => "sqrt",
            Unary::Rsqrt if ty == F64 => return format!("1.0 / sqrt({a})"),
            Unary::Rsqrt => "inverseSqrt",
            Unary::Floor => "floor",
            Unary::Ceil => "ceil",
            Unary::Trunc => "trunc",
            Unary::RoundTiesEven => "round",
            Unary::Exp => "exp",
            Unary::Exp2 => "exp2",
            Unary::ExpM1 => "exp_m1",
            Unary::Ln => "ln",
            Unary::Ln1p => "ln_1p",
            Unary::Log2 => "log2",
            Unary::Sin => "sin",
            Unary::Cos => "cos",
            Unary::Tan => "tan",
            Unary::Asin => "asin",
            Unary::Acos => "acos",
            Unary::Atan => "atan",
            Unary::Sinh => "sinh",
            Unary::Cosh => "cosh",
            Unary::Tanh => "tanh",
            Unary::Erf => "erf",
            Unary::Erfc => "erfc",
        };
        let unreliable = ty == F64 && matches!(op, Unary::Trunc | Unary::RoundTiesEven);
        if op.is_transcendental() || unreliable {
            self.call(function, ty, a)
        } else {
            format!("{function}({a})")
        }
    }

    fn binary(&mut self, op: Binary, ty: ScalarType, a: &str, b: &str) -> String {
        let both = format!("{a}, {b}");
        let operator = match op {
            Binary::Div if ty == F32 && !self.kernel.fast_math && !self.target.rounds_correctly => {
                return self.call("divide", ty, &both);
            }
            Binary::Sub if ty.is_float() && self.target.folds_floats => {
                return format!("{a} - {}", self.call("opaque", ty, b));
            }
            Binary::Rem if ty.is_float() => return self.call("rem", ty, &both),
            Binary::Min if ty.is_float() => return self.call("min", ty, &both),
            Binary::Max if ty.is_float() => return self.call("max", ty, &both),
            Binary::Min => return format!("min({both})"),
            Binary::Max => return format!("max({both})"),
            Binary::Pow => return self.call("pow", ty, &both),
            Binary::Atan2 => return self.call("atan2", ty, &both),
            Binary::Add => "+",
            Binary::Sub => "-",
            Binary::Mul => "*",
            Binary::Div => "/",
            Binary::Rem => "%",
            Binary::And => "&",
            Binary::Or => "|",
            Binary::Xor if ty == Bool => "!=",
            Binary::Xor => "^",
            Binary::Shl => "<<",
            Binary::Shr => ">>",
        };
        format!("{a} {operator} {b}")
    }

    fn compare(&mut self, op: Compare, a: Value, b: Value) -> String {
        let (ty, same) = (self.kernel.type_of(a), a == b);
        let (a, b) = (name(a), name(b));
        match op {
            // A driver may take a float to equal itself.
            Compare::Ne if same && ty.is_float() => self.call("is_nan", ty, &a),
            Compare::Eq if same && ty.is_float() => format!("!{}", self.call("is_nan", ty, &a)),
            // naga's `!=` is false for a NaN.
            Compare::Ne => format!("!({a} == {b})"),
            Compare::Eq => format!("{a} == {b}"),
            Compare::Lt => format!("({a} < {b})"),
            Compare::Le => format!("({a} <= {b})"),
        }
    }

    pub(super) fn cast(&mut self, from: ScalarType, to: ScalarType, a: &str) -> String {
        match (from, to) {
            (F16, F32) => self.call("from_half", F32, a),
            (F32, F16) => self.call("to_half", F32, a),
            (BF16, F32) => format!("bitcast<f32>({a} << 16u)"),
            (F32, BF16) => self.call("to_brain", F32, a),
            _ => {
                let spare = 32u32.saturating_sub(from.bits());
                let extended = if from.is_signed() && spare > 0 {
                    format!("bitcast<i32>({a} << {spare}u) >> {spare}u")
                } else {
                    a.into()
                };
                match to.size_bytes() {
                    // naga extends by the sign of the result's type, not the operand's.
                    8 if !from.is_float() && !to.is_float() => {
                        let wide = if from.is_signed() { I64 } else { U64 };
                        bitcast(wide, to, &format!("{wide}({extended})"))
                    }
                    4.. => format!("{to}({extended})"),
                    _ => format!("u32({extended}) & {:#x}u", to.mask()),
                }
            }
        }
    }
}

/// WGSL has no literal for an infinity or a NaN, and a compiler may flush a subnormal one.
fn literal(bits: u64, ty: ScalarType) -> String {
    let low = bits as u32;
    match ty {
        Bool => (bits != 0).to_string(),
        F32 if bits == 0 || f32::from_bits(low).is_normal() => {
            format!("{:e}f", f32::from_bits(low))
        }
        F64 if bits == 0 || f64::from_bits(bits).is_normal() => {
            format!("{:e}lf", f64::from_bits(bits))
        }
        F32 => format!("bitcast<f32>({low:#x}u)"),
        I64 if bits.cast_signed() >= 0 => format!("{bits}li"),
        F64 | I64 => format!("bitcast<{ty}>({bits:#x}lu)"),
        I32 => format!("i32({})", low.cast_signed()),
        U64 => format!("{bits}lu"),
        _ => format!("{low}u"),
    }
}
