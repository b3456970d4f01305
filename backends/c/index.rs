//! What is known of an index before the kernel runs.
//!
//! The IR's indices wrap, so a C compiler may not turn `array[i + 4]` into a constant offset from
//! `&array[i]`, as it does for the signed indices of hand-written code. The printer does so here.

use super::value;
use crate::ScalarType;
use crate::ir::{Binary, Kernel, Op, Statement, Value, walk};

/// How many operations deep a constant is looked for.
const SEARCH_DEPTH: u32 = 6;

/// The constant part of an index stays below this, so that the rest fits an `i32`.
const CONSTANT_LIMIT: u32 = 1 << 24;

pub(super) struct Indices {
    /// The operation that defines each `U32` value.
    ops: Vec<Option<Op>>,
    /// How many low bits of each `U32` value are known to be zero.
    zero_bits: Vec<u32>,
}

/// A `U32` as the wrapping sum of an expression and a constant.
struct Sum {
    variable: Option<String>,
    constant: u32,
}

impl Indices {
    pub fn new(kernel: &Kernel) -> Self {
        let count = kernel.values.len();
        let mut indices = Self { ops: vec![None; count], zero_bits: vec![0; count] };
        walk(&kernel.body, &mut |statement| {
            if let Statement::Let(result, op) = *statement
                && kernel.type_of(result) == ScalarType::U32
            {
                indices.ops[result.index()] = Some(op);
                indices.zero_bits[result.index()] = indices.zero_bits_of(op).min(32);
            }
        });
        indices
    }

    /// Whether `index` is sure to be a multiple of `step`, a power of two.
    pub fn is_multiple(&self, index: Value, step: u32) -> bool {
        self.zero_bits[index.index()] >= step.ilog2()
    }

    /// An expression that equals a `U32` index, with its constant terms added last. It is signed:
    /// the tracer takes 64-bit indices where an access could reach 2^31.
    pub fn subscript(&self, index: Value) -> String {
        match self.split(index, SEARCH_DEPTH) {
            Sum { variable: Some(rest), constant: constant @ 1..CONSTANT_LIMIT } => {
                format!("(i32){rest} + {constant}")
            }
            _ => format!("(i32){}", value(index)),
        }
    }

    pub fn literal(&self, of: Value) -> Option<u32> {
        match self.ops[of.index()] {
            Some(Op::Literal(bits)) => Some(bits as u32),
            _ => None,
        }
    }

    fn zero_bits_of(&self, op: Op) -> u32 {
        let bits = |operand: Value| self.zero_bits[operand.index()];
        match op {
            Op::Literal(literal) => literal.trailing_zeros(),
            Op::Binary(Binary::Add | Binary::Sub | Binary::Or | Binary::Xor, a, b)
            | Op::Select(_, a, b) => bits(a).min(bits(b)),
            Op::Binary(Binary::And, a, b) => bits(a).max(bits(b)),
            Op::Binary(Binary::Mul, a, b) => bits(a) + bits(b),
            Op::Binary(Binary::Shl, a, b) => bits(a) + self.literal(b).unwrap_or(0).min(32),
            Op::Assume(_, a) => bits(a),
            _ => 0,
        }
    }

    fn split(&self, index: Value, depth: u32) -> Sum {
        let scaled = |of: Value, factor: u32| {
            let Sum { variable, constant } = self.split(of, depth - 1);
            let variable = variable.map(|rest| format!("({rest} * {factor}u)"));
            Sum { variable, constant: constant.wrapping_mul(factor) }
        };
        let sum = match self.ops[index.index()] {
            Some(Op::Literal(bits)) => return Sum { variable: None, constant: bits as u32 },
            Some(Op::Binary(op, a, b)) if depth > 0 => match (op, self.literal(a), self.literal(b))
            {
                (Binary::Add, ..) => Some(self.split(a, depth - 1).add(self.split(b, depth - 1))),
                (Binary::Mul, _, Some(factor)) => Some(scaled(a, factor)),
                (Binary::Mul, Some(factor), _) => Some(scaled(b, factor)),
                (Binary::Shl, _, Some(amount)) => Some(scaled(a, 1u32.wrapping_shl(amount))),
                _ => None,
            },
            _ => None,
        };
        sum.filter(|sum| sum.constant != 0)
            .unwrap_or_else(|| Sum { variable: Some(value(index)), constant: 0 })
    }
}

impl Sum {
    fn add(self, other: Self) -> Self {
        let variable = match (self.variable, other.variable) {
            (Some(a), Some(b)) => Some(format!("({a} + {b})")),
            (a, b) => a.or(b),
        };
        Self { variable, constant: self.constant.wrapping_add(other.constant) }
    }
}
