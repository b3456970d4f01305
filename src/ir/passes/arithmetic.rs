//! Gives each operation Rust's meaning in terms of a backend's few, so that no backend has to.
//!
//! Narrow types compute in 32 bits, and division, shifts and casts get their edge cases as selects.

use crate::ScalarType::{self, U32};
use crate::ir::*;

pub fn lower(kernel: &mut Kernel) {
    Builder::rewrite(kernel, |builder, statement| {
        if let Statement::Let(value, op) = statement
            && let Some(lowered) = builder.lowered(builder.type_of(value), op)
        {
            return builder.rename(value, lowered);
        }
        builder.emit(statement);
    });
}

impl Builder<'_> {
    /// `None` if a backend can take it as it is.
    fn lowered(&mut self, ty: ScalarType, op: Op) -> Option<Value> {
        let from = self.type_of(op.operands().next()?);
        let wide = match op {
            Op::Below(a, _) => return Some(a),
            Op::Wraps(op, a, b) => return Some(self.wraps(op, a, b)),
            Op::Cast(a) if ty.is_float() => {
                let a = self.widen(a);
                self.cast(a, ty.widened())
            }
            Op::Cast(a) if from.is_float() => return Some(self.saturate(a, ty)),
            Op::Binary(op @ (Binary::Shl | Binary::Shr), a, amount) => {
                let amount = self.binary_with(Binary::And, amount, (ty.bits() - 1).into());
                let a = self.widen(a);
                self.binary(op, a, amount)
            }
            Op::Binary(op @ (Binary::Div | Binary::Rem), a, b) if !ty.is_float() => {
                self.divide(op, a, b)
            }
            Op::Unary(..) | Op::Binary(..) | Op::Compare(..) | Op::MulAdd(..)
                if from != from.widened() =>
            {
                let op = op.map(|operand| self.widen(operand));
                self.define(ty.widened(), op)
            }
            _ => return None,
        };
        Some(self.cast(wide, ty))
    }

    fn widen(&mut self, a: Value) -> Value {
        self.cast(a, self.type_of(a).widened())
    }

    /// `x / 0` is 0, `x % 0` is `x`, and `MIN / -1` wraps.
    fn divide(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let (a, b) = (self.widen(a), self.widen(b));
        let (ty, is_by_zero) = (self.type_of(a), self.compare_with(Compare::Eq, b, 0));
        let mut is_undefined = is_by_zero;
        if ty.is_signed() {
            let overflows = self.is_smallest_and_minus_one(a, b);
            is_undefined = self.binary(Binary::Or, is_undefined, overflows);
        }
        let (zero, one) = (self.literal(ty, 0), self.literal(ty, 1));
        let divisor = self.select(is_undefined, one, b);
        let result = self.binary(op, a, divisor);
        self.select(is_by_zero, if op == Binary::Div { zero } else { a }, result)
    }

    fn is_smallest_and_minus_one(&mut self, a: Value, b: Value) -> Value {
        let is_smallest = self.compare_with(Compare::Eq, a, 1 << (self.type_of(a).bits() - 1));
        let is_minus_one = self.compare_with(Compare::Eq, b, u64::MAX);
        self.binary(Binary::And, is_smallest, is_minus_one)
    }

    /// A float as an integer: clamped to its range, and zero for NaN.
    fn saturate(&mut self, a: Value, to: ScalarType) -> Value {
        let a = self.widen(a);
        let from = self.type_of(a);
        let magnitude_bits = to.bits() - u32::from(to.is_signed());
        let (largest, limit) =
            (u64::MAX >> (64 - magnitude_bits), 2f64.powi(magnitude_bits as i32));
        let high = self.float(from, limit);
        let low = self.float(from, if to.is_signed() { -limit } else { 0.0 });
        let (above_low, below_high) =
            (self.compare(Compare::Lt, low, a), self.compare(Compare::Lt, a, high));
        let inside = self.binary(Binary::And, above_low, below_high);
        let zero = self.literal(from, 0);
        let safe = self.select(inside, a, zero);
        let wide = self.cast(safe, to.widened());
        let mut result = self.cast(wide, to);
        let ends = [(high, a, largest), (a, low, !largest)];
        // An unsigned type's lower end is the zero that it has already.
        for (lesser, greater, bits) in ends.into_iter().take(1 + usize::from(to.is_signed())) {
            let (outside, end) =
                (self.compare(Compare::Le, lesser, greater), self.literal(to, bits));
            result = self.select(outside, end, result);
        }
        result
    }

    fn wraps(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let (ty, a, b) = (self.type_of(a), self.widen(a), self.widen(b));
        let result = self.binary(op, a, b);
        if ty.bits() < U32.bits() {
            let cut = self.cast(result, ty);
            let cut = self.widen(cut);
            return self.compare(Compare::Ne, cut, result);
        }
        if op == Binary::Mul {
            let (quotient, is_nonzero) =
                (self.divide(Binary::Div, result, b), self.compare_with(Compare::Ne, b, 0));
            let differs = self.compare(Compare::Ne, quotient, a);
            let wraps = self.binary(Binary::And, is_nonzero, differs);
            if !ty.is_signed() {
                return wraps;
            }
            let has_no_negative = self.is_smallest_and_minus_one(a, b);
            return self.binary(Binary::Or, wraps, has_no_negative);
        }
        // The result must lie on the side of `a` that the sign of `b` says.
        let has_gone_back = match op {
            Binary::Add => self.compare(Compare::Lt, result, a),
            _ => self.compare(Compare::Lt, a, result),
        };
        let should_go_back = self.compare_with(Compare::Lt, b, 0);
        self.binary(Binary::Xor, has_gone_back, should_go_back)
    }
}
