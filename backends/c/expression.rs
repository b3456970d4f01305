//! The operations that have no effect, as C expressions.

use super::{Printer, maths, type_name, value, variable};
use crate::ScalarType::{self, BF16, Bool, F16, F32, F64};
use crate::ir::{Binary, Compare, Op, Unary, Value};

impl Printer<'_> {
    pub(super) fn expression(&self, result: Value, op: Op) -> String {
        let ty = self.kernel.type_of(result);
        if let Some(function) = maths::Function::of(self.kernel, self.target, op, ty) {
            let operands: Vec<String> = op.operands().map(value).collect();
            return format!("{}({})", function.name(), operands.join(", "));
        }
        match op {
            Op::Literal(bits) => literal(ty, bits),
            Op::Argument(index) => self.target.scalar(index),
            Op::LocalId => "LOCAL_ID".into(),
            Op::NativeSubGroupSize => "get_max_sub_group_size()".into(),
            Op::GroupId(axis) => format!("GROUP_ID_{axis}"),
            Op::Read(from) => variable(from),
            Op::Unary(op, a) => unary(op, ty, &value(a)),
            Op::Binary(op, a, b) => binary(op, ty, &value(a), &value(b)),
            Op::Compare(op, a, b) => {
                let symbol = match op {
                    Compare::Eq => "==",
                    Compare::Ne => "!=",
                    Compare::Lt => "<",
                    Compare::Le => "<=",
                };
                format!("{} {symbol} {}", value(a), value(b))
            }
            Op::MulAdd(a, b, c) => format!("fma({}, {}, {})", value(a), value(b), value(c)),
            Op::Select(condition, a, b) => {
                format!("{} ? {} : {}", value(condition), value(a), value(b))
            }
            Op::Cast(a) => match (self.kernel.type_of(a), ty) {
                (from @ (F16 | BF16), _) => format!("from_{from}({})", value(a)),
                (_, F16 | BF16) => format!("to_{ty}({})", value(a)),
                _ => format!("({}){}", type_name(ty), value(a)),
            },
            Op::Bitcast(a) => from_bits(ty, &to_bits(self.kernel.type_of(a), &value(a))),
            Op::Assume(_, a) => value(a),
            Op::Lookup(table, index) => format!("table{table}[{}]", value(index)),
            Op::Below(..) | Op::Wraps(..) => unreachable!("the kernel is lowered"),
        }
    }
}

/// The bits of `x`, as the unsigned integer of its size.
pub(super) fn to_bits(ty: ScalarType, x: &str) -> String {
    match ty {
        F32 => format!("as_uint({x})"),
        F64 => format!("as_ulong({x})"),
        _ => convert(ty, ty.unsigned(), x),
    }
}

/// The value of type `ty` whose bits are the unsigned integer `bits`.
pub(super) fn from_bits(ty: ScalarType, bits: &str) -> String {
    match ty {
        F32 => format!("as_float({bits})"),
        F64 => format!("as_double({bits})"),
        _ => convert(ty.unsigned(), ty, bits),
    }
}

/// A C conversion, where the types differ.
pub(super) fn convert(from: ScalarType, to: ScalarType, x: &str) -> String {
    let to = type_name(to);
    if type_name(from) == to { x.into() } else { format!("({to})({x})") }
}

pub(super) fn literal(ty: ScalarType, bits: u64) -> String {
    match ty {
        Bool => (bits != 0).to_string(),
        F32 => format!("as_float({bits:#010x}u) /* {:?} */", f32::from_bits(bits as u32)),
        F64 => format!("as_double((u64){bits:#018x}u) /* {:?} */", f64::from_bits(bits)),
        ScalarType::U32 => format!("{bits}u"),
        _ => format!("({}){bits}u", type_name(ty)),
    }
}

fn unary(op: Unary, ty: ScalarType, a: &str) -> String {
    let function = match op {
        Unary::Neg => return format!("-{a}"),
        Unary::Not if ty == Bool => return format!("!{a}"),
        Unary::Not => return format!("~{a}"),
        Unary::CountOnes => "popcount",
        Unary::LeadingZeros => "clz",
        Unary::ReverseBits => "reverse_bits",
        Unary::Abs => "fabs",
        Unary::Sqrt => "sqrt",
        Unary::Rsqrt => "rsqrt",
        Unary::Floor => "floor",
        Unary::Ceil => "ceil",
        Unary::Trunc => "trunc",
        Unary::RoundTiesEven => "rint",
        Unary::Exp => "exp",
        Unary::Exp2 => "exp2",
        Unary::ExpM1 => "expm1",
        Unary::Ln => "log",
        Unary::Ln1p => "log1p",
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
    format!("{function}({a})")
}

fn binary(op: Binary, ty: ScalarType, a: &str, b: &str) -> String {
    let infix = |symbol| format!("{a} {symbol} {b}");
    let call = |function| format!("{function}({a}, {b})");
    // Signed overflow is undefined in C, so what may overflow is done unsigned.
    let wrapping = |symbol| match ty.is_signed() {
        true => from_bits(ty, &format!("{} {symbol} {}", to_bits(ty, a), to_bits(ty, b))),
        false => infix(symbol),
    };
    match op {
        Binary::Add => wrapping("+"),
        Binary::Sub => wrapping("-"),
        Binary::Mul => wrapping("*"),
        Binary::Shl => wrapping("<<"),
        Binary::Shr => infix(">>"),
        Binary::Div => infix("/"),
        Binary::Rem if ty.is_float() => call("fmod"),
        Binary::Rem => infix("%"),
        Binary::Min if ty.is_float() => call("fmin"),
        Binary::Max if ty.is_float() => call("fmax"),
        Binary::Min => format!("{a} < {b} ? {a} : {b}"),
        Binary::Max => format!("{a} < {b} ? {b} : {a}"),
        Binary::And => infix("&"),
        Binary::Or => infix("|"),
        Binary::Xor => infix("^"),
        Binary::Pow => call("pow"),
        Binary::Atan2 => call("atan2"),
    }
}
