//! A whole tile product as one operation, for `Aspect::TileProduct`.

use super::trace::with;
use super::{Global, Shared, Val, Value};
use crate::ir::{Statement, TileOperand, TileProduct};

/// A matrix in a buffer.
pub struct Factor<'a, T: Value> {
    memory: &'a Global<T>,
    start: Val<usize>,
    strides: [Val<usize>; 2],
    conjugate: bool,
}

impl<'a, T: Value> Factor<'a, T> {
    /// The matrix that starts at `start`, with these steps to its next row and its next column.
    pub fn new(memory: &'a Global<T>, start: Val<usize>, strides: [Val<usize>; 2]) -> Self {
        Self { memory, start, strides, conjugate: false }
    }

    /// Sets whether its complex conjugate is meant.
    pub fn conjugated(self, conjugate: bool) -> Self {
        Self { conjugate, ..self }
    }
}

/// Has the work-group set `result`, whose rows are `pitch` apart, to the product of the two factors.
/// `extent` is `[m, n, k]`. It acts as a barrier before and after.
///
/// # Safety
///
/// The device must have `Aspect::TileProduct`. `T` and `S` must be one type: `f32`, `f64` or a
/// `Complex` of them. Every work-item must reach the call with the same arguments, all three
/// matrices must be in bounds, and no other work-group may write the factors.
pub unsafe fn multiply<T: Value, S: Value>(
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
