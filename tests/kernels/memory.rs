//! Global, shared and private arrays: every width of element, vectors, and barriers.

use std::fmt::Debug;

use compat::kernel::{commit_copies, target, wait_for_copies};
use compat::prelude::*;
use compat::testing::{Sample, random};
use compat::{Complex, Queue, Result, bf16, f16};

use crate::common::Suite;

pub fn register(suite: &mut Suite) {
    macro_rules! each_type {
        ($($name:literal $ty:ty),*) => {$(
            suite.case(concat!("memory::every_space::", $name), every_space::<$ty>).needs_type::<$ty>().posing();
        )*};
    }
    each_type!("i8" i8, "u16" u16, "f16" f16, "bf16" bf16, "f32" f32, "i64" i64, "f64" f64);
    each_type!("c32" Complex<f32>, "c64" Complex<f64>);
    suite.case("memory::prefetched_halves", prefetched_halves);
    suite.case("memory::booleans", booleans).posing();
    suite.case("memory::arrays_start_zeroed", arrays_start_zeroed).posing();
    suite.case("memory::global_barrier", ordered_by_a_global_barrier).posing();
    suite.case("memory::uniform_loads_steer_barriers", uniform_loads_steer_barriers).posing();
    suite.case("memory::all_shared_memory", all_shared_memory);
    suite.case("memory::asynchronous_copies", asynchronous_copies).posing();
}

const ITEMS: usize = 32;

/// Moves 8 elements a work-item through every space, by vectors and one by one, and reverses them.
#[kernel]
fn tour<T: Value>(from: &Global<T>, to: &mut Global<T>) {
    let me = local_id();
    let (mut shared, mut private) = (Shared::<T>::new(8 * ITEMS), Private::<T>::new(8));
    shared.store_vector(8 * me, from.load_vector::<8>(8 * me));
    barrier();
    for k in 0..8usize {
        private[k] = shared[8 * ITEMS - 1 - (k * ITEMS + me)];
    }
    barrier();
    for k in 0..8usize {
        shared[k * ITEMS + me] = private[k];
    }
    barrier();
    to.store_vector(8 * me, shared.load_vector::<4>(8 * me));
    to.store_vector(8 * me + 4, shared.load_vector::<2>(8 * me + 4));
    to[8 * me + 6] = shared[8 * me + 6];
    to.store_if(8 * me + 7, shared[8 * me + 7], me != 3);
}

fn every_space<T: Value + Sample + PartialEq + Debug>(queue: &Queue) -> Result<()> {
    let len = 8 * ITEMS;
    let (values, background) = (random::<T>(len + 9, 1), random::<T>(len + 9, 2));
    let from = queue.upload(&values)?;
    for (start, target) in [(0, 0), (8, 4), (1, 2), (2, 3), (3, 1)] {
        let mut to = queue.upload(&background)?;
        tour(queue, NdRange::groups(1, ITEMS), &from.view(start..)?, &mut to.view_mut(target..)?)?;
        let mut expected = background.clone();
        for at in (0..len).filter(|&at| at != 8 * 3 + 7) {
            expected[target + at] = values[start + len - 1 - at];
        }
        assert_eq!(to.to_vec()?, expected, "from {start} to {target}");
    }
    Ok(())
}

fn booleans(queue: &Queue) -> Result<()> {
    let values: Vec<bool> = (0..=8 * ITEMS).map(|at| at % 3 == 0 || at % 7 == 0).collect();
    let (from, mut to) = (queue.upload(&values)?, queue.zeros::<bool>(8 * ITEMS)?);
    tour(queue, NdRange::groups(1, ITEMS), &from.view(1..)?, &mut to)?;
    let mut expected: Vec<bool> = values[1..].iter().rev().copied().collect();
    expected[8 * 3 + 7] = false;
    assert_eq!(to.to_vec()?, expected);
    Ok(())
}

/// Each iteration stores what the one before it loaded.
#[kernel]
fn prefetch(from: &Global<u16>, to: &mut Global<u16>) {
    let mut ahead = from.load_vector::<4>(0);
    let (mut sum, mut last) = (0u16, 0u16);
    for at in (4..from.len()).step_by(4) {
        to.store_vector(at - 4, ahead);
        (sum, last) = (sum + last, ahead[3]);
        ahead = from.load_vector::<4>(at);
    }
    to.store_vector(to.len() - 4, [ahead[1], ahead[2], last, sum]);
}

fn prefetched_halves(queue: &Queue) -> Result<()> {
    let (from, mut to) = (queue.upload(&Vec::from_iter(100..112u16))?, queue.zeros::<u16>(12)?);
    prefetch(queue, NdRange::new(1, 1), &from, &mut to)?;
    assert_eq!(to.to_vec()?, Vec::from_iter((100..108).chain([109, 110, 107, 103])));
    Ok(())
}

