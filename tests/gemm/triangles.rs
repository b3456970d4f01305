//! Products of which one triangle is computed.

use compat::Layout::{ColumnMajor, RowMajor};
use compat::Triangle::{Lower, Upper};
use compat::linalg::{Engine, GemmOptions, herk, syrk};
use compat::prelude::*;
use compat::testing::{HostMatrix, Sample, assert_close, reference_gemm};
use compat::{Backend, Error, Result, Triangle};

use crate::common::{Suite, assert_error};
use crate::engines::{ENGINES, is_fast, tilings};
use crate::problem::{Input, Output, Placement, Problem, is_in};

pub fn register(suite: &mut Suite) {
    register_type::<f16, f16>(suite, "f16");
    register_type::<f32, f32>(suite, "f32");
    register_type::<f64, f64>(suite, "f64");
    suite.case("gemm::syrk_and_herk", syrk_and_herk).posing();
    suite.case("gemm::triangle_with_no_terms", no_terms).posing();
    suite.case("gemm::triangle_needs_a_square", needs_a_square);
    suite.case("gemm::large_triangle", large).only_if(is_fast, "needs a GPU");
}

fn register_type<T: Input, O: Output<T>>(suite: &mut Suite, name: &str) {
    for (label, engine) in ENGINES {
        suite
            .case(format!("gemm::{label}::triangles::{name}"), move |queue: &Queue| {
                each_tiling::<T, O>(queue, engine)
            })
            .needs_type::<T>()
            .posing()
            .only_if(
                move |device| !tilings::<T>(device, &GemmOptions::default(), engine).is_empty(),
                "needs this engine for this type",
            );
    }
}

/// Each tiling that makes squares, on an odd or an even number of them of which the last is ragged;
/// every third with a split depth and a C of its own. A CPU's driver gets only the first.
fn each_tiling<T: Input, O: Output<T>>(queue: &Queue, engine: Engine) -> Result<()> {
    let mut tilings = tilings::<T>(queue.device(), &GemmOptions::default(), engine);
    tilings.retain(|tiling| tiling.tile[..2].iter().all(|side| side.is_power_of_two()));
    if !is_fast(queue.device()) && queue.device().info().backend != Backend::Host {
        tilings.truncate(1);
    }
    for (number, tiling) in tilings.into_iter().enumerate() {
        let ([rows, cols, depth], is_split) = (tiling.tile, number % 3 == 2);
        let n = rows.max(cols) * (1 + number % 3) + 11;
        let layouts = [0, 1, number / 2 % 2].map(|bit| [RowMajor, ColumnMajor][bit]);
        let problem = Problem {
            triangle: Some([Lower, Upper][number % 2]),
            c: is_split.then_some(Placement::packed(RowMajor)),
            batch: 1 + usize::from(is_split),
            ..Problem::plain([n, n, depth + 3], layouts).aligned([16; 3])
        };
        // SAFETY: the tiling is one of the library's own.
        let options =
            unsafe { GemmOptions::default().tiling(tiling, Some(1 + usize::from(is_split))) };
        problem.check::<T, O>(queue, &options)?;
    }
    Ok(())
}

/// More tiles than the device holds at once.
fn large(queue: &Queue) -> Result<()> {
    [(Lower, 3000), (Upper, 3203)].into_iter().try_for_each(|(triangle, n)| {
        let problem =
            Problem::plain([n, n, 24], [RowMajor, ColumnMajor, RowMajor]).aligned([16; 3]);
        Problem { triangle: Some(triangle), ..problem }
            .check::<f16, f16>(queue, &GemmOptions::default())
    })
}

type C32 = Complex<f32>;

/// `new` in a triangle, and `old` elsewhere.
fn merged(
    triangle: Triangle,
    new: &HostMatrix<Complex<f64>>,
    old: &HostMatrix<C32>,
) -> HostMatrix<C32> {
    HostMatrix::from_fn(old.rows(), old.cols(), |row, col| match is_in(triangle, row, col) {
        true => C32::narrow(new[(row, col)]),
        false => old[(row, col)],
    })
}

fn syrk_and_herk(queue: &Queue) -> Result<()> {
    let (n, k) = (37, 21);
    let (a, c) =
        (HostMatrix::<C32>::small_integers(n, k, 1), HostMatrix::<C32>::small_integers(n, n, 2));
    let (stored, mut result) = (queue.upload(a.as_slice())?, queue.upload(c.as_slice())?);
    let view = Matrix::new(&stored, n, k, ColumnMajor)?;
    let (alpha, beta) = (C32::new(2.0, -1.0), C32::new(1.0, 3.0));
    syrk(queue, Upper, alpha, view, beta, MatrixMut::new(&mut result, n, n, ColumnMajor)?)?;
    let expected = merged(Upper, &reference_gemm(alpha, &a, &a.t(), beta, &c)?, &c);
    assert_close(&result.to_vec()?, expected.as_slice(), 0.0);

    let with_diagonal = |imag: f32| {
        HostMatrix::from_fn(n, n, |row, col| C32 {
            im: if row == col { imag } else { c[(row, col)].im },
            ..c[(row, col)]
        })
    };
    let mut result = queue.upload(with_diagonal(f32::NAN).as_slice())?;
    herk(queue, Lower, 2.0, view, -3.0, MatrixMut::new(&mut result, n, n, ColumnMajor)?)?;
    let expected =
        merged(Lower, &reference_gemm(2, &a, &a.adjoint(), -3, &with_diagonal(0.0))?, &c);
    assert_close(&result.to_vec()?, expected.as_slice(), 0.0);
    Ok(())
}

/// With no depth or no `alpha` only the triangle is scaled, and with no `beta` it is not read.
fn no_terms(queue: &Queue) -> Result<()> {
    let (nans, mut c) = (queue.filled(4, f32::NAN)?, queue.upload(&[1.0f32, 2.0, f32::NAN, 4.0])?);
    let a = Matrix::new(&nans, 2, 2, RowMajor)?;
    herk(queue, Lower, 0.0, a, 0.0, MatrixMut::new(&mut c, 2, 2, RowMajor)?)?;
    assert_eq!(c.to_vec()?, [0.0, 2.0, 0.0, 0.0]);
    let mut c = queue.upload(&[1.0f32, 2.0, 3.0, 4.0])?;
    syrk(
        queue,
        Upper,
        f32::INFINITY,
        a.block(.., ..0)?,
        2.0,
        MatrixMut::new(&mut c, 2, 2, RowMajor)?,
    )?;
    assert_eq!(c.to_vec()?, [2.0, 4.0, 3.0, 8.0]);
    Ok(())
}

fn needs_a_square(queue: &Queue) -> Result<()> {
    let (ones, mut c) = (queue.filled(6, 1.0f32)?, queue.filled(6, 7.0f32)?);
    let a = Matrix::new(&ones, 2, 3, RowMajor)?;
    let oblong = MatrixMut::new(&mut c, 2, 3, RowMajor)?;
    assert_error!(herk(queue, Lower, 1.0, a, 0.0, oblong), Error::InvalidSize(_));
    let (oblong, options) =
        (MatrixMut::new(&mut c, 2, 3, RowMajor)?, GemmOptions::default().triangle(Lower));
    let outcome =
        compat::linalg::gemm_with(queue, 1.0, a.block(.., ..2)?, a, 0.0, None, oblong, &options);
    assert_error!(outcome, Error::InvalidSize(_));
    assert_eq!(c.to_vec()?, [7.0; 6]);
    Ok(())
}
