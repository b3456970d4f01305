//! Kernels in CUDA C, compiled by NVRTC with its default options.

use std::ffi::{CString, c_char};
use std::ptr::{null, null_mut};
use std::time::Duration;

use bytemuck::Pod;
use compat::DeviceInfo;

use super::cuda::Session;
use super::{Defer, Race, Raw, call, functions, ints, open};
use crate::Result;

/// The work-groups that a `#[kernel]` gets on a GPU, for a range of one, two or three dimensions.
const BLOCKS: [[u32; 3]; 3] = [[256, 1, 1], [32, 8, 1], [16, 4, 4]];
const TOOLKIT_LIBRARIES: &str = "/usr/local/cuda/lib64";

functions!(Nvrtc {
    nvrtcVersion(*mut i32, *mut i32) -> i32;
    nvrtcCreateProgram(
        *mut Raw, *const c_char, *const c_char, i32, *const *const c_char, *const *const c_char
    ) -> i32;
    nvrtcCompileProgram(Raw, i32, *const *const c_char) -> i32;
    nvrtcGetProgramLogSize(Raw, *mut usize) -> i32;
    nvrtcGetProgramLog(Raw, *mut u8) -> i32;
    nvrtcGetCUBINSize(Raw, *mut usize) -> i32;
    nvrtcGetCUBIN(Raw, *mut u8) -> i32;
    nvrtcDestroyProgram(*mut Raw) -> i32;
});

/// A kernel in CUDA C that does what one of ours does.
pub struct Twin<'a> {
    /// It defines `twin`, which takes the inputs and then a pointer to each output, and keeps
    /// within them.
    pub source: &'static str,
    /// The threads along each dimension, to be rounded up to whole blocks.
    pub threads: Vec<usize>,
    pub inputs: Vec<Parameter<'a>>,
}

pub enum Parameter<'a> {
    Int(usize),
    Float(f32),
    Double(f64),
    Array(&'a [u8]),
}

impl<'a> Parameter<'a> {
    pub fn array<T: Pod>(elements: &'a [T]) -> Self {
        Self::Array(bytemuck::cast_slice(elements))
    }

    /// The argument, in the low bytes of a word. CUDA's hosts are little-endian.
    fn to_word(&self, session: &Session) -> Result<u64> {
        Ok(match *self {
            Self::Int(value) => ints([value]).map(|[value]| value as u64)?,
            Self::Float(value) => value.to_bits().into(),
            Self::Double(value) => value.to_bits(),
            Self::Array(bytes) => session.upload(bytes)? as u64,
        })
    }
}

impl Nvrtc {
    fn open() -> Result<Self> {
        let names = [13, 12].map(|major| {
            let file = format!("libnvrtc.so.{major}");
            [file.clone(), format!("nvrtc64_{major}0_0.dll"), format!("{TOOLKIT_LIBRARIES}/{file}")]
        });
        let library = open(&names.iter().flatten().map(String::as_str).collect::<Vec<_>>());
        let nvrtc = Self::load(library.ok_or("NVRTC is not on the library path")?, "")?;
        let (mut major, mut minor) = (0, 0);
        // SAFETY: each pointer is to a live variable.
        unsafe { call!(nvrtc, nvrtcVersion(&mut major, &mut minor)) }?;
        // NVRTC opens this by bare name, which fails outside the library path unless it is open.
        let builtins = format!("libnvrtc-builtins.so.{major}.{minor}");
        open(&[&builtins, &format!("{TOOLKIT_LIBRARIES}/{builtins}")]);
        Ok(nvrtc)
    }

    /// Gives a cubin for a compute capability.
    fn compile(&self, source: &str, [major, minor]: [i32; 2]) -> Result<Vec<u8>> {
        let source = CString::new(source)?;
        let architecture = CString::new(format!("--gpu-architecture=sm_{major}{minor}"))?;
        let (name, mut program, mut size) = (c"twin.cu".as_ptr(), null_mut(), 0);
        // SAFETY: the strings outlive the program, which is destroyed last, and each output has the
        // size that NVRTC asks for.
        unsafe {
            call!(
                self,
                nvrtcCreateProgram(&mut program, source.as_ptr(), name, 0, null(), null())
            )?;
            let mut destroyed = program;
            let _program = Defer(move || _ = (self.nvrtcDestroyProgram)(&mut destroyed));
            if let Err(error) = call!(self, nvrtcCompileProgram(program, 1, &architecture.as_ptr()))
            {
                call!(self, nvrtcGetProgramLogSize(program, &mut size))?;
                let mut log = vec![0; size];
                call!(self, nvrtcGetProgramLog(program, log.as_mut_ptr()))?;
                let log = String::from_utf8_lossy(&log);
                return Err(format!("{error}\n{}", log.trim_end_matches('\0')).into());
            }
            call!(self, nvrtcGetCUBINSize(program, &mut size))?;
            let mut cubin = vec![0; size];
            call!(self, nvrtcGetCUBIN(program, cubin.as_mut_ptr()))?;
            Ok(cubin)
        }
    }
}

/// Runs a twin once on `N` outputs of `len` zeros, has them checked, and then times it.
pub fn run<T: Pod, const N: usize>(
    info: &DeviceInfo,
    twin: &Twin<'_>,
    len: usize,
    check: impl FnOnce(&[Vec<T>; N]) -> Result<()>,
    race: Race<'_>,
) -> Result<Option<Duration>> {
    let Some(session) = Session::open(info)? else { return Ok(None) };
    let cubin = Nvrtc::open()?.compile(twin.source, session.compute_capability()?)?;

    let block = BLOCKS[twin.threads.len() - 1];
    let mut grid = [1; 3];
    for (dimension, &threads) in twin.threads.iter().enumerate() {
        grid[dimension] = u32::try_from(threads)?.div_ceil(block[dimension]);
    }
    let inputs = twin.inputs.iter().map(|input| input.to_word(&session));
    let mut words = inputs.collect::<Result<Vec<_>>>()?;
    let outputs =
        (0..N).map(|_| session.zeros(len * size_of::<T>())).collect::<Result<Vec<_>>>()?;
    words.extend(outputs.iter().map(|&output| output as u64));
    let mut pointers: Vec<Raw> = words.iter_mut().map(|word| (&raw mut *word).cast()).collect();
    let arguments = pointers.as_mut_ptr();

    let (driver, stream) = (&session.driver, session.stream);
    let (mut module, mut kernel) = (null_mut(), null_mut());
    // SAFETY: the arguments are those that the twin takes, and it keeps within them. Each output
    // has `len` elements. Every launch is waited for before the unload.
    unsafe {
        call!(driver, cuModuleLoadData(&mut module, cubin.as_ptr().cast()))?;
        let _module = Defer(|| _ = (driver.cuModuleUnload)(module));
        call!(driver, cuModuleGetFunction(&mut kernel, module, c"twin".as_ptr()))?;
        #[rustfmt::skip]
        let launch = |_| call!(driver, cuLaunchKernel(
            kernel, grid[0], grid[1], grid[2], block[0], block[1], block[2], 0, stream, arguments,
            null_mut()
        ));
        let mut timer = |calls: u32| session.time(|| (0..calls).try_for_each(launch));

        timer(1)?;
        let mut results = [const { Vec::new() }; N];
        for (result, &output) in results.iter_mut().zip(&outputs) {
            *result = session.download(output, len)?;
        }
        check(&results)?;
        race(&mut timer).map(Some)
    }
}
