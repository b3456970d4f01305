//! Run-time control flow must mean what the same text means in plain Rust.

#![allow(
    clippy::manual_swap,
    clippy::mut_range_bound,
    clippy::manual_is_multiple_of,
    clippy::needless_range_loop,
    reason = "the awkward forms are what is tested"
)]

use compat::prelude::*;
use compat::{Queue, Result};

use crate::common::Suite;
use crate::twins;

pub fn register(suite: &mut Suite) {
    suite.case("control::as_in_plain_rust", as_in_plain_rust);
    suite.case("control::return_from_loops", return_from_loops).posing();
    suite.case("control::unrolled_loops_and_state", unrolled_loops_and_state);
}

/// Makes twins of functions from `u32` to `u32`, and a kernel that stores the result of each.
macro_rules! programs {
    ($($name:ident |$x:ident| { $($body:tt)* })*) => {
        twins! {
            fn bump(counter: &mut V<u32>, limit: V<u32>) -> V<bool> {
                *counter += 1;
                *counter < limit
            }

            fn order(a: V<u32>, b: V<u32>) -> (V<u32>, V<u32>) {
                if a < b { (a, b) } else { (b, a) }
            }

            $(fn $name($x: V<u32>) -> V<u32> { $($body)* })*
        }

        const PLAIN: &[(&str, fn(u32) -> u32)] = &[$((stringify!($name), plain::$name)),*];

        #[kernel]
        fn run_all(out: &mut Global<[u32; PLAIN.len()]>) {
            out[global_id()] = Val::from([$(traced::$name(global_id() as u32)),*]);
        }
    };
}

programs! {
    if_as_a_value |x| {
        if x < 5 { x * 2 } else if x % 2 == 0 { x + 100 } else { x / 3 }
    }
    if_of_plain_numbers |x| {
        let (a, b) = if x % 3 == 0 { (1u32, 2u32) } else { (30u32, 40u32) };
        let (low, high) = order(x, a + b);
        low * 100 + high
    }
    collatz |x| {
        let (mut n, mut steps) = (x + 1, 0);
        while n != 1 {
            n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
            steps += 1;
        }
        steps
    }
    break_and_continue |x| {
        let mut sum = 0;
        for i in 0..x {
            if i % 3 == 0 {
                continue;
            }
            sum += i;
            if sum > 200 {
                sum -= 7;
                break;
            }
            sum += 1;
        }
        sum
    }
    continue_in_while |x| {
        let (mut i, mut sum) = (0u32, 0u32);
        while i < x {
            i += 1;
            if i % 2 == 0 {
                sum += 1000;
                continue;
            }
            sum += i;
        }
        sum
    }
    both_branches_leave |x| {
        let mut n = x;
        loop {
            if n > 40 {
                n += 1;
                break;
            } else {
                n += 7;
                continue;
            }
        }
        n
    }
    nested_loops |x| {
        let mut total = 0;
        for i in 0..x % 7 {
            let mut row = i;
            for j in i..=x % 5 {
                if j == 3 {
                    break;
                }
                row += j * 10;
                total += 1;
            }
            total += row * 100;
        }
        total
    }
    variables_rotate |x| {
        let (mut a, mut b, mut c) = (1, 2, x);
        for _ in 0..x {
            (a, b, c) = (b, c, a);
        }
        for _ in 0..x % 3 {
            let kept = a;
            a = b;
            b = kept;
        }
        a * 10_000 + b * 100 + c
    }
    copies_keep_their_value |x| {
        let mut now = x;
        let before = now;
        let mut previous = 0;
        for i in 0..3 {
            previous = now;
            now += i + 1;
        }
        before + 100 * previous + 10_000 * now
    }
    steps_and_reversal |x| {
        let mut hash = 0u32;
        for i in (3..x).step_by(4) {
            hash = (hash * 31 + i) % 10_007;
        }
        for i in (x / 2..=x).rev() {
            hash = (hash * 31 + i) % 10_007;
        }
        hash
    }
    ranges_at_the_limit |x| {
        let mut count = 0;
        for _ in u32::MAX - x..=u32::MAX {
            count += 1;
        }
        for _ in (u32::MAX - x..u32::MAX).step_by(5) {
            count += 100;
        }
        for _ in (0..x as u8).step_by(usize::MAX / 2 + 2) {
            count += 7;
        }
        for i in -3..x as i32 - 20 {
            count += (i < 0) as u32 * 10_000;
        }
        for _ in x as u8..=u8::MAX {
            count += 1_000_000;
        }
        count
    }
    range_is_read_once |x| {
        let (mut end, mut turns) = (x % 9, 0);
        for mut i in 0..end {
            end += 1;
            i += 5;
            turns += i;
        }
        turns + 1000 * end
    }
    short_circuits |x| {
        let mut calls = 0u32;
        let either = x % 2 == 0 || bump(&mut calls, x);
        let both = x % 3 == 0 && bump(&mut calls, x) && bump(&mut calls, x);
        calls * 4 + either as u32 * 2 + both as u32
    }
    condition_with_an_effect |x| {
        let (mut calls, mut turns) = (0u32, 0u32);
        while bump(&mut calls, x) {
            turns += 1;
        }
        if bump(&mut calls, x + x) {
            turns += 100;
        }
        calls * 1000 + turns
    }
    shadowing |x| {
        let mut n = x;
        if x % 2 == 0 {
            n += 1;
            let mut n = n * 2;
            if x % 4 == 0 {
                n += 1000;
            }
            std::hint::black_box(n);
        } else {
            let x = n + 5;
            n = x * 3;
        }
        n + x
    }
    through_references |x| {
        let mut pair = (x, x + 1);
        let first = &mut pair.0;
        if x > 10 {
            *first += 50;
        }
        let (a, b) = &mut pair;
        if x % 2 == 1 {
            std::mem::swap(&mut *a, &mut *b);
        }
        pair.0 * 1000 + pair.1
    }
    arrays_at_run_time_indices |x| {
        let mut counts = [0u32; 4];
        for i in 0..x {
            counts[(i * i % 4) as usize] += 1;
        }
        if x % 3 == 0 {
            counts.reverse();
        }
        counts[(x % 4) as usize] * 100 + counts[0]
    }
    vectors_of_values |x| {
        let mut items = vec![x, x * 2, x * 3];
        for _ in 0..x % 5 {
            items.rotate_left(1);
            items.iter_mut().for_each(|item| *item += 1);
        }
        items.push(x);
        items[0] * 1000 + items[2] + items[3]
    }
    closures |x| {
        let step = |n: V<u32>| if n % 2 == 0 { n / 2 } else { n + x };
        let mut n = x;
        for _ in 0..4 {
            n = step(n);
        }
        n
    }
    order_of_evaluation |x| {
        let mut n = x;
        let sum = n + if bump(&mut n, x * 2) { n * 10 } else { n } + n;
        sum + n * { n += 1; n }
    }
    flags |x| {
        let mut seen = false;
        let mut scale = 1.0f32;
        for i in 0..x {
            seen |= i * i == x;
            if !seen {
                scale += 0.5;
            }
        }
        seen as u32 + 2 * scale as u32
    }
}

