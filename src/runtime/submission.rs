//! A locked timeline, on which one piece of work is being enqueued.

use std::mem::MaybeUninit;

use smallvec::SmallVec;

use super::feed::{Feed, Pause};
use super::log::Log;
use super::status::Status;
use super::work::Work;
use super::{Access, Device, Program};
use crate::Result;
use crate::backend::Launch;
use crate::ir::TensorMap;

pub(super) struct Submission<'a> {
    pub native: &'a mut Feed,
    pub statuses: &'a mut [Option<Status>; 2],
    pub log: &'a mut Option<Log>,
    pub staged: &'a mut Vec<Vec<MaybeUninit<u8>>>,
    pub work: &'a mut Work,
    /// The part of the work in which the driver compiles.
    pub pause: &'a mut Option<Pause>,
}

impl Submission<'_> {
    /// Launches a program, with its log, its status memory and its slot, and keeps it until this work is complete.
    ///
    /// # Safety
    ///
    /// As for [`Queue::launch`](super::Queue::launch), and this work makes the accesses.
    #[inline]
    pub unsafe fn launch(
        &mut self,
        device: &Device,
        program: Program,
        groups: [u32; 3],
        accesses: &[Access<'_>],
        scalars: &mut SmallVec<[u64; 32]>,
        tensor_maps: &[TensorMap],
    ) -> Result<()> {
        let (number, mut status, mut log) = (self.work.number, None, None);
        if let Some(words) = program.interface().slot_words {
            let own = Status::among(self.statuses, device, words)?;
            scalars.push(own.claim(number, self.native)?.into());
            status = Some(own.memory());
        }
        if !program.interface().prints.is_empty() {
            let own = self.log.take().map_or_else(|| Log::new(device), Ok)?;
            log.insert(&*self.log.insert(own)).clear(self.native)?;
        }
        let mut buffers = SmallVec::<[_; 16]>::new();
        accesses.iter().for_each(|access| buffers.push(access.region.storage.memory()));
        buffers.extend(log.map(Log::memory).into_iter().chain(status));

        let launch = Launch { number, groups, buffers: &buffers, scalars, tensor_maps };
        let program = self.work.program.insert(program);
        if self.native.can_time {
            // SAFETY: the caller vouches for the arguments and the memory, and the work keeps the program.
            *self.pause = unsafe { self.native.timed_launch(program.native(), &launch) }?;
        } else {
            // SAFETY: likewise.
            unsafe { self.native.launch(program.native(), &launch) }?;
        }
        log.map_or(Ok(()), |log| log.start_reading(self.native, &mut self.work.printed))
    }

    /// A copy of `bytes` that lives until this work is complete.
    pub fn stage(&mut self, bytes: &[MaybeUninit<u8>]) -> *const u8 {
        self.staged.push_mut(bytes.to_vec()).as_ptr().cast()
    }
}
