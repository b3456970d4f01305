//! Random numbers, against Philox's published vectors and a plain implementation on the host.

use std::f64::consts::TAU;

use compat::Result;
use compat::prelude::*;
use compat::random::{self, Philox, Seed};
use compat::testing::Sample;

use crate::common::Suite;

pub fn register(suite: &mut Suite) {
    suite.case("philox::published_vectors", published_vectors);
    suite.case("philox::streams_in_a_loop", streams_in_a_loop);
    suite.case("philox::fills::f16", |queue| check_fills::<f16>(queue, 1001));
    suite.case("philox::fills::bf16", |queue| check_fills::<bf16>(queue, 1001));
    suite.case("philox::fills::f32", |queue| check_fills::<f32>(queue, 100_001)).posing();
    suite
        .case("philox::fills::f64", |queue| check_fills::<f64>(queue, 100_001))
        .needs_type::<f64>();
}

/// The counter, the key and the result of Philox4x32-10, from Random123's `kat_vectors` (D. E. Shaw Research).
const VECTORS: [([u32; 4], [u32; 2], [u32; 4]); 3] = [
    ([0; 4], [0; 2], [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]),
    ([u32::MAX; 4], [u32::MAX; 2], [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]),
    (
        [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344],
        [0xa4093822, 0x299f31d0],
        [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
    ),
];

fn joined(words: &[u32]) -> u64 {
    u64::from(words[1]) << 32 | u64::from(words[0])
}

fn reference(seed: u64, stream: u64, first_block: u64) -> impl Iterator<Item = u32> {
    (0..).flat_map(move |block| {
        let block = first_block.wrapping_add(block);
        let mut x = [block, block >> 32, stream, stream >> 32].map(|word| word as u32);
        for round in 0..10u32 {
            let key = [(seed, 0x9e3779b9), (seed >> 32, 0xbb67ae85)]
                .map(|(word, step)| (word as u32).wrapping_add(round.wrapping_mul(step)));
            let [p, q] = [0xd2511f53 * u64::from(x[0]), 0xcd9e8d57 * u64::from(x[2])];
            x = [
                (q >> 32) as u32 ^ x[1] ^ key[0],
                q as u32,
                (p >> 32) as u32 ^ x[3] ^ key[1],
                p as u32,
            ];
        }
        x
    })
}

/// Each work-item fills a row from its own stream.
#[kernel]
fn draw(
    seed: Val<Seed>,
    first: Val<usize>,
    block: Val<usize>,
    each: Val<usize>,
    out: &mut Global<u32>,
) {
    let mut stream = Philox::at(seed, first + global_id(), block);
    for at in 0..each {
        out[global_id() * each + at] = stream.next_u32();
    }
}

pub fn published_vectors(queue: &Queue) -> Result<()> {
    for (counter, key, expected) in VECTORS {
        let ([seed, block, stream], mut out) =
            ([&key, &counter[..2], &counter[2..]].map(joined), queue.zeros(4)?);
        draw(
            queue,
            NdRange::groups(1, 1),
            Seed::new(seed),
            stream as usize,
            block as usize,
            4,
            &mut out,
        )?;
        assert_eq!(out.to_vec()?, expected);
        assert!(reference(seed, stream, block).take(4).eq(expected));
    }
    Ok(())
}

/// The block's number carries into its high word on the way.
fn streams_in_a_loop(queue: &Queue) -> Result<()> {
    let (block, mut out) = (u32::MAX as usize - 1, queue.zeros(8 * 19)?);
    draw(queue, NdRange::groups(1, 8), Seed::new(5), 100, block, 19, &mut out)?;
    assert!(
        (100..108).flat_map(|stream| reference(5, stream, block as u64).take(19)).eq(out.to_vec()?)
    );
    let mut words = queue.zeros::<u32>(1003)?;
    random::fill_bits(queue, Seed::new(u64::MAX), &mut words.view_mut(1..)?)?;
    assert!([0].into_iter().chain(reference(u64::MAX, 0, 0).take(1002)).eq(words.to_vec()?));
    Ok(())
}

/// The uniform numbers are exact, and the normal ones are Box and Muller's to within rounding.
pub fn check_fills<T: Float + Sample>(queue: &Queue, len: usize) -> Result<()> {
    let fraction = |words: &mut dyn Iterator<Item = u32>, bits: u32| {
        let all = words
            .take(bits.div_ceil(32) as usize)
            .zip([32, 0])
            .map(|(word, shift)| u64::from(word) << shift);
        (all.sum::<u64>() >> (64 - bits)) as f64 / 2f64.powi(bits as i32)
    };
    let (mut x, epsilon) = (queue.zeros::<T>(len)?, <T as Float>::EPSILON);
    let widened = |x: &Buffer<T>| {
        x.to_vec().map(|all| Vec::from_iter(all.into_iter().map(|it| it.widen().re)))
    };

    random::fill_uniform(queue, Seed::new(11), &mut x)?;
    let words = &mut reference(11, 0, 0);
    assert!(widened(&x)?.into_iter().all(|found| found == fraction(words, T::MANTISSA_DIGITS)));

    random::fill_normal(queue, Seed::new(12), &mut x)?;
    let (words, found) = (&mut reference(12, 0, 0), widened(&x)?);
    for pair in found.chunks(2) {
        let (positive, turns) = match size_of::<T>() {
            8 => (fraction(words, 53) + 2f64.powi(-54), fraction(words, 53)),
            _ => (f64::from(fraction(words, 32) as f32 + 2f32.powi(-33)), fraction(words, 24)),
        };
        let (radius, (sin, cos)) = ((-2.0 * positive.ln()).sqrt(), (TAU * turns).sin_cos());
        for (found, expected) in pair.iter().zip([radius * cos, radius * sin]) {
            assert!(
                (found - expected).abs() <= 8.0 * epsilon * radius.max(1.0),
                "{found} for {expected}"
            );
        }
    }
    let [mean, variance] =
        [1, 2].map(|power| found.iter().map(|x| x.powi(power)).sum::<f64>() / len as f64);
    assert!(
        mean.abs().max((variance - 1.0).abs()) < 5.0 * (2.0 / len as f64).sqrt(),
        "{mean}, {variance}"
    );
    Ok(())
}
