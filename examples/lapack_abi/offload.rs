//! Decides who runs a call: the device, or the next BLAS in the process.

use std::ffi::{c_char, c_void};
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};
use std::{env, fmt, io, mem, process, ptr};

use compat::Queue;

use crate::next::{self, Address};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The routine that must do the call in our place, if there is one.
pub type HandOver = Option<Address>;

static TRACES: LazyLock<bool> =
    LazyLock::new(|| env::var_os("LAPACK_ABI_TRACE").is_some_and(|value| value == "1"));

static ALWAYS_OFFLOADS: LazyLock<bool> = LazyLock::new(|| {
    let value = env::var_os("COMPAT_LAPACK_OFFLOAD").unwrap_or_default();
    let word = value.to_string_lossy().trim().to_lowercase();
    if !["", "auto", "always"].contains(&word.as_str()) {
        say(format_args!(
            "COMPAT_LAPACK_OFFLOAD is {value:?}, not `always` or `auto`; using `auto`"
        ));
    }
    word == "always"
});

/// Whether so many multiply-adds pay for copying so many elements.
pub fn pays(multiply_adds: [usize; 3], copied: usize) -> bool {
    const MIN_REUSE: f64 = 64.0;
    multiply_adds.map(|size| size as f64).into_iter().product::<f64>() >= MIN_REUSE * copied as f64
}

/// Unlike `eprintln!`, it does not panic if standard error is closed.
fn say(message: fmt::Arguments<'_>) {
    _ = writeln!(io::stderr(), "lapack_abi: {message}");
}

/// An exported routine.
pub struct Symbol {
    name: &'static str,
    next: AtomicPtr<c_void>,
    has_failed: AtomicBool,
}

impl Symbol {
    pub const fn new(name: &'static str) -> Self {
        Self { name, next: AtomicPtr::new(ptr::null_mut()), has_failed: AtomicBool::new(false) }
    }

    pub fn next(&self) -> HandOver {
        let find =
            || next::find(self.name).inspect(|found| self.next.store(found.as_ptr(), Relaxed));
        Address::new(self.next.load(Relaxed)).or_else(find)
    }

    /// Who takes a call that is too small to pay for its copies.
    pub fn next_for_small_calls(&self) -> HandOver {
        if *ALWAYS_OFFLOADS { None } else { self.next() }
    }

    /// Runs `call` on the default queue, or gives the routine that must do the work. `call` writes the
    /// caller's arrays only once nothing can fail. If nobody can do it, `spoil` marks the results.
    pub fn offload(
        &self,
        pays: bool,
        call: impl FnOnce(&Queue) -> Result<()>,
        spoil: impl FnOnce(),
    ) -> HandOver {
        if let Some(next) = (!pays).then(|| self.next_for_small_calls()).flatten() {
            return Some(next);
        }
        let (name, attempt) = (self.name, AssertUnwindSafe(|| self.run_on_device(call)));
        let error =
            panic::catch_unwind(attempt).unwrap_or_else(|_| Err("it panicked".into())).err()?;
        let next = self.next();
        if next.is_none() {
            say(format_args!(
                "{name} failed, and the program has no other, so its results are NaN: {error}"
            ));
            spoil();
        } else if !self.has_failed.swap(true, Relaxed) {
            say(format_args!("{name} leaves such calls to the next BLAS: {error}"));
        }
        next
    }

    fn run_on_device(&self, call: impl FnOnce(&Queue) -> Result<()>) -> Result<()> {
        /// The process that has the driver's threads.
        static OWNER: AtomicU32 = AtomicU32::new(0);
        if OWNER
            .compare_exchange(0, process::id(), Relaxed, Relaxed)
            .is_err_and(|owner| owner != process::id())
        {
            return Err("a forked child cannot use its parent's device".into());
        }
        let queue = compat::get_default_queue()?;
        if self.name.starts_with(['d', 'z']) && !queue.device().has(compat::Aspect::Fp64) {
            return Err(format!("{} has no f64", queue.device()).into());
        }
        call(&queue)?;
        if *TRACES {
            say(format_args!("{} ran on {}", self.name, queue.device().label()));
        }
        Ok(())
    }

    /// [`Self::refuse`] for a routine of LAPACK's, which sets `info`. It says whether the arguments are good.
    pub fn accept(&self, checks: &[(i32, bool)], info: &mut i32) -> bool {
        *info = -self.refuse(checks).unwrap_or(0);
        *info == 0
    }

    /// Reports the first argument at fault, of `(position, is_bad)` pairs, and gives its position.
    pub fn refuse(&self, checks: &[(i32, bool)]) -> Option<i32> {
        type Xerbla = unsafe extern "C" fn(*const c_char, &i32, usize);
        let &(position, _) = checks.iter().find(|(_, is_bad)| *is_bad)?;
        let name = format!("{:6}", self.name.trim_end_matches('_').to_uppercase());
        match next::find("xerbla_") {
            // SAFETY: this is XERBLA's signature, with Fortran's hidden length of the name.
            Some(xerbla) => unsafe {
                mem::transmute::<Address, Xerbla>(xerbla)(
                    name.as_ptr().cast(),
                    &position,
                    name.len(),
                )
            },
            None => {
                _ = writeln!(
                    io::stderr(),
                    " ** On entry to {name} parameter number {position} had an illegal value"
                )
            }
        }
        Some(position)
    }
}
