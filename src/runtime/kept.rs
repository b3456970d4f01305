//! The arguments of a call that waits in a backlog. The contract of [`QueueApi`](crate::backend::QueueApi) keeps what
//! they point to valid until a later marker is complete.

use crate::backend::{Launch, Span};
use crate::backends::{AnyMemory, AnyProgram};
use crate::ir::TensorMap;

pub(super) struct Kept<T>(pub *const T);

// SAFETY: memories and programs are `Sync`, and host bytes are only passed on.
unsafe impl<T: Sync> Send for Kept<T> {}

impl<T> Kept<T> {
    pub fn pointer(&self) -> *mut T {
        self.0.cast_mut()
    }

    /// # Safety
    ///
    /// It was made from a reference, and no marker after its call is complete.
    pub unsafe fn get<'a>(&self) -> &'a T {
        // SAFETY: the caller's promise.
        unsafe { &*self.0 }
    }
}

pub(super) struct KeptSpan {
    memory: Kept<AnyMemory>,
    offset: usize,
    bytes: usize,
}

impl KeptSpan {
    pub fn new(Span { memory, offset, bytes }: Span<'_>) -> Self {
        Self { memory: Kept(memory), offset, bytes }
    }

    /// # Safety
    ///
    /// As for [`Kept::get`].
    pub unsafe fn get<'a>(&self) -> Span<'a> {
        // SAFETY: the caller's promise.
        Span { memory: unsafe { self.memory.get() }, offset: self.offset, bytes: self.bytes }
    }
}

pub(super) struct KeptLaunch {
    program: Kept<AnyProgram>,
    number: u64,
    groups: [u32; 3],
    buffers: Vec<Kept<AnyMemory>>,
    scalars: Vec<u64>,
    tensor_maps: Vec<TensorMap>,
}

impl KeptLaunch {
    pub fn new(program: &AnyProgram, launch: &Launch<'_>) -> Self {
        Self {
            program: Kept(program),
            number: launch.number,
            groups: launch.groups,
            buffers: launch.buffers.iter().map(|&memory| Kept(memory)).collect(),
            scalars: launch.scalars.to_vec(),
            tensor_maps: launch.tensor_maps.to_vec(),
        }
    }

    /// # Safety
    ///
    /// As for [`Kept::get`].
    pub unsafe fn with<R>(&self, call: impl FnOnce(&AnyProgram, &Launch<'_>) -> R) -> R {
        let Self { number, groups, ref scalars, ref tensor_maps, .. } = *self;
        // SAFETY: the caller's promise.
        let (program, buffers) =
            unsafe { (self.program.get(), Vec::from_iter(self.buffers.iter().map(|it| it.get()))) };
        call(program, &Launch { number, groups, buffers: &buffers, scalars, tensor_maps })
    }
}
