//! The encodings of x86-64 instructions, as in volume 2 of Intel's manual.

use super::instruction::Label;

/// The number of a general register or of a vector register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Register(pub u8);

/// Scratch, as are `RDX`, `XMM0` and `XMM1`.
pub const RAX: Register = Register(0);
pub const RDX: Register = Register(2);
pub const XMM0: Register = Register(0);
pub const XMM1: Register = Register(1);
/// RBX, which points at the frame.
pub const FRAME: Register = Register(3);
/// RDI.
pub const FIRST_ARGUMENT: Register = Register(7);
pub const CALLEE_SAVED: [Register; 6] = registers([3, 5, 12, 13, 14, 15]);
/// Those that values may have.
pub const INTEGER_REGISTERS: [Register; 12] = registers([1, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]);
pub const FLOAT_REGISTERS: [Register; 14] =
    registers([2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]);

const fn registers<const N: usize>(numbers: [u8; N]) -> [Register; N] {
    let (mut registers, mut at) = ([Register(0); N], 0);
    while at < N {
        registers[at] = Register(numbers[at]);
        at += 1;
    }
    registers
}

/// The operand that may be in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    Register(Register),
    /// `base + index * scale + offset`.
    Memory {
        base: Register,
        index: Option<(Register, usize)>,
        offset: i32,
    },
}

impl From<Register> for Operand {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

/// A condition code.
#[derive(Clone, Copy)]
pub struct Condition(pub u8);

impl Condition {
    pub const BELOW: Self = Self(0x2);
    pub const ABOVE_OR_EQUAL: Self = Self(0x3);
    pub const EQUAL: Self = Self(0x4);
    pub const NOT_EQUAL: Self = Self(0x5);
    pub const BELOW_OR_EQUAL: Self = Self(0x6);
    pub const ABOVE: Self = Self(0x7);
    pub const NEGATIVE: Self = Self(0x8);
    pub const LESS: Self = Self(0xc);
    pub const LESS_OR_EQUAL: Self = Self(0xe);

    /// The condition itself, or else its opposite.
    pub fn is(self, outcome: bool) -> Self {
        Self(self.0 ^ u8::from(!outcome))
    }
}

/// An operation of the arithmetic group, by its number there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    Add = 0,
    Or = 1,
    And = 4,
    Sub = 5,
    Xor = 6,
    Compare = 7,
}

/// The prefix that a VEX instruction implies.
#[derive(Clone, Copy)]
pub enum Prefix {
    None,
    X66,
    Xf3,
    Xf2,
}

/// The escape that a VEX instruction implies.
#[derive(Clone, Copy)]
pub enum Map {
    X0f = 1,
    X0f38,
    X0f3a,
}

/// A VEX instruction's prefix, escape, W bit and opcode.
#[derive(Clone, Copy)]
pub struct Vex(pub Prefix, pub Map, pub bool, pub u8);

/// A place in a section.
#[derive(Clone, Copy, Default)]
struct Position {
    section: usize,
    offset: usize,
}

/// Writes to sections that are joined at the end, so that code which seldom runs is out of the way.
pub struct Assembler {
    sections: Vec<Vec<u8>>,
    current: usize,
    suspended: Vec<usize>,
    labels: Vec<Position>,
    /// The end of each jump.
    jumps: Vec<(Position, Label)>,
}

impl Assembler {
    pub fn new(labels: usize) -> Self {
        let labels = vec![Position::default(); labels];
        Self {
            sections: vec![Vec::new()],
            current: 0,
            suspended: Vec::new(),
            labels,
            jumps: Vec::new(),
        }
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.sections[self.current].extend(bytes);
    }

    fn here(&self) -> Position {
        Position { section: self.current, offset: self.sections[self.current].len() }
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(Position::default());
        Label(self.labels.len() - 1)
    }

    pub fn place(&mut self, label: Label) {
        self.labels[label.0] = self.here();
    }

    pub fn begin_aside(&mut self) {
        self.suspended.push(std::mem::replace(&mut self.current, self.sections.len()));
        self.sections.push(Vec::new());
    }

    pub fn end_aside(&mut self) {
        self.current = self.suspended.pop().expect("asides nest");
    }

    pub fn finish(self) -> Vec<u8> {
        let (mut code, mut starts) = (Vec::new(), Vec::new());
        for section in &self.sections {
            starts.push(code.len());
            code.extend(section);
        }
        let address = |position: Position| starts[position.section] + position.offset;
        for &(end, label) in &self.jumps {
            let (end, target) = (address(end), address(self.labels[label.0]));
            code[end - 4..end].copy_from_slice(&(target as i32 - end as i32).to_le_bytes());
        }
        code
    }

    /// The R, X and B bits, which extend the numbers of the registers.
    fn extensions(register: Register, operand: Operand) -> u8 {
        let (index, base) = match operand {
            Operand::Register(base) => (0, base.0),
            Operand::Memory { base, index, .. } => (index.map_or(0, |(index, _)| index.0), base.0),
        };
        (register.0 >> 3) << 2 | (index >> 3) << 1 | base >> 3
    }

