//! An open device: a context of its own.

use std::collections::HashMap;
use std::ptr;
use std::sync::{Arc, Weak};

use ocl::ffi::{CL_CONTEXT_PLATFORM, CL_QUEUE_PROFILING_ENABLE, cl_context, cl_device_id};
use parking_lot::Mutex;

use super::handle::Handle;
use super::turns::Turns;
use super::{Adapter, Memory, Program, Queue, loader};
use crate::backend::{DeviceApi, KernelCache, MemoryKind};
use crate::backends::{AnyMemory, AnyProgram, AnyQueue};
use crate::{MemoryInfo, Result, ir};

pub struct Device {
    pub(super) adapter: Adapter,
    pub(super) shared: Arc<Shared>,
    /// By the hash of the source, since the driver takes kernels with the same source for one.
    turns: Mutex<HashMap<blake3::Hash, Weak<Mutex<Turns>>>>,
    /// PoCL's profiling queues. No launch can end while it makes a binary, so one would seem to last that long.
    stalling_queues: Mutex<Vec<Weak<Handle>>>,
}

/// What a device's allocations need until they are freed.
pub(super) struct Shared {
    /// For mapping and placing memory. It never waits behind a user's work.
    pub service_queue: Handle,
    pub context: Handle,
}

impl Device {
    pub(super) fn open(adapter: Adapter) -> Result<Self> {
        let id = adapter.id;
        let properties = [CL_CONTEXT_PLATFORM as isize, id.platform as isize, 0];
        // SAFETY: the properties end in zero, there is one device, and a context is what is made.
        let context = unsafe {
            Handle::new(loader::clReleaseContext, |status| {
                let properties = properties.as_ptr();
                loader::clCreateContext(properties, 1, &id.device, None, ptr::null_mut(), status)
            })
        };
        let context = context.map_err(|status| status.error("creating an OpenCL context"))?;
        let service_queue = command_queue(&context, &adapter, 0)?;
        let shared = Arc::new(Shared { service_queue, context });
        Ok(Self { adapter, shared, turns: Mutex::default(), stalling_queues: Mutex::default() })
    }

    pub(super) fn turns_of(&self, source: &str) -> Arc<Mutex<Turns>> {
        let mut all = self.turns.lock();
        all.retain(|_, turns| turns.strong_count() > 0);
        let entry = all.entry(blake3::hash(source.as_bytes())).or_default();
        let turns = entry.upgrade().unwrap_or_default();
        *entry = Arc::downgrade(&turns);
        turns
    }

    /// A failure is left for the queue's own next wait to report.
    pub(super) fn finish_stalling_queues(&self) {
        let queues = self.stalling_queues.lock().clone();
        for queue in queues.iter().filter_map(Weak::upgrade) {
            // SAFETY: the queue is live.
            unsafe { loader::clFinish(queue.raw()) };
        }
    }

    pub fn raw_context(&self) -> cl_context {
        self.shared.context.raw()
    }

    pub fn raw_device(&self) -> cl_device_id {
        self.adapter.id.device
    }
}

fn command_queue(context: &Handle, adapter: &Adapter, properties: u64) -> Result<Handle> {
    // SAFETY: the device is the context's, and a queue is what is made.
    let queue = unsafe {
        Handle::new(loader::clReleaseCommandQueue, |status| {
            loader::clCreateCommandQueue(context.raw(), adapter.id.device, properties, status)
        })
    };
    queue.map_err(|status| status.error("creating an OpenCL queue"))
}

impl DeviceApi for Device {
    fn memory(&self) -> MemoryInfo {
        let total_bytes = self.adapter.info.global_memory_bytes;
        MemoryInfo { total_bytes, free_bytes: self.adapter.id.free_bytes() }
    }

    fn allocate(&self, bytes: usize, kind: MemoryKind) -> Result<AnyMemory> {
        Memory::allocate(self, bytes, kind).map(Into::into)
    }

    fn compile(&self, kernel: &ir::Kernel, cache: &KernelCache) -> Result<AnyProgram> {
        Program::compile(self, kernel, cache).map(AnyProgram::OpenCl)
    }

    fn create_queue(&self, profiling: bool) -> Result<AnyQueue> {
        let properties = if profiling { CL_QUEUE_PROFILING_ENABLE } else { 0 };
        let queue = Arc::new(command_queue(&self.shared.context, &self.adapter, properties)?);
        if profiling && self.adapter.is_pocl_on_cpu {
            let mut all = self.stalling_queues.lock();
            all.retain(|queue| queue.strong_count() > 0);
            all.push(Arc::downgrade(&queue));
        }
        Ok(Queue(queue).into())
    }
}
