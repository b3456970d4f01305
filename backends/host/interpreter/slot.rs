//! What one register holds.

use super::tag;

/// How a register's contents are kept. It describes only the lanes that may still read them.
#[derive(Clone, Copy)]
#[repr(u16)]
pub enum Shape {
    Uniform(u64) = tag(0),
    /// Lane `l` holds `base + l * step`, wrapped to the width of the type.
    Ramp {
        base: u64,
        step: u64,
    } = tag(1),
    /// The lanes `start..end` hold true, and the others false.
    Run {
        start: usize,
        end: usize,
    } = tag(2),
    /// A condition, as a bit for each lane in the register's own storage.
    Bits = tag(3),
    /// The lanes are in memory: the register's own storage, or else a whole number of chunks of a
    /// buffer that nothing writes.
    Lanes(*const u8) = tag(4),
}

#[derive(Clone, Copy)]
#[repr(u16)]
enum Kind {
    Uniform = tag(0),
    Ramp = tag(1),
    Run = tag(2),
    Bits = tag(3),
    Lanes = tag(4),
}

/// The shape is kept as plain fields: the processor stalls on copying a freshly written enum whole.
#[derive(Clone, Copy)]
pub struct Slot {
    kind: Kind,
    /// The numbers of the shape. The second is zero if it is uniform.
    numbers: (u64, u64),
    lanes: *const u8,
    /// Room for a `u64` for each lane. It is null for a preset, which is never written.
    pub storage: *mut u8,
    /// For a variable, how many lanes were active when its scope opened.
    pub readers: u32,
    /// The width of the lanes that it last borrowed from a buffer.
    pub borrowed_wide: bool,
}

impl Slot {
    pub fn new(shape: Shape, storage: *mut u8) -> Self {
        let mut slot = Self {
            kind: Kind::Uniform,
            numbers: (0, 0),
            lanes: storage,
            storage,
            readers: 0,
            borrowed_wide: false,
        };
        slot.set(shape);
        slot
    }

    #[inline(always)]
    pub fn shape(&self) -> Shape {
        match self.kind {
            Kind::Uniform => Shape::Uniform(self.numbers.0),
            Kind::Ramp => Shape::Ramp { base: self.numbers.0, step: self.numbers.1 },
            Kind::Run => {
                Shape::Run { start: self.numbers.0 as usize, end: self.numbers.1 as usize }
            }
            Kind::Bits => Shape::Bits,
            Kind::Lanes => Shape::Lanes(self.lanes),
        }
    }

    #[inline(always)]
    pub fn set(&mut self, shape: Shape) {
        match shape {
            Shape::Uniform(bits) => (self.kind, self.numbers) = (Kind::Uniform, (bits, 0)),
            Shape::Ramp { base, step } => (self.kind, self.numbers) = (Kind::Ramp, (base, step)),
            Shape::Run { start, end } => {
                (self.kind, self.numbers) = (Kind::Run, (start as u64, end as u64));
            }
            Shape::Bits => self.kind = Kind::Bits,
            Shape::Lanes(lanes) => (self.kind, self.lanes) = (Kind::Lanes, lanes),
        }
    }

    /// The base and the step, if it is uniform or a ramp.
    #[inline(always)]
    pub fn linear(&self) -> Option<(u64, u64)> {
        matches!(self.kind, Kind::Uniform | Kind::Ramp).then_some(self.numbers)
    }

    #[inline(always)]
    pub fn set_linear(&mut self, base: u64, step: u64) {
        self.numbers = (base, step);
        self.kind = if step == 0 { Kind::Uniform } else { Kind::Ramp };
    }

    /// Whether its lanes are in its own storage.
    #[inline(always)]
    pub fn owns_lanes(&self) -> bool {
        matches!(self.kind, Kind::Lanes) && self.lanes == self.storage
    }
}
