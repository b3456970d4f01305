//! Atomic updates: native where WGSL has them, and compare-exchange loops elsewhere.

use super::{Printer, bitcast, name};
use crate::ScalarType::{self, F32};
use crate::ir::{Address, AtomicOp, Value};

impl Printer<'_> {
    pub(super) fn atomic(&mut self, result: Value, op: AtomicOp, at: Address, operand: Value) {
        let place = self.place(at, 1);
        let (cell, ty, unit) = (place.unit(0), at.ty, place.view.unit);
        let operand = name(operand);
        if let Some(shift) = &place.shift {
            let old = self.add_to_half(&cell, shift, ty, &operand);
            return self.define(result, &old);
        }
        let bits = bitcast(ty, unit, &operand);
        let native = |function: &str| format!("atomic{function}(&{cell}, {bits})");
        let old = match op {
            AtomicOp::Add if ty.is_float() && ty != unit => self.update(&cell, None, |_, old| {
                bitcast(ty, unit, &format!("{} + {operand}", bitcast(unit, ty, old)))
            }),
            AtomicOp::Min | AtomicOp::Max if ty != unit => {
                let function = if op == AtomicOp::Min { "min" } else { "max" };
                self.update(&cell, None, |_, old| {
                    bitcast(ty, unit, &format!("{function}({}, {operand})", bitcast(unit, ty, old)))
                })
            }
            AtomicOp::CompareExchange(expected) => {
                let expected = bitcast(ty, unit, &name(expected));
                self.update(&cell, Some(&expected), |_, _| bits.clone())
            }
            AtomicOp::Add => native("Add"),
            AtomicOp::Min => native("Min"),
            AtomicOp::Max => native("Max"),
            AtomicOp::And => native("And"),
            AtomicOp::Or => native("Or"),
            AtomicOp::Xor => native("Xor"),
            AtomicOp::Swap => native("Exchange"),
        };
        self.define(result, &bitcast(unit, ty, &old));
    }

    /// Adds to the 16-bit float that lies `shift` bits up a word, and gives its old value.
    fn add_to_half(&mut self, cell: &str, shift: &str, ty: ScalarType, operand: &str) -> String {
        let half = |word: &str| format!("(({word} >> {shift}) & 0xffffu)");
        let old = self.update(cell, None, |this, word| {
            let [a, b] = [&half(word), operand].map(|bits| this.cast(ty, F32, bits));
            let sum = this.cast(F32, ty, &format!("{a} + {b}"));
            format!("({word} & ~(0xffffu << {shift})) | ({sum} << {shift})")
        });
        half(&old)
    }

    /// Replaces the contents by `new` of them, unless they are not `expected`, and names the old
    /// contents. WGSL's own compare-exchange may fail for no reason.
    fn update(
        &mut self,
        cell: &str,
        expected: Option<&str>,
        new: impl Fn(&mut Self, &str) -> String,
    ) -> String {
        let guess = expected.map_or_else(|| format!("atomicLoad(&{cell})"), Into::into);
        let old = self.temporary("var", &guess);
        self.nested("loop", |this| {
            let new = new(this, &old);
            let exchange = format!("atomicCompareExchangeWeak(&{cell}, {old}, {new})");
            let attempt = this.temporary("let", &exchange);
            this.line(format_args!("{old} = {attempt}.old_value;"));
            let refused = expected.map(|expected| format!(" || {old} != {expected}"));
            let refused = refused.unwrap_or_default();
            this.line(format_args!("if {attempt}.exchanged{refused} {{ break; }}"));
        });
        old
    }
}
