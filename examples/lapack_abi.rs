//! `{s,d,c,z}gemm_`, `labrd_` and `gebrd_` with the Fortran ABI, on the default queue.
//!
//! Preload the library, and a program that was linked against BLAS and LAPACK uses the device:
//!
//! ```sh
//! cargo build --release --example lapack_abi
//! LD_PRELOAD=target/release/examples/liblapack_abi.so ./program
//! ```
//!
//! Integers are 32 bits wide. A bad argument goes to the program's `XERBLA`. These routines have
//! no way to report a device's error, so one ends the process with a message. With
//! `LAPACK_ABI_TRACE=1`, each call that reaches the device prints a line to standard error.

use std::ffi::c_char;
use std::slice;
use std::sync::LazyLock;

use compat::linalg::{self, Bidiagonal, BidiagonalOptions, BlasScalar};
use compat::{Buffer, Complex, Element, Layout, Matrix, MatrixMut, Queue, Result};

/// A column-major array of the caller's.
#[derive(Clone, Copy)]
struct Array<T> {
    start: *mut T,
    rows: usize,
    cols: usize,
    ld: usize,
}

impl<T: Element> Array<T> {
    /// # Safety
    ///
    /// No size is negative. While the array is in use, its elements are valid to read, and to
    /// write if it is downloaded to.
    unsafe fn new(start: *const T, rows: i32, cols: i32, ld: i32) -> Self {
        Self { start: start.cast_mut(), rows: rows as usize, cols: cols as usize, ld: ld as usize }
    }

    /// Where each column starts. The padding between them is not ours to read or write.
    fn columns(self) -> impl Iterator<Item = *mut T> {
        (0..self.cols)
            .filter(move |_| self.rows > 0)
            .map(move |j| self.start.wrapping_add(j * self.ld))
    }

    /// A packed copy on the device, or zeros if the routine is not to read this array.
    fn upload(self, queue: &Queue, read: bool) -> Result<Buffer<T>> {
        if !read {
            return queue.zeros(self.rows * self.cols);
        }
        let mut packed = Vec::with_capacity(self.rows * self.cols);
        for column in self.columns() {
            // SAFETY: the column is readable, by the contract of `new`.
            packed.extend_from_slice(unsafe { slice::from_raw_parts(column, self.rows) });
        }
        queue.upload(&packed)
    }

    fn download(self, from: &Buffer<T>) -> Result<()> {
        let packed = from.to_vec()?;
        for (column, values) in self.columns().zip(packed.chunks_exact(self.rows.max(1))) {
            // SAFETY: the column is writable, by the contract of `new`, and `values` is as long.
            unsafe { column.copy_from_nonoverlapping(values.as_ptr(), self.rows) };
        }
        Ok(())
    }

    fn matrix(self, packed: &mut Buffer<T>) -> Result<MatrixMut<'_, T>> {
        MatrixMut::new(packed, self.rows, self.cols, Layout::ColumnMajor)
    }

    /// The packed copy under a BLAS transposition letter.
    fn operand(self, packed: &mut Buffer<T>, trans: u8) -> Result<Matrix<'_, T>> {
        let plain = Matrix::from(self.matrix(packed)?);
        Ok(match trans {
            b'T' => plain.t(),
            b'C' => plain.adjoint(),
            _ => plain,
        })
    }
}

/// The four vectors that LABRD and GEBRD write.
struct Vectors<T: BlasScalar> {
    d: Array<T::Real>,
    e: Array<T::Real>,
    tauq: Array<T>,
    taup: Array<T>,
}

impl<T: BlasScalar> Vectors<T> {
    /// # Safety
    ///
    /// The vectors have the lengths that LAPACK asks for `steps` steps on an `m` x `n` matrix.
    unsafe fn new(
        [d, e]: [*mut T::Real; 2],
        [tauq, taup]: [*mut T; 2],
        [m, n, steps]: [i32; 3],
    ) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            Self {
                d: Array::new(d, steps, 1, 0),
                e: Array::new(e, steps.min(m.min(n) - 1), 1, 0),
                tauq: Array::new(tauq, steps, 1, 0),
                taup: Array::new(taup, steps, 1, 0),
            }
        }
    }

    fn download(&self, from: &Bidiagonal<T>) -> Result<()> {
        self.d.download(&from.d)?;
        self.e.download(&from.e)?;
        self.tauq.download(&from.tauq)?;
        self.taup.download(&from.taup)
    }
}

