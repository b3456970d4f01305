//! OpenCL's C interface: a peer itself, and the ground for CLBlast.

use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::ptr::{null, null_mut};
use std::time::Duration;

use compat::testing::Sample;
use compat::{Backend, DeviceInfo};

use super::{Direction, In, Race, Raw, call, check, functions, open, wall_timer};
use crate::Result;
use crate::bench::Timer;

const DEVICE_TYPE_ALL: u64 = 0xFFFF_FFFF;
const DEVICE_NAMES: [u32; 2] = [0x102B, 0x4038]; // CL_DEVICE_NAME, CL_DEVICE_BOARD_NAME_AMD
const MEM_READ_WRITE: u64 = 1;
const MEM_ALLOC_HOST_PTR: u64 = 1 << 4;
const MAP_READ_WRITE: u64 = 3;
const QUEUE_PROFILING_ENABLE: u64 = 2;
const PROFILING_COMMAND_END: u32 = 0x1283;

/// The kernel of `bench launch`.
const INCREMENT: &CStr = c"__kernel void increment(__global uint* count) { *count += 1; }";

type Release = unsafe extern "system" fn(Raw) -> i32;

functions!(Api {
    clGetPlatformIDs(u32, *mut Raw, *mut u32) -> i32;
    clGetDeviceIDs(Raw, u64, u32, *mut Raw, *mut u32) -> i32;
    clGetDeviceInfo(Raw, u32, usize, *mut u8, *mut usize) -> i32;
    clCreateContext(In, u32, *const Raw, In, Raw, *mut i32) -> Raw;
    clCreateCommandQueue(Raw, Raw, u64, *mut i32) -> Raw;
    clCreateBuffer(Raw, u64, usize, Raw, *mut i32) -> Raw;
    clCreateProgramWithSource(Raw, u32, *const *const c_char, *const usize, *mut i32) -> Raw;
    clBuildProgram(Raw, u32, In, In, In, Raw) -> i32;
    clCreateKernel(Raw, *const c_char, *mut i32) -> Raw;
    clSetKernelArg(Raw, u32, usize, *const Raw) -> i32;
    clEnqueueNDRangeKernel(Raw, Raw, u32, In, *const usize, *const usize, u32, In, Raw) -> i32;
    clEnqueueWriteBuffer(Raw, Raw, u32, usize, usize, In, u32, In, Raw) -> i32;
    clEnqueueReadBuffer(Raw, Raw, u32, usize, usize, Raw, u32, In, Raw) -> i32;
    clEnqueueCopyBuffer(Raw, Raw, Raw, usize, usize, usize, u32, In, Raw) -> i32;
    clEnqueueMapBuffer(Raw, Raw, u32, u64, usize, usize, u32, In, Raw, *mut i32) -> Raw;
    clEnqueueUnmapMemObject(Raw, Raw, Raw, u32, In, Raw) -> i32;
    clEnqueueMarkerWithWaitList(Raw, u32, In, *mut Raw) -> i32;
    clGetEventProfilingInfo(Raw, u32, usize, *mut u64, *mut usize) -> i32;
    clFlush(Raw) -> i32;
    clFinish(Raw) -> i32;
    clReleaseContext(Raw) -> i32;
    clReleaseCommandQueue(Raw) -> i32;
    clReleaseMemObject(Raw) -> i32;
    clReleaseProgram(Raw) -> i32;
    clReleaseKernel(Raw) -> i32;
    clReleaseEvent(Raw) -> i32;
});

