//! Inline PTX for NVIDIA's compilers: shuffles, asynchronous copies, float atomics and root barriers.

use super::{Printer, value};
use crate::ScalarType;
use crate::ir::{Address, Memory, Value};

/// An operand of an `asm` statement: its constraint, such as `=r`, and its expression.
pub(super) type Operand = (&'static str, String);

/// The placeholders `{%first, ...}` of a vector of `count` registers.
pub(super) fn registers(first: usize, count: usize) -> String {
    let names: Vec<String> = (first..first + count).map(|index| format!("%{index}")).collect();
    format!("{{{}}}", names.join(", "))
}

impl Printer<'_> {
    /// Prints PTX that stays in order with the memory accesses around it.
    pub(super) fn asm(&mut self, template: &str, outputs: &[Operand], inputs: &[Operand]) {
        let (outputs, inputs) = (operands(outputs), operands(inputs));
        self.line(format!("asm volatile(\"{template}\" : {outputs} : {inputs} : \"memory\");"));
    }

    /// Prints PTX that touches only registers.
    pub(super) fn register_asm(&mut self, template: &str, outputs: &[Operand], inputs: &[Operand]) {
        let (outputs, inputs) = (operands(outputs), operands(inputs));
        self.line(format!("asm volatile(\"{template}\" : {outputs} : {inputs});"));
    }

    /// The 32-bit address of a place in a shared array, as PTX's `.shared` instructions take it.
    pub(super) fn shared_address(&self, at: &Address) -> String {
        match at.memory {
            Memory::Shared(array) => {
                format!(
                    "SHARED_ADDRESS(s{array}) + (u32){} * {}u",
                    value(at.index),
                    at.ty.size_bytes()
                )
            }
            _ => format!("SHARED_ADDRESS(&{})", self.place(at)),
        }
    }

    fn global_address(&self, at: &Address) -> Operand {
        ("l", format!("(u64)&{}", self.place(at)))
    }

    pub(super) fn warp_barrier(&mut self) {
        self.asm("bar.warp.sync 0xffffffff;", &[], &[]);
    }

    pub(super) fn warp_shuffle(&mut self, result: Value, source: Value, lane: Value) {
        let float = self.kernel.type_of(result) == ScalarType::F32;
        let (output, input) = if float { ("=f", "f") } else { ("=r", "r") };
        self.declare(result);
        self.register_asm(
            "shfl.sync.idx.b32 %0, %1, %2, 31, 0xffffffff;",
            &[(output, value(result))],
            &[(input, value(source)), ("r", value(lane))],
        );
    }

    pub(super) fn async_copy(&mut self, to: &Address, from: &Address, size: u8, bytes: Value) {
        let mut inputs = vec![("r", self.shared_address(to)), self.global_address(from)];
        // Only the widest copy can pass the first-level cache by.
        let cache = if size == 16 { "cg" } else { "ca" };
        let copy = format!("cp.async.{cache}.shared.global [%0], [%1], {size}");
        if self.indices.literal(bytes) == Some(size.into()) {
            return self.asm(&format!("{copy};"), &[], &inputs);
        }
        inputs.push(("r", value(bytes)));
        self.asm(&format!("{copy}, %2;"), &[], &inputs);
    }

    pub(super) fn prefetch(&mut self, at: &Address) {
        self.register_asm("prefetch.global.L2 [%0];", &[], &[self.global_address(at)]);
    }

    pub(super) fn meet(&mut self, counter: &Address, target: Value) {
        self.asm(
            "{ .reg .pred early; .reg .s32 seen; red.release.gpu.global.add.u32 [%0], 1; \
             AGAIN: ld.acquire.gpu.global.s32 seen, [%0]; sub.s32 seen, seen, %1; \
             setp.lt.s32 early, seen, 0; @early bra AGAIN; }",
            &[],
            &[self.global_address(counter), ("r", value(target))],
        );
    }

    pub(super) fn native_float_add(&mut self, result: Value, at: &Address, operand: Value) {
        let (space, address) = match at.memory {
            Memory::Buffer(_) => ("global", self.global_address(at)),
            _ => ("shared", ("r", self.shared_address(at))),
        };
        self.declare(result);
        let (rounding, output, input) = match at.ty {
            ScalarType::F64 => ("", "=d", "d"),
            ScalarType::F32 => ("", "=f", "f"),
            _ => (".noftz", "=h", "h"),
        };
        let template = format!("atom.{space}.add{rounding}.{} %0, [%1], %2;", at.ty);
        self.asm(&template, &[(output, value(result))], &[address, (input, value(operand))]);
    }
}

fn operands(operands: &[Operand]) -> String {
    let print = |(constraint, expression): &Operand| format!("\"{constraint}\"({expression})");
    operands.iter().map(print).collect::<Vec<_>>().join(", ")
}
