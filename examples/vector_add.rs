//! The first kernel: add two vectors.
//!
//! Run it with `cargo run --example vector_add`. Set `COMPAT_BACKEND` to choose the device.

use compat::prelude::*;

/// Runs once for each work-item. `&` arguments are read and `&mut` ones written.
#[kernel]
fn add<T: Number>(a: &Global<T>, b: &Global<T>, sum: &mut Global<T>) {
    let i = global_id();
    // The range is rounded up to whole work-groups, so the last few work-items have no element.
    if i < sum.len() {
        sum[i] = a[i] + b[i];
    }
}

fn main() -> compat::Result<()> {
    let queue = compat::get_default_queue()?;
    let numbers: Vec<f32> = (0..100_000).map(|i| i as f32).collect();
    let a = queue.upload(&numbers)?;
    let b = queue.filled(a.len(), 0.5)?;
    let mut sum = queue.zeros(a.len())?;

    // The launch returns at once, and reading the result waits for it.
    add(&queue, sum.len(), &a, &b, &mut sum)?;
    let sum = sum.to_vec()?;

    assert!(sum.iter().zip(&numbers).all(|(sum, a)| *sum == a + 0.5));
    println!("added {} numbers on {}", sum.len(), queue.device());
    Ok(())
}