/// Adds up what fresh arrays hold, and leaves them dirty for whatever runs next.
#[kernel]
fn leftovers(turns: Val<u32>, found: &mut Global<u32>) {
    let (me, next) = (local_id(), (local_id() + 1) % local_size());
    let mut outer = Shared::<u8>::new(local_size());
    let mut sum = outer[next] as u32;
    barrier();
    outer[me] = 9;
    for turn in 0..turns {
        let (mut shared, mut private) = (Shared::<u32>::new(local_size()), Private::<u32>::new(5));
        sum += shared[next] + private[me % 5];
        barrier();
        shared[me] = turn + 1;
        private[me % 5] = turn + 1;
    }
    found[global_id()] = sum;
}

fn arrays_start_zeroed(queue: &Queue) -> Result<()> {
    let mut found = queue.filled(64 * 50, 1u32)?;
    for _ in 0..2 {
        leftovers(queue, NdRange::groups(50, 64), 3, &mut found)?;
        assert!(found.to_vec()?.iter().all(|&sum| sum == 0));
    }
    Ok(())
}

#[kernel]
fn rotate(turns: Val<u32>, x: &mut Global<u32>) {
    let start = group_id() * local_size();
    for _ in 0..turns {
        let next = x[start + (local_id() + 37) % local_size()];
        global_barrier();
        x[global_id()] = next;
        global_barrier();
    }
}

fn ordered_by_a_global_barrier(queue: &Queue) -> Result<()> {
    let mut expected: Vec<u32> = (0..384).collect();
    let mut x = queue.upload(&expected)?;
    rotate(queue, NdRange::new(384, 128), 5, &mut x)?;
    expected.chunks_mut(128).for_each(|group| group.rotate_left(5 * 37 % 128));
    assert_eq!(x.to_vec()?, expected);
    Ok(())
}

#[kernel]
fn rounds_until_all_done(rounds: &mut Global<u32>) {
    let mut busy = Shared::<u32>::new(1);
    let (mut left, mut count) = (global_id() as u32, 0u32);
    loop {
        if local_id() == 0 {
            busy[0] = 0;
        }
        barrier();
        left /= 2;
        busy.atomic_or(0usize, left);
        count += 1;
        if busy.load_uniform(0) == 0 {
            break;
        }
    }
    rounds[global_id()] = count;
}

fn uniform_loads_steer_barriers(queue: &Queue) -> Result<()> {
    let mut rounds = queue.zeros::<u32>(192)?;
    rounds_until_all_done(queue, NdRange::new(192, 64), &mut rounds)?;
    assert_eq!(rounds.to_vec()?, [[6; 64], [7; 64], [8; 64]].concat());
    Ok(())
}

#[kernel]
fn fill_shared(out: &mut Global<u32>) {
    let len = target().local_memory_bytes.min(256 << 10) / 4;
    let mut all = Shared::<u32>::new(len);
    for at in (local_id()..len).step_by(local_size()) {
        all[at] = at as u32;
    }
    barrier();
    out[local_id()] = all[len - 1 - local_id()];
}

fn all_shared_memory(queue: &Queue) -> Result<()> {
    let len = queue.device().info().local_memory_bytes.min(256 << 10) as u32 / 4;
    let mut out = queue.zeros::<u32>(64)?;
    fill_shared(queue, NdRange::groups(1, 64), &mut out)?;
    assert_eq!(out.to_vec()?, Vec::from_iter((len - 64..len).rev()));
    Ok(())
}

#[kernel]
fn stage(from: &Global<f32>, to: &mut Global<f32>) {
    let mut staged = Shared::<f32>::new(4 * local_size());
    let start = 4 * local_id();
    // SAFETY: both places are at multiples of 16 bytes, and are left alone until the wait.
    unsafe { staged.copy_async(start, from, start, from.len().saturating_sub(start)) };
    commit_copies();
    wait_for_copies(0);
    barrier();
    to.store_vector(start, staged.load_vector::<4>(4 * (local_size() - 1) - start));
}

fn asynchronous_copies(queue: &Queue) -> Result<()> {
    let from = queue.upload(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0])?;
    let mut to = queue.filled(12, -1.0f32)?;
    stage(queue, NdRange::groups(1, 3), &from.view(..6)?, &mut to)?;
    assert_eq!(to.to_vec()?, [[0.0; 4], [5.0, 6.0, 0.0, 0.0], [1.0, 2.0, 3.0, 4.0]].concat());
    Ok(())
}
