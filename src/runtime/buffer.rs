//! Typed memory on a device.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;

use super::layout::has_padding;
use super::storage::Storage;
use super::view::{sealed, slice_methods};
use super::{AsView, AsViewMut, Queue, View, ViewMut};
use crate::{Element, Error, Result};

/// An array in a device's memory, like a `Box<[T]>`. Any queue of that device can use it.
///
/// It can be dropped while work that uses it is in flight. Its memory is then kept for reuse.
///
/// ```
/// let queue = compat::cpu_device()?.default_queue()?;
/// let mut numbers = queue.upload(&[1, 2, 0, 0])?;
/// let (first, mut second) = numbers.split_at_mut(2)?;
/// queue.copy(&first, &mut second)?;
/// assert_eq!(numbers.to_vec()?, [1, 2, 1, 2]);
/// # Ok::<(), compat::Error>(())
/// ```
pub struct Buffer<T> {
    storage: Storage,
    len: usize,
    element: PhantomData<T>,
}

impl Queue {
    /// Makes a buffer that holds a copy of `values`.
    pub fn upload<T: Element>(&self, values: &[T]) -> Result<Buffer<T>> {
        // SAFETY: every element is written before the buffer is returned.
        let mut buffer = unsafe { self.uninit(values.len()) }?;
        self.write(&mut buffer, values)?;
        Ok(buffer)
    }

    /// Makes a buffer of `len` elements whose bytes are all zero.
    pub fn zeros<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        // SAFETY: every element is written before the buffer is returned.
        let mut buffer = unsafe { self.uninit(len) }?;
        self.zero(&mut buffer)?;
        Ok(buffer)
    }

    /// Makes a buffer of `len` copies of `value`.
    pub fn filled<T: Element>(&self, len: usize, value: T) -> Result<Buffer<T>> {
        // SAFETY: every element is written before the buffer is returned.
        let mut buffer = unsafe { self.uninit(len) }?;
        self.fill(&mut buffer, value)?;
        Ok(buffer)
    }

    /// Makes a buffer of `len` elements without writing them.
    ///
    /// # Safety
    ///
    /// Each element must be written before it is read, by a kernel or by the host.
    pub unsafe fn uninit<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        self.ensure_open()?;
        Ok(Buffer::new(self.allocate::<T>(len)?, len))
    }
}

impl<T> Buffer<T> {
    pub(super) fn new(storage: Storage, len: usize) -> Self {
        Self { storage, len, element: PhantomData }
    }

    slice_methods!();
}

impl<T: Element> Buffer<T> {
    /// The same bytes as elements of another type, with no copy.
    ///
    /// `T` must have no padding, and the bytes must make a whole number of `U`.
    pub fn reinterpret<U: Element>(&self) -> Result<View<'_, U>> {
        refuse_padding::<T>()?;
        let (bytes, size) = (self.storage.bytes, size_of::<U>());
        if bytes.checked_rem(size) != Some(0) {
            return Err(Error::InvalidSize(format!(
                "{bytes} bytes are not a whole number of `{}`, which takes {size}",
                type_name::<U>()
            )));
        }
        Ok(View::new(self.storage.region(), bytes / size))
    }

    /// As [`Self::reinterpret`], for writing. `U` must have no padding either.
    pub fn reinterpret_mut<U: Element>(&mut self) -> Result<ViewMut<'_, U>> {
        refuse_padding::<U>()?;
        self.reinterpret().map(ViewMut::new)
    }
}

fn refuse_padding<T: Element>() -> Result<()> {
    if has_padding::<T>() {
        let name = type_name::<T>();
        return Err(Error::InvalidArgument(format!("`{name}` has padding, which has no value")));
    }
    Ok(())
}

impl<T> sealed::Sealed for Buffer<T> {}

impl<T> AsView<T> for Buffer<T> {
    fn as_view(&self) -> View<'_, T> {
        View::new(self.storage.region(), self.len)
    }
}

impl<T> AsViewMut<T> for Buffer<T> {
    fn as_view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut::new(self.as_view())
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_view().describe("Buffer", f)
    }
}