    /// The ModR/M byte, and what follows it.
    fn operands(&mut self, register: Register, operand: Operand) {
        const HAS_SIB: u8 = 4;
        const NO_INDEX: (Register, usize) = (Register(4), 1);
        let fields = |high: u8, middle: u8, low: u8| high << 6 | (middle & 7) << 3 | low & 7;
        match operand {
            Operand::Register(other) => self.bytes(&[fields(3, register.0, other.0)]),
            Operand::Memory { base, index, offset } => {
                let (mode, offset_bytes) =
                    if i8::try_from(offset).is_ok() { (1, 1) } else { (2, 4) };
                if index.is_some() || base.0 & 7 == HAS_SIB {
                    let (index, scale) = index.unwrap_or(NO_INDEX);
                    let sib = fields(scale.ilog2() as u8, index.0, base.0);
                    self.bytes(&[fields(mode, register.0, HAS_SIB), sib]);
                } else {
                    self.bytes(&[fields(mode, register.0, base.0)]);
                }
                self.bytes(&offset.to_le_bytes()[..offset_bytes]);
            }
        }
    }

    /// An instruction on general registers, 64 bits wide or else 32. It always has a REX prefix,
    /// which makes every register's low byte reachable.
    pub fn plain(
        &mut self,
        wide: bool,
        opcode: &[u8],
        register: Register,
        operand: impl Into<Operand>,
    ) {
        let operand = operand.into();
        self.bytes(&[0x40 | u8::from(wide) << 3 | Self::extensions(register, operand)]);
        self.bytes(opcode);
        self.operands(register, operand);
    }

    /// An instruction with a second source. Where it has none, that is register 0.
    pub fn vex(
        &mut self,
        op: Vex,
        register: Register,
        source: Register,
        operand: impl Into<Operand>,
    ) {
        let (Vex(prefix, map, wide, opcode), operand) = (op, operand.into());
        let second = !Self::extensions(register, operand) << 5 | map as u8;
        let third = u8::from(wide) << 7 | (!source.0 & 15) << 3 | prefix as u8;
        self.bytes(&[0xc4, second, third, opcode]);
        self.operands(register, operand);
    }

    pub fn mov(&mut self, wide: bool, to: Register, from: impl Into<Operand>) {
        self.plain(wide, &[0x8b], to, from);
    }

    /// It leaves the flags as they are.
    pub fn mov_immediate(&mut self, wide: bool, to: impl Into<Operand>, immediate: i32) {
        self.plain(wide, &[0xc7], Register(0), to);
        self.bytes(&immediate.to_le_bytes());
    }

    /// Loads some bytes, and extends them to 64 bits.
    pub fn extend(&mut self, bytes: usize, signed: bool, to: Register, from: impl Into<Operand>) {
        match (bytes, signed) {
            (1, false) => self.plain(false, &[0x0f, 0xb6], to, from),
            (2, false) => self.plain(false, &[0x0f, 0xb7], to, from),
            (1, true) => self.plain(true, &[0x0f, 0xbe], to, from),
            (2, true) => self.plain(true, &[0x0f, 0xbf], to, from),
            (4, true) => self.plain(true, &[0x63], to, from),
            _ => self.mov(bytes == 8, to, from),
        }
    }

    pub fn store(&mut self, bytes: usize, to: Operand, from: Register) {
        if bytes == 2 {
            self.bytes(&[0x66]);
        }
        self.plain(bytes == 8, &[if bytes == 1 { 0x88 } else { 0x89 }], from, to);
    }

    pub fn lea(&mut self, wide: bool, to: Register, address: Operand) {
        self.plain(wide, &[0x8d], to, address);
    }

    pub fn arithmetic(
        &mut self,
        wide: bool,
        op: Arithmetic,
        to: Register,
        from: impl Into<Operand>,
    ) {
        self.plain(wide, &[(op as u8) << 3 | 3], to, from);
    }

    pub fn arithmetic_immediate(
        &mut self,
        wide: bool,
        op: Arithmetic,
        to: impl Into<Operand>,
        immediate: i32,
    ) {
        self.plain(wide, &[0x81], Register(op as u8), to);
        self.bytes(&immediate.to_le_bytes());
    }

    pub fn cmov(
        &mut self,
        wide: bool,
        condition: Condition,
        to: Register,
        from: impl Into<Operand>,
    ) {
        self.plain(wide, &[0x0f, 0x40 | condition.0], to, from);
    }

    /// Sets a register to 1 or 0.
    pub fn set(&mut self, condition: Condition, to: Register) {
        self.plain(false, &[0x0f, 0x90 | condition.0], Register(0), to);
        self.extend(1, false, to, to);
    }

    pub fn push(&mut self, register: Register) {
        self.bytes(&[0x40 | register.0 >> 3, 0x50 | register.0 & 7]);
    }

    pub fn pop(&mut self, register: Register) {
        self.bytes(&[0x40 | register.0 >> 3, 0x58 | register.0 & 7]);
    }

    pub fn ret(&mut self) {
        self.bytes(&[0xc3]);
    }

    pub fn jump(&mut self, to: Label) {
        self.bytes(&[0xe9, 0, 0, 0, 0]);
        self.jumps.push((self.here(), to));
    }

    pub fn jump_if(&mut self, condition: Condition, to: Label) {
        self.bytes(&[0x0f, 0x80 | condition.0, 0, 0, 0, 0]);
        self.jumps.push((self.here(), to));
    }
}
