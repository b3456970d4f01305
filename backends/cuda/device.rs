//! An open card: its primary context, which other CUDA libraries in the process share.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use cudarc::driver::{CudaContext, sys};

use super::graph::Graph;
use super::{Adapter, During, Memory, Program, Queue};
use crate::backend::{DeviceApi, GraphApi, KernelCache, MemoryKind};
use crate::backends::{AnyDevice, AnyMemory, AnyProgram, AnyQueue};
use crate::{MemoryInfo, Result, ir};

pub struct Device {
    pub context: Arc<CudaContext>,
    pub(super) adapter: Adapter,
    /// The size of all live managed memory.
    pub(super) managed_bytes: Arc<AtomicUsize>,
}

impl Device {
    pub(super) fn open(adapter: Adapter) -> Result<Self> {
        let context = CudaContext::new(adapter.ordinal).during("creating a CUDA context")?;
        // SAFETY: no slice exists yet, and the runtime orders all work between streams itself.
        unsafe { context.disable_event_tracking() };
        Ok(Self { context, adapter, managed_bytes: Arc::default() })
    }

    fn new_queue(&self) -> Result<Queue> {
        Ok(Queue { stream: self.context.new_stream().during("creating a CUDA stream")? })
    }
}

impl DeviceApi for Device {
    fn memory(&self) -> MemoryInfo {
        MemoryInfo {
            total_bytes: self.adapter.info.global_memory_bytes,
            free_bytes: self.context.mem_get_info().ok().map(|(free, _)| free as u64),
        }
    }

    fn allocate(&self, bytes: usize, kind: MemoryKind) -> Result<AnyMemory> {
        Memory::allocate(self, bytes, kind).map(Into::into)
    }

    fn compile(&self, kernel: &ir::Kernel, cache: &KernelCache) -> Result<AnyProgram> {
        Program::compile(self, kernel, cache).map(AnyProgram::Cuda)
    }

    fn create_queue(&self, _profiling: bool) -> Result<AnyQueue> {
        self.new_queue().map(Into::into)
    }

    fn capture(
        &self,
        enqueue: &mut dyn FnMut(&mut AnyQueue) -> Result<()>,
    ) -> Result<Option<Arc<dyn GraphApi>>> {
        Ok(Some(Arc::new(Graph::capture(self.new_queue()?, enqueue)?)))
    }

    /// All cards share one address space, but only peers copy without the host's memory.
    fn reach(&self, other: &AnyDevice) -> Result<bool> {
        use sys::CUresult::*;
        let (AnyDevice::Cuda(other), operation) = (other, "opening a link to another card") else {
            return Ok(false);
        };
        self.context.bind_to_thread().during(operation)?;
        // SAFETY: both contexts are live, and this one is current.
        match unsafe { sys::cuCtxEnablePeerAccess(other.context.cu_ctx(), 0) } {
            CUDA_SUCCESS | CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED => Ok(true),
            CUDA_ERROR_PEER_ACCESS_UNSUPPORTED
            | CUDA_ERROR_INVALID_DEVICE
            | CUDA_ERROR_TOO_MANY_PEERS => Ok(false),
            status => status.during(operation).map(|()| false),
        }
    }
}
