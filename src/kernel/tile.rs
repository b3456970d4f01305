//! A whole tile product as one operation, for `Aspect::TileProduct`.

use std::any::type_name;

use super::trace::here;
use super::{Field, Global, Number, Shared, Val, Value};
use crate::Aspect;
use crate::ScalarType::{BF16, F16, F32, F64, I8, I32};
use crate::ir::{Address, Statement, TileOperand, TileProduct};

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
    let result = operand(result.address(Val::zero()), [pitch, 1].map(Val::from), false);
    emit::<T, S>(result, false, factors, extent);
}

/// [`multiply`] into a matrix in a buffer, from which the product may be subtracted instead.
///
/// # Safety
///
/// As there. No other work-group may touch the result, and it shares no element with the factors.
pub(crate) unsafe fn multiply_in_place<T: Field>(
    result: Factor<'_, T>,
    subtracts: bool,
    factors: [Factor<'_, T>; 2],
    extent: [Val<usize>; 3],
) {
    emit::<T, T>(
        operand(result.memory.address(result.start), result.strides, false),
        subtracts,
        factors,
        extent,
    );
}

fn operand(start: Address, strides: [Val<usize>; 2], conjugate: bool) -> TileOperand {
    TileOperand { start, strides: strides.map(Val::in_ir), conjugate }
}

#[track_caller]
fn emit<T: Number, S: Number>(
    result: TileOperand,
    subtracts: bool,
    factors: [Factor<'_, T>; 2],
    extent: [Val<usize>; 3],
) {
    let [left, right] =
        factors.map(|it| operand(it.memory.address(it.start), it.strides, it.conjugate));
    let product = TileProduct {
        complex: T::CONJUGATES,
        result,
        subtracts,
        left,
        right,
        extent: extent.map(Val::in_ir),
    };
    let types = (left.start.ty, result.start.ty);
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
