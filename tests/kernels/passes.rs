//! What the passes do to loops and to `fast_math` leaves results and faults as they are.

use compat::prelude::*;
use compat::{Error, Result};

use crate::common::Suite;

pub fn register(suite: &mut Suite) {
    suite.case("passes::checks_leave_loops", checks_leave_loops).posing();
    suite.case("passes::neighbouring_loads", neighbouring_loads).posing();
    suite.case("passes::gathers", gathers).posing();
    suite.case("passes::only_fast_math_fuses", only_fast_math_fuses).only_if(
        |device| {
            device.info().kind == compat::DeviceKind::Gpu
                || device.info().backend == compat::Backend::Host
        },
        "may round a fused multiply twice",
    );
}

#[kernel]
fn strided_sums(ends: Val<[i32; 2]>, line: Val<[i32; 2]>, x: &Global<u32>, out: &mut Global<u32>) {
    let ([start, end], [first, step]) = (*ends, *line);
    let (mut narrow, mut wide) = (0u32, 0u32);
    for k in start..end {
        narrow = narrow.wrapping_mul(3).wrapping_add(x[first.wrapping_add(step.wrapping_mul(k))]);
    }
    for k in 0..(end - start).max(0) as usize {
        let at = (first as usize)
            .wrapping_add((step as usize).wrapping_mul(k.wrapping_add(start as usize)));
        wide = wide.wrapping_mul(3).wrapping_add(x[at]);
    }
    (out[0], out[1]) = (narrow, wide);
}

/// The last two lines are in bounds at both ends, in 32 bits, and nowhere between.
fn checks_leave_loops(queue: &Queue) -> Result<()> {
    let x = Vec::from_iter(1..=40u32);
    let (on_device, mut out) = (queue.upload(&x)?, queue.zeros(2)?);
    let lines =
        [[0, 1], [1, 1], [39, -1], [-1, 1], [5, 0], [0, 3], [20, -2], [3, 1 << 29], [3, i32::MIN]];
    for ([start, end], [first, step]) in [[0, 40], [0, 9], [-3, 11], [7, 2], [1, 14]]
        .into_iter()
        .flat_map(|ends| lines.map(|line| (ends, line)))
    {
        strided_sums(
            queue,
            NdRange::groups(1, 1),
            [start, end],
            [first, step],
            &on_device,
            &mut out,
        )?;
        let has_faulted = matches!(queue.wait(), Err(Error::KernelFault { .. }));
        let wide = || (start..end).map(|k| i64::from(first) + i64::from(step) * i64::from(k));
        let add =
            |sum: u32, at: i64| sum.wrapping_mul(3).wrapping_add(*x.get(at as usize).unwrap_or(&0));
        let sums = vec![wide().map(|at| i64::from(at as i32)).fold(0, add), wide().fold(0, add)];
        let expected = (wide().any(|at| !(0..40).contains(&at)), sums);
        assert_eq!(
            (has_faulted, out.to_vec()?),
            expected,
            "{first} + {step} k for k in {start}..{end}"
        );
    }
    Ok(())
}

#[kernel]
fn sum_picked(places: &Global<u32>, x: &Global<[u32; 2]>, out: &mut Global<u32>) {
    let mut total = 0;
    for k in global_id()..places.len() {
        let [a, b] = *x[places[k]];
        total += a + 2 * b;
    }
    out[global_id()] = total;
}

/// A load out of bounds gives zero, and leaves the others of its round as they are.
fn gathers(queue: &Queue) -> Result<()> {
    let x = Vec::from_iter((0..12).map(|at| [at, at * at]));
    let (on_device, mut out) = (queue.upload(&x)?, queue.zeros(8)?);
    for stray in [None, Some(9), Some(20)] {
        let places =
            Vec::from_iter((0..23).map(|k| if Some(k) == stray { 10 } else { k * 7 % 10 }));
        let (range, picked) = (NdRange::groups(1, 8), queue.upload(&places)?);
        let outcome = sum_picked(queue, range, &picked, &on_device.view(..10)?, &mut out)?.wait();
        assert_eq!(matches!(outcome, Err(Error::KernelFault { .. })), stray.is_some());
        let term = |&at: &u32| x[..10].get(at as usize).map_or(0, |[a, b]| a + 2 * b);
        let totals = (0..8).map(|item| places[item..].iter().map(term).sum::<u32>());
        assert_eq!(out.to_vec()?, Vec::from_iter(totals), "with {stray:?}");
    }
    Ok(())
}

#[kernel]
fn weigh(count: Val<i32>, quads: &Global<u32>, singles: &Global<u32>, out: &mut Global<u32>) {
    let mut total = global_id() as u32;
    for j in global_id() as i32..count {
        let j = j as usize;
        total += quads[4 * j + 2] * singles[j]
            + quads[4 * j] * 7
            + (quads[4 * j + 3] ^ quads[4 * j + 1]);
    }
    out[global_id()] = total;
}

fn neighbouring_loads(queue: &Queue) -> Result<()> {
    let x = Vec::from_iter((0..100).map(|at| at * at % 23));
    let (on_device, mut out) = (queue.upload(&x)?, queue.zeros(6)?);
    for (a, b, count) in [(0, 0, 25), (4, 8, 19), (1, 0, 20), (0, 2, 20), (3, 3, 3)] {
        weigh(
            queue,
            NdRange::groups(1, 6),
            count,
            &on_device.view(a..)?,
            &on_device.view(b..)?,
            &mut out,
        )?;
        let term =
            |(quad, single): (&[u32], &u32)| quad[2] * single + quad[0] * 7 + (quad[3] ^ quad[1]);
        let terms = || x[a..].chunks(4).zip(&x[b..]).take(count as usize).map(term);
        let totals = (0..6).map(|item| item as u32 + terms().skip(item).sum::<u32>());
        assert_eq!(out.to_vec()?, Vec::from_iter(totals), "from {a} and {b}");
    }
    Ok(())
}

#[device]
fn residues(x: &mut Global<f32>) {
    let (a, b) = (x[0], x[1]);
    (x[0], x[1]) = (a * a - b, b - a * a);
}

#[kernel]
fn exact_residues(x: &mut Global<f32>) {
    residues(x);
}

#[kernel(fast_math)]
fn fused_residues(x: &mut Global<f32>) {
    residues(x);
}

fn only_fast_math_fuses(queue: &Queue) -> Result<()> {
    let a = 1.0 + 2f32.powi(-12);
    let [mut exact, mut fused] = [queue.upload(&[a, a * a])?, queue.upload(&[a, a * a])?];
    exact_residues(queue, NdRange::groups(1, 1), &mut exact)?;
    fused_residues(queue, NdRange::groups(1, 1), &mut fused)?;
    assert_eq!(
        (exact.to_vec()?, fused.to_vec()?),
        (vec![0.0; 2], vec![2f32.powi(-24), -2f32.powi(-24)])
    );
    Ok(())
}
