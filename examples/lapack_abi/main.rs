//! Routines of BLAS and LAPACK with the Fortran ABI, on the default queue. The table at the end lists them.
//!
//! Preload the library, and a program that was linked against BLAS and LAPACK uses the device:
//!
//! ```sh
//! cargo build --release --example lapack_abi
//! LD_PRELOAD=target/release/examples/liblapack_abi.so ./program
//! ```
//!
//! Integers are 32 bits wide. A bad argument goes to the program's `XERBLA`. A call that is too small
//! to pay for its copies, or that the device cannot do, goes to the next BLAS in the process.
//!
//! - `COMPAT_LAPACK_OFFLOAD=always` sends small calls to the device too.
//! - `LAPACK_ABI_TRACE=1` prints a line to standard error for each call that reaches the device.

mod array;
mod bidiagonal;
mod blas;
mod next;
mod offload;
mod qr;
mod spectra;
mod systems;

use compat::Complex;

/// Exports `$routine` as `$symbol`. In brackets are Fortran's hidden lengths of the letters.
macro_rules! export {
    ($symbol:ident = $routine:path, ($($name:ident: $ty:ty),*), [$($length:ty),*]) => {
        /// The routine of this name in BLAS or LAPACK.
        ///
        /// # Safety
        ///
        /// The arguments are as that routine asks.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $symbol($($name: $ty),*) {
            type Signature = unsafe extern "C" fn($($ty,)* $($length),*);
            static SYMBOL: offload::Symbol = offload::Symbol::new(stringify!($symbol));
            // SAFETY: the caller's promise.
            if let Some(next) = unsafe { $routine(&SYMBOL, $($name),*) } {
                // SAFETY: another library's routine of this name has this signature, and nothing has
                // been written to the arguments.
                unsafe { std::mem::transmute::<next::Address, Signature>(next)($($name,)* $(<$length>::from(1u8)),*) }
            }
        }
    };
}

/// Exports a generic routine under each of its names. `T` is a name's element type, and `R` its real type.
macro_rules! export_each {
    ($module:ident::$routine:ident $arguments:tt $lengths:tt: $($symbol:ident $t:ident),*) => {$(
        mod $symbol {
            use super::*;
            type T = $t;
            #[allow(dead_code, reason = "not every routine has a real argument")]
            type R = <T as compat::kernel::Field>::Real;
            export!($symbol = $module::$routine::<T>, $arguments, $lengths);
        }
    )*};
}

type C32 = Complex<f32>;
type C64 = Complex<f64>;

export_each!(blas::gemm (
    transa: &u8, transb: &u8, m: &i32, n: &i32, k: &i32, alpha: &T, a: *const T, lda: &i32,
    b: *const T, ldb: &i32, beta: &T, c: *mut T, ldc: &i32
) [usize, usize]: sgemm_ f32, dgemm_ f64, cgemm_ C32, zgemm_ C64);
export_each!(blas::syrk (
    uplo: &u8, trans: &u8, n: &i32, k: &i32, alpha: &T, a: *const T, lda: &i32, beta: &T, c: *mut T, ldc: &i32
) [usize, usize]: ssyrk_ f32, dsyrk_ f64, csyrk_ C32, zsyrk_ C64);
export_each!(blas::herk (
    uplo: &u8, trans: &u8, n: &i32, k: &i32, alpha: &R, a: *const T, lda: &i32, beta: &R, c: *mut T, ldc: &i32
) [usize, usize]: cherk_ C32, zherk_ C64);
export_each!(blas::trsm (
    side: &u8, uplo: &u8, trans: &u8, diag: &u8, m: &i32, n: &i32, alpha: &T, a: *const T, lda: &i32,
    b: *mut T, ldb: &i32
) [usize, usize, usize, usize]: strsm_ f32, dtrsm_ f64, ctrsm_ C32, ztrsm_ C64);

