//! Builds a kernel from source, or from the binary of an earlier build.

use std::ffi::CString;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ocl::ffi::*;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::handle::{Handle, Status, query_one, query_text};
use super::turns::Turns;
use super::{Device, loader};
use crate::backend::KernelCache;
use crate::backends::c;
use crate::backends::intrinsics::Intrinsics;
use crate::{Error, Result, ir};

/// The most registers that NVIDIA's cards give a work-item.
const MAX_REGISTERS: usize = 255;

pub struct Program {
    /// Its arguments are shared state, so it is locked from setting them to the enqueue.
    pub(super) kernel: Mutex<Handle>,
    pub(super) group_size: usize,
    pub(super) turns: Option<Arc<Mutex<Turns>>>,
    scalar_bytes: Vec<usize>,
    has_been_timed: AtomicBool,
}

impl Program {
    pub(super) fn compile(
        device: &Device,
        kernel: &ir::Kernel,
        cache: &KernelCache,
    ) -> Result<Self> {
        #[cfg(unix)]
        check_stack(&device.adapter.info, kernel)?;
        let source = c::print(kernel, device.adapter.target).text;
        let program = device.build(&kernel.name, &source, &options(device, kernel), cache)?;
        // SAFETY: the program is built, the name ends in a zero, and a kernel is what is made.
        let handle = unsafe {
            Handle::new(loader::clReleaseKernel, |status| {
                loader::clCreateKernel(program.raw(), c::ENTRY.as_ptr(), status)
            })
        };
        Ok(Self {
            kernel: Mutex::new(handle.map_err(|status| status.error("loading a kernel"))?),
            group_size: kernel.group_size as usize,
            turns: device.adapter.takes_turns().then(|| device.turns_of(&source)),
            scalar_bytes: kernel.scalars.iter().map(|ty| ty.size_bytes()).collect(),
            has_been_timed: false.into(),
        })
    }

    /// Whether no profiling queue has asked before.
    pub(super) fn take_first_timed_launch(&self) -> bool {
        !self.has_been_timed.swap(true, Ordering::Relaxed)
    }

    /// The scalar arguments as a C struct: each is aligned to its size, and so is the whole.
    pub(super) fn pack(&self, scalars: &[u64]) -> SmallVec<[u32; 64]> {
        let (mut words, mut alignment) = (SmallVec::new(), 1);
        for (&bits, &bytes) in scalars.iter().zip(&self.scalar_bytes) {
            if bytes == 4 {
                words.push(bits as u32);
            } else {
                alignment = 2;
                words.resize(words.len().next_multiple_of(2), 0);
                words.extend(bytemuck::cast::<u64, [u32; 2]>(bits));
            }
        }
        words.resize(words.len().next_multiple_of(alignment), 0);
        words
    }
}

