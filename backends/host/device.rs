//! The open host device.

use super::info::Mode;
use super::interpreter::Code;
use super::{Memory, Program, Queue, native, system_memory};
use crate::backend::{DeviceApi, KernelCache, MemoryKind};
use crate::backends::{AnyDevice, AnyMemory, AnyProgram, AnyQueue, DeviceProfile};
use crate::{Error, MemoryInfo, Result, ir};

pub struct Device {
    /// For messages.
    pub(super) name: String,
    pub(super) mode: Mode,
    pub(super) profile: Option<&'static DeviceProfile>,
}

impl DeviceApi for Device {
    fn memory(&self) -> MemoryInfo {
        system_memory()
    }

    fn allocate(&self, bytes: usize, kind: MemoryKind) -> Result<AnyMemory> {
        #[cfg(test)]
        super::trouble::at(super::trouble::Step::Allocate)?;
        Memory::new(bytes, kind).map(Into::into).ok_or_else(|| Error::OutOfMemory {
            bytes: bytes as u64,
            device: self.name.clone(),
            reason: "the operating system has no more to give".into(),
        })
    }

    /// Compiling takes less time than reading a cache entry would.
    fn compile(&self, kernel: &ir::Kernel, cache: &KernelCache) -> Result<AnyProgram> {
        #[cfg(test)]
        super::trouble::at(super::trouble::Step::Compile)?;
        if let Some(profile) = self.profile.filter(|_| cache.dump_directory.is_some()) {
            profile.dump(kernel, cache)?;
        }
        let idle = || ir::Kernel { body: Vec::new(), ..kernel.clone() };
        let code = match self.mode {
            Mode::Print => Code::compile(&idle(), &self.name)?,
            Mode::Run | Mode::Check => Code::compile(kernel, &self.name)?,
        };
        let native = (self.mode == Mode::Run).then(|| native::Code::compile(kernel)).flatten();
        Ok(AnyProgram::Host(Program::new(code, native, self.mode == Mode::Check)))
    }

    fn create_queue(&self, _profiling: bool) -> Result<AnyQueue> {
        Ok(Queue::new()?.into())
    }

    fn reach(&self, other: &AnyDevice) -> Result<bool> {
        Ok(matches!(other, AnyDevice::Host(_)))
    }
}
