//! Allocation, element types, views and the pool.

use std::fmt::Debug;

use compat::{Complex, DeviceKind, Element, Error, Queue, Result, bf16, f16};

use crate::common::{Suite, assert_error};
use crate::kernels::{add, blend, slowly_store};

pub fn register(suite: &mut Suite) {
    suite.case("buffers::every_element_type", every_element_type);
    suite.case("buffers::length_zero", length_zero);
    suite.case("buffers::refusals", refusals);
    suite.case("buffers::a_very_long_fill", a_very_long_fill).memory(300 << 20);
    suite.case("buffers::bytes_keep_their_neighbours", bytes_keep_their_neighbours);
    suite.case("buffers::any_nonzero_byte_is_true", any_nonzero_byte_is_true);
    suite.case("buffers::reinterpret", reinterpret);
    suite.case("buffers::split_halves", split_halves);
    suite.case("buffers::bad_ranges", bad_ranges);
    suite.case("buffers::no_stale_bytes", no_stale_bytes);
    suite.case("buffers::dropped_in_flight", dropped_in_flight);
    suite
        .case("buffers::freed_memory_comes_back", freed_memory_comes_back)
        .gpu()
        .only_if(|d| d.memory().is_ok_and(|m| m.free_bytes.is_some()), "needs a free memory figure")
        .exclusive();
}

/// Has padding after `tag` and after `alive`.
#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
struct Padded {
    tag: u8,
    mass: f32,
    alive: bool,
}

fn every_element_type(queue: &Queue) -> Result<()> {
    round_trip(queue, |i| i % 3 == 1)?;
    round_trip(queue, |i| i as i8)?;
    round_trip(queue, |i| i as u8)?;
    round_trip(queue, |i| (i as i16).wrapping_neg())?;
    round_trip(queue, |i| i as u16)?;
    round_trip(queue, |i| -(i as i32))?;
    round_trip(queue, |i| i)?;
    round_trip(queue, |i| -i64::from(i) << 33)?;
    round_trip(queue, |i| u64::from(i) << 33)?;
    round_trip(queue, |i| f16::from_f32(i as f32))?;
    round_trip(queue, |i| bf16::from_f32(i as f32))?;
    round_trip(queue, |i| i as f32 / 3.0)?;
    round_trip(queue, |i| f64::from(i) / 3.0)?;
    round_trip(queue, |i| Complex::new(i as f32, 3.0 * i as f32))?;
    round_trip(queue, |i| Complex::new(f64::from(i), f64::from(i) / 7.0))?;
    round_trip(queue, |i| [i as u8, 2 * (i as u8 % 100), i as u8 / 2])?;
    round_trip(queue, |i| Padded { tag: i as u8, mass: i as f32, alive: i % 2 == 1 })
}

/// Every transfer, at odd lengths and offsets. `value(0)` is all zero bytes.
fn round_trip<T: Element + PartialEq + Debug>(queue: &Queue, value: fn(u32) -> T) -> Result<()> {
    for len in [7, 40_003] {
        let mut expected: Vec<T> = (0..len as u32).map(value).collect();
        let mut buffer = queue.upload(&expected)?;
        assert_eq!((buffer.len(), buffer.device()), (len, queue.device()));
        assert_eq!(buffer.to_vec()?, expected);

        let (front, mut back) = buffer.split_at_mut(4)?;
        queue.copy(&front.view(1..3)?, &mut back.view_mut(1..3)?)?;
        expected.copy_within(1..3, 5);
        buffer.set(3, value(100))?;
        expected[3] = value(100);
        queue.zero(&mut buffer.view_mut(1..2)?)?;
        expected[1] = value(0);
        assert_eq!(buffer.get(5)?, expected[5]);
        assert_eq!(buffer.to_vec()?, expected);

        queue.fill(&mut buffer.view_mut(3..len - 1)?, value(31))?;
        expected[3..len - 1].fill(value(31));
        let mut tail = vec![value(0); len - 1];
        queue.read(&buffer.view(1..)?, &mut tail)?;
        assert_eq!(tail, expected[1..]);
        assert_eq!(queue.zeros::<T>(len)?.to_vec()?, vec![value(0); len]);
    }
    Ok(())
}

fn length_zero(queue: &Queue) -> Result<()> {
    let from = queue.upload::<u32>(&[])?;
    let mut to = queue.zeros::<u32>(0)?;
    assert!(to.is_empty());
    queue.copy(&from, &mut to)?.wait()?;
    queue.fill(&mut to, 1)?.wait()?;
    add(queue, 0, 1, &mut to)?.wait()?;
    add(queue, 1, 1, &mut to)?.wait()?;
    assert!(to.to_vec()?.is_empty());
    assert!(queue.download(&to)?.wait()?.is_empty());

    let (mut managed, mut pinned) = (queue.managed::<u32>(0)?, queue.pinned::<u32>(0)?);
    add(queue, 1, 1, &mut managed)?;
    queue.read_async(&managed, &mut pinned)?;
    queue.write_async(&mut to, &pinned)?;
    assert!(managed.read()?.is_empty() && pinned.write()?.is_empty());
    assert_eq!(queue.filled::<[f32; 0]>(3, [])?.to_vec()?.len(), 3);
    Ok(())
}

