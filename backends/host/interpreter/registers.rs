//! The register file of a work-group.

use std::cell::Cell;
use std::ops::Range;

use pulp::Arch;

use super::code::Code;
use super::mask::Mask;
use super::slot::{Shape, Slot};
use crate::ScalarType;
use crate::ir::Op;

/// Vector loops take this many lanes at a time, and each register has room for whole chunks.
pub const CHUNK: usize = 16;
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
}

impl Lane for u32 {
    #[inline(always)]
    fn wrap(bits: u64) -> Self {
        bits as u32
    }
}

impl Lane for u64 {
    #[inline(always)]
    fn wrap(bits: u64) -> Self {
        bits
    }
}

/// The chunks of an operand: `step` bytes apart, which is 0 if one chunk serves for all.
#[derive(Clone, Copy)]
pub struct Chunks {
    pub first: *const u8,
    pub step: usize,
}

/// Runs a loop, which must be inlined, with the widest vectors of this processor.
///
/// The bound makes the closure a plain `FnOnce`. Any other kind would be called through a shim that
/// is compiled without those instructions.
#[inline(always)]
pub fn vectorised(arch: Arch, work: impl FnOnce()) {
    arch.dispatch(work);
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; 64]);

thread_local! {
    /// What the thread's last launch used, so that the next one need not allocate.
    static SPARE: Cell<(Vec<Line>, Vec<Slot>)> = const { Cell::new((Vec::new(), Vec::new())) };
}

pub struct Registers {
    pub arch: Arch,
    pub group_size: usize,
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
    pub fn new(code: &Code, scalars: &[u64]) -> Self {
        // The odd line keeps registers from falling into the same sets of the cache.
        let pitch = code.group_size.next_multiple_of(CHUNK) * 8 + size_of::<Line>();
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
            group_size: code.group_size,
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

    pub fn set_group(&mut self, group: [u64; 3]) {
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
        unsafe { std::slice::from_raw_parts_mut(self.output(register), self.group_size) }
    }

    /// One lane of a register.
    #[inline]
    pub fn get(&self, register: Register, lane: usize) -> u64 {
        assert!(lane < self.group_size);
        match self.shape(register) {
            Shape::Uniform(bits) => bits,
            Shape::Ramp { base, step } => {
                base.wrapping_add(step.wrapping_mul(lane as u64)) & register.mask()
            }
            Shape::Run { start, end } => (start..end).contains(&lane).into(),
            // SAFETY: a register of this shape has every lane, initialised.
            Shape::Lanes(lanes) if register.wide => unsafe { *lanes.cast::<u64>().add(lane) },
            // SAFETY: as above.
            Shape::Lanes(lanes) => unsafe { *lanes.cast::<u32>().add(lane) }.into(),
        }
    }

    /// Writes some lanes of `from` to the same lanes of `to`, which is not where they are now.
    #[inline(never)]
    pub fn spell_out<L: Lane>(&self, from: Register, lanes: Range<usize>, to: *mut u8) {
        assert!(lanes.end <= self.group_size.next_multiple_of(CHUNK));
        let (first, shape) = (lanes.start, self.shape(from));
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
        for lane in lanes.start..lanes.end.min(self.group_size) {
            let to = self.temporaries[temporary].cast::<L>();
            // SAFETY: a temporary has room for every lane.
            unsafe { to.add(lane).write(L::wrap(self.get(from, lane))) };
        }
    }

    /// An operand of a vector loop over `lanes`, which are whole chunks.
    #[inline(always)]
    pub fn chunks<L: Lane>(&self, from: Register, lanes: Range<usize>, temporary: usize) -> Chunks {
        if let Shape::Uniform(bits) = self.shape(from) {
            let first = self.temporaries[temporary];
            // SAFETY: a temporary is aligned, and has room for at least one chunk.
            unsafe { first.cast::<[L; CHUNK]>().write([L::wrap(bits); CHUNK]) };
            return Chunks { first, step: 0 };
        }
        let first = self.input::<L>(from, lanes.clone(), temporary).wrapping_add(lanes.start);
        Chunks { first: first.cast(), step: size_of::<[L; CHUNK]>() }
    }

    /// The active lanes in which a condition holds.
    #[inline(always)]
    pub fn filter(&self, condition: Register, active: &Mask) -> Mask {
        match self.shape(condition) {
            Shape::Uniform(0) => Mask::default(),
            Shape::Uniform(_) => active.clone(),
            Shape::Run { start, end } => active.within(start..end),
            _ => {
                let hull = active.hull();
                let flags = self.input::<u32>(condition, hull.clone(), 0).wrapping_add(hull.start);
                // SAFETY: `input` made these lanes valid, and nothing writes them meanwhile.
                active.flagged(unsafe { std::slice::from_raw_parts(flags, hull.len()) })
            }
        }
    }
}
