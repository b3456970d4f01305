//! Atomic updates, one lane after another.

use std::marker::PhantomData;

use super::area::Place;
use super::arithmetic::{Operation, Vectorise};
use super::checker::Touch;
use super::code::Compiler;
use super::registers::{Lane, Register};
use super::word::{Word, by_size};
use super::{Machine, Outcome};
use crate::ir::eval::{self, Sink};
use crate::ir::{Address, AtomicOp, Binary, Value};

pub struct Atomic {
    place: Place,
    result: Register,
    /// The new contents, from the old ones and the two operands.
    update: Box<dyn Operation>,
    operands: [Register; 2],
}

impl Atomic {
    pub fn new(
        compiler: &mut Compiler<'_>,
        result: Value,
        op: AtomicOp,
        at: Address,
        operand: Value,
    ) -> Option<Self> {
        let sink = || Vectorise::<u64, u64>(PhantomData);
        let binary = |op| eval::binary(op, at.ty, sink());
        let mut operands = [compiler.value(operand); 2];
        let update = match op {
            AtomicOp::Add => binary(Binary::Add)?,
            AtomicOp::Min => binary(Binary::Min)?,
            AtomicOp::Max => binary(Binary::Max)?,
            AtomicOp::And => binary(Binary::And)?,
            AtomicOp::Or => binary(Binary::Or)?,
            AtomicOp::Xor => binary(Binary::Xor)?,
            AtomicOp::Swap => sink().take(|_, new, _| new),
            AtomicOp::CompareExchange(expected) => {
                operands[1] = compiler.value(expected);
                sink().take(|old, new, expected| if old == expected { new } else { old })
            }
        };
        let (place, result) = (compiler.place(at), compiler.value(result));
        (at.ty.size_bytes() >= 4).then_some(Self { place, result, update, operands })
    }
}

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn atomic(&mut self, atomic: &Atomic) -> Outcome {
        self.scatter(&atomic.place, &self.active.clone(), 1, Touch::Atomic)?;
        by_size!(atomic.place.ty, self.update_words(atomic));
        Ok(())
    }

    fn update_words<W: Word>(&mut self, atomic: &Atomic) {
        let area = self.areas[atomic.place.area];
        for lane in self.active.lanes() {
            let [a, b] = atomic.operands.map(|operand| self.registers.get(operand, lane));
            let change = |old| atomic.update.one(old, a, b);
            // SAFETY: `scatter` checked the place.
            self.registers.lanes_mut(atomic.result)[lane] = unsafe {
                let at = area.start.cast::<W>().add(self.offsets[lane]);
                if area.kind.may_race() {
                    W::update(at, change)
                } else {
                    let old = W::load(at);
                    W::store(at, Lane::wrap(change(old.into())));
                    old
                }
            };
        }
    }
}
