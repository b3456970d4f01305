//! The memory to which a timeline's kernels print.
//!
//! Its first word counts the others that have been claimed. Each record is the number of one of the
//! kernel's [`Print`]s, followed by the words of that one's values. The timeline copies it to the host
//! after each launch that prints.

use std::panic::catch_unwind;
use std::sync::atomic::{AtomicU32, Ordering};

use super::feed::Feed;
use super::{Device, Message};
use crate::Result;
use crate::backend::{DeviceApi, MemoryKind, Span};
use crate::backends::AnyMemory;

/// The words that the records of one launch can take.
pub(crate) const LOG_WORDS: u32 = (1 << 18) - 1;
const BYTES: usize = 4 * (1 + LOG_WORDS as usize);

/// A `print!` in a kernel.
pub(crate) struct Print {
    /// Whether it is for standard error.
    pub is_error: bool,
    pub message: Message,
}

pub(super) struct Log(Box<AnyMemory>);

/// The host's copy of what one launch has printed.
pub(super) struct Printed(Box<[AtomicU32]>);

impl Log {
    pub fn new(device: &Device) -> Result<Self> {
        Ok(Self(Box::new(device.native()?.allocate(BYTES, MemoryKind::Device)?)))
    }

    pub fn memory(&self) -> &AnyMemory {
        &self.0
    }

    pub fn clear(&self, queue: &mut Feed) -> Result<()> {
        // SAFETY: the span is in the memory, which only this queue uses.
        unsafe { queue.zero(Span { memory: &self.0, offset: 0, bytes: 4 }) }
    }

    /// Starts to copy it. The caller keeps the copy until the queue is past this point.
    pub fn start_reading(&self, queue: &mut Feed, copy: &mut Option<Printed>) -> Result<()> {
        let Printed(words) =
            copy.insert(Printed((0..BYTES / 4).map(|_| AtomicU32::new(0)).collect()));
        // SAFETY: the words are as long as the memory, and the timeline keeps both for the copy.
        unsafe {
            queue.read(Span { memory: &self.0, offset: 0, bytes: BYTES }, words.as_mut_ptr().cast())
        }
    }
}

impl Printed {
    /// Writes out the records of a complete launch.
    pub fn write(self, kernel: &str, prints: &[Print]) {
        let claimed = self.0[0].load(Ordering::Acquire);
        let words =
            self.0[1..].iter().take(claimed as usize).map(|word| word.load(Ordering::Relaxed));
        let (words, mut texts) = (Vec::from_iter(words), Vec::new());
        let mut rest = &words[..];
        while let Some(print) =
            rest.split_off_first().and_then(|&number| prints.get(number as usize))
            && let Some(values) = rest.split_off(..print.message.words())
        {
            texts.push((print, values));
        }
        // Printing panics if the stream is closed, and so may a user's `fmt`. The queue must go on.
        _ = catch_unwind(|| {
            for run in
                texts.chunks(256).flat_map(|it| it.chunk_by(|a, b| a.0.is_error == b.0.is_error))
            {
                let text: String =
                    run.iter().map(|(print, values)| print.message.fill_in(values)).collect();
                if run[0].0.is_error { eprint!("{text}") } else { print!("{text}") }
            }
            if claimed > LOG_WORDS {
                eprintln!(
                    "warning: kernel `{kernel}` printed more than the 1 MiB that a launch can; the rest is lost"
                );
            }
        });
    }
}
