//! The methods that an array shares with Rust's slices, beyond indexing and `iter`.

use super::{Array, Index};
use crate::ir::Compare;
use crate::kernel::rewrite::{Ended, Part, steps};
use crate::kernel::trace::here;
use crate::kernel::{Iter, Val, Value};

impl<T: Value, S> Array<T, S> {
    /// Exchanges two elements.
    #[track_caller]
    pub fn swap(&mut self, a: impl Index, b: impl Index) {
        let mut places =
            [self.place(a.index(), 1, true.into()), self.place(b.index(), 1, true.into())];
        let both = Val::<bool>::of(places[0].guard) & Val::of(places[1].guard);
        places.iter_mut().for_each(|place| place.guard = both.id());
        let [first, second] = places.map(|place| place.load_one::<T>());
        places[0].store_all(&[second]);
        places[1].store_all(&[first]);
    }

    /// Has this work-item set every element.
    #[track_caller]
    pub fn fill(&mut self, value: impl Into<Val<T>>) {
        let value = value.into();
        self.set_first(self.len(), |_| value);
    }

    /// Has this work-item copy every element. It is a fault if the lengths differ.
    #[track_caller]
    pub fn copy_from_slice<Source>(&mut self, source: &Array<T, Source>) {
        require(
            self.len().compare(Compare::Eq, source.len()),
            "a copy's two slices differ in length",
        );
        self.set_first(self.len().min(source.len()), |index| source.unchecked(index).load_one());
    }

    /// The parts of `size` elements that follow each other. The last may be shorter.
    #[track_caller]
    pub fn chunks(&self, size: impl Index) -> Iter<'_, Part<'_, Self, false>> {
        let size = positive(size);
        Iter::new(self.len().div_ceil(size), move |position| {
            let start = position * size;
            self.part(start, size.min(self.len() - start))
        })
    }

    /// Every run of `size` neighbouring elements.
    #[track_caller]
    pub fn windows(&self, size: impl Index) -> Iter<'_, Part<'_, Self, false>> {
        let size = positive(size);
        Iter::new(self.len().saturating_sub(size - 1), move |start| self.part(start, size))
    }

    /// The caller keeps it within the array.
    pub(crate) fn part<const WRITABLE: bool>(
        &self,
        start: Val<usize>,
        len: Val<usize>,
    ) -> Part<'_, Self, WRITABLE> {
        Part::new(Self::over(self.storage.clone(), self.offset + start, len))
    }

    #[track_caller]
    fn set_first(&mut self, count: Val<usize>, value: impl Fn(Val<usize>) -> Val<T> + Sync) {
        steps(0, count, false).each((), |(), _, index| {
            self.unchecked(index).store_all(&[value(index)]);
            Ended(())
        });
    }
}

/// A size of 0 is a fault, and counts as 1.
#[track_caller]
fn positive(size: impl Index) -> Val<usize> {
    require(Val::<usize>::zero().below(size.index()), "a chunk or a window has no elements");
    size.index().max(1)
}

#[track_caller]
fn require(condition: Val<bool>, message: &'static str) {
    here(|tracer| {
        if tracer.checks_bounds() {
            tracer.require(condition.id(), message);
        }
    });
}
