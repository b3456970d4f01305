//! Typed ranges of device memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;

use super::graph::ensure_not_recording;
use super::{Device, Region};
use crate::{Element, Error, Result};

pub(super) mod sealed {
    pub trait Sealed {}
}

/// Device memory that work can read: a buffer, managed memory or a view of either.
pub trait AsView<T>: sealed::Sealed {
    /// A view of all of it.
    fn as_view(&self) -> View<'_, T>;
}

/// Device memory that work can write.
pub trait AsViewMut<T>: AsView<T> {
    /// A mutable view of all of it.
    fn as_view_mut(&mut self) -> ViewMut<'_, T>;
}

/// A range of a [`Buffer`](crate::Buffer) or of [`Managed`](crate::Managed) memory, like `&[T]`.
pub struct View<'a, T> {
    region: Region<'a>,
    len: usize,
    element: PhantomData<&'a [T]>,
}

/// A range that work can write, like `&mut [T]`.
pub struct ViewMut<'a, T>(View<'a, T>, PhantomData<&'a mut [T]>);

impl<T> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for View<'_, T> {}

impl<'a, T> View<'a, T> {
    pub(crate) fn new(region: Region<'a>, len: usize) -> Self {
        Self { region, len, element: PhantomData }
    }

    pub(crate) fn region(&self) -> Region<'a> {
        self.region
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device that holds it.
    pub fn device(&self) -> &'a Device {
        self.region.device()
    }

    /// A view of a range of the elements.
    pub fn view(&self, range: impl RangeBounds<usize>) -> Result<View<'a, T>> {
        let range = crate::bounds::within(range, self.len).map_err(|asked| {
            Error::InvalidSize(format!("{asked:?} is not a range within 0..{}", self.len))
        })?;
        let (start, len) = (range.start, range.len());
        Ok(Self::new(self.region.part(start * size_of::<T>(), len * size_of::<T>()), len))
    }

    fn element(&self, index: usize) -> Result<Self> {
        self.view(index..=index).map_err(|_| {
            Error::InvalidSize(format!("index {index} is past the last of {} elements", self.len))
        })
    }
}

impl<T: Element> View<'_, T> {
    /// Waits for the work that writes the elements, and copies them to the host.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.region.nearest_queue(false)?.read_to_vec(*self)
    }

    /// Waits for the work that writes the elements, and reads one.
    pub fn get(&self, index: usize) -> Result<T> {
        Ok(self.element(index)?.to_vec()?[0])
    }
}

impl<'a, T> ViewMut<'a, T> {
    /// The caller has the only access to the view's elements for `'a`.
    pub(crate) fn new(view: View<'a, T>) -> Self {
        Self(view, PhantomData)
    }

    pub(crate) fn region(&self) -> Region<'a> {
        self.0.region
    }

    pub(crate) fn into_view(self) -> View<'a, T> {
        self.0
    }

    /// A second mutable view of the same elements.
    ///
    /// # Safety
    ///
    /// The two views must not be used for the same element.
    pub(crate) unsafe fn alias(&self) -> ViewMut<'a, T> {
        Self::new(self.0)
    }

    /// Narrows the view to a range of its elements, for the whole of its lifetime.
    pub fn into_range(self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.0.view(range).map(Self::new)
    }

    /// Splits the view into the elements before `index` and the rest, for the whole of its
    /// lifetime.
    pub fn into_split_at(self, index: usize) -> Result<(Self, Self)> {
        Ok((Self::new(self.0.view(..index)?), Self::new(self.0.view(index..)?)))
    }
}

pub(super) fn set<T: Element>(view: ViewMut<'_, T>, index: usize, value: T) -> Result<()> {
    let mut element = ViewMut::new(view.0.element(index)?);
    ensure_not_recording("`set`, which names no queue,")?;
    element.region().nearest_queue(true)?.write(&mut element, &[value])
}

/// The methods that buffers, managed memory and mutable views share.
macro_rules! slice_methods {
    () => {
        /// The number of elements.
        pub fn len(&self) -> usize {
            self.as_view().len()
        }

        /// Whether it has no elements.
        pub fn is_empty(&self) -> bool {
            self.len() == 0
        }

        /// The device that holds it.
        pub fn device(&self) -> &$crate::Device {
            self.as_view().device()
        }

        /// Waits for the work that writes the elements, and copies them to the host.
        pub fn to_vec(&self) -> Result<Vec<T>>
        where
            T: Element,
        {
            self.as_view().to_vec()
        }

        /// Waits for the work that writes the elements, and reads one.
        pub fn get(&self, index: usize) -> Result<T>
        where
            T: Element,
        {
            self.as_view().get(index)
        }

        /// Writes one element, after the earlier work on the elements. The host does not wait.
        pub fn set(&mut self, index: usize, value: T) -> Result<()>
        where
            T: Element,
        {
            $crate::runtime::view::set(self.as_view_mut(), index, value)
        }

        /// A view of a range of the elements.
        pub fn view(&self, range: impl std::ops::RangeBounds<usize>) -> Result<View<'_, T>> {
            self.as_view().view(range)
        }

        /// A mutable view of a range of the elements.
        pub fn view_mut(
            &mut self,
            range: impl std::ops::RangeBounds<usize>,
        ) -> Result<ViewMut<'_, T>> {
            self.as_view_mut().into_range(range)
        }

        /// Mutable views of the elements before `index` and of the rest.
        pub fn split_at_mut(&mut self, index: usize) -> Result<(ViewMut<'_, T>, ViewMut<'_, T>)> {
            self.as_view_mut().into_split_at(index)
        }
    };
}

pub(super) use slice_methods;

impl<T> ViewMut<'_, T> {
    slice_methods!();
}

impl<T> sealed::Sealed for View<'_, T> {}
impl<T> sealed::Sealed for ViewMut<'_, T> {}

impl<T> AsView<T> for View<'_, T> {
    fn as_view(&self) -> View<'_, T> {
        *self
    }
}

impl<T> AsView<T> for ViewMut<'_, T> {
    fn as_view(&self) -> View<'_, T> {
        self.0
    }
}

impl<T> AsViewMut<T> for ViewMut<'_, T> {
    fn as_view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut::new(self.0)
    }
}

impl<T> View<'_, T> {
    /// Describes the memory without reading it.
    pub(super) fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(name).field("len", &self.len).field("device", self.device()).finish()
    }
}

impl<T> fmt::Debug for View<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.describe("View", f)
    }
}

impl<T> fmt::Debug for ViewMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.describe("ViewMut", f)
    }
}
