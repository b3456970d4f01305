//! Each operation, on the numbers at which instructions tend to differ from Rust.

use std::panic::Location;

use super::{NATIVE_WAYS, Way, run};
use crate::ScalarType::{self, *};
use crate::ir::eval::{self, Apply};
use crate::ir::*;

const NUMBERS: [ScalarType; 6] = [U32, I32, U64, I64, F32, F64];

fn edges(ty: ScalarType) -> Vec<u64> {
    let floats = [0.0, -0.0, 0.3, -0.7, 1.5, -2.5, 2.2e9, -2e9, 1.1e19, f64::INFINITY, f64::NAN];
    let integers = [0, 1, 3, 8, 200, -1, -7, 1 << 31, (1 << 31) - 1, i64::MIN, i64::MIN + 1025];
    match ty {
        F32 => floats.map(|x| (x as f32).to_bits().into()).into(),
        F64 => floats.map(f64::to_bits).into(),
        _ => integers.map(|x| x as u64 & ty.mask()).into(),
    }
}

fn to_f64(bits: u64, ty: ScalarType) -> f64 {
    if ty == F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

/// Work-item `i` reads its operands from the words `4 * i..` and writes the word `4 * i + 3`.
/// `uniform`, if any, is the second operand of them all.
fn kernel(op: Op, [from, to]: [ScalarType; 2], group_size: usize, uniform: Option<u64>) -> Kernel {
    let mut kernel = Kernel {
        group_size: group_size as u32,
        buffers: vec![BufferParam::Writable],
        ..Kernel::default()
    };
    Builder::rebuild(&mut kernel, |builder, _| {
        let id = builder.define(U32, Op::LocalId);
        let word = |builder: &mut Builder<'_>, number: u64, ty: ScalarType| {
            let per_word = 8 / ty.size_bytes() as u64;
            let first = builder.binary_with(Binary::Mul, id, 4 * per_word);
            let index = builder.binary_with(Binary::Add, first, number * per_word);
            Address { memory: Memory::Buffer(0), ty, index, site: Location::caller() }
        };
        let mut operands = [0, 1, 2].map(|number| {
            let (from, result) = (word(builder, number, from), builder.fresh(from));
            builder.emit(Statement::Load { results: vec![result], from, guard: None });
            result
        });
        if let Some(bits) = uniform {
            operands[1] = builder.literal(from, bits);
        }
        let result = builder.define(to, op.map(|it| operands[it.index()]));
        let to = word(builder, 3, to);
        builder.emit(Statement::Store { values: vec![result], to, guard: None });
    });
    kernel
}

/// `meaning` gives `None` for operands that break the operation's precondition.
fn check(op: Op, types @ [from, to]: [ScalarType; 2], meaning: impl Fn([u64; 3]) -> Option<u64>) {
    let edges = edges(from);
    let seconds = edges.iter().map(|&b| Some(b)).filter(|_| op.operands().count() > 1);
    for uniform in seconds.chain([None]) {
        let pairs = edges.iter().flat_map(|&a| edges.iter().map(move |&b| (a, b)));
        let cases: Vec<_> = pairs.map(|(a, b)| [a, uniform.unwrap_or(b), b, 0]).collect();
        let kernel = kernel(op, types, cases.len(), uniform);
        for way in [Way::Interpreter].into_iter().chain(NATIVE_WAYS) {
            let Some(words) = run(&kernel, way, 1, cases.concat()) else { continue };
            for &[a, b, c, actual] in words.as_chunks().0 {
                let Some(expected) = meaning([a, b, c]) else { continue };
                let [x, y] = [actual, expected].map(|bits| to_f64(bits, to));
                let may_be_either_zero = matches!(op, Op::Binary(Binary::Min | Binary::Max, ..));
                let is_as_good = (x.is_nan() && y.is_nan()) || (may_be_either_zero && x == y);
                assert!(
                    actual == expected || (to.is_float() && is_as_good),
                    "{way:?}: {op:?} of {from} {a:#x}, {b:#x}, {c:#x} is {to} {actual:#x}, not {expected:#x}"
                );
            }
        }
    }
}

