//! NVIDIA's driver API: a peer itself, and the ground for cuBLAS and cuSOLVER.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::ptr::null_mut;
use std::time::Duration;

use compat::DeviceInfo;
use libloading::Library;

use super::{Defer, Direction, In, Race, Raw, call, functions, open, wall_timer};
use crate::Result;
use crate::bench::Timer;

const STREAM_NON_BLOCKING: u32 = 1;
const CAPTURE_MODE_RELAXED: u32 = 2;
const COMPUTE_CAPABILITY_MAJOR: i32 = 75;
const COMPUTE_CAPABILITY_MINOR: i32 = 76;

/// The kernel of `bench launch`.
const INCREMENT: &CStr = c".version 6.0
.target sm_50
.address_size 64
.visible .entry increment(.param .u64 count) {
    .reg .u64 address;
    .reg .u32 value;
    ld.param.u64 address, [count];
    ld.global.u32 value, [address];
    add.u32 value, value, 1;
    st.global.u32 [address], value;
    ret;
}";

functions!(Driver {
    cuInit(u32) -> i32;
    cuDeviceGetCount(*mut i32) -> i32;
    cuDeviceGetByPCIBusId(*mut i32, *const c_char) -> i32;
    cuDeviceGetName(*mut u8, i32, i32) -> i32;
    cuDeviceGetAttribute(*mut i32, i32, i32) -> i32;
    cuDevicePrimaryCtxRetain(*mut Raw, i32) -> i32;
    cuCtxSetCurrent(Raw) -> i32;
    cuStreamCreate(*mut Raw, u32) -> i32;
    cuStreamSynchronize(Raw) -> i32;
    cuStreamDestroy_v2(Raw) -> i32;
    cuEventCreate(*mut Raw, u32) -> i32;
    cuEventRecord(Raw, Raw) -> i32;
    cuEventElapsedTime(*mut f32, Raw, Raw) -> i32;
    cuEventDestroy_v2(Raw) -> i32;
    cuMemAlloc_v2(*mut Raw, usize) -> i32;
    cuMemFree_v2(Raw) -> i32;
    cuMemHostAlloc(*mut Raw, usize, u32) -> i32;
    cuMemFreeHost(Raw) -> i32;
    cuMemcpyAsync(Raw, In, usize, Raw) -> i32;
    cuMemsetD8Async(Raw, u8, usize, Raw) -> i32;
    cuModuleLoadData(*mut Raw, *const c_char) -> i32;
    cuModuleGetFunction(*mut Raw, Raw, *const c_char) -> i32;
    cuModuleUnload(Raw) -> i32;
    cuLaunchKernel(Raw, u32, u32, u32, u32, u32, u32, u32, Raw, *mut Raw, *mut Raw) -> i32;
    cuStreamBeginCapture_v2(Raw, u32) -> i32;
    cuStreamEndCapture(Raw, *mut Raw) -> i32;
    cuGraphInstantiateWithFlags(*mut Raw, Raw, u64) -> i32;
    cuGraphLaunch(Raw, Raw) -> i32;
    cuGraphExecDestroy(Raw) -> i32;
    cuGraphDestroy(Raw) -> i32;
});

/// A stream on a card's primary context, and the memory allocated through it.
pub(super) struct Session {
    pub driver: Driver,
    device: i32,
    context: Raw,
    pub stream: Raw,
    allocations: RefCell<Vec<Raw>>,
}

/// Opens a library of the toolkit, from the library path or the toolkit's usual home.
pub(super) fn open_toolkit(name: &str, majors: [u32; 2]) -> Option<&'static Library> {
    let names = majors.map(|major| {
        let file = format!("lib{name}.so.{major}");
        [format!("/usr/local/cuda/lib64/{file}"), format!("{name}64_{major}.dll"), file]
    });
    open(&names.iter().flat_map(|names| names.iter().rev()).map(String::as_str).collect::<Vec<_>>())
}

