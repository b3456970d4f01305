//! What a matrix can be laid over.

use crate::{AsView, AsViewMut, Element, View, ViewMut};

mod sealed {
    pub trait Sealed {}

    impl<S> Sealed for &S {}
    impl<S> Sealed for &mut S {}
    impl<T: crate::Element> Sealed for crate::View<'_, T> {}
    impl<T: crate::Element> Sealed for crate::ViewMut<'_, T> {}
}

/// A borrowed buffer, borrowed managed memory, or a view: memory that can be read for `'a`.
pub trait IntoView<'a, T: Element>: sealed::Sealed {
    /// A view of all of it.
    fn into_view(self) -> View<'a, T>;
}

impl<'a, T: Element, S: AsView<T>> IntoView<'a, T> for &'a S {
    fn into_view(self) -> View<'a, T> {
        self.as_view()
    }
}

impl<'a, T: Element> IntoView<'a, T> for View<'a, T> {
    fn into_view(self) -> Self {
        self
    }
}

/// A mutably borrowed buffer or managed memory, or a mutable view: memory that can be written for
/// `'a`.
pub trait IntoViewMut<'a, T: Element>: sealed::Sealed {
    /// A mutable view of all of it.
    fn into_view_mut(self) -> ViewMut<'a, T>;
}

impl<'a, T: Element, S: AsViewMut<T>> IntoViewMut<'a, T> for &'a mut S {
    fn into_view_mut(self) -> ViewMut<'a, T> {
        self.as_view_mut()
    }
}

impl<'a, T: Element> IntoViewMut<'a, T> for ViewMut<'a, T> {
    fn into_view_mut(self) -> Self {
        self
    }
}
