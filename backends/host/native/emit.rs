//! Machine code for moves, tests, accesses and jumps.
//!
//! A general register holds its value zero-extended. An instruction's result may have the register
//! of an operand, so it is written last.

use super::allocate::Home;
use super::assembler::*;
use super::instruction::{Element, Function, Instruction, Label, Test};
use crate::ir::{Compare, Value};

/// `None` if an operation has no instruction. The code is an `extern "sysv64" fn(*mut u64) -> Exit`.
pub fn emit(function: &Function, homes: &[Home]) -> Option<Vec<u8>> {
    let mut code = Assembler::new(function.labels);
    let exit = code.label();
    CALLEE_SAVED.into_iter().for_each(|register| code.push(register));
    code.mov(true, FRAME, FIRST_ARGUMENT);

    let mut emitter = Emitter { function, homes, code, exit };
    function.instructions.iter().try_for_each(|&instruction| emitter.instruction(instruction))?;

    let mut code = emitter.code;
    code.mov_immediate(true, RAX, -1);
    code.place(exit);
    CALLEE_SAVED.into_iter().rev().for_each(|register| code.pop(register));
    code.ret();
    Some(code.finish())
}

pub struct Emitter<'a> {
    pub function: &'a Function,
    homes: &'a [Home],
    pub code: Assembler,
    exit: Label,
}

/// VMOVD and VMOVQ, to a vector register and from one.
const fn movq(wide: bool, to_vector: bool) -> Vex {
    Vex(Prefix::X66, Map::X0f, wide, if to_vector { 0x6e } else { 0x7e })
}

const MOVAPS: Vex = Vex(Prefix::None, Map::X0f, false, 0x28);

/// An instruction on one `f64`, or else on one `f32`.
pub const fn scalar(wide: bool, opcode: u8) -> Vex {
    Vex(if wide { Prefix::Xf2 } else { Prefix::Xf3 }, Map::X0f, false, opcode)
}

/// The opcode of VCMPSS and VCMPSD, and their predicates.
pub const COMPARE: u8 = 0xc2;
const IS_EQUAL: u8 = 0;
pub const IS_UNORDERED: u8 = 3;

fn slot(value: Value) -> Operand {
    Operand::Memory { base: FRAME, index: None, offset: 8 * value.0 as i32 }
}

