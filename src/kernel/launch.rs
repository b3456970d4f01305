//! Finds a kernel's compiled program, or traces and compiles it, and enqueues it.

use std::any::TypeId;
use std::sync::Arc;

use super::argument::Binder;
use super::range::Grid;
use super::trace::{Failure, Target, record};
use super::{Argument, NdRange};
use crate::ir::Site;
use crate::{Device, Error, Event, Program, Queue, Result, Variant};

/// What `#[kernel]` knows of a kernel.
#[doc(hidden)]
pub struct Header {
    pub name: &'static str,
    pub site: Site,
    pub safe: bool,
}

fn compile(header: &Header, variant: Variant, device: &Device, body: &dyn Fn()) -> Result<Program> {
    let mut target = Target {
        name: header.name,
        site: header.site,
        device: device.to_string(),
        info: Arc::new(device.info().clone()),
        safe: header.safe,
        checker: device.checks_kernels(),
        wide: variant.wide,
        local: variant.local,
        folded: variant.folded,
    };
    loop {
        match tracing::debug_span!("trace", kernel = header.name)
            .in_scope(|| record(target.clone(), body))
        {
            Ok((kernel, faults)) => return device.compile(&kernel, faults),
            Err(Failure::TooNarrow) => target.wide = true,
            Err(Failure::Error(error)) => return Err(error),
        }
    }
}

/// Launches the kernel `function`, which `call` calls on the traced `arguments`.
///
/// # Safety
///
/// `call` must do nothing but call `function`. If the header is not safe, the kernel must keep to
/// the rules that are then not checked.
#[inline]
pub unsafe fn launch<F, A: Argument>(
    header: &Header,
    _function: &F,
    queue: &Queue,
    range: NdRange,
    arguments: A,
    call: impl Fn(A::Traced),
) -> Result<Event> {
    let mut binder = Binder::default();
    arguments.bind(true, &mut binder);
    let body = || {
        let traced = arguments.trace(true);
        Grid::trace();
        call(traced);
    };
    // SAFETY: `body` declares what `binder` holds, and the caller vouches for the kernel.
    unsafe { enqueue(header, typeid::of::<(F, A)>(), queue, range, &mut binder, &body) }
}

/// The part of [`launch`] that is not generic.
unsafe fn enqueue(
    header: &Header,
    id: TypeId,
    queue: &Queue,
    range: NdRange,
    binder: &mut Binder<'_>,
    body: &dyn Fn(),
) -> Result<Event> {
    let device = queue.device();
    let geometry = range.geometry(device.info(), |resource, need, limit| Error::LimitExceeded {
        kernel: header.name.into(),
        device: device.to_string(),
        resource,
        need,
        limit,
    })?;
    let Some(native) = geometry.native else {
        binder.buffers.iter().try_for_each(|access| queue.check_owns(access.region))?;
        return queue.sequence(|_| Ok(()));
    };
    binder.value(geometry.groups);
    let variant = Variant {
        body: id,
        local: geometry.local,
        folded: geometry.folded,
        wide: geometry.wide || binder.wide,
    };
    let entry = device.variants().entry(variant, &binder.constants);
    let program = entry.program.get_or_try_init(|| compile(header, variant, device, body))?;
    // SAFETY: the program was traced from arguments of these types and constants. It checks its own
    // bounds, or else the caller vouches for them.
    unsafe { queue.launch(program, native, &binder.buffers, &binder.scalars, &binder.tensor_maps) }
}
