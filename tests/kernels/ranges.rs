//! Ranges and nd-ranges in one to three dimensions, and those too large for a native grid.

use compat::prelude::*;
use compat::{Aspect, Queue, Result};

use crate::common::Suite;

pub fn register(suite: &mut Suite) {
    suite.case("ranges::three_dimensions", three_dimensions).posing();
    suite.case("ranges::plain_sizes_round_up", plain_sizes_round_up);
    suite.case("ranges::a_flat_index_in_rows", a_flat_index_in_rows);
    suite.case("ranges::past_the_grid_limit", past_the_grid_limit).buffer(64 << 20);
    suite.case("ranges::folded_in_two_dimensions", folded_in_two_dimensions);
    suite.case("ranges::wide_indices", wide_indices).needs(Aspect::Int64);
    suite.case("ranges::past_32_bits", past_32_bits).needs(Aspect::Int64).gpu();
}

#[kernel]
fn add_coordinates(width: Val<usize>, counts_first: Val<bool>, out: &mut Global<u32>) {
    let i = global_id();
    if i >= out.len() {
        return;
    }
    let mut total = 0;
    if counts_first {
        out[i] += 1;
    } else if i % 3 == 0 {
        total = 2;
    }
    if i > 5 {
        total += 1000 * (i / width) + i % width + (i >> 7) + (i & 255);
    }
    out[i] += total as u32;
}

fn a_flat_index_in_rows(queue: &Queue) -> Result<()> {
    const LEN: usize = 40_000;
    for (width, counts_first) in [(7, false), (100, false), (100, true), (3000, false)] {
        let mut out = queue.zeros(LEN)?;
        add_coordinates(queue, LEN, width, counts_first, &mut out)?;
        let expected = (0..LEN).map(|i| {
            let first = if counts_first { 1 } else { 2 * usize::from(i % 3 == 0) };
            let place = 1000 * (i / width) + i % width + (i >> 7) + (i & 255);
            (first + usize::from(i > 5) * place) as u32
        });
        assert!(out.to_vec()?.into_iter().eq(expected), "rows of {width}");
    }
    Ok(())
}

#[kernel]
fn coordinates(out: &mut Global<[[u32; 3]; 4]>) {
    let ([x, y, z], [width, height]) = (global_ids(), [6usize, 6]);
    let narrow = |ids: [Val<usize>; 3]| Val::from(ids.map(|id| id as u32));
    let sizes = [local_id(), global_size(), local_size().into()];
    let ids = [local_ids(), group_ids(), group_counts(), sizes];
    out[x + width * (y + height * z)] = Val::from(ids.map(narrow));
}

fn three_dimensions(queue: &Queue) -> Result<()> {
    for range in [NdRange::new([5, 6, 7], [2, 3, 4]), NdRange::groups([3, 2, 2], [2, 3, 4])] {
        let mut out = queue.zeros::<[[u32; 3]; 4]>(6 * 6 * 8)?;
        coordinates(queue, range, &mut out)?;
        for (at, found) in (0..).zip(out.to_vec()?) {
            let [x, y, z] = [at % 6, at / 6 % 6, at / 36];
            let number = x % 2 + 2 * (y % 3 + 3 * (z % 4));
            let expected =
                [[x % 2, y % 3, z % 4], [x / 2, y / 3, z / 4], [3, 2, 2], [number, 6, 24]];
            assert_eq!(found, expected, "at {x}, {y}, {z}");
        }
    }
    Ok(())
}

#[kernel]
fn visit(size: Val<[usize; 3]>, visits: &mut Global<u32>) {
    let [x, y, z] = global_ids();
    if x < size[0] && y < size[1] && z < size[2] {
        visits[x + size[0] * (y + size[1] * z)] += 1;
    }
}

fn visits_each_once(queue: &Queue, range: NdRange, size: [usize; 3]) -> Result<()> {
    let mut visits = queue.zeros::<u32>(size.iter().product())?;
    visit(queue, range, size, &mut visits)?;
    assert_eq!(visits.to_vec()?.iter().position(|&count| count != 1), None, "{range:?}");
    Ok(())
}

fn plain_sizes_round_up(queue: &Queue) -> Result<()> {
    visits_each_once(queue, [70, 9].into(), [70, 9, 1])?;
    visits_each_once(queue, [17, 5, 6].into(), [17, 5, 6])?;
    let mut visits = queue.zeros::<u32>(1)?;
    visit(queue, [4, 0, 4], [1; 3], &mut visits)?.wait()?;
    assert_eq!(visits.to_vec()?, [0], "an empty range does nothing");
    Ok(())
}

fn past_the_grid_limit(queue: &Queue) -> Result<()> {
    visits_each_once(queue, NdRange::new(16_776_961, 256), [16_776_961, 1, 1])
}

fn folded_in_two_dimensions(queue: &Queue) -> Result<()> {
    visits_each_once(queue, NdRange::groups([3, 70_001], [2, 1]), [6, 70_001, 1])
}

#[kernel]
fn scale_index(index: Val<usize>, out: &mut Global<u64>) {
    out[0] = (index * 3 + 1) as u64;
}

fn wide_indices(queue: &Queue) -> Result<()> {
    let mut out = queue.zeros::<u64>(1)?;
    for index in [7, usize::MAX / 4] {
        scale_index(queue, NdRange::new(1, 1), index, &mut out)?;
        assert_eq!(out.get(0)?, index as u64 * 3 + 1);
    }
    Ok(())
}

#[kernel]
fn last_id(out: &mut Global<u64>) {
    if global_id() == global_size() - 1 {
        out[0] = global_id() as u64;
    }
}

fn past_32_bits(queue: &Queue) -> Result<()> {
    let mut out = queue.zeros::<u64>(1)?;
    last_id(queue, NdRange::groups((1 << 24) + 1, 256), &mut out)?;
    assert_eq!(out.get(0)?, (1 << 32) + 255);
    Ok(())
}