impl Emitter<'_> {
    pub fn is_wide(&self, value: Value) -> bool {
        self.function.type_of(value).size_bytes() == 8
    }

    pub fn operand(&self, value: Value) -> Operand {
        match self.homes[value.index()] {
            Home::Register(register) => register.into(),
            Home::Slot(owner) => slot(owner),
        }
    }

    pub fn register(&self, value: Value) -> Option<Register> {
        match self.homes[value.index()] {
            Home::Register(register) => Some(register),
            Home::Slot(_) => None,
        }
    }

    /// Puts the bits of a value of any type in a general register, and leaves the flags.
    pub fn load_integer(&mut self, to: Register, from: Value) {
        let wide = self.is_wide(from);
        match (self.function.immediate(from), self.register(from)) {
            (Some(immediate), _) => self.code.mov_immediate(wide, to, immediate),
            (_, Some(vector)) if self.function.is_float(from) => {
                self.code.vex(movq(wide, false), vector, XMM0, to);
            }
            (_, Some(register)) if register == to => {}
            _ => self.code.mov(wide, to, self.operand(from)),
        }
    }

    pub fn load_float(&mut self, to: Register, from: Value) {
        match self.register(from) {
            Some(register) if register == to => {}
            Some(register) => self.code.vex(MOVAPS, to, XMM0, register),
            None => self.code.vex(movq(self.is_wide(from), true), to, XMM0, self.operand(from)),
        }
    }

    /// The general register that has a value's bits: its own, or else the scratch.
    pub fn integer(&mut self, value: Value, scratch: Register) -> Register {
        let own = self.register(value).filter(|_| !self.function.is_float(value));
        self.load_integer(own.unwrap_or(scratch), value);
        own.unwrap_or(scratch)
    }

    /// The vector register that has a float: its own, or else the scratch.
    pub fn float(&mut self, value: Value, scratch: Register) -> Register {
        let register = self.register(value).unwrap_or(scratch);
        self.load_float(register, value);
        register
    }

    /// Gives a value of any type the bits of a general register.
    pub fn put_integer(&mut self, to: Value, from: Register) {
        let wide = self.is_wide(to);
        match self.register(to) {
            Some(vector) if self.function.is_float(to) => {
                self.code.vex(movq(wide, true), vector, XMM0, from);
            }
            Some(register) if register == from => {}
            Some(register) => self.code.mov(wide, register, from),
            None => self.code.store(if wide { 8 } else { 4 }, self.operand(to), from),
        }
    }

    pub fn put_float(&mut self, to: Value, from: Register) {
        match self.register(to) {
            Some(register) if register == from => {}
            Some(register) => self.code.vex(MOVAPS, register, XMM0, from),
            None => self.code.vex(movq(self.is_wide(to), false), from, XMM0, self.operand(to)),
        }
    }

    fn instruction(&mut self, instruction: Instruction) -> Option<()> {
        match instruction {
            Instruction::Input(value) if self.register(value).is_some() => {
                self.load(value, slot(value))
            }
            Instruction::Input(_) => {}
            Instruction::Move(to, from) => self.copy(to, from),
            Instruction::Compute(to, op) => self.compute(to, op)?,
            Instruction::Set(to, test) => {
                let (condition, register) = (self.test(test), self.register(to).unwrap_or(RAX));
                self.code.set(condition, register);
                self.put_integer(to, register);
            }
            Instruction::Select(to, test, choices) => {
                let condition = self.test(test);
                self.select(to, condition, choices);
            }
            Instruction::Check { index, limit, access } => self.check(index, limit, access),
            Instruction::Load(to, at) => {
                let address = self.address(at, to);
                self.load(to, address);
            }
            Instruction::Store(from, at) => self.store(from, at),
            Instruction::Exchange { result, operand, at, adds } => {
                const LOCK: u8 = 0xf0;
                let opcode: &[u8] = if adds { &[0x0f, 0xc1] } else { &[0x87] };
                let address = self.address(at, operand);
                self.load_integer(RDX, operand);
                self.code.bytes(&[LOCK]);
                self.code.plain(self.is_wide(operand), opcode, RDX, address);
                self.put_integer(result, RDX);
            }
            Instruction::Label(label) => self.code.place(label),
            Instruction::Jump(label) => self.code.jump(label),
            Instruction::Branch(test, outcome, label) => {
                let condition = self.test(test);
                self.code.jump_if(condition.is(outcome), label);
            }
            Instruction::BeginAside => self.code.begin_aside(),
            Instruction::EndAside => self.code.end_aside(),
        }
        Some(())
    }

    fn copy(&mut self, to: Value, from: Value) {
        match [to, from].map(|it| self.function.is_float(it)) {
            [a, b] if a == b && self.operand(to) == self.operand(from) => {}
            [true, true] => {
                let register = self.float(from, self.register(to).unwrap_or(XMM0));
                self.put_float(to, register);
            }
            [is_float, _] => {
                let register =
                    self.integer(from, self.register(to).filter(|_| !is_float).unwrap_or(RAX));
                self.put_integer(to, register);
            }
        }
    }

    /// Sets the flags, and gives the condition under which the test holds.
    pub fn test(&mut self, Test(compare, a, b): Test) -> Condition {
        if self.function.is_float(a) {
            return self.test_floats(compare, a, b);
        }
        let wide = self.is_wide(a);
        match self.function.immediate(b) {
            Some(b) => {
                self.code.arithmetic_immediate(wide, Arithmetic::Compare, self.operand(a), b)
            }
            None => {
                let a = self.integer(a, RAX);
                self.code.arithmetic(wide, Arithmetic::Compare, a, self.operand(b));
            }
        }
        match (compare, self.function.type_of(a).is_signed()) {
            (Compare::Eq, _) => Condition::EQUAL,
            (Compare::Ne, _) => Condition::NOT_EQUAL,
            (Compare::Lt, true) => Condition::LESS,
            (Compare::Le, true) => Condition::LESS_OR_EQUAL,
            (Compare::Lt, false) => Condition::BELOW,
            (Compare::Le, false) => Condition::BELOW_OR_EQUAL,
        }
    }

    fn test_floats(&mut self, compare: Compare, a: Value, b: Value) -> Condition {
        let (wide, b, a) = (self.is_wide(a), self.float(b, XMM0), self.operand(a));
        if let Compare::Eq | Compare::Ne = compare {
            self.code.vex(scalar(wide, COMPARE), XMM0, b, a);
            self.code.bytes(&[IS_EQUAL]);
            self.code.vex(movq(false, false), XMM0, XMM0, RAX);
            self.code.arithmetic_immediate(false, Arithmetic::Compare, RAX, 0);
            return Condition::NOT_EQUAL.is(compare == Compare::Eq);
        }
        // VUCOMISS and VUCOMISD call a NaN "below", so `b` goes first.
        let prefix = if wide { Prefix::X66 } else { Prefix::None };
        self.code.vex(Vex(prefix, Map::X0f, false, 0x2e), b, XMM0, a);
        if compare == Compare::Lt { Condition::ABOVE } else { Condition::ABOVE_OR_EQUAL }
    }

    /// Floats too pass through the general registers, which have a conditional move.
    pub fn select(&mut self, to: Value, condition: Condition, [yes, no]: [Value; 2]) {
        let is_float = self.function.is_float(to);
        let register = self.register(to).filter(|_| !is_float).unwrap_or(RAX);
        let (condition, moved, kept) = match self.register(yes) == Some(register) {
            true => (condition.is(false), no, yes),
            false => (condition, yes, no),
        };
        let moved = if is_float { self.integer(moved, RDX).into() } else { self.operand(moved) };
        self.load_integer(register, kept);
        self.code.cmov(self.is_wide(to), condition, register, moved);
        self.put_integer(to, register);
    }

    fn check(&mut self, index: Value, limit: Value, access: usize) {
        let (index, outside) = (self.integer(index, RAX), self.code.label());
        self.code.arithmetic(true, Arithmetic::Compare, index, self.operand(limit));
        self.code.jump_if(Condition::ABOVE_OR_EQUAL, outside);
        self.code.begin_aside();
        self.code.place(outside);
        self.code.mov(true, RDX, index);
        self.code.mov_immediate(true, RAX, access as i32);
        self.code.jump(self.exit);
        self.code.end_aside();
    }

    /// The address of an element of the type of `like`. It may use `RAX`, and leaves `RDX` free.
    fn address(&mut self, at: Element, like: Value) -> Operand {
        let bytes = self.function.type_of(like).size_bytes();
        let index = self.integer(at.index, RAX);
        let base = self.integer(at.base, if index == RAX { RDX } else { RAX });
        let offset = (at.component * bytes) as i32;
        let address = Operand::Memory { base, index: Some((index, bytes)), offset };
        if base != RDX {
            return address;
        }
        self.code.lea(true, RAX, address);
        Operand::Memory { base: RAX, index: None, offset: 0 }
    }

    fn load(&mut self, to: Value, from: Operand) {
        match self.register(to) {
            Some(vector) if self.function.is_float(to) => {
                self.code.vex(movq(self.is_wide(to), true), vector, XMM0, from);
            }
            register => {
                let (register, ty) = (register.unwrap_or(RAX), self.function.type_of(to));
                self.code.extend(ty.size_bytes(), false, register, from);
                self.put_integer(to, register);
            }
        }
    }

    fn store(&mut self, from: Value, at: Element) {
        let address = self.address(at, from);
        match self.register(from) {
            Some(vector) if self.function.is_float(from) => {
                self.code.vex(movq(self.is_wide(from), false), vector, XMM0, address);
            }
            _ => {
                let register = self.integer(from, RDX);
                self.code.store(self.function.type_of(from).size_bytes(), address, register);
            }
        }
    }
}
