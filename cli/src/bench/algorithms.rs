//! `compat bench sort` and `algorithms`. Memory bounds them, so their peer is a copy of their input.

use std::num::NonZeroUsize;

use clap::{Args, ValueEnum};
use compat::algorithms::{self, Direction, Key};
use compat::prelude::*;
use compat::random::{self, Seed};
use compat::{Error, Event};

use super::report::{Record, Work};
use super::{Case, Shape, Timer, Type, length, timing};
use crate::Result;

#[derive(Args, Clone)]
pub struct SortArguments {
    /// The number of keys
    #[arg(short, default_value = "16777216")]
    n: NonZeroUsize,
    /// The keys' type
    #[arg(long, default_value = "u32", ignore_case = true)]
    keys: KeyType,
    /// Integer keys have only so many random bits
    #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u32).range(1..=64))]
    bits: u32,
    /// Sorts the keys alone, and not each with its u32 index
    #[arg(long)]
    no_values: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum KeyType {
    U32,
    U64,
    F32,
}

pub fn sort(queue: &Queue, arguments: &SortArguments) -> Result<Vec<Record>> {
    let mask = u64::MAX >> (64 - arguments.bits);
    match arguments.keys {
        KeyType::U32 => sort_as(queue, arguments, |rng| rng.u32(..) & mask as u32),
        KeyType::U64 => sort_as(queue, arguments, |rng| rng.u64(..) & mask),
        KeyType::F32 => sort_as(queue, arguments, |rng| rng.f32() - 0.5),
    }
}

/// Each call first copies the unsorted input, and the time of that alone is taken off.
fn sort_as<K: Key + PartialOrd>(
    queue: &Queue,
    arguments: &SortArguments,
    draw: impl Fn(&mut fastrand::Rng) -> K,
) -> Result<Vec<Record>> {
    let (n, mut rng) =
        (length::<K>(queue.device(), &[arguments.n.get()])?, fastrand::Rng::with_seed(1));
    let unsorted: Vec<_> = (0..n).map(|_| draw(&mut rng)).collect();
    let indices: Vec<_> = (0..if arguments.no_values { 0 } else { n }).map(|i| i as u32).collect();
    let (first_keys, first_values) = (queue.upload(&unsorted)?, queue.upload(&indices)?);
    let (mut keys, mut values) = (queue.zeros(n)?, queue.zeros(indices.len())?);
    let mut time = |sorts: bool| {
        let call = |queue: &Queue| {
            queue.copy(&first_keys, &mut keys)?;
            let copied = queue.copy(&first_values, &mut values);
            match (sorts, arguments.no_values) {
                (false, _) => copied,
                (true, true) => algorithms::sort(queue, Direction::Ascending, &mut keys),
                (true, false) => {
                    algorithms::sort_by_key(queue, Direction::Ascending, &mut keys, &mut values)
                }
            }
        };
        timing::repeating(queue, call).median()
    };
    let copy = time(false)?;
    let time = time(true)?.saturating_sub(copy);

    let (keys, values) = (keys.to_vec()?, values.to_vec()?);
    let is_right = if arguments.no_values {
        let mut expected = unsorted;
        expected.sort_unstable_by(|a, b| a.partial_cmp(b).expect("no key is NaN"));
        keys == expected
    } else {
        let pairs = || keys.iter().zip(&values);
        pairs().is_sorted_by(|a, b| a < b)
            && pairs().all(|(key, &at)| unsorted.get(at as usize) == Some(key))
    };
    let shape = Shape { m: 1, n, k: 1, batch: 1 };
    let keys = format!("{:?}", arguments.keys).to_lowercase();
    Ok(vec![Record {
        variant: if arguments.no_values { "keys" } else { "pairs" }.into(),
        ty: keys,
        peers: vec![("copy", copy)],
        ..Record::new("sort", Type::F32, shape, time, f64::from(!is_right))
    }])
}

#[device]
fn square(i: Val<usize>, x: &mut Global<f32>) -> Val<f32> {
    x[i] * x[i]
}

#[device]
fn is_below(x: Val<f32>, limit: &Val<f32>) -> Val<bool> {
    x < *limit
}

/// The other algorithms, on the uniform numbers that the first of them makes.
pub fn others(queue: &Queue, case: &Case) -> Result<Vec<Record>> {
    let shape @ Shape { n, .. } = case.vector_shape()?;
    if case.ty != Type::F32 {
        return Err("this benchmark has only f32".into());
    }
    let (mut x, mut y) =
        (queue.zeros::<f32>(length::<f32>(queue.device(), &[n])?)?, queue.zeros::<f32>(n)?);
    let (mut sum, mut number) = (queue.zeros::<f32>(1)?, queue.zeros::<usize>(1)?);
    let time = |call: &mut dyn FnMut(&Queue) -> Result<Event, Error>| {
        timing::repeating(queue, call).median()
    };
    let copy = time(&mut |queue| queue.copy(&x, &mut y))?;
    let record = |op, time, error: f64, tolerance| Record {
        work: Work::Bytes(4 * n),
        tolerance,
        peers: Vec::from_iter((!case.no_peer).then_some(("copy", copy))),
        ..Record::new(op, Type::F32, shape, time, error.abs())
    };
    let mean_square = |x: &[f32]| x.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>() / n as f64;
    // Five standard deviations of either mean.
    let chance = 5.0 * (2.0 / n as f64).sqrt();

    let normal = time(&mut |queue| random::fill_normal(queue, Seed::new(1), &mut x))?;
    let normal = record("fill_normal", normal, mean_square(&x.to_vec()?) - 1.0, chance);
    let uniform = time(&mut |queue| random::fill_uniform(queue, Seed::new(1), &mut x))?;
    let host = x.to_vec()?;
    let uniform = record("fill_uniform", uniform, mean_square(&host) - 1.0 / 3.0, chance);

    let squares = time(&mut |queue| {
        algorithms::reduce_range(queue, 0..n, &x, 0.0, square, |a, b| a + b, &mut sum)
    })?;
    let squares = record(
        "reduce_range",
        squares,
        f64::from(sum.get(0)?) / n as f64 - mean_square(&host),
        1e-4,
    );
    let largest = time(&mut |queue| algorithms::arg_max(queue, &x, &mut number))?;
    let expected = (0..n).fold(0, |best, at| if host[at] > host[best] { at } else { best });
    let largest = record("arg_max", largest, f64::from(number.get(0)? != expected), 0.0);
    let half =
        time(&mut |queue| algorithms::compact(queue, &x, 0.5f32, is_below, &mut y, &mut number))?;
    let is_right =
        y.view(..number.get(0)?)?.to_vec()?.into_iter().eq(host.into_iter().filter(|&x| x < 0.5));
    Ok(vec![normal, uniform, squares, largest, record("compact", half, f64::from(!is_right), 0.0)])
}
