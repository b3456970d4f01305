//! The register file of a work-group.

use std::cell::Cell;
use std::hint::select_unpredictable;
use std::ops::Range;

use pulp::Arch;

use super::chunks::{CHUNK, Chunk, ChunkBits, Operand, vectorised};
use super::code::Code;
use super::conditions::spell_out_bits;
use super::mask::Mask;
use super::slot::{Shape, Slot};
use crate::ScalarType;
use crate::ir::Op;

/// One for each operand of an operation.
const TEMPORARIES: usize = 3;

/// A register, and what matters of the type that it holds at this point of the code.
#[derive(Clone, Copy)]
pub struct Register {
    pub index: u32,
    /// Whether its lanes are `u64` rather than `u32`.
    pub wide: bool,
    pub signed: bool,
}

impl Register {
    pub fn new(index: u32, ty: ScalarType) -> Self {
        Self { index, wide: ty.size_bytes() == 8, signed: ty.is_signed() }
    }

    /// The bits of a lane.
    #[inline(always)]
    pub fn mask(self) -> u64 {
        if self.wide { u64::MAX } else { u32::MAX.into() }
    }
}

/// The zero-extended bits of one lane.
pub trait Lane: Copy + Default + Into<u64> + 'static {
    fn wrap(bits: u64) -> Self;

    /// Takes each lane from `set` or `clear`, as its bit is.
    fn blend(choices: ChunkBits, set: &Chunk<Self>, clear: &Chunk<Self>) -> Chunk<Self>;
}

macro_rules! lanes {
    ($($lane:ty),*) => {$(
        impl Lane for $lane {
            #[inline(always)]
            fn wrap(bits: u64) -> Self {
                bits as Self
            }

            #[inline(always)]
            fn blend(choices: ChunkBits, set: &Chunk<Self>, clear: &Chunk<Self>) -> Chunk<Self> {
                let mut result = [0; CHUNK];
                for lane in 0..CHUNK {
                    let is_clear = Self::from(choices) & 1 << lane == 0;
                    result[lane] = select_unpredictable(is_clear, clear[lane], set[lane]);
                }
                result
            }
        }
    )*};
}

lanes!(u32, u64);

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; 64]);

thread_local! {
    /// What the thread's last launch used, so that the next one need not allocate.
    static SPARE: Cell<(Vec<Line>, Vec<Slot>)> = const { Cell::new((Vec::new(), Vec::new())) };
}

pub struct Registers {
    pub arch: Arch,
    /// How many lanes a register has.
    pub lanes: usize,
    /// How many of them have a work-item at present.
    pub work_items: usize,
    slots: Vec<Slot>,
    temporaries: [*mut u8; TEMPORARIES],
    arrays: *mut u8,
    /// What all the pointers point into.
    arena: Vec<Line>,
}

impl Drop for Registers {
    fn drop(&mut self) {
        const KEPT_BYTES: usize = 16 << 20;
        if size_of_val(&self.arena[..]) <= KEPT_BYTES {
            SPARE.set((std::mem::take(&mut self.arena), std::mem::take(&mut self.slots)));
        }
    }
}

/// Calls a generic method with the lane type of a register.
macro_rules! by_width {
    ($register:expr, $this:ident.$method:ident($($argument:expr),*)) => {
        if $register.wide {
            $this.$method::<u64>($($argument),*)
        } else {
            $this.$method::<u32>($($argument),*)
        }
    };
}
pub(super) use by_width;