/// A CPU's driver may keep a whole work-group's private arrays on the stack of one plain thread.
#[cfg(unix)]
fn check_stack(info: &crate::DeviceInfo, kernel: &ir::Kernel) -> Result<()> {
    let (mut attributes, mut stack_bytes) = (std::mem::MaybeUninit::uninit(), 0);
    // SAFETY: the attributes are initialised, read and destroyed, in that order.
    unsafe {
        libc::pthread_attr_init(attributes.as_mut_ptr());
        libc::pthread_attr_getstacksize(attributes.as_ptr(), &mut stack_bytes);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    let each: usize = kernel.private.iter().map(ir::Array::size_bytes).sum();
    // The rest is for the work-items' other values.
    let (need, limit) = (each as u64 * u64::from(kernel.group_size), stack_bytes as u64 / 8 * 7);
    if info.kind != crate::DeviceKind::Cpu || need <= limit {
        return Ok(());
    }
    let (kernel, device) = (kernel.name.clone(), info.name.clone());
    Err(Error::LimitExceeded {
        kernel,
        device,
        resource: "bytes of private memory for one work-group",
        need,
        limit,
    })
}

fn options(device: &Device, kernel: &ir::Kernel) -> String {
    let adapter = &device.adapter;
    let mut options = "-w".to_owned();
    if adapter.id.rounds_division_correctly() {
        options += " -cl-fp32-correctly-rounded-divide-sqrt";
    }
    // Only Intel's own sub-group functions exist in OpenCL C 1.2.
    if adapter.target.needs_sub_group_functions(kernel) {
        options += match (adapter.info.major_version, adapter.target.intrinsics) {
            (Some(3..), _) => " -cl-std=CL3.0",
            (Some(2), _) | (_, Intrinsics::Amd { .. }) => " -cl-std=CL2.0",
            _ => "",
        };
    }
    // NVIDIA's OpenCL has no launch bounds, but a cap on registers does their work.
    if adapter.target.sm().is_some()
        && let Some(registers) = adapter.info.max_registers_per_work_group
        && let Some(groups) = kernel.groups_per_unit
    {
        let items = kernel.group_size.next_multiple_of(32) as usize * groups.max(1) as usize;
        let cap = (registers / items / 8 * 8).clamp(32, MAX_REGISTERS);
        options += &format!(" -cl-nv-maxrregcount={cap}");
    }
    options
}

impl Device {
    /// Builds OpenCL C for this device, through the cache. `name` is for messages.
    pub fn build(
        &self,
        name: &str,
        source: &str,
        options: &str,
        cache: &KernelCache,
    ) -> Result<Handle> {
        let info = &self.adapter.info;
        let driver = info.driver_version.as_deref().unwrap_or_default();
        let key = [source, options, &self.adapter.platform_name, driver, &info.name];

        cache.dump(name, "cl", source)?;
        let cached = cache.load(&key).and_then(|binary| self.program_of_binary(&binary).ok());
        if let Some(program) = cached.filter(|program| self.build_program(program, options).is_ok())
        {
            return Ok(program);
        }
        let program = self.program_of_source(source);
        let program = program.map_err(|status| status.error("creating an OpenCL program"))?;
        self.build_program(&program, options)
            .map_err(|log| Error::Compile { kernel: name.into(), log })?;
        // Asking for the binary makes some drivers compile again, so it is done only to keep it.
        if cache.directory.is_some() {
            self.finish_stalling_queues();
            if let Some(binary) = binary_of(&program) {
                cache.store(&key, &binary);
            }
        }
        Ok(program)
    }

    fn program_of_source(&self, source: &str) -> Result<Handle, Status> {
        // A length of zero would mean that the text ends in a zero.
        let source = if source.is_empty() { " " } else { source };
        let (context, text) = (self.raw_context(), source.as_ptr().cast());
        // SAFETY: there is one string, of the length given, and a program is what is made.
        unsafe {
            Handle::new(loader::clReleaseProgram, |status| {
                loader::clCreateProgramWithSource(context, 1, &text, &source.len(), status)
            })
        }
    }

    fn program_of_binary(&self, binary: &[u8]) -> Result<Handle, Status> {
        let (context, device) = (self.raw_context(), self.raw_device());
        let (length, bytes) = (binary.len(), binary.as_ptr());
        // SAFETY: there is one device and one binary, which the cache checked is this driver's own.
        unsafe {
            Handle::new(loader::clReleaseProgram, |status| {
                loader::clCreateProgramWithBinary(
                    context,
                    1,
                    &device,
                    &length,
                    &bytes,
                    null_mut(),
                    status,
                )
            })
        }
    }

    /// The error is the compiler's log.
    fn build_program(&self, program: &Handle, options: &str) -> Result<(), String> {
        let (program, device) = (program.raw(), self.raw_device());
        let options = CString::new(options).map_err(|error| error.to_string())?;
        // SAFETY: the program is of this device's context, and with no callback the call blocks.
        let status = unsafe {
            loader::clBuildProgram(program, 1, &device, options.as_ptr(), None, null_mut())
        };
        Status(status).result().map_err(|status| {
            // SAFETY: the program is live, and `query_text` gives the room that it states.
            let log = query_text(|room, value, size| unsafe {
                loader::clGetProgramBuildInfo(
                    program,
                    device,
                    CL_PROGRAM_BUILD_LOG,
                    room,
                    value,
                    size,
                )
            });
            log.unwrap_or_else(|| status.name())
        })
    }
}

fn binary_of(program: &Handle) -> Option<Vec<u8>> {
    // SAFETY: the program has one device, so it has one size, and `query_one` gives room for that.
    let bytes = query_one::<usize>(|room, value, size| unsafe {
        loader::clGetProgramInfo(program.raw(), CL_PROGRAM_BINARY_SIZES, room, value, size)
    });
    let mut binary = vec![0; bytes.ok().filter(|&bytes| bytes > 0)?];
    let mut places = [binary.as_mut_ptr()];
    let (room, value) = (size_of_val(&places), places.as_mut_ptr().cast());
    // SAFETY: the one place has the size that the driver asked for.
    let status = unsafe {
        loader::clGetProgramInfo(program.raw(), CL_PROGRAM_BINARIES, room, value, null_mut())
    };
    Status(status).result().ok().map(|()| binary)
}
