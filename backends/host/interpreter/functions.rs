//! Forms of some operations that vectorise, where Rust's own do not.

use crate::ScalarType;
use crate::ir::eval::{Bits, Sink};

/// A float to an integer. It need not saturate, as `as` does: the value is in range.
pub fn truncation<S: Sink>(from: ScalarType, to: ScalarType, sink: S) -> Option<S::Output> {
    macro_rules! truncate {
        ($float:ty => $($scalar:ident $integer:ty),*) => {
            match to {
                $(ScalarType::$scalar => Some(sink.take(#[inline(always)] |a, _, _| {
                    const LOWEST: $float = <$integer>::MIN as $float;
                    const HIGHEST: $float = (<$integer>::MAX as $float + 1.0).next_down();
                    let a = <$float>::from_raw(a);
                    let a = if a > LOWEST { a } else { LOWEST };
                    let a = if a < HIGHEST { a } else { HIGHEST };
                    // SAFETY: it has been brought into range, a NaN too.
                    unsafe { a.to_int_unchecked::<$integer>() }.raw()
                })),)*
                _ => None,
            }
        };
    }
    match from {
        ScalarType::F32 => truncate!(f32 => I32 i32, U32 u32, I64 i64, U64 u64),
        ScalarType::F64 => truncate!(f64 => I32 i32, U32 u32, I64 i64, U64 u64),
        _ => None,
    }
}
