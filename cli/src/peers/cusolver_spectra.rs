//! cuSOLVER's drivers for the SVD and the symmetric eigenproblem, with vectors and their default tolerances.

use std::ptr::null_mut;

use compat::DeviceInfo;
use compat::testing::Sample;

use super::cuda::{Session, open_toolkit};
use super::{Decomposition, Defer, Outcome, Raw, Spectral, call, functions, ints};
use crate::bench::{Shape, Timer, Type};

/// Of the vectors, the thin factors and the lower triangle.
const VECTORS: i32 = 1;
const THIN: i32 = 1;
const LOWER: i32 = 0;
/// The largest side that the batched Jacobi drivers take.
const BATCHED_SIDE: usize = 32;
/// The largest shorter sides at which the two slow drivers are timed.
const GESVD_SIDE: usize = 4096;
const GESVDJ_SIDE: usize = 1024;

type Size = *mut usize;

// These take their types as arguments, and have an X in their real names.
functions!(Generic {
    cusolverDnCreate(*mut Raw) -> i32;
    cusolverDnDestroy(Raw) -> i32;
    cusolverDnSetStream(Raw, Raw) -> i32;
    cusolverDnCreateParams(*mut Raw) -> i32;
    cusolverDnDestroyParams(Raw) -> i32;
    cusolverDnCreateGesvdjInfo(*mut Raw) -> i32;
    cusolverDnDestroyGesvdjInfo(Raw) -> i32;
    cusolverDnCreateSyevjInfo(*mut Raw) -> i32;
    cusolverDnDestroySyevjInfo(Raw) -> i32;
    cusolverDnXgesvdp_bufferSize(Raw, Raw, i32, i32, i64, i64, i32, Raw, i64, i32, Raw, i32, Raw, i64, i32, Raw, i64, i32, Size, Size) -> i32;
    cusolverDnXgesvdp(Raw, Raw, i32, i32, i64, i64, i32, Raw, i64, i32, Raw, i32, Raw, i64, i32, Raw, i64, i32, Raw, usize, Raw, usize, Raw, *mut f64) -> i32;
    cusolverDnXgesvd_bufferSize(Raw, Raw, u8, u8, i64, i64, i32, Raw, i64, i32, Raw, i32, Raw, i64, i32, Raw, i64, i32, Size, Size) -> i32;
    cusolverDnXgesvd(Raw, Raw, u8, u8, i64, i64, i32, Raw, i64, i32, Raw, i32, Raw, i64, i32, Raw, i64, i32, Raw, usize, Raw, usize, Raw) -> i32;
    cusolverDnXsyevd_bufferSize(Raw, Raw, i32, i32, i64, i32, Raw, i64, i32, Raw, i32, Size, Size) -> i32;
    cusolverDnXsyevd(Raw, Raw, i32, i32, i64, i32, Raw, i64, i32, Raw, i32, Raw, usize, Raw, usize, Raw) -> i32;
    cusolverDnXsyevBatched_bufferSize(Raw, Raw, i32, i32, i64, i32, Raw, i64, i32, Raw, i32, Size, Size, i64) -> i32;
    cusolverDnXsyevBatched(Raw, Raw, i32, i32, i64, i32, Raw, i64, i32, Raw, i32, Raw, usize, Raw, usize, Raw, i64) -> i32;
});

functions!(JacobiSvd {
    cusolverDnXgesvdj_bufferSize(Raw, i32, i32, i32, i32, Raw, i32, Raw, Raw, i32, Raw, i32, *mut i32, Raw) -> i32;
    cusolverDnXgesvdj(Raw, i32, i32, i32, i32, Raw, i32, Raw, Raw, i32, Raw, i32, Raw, i32, Raw, Raw) -> i32;
    cusolverDnXgesvdjBatched_bufferSize(Raw, i32, i32, i32, Raw, i32, Raw, Raw, i32, Raw, i32, *mut i32, Raw, i32) -> i32;
    cusolverDnXgesvdjBatched(Raw, i32, i32, i32, Raw, i32, Raw, Raw, i32, Raw, i32, Raw, i32, Raw, Raw, i32) -> i32;
});

