//! `COMPAT_PROFILE`: what each kernel and copy has cost, told when the process exits.
//!
//! Every piece of work then lies between two timed markers, which its timeline reads as it retires the work.

mod table;
mod trace;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process;
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use table::Table;
use trace::{Lane, Trace};

use super::Device;
use super::feed::{Feed, Marker};
use super::stopwatch::Timing;
use crate::{Aspect, Error, Result};

pub(super) const VARIABLE: &str = "COMPAT_PROFILE";
/// A driver may give the time between two markers as an `f32`, so they are kept about this close.
const ANCHOR_SPACING: Duration = Duration::from_secs(1);

static PROFILE: OnceCell<Profile> = OnceCell::new();

struct Profile {
    epoch: Instant,
    /// A forked child has nothing of its own to tell.
    process: u32,
    table: Mutex<Table>,
    trace: Mutex<Option<Trace>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Transfer {
    ToDevice,
    ToHost,
    OnDevice,
    Zero,
}

impl Transfer {
    fn name(self) -> &'static str {
        match self {
            Self::ToDevice => "host to device",
            Self::ToHost => "device to host",
            Self::OnDevice => "device to device",
            Self::Zero => "zero",
        }
    }
}

/// What a piece of work did.
#[derive(Clone, Copy)]
pub(super) enum Activity<'a> {
    Launch { kernel: &'a str },
    Transfer { kind: Transfer, bytes: usize },
}

/// What the process tells as it exits.
pub(super) enum Report {
    Table,
    TableAndTrace(PathBuf),
}

/// Turns profiling on for the rest of the process.
pub(super) fn start(wanted: &Report) -> Result<()> {
    let invalid = |reason| Error::InvalidConfig { setting: VARIABLE.into(), reason };
    let profile = || {
        let trace = match wanted {
            Report::Table => None,
            Report::TableAndTrace(file) => Some(Trace::create(file.clone()).map_err(invalid)?),
        };
        // SAFETY: the handler is a C function that does not unwind.
        unsafe { libc::atexit(report) };
        let (epoch, process) = (Instant::now(), process::id());
        Ok(Profile { epoch, process, table: Mutex::default(), trace: Mutex::new(trace) })
    };
    PROFILE.get_or_try_init(profile).map(drop)
}

pub(super) fn is_on() -> bool {
    PROFILE.get().is_some()
}

/// It is older than the handler that waits for the devices' work, so it runs after that one.
extern "C" fn report() {
    let Some(profile) = PROFILE.get().filter(|it| it.process == process::id()) else { return };
    let trace = profile.trace.lock().take().map(Trace::finish).unwrap_or_default();
    let text = format!("{}{trace}", profile.table.lock());
    // There is nobody to tell if standard error is closed.
    _ = io::stderr().write_all(text.as_bytes());
}

/// Runs `compile`, which makes a kernel's program, and counts its time.
pub(crate) fn count_compile<R>(device: &Device, kernel: &str, compile: impl FnOnce() -> R) -> R {
    let Some(profile) = PROFILE.get() else { return compile() };
    let start = profile.epoch.elapsed();
    let outcome = compile();
    let time = profile.epoch.elapsed() - start;
    profile.table.lock().add_compile(&device.to_string(), kernel, time);
    if let Some(trace) = profile.trace.lock().as_mut() {
        let lane = trace.lane_of_this_thread();
        trace.add_compile(lane, kernel, start, time);
    }
    outcome
}

/// One timeline's part in the profile.
pub(super) struct Track {
    profile: &'static Profile,
    device: String,
    /// Its place in the trace, once it has had work.
    lane: Option<Lane>,
    /// A marker, and its time from the epoch. `None` on a device that cannot time its work.
    anchor: Option<(Marker, Duration)>,
}

impl Track {
    /// `None` unless profiling is on. The queue is new, and can time its work if its device can.
    pub fn new(device: &Device, queue: &mut Feed) -> Result<Option<Self>> {
        let Some(profile) = PROFILE.get() else { return Ok(None) };
        let anchor = device.has(Aspect::QueueProfiling).then(|| {
            let marker = queue.mark(true)?;
            marker.wait().map(|()| (marker, profile.epoch.elapsed()))
        });
        Ok(Some(Self {
            profile,
            device: device.to_string(),
            lane: None,
            anchor: anchor.transpose()?,
        }))
    }

    pub fn is_timed(&self) -> bool {
        self.anchor.is_some()
    }

    /// Counts complete work. If the driver gives no time for it, it has none.
    pub fn add(&mut self, activity: Activity<'_>, timing: Option<&Timing>) {
        let times = timing.and_then(|timing| self.times(timing));
        let [start, compile, run] = times.unwrap_or_default();
        let mut table = self.profile.table.lock();
        table.add(&self.device, activity, times.map(|_| run));
        if let Activity::Launch { kernel } = activity {
            table.add_compile(&self.device, kernel, compile);
        }
        drop(table);
        if let Some(trace) = self.profile.trace.lock().as_mut().filter(|_| times.is_some()) {
            let lane = *self.lane.get_or_insert_with(|| trace.new_lane(&self.device, "queue"));
            if let (Activity::Launch { kernel }, false) = (activity, compile.is_zero()) {
                trace.add_compile(lane, kernel, start, compile);
            }
            trace.add(lane, activity, start + compile, run);
        }
    }

    /// When the work started, how long its driver then compiled, and how long it ran.
    fn times(&mut self, timing: &Timing) -> Option<[Duration; 3]> {
        let (run, (anchor, at)) = (timing.elapsed().ok()?, self.anchor.as_ref()?);
        let after = timing.whole[0].since(anchor).ok()?;
        let start = *at + after;
        if after > ANCHOR_SPACING {
            self.anchor = Some((timing.whole[0].clone(), start));
        }
        Some([start, timing.paused().ok()?, run])
    }
}
