//! Declares a kernel's scalar arguments.

use super::{Id, Tracer};
use crate::Aspect;
use crate::ScalarType::{self, I32, U32};
use crate::ir::{Op, Spread};
use crate::kernel::argument::NARROW_LIMIT;
use crate::kernel::signature::Parameter;
use crate::kernel::value::Leaf;

impl Tracer {
    /// Declares the next scalar that the launcher binds. Unless the launch is wide, a `usize` or an
    /// `isize` is known to be small, and travels in 32 bits.
    pub fn parameter(&mut self, leaf: Leaf) -> Id {
        self.parameter_below(leaf, NARROW_LIMIT)
    }

    /// Declares where a buffer starts, or its length. Either may be the limit itself.
    pub fn extent_parameter(&mut self) -> Id {
        self.parameter_below(Leaf::Index, NARROW_LIMIT + 1)
    }

    fn parameter_below(&mut self, leaf: Leaf, limit: u64) -> Id {
        self.signature.add(Parameter::Scalar(leaf));
        let ty = leaf.ty();
        let is_index = matches!(leaf, Leaf::Index | Leaf::SignedIndex);
        if self.target.passes_pairs() {
            let first = self.argument(if is_index { U32 } else { ty });
            let high = self.argument(U32);
            return if is_index {
                self.join_words(&[first, high], ty)
            } else {
                self.named(leaf, first)
            };
        }
        if self.target.wide || !is_index {
            let argument = self.argument(ty);
            return self.named(leaf, argument);
        }
        let word = self.argument(if ty.is_signed() { I32 } else { U32 });
        let whole = self.cast(word, ty);
        if ty.is_signed() { whole } else { self.small(whole, limit) }
    }

    /// A narrow argument travels as a `U32`.
    fn argument(&mut self, ty: ScalarType) -> Id {
        let passed = if ty.bits() >= 32 { ty } else { U32 };
        self.kernel.scalars.push(passed);
        let argument = self.pure(passed, Op::Argument(self.kernel.scalars.len() as u32 - 1));
        if passed == ty { argument } else { self.join_words(&[argument], ty) }
    }

    /// A copy of an index that is less than `limit`, unless the launch is wide.
    pub fn small(&mut self, index: Id, limit: u64) -> Id {
        let limit = self.literal_like(index, limit);
        if self.target.wide { index } else { self.below(index, limit) }
    }

    /// Notes a value whose type the kernel's author has chosen. Of the 64-bit integers, a device that
    /// lacks them has only `usize` and `isize`.
    pub fn named(&mut self, leaf: Leaf, id: Id) -> Id {
        let is_long = matches!(leaf, Leaf::Fixed(ScalarType::I64 | ScalarType::U64));
        if !is_long || self.target.info.has(Aspect::Int64) {
            return id;
        }
        let copy = self.assume(Spread::WorkItem, id);
        if self.constant(copy).is_none() {
            self.long_integers.insert(copy.value);
        }
        copy
    }
}
