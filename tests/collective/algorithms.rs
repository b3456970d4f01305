//! Reductions over a range, arg-min and arg-max, compaction and sorting, against the standard library.

use std::cmp::Ordering;
use std::fmt::Debug;

use compat::algorithms::{self, Direction, Key};
use compat::prelude::*;
use compat::{DeviceKind, Error, Result};
use fastrand::Rng;

use crate::common::{Suite, assert_error};

pub fn register(suite: &mut Suite) {
    suite.case("algorithms::reduce_range", reduce_range).posing();
    suite.case("algorithms::compact", compact).posing();
    suite.case("algorithms::extremes", extremes).posing();
    suite.case("algorithms::sort_lengths", sort_lengths).posing();
    suite.case("algorithms::sort_types", sort_types);
    suite.case("algorithms::refusals", refusals);
    suite
        .case("algorithms::past_two_billion", past_two_billion)
        .gpu()
        .buffer(5 << 30)
        .memory(16 << 30);
}

fn lengths(queue: &Queue) -> Vec<usize> {
    let info = queue.device().info();
    let is_real = queue.device().id() != usize::MAX;
    let most = if is_real && info.kind == DeviceKind::Gpu {
        9_000_011
    } else if is_real {
        150_001
    } else {
        9001
    };
    vec![0, 1, 2, 33, 4096, 4097, most]
}

/// A key, as the tests make and compare them.
pub trait Sample: Key + PartialOrd + Debug + bytemuck::Pod {}

impl<K: Key + PartialOrd + Debug + bytemuck::Pod> Sample for K {}

/// Any bits, with many repeats, and with both zeros, both infinities and NaNs among floats.
pub fn keys<K: Sample>(rng: &mut Rng, len: usize) -> Vec<K> {
    const HIGH_BITS: [u64; 8] = [0, 0x7c00, 0x7f80, 0x7ff0, 0x8000, 0xfc00, 0xff80, 0xfff0];
    let key = |_| {
        let special = HIGH_BITS[rng.usize(..8)] << 48 | rng.u64(..2) << (64 - 8 * size_of::<K>());
        let bits = if rng.bool() { rng.u64(..) } else { special };
        bytemuck::pod_read_unaligned(&bits.to_le_bytes()[8 - size_of::<K>()..])
    };
    (0..len).map(key).collect()
}

fn is_nan<K: Sample>(key: &K) -> bool {
    key.partial_cmp(key).is_none()
}

fn compare<K: Sample>(a: &K, b: &K) -> Ordering {
    a.partial_cmp(b).unwrap_or_else(|| is_nan(a).cmp(&is_nan(b)))
}

/// Sorts all but the first and the last element, with values and without.
pub fn check_sort<K: Sample, V: Value + PartialEq>(
    queue: &Queue,
    direction: Direction,
    keys: &[K],
    value: impl Fn(usize) -> V,
) -> Result<()> {
    let (mut order, inner) = (Vec::from_iter(0..keys.len()), 1..keys.len() - 1);
    order[inner.clone()].sort_by(|&a, &b| match direction {
        Direction::Ascending => compare(&keys[a], &keys[b]),
        Direction::Descending => compare(&keys[b], &keys[a]),
    });
    let what = format!("{} of {}, {direction:?}", inner.len(), std::any::type_name::<K>());
    let (mut alone, mut paired) = (queue.upload(keys)?, queue.upload(keys)?);
    let mut values = queue.upload(&Vec::from_iter((0..keys.len()).map(&value)))?;
    let mut scratch = queue
        .filled(algorithms::sort_workspace_bytes::<K, V>(queue.device(), inner.len()), 0xA5)?;
    algorithms::sort(queue, direction, &mut alone.view_mut(inner.clone())?)?;
    queue.with_workspace(&mut scratch, |queue| {
        algorithms::sort_by_key(
            queue,
            direction,
            &mut paired.view_mut(inner.clone())?,
            &mut values.view_mut(inner)?,
        )
    })?;
    let expected: Vec<_> = order.iter().map(|&at| keys[at]).collect();
    for sorted in [alone.to_vec()?, paired.to_vec()?] {
        assert!(
            bytemuck::cast_slice::<K, u8>(&sorted) == bytemuck::cast_slice::<K, u8>(&expected),
            "the keys: {what}"
        );
    }
    assert!(values.to_vec()?.into_iter().eq(order.into_iter().map(value)), "the values: {what}");
    Ok(())
}

