//! A graph that its driver runs as one piece of work.
//!
//! Each launch with checks has a slot in status memory of the graph's own. A replay clears that first, and is followed
//! by a copy of it to one of a ring of *reports* on the host. So a fault is known by its launch and by its replay.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::step::{Command, Steps};
use crate::backend::{DeviceApi, GraphApi, Launch, MemoryApi, MemoryKind, QueueApi};
use crate::backends::{AnyMemory, AnyQueue};
use crate::runtime::copy::pitched_copy;
use crate::runtime::storage::Storage;
use crate::runtime::{Device, Event, Program, Queue, profile, timelines};
use crate::{Error, Result};

/// The replays of one graph that can be unfinished, if it has checks.
const REPORTS: usize = 64;

pub(super) struct Native {
    compiled: Arc<Compiled>,
    /// It is empty if no launch has checks.
    status: Storage,
    replays: Mutex<Replays>,
}

/// What a running replay keeps alive.
struct Compiled {
    graph: Arc<dyn GraphApi>,
    /// Each launch's program, and the first word of its slot.
    launches: Vec<(Program, usize)>,
    reports: Option<AnyMemory>,
    report_words: usize,
}

#[derive(Default)]
struct Replays {
    count: usize,
    /// Those that may have yet to be retired, oldest first.
    recent: VecDeque<Event>,
}

/// A replay, as its timeline remembers it.
pub(in crate::runtime) struct Replay {
    compiled: Arc<Compiled>,
    report: usize,
}

impl Native {
    /// `None` if the driver has no graphs, or if the host must see each launch, to print or to profile it.
    pub fn new(device: &Device, steps: &Steps) -> Result<Option<Self>> {
        let (mut launches, mut report_words) = (Vec::new(), 0);
        for (command, _) in steps.iter() {
            if let Command::Launch { program, .. } = command {
                launches.push((program.clone(), report_words));
                report_words += program.interface().slot_words.unwrap_or(0) as usize;
            }
        }
        let prints = launches.iter().any(|(program, _)| !program.interface().prints.is_empty());
        if launches.is_empty() || prints || profile::is_on() {
            return Ok(None);
        }

        let (native, health) = (device.native()?, device.health());
        let status = Storage::new::<u32>(device, report_words, MemoryKind::Device, None)?;
        // SAFETY: a replay accesses the steps' memory and the status, and keeps the programs.
        let capture =
            &mut |queue: &mut AnyQueue| unsafe { issue(queue, steps, &launches, &status) };
        let Some(graph) = health.watch(native.capture(capture))? else { return Ok(None) };
        let reports =
            (report_words > 0).then(|| native.allocate(REPORTS * status.bytes, MemoryKind::Pinned));
        let reports = health.watch(reports.transpose())?;
        let compiled = Arc::new(Compiled { graph, launches, reports, report_words });
        Ok(Some(Self { compiled, status, replays: Mutex::default() }))
    }

    pub fn replay(&self, queue: &Queue, steps: &Steps) -> Result<Event> {
        let Replays { count, recent } = &mut *self.replays.lock();
        if recent.len() == REPORTS {
            recent[0].wait_quietly()?;
            recent.pop_front();
        }
        let replay = Replay { compiled: self.compiled.clone(), report: *count % REPORTS };
        let (status, report) = (self.status.region(), replay.report());
        if let Some(report) = report {
            // SAFETY: the report is as long as the status, and the last replay that had it has been retired.
            unsafe { report.write_bytes(0, self.compiled.report_words) };
        }
        let accesses: SmallVec<[_; 16]> = steps.accesses().chain([status.write()]).collect();
        let event = queue.submit(&accesses, |submission| {
            submission.work.replay = Some(replay);
            // SAFETY: `submit` vouches for the memory, and the timeline keeps the rest.
            unsafe {
                submission.native.replay(self.compiled.graph.clone())?;
                report.map_or(Ok(()), |report| submission.native.read(status.span(), report.cast()))
            }
        });
        // Work that fails may have been enqueued in part, and then has the report.
        let event =
            event.or_else(|error| timelines::wait_quietly(queue.timelines()).and(Err(error)))?;
        if report.is_some() {
            *count += 1;
            recent.push_back(event.clone());
            if count.is_multiple_of(REPORTS / 2) {
                // Asking makes a marker. Without one, the wait for a report would drain the queue.
                event.poll_quietly()?;
            }
        }
        Ok(event)
    }
}

/// Makes the driver's calls for every step.
///
/// # Safety
///
/// As for [`QueueApi`]. `launches` are those of the steps, with their slots in `status`.
unsafe fn issue(
    queue: &mut AnyQueue,
    steps: &Steps,
    launches: &[(Program, usize)],
    status: &Storage,
) -> Result<()> {
    if status.bytes > 0 {
        // SAFETY: the caller's promise.
        unsafe { queue.zero(status.region().span()) }?;
    }
    let mut slots = launches.iter().map(|&(_, first_word)| first_word as u64);
    steps.iter().try_for_each(|(command, accesses)| match command {
        // SAFETY: the caller's promise, and no step is empty.
        Command::Zero => unsafe { queue.zero(accesses[0].region.span()) },
        // SAFETY: likewise.
        Command::Copy(rows) => unsafe {
            queue.copy(&pitched_copy(accesses[0].region, accesses[1].region, *rows))
        },
        Command::Launch { program, groups, scalars, tensor_maps } => {
            let slot = slots.next().filter(|_| program.interface().slot_words.is_some());
            let arguments = accesses.iter().map(|access| access.region.storage.memory());
            let buffers: Vec<_> = arguments.chain(slot.map(|_| status.memory())).collect();
            let scalars: Vec<_> = scalars.iter().copied().chain(slot).collect();
            let launch = Launch {
                number: 0,
                groups: *groups,
                buffers: &buffers,
                scalars: &scalars,
                tensor_maps,
            };
            // SAFETY: the caller's promise, and these are the arguments that were recorded.
            unsafe { queue.launch(program.native(), &launch) }
        }
    })
}

impl Replay {
    fn report(&self) -> Option<*mut u32> {
        let first = self.compiled.reports.as_ref()?.host_pointer()?.cast::<u32>();
        Some(first.wrapping_add(self.report * self.compiled.report_words))
    }

    /// The fault of its first launch that had one.
    ///
    /// # Safety
    ///
    /// The replay is complete, and has yet to be retired.
    pub unsafe fn fault(&self) -> Option<Error> {
        // SAFETY: the report is aligned and inside its memory. It was zeroed when the replay was made, and by the
        // caller's promise no copy is writing it.
        let words =
            unsafe { std::slice::from_raw_parts(self.report()?, self.compiled.report_words) };
        let first_word = words.iter().position(|&word| word != 0)?;
        let launches = &self.compiled.launches;
        let (program, start) = &launches[launches.partition_point(|it| it.1 <= first_word) - 1];
        Some(program.fault(&words[*start..][..program.interface().slot_words? as usize]))
    }
}
