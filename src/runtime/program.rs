//! Compiled kernels, and their launch.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Access, Device, Event, FaultSite, Queue};
use crate::backend::{DeviceApi, Launch, QueueApi};
use crate::backends::AnyProgram;
use crate::{Result, ir};

/// A kernel compiled for one device, which keeps it for as long as it is open.
#[derive(Clone)]
pub(crate) struct Program {
    native: Arc<AnyProgram>,
    name: Arc<str>,
    /// Where its faults are numbered from, if it has any.
    ticket: Option<u32>,
}

impl Device {
    /// Compiles a kernel. If it has `faults`, its last buffer is a `U32` status word and its last
    /// scalar a `U32` ticket; it reports fault `i` by storing `ticket + 1 + i` in that word.
    pub(crate) fn compile(&self, kernel: &ir::Kernel, faults: Vec<FaultSite>) -> Result<Program> {
        let _span = tracing::info_span!("compile", kernel = kernel.name, device = %self).entered();
        let native = Arc::new(self.health().watch(self.native()?.compile(kernel, self.cache()))?);
        let name = Arc::from(kernel.name.as_str());
        let ticket = self.health().register(native.clone(), &name, &faults);
        Ok(Program { native, name, ticket: (!faults.is_empty()).then_some(ticket) })
    }
}

impl Queue {
    /// Launches a program, and supplies its status word and ticket.
    ///
    /// # Safety
    ///
    /// The program is this device's, the other arguments match its kernel, the grid is non-empty
    /// and within the device's limits, and the kernel touches only the regions in `buffers`, as
    /// they say.
    pub(crate) unsafe fn launch(
        &self,
        program: &Program,
        groups: [u32; 3],
        buffers: &[Access<'_>],
        scalars: &[u64],
        tensor_maps: &[ir::TensorMap],
    ) -> Result<Event> {
        let _span = tracing::trace_span!("launch", kernel = &*program.name).entered();
        self.submit(buffers, |recorder| {
            let mut buffers: SmallVec<[_; 16]> =
                buffers.iter().map(|access| access.region.storage.memory()).collect();
            let mut with_ticket = SmallVec::<[u64; 32]>::new();
            let (native, scalars) = match program.ticket {
                None => (recorder.native(), scalars),
                Some(ticket) => {
                    let (native, status) = recorder.checked(self.device().native()?)?;
                    buffers.push(status);
                    with_ticket.extend_from_slice(scalars);
                    with_ticket.push(ticket.into());
                    (native, &with_ticket[..])
                }
            };
            let launch = Launch { groups, buffers: &buffers, scalars, tensor_maps };
            // SAFETY: the caller vouches for the arguments, `submit` for the memory, and the
            // device keeps the program.
            unsafe { native.launch(&program.native, &launch) }
        })
    }
}
