//! The life of queues, and their events.

use std::ops::Range;
use std::pin::pin;
use std::task::{Context, Waker};
use std::thread;
use std::time::{Duration, Instant};

use compat::{Aspect, Device, Error, Order, Queue, Result};

use crate::common::{Suite, assert_error};
use crate::kernels::{add, slowly_store};

pub fn register(suite: &mut Suite) {
    suite.case("queues::default_and_saved", default_and_saved).exclusive();
    suite.case("queues::reset", reset).exclusive();
    suite.case("queues::destroy", destroy).exclusive();
    suite.case("queues::dropped_with_work", dropped_with_work).exclusive();
    suite.case("queues::another_devices_queue", another_devices_queue);
    suite.case("queues::polling", polling);
    suite.case("queues::awaiting", awaiting);
    suite.case("queues::wait_for_an_event", wait_for_an_event);
    suite.case("queues::profiling", profiling).needs(Aspect::QueueProfiling);
    suite.case("queues::untimed_events", untimed_events);
    suite.case("queues::many_increments", many_increments).exclusive();
    suite.case("queues::many_small_writes", many_small_writes).exclusive();
}

fn default_and_saved(queue: &Queue) -> Result<()> {
    let device = queue.device();
    device.reset(Order::InOrder)?;
    let first = device.default_queue()?;
    assert_eq!(
        thread::scope(|scope| scope.spawn(|| device.default_queue()).join().unwrap())?,
        first
    );
    assert_eq!(device.saved_queue()?, first);

    let (second, third) =
        (device.create_queue(Order::OutOfOrder)?, device.create_queue(Order::InOrder)?);
    assert!(!second.is_in_order() && third.is_in_order() && second != third);
    let event = slowly_store(&first, &mut first.zeros(1)?, 1)?;
    device.set_default_queue(&second)?;
    assert!(event.is_complete()?);
    assert_eq!((device.default_queue()?, device.saved_queue()?), (second.clone(), second.clone()));

    device.set_saved_queue(&third)?;
    device.set_default_queue(&first)?;
    assert_eq!((device.default_queue()?, device.saved_queue()?), (first.clone(), third));
    device.set_saved_queue(&first)?;
    device.set_default_queue(&second)?;
    assert_eq!(device.saved_queue()?, second);
    device.reset(Order::InOrder)
}

fn reset(queue: &Queue) -> Result<()> {
    let device = queue.device();
    let mut survivor = queue.zeros(2)?;
    let event = slowly_store(queue, &mut survivor, 42)?;
    let mut old = device.saved_queue()?;
    for order in [Order::OutOfOrder, Order::InOrder] {
        device.reset(order)?;
        assert!(event.is_complete()?);
        let new = device.saved_queue()?;
        assert_eq!((&new, new.is_in_order()), (&device.default_queue()?, order == Order::InOrder));
        assert_ne!(new, old);
        assert_error!(old.wait(), Error::QueueClosed);
        old = new;
    }
    assert_error!(add(queue, 2, 1, &mut survivor), Error::QueueClosed);
    assert_error!(queue.zeros::<u8>(1), Error::QueueClosed);
    assert_error!(device.set_default_queue(queue), Error::QueueClosed);
    assert_eq!(survivor.to_vec()?, [42, 42]);
    add(&old, 2, 1, &mut survivor)?;
    assert_eq!(survivor.to_vec()?, [43, 43]);
    Ok(())
}

fn destroy(queue: &Queue) -> Result<()> {
    let device = queue.device();
    let doomed = device.create_queue(Order::OutOfOrder)?;
    device.set_default_queue(&doomed)?;
    let mut buffer = doomed.zeros(1)?;
    let event = slowly_store(&doomed, &mut buffer, 42)?;
    device.destroy_queue(&doomed)?;
    assert!(event.is_complete()?);
    assert_eq!(buffer.get(0)?, 42);
    for outcome in
        [doomed.flush(), doomed.check(), doomed.wait_for(&event), device.destroy_queue(&doomed)]
    {
        assert_error!(outcome, Error::QueueClosed);
    }
    let replacement = device.default_queue()?;
    assert!(replacement != doomed && replacement.is_in_order());
    assert_eq!(device.saved_queue()?, replacement);
    Ok(())
}

fn dropped_with_work(queue: &Queue) -> Result<()> {
    let mut buffer = queue.zeros(1)?;
    let event = slowly_store(&queue.device().create_queue(Order::InOrder)?, &mut buffer, 42)?;
    queue.device().create_queue(Order::InOrder)?;
    queue.device().wait_all_queues()?;
    assert!(event.is_complete()?);
    assert_eq!(buffer.get(0)?, 42);
    Ok(())
}

fn another_devices_queue(queue: &Queue) -> Result<()> {
    let other = Device::posing_host(16, false)?;
    for outcome in
        [other.set_default_queue(queue), other.set_saved_queue(queue), other.destroy_queue(queue)]
    {
        assert_error!(outcome, Error::WrongDevice { .. });
    }
    queue.check()
}

