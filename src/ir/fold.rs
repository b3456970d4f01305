//! What an operation comes to without running it: a constant, one of its operands, or a cheaper one.

use super::eval::{self, Apply};
use super::range::Range;
use super::{Binary, Compare, Definitions, Kernel, Op, Unary, Value};
use crate::ScalarType::{self, Bool};

pub enum Folded {
    Constant(u64),
    Same(Value),
    Op(Op),
    /// An operation whose second operand is a constant.
    With(Binary, Value, u64),
}

/// The bits of an operation on constants, with Rust's meaning. `bits_of` tells the constants.
pub fn evaluate(
    kernel: &Kernel,
    ty: ScalarType,
    op: Op,
    bits_of: impl Fn(Value) -> Option<u64>,
) -> Option<u64> {
    let from = kernel.type_of(op.operands().next()?);
    let (mut bits, mut wide) = ([0; 3], [0; 3]);
    for (position, operand) in op.operands().enumerate() {
        let ty = kernel.type_of(operand);
        bits[position] = bits_of(operand)?;
        wide[position] = convert(bits[position], ty, ty.widened())?;
    }
    let result = match op {
        Op::Unary(op, _) => eval::unary(op, ty.widened(), Apply(wide))?,
        Op::Binary(op @ (Binary::Shl | Binary::Shr), ..) => {
            eval::binary(op, ty.widened(), Apply([wide[0], bits[1] % u64::from(ty.bits()), 0]))?
        }
        Op::Binary(op, ..) => eval::binary(op, ty.widened(), Apply(wide))?,
        Op::MulAdd(..) => eval::mul_add(ty.widened(), Apply(wide))?,
        Op::Compare(op, ..) => return eval::compare(op, from.widened(), Apply(wide)),
        Op::Cast(_) => return convert(bits[0], from, ty),
        Op::Select(..) => return Some(if bits[0] != 0 { bits[1] } else { bits[2] }),
        Op::Bitcast(_) | Op::Assume(..) | Op::Below(..) => return Some(bits[0]),
        Op::Lookup(table, _) => {
            return Some(
                kernel.tables[table as usize].get(bits[0] as usize).map_or(0, |&it| it.into()),
            );
        }
        Op::Wraps(op, ..) => {
            let [a, b, _] = bits.map(|bits| Range::constant(bits, from).as_type(from));
            return Some((!a.stays_within(op, b, from)).into());
        }
        _ => return None,
    };
    convert(result, ty.widened(), ty)
}

/// Rust's `as`, between numbers.
fn convert(bits: u64, from: ScalarType, to: ScalarType) -> Option<u64> {
    let step = |bits, from, to| match from == to {
        true => Some(bits),
        false => eval::cast(from, to, Apply([bits, 0, 0])),
    };
    if from == to || !(from.is_float() || to.is_float()) {
        return step(bits, from, to);
    }
    let wide = step(step(bits, from, from.widened())?, from.widened(), to.widened())?;
    if to.is_float() {
        return step(wide, to.widened(), to);
    }
    let (number, all) = (Range::constant(wide, to.widened()).as_type(to.widened()), Range::all(to));
    Some(number.low.clamp(all.low, all.high) as u64 & to.mask())
}

/// Something simpler that equals `op`, whose result is of type `ty`.
pub fn fold(kernel: &Kernel, known: &Definitions, ty: ScalarType, op: Op) -> Option<Folded> {
    if let Some(bits) = evaluate(kernel, ty, op, |value| known.bits(value)) {
        return Some(Folded::Constant(bits));
    }
    let is_integer = |value| !kernel.type_of(value).is_float();
    Some(match op {
        Op::Select(_, a, b) if a == b => Folded::Same(a),
        Op::Select(condition, a, b) => {
            match (known.bits(condition), known.bits(a), known.bits(b)) {
                (Some(bits), ..) => Folded::Same(if bits != 0 { a } else { b }),
                (_, _, Some(0)) if ty == Bool => Folded::Op(Op::Binary(Binary::And, condition, a)),
                (_, Some(1), _) if ty == Bool => Folded::Op(Op::Binary(Binary::Or, condition, b)),
                _ => return None,
            }
        }
        Op::Cast(a) | Op::Bitcast(a) if kernel.type_of(a) == ty => Folded::Same(a),
        Op::Cast(a) => match known.op(a)? {
            // The first of two conversions between integers may keep all the bits that matter.
            Op::Cast(first)
                if !ty.is_float()
                    && is_integer(a)
                    && is_integer(first)
                    && kernel.type_of(a).bits() >= ty.bits() =>
            {
                Folded::Op(Op::Cast(first))
            }
            _ => return None,
        },
        Op::Unary(Unary::Not, a) => match known.op(a)? {
            Op::Unary(Unary::Not, twice) => Folded::Same(twice),
            Op::Compare(Compare::Eq, a, b) => Folded::Op(Op::Compare(Compare::Ne, a, b)),
            Op::Compare(Compare::Ne, a, b) => Folded::Op(Op::Compare(Compare::Eq, a, b)),
            _ => return None,
        },
        Op::Compare(op, a, b) if a == b && is_integer(a) => {
            Folded::Constant(matches!(op, Compare::Eq | Compare::Le).into())
        }
        Op::Binary(op, a, b) if !ty.is_float() => {
            return fold_integers(kernel, known, ty, op, a, b);
        }
        _ => return None,
    })
}

fn fold_integers(
    kernel: &Kernel,
    known: &Definitions,
    ty: ScalarType,
    op: Binary,
    a: Value,
    b: Value,
) -> Option<Folded> {
    use Binary::*;
    if matches!(op, Add | Mul | And | Or | Xor | Min | Max) && known.bits(a).is_some() {
        return Some(Folded::Op(Op::Binary(op, b, a)));
    }
    match op {
        And | Or | Min | Max if a == b => return Some(Folded::Same(a)),
        Sub | Xor if a == b => return Some(Folded::Constant(0)),
        _ => {}
    }
    let constant = known.bits(b)?;
    let is_unsigned_power = !ty.is_signed() && constant.is_power_of_two();
    Some(match (op, constant) {
        (Add | Sub | Or | Xor | Shl | Shr, 0) | (Mul | Div, 1) => Folded::Same(a),
        (Mul | And, 0) | (Rem, 1) => Folded::Constant(0),
        (And, _) if constant == ty.mask() => Folded::Same(a),
        (Or, _) if constant == ty.mask() => Folded::Same(b),
        (And, _) if u64::BITS - constant.leading_zeros() <= zero_bits(kernel, known, a, 8) => {
            Folded::Constant(0)
        }
        (Div, _) if is_unsigned_power => Folded::With(Shr, a, constant.ilog2().into()),
        (Rem, _) if is_unsigned_power => Folded::With(And, a, constant - 1),
        _ => return None,
    })
}

/// How many low bits of an integer are sure to be zero, looking `depth` operations back.
pub fn zero_bits(kernel: &Kernel, known: &Definitions, value: Value, depth: u32) -> u32 {
    let of = |operand| if depth == 0 { 0 } else { zero_bits(kernel, known, operand, depth - 1) };
    match known.op(value) {
        Some(Op::Literal(bits)) => bits.trailing_zeros(),
        Some(Op::Binary(Binary::Add | Binary::Sub, a, b)) => of(a).min(of(b)),
        Some(Op::Binary(Binary::Mul, a, b)) => of(a) + of(b),
        Some(Op::Binary(Binary::And, a, b)) => of(a).max(of(b)),
        Some(Op::Below(a, _) | Op::Cast(a)) if !kernel.type_of(a).is_float() => of(a),
        _ => 0,
    }
}
