//! Arrays, loads and stores.

use super::expression::{convert, literal};
use super::{Dialect, Printer, stored_name, type_name, value};
use crate::ScalarType::{self, U32};
use crate::ir::{Address, Array, Memory, Value};

/// CUDA refuses more than this in declared shared arrays.
const STATIC_SHARED_BYTES: usize = 48 << 10;

/// The vector type that moves several primitives in one access.
struct Carrier {
    element: ScalarType,
    lane: ScalarType,
    lanes: usize,
}

impl Carrier {
    /// Narrow primitives travel packed in words: a compiler splits a vector of over four lanes.
    fn new(element: ScalarType, count: usize) -> Self {
        let bytes = element.size_bytes() * count;
        let lane = match element {
            ScalarType::F32 | ScalarType::F64 => element,
            _ if element.size_bytes() < 4 && bytes > 4 => U32,
            _ => element.unsigned(),
        };
        Self { element, lane, lanes: bytes / lane.size_bytes() }
    }

    fn name(&self) -> String {
        format!("{}x{}", type_name(self.lane), self.lanes)
    }

    fn per_lane(&self) -> usize {
        self.lane.size_bytes() / self.element.size_bytes()
    }

    fn build(&self, lanes: &[String]) -> String {
        format!("VECTOR({}, {})", self.name(), lanes.join(", "))
    }

    fn pack(&self, values: &[Value]) -> String {
        let part = |(position, &part): (usize, &Value)| match self.per_lane() {
            1 => convert(self.element, self.lane, &value(part)),
            _ => {
                let bits = convert(self.element, self.element.unsigned(), &value(part));
                format!("(u32){bits} << {}", position as u32 * self.element.bits())
            }
        };
        let lane = |parts: &[Value]| parts.iter().enumerate().map(part).collect::<Vec<_>>();
        let lanes = values.chunks(self.per_lane()).map(|parts| lane(parts).join(" | "));
        self.build(&lanes.collect::<Vec<_>>())
    }

    fn unpack(&self, vector: &str, position: usize) -> String {
        let lane = format!("{vector}.{}", ["x", "y", "z", "w"][position / self.per_lane()]);
        match self.per_lane() {
            1 => convert(self.lane, self.element, &lane),
            count => {
                let shift = (position % count) as u32 * self.element.bits();
                let bits = self.element.unsigned();
                convert(bits, self.element, &convert(U32, bits, &format!("{lane} >> {shift}")))
            }
        }
    }
}

impl Printer<'_> {
    pub(super) fn declare_tables(&mut self) {
        for (index, table) in self.kernel.tables.iter().enumerate() {
            let words: Vec<_> = table.iter().map(|word| format!("{word}u")).collect();
            self.line(format!("TABLE u32 table{index}[] = {{{}}};", words.join(", ")));
        }
    }

    /// Declares the shared and private arrays, and returns the dynamic shared bytes that they need.
    pub(super) fn declare_arrays(&mut self) -> usize {
        let kernel = self.kernel;
        let declaration = |name: String, array: &Array| {
            let (ty, Array { len, align_bytes, .. }) = (stored_name(array.ty), array);
            format!("{ty} {name}[{len}] __attribute__((aligned({align_bytes})));")
        };
        for (index, array) in kernel.private.iter().enumerate() {
            self.line(declaration(format!("r{index}"), array));
        }

        // The compiler places declared arrays in any order, so each counts with its worst padding.
        let align = kernel.shared.iter().map(|array| array.align_bytes).max().unwrap_or(16);
        let padded = |array: &Array| array.size_bytes().next_multiple_of(align as usize);
        let fits = kernel.shared.iter().map(padded).sum::<usize>() <= STATIC_SHARED_BYTES;
        let space = match self.target.dialect {
            Dialect::OpenCl => "__local",
            Dialect::Cuda if fits => "__shared__",
            Dialect::Cuda => {
                let (offsets, bytes) = kernel.shared_layout();
                self.line(format!("extern __shared__ __align__({align}) u8 shared[];"));
                for (index, (array, offset)) in kernel.shared.iter().zip(offsets).enumerate() {
                    let ty = stored_name(array.ty);
                    self.line(format!("{ty}* const s{index} = ({ty}*)(shared + {offset});"));
                }
                return bytes;
            }
        };
        for (index, array) in kernel.shared.iter().enumerate() {
            self.line(format!("{space} {}", declaration(format!("s{index}"), array)));
        }
        0
    }

    /// The address space of a memory, with `const` if it is never written.
    pub(super) fn qualifiers(&self, memory: Memory) -> &'static str {
        match memory {
            Memory::Buffer(_) if self.kernel.is_constant(memory) => "const GLOBAL",
            Memory::Buffer(_) => "GLOBAL",
            Memory::Shared(_) => "SHARED",
            Memory::Private(_) => "PRIVATE",
        }
    }

    /// The primitive at an address, as an lvalue.
    pub(super) fn place(&self, at: &Address) -> String {
        let index = match self.kernel.type_of(at.index) {
            U32 => self.indices.subscript(at.index),
            _ => value(at.index),
        };
        match at.memory {
            Memory::Buffer(buffer) => {
                let (qualifiers, ty) = (self.qualifiers(at.memory), stored_name(at.ty));
                format!("(({qualifiers} {ty}*)b{buffer})[{index}]")
            }
            Memory::Shared(array) => format!("s{array}[{index}]"),
            Memory::Private(array) => format!("r{array}[{index}]"),
        }
    }

    /// A pointer to an address, as a pointer to `ty`.
    pub(super) fn pointer(&self, at: &Address, ty: &str) -> String {
        format!("({} {ty}*)&{}", self.qualifiers(at.memory), self.place(at))
    }

    pub(super) fn load(&mut self, results: &[Value], from: &Address, guard: Option<Value>) {
        if let [result] = *results {
            let loaded = self.place(from);
            return match guard {
                Some(guard) => {
                    let zero = literal(from.ty, 0);
                    self.define(result, format!("{} ? {loaded} : {zero}", value(guard)));
                }
                None => self.define(result, loaded),
            };
        }
        let carrier = Carrier::new(from.ty, results.len());
        let (ty, vector) = (carrier.name(), format!("t{}", results[0].0));
        let loaded = format!("*{}", self.pointer(from, &ty));
        match guard {
            Some(guard) => {
                let zeros = carrier.build(&vec!["0".into(); carrier.lanes]);
                self.line(format!("{ty} {vector} = {zeros};"));
                self.line(format!("if ({}) {vector} = {loaded};", value(guard)));
            }
            None => self.line(format!("const {ty} {vector} = {loaded};")),
        }
        for (position, &result) in results.iter().enumerate() {
            self.define(result, carrier.unpack(&vector, position));
        }
    }

    pub(super) fn store(&mut self, values: &[Value], to: &Address, guard: Option<Value>) {
        let guard = guard.map(|guard| format!("if ({}) ", value(guard))).unwrap_or_default();
        if let [only] = *values {
            return self.line(format!("{guard}{} = {};", self.place(to), value(only)));
        }
        let carrier = Carrier::new(to.ty, values.len());
        let pointer = self.pointer(to, &carrier.name());
        self.line(format!("{guard}*{pointer} = {};", carrier.pack(values)));
    }
}
