//! Finds a kernel's compiled program, or traces and compiles it, and enqueues it.

use std::any::TypeId;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use once_cell::sync::{Lazy, OnceCell};
use parking_lot::RwLock;
use rustc_hash::{FxHashMap, FxHasher};

use super::argument::{Binder, Key};
use super::range::Grid;
use super::trace::{Failure, Target, record};
use super::{Argument, NdRange};
use crate::ir::Site;
use crate::{Device, Error, Event, Program, Queue, Result};

/// What `#[kernel]` knows of a kernel.
#[doc(hidden)]
pub struct Header {
    pub name: &'static str,
    pub site: Site,
    pub safe: bool,
}

/// All that tells one compiled form of a kernel from another, but for its constants.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Variant {
    /// The kernel's function, with its generic arguments.
    body: TypeId,
    device: usize,
    local: [usize; 3],
    folded: bool,
    wide: bool,
}

struct Entry {
    variant: Variant,
    constants: Vec<Box<dyn Key>>,
    /// Filled outside the table's lock, so that a compile holds up only those who need its result.
    program: OnceCell<Program>,
}

static PROGRAMS: Lazy<RwLock<FxHashMap<u64, Vec<Arc<Entry>>>>> = Lazy::new(RwLock::default);

fn entry(variant: Variant, constants: &[&dyn Key]) -> Arc<Entry> {
    let mut hasher = FxHasher::default();
    variant.hash(&mut hasher);
    constants.iter().for_each(|&constant| constant.feed(&mut hasher));
    let hash = hasher.finish();
    let find = |bucket: &Vec<Arc<Entry>>| {
        let matches = |entry: &&Arc<Entry>| {
            entry.variant == variant
                && entry.constants.len() == constants.len()
                && entry.constants.iter().zip(constants).all(|(kept, &given)| kept.equals(given))
        };
        bucket.iter().find(matches).cloned()
    };
    if let Some(entry) = PROGRAMS.read().get(&hash).and_then(find) {
        return entry;
    }
    let mut programs = PROGRAMS.write();
    let bucket = programs.entry(hash).or_default();
    find(bucket).unwrap_or_else(|| {
        let constants = constants.iter().map(|&constant| constant.boxed()).collect();
        bucket.push_mut(Arc::new(Entry { variant, constants, program: OnceCell::new() })).clone()
    })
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
        device: device.key(),
        local: geometry.local,
        folded: geometry.folded,
        wide: geometry.wide || binder.wide,
    };
    let entry = entry(variant, &binder.constants);
    let program = entry.program.get_or_try_init(|| compile(header, variant, device, body))?;
    // SAFETY: the program was traced from arguments of these types and constants. It checks its own
    // bounds, or else the caller vouches for them.
    unsafe { queue.launch(program, native, &binder.buffers, &binder.scalars, &binder.tensor_maps) }
}
