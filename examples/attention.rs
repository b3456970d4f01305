//! Causal flash attention: `softmax(Q K^T / sqrt(d)) V`, in which no query sees a later key.
//!
//! A work-group keeps a tile of queries in registers and walks along the keys, so the scores never reach
//! memory. It tracks each row's greatest score and sum of weights, and rescales what it has so far whenever
//! that score grows (Dao et al., "FlashAttention", 2022).
//!
//! ```console
//! $ cargo run --release --example attention -- [HEADS] [TOKENS]
//! ```

use std::error::Error;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use compat::collective::{Column, MainLoop, MatmulOptions, Schedule, Streamed, Tile};
use compat::prelude::*;
use compat::testing::{assert_frobenius, random};

/// The length of a query, a key and a value.
const HEAD: usize = 128;
/// A score whose weight is zero. Not every device has an infinity.
const MASKED: f32 = -1e30;

#[kernel(fast_math)]
fn attention(
    schedule: &Traced<Schedule>,
    main_loop: &Traced<MainLoop<f16>>,
    q: &GlobalMatrix<f16>,
    k: &Traced<Streamed<'_, f16>>,
    v: &Traced<Streamed<'_, f16>>,
    out: &mut GlobalMatrix<f16>,
) {
    let [height, width] = main_loop.tile_shape();
    let scale = std::f32::consts::LOG2_E / (HEAD as f32).sqrt();
    for work in schedule {
        // The last queries have the most keys, so they start first.
        let top = (q.rows() - 1) / height * height - work.row;
        let queries = Tile::load(main_loop, &q.member(work.member), top, 0);
        let (keys, values) = (k.member(work.member).t(), v.member(work.member));

        let mut greatest = Column::<f32>::filled(main_loop, MASKED);
        let mut weight = Column::<f32>::filled(main_loop, 0.0);
        let mut total = Tile::<f32>::zeros(main_loop);
        for first in (0..top + height).step_by(width) {
            let mut scores = Tile::zeros(main_loop);
            main_loop.add_product(&mut scores, &queries, keys.at(0, first), HEAD);
            if first + width > top {
                scores =
                    scores.map(|score, row, col| select(first + col <= top + row, score, MASKED));
            }

            let in_tile = scores.reduce_rows(|a, b| a.max(b));
            let now = greatest.zip(&in_tile, |old, new| old.max(new * scale));
            let weights =
                scores.zip(&now.broadcast(), |score, now| score.mul_add(scale, -now).exp2());
            let decay = greatest.zip(&now, |old, now| (old - now).exp2());
            let added = weights.reduce_rows(|a, b| a + b);
            weight = weight.zip(&decay, |a, b| a * b).zip(&added, |a, b| a + b);
            total = total.zip(&decay.broadcast(), |a, b| a * b);
            greatest = now;

            main_loop.add_product(
                &mut total,
                &weights.convert::<f16>(),
                values.at(first, 0),
                width,
            );
        }
        let result = total.zip(&weight.broadcast(), |total, weight| total / weight);
        result.convert::<f16>().store(&mut out.member(work.member), top, 0);
    }
}

/// The result for the last of these tokens of one head, by the definition.
fn reference([q, k, v]: [&[f16]; 3]) -> Vec<f64> {
    let query = &q[q.len() - HEAD..];
    let dot =
        |key: &[f16]| query.iter().zip(key).map(|(a, b)| a.to_f64() * b.to_f64()).sum::<f64>();
    let weights: Vec<_> =
        k.chunks(HEAD).map(|key| (dot(key) / (HEAD as f64).sqrt()).exp()).collect();
    let sum: f64 = weights.iter().sum();
    let entry = |col: usize| {
        let terms =
            weights.iter().zip(v.chunks(HEAD)).map(|(weight, value)| weight * value[col].to_f64());
        terms.sum::<f64>() / sum
    };
    (0..HEAD).map(entry).collect()
}

fn size_argument(position: usize, name: &str, usual: usize) -> Result<usize, String> {
    let Some(text) = std::env::args().nth(position) else { return Ok(usual) };
    let size: NonZeroUsize =
        text.parse().map_err(|_| format!("{name} must be a positive integer, not `{text}`"))?;
    Ok(size.get())
}

fn main() -> Result<(), Box<dyn Error>> {
    let (heads, tokens) = (size_argument(1, "HEADS", 2)?, size_argument(2, "TOKENS", 300)?);
    let queue = compat::get_default_queue()?;
    let head_len = tokens.saturating_mul(HEAD);
    let mut out = queue.zeros::<f16>(heads.saturating_mul(head_len))?;

    // Large queries make the weights uneven, as a trained model's are.
    let [q, k, v] = [1, 2, 3].map(|seed| random::<f16>(out.len(), seed));
    let q: Vec<_> = q.into_iter().map(|entry| entry * f16::from_f32(8.0)).collect();
    let buffers = [queue.upload(&q)?, queue.upload(&k)?, queue.upload(&v)?];
    let per_head = |at: usize| {
        Matrix::strided(&buffers[at], tokens, HEAD, Layout::RowMajor, HEAD, heads, head_len)
    };
    let (queries, keys, values) =
        (per_head(0)?, Streamed::new(per_head(1)?), Streamed::new(per_head(2)?));
    let mut result =
        MatrixMut::strided(&mut out, tokens, HEAD, Layout::RowMajor, HEAD, heads, head_len)?;

    let main_loop = MainLoop::new(queue.device(), HEAD, &MatmulOptions::default())?;
    let schedule = Schedule::new(&main_loop, [tokens, HEAD, tokens]).batch(heads);
    let mut time = |calls: u32| -> compat::Result<Duration> {
        let start = Instant::now();
        for _ in 0..calls {
            attention(
                &queue,
                schedule.range(),
                &schedule,
                &main_loop,
                &queries,
                &keys,
                &values,
                &mut result,
            )?;
        }
        queue.wait().map(|()| start.elapsed() / calls)
    };
    time(1)?;
    let calls = Duration::from_millis(100).div_duration_f64(time(1)?).ceil() as u32;
    let seconds = time(calls)?.as_secs_f64();

    let found = out.to_vec()?;
    for sample in 0..=64 {
        let (start, token) = (sample % heads * head_len, sample * (tokens - 1) / 64);
        let seen = start..start + (token + 1) * HEAD;
        let expected = reference([&q, &k, &v].map(|all| &all[seen.clone()]));
        assert_frobenius(&found[seen.end - HEAD..seen.end], &expected, 2e-3);
    }
    let gflop = 2e-9 * (heads * head_len) as f64 * tokens as f64;
    println!(
        "{}: {heads} heads of {tokens} x {HEAD} are right; {:.3} ms, {:.0} GFLOP/s (engine: {:?})",
        queue.device(),
        seconds * 1e3,
        gflop / seconds,
        main_loop.engine()
    );
    Ok(())
}
