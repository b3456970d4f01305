//! Products with known answers, each a kind of fault that GEMMs have had.

use compat::Layout::{ColumnMajor, RowMajor};
use compat::Result;
use compat::linalg::{GemmOptions, gemm, gemm_workspace_bytes};
use compat::prelude::*;
use compat::testing::{HostMatrix, random};

use crate::common::Suite;
use crate::problem::{Placement, Problem};

const NAN: f32 = f32::NAN;

/// `alpha * a * b + beta * c` on packed, row-major matrices.
fn product(
    queue: &Queue,
    [m, n, k]: [usize; 3],
    [alpha, beta]: [f32; 2],
    [a, b, c]: [&[f32]; 3],
) -> Result<Vec<f32>> {
    let (a, b, mut c) = (queue.upload(a)?, queue.upload(b)?, queue.upload(c)?);
    let (a, b) = (Matrix::new(&a, m, k, RowMajor)?, Matrix::new(&b, k, n, RowMajor)?);
    gemm(queue, alpha, a, b, beta, MatrixMut::new(&mut c, m, n, RowMajor)?)?;
    c.to_vec()
}

fn zero_beta_ignores_c(queue: &Queue) -> Result<()> {
    let inputs: [&[f32]; 3] = [&[1.0, 2.0, 3.0, 4.0], &[5.0, 6.0, 7.0, 8.0], &[NAN; 4]];
    assert_eq!(product(queue, [2; 3], [1.0, 0.0], inputs)?, [19.0, 22.0, 43.0, 50.0]);
    Ok(())
}

fn offsets_and_padding(queue: &Queue) -> Result<()> {
    let marked = f32::from_bits(0x7fc0_1234);
    let place = |offset: usize, [p, q, r, s]: [f32; 4]| {
        [vec![marked; offset], vec![p, q, marked, r, s, marked]].concat()
    };
    let (a, b) = (
        queue.upload(&place(1, [1.0, 2.0, 3.0, 4.0]))?,
        queue.upload(&place(3, [5.0, 6.0, 7.0, 8.0]))?,
    );
    let mut c = queue.upload(&place(5, [NAN; 4]))?;
    let (a, b) = (
        Matrix::with_ld(a.view(1..)?, 2, 2, RowMajor, 3)?,
        Matrix::with_ld(b.view(3..)?, 2, 2, RowMajor, 3)?,
    );
    gemm(queue, 1.0, a, b, 0.0, MatrixMut::with_ld(c.view_mut(5..)?, 2, 2, RowMajor, 3)?)?;
    let bits = |values: Vec<f32>| values.into_iter().map(f32::to_bits).collect::<Vec<_>>();
    assert_eq!(bits(c.to_vec()?), bits(place(5, [19.0, 22.0, 43.0, 50.0])));
    Ok(())
}

fn nothing_to_multiply(queue: &Queue) -> Result<()> {
    assert_eq!(
        product(queue, [1, 2, 0], [f32::INFINITY, 2.0], [&[], &[], &[1.0, 2.0]])?,
        [2.0, 4.0]
    );
    assert_eq!(
        product(queue, [1, 2, 1], [0.0, 2.0], [&[NAN], &[NAN; 2], &[1.0, 2.0]])?,
        [2.0, 4.0]
    );
    assert_eq!(product(queue, [1, 2, 1], [0.0, 0.0], [&[NAN], &[NAN; 2], &[NAN; 2]])?, [0.0, 0.0]);
    assert_eq!(product(queue, [0, 2, 1], [1.0, 1.0], [&[], &[1.0; 2], &[]])?, []);
    Ok(())
}

fn f32_means_f32(queue: &Queue) -> Result<()> {
    let (a, identity) = (vec![1024.5; 256 * 256], HostMatrix::<f32>::identity(256, 256));
    assert_eq!(product(queue, [256; 3], [1.0, 0.0], [&a, identity.as_slice(), &a])?, a);
    Ok(())
}

fn long_depth(queue: &Queue) -> Result<()> {
    for k in [100_000, 1_000_000] {
        let ones = vec![1.0; k];
        assert_eq!(product(queue, [1, 1, k], [1.0, 0.0], [&ones, &ones, &[0.0]])?, [k as f32]);
    }
    Ok(())
}

