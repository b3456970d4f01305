//! `compat bench launch`: what the runtime adds to a launch, and what a replay and an out-of-order queue gain.

use compat::prelude::*;
use compat::{Aspect, Backend, Device, Order};

use super::report::Record;
use super::timing::{race, wall_time};
use super::{Case, Shape, Timer, Type};
use crate::Result;
use crate::peers::{cuda, opencl};

const SHAPE: Shape = Shape { m: 1, n: 1, k: 1, batch: 1 };

/// The launches in a graph.
const CHAIN: u32 = 1000;

/// The work of a kernel that keeps one small work-group busy for a millisecond or more.
const SPIN_ITEMS: usize = 32;
const SPIN_ROUNDS: u32 = 20_000;
const SPIN_STEPS: usize = 8;

/// Its bounds check cannot be proved, so its launch pays for reporting a fault, as most do.
#[kernel]
fn increment(count: &mut Global<u32>) {
    if global_id() == 0 {
        count[0] += 1;
    }
}

#[kernel]
fn spin(rounds: Val<u32>, out: &mut Global<u32>) {
    let mut x = 1u32;
    for round in 0..rounds {
        #[unroll]
        for _ in 0..SPIN_STEPS {
            x = (x ^ (x >> 7)) * 69069 + round;
        }
    }
    let i = global_id();
    if i < out.len() {
        out[i] = x;
    }
}

pub fn run(device: &Device, case: &Case) -> Result<Vec<Record>> {
    let mut records = vec![cost(device, case)?, replay(device, case)?];
    if device.has(Aspect::ConcurrentWork) {
        records.push(overlap(device)?);
    }
    Ok(records)
}

/// The wall time of each launch in a long run of them, on a queue that does not profile.
fn cost(device: &Device, case: &Case) -> Result<Record> {
    let queue = device.create_queue(Order::InOrder)?;
    let (mut count, mut launches) = (queue.zeros::<u32>(1)?, 0);
    let mut ours = |calls| {
        launches += calls;
        wall_time(&queue, |queue| {
            (0..calls).try_for_each(|_| increment(queue, 1, &mut count).map(drop))
        })
    };
    let mut time = (&mut ours).median()?;
    let mut by_turns = |peer: &mut dyn Timer| {
        let theirs;
        [time, theirs] = race([&mut ours, peer])?;
        Ok(theirs)
    };
    let info = device.info();
    let peer = match info.backend {
        _ if case.no_peer => None,
        Backend::Cuda => Some(("cuLaunchKernel", cuda::launch(info, &mut by_turns))),
        Backend::OpenCl => Some(("clEnqueueNDRangeKernel", opencl::launch(info, &mut by_turns))),
        _ => None,
    };
    let mut record =
        Record::new("launch", Type::F32, SHAPE, time, count.get(0)?.abs_diff(launches).into());
    if let Some((name, time)) = peer {
        record.add_peer(name, time);
    }
    Ok(record)
}

/// The wall time of a replayed chain of launches, beside the driver's own graph and the same chain launched.
fn replay(device: &Device, case: &Case) -> Result<Record> {
    let queue = device.create_queue(Order::InOrder)?;
    let (mut count, mut other, mut replays) = (queue.zeros::<u32>(1)?, queue.zeros::<u32>(1)?, 0);
    let chain = |queue: &Queue, count: &mut Buffer<u32>, launches| {
        (0..launches).try_for_each(|_| increment(queue, NdRange::groups(1, 1), count).map(drop))
    };
    let graph = queue.record(|queue| chain(queue, &mut count, CHAIN))?;
    let mut ours = |calls| {
        replays += calls;
        wall_time(&queue, |queue| (0..calls).try_for_each(|_| queue.replay(&graph).map(drop)))
    };
    let mut launching = |calls| wall_time(&queue, |queue| chain(queue, &mut other, calls * CHAIN));
    let [mut time, launched] = race([&mut ours, &mut launching])?;
    let mut by_turns = |peer: &mut dyn Timer| {
        let theirs;
        [time, theirs] = race([&mut ours, peer])?;
        Ok(theirs)
    };
    let has_peer = device.info().backend == Backend::Cuda && !case.no_peer;
    let peer = if has_peer { cuda::replay(device.info(), CHAIN, &mut by_turns) } else { Ok(None) };
    let (shape, error) =
        (Shape { n: CHAIN as usize, ..SHAPE }, count.get(0)?.abs_diff(replays * CHAIN));
    let mut record = Record::new("replay", Type::F32, shape, time, error.into());
    record.add_peer("cuGraphLaunch", peer);
    record.peers.push(("launching", launched));
    Ok(record)
}

/// Two independent small kernels on an out-of-order queue, beside the same two in order.
fn overlap(device: &Device) -> Result<Record> {
    let step = |x: u32, round| (x ^ (x >> 7)).wrapping_mul(69069).wrapping_add(round);
    let expected =
        (0..SPIN_ROUNDS).fold(1, |x, round| (0..SPIN_STEPS).fold(x, |x, _| step(x, round)));
    let mut wrong = 0;
    let mut time = |order| -> Result<_> {
        let queue = device.create_queue(order)?;
        let mut outputs = [queue.zeros::<u32>(SPIN_ITEMS)?, queue.zeros(SPIN_ITEMS)?];
        let mut pair = || {
            wall_time(&queue, |queue| {
                outputs
                    .iter_mut()
                    .try_for_each(|out| spin(queue, SPIN_ITEMS, SPIN_ROUNDS, out).map(drop))
            })
        };
        let time = (|calls| (0..calls).map(|_| pair()).sum()).median()?;
        for out in &outputs {
            wrong += out.to_vec()?.into_iter().filter(|&x| x != expected).count();
        }
        Ok(time)
    };
    let (overlapped, in_order) = (time(Order::OutOfOrder)?, time(Order::InOrder)?);
    Ok(Record {
        peers: vec![("in order", in_order)],
        notes: vec![(
            "time_ratio",
            ((overlapped.div_duration_f64(in_order) * 100.0).round() / 100.0).into(),
        )],
        ..Record::new(
            "overlap",
            Type::F32,
            Shape { n: SPIN_ITEMS, batch: 2, ..SHAPE },
            overlapped,
            wrong as f64,
        )
    })
}
