//! Streams a long signal through a filter in chunks, on an out-of-order queue.
//!
//! Each chunk is uploaded, filtered and downloaded. There are no events in this program: borrows
//! order the three steps of a chunk, and the steps of different chunks overlap.

use compat::Pinned;
use compat::prelude::*;

const CHUNK: usize = 1 << 16;
const CHUNKS: usize = 24;
const IN_FLIGHT: usize = 3;

/// A soft limiter, `x / (1 + |x|)`.
#[kernel]
fn limit(samples: &mut Global<f32>) {
    let i = global_id();
    if i < samples.len() {
        let x = samples[i];
        samples[i] = x / (1.0 + x.abs());
    }
}

/// The memory of one chunk in flight.
struct Stage {
    host: Pinned<f32>,
    device: Buffer<f32>,
}

fn signal(index: usize) -> f32 {
    3.0 * (index as f32 / 100.0).sin()
}

fn main() -> compat::Result<()> {
    let queue = compat::create_queue(Order::OutOfOrder)?;
    let stage = |_| Ok(Stage { host: queue.pinned(CHUNK)?, device: queue.zeros(CHUNK)? });
    let mut stages = (0..IN_FLIGHT).map(stage).collect::<compat::Result<Vec<_>>>()?;

    let mut output = Vec::with_capacity(CHUNKS * CHUNK);
    for chunk in 0..CHUNKS + IN_FLIGHT {
        let Stage { host, device } = &mut stages[chunk % IN_FLIGHT];
        if chunk >= IN_FLIGHT {
            // The guard waits for this stage's last chunk, while the other stages run on.
            output.extend_from_slice(&host.read()?);
        }
        if chunk < CHUNKS {
            for (sample, index) in host.write()?.iter_mut().zip(chunk * CHUNK..) {
                *sample = signal(index);
            }
            queue.write_async(device, host)?;
            limit(&queue, CHUNK, device)?;
            queue.read_async(device, host)?;
        }
    }

    let expected: Vec<f32> = (0..CHUNKS * CHUNK).map(signal).map(|x| x / (1.0 + x.abs())).collect();
    compat::testing::assert_close(&output, &expected, 1e-6);
    println!(
        "filtered {} samples on {}, {IN_FLIGHT} chunks at a time",
        output.len(),
        queue.device()
    );
    Ok(())
}