impl Registers {
    pub fn new(code: &Code, scalars: &[u64], lanes: usize) -> Self {
        // The odd line keeps registers from falling into the same sets of the cache.
        let pitch = lanes.next_multiple_of(CHUNK) * 8 + size_of::<Line>();
        let register_bytes = (TEMPORARIES + code.registers) * pitch;
        let lines = (register_bytes + code.array_bytes).div_ceil(size_of::<Line>());
        let (mut arena, mut slots) = SPARE.take();
        arena.resize(lines.max(arena.len()), Line([0; 64]));
        let start = arena.as_mut_ptr().cast::<u8>();

        slots.clear();
        slots.extend(code.presets.iter().map(|op| {
            let shape = match *op {
                Op::Literal(bits) => Shape::Uniform(bits),
                Op::Argument(index) => {
                    Shape::Uniform(scalars[index as usize] & code.scalars[index as usize].mask())
                }
                Op::NativeSubGroupSize => Shape::Uniform(code.sub_group_size as u64),
                Op::LocalId => Shape::Ramp { base: 0, step: 1 },
                _ => Shape::Uniform(0),
            };
            Slot::new(shape, std::ptr::null_mut())
        }));
        slots.extend(
            (TEMPORARIES..TEMPORARIES + code.registers)
                .map(|index| Slot::new(Shape::Uniform(0), start.wrapping_add(index * pitch))),
        );
        Self {
            arch: Arch::new(),
            lanes,
            work_items: 0,
            slots,
            temporaries: std::array::from_fn(|index| start.wrapping_add(index * pitch)),
            arrays: start.wrapping_add(register_bytes),
            arena,
        }
    }

    /// Room for the shared and private arrays.
    pub fn arrays(&self) -> *mut u8 {
        self.arrays
    }

    pub fn set_group(&mut self, group: [u64; 3], work_items: usize) {
        self.work_items = work_items;
        for (slot, id) in self.slots.iter_mut().zip(group) {
            slot.set(Shape::Uniform(id));
        }
    }

    #[inline(always)]
    pub fn slot(&self, register: Register) -> &Slot {
        // SAFETY: each register of the code is below its count of presets and registers.
        unsafe { self.slots.get_unchecked(register.index as usize) }
    }

    #[inline(always)]
    pub fn slot_mut(&mut self, register: Register) -> &mut Slot {
        // SAFETY: as for `slot`.
        unsafe { self.slots.get_unchecked_mut(register.index as usize) }
    }

    #[inline(always)]
    pub fn shape(&self, register: Register) -> Shape {
        self.slot(register).shape()
    }

    /// The base and the step of a register that is uniform or a ramp.
    #[inline(always)]
    pub fn linear(&self, register: Register) -> Option<(u64, u64)> {
        self.slot(register).linear()
    }

    #[inline(always)]
    pub fn set_linear(&mut self, register: Register, base: u64, step: u64) {
        self.slot_mut(register).set_linear(base & register.mask(), step & register.mask());
    }

    #[inline(always)]
    pub fn set_shape(&mut self, register: Register, shape: Shape) {
        let slot = self.slot_mut(register);
        if let Shape::Lanes(_) = shape {
            slot.borrowed_wide = register.wide;
        }
        slot.set(shape);
    }

    /// Gives a register the shape `Lanes`, and returns its storage for the caller to fill.
    #[inline(always)]
    pub fn output<L: Lane>(&mut self, register: Register) -> *mut L {
        let slot = self.slot_mut(register);
        slot.set(Shape::Lanes(slot.storage));
        slot.storage.cast()
    }

    /// The lanes of a result, to be filled.
    #[inline]
    pub fn lanes_mut<L: Lane>(&mut self, register: Register) -> &mut [L] {
        // SAFETY: a result is never a preset, so it has initialised storage for every lane.
        unsafe { std::slice::from_raw_parts_mut(self.output(register), self.lanes) }
    }

