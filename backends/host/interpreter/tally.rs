//! Counters, such as a histogram's, that each thread adds up by itself.
//!
//! If all that a launch does with an allocation is add integers to it, and it ignores the old
//! contents, no work-item can tell when the additions land. So a thread keeps its own sums, with no
//! atomics and no contention, and adds those when it has run its last work-group.

use rustc_hash::FxHashSet;

use super::area::{Area, AreaKind};
use super::word::Word;
use crate::ir::{AtomicOp, Kernel, Memory, Statement, walk};

/// The largest allocation that each thread may have a copy of.
const MAX_BYTES: usize = 16 << 20;

/// For each buffer that a kernel only counts in, the bytes of a counter.
pub fn counter_sizes(kernel: &Kernel) -> Vec<Option<usize>> {
    let mut used = FxHashSet::default();
    walk(&kernel.body, &mut |statement| used.extend(statement.operands()));
    let mut sizes = vec![None; kernel.buffers.len()];
    let mut has_other_use = vec![false; kernel.buffers.len()];
    walk(&kernel.body, &mut |statement| {
        for at in statement.addresses() {
            let Memory::Buffer(buffer) = at.memory else { continue };
            let counts = !at.ty.is_float()
                && matches!(statement, Statement::Atomic { result, op: AtomicOp::Add, .. }
                    if !used.contains(result));
            let (buffer, size) = (buffer as usize, at.ty.size_bytes());
            has_other_use[buffer] |= !counts || *sizes[buffer].get_or_insert(size) != size;
        }
    });
    sizes.into_iter().zip(has_other_use).map(|(size, other)| size.filter(|_| !other)).collect()
}

/// One thread's sums for one launch.
#[derive(Default)]
pub struct Tallies(Vec<Tally>);

struct Tally {
    area_index: usize,
    area: Area,
    counter_bytes: usize,
    /// How many more additions go straight to the buffer. Fewer would not repay the sums' upkeep.
    patience: usize,
    /// A counter for each of the buffer's, once patience has run out.
    sums: Vec<u64>,
}

impl Tallies {
    pub fn new(counter_sizes: &[Option<usize>], areas: &[Area]) -> Self {
        let buffers = &areas[..counter_sizes.len()];
        let tally = |(area_index, (size, &area)): (usize, (&Option<usize>, &Area))| {
            let counter_bytes = (*size)?;
            let is_bound_once = buffers.iter().filter(|it| it.start == area.start).count() == 1;
            let patience = area.bytes / counter_bytes / 4;
            (area.kind == AreaKind::Writable && area.bytes <= MAX_BYTES && is_bound_once)
                .then(|| Tally { area_index, area, counter_bytes, patience, sums: Vec::new() })
        };
        Self(counter_sizes.iter().zip(buffers).enumerate().filter_map(tally).collect())
    }

    /// What stands in for an area in so many additions, if anything does.
    #[inline]
    pub fn sums(&mut self, area_index: usize, additions: usize) -> Option<*mut u8> {
        let tally = self.0.iter_mut().find(|tally| tally.area_index == area_index)?;
        if tally.patience > 0 {
            tally.patience = tally.patience.saturating_sub(additions);
            return None;
        }
        tally.sums.resize(tally.area.bytes.div_ceil(size_of::<u64>()), 0);
        Some(tally.sums.as_mut_ptr().cast())
    }

    /// Adds the sums to their buffers.
    ///
    /// # Safety
    ///
    /// The buffers are alive, and others only add to them.
    pub unsafe fn hand_in(self) {
        unsafe fn add<W: Word>(sums: &[W], to: *mut u8) {
            for (index, sum) in sums.iter().map(|&sum| W::lane(sum)).enumerate() {
                if sum.into() != 0 {
                    // SAFETY: only the sums of counters that are inside the buffer have changed.
                    unsafe { W::fetch_add(to.cast::<W>().add(index), sum) };
                }
            }
        }
        for Tally { area, counter_bytes, sums, .. } in self.0 {
            // SAFETY: the caller's promise.
            unsafe {
                match counter_bytes {
                    4 => add::<u32>(bytemuck::cast_slice(&sums), area.start),
                    _ => add::<u64>(&sums, area.start),
                }
            }
        }
    }
}
