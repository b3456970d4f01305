//! The routines of the BLAS.

#![allow(clippy::too_many_arguments, reason = "the arguments are BLAS's")]

use compat::linalg::{self, BlasScalar, Diagonal, Side};
use compat::testing::Sample;
use compat::{Event, Matrix, MatrixMut, Queue, Triangle};

use crate::array::{Array, triangle_of};
use crate::offload::{HandOver, Symbol, pays};

/// # Safety
///
/// The arrays have the sizes that BLAS asks for.
pub unsafe fn gemm<T: BlasScalar + Sample>(
    symbol: &Symbol,
    transa: &u8,
    transb: &u8,
    &m: &i32,
    &n: &i32,
    &k: &i32,
    &alpha: &T,
    a: *const T,
    &lda: &i32,
    b: *const T,
    &ldb: &i32,
    &beta: &T,
    c: *mut T,
    &ldc: &i32,
) -> HandOver {
    let [transa, transb] = [transa, transb].map(u8::to_ascii_uppercase);
    let (a_rows, a_cols) = if transa == b'N' { (m, k) } else { (k, m) };
    let (b_rows, b_cols) = if transb == b'N' { (k, n) } else { (n, k) };
    let checks = [
        (1, !b"NTC".contains(&transa)),
        (2, !b"NTC".contains(&transb)),
        (3, m < 0),
        (4, n < 0),
        (5, k < 0),
        (8, lda < a_rows.max(1)),
        (10, ldb < b_rows.max(1)),
        (13, ldc < m.max(1)),
    ];
    if symbol.refuse(&checks).is_some() || m == 0 || n == 0 {
        return None;
    }
    // SAFETY: the sizes were checked, and the caller vouches for the arrays.
    let [a, b, c] = unsafe {
        [
            Array::new(a, a_rows, a_cols, lda),
            Array::new(b, b_rows, b_cols, ldb),
            Array::new(c, m, n, ldc),
        ]
    };
    let has_terms = alpha != T::default();
    let pays = has_terms && pays([c.rows, c.cols, k as usize], a.len() + b.len() + 2 * c.len());
    let multiply = |queue: &_| {
        let (mut a_data, mut b_data) = (a.upload(queue, has_terms)?, b.upload(queue, has_terms)?);
        let mut c_data = c.upload(queue, beta != T::default())?;
        let (op_a, op_b) = (a.operand(&mut a_data, transa)?, b.operand(&mut b_data, transb)?);
        linalg::gemm(queue, alpha, op_a, op_b, beta, c.matrix(&mut c_data)?)?;
        c.store(&c_data.to_vec()?);
        Ok(())
    };
    symbol.offload(pays, multiply, || c.fill_with_nan())
}

/// # Safety
///
/// The arrays have the sizes that BLAS asks for.
pub unsafe fn syrk<T: BlasScalar + Sample>(
    symbol: &Symbol,
    &uplo: &u8,
    &trans: &u8,
    &n: &i32,
    &k: &i32,
    &alpha: &T,
    a: *const T,
    &lda: &i32,
    &beta: &T,
    c: *mut T,
    &ldc: &i32,
) -> HandOver {
    let letters: &[u8] = if <T as Sample>::IS_COMPLEX { b"NT" } else { b"NTC" };
    let call = RankK { uplo, trans, letters, sizes: [n, k], a: (a, lda), c: (c, ldc) };
    // SAFETY: the caller's promise.
    unsafe {
        call.run(symbol, [alpha, beta], |queue, triangle, a, c| {
            linalg::syrk(queue, triangle, alpha, a, beta, c)
        })
    }
}

/// # Safety
///
/// The arrays have the sizes that BLAS asks for.
pub unsafe fn herk<T: BlasScalar<Real: Sample> + Sample>(
    symbol: &Symbol,
    &uplo: &u8,
    &trans: &u8,
    &n: &i32,
    &k: &i32,
    &alpha: &T::Real,
    a: *const T,
    &lda: &i32,
    &beta: &T::Real,
    c: *mut T,
    &ldc: &i32,
) -> HandOver {
    let call = RankK { uplo, trans, letters: b"NC", sizes: [n, k], a: (a, lda), c: (c, ldc) };
    // SAFETY: the caller's promise.
    unsafe {
        call.run(symbol, [alpha, beta], |queue, triangle, a, c| {
            linalg::herk(queue, triangle, alpha, a, beta, c)
        })
    }
}