    /// One lane of a register.
    #[inline]
    pub fn get(&self, register: Register, lane: usize) -> u64 {
        assert!(lane < self.lanes);
        match self.shape(register) {
            Shape::Uniform(bits) => bits,
            Shape::Ramp { base, step } => {
                base.wrapping_add(step.wrapping_mul(lane as u64)) & register.mask()
            }
            Shape::Run { start, end } => (start..end).contains(&lane).into(),
            Shape::Bits => {
                // SAFETY: a register of this shape has storage, which has room for the words.
                let word = unsafe { (*self.bits(register))[lane / 64] };
                u64::from_le(word) >> (lane % 64) & 1
            }
            // SAFETY: a register of this shape has every lane, initialised.
            Shape::Lanes(lanes) if register.wide => unsafe { *lanes.cast::<u64>().add(lane) },
            // SAFETY: as above.
            Shape::Lanes(lanes) => unsafe { *lanes.cast::<u32>().add(lane) }.into(),
        }
    }

    /// Writes some lanes of `from` to the same lanes of `to`, which is not where they are now.
    #[inline(never)]
    pub fn spell_out<L: Lane>(&self, from: Register, lanes: Range<usize>, to: *mut u8) {
        assert!(lanes.end <= self.lanes.next_multiple_of(CHUNK));
        let (first, shape) = (lanes.start, self.shape(from));
        if let Shape::Bits = shape {
            // SAFETY: all storage has room for the words, and for whole chunks.
            return unsafe { spell_out_bits(self.arch, *self.bits(from), lanes, to.cast::<L>()) };
        }
        // SAFETY: all storage has room for whole chunks, and no reference to it is alive.
        let to = unsafe { std::slice::from_raw_parts_mut(to.cast::<L>().add(first), lanes.len()) };
        vectorised(
            self.arch,
            #[inline(always)]
            move || match shape {
                Shape::Uniform(bits) => to.fill(L::wrap(bits)),
                Shape::Ramp { base, step } => {
                    let mut bits = L::wrap(base.wrapping_add(step.wrapping_mul(first as u64)));
                    for to in to {
                        *to = bits;
                        bits = L::wrap(bits.into().wrapping_add(step));
                    }
                }
                Shape::Run { start, end } => {
                    let [start, end] =
                        [start, end].map(|it| it.saturating_sub(first).min(to.len()));
                    to.fill(L::wrap(0));
                    to[start..end.max(start)].fill(L::wrap(1));
                }
                Shape::Bits => unreachable!("bits have been spelt out"),
                // SAFETY: the two places are different, and each has room for whole chunks.
                Shape::Lanes(from) => unsafe {
                    let from = from.cast::<L>().add(first);
                    to.as_mut_ptr().copy_from_nonoverlapping(from, to.len());
                },
            },
        );
    }

    /// The storage of an operand, in which these lanes are valid: its own, or else a temporary.
    #[inline(always)]
    pub fn input<L: Lane>(
        &self,
        from: Register,
        lanes: Range<usize>,
        temporary: usize,
    ) -> *const L {
        match self.shape(from) {
            Shape::Lanes(lanes) if from.wide == (size_of::<L>() == 8) => return lanes.cast(),
            Shape::Lanes(_) => self.convert::<L>(from, lanes, temporary),
            _ => self.spell_out::<L>(from, lanes, self.temporaries[temporary]),
        }
        self.temporaries[temporary].cast()
    }

    /// Changes the width of lanes, as the amount of a 64-bit shift needs.
    #[inline(never)]
    fn convert<L: Lane>(&self, from: Register, lanes: Range<usize>, temporary: usize) {
        for lane in lanes.start..lanes.end.min(self.lanes) {
            let to = self.temporaries[temporary].cast::<L>();
            // SAFETY: a temporary has room for every lane.
            unsafe { to.add(lane).write(L::wrap(self.get(from, lane))) };
        }
    }

    /// An operand of a vector loop over the chunks of the active lanes.
    #[inline(always)]
    pub fn operand<L: Lane>(&self, from: Register, active: &Mask, temporary: usize) -> Operand {
        match self.shape(from) {
            Shape::Uniform(bits) => Operand::uniform(bits),
            _ => Operand::lanes(self.input::<L>(from, active.hull(), temporary)),
        }
    }
}
