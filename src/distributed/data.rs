//! What can be sent and received.

use mpi::datatype::Equivalence;

use crate::Managed;
use crate::prelude::*;

/// What a message is taken from: a borrowed buffer, view or matrix, or a block of one.
///
/// A matrix goes column by column, whatever its layout, so the two ends need only have equally many entries.
#[derive(Clone, Copy, Debug)]
pub struct Outgoing<'a, T: Element>(pub(super) Matrix<'a, T>);

/// Where a message is put: the same, borrowed for writing.
#[derive(Debug)]
pub struct Incoming<'a, T: Element>(pub(super) MatrixMut<'a, T>);

const FITS: &str = "a view holds a column of its own length";

impl<'a, T: Element> From<View<'a, T>> for Outgoing<'a, T> {
    fn from(view: View<'a, T>) -> Self {
        Self(Matrix::new(view, view.len(), 1, Layout::ColumnMajor).expect(FITS))
    }
}

impl<'a, T: Element> From<ViewMut<'a, T>> for Incoming<'a, T> {
    fn from(view: ViewMut<'a, T>) -> Self {
        let len = view.len();
        Self(MatrixMut::new(view, len, 1, Layout::ColumnMajor).expect(FITS))
    }
}

macro_rules! conversions {
    ($($from:ty => $to:ident: |$it:ident| $convert:expr;)*) => {$(
        impl<'a, T: Element> From<$from> for $to<'a, T> {
            fn from($it: $from) -> Self {
                $convert
            }
        }
    )*};
}

conversions! {
    &'a Buffer<T> => Outgoing: |it| it.as_view().into();
    &'a Managed<T> => Outgoing: |it| it.as_view().into();
    &'a View<'_, T> => Outgoing: |it| it.as_view().into();
    &'a ViewMut<'_, T> => Outgoing: |it| it.as_view().into();
    &'a MatrixBuf<T> => Outgoing: |it| Self(it.into());
    Matrix<'a, T> => Outgoing: |it| Self(it);
    &'a mut Buffer<T> => Incoming: |it| it.as_view_mut().into();
    &'a mut Managed<T> => Incoming: |it| it.as_view_mut().into();
    &'a mut ViewMut<'_, T> => Incoming: |it| it.as_view_mut().into();
    &'a mut MatrixBuf<T> => Incoming: |it| Self(it.into());
    MatrixMut<'a, T> => Incoming: |it| Self(it);
}

/// How the ranks' elements are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// Their sum.
    Sum,
    /// The least, of real numbers.
    Min,
    /// The greatest, of real numbers.
    Max,
}

/// A number that MPI can reduce: an integer of 8 to 64 bits, `f32`, `f64`, or a `Complex` of those two.
pub trait Reducible: Value + sealed::Parts {}

pub(super) mod sealed {
    pub trait Parts {
        /// The type itself, or that of its real part.
        type Part: super::Equivalence;
    }
}

macro_rules! reducible {
    ($($ty:ty: $part:ty),*) => {$(
        impl Reducible for $ty {}

        impl sealed::Parts for $ty {
            type Part = $part;
        }
    )*};
}

reducible!(i8: i8, i16: i16, i32: i32, i64: i64, u8: u8, u16: u16, u32: u32, u64: u64);
reducible!(f32: f32, f64: f64, Complex<f32>: f32, Complex<f64>: f64);
