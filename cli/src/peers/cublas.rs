//! cuBLAS's GEMM.

use std::ptr::null_mut;

use compat::DeviceInfo;
use compat::testing::Sample;

use super::cuda::{Session, open_toolkit};
use super::{Defer, In, Outcome, Product, Race, Raw, call, functions, ints};
use crate::bench::{Shape, Type};

const COMPUTE_32F: i32 = 68;
const COMPUTE_64F: i32 = 70;
const COMPUTE_32F_FAST_TF32: i32 = 77;
const DEFAULT_ALGORITHM: i32 = -1;

functions!(Cublas {
    cublasCreate_v2(*mut Raw) -> i32;
    cublasDestroy_v2(Raw) -> i32;
    cublasSetStream_v2(Raw, Raw) -> i32;
    cublasGemmEx(
        Raw, i32, i32, i32, i32, i32, In, In, i32, i32, In, i32, i32, In, Raw, i32, i32, i32, i32
    ) -> i32;
    cublasGemmStridedBatchedEx(
        Raw, i32, i32, i32, i32, i32, In, In, i32, i32, i64, In, i32, i32, i64, In, Raw, i32, i32,
        i64, i32, i32, i32
    ) -> i32;
});

/// A type's `cudaDataType` and `cublasComputeType_t`.
fn codes(ty: Type) -> (i32, i32) {
    match ty {
        Type::F16 => (2, COMPUTE_32F),
        Type::Bf16 => (14, COMPUTE_32F),
        Type::F32 | Type::F32split => (0, COMPUTE_32F),
        Type::Tf32 => (0, COMPUTE_32F_FAST_TF32),
        Type::F64 => (1, COMPUTE_64F),
        Type::C32 => (4, COMPUTE_32F),
        Type::C64 => (5, COMPUTE_64F),
    }
}

pub fn gemm<T: Sample>(info: &DeviceInfo, product: &Product<T>, race: Race<'_>) -> Outcome<T> {
    let Some(session) = Session::open(info)? else { return Ok(None) };
    let Some(library) = open_toolkit("cublas", [13, 12]) else { return Ok(None) };
    let cublas = Cublas::load(library, "")?;

    let Shape { m, n, k, batch } = product.shape;
    let (len, [sa, sb, sc]) = (m * n * batch, [m * k, k * n, m * n].map(|stride| stride as i64));
    let (a, b) = (session.upload(&product.a)?, session.upload(&product.b)?);
    let c = session.allocate(len * size_of::<T>())?;
    let ([m, n, k, batch], [lda, ldb]) =
        (ints([m, n, k, batch])?, ints(product.leading_dimensions())?);
    let ((ty, compute), [ta, tb]) = (codes(product.ty), product.transposed.map(i32::from));
    let (single, double, zero) = ([1f32, 0.0], [1f64, 0.0], [0f64; 2]);
    let one: In =
        if compute == COMPUTE_64F { double.as_ptr().cast() } else { single.as_ptr().cast() };
    let (zero, mut handle) = (zero.as_ptr().cast(), null_mut());

    // SAFETY: the three matrices have the stated sizes, and the scalars are at least of the compute
    // type's size. The handle is destroyed last.
    unsafe {
        call!(cublas, cublasCreate_v2(&mut handle))?;
        let _handle = Defer(|| _ = (cublas.cublasDestroy_v2)(handle));
        call!(cublas, cublasSetStream_v2(handle, session.stream))?;
        #[rustfmt::skip]
        let multiply = |_| match batch {
            1 => call!(cublas, cublasGemmEx(
                handle, ta, tb, m, n, k, one, a, ty, lda, b, ty, ldb, zero, c, ty, m, compute,
                DEFAULT_ALGORITHM
            )),
            _ => call!(cublas, cublasGemmStridedBatchedEx(
                handle, ta, tb, m, n, k, one, a, ty, lda, sa, b, ty, ldb, sb, zero, c, ty, m, sc,
                batch, compute, DEFAULT_ALGORITHM
            )),
        };
        let time = race(&mut |calls| session.time(|| (0..calls).try_for_each(multiply)))?;
        Ok(Some((time, session.download(c, len)?)))
    }
}
