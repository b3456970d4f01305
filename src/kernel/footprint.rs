//! Tells a routine's plan how much shared memory a piece of a kernel takes, by tracing that piece.

use std::hash::Hash;

use super::argument::trace_global;
use super::range::Grid;
use super::trace::{Target, measure};
use super::{Global, GlobalMatrix, Value};
use crate::{Device, untimed};

/// The bytes of shared memory that `code` takes in a work-group of `local` work-items, or `None` if
/// the device has no room for it or for the work-group.
///
/// `code` is traced once for each device, `local` and `constants`. Nothing is compiled.
pub(crate) fn shared_bytes<C, F>(
    device: &Device,
    local: [usize; 2],
    constants: C,
    code: F,
) -> Option<usize>
where
    C: Copy + Eq + Hash + Send + Sync + 'static,
    F: Fn(C),
{
    let measure = || {
        measure(Target::new(device, [local[0], local[1], 1]), &|| {
            Grid::trace();
            code(constants);
        })
    };
    let is_allowed = local[0] * local[1] <= device.info().max_work_group_size;
    is_allowed
        .then(|| device.memo((typeid::of::<F>(), local, constants), || untimed(measure)))
        .flatten()
}

/// A buffer for code that is only measured.
pub(crate) fn any_buffer<T: Value>() -> Global<T> {
    trace_global(true)
}

/// A matrix for code that is only measured.
pub(crate) fn any_matrix<T: Value>() -> GlobalMatrix<T> {
    GlobalMatrix::traced(true, false)
}
