//! The caller's arrays, and their packed copies on the device.

use std::ops::Range;
use std::slice;

use compat::testing::Sample;
use compat::{Buffer, Layout, Matrix, MatrixMut, Queue, Triangle};

use crate::offload::Result;

/// The length of a workspace that asks what its length should be.
pub const QUERY: i32 = -1;

/// A column-major array of the caller's.
#[derive(Clone, Copy)]
pub struct Array<T> {
    start: *mut T,
    pub rows: usize,
    pub cols: usize,
    ld: usize,
    /// The only part that is ours to read and write.
    triangle: Option<Triangle>,
}

impl<T: Sample> Array<T> {
    /// # Safety
    ///
    /// No size is negative. While the array is in use, its elements are valid to read, and to
    /// write if it is stored to.
    pub unsafe fn new(start: *const T, rows: i32, cols: i32, ld: i32) -> Self {
        let [rows, cols, ld] = [rows, cols, ld].map(|size| size as usize);
        Self { start: start.cast_mut(), rows, cols, ld, triangle: None }
    }

    /// One triangle of a square array.
    pub fn triangle(self, triangle: Triangle) -> Self {
        Self { triangle: Some(triangle), ..self }
    }

    pub fn len(self) -> usize {
        self.rows * self.cols
    }

    /// Where our part of each column starts, and where it lies in a packed copy.
    fn columns(self) -> impl Iterator<Item = (*mut T, Range<usize>)> {
        (0..self.cols).filter(move |_| self.rows > 0).map(move |col| {
            let [first, end] = match self.triangle {
                None => [0, self.rows],
                Some(Triangle::Lower) => [col, self.rows],
                Some(Triangle::Upper) => [0, col + 1],
            };
            (
                self.start.wrapping_add(col * self.ld + first),
                col * self.rows + first..col * self.rows + end,
            )
        })
    }

    /// A packed copy on the device, or zeros if the routine is not to read this array.
    pub fn upload(self, queue: &Queue, read: bool) -> Result<Buffer<T>> {
        if !read {
            return Ok(queue.zeros(self.len())?);
        }
        let mut packed = Vec::new();
        packed.try_reserve_exact(self.len())?;
        for (column, place) in self.columns() {
            packed.resize(place.start, T::from_f64(0.0));
            // SAFETY: the column is readable, by the contract of `new`.
            packed.extend_from_slice(unsafe { slice::from_raw_parts(column, place.len()) });
        }
        Ok(queue.upload(&packed)?)
    }

    pub fn store(self, packed: &[T]) {
        for (column, place) in self.columns() {
            // SAFETY: the column is writable, by the contract of `new`, and is as long as its place.
            unsafe { column.copy_from_nonoverlapping(packed[place.clone()].as_ptr(), place.len()) };
        }
    }

    /// Marks a result that could not be computed.
    pub fn fill_with_nan(self) {
        for (column, place) in self.columns() {
            // SAFETY: the column is writable, by the contract of `new`.
            (0..place.len())
                .for_each(|row| unsafe { column.add(row).write(T::from_f64(f64::NAN)) });
        }
    }

    pub fn matrix(self, packed: &mut Buffer<T>) -> Result<MatrixMut<'_, T>> {
        Ok(MatrixMut::new(packed, self.rows, self.cols, Layout::ColumnMajor)?)
    }

    /// The packed copy under a BLAS transposition letter.
    pub fn operand(self, packed: &mut Buffer<T>, trans: u8) -> Result<Matrix<'_, T>> {
        let plain = Matrix::from(self.matrix(packed)?);
        Ok(match trans {
            b'T' => plain.t(),
            b'C' => plain.adjoint(),
            _ => plain,
        })
    }
}

/// The triangle that BLAS's letter names.
pub fn triangle_of(uplo: u8) -> Option<Triangle> {
    match uplo.to_ascii_uppercase() {
        b'L' => Some(Triangle::Lower),
        b'U' => Some(Triangle::Upper),
        _ => None,
    }
}

/// Answers a query for a workspace of `least` elements. A size that single precision cannot hold rounds up.
pub fn workspace_size<T: Sample>(least: i32) -> T {
    let size = least as f32;
    T::from_f64(if (size as i64) < least.into() { size.next_up() } else { size }.into())
}