fn sort_lengths(queue: &Queue) -> Result<()> {
    let rng = &mut Rng::with_seed(1);
    for len in lengths(queue) {
        check_sort(queue, Direction::Ascending, &keys::<u32>(rng, len + 2), |at| at as u32)?;
    }
    check_sort(queue, Direction::Descending, &[7u32; 4200], |at| at as u32)
}

fn sort_types(queue: &Queue) -> Result<()> {
    fn both_ways<K: Sample, V: Value + PartialEq>(
        queue: &Queue,
        value: fn(usize) -> V,
    ) -> Result<()> {
        let keys = keys::<K>(&mut Rng::with_seed(2), 5058);
        [Direction::Ascending, Direction::Descending]
            .into_iter()
            .try_for_each(|way| check_sort(queue, way, &keys, value))
    }
    both_ways::<i8, _>(queue, |at| at as u16)?;
    both_ways::<f16, _>(queue, |at| at as u8)?;
    both_ways::<bf16, _>(queue, |at| at % 3 == 0)?;
    both_ways::<f32, _>(queue, |at| [at as u32; 5])?;
    both_ways::<i64, _>(queue, |at| at)?;
    both_ways::<f64, _>(queue, |at| at as f32)
}

pub fn check_extremes<K: Sample>(queue: &Queue, x: &[K]) -> Result<()> {
    let first = |way| match x.iter().position(is_nan) {
        Some(nan) => nan,
        None => (0..x.len())
            .fold(0, |best, at| if compare(&x[at], &x[best]) == way { at } else { best }),
    };
    let (on_device, mut found) = (queue.upload(x)?, queue.zeros::<usize>(2)?);
    let mut scratch =
        queue.zeros(algorithms::range_workspace_bytes::<u8>(queue.device(), x.len()))?;
    algorithms::arg_min(queue, &on_device, &mut found.view_mut(..1)?)?;
    queue.with_workspace(&mut scratch, |queue| {
        algorithms::arg_max(queue, &on_device, &mut found.view_mut(1..)?)
    })?;
    assert_eq!(found.to_vec()?, [Ordering::Less, Ordering::Greater].map(first), "of {}", x.len());
    Ok(())
}

fn extremes(queue: &Queue) -> Result<()> {
    let rng = &mut Rng::with_seed(3);
    for len in lengths(queue).into_iter().skip(1) {
        let mut x = keys::<f32>(rng, len);
        check_extremes(queue, &x)?;
        x.iter_mut().filter(|x| x.is_nan()).for_each(|x| *x = 1.0);
        check_extremes(queue, &x)?;
    }
    check_extremes(queue, &[-0.0f32, 0.0, -0.0])?;
    check_extremes(queue, &[f64::MIN_POSITIVE, 5e-324, 1e-323, f64::MIN_POSITIVE.next_up()])?;
    check_extremes(queue, &[i8::MIN; 70])
}

#[device]
fn scale_and_weigh(
    i: Val<usize>,
    (x, y, factor): &mut (Global<u32>, Global<u32>, Val<u32>),
) -> Val<u32> {
    y[i] = x[i].wrapping_mul(*factor);
    y[i].wrapping_mul(i as u32)
}

pub fn check_reduce_range(queue: &Queue, x: &[u32]) -> Result<()> {
    let (on_device, mut y, mut sum) =
        (queue.upload(x)?, queue.zeros::<u32>(x.len())?, queue.filled(1, 9u32)?);
    let (range, arguments) = (x.len().min(2)..x.len(), (&on_device, &mut y, 3u32));
    algorithms::reduce_range(
        queue,
        range.clone(),
        arguments,
        0,
        scale_and_weigh,
        |a, b| a.wrapping_add(b),
        &mut sum,
    )?;
    let scaled: Vec<_> =
        (0..x.len()).map(|i| if range.contains(&i) { x[i].wrapping_mul(3) } else { 0 }).collect();
    assert_eq!(
        sum.get(0)?,
        range.map(|i| scaled[i].wrapping_mul(i as u32)).fold(0, u32::wrapping_add)
    );
    assert!(y.to_vec()? == scaled);
    Ok(())
}

fn reduce_range(queue: &Queue) -> Result<()> {
    lengths(queue)
        .into_iter()
        .try_for_each(|len| check_reduce_range(queue, &keys(&mut Rng::with_seed(4), len)))?;
    let (far, mut last) = (1 << 40, queue.zeros::<usize>(1)?);
    algorithms::reduce_range(queue, far..far + 5000, (), 0, |i, ()| i, |a, b| a.max(b), &mut last)?;
    assert_eq!(last.get(0)?, far + 4999);
    Ok(())
}