fn as_in_plain_rust(queue: &Queue) -> Result<()> {
    let mut out = queue.zeros::<[u32; PLAIN.len()]>(64)?;
    run_all(queue, NdRange::new(64, 64), &mut out)?;
    for (x, results) in (0..).zip(out.to_vec()?) {
        for ((name, plain), result) in PLAIN.iter().zip(results) {
            assert_eq!(result, plain(x), "{name}({x})");
        }
    }
    Ok(())
}

#[kernel]
fn first_factors(out: &mut Global<u32>) {
    let n = global_id() as u32;
    for a in 2..n {
        for b in a..n {
            if a * b == n {
                out[n] = a;
                return;
            }
        }
    }
    out[n] += 1000;
}

fn return_from_loops(queue: &Queue) -> Result<()> {
    let mut out = queue.zeros::<u32>(64)?;
    first_factors(queue, NdRange::new(64, 32), &mut out)?;
    let first_factor = |n: u32| (2..n).find(|a| n % a == 0).unwrap_or(1000);
    assert_eq!(out.to_vec()?, Vec::from_iter((0..64).map(first_factor)));
    Ok(())
}

#[derive(State)]
struct Extremes {
    low: Val<i32>,
    high: Val<i32>,
}

#[device]
fn include(extremes: &mut Extremes, value: Val<i32>) {
    if value < extremes.low {
        extremes.low = value;
    }
    if value > extremes.high {
        extremes.high = value;
    }
}

#[kernel]
fn weighted_spans(weights: Const<Vec<i32>>, x: &Global<i32>, out: &mut Global<i32>) {
    let mut extremes = Extremes { low: 0.into(), high: 0.into() };
    for i in 0..=global_id() {
        #[unroll]
        for (at, weight) in weights.iter().enumerate() {
            if at != 1 {
                include(&mut extremes, x[i] * *weight);
            }
        }
    }
    out[global_id()] = extremes.high - extremes.low;
}

fn unrolled_loops_and_state(queue: &Queue) -> Result<()> {
    let (x, mut out) = (queue.upload(&[1, -2, 5])?, queue.zeros::<i32>(3)?);
    weighted_spans(queue, NdRange::new(3, 3), vec![1, 100, 3], &x, &mut out)?;
    assert_eq!(out.to_vec()?, [3, 9, 21]);
    Ok(())
}
