//! Buffers of random numbers. Each is the start of its seed's stream 0, whatever its length.

use super::{Philox, Seed, floats};
use crate::linalg::{Function, Inlined};
use crate::prelude::*;
use crate::{Event, Result};

/// Fills a buffer with the words of [`Philox::next_u32`], from the seed's stream 0.
pub fn fill_bits(queue: &Queue, seed: Seed, to: &mut impl AsViewMut<u32>) -> Result<Event> {
    fill(queue, seed, to.as_view_mut(), |stream| [stream.next_u32(), stream.next_u32()])
}

/// Fills a buffer with the numbers of [`Philox::uniform`], from the seed's stream 0.
///
/// ```
/// use compat::random::{self, Seed};
///
/// let queue = compat::get_default_queue()?;
/// let mut x = queue.zeros::<f32>(1000)?;
/// random::fill_uniform(&queue, Seed::new(1), &mut x)?;
/// assert!(x.to_vec()?.iter().all(|x| (0.0..1.0).contains(x)));
/// # Ok::<(), compat::Error>(())
/// ```
pub fn fill_uniform<T: Float>(
    queue: &Queue,
    seed: Seed,
    to: &mut impl AsViewMut<T>,
) -> Result<Event> {
    fill(queue, seed, to.as_view_mut(), |stream| [stream.uniform(), stream.uniform()])
}

/// Fills a buffer with standard normal numbers from the seed's stream 0. Every other one is that of [`Philox::normal`].
pub fn fill_normal<T: Float>(
    queue: &Queue,
    seed: Seed,
    to: &mut impl AsViewMut<T>,
) -> Result<Event> {
    fill(queue, seed, to.as_view_mut(), floats::normal_pair)
}

/// The elements that one block of four words gives.
fn per_block<T>() -> usize {
    16 / size_of::<T>().max(4)
}

fn fill<T: Value>(
    queue: &Queue,
    seed: Seed,
    mut to: ViewMut<'_, T>,
    pair: impl Fn(&mut Philox) -> [Val<T>; 2] + Inlined,
) -> Result<Event> {
    fill_randomly(queue, to.len().div_ceil(per_block::<T>()), Function::new(pair), seed, &mut to)
}

#[kernel]
fn fill_randomly<T: Value, P: Fn(&mut Philox) -> [Val<T>; 2] + Inlined>(
    pair: Const<Function<P>>,
    seed: Val<Seed>,
    to: &mut Global<T>,
) {
    let (mut stream, count) = (Philox::at(seed, 0usize, global_id()), per_block::<T>());
    let values: Vec<_> = (0..count / 2).flat_map(|_| pair.get()(&mut stream)).collect();
    let first = global_id() * count;
    if (first + count <= to.len()) & to.is_aligned(0usize, count) {
        // SAFETY: the buffer starts at a multiple of `count`, and so does the block.
        unsafe { to.store_aligned(first, &values, true) };
    } else {
        #[unroll]
        for (at, value) in values.iter().enumerate() {
            to.store_if(first + at, *value, first + at < to.len());
        }
    }
}
