//! A whole tile product as one operation, for `Aspect::TileProduct`.

use super::trace::with;
use super::{Global, Shared, Val, Value};
use crate::ir::{Statement, TileOperand, TileProduct};

/// A matrix in a buffer: where it starts, and the steps to its next row and its next column.
pub struct Factor<'a, T: Value> {
    pub memory: &'a Global<T>,
    pub start: Val<usize>,
    pub strides: [Val<usize>; 2],
    pub conjugate: bool,
}

/// Has the work-group set `result`, whose rows are `pitch` apart, to `left * right`. `extent` is
/// `[m, n, k]`. Nothing is checked.
pub fn multiply<T: Value, S: Value>(
    result: &mut Shared<S>,
    pitch: usize,
    factors: [Factor<'_, T>; 2],
    extent: [Val<usize>; 3],
) {
    let value = |of: Val<usize>| with(|tracer| tracer.value(of.id()));
    let [left, right] = factors.map(|factor| TileOperand {
        start: factor.memory.address(factor.start),
        strides: factor.strides.map(value),
        conjugate: factor.conjugate,
    });
    let product = TileProduct {
        complex: T::CONJUGATES,
        result: result.address(Val::zero()),
        result_strides: [pitch as u32, 1],
        left,
        right,
        extent: extent.map(value),
    };
    with(|tracer| tracer.emit(Statement::TileProduct(Box::new(product))));
}