fn gemm<T: BlasScalar>(
    queue: &Queue,
    [transa, transb]: [u8; 2],
    [alpha, beta]: [T; 2],
    [a, b, c]: [Array<T>; 3],
) -> Result<()> {
    let mut a_data = a.upload(queue, alpha != T::default())?;
    let mut b_data = b.upload(queue, alpha != T::default())?;
    let mut c_data = c.upload(queue, beta != T::default())?;
    let (op_a, op_b) = (a.operand(&mut a_data, transa)?, b.operand(&mut b_data, transb)?);
    linalg::gemm(queue, alpha, op_a, op_b, beta, c.matrix(&mut c_data)?)?;
    c.download(&c_data)
}

fn labrd<T: BlasScalar>(
    queue: &Queue,
    [a, x, y]: [Array<T>; 3],
    vectors: Vectors<T>,
) -> Result<()> {
    let mut a_data = a.upload(queue, true)?;
    let (mut x_data, mut y_data) = (x.upload(queue, false)?, y.upload(queue, false)?);
    let mut out = Bidiagonal::new(queue, a.rows, a.cols)?;
    linalg::labrd(
        queue,
        a.matrix(&mut a_data)?,
        x.cols,
        out.as_mut(),
        x.matrix(&mut x_data)?,
        y.matrix(&mut y_data)?,
        &BidiagonalOptions::default(),
    )?;
    a.download(&a_data)?;
    x.download(&x_data)?;
    y.download(&y_data)?;
    vectors.download(&out)
}

fn gebrd<T: BlasScalar>(queue: &Queue, a: Array<T>, vectors: Vectors<T>) -> Result<()> {
    let mut a_data = a.upload(queue, true)?;
    let mut out = Bidiagonal::new(queue, a.rows, a.cols)?;
    linalg::gebrd(queue, a.matrix(&mut a_data)?, out.as_mut(), &BidiagonalOptions::default())?;
    a.download(&a_data)?;
    vectors.download(&out)
}

/// Runs a routine on the default queue, and ends the process if it fails.
fn run(name: &str, routine: impl FnOnce(&Queue) -> Result<()>) {
    static TRACE: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("LAPACK_ABI_TRACE").is_some_and(|value| value == "1"));
    match compat::get_default_queue().and_then(|queue| routine(&queue).map(|()| queue)) {
        Ok(queue) if *TRACE => eprintln!("lapack_abi: {name} ran on {}", queue.device().label()),
        Ok(_) => {}
        Err(error) => {
            eprintln!("lapack_abi: {name} failed: {error}");
            std::process::exit(1);
        }
    }
}

/// Reports the first argument at fault, of `(position, is_bad)` pairs, and returns its position.
fn report(symbol: &str, checks: &[(i32, bool)]) -> Option<i32> {
    let &(position, _) = checks.iter().find(|(_, is_bad)| *is_bad)?;
    let name = format!("{:6}", symbol.trim_end_matches('_').to_uppercase());
    #[cfg(unix)]
    {
        type Xerbla = unsafe extern "C" fn(*const c_char, &i32, usize);
        let program = libloading::os::unix::Library::this();
        // SAFETY: this is XERBLA's signature, with Fortran's hidden length of the name.
        if let Ok(xerbla) = unsafe { program.get::<Xerbla>("xerbla_") } {
            // SAFETY: the name is as long as we say.
            unsafe { xerbla(name.as_ptr().cast(), &position, name.len()) };
            return Some(position);
        }
    }
    eprintln!(" ** On entry to {name} parameter number {position} had an illegal value");
    Some(position)
}

