//! Work that is recorded once and replayed.

use std::thread;

use compat::prelude::*;
use compat::testing::{HostMatrix, random};
use compat::{Error, Graph, Result, linalg};

use crate::common::{Suite, assert_error};
use crate::kernels::{add, blend, slowly_store};

pub fn register(suite: &mut Suite) {
    suite.case("graphs::run_only_when_replayed", run_only_when_replayed);
    suite.case("graphs::copies_and_writes", copies_and_writes);
    suite.case("graphs::routines", routines);
    suite.case("graphs::keep_their_memory", keep_their_memory);
    suite.case("graphs::reuse_what_is_dropped", reuse_what_is_dropped).exclusive();
    suite.case("graphs::are_ordered_across_queues", are_ordered_across_queues);
    suite.case("graphs::exclude_other_threads", exclude_other_threads);
    suite.case("graphs::faults_belong_to_their_replay", faults_belong_to_their_replay);
    suite.case("graphs::refusals", refusals);
}

fn record<R>(queue: &Queue, enqueue: impl FnOnce(&Queue) -> Result<R>) -> Result<Graph> {
    queue.record(|queue| enqueue(queue).map(drop))
}

fn run_only_when_replayed(queue: &Queue) -> Result<()> {
    let mut x = queue.zeros::<u32>(300)?;
    let graph = record(queue, |queue| {
        add(queue, 300, 1, &mut x).and(add(queue, 100, 10, &mut x.view_mut(200..)?))
    })?;
    assert_eq!(x.to_vec()?, [0; 300]);
    (0..200).try_for_each(|_| queue.replay(&graph).map(drop))?;
    assert_eq!([x.get(199)?, x.get(200)?], [200, 2200]);

    let twice = record(queue, |queue| queue.replay(&graph).and(queue.replay(&graph)))?;
    drop(graph);
    x.set(0, 7)?;
    queue.replay(&twice)?.wait()?;
    assert_eq!(x.get(0)?, 9);
    queue.replay(&queue.record(|_| Ok(()))?)?.wait()
}

fn copies_and_writes(queue: &Queue) -> Result<()> {
    let (long, mut count) = (Vec::from_iter(0..20_001u32), queue.zeros::<u32>(1)?);
    let (mut x, mut y, mut made) =
        (queue.zeros::<u32>(long.len())?, queue.zeros::<u32>(long.len())?, None);
    let graph = record(queue, |queue| {
        queue.write(&mut x, &long.clone())?;
        queue.fill(&mut y, 5)?;
        queue.zero(&mut y.view_mut(..1)?)?;
        queue.zero(&mut y.view_mut(..0)?)?;
        queue.copy_2d(
            &x.view(1..)?,
            &mut y.view_mut(1..)?,
            compat::Rows::new(2, 2).source_pitch(10),
        )?;
        add(queue, 3, 1, made.insert(queue.upload(&[1, 2, 3])?))?;
        add(queue, 1, 1, &mut count)
    })?;
    let made = made.unwrap();
    assert_eq!(made.to_vec()?, [0; 3]);
    for replays in 1..3 {
        queue.fill(&mut x, 9).and(queue.fill(&mut y, 9)).and(queue.replay(&graph))?;
        assert_eq!(
            (x.to_vec()?, made.to_vec()?, count.get(0)?),
            (long.clone(), vec![2, 3, 4], replays)
        );
        assert_eq!((&y.to_vec()?[..6], y.get(20_000)?), (&[0, 1, 2, 11, 12, 5][..], 5));
    }
    Ok(())
}

