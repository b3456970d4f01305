//! The open host device.

use super::interpreter::Code;
use super::{Memory, Program, Queue, system_memory};
use crate::backend::{DeviceApi, KernelCache, MemoryKind};
use crate::backends::{AnyMemory, AnyProgram, AnyQueue};
use crate::{Error, MemoryInfo, Result, ir};

pub struct Device {
    /// For messages.
    pub(super) name: String,
    /// Whether every kernel runs under the checker.
    pub(super) check: bool,
}

impl DeviceApi for Device {
    fn memory(&self) -> MemoryInfo {
        system_memory()
    }

    fn allocate(&self, bytes: usize, kind: MemoryKind) -> Result<AnyMemory> {
        Memory::new(bytes, kind).map(Into::into).ok_or_else(|| Error::OutOfMemory {
            bytes: bytes as u64,
            device: self.name.clone(),
            reason: "the operating system has no more to give".into(),
        })
    }

    /// Compiling takes less time than reading a cache entry would.
    fn compile(&self, kernel: &ir::Kernel, _: &KernelCache) -> Result<AnyProgram> {
        Ok(AnyProgram::Host(Program::new(Code::compile(kernel, &self.name)?, self.check)))
    }

    fn create_queue(&self, _profiling: bool) -> Result<AnyQueue> {
        Ok(Queue::new()?.into())
    }
}
