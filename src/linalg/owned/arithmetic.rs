//! Operations that give a new matrix. Each takes a batch too, and one matrix may serve a whole batch.

use crate::collective::{MatmulOutput, MatmulScalar};
use crate::linalg::checks::describe;
use crate::linalg::elementwise::{copy_part, set_diagonal_matrix};
use crate::linalg::vector::Arithmetic;
use crate::linalg::{BlasScalar, axpy, copy, gemm};
use crate::prelude::*;
use crate::{Error, Result, Triangle};

/// The batch of a result of these two.
pub(in crate::linalg) fn joint_batch<T: Element>(a: Matrix<'_, T>, b: Matrix<'_, T>) -> usize {
    if a.batch() == 1 { b.batch() } else { a.batch() }
}

/// The identity of this order.
pub fn identity<T: BlasScalar>(queue: &Queue, order: usize) -> Result<MatrixBuf<T>> {
    let mut identity = MatrixBuf::zeros(queue, order, order)?;
    set_diagonal_matrix(queue, T::ONE, identity.as_matrix_mut())?;
    Ok(identity)
}

/// The square matrix that has this column on its diagonal. [`Matrix::diagonal`] is the way back.
pub fn from_diagonal<'a, T: Value>(
    queue: &Queue,
    column: impl Into<Matrix<'a, T>>,
) -> Result<MatrixBuf<T>> {
    let column = column.into();
    if column.cols() != 1 {
        return Err(Error::InvalidSize(format!(
            "a diagonal is one column, and this is {}",
            describe(column)
        )));
    }
    let order = column.rows();
    let mut square =
        MatrixBuf::batch_of_zeros(queue, column.batch(), order, order, Layout::ColumnMajor)?;
    copy(queue, column, square.as_matrix_mut().diagonal())?;
    Ok(square)
}

/// The transpose, in the layout that `a` has. `a.t()` is a view of it, which moves nothing.
pub fn transpose<'a, T: Value>(queue: &Queue, a: impl Into<Matrix<'a, T>>) -> Result<MatrixBuf<T>> {
    let a = a.into();
    MatrixBuf::copy_of(queue, a.t(), a.layout())
}

/// The lower triangle with the diagonal, and zeros above it.
pub fn tril<'a, T: Value>(queue: &Queue, a: impl Into<Matrix<'a, T>>) -> Result<MatrixBuf<T>> {
    triangle_of(queue, a.into(), Triangle::Lower)
}

/// The upper triangle with the diagonal, and zeros below it.
pub fn triu<'a, T: Value>(queue: &Queue, a: impl Into<Matrix<'a, T>>) -> Result<MatrixBuf<T>> {
    triangle_of(queue, a.into(), Triangle::Upper)
}

fn triangle_of<T: Value>(
    queue: &Queue,
    a: Matrix<'_, T>,
    triangle: Triangle,
) -> Result<MatrixBuf<T>> {
    let mut part = MatrixBuf::batch_of_zeros(queue, a.batch(), a.rows(), a.cols(), a.layout())?;
    copy_part(queue, a, part.as_matrix_mut(), Some(triangle))?;
    Ok(part)
}

/// `A + B`.
pub fn add<'a, 'b, T: BlasScalar>(
    queue: &Queue,
    a: impl Into<Matrix<'a, T>>,
    b: impl Into<Matrix<'b, T>>,
) -> Result<MatrixBuf<T>> {
    add_multiple(queue, a.into(), T::ONE, b.into())
}

/// `A - B`.
pub fn sub<'a, 'b, T: BlasScalar>(
    queue: &Queue,
    a: impl Into<Matrix<'a, T>>,
    b: impl Into<Matrix<'b, T>>,
) -> Result<MatrixBuf<T>> {
    add_multiple(queue, a.into(), -T::ONE, b.into())
}

fn add_multiple<T: BlasScalar>(
    queue: &Queue,
    a: Matrix<'_, T>,
    alpha: T,
    b: Matrix<'_, T>,
) -> Result<MatrixBuf<T>> {
    let mut sum = MatrixBuf::repeating(queue, a, joint_batch(a, b), a.layout())?;
    axpy(queue, alpha, b, &mut sum)?;
    Ok(sum)
}

/// `A B`, in the layout that `a` has. Narrow floats are summed in `f32`.
pub fn matmul<'a, 'b, T>(
    queue: &Queue,
    a: impl Into<Matrix<'a, T>>,
    b: impl Into<Matrix<'b, T>>,
) -> Result<MatrixBuf<T>>
where
    T: MatmulScalar<Accumulator: BlasScalar> + MatmulOutput<T>,
{
    let (a, b) = (a.into(), b.into());
    if a.cols() != b.rows() {
        let [a, b] = [a, b].map(describe);
        return Err(Error::InvalidSize(format!(
            "A is {a} and B is {b}: B needs as many rows as A has columns"
        )));
    }
    let mut product =
        MatrixBuf::batch_of_zeros(queue, joint_batch(a, b), a.rows(), b.cols(), a.layout())?;
    gemm(queue, T::Accumulator::ONE, a, b, Default::default(), product.as_matrix_mut())?;
    Ok(product)
}