fn refusals(queue: &Queue) -> Result<()> {
    let mut three = queue.upload(&[1u32, 2, 3])?;
    let four = queue.zeros::<u32>(4)?;
    assert_error!(queue.copy(&four, &mut three), Error::InvalidSize(_));
    assert_error!(queue.write(&mut three, &[0; 4]), Error::InvalidSize(_));
    assert_error!(queue.read(&three, &mut [0; 2]), Error::InvalidSize(_));
    assert_error!(queue.read_async(&three, &mut queue.pinned(4)?), Error::InvalidSize(_));
    assert_error!(queue.write_async(&mut three, &queue.pinned(4)?), Error::InvalidSize(_));

    let info = queue.device().info();
    let twice = 2 * info.global_memory_bytes.unwrap_or(info.max_allocation_bytes) as usize;
    let names_device = |error: &Error| error.to_string().contains(&info.name);
    for len in [usize::MAX, usize::MAX / 4, twice / 4] {
        assert_error!(queue.zeros::<u32>(len), ref e @ Error::OutOfMemory { .. } if names_device(e));
        assert_error!(queue.managed::<u32>(len), Error::OutOfMemory { .. });
    }
    assert_error!(queue.pinned::<u32>(usize::MAX), Error::OutOfMemory { .. });
    assert_error!(queue.pinned::<u8>(1 << 50), Error::OutOfMemory { .. });

    let other = compat::Device::posing_host(16, false)?.default_queue()?;
    let (mut foreign, mut second) = (other.zeros::<u32>(3)?, other.zeros::<u32>(3)?);
    assert_error!(add(queue, 3, 1, &mut foreign), Error::WrongDevice { .. });
    assert_error!(blend(queue, 3, 0, 1, &foreign, &mut three), Error::WrongDevice { .. });
    assert_error!(queue.fill(&mut foreign, 1), Error::WrongDevice { .. });
    assert_error!(queue.read(&foreign, &mut [0; 3]), Error::WrongDevice { .. });
    assert_error!(queue.download(&foreign), Error::WrongDevice { .. });
    assert_error!(queue.copy(&foreign, &mut second), Error::WrongDevice { .. });
    assert_error!(queue.write_async(&mut three, &other.pinned(3)?), Error::WrongDevice { .. });

    add(queue, 3, 1, &mut three)?;
    assert_eq!(three.to_vec()?, [2, 3, 4]);
    Ok(())
}

fn a_very_long_fill(queue: &Queue) -> Result<()> {
    const LEN: usize = 67_108_865;
    let sevens = queue.filled(LEN, 7.0f32);
    if queue.device().info().max_allocation_bytes < 4 * LEN as u64 {
        assert_error!(sevens, Error::OutOfMemory { reason, .. } if reason.contains("largest buffer is"));
        return Ok(());
    }
    let sevens = sevens?;
    for index in [0, LEN / 3, LEN - 2, LEN - 1] {
        assert_eq!(sevens.get(index)?, 7.0);
    }
    Ok(())
}

fn bytes_keep_their_neighbours(queue: &Queue) -> Result<()> {
    let mut bytes = queue.upload(&[1u8, 2, 3, 4, 5])?;
    queue.write(&mut bytes.view_mut(1..4)?, &[7, 8, 9])?;
    assert_eq!(bytes.to_vec()?, [1, 7, 8, 9, 5]);
    assert_eq!(bytes.view(1..4)?.to_vec()?, [7, 8, 9]);
    queue.copy(&queue.upload(&[10, 11, 12])?, &mut bytes.view_mut(1..4)?)?;
    assert_eq!(bytes.to_vec()?, [1, 10, 11, 12, 5]);
    queue.zero(&mut bytes.view_mut(1..4)?)?;
    assert_eq!(bytes.to_vec()?, [1, 0, 0, 0, 5]);
    Ok(())
}

fn any_nonzero_byte_is_true(queue: &Queue) -> Result<()> {
    let bytes = queue.upload(&[0u8, 1, 2, 255])?;
    let flags = bytes.reinterpret::<bool>()?;
    let as_bytes = |flags: &[bool]| -> Vec<u8> {
        // SAFETY: a `bool` is one initialised byte.
        flags
            .iter()
            .map(|flag| unsafe { std::ptr::from_ref(flag).cast::<u8>().read_volatile() })
            .collect()
    };
    let (mut slice, mut managed, mut pinned) = ([false; 4], queue.managed(4)?, queue.pinned(4)?);
    queue.read(&flags, &mut slice)?;
    queue.copy(&flags, &mut managed)?;
    queue.read_async(&flags, &mut pinned)?;
    let (vector, pending) = (flags.to_vec()?, queue.download(&flags)?.wait()?);
    for read in [&slice[..], &vector, &pending, &managed.read()?, &pinned.read()?] {
        assert_eq!(as_bytes(read), [0, 1, 1, 1]);
    }
    Ok(())
}

