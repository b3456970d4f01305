//! Computes 64-bit integers as pairs of words, for a device that has none.
//!
//! It leaves what cannot be done so, such as a 64-bit atomic, for the kernel to be refused.

use super::narrow::is_long;
use crate::ScalarType::{self, Bool, F64, I32, U32};
use crate::ir::Binary::*;
use crate::ir::*;

/// The low word and the high word, both `U32`.
type Pair = [Value; 2];

const TWO_TO_THE_32: f64 = (1u64 << 32) as f64;

struct Pairing {
    pairs: Vec<Option<Pair>>,
    variables: Vec<Option<[Variable; 2]>>,
}

pub fn lower(kernel: &mut Kernel) {
    for array in kernel.shared.iter_mut().chain(&mut kernel.private).filter(|it| is_long(it.ty)) {
        (array.ty, array.len) = (U32, 2 * array.len);
    }
    let mut pairing = Pairing {
        pairs: vec![None; kernel.values.len()],
        variables: vec![None; kernel.variables.len()],
    };
    Builder::rewrite(kernel, |builder, statement| pairing.statement(builder, statement));
}

impl Pairing {
    fn pair(&self, value: Value) -> Option<Pair> {
        *self.pairs.get(value.index())?
    }

    fn halves(&mut self, builder: &mut Builder<'_>, variable: Variable) -> [Variable; 2] {
        *self.variables[variable.index()]
            .get_or_insert_with(|| [U32; 2].map(|ty| builder.variable(ty)))
    }

    fn statement(&mut self, builder: &mut Builder<'_>, mut statement: Statement) {
        // No memory of such a device reaches the high word.
        let low = |value| self.pair(value).map_or(value, |[low, _]| low);
        statement.addresses_mut().for_each(|at| at.index = low(at.index));
        let words = |builder: &mut Builder<'_>, at: Address, position: u64| {
            let first = builder.binary_with(Mul, at.index, 2);
            Address { ty: U32, index: builder.binary_with(Add, first, position), ..at }
        };
        match statement {
            Statement::Let(value, op) if self.define(builder, value, op).is_some() => {}
            Statement::Assign(variable, value) if self.pair(value).is_some() => {
                let words = self.pair(value).into_iter().flatten();
                self.halves(builder, variable)
                    .into_iter()
                    .zip(words)
                    .for_each(|(to, word)| builder.assign(to, word));
            }
            Statement::Load { results, from, guard } if is_long(from.ty) => {
                for (position, result) in (0..).step_by(2).zip(results) {
                    self.pairs[result.index()] = Some([position, position + 1].map(|position| {
                        let (from, word) = (words(builder, from, position), builder.fresh(U32));
                        builder.emit(Statement::Load { results: vec![word], from, guard });
                        word
                    }));
                }
            }
            Statement::Store { values, to, guard }
                if values.iter().all(|&it| self.pair(it).is_some()) =>
            {
                for (position, word) in
                    (0..).zip(values.iter().filter_map(|&it| self.pair(it)).flatten())
                {
                    let to = words(builder, to, position);
                    builder.emit(Statement::Store { values: vec![word], to, guard });
                }
            }
            _ => {
                statement.map_inputs(|value| self.pair(value).map_or(value, |[low, _]| low));
                builder.emit(statement);
            }
        }
    }

    /// `None` if the operation stays as it is.
    fn define(&mut self, builder: &mut Builder<'_>, value: Value, op: Op) -> Option<()> {
        let ty = builder.type_of(value);
        if is_long(ty) {
            self.pairs[value.index()] = Some(self.long(builder, ty, op)?);
            return Some(());
        }
        let first = op.operands().next()?;
        let (a, is_signed) = (self.pair(first)?, builder.type_of(first).is_signed());
        let result = match op {
            Op::Compare(op, _, b) => builder.compare_pairs(op, a, self.pair(b)?, is_signed),
            Op::Cast(_) if ty.is_float() => builder.pair_as_float(a, is_signed, ty),
            Op::Cast(_) => builder.cast(a[0], ty),
            _ => return None,
        };
        builder.rename(value, result);
        Some(())
    }

    fn long(&mut self, builder: &mut Builder<'_>, ty: ScalarType, op: Op) -> Option<Pair> {
        Some(match op {
            Op::Literal(bits) => [bits, bits >> 32].map(|word| builder.literal(U32, word)),
            Op::Read(variable) => self.halves(builder, variable).map(|half| builder.read(half)),
            Op::Cast(a) if builder.type_of(a).is_float() => builder.float_as_pair(a),
            Op::Cast(a) if !is_long(builder.type_of(a)) => {
                let low = builder.cast(a, U32);
                [low, builder.extension(low, builder.type_of(a).is_signed())]
            }
            Op::Cast(a) | Op::Bitcast(a) | Op::Assume(_, a) => self.pair(a)?,
            Op::Unary(op, a) => self.pair(a)?.map(|word| builder.unary(op, word)),
            Op::Select(condition, a, b) => {
                builder.select_pairs(condition, self.pair(a)?, self.pair(b)?)
            }
            Op::Binary(op @ (Shl | Shr), a, amount) => {
                builder.shift_pair(op, self.pair(a)?, amount, ty.is_signed())
            }
            Op::Binary(op, a, b) => {
                builder.on_pairs(op, self.pair(a)?, self.pair(b)?, ty.is_signed())
            }
            _ => return None,
        })
    }
}

