//! CLBlast's GEMM, in f32 and f64.

use std::ptr::null_mut;

use compat::DeviceInfo;
use compat::testing::Sample;

use super::opencl::Session;
use super::{Defer, Outcome, Product, Race, Raw, call, functions, open};
use crate::bench::{Shape, Type};

const COLUMN_MAJOR: i32 = 102;
const PLAIN: i32 = 111;
const TRANSPOSED: i32 = 112;

functions!(Clblast {
    CLBlastSgemm(
        i32, i32, i32, usize, usize, usize, f32, Raw, usize, usize, Raw, usize, usize, f32, Raw,
        usize, usize, *const Raw, Raw
    ) -> i32;
    CLBlastDgemm(
        i32, i32, i32, usize, usize, usize, f64, Raw, usize, usize, Raw, usize, usize, f64, Raw,
        usize, usize, *const Raw, Raw
    ) -> i32;
    CLBlastClearCache() -> i32;
});

pub fn gemm<T: Sample>(info: &DeviceInfo, product: &Product<T>, race: Race<'_>) -> Outcome<T> {
    let Shape { m, n, k, batch } = product.shape;
    if batch > 1 || !matches!(product.ty, Type::F32 | Type::F64) {
        return Ok(None);
    }
    let Some(session) = Session::open(info, true)? else { return Ok(None) };
    let names = ["libclblast.so.1", "libclblast.dylib", "clblast.dll"];
    let Some(library) = open(&names) else { return Ok(None) };
    let clblast = Clblast::load(library, "")?;

    let (a, b) = (session.upload(&product.a)?, session.upload(&product.b)?);
    let c = session.upload(&vec![T::from_f64(0.0); m * n])?;
    let [ta, tb] = product.transposed.map(|t| if t { TRANSPOSED } else { PLAIN });
    let ([lda, ldb], queue) = (product.leading_dimensions(), &session.queue);
    macro_rules! multiply {
        ($function:ident) => {
            call!(
                clblast,
                $function(
                    COLUMN_MAJOR,
                    ta,
                    tb,
                    m,
                    n,
                    k,
                    1.0,
                    a,
                    0,
                    lda,
                    b,
                    0,
                    ldb,
                    0.0,
                    c,
                    0,
                    m,
                    queue,
                    null_mut()
                )
            )
        };
    }
    // SAFETY: the buffers are the queue's context's, and CLBlast checks their sizes.
    unsafe {
        // Its cache of programs is keyed by the context's address, which a later one may reuse.
        let _cache = Defer(|| _ = (clblast.CLBlastClearCache)());
        let multiply = |_| match product.ty {
            Type::F32 => multiply!(CLBlastSgemm),
            _ => multiply!(CLBlastDgemm),
        };
        let time = race(&mut |calls| session.time(|| (0..calls).try_for_each(multiply)))?;
        Ok(Some((time, session.download(c, m * n)?)))
    }
}
