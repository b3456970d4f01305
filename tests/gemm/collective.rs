//! Users' own kernels on the matmul collective.

use compat::Layout::{ColumnMajor, RowMajor};
use compat::collective::{Engine, Entry, MatmulOptions, MatmulPlan};
use compat::prelude::*;
use compat::testing::{HostMatrix, Sample, reference_gemm, small_integers};
use compat::{Aspect, Error, Result};

use crate::common::{Suite, assert_error};

#[kernel]
fn layer(plan: &mut Traced<MatmulPlan<'_, f16, f32>>, bias: &Global<f32>) {
    plan.for_each_tile(|entry: Entry<f32, f32>| {
        let sum = entry.sum + bias[entry.col];
        if sum > 0.0 { sum } else { entry.row as f32 }
    });
}

#[kernel]
fn look_up(plan: &mut Traced<MatmulPlan<'_, f16, f32>>, table: &Global<f32>) {
    plan.for_each_tile(|entry: Entry<f32, f32>| table[entry.sum as usize]);
}

#[kernel]
fn twice(plan: &mut Traced<MatmulPlan<'_, f16, f32>>) {
    plan.for_each_tile(|entry: Entry<f32, f32>| entry.sum);
    plan.for_each_tile(|entry: Entry<f32, f32>| entry.sum);
}

/// Plans a product of small integers, lets `launch` finish it, and gives it with the plain product.
fn finish(
    queue: &Queue,
    [m, n, k]: [usize; 3],
    layout: Layout,
    options: &MatmulOptions,
    launch: impl FnOnce(&mut MatmulPlan<'_, f16, f32>) -> Result<compat::Event>,
) -> Result<(HostMatrix<f32>, HostMatrix<f32>)> {
    let (a, b) =
        (HostMatrix::<f16>::small_integers(m, k, 1), HostMatrix::<f16>::small_integers(k, n, 2));
    let (left, right, mut d) =
        (queue.upload(a.as_slice())?, queue.upload(b.as_slice())?, queue.zeros(m * n)?);
    let (left, right) =
        (Matrix::new(&left, m, k, ColumnMajor)?, Matrix::new(&right, k, n, ColumnMajor)?);
    launch(&mut MatmulPlan::new(
        queue,
        left,
        right,
        MatrixMut::new(&mut d, m, n, layout)?,
        options,
    )?)?;
    let product = reference_gemm(1.0, &a, &b, 0.0, &HostMatrix::constant(m, n, 0.0))?;
    Ok((HostMatrix::read(Matrix::new(&d, m, n, layout)?)?, product.map(f32::narrow)))
}

fn fused_epilogue(queue: &Queue) -> Result<()> {
    let mut tilings = MatmulOptions::default().tilings::<f16>(queue.device());
    tilings.dedup_by_key(|tiling| tiling.engine);
    let bias = small_integers::<f32>(41, 3);
    let on_device = queue.upload(&bias)?;
    for tiling in tilings {
        for (layout, splits) in [(RowMajor, 1), (ColumnMajor, 1), (RowMajor, 2)] {
            // SAFETY: the tiling is one of the library's own.
            let options = unsafe { MatmulOptions::default().tiling(tiling, Some(splits)) };
            let (actual, product) = finish(queue, [72, 41, 136], layout, &options, |plan| {
                layer(queue, plan.range(), plan, &on_device)
            })?;
            let expected = HostMatrix::from_fn(72, 41, |row, col| {
                Some(product[(row, col)] + bias[col]).filter(|&sum| sum > 0.0).unwrap_or(row as f32)
            });
            assert_eq!(actual.as_slice(), expected.as_slice(), "{options:?}");
        }
    }
    Ok(())
}

/// In each member one operand is all zeros and the other all ones, so any sum but zero mixes two members.
fn sums_past_the_edge_are_harmless(queue: &Queue) -> Result<()> {
    let (batch, [long, short, depth]) = (600, [264, 8, 64]);
    let table = queue.filled(1, 5.0f32)?;
    let operand = |len: usize, parity: usize| {
        let value = |at: usize| f16::from(u8::from((at / len).count_ones() as usize % 2 == parity));
        queue.upload(&(0..len * batch).map(value).collect::<Vec<_>>())
    };
    for [m, n] in [[long, short], [short, long]] {
        let (a, b) = (operand(m * depth, 0)?, operand(depth * n, 1)?);
        let a = Matrix::strided(&a, m, depth, RowMajor, depth, batch, m * depth)?;
        let b = Matrix::strided(&b, depth, n, RowMajor, n, batch, depth * n)?;
        let mut result = queue.zeros(m * n * batch)?;
        let d = MatrixMut::strided(&mut result, m, n, RowMajor, n, batch, m * n)?;
        let options = MatmulOptions::default().engine(Engine::WarpGroups);
        let mut plan = MatmulPlan::new(queue, a, b, d, &options)?;
        look_up(queue, plan.range(), &mut plan, &table)?;
        drop(plan);
        assert!(result.to_vec()?.iter().all(|&entry| entry == 5.0));
    }
    Ok(())
}

fn mistakes_are_errors(queue: &Queue) -> Result<()> {
    let (options, bias) = (MatmulOptions::default(), queue.zeros::<f32>(8)?);
    let short_bias =
        finish(queue, [16; 3], RowMajor, &options, |plan| layer(queue, plan.range(), plan, &bias));
    assert_error!(short_bias, Error::KernelFault { .. });
    let wrong_size = finish(queue, [8; 3], RowMajor, &options, |plan| {
        layer(queue, NdRange::groups(1, 7), plan, &bias)
    });
    assert_error!(wrong_size, Error::InvalidKernel { .. });
    let repeated =
        finish(queue, [8; 3], RowMajor, &options, |plan| twice(queue, plan.range(), plan));
    assert_error!(repeated, Error::InvalidKernel { .. });
    Ok(())
}

pub fn register(suite: &mut Suite) {
    suite.case("matmul::fused_epilogue", fused_epilogue).posing();
    suite
        .case("matmul::sums_past_the_edge_are_harmless", sums_past_the_edge_are_harmless)
        .needs(Aspect::WarpGroupMatrix);
    suite.case("matmul::mistakes_are_errors", mistakes_are_errors);
}
