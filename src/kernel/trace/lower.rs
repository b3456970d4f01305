//! Gives each operation Rust's meaning in terms of the IR's few, so that no backend has to.

use super::{Id, Tracer};
use crate::ScalarType::{self, Bool, F64, U32, U64};
use crate::ir::{Binary, Compare, Op, Spread, Unary};
use crate::kernel::signature::Parameter;
use crate::kernel::value::Leaf;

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

    fn widen(&mut self, a: Id) -> Id {
        let ty = self.type_of(a);
        self.convert(a, ty.widened())
    }

    /// One of the conversions that `Op::Cast` allows.
    fn convert(&mut self, a: Id, to: ScalarType) -> Id {
        let a = self.value(a);
        self.pure(to, Op::Cast(a))
    }

    pub fn bitcast(&mut self, a: Id, to: ScalarType) -> Id {
        let a = self.value(a);
        self.pure(to, Op::Bitcast(a))
    }

    pub fn assume(&mut self, spread: Spread, a: Id) -> Id {
        let (ty, a) = (self.type_of(a), self.value(a));
        self.pure(ty, Op::Assume(spread, a))
    }

    pub fn select(&mut self, condition: Id, a: Id, b: Id) -> Id {
        let op = Op::Select(self.value(condition), self.value(a), self.value(b));
        let ty = self.type_of(a);
        self.pure(ty, op)
    }

    pub fn unary(&mut self, op: Unary, a: Id) -> Id {
        let ty = self.type_of(a);
        let zero = self.literal(ty, 0);
        match op {
            Unary::Neg if !ty.is_float() => self.binary(Binary::Sub, zero, a),
            Unary::Abs if !ty.is_float() => {
                let negative = self.compare(Compare::Lt, a, zero);
                let negated = self.unary(Unary::Neg, a);
                self.select(negative, negated, a)
            }
            _ => {
                let wide = self.widen(a).value;
                let result = self.pure(ty.widened(), Op::Unary(op, wide));
                self.convert(result, ty)
            }
        }
    }

    pub fn binary(&mut self, op: Binary, a: Id, b: Id) -> Id {
        let ty = self.type_of(a);
        let a = self.widen(a);
        let b = match op {
            Binary::Shl | Binary::Shr => {
                let amount = self.cast(b, U32);
                self.binary_with(Binary::And, amount, u64::from(ty.bits() - 1))
            }
            _ => self.widen(b),
        };
        let result = match op {
            Binary::Div | Binary::Rem if !ty.is_float() => self.divide(op, a, b),
            _ => self.pure(ty.widened(), Op::Binary(op, a.value, b.value)),
        };
        self.convert(result, ty)
    }

    /// `x / 0` is 0, `x % 0` is `x`, and `MIN / -1` wraps.
    fn divide(&mut self, op: Binary, a: Id, b: Id) -> Id {
        let ty = self.type_of(a);
        let by_zero = self.compare_with(Compare::Eq, b, 0);
        let mut undefined = by_zero;
        if ty.is_signed() {
            let smallest = self.compare_with(Compare::Eq, a, 1 << (ty.bits() - 1));
            let by_minus_one = self.compare_with(Compare::Eq, b, u64::MAX);
            let overflows = self.binary(Binary::And, smallest, by_minus_one);
            undefined = self.binary(Binary::Or, undefined, overflows);
        }
        let (zero, one) = (self.literal(ty, 0), self.literal(ty, 1));
        let divisor = self.select(undefined, one, b);
        let result = self.pure(ty, Op::Binary(op, a.value, divisor.value));
        self.select(by_zero, if op == Binary::Div { zero } else { a }, result)
    }

    pub fn compare(&mut self, op: Compare, a: Id, b: Id) -> Id {
        let [a, b] = [a, b].map(|operand| match self.type_of(operand) {
            Bool => self.cast(operand, U32).value,
            _ => self.widen(operand).value,
        });
        self.pure(Bool, Op::Compare(op, a, b))
    }

    pub fn mul_add(&mut self, a: Id, b: Id, c: Id) -> Id {
        let ty = self.type_of(a);
        if !ty.is_float() {
            let product = self.binary(Binary::Mul, a, b);
            return self.binary(Binary::Add, product, c);
        }
        let [a, b, c] = [a, b, c].map(|operand| self.widen(operand).value);
        let result = self.pure(ty.widened(), Op::MulAdd(a, b, c));
        self.convert(result, ty)
    }

    /// Rust's `as`. A number becomes a `bool` by comparing it with zero.
    pub fn cast(&mut self, a: Id, to: ScalarType) -> Id {
        let from = self.type_of(a);
        if from == to {
            a
        } else if from == Bool {
            let (one, zero) = (self.float_literal(to, 1.0), self.literal(to, 0));
            self.select(a, one, zero)
        } else if to == Bool {
            self.compare_with(Compare::Ne, a, 0)
        } else if to.is_float() {
            let wide = self.widen(a);
            let wide = self.convert(wide, to.widened());
            self.convert(wide, to)
        } else if from.is_float() {
            let wide = self.widen(a);
            self.saturate(wide, to)
        } else {
            self.convert(a, to)
        }
    }

    /// A float as an integer: clamped to its range, and zero for NaN.
    fn saturate(&mut self, a: Id, to: ScalarType) -> Id {
        let from = self.type_of(a);
        let magnitude_bits = to.bits() - u32::from(to.is_signed());
        let largest = u64::MAX >> (64 - magnitude_bits);
        let limit = 2f64.powi(magnitude_bits as i32);
        let high = self.float_literal(from, limit);
        let low = self.float_literal(from, if to.is_signed() { -limit } else { 0.0 });
        let (above_low, below_high) =
            (self.compare(Compare::Lt, low, a), self.compare(Compare::Lt, a, high));
        let inside = self.binary(Binary::And, above_low, below_high);
        let zero = self.literal(from, 0);
        let safe = self.select(inside, a, zero);
        let wide = self.convert(safe, to.widened());
        let mut result = self.convert(wide, to);
        for (lesser, greater, bits) in [(high, a, largest), (a, low, !largest)] {
            let (outside, end) =
                (self.compare(Compare::Le, lesser, greater), self.literal(to, bits));
            result = self.select(outside, end, result);
        }
        result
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

    /// Declares the next scalar that the launcher binds.
    pub fn parameter(&mut self, leaf: Leaf) -> Id {
        self.signature.add(Parameter::Scalar(leaf));
        self.argument(self.resolve(leaf))
    }

    /// Declares the next scalar argument. A narrow one travels as a `U32`.
    pub fn argument(&mut self, ty: ScalarType) -> Id {
        let passed = if ty.bits() >= 32 { ty } else { U32 };
        self.kernel.scalars.push(passed);
        let argument = self.pure(passed, Op::Argument(self.kernel.scalars.len() as u32 - 1));
        if passed == ty { argument } else { self.join_words(&[argument], ty) }
    }
}
