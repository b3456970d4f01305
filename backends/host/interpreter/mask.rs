//! Sets of lanes.

use std::ops::Range;

use super::chunks::{CHUNK, ChunkBits, Chunks};

/// The most work-items in a work-group.
pub const MAX_GROUP_SIZE: usize = 1024;

/// A bit for each lane. The words are little-endian, so that they are also [`ChunkBits`].
pub type Words = [u64; MAX_GROUP_SIZE / 64];

/// A set of lanes. One unbroken run, the usual case, is handled in constant time.
#[derive(Clone, Default)]
pub struct Mask {
    start: usize,
    end: usize,
    count: usize,
    /// Its lanes, if there are gaps between `start` and `end`.
    sparse: Option<Box<Sparse>>,
}

#[derive(Clone)]
struct Sparse {
    words: Words,
    chunks: Chunks,
}

/// The bits of a range that lie in a word whose first bit is number `first`.
#[inline(always)]
fn bits_of(range: Range<usize>, first: usize) -> u64 {
    let from = |bit: usize| u64::MAX.unbounded_shl(bit.saturating_sub(first) as u32);
    from(range.start) & !from(range.end)
}

impl Mask {
    #[inline]
    pub fn dense(lanes: Range<usize>) -> Self {
        match lanes.len() {
            0 => Self::default(),
            count => Self { start: lanes.start, end: lanes.end, count, sparse: None },
        }
    }

    /// The set that has these words for the lanes of `hull`, and no other lane.
    #[inline(always)]
    fn from_words(hull: Range<usize>, word_at: impl Fn(usize) -> u64) -> Self {
        let (mut words, mut chunks, mut count) = (Words::default(), 0u64, 0);
        for (index, kept) in
            words[..hull.end.div_ceil(64)].iter_mut().enumerate().skip(hull.start / 64)
        {
            let word = word_at(index);
            *kept = word.to_le();
            count += word.count_ones() as usize;
            for part in 0..64 / CHUNK {
                let is_used = (word >> (part * CHUNK)) as ChunkBits != 0;
                chunks |= u64::from(is_used) << (64 / CHUNK * index + part);
            }
        }
        if count == 0 {
            return Self::default();
        }
        let [first, last] =
            [chunks.trailing_zeros(), chunks.ilog2()].map(|chunk| chunk as usize * CHUNK / 64);
        let start = 64 * first + u64::from_le(words[first]).trailing_zeros() as usize;
        let end = 64 * (last + 1) - u64::from_le(words[last]).leading_zeros() as usize;
        let sparse = || Box::new(Sparse { words, chunks: Chunks(chunks) });
        Self { start, end, count, sparse: (count < end - start).then(sparse) }
    }

    /// A bit for each of the lanes from `64 * index`.
    #[inline(always)]
    fn word(&self, index: usize) -> u64 {
        match &self.sparse {
            Some(sparse) => u64::from_le(sparse.words[index]),
            None => bits_of(self.hull(), 64 * index),
        }
    }

    /// The indices of the words that the hull reaches.
    #[inline(always)]
    fn word_indices(&self) -> Range<usize> {
        self.start / 64..self.end.div_ceil(64)
    }

    pub fn words(&self) -> Words {
        let mut words = Words::default();
        self.word_indices().for_each(|index| words[index] = self.word(index).to_le());
        words
    }

    /// Its words, if it has gaps.
    #[inline]
    pub fn sparse_words(&self) -> Option<&Words> {
        self.sparse.as_ref().map(|sparse| &sparse.words)
    }

