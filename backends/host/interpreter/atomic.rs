//! Atomic updates, one lane after another.

use std::marker::PhantomData;

use half::{bf16, f16};

use super::area::Place;
use super::checker::Touch;
use super::code::Compiler;
use super::locate::Pattern;
use super::mask::Mask;
use super::registers::{Lane, Register};
use super::word::{Word, by_size};
use super::{Machine, Outcome};
use crate::ScalarType;
use crate::ir::eval::{self, Bits, Sink};
use crate::ir::{Address, AtomicOp, Binary, Value};

pub struct Atomic {
    place: Place,
    result: Register,
    update: Box<dyn Update>,
    operands: [Register; 2],
    /// Whether processors have an instruction for it.
    is_integer_add: bool,
}

/// Where each lane's update goes, and where its operands and its result are.
struct Lanes<'a> {
    active: &'a Mask,
    start: *mut u8,
    pattern: Pattern,
    may_race: bool,
    operands: [*const u8; 2],
    results: *mut u8,
}

/// One kind of update on one type.
trait Update: Send + Sync {
    /// # Safety
    ///
    /// The places have been checked, and the operands and the results have every active lane.
    unsafe fn apply(&self, lanes: &Lanes<'_>);
}

/// The sink that makes an [`Update`] from a function of the old contents and the two operands.
struct Updating<W>(PhantomData<fn() -> W>);

struct Updated<W, F>(F, PhantomData<fn() -> W>);

impl<W: Word> Sink for Updating<W> {
    type Output = Box<dyn Update>;

    fn take(
        self,
        op: impl Fn(u64, u64, u64) -> u64 + Copy + Send + Sync + 'static,
    ) -> Self::Output {
        Box::new(Updated(op, self.0))
    }
}

impl<W: Word, F: Fn(u64, u64, u64) -> u64 + Send + Sync> Update for Updated<W, F> {
    unsafe fn apply(&self, lanes: &Lanes<'_>) {
        let [a, b] = lanes.operands.map(|operand| operand.cast::<W::Lane>());
        // SAFETY: the caller's promise.
        unsafe {
            let step = |old: u64, lane: usize| {
                *lanes.results.cast::<W::Lane>().add(lane) = Lane::wrap(old);
                self.0(old, (*a.add(lane)).into(), (*b.add(lane)).into())
            };
            let place = |lane| lanes.start.cast::<W>().add(lanes.pattern.offset(lane));
            if let Pattern::Strided { step: 0, .. } = lanes.pattern {
                // Other threads see all the lanes' updates of their one place at once.
                return W::update(place(0), |old| lanes.active.lanes().fold(old, step));
            }
            for lane in lanes.active.lanes() {
                match lanes.may_race {
                    true => W::update(place(lane), |old| step(old, lane)),
                    false => {
                        let new = step(W::load(place(lane)).into(), lane);
                        W::store(place(lane), Lane::wrap(new));
                    }
                }
            }
        }
    }
}

fn update<W: Word>(op: AtomicOp, ty: ScalarType) -> Option<Box<dyn Update>> {
    let sink = Updating::<W>(PhantomData);
    match op {
        AtomicOp::Add => eval::binary(Binary::Add, ty, sink),
        AtomicOp::Min => eval::binary(Binary::Min, ty, sink),
        AtomicOp::Max => eval::binary(Binary::Max, ty, sink),
        AtomicOp::And => eval::binary(Binary::And, ty, sink),
        AtomicOp::Or => eval::binary(Binary::Or, ty, sink),
        AtomicOp::Xor => eval::binary(Binary::Xor, ty, sink),
        AtomicOp::Swap => Some(sink.take(|_, new, _| new)),
        AtomicOp::CompareExchange(_) => {
            Some(sink.take(|old, new, expected| if old == expected { new } else { old }))
        }
    }
}

impl Atomic {
    pub fn new(
        compiler: &mut Compiler<'_>,
        result: Value,
        op: AtomicOp,
        at: Address,
        operand: Value,
    ) -> Option<Self> {
        macro_rules! add_in_f32 {
            ($half:ty) => {
                Updating::<u16>(PhantomData).take(|old, added, _| {
                    let [old, added] = [old, added].map(|bits| <$half>::from_raw(bits).to_f32());
                    <$half>::from_f32(old + added).raw()
                })
            };
        }
        let update = match (op, at.ty, at.ty.size_bytes()) {
            (AtomicOp::Add, ScalarType::F16, _) => add_in_f32!(f16),
            (AtomicOp::Add, ScalarType::BF16, _) => add_in_f32!(bf16),
            (.., 4) => update::<u32>(op, at.ty)?,
            (.., 8) => update::<u64>(op, at.ty)?,
            _ => return None,
        };
        let second = if let AtomicOp::CompareExchange(expected) = op { expected } else { operand };
        Some(Self {
            place: compiler.place(at),
            result: compiler.value(result),
            update,
            operands: [operand, second].map(|value| compiler.value(value)),
            is_integer_add: op == AtomicOp::Add && !at.ty.is_float(),
        })
    }
}

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn atomic(&mut self, atomic: &Atomic) -> Outcome {
        self.has_written = true;
        let active = std::mem::take(&mut self.active);
        let outcome = by_size!(atomic.place, self.update_words(atomic, &active));
        self.active = active;
        outcome
    }

    fn update_words<W: Word>(&mut self, atomic: &Atomic, active: &Mask) -> Outcome {
        let pattern = self.locate::<W>(&atomic.place, active, 1, Touch::Atomic)?;
        let (area, [first, second]) = (self.areas[atomic.place.area], atomic.operands);
        let added = self.registers.input::<W::Lane>(first, active.hull(), 0);
        let has_one_place = matches!(pattern, Pattern::Strided { step: 0, .. });
        let results = self.registers.output::<W::Lane>(atomic.result);

        // SAFETY: `locate` checked every place, and a tally is as long as its area. `input` made the
        // active lanes valid, and a result has room for every lane.
        unsafe {
            if let Some(tally) = self.tallies.sums(atomic.place.area, active.count()) {
                pattern.for_each(active, tally.cast::<W>(), move |lane, sum| {
                    let new = W::lane(*sum).into().wrapping_add((*added.add(lane)).into());
                    *sum = W::narrow(Lane::wrap(new));
                });
            } else if atomic.is_integer_add && area.kind.may_race() && !has_one_place {
                pattern.for_each(active, area.start.cast::<W>(), move |lane, at| {
                    *results.add(lane) = W::fetch_add(at, *added.add(lane));
                });
            } else {
                let expected = match second.index == first.index {
                    true => added,
                    false => self.registers.input::<W::Lane>(second, active.hull(), 1),
                };
                atomic.update.apply(&Lanes {
                    active,
                    start: area.start,
                    pattern,
                    may_race: area.kind.may_race(),
                    operands: [added.cast(), expected.cast()],
                    results: results.cast(),
                });
            }
        }
        Ok(())
    }
}
