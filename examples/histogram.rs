//! Counts bytes, with shared memory, barriers and atomics.
//!
//! Run it with `cargo run --example histogram [FILE]`. With no file, it counts its own source.

use compat::prelude::*;

const BINS: usize = 256;

/// Each work-group counts its share in fast shared memory, and adds that to the result once.
#[kernel]
fn histogram(bytes: &Global<u8>, counts: &mut Global<u32>) {
    // A shared array starts as zeros.
    let mut own = Shared::<u32>::new(BINS);
    for i in (global_id()..bytes.len()).step_by(global_size()) {
        own.atomic_add(bytes[i] as usize, 1);
    }
    barrier();
    for bin in (local_id()..BINS).step_by(local_size()) {
        counts.atomic_add(bin, own[bin]);
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let bytes = match std::env::args_os().nth(1) {
        Some(path) => std::fs::read(path)?,
        None => include_bytes!("histogram.rs").into(),
    };
    let queue = compat::get_default_queue()?;
    let mut counts = queue.zeros::<u32>(BINS)?;
    let bytes_per_work_item = 64;
    let range = bytes.len().div_ceil(bytes_per_work_item);
    histogram(&queue, range, &queue.upload(&bytes)?, &mut counts)?;
    let counts = counts.to_vec()?;

    let mut expected = [0; BINS];
    bytes.iter().for_each(|&byte| expected[usize::from(byte)] += 1);
    assert_eq!(counts, expected);

    let mut ranking: Vec<(u32, u8)> = counts.into_iter().zip(0..=u8::MAX).collect();
    ranking.sort();
    println!("the commonest of {} bytes, counted on {}:", bytes.len(), queue.device());
    for (count, byte) in ranking.iter().rev().take(5) {
        println!("{count:>10}  '{}'", byte.escape_ascii());
    }
    Ok(())
}