/// A replay gives the bits that the same calls give, on inputs that came after the recording.
fn routines(queue: &Queue) -> Result<()> {
    let (m, n) =
        (if queue.device().info().kind == compat::DeviceKind::Gpu { 3000 } else { 150 }, 8);
    let (mut a, mut tau) = (MatrixBuf::<f32>::zeros(queue, m, n)?, queue.zeros::<f32>(n)?);
    let calls = |queue: &Queue, a: &mut MatrixBuf<f32>, tau: &mut Buffer<f32>| {
        let gram = linalg::matmul(queue, a.adjoint(), &*a)?;
        linalg::geqrf(queue, a, tau).map(|_| gram)
    };
    let mut gram = None;
    let graph =
        record(queue, |queue| calls(queue, &mut a, &mut tau).map(|made| gram = Some(made)))?;
    for seed in 1..3 {
        let entries = HostMatrix::<f32>::random(m, n, seed);
        let mut b = MatrixBuf::from_slice(queue, m, n, Layout::ColumnMajor, entries.as_slice())?;
        linalg::copy(queue, &b, &mut a)?;
        queue.replay(&graph)?;
        let expected = calls(queue, &mut b, &mut queue.zeros(n)?)?;
        assert_eq!(
            (a.to_vec()?, gram.as_ref().unwrap().to_vec()?),
            (b.to_vec()?, expected.to_vec()?)
        );
    }
    Ok(())
}

fn keep_their_memory(queue: &Queue) -> Result<()> {
    let (from, mut scratch, mut to) =
        (queue.filled(999, 3u32)?, queue.zeros::<u32>(999)?, queue.zeros::<u32>(999)?);
    let graph = record(queue, |queue| {
        queue.copy(&from, &mut scratch).and(blend(queue, 999, 1, 1, &scratch, &mut to))
    })?;
    drop((from, scratch));
    queue.device().release_memory();
    let others = [queue.filled(999, 8u32)?, queue.filled(999, 8u32)?];
    queue.replay(&graph).and(queue.replay(&graph))?;
    drop(graph);
    let last = queue.filled(999, 8u32)?;
    assert_eq!(to.to_vec()?, [6; 999]);
    for other in others.iter().chain([&last]) {
        assert_eq!(other.to_vec()?, [8; 999]);
    }
    Ok(())
}

fn reuse_what_is_dropped(queue: &Queue) -> Result<()> {
    const LEN: usize = 1 << 20;
    let free = || Ok::<_, Error>(queue.device().memory()?.free_bytes.unwrap_or(0));
    let (mut sum, before) = (queue.zeros::<u32>(4)?, free()?);
    let graph = queue.record(|queue| {
        (0..500).try_for_each(|_| {
            let mut temporary = queue.zeros::<u32>(LEN)?;
            add(queue, 4, 1, &mut temporary.view_mut(..4)?)?;
            blend(queue, 4, 1, 1, &temporary, &mut sum).map(drop)
        })
    })?;
    queue.replay(&graph)?;
    assert_eq!(sum.to_vec()?, [500; 4]);
    // Without reuse it takes 2,000 MiB. Other programs may take some meanwhile.
    assert!(before.saturating_sub(free()?) < 1500 << 20);
    Ok(())
}

fn are_ordered_across_queues(queue: &Queue) -> Result<()> {
    let other = queue.device().create_queue(Order::OutOfOrder)?;
    let (mut x, mut y) = (queue.zeros::<u32>(64)?, queue.zeros::<u32>(64)?);
    let mut scratch = queue.zeros::<u32>(64)?;
    let graph = record(&other, |queue| {
        slowly_store(queue, &mut scratch, 1).and(blend(queue, 64, 1, 1, &x, &mut y))
    })?;
    slowly_store(queue, &mut x, 5)?;
    other.replay(&graph)?;
    queue.fill(&mut x, 100)?;
    other.replay(&graph).and(queue.replay(&graph))?;
    add(&other, 64, 1, &mut y)?;
    assert_eq!(y.to_vec()?, [206; 64]);
    Ok(())
}

