//! Reductions and scans within a work-group.

use compat::prelude::*;
use compat::{Result, collective};

use crate::common::Suite;
use crate::{Affine, IDENTITY, compose, prefixes, random_maps};

pub fn register(suite: &mut Suite) {
    for size in [1, 7, 32, 75, 192, 640] {
        suite
            .case(format!("work_group::in_order_{size}"), move |queue: &Queue| {
                in_order(queue, size)
            })
            .only_if(move |device| device.info().max_work_group_size >= size, "too many work-items")
            .posing();
    }
    suite.case("work_group::result_steers_barriers", result_steers_barriers).posing();
}

#[kernel]
fn all_three(x: &Global<Affine>, results: &mut Global<[Affine; 3]>) {
    let map = x[global_id()];
    let exclusive = collective::exclusive_scan(map, IDENTITY, compose);
    let inclusive = collective::inclusive_scan(map, compose);
    let all = Val::<[Affine; 3]>::from([exclusive, inclusive, collective::reduce(map, compose)]);
    results[global_id()] = all;
}

fn in_order(queue: &Queue, size: usize) -> Result<()> {
    let maps = random_maps(3 * size);
    let mut results = queue.zeros::<[Affine; 3]>(maps.len())?;
    all_three(queue, NdRange::groups(3, size), &queue.upload(&maps)?, &mut results)?;
    for (maps, results) in maps.chunks(size).zip(results.to_vec()?.chunks(size)) {
        let prefixes = prefixes(maps);
        let expected = prefixes.windows(2).map(|pair| [pair[0], pair[1], prefixes[size]]);
        assert_eq!(results, expected.collect::<Vec<_>>());
    }
    Ok(())
}

/// Halves every number until the largest is 0, and sums the prefix sums on the way.
#[kernel]
fn halve(x: &mut Global<u32>) {
    let mut value = x[local_id()];
    let mut sum = 0u32;
    while collective::reduce(value, |a, b| a.max(b)) > 0 {
        sum += collective::inclusive_scan(value, |a, b| a + b);
        value /= 2;
    }
    x[local_id()] = sum;
}

fn result_steers_barriers(queue: &Queue) -> Result<()> {
    let mut x = queue.upload(&(0..128).collect::<Vec<u32>>())?;
    halve(queue, NdRange::groups(1, 128), &mut x)?;
    let halves = |value: u32| (0..7).map(|step| value >> step).sum::<u32>();
    let expected: Vec<u32> = (0..128).map(|last| (0..=last).map(halves).sum()).collect();
    assert_eq!(x.to_vec()?, expected);
    Ok(())
}
