//! Defines the `cl*` functions as forwarders into a library that is opened at run time.
//!
//! `ocl` links libOpenCL, so a program would neither build nor start without it. `build.rs` gives
//! the linker an empty library of that name, and these definitions stand in for its contents. They
//! cover all that `ocl` declares, for the sake of applications that use it too. macOS always has
//! the framework, so nothing is exported there.

#![allow(non_snake_case, clippy::too_many_arguments, reason = "the signatures are OpenCL's")]
#![cfg_attr(target_vendor = "apple", allow(dead_code, reason = "nothing is exported"))]

use std::ffi::{c_char, c_void};

use libloading::Library;
use ocl::ffi::*;
use once_cell::sync::Lazy;

const NAMES: &[&str] = if cfg!(windows) {
    &["OpenCL.dll"]
} else if cfg!(target_vendor = "apple") {
    &["/System/Library/Frameworks/OpenCL.framework/OpenCL"]
} else {
    &["libOpenCL.so.1", "libOpenCL.so"]
};

static LIBRARY: Lazy<Option<Library>> =
    // SAFETY: loading the system's OpenCL loader runs only its own initialisers.
    Lazy::new(|| NAMES.iter().find_map(|name| unsafe { Library::new(*name) }.ok()));

pub fn is_present() -> bool {
    LIBRARY.is_some()
}

/// What a function returns when the library lacks it.
trait Absent {
    const VALUE: Self;
}

impl Absent for i32 {
    const VALUE: Self = CL_PLATFORM_NOT_FOUND_KHR;
}

impl Absent for Out {
    const VALUE: Self = std::ptr::null_mut();
}

impl Absent for () {
    const VALUE: Self = ();
}

type In = *const c_void;
type Out = *mut c_void;
type Sizes = *const usize;
type Queue = cl_command_queue;
type Events = *const cl_event;
type NewEvent = *mut cl_event;
type Callback = Option<unsafe extern "system" fn()>;

macro_rules! forward {
    ($($name:ident($($ty:ty),*) -> $result:ty;)*) => {
        $(forward!(@name $name $result [] [a b c d e f g h i j k l m n] $($ty,)*);)*
    };
    // Gives each parameter a name.
    (@name $name:ident $result:ty [$($named:tt)*] [$next:ident $($spare:ident)*] $ty:ty, $($rest:ty,)*) => {
        forward!(@name $name $result [$($named)* $next: $ty,] [$($spare)*] $($rest,)*);
    };
    (@name $name:ident $result:ty [$($argument:ident: $ty:ty,)*] [$($spare:ident)*]) => {
        #[cfg_attr(not(target_vendor = "apple"), unsafe(no_mangle))]
        pub unsafe extern "system" fn $name($($argument: $ty),*) -> $result {
            type Function = unsafe extern "system" fn($($ty),*) -> $result;
            static REAL: Lazy<Option<Function>> = Lazy::new(|| {
                // SAFETY: the type is that of the function in OpenCL's headers.
                unsafe { LIBRARY.as_ref()?.get(stringify!($name)).ok().map(|symbol| *symbol) }
            });
            // SAFETY: the caller keeps the contract of the real function.
            REAL.map_or(Absent::VALUE, |real| unsafe { real($($argument),*) })
        }
    };
}