impl Session {
    /// Opens the card that `info` describes, through whichever backend, if it is NVIDIA's.
    pub fn open(info: &DeviceInfo) -> Result<Option<Self>> {
        let is_nvidia = info.vendor.as_ref().is_some_and(|vendor| vendor.contains("NVIDIA"));
        let library = is_nvidia.then(|| open(&["libcuda.so.1", "nvcuda.dll"])).flatten();
        let Some(library) = library else { return Ok(None) };
        let driver = Driver::load(library, "")?;
        let (mut context, mut stream) = (null_mut(), null_mut());
        // SAFETY: each pointer is to a live variable. The context stays retained for the next case.
        let device = unsafe {
            call!(driver, cuInit(0))?;
            let device = driver.find(info)?;
            call!(driver, cuDevicePrimaryCtxRetain(&mut context, device))?;
            call!(driver, cuCtxSetCurrent(context))?;
            call!(driver, cuStreamCreate(&mut stream, STREAM_NON_BLOCKING))?;
            device
        };
        Ok(Some(Self { driver, device, context, stream, allocations: RefCell::default() }))
    }

    pub fn compute_capability(&self) -> Result<[i32; 2]> {
        let (driver, mut major, mut minor) = (&self.driver, 0, 0);
        // SAFETY: each pointer is to a live variable.
        unsafe {
            call!(driver, cuDeviceGetAttribute(&mut major, COMPUTE_CAPABILITY_MAJOR, self.device))?;
            call!(driver, cuDeviceGetAttribute(&mut minor, COMPUTE_CAPABILITY_MINOR, self.device))?;
        }
        Ok([major, minor])
    }

    pub fn zeros(&self, bytes: usize) -> Result<Raw> {
        let pointer = self.allocate(bytes)?;
        // SAFETY: the allocation has this size, and is freed only once the stream is idle.
        unsafe { call!(self.driver, cuMemsetD8Async(pointer, 0, bytes, self.stream)) }?;
        Ok(pointer)
    }

    pub fn allocate(&self, bytes: usize) -> Result<Raw> {
        let mut pointer = null_mut();
        // SAFETY: the pointer is to a live variable.
        unsafe { call!(self.driver, cuMemAlloc_v2(&mut pointer, bytes.max(1))) }?;
        self.allocations.borrow_mut().push(pointer);
        Ok(pointer)
    }

    /// # Safety
    ///
    /// Both ranges stay valid until the stream has been waited for.
    pub unsafe fn copy(&self, to: Raw, from: In, bytes: usize) -> Result<()> {
        // SAFETY: the caller keeps both ranges valid.
        unsafe { call!(self.driver, cuMemcpyAsync(to, from, bytes, self.stream)) }
    }

    pub fn upload<T>(&self, data: &[T]) -> Result<Raw> {
        let pointer = self.allocate(size_of_val(data))?;
        // SAFETY: both ranges have this size, and the wait comes before the borrow ends.
        unsafe { self.copy(pointer, data.as_ptr().cast(), size_of_val(data)) }?;
        self.wait().map(|()| pointer)
    }

    /// # Safety
    ///
    /// `from` is device memory of at least `len` elements, which are valid as `T`.
    pub unsafe fn download<T: Copy>(&self, from: Raw, len: usize) -> Result<Vec<T>> {
        let mut data = Vec::<T>::with_capacity(len);
        // SAFETY: both ranges have this size, and the copy has ended before the elements count.
        unsafe {
            self.copy(data.as_mut_ptr().cast(), from, len * size_of::<T>())?;
            self.wait()?;
            data.set_len(len);
        }
        Ok(data)
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the stream is live.
        unsafe { call!(self.driver, cuStreamSynchronize(self.stream)) }
    }

    /// The time between two events that lie round `work` on the stream.
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let (driver, mut start, mut end, mut ms) = (&self.driver, null_mut(), null_mut(), 0.0);
        // SAFETY: each pointer is to a live variable, and the events are destroyed last.
        unsafe {
            call!(driver, cuCtxSetCurrent(self.context))?;
            call!(driver, cuEventCreate(&mut start, 0))?;
            call!(driver, cuEventCreate(&mut end, 0))?;
            let _events =
                [start, end].map(|event| Defer(move || _ = (driver.cuEventDestroy_v2)(event)));
            call!(driver, cuEventRecord(start, self.stream))?;
            work()?;
            call!(driver, cuEventRecord(end, self.stream))?;
            self.wait()?;
            call!(driver, cuEventElapsedTime(&mut ms, start, end))?;
        }
        Ok(Duration::try_from_secs_f64(f64::from(ms) / 1e3)?)
    }
}

