//! A neural network's layer, `relu(X * W + bias)`, as one kernel on the matmul collective.
//!
//! The bias and the ReLU are applied while each sum is still in a register, on whichever engine is
//! fastest on the device.

use compat::collective::{Entry, MatmulOptions, MatmulPlan};
use compat::prelude::*;
use compat::testing::{HostMatrix, assert_frobenius, random, reference_gemm};

#[kernel]
fn layer(plan: &mut Traced<MatmulPlan<'_, f32, f32>>, bias: &Global<f32>) {
    plan.for_each_tile(|entry: Entry<f32, f32>| (entry.sum + bias[entry.col]).max(0.0));
}

fn main() -> compat::Result<()> {
    let (samples, inputs, outputs) = (256, 300, 128);
    let x = HostMatrix::<f32>::random(samples, inputs, 1);
    let w = HostMatrix::<f32>::random(inputs, outputs, 2);
    let bias = random::<f32>(outputs, 3);

    let queue = compat::get_default_queue()?;
    let (x_buffer, w_buffer) = (queue.upload(x.as_slice())?, queue.upload(w.as_slice())?);
    let mut y = queue.zeros::<f32>(samples * outputs)?;
    let mut plan = MatmulPlan::new(
        &queue,
        Matrix::new(&x_buffer, samples, inputs, Layout::ColumnMajor)?,
        Matrix::new(&w_buffer, inputs, outputs, Layout::ColumnMajor)?,
        MatrixMut::new(&mut y, samples, outputs, Layout::ColumnMajor)?,
        &MatmulOptions::default(),
    )?;
    layer(&queue, plan.range(), &mut plan, &queue.upload(&bias)?)?;
    let engine = plan.engine();

    let biases = HostMatrix::from_fn(samples, outputs, |_, col| bias[col]);
    let expected = reference_gemm(1.0, &x, &w, 1.0, &biases)?.map(|sum| sum.re.max(0.0));
    assert_frobenius(&y.to_vec()?, expected.as_slice(), 1e-5);
    println!("{}: the fused layer is right (engine: {engine:?})", queue.device());
    Ok(())
}
