//! Sets of lanes.

use std::ops::Range;

/// The most work-items in a work-group.
pub const MAX_GROUP_SIZE: usize = 1024;

type Words = [u64; MAX_GROUP_SIZE / 64];

/// A set of lanes. One unbroken run, the usual case, is handled in constant time.
#[derive(Clone, Default)]
pub struct Mask {
    start: usize,
    end: usize,
    count: usize,
    /// A bit for each lane, if there are gaps between `start` and `end`.
    sparse: Option<Box<Words>>,
}

impl Mask {
    #[inline]
    pub fn dense(lanes: Range<usize>) -> Self {
        match lanes.len() {
            0 => Self::default(),
            count => Self { start: lanes.start, end: lanes.end, count, sparse: None },
        }
    }

    fn from_words(words: Words) -> Self {
        let used = |word: &u64| *word != 0;
        let (Some(first), Some(last)) = (words.iter().position(used), words.iter().rposition(used))
        else {
            return Self::default();
        };
        let start = 64 * first + words[first].trailing_zeros() as usize;
        let end = 64 * (last + 1) - words[last].leading_zeros() as usize;
        let count = words[first..=last].iter().map(|word| word.count_ones() as usize).sum();
        Self { start, end, count, sparse: (count < end - start).then(|| Box::new(words)) }
    }

    fn words(&self) -> Words {
        if let Some(words) = &self.sparse {
            return **words;
        }
        let below = |lane: usize, word: usize| {
            !u64::MAX.unbounded_shl(lane.saturating_sub(64 * word) as u32)
        };
        let mut words = Words::default();
        for (word, bits) in
            words[..self.end.div_ceil(64)].iter_mut().enumerate().skip(self.start / 64)
        {
            *bits = below(self.end, word) & !below(self.start, word);
        }
        words
    }

    fn combine(&self, other: &Self, op: impl Fn(u64, u64) -> u64) -> Self {
        let (a, b) = (self.words(), other.words());
        Self::from_words(std::array::from_fn(|word| op(a[word], b[word])))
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
            && self.sparse.as_ref().is_none_or(|words| words[lane / 64] >> (lane % 64) & 1 == 1)
    }

    #[inline]
    pub fn lanes(&self) -> impl Iterator<Item = usize> {
        self.hull().filter(|lane| self.contains(*lane))
    }

    #[inline]
    pub fn within(&self, lanes: Range<usize>) -> Self {
        let overlap = Self::dense(self.start.max(lanes.start)..self.end.min(lanes.end));
        if self.is_dense() { overlap } else { self.combine(&overlap, |a, b| a & b) }
    }

    /// The lanes whose flag is set. `flags` covers the hull.
    pub fn flagged(&self, flags: &[u32]) -> Self {
        match flags.iter().fold(0, |sum: u32, flag| sum.wrapping_add(flag & 1)) as usize {
            0 => return Self::default(),
            set if set == flags.len() => return self.clone(),
            _ => {}
        }
        let mut words = self.words();
        for (word, kept) in
            words[..self.end.div_ceil(64)].iter_mut().enumerate().skip(self.start / 64)
        {
            let (first, end) = (self.start.max(64 * word), self.end.min(64 * word + 64));
            let flags = flags[first - self.start..end - self.start].iter().rev();
            *kept &= flags.fold(0, |bits, flag| bits << 1 | u64::from(flag & 1)) << (first % 64);
        }
        Self::from_words(words)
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
            self.combine(subset, |a, b| a & !b)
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
            self.combine(&other, |a, b| a | b)
        };
    }
}
