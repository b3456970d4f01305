//! Atomic updates of elements.

use super::{Array, Index};
use crate::ir::{AtomicOp, Memory, Statement};
use crate::kernel::trace::{Tracer, with};
use crate::kernel::{Integer, Number, Scalar, Val};

/// A type with atomic operations: `i32`, `u32`, `f16`, `bf16` and `f32`; with `Aspect::Atomic64`,
/// `i64`, `u64` and `f64`. Floats have only `atomic_add`.
pub trait Atomic: Number + Scalar {}

impl Atomic for i32 {}
impl Atomic for u32 {}
impl Atomic for i64 {}
impl Atomic for u64 {}
impl Atomic for crate::f16 {}
impl Atomic for crate::bf16 {}
impl Atomic for f32 {}
impl Atomic for f64 {}

macro_rules! updates {
    ($($(#[$doc:meta])* $name:ident $op:ident)*) => {$(
        $(#[$doc])*
        ///
        /// It is atomic, with relaxed ordering, and gives the old value.
        #[track_caller]
        pub fn $name(&mut self, index: impl Index, value: impl Into<Val<T>>) -> Val<T> {
            self.update(index.index(), value.into(), |_| AtomicOp::$op)
        }
    )*};
}

impl<T: Atomic, S> Array<T, S> {
    updates! {
        /// Adds to an element. The order of float additions, and so their sum, varies between runs.
        atomic_add Add
    }

    #[track_caller]
    fn update(
        &mut self,
        index: Val<usize>,
        operand: Val<T>,
        op: impl FnOnce(&mut Tracer) -> AtomicOp,
    ) -> Val<T> {
        let (place, zero) = (self.place(index, 1, true.into()), Val::<T>::zero());
        Val::of(with(|tracer| {
            let old = tracer.variable_holding(zero.id());
            tracer.when(place.guard, |tracer| {
                let at = place.address(tracer, 0);
                if matches!(at.memory, Memory::Private(_)) {
                    tracer.refuse("a private array has no atomic operations");
                }
                tracer.require_writable(at);
                let (op, operand, result) =
                    (op(tracer), tracer.value(operand.id()), tracer.fresh(at.ty));
                tracer.emit(Statement::Atomic { result, op, at, operand });
                tracer.assign(old, tracer.id(result));
            });
            tracer.read(old)
        }))
    }
}

impl<T: Atomic + Integer, S> Array<T, S> {
    updates! {
        /// Lowers an element to `value`, if it is larger.
        atomic_min Min
        /// Raises an element to `value`, if it is smaller.
        atomic_max Max
        /// Clears the bits of an element that `value` lacks.
        atomic_and And
        /// Sets the bits of an element that `value` has.
        atomic_or Or
        /// Flips the bits of an element that `value` has.
        atomic_xor Xor
        /// Replaces an element.
        atomic_swap Swap
    }

    /// Replaces an element by `new` if it equals `expected`, atomically, and gives the old value.
    #[track_caller]
    pub fn atomic_compare_exchange(
        &mut self,
        index: impl Index,
        expected: impl Into<Val<T>>,
        new: impl Into<Val<T>>,
    ) -> Val<T> {
        let expected = expected.into().id();
        self.update(index.index(), new.into(), |tracer| {
            AtomicOp::CompareExchange(tracer.value(expected))
        })
    }
}
