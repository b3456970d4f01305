//! Atomic updates of global and shared memory, under contention.

use std::fmt::Debug;

use compat::kernel::{Array, Atomic};
use compat::prelude::*;
use compat::testing::Sample;
use compat::{Aspect, Queue, Result, bf16, f16};

use crate::common::Suite;

pub fn register(suite: &mut Suite) {
    suite.case("atomics::u32", |queue| integers(queue, |n| n as u32)).posing();
    suite.case("atomics::i32", |queue| integers(queue, |n| n as i32));
    suite.case("atomics::u64", |queue| integers(queue, |n| n as u64)).needs(Aspect::Atomic64);
    suite.case("atomics::i64", |queue| integers(queue, |n| n)).needs(Aspect::Atomic64);
    suite.case("atomics::f16", float_sums::<f16>).posing();
    suite.case("atomics::bf16", float_sums::<bf16>);
    suite.case("atomics::f32", float_sums::<f32>).posing();
    suite.case("atomics::f64", float_sums::<f64>).needs(Aspect::Fp64).needs(Aspect::Atomic64);
}

const ITEMS: usize = 512;

/// Gives the old values of the swap and of the compare-exchange.
#[device]
fn update_all<T: Atomic + Integer, S>(cells: &mut Array<T, S>, value: Val<T>) -> Val<[T; 2]> {
    cells.atomic_add(0, value);
    cells.atomic_min(1, value);
    cells.atomic_max(2, value);
    cells.atomic_or(3, value & T::lit(21845.0));
    cells.atomic_xor(4, value);
    cells.atomic_and(5, value | T::lit(21845.0));
    Val::from([cells.atomic_swap(6, value), cells.atomic_compare_exchange(7, T::lit(0.0), value)])
}

#[kernel]
fn contend<T: Atomic + Integer>(
    x: &Global<T>,
    global: &mut Global<T>,
    local: &mut Global<T>,
    olds: &mut Global<[[T; 2]; 2]>,
) {
    let (mut shared, me) = (Shared::<T>::new(8), local_id());
    if me == 5 {
        shared[me] = !T::lit(0.0);
    }
    barrier();
    let value = x[global_id()];
    olds[global_id()] = Val::from([update_all(global, value), update_all(&mut shared, value)]);
    barrier();
    if me < 8 {
        local[8 * group_id() + me] = shared[me];
    }
}

fn integers<T: Atomic + Integer + Ord + Debug>(queue: &Queue, narrow: fn(i64) -> T) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let wide: Vec<i64> = (0..ITEMS).map(|_| random.i64(..) | 1).collect();
    let x = queue.upload(&Vec::from_iter(wide.iter().copied().map(narrow)))?;
    let mut global = queue.upload(&[0, 0, 0, 0, 0, -1, 0, 0].map(narrow))?;
    let (mut local, mut olds) = (queue.zeros::<T>(32)?, queue.zeros::<[[T; 2]; 2]>(ITEMS)?);
    contend(queue, NdRange::new(ITEMS, 128), &x, &mut global, &mut local, &mut olds)?;
    let olds = olds.to_vec()?;

    let check = |wide: &[i64], cells: &[T], olds: Vec<[T; 2]>| {
        let fold = |start, op: fn(i64, i64) -> i64| narrow(wide.iter().copied().fold(start, op));
        let mut given: Vec<T> = wide.iter().copied().chain([0]).map(narrow).collect();
        given.sort();
        let expected = [
            fold(0, i64::wrapping_add),
            given[0],
            given[wide.len()],
            fold(0, |all, n| all | n & 0x5555),
            fold(0, |all, n| all ^ n),
            fold(-1, |all, n| all & (n | 0x5555)),
        ];
        assert_eq!(cells[..6], expected);
        let mut swapped: Vec<T> = olds.iter().map(|old| old[0]).chain([cells[6]]).collect();
        swapped.sort();
        assert_eq!(swapped, given, "swaps lose no value");
        let winners: Vec<usize> = (0..wide.len()).filter(|&at| olds[at][1] != cells[7]).collect();
        let [winner] = winners[..] else { panic!("these all won the exchange: {winners:?}") };
        assert_eq!([olds[winner][1], cells[7]], [0, wide[winner]].map(narrow));
    };
    check(&wide, &global.to_vec()?, olds.iter().map(|old| old[0]).collect());
    for ((wide, cells), olds) in
        wide.chunks(128).zip(local.to_vec()?.chunks(8)).zip(olds.chunks(128))
    {
        check(wide, cells, olds.iter().map(|old| old[1]).collect());
    }
    Ok(())
}

/// An odd number, so that the last 16-bit one has half a word to itself.
const BINS: usize = 5;

#[kernel]
fn add_up<T: Atomic + Float>(totals: &mut Global<T>, olds: &mut Global<T>) {
    let (mut bins, bin) = (Shared::<T>::new(BINS), local_id() % BINS);
    bins.atomic_add(bin, T::lit(0.5) * (bin + 1).cast::<T>());
    barrier();
    if local_id() < BINS {
        olds[BINS * group_id() + bin] = totals.atomic_add(bin, bins[bin]);
    }
}

/// Every partial sum has at most 8 digits, and so is exact in any order.
fn float_sums<T: Atomic + Float + Sample>(queue: &Queue) -> Result<()> {
    let (groups, each) = (48, 16);
    let (mut totals, mut olds) = (queue.zeros::<T>(BINS)?, queue.zeros::<T>(BINS * groups)?);
    add_up(queue, NdRange::new(groups * each * BINS, each * BINS), &mut totals, &mut olds)?;
    let olds = olds.to_vec()?;
    for (bin, total) in totals.to_vec()?.into_iter().enumerate() {
        let seen = olds[bin..].iter().step_by(BINS).chain([&total]);
        let mut seen: Vec<f64> = seen.map(|sum| sum.widen().re).collect();
        seen.sort_by(f64::total_cmp);
        let sums = (0..=groups).map(|count| 0.5 * (count * each * (bin + 1)) as f64);
        assert_eq!(seen, Vec::from_iter(sums));
    }
    Ok(())
}
