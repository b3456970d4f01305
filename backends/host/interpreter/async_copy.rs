//! Asynchronous copies. Each lands as late as the IR allows, so that a missing wait shows.

use super::area::Place;
use super::checker::Touch;
use super::mask::Mask;
use super::registers::Register;
use super::word::Word;
use super::{Machine, Outcome};

const MAX_BYTES: usize = 16;

pub struct AsyncCopy {
    pub to: Place,
    pub from: Place,
    pub size: usize,
    pub bytes: Register,
}

/// The copies of a work-group that have not landed.
#[derive(Default)]
pub struct Copies {
    pending: Vec<Pending>,
    /// How many batches each lane has closed; missing entries are zero.
    committed: Vec<usize>,
}

struct Pending {
    lane: usize,
    batch: usize,
    to: Place,
    index: u64,
    size: usize,
    data: [u8; MAX_BYTES],
}

impl Copies {
    pub fn clear(&mut self) {
        self.pending.clear();
        self.committed.clear();
    }

    pub fn commit(&mut self, active: &Mask) {
        self.committed.resize(self.committed.len().max(active.hull().end), 0);
        active.lanes().for_each(|lane| self.committed[lane] += 1);
    }

    fn committed(&self, lane: usize) -> usize {
        self.committed.get(lane).copied().unwrap_or(0)
    }
}

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn start_copy(&mut self, copy: &AsyncCopy) -> Outcome {
        let AsyncCopy { to, from, .. } = copy;
        for lane in self.active.clone().lanes() {
            let bytes = copy.size.min(self.registers.get(copy.bytes, lane) as usize);
            let mut data = [0; MAX_BYTES];
            if bytes > 0 {
                let (index, size) = (self.registers.get(from.index, lane), from.ty.size_bytes());
                self.require_aligned(from, index, copy.size / size)?;
                let offset = self.admit(from, lane, (index, bytes.div_ceil(size)), Touch::Read)?;
                let start = self.areas[from.area].start.wrapping_add(offset * size);
                for (at, byte) in data[..bytes].iter_mut().enumerate() {
                    // SAFETY: `admit` checked these bytes.
                    *byte = unsafe { u8::load(start.add(at)) } as u8;
                }
            }
            let (index, count) =
                (self.registers.get(to.index, lane), copy.size / to.ty.size_bytes());
            self.require_aligned(to, index, count)?;
            self.admit(to, lane, (index, count), Touch::CopyStart)?;
            let batch = self.copies.committed(lane);
            self.copies.pending.push(Pending {
                lane,
                batch,
                to: *to,
                index,
                size: copy.size,
                data,
            });
        }
        Ok(())
    }

    /// Lands all the closed batches of the active lanes but the newest `unfinished`.
    #[inline(never)]
    pub(super) fn finish_copies(&mut self, unfinished: u32) -> Outcome {
        for copy in std::mem::take(&mut self.copies.pending) {
            let Pending { lane, batch, ref to, index, data, .. } = copy;
            let due = batch + (unfinished as usize) < self.copies.committed(lane);
            if !(due && self.active.contains(lane)) {
                self.copies.pending.push(copy);
                continue;
            }
            let size = to.ty.size_bytes();
            let offset = self.admit(to, lane, (index, copy.size / size), Touch::Write)?;
            // SAFETY: `admit` checked these bytes of a shared array, which only this thread uses.
            unsafe {
                self.areas[to.area].start.add(offset * size).copy_from(data.as_ptr(), copy.size)
            };
        }
        Ok(())
    }
}
