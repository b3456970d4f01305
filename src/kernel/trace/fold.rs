//! Computes while tracing whatever does not have to wait for the device.

use super::{Id, Tracer};
use crate::ScalarType;
use crate::ir::eval::{self, Apply};
use crate::ir::{Binary, Compare, Op, Value};

impl Tracer {
    pub(super) fn bits_of(&self, value: Value) -> Option<u64> {
        match self.definitions[value.index()].op {
            Some(Op::Literal(bits)) => Some(bits),
            _ => None,
        }
    }

    /// A simpler value that equals `op`.
    pub(super) fn fold(&mut self, ty: ScalarType, op: Op) -> Option<Id> {
        if let Some(bits) = self.evaluate(ty, op) {
            return Some(self.literal(ty, bits));
        }
        let same = match op {
            Op::Select(_, a, b) if a == b => a,
            Op::Select(condition, a, b) => [b, a][self.bits_of(condition)? as usize],
            Op::Cast(a) | Op::Bitcast(a) if self.kernel.type_of(a) == ty => a,
            Op::Compare(Compare::Lt, _, b) if self.is_unsigned_zero(b) => {
                return Some(self.literal(ty, 0));
            }
            Op::Binary(op, a, b) if !ty.is_float() => return self.fold_integers(ty, op, a, b),
            _ => return None,
        };
        Some(self.id(same))
    }

    fn is_unsigned_zero(&self, value: Value) -> bool {
        let ty = self.kernel.type_of(value);
        ty == ty.unsigned() && self.bits_of(value) == Some(0)
    }

    fn evaluate(&self, ty: ScalarType, op: Op) -> Option<u64> {
        let from = self.kernel.type_of(op.operands().next()?);
        let mut bits = [0; 3];
        for (slot, operand) in bits.iter_mut().zip(op.operands()) {
            *slot = self.bits_of(operand)?;
        }
        match op {
            Op::Unary(op, _) => eval::unary(op, ty, Apply(bits)),
            Op::Binary(op, ..) => eval::binary(op, ty, Apply(bits)),
            Op::Compare(op, ..) => eval::compare(op, from, Apply(bits)),
            Op::MulAdd(..) => eval::mul_add(ty, Apply(bits)),
            Op::Cast(_) => eval::cast(from, ty, Apply(bits)),
            Op::Bitcast(_) | Op::Assume(..) => Some(bits[0]),
            _ => None,
        }
    }

    fn fold_integers(&mut self, ty: ScalarType, op: Binary, a: Value, b: Value) -> Option<Id> {
        use Binary::*;
        if matches!(op, Add | Mul | And | Or | Xor) && self.bits_of(a).is_some() {
            return Some(self.pure(ty, Op::Binary(op, b, a)));
        }
        let constant = self.bits_of(b)?;
        let unsigned_power = !ty.is_signed() && constant.is_power_of_two();
        Some(match (op, constant) {
            (Add | Sub | Or | Xor | Shl | Shr, 0) | (Mul | Div, 1) => self.id(a),
            (Mul | And, 0) | (Rem, 1) => self.literal(ty, 0),
            (And, _) if constant == ty.mask() => self.id(a),
            (Or, _) if constant == ty.mask() => self.id(b),
            (And, _) if u64::BITS - constant.leading_zeros() <= self.zero_bits(a, 8) => {
                self.literal(ty, 0)
            }
            (Div, _) if unsigned_power => {
                let shift = self.literal(ScalarType::U32, constant.ilog2().into());
                self.pure(ty, Op::Binary(Shr, a, shift.value))
            }
            (Rem, _) if unsigned_power => {
                let mask = self.literal(ty, constant - 1);
                self.pure(ty, Op::Binary(And, a, mask.value))
            }
            _ => return None,
        })
    }

    /// How many low bits of an integer are sure to be zero, looking `depth` operations back.
    fn zero_bits(&self, value: Value, depth: u32) -> u32 {
        let of = |operand| if depth == 0 { 0 } else { self.zero_bits(operand, depth - 1) };
        match self.definitions[value.index()].op {
            Some(Op::Literal(bits)) => bits.trailing_zeros(),
            Some(Op::Binary(Binary::Add | Binary::Sub, a, b)) => of(a).min(of(b)),
            Some(Op::Binary(Binary::Mul, a, b)) => of(a) + of(b),
            _ => 0,
        }
    }
}