// Here X is the letter with `sy` or `he`.
functions!(JacobiEigen {
    cusolverDnXevjBatched_bufferSize(Raw, i32, i32, i32, Raw, i32, Raw, *mut i32, Raw, i32) -> i32;
    cusolverDnXevjBatched(Raw, i32, i32, i32, Raw, i32, Raw, Raw, i32, Raw, Raw, i32) -> i32;
});

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    Gesvdp,
    Gesvd,
    Gesvdj,
    GesvdjBatched,
    Syevd,
    SyevBatched,
    SyevjBatched,
}

impl Driver {
    pub fn name(self) -> &'static str {
        ["gesvdp", "gesvd", "gesvdj", "gesvdjBatched", "syevd", "syevBatched", "syevjBatched"]
            [self as usize]
    }

    /// Those that are worth timing for a case.
    pub fn all(routine: Spectral, Shape { m, n, batch, .. }: Shape) -> Vec<Self> {
        let (short, is_small_batch) = (m.min(n), batch > 1 && m.max(n) <= BATCHED_SIDE);
        let drivers = match routine {
            Spectral::Svd if is_small_batch => vec![(Self::GesvdjBatched, true)],
            Spectral::Svd => vec![
                (Self::Gesvdp, true),
                (Self::Gesvd, m >= n && short <= GESVD_SIDE && batch == 1),
                (Self::Gesvdj, short <= GESVDJ_SIDE),
            ],
            Spectral::Eigh => {
                vec![
                    (Self::Syevd, batch == 1),
                    (Self::SyevBatched, batch > 1),
                    (Self::SyevjBatched, is_small_batch),
                ]
            }
        };
        drivers.into_iter().filter_map(|(driver, is_wanted)| is_wanted.then_some(driver)).collect()
    }

    fn is_batched(self) -> bool {
        matches!(self, Self::GesvdjBatched | Self::SyevBatched | Self::SyevjBatched)
    }
}

