//! Machine code for the operations that a processor has. Each gives what [`crate::ir::eval`] does.

use super::assembler::*;
use super::emit::{COMPARE, Emitter, IS_UNORDERED, scalar};
use super::instruction::Test;
use crate::ScalarType::{self, F32, F64, U64};
use crate::ir::{Binary, Compare, Op, Unary, Value};

const SQRT: u8 = 0x51;
const ADD: u8 = 0x58;
const MUL: u8 = 0x59;
const SUB: u8 = 0x5c;
const MIN: u8 = 0x5d;
const DIV: u8 = 0x5e;
const MAX: u8 = 0x5f;
/// From one float type to the other.
const CONVERT: u8 = 0x5a;
const XORPS: Vex = Vex(Prefix::None, Map::X0f, false, 0x57);

/// VCVTSI2SS or VCVTSI2SD, from 64 bits.
const fn from_integer(wide: bool) -> Vex {
    Vex(scalar(wide, 0).0, Map::X0f, true, 0x2a)
}

/// VCVTTSS2SI or VCVTTSD2SI, to 64 bits.
const fn to_integer(wide: bool) -> Vex {
    Vex(scalar(wide, 0).0, Map::X0f, true, 0x2c)
}

impl Emitter<'_> {
    pub fn compute(&mut self, to: Value, op: Op) -> Option<()> {
        if let Op::Cast(from) = op {
            return self.cast(to, from);
        }
        if !self.function.is_float(to) {
            return match op {
                Op::Unary(op, a) => self.integer_unary(to, op, a),
                Op::Binary(op, a, b) => self.integer_binary(to, op, a, b),
                _ => None,
            };
        }
        let result = self.register(to).unwrap_or(XMM0);
        match op {
            Op::Unary(op, a) => self.float_unary(result, op, a)?,
            Op::Binary(op, a, b) => self.float_binary(result, op, a, b)?,
            Op::MulAdd(a, b, c) => {
                // VFMADD231 adds to its result, which so cannot have a factor's register.
                let is_factor = [a, b].iter().any(|&it| self.register(it) == Some(result));
                let (sum, a) = (if is_factor { XMM0 } else { result }, self.float(a, XMM1));
                self.load_float(sum, c);
                let op = Vex(Prefix::X66, Map::X0f38, self.is_wide(to), 0xb9);
                self.code.vex(op, sum, a, self.operand(b));
                self.put_float(to, sum);
                return Some(());
            }
            _ => return None,
        }
        self.put_float(to, result);
        Some(())
    }

    fn float_unary(&mut self, result: Register, op: Unary, a: Value) -> Option<()> {
        let (wide, a) = (self.is_wide(a), self.float(a, XMM0));
        match op {
            Unary::Sqrt => self.code.vex(scalar(wide, SQRT), result, a, a),
            Unary::Rsqrt => {
                self.code.vex(scalar(wide, SQRT), XMM0, a, a);
                self.constant(XMM1, wide, 1.0);
                self.code.vex(scalar(wide, DIV), result, XMM1, XMM0);
            }
            Unary::Neg | Unary::Abs => {
                const ANDNPS: Vex = Vex(Prefix::None, Map::X0f, false, 0x55);
                self.constant(XMM1, wide, -0.0);
                self.code.vex(if op == Unary::Neg { XORPS } else { ANDNPS }, result, XMM1, a);
            }
            _ => {
                const QUIETLY: u8 = 8;
                let modes = [Unary::RoundTiesEven, Unary::Floor, Unary::Ceil, Unary::Trunc];
                let mode = modes.iter().position(|&mode| mode == op)? as u8;
                let round = Vex(Prefix::X66, Map::X0f3a, false, if wide { 0x0b } else { 0x0a });
                self.code.vex(round, result, a, a);
                self.code.bytes(&[QUIETLY | mode]);
            }
        }
        Some(())
    }

    /// Puts a float in a vector register, by way of `RAX`.
    fn constant(&mut self, to: Register, wide: bool, value: f64) {
        const MOV_RAX: [u8; 2] = [0x48, 0xb8];
        let bits = if wide { value.to_bits() } else { (value as f32).to_bits().into() };
        self.code.bytes(&MOV_RAX);
        self.code.bytes(&bits.to_le_bytes());
        self.code.vex(Vex(Prefix::X66, Map::X0f, true, 0x6e), to, XMM0, RAX);
    }

    fn float_binary(&mut self, result: Register, op: Binary, a: Value, b: Value) -> Option<()> {
        let wide = self.is_wide(a);
        let opcode = match op {
            Binary::Add => ADD,
            Binary::Sub => SUB,
            Binary::Mul => MUL,
            Binary::Div => DIV,
            Binary::Min => MIN,
            Binary::Max => MAX,
            _ => return None,
        };
        if opcode != MIN && opcode != MAX {
            let a = self.float(a, XMM0);
            self.code.vex(scalar(wide, opcode), result, a, self.operand(b));
            return Some(());
        }
        // They give their second operand if either is a NaN. Where that is `a`, `b` is wanted.
        let (a_is_nan, done) = (self.code.label(), self.code.label());
        let first = self.float(a, XMM0);
        self.code.vex(scalar(wide, COMPARE), XMM1, first, first);
        self.code.bytes(&[IS_UNORDERED]);
        self.code.vex(Vex(Prefix::X66, Map::X0f, false, 0x7e), XMM1, XMM0, RAX);
        self.code.arithmetic_immediate(false, Arithmetic::Compare, RAX, 0);
        let second = self.float(b, XMM1);
        self.code.jump_if(Condition::NOT_EQUAL, a_is_nan);
        self.code.vex(scalar(wide, opcode), result, second, first);
        self.code.begin_aside();
        self.code.place(a_is_nan);
        self.load_float(result, b);
        self.code.jump(done);
        self.code.end_aside();
        self.code.place(done);
        Some(())
    }

    fn integer_unary(&mut self, to: Value, op: Unary, a: Value) -> Option<()> {
        let (result, wide) = (self.register(to).unwrap_or(RAX), self.is_wide(to));
        match op {
            Unary::Not => {
                self.load_integer(result, a);
                let ones = self.function.type_of(to).mask() as i32;
                self.code.arithmetic_immediate(wide, Arithmetic::Xor, result, ones);
            }
            Unary::CountOnes | Unary::LeadingZeros if !wide => {
                let opcode = if op == Unary::CountOnes { 0xb8 } else { 0xbd };
                self.code.bytes(&[0xf3]);
                self.code.plain(false, &[0x0f, opcode], result, self.operand(a));
            }
            _ => return None,
        }
        self.put_integer(to, result);
        Some(())
    }

    fn integer_binary(&mut self, to: Value, op: Binary, a: Value, b: Value) -> Option<()> {
        match op {
            Binary::Add => self.add(to, a, b),
            Binary::Sub => self.in_place(to, Some(Arithmetic::Sub), a, b),
            Binary::And => self.in_place(to, Some(Arithmetic::And), a, b),
            Binary::Or => self.in_place(to, Some(Arithmetic::Or), a, b),
            Binary::Xor => self.in_place(to, Some(Arithmetic::Xor), a, b),
            Binary::Mul => self.in_place(to, None, a, b),
            Binary::Div | Binary::Rem => self.divide(to, op, a, b),
            Binary::Min | Binary::Max => {
                let is_less = self.test(Test(Compare::Lt, a, b));
                self.select(to, is_less.is(op == Binary::Min), [a, b]);
            }
            Binary::Shl | Binary::Shr => self.shift(to, op, a, b),
            _ => return None,
        }
        Some(())
    }

    fn add(&mut self, to: Value, a: Value, b: Value) {
        let [result, base, index] = [to, a, b].map(|it| self.register(it));
        let (index, offset) = (index.map(|index| (index, 1)), self.function.immediate(b));
        match (result, base) {
            (Some(result), Some(base)) if index.is_some() || offset.is_some() => {
                let sum = Operand::Memory { base, index, offset: offset.unwrap_or(0) };
                self.code.lea(self.is_wide(to), result, sum);
            }
            _ => self.in_place(to, Some(Arithmetic::Add), a, b),
        }
    }

    /// An operation that overwrites its first operand. `None` is a multiply.
    fn in_place(&mut self, to: Value, op: Option<Arithmetic>, a: Value, b: Value) {
        let (wide, commutes) = (self.is_wide(to), op != Some(Arithmetic::Sub));
        let (a, b) = if commutes && self.operand(to) == self.operand(b) { (b, a) } else { (a, b) };
        let result = self.register(to).filter(|&it| self.register(b) != Some(it)).unwrap_or(RAX);
        self.load_integer(result, a);
        match (op, self.function.immediate(b)) {
            (Some(op), Some(b)) => self.code.arithmetic_immediate(wide, op, result, b),
            (Some(op), None) => self.code.arithmetic(wide, op, result, self.operand(b)),
            (None, _) => self.code.plain(wide, &[0x0f, 0xaf], result, self.operand(b)),
        }
        self.put_integer(to, result);
    }

    /// SHLX, SARX or SHRX, which take the amount modulo the width.
    fn shift(&mut self, to: Value, op: Binary, a: Value, amount: Value) {
        let prefix = match (op, self.function.type_of(a).is_signed()) {
            (Binary::Shl, _) => Prefix::X66,
            (_, true) => Prefix::Xf3,
            (_, false) => Prefix::Xf2,
        };
        let (result, amount) = (self.register(to).unwrap_or(RAX), self.integer(amount, RDX));
        let op = Vex(prefix, Map::X0f38, self.is_wide(to), 0xf7);
        self.code.vex(op, result, amount, self.operand(a));
        self.put_integer(to, result);
    }

    /// DIV and IDIV trap on a divisor of 0, and IDIV may on one of -1. Those go round them.
    fn divide(&mut self, to: Value, op: Binary, a: Value, b: Value) {
        let (wide, signed) = (self.is_wide(to), self.function.type_of(to).is_signed());
        let (divisor, done) = (self.operand(b), self.code.label());
        self.load_integer(RAX, a);
        for &special in if signed { &[0, -1][..] } else { &[0] } {
            let is_special = self.code.label();
            self.code.arithmetic_immediate(wide, Arithmetic::Compare, divisor, special);
            self.code.jump_if(Condition::EQUAL, is_special);
            // The quotient is `a * special`, and the remainder is `a` by 0, and 0 by -1.
            self.code.begin_aside();
            self.code.place(is_special);
            self.code.mov(wide, RDX, RAX);
            self.code.arithmetic_immediate(wide, Arithmetic::And, RDX, !special);
            self.code.plain(wide, &[0x0f, 0xaf], RAX, divisor);
            self.code.jump(done);
            self.code.end_aside();
        }
        match signed {
            // CDQ or CQO.
            true => self.code.bytes(&[0x40 | u8::from(wide) << 3, 0x99]),
            false => self.code.mov_immediate(false, RDX, 0),
        }
        self.code.plain(wide, &[0xf7], Register(if signed { 7 } else { 6 }), divisor);
        self.code.place(done);
        self.put_integer(to, if op == Binary::Div { RAX } else { RDX });
    }

    fn cast(&mut self, to: Value, from: Value) -> Option<()> {
        let [to_ty, from_ty] = [to, from].map(|it| self.function.type_of(it));
        match (to_ty, from_ty) {
            (F32, F64) | (F64, F32) => {
                let (result, a) = (self.register(to).unwrap_or(XMM0), self.float(from, XMM0));
                self.code.vex(scalar(from_ty == F64, CONVERT), result, a, a);
                self.put_float(to, result);
            }
            (F32 | F64, _) if !from_ty.is_float() => self.cast_to_float(to, from),
            (_, F32 | F64) if !to_ty.is_float() => self.cast_from_float(to, from),
            _ if to_ty.is_float() || from_ty.is_float() => return None,
            _ => self.cast_integer(to, to_ty, from, from_ty),
        }
        Some(())
    }

    fn cast_integer(&mut self, to: Value, to_ty: ScalarType, from: Value, from_ty: ScalarType) {
        let result = self.register(to).unwrap_or(RAX);
        let (to_bytes, from_bytes) = (to_ty.size_bytes(), from_ty.size_bytes());
        let signed = from_ty.is_signed() && from_bytes < to_bytes;
        self.code.extend(from_bytes.min(to_bytes), signed, result, self.operand(from));
        if signed && to_bytes < 8 {
            self.code.extend(to_bytes, false, result, result);
        }
        self.put_integer(to, result);
    }

    fn cast_to_float(&mut self, to: Value, from: Value) {
        let (wide, ty) = (self.is_wide(to), self.function.type_of(from));
        let result = self.register(to).unwrap_or(XMM0);
        self.code.extend(ty.size_bytes(), ty.is_signed(), RAX, self.operand(from));
        self.code.vex(XORPS, XMM1, XMM1, XMM1);
        self.code.vex(from_integer(wide), result, XMM1, RAX);
        if ty == U64 {
            // From 2^63, half of it is converted, with its last bit kept for the rounding.
            let (is_large, done) = (self.code.label(), self.code.label());
            self.code.arithmetic_immediate(true, Arithmetic::Compare, RAX, 0);
            self.code.jump_if(Condition::NEGATIVE, is_large);
            self.code.begin_aside();
            self.code.place(is_large);
            self.code.mov_immediate(false, RDX, 1);
            self.code.arithmetic(true, Arithmetic::And, RDX, RAX);
            // SHR by 1.
            self.code.plain(true, &[0xd1], Register(5), RAX);
            self.code.arithmetic(true, Arithmetic::Or, RAX, RDX);
            self.code.vex(from_integer(wide), result, XMM1, RAX);
            self.code.vex(scalar(wide, ADD), result, result, result);
            self.code.jump(done);
            self.code.end_aside();
            self.code.place(done);
        }
        self.put_float(to, result);
    }

    fn cast_from_float(&mut self, to: Value, from: Value) {
        let (wide, a) = (self.is_wide(from), self.float(from, XMM0));
        self.code.vex(to_integer(wide), RDX, XMM0, a);
        if self.function.type_of(to) == U64 {
            // From 2^63, it is converted as the negative number that has the same bits.
            let (is_large, done) = (self.code.label(), self.code.label());
            self.code.arithmetic_immediate(true, Arithmetic::Compare, RDX, 0);
            self.code.jump_if(Condition::NEGATIVE, is_large);
            self.code.begin_aside();
            self.code.place(is_large);
            self.constant(XMM1, wide, 2f64.powi(64));
            self.code.vex(scalar(wide, SUB), XMM1, a, XMM1);
            self.code.vex(to_integer(wide), RDX, XMM0, XMM1);
            self.code.jump(done);
            self.code.end_aside();
            self.code.place(done);
        }
        self.put_integer(to, RDX);
    }
}
