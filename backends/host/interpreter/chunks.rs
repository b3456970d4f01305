//! Vector loops, which take the lanes a chunk at a time and skip the chunks that have no active lane.

use pulp::Arch;

use super::registers::Lane;

/// The lanes in a chunk. Each register has room for whole chunks.
pub const CHUNK: usize = 16;

pub type Chunk<L> = [L; CHUNK];

/// A bit for each lane of a chunk.
pub type ChunkBits = u16;

/// A set of chunks, as a bit for each.
#[derive(Clone, Copy, Default)]
pub struct Chunks(pub u64);

impl Iterator for Chunks {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let chunk = (self.0 != 0).then(|| self.0.trailing_zeros() as usize)?;
        self.0 &= self.0 - 1;
        Some(chunk)
    }
}

/// An operand of a vector loop.
#[derive(Clone, Copy)]
pub struct Operand {
    /// Where lane 0 is. It is null if every lane holds `bits`.
    lanes: *const u8,
    bits: u64,
}

impl Operand {
    #[inline(always)]
    pub fn uniform(bits: u64) -> Self {
        Self { lanes: std::ptr::null(), bits }
    }

    #[inline(always)]
    pub fn lanes<L>(lanes: *const L) -> Self {
        Self { lanes: lanes.cast(), bits: 0 }
    }
}

/// Runs a loop, which must be inlined, with the widest vectors of this processor.
///
/// The bound makes the closure a plain `FnOnce`. Any other kind would be called through a shim that
/// is compiled without those instructions.
#[inline(always)]
pub fn vectorised<R>(arch: Arch, work: impl FnOnce() -> R) -> R {
    arch.dispatch(work)
}

/// Visits the number of each chunk, and its lanes in each operand.
///
/// # Safety
///
/// Each operand that is not uniform has these chunks, as lanes of type `L`.
#[inline(always)]
unsafe fn for_each_chunk<L: Lane>(
    arch: Arch,
    from: &[Operand; 3],
    chunks: Chunks,
    visit: impl Fn(usize, &Chunk<L>, &Chunk<L>, &Chunk<L>),
) {
    vectorised(
        arch,
        #[inline(always)]
        move || {
            // The first chunk, and a mask for a chunk's number: a uniform operand has only one.
            let locate = |operand: &Operand, splat: &Chunk<L>| match operand.lanes.is_null() {
                true => (std::ptr::from_ref(splat), 0),
                false => (operand.lanes.cast(), usize::MAX),
            };
            let [a, b, c] = from;
            let splat = |operand: &Operand| [L::wrap(operand.bits); CHUNK];
            let (x, y, z) = (splat(a), splat(b), splat(c));
            let (a, b, c) = (locate(a, &x), locate(b, &y), locate(c, &z));
            for chunk in chunks {
                // SAFETY: the caller promises these chunks.
                let (x, y, z) = unsafe {
                    (*a.0.add(chunk & a.1), *b.0.add(chunk & b.1), *c.0.add(chunk & c.1))
                };
                visit(chunk, &x, &y, &z);
            }
        },
    );
}

/// Applies `op` to each lane.
///
/// # Safety
///
/// The result, and each operand that is not uniform, has these chunks in lanes of its type.
#[inline(always)]
pub unsafe fn map<I: Lane, O: Lane>(
    arch: Arch,
    to: *mut O,
    from: &[Operand; 3],
    chunks: Chunks,
    op: impl Fn(u64, u64, u64) -> u64,
) {
    // SAFETY: the caller's promise.
    unsafe {
        for_each_chunk::<I>(
            arch,
            from,
            chunks,
            #[inline(always)]
            move |chunk, x, y, z| {
                let mut result = [O::default(); CHUNK];
                for lane in 0..CHUNK {
                    result[lane] = O::wrap(op(x[lane].into(), y[lane].into(), z[lane].into()));
                }
                *to.cast::<Chunk<O>>().add(chunk) = result;
            },
        );
    }
}

/// Applies a test, which gives 0 or 1, to each lane, and keeps a bit for each.
///
/// # Safety
///
/// As for [`map`], with a [`ChunkBits`] for each chunk of the result.
#[inline(always)]
pub unsafe fn test<L: Lane>(
    arch: Arch,
    to: *mut ChunkBits,
    from: &[Operand; 3],
    chunks: Chunks,
    op: impl Fn(u64, u64, u64) -> u64,
) {
    // SAFETY: the caller's promise.
    unsafe {
        for_each_chunk::<L>(
            arch,
            from,
            chunks,
            #[inline(always)]
            move |chunk, x, y, z| {
                let mut flags = [0; CHUNK];
                for lane in 0..CHUNK {
                    let holds = op(x[lane].into(), y[lane].into(), z[lane].into());
                    flags[lane] = (holds as u8).wrapping_neg();
                }
                *to.add(chunk) = top_bits(flags).to_le();
            },
        );
    }
}

/// Takes each lane from the first operand where its bit is set, and elsewhere from the second.
///
/// # Safety
///
/// As for [`map`], with a [`ChunkBits`] for each chunk of `choices`.
#[inline(never)]
pub unsafe fn blend<L: Lane>(
    arch: Arch,
    to: *mut L,
    choices: *const ChunkBits,
    [set, clear]: [Operand; 2],
    chunks: Chunks,
) {
    // SAFETY: the caller's promise.
    unsafe {
        for_each_chunk::<L>(
            arch,
            &[set, clear, clear],
            chunks,
            #[inline(always)]
            move |chunk, set, clear, _| {
                let choices = ChunkBits::from_le(*choices.add(chunk));
                *to.cast::<Chunk<L>>().add(chunk) = L::blend(choices, set, clear);
            },
        );
    }
}

/// The top bit of each byte.
#[inline(always)]
fn top_bits(bytes: [u8; CHUNK]) -> ChunkBits {
    cfg_select! {
        target_arch = "x86_64" => {
            // SAFETY: every x86-64 processor has SSE2.
            unsafe { std::arch::x86_64::_mm_movemask_epi8(bytemuck::cast(bytes)) as ChunkBits }
        }
        _ => {
            // The product gathers the eight bits in its top byte.
            let gather = |half: u64| (half & 0x8080_8080_8080_8080).wrapping_mul(0x2_0408_1020_4081) >> 56;
            let bits = u128::from_le_bytes(bytes);
            (gather(bits as u64) | gather((bits >> 64) as u64) << 8) as ChunkBits
        }
    }
}