/// `R` is the real type of `T`. A driver that has no batches takes the members in turn.
pub fn run<T: Sample, R: Sample>(
    info: &DeviceInfo,
    driver: Driver,
    problem: &Decomposition<T>,
) -> Outcome<R> {
    let Some((letter, session)) = problem.ty.blas_letter().zip(Session::open(info)?) else {
        return Ok(None);
    };
    let Some(library) = open_toolkit("cusolver", [12, 11]) else { return Ok(None) };
    let (api, svdj) = (Generic::load(library, "X")?, JacobiSvd::load(library, letter)?);
    let evj = JacobiEigen::load(
        library,
        &format!("{letter}{}", if T::IS_COMPLEX { "he" } else { "sy" }),
    )?;
    // CUDA's numbers for the type, and for its real type.
    let [ty, real] = match problem.ty {
        Type::F64 => [1, 1],
        Type::C32 => [4, 0],
        Type::C64 => [5, 1],
        _ => [0, 0],
    };

    let Shape { m: rows, n: cols, batch, .. } = problem.shape;
    let (bytes, original, short) =
        (size_of_val(&problem.a[..]), session.upload(&problem.a)?, rows.min(cols));
    let (members, [of_u, of_v]) =
        if driver.is_batched() { (1, [rows * batch, cols * batch]) } else { (batch, [short; 2]) };
    let (a, values) = (session.allocate(bytes)?, session.allocate(short * batch * size_of::<R>())?);
    let (u, v) = (
        session.allocate(rows * of_u * size_of::<T>())?,
        session.allocate(cols * of_v * size_of::<T>())?,
    );
    let (statuses, [m, n, count]) = (session.allocate(4 * batch)?, ints([rows, cols, batch])?);
    let [wide_m, wide_n, wide_count] = [m, n, count].map(i64::from);
    let [mut handle, mut params, mut svdj_info, mut evj_info] = [null_mut(); 4];
    let (mut on_device, mut on_host, mut len) = (0, 0, 0);

    // SAFETY: every array has the size that cuSOLVER documents or asks for. The handles are destroyed last.
    #[rustfmt::skip]
    let time = unsafe {
        call!(api, cusolverDnCreate(&mut handle))?;
        let _handle = Defer(|| _ = (api.cusolverDnDestroy)(handle));
        call!(api, cusolverDnCreateParams(&mut params))?;
        let _params = Defer(|| _ = (api.cusolverDnDestroyParams)(params));
        call!(api, cusolverDnCreateGesvdjInfo(&mut svdj_info))?;
        let _svdj_info = Defer(|| _ = (api.cusolverDnDestroyGesvdjInfo)(svdj_info));
        call!(api, cusolverDnCreateSyevjInfo(&mut evj_info))?;
        let _evj_info = Defer(|| _ = (api.cusolverDnDestroySyevjInfo)(evj_info));
        call!(api, cusolverDnSetStream(handle, session.stream))?;
        match driver {
            Driver::Gesvdp => call!(api, cusolverDnXgesvdp_bufferSize(handle, params, VECTORS, THIN, wide_m, wide_n, ty, a, wide_m, real, values, ty, u, wide_m, ty, v, wide_n, ty, &mut on_device, &mut on_host)),
            Driver::Gesvd => call!(api, cusolverDnXgesvd_bufferSize(handle, params, b'S', b'S', wide_m, wide_n, ty, a, wide_m, real, values, ty, u, wide_m, ty, v, wide_n, ty, &mut on_device, &mut on_host)),
            Driver::Gesvdj => call!(svdj, cusolverDnXgesvdj_bufferSize(handle, VECTORS, THIN, m, n, a, m, values, u, m, v, n, &mut len, svdj_info)),
            Driver::GesvdjBatched => call!(svdj, cusolverDnXgesvdjBatched_bufferSize(handle, VECTORS, m, n, a, m, values, u, m, v, n, &mut len, svdj_info, count)),
            Driver::Syevd => call!(api, cusolverDnXsyevd_bufferSize(handle, params, VECTORS, LOWER, wide_n, ty, a, wide_n, real, values, ty, &mut on_device, &mut on_host)),
            Driver::SyevBatched => call!(api, cusolverDnXsyevBatched_bufferSize(handle, params, VECTORS, LOWER, wide_n, ty, a, wide_n, real, values, ty, &mut on_device, &mut on_host, wide_count)),
            Driver::SyevjBatched => call!(evj, cusolverDnXevjBatched_bufferSize(handle, VECTORS, LOWER, n, a, n, values, &mut len, evj_info, count)),
        }?;
        let work = session.allocate(on_device + usize::try_from(len)? * size_of::<T>())?;
        let mut host_words = vec![0u64; on_host.div_ceil(8)];
        let host: Raw = host_words.as_mut_ptr().cast();
        let decompose = |member: usize| {
            let (a, values) = (a.wrapping_byte_add(bytes / batch * member), values.wrapping_byte_add(short * member * size_of::<R>()));
            match driver {
                Driver::Gesvdp => call!(api, cusolverDnXgesvdp(handle, params, VECTORS, THIN, wide_m, wide_n, ty, a, wide_m, real, values, ty, u, wide_m, ty, v, wide_n, ty, work, on_device, host, on_host, statuses, &mut 0.0)),
                Driver::Gesvd => call!(api, cusolverDnXgesvd(handle, params, b'S', b'S', wide_m, wide_n, ty, a, wide_m, real, values, ty, u, wide_m, ty, v, wide_n, ty, work, on_device, host, on_host, statuses)),
                Driver::Gesvdj => call!(svdj, cusolverDnXgesvdj(handle, VECTORS, THIN, m, n, a, m, values, u, m, v, n, work, len, statuses, svdj_info)),
                Driver::GesvdjBatched => call!(svdj, cusolverDnXgesvdjBatched(handle, VECTORS, m, n, a, m, values, u, m, v, n, work, len, statuses, svdj_info, count)),
                Driver::Syevd => call!(api, cusolverDnXsyevd(handle, params, VECTORS, LOWER, wide_n, ty, a, wide_n, real, values, ty, work, on_device, host, on_host, statuses)),
                Driver::SyevBatched => call!(api, cusolverDnXsyevBatched(handle, params, VECTORS, LOWER, wide_n, ty, a, wide_n, real, values, ty, work, on_device, host, on_host, statuses, wide_count)),
                Driver::SyevjBatched => call!(evj, cusolverDnXevjBatched(handle, VECTORS, LOWER, n, a, n, values, work, len, statuses, evj_info, count)),
            }
        };
        let once = |_| session.copy(a, original, bytes).and_then(|()| session.time(|| (0..members).try_for_each(decompose)));
        (|calls| (0..calls).map(once).sum()).median()?
    };
    // SAFETY: the array is that long, and has been written.
    Ok(Some((time, unsafe { session.download(values, short * batch) }?)))
}
