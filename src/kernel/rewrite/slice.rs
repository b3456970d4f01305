//! `a[start..end]`, which the macro writes as `*a.__slice(start..end)`.

use std::marker::PhantomData;
use std::ops::{self, Deref, DerefMut};
use std::slice::SliceIndex;

use crate::ir::Compare;
use crate::kernel::trace::{Bound, here};
use crate::kernel::{Array, Index, Val, Value};

#[diagnostic::on_unimplemented(message = "a `{Self}` cannot be sliced by a `{R}`")]
pub trait Slice<R> {
    type Part<'a>: Deref
    where
        Self: 'a;
    type PartMut<'a>: DerefMut
    where
        Self: 'a;

    fn __slice(&self, range: R) -> Self::Part<'_>;
    fn __slice_mut(&mut self, range: R) -> Self::PartMut<'_>;
}

macro_rules! plain_slices {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        impl<$($generics)* R: SliceIndex<$ty> + 'static> Slice<R> for $ty {
            type Part<'a> = &'a R::Output where Self: 'a;
            type PartMut<'a> = &'a mut R::Output where Self: 'a;

            #[track_caller]
            fn __slice(&self, range: R) -> Self::Part<'_> {
                &self[range]
            }

            #[track_caller]
            fn __slice_mut(&mut self, range: R) -> Self::PartMut<'_> {
                &mut self[range]
            }
        }
    )*};
}

plain_slices!([T,] [T], [] str);

/// A range of indices.
pub trait Indices {
    /// Its start, its last index or its end, and whether that is inside it.
    fn ends(self, len: Val<usize>) -> (Val<usize>, Val<usize>, bool);
}

macro_rules! indices {
    ($([$($index:ident)?] $ty:ty, |$range:pat_param, $len:pat_param| $ends:expr;)*) => {$(
        impl<$($index: Index)?> Indices for $ty {
            fn ends(self, $len: Val<usize>) -> (Val<usize>, Val<usize>, bool) {
                let $range = self;
                $ends
            }
        }
    )*};
}

indices! {
    [I] ops::Range<I>, |it, _| (it.start.index(), it.end.index(), false);
    [I] ops::RangeInclusive<I>, |it, _| (it.start().index(), it.end().index(), true);
    [I] ops::RangeFrom<I>, |it, len| (it.start.index(), len, false);
    [I] ops::RangeTo<I>, |it, _| (Val::zero(), it.end.index(), false);
    [I] ops::RangeToInclusive<I>, |it, _| (Val::zero(), it.end.index(), true);
    [] ops::RangeFull, |_, len| (Val::zero(), len, false);
}

/// Part of an array, for as long as the whole is borrowed.
pub struct Part<'a, A, const WRITABLE: bool>(A, PhantomData<&'a ()>);

impl<A, const WRITABLE: bool> Part<'_, A, WRITABLE> {
    pub(crate) fn new(array: A) -> Self {
        Self(array, PhantomData)
    }
}

impl<A, const WRITABLE: bool> Deref for Part<'_, A, WRITABLE> {
    type Target = A;

    fn deref(&self) -> &A {
        &self.0
    }
}

impl<A> DerefMut for Part<'_, A, true> {
    fn deref_mut(&mut self) -> &mut A {
        &mut self.0
    }
}

impl<T: Value, S, R: Indices> Slice<R> for Array<T, S> {
    type Part<'a>
        = Part<'a, Self, false>
    where
        Self: 'a;
    type PartMut<'a>
        = Part<'a, Self, true>
    where
        Self: 'a;

    #[track_caller]
    fn __slice(&self, range: R) -> Self::Part<'_> {
        part(self, range)
    }

    #[track_caller]
    fn __slice_mut(&mut self, range: R) -> Self::PartMut<'_> {
        part(self, range)
    }
}

/// A range that does not fit is a fault, and is cut to what does.
#[track_caller]
fn part<T: Value, S, const WRITABLE: bool>(
    array: &Array<T, S>,
    range: impl Indices,
) -> Part<'_, Array<T, S>, WRITABLE> {
    let (len, (start, limit, is_inclusive)) = (array.len(), range.ends(array.len()));
    let fits = limit.compare(if is_inclusive { Compare::Lt } else { Compare::Le }, len);
    let end = limit.wrapping_add(usize::from(is_inclusive)).min(len);
    let is_in_order = start.compare(Compare::Le, end) | !fits;
    here(|tracer| {
        if tracer.checks_bounds() {
            tracer.require_within(fits.id(), &[Bound::new(limit, 1, len)]);
            tracer.require(is_in_order.id(), "a slice starts after its end");
        }
    });
    let start = start.min(end);
    array.part(start, end - start)
}
