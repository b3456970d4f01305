//! The generator.

use super::floats;
use crate::kernel::Index;
use crate::prelude::*;

const ROUNDS: usize = 10;
const MULTIPLIERS: [u32; 2] = [0xD251_1F53, 0xCD9E_8D57];
/// The fractions of the golden ratio and of the root of 3.
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];

/// The 64 bits that choose a family of streams. Every device can take one, as an argument or in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Element)]
#[repr(C)]
pub struct Seed {
    key: [u32; 2],
}

impl Seed {
    /// Any two numbers give independent seeds, neighbours too.
    pub const fn new(number: u64) -> Self {
        Self { key: [number as u32, (number >> 32) as u32] }
    }
}

/// A stream of random numbers inside a kernel. Give each work-item its own.
///
/// ```
/// use compat::prelude::*;
/// use compat::random::{Philox, Seed};
///
/// #[kernel]
/// fn walk(seed: Val<Seed>, ends: &mut Global<f32>) {
///     let (mut stream, mut x) = (Philox::new(seed, global_id()), 0.0f32);
///     for _ in 0..100 {
///         x += stream.normal::<f32>();
///     }
///     ends.store_if(global_id(), x, global_id() < ends.len());
/// }
///
/// let queue = compat::get_default_queue()?;
/// let mut ends = queue.zeros::<f32>(1000)?;
/// walk(&queue, ends.len(), Seed::new(7), &mut ends)?;
/// let variance = ends.to_vec()?.iter().map(|x| x * x).sum::<f32>() / 1000.0;
/// assert!((85.0..115.0).contains(&variance));
/// # Ok::<(), compat::Error>(())
/// ```
#[derive(Clone, Copy, State)]
pub struct Philox {
    seed: Val<Seed>,
    /// The number of the next block, and then that of the stream, each with its low word first.
    counter: [Val<u32>; 4],
    /// The last block's unused words come first.
    words: [Val<u32>; 4],
    unused: Val<u32>,
}

fn low_and_high(number: Val<usize>) -> [Val<u32>; 2] {
    [number.cast(), (number >> 16u32 >> 16u32).cast()]
}

impl Philox {
    /// The start of a seed's stream with this number.
    pub fn new(seed: impl Into<Val<Seed>>, stream: impl Index) -> Self {
        Self::at(seed, stream, 0usize)
    }

    /// The same stream after so many blocks of four words, at no cost. It lets a later launch go on with it.
    pub fn at(seed: impl Into<Val<Seed>>, stream: impl Index, block: impl Index) -> Self {
        let ([a, b], [c, d]) = (low_and_high(block.index()), low_and_high(stream.index()));
        Self {
            seed: seed.into(),
            counter: [a, b, c, d],
            words: [Val::zero(); 4],
            unused: Val::zero(),
        }
    }

    /// The next 32 bits.
    #[device]
    pub fn next_u32(&mut self) -> Val<u32> {
        if self.unused == 0 {
            self.words = encrypt(self.counter, *self.seed.key);
            self.unused = 4;
            self.counter[0] = self.counter[0].wrapping_add(1u32);
            self.counter[1] = self.counter[1].wrapping_add((self.counter[0] == 0) as u32);
        }
        self.unused -= 1;
        self.words.rotate_left(1);
        self.words[3]
    }

    /// A number from 0 up to but not including 1, and a multiple of `T::EPSILON / 2`. It takes one word, or two for `f64`.
    pub fn uniform<T: Float>(&mut self) -> Val<T> {
        floats::uniform(self)
    }

    /// A number from the standard normal distribution. It takes two words, or four for `f64`.
    pub fn normal<T: Float>(&mut self) -> Val<T> {
        floats::normal_pair(self)[0]
    }
}

fn encrypt(mut block: [Val<u32>; 4], mut key: [Val<u32>; 2]) -> [Val<u32>; 4] {
    for _ in 0..ROUNDS {
        let [low_0, high_0] = block[0].widening_mul(MULTIPLIERS[0]);
        let [low_1, high_1] = block[2].widening_mul(MULTIPLIERS[1]);
        block = [high_1 ^ block[1] ^ key[0], low_1, high_0 ^ block[3] ^ key[1], low_0];
        key = [0, 1].map(|at| key[at].wrapping_add(KEY_STEPS[at]));
    }
    block
}
