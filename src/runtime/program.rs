//! Compiled kernels, and their launch.

use std::sync::Arc;

use smallvec::SmallVec;

use super::graph::Command;
use super::{Access, Device, Event, Message, Print, Queue};
use crate::backend::DeviceApi;
use crate::backends::AnyProgram;
use crate::ir::passes::slot;
use crate::{Error, Result, ir};

/// A check in a kernel that can fail, or a panic.
pub(crate) struct FaultSite {
    pub site: ir::Site,
    pub message: Message,
    /// Whether it holds an index against a bound.
    pub has_bound: bool,
    /// Whether its report has [`slot::DETAILS`].
    pub is_explained: bool,
}

/// What a launch needs to know of a traced kernel.
#[derive(Default)]
pub(crate) struct Interface {
    /// It reports fault `i` by storing `1 + i` in its slot.
    pub faults: Vec<FaultSite>,
    /// The size of its slot, if it can fault. Then its last buffer is the `U32` status memory, and its
    /// last scalar the `U32` index of the launch's slot in that.
    pub slot_words: Option<u32>,
    /// If there are any, the buffer after its arguments' is the log.
    pub prints: Vec<Print>,
    /// A hash of the kinds of its parameters, in order.
    pub signature: u64,
    /// The buffers that are matrices, and whose padding it can reach.
    pub reaches_padding: BufferSet,
    pub local: [usize; 3],
}

/// Some of a kernel's buffers. The 64th stands for all that follow it too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct BufferSet(pub u64);

impl BufferSet {
    pub fn insert(&mut self, buffer: usize) {
        self.0 |= 1 << buffer.min(63);
    }

    pub fn contains(self, buffer: usize) -> bool {
        self.0 & 1 << buffer.min(63) != 0
    }
}

/// A kernel compiled for one device.
#[derive(Clone)]
pub(crate) struct Program(Arc<Compiled>);

struct Compiled {
    native: AnyProgram,
    name: String,
    interface: Interface,
}

impl Program {
    pub fn interface(&self) -> &Interface {
        &self.0.interface
    }

    pub(super) fn name(&self) -> &str {
        &self.0.name
    }

    pub(super) fn native(&self) -> &AnyProgram {
        &self.0.native
    }

    /// The error that the words of a launch's slot stand for. The first is not zero.
    pub(super) fn fault(&self, words: &[u32]) -> Error {
        let Interface { faults, local, .. } = self.interface();
        let Some(&FaultSite { site, ref message, has_bound, is_explained }) =
            faults.get(words[0] as usize - 1)
        else {
            return Error::Driver {
                operation: "reading the status of kernels",
                message: format!(
                    "it holds {:#x}; an unsafe kernel may have overwritten it",
                    words[0]
                ),
            };
        };
        let mut reason = message.fill_in(words.get(slot::MESSAGE as usize..).unwrap_or_default());
        if is_explained {
            let (details, _) = words[slot::DETAILS as usize..].as_chunks();
            let [index, bound, item, group @ ..]: [u64; 6] = std::array::from_fn(|at| {
                let [low, high] = details[at].map(u64::from);
                high << 32 | low
            });
            if has_bound {
                reason += &format!(": the index is {index} and the length is {bound}");
            }
            let [x, y, z] = local.map(|size| size as u64);
            let id =
                [group[0] * x + item % x, group[1] * y + item / x % y, group[2] * z + item / x / y];
            reason += &match id {
                [x, 0, 0] => format!(", in work-item {x}"),
                [x, y, 0] => format!(", in work-item [{x}, {y}]"),
                _ => format!(", in work-item {id:?}"),
            };
        }
        Error::KernelFault { kernel: self.0.name.clone(), location: site, reason }
    }
}

impl Device {
    pub(crate) fn compile(&self, kernel: &ir::Kernel, interface: Interface) -> Result<Program> {
        let _span = tracing::info_span!("compile", kernel = kernel.name, device = %self).entered();
        let native = self.health().watch(self.native()?.compile(kernel, self.cache()))?;
        Ok(Program(Arc::new(Compiled { native, name: kernel.name.clone(), interface })))
    }
}

impl Queue {
    /// Launches a program, and supplies its log, its status memory and its slot.
    ///
    /// # Safety
    ///
    /// The program is this device's, the other arguments match its kernel, the grid is non-empty
    /// and within the device's limits, and the kernel touches only the regions in `accesses`, as
    /// they say.
    pub(crate) unsafe fn launch(
        &self,
        program: Program,
        groups: [u32; 3],
        accesses: &[Access<'_>],
        scalars: &mut SmallVec<[u64; 32]>,
        tensor_maps: &[ir::TensorMap],
    ) -> Result<Event> {
        if self.is_recording() {
            let (scalars, tensor_maps) = (scalars.to_vec(), tensor_maps.to_vec());
            return self.keep(Command::Launch { program, groups, scalars, tensor_maps }, accesses);
        }
        let span = || tracing::trace_span!("launch", kernel = program.0.name).entered();
        let _span = (!self.is_rehearsal).then(span);
        // SAFETY: the caller vouches for the arguments, and `submit` for the memory.
        self.submit(accesses, |submission| unsafe {
            submission.launch(self.device(), program, groups, accesses, scalars, tensor_maps)
        })
    }
}