/// Polling alone must get the work done.
fn polling(queue: &Queue) -> Result<()> {
    let mut buffer = queue.zeros(3)?;
    let event = slowly_store(queue, &mut buffer, 42)?;
    while !event.is_complete()? {
        thread::yield_now();
    }
    add(queue, 3, 1, &mut buffer)?;
    queue.flush()?;
    let pending = queue.download(&buffer)?;
    add(queue, 3, 1, &mut buffer)?;
    while !pending.is_complete()? {
        thread::yield_now();
    }
    assert_eq!(pending.wait()?, [43; 3]);
    Ok(())
}

fn awaiting(queue: &Queue) -> Result<()> {
    let mut buffer = queue.zeros(3)?;
    // A future that is polled once and abandoned must not disturb the others.
    let abandoned = slowly_store(queue, &mut buffer, 1)?.into_future();
    let _ = pin!(abandoned).poll(&mut Context::from_waker(Waker::noop()))?;
    pollster::block_on(async {
        let event = slowly_store(queue, &mut buffer, 2)?;
        event.clone().await?;
        assert!(event.is_complete()?);
        slowly_store(queue, &mut buffer, 3)?;
        let first = queue.download(&buffer)?;
        slowly_store(queue, &mut buffer, 4)?;
        assert_eq!(queue.download(&buffer)?.await?, [4; 3]);
        assert_eq!(first.await?, [3; 3]);
        Ok(())
    })
}

fn wait_for_an_event(queue: &Queue) -> Result<()> {
    let devices = [queue.device().clone(), Device::posing_host(16, false)?];
    for (device, order) in
        devices.iter().flat_map(|d| [(d, Order::InOrder), (d, Order::OutOfOrder)])
    {
        let other = device.create_queue(order)?;
        let mut unrelated = other.zeros::<u32>(1)?;
        let slow = slowly_store(queue, &mut queue.zeros(1)?, 1)?;
        other.wait_for(&slow)?;
        other.fill(&mut unrelated, 1)?.wait()?;
        assert!(slow.is_complete()?);
    }
    Ok(())
}

fn profiling(queue: &Queue) -> Result<()> {
    for order in [Order::InOrder, Order::OutOfOrder] {
        let queue = queue.device().create_profiling_queue(order)?;
        let mut buffer = queue.zeros(1)?;
        let (start, mut inner) = (Instant::now(), None);
        let outer = queue.sequence(|queue| {
            inner = Some(slowly_store(queue, &mut buffer, 1)?);
            Ok(())
        })?;
        let elapsed = outer.elapsed()?;
        assert!(Duration::ZERO < elapsed && elapsed <= start.elapsed(), "{elapsed:?}");
        assert_error!(inner.unwrap().elapsed(), Error::InvalidArgument(_));
        assert!(add(&queue, 1, 1, &mut buffer)?.elapsed()? <= start.elapsed());
    }
    Ok(())
}

fn untimed_events(queue: &Queue) -> Result<()> {
    assert_error!(add(queue, 1, 1, &mut queue.zeros(1)?)?.elapsed(), Error::InvalidArgument(_));
    let refused = queue.device().create_profiling_queue(Order::InOrder).err();
    let is_refused = matches!(refused, Some(Error::Unsupported { .. }));
    assert_eq!(is_refused, !queue.device().has(Aspect::QueueProfiling));
    Ok(())
}

fn resident_bytes() -> u64 {
    let (mut system, pid) = (sysinfo::System::new().unwrap(), sysinfo::get_current_pid().unwrap());
    system.refresh_processes(sysinfo::ProcessesToUpdate::Some(&[pid]), false);
    system.process(pid).unwrap().memory()
}

fn many_increments(queue: &Queue) -> Result<()> {
    let mut counter = queue.zeros(1)?;
    let mut resident_after = |launches| -> Result<u64> {
        (0..launches).try_for_each(|_| add(queue, 1, 1, &mut counter).map(drop))?;
        Ok(resident_bytes())
    };
    let (early, late) = (resident_after(25_000)?, resident_after(75_000)?);
    assert_eq!(counter.get(0)?, 100_000);
    assert!(late < early + (16 << 20), "the process grew from {early} to {late} bytes");
    Ok(())
}

/// Each write is copied aside until it has run: 120 MiB in the second part, were none let go.
fn many_small_writes(queue: &Queue) -> Result<()> {
    let mut buffer = queue.zeros(1024)?;
    let mut resident_after = |values: Range<u32>| -> Result<u64> {
        values.into_iter().try_for_each(|value| queue.write(&mut buffer, &[value; 1024]))?;
        Ok(resident_bytes())
    };
    let (early, late) = (resident_after(0..5_000)?, resident_after(5_000..35_720)?);
    assert_eq!(buffer.get(1023)?, 35_719);
    assert!(late < early + (48 << 20), "the process grew from {early} to {late} bytes");
    Ok(())
}
