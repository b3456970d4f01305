//! The operations of [`eval`] as vector loops over the lanes.

use std::marker::PhantomData;

use pulp::Arch;

use super::chunks::{self, Chunks, Operand};
use super::code::Compiler;
use super::division::Division;
use super::functions;
use super::mask::Mask;
use super::registers::{Lane, Register, Registers, by_width};
use super::shortcuts::Shortcut;
use super::slot::Shape;
use crate::ir::eval::{self, Sink};
use crate::ir::{Binary, Op, Value};

/// One operation of the IR on one type.
pub trait Operation: Send + Sync {
    fn one(&self, a: u64, b: u64, c: u64) -> u64;

    /// # Safety
    ///
    /// The result and each operand that is not uniform must have these chunks, in this operation's lane types.
    unsafe fn many(&self, arch: Arch, to: *mut u8, from: &[Operand; 3], chunks: Chunks);
}

/// The sink that makes an [`Operation`] from lanes of type `I` to lanes of type `O`. A test gives
/// a bit for each lane instead.
struct Vectorise<I, O, const IS_TEST: bool = false>(PhantomData<fn(I) -> O>);

struct Vectorised<I, O, F, const IS_TEST: bool>(F, PhantomData<fn(I) -> O>);

impl<I: Lane, O: Lane, const IS_TEST: bool> Sink for Vectorise<I, O, IS_TEST> {
    type Output = Box<dyn Operation>;

    fn take(
        self,
        op: impl Fn(u64, u64, u64) -> u64 + Copy + Send + Sync + 'static,
    ) -> Self::Output {
        Box::new(Vectorised::<_, _, _, IS_TEST>(op, self.0))
    }
}

impl<I: Lane, O: Lane, F, const IS_TEST: bool> Operation for Vectorised<I, O, F, IS_TEST>
where
    F: Fn(u64, u64, u64) -> u64 + Copy + Send + Sync,
{
    fn one(&self, a: u64, b: u64, c: u64) -> u64 {
        self.0(a, b, c)
    }

    unsafe fn many(&self, arch: Arch, to: *mut u8, from: &[Operand; 3], chunks: Chunks) {
        // SAFETY: the caller's promise.
        unsafe {
            match IS_TEST {
                true => chunks::test::<I>(arch, to.cast(), from, chunks, self.0),
                false => chunks::map::<I, O>(arch, to.cast(), from, chunks, self.0),
            }
        }
    }
}

pub struct Compute {
    pub to: Register,
    /// The first operand stands in for those that the operation lacks.
    pub from: [Register; 3],
    pub shortcut: Shortcut,
    pub operation: Box<dyn Operation>,
    arity: u8,
    is_test: bool,
    is_float: bool,
    /// What it is, if it divides unsigned integers.
    division: Option<Division>,
}

impl Compute {
    /// `None` if the IR has no such operation on these types.
    pub fn new(compiler: &Compiler<'_>, result: Value, op: Op) -> Option<Self> {
        let operands: Vec<Register> = op.operands().map(|value| compiler.value(value)).collect();
        let (first, to) = (*operands.first()?, compiler.value(result));
        let [ty, to_ty] = [op.operands().next()?, result].map(|it| compiler.kernel.type_of(it));
        macro_rules! make {
            ($call:expr, $(($from:ty, $to:ty)),*) => {
                match (first.wide, to.wide) {
                    $(widths if widths == (size_of::<$from>() == 8, size_of::<$to>() == 8) => {
                        $call(Vectorise::<$from, $to>(PhantomData))
                    })*
                    _ => None,
                }
            };
        }
        let operation = match op {
            Op::Unary(op, _) => make!(|sink| eval::unary(op, ty, sink), (u32, u32), (u64, u64)),
            Op::Binary(op, ..) => make!(|sink| eval::binary(op, ty, sink), (u32, u32), (u64, u64)),
            Op::Compare(op, ..) => match first.wide {
                false => eval::compare(op, ty, Vectorise::<u32, u32, true>(PhantomData)),
                true => eval::compare(op, ty, Vectorise::<u64, u32, true>(PhantomData)),
            },
            Op::MulAdd(..) => make!(|sink| eval::mul_add(ty, sink), (u32, u32), (u64, u64)),
            Op::Cast(_) if ty.is_float() && !to_ty.is_float() => make!(
                |sink| functions::truncation(ty, to_ty, sink),
                (u32, u32),
                (u32, u64),
                (u64, u32),
                (u64, u64)
            ),
            Op::Cast(_) => make!(
                |sink| eval::cast(ty, to_ty, sink),
                (u32, u32),
                (u32, u64),
                (u64, u32),
                (u64, u64)
            ),
            _ => None,
        }?;
        let division = match op {
            _ if ty.is_float() || ty.is_signed() => None,
            Op::Binary(Binary::Div, ..) => Some(Division::Quotient),
            Op::Binary(Binary::Rem, ..) => Some(Division::Remainder),
            _ => None,
        };
        Some(Self {
            to,
            from: std::array::from_fn(|index| operands.get(index).copied().unwrap_or(first)),
            shortcut: Shortcut::of(op, ty, to_ty),
            operation,
            arity: operands.len() as u8,
            is_test: matches!(op, Op::Compare(..)),
            is_float: ty.is_float(),
            division,
        })
    }
}

