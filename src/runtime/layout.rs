//! Elements as bytes.

use std::mem::MaybeUninit;
use std::slice;

use crate::{Element, Error, Result, ScalarType};

/// The bytes of some elements, padding included.
pub(super) fn bytes_of<T: Element>(values: &[T]) -> &[MaybeUninit<u8>] {
    // SAFETY: any byte is a valid `MaybeUninit<u8>`, and the extent is the same.
    unsafe { slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

/// Whether every byte of a value, padding aside, is zero.
pub(super) fn is_zero<T: Element>(value: &T) -> bool {
    let bytes = bytes_of(slice::from_ref(value));
    let mut zero = true;
    T::fields(0, &mut |offset, scalar| {
        let field = &bytes[offset..offset + scalar.size_bytes()];
        // SAFETY: the bytes of a primitive field are initialised.
        zero &= field.iter().all(|byte| unsafe { byte.assume_init() } == 0);
    });
    zero
}

pub(super) fn has_padding<T: Element>() -> bool {
    let mut used = 0;
    T::fields(0, &mut |_, scalar| used += scalar.size_bytes());
    used != size_of::<T>()
}

/// Makes values that came from a device valid: any non-zero `bool` becomes `true`.
///
/// # Safety
///
/// `values` points to `len` elements whose fields are initialised, and nothing else writes them.
pub(super) unsafe fn normalise<T: Element>(values: *mut T, len: usize) {
    T::fields(0, &mut |offset, scalar| {
        if scalar != ScalarType::Bool {
            return;
        }
        for index in 0..len {
            // SAFETY: the field lies inside element `index`.
            unsafe {
                let byte = values.add(index).cast::<u8>().add(offset);
                if *byte > 1 {
                    *byte = 1;
                }
            }
        }
    });
}

/// An empty vector with room for `len` elements.
pub(super) fn reserve<T>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(len).map_err(|error| Error::OutOfMemory {
        bytes: len.saturating_mul(size_of::<T>()) as u64,
        device: "the host".into(),
        reason: error.to_string(),
    })?;
    Ok(values)
}

/// Refuses a type that needs more alignment than memory shared with the host has.
pub(super) fn check_host_alignment<T>() -> Result<()> {
    match align_of::<T>() {
        ..=16 => Ok(()),
        alignment => Err(Error::InvalidArgument(format!(
            "`{}` is aligned to {alignment} bytes, and managed and pinned memory to 16; use a \
             `Buffer`",
            std::any::type_name::<T>()
        ))),
    }
}