    /// The chunks that have any of its lanes.
    #[inline(always)]
    pub fn chunks(&self) -> Chunks {
        match &self.sparse {
            Some(sparse) => sparse.chunks,
            None => Chunks(bits_of(self.start / CHUNK..self.end.div_ceil(CHUNK), 0)),
        }
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    #[inline]
    pub fn is_dense(&self) -> bool {
        self.sparse.is_none()
    }

    /// From the first lane to the last, gaps included.
    #[inline]
    pub fn hull(&self) -> Range<usize> {
        self.start..self.end
    }

    #[inline]
    pub fn contains(&self, lane: usize) -> bool {
        self.hull().contains(&lane)
            && (self.is_dense() || self.word(lane / 64) >> (lane % 64) & 1 == 1)
    }

    #[inline]
    pub fn lanes(&self) -> impl Iterator<Item = usize> {
        self.hull().filter(|lane| self.contains(*lane))
    }

    /// Visits the lanes in order. It is faster than [`Self::lanes`], and makes more code.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize)) {
        const UNROLL: usize = 8;
        if self.is_dense() {
            let (mut next, end) = (self.start, self.end);
            while next + UNROLL <= end {
                for step in 0..UNROLL {
                    visit(next + step);
                }
                next += UNROLL;
            }
            for lane in next..end {
                visit(lane);
            }
            return;
        }
        for index in self.word_indices() {
            let mut word = self.word(index);
            if word == u64::MAX {
                for part in 0..64 / UNROLL {
                    for step in 0..UNROLL {
                        visit(64 * index + UNROLL * part + step);
                    }
                }
                continue;
            }
            while word != 0 {
                visit(64 * index + word.trailing_zeros() as usize);
                word &= word - 1;
            }
        }
    }

    /// Visits unbroken runs of lanes, which together are the set.
    #[inline(always)]
    pub fn for_each_run(&self, mut visit: impl FnMut(Range<usize>)) {
        let mut start = self.start;
        if !self.is_dense() {
            for index in self.word_indices() {
                let mut gaps = !self.word(index) & bits_of(self.hull(), 64 * index);
                while gaps != 0 {
                    let gap = 64 * index + gaps.trailing_zeros() as usize;
                    if start < gap {
                        visit(start..gap);
                    }
                    (start, gaps) = (gap + 1, gaps & (gaps - 1));
                }
            }
        }
        visit(start..self.end);
    }

    #[inline]
    pub fn within(&self, lanes: Range<usize>) -> Self {
        let overlap = Self::dense(self.start.max(lanes.start)..self.end.min(lanes.end));
        if self.is_dense() { overlap } else { self.flagged(&overlap.words()) }
    }

    /// The lanes whose flag is set.
    pub fn flagged(&self, flags: &Words) -> Self {
        Self::from_words(self.hull(), |index| self.word(index) & u64::from_le(flags[index]))
    }

    /// The flag of every lane, if all have the same.
    #[inline]
    pub fn agreed_bit(&self, flags: &Words) -> Option<bool> {
        let (mut set, mut clear) = (0, 0);
        for index in self.word_indices() {
            let (lanes, flags) = (self.word(index), u64::from_le(flags[index]));
            set |= lanes & flags;
            clear |= lanes & !flags;
        }
        (set == 0 || clear == 0).then_some(clear == 0)
    }

    /// What is left when a subset is taken away.
    pub fn without(&self, subset: &Self) -> Self {
        let dense = self.is_dense() && subset.is_dense();
        if subset.is_empty() {
            self.clone()
        } else if dense && subset.start == self.start {
            Self::dense(subset.end..self.end)
        } else if dense && subset.end == self.end {
            Self::dense(self.start..subset.start)
        } else {
            Self::from_words(self.hull(), |index| self.word(index) & !subset.word(index))
        }
    }

    /// Moves the lanes of a disjoint set into this one.
    #[inline]
    pub fn absorb(&mut self, other: &mut Self) {
        if other.is_empty() {
            return;
        }
        let other = std::mem::take(other);
        let hull = self.start.min(other.start)..self.end.max(other.end);
        *self = if self.is_empty() {
            other
        } else if hull.len() == self.count + other.count {
            Self::dense(hull)
        } else {
            self.union(&other, hull)
        };
    }

    fn union(&self, other: &Self, hull: Range<usize>) -> Self {
        Self::from_words(hull, |index| self.word(index) | other.word(index))
    }
}