fn reinterpret(queue: &Queue) -> Result<()> {
    let mut numbers = queue.upload(&[Complex::new(1.0f32, 2.0)])?;
    assert_eq!(numbers.reinterpret::<f32>()?.to_vec()?, [1.0, 2.0]);
    assert_error!(numbers.reinterpret::<[u8; 3]>(), Error::InvalidSize(_));
    assert_error!(numbers.reinterpret_mut::<Padded>(), Error::InvalidArgument(_));
    numbers.reinterpret_mut::<f32>()?.set(1, 5.0)?;
    assert_eq!(numbers.to_vec()?, [Complex::new(1.0, 5.0)]);
    assert_error!(queue.zeros::<Padded>(1)?.reinterpret::<u8>(), Error::InvalidArgument(_));
    Ok(())
}

fn split_halves(queue: &Queue) -> Result<()> {
    let mut buffer = queue.upload(&[1u32, 2, 0, 0])?;
    let (first, mut second) = buffer.split_at_mut(2)?;
    blend(queue, 2, 0, 2, &first, &mut second)?;
    assert_eq!(buffer.to_vec()?, [1, 2, 2, 4]);
    Ok(())
}

fn bad_ranges(queue: &Queue) -> Result<()> {
    let mut buffer = queue.upload(&[1u32, 2, 3, 4])?;
    let (low, high) = (1, 3);
    assert_error!(buffer.view(high..low), Error::InvalidSize(_));
    assert_error!(buffer.view(..5), Error::InvalidSize(_));
    assert_error!(buffer.view(low..high)?.view(..3), Error::InvalidSize(_));
    assert_error!(buffer.view_mut(..=usize::MAX), Error::InvalidSize(_));
    assert_error!(buffer.split_at_mut(5), Error::InvalidSize(_));
    assert_error!(buffer.get(4), Error::InvalidSize(_));
    assert_error!(buffer.set(usize::MAX, 0), Error::InvalidSize(_));
    assert_eq!(buffer.view(low..)?.view(1..=2)?.to_vec()?, [3, 4]);
    assert!(buffer.view(4..)?.is_empty());
    Ok(())
}

fn no_stale_bytes(queue: &Queue) -> Result<()> {
    for len in [3, 1000, 70_001] {
        let (mut managed, mut pinned) = (queue.managed(len)?, queue.pinned(len)?);
        let dirty = queue.filled(len, 0xA5u8)?;
        queue.copy(&dirty, &mut managed)?;
        queue.read_async(&dirty, &mut pinned)?;
        assert_eq!(managed.read()?[len - 1], 0xA5);
        queue.wait()?;
        drop((dirty, managed, pinned));

        let zeros = vec![0u8; len];
        assert_eq!(queue.zeros::<u8>(len)?.to_vec()?, zeros);
        assert_eq!(queue.managed::<u8>(len)?.to_vec()?, zeros);
        assert_eq!(*queue.managed::<u8>(len)?.read()?, zeros);
        assert_eq!(*queue.pinned::<u8>(len)?.read()?, zeros);
    }
    Ok(())
}

/// Enough buffers that the second queue is given memory that the first is still writing.
fn dropped_in_flight(queue: &Queue) -> Result<()> {
    let mut doomed = (0..6).map(|_| queue.zeros::<u32>(44)).collect::<Result<Vec<_>>>()?;
    let other = queue.device().create_queue(compat::Order::InOrder)?;
    for buffer in &mut doomed {
        slowly_store(queue, buffer, 42)?;
    }
    drop(doomed);
    let fresh = (0..6).map(|_| other.filled(44, 7u32)).collect::<Result<Vec<_>>>()?;
    queue.wait()?;
    for buffer in fresh {
        assert_eq!(buffer.to_vec()?, [7; 44]);
    }
    Ok(())
}

fn freed_memory_comes_back(queue: &Queue) -> Result<()> {
    const BYTES: u64 = 256 << 20;
    let device = queue.device();
    assert_eq!(device.info().kind, DeviceKind::Gpu);
    let free = || Ok(device.memory()?.free_bytes.unwrap_or_default());
    device.release_memory();
    let before = free()?;
    let buffer = queue.zeros::<u8>(BYTES as usize)?;
    queue.wait()?;
    let held = free()?;
    assert!(held < before - BYTES / 2, "{held} free with the buffer, {before} without");
    drop(buffer);
    device.release_memory();
    queue.wait()?;
    let after = free()?;
    assert!(after > held + BYTES / 2, "{held} free with the buffer, {after} after it");
    Ok(())
}