#[test]
fn arithmetic_means_what_it_does_to_constants() {
    use Binary::*;
    use Unary::*;
    let [a, b, c] = [0, 1, 2].map(Value);
    for ty in NUMBERS {
        let unary: &[Unary] = match ty {
            F32 | F64 => &[Neg, Abs, Sqrt, Rsqrt, Floor, Ceil, Trunc, RoundTiesEven],
            U32 => &[Not, CountOnes, LeadingZeros],
            _ => &[Not],
        };
        for &op in unary {
            check(Op::Unary(op, a), [ty; 2], |operands| eval::unary(op, ty, Apply(operands)));
        }
        for op in [Add, Sub, Mul, Div, Rem, Min, Max] {
            check(Op::Binary(op, a, b), [ty; 2], |operands| eval::binary(op, ty, Apply(operands)));
        }
        for op in [Compare::Eq, Compare::Ne, Compare::Lt, Compare::Le] {
            let meaning = |operands| eval::compare(op, ty, Apply(operands));
            check(Op::Compare(op, a, b), [ty, Bool], meaning);
        }
        check(Op::MulAdd(a, b, c), [ty; 2], |operands| eval::mul_add(ty, Apply(operands)));
    }
}

#[test]
fn casts_mean_what_they_do_to_constants() {
    let integers = [U8, I8, U16, I16, U32, I32, U64, I64];
    for types in [&integers[..], &NUMBERS] {
        for (&from, &to) in types.iter().flat_map(|from| types.iter().map(move |to| (from, to))) {
            let is_in_range = |bits| {
                let end = 2f64.powi(to.bits() as i32 - i32::from(to.is_signed()));
                (if to.is_signed() { -end } else { 0.0 }..end).contains(&to_f64(bits, from).trunc())
            };
            let meaning = |operands: [u64; 3]| {
                let is_defined = !from.is_float() || to.is_float() || is_in_range(operands[0]);
                eval::cast(from, to, Apply(operands)).filter(|_| is_defined)
            };
            if from != to {
                check(Op::Cast(Value(0)), [from, to], meaning);
            }
        }
    }
}

#[test]
fn a_large_output_gets_each_element_at_any_alignment() {
    const SIZE: u64 = 100;
    for first in [0, 3, 8] {
        let buffers = vec![BufferParam::Writable];
        let mut kernel = Kernel { group_size: SIZE as u32, buffers, ..Kernel::default() };
        Builder::rebuild(&mut kernel, |builder, _| {
            let id = builder.define(U32, Op::LocalId);
            let index = builder.binary_with(Binary::Add, id, first);
            let to =
                Address { memory: Memory::Buffer(0), ty: U64, index, site: Location::caller() };
            let values = vec![builder.cast(index, U64)];
            builder.emit(Statement::Store { values, to, guard: None });
        });
        let words = run(&kernel, Way::Interpreter, 1, vec![0; 8 << 20]).unwrap();
        let expected =
            (0..2 * SIZE).map(|at| if (first..first + SIZE).contains(&at) { at } else { 0 });
        assert_eq!(words[..2 * SIZE as usize], Vec::from_iter(expected));
    }
}

#[test]
fn counts_are_whole_however_they_are_kept() {
    const BINS: u64 = 7;
    let mut kernel =
        Kernel { group_size: 100, buffers: vec![BufferParam::Writable], ..Kernel::default() };
    Builder::rebuild(&mut kernel, |builder, _| {
        let id = builder.define(U32, Op::LocalId);
        let (index, operand) = (builder.binary_with(Binary::Rem, id, BINS), builder.cast(id, U64));
        let at = Address { memory: Memory::Buffer(0), ty: U64, index, site: Location::caller() };
        let result = builder.fresh(U64);
        builder.emit(Statement::Atomic { result, op: AtomicOp::Add, at, operand });
    });
    let sum = |bin| 1 + 5 * (0..100).filter(|id| id % BINS == bin).sum::<u64>();
    let expected = Vec::from_iter((0..BINS).map(sum));
    for way in [Way::Interpreter, Way::Checker].into_iter().chain(NATIVE_WAYS) {
        let counts = run(&kernel, way, 5, vec![1; BINS as usize]);
        assert!(counts.is_none_or(|counts| counts == expected), "{way:?}");
    }
}
