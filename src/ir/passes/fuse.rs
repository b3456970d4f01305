//! What `fast_math` allows on every device: a product that is added is not rounded first, and a
//! division by a square root is a product with its reciprocal.

use crate::ir::*;

pub fn fuse(kernel: &mut Kernel) {
    let known = Definitions::of(kernel);
    let mut uses = vec![0u32; kernel.values.len()];
    walk(&kernel.body, &mut |it| it.operands().iter().for_each(|value| uses[value.index()] += 1));
    let product = |value: Value| match known.op(value)? {
        Op::Binary(Binary::Mul, x, y) => Some((uses[value.index()], x, y)),
        _ => None,
    };
    Builder::rewrite(kernel, |builder, mut statement| {
        if let Statement::Let(value, op) = &mut statement
            && builder.type_of(*value).is_float()
        {
            match *op {
                Op::Binary(sum @ (Binary::Add | Binary::Sub), a, b) => {
                    let mut signed = |value| match sum {
                        Binary::Sub => builder.unary(Unary::Neg, value),
                        _ => value,
                    };
                    // Of two products, it takes the one that is likelier to be needed no more.
                    match (product(a), product(b)) {
                        (left, Some((uses, x, y)))
                            if left.is_none_or(|(other, ..)| uses <= other) =>
                        {
                            *op = Op::MulAdd(signed(x), y, a);
                        }
                        (Some((_, x, y)), _) => *op = Op::MulAdd(x, y, signed(b)),
                        _ => {}
                    }
                }
                Op::Binary(Binary::Div, a, b) => {
                    if let Some(Op::Unary(Unary::Sqrt, square)) = known.op(b) {
                        *op = Op::Binary(Binary::Mul, a, builder.unary(Unary::Rsqrt, square));
                    }
                }
                _ => {}
            }
        }
        builder.emit(statement);
    });
}
