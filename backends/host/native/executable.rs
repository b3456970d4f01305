//! Memory that holds machine code. It is never writable and executable at once.

/// How a work-group ended: at the access of this number, by this index, unless there is no such access.
#[repr(C)]
pub struct Exit {
    pub access: usize,
    pub index: u64,
}

cfg_select! {
    all(target_arch = "x86_64", unix) => {
        pub struct Executable {
            start: *mut libc::c_void,
            bytes: usize,
        }

        // SAFETY: it owns its mapping, which nothing writes.
        unsafe impl Send for Executable {}
        // SAFETY: as above.
        unsafe impl Sync for Executable {}

        impl Executable {
            /// Whether the processor has the instructions that are emitted: those of x86-64-v3.
            pub fn is_supported() -> bool {
                pulp::x86::V3::is_available()
            }

            /// `None` if the system refuses.
            pub fn new(code: &[u8]) -> Option<Self> {
                use libc::{MAP_ANON, MAP_FAILED, MAP_PRIVATE, PROT_EXEC, PROT_READ, PROT_WRITE};
                let (anywhere, bytes, flags) = (std::ptr::null_mut(), code.len(), MAP_PRIVATE | MAP_ANON);
                // SAFETY: the mapping is new, and has room for the code.
                unsafe {
                    let start = libc::mmap(anywhere, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
                    let this = (start != MAP_FAILED).then(|| Self { start, bytes })?;
                    start.cast::<u8>().copy_from_nonoverlapping(code.as_ptr(), bytes);
                    (libc::mprotect(start, bytes, PROT_READ | PROT_EXEC) == 0).then_some(this)
                }
            }

            /// # Safety
            ///
            /// The code is such a function, and is sound to run on this frame.
            pub unsafe fn call(&self, frame: *mut u64) -> Exit {
                type Function = unsafe extern "sysv64" fn(*mut u64) -> Exit;
                // SAFETY: the caller's promise.
                unsafe { std::mem::transmute::<*mut libc::c_void, Function>(self.start)(frame) }
            }
        }

        impl Drop for Executable {
            fn drop(&mut self) {
                // SAFETY: `new` mapped this range, and no call is under way.
                unsafe { libc::munmap(self.start, self.bytes) };
            }
        }
    }
    _ => {
        pub enum Executable {}

        impl Executable {
            pub fn is_supported() -> bool {
                false
            }

            pub fn new(_code: &[u8]) -> Option<Self> {
                None
            }

            /// # Safety
            ///
            /// There is nothing to call.
            pub unsafe fn call(&self, _frame: *mut u64) -> Exit {
                match *self {}
            }
        }
    }
}
