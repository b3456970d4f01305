//! A panic ends its work-item, and becomes a fault with its message. `tests/runtime` has what is printed.

use compat::prelude::*;
use compat::{Error, Result};

use crate::common::Suite;

pub fn register(suite: &mut Suite) {
    suite.case("debugging::messages", messages).posing();
    suite.case("debugging::a_panic_ends_its_work_item", a_panic_ends_its_work_item).posing();
    suite.case("debugging::a_panic_before_a_barrier", a_panic_before_a_barrier).posing();
    suite.case("debugging::compile_time_panics", compile_time_panics);
}

/// The line and the reason of the queue's fault, less the work-item that some devices add.
fn fault(queue: &Queue) -> (u32, String) {
    match queue.wait() {
        Err(Error::KernelFault { location, reason, .. }) if location.file() == file!() => {
            (location.line(), reason.split(", in work-item").next().unwrap().into())
        }
        other => panic!("expected a fault in this file, got {other:?}"),
    }
}

/// The line of the panic for `kind` 0. Each later kind has the next.
const FIRST_LINE: u32 = line!() + 7;

#[kernel]
fn complain(kind: Val<u32>, x: &Global<f32>) {
    let i = global_id();
    if i == 37 {
        match kind {
            0 => assert!(i < x.len()),
            1 => assert!(x[1] < 0.0, "x[{}] is {:+.2}, in item {i:#06x}", 1, x[1]),
            2 => assert_eq!(i as i8 - 40, 3),
            3 => assert_ne!(x[0], 0.5, "{:*>6}|{:?}", kind, [x[0], x[1]]),
            4 => unreachable!(),
            5 => panic!("{:?}", Val::from([kind; 19])),
            6 => assert!(x[i] > 0.0),
            _ => assert!(kind > 6, "never"),
        }
    }
}

fn messages(queue: &Queue) -> Result<()> {
    let x = queue.upload(&[0.5, 2.345])?;
    let expected = [
        "assertion failed: i < x.len()",
        "x[1] is +2.35, in item 0x0025",
        "assertion `left == right` failed\n  left: -3\n right: 3",
        "assertion `left != right` failed: *****3|[0.5, 2.345]\n  left: 0.5\n right: 0.5",
        "internal error: entered unreachable code",
        "..",
        "an index is out of bounds",
    ];
    for (kind, expected) in (0..).zip(expected) {
        complain(queue, 64, kind, &x)?;
        let (line, reason) = fault(queue);
        assert_eq!((line, reason.split(": the index").next()), (FIRST_LINE + kind, Some(expected)));
    }
    complain(queue, 64, 7, &x)?.wait()
}

#[device]
fn halved(n: Val<u32>) -> Val<u32> {
    if n % 2 == 0 { n / 2 } else { panic!("{n} is odd") }
}

#[kernel]
fn halve(x: &mut Global<u32>) {
    let i = global_id();
    x[i] += 100;
    x[i] = halved(x[i]);
}

fn a_panic_ends_its_work_item(queue: &Queue) -> Result<()> {
    let mut x = queue.upload(&[2, 4, 7, 8])?;
    halve(queue, NdRange::groups(1, 4), &mut x)?;
    assert_eq!(fault(queue).1, "107 is odd");
    assert_eq!(x.to_vec()?, [51, 52, 107, 54]);
    Ok(())
}

#[kernel]
fn count_down(steps: &Global<u32>, out: &mut Global<u32>) {
    let (i, mut seen) = (local_id(), Shared::<u32>::new(64));
    for _ in 0..2 {
        let (step, mut left) = (steps[i], 12u32);
        assert!(step > 0, "item {i} would never end");
        while left > 0 {
            left -= step;
        }
        seen[i] = step;
        barrier();
        out[i] += seen[63 - i] + steps[i + 64 * (step == 0) as usize];
        barrier();
    }
}

fn a_panic_before_a_barrier(queue: &Queue) -> Result<()> {
    let steps = Vec::from_iter((0..64).map(|at| if at == 5 { 0 } else { 1 + at % 4 }));
    let mut out = queue.zeros(64)?;
    count_down(queue, NdRange::groups(1, 64), &queue.upload(&steps)?, &mut out)?;
    assert_eq!(fault(queue).1, "item 5 would never end");
    let expected = (0..64).map(|at| if at == 5 { 0 } else { 2 * (steps[63 - at] + steps[at]) });
    assert_eq!(out.to_vec()?, Vec::from_iter(expected));
    Ok(())
}

#[device]
fn lane_of(width: usize, values: [Val<u32>; 2]) -> Val<u32> {
    assert!(width <= 2, "there is no lane {width}");
    values[width - 1]
}

#[kernel]
fn by_width(width: Const<usize>, out: &mut Global<u32>) {
    if *width > 8 {
        panic!()
    }
    out[0] = if out[1] == 0 { 1 } else { lane_of(*width, [out[1], 7.into()]) };
}

fn compile_time_panics(queue: &Queue) -> Result<()> {
    let one = NdRange::groups(1, 1);
    let (mut idle, mut busy) = (queue.zeros(2)?, queue.filled(2, 3)?);
    by_width(queue, one, 2, &mut busy)?;
    by_width(queue, one, 3, &mut idle)?;
    assert_eq!((busy.get(0)?, idle.get(0)?), (7, 1));
    for (width, expected) in [(3, "there is no lane 3"), (9, "explicit panic")] {
        by_width(queue, one, width, &mut busy)?;
        assert_eq!(fault(queue).1, expected);
    }
    Ok(())
}