/// A call of SYRK or HERK.
struct RankK<T> {
    uplo: u8,
    trans: u8,
    /// What `trans` may be.
    letters: &'static [u8],
    sizes: [i32; 2],
    a: (*const T, i32),
    c: (*mut T, i32),
}

impl<T: Sample> RankK<T> {
    /// # Safety
    ///
    /// The arrays have the sizes that BLAS asks for.
    unsafe fn run<S: Sample>(
        self,
        symbol: &Symbol,
        [alpha, beta]: [S; 2],
        routine: impl FnOnce(&Queue, Triangle, Matrix<'_, T>, MatrixMut<'_, T>) -> compat::Result<Event>,
    ) -> HandOver {
        let Self { sizes: [n, k], a: (a, lda), c: (c, ldc), .. } = self;
        let (triangle, trans) = (triangle_of(self.uplo), self.trans.to_ascii_uppercase());
        let (rows, cols) = if trans == b'N' { (n, k) } else { (k, n) };
        let checks = [
            (1, triangle.is_none()),
            (2, !self.letters.contains(&trans)),
            (3, n < 0),
            (4, k < 0),
            (7, lda < rows.max(1)),
            (10, ldc < n.max(1)),
        ];
        let has_terms = alpha != S::from_f64(0.0) && k != 0;
        if symbol.refuse(&checks).is_some() || n == 0 || !has_terms && beta == S::from_f64(1.0) {
            return None;
        }
        let triangle = triangle?;
        // SAFETY: the sizes were checked, and the caller vouches for the arrays.
        let (a, c) = unsafe {
            (Array::new(a, rows, cols, lda), Array::new(c, n, n, ldc).triangle(triangle))
        };
        let multiply = |queue: &_| {
            let (mut a_data, mut c_data) =
                (a.upload(queue, has_terms)?, c.upload(queue, beta != S::from_f64(0.0))?);
            routine(queue, triangle, a.operand(&mut a_data, trans)?, c.matrix(&mut c_data)?)?;
            c.store(&c_data.to_vec()?);
            Ok(())
        };
        let pays = has_terms && pays([c.rows, c.cols, k as usize / 2], a.len() + 2 * c.len());
        symbol.offload(pays, multiply, || c.fill_with_nan())
    }
}

/// # Safety
///
/// The arrays have the sizes that BLAS asks for.
pub unsafe fn trsm<T: BlasScalar + Sample>(
    symbol: &Symbol,
    side: &u8,
    &uplo: &u8,
    trans: &u8,
    diag: &u8,
    &m: &i32,
    &n: &i32,
    &alpha: &T,
    a: *const T,
    &lda: &i32,
    b: *mut T,
    &ldb: &i32,
) -> HandOver {
    let ([side, trans, diag], stored) =
        ([side, trans, diag].map(u8::to_ascii_uppercase), triangle_of(uplo));
    let order = if side == b'L' { m } else { n };
    let checks = [
        (1, !b"LR".contains(&side)),
        (2, stored.is_none()),
        (3, !b"NTC".contains(&trans)),
        (4, !b"NU".contains(&diag)),
        (5, m < 0),
        (6, n < 0),
        (9, lda < order.max(1)),
        (11, ldb < m.max(1)),
    ];
    if symbol.refuse(&checks).is_some() || m == 0 || n == 0 {
        return None;
    }
    let (stored, has_terms) = (stored?, alpha != T::default());
    // SAFETY: the sizes were checked, and the caller vouches for the arrays.
    let (a, b) =
        unsafe { (Array::new(a, order, order, lda).triangle(stored), Array::new(b, m, n, ldb)) };
    let solve = |queue: &_| {
        let (mut a_data, mut b_data) = (a.upload(queue, has_terms)?, b.upload(queue, has_terms)?);
        let side = if side == b'L' { Side::Left } else { Side::Right };
        let triangle = if trans == b'N' { stored } else { stored.transposed() };
        let diagonal = if diag == b'U' { Diagonal::Unit } else { Diagonal::NonUnit };
        linalg::trsm(
            queue,
            side,
            triangle,
            diagonal,
            alpha,
            a.operand(&mut a_data, trans)?,
            b.matrix(&mut b_data)?,
        )?;
        b.store(&b_data.to_vec()?);
        Ok(())
    };
    let pays = has_terms && pays([b.rows, b.cols, a.rows / 2], a.len() + 2 * b.len());
    symbol.offload(pays, solve, || b.fill_with_nan())
}
