//! A layer `X * W` whose weights are stored in four bits each, and expanded to `f16` as they load.
//!
//! A word holds eight weights of one output, and each 32 weights share a scale. The expanded matrix never
//! exists in memory: a closure makes its elements on their way to the matrix units.

use compat::collective::{MainLoop, MatmulOptions, Schedule, Source, Streamed, Tile};
use compat::prelude::*;
use compat::testing::{HostMatrix, assert_frobenius, random, reference_gemm};

const PER_WORD: usize = 8;
const PER_SCALE: usize = 32;

/// The weights of one output after another.
#[derive(Argument)]
struct Weights {
    words: Buffer<u32>,
    scales: Buffer<f16>,
    inputs: usize,
    outputs: usize,
}

#[kernel]
fn layer(
    schedule: &Traced<Schedule>,
    main_loop: &Traced<MainLoop<f16>>,
    x: &Traced<Streamed<'_, f16>>,
    weights: &Traced<Weights>,
    y: &mut GlobalMatrix<f32>,
) {
    let w = Source::from_fn(weights.inputs, weights.outputs, |input, output| {
        let number = output * weights.inputs + input;
        let bits = weights.words[number / PER_WORD] >> (number % PER_WORD * 4) & 15;
        ((bits as f32 - 8.0) * weights.scales[number / PER_SCALE].cast::<f32>()).cast::<f16>()
    });
    for work in schedule {
        let mut sums = Tile::zeros(main_loop);
        main_loop.add_product(&mut sums, x.at(work.row, 0), w.at(0, work.col), work.depth);
        sums.store(y, work.row, work.col);
    }
}

fn main() -> compat::Result<()> {
    let (samples, inputs, outputs) = (200, 416, 300);
    let x = HostMatrix::<f16>::random(samples, inputs, 1);
    let words = random::<u32>(inputs * outputs / PER_WORD, 2);
    let scales = random::<f16>(inputs * outputs / PER_SCALE, 3);

    let queue = compat::get_default_queue()?;
    let weights =
        Weights { words: queue.upload(&words)?, scales: queue.upload(&scales)?, inputs, outputs };
    let (x_buffer, mut y) = (queue.upload(x.as_slice())?, queue.zeros::<f32>(samples * outputs)?);
    let main_loop = MainLoop::new(queue.device(), 64, &MatmulOptions::default())?;
    let schedule = Schedule::new(&main_loop, [samples, outputs, inputs]);
    layer(
        &queue,
        schedule.range(),
        &schedule,
        &main_loop,
        &Streamed::new(Matrix::new(&x_buffer, samples, inputs, Layout::ColumnMajor)?),
        &weights,
        &mut MatrixMut::new(&mut y, samples, outputs, Layout::ColumnMajor)?,
    )?;

    let w = HostMatrix::from_fn(inputs, outputs, |input, output| {
        let number = output * inputs + input;
        let bits = words[number / PER_WORD] >> (number % PER_WORD * 4) & 15;
        f16::from_f32((bits as f32 - 8.0) * scales[number / PER_SCALE].to_f32())
    });
    let expected =
        reference_gemm(1.0, &x, &w, 0.0, &HostMatrix::constant(samples, outputs, 0.0f32))?;
    assert_frobenius(&y.to_vec()?, expected.as_slice(), 1e-5);
    println!("{}: the 4-bit layer is right (engine: {:?})", queue.device(), main_loop.engine());
    Ok(())
}
