//! Finds a kernel's compiled program, or traces and compiles it, and enqueues it.

use std::any::TypeId;

use super::aliasing::Aliasing;
use super::argument::Binder;
use super::range::Grid;
use super::signature::hash_of;
use super::trace::{Target, attempt, record, with};
use super::{Argument, NdRange};
use crate::ir::Site;
use crate::{Access, Aspect, Device, Error, Event, Program, Queue, Result, Variant, count_compile};

/// What `#[kernel]` knows of a kernel.
#[doc(hidden)]
pub struct Header {
    pub name: &'static str,
    pub site: Site,
    pub safe: bool,
    pub fast_math: bool,
}

const DISAGREEMENT: &str =
    "an argument's `bind` and `trace` disagree; implement `Argument` by its derive";

fn compile(
    header: &Header,
    variant: Variant,
    device: &Device,
    binder: &Binder<'_>,
    body: &dyn Fn(),
) -> Result<Program> {
    let target = Target {
        name: header.name,
        site: header.site,
        safe: header.safe,
        fast_math: header.fast_math,
        wide: variant.wide,
        folded: variant.folded,
        aliased: variant.aliased,
        ..Target::new(device, variant.local)
    };
    let body = &|| {
        attempt(body);
        require_agreement(header, binder);
    };
    let (mut kernel, interface) = tracing::debug_span!("trace", kernel = header.name)
        .in_scope(|| record(device, target, body))?;
    kernel.first_launch_shares_an_allocation = shares_an_allocation(&binder.buffers);
    device.compile(&kernel, interface)
}

/// Refuses the trace unless it has declared just the arguments that are bound.
fn require_agreement(header: &Header, binder: &Binder<'_>) {
    let constants: Vec<_> = binder.constants.iter().map(|&constant| hash_of(constant)).collect();
    with(|tracer| {
        if tracer.constants != constants || tracer.signature.0 != binder.signature.0 {
            tracer.fail(tracer.target.invalid(header.site, DISAGREEMENT));
        }
    });
}

fn shares_an_allocation(buffers: &[Access<'_>]) -> bool {
    let is_written =
        |region| buffers.iter().any(|other| other.writes && other.region.shares_allocation(region));
    buffers.iter().any(|access| !access.writes && is_written(access.region))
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
    // SAFETY: the caller vouches for the kernel.
    unsafe { enqueue(header, typeid::of::<(F, A)>(), queue, range, &mut binder, &body) }
}

/// The part of [`launch`] that is not generic.
///
/// # Safety
///
/// As for [`launch`].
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
    let aliasing = Aliasing::among(&binder.buffers, &binder.lines);
    let mut variant = Variant {
        body: id,
        local: geometry.local,
        folded: geometry.folded,
        wide: geometry.wide || binder.wide || binder.has_long_buffer,
        aliased: aliasing.elements,
    };
    if variant.wide && !device.has(Aspect::Int64) {
        if binder.has_long_buffer {
            let what =
                format!("buffers of over 2^31 numbers, which kernel `{}` is given", header.name);
            return Err(Error::Unsupported { device: device.to_string(), what });
        }
        binder.scalars = binder.scalars.iter().flat_map(|&bits| [bits, bits >> 32]).collect();
    }
    loop {
        let compile = || {
            count_compile(device, header.name, || compile(header, variant, device, binder, body))
        };
        let program = device.variants().program(variant, &binder.constants, compile)?;
        let interface = program.interface();
        if interface.signature != binder.signature.0 {
            let (kernel, reason) = (header.name.into(), DISAGREEMENT.into());
            return Err(Error::InvalidKernel { kernel, location: header.site, reason });
        }
        let exposed = aliasing.padding.0 & interface.reaches_padding.0;
        if exposed & !variant.aliased.0 == 0 {
            let Binder { buffers, scalars, tensor_maps, .. } = binder;
            // SAFETY: the program was traced from arguments of these kinds and constants, and takes as
            // constant only what no argument writes. It checks its own bounds, or else the caller
            // vouches for them.
            return unsafe { queue.launch(program, native, buffers, scalars, tensor_maps) };
        }
        variant.aliased.0 |= exposed;
    }
}