#[device]
fn is_below(x: Val<u32>, limit: &Val<u32>) -> Val<bool> {
    x < *limit
}

#[device]
fn every_third(i: Val<usize>, _: &()) -> (Val<bool>, Val<u8>) {
    (i % 3 == 0, i as u8)
}

pub fn check_compact(queue: &Queue, x: &[u32], limit: u32, room: usize) -> Result<()> {
    let (mut kept, mut count) = (queue.filled(room, 5u32)?, queue.filled(1, 77)?);
    algorithms::compact(queue, &queue.upload(x)?, limit, is_below, &mut kept, &mut count)?;
    let mut expected: Vec<_> = x.iter().copied().filter(|&x| x < limit).collect();
    assert_eq!(count.get(0)?, expected.len());
    expected.resize(room, 5);
    assert!(kept.to_vec()? == expected, "of {} below {limit}", x.len());
    Ok(())
}

fn compact(queue: &Queue) -> Result<()> {
    for len in lengths(queue) {
        let x = keys(&mut Rng::with_seed(5), len);
        for (limit, room) in [(0, len), (1 << 30, len), (u32::MAX, len), (u32::MAX, len / 3)] {
            check_compact(queue, &x, limit, room)?;
        }
    }
    let (mut kept, mut count) = (queue.zeros::<u8>(3)?, queue.zeros(1)?);
    algorithms::compact_range(queue, 4..13, (), every_third, &mut kept, &mut count)?;
    assert_eq!((kept.to_vec()?, count.get(0)?), (vec![6, 9, 12], 3));
    Ok(())
}

fn past_two_billion(queue: &Queue) -> Result<()> {
    let (len, far) = ((1 << 32) + 9, (1 << 32) + 5);
    let (mut x, mut found) = (queue.filled(len, 7u8)?, queue.zeros::<usize>(1)?);
    x.set(far, 9).and(x.set(3 << 30, 1)).and(x.set(5, 8))?;
    algorithms::arg_max(queue, &x, &mut found)?;
    assert_eq!(found.get(0)?, far);
    let mut kept = queue.zeros::<u8>(2)?;
    algorithms::compact_range(queue, 0..3 * len, (), every_third, &mut kept, &mut found)?;
    assert_eq!((kept.to_vec()?, found.get(0)?), (vec![0, 3], len));

    assert_error!(algorithms::sort(queue, Direction::Ascending, &mut x), Error::InvalidSize(_));
    let most = u32::MAX as usize;
    algorithms::sort(queue, Direction::Ascending, &mut x.view_mut(..most)?)?;
    assert_eq!(
        (x.view(..2)?.to_vec()?, x.view(most - 2..=most)?.to_vec()?),
        (vec![1, 7], vec![7, 8, 7])
    );
    Ok(())
}

fn refusals(queue: &Queue) -> Result<()> {
    let (mut x, mut short, mut index) =
        (queue.upload(&[2u32, 1, 0])?, queue.zeros::<u32>(2)?, queue.zeros(1)?);
    let mut far = Device::posing_host(8, false)?.default_queue()?.zeros::<u32>(3)?;
    let up = Direction::Ascending;
    assert_error!(algorithms::sort_by_key(queue, up, &mut x, &mut short), Error::InvalidSize(_));
    assert_error!(algorithms::sort_by_key(queue, up, &mut x, &mut far), Error::WrongDevice { .. });
    assert_error!(algorithms::sort(queue, up, &mut far), Error::WrongDevice { .. });
    assert_error!(algorithms::arg_max(queue, &x.view(..0)?, &mut index), Error::InvalidSize(_));
    assert_error!(algorithms::arg_min(queue, &x, &mut queue.zeros(2)?), Error::InvalidSize(_));
    let (start, mut bytes) = (x.len(), queue.zeros::<u8>(1)?);
    assert_error!(
        algorithms::compact_range(queue, start..1, (), every_third, &mut bytes, &mut index),
        Error::InvalidSize(_)
    );
    assert_eq!(x.to_vec()?, [2, 1, 0]);

    let (arguments, sum) = ((&x, &mut short, 1u32), &mut queue.zeros(1)?);
    let past_the_end =
        algorithms::reduce_range(queue, 0..3, arguments, 0, scale_and_weigh, |a, b| a + b, sum)?;
    assert_error!(past_the_end.wait(), Error::KernelFault { location, .. } if location.file() == file!());
    Ok(())
}