impl Registers {
    #[inline(always)]
    pub fn compute(&mut self, step: &Compute, active: &Mask) {
        if step.is_float {
            return self.compute_floats(step, active);
        }
        if self.try_common_shortcut(step, active.hull()).is_none() {
            self.compute_fully(step, active);
        }
    }

    /// No shortcut is for floats.
    #[inline(never)]
    fn compute_floats(&mut self, step: &Compute, active: &Mask) {
        match self.shape(step.from[0]) {
            Shape::Lanes(_) if active.count() > 1 => {
                by_width!(step.from[0], self.compute_lanes(step, active))
            }
            _ => self.compute_fully(step, active),
        }
    }

    #[inline(never)]
    fn compute_fully(&mut self, step: &Compute, active: &Mask) {
        let [a, b, c] = step.from;
        let done = match (self.shape(a), self.shape(b), self.shape(c)) {
            (Shape::Uniform(a), Shape::Uniform(b), Shape::Uniform(c)) => {
                return self.set_shape(step.to, Shape::Uniform(step.operation.one(a, b, c)));
            }
            _ if active.count() == 1 => {
                let [a, b, c] = step.from.map(|from| self.get(from, active.hull().start));
                return self.set_shape(step.to, Shape::Uniform(step.operation.one(a, b, c)));
            }
            // Most views start at the start of their allocation.
            (Shape::Uniform(0), ..) if matches!(step.shortcut, Shortcut::Add) => {
                return self.copy(step.to, b, active);
            }
            (_, Shape::Uniform(0), _) if matches!(step.shortcut, Shortcut::Add) => {
                return self.copy(step.to, a, active);
            }
            (_, Shape::Uniform(1), _) if matches!(step.shortcut, Shortcut::And) => {
                return self.copy(step.to, a, active);
            }
            (Shape::Lanes(_), ..) | (_, Shape::Lanes(_), _) if !step.shortcut.is_logic() => None,
            _ => self.try_rare_shortcut(step, active),
        };
        if done.is_some() {
            return;
        }
        if step.shortcut.is_logic() {
            return self.logic(step, active);
        }
        let divide = |wanted| by_width!(a, self.try_division(step, wanted, active));
        if step.division.and_then(divide).is_none() {
            by_width!(a, self.compute_lanes(step, active));
        }
    }

    #[inline(always)]
    fn compute_lanes<L: Lane>(&mut self, step: &Compute, active: &Mask) {
        let a = self.operand::<L>(step.from[0], active, 0);
        let b = if step.arity > 1 { self.operand::<L>(step.from[1], active, 1) } else { a };
        let c = if step.arity > 2 { self.operand::<L>(step.from[2], active, 2) } else { a };
        let to = self.output::<u32>(step.to).cast();
        // SAFETY: the operation was made for these widths, and all storage has room for the chunks.
        unsafe { step.operation.many(self.arch, to, &[a, b, c], active.chunks()) };
        if step.is_test {
            self.settle_bits(step.to, active);
        }
    }
}
