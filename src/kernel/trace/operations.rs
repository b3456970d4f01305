//! Records each operation of the language as the IR's own, or as a few of them.

use super::{Id, Tracer};
use crate::ScalarType::{self, Bool, F64, U32, U64};
use crate::ir::{Binary, Compare, Op, Spread, Unary};

impl Tracer {
    pub fn float_literal(&mut self, ty: ScalarType, value: f64) -> Id {
        let wide = self.literal(F64, value.to_bits());
        self.cast(wide, ty)
    }

    /// A constant of the same type as `like`.
    pub fn literal_like(&mut self, like: Id, bits: u64) -> Id {
        let ty = self.type_of(like);
        self.literal(ty, bits)
    }

    /// An operation whose second operand is a constant integer.
    pub fn binary_with(&mut self, op: Binary, a: Id, bits: u64) -> Id {
        let b = self.literal_like(a, bits);
        self.binary(op, a, b)
    }

    pub fn compare_with(&mut self, op: Compare, a: Id, bits: u64) -> Id {
        let b = self.literal_like(a, bits);
        self.compare(op, a, b)
    }

    pub fn bitcast(&mut self, a: Id, to: ScalarType) -> Id {
        let a = self.value(a);
        self.pure(to, Op::Bitcast(a))
    }

    pub fn assume(&mut self, spread: Spread, a: Id) -> Id {
        let (ty, a) = (self.type_of(a), self.value(a));
        self.pure(ty, Op::Assume(spread, a))
    }

    /// A copy of `a`, which is promised to be less than `limit`.
    pub fn below(&mut self, a: Id, limit: Id) -> Id {
        let (ty, op) = (self.type_of(a), Op::Below(self.value(a), self.value(limit)));
        self.pure(ty, op)
    }

    pub fn select(&mut self, condition: Id, a: Id, b: Id) -> Id {
        if let Some(bits) = self.constant(condition) {
            return if bits != 0 { a } else { b };
        }
        let op = Op::Select(self.value(condition), self.value(a), self.value(b));
        let ty = self.type_of(a);
        if a == b { a } else { self.pure(ty, op) }
    }

    pub fn unary(&mut self, op: Unary, a: Id) -> Id {
        let (ty, value) = (self.type_of(a), self.value(a));
        match op {
            Unary::Neg if !ty.is_float() => {
                let zero = self.literal(ty, 0);
                self.binary(Binary::Sub, zero, a)
            }
            Unary::Abs if !ty.is_float() => {
                let is_negative = self.compare_with(Compare::Lt, a, 0);
                let negated = self.unary(Unary::Neg, a);
                self.select(is_negative, negated, a)
            }
            _ => self.pure(ty, Op::Unary(op, value)),
        }
    }

    pub fn binary(&mut self, op: Binary, a: Id, b: Id) -> Id {
        let b = if matches!(op, Binary::Shl | Binary::Shr) { self.cast(b, U32) } else { b };
        let (ty, op) = (self.type_of(a), Op::Binary(op, self.value(a), self.value(b)));
        self.pure(ty, op)
    }

    pub fn compare(&mut self, op: Compare, a: Id, b: Id) -> Id {
        let [a, b] = [a, b].map(|operand| match self.type_of(operand) {
            Bool => self.cast(operand, U32).value,
            _ => self.value(operand),
        });
        self.pure(Bool, Op::Compare(op, a, b))
    }

    pub fn mul_add(&mut self, a: Id, b: Id, c: Id) -> Id {
        let ty = self.type_of(a);
        if !ty.is_float() {
            let product = self.binary(Binary::Mul, a, b);
            return self.binary(Binary::Add, product, c);
        }
        let op = Op::MulAdd(self.value(a), self.value(b), self.value(c));
        self.pure(ty, op)
    }

    /// Rust's `as`. A number becomes a `bool` by comparing it with zero.
    pub fn cast(&mut self, a: Id, to: ScalarType) -> Id {
        let (from, value) = (self.type_of(a), self.value(a));
        if from == to {
            a
        } else if from == Bool {
            let (one, zero) = (self.float_literal(to, 1.0), self.literal(to, 0));
            self.select(a, one, zero)
        } else if to == Bool {
            self.compare_with(Compare::Ne, a, 0)
        } else {
            self.pure(to, Op::Cast(value))
        }
    }

    /// A primitive's bits as `U32` words, low first, padded with zeros.
    pub fn words(&mut self, a: Id) -> Vec<Id> {
        let ty = self.type_of(a);
        let bits = if ty == Bool { a } else { self.bitcast(a, ty.unsigned()) };
        let mut words = vec![self.cast(bits, U32)];
        if ty.bits() == 64 {
            let high = self.binary_with(Binary::Shr, bits, 32);
            words.push(self.cast(high, U32));
        }
        words
    }

    /// The inverse of [`Self::words`].
    pub fn join_words(&mut self, words: &[Id], ty: ScalarType) -> Id {
        if ty == Bool {
            return self.cast(words[0], Bool);
        }
        let mut bits = self.cast(words[0], ty.unsigned());
        if let [_, high] = *words {
            let high = self.cast(high, U64);
            let high = self.binary_with(Binary::Shl, high, 32);
            bits = self.binary(Binary::Or, bits, high);
        }
        self.bitcast(bits, ty)
    }

    /// The item at a `U32` index, which is in range, of some constants of type `ty`. `None` if there
    /// is no room for another table.
    pub fn look_up(&mut self, ty: ScalarType, constants: &[u64], index: Id) -> Option<Id> {
        const MAX_WORDS: usize = 16 << 10;
        let (index, mut words) = (self.value(index), Vec::new());
        for shift in (0..ty.bits()).step_by(32) {
            let table = Vec::from_iter(constants.iter().map(|bits| (bits >> shift) as u32));
            let tables = &mut self.kernel.tables;
            let number = tables.iter().position(|known| *known == table).unwrap_or(tables.len());
            if number == tables.len() {
                (tables.iter().map(Vec::len).sum::<usize>() + table.len() <= MAX_WORDS)
                    .then_some(())?;
                tables.push(table);
            }
            words.push(self.pure(U32, Op::Lookup(number as u32, index)));
        }
        Some(self.join_words(&words, ty))
    }
}
