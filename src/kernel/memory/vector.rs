//! Accesses to several consecutive elements at once.

#![allow(clippy::unit_arg, reason = "a branch ends in `Ended`, whatever it gives")]

use super::{Array, Global, Index, Place, Shared};
use crate::Aspect;
use crate::ir::{Compare, Statement};
use crate::kernel::rewrite::{Ended, branch};
use crate::kernel::trace::{Bound, here, with};
use crate::kernel::{Val, Value};

/// The size of the widest asynchronous copy.
const COPY_BYTES: usize = 16;

impl<T: Value, S> Array<T, S> {
    /// Whether `count` elements from `index` on start at a multiple of `count`, counted from the
    /// start of the allocation, so that they can move as vectors.
    pub fn is_aligned(&self, index: impl Index, count: usize) -> Val<bool> {
        ((self.offset + index.index()) % count).compare(Compare::Eq, Val::zero())
    }

    /// `N` consecutive elements: by vector loads where they are [aligned](Self::is_aligned), and
    /// one by one where they are not.
    #[track_caller]
    pub fn load_vector<const N: usize>(&self, index: impl Index) -> [Val<T>; N] {
        let place = self.place(index.index(), N, true.into());
        let array = |items: Vec<Val<T>>| std::array::from_fn::<_, N, _>(|at| items[at]);
        branch(
            self.is_aligned(index, N),
            (),
            |()| Ended(array(place.load(N))),
            |()| Ended(array((0..N).map(|at| place.after(at).load_one()).collect())),
        )
        .value()
    }

    /// Stores `N` consecutive elements, as [`Self::load_vector`] loads them.
    #[track_caller]
    pub fn store_vector<const N: usize>(&mut self, index: impl Index, values: [Val<T>; N]) {
        let place = self.place(index.index(), N, true.into());
        branch(
            self.is_aligned(index, N),
            (),
            |()| Ended(place.store_all(&values)),
            |()| Ended((0..N).for_each(|at| place.after(at).store_all(&values[at..=at]))),
        )
        .value();
    }

    /// `count` consecutive elements where `condition` holds, and zeros elsewhere, by vector loads.
    ///
    /// # Safety
    ///
    /// Where `condition` holds, they must be [aligned](Self::is_aligned).
    #[track_caller]
    pub unsafe fn load_aligned(
        &self,
        index: impl Index,
        count: usize,
        condition: impl Into<Val<bool>>,
    ) -> Vec<Val<T>> {
        self.place(index.index(), count, condition.into()).load(count)
    }

    /// Stores consecutive elements where `condition` holds, by vector stores.
    ///
    /// # Safety
    ///
    /// Where `condition` holds, they must be [aligned](Self::is_aligned).
    #[track_caller]
    pub unsafe fn store_aligned(
        &mut self,
        index: impl Index,
        values: &[Val<T>],
        condition: impl Into<Val<bool>>,
    ) {
        self.place(index.index(), values.len(), condition.into()).store_all(values);
    }
}

impl Place<'_> {
    fn after(&self, elements: usize) -> Self {
        Self { element: (Val::<usize>::of(self.element) + elements).id(), ..*self }
    }
}

impl<T: Value> Shared<T> {
    /// Starts to fill the 16 bytes at `index` with the `count` elements at `from_index` of `from`,
    /// followed by zeros. A `count` that would not fit is cut to what does.
    ///
    /// The bytes are there after [`commit_copies`] and [`wait_for_copies`], and other work-items
    /// see them after a barrier. Without `Aspect::AsyncCopy` the copy happens at once.
    ///
    /// # Safety
    ///
    /// Both places must be [aligned](Self::is_aligned) to 16 bytes, and nothing may touch the
    /// destination or write the source until the copy has been waited for.
    #[track_caller]
    pub unsafe fn copy_async(
        &mut self,
        index: impl Index,
        from: &Global<T>,
        from_index: impl Index,
        count: impl Index,
    ) {
        if !self.storage.is_dense() || !COPY_BYTES.is_multiple_of(size_of::<T>()) {
            return here(|tracer| {
                tracer.refuse(
                    "an asynchronous copy needs elements of one primitive type that fill 16 bytes",
                );
            });
        }
        let (start, width) = (from_index.index(), COPY_BYTES / size_of::<T>());
        // SAFETY: passed on to the caller.
        unsafe { self.copy_piece_async(index.index(), width, from, start, count.index()) };
    }

    /// [`Self::copy_async`] for `width` elements, which take 4, 8 or 16 bytes.
    ///
    /// # Safety
    ///
    /// As there, with both places aligned to `width`.
    #[track_caller]
    pub(crate) unsafe fn copy_piece_async(
        &mut self,
        index: Val<usize>,
        width: usize,
        from: &Global<T>,
        start: Val<usize>,
        count: Val<usize>,
    ) {
        let count = count.min(width);
        let inside = count.compare(Compare::Le, from.len().saturating_sub(start));
        let source =
            from.place_within(start, true.into(), inside, &[Bound::new(start, width, from.len())]);
        let target = self.place(index, width, true.into());
        if !with(|tracer| tracer.target.info.has(Aspect::AsyncCopy)) {
            let part = |at: usize| {
                let guard = Val::of(source.guard) & Val::from(at).compare(Compare::Lt, count);
                Place { guard: guard.id(), ..source.after(at) }.load_one()
            };
            return branch(
                count.compare(Compare::Eq, width.into()),
                (),
                |()| Ended(target.store_all::<T>(&source.load(width))),
                |()| Ended(target.store_all::<T>(&(0..width).map(part).collect::<Vec<_>>())),
            )
            .value();
        }
        let bytes = (count * size_of::<T>()).cast::<u32>();
        let allowed = Val::<bool>::of(source.guard) & Val::of(target.guard);
        with(|tracer| {
            tracer.when(allowed.id(), |tracer| {
                let (to, from) = (target.address(tracer, 0), source.address(tracer, 0));
                let (size, bytes) = ((width * size_of::<T>()) as u8, tracer.value(bytes.id()));
                tracer.emit(Statement::AsyncCopy { to, from, size, bytes });
            });
        });
    }
}

impl<T: Value> Global<T> {
    /// If `wanted`, starts the element at `index` on its way to the cache. Only a device with
    /// `Aspect::AsyncCopy` takes the hint.
    pub(crate) fn prefetch_if(&self, index: Val<usize>, wanted: Val<bool>) {
        if with(|tracer| tracer.target.info.has(Aspect::AsyncCopy)) {
            let at = self.address(index);
            with(|tracer| tracer.when(wanted.id(), |tracer| tracer.emit(Statement::Prefetch(at))));
        }
    }
}

fn if_asynchronous(statement: Statement) {
    with(|tracer| {
        if tracer.target.info.has(Aspect::AsyncCopy) {
            tracer.emit(statement);
        }
    });
}

/// Closes the work-item's current batch of [`Shared::copy_async`] copies.
pub fn commit_copies() {
    if_asynchronous(Statement::AsyncCommit);
}

/// Waits until at most the `pending` newest of the work-item's batches of copies are unfinished.
pub fn wait_for_copies(pending: u32) {
    if_asynchronous(Statement::AsyncWait(pending));
}
