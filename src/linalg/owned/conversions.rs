//! Copies to and from the matrices of ndarray, nalgebra and faer, each behind the feature of its name.
#![cfg(any(feature = "ndarray", feature = "nalgebra", feature = "faer"))]

use super::{HostArray, MatrixBuf};
use crate::{Element, Error, Queue, Result};

impl<T: Element> MatrixBuf<T> {
    /// A copy on the host, of one matrix.
    fn single(&self) -> Result<HostArray<T>> {
        match self.batch() {
            1 => self.to_host(),
            batch => {
                Err(Error::InvalidSize(format!("a batch of {batch} matrices is not one matrix")))
            }
        }
    }
}

#[cfg(feature = "ndarray")]
impl<T: Element> MatrixBuf<T> {
    /// A row-major copy of an array with two axes and any strides.
    pub fn from_ndarray(queue: &Queue, array: &ndarray::ArrayRef2<T>) -> Result<Self> {
        // A size that the device refuses takes none of the host's memory, though the array be a broadcast.
        let mut matrix =
            Self::batch_of_zeros(queue, 1, array.nrows(), array.ncols(), crate::Layout::RowMajor)?;
        let packed = array.as_standard_layout();
        queue
            .write(&mut matrix.buffer, packed.as_slice().expect("a standard layout has no gaps"))?;
        Ok(matrix)
    }

    /// A copy of one matrix, in its own layout.
    pub fn to_ndarray(&self) -> Result<ndarray::Array2<T>> {
        use ndarray::ShapeBuilder;
        let shape = (self.rows(), self.cols()).set_f(self.layout() == crate::Layout::ColumnMajor);
        ndarray::Array2::from_shape_vec(shape, self.single()?.into_vec())
            .map_err(|error| Error::InvalidSize(error.to_string()))
    }
}

#[cfg(feature = "nalgebra")]
impl<T: Element + nalgebra::Scalar> MatrixBuf<T> {
    /// A copy of a matrix, a vector or a view with any strides.
    pub fn from_nalgebra<R, C, S>(
        queue: &Queue,
        matrix: &nalgebra::Matrix<T, R, C, S>,
    ) -> Result<Self>
    where
        R: nalgebra::Dim,
        C: nalgebra::Dim,
        S: nalgebra::RawStorage<T, R, C>,
    {
        Self::from_fn(queue, matrix.nrows(), matrix.ncols(), |row, col| matrix[(row, col)])
    }

    /// A copy of one matrix.
    pub fn to_nalgebra(&self) -> Result<nalgebra::DMatrix<T>> {
        let host = self.single()?;
        Ok(nalgebra::DMatrix::from_fn(self.rows(), self.cols(), |row, col| host[(row, col)]))
    }
}

#[cfg(feature = "faer")]
impl<T: Element> MatrixBuf<T> {
    /// A copy of a view with any strides.
    pub fn from_faer(queue: &Queue, matrix: faer::MatRef<'_, T>) -> Result<Self> {
        Self::from_fn(queue, matrix.nrows(), matrix.ncols(), |row, col| matrix[(row, col)])
    }

    /// A copy of one matrix.
    pub fn to_faer(&self) -> Result<faer::Mat<T>> {
        let host = self.single()?;
        Ok(faer::Mat::from_fn(self.rows(), self.cols(), |row, col| host[(row, col)]))
    }
}
