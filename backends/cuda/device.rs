//! An open card: its primary context, which other CUDA libraries in the process share.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use cudarc::driver::CudaContext;

use super::{Adapter, During, Memory, Program, Queue};
use crate::backend::{DeviceApi, KernelCache, MemoryKind};
use crate::backends::{AnyMemory, AnyProgram, AnyQueue};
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
        let stream = self.context.new_stream().during("creating a CUDA stream")?;
        Ok(Queue { stream }.into())
    }
}
