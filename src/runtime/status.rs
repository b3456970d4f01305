//! The device memory in which a timeline's kernels report a failed check: a slot for each launch.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU32, Ordering};

use super::Device;
use super::feed::Feed;
use crate::Result;
use crate::backend::{DeviceApi, MemoryApi, MemoryKind, Span};
use crate::backends::AnyMemory;
use crate::ir::passes::slot;

/// The work of number `n` has slot `n % SLOTS`.
pub(super) const SLOTS: u64 = 4096;
/// Slots are first cleared in runs of this many.
const RUN: u64 = SLOTS / u16::BITS as u64;

/// Its timeline keeps it, and every [`Reading`] of it, until the timeline's work is complete.
pub(super) struct Status {
    memory: Box<AnyMemory>,
    slot_words: usize,
    /// A bit for each run that has been cleared.
    cleared: u16,
    /// The launches since the last reading.
    unread: Option<RangeInclusive<u64>>,
}

/// A look at some slots, which can be taken once the work before it is complete.
#[derive(Default)]
pub(super) enum Reading {
    #[default]
    InPlace,
    Copied {
        first: u64,
        words: Box<[AtomicU32]>,
    },
}

impl Status {
    /// The one of a timeline's two that has slots of this size, made if need be.
    pub fn among<'a>(
        all: &'a mut [Option<Self>; 2],
        device: &Device,
        slot_words: u32,
    ) -> Result<&'a mut Self> {
        Ok(match &mut all[kind_of(slot_words)] {
            Some(status) => status,
            none => none.insert(Self::new(device, slot_words)?),
        })
    }

    fn new(device: &Device, slot_words: u32) -> Result<Self> {
        let slot_words = slot_words as usize;
        let memory =
            device.native()?.allocate(4 * slot_words * SLOTS as usize, MemoryKind::Status)?;
        Ok(Self { memory: Box::new(memory), slot_words, cleared: 0, unread: None })
    }

    pub fn memory(&self) -> &AnyMemory {
        &self.memory
    }

    /// The slots of `count` numbers from `first` on, which do not wrap.
    fn span(&self, first: u64, count: u64) -> Span<'_> {
        let [offset, bytes] =
            [first % SLOTS, count].map(|slots| 4 * self.slot_words * slots as usize);
        Span { memory: &self.memory, offset, bytes }
    }

    /// Readies the slot of a launch, and gives the index of its first word.
    pub fn claim(&mut self, number: u64, queue: &mut Feed) -> Result<u32> {
        let run = number % SLOTS / RUN;
        if self.cleared & 1 << run == 0 {
            // SAFETY: the span is in the memory, which only this queue uses.
            unsafe { queue.zero(self.span(run * RUN, RUN)) }?;
            self.cleared |= 1 << run;
        }
        self.unread = Some(self.unread.as_ref().map_or(number, |unread| *unread.start())..=number);
        Ok((self.span(number, 1).offset / 4) as u32)
    }

    pub fn clear(&self, number: u64, queue: &mut Feed) -> Result<()> {
        // SAFETY: the span is in the memory, which only this queue uses.
        unsafe { queue.zero(self.span(number, 1)) }
    }

    /// Starts to read the slots of the launches since the last call, into `reading`. The caller keeps
    /// that until the queue is known to be past this point, even after a failure.
    pub fn start_reading(&mut self, queue: &mut Feed, reading: &mut Reading) -> Result<()> {
        let unread = self.unread.take().filter(|_| self.memory.host_pointer().is_none());
        let Some((first, last)) = unread.map(RangeInclusive::into_inner) else { return Ok(()) };
        let count = last - first + 1;
        let mut words: Box<[_]> =
            (0..self.slot_words * count as usize).map(|_| AtomicU32::new(0)).collect();
        let before_wrap = count.min(SLOTS - first % SLOTS);
        let (head, tail) = (self.span(first, before_wrap), self.span(0, count - before_wrap));
        let start: *mut u8 = words.as_mut_ptr().cast();
        *reading = Reading::Copied { first, words };
        let pieces = [(head, start), (tail, start.wrapping_add(head.bytes))];
        // SAFETY: the two spans fill the words, and the timeline keeps both sides for the copy.
        pieces
            .into_iter()
            .filter(|(from, _)| from.bytes > 0)
            .try_for_each(|(from, to)| unsafe { queue.read(from, to) })
    }

    /// The words of a complete launch's slot, if it has faulted.
    pub fn outcome(&self, reading: &Reading, number: u64) -> Option<Vec<u32>> {
        let slot = match reading {
            Reading::Copied { first, words } => {
                &words[(number - first) as usize * self.slot_words..]
            }
            Reading::InPlace => {
                let start = self.memory.host_pointer()?.wrapping_add(self.span(number, 1).offset);
                // SAFETY: the slot is aligned and has been cleared, it lives as long as the memory, and
                // no work uses it between the end of its launch and its clearing.
                unsafe { std::slice::from_raw_parts(start.cast::<AtomicU32>(), self.slot_words) }
            }
        };
        let word = |index: usize| slot[index].load(Ordering::Acquire);
        (word(0) != 0).then(|| (0..self.slot_words).map(word).collect())
    }
}

/// Which of a timeline's two memories has slots of this size. Few queues ever need the second, whose
/// slots have room for a panic's values.
pub(super) fn kind_of(slot_words: u32) -> usize {
    usize::from(slot_words == slot::MAX_WORDS)
}
