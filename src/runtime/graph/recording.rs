//! What a queue's handle does while it records, and what it refuses.

use std::cell::Cell;
use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::sync::Arc;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::step::{Command, Steps};
use crate::backend::MemoryKind;
use crate::runtime::storage::Storage;
use crate::runtime::{Access, Event, Queue, Region, Rows};
use crate::{Error, Result};

/// How many of its latest allocations a recording searches for one that has been dropped.
const RECENT: usize = 64;

thread_local!(static IS_RECORDING: Cell<bool> = const { Cell::new(false) });

/// Refuses `what` on a thread that is recording. It would happen once and now, and not in its place in each replay.
#[inline]
pub(in crate::runtime) fn ensure_not_recording(what: &'static str) -> Result<()> {
    if IS_RECORDING.get() { Err(Error::NotRecordable(what)) } else { Ok(()) }
}

/// Runs `call` with this thread marked as recording or not.
fn marked<R>(is_recording: bool, call: impl FnOnce() -> R) -> R {
    struct Restore(bool);

    impl Drop for Restore {
        fn drop(&mut self) {
            IS_RECORDING.set(self.0);
        }
    }

    let _restore = Restore(IS_RECORDING.replace(is_recording));
    call()
}

/// `None` once it has ended. A handle that outlives it is an ordinary one.
pub(in crate::runtime) struct Recording(Mutex<Option<Draft>>);

#[derive(Default)]
struct Draft {
    steps: Steps,
    /// The places of the latest storages that were made while recording, oldest first.
    made: VecDeque<usize>,
}

impl Recording {
    pub(super) fn make(queue: &Queue, enqueue: impl FnOnce(&Queue) -> Result<()>) -> Result<Steps> {
        let recording = Arc::new(Self(Mutex::new(Some(Draft::default()))));
        let mut recorder = queue.on_timeline(queue.next_timeline().clone());
        recorder.recording = Some(recording.clone());
        let outcome = marked(true, || enqueue(&recorder));
        let draft = recording.0.lock().take();
        outcome.map(|()| draft.unwrap_or_default().steps)
    }
}

impl Queue {
    #[inline]
    fn draft(&self) -> Option<MappedMutexGuard<'_, Draft>> {
        let recording = self.recording.as_ref().filter(|_| !self.is_rehearsal)?;
        MutexGuard::try_map(recording.0.lock(), Option::as_mut).ok()
    }

    #[inline]
    pub(in crate::runtime) fn is_recording(&self) -> bool {
        self.draft().is_some()
    }

    /// Refuses `what` if this handle or this thread is recording.
    #[inline]
    pub(in crate::runtime) fn ensure_not_recording(&self, what: &'static str) -> Result<()> {
        if self.is_recording() {
            Err(Error::NotRecordable(what))
        } else {
            ensure_not_recording(what)
        }
    }

    /// Runs work now, although this handle is recording.
    fn at_once<R>(&self, call: impl FnOnce(&Queue) -> R) -> R {
        let mut queue = self.clone();
        queue.recording = None;
        marked(false, || call(&queue))
    }

    /// Adds a step to the recording. Its event stands for no work.
    pub(in crate::runtime) fn keep(
        &self,
        command: Command,
        accesses: &[Access<'_>],
    ) -> Result<Event> {
        for Access { region, .. } in accesses {
            self.check_owns(*region)?;
            if region.storage.host.is_some() {
                // The host could hold a guard of it during a replay.
                return Err(Error::NotRecordable("work on managed memory"));
            }
        }
        let is_empty = match &command {
            Command::Zero => accesses[0].region.bytes == 0,
            Command::Copy(rows) => rows.width == 0,
            Command::Launch { .. } => false,
        };
        let mut draft =
            self.draft().ok_or(Error::NotRecordable("work after the recording's end"))?;
        if !is_empty {
            draft.steps.push(command, accesses);
        }
        self.sequence(|_| Ok(()))
    }

    /// Records a write as a copy from memory of the graph's own, which gets the bytes now.
    pub(in crate::runtime) fn keep_write(
        &self,
        to: Region<'_>,
        from: &[MaybeUninit<u8>],
    ) -> Result<Event> {
        let constant = Storage::new::<u8>(self.device(), to.bytes, MemoryKind::Device, None)?;
        self.at_once(|queue| queue.write_bytes(constant.region(), from))?;
        self.copy_rows(constant.region(), to, Rows::new(1, to.bytes))
    }

    /// Device memory for `len` values of `T`, with unspecified contents, for work on this queue.
    ///
    /// A graph runs in order, so a recording can use again what it has made and dropped. What is new is zeroed at
    /// once, since the steps that write it may never run before it is read.
    pub(in crate::runtime) fn allocate<T>(&self, len: usize) -> Result<Storage> {
        let new =
            || Storage::new::<T>(self.device(), len, MemoryKind::Device, self.only_timeline());
        let Some(mut draft) = self.draft() else { return new() };
        let (Draft { steps, made }, bytes) = (&mut *draft, len.saturating_mul(size_of::<T>()));
        let spare = (0..made.len()).map(|age| (age, steps.storage(made[age])));
        let spare = spare.filter(|(_, it)| it.bytes >= bytes && !it.is_shared());
        let storage = match spare.min_by_key(|(_, it)| it.bytes) {
            Some((age, spare)) => {
                made.remove(age);
                let mut storage = spare.share();
                storage.bytes = bytes;
                storage
            }
            None => {
                let storage = new()?;
                self.at_once(|queue| queue.zero_bytes(storage.region()))?;
                storage
            }
        };
        made.push_back(steps.keep(storage.region().read()));
        made.drain(..made.len().saturating_sub(RECENT));
        Ok(storage)
    }
}
