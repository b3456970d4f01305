//! Atomic updates: native where WGSL has them, and compare-exchange loops elsewhere.

use super::{Printer, bitcast, name};
use crate::ir::{Address, AtomicOp, Value};

impl Printer<'_> {
    pub(super) fn atomic(&mut self, result: Value, op: AtomicOp, at: Address, operand: Value) {
        let place = self.place(at, 1);
        let (cell, ty, unit) = (place.unit(0), at.ty, place.view.unit);
        let operand = name(operand);
        let bits = bitcast(ty, unit, &operand);
        let native = |function: &str| format!("atomic{function}(&{cell}, {bits})");
        let old = match op {
            AtomicOp::Add if ty.is_float() && ty != unit => self.update(&cell, None, |old| {
                bitcast(ty, unit, &format!("{} + {operand}", bitcast(unit, ty, old)))
            }),
            AtomicOp::Min | AtomicOp::Max if ty != unit => {
                let function = if op == AtomicOp::Min { "min" } else { "max" };
                self.update(&cell, None, |old| {
                    bitcast(ty, unit, &format!("{function}({}, {operand})", bitcast(unit, ty, old)))
                })
            }
            AtomicOp::CompareExchange(expected) => {
                let expected = bitcast(ty, unit, &name(expected));
                self.update(&cell, Some(&expected), |_| bits.clone())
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

    /// Replaces the contents by `new` of them, unless they are not `expected`, and names the old
    /// contents. WGSL's own compare-exchange may fail for no reason.
    fn update(
        &mut self,
        cell: &str,
        expected: Option<&str>,
        new: impl Fn(&str) -> String,
    ) -> String {
        let guess = expected.map_or_else(|| format!("atomicLoad(&{cell})"), Into::into);
        let old = self.temporary("var", &guess);
        self.nested("loop", |this| {
            let exchange = format!("atomicCompareExchangeWeak(&{cell}, {old}, {})", new(&old));
            let attempt = this.temporary("let", &exchange);
            this.line(format_args!("{old} = {attempt}.old_value;"));
            let refused = expected.map(|expected| format!(" || {old} != {expected}"));
            let refused = refused.unwrap_or_default();
            this.line(format_args!("if {attempt}.exchanged{refused} {{ break; }}"));
        });
        old
    }
}