impl Api {
    /// The first device of this name.
    fn find(&self, name: &str) -> Result<Raw> {
        let list = |query: &dyn Fn(u32, *mut Raw, *mut u32) -> i32| {
            let (mut ids, mut count) = ([null_mut(); 64], 0);
            query(ids.len() as u32, ids.as_mut_ptr(), &mut count);
            ids.into_iter().take(count as usize)
        };
        // SAFETY: each array has the room that is stated.
        let found = unsafe {
            let has_name = |device, query| {
                let mut text = [0; 1024];
                (self.clGetDeviceInfo)(device, query, text.len(), text.as_mut_ptr(), null_mut());
                String::from_utf8_lossy(&text).trim_end_matches('\0').trim() == name
            };
            list(&|room, ids, count| (self.clGetPlatformIDs)(room, ids, count))
                .flat_map(|platform| {
                    list(&|room, ids, count| {
                        (self.clGetDeviceIDs)(platform, DEVICE_TYPE_ALL, room, ids, count)
                    })
                })
                .find(|&device| DEVICE_NAMES.into_iter().any(|query| has_name(device, query)))
        };
        found.ok_or_else(|| format!("OpenCL does not show {name}").into())
    }
}

/// A context, a queue, and the objects made through them.
pub(super) struct Session {
    api: Api,
    context: Raw,
    pub queue: Raw,
    objects: RefCell<Vec<(Raw, Release)>>,
}

impl Session {
    pub fn open(info: &DeviceInfo, profiling: bool) -> Result<Option<Self>> {
        let names =
            ["libOpenCL.so.1", "OpenCL.dll", "/System/Library/Frameworks/OpenCL.framework/OpenCL"];
        let library = (info.backend == Backend::OpenCl).then(|| open(&names)).flatten();
        let Some(library) = library else { return Ok(None) };
        let api = Api::load(library, "")?;
        let device = api.find(&info.name)?;
        let properties = if profiling { QUEUE_PROFILING_ENABLE } else { 0 };
        let mut s =
            Self { api, context: null_mut(), queue: null_mut(), objects: RefCell::default() };
        // SAFETY: the device is the loader's own, and each release matches what is made.
        unsafe {
            s.context = s.own(s.api.clReleaseContext, |status| {
                (s.api.clCreateContext)(null(), 1, &device, null(), null_mut(), status)
            })?;
            s.queue = s.own(s.api.clReleaseCommandQueue, |status| {
                (s.api.clCreateCommandQueue)(s.context, device, properties, status)
            })?;
        }
        Ok(Some(s))
    }

    /// Keeps what `create` makes until the session ends.
    ///
    /// # Safety
    ///
    /// `release` is the function that releases it.
    unsafe fn own(&self, release: Release, create: impl FnOnce(&mut i32) -> Raw) -> Result<Raw> {
        let mut status = 0;
        let object = create(&mut status);
        check(status, "creating an OpenCL object")?;
        self.objects.borrow_mut().push((object, release));
        Ok(object)
    }

    pub fn allocate(&self, bytes: usize) -> Result<Raw> {
        self.buffer(MEM_READ_WRITE, bytes)
    }

    fn buffer(&self, flags: u64, bytes: usize) -> Result<Raw> {
        // SAFETY: the context is live, there is no host pointer, and a buffer is what is made.
        unsafe {
            self.own(self.api.clReleaseMemObject, |status| {
                (self.api.clCreateBuffer)(self.context, flags, bytes, null_mut(), status)
            })
        }
    }

    pub fn upload<T>(&self, data: &[T]) -> Result<Raw> {
        let (bytes, from) = (size_of_val(data), data.as_ptr().cast());
        let to = self.allocate(bytes)?;
        // SAFETY: both ranges have this size, and the call blocks.
        unsafe {
            call!(
                self.api,
                clEnqueueWriteBuffer(self.queue, to, 1, 0, bytes, from, 0, null(), null_mut())
            )
        }?;
        Ok(to)
    }

    /// # Safety
    ///
    /// `from` is a buffer of this session.
    pub unsafe fn download<T: Sample>(&self, from: Raw, len: usize) -> Result<Vec<T>> {
        let mut data = vec![T::from_f64(0.0); len];
        let (bytes, to) = (size_of_val(&data[..]), data.as_mut_ptr().cast());
        // SAFETY: the vector has this size, any bits are a number, and the call blocks.
        unsafe {
            call!(
                self.api,
                clEnqueueReadBuffer(self.queue, from, 1, 0, bytes, to, 0, null(), null_mut())
            )
        }?;
        Ok(data)
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the queue is live.
        unsafe { call!(self.api, clFinish(self.queue)) }
    }

