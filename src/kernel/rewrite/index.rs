//! `a[i]`, which the macro writes as `*a.__at(i)` or `*a.__at_mut(i)`.

use std::ops::{Deref, DerefMut};
use std::slice::SliceIndex;

use crate::ir::Binary;
use crate::kernel::memory::Place;
use crate::kernel::trace::with;
use crate::kernel::{Array, GlobalMatrix, Index, Val, Value};

#[diagnostic::on_unimplemented(message = "a `{Self}` cannot be indexed by a `{I}`")]
pub trait At<I> {
    type Element<'a>: Deref
    where
        Self: 'a;

    fn __at(&self, index: I) -> Self::Element<'_>;
}

#[diagnostic::on_unimplemented(
    message = "a `{Self}` cannot be indexed by a `{I}`",
    note = "to write at a run-time index, the items must be `Val`s: `vec![Val::from(0u32); 4]`"
)]
pub trait AtMut<I> {
    type Element<'a>: DerefMut
    where
        Self: 'a;

    fn __at_mut(&mut self, index: I) -> Self::Element<'_>;
}

/// An element that has been read.
pub struct Loaded<S>(pub(super) S);

impl<S> Deref for Loaded<S> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.0
    }
}

/// A mutably borrowed element. When the borrow ends, each work-item stores the primitives that it has
/// written. A load that nothing used is pruned.
pub struct Borrowed<'a, T: Value> {
    place: Place<'a>,
    loaded: Val<T>,
    now: Val<T>,
}

impl<'a, T: Value> Borrowed<'a, T> {
    pub(crate) fn of(place: Place<'a>) -> Self {
        let loaded: Val<T> = place.load_one();
        with(|tracer| {
            tracer.borrowed_elements += 1;
            loaded.ids().into_iter().for_each(|id| tracer.begin_borrow(id));
        });
        Self { place, loaded, now: loaded }
    }
}

impl<T: Value> Deref for Borrowed<'_, T> {
    type Target = Val<T>;

    fn deref(&self) -> &Val<T> {
        &self.now
    }
}

impl<T: Value> DerefMut for Borrowed<'_, T> {
    fn deref_mut(&mut self) -> &mut Val<T> {
        &mut self.now
    }
}

impl<T: Value> Drop for Borrowed<'_, T> {
    fn drop(&mut self) {
        with(|tracer| {
            tracer.borrowed_elements -= 1;
            let pairs = self.now.ids().into_iter().zip(self.loaded.ids());
            let borrows: Vec<_> =
                pairs.map(|(now, loaded)| tracer.borrow_of(now, loaded)).collect();
            let mut certain = vec![None; borrows.len()];
            for (position, borrow) in borrows.iter().enumerate() {
                match tracer.constant(borrow.is_written) {
                    Some(0) => {}
                    Some(_) => certain[position] = Some(borrow.written),
                    None => {
                        let guard = tracer.binary(Binary::And, self.place.guard, borrow.is_written);
                        let mut only = vec![None; position];
                        only.extend([Some(borrow.written), None]);
                        Place { guard, ..self.place }.store(tracer, &only);
                    }
                }
            }
            self.place.store(tracer, &certain);
        });
    }
}

impl<T: Value, S, I: Index> At<I> for Array<T, S> {
    type Element<'a>
        = Loaded<Val<T>>
    where
        Self: 'a;

    #[track_caller]
    fn __at(&self, index: I) -> Loaded<Val<T>> {
        Loaded(self.place(index.index(), 1, true.into()).load_one())
    }
}

impl<T: Value, S, I: Index> AtMut<I> for Array<T, S> {
    type Element<'a>
        = Borrowed<'a, T>
    where
        Self: 'a;

    #[track_caller]
    fn __at_mut(&mut self, index: I) -> Borrowed<'_, T> {
        Borrowed::of(self.place(index.index(), 1, true.into()))
    }
}

impl<T: Value, R: Index, C: Index> At<(R, C)> for GlobalMatrix<T> {
    type Element<'a> = Loaded<Val<T>>;

    #[track_caller]
    fn __at(&self, (row, col): (R, C)) -> Loaded<Val<T>> {
        Loaded(self.load_or_zero(row, col, true))
    }
}

impl<T: Value, R: Index, C: Index> AtMut<(R, C)> for GlobalMatrix<T> {
    type Element<'a> = Borrowed<'a, T>;

    #[track_caller]
    fn __at_mut(&mut self, (row, col): (R, C)) -> Borrowed<'_, T> {
        Borrowed::of(self.place(row.index(), col.index(), true.into()))
    }
}

impl<T, I: SliceIndex<[T]> + 'static> At<I> for [T] {
    type Element<'a>
        = &'a I::Output
    where
        Self: 'a;

    #[track_caller]
    fn __at(&self, index: I) -> Self::Element<'_> {
        &self[index]
    }
}

impl<T, I: SliceIndex<[T]> + 'static> AtMut<I> for [T] {
    type Element<'a>
        = &'a mut I::Output
    where
        Self: 'a;

    #[track_caller]
    fn __at_mut(&mut self, index: I) -> Self::Element<'_> {
        &mut self[index]
    }
}