impl Driver {
    /// The card at the same PCI address, or else the first of the same name.
    fn find(&self, info: &DeviceInfo) -> Result<i32> {
        let address = CString::new(info.pci_address.map(|a| a.to_string()).unwrap_or_default())?;
        let (mut device, mut count) = (0, 0);
        // SAFETY: each pointer is to a live variable, and the name has the room that is stated.
        unsafe {
            if call!(self, cuDeviceGetByPCIBusId(&mut device, address.as_ptr())).is_ok() {
                return Ok(device);
            }
            call!(self, cuDeviceGetCount(&mut count))?;
            for device in 0..count {
                let mut name = [0; 256];
                call!(self, cuDeviceGetName(name.as_mut_ptr(), name.len() as i32, device))?;
                if CStr::from_bytes_until_nul(&name)?.to_bytes() == info.name.as_bytes() {
                    return Ok(device);
                }
            }
        }
        Err(format!("NVIDIA's driver does not show {}", info.name).into())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.wait();
        // SAFETY: the stream is idle, and each handle is released once.
        unsafe {
            self.allocations
                .take()
                .into_iter()
                .for_each(|memory| _ = (self.driver.cuMemFree_v2)(memory));
            (self.driver.cuStreamDestroy_v2)(self.stream);
        }
    }
}

pub fn launch(info: &DeviceInfo, race: Race<'_>) -> Result<Option<Duration>> {
    with_increment(info, |session, launch| race(&mut wall_timer(launch, || session.wait())))
}

/// A graph of a chain of so many launches.
pub fn replay(info: &DeviceInfo, launches: u32, race: Race<'_>) -> Result<Option<Duration>> {
    with_increment(info, |session, launch| {
        let (driver, stream, mut graph, mut executable) =
            (&session.driver, session.stream, null_mut(), null_mut());
        // SAFETY: each pointer is to a live variable, and the timer waits for the stream before it returns.
        unsafe {
            call!(driver, cuStreamBeginCapture_v2(stream, CAPTURE_MODE_RELAXED))?;
            (0..launches).try_for_each(|_| launch())?;
            call!(driver, cuStreamEndCapture(stream, &mut graph))?;
            let _graph = Defer(|| _ = (driver.cuGraphDestroy)(graph));
            call!(driver, cuGraphInstantiateWithFlags(&mut executable, graph, 0))?;
            let _executable = Defer(|| _ = (driver.cuGraphExecDestroy)(executable));
            race(&mut wall_timer(
                || call!(driver, cuGraphLaunch(executable, stream)),
                || session.wait(),
            ))
        }
    })
}

/// Gives `time` a session, and a function that launches [`INCREMENT`] on its stream.
fn with_increment(
    info: &DeviceInfo,
    time: impl FnOnce(&Session, &dyn Fn() -> Result<()>) -> Result<Duration>,
) -> Result<Option<Duration>> {
    let Some(session) = Session::open(info)? else { return Ok(None) };
    let (driver, stream, mut count) = (&session.driver, session.stream, session.upload(&[0u32])?);
    let (mut module, mut kernel, mut arguments) =
        (null_mut(), null_mut(), [(&raw mut count).cast()]);
    // SAFETY: the kernel's one argument is a word of device memory, and it ends before the unload.
    unsafe {
        call!(driver, cuModuleLoadData(&mut module, INCREMENT.as_ptr()))?;
        let _module = Defer(|| _ = (driver.cuModuleUnload)(module));
        call!(driver, cuModuleGetFunction(&mut kernel, module, c"increment".as_ptr()))?;
        let arguments = arguments.as_mut_ptr();
        let launch = || {
            call!(
                driver,
                cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, null_mut())
            )
        };
        time(&session, &launch).map(Some)
    }
}

pub fn copy(info: &DeviceInfo, direction: Direction, bytes: usize) -> Result<Option<Duration>> {
    let Some(session) = Session::open(info)? else { return Ok(None) };
    let (driver, device, mut host) = (&session.driver, session.allocate(bytes)?, null_mut());
    // SAFETY: every allocation has `bytes`, and freeing pinned memory waits for the device.
    unsafe {
        call!(driver, cuMemHostAlloc(&mut host, bytes, 0))?;
        let _host = Defer(|| _ = (driver.cuMemFreeHost)(host));
        let (to, from) = match direction {
            Direction::Upload => (device, host),
            Direction::Download => (host, device),
            Direction::OnDevice => (session.allocate(bytes)?, device),
        };
        wall_timer(|| session.copy(to, from, bytes), || session.wait()).median().map(Some)
    }
}

/// Holds a context on the card, if it is NVIDIA's. Under Vulkan alone, those lower their clock between short calls.
pub fn keep_awake(info: &DeviceInfo) -> impl Sized {
    Session::open(info)
}
