//! What the library does to its process: its threads, its memory and its exit.

use std::thread;
use std::time::{Duration, Instant};

use compat::prelude::*;
use compat::{Backend, DeviceKind, Error, Order, Result};

use crate::child::{child, limit_address_space, selector_of, status};
use crate::common::{Case, Suite};
use crate::kernels::add;

/// A case that runs in a process of its own.
struct Role {
    name: &'static str,
    /// It panics if it finds something wrong.
    play: fn(&Queue) -> Result<()>,
    /// A race needs several.
    runs: usize,
    needs: fn(&mut Case) -> &mut Case,
}

impl Role {
    const fn new(name: &'static str, play: fn(&Queue) -> Result<()>) -> Self {
        Self { name, play, runs: 1, needs: |case| case }
    }
}

const ROLES: [Role; 6] = [
    Role { runs: 6, ..Role::new("exit_while_compiling", exit_while_compiling) },
    Role {
        needs: |case| case.only_if(is_cpu, "has memory of its own"),
        ..Role::new("memory_runs_out", memory_runs_out)
    },
    Role::new("reads_in_flight_are_bounded", reads_in_flight_are_bounded),
    Role::new("dropped_queues_are_freed", dropped_queues_are_freed),
    Role {
        needs: |case| case.only_if(|device| !is_lavapipe(device), "compiles for two minutes"),
        ..Role::new("large_private_arrays", large_private_arrays)
    },
    Role::new("the_global_pool_is_the_application_s", the_global_pool_is_the_application_s),
];

fn is_cpu(device: &Device) -> bool {
    device.info().kind == DeviceKind::Cpu
}

fn is_lavapipe(device: &Device) -> bool {
    is_cpu(device) && device.info().backend == Backend::Wgpu
}

pub fn register(suite: &mut Suite) {
    for Role { name, runs, needs, .. } in ROLES.into_iter().filter(|_| cfg!(target_os = "linux")) {
        needs(suite.case(format!("process::{name}"), move |queue: &Queue| {
            let selector = selector_of(queue.device());
            for _ in 0..runs {
                assert_eq!(child(name, &[("COMPAT_DEVICE_SELECTOR", &selector)]), "done");
            }
            Ok(())
        }));
    }
    suite.case("process::polling_never_waits", polling_never_waits).exclusive();
    suite
        .case("process::old_kernels_are_forgotten", old_kernels_are_forgotten)
        .only_if(|device| device.info().backend == Backend::Host, "compiles too slowly");
}

pub fn play(role: &str) -> Option<Result<String>> {
    let Role { play, .. } = ROLES.into_iter().find(|it| it.name == role)?;
    Some(compat::get_default_queue().and_then(|queue| play(&queue)).map(|()| "done".into()))
}

#[kernel]
fn churn(salt: Const<u32>, turns: Val<u32>, x: &mut Global<u32>) {
    let mut noise = global_id() as u32;
    for turn in 0..turns {
        noise = (noise * 1_664_525 + turn) ^ (noise >> 7);
    }
    x.store_if(0usize, noise + *salt, (global_id() == 0) | (noise == 0x1234_5678));
}

fn exit_while_compiling(queue: &Queue) -> Result<()> {
    // A new constant gets past the driver's own cache.
    let mut x = queue.zeros(1)?;
    churn(queue, 64, std::process::id(), 10, &mut x)?;
    queue.flush()?;
    std::mem::forget(x);
    thread::sleep(Duration::from_millis(10));
    Ok(())
}

fn memory_runs_out(queue: &Queue) -> Result<()> {
    let small = queue.filled(1, 7u8)?;
    small.get(0)?;
    limit_address_space(550 << 20);
    let filled = (0..20)
        .map(|_| queue.zeros::<u8>(100 << 20).and_then(|buffer| buffer.get(0).map(|_| buffer)));
    assert!(matches!(filled.collect::<Result<Vec<_>>>(), Err(Error::OutOfMemory { .. })));
    assert_eq!(small.get(0)?, 7);
    Ok(())
}

fn reads_in_flight_are_bounded(queue: &Queue) -> Result<()> {
    let (from, mut to) = (queue.filled(4_000_001, 7u8)?, queue.pinned(4_000_001)?);
    queue.wait()?;
    let before = status("VmHWM:");
    (0..500).try_for_each(|_| queue.read_async(&from, &mut to).map(drop))?;
    assert_eq!(to.read()?[4_000_000], 7);
    assert!(status("VmHWM:") - before < 900 << 10);
    Ok(())
}

fn dropped_queues_are_freed(queue: &Queue) -> Result<()> {
    let use_once = |_| {
        let queue = queue.device().create_queue(Order::InOrder)?;
        let buffer = queue.zeros::<u32>(4)?;
        queue.wait().map(|()| buffer)
    };
    let before = use_once(0).map(|_| status("Threads:"))?;
    let kept = (0..500).map(use_once).collect::<Result<Vec<_>>>()?;
    assert!(status("Threads:") < before + 100);
    assert_eq!(kept[0].get(0)?, 0);
    Ok(())
}

#[kernel]
fn hoard(at: Val<usize>, x: &mut Global<u32>) {
    let mut own = Private::<u32>::new(8192);
    own[(global_id() * 7) % 8192] = 1;
    barrier();
    x[global_id()] = own[(global_id() * at) % 8192];
}

fn large_private_arrays(queue: &Queue) -> Result<()> {
    let size = queue.device().info().max_work_group_size.min(1024);
    let mut x = queue.zeros(1024)?;
    match hoard(queue, NdRange::groups(1024 / size, size), 7, &mut x) {
        Err(Error::LimitExceeded { .. }) => {}
        launched => assert_eq!(launched.and_then(|_| x.to_vec())?, [1; 1024]),
    }
    Ok(())
}

fn the_global_pool_is_the_application_s(queue: &Queue) -> Result<()> {
    let mut x = queue.zeros(1 << 20)?;
    add(queue, 1 << 20, 1, &mut x)?.wait()?;
    assert!(rayon::ThreadPoolBuilder::new().num_threads(1).build_global().is_ok());
    Ok(())
}

/// A poll that waited would never find the work unfinished.
fn polling_never_waits(queue: &Queue) -> Result<()> {
    let mut x = queue.zeros(1)?;
    for items in (10..28).map(|bits| 1 << bits) {
        let start = Instant::now();
        let event = churn(queue, items, 0, 20_000, &mut x)?;
        if !event.is_complete()? && !event.is_complete()? {
            return event.wait();
        }
        assert!(items == 1 << 10 || start.elapsed() < Duration::from_secs(5), "the poll waited");
    }
    panic!("the poll waited")
}

fn old_kernels_are_forgotten(queue: &Queue) -> Result<()> {
    #[kernel]
    fn tagged(tag: Const<std::sync::Arc<u32>>, x: &mut Global<u32>) {
        x[0usize] = **tag;
    }
    let queue = Device::posing(queue.device().info(), false)?.default_queue()?;
    let (tags, mut x): (Vec<_>, _) =
        ((0..2000).map(std::sync::Arc::new).collect(), queue.zeros(1)?);
    for tag in tags.iter().chain(&tags[..1]) {
        tagged(&queue, NdRange::groups(1, 1), tag.clone(), &mut x)?;
        assert_eq!(x.get(0)?, **tag);
    }
    assert!(tags.iter().filter(|tag| std::sync::Arc::strong_count(tag) > 1).count() <= 512);
    Ok(())
}
