//! Managed and pinned memory.

use std::{mem, thread};

use compat::{Error, Order, Queue, Result};

use crate::common::{Suite, assert_error};
use crate::kernels::{add, blend, slowly_store};

pub fn register(suite: &mut Suite) {
    suite.case("managed::both_sides_take_turns", both_sides_take_turns);
    suite.case("managed::the_host_waits_for_kernels", the_host_waits_for_kernels);
    suite.case("managed::a_forgotten_guard", a_forgotten_guard);
    suite.case("managed::shared_between_threads", shared_between_threads);
    suite.case("managed::too_aligned", too_aligned);
    suite.case("pinned::round_trips", round_trips);
    suite.case("pinned::the_host_waits_for_copies", the_host_waits_for_copies);
    suite.case("pinned::dropped_in_flight", dropped_in_flight);
}

fn both_sides_take_turns(queue: &Queue) -> Result<()> {
    let mut numbers = queue.managed::<u32>(4)?;
    numbers.write()?.copy_from_slice(&[1, 2, 3, 4]);
    add(queue, 2, 10, &mut numbers.view_mut(1..3)?)?;
    numbers.write()?[0] += 100;
    numbers.set(3, 7)?;
    assert_eq!(*numbers.read()?, [101, 12, 13, 7]);
    numbers.write()?[1] = 0;
    assert_eq!(numbers.to_vec()?, [101, 0, 13, 7]);
    Ok(())
}

fn the_host_waits_for_kernels(queue: &Queue) -> Result<()> {
    let (mut busy, mut idle) = (queue.managed::<u32>(3)?, queue.managed::<u32>(3)?);
    slowly_store(queue, &mut busy, 42)?;
    queue.flush()?;
    idle.write()?.fill(5);
    assert_eq!(*idle.read()?, [5; 3]);
    assert_eq!(*busy.read()?, [42; 3]);

    slowly_store(queue, &mut busy, 0)?;
    blend(queue, 3, 1, 1, &idle, &mut busy)?;
    idle.write()?.fill(6);
    assert_eq!(*busy.read()?, [5; 3]);
    Ok(())
}

#[allow(clippy::forget_non_drop, reason = "the test holds whether or not guards have a `Drop`")]
fn a_forgotten_guard(queue: &Queue) -> Result<()> {
    let mut numbers = queue.managed::<u32>(1)?;
    add(queue, 1, 1, &mut numbers)?;
    let mut guard = numbers.write()?;
    guard[0] += 10;
    mem::forget(guard);
    add(queue, 1, 100, &mut numbers)?;
    assert_eq!(*numbers.read()?, [111]);
    Ok(())
}

fn shared_between_threads(queue: &Queue) -> Result<()> {
    let mut numbers = queue.managed::<u32>(50)?;
    for round in 0..6 {
        match round % 2 {
            0 => numbers.write()?.fill(round),
            _ => drop(slowly_store(queue, &mut numbers, round)?),
        }
        let read_both_ways = || -> Result<()> {
            let own = queue.device().create_queue(Order::InOrder)?;
            let mut copy = own.zeros(50)?;
            blend(&own, 50, 0, 1, &numbers, &mut copy)?;
            assert_eq!((&*numbers.read()?, &*copy.to_vec()?), (&[round; 50][..], &[round; 50][..]));
            Ok(())
        };
        thread::scope(|scope| {
            [(); 3]
                .map(|()| scope.spawn(read_both_ways))
                .into_iter()
                .try_for_each(|t| t.join().unwrap())
        })?;
    }
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, compat::Element)]
#[repr(C, align(64))]
struct CacheLine {
    value: u32,
}

fn too_aligned(queue: &Queue) -> Result<()> {
    assert_error!(queue.managed::<CacheLine>(2), Error::InvalidArgument(_));
    assert_error!(queue.pinned::<CacheLine>(2), Error::InvalidArgument(_));
    let line = CacheLine { value: 9 };
    assert_eq!(queue.download(&queue.filled(2, line)?)?.wait()?, [line; 2]);
    Ok(())
}

fn round_trips(queue: &Queue) -> Result<()> {
    const LEN: usize = 100_003;
    let other = queue.device().create_queue(Order::OutOfOrder)?;
    let (mut staging, mut buffer) = (queue.pinned::<u32>(LEN)?, queue.zeros(LEN)?);
    assert_eq!((staging.len(), staging.device()), (LEN, queue.device()));
    staging.write()?.iter_mut().zip(0..).for_each(|(slot, value)| *slot = value);
    // The host touches nothing between the rounds, which change queue.
    for queue in [queue, &other, &other, queue] {
        queue.write_async(&mut buffer, &staging)?;
        add(queue, LEN, 1, &mut buffer)?;
        queue.read_async(&buffer, &mut staging)?;
        queue.zero(&mut buffer)?;
    }
    assert!(staging.read()?.iter().copied().eq(4..LEN as u32 + 4));
    Ok(())
}

fn the_host_waits_for_copies(queue: &Queue) -> Result<()> {
    let other = queue.device().create_queue(Order::InOrder)?;
    let (mut staging, mut buffer) = (queue.pinned::<u32>(3)?, queue.zeros(3)?);
    staging.write()?.fill(1);
    slowly_store(queue, &mut buffer, 0)?;
    queue.write_async(&mut buffer, &staging)?;
    staging.write()?.fill(2);
    assert_eq!(buffer.to_vec()?, [1; 3]);

    slowly_store(queue, &mut buffer, 3)?;
    queue.read_async(&buffer, &mut staging)?;
    other.read_async(&other.filled(3, 4)?, &mut staging)?;
    other.wait().and(queue.wait())?;
    assert_eq!(*staging.read()?, [4; 3]);
    Ok(())
}

fn dropped_in_flight(queue: &Queue) -> Result<()> {
    let mut buffer = queue.zeros(28)?;
    slowly_store(queue, &mut buffer, 42)?;
    queue.read_async(&buffer, &mut queue.pinned(28)?)?;
    drop(queue.download(&buffer)?);
    mem::forget(queue.download(&buffer)?);
    let fresh = [queue.pinned::<u32>(28)?, queue.pinned::<u32>(28)?];
    queue.wait()?;
    for pinned in fresh {
        assert_eq!(*pinned.read()?, [0; 28]);
    }
    Ok(())
}