impl Builder<'_> {
    /// The word that goes above `word`: its sign if it has one, or else zero.
    fn extension(&mut self, word: Value, is_signed: bool) -> Value {
        let [bits, zero] = [31, 0].map(|bits| self.literal(U32, bits));
        if is_signed { self.shift_right(word, bits, true) } else { zero }
    }

    fn shift_right(&mut self, word: Value, amount: Value, is_signed: bool) -> Value {
        let word = self.cast(word, if is_signed { I32 } else { U32 });
        let shifted = self.binary(Shr, word, amount);
        self.cast(shifted, U32)
    }

    fn select_pairs(&mut self, condition: Value, a: Pair, b: Pair) -> Pair {
        [0, 1].map(|half| self.select(condition, a[half], b[half]))
    }

    fn compare_pairs(&mut self, op: Compare, a: Pair, b: Pair, is_signed: bool) -> Value {
        let highs = [a[1], b[1]].map(|high| self.cast(high, if is_signed { I32 } else { U32 }));
        let are_equal = self.compare(Compare::Eq, a[1], b[1]);
        let (by_low, by_high) =
            (self.compare(op, a[0], b[0]), self.compare(op, highs[0], highs[1]));
        self.select(are_equal, by_low, by_high)
    }

    fn on_pairs(&mut self, op: Binary, a: Pair, b: Pair, is_signed: bool) -> Pair {
        match op {
            Add | Sub => {
                let [low, high] = [0, 1].map(|half| self.binary(op, a[half], b[half]));
                let (lesser, greater) = if op == Add { (low, a[0]) } else { (a[0], b[0]) };
                let carries = self.compare(Compare::Lt, lesser, greater);
                let carry = self.one_if(carries, U32);
                [low, self.binary(op, high, carry)]
            }
            Mul => {
                let crossed = [self.binary(Mul, a[0], b[1]), self.binary(Mul, a[1], b[0])];
                let (crossed, carried) =
                    (self.binary(Add, crossed[0], crossed[1]), self.high_product(a[0], b[0]));
                [self.binary(Mul, a[0], b[0]), self.binary(Add, crossed, carried)]
            }
            Div | Rem => {
                let [a_sign, b_sign] = [a, b].map(|it| self.extension(it[1], is_signed));
                let (a, b) = (self.negated_by(a, a_sign), self.negated_by(b, b_sign));
                let ([quotient, remainder], sign) =
                    (self.divide_pairs(a, b), self.binary(Xor, a_sign, b_sign));
                if op == Div {
                    self.negated_by(quotient, sign)
                } else {
                    self.negated_by(remainder, a_sign)
                }
            }
            Min | Max => {
                let is_less = self.compare_pairs(Compare::Lt, a, b, is_signed);
                if op == Min {
                    self.select_pairs(is_less, a, b)
                } else {
                    self.select_pairs(is_less, b, a)
                }
            }
            _ => [0, 1].map(|half| self.binary(op, a[half], b[half])),
        }
    }

    /// `a`, or `-a` where `sign` is all ones.
    fn negated_by(&mut self, a: Pair, sign: Value) -> Pair {
        let flipped = self.on_pairs(Xor, a, [sign; 2], false);
        self.on_pairs(Sub, flipped, [sign; 2], false)
    }

    /// The high word of the product of two words, from their 16-bit halves.
    fn high_product(&mut self, a: Value, b: Value) -> Value {
        let halves = |this: &mut Self, word| {
            [this.binary_with(And, word, 0xffff), this.binary_with(Shr, word, 16)]
        };
        let multiply_add = |this: &mut Self, x, y, carry| {
            let product = this.binary(Mul, x, y);
            let sum = this.binary(Add, product, carry);
            (sum, halves(this, sum))
        };
        let (a, b, zero) = (halves(self, a), halves(self, b), self.literal(U32, 0));
        let (_, lowest) = multiply_add(self, a[0], b[0], zero);
        let (_, first) = multiply_add(self, a[1], b[0], lowest[1]);
        let (_, second) = multiply_add(self, a[0], b[1], first[0]);
        let (highest, _) = multiply_add(self, a[1], b[1], first[1]);
        self.binary(Add, highest, second[1])
    }

    fn shift_pair(
        &mut self,
        op: Binary,
        [low, high]: Pair,
        amount: Value,
        is_signed: bool,
    ) -> Pair {
        let (within, is_short) =
            (self.binary_with(And, amount, 31), self.compare_with(Compare::Lt, amount, 32));
        // The bits that change words. A shift by 32 is not allowed, so it takes two.
        let (back, rest) = (if op == Shl { Shr } else { Shl }, self.binary_with(Xor, within, 31));
        let crossing = self.binary_with(back, if op == Shl { low } else { high }, 1);
        let crossing = self.binary(back, crossing, rest);
        let kept = self.binary(op, if op == Shl { high } else { low }, within);
        let joined = self.binary(Or, kept, crossing);
        if op == Shl {
            let (low, zero) = (self.binary(Shl, low, within), self.literal(U32, 0));
            return self.select_pairs(is_short, [low, joined], [zero, low]);
        }
        let (fill, high) =
            (self.extension(high, is_signed), self.shift_right(high, within, is_signed));
        self.select_pairs(is_short, [joined, high], [high, fill])
    }

    /// The quotient and the remainder: natively if both fit a word, and otherwise a bit at a time.
    fn divide_pairs(&mut self, a: Pair, b: Pair) -> [Pair; 2] {
        let [zero, one, turns] = [0, 1, 64].map(|bits| self.literal(U32, bits));
        // The dividend's bits leave the quotient's variables as the quotient's come in.
        let [quotient, remainder] =
            [a, [zero; 2]].map(|pair| pair.map(|word| self.variable_holding(word)));
        let assign = |this: &mut Self, to: [Variable; 2], pair: Pair| {
            (0..2).for_each(|half| this.assign(to[half], pair[half]))
        };
        let native = self.nested(|this| {
            for (op, [low, _]) in [(Div, quotient), (Rem, remainder)] {
                let result = this.binary(op, a[0], b[0]);
                this.assign(low, result);
            }
        });
        let by_bits = self.nested(|this| {
            let left = this.variable_holding(turns);
            let turn = this.nested(|this| {
                let [bits, rest] =
                    [quotient, remainder].map(|pair| pair.map(|half| this.read(half)));
                let [bits_up, rest_up] =
                    [bits, rest].map(|pair| this.shift_pair(Shl, pair, one, false));
                let rest = [this.binary_with(Shr, bits[1], 31), zero];
                let rest = this.on_pairs(Or, rest_up, rest, false);
                let goes = this.compare_pairs(Compare::Le, b, rest, false);
                let (less, bit) = (this.on_pairs(Sub, rest, b, false), this.one_if(goes, U32));
                let (bits, rest) = (
                    this.on_pairs(Or, bits_up, [bit, zero], false),
                    this.select_pairs(goes, less, rest),
                );
                assign(this, quotient, bits);
                assign(this, remainder, rest);
                let before = this.read(left);
                let after = this.binary(Sub, before, one);
                this.assign(left, after);
                let is_done = this.compare(Compare::Eq, after, zero);
                this.when(is_done, |this| this.emit(Statement::Break));
            });
            this.emit(Statement::Loop(turn));
        });
        let highs = self.binary(Or, a[1], b[1]);
        let are_words = self.compare(Compare::Eq, highs, zero);
        self.branch(are_words, native, by_bits);
        [quotient, remainder].map(|pair| pair.map(|half| self.read(half)))
    }

    /// Rounds once. For `F32` the top 32 bits do, with all that lie below them folded into the lowest.
    fn pair_as_float(&mut self, a: Pair, is_signed: bool, ty: ScalarType) -> Value {
        let sign = self.extension(a[1], is_signed);
        let [low, high] = self.negated_by(a, sign);
        let magnitude = if ty == F64 {
            let ([low, high], scale) =
                ([low, high].map(|word| self.cast(word, F64)), self.float(F64, TWO_TO_THE_32));
            let high = self.binary(Mul, high, scale);
            self.binary(Add, high, low)
        } else {
            let zeros = self.unary(Unary::LeadingZeros, high);
            let [below, top] = self.shift_pair(Shl, [low, high], zeros, false);
            let is_inexact = self.compare_with(Compare::Ne, below, 0);
            let sticky = self.one_if(is_inexact, U32);
            let top = self.binary(Or, top, sticky);
            let (top, unshifted) = (self.cast(top, ty), self.literal(U32, 127 + 32));
            let exponent = self.binary(Sub, unshifted, zeros);
            let scale = self.binary_with(Shl, exponent, 23);
            let scale = self.define(ty, Op::Bitcast(scale));
            self.binary(Mul, top, scale)
        };
        let (is_negative, negated) =
            (self.compare_with(Compare::Ne, sign, 0), self.unary(Unary::Neg, magnitude));
        self.select(is_negative, negated, magnitude)
    }

    /// Each step is exact, since it only takes bits away.
    fn float_as_pair(&mut self, a: Value) -> Pair {
        let (ty, magnitude) = (self.type_of(a), self.unary(Unary::Abs, a));
        let [down, up, zero] =
            [TWO_TO_THE_32.recip(), TWO_TO_THE_32, 0.0].map(|it| self.float(ty, it));
        let high = self.binary(Mul, magnitude, down);
        let high = self.unary(Unary::Floor, high);
        let taken = self.binary(Mul, high, up);
        let low = self.binary(Sub, magnitude, taken);
        let is_negative = self.define(Bool, Op::Compare(Compare::Lt, a, zero));
        let [ones, none] = [u64::MAX, 0].map(|bits| self.literal(U32, bits));
        let (words, sign) =
            ([low, high].map(|it| self.cast(it, U32)), self.select(is_negative, ones, none));
        self.negated_by(words, sign)
    }
}