    /// The time between two markers that lie round `work` on a profiling queue.
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let api = &self.api;
        // SAFETY: the queue is live, an event is what is made, and its time is 64 bits.
        unsafe {
            let mark = || {
                let event = self.own(api.clReleaseEvent, |status| {
                    let mut event = null_mut();
                    *status = (api.clEnqueueMarkerWithWaitList)(self.queue, 0, null(), &mut event);
                    event
                })?;
                call!(api, clFlush(self.queue)).map(|()| event)
            };
            let nanoseconds = |event| {
                let mut time = 0;
                call!(
                    api,
                    clGetEventProfilingInfo(event, PROFILING_COMMAND_END, 8, &mut time, null_mut())
                )
                .map(|()| time)
            };
            let start = mark()?;
            work()?;
            let end = mark()?;
            self.wait()?;
            Ok(Duration::from_nanos(nanoseconds(end)?.saturating_sub(nanoseconds(start)?)))
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        for (object, release) in self.objects.take().into_iter().rev() {
            // SAFETY: each object is released once, and OpenCL keeps those that work still uses.
            unsafe { release(object) };
        }
    }
}

pub fn launch(info: &DeviceInfo, race: Race<'_>) -> Result<Option<Duration>> {
    let Some(session) = Session::open(info, false)? else { return Ok(None) };
    let (api, queue, count) = (&session.api, session.queue, session.upload(&[0u32])?);
    // SAFETY: each release matches what is made, and the kernel's one argument is a buffer.
    unsafe {
        let program = session.own(api.clReleaseProgram, |status| {
            (api.clCreateProgramWithSource)(session.context, 1, &INCREMENT.as_ptr(), null(), status)
        })?;
        call!(api, clBuildProgram(program, 0, null(), null(), null(), null_mut()))?;
        let kernel = session.own(api.clReleaseKernel, |status| {
            (api.clCreateKernel)(program, c"increment".as_ptr(), status)
        })?;
        let launch = || {
            call!(api, clSetKernelArg(kernel, 0, size_of::<Raw>(), &count))?;
            call!(
                api,
                clEnqueueNDRangeKernel(queue, kernel, 1, null(), &1, &1, 0, null(), null_mut())
            )
        };
        race(&mut wall_timer(launch, || session.wait())).map(Some)
    }
}

pub fn copy(info: &DeviceInfo, direction: Direction, bytes: usize) -> Result<Option<Duration>> {
    let Some(session) = Session::open(info, false)? else { return Ok(None) };
    let (api, queue, none) = (&session.api, session.queue, null_mut());
    let (first, second) = (session.upload(&vec![1u8; bytes])?, session.allocate(bytes)?);
    let (pinned, mut status) = (session.buffer(MEM_READ_WRITE | MEM_ALLOC_HOST_PTR, bytes)?, 0);
    // SAFETY: every buffer has `bytes`, and the mapping ends after the copies that use it.
    unsafe {
        let host = (api.clEnqueueMapBuffer)(
            queue,
            pinned,
            1,
            MAP_READ_WRITE,
            0,
            bytes,
            0,
            none,
            none,
            &mut status,
        );
        check(status, "clEnqueueMapBuffer")?;
        host.cast::<u8>().write_bytes(1, bytes);
        let copy = || match direction {
            Direction::Upload => {
                call!(api, clEnqueueWriteBuffer(queue, first, 0, 0, bytes, host, 0, none, none))
            }
            Direction::Download => {
                call!(api, clEnqueueReadBuffer(queue, first, 0, 0, bytes, host, 0, none, none))
            }
            Direction::OnDevice => {
                call!(api, clEnqueueCopyBuffer(queue, first, second, 0, 0, bytes, 0, none, none))
            }
        };
        let time = wall_timer(copy, || session.wait()).median();
        call!(api, clEnqueueUnmapMemObject(queue, pinned, host, 0, none, none))?;
        session.wait().and(time).map(Some)
    }
}
