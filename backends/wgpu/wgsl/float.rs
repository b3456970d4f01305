//! How much freedom the driver gets with floats: more in a fast-math kernel, and less than it
//! would take in any other.

use super::Printer;
use crate::ScalarType::{self, F32, F64};
use crate::ir::{Binary, Op, Unary};

impl Printer<'_> {
    /// The quick form of a function, if the kernel allows one.
    pub(super) fn approximation(&mut self, op: Unary, ty: ScalarType, a: &str) -> Option<String> {
        if !self.kernel.fast_math || ty != F32 {
            return None;
        }
        let built_in = match op {
            Unary::Sqrt => "sqrt",
            Unary::Exp => "exp",
            Unary::Exp2 => "exp2",
            Unary::Ln => "log",
            Unary::Log2 => "log2",
            Unary::Sin => "sin",
            Unary::Cos => "cos",
            Unary::Tan => "tan",
            // A driver may divide two exponentials, which overflow.
            Unary::Tanh => return Some(format!("tanh(clamp({a}, -10.0, 10.0))")),
            Unary::Erfc => return Some(self.call("fast_erfc", ty, a)),
            _ => return None,
        };
        Some(format!("{built_in}({a})"))
    }

    /// Whether the driver's compiler would misuse what it knows of this operation's value.
    pub(super) fn must_hide(&self, op: Op, ty: ScalarType) -> bool {
        let may_be_constant = matches!(op, Op::Literal(_) | Op::Cast(_) | Op::Bitcast(_));
        (self.target.folds_floats && matches!(ty, F32 | F64) && may_be_constant)
            || (self.target.reorders_floats && suffers_from_reordering(op, ty))
    }
}

/// Whether a compiler could merge this value's operation with the next, or assume the value away.
fn suffers_from_reordering(op: Op, ty: ScalarType) -> bool {
    match (op, ty) {
        (Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Div, ..), F32 | F64) => true,
        (Op::Literal(bits), F32) => bits != 0 && !f32::from_bits(bits as u32).is_normal(),
        (Op::Literal(bits), F64) => bits != 0 && !f64::from_bits(bits).is_normal(),
        _ => false,
    }
}
