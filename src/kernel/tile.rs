//! A whole tile product as one operation, for `Aspect::TileProduct`.

use std::any::type_name;

use super::trace::{here, with};
use super::{Global, Number, Shared, Val, Value};
use crate::Aspect;
use crate::ScalarType::{BF16, F16, F32, F64, I8, I32};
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
/// `T` and `S` are one of `f32`, `f64` and their `Complex` types; or `f16` or `bf16`, and `f32`; or
/// `i8` and `i32`. Other types, or a device without `Aspect::TileProduct`, make the launch an error.
///
/// # Safety
///
/// Every work-item must reach the call with the same arguments, all three matrices must be in
/// bounds, and no other work-group may write the factors.
#[track_caller]
pub unsafe fn multiply<T: Number, S: Number>(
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
    let types = (left.start.ty, product.result.ty);
    let is_offered = matches!(types, (F16 | BF16 | F32, F32) | (F64, F64) | (I8, I32));
    here(|tracer| {
        if !tracer.target.info.has(Aspect::TileProduct) {
            tracer.fail(tracer.target.unsupported("whole tile products"));
        } else if !is_offered || T::CONJUGATES != S::CONJUGATES {
            let (from, to) = (type_name::<T>(), type_name::<S>());
            tracer.refuse(format!("a tile product of `{from}` cannot give `{to}`"));
        }
        tracer.emit(Statement::TileProduct(Box::new(product)));
    });
}
