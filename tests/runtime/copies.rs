//! Pitched copies, and copies between devices.

use compat::prelude::*;
use compat::{Error, Result, Rows};

use crate::common::{Suite, assert_error};
use crate::kernels::{add, poke, slowly_store};

pub fn register(suite: &mut Suite) {
    suite.case("copies::pitched", |queue| pitched(queue, queue, queue));
    suite.case("copies::bad_shapes", bad_shapes);
    suite.case("copies::between_devices", between_devices);
    suite.case("copies::in_several_pieces", in_several_pieces);
    suite.case("copies::the_host_goes_on", the_host_goes_on);
    suite.case("copies::faults_cross_devices", faults_cross_devices);
}

/// Copies from the device of `source` to that of `destination`, at odd offsets.
fn pitched(queue: &Queue, source: &Queue, destination: &Queue) -> Result<()> {
    let values: Vec<u8> = (0..4000).map(|i| (i % 251) as u8).collect();
    let from = source.upload(&values)?;
    for (count, width, from_pitch, to_pitch) in [
        (3, 5, 7, 6),
        (40, 64, 96, 80),
        (300, 1, 13, 1),
        (9, 8, 8, 8),
        (1, 3, usize::MAX, 3),
        (0, 4, 4, 9),
    ] {
        let mut expected = vec![255; 4000];
        let mut to = destination.upload(&expected)?;
        let rows = Rows::new(count, width).source_pitch(from_pitch).destination_pitch(to_pitch);
        queue.copy_2d(&from.view(3..)?, &mut to.view_mut(2..)?, rows)?;
        for row in 0..count {
            let line = &values[3 + row * from_pitch..][..width];
            expected[2 + row * to_pitch..][..width].copy_from_slice(line);
        }
        assert_eq!(to.to_vec()?, expected, "{rows:?}");
    }
    Ok(())
}

fn bad_shapes(queue: &Queue) -> Result<()> {
    let (from, mut to) = (queue.filled(10, 1.0f32)?, queue.zeros(10)?);
    for rows in [
        Rows::new(2, 3).source_pitch(2),
        Rows::new(2, 3).destination_pitch(8),
        Rows::new(11, 1),
        Rows::new(usize::MAX, usize::MAX),
        Rows::new(2, 1).source_pitch(usize::MAX),
    ] {
        assert_error!(queue.copy_2d(&from, &mut to, rows), Error::InvalidSize(_));
    }
    queue.copy_2d(&from, &mut to, Rows::new(2, 3).destination_pitch(7))?;
    assert_eq!(to.to_vec()?, [1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0]);
    Ok(())
}

fn between_devices(queue: &Queue) -> Result<()> {
    let posing = compat::Device::posing_host(16, false)?;
    for device in compat::devices()?.into_iter().chain([posing]) {
        let other = device.create_queue(Order::InOrder)?;
        let (mut here, mut there) = (queue.zeros(5)?, other.managed(5)?);
        slowly_store(queue, &mut here, 42)?;
        queue.copy(&here, &mut there)?;
        assert_eq!(*there.read()?, [42; 5]);
        slowly_store(&other, &mut there, 43)?;
        queue.copy(&there, &mut here)?;
        assert_eq!(here.to_vec()?, [43; 5]);
        pitched(queue, queue, &other)?;
        pitched(queue, &other, queue)?;
    }
    Ok(())
}

fn in_several_pieces(queue: &Queue) -> Result<()> {
    let other = compat::Device::posing_host(16, false)?.default_queue()?;
    let values: Vec<u32> = (0..9_000_001).collect();
    let mut here = queue.zeros(values.len())?;
    queue.copy(&other.upload(&values)?, &mut here)?;
    let mut there = other.zeros(values.len())?;
    queue.copy(&here, &mut there)?;
    assert!(there.to_vec()? == values);
    Ok(())
}

/// Waits, within a bound, for the host to set a flag, and then stores whether it has.
#[kernel]
fn await_flag(flag: &mut Global<u32>, seen: &mut Global<u32>) {
    let mut turns = 0u32;
    while flag.atomic_add(0usize, 0u32) == 0 && turns < 1 << 30 {
        turns += 1;
    }
    seen[0] = flag.atomic_add(0usize, 0u32);
}

/// The source is not written until all the calls have returned, so none can have waited for it.
fn the_host_goes_on(queue: &Queue) -> Result<()> {
    let host = Device::posing_host(16, false)?;
    let [source, beside] = [(); 2].map(|()| host.create_queue(Order::InOrder));
    let (source, beside, second) =
        (source?, beside?, queue.device().create_queue(Order::OutOfOrder)?);
    let (mut flag, mut there) = (source.managed::<u32>(1)?, source.zeros::<u32>(1)?);
    let (mut here, mut later, mut back) =
        (queue.zeros(1)?, queue.zeros(1)?, beside.zeros::<u32>(1)?);
    add(queue, 1, 0, &mut here)?.wait()?;
    let address = flag.write()?.as_mut_ptr();

    let gate = await_flag(&source, NdRange::groups(1, 1), &mut flag, &mut there)?;
    queue.copy(&there, &mut here)?;
    add(queue, 1, 10, &mut here)?;
    second.wait_for(&gate)?;
    second.copy(&here, &mut later)?;
    let last = beside.copy(&later, &mut back)?;
    assert!(!last.is_complete()?);
    // SAFETY: the host device's managed memory stays in place, and the kernel only uses it atomically.
    unsafe { std::sync::atomic::AtomicU32::from_ptr(address) }
        .store(1, std::sync::atomic::Ordering::SeqCst);
    assert_eq!(back.to_vec()?, [11]);
    Ok(())
}

fn faults_cross_devices(queue: &Queue) -> Result<()> {
    // A wait for the default queue would report the faults of this case's other runs too.
    let other = Device::posing_host(16, false)?.create_queue(Order::InOrder)?;
    for [from, to] in [[queue, &other], [&other, queue]] {
        let (mut source, mut target) = (from.zeros::<u32>(2)?, to.zeros::<u32>(2)?);
        poke(from, 1, 2, &mut source)?;
        to.copy(&source, &mut target)?;
        assert_error!(target.to_vec(), Error::KernelFault { .. });

        to.wait_for(&poke(from, 1, 2, &mut source)?)?;
        assert_error!(to.wait(), Error::KernelFault { .. });
        from.wait()?;
    }
    Ok(())
}
