//! Owned handles, statuses and queries of OpenCL's C interface.

use std::ffi::c_void;
use std::ptr;

use bytemuck::Pod;
use ocl::ffi;

use crate::{Error, Result};

pub type Raw = *mut c_void;

/// A `clRetain*` or `clRelease*` function.
type Count = unsafe extern "system" fn(Raw) -> i32;

/// One reference to an OpenCL object, released on drop.
pub struct Handle {
    raw: Raw,
    release: Count,
}

// SAFETY: every OpenCL call is thread-safe but setting a kernel's arguments, which `Program` locks.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

impl Handle {
    /// Owns the object that `create` returns. Its argument is where to put the status.
    ///
    /// # Safety
    ///
    /// `create` returns null or a new reference that `release` gives back.
    pub unsafe fn new(
        release: Count,
        create: impl FnOnce(&mut i32) -> Raw,
    ) -> Result<Self, Status> {
        let mut status = ffi::CL_INVALID_OPERATION;
        let raw = create(&mut status);
        if raw.is_null() { Err(Status(status)) } else { Ok(Self { raw, release }) }
    }

    /// Takes a reference of its own to an object that has another owner.
    ///
    /// # Safety
    ///
    /// `raw` is live, and both functions are those of its kind of object.
    pub unsafe fn retaining(raw: Raw, retain: Count, release: Count) -> Result<Self, Status> {
        // SAFETY: the caller's promise.
        Status(unsafe { retain(raw) }).result().map(|()| Self { raw, release })
    }

    pub fn raw(&self) -> Raw {
        self.raw
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: this is the one release of the reference that the handle owns.
        unsafe { (self.release)(self.raw) };
    }
}

/// What an OpenCL call returned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Status(pub i32);

impl Status {
    #[inline]
    pub fn result(self) -> Result<(), Self> {
        if self.0 == ffi::CL_SUCCESS { Ok(()) } else { Err(self) }
    }

    #[inline]
    pub fn during(self, operation: &'static str) -> Result<()> {
        self.result().map_err(|status| status.error(operation))
    }

    #[cold]
    pub fn error(self, operation: &'static str) -> Error {
        match self.0 {
            ffi::CL_DEVICE_NOT_AVAILABLE => self.lost(operation),
            _ => Error::Driver { operation, message: self.name() },
        }
    }

    pub fn lost(self, operation: &'static str) -> Error {
        Error::DeviceLost(format!("{}, seen while {operation}", self.name()))
    }

    pub fn name(self) -> String {
        macro_rules! names {
            ($($name:ident)*) => {
                match self.0 {
                    $(ffi::$name => stringify!($name).into(),)*
                    code => format!("OpenCL error {code}"),
                }
            };
        }
        names! {
            CL_DEVICE_NOT_AVAILABLE CL_COMPILER_NOT_AVAILABLE CL_MEM_OBJECT_ALLOCATION_FAILURE
            CL_OUT_OF_RESOURCES CL_OUT_OF_HOST_MEMORY CL_PROFILING_INFO_NOT_AVAILABLE
            CL_BUILD_PROGRAM_FAILURE CL_MAP_FAILURE CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
            CL_INVALID_VALUE CL_INVALID_DEVICE CL_INVALID_CONTEXT CL_INVALID_COMMAND_QUEUE
            CL_INVALID_MEM_OBJECT CL_INVALID_BINARY CL_INVALID_BUILD_OPTIONS CL_INVALID_KERNEL_NAME
            CL_INVALID_KERNEL_ARGS CL_INVALID_WORK_GROUP_SIZE CL_INVALID_WORK_ITEM_SIZE
            CL_INVALID_OPERATION CL_INVALID_BUFFER_SIZE CL_INVALID_GLOBAL_WORK_SIZE
        }
    }
}

/// Calls a `clGet*Info` function, given its last three arguments, for a value of any length.
pub fn query<T: Pod>(get: impl Fn(usize, Raw, *mut usize) -> i32) -> Option<Vec<T>> {
    let mut bytes = 0;
    Status(get(0, ptr::null_mut(), &mut bytes)).result().ok()?;
    let mut values = vec![T::zeroed(); bytes.div_ceil(size_of::<T>())];
    Status(get(bytes, values.as_mut_ptr().cast(), ptr::null_mut())).result().ok()?;
    Some(values)
}

/// Likewise, for one number.
pub fn query_one<T: Pod>(get: impl Fn(usize, Raw, *mut usize) -> i32) -> Result<T, Status> {
    let mut value = T::zeroed();
    Status(get(size_of::<T>(), (&raw mut value).cast(), ptr::null_mut())).result().map(|()| value)
}

/// Likewise, for a string that is not empty.
pub fn query_text(get: impl Fn(usize, Raw, *mut usize) -> i32) -> Option<String> {
    let text = String::from_utf8_lossy(&query(get)?).trim_end_matches('\0').trim().to_owned();
    (!text.is_empty()).then_some(text)
}