macro_rules! export {
    ($t:ty, $real:ty, $gemm:ident, $labrd:ident, $gebrd:ident) => {
        /// BLAS's GEMM.
        ///
        /// # Safety
        ///
        /// The arrays have the sizes that BLAS asks for.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $gemm(
            transa: &c_char,
            transb: &c_char,
            &m: &i32,
            &n: &i32,
            &k: &i32,
            &alpha: &$t,
            a: *const $t,
            &lda: &i32,
            b: *const $t,
            &ldb: &i32,
            &beta: &$t,
            c: *mut $t,
            &ldc: &i32,
        ) {
            let trans = [transa, transb].map(|&letter| (letter as u8).to_ascii_uppercase());
            let (a_rows, a_cols) = if trans[0] == b'N' { (m, k) } else { (k, m) };
            let (b_rows, b_cols) = if trans[1] == b'N' { (k, n) } else { (n, k) };
            let checks = [
                (1, !b"NTC".contains(&trans[0])),
                (2, !b"NTC".contains(&trans[1])),
                (3, m < 0),
                (4, n < 0),
                (5, k < 0),
                (8, lda < a_rows.max(1)),
                (10, ldb < b_rows.max(1)),
                (13, ldc < m.max(1)),
            ];
            if report(stringify!($gemm), &checks).is_some() || m == 0 || n == 0 {
                return;
            }
            // SAFETY: the sizes were checked, and the caller vouches for the arrays.
            let arrays = unsafe {
                let (a, b) =
                    (Array::new(a, a_rows, a_cols, lda), Array::new(b, b_rows, b_cols, ldb));
                [a, b, Array::new(c, m, n, ldc)]
            };
            run(stringify!($gemm), |queue| gemm(queue, trans, [alpha, beta], arrays));
        }

        /// LAPACK's LABRD.
        ///
        /// # Safety
        ///
        /// The arrays have the sizes that LAPACK asks for.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $labrd(
            &m: &i32,
            &n: &i32,
            &nb: &i32,
            a: *mut $t,
            &lda: &i32,
            d: *mut $real,
            e: *mut $real,
            tauq: *mut $t,
            taup: *mut $t,
            x: *mut $t,
            &ldx: &i32,
            y: *mut $t,
            &ldy: &i32,
        ) {
            let checks = [(3, nb > m.min(n)), (5, lda < m), (11, ldx < m), (13, ldy < n)];
            if m <= 0 || n <= 0 || nb <= 0 || report(stringify!($labrd), &checks).is_some() {
                return;
            }
            // SAFETY: the sizes were checked, and the caller vouches for the arrays.
            let (arrays, vectors) = unsafe {
                let (x, y) = (Array::new(x, m, nb, ldx), Array::new(y, n, nb, ldy));
                ([Array::new(a, m, n, lda), x, y], Vectors::new([d, e], [tauq, taup], [m, n, nb]))
            };
            run(stringify!($labrd), |queue| labrd(queue, arrays, vectors));
        }

        /// LAPACK's GEBRD. The workspace is on the device, so a query gives LAPACK's minimum.
        ///
        /// # Safety
        ///
        /// The arrays have the sizes that LAPACK asks for.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $gebrd(
            &m: &i32,
            &n: &i32,
            a: *mut $t,
            &lda: &i32,
            d: *mut $real,
            e: *mut $real,
            tauq: *mut $t,
            taup: *mut $t,
            work: &mut $t,
            &lwork: &i32,
            info: &mut i32,
        ) {
            let is_query = lwork == -1;
            let least = if m.min(n) <= 0 { 1 } else { m.max(n) };
            let checks =
                [(1, m < 0), (2, n < 0), (4, lda < m.max(1)), (10, lwork < least && !is_query)];
            *info = -report(stringify!($gebrd), &checks).unwrap_or(0);
            if *info != 0 {
                return;
            }
            // A size that the type cannot hold must round up.
            let size = least as $real;
            *work = if (size as i64) < least.into() { size.next_up() } else { size }.into();
            if is_query || m.min(n) == 0 {
                return;
            }
            // SAFETY: the sizes were checked, and the caller vouches for the arrays.
            let (a, vectors) = unsafe {
                (Array::new(a, m, n, lda), Vectors::new([d, e], [tauq, taup], [m, n, m.min(n)]))
            };
            run(stringify!($gebrd), |queue| gebrd(queue, a, vectors));
        }
    };
}

export!(f32, f32, sgemm_, slabrd_, sgebrd_);
export!(f64, f64, dgemm_, dlabrd_, dgebrd_);
export!(Complex<f32>, f32, cgemm_, clabrd_, cgebrd_);
export!(Complex<f64>, f64, zgemm_, zlabrd_, zgebrd_);
