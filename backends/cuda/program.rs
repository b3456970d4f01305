//! Compiles a kernel to a cubin and loads it.

use std::ptr;
use std::sync::Arc;

use cudarc::driver::CudaContext;
use cudarc::driver::sys::{self, CUfunction, CUfunction_attribute, CUmodule};

use super::{Device, During};
use crate::backend::KernelCache;
use crate::backends::c;
use crate::{Aspect, Error, Result, ir};

pub struct Program {
    pub(super) function: CUfunction,
    pub(super) group_size: u32,
    pub(super) dynamic_shared_bytes: u32,
    /// Whether its work-groups wait for each other.
    pub(super) is_cooperative: bool,
    module: CUmodule,
    context: Arc<CudaContext>,
}

// SAFETY: the driver's handles may be used from any thread, and a launch does not change them.
unsafe impl Send for Program {}
// SAFETY: as for `Send`.
unsafe impl Sync for Program {}

impl Device {
    /// Compiles CUDA C for this card, or finds the cubin in the cache. `name` is for messages.
    pub fn cubin(&self, name: &str, source: &str, cache: &KernelCache) -> Result<Vec<u8>> {
        let (info, nvrtc) = (&self.adapter.info, self.adapter.nvrtc);
        let variant = if info.has(Aspect::WarpGroupMatrix) { "a" } else { "" };
        let architecture = info.architecture.as_deref().unwrap_or_default();
        let architecture = format!("--gpu-architecture={architecture}{variant}");
        let options = [&architecture, "--fmad=false", "--std=c++17", "--disable-warnings"];
        let (compiler, joined) = (format!("NVRTC {:?}", nvrtc.version), options.join(" "));
        let key = [source, &joined, &compiler];

        cache.dump(name, "cu", source)?;
        if let Some(cubin) = cache.load(&key) {
            return Ok(cubin);
        }
        let cubin = nvrtc.compile(source, &options);
        let cubin = cubin.map_err(|log| Error::Compile { kernel: name.into(), log })?;
        cache.store(&key, &cubin);
        Ok(cubin)
    }
}

impl Program {
    pub(super) fn compile(
        device: &Device,
        kernel: &ir::Kernel,
        cache: &KernelCache,
    ) -> Result<Self> {
        let source = c::print(kernel, device.adapter.target);
        let cubin = device.cubin(&kernel.name, &source.text, cache)?;

        let (context, operation) = (device.context.clone(), "loading a kernel");
        context.bind_to_thread().during(operation)?;
        let mut module = ptr::null_mut();
        // SAFETY: the image is a whole cubin, from the compiler or checked by the cache.
        unsafe { sys::cuModuleLoadData(&mut module, cubin.as_ptr().cast()) }.during(operation)?;
        let mut program = Self {
            function: ptr::null_mut(),
            group_size: kernel.group_size,
            dynamic_shared_bytes: source.dynamic_shared_bytes as u32,
            is_cooperative: ir::contains(&kernel.body, &|it| {
                matches!(it, ir::Statement::Meet { .. })
            }),
            module,
            context,
        };
        // SAFETY: the module is loaded, and the name ends in a zero.
        unsafe { sys::cuModuleGetFunction(&mut program.function, module, c::ENTRY.as_ptr()) }
            .during(operation)?;
        if program.dynamic_shared_bytes > 0 {
            let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            let bytes = program.dynamic_shared_bytes as i32;
            // SAFETY: the function is loaded.
            unsafe { sys::cuFuncSetAttribute(program.function, limit, bytes) }.during(operation)?;
        }
        Ok(program)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if self.context.bind_to_thread().is_ok() {
            // SAFETY: the module is unloaded once, and the runtime keeps a program while it runs.
            let _ = unsafe { sys::cuModuleUnload(self.module) };
        }
    }
}
