//! Small kernels that make the order of work visible.

use compat::prelude::*;
use compat::{Event, Result};

#[kernel]
pub fn add(amount: Val<u32>, x: &mut Global<u32>) {
    let i = global_id();
    if i < x.len() {
        x[i] += amount;
    }
}

/// `to = scale * to + factor * from`, wrapping.
#[kernel]
pub fn blend(scale: Val<u32>, factor: Val<u32>, from: &Global<u32>, to: &mut Global<u32>) {
    let i = global_id();
    if i < to.len() {
        to[i] = scale * to[i] + factor * from[i];
    }
}

/// Stores `value` after a computation that `zero` throws away, unknown to the compiler.
#[kernel]
fn dawdle(steps: Val<u32>, zero: Val<u32>, value: Val<u32>, x: &mut Global<u32>) {
    let i = global_id();
    if i < x.len() {
        let mut noise = x[i];
        for step in 0..steps {
            noise = (noise * 1_664_525 + step) ^ (noise >> 7);
        }
        x[i] = value + (noise & zero);
    }
}

/// Stores `value` in every element, far more slowly than the host can enqueue the next call.
pub fn slowly_store(queue: &Queue, x: &mut impl AsViewMut<u32>, value: u32) -> Result<Event> {
    let len = x.as_view().len();
    queue.sequence(|queue| {
        [!value, !value, !value, value].into_iter().try_for_each(|value| {
            dawdle(queue, len, 30_000, 0, value, &mut x.as_view_mut()).map(drop)
        })
    })
}

/// Stores 1 at `index`, wherever that is.
#[kernel]
pub fn poke(index: Val<u32>, x: &mut Global<u32>) {
    if global_id() == 0 {
        x[index] = 1;
    }
}