export_each!(systems::potrf (
    uplo: &u8, n: &i32, a: *mut T, lda: &i32, info: &mut i32
) [usize]: spotrf_ f32, dpotrf_ f64, cpotrf_ C32, zpotrf_ C64);
export_each!(systems::potrs (
    uplo: &u8, n: &i32, nrhs: &i32, a: *const T, lda: &i32, b: *mut T, ldb: &i32, info: &mut i32
) [usize]: spotrs_ f32, dpotrs_ f64, cpotrs_ C32, zpotrs_ C64);
export_each!(systems::getrf (
    m: &i32, n: &i32, a: *mut T, lda: &i32, ipiv: *mut i32, info: &mut i32
) []: sgetrf_ f32, dgetrf_ f64, cgetrf_ C32, zgetrf_ C64);
export_each!(systems::getrs (
    trans: &u8, n: &i32, nrhs: &i32, a: *const T, lda: &i32, ipiv: *const i32, b: *mut T, ldb: &i32,
    info: &mut i32
) [usize]: sgetrs_ f32, dgetrs_ f64, cgetrs_ C32, zgetrs_ C64);

export_each!(qr::geqrf (
    m: &i32, n: &i32, a: *mut T, lda: &i32, tau: *mut T, work: &mut T, lwork: &i32, info: &mut i32
) []: sgeqrf_ f32, dgeqrf_ f64, cgeqrf_ C32, zgeqrf_ C64);
export_each!(qr::orgqr (
    m: &i32, n: &i32, k: &i32, a: *mut T, lda: &i32, tau: *const T, work: &mut T, lwork: &i32, info: &mut i32
) []: sorgqr_ f32, dorgqr_ f64, cungqr_ C32, zungqr_ C64);
export_each!(qr::ormqr (
    side: &u8, trans: &u8, m: &i32, n: &i32, k: &i32, a: *const T, lda: &i32, tau: *const T, c: *mut T,
    ldc: &i32, work: &mut T, lwork: &i32, info: &mut i32
) [usize, usize]: sormqr_ f32, dormqr_ f64, cunmqr_ C32, zunmqr_ C64);

export_each!(bidiagonal::labrd (
    m: &i32, n: &i32, nb: &i32, a: *mut T, lda: &i32, d: *mut R, e: *mut R, tauq: *mut T, taup: *mut T,
    x: *mut T, ldx: &i32, y: *mut T, ldy: &i32
) []: slabrd_ f32, dlabrd_ f64, clabrd_ C32, zlabrd_ C64);
export_each!(bidiagonal::gebrd (
    m: &i32, n: &i32, a: *mut T, lda: &i32, d: *mut R, e: *mut R, tauq: *mut T, taup: *mut T, work: &mut T,
    lwork: &i32, info: &mut i32
) []: sgebrd_ f32, dgebrd_ f64, cgebrd_ C32, zgebrd_ C64);

export_each!(spectra::gesdd (
    jobz: &u8, m: &i32, n: &i32, a: *mut T, lda: &i32, s: *mut R, u: *mut T, ldu: &i32, vt: *mut T, ldvt: &i32,
    work: &mut T, lwork: &i32, iwork: *mut i32, info: &mut i32
) [usize]: sgesdd_ f32, dgesdd_ f64);
export_each!(spectra::complex_gesdd (
    jobz: &u8, m: &i32, n: &i32, a: *mut T, lda: &i32, s: *mut R, u: *mut T, ldu: &i32, vt: *mut T, ldvt: &i32,
    work: &mut T, lwork: &i32, rwork: *mut R, iwork: *mut i32, info: &mut i32
) [usize]: cgesdd_ C32, zgesdd_ C64);
export_each!(spectra::syevd (
    jobz: &u8, uplo: &u8, n: &i32, a: *mut T, lda: &i32, w: *mut R, work: &mut T, lwork: &i32, iwork: &mut i32,
    liwork: &i32, info: &mut i32
) [usize, usize]: ssyevd_ f32, dsyevd_ f64);
export_each!(spectra::heevd (
    jobz: &u8, uplo: &u8, n: &i32, a: *mut T, lda: &i32, w: *mut R, work: &mut T, lwork: &i32, rwork: &mut R,
    lrwork: &i32, iwork: &mut i32, liwork: &i32, info: &mut i32
) [usize, usize]: cheevd_ C32, zheevd_ C64);