forward! {
    clGetPlatformIDs(u32, *mut cl_platform_id, *mut u32) -> i32;
    clGetPlatformInfo(cl_platform_id, u32, usize, Out, *mut usize) -> i32;
    clGetDeviceIDs(cl_platform_id, cl_device_type, u32, *mut cl_device_id, *mut u32) -> i32;
    clGetDeviceInfo(cl_device_id, u32, usize, Out, *mut usize) -> i32;
    clCreateSubDevices(cl_device_id, *const cl_device_partition_property, u32, *mut cl_device_id,
        *mut u32) -> i32;
    clRetainDevice(cl_device_id) -> i32;
    clReleaseDevice(cl_device_id) -> i32;
    clSetDefaultDeviceCommandQueue(cl_context, cl_device_id, Queue) -> i32;
    clGetDeviceAndHostTimer(cl_device_id, *mut cl_ulong, *mut cl_ulong) -> i32;
    clGetHostTimer(cl_device_id, *mut cl_ulong) -> i32;
    clCreateContext(*const cl_context_properties, u32, *const cl_device_id, Callback, Out, *mut i32)
        -> cl_context;
    clCreateContextFromType(*const cl_context_properties, cl_device_type, Callback, Out, *mut i32)
        -> cl_context;
    clRetainContext(cl_context) -> i32;
    clReleaseContext(cl_context) -> i32;
    clGetContextInfo(cl_context, u32, usize, Out, *mut usize) -> i32;
    clCreateCommandQueue(cl_context, cl_device_id, cl_command_queue_properties, *mut i32) ->
        cl_command_queue;
    clCreateCommandQueueWithProperties(cl_context, cl_device_id, *const cl_queue_properties, *mut
        i32) -> cl_command_queue;
    clRetainCommandQueue(Queue) -> i32;
    clReleaseCommandQueue(Queue) -> i32;
    clGetCommandQueueInfo(Queue, u32, usize, Out, *mut usize) -> i32;
    clCreateBuffer(cl_context, cl_mem_flags, usize, Out, *mut i32) -> cl_mem;
    clCreateSubBuffer(cl_mem, cl_mem_flags, cl_buffer_create_type, In, *mut i32) -> cl_mem;
    clCreateImage2D(cl_context, cl_mem_flags, *mut cl_image_format, usize, usize, usize, Out, *mut
        i32) -> cl_mem;
    clCreateImage3D(cl_context, cl_mem_flags, *mut cl_image_format, usize, usize, usize, usize,
        usize, Out, *mut i32) -> cl_mem;
    clCreateImage(cl_context, cl_mem_flags, *const cl_image_format, *const cl_image_desc, Out, *mut
        i32) -> cl_mem;
    clCreatePipe(cl_context, cl_mem_flags, u32, u32, *const cl_pipe_properties, *mut i32) -> cl_mem;
    clRetainMemObject(cl_mem) -> i32;
    clReleaseMemObject(cl_mem) -> i32;
    clGetSupportedImageFormats(cl_context, cl_mem_flags, cl_mem_object_type, u32, *mut
        cl_image_format, *mut u32) -> i32;
    clGetMemObjectInfo(cl_mem, u32, usize, Out, *mut usize) -> i32;
    clGetImageInfo(cl_mem, u32, usize, Out, *mut usize) -> i32;
    clGetPipeInfo(cl_mem, u32, usize, Out, *mut usize) -> i32;
    clSetMemObjectDestructorCallback(cl_mem, Callback, Out) -> i32;
    clSVMAlloc(cl_context, cl_svm_mem_flags, usize, u32) -> Out;
    clSVMFree(cl_context, Out) -> ();
    clCreateSampler(cl_context, cl_bool, cl_addressing_mode, cl_filter_mode, *mut i32) ->
        cl_sampler;
    clCreateSamplerWithProperties(cl_context, *const cl_sampler_properties, *mut i32) -> cl_sampler;
    clRetainSampler(cl_sampler) -> i32;
    clReleaseSampler(cl_sampler) -> i32;
    clGetSamplerInfo(cl_sampler, u32, usize, Out, *mut usize) -> i32;
    clCreateProgramWithSource(cl_context, u32, *const *const c_char, Sizes, *mut i32) -> cl_program;
    clCreateProgramWithBinary(cl_context, u32, *const cl_device_id, Sizes, *const *const u8, *mut
        i32, *mut i32) -> cl_program;
    clCreateProgramWithBuiltInKernels(cl_context, u32, *const cl_device_id, *const c_char, *mut i32)
        -> cl_program;
    clCreateProgramWithIL(cl_context, In, usize, *mut i32) -> cl_program;
    clRetainProgram(cl_program) -> i32;
    clReleaseProgram(cl_program) -> i32;
    clBuildProgram(cl_program, u32, *const cl_device_id, *const c_char, Callback, Out) -> i32;
    clUnloadCompiler() -> i32;
    clCompileProgram(cl_program, u32, *const cl_device_id, *const c_char, u32, *const cl_program,
        *const *const c_char, Callback, Out) -> i32;
    clLinkProgram(cl_context, u32, *const cl_device_id, *const c_char, u32, *const cl_program,
        Callback, Out, *mut i32) -> cl_program;
    clGetProgramInfo(cl_program, u32, usize, Out, *mut usize) -> i32;
    clGetProgramBuildInfo(cl_program, cl_device_id, u32, usize, Out, *mut usize) -> i32;
    clCreateKernel(cl_program, *const c_char, *mut i32) -> cl_kernel;
    clCreateKernelsInProgram(cl_program, u32, *mut cl_kernel, *mut u32) -> i32;
    clCloneKernel(cl_kernel, *mut i32) -> cl_kernel;
    clRetainKernel(cl_kernel) -> i32;
    clReleaseKernel(cl_kernel) -> i32;
    clSetKernelArg(cl_kernel, u32, usize, In) -> i32;
    clSetKernelArgSVMPointer(cl_kernel, u32, In) -> i32;
    clSetKernelExecInfo(cl_kernel, u32, usize, In) -> i32;
    clGetKernelInfo(cl_kernel, u32, usize, Out, *mut usize) -> i32;
    clGetKernelArgInfo(cl_kernel, u32, u32, usize, Out, *mut usize) -> i32;
    clGetKernelWorkGroupInfo(cl_kernel, cl_device_id, u32, usize, Out, *mut usize) -> i32;
    clGetKernelSubGroupInfo(cl_kernel, cl_device_id, u32, usize, In, usize, Out, *mut usize) -> i32;
    clWaitForEvents(u32, *const cl_event) -> i32;
    clGetEventInfo(cl_event, u32, usize, Out, *mut usize) -> i32;
    clCreateUserEvent(cl_context, *mut i32) -> cl_event;
    clRetainEvent(cl_event) -> i32;
    clReleaseEvent(cl_event) -> i32;
    clSetUserEventStatus(cl_event, i32) -> i32;
    clSetEventCallback(cl_event, i32, Callback, Out) -> i32;
    clGetEventProfilingInfo(cl_event, u32, usize, Out, *mut usize) -> i32;
    clFlush(Queue) -> i32;
    clFinish(Queue) -> i32;
    clEnqueueReadBuffer(Queue, cl_mem, cl_bool, usize, usize, Out, u32, Events, NewEvent) -> i32;
    clEnqueueReadBufferRect(Queue, cl_mem, cl_bool, Sizes, Sizes, Sizes, usize, usize, usize, usize,
        Out, u32, Events, NewEvent) -> i32;
    clEnqueueWriteBuffer(Queue, cl_mem, cl_bool, usize, usize, In, u32, Events, NewEvent) -> i32;
    clEnqueueWriteBufferRect(Queue, cl_mem, cl_bool, Sizes, Sizes, Sizes, usize, usize, usize,
        usize, In, u32, Events, NewEvent) -> i32;
    clEnqueueFillBuffer(Queue, cl_mem, In, usize, usize, usize, u32, Events, NewEvent) -> i32;
    clEnqueueCopyBuffer(Queue, cl_mem, cl_mem, usize, usize, usize, u32, Events, NewEvent) -> i32;
    clEnqueueCopyBufferRect(Queue, cl_mem, cl_mem, Sizes, Sizes, Sizes, usize, usize, usize, usize,
        u32, Events, NewEvent) -> i32;
    clEnqueueReadImage(Queue, cl_mem, cl_bool, Sizes, Sizes, usize, usize, Out, u32, Events,
        NewEvent) -> i32;
    clEnqueueWriteImage(Queue, cl_mem, cl_bool, Sizes, Sizes, usize, usize, In, u32, Events,
        NewEvent) -> i32;
    clEnqueueFillImage(Queue, cl_mem, In, Sizes, Sizes, u32, Events, NewEvent) -> i32;
    clEnqueueCopyImage(Queue, cl_mem, cl_mem, Sizes, Sizes, Sizes, u32, Events, NewEvent) -> i32;
    clEnqueueCopyImageToBuffer(Queue, cl_mem, cl_mem, Sizes, Sizes, usize, u32, Events, NewEvent) ->
        i32;
    clEnqueueCopyBufferToImage(Queue, cl_mem, cl_mem, usize, Sizes, Sizes, u32, Events, NewEvent) ->
        i32;
    clEnqueueMapBuffer(Queue, cl_mem, cl_bool, cl_map_flags, usize, usize, u32, Events, NewEvent,
        *mut i32) -> Out;
    clEnqueueMapImage(Queue, cl_mem, cl_bool, cl_map_flags, Sizes, Sizes, *mut usize, *mut usize,
        u32, Events, NewEvent, *mut i32) -> Out;
    clEnqueueUnmapMemObject(Queue, cl_mem, Out, u32, Events, NewEvent) -> i32;
    clEnqueueMigrateMemObjects(Queue, u32, *const cl_mem, cl_mem_migration_flags, u32, Events,
        NewEvent) -> i32;
    clEnqueueNDRangeKernel(Queue, cl_kernel, u32, Sizes, Sizes, Sizes, u32, Events, NewEvent) ->
        i32;
    clEnqueueTask(Queue, cl_kernel, u32, Events, NewEvent) -> i32;
    clEnqueueNativeKernel(Queue, Callback, Out, usize, u32, *const cl_mem, *const In, u32, Events,
        NewEvent) -> i32;
    clEnqueueMarker(Queue, *mut cl_event) -> i32;
    clEnqueueMarkerWithWaitList(Queue, u32, Events, NewEvent) -> i32;
    clEnqueueWaitForEvents(Queue, u32, *mut cl_event) -> i32;
    clEnqueueBarrierWithWaitList(Queue, u32, Events, NewEvent) -> i32;
    clEnqueueSVMFree(Queue, u32, *const In, Callback, Out, u32, Events, NewEvent) -> i32;
    clEnqueueSVMMemcpy(Queue, cl_bool, Out, In, usize, u32, Events, NewEvent) -> i32;
    clEnqueueSVMMemFill(Queue, Out, In, usize, usize, u32, Events, NewEvent) -> i32;
    clEnqueueSVMMap(Queue, cl_bool, cl_map_flags, Out, usize, u32, Events, NewEvent) -> i32;
    clEnqueueSVMUnmap(Queue, Out, u32, Events, NewEvent) -> i32;
    clEnqueueSVMMigrateMem(Queue, u32, *const In, Sizes, cl_mem_migration_flags, u32, Events,
        NewEvent) -> i32;
    clEnqueueBarrier(Queue) -> i32;
    clGetExtensionFunctionAddress(*mut c_char) -> Out;
    clGetExtensionFunctionAddressForPlatform(cl_platform_id, *const c_char) -> Out;
    clCreateFromGLBuffer(cl_context, cl_mem_flags, u32, *mut i32) -> cl_mem;
    clCreateFromGLTexture(cl_context, cl_mem_flags, u32, i32, u32, *mut i32) -> cl_mem;
    clGetGLObjectInfo(cl_mem, *mut cl_gl_object_type, *mut u32) -> i32;
    clGetGLTextureInfo(cl_mem, u32, usize, Out, *mut usize) -> i32;
    clCreateFromGLRenderbuffer(cl_context, cl_mem_flags, u32, *mut i32) -> cl_mem;
    clEnqueueAcquireGLObjects(Queue, u32, *const cl_mem, u32, Events, NewEvent) -> i32;
    clEnqueueReleaseGLObjects(Queue, u32, *const cl_mem, u32, Events, NewEvent) -> i32;
    clGetGLContextInfoKHR(*const cl_context_properties, u32, usize, Out, *mut usize) -> i32;
    clCreateFromGLTexture2D(cl_context, cl_mem_flags, u32, i32, u32, *mut i32) -> cl_mem;
    clCreateFromGLTexture3D(cl_context, cl_mem_flags, u32, i32, u32, *mut i32) -> cl_mem;
}
