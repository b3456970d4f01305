//! Lets the work of CPU drivers, and work that is being profiled, end before the process does.
//!
//! PoCL and lavapipe compile a kernel on their own threads, when it is first run. `exit` destroys
//! their compiler's static objects meanwhile, and does so before it calls a handler that is older than
//! those objects. But it destroys the exiting thread's own variables before anything else.

use std::sync::{Arc, Once, Weak, mpsc};
use std::time::Duration;
use std::{process, thread};

use parking_lot::Mutex;

use super::timelines::{Timelines, wait_quietly};

/// Longer than a compile takes. A kernel that never ends holds up the exit no longer.
const PATIENCE: Duration = Duration::from_secs(10);

/// Each with its process. A forked child has none of its parent's threads to wait for.
static WATCHED: Mutex<Vec<(u32, Weak<Timelines>)>> = Mutex::new(Vec::new());

/// The loader calls it on the main thread, which may never call the library itself.
#[cfg(target_os = "linux")]
#[used]
// SAFETY: the section holds the addresses of C functions, and this one needs no runtime.
#[unsafe(link_section = ".init_array")]
static ARM_MAIN_THREAD: extern "C" fn() = {
    struct FinishOnDrop;

    impl Drop for FinishOnDrop {
        fn drop(&mut self) {
            finish_work();
        }
    }

    extern "C" fn arm() {
        thread_local!(static GUARD: FinishOnDrop = const { FinishOnDrop });
        GUARD.with(|_| ());
    }
    arm
};

pub(super) fn finish_before_exit(timelines: &Arc<Timelines>) {
    static FOR_OTHER_THREADS: Once = Once::new();
    // SAFETY: the handler is a C function that does not unwind.
    FOR_OTHER_THREADS.call_once(|| _ = unsafe { libc::atexit(finish_work) });
    let mut watched = WATCHED.lock();
    watched.retain(|(_, old)| old.strong_count() > 0);
    watched.push((process::id(), Arc::downgrade(timelines)));
}

extern "C" fn finish_work() {
    let Some(mut watched) = WATCHED.try_lock().map(|watched| watched.clone()) else { return };
    watched.retain(|(owner, _)| *owner == process::id());
    if watched.is_empty() {
        return;
    }
    // The drivers need their thread's variables, and this one's are gone.
    let (done, ended) = mpsc::channel::<()>();
    let _waiter = thread::Builder::new().spawn(move || {
        for timelines in watched.iter().filter_map(|(_, timelines)| timelines.upgrade()) {
            _ = wait_quietly(&timelines.all());
        }
        drop(done);
    });
    _ = ended.recv_timeout(PATIENCE);
}
