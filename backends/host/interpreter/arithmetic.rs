//! The operations of [`eval`] as vector loops over the lanes.

use std::marker::PhantomData;
use std::ops::Range;

use pulp::Arch;

use super::code::Compiler;
use super::mask::Mask;
use super::registers::{CHUNK, Chunks, Lane, Register, Registers, by_width, vectorised};
use super::shortcuts::Shortcut;
use super::slot::Shape;
use crate::ir::eval::{self, Sink};
use crate::ir::{Op, Value};

/// One operation of the IR on one type.
pub trait Operation: Send + Sync {
    fn one(&self, a: u64, b: u64, c: u64) -> u64;

    /// # Safety
    ///
    /// The result and each operand must have `count` aligned chunks of this operation's lane types.
    unsafe fn many(&self, arch: Arch, to: *mut u8, from: &[Chunks; 3], count: usize);
}

/// The sink that makes an [`Operation`] from lanes of type `I` to lanes of type `O`.
pub struct Vectorise<I, O>(pub PhantomData<fn(I) -> O>);

struct Vectorised<I, O, F>(F, PhantomData<fn(I) -> O>);

impl<I: Lane, O: Lane> Sink for Vectorise<I, O> {
    type Output = Box<dyn Operation>;

    fn take(
        self,
        op: impl Fn(u64, u64, u64) -> u64 + Copy + Send + Sync + 'static,
    ) -> Self::Output {
        Box::new(Vectorised(op, self.0))
    }
}

impl<I: Lane, O: Lane, F> Operation for Vectorised<I, O, F>
where
    F: Fn(u64, u64, u64) -> u64 + Copy + Send + Sync,
{
    fn one(&self, a: u64, b: u64, c: u64) -> u64 {
        self.0(a, b, c)
    }

    unsafe fn many(&self, arch: Arch, to: *mut u8, from: &[Chunks; 3], count: usize) {
        // SAFETY: the caller's promise.
        unsafe { map::<I, I, O>(arch, to, from, count, self.0) }
    }
}

/// Applies `op` to chunks. The first operand's lanes are of type `A`, and the others' of type `B`.
///
/// # Safety
///
/// As for [`Operation::many`].
#[inline(always)]
unsafe fn map<A: Lane, B: Lane, O: Lane>(
    arch: Arch,
    to: *mut u8,
    from: &[Chunks; 3],
    count: usize,
    op: impl Fn(u64, u64, u64) -> u64,
) {
    vectorised(
        arch,
        #[inline(always)]
        move || {
            let [mut a, mut b, mut c] = *from;
            let mut to = to.cast::<[O; CHUNK]>();
            for _ in 0..count {
                // SAFETY: the caller promises each of these chunks.
                unsafe {
                    let x = &*a.first.cast::<[A; CHUNK]>();
                    let y = &*b.first.cast::<[B; CHUNK]>();
                    let z = &*c.first.cast::<[B; CHUNK]>();
                    let mut result = [O::default(); CHUNK];
                    for lane in 0..CHUNK {
                        result[lane] = O::wrap(op(x[lane].into(), y[lane].into(), z[lane].into()));
                    }
                    *to = result;
                }
                to = to.wrapping_add(1);
                a.first = a.first.wrapping_add(a.step);
                b.first = b.first.wrapping_add(b.step);
                c.first = c.first.wrapping_add(c.step);
            }
        },
    );
}

pub struct Compute {
    pub to: Register,
    /// The first operand stands in for those that the operation lacks.
    pub from: [Register; 3],
    pub shortcut: Shortcut,
    pub operation: Box<dyn Operation>,
    arity: u8,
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
            Op::Compare(op, ..) => {
                make!(|sink| eval::compare(op, ty, sink), (u32, u32), (u64, u32))
            }
            Op::MulAdd(..) => make!(|sink| eval::mul_add(ty, sink), (u32, u32), (u64, u64)),
            Op::Cast(_) => make!(
                |sink| eval::cast(ty, to_ty, sink),
                (u32, u32),
                (u32, u64),
                (u64, u32),
                (u64, u64)
            ),
            _ => None,
        }?;
        Some(Self {
            to,
            from: std::array::from_fn(|index| operands.get(index).copied().unwrap_or(first)),
            shortcut: Shortcut::of(op, ty, to_ty),
            operation,
            arity: operands.len() as u8,
        })
    }
}

/// The whole chunks that hold the active lanes.
#[inline(always)]
fn chunked(active: &Mask) -> Range<usize> {
    let hull = active.hull();
    hull.start / CHUNK * CHUNK..hull.end.next_multiple_of(CHUNK)
}

impl Registers {
    #[inline(always)]
    pub fn compute(&mut self, step: &Compute, active: &Mask) {
        if self.try_common_shortcut(step, active.hull()).is_none() {
            self.compute_fully(step, active);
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
            (Shape::Lanes(_), ..) | (_, Shape::Lanes(_), _) if !step.shortcut.is_logic() => None,
            _ => self.try_rare_shortcut(step, active),
        };
        if done.is_none() {
            by_width!(a, self.compute_lanes(step, chunked(active)));
        }
    }

    #[inline(always)]
    fn compute_lanes<L: Lane>(&mut self, step: &Compute, lanes: Range<usize>) {
        let a = self.chunks::<L>(step.from[0], lanes.clone(), 0);
        let b = if step.arity > 1 { self.chunks::<L>(step.from[1], lanes.clone(), 1) } else { a };
        let c = if step.arity > 2 { self.chunks::<L>(step.from[2], lanes.clone(), 2) } else { a };
        let skipped = lanes.start * if step.to.wide { 8 } else { 4 };
        let to = self.output::<u32>(step.to).cast::<u8>().wrapping_add(skipped);
        // SAFETY: the operation was made for these widths, and all storage has room for the chunks.
        unsafe { step.operation.many(self.arch, to, &[a, b, c], lanes.len() / CHUNK) }
    }

    #[inline(always)]
    pub fn select(&mut self, to: Register, from: [Register; 3], active: &Mask) {
        match self.shape(from[0]) {
            Shape::Uniform(0) => self.copy(to, from[2], active),
            Shape::Uniform(_) => self.copy(to, from[1], active),
            _ => by_width!(to, self.select_lanes(to, from, chunked(active))),
        }
    }

    #[inline(never)]
    fn select_lanes<L: Lane>(&mut self, to: Register, from: [Register; 3], lanes: Range<usize>) {
        let from = [
            self.chunks::<u32>(from[0], lanes.clone(), 0),
            self.chunks::<L>(from[1], lanes.clone(), 1),
            self.chunks::<L>(from[2], lanes.clone(), 2),
        ];
        let to = self.output::<L>(to).wrapping_add(lanes.start).cast();
        let choose = |condition: u64, a: u64, b: u64| b ^ (a ^ b) & condition.wrapping_neg();
        // SAFETY: the chunks have these lane types, and all storage has room for them.
        unsafe { map::<u32, L, L>(self.arch, to, &from, lanes.len() / CHUNK, choose) }
    }
}
