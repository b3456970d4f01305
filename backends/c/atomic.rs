//! Atomic updates: native where the device has them, and compare-exchange loops elsewhere.

use super::expression::{convert, from_bits, to_bits};
use super::{Printer, type_name, value};
use crate::ScalarType::{BF16, F16, F64};
use crate::ir::{Address, AtomicOp, Value};

impl Printer<'_> {
    pub(super) fn atomic(&mut self, result: Value, op: AtomicOp, at: &Address, operand: Value) {
        if at.ty.is_float() {
            return self.atomic_float_add(result, at, operand);
        }
        let unsigned = at.ty.unsigned();
        let (names, ty) = match op {
            AtomicOp::Add => (["add", "Add"], unsigned),
            AtomicOp::Min => (["min", "Min"], at.ty),
            AtomicOp::Max => (["max", "Max"], at.ty),
            AtomicOp::And => (["and", "And"], unsigned),
            AtomicOp::Or => (["or", "Or"], unsigned),
            AtomicOp::Xor => (["xor", "Xor"], unsigned),
            AtomicOp::Swap => (["xchg", "Exch"], unsigned),
            AtomicOp::CompareExchange(_) => (["cmpxchg", "CAS"], unsigned),
        };
        let mut arguments = vec![self.pointer(at, type_name(ty))];
        if let AtomicOp::CompareExchange(expected) = op {
            arguments.push(convert(at.ty, ty, &value(expected)));
        }
        arguments.push(convert(at.ty, ty, &value(operand)));
        let function = self.target.atomic_function(names, ty.bits());
        self.define(result, convert(ty, at.ty, &format!("{function}({})", arguments.join(", "))));
    }

    fn atomic_float_add(&mut self, result: Value, at: &Address, operand: Value) {
        let first_native_sm = match at.ty {
            F64 => 60,
            F16 => 70,
            BF16 => 90,
            _ => 0,
        };
        if self.target.sm() >= Some(first_native_sm) {
            return self.native_float_add(result, at, operand);
        }
        let (ty, old, operand) = (at.ty, value(result), value(operand));
        self.declare(result);
        self.open("");
        if ty.size_bytes() == 2 {
            let (space, half) = (self.qualifiers(at.memory), self.pointer(at, "u16"));
            self.line(format!("const u32 shift = (u32)((size_t){half} & 2) * 8;"));
            self.line(format!(
                "volatile {space} u32* word = (volatile {space} u32*)({half} - shift / 16);"
            ));
            let sum = format!("to_{ty}(from_{ty}({old}) + from_{ty}({operand}))");
            let new = format!("(seen & ~(0xffffu << shift)) | (u32){sum} << shift");
            self.exchange_until_stored(at, &format!("{old} = (u16)(seen >> shift);"), &new);
        } else {
            let (space, bits) = (self.qualifiers(at.memory), type_name(ty.unsigned()));
            self.line(format!("volatile {space} {bits}* word = {};", self.pointer(at, bits)));
            let read = format!("{old} = {};", from_bits(ty, "seen"));
            self.exchange_until_stored(at, &read, &to_bits(ty, &format!("{old} + {operand}")));
        }
        self.close();
    }

    /// Replaces `*word` by `new`. That expression, and the statement `read` before it, find the
    /// word's contents in `seen`.
    fn exchange_until_stored(&mut self, at: &Address, read: &str, new: &str) {
        let ty = at.ty.widened().unsigned();
        let exchange = self.target.atomic_function(["cmpxchg", "CAS"], ty.bits());
        let (space, ty) = (self.qualifiers(at.memory), type_name(ty));
        self.open(format!("for ({ty} seen = *word;;)"));
        self.line(format!("const {ty} expected = seen;"));
        self.line(read);
        self.line(format!("seen = {exchange}(({space} {ty}*)word, expected, {new});"));
        self.line("if (seen == expected) break;");
        self.close();
    }
}
