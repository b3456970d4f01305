//! Borrows order work, across queues and threads.

use std::thread;

use compat::linalg::gemm;
use compat::prelude::*;
use compat::{Device, Layout, Matrix, MatrixMut, Order, Queue, Result};

use crate::common::Suite;
use crate::kernels::{add, blend, slowly_store};

pub fn register(suite: &mut Suite) {
    suite.case("ordering::read_after_write", read_after_write);
    suite.case("ordering::write_after_read", write_after_read);
    suite.case("ordering::write_after_write", write_after_write);
    suite.case("ordering::out_of_order_gemm", out_of_order_gemm);
    suite.case("ordering::one_kernel_many_ranges", one_kernel_many_ranges);
    suite.case("ordering::one_queue_many_threads", one_queue_many_threads);
    suite.case("ordering::three_threads_two_devices", three_threads_two_devices);
}

fn read_after_write(queue: &Queue) -> Result<()> {
    let other = queue.device().create_queue(Order::InOrder)?;
    let (mut buffer, mut read) = (queue.zeros(3)?, [0; 3]);
    slowly_store(queue, &mut buffer, 42)?;
    other.read(&buffer, &mut read)?;
    assert_eq!(read, [42; 3]);
    Ok(())
}

fn write_after_read(queue: &Queue) -> Result<()> {
    let other = queue.device().create_queue(Order::InOrder)?;
    let (mut source, mut copy) = (queue.filled(3, 42)?, queue.zeros(3)?);
    queue.wait()?;
    slowly_store(queue, &mut copy, 0)?;
    blend(queue, 3, 1, 1, &source, &mut copy)?;
    other.zero(&mut source)?.wait()?;
    assert_eq!((copy.to_vec()?, source.to_vec()?), (vec![42; 3], vec![0; 3]));
    Ok(())
}

fn write_after_write(queue: &Queue) -> Result<()> {
    let other = queue.device().create_queue(Order::OutOfOrder)?;
    let mut buffer = queue.zeros(3)?;
    slowly_store(queue, &mut buffer, 1)?;
    other.fill(&mut buffer, 2)?;
    buffer.set(0, 3)?;
    queue.wait()?;
    assert_eq!(buffer.to_vec()?, [3, 2, 2]);
    Ok(())
}

fn out_of_order_gemm(queue: &Queue) -> Result<()> {
    const N: usize = 512;
    let queue = queue.device().create_queue(Order::OutOfOrder)?;
    let (a, b) = (queue.filled(N * N, 1.0f32)?, queue.filled(N * N, 1.0f32)?);
    let mut c = queue.zeros::<f32>(N * N)?;
    let [a, b] = [&a, &b].map(|ones| Matrix::new(ones, N, N, Layout::RowMajor));
    gemm(&queue, 1.0, a?, b?, 0.0, MatrixMut::new(&mut c, N, N, Layout::RowMajor)?)?;
    let mut read = vec![0.0; N * N];
    queue.read(&c, &mut read)?;
    assert!(read.iter().all(|&sum| sum == 512.0));
    Ok(())
}

/// The first few work-items follow a ring of indices, and leave the rest of the device free.
#[kernel]
fn circle(steps: Val<u32>, ring: &Global<u32>, ends: &mut Global<u32>) {
    let i = global_id();
    if i < ends.len() {
        let mut at = ends[i];
        for _ in 0..steps {
            at = ring[at];
        }
        ends[i] = at;
    }
}

/// Launches that are free to overlap, each of a range larger than any before it.
fn one_kernel_many_ranges(queue: &Queue) -> Result<()> {
    let ring = queue.upload(&[1, 2, 3, 4, 5, 6, 0])?;
    let mut ends = (0..16).map(|_| queue.zeros(64)).collect::<Result<Vec<_>>>()?;
    queue.wait()?;
    let queue = queue.device().create_queue(Order::OutOfOrder)?;
    for (launch, end) in (1..).zip(&mut ends) {
        circle(&queue, 1024 * launch as usize, 49_000 + launch, &ring, end)?;
    }
    for (launch, end) in (1..).zip(&ends) {
        assert_eq!(end.to_vec()?, [launch % 7; 64]);
    }
    Ok(())
}

/// Each thread has its own part of one allocation, and they all read another.
fn one_queue_many_threads(queue: &Queue) -> Result<()> {
    for order in [Order::InOrder, Order::OutOfOrder] {
        let queue = &queue.device().create_queue(order)?;
        let (ones, mut sums) = (&queue.filled(2, 1)?, queue.zeros(8)?);
        let mut rest = sums.view_mut(..)?;
        thread::scope(|scope| -> Result<()> {
            for factor in 1..=4 {
                let mut part;
                (part, rest) = rest.into_split_at(2)?;
                scope.spawn(move || {
                    for _ in 0..300 {
                        blend(queue, 2, 1, factor, ones, &mut part).unwrap();
                    }
                });
            }
            Ok(())
        })?;
        assert_eq!(sums.to_vec()?, [300, 300, 600, 600, 900, 900, 1200, 1200]);
    }
    Ok(())
}

fn three_threads_two_devices(queue: &Queue) -> Result<()> {
    fn elsewhere<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        thread::scope(|scope| scope.spawn(work).join().unwrap())
    }
    let second = compat::devices()?.into_iter().find(|device| device != queue.device());
    let second = second.map_or_else(|| Device::posing_host(16, false), Ok)?;
    let queues = [queue.clone(), second.create_queue(Order::InOrder)?];
    for (round, queue) in (0..8).zip(queues.iter().cycle()) {
        let mut buffer = elsewhere(|| queue.filled(100, round))?;
        elsewhere(|| add(queue, 100, 10, &mut buffer))?;
        let values = elsewhere(move || queue.download(&buffer))?;
        assert_eq!(values.wait()?, [round + 10; 100]);
    }
    Ok(())
}