/// No borrow keeps these threads apart. Still no update is lost, and no read sees half of a replay.
fn exclude_other_threads(queue: &Queue) -> Result<()> {
    let mut x = queue.zeros::<u32>(4096)?;
    let graph =
        record(queue, |queue| add(queue, 4096, 1, &mut x).and(add(queue, 4096, 1, &mut x)))?;
    let replay = || {
        let queue = queue.device().create_queue(Order::InOrder)?;
        (0..150).try_for_each(|_| queue.replay(&graph).map(drop))
    };
    thread::scope(|scope| {
        let threads = [scope.spawn(replay), scope.spawn(replay)];
        for _ in 0..50 {
            add(queue, 4096, 1000, &mut x)?;
            let seen = x.to_vec()?;
            assert!(seen[0] % 2 == 0 && seen.iter().all(|&it| it == seen[0]), "{:?}", &seen[..4]);
        }
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })?;
    assert_eq!(x.to_vec()?, [50_600; 4096]);
    Ok(())
}

#[kernel]
fn refuse_seventy(count: &Global<u32>, spare: &mut Global<u32>) {
    assert!(count[0] != 70, "the count is {}", count[0]);
    spare[0] = 1;
}

fn faults_belong_to_their_replay(queue: &Queue) -> Result<()> {
    let (mut count, mut spare) = (queue.zeros::<u32>(1)?, queue.zeros::<u32>(1)?);
    let graph = record(queue, |queue| {
        add(queue, 1, 1, &mut count)?;
        refuse_seventy(queue, NdRange::groups(1, 1), &count, &mut spare)?;
        linalg::scan(
            queue,
            &queue.upload(&random::<f32>(5, 1))?,
            0.0,
            |a, b| a + b,
            &mut queue.zeros(5)?,
        )
    })?;
    let replay =
        |times| (0..times).try_for_each(|_| queue.replay(&graph).map(drop)).and(queue.wait());
    replay(69)?;
    assert_error!(
        replay(200),
        Error::KernelFault { kernel, reason, .. } if kernel == "refuse_seventy" && reason.contains("the count is 70")
    );
    replay(100)?;
    assert_eq!(count.get(0)?, 369);
    Ok(())
}

fn refusals(queue: &Queue) -> Result<()> {
    let (mut x, mut managed, mut pinned) =
        (queue.zeros::<u32>(4)?, queue.managed::<u32>(4)?, queue.pinned::<u32>(4)?);
    let stranger = Device::posing_host(8, false)?.default_queue()?;
    let (mut far, earlier, a) =
        (stranger.zeros::<u32>(4)?, queue.zero(&mut x)?, linalg::identity::<f32>(queue, 2)?);
    for case in 0..16 {
        let outcome = queue.record(|recording| {
            let own = add(recording, 4, 1, &mut x)?;
            match case {
                0 => x.to_vec().map(drop),
                1 => x.set(0, 1),
                2 => recording.read(&x, &mut [0; 4]),
                3 => recording.download(&x).map(drop),
                4 => recording.wait(),
                5 => own.wait(),
                6 => recording.wait_for(&earlier),
                7 => add(recording, 4, 1, &mut managed).map(drop),
                8 => managed.read().map(drop),
                9 => recording.read_async(&x, &mut pinned).map(drop),
                10 => recording.write_async(&mut x, &pinned).map(drop),
                11 => recording.copy(&x, &mut far).map(drop),
                12 => add(queue, 4, 1, &mut x).map(drop),
                13 => recording.record(|_| Ok(())).map(drop),
                14 => linalg::inv(recording, &a).map(drop),
                _ => thread::scope(|scope| {
                    scope.spawn(|| recording.read(&x, &mut [0; 4])).join().unwrap()
                }),
            }
        });
        assert!(matches!(outcome, Err(Error::NotRecordable(_))), "case {case}: {outcome:?}");
    }
    assert_error!(record(queue, |queue| queue.zero(&mut far)), Error::WrongDevice { .. });
    assert_error!(stranger.replay(&queue.record(|_| Ok(()))?), Error::WrongDevice { .. });
    assert_eq!(x.to_vec()?, [0; 4]);
    Ok(())
}