/// The sums of `i8` products are exact far past the reach of an `f32`, and then wrap.
fn long_depth_of_narrow_types(queue: &Queue) -> Result<()> {
    let k = 140_001;
    let (bytes, mut sum) = (queue.filled(k, -127i8)?, queue.zeros::<i32>(1)?);
    let row = Matrix::new(&bytes, 1, k, RowMajor)?;
    gemm(queue, 1, row, row.t(), 0, MatrixMut::new(&mut sum, 1, 1, RowMajor)?)?;
    assert_eq!(sum.get(0)?, (k as i32).wrapping_mul(127 * 127));
    [RowMajor, ColumnMajor].into_iter().try_for_each(|layout| {
        Problem::plain([5, 7, 600], [layout; 3]).check::<f16, f32>(queue, &GemmOptions::default())
    })
}

fn long_row(queue: &Queue) -> Result<()> {
    let ones = vec![1.0; 4_194_305];
    let result =
        product(queue, [1, ones.len(), 1], [1.0, 0.0], [&[1.0], &ones, &vec![0.0; ones.len()]])?;
    assert!(result == ones);
    Ok(())
}

fn huge_leading_dimension(queue: &Queue) -> Result<()> {
    let (a, b, mut c) =
        (queue.upload(&[1.0f32, 2.0, 3.0])?, queue.filled(3, 1.0f32)?, queue.zeros::<f32>(1)?);
    let (a, b) = (Matrix::with_ld(&a, 1, 3, RowMajor, 1 << 30)?, Matrix::new(&b, 3, 1, RowMajor)?);
    gemm(queue, 1.0, a, b, 0.0, MatrixMut::new(&mut c, 1, 1, RowMajor)?)?;
    assert_eq!(c.to_vec()?, [6.0]);
    Ok(())
}

fn odd_sizes(queue: &Queue) -> Result<()> {
    for extent in [[1, 1, 1], [3, 5, 7], [33, 1, 17], [1, 65, 9], [67, 35, 129]] {
        for layouts in 0..8 {
            let mut problem = Problem::plain(
                extent,
                [1, 2, 4].map(|bit| [RowMajor, ColumnMajor][usize::from(layouts & bit != 0)]),
            );
            problem.placements =
                problem.placements.map(|packed| Placement { offset: 1, padding: 2, ..packed });
            problem.check::<f32, f32>(queue, &GemmOptions::default())?;
        }
    }
    Ok(())
}

fn repeatable(queue: &Queue) -> Result<()> {
    let (a, b, c) = (random(8 * 9000, 1), random(8 * 9000, 2), random(64, 3));
    let run = || product(queue, [8, 8, 9000], [0.5, 0.25], [&a, &b, &c]);
    assert_eq!(run()?, run()?);
    Ok(())
}

fn out_of_order(queue: &Queue) -> Result<()> {
    let queue = queue.device().create_queue(Order::OutOfOrder)?;
    let ones = vec![1.0; 512 * 512];
    assert!(product(&queue, [512; 3], [1.0, 0.0], [&ones; 3])?.iter().all(|&sum| sum == 512.0));
    Ok(())
}

/// It is at most one padded copy of each operand, or partial products that fill the device once.
fn workspace_is_bounded(queue: &Queue) -> Result<()> {
    let storage = queue.zeros::<f16>(1 << 22)?;
    let bytes = |[m, n, k]: [usize; 3]| {
        let matrix = |rows, cols| Matrix::new(&storage, rows, cols, RowMajor);
        gemm_workspace_bytes(
            queue.device(),
            matrix(m, k)?,
            matrix(k, n)?,
            matrix(m, n)?,
            &GemmOptions::default(),
        )
    };
    assert_eq!(bytes([2048, 2048, 64])?, 0);
    assert!(bytes([2047; 3])? <= 2 * 2047 * 2048 * size_of::<f16>());
    assert!(bytes([64, 64, 65536])? <= 64 * 64 * (65536 / 128) * size_of::<f32>());
    Ok(())
}

pub fn register(suite: &mut Suite) {
    suite.case("gemm::zero_beta_ignores_c", zero_beta_ignores_c).posing();
    suite.case("gemm::offsets_and_padding", offsets_and_padding).posing();
    suite.case("gemm::nothing_to_multiply", nothing_to_multiply).posing();
    suite.case("gemm::f32_means_f32", f32_means_f32);
    suite.case("gemm::long_depth", long_depth);
    suite.case("gemm::long_depth_of_narrow_types", long_depth_of_narrow_types);
    suite.case("gemm::long_row", long_row).buffer(17 << 20);
    suite.case("gemm::huge_leading_dimension", huge_leading_dimension).posing();
    suite.case("gemm::odd_sizes", odd_sizes);
    suite.case("gemm::repeatable", repeatable).posing();
    suite.case("gemm::out_of_order", out_of_order);
    suite.case("gemm::workspace_is_bounded", workspace_is_bounded);
}
