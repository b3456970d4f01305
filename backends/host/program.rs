//! A compiled kernel, and how the work-groups of one launch are shared between threads.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};
use smallvec::SmallVec;

use super::interpreter::{Binding, Code};
use super::race::Race;
use super::worker::Worker;
use super::{Memory, native};
use crate::backend::Launch;
use crate::backends::Variant;
use crate::{Error, Result};

/// The least work that is worth waking another thread for.
const NANOS_PER_THREAD: u64 = 15_000;
/// How long the queue's thread looks for the others to finish before it sleeps.
const SPIN: Duration = Duration::from_micros(100);

/// The library's own threads, which leave `rayon`'s global pool to the application.
pub fn helpers() -> Option<&'static ThreadPool> {
    static POOL: OnceLock<Option<ThreadPool>> = OnceLock::new();
    let build = || ThreadPoolBuilder::new().thread_name(|_| "compat-helper".into()).build().ok();
    POOL.get_or_init(build).as_ref()
}

pub struct Program(Arc<Compiled>);

pub(super) struct Compiled {
    pub code: Code,
    pub check: bool,
    /// The same kernel as machine code, if it can be.
    pub native: Option<native::Code>,
    pub race: Mutex<Race>,
    /// As the last launch found. It decides how many threads help, and never a result.
    nanos_per_group: AtomicU64,
}

impl Program {
    pub(super) fn new(code: Code, native: Option<native::Code>, check: bool) -> Self {
        let (race, nanos_per_group) = (Mutex::default(), u64::MAX.into());
        Self(Arc::new(Compiled { code, check, native, race, nanos_per_group }))
    }
}

/// One launch. The queue's thread works on it too, and waits only for work-groups that another
/// thread has begun, so it finishes even if all the helpers are busy.
pub(super) struct Job {
    program: Arc<Compiled>,
    grid: [u64; 3],
    groups: u64,
    buffers: SmallVec<[Binding; 8]>,
    scalars: SmallVec<[u64; 16]>,
    claimed: AtomicU64,
    finished: AtomicU64,
    error: OnceLock<Error>,
}

// SAFETY: threads reach the buffers only while they hold work-groups that `run` waits for, and
// they use atomics for whatever may be written.
unsafe impl Send for Job {}
// SAFETY: as above.
unsafe impl Sync for Job {}

impl Job {
    /// # Safety
    ///
    /// The buffers must stay alive, and free of conflicting use, until [`Job::run`] returns.
    pub(super) unsafe fn new(program: &Program, launch: &Launch<'_>) -> Result<Self> {
        let grid = launch.groups.map(u64::from);
        let groups = (grid[0] * grid[1]).checked_mul(grid[2]).ok_or_else(|| {
            Error::InvalidSize(format!("a grid of {grid:?} has more than 2^64 work-groups"))
        })?;
        let buffers = launch.buffers.iter().map(|memory| memory.variant().map(Memory::binding));
        Ok(Self {
            program: program.0.clone(),
            grid,
            groups,
            buffers: buffers.collect::<Result<_>>()?,
            scalars: launch.scalars.into(),
            claimed: 0.into(),
            finished: 0.into(),
            error: OnceLock::new(),
        })
    }

    pub(super) fn run(self: Arc<Self>) -> Result<()> {
        let threads = self.threads();
        for helpers in (1..threads).filter_map(|_| helpers()) {
            let (job, owner) = (self.clone(), thread::current());
            helpers.spawn(move || job.help(threads, &owner));
        }
        let start = Instant::now();
        let done = self.work(threads);
        let idle = Instant::now();
        if let Some(nanos) = ((idle - start).as_nanos() as u64).checked_div(done) {
            self.program.nanos_per_group.store(nanos, Relaxed);
        }
        while self.finished.load(Acquire) < self.groups {
            if idle.elapsed() < SPIN { std::hint::spin_loop() } else { thread::park() }
        }
        self.error.get().cloned().map_or(Ok(()), Err)
    }

    fn threads(&self) -> u64 {
        let nanos = self.program.nanos_per_group.load(Relaxed).saturating_mul(self.groups);
        match self.groups.min(nanos / NANOS_PER_THREAD) {
            // The checker follows the work-groups in order.
            wanted if wanted < 2 || self.program.check => 1,
            wanted => wanted.min(helpers().map_or(1, ThreadPool::current_num_threads) as u64),
        }
    }

    fn help(&self, threads: u64, owner: &Thread) {
        if self.work(threads) > 0 {
            owner.unpark();
        }
    }

    /// Takes a share of the remaining work-groups. Shares shrink, so that all threads end together.
    fn claim(&self, threads: u64) -> Option<Range<u64>> {
        let end = |start: u64| start + (self.groups - start).div_ceil(2 * threads);
        let advance = |start| (start < self.groups).then(|| end(start));
        self.claimed.fetch_update(Relaxed, Relaxed, advance).ok().map(|start| start..end(start))
    }

    /// Runs work-groups until none is left, and counts them. After an error they are skipped.
    fn work(&self, threads: u64) -> u64 {
        // SAFETY: the worker runs only claimed work-groups, which keep `run` from returning until it
        // has finished.
        let mut worker =
            unsafe { Worker::new(&self.program, self.grid, &self.buffers, &self.scalars) };
        let mut done = 0;
        while let Some(share) = self.claim(threads) {
            done += share.end - share.start;
            let outcome = catch_unwind(AssertUnwindSafe(|| self.run_share(&mut worker, share)));
            let panicked = |_| {
                let message = format!("the interpreter panicked in `{}`", self.program.code.name);
                Err(Error::Driver { operation: "running a kernel", message })
            };
            if let Err(error) = outcome.unwrap_or_else(panicked) {
                _ = self.error.set(error);
            }
        }
        worker.finish();
        self.finished.fetch_add(done, AcqRel);
        done
    }

    fn run_share(&self, worker: &mut Worker<'_>, mut share: Range<u64>) -> Result<()> {
        while !share.is_empty() && self.error.get().is_none() {
            worker.run(&mut share)?;
        }
        Ok(())
    }
}
