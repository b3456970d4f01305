//! Every routine has a plan on every device: on each profile, and on devices drawn at random.

use compat::MatrixInput::{Exact, Tf32};
use compat::ScalarType::{BF16, F16, F32, F64, I8, I32};
use compat::{Aspect, Device, DeviceInfo, DeviceKind, DeviceProfile, Family, MatrixShape, Result};
use fastrand::Rng;

use crate::common::Suite;
use crate::routines::check_all;

const USUAL_SEEDS: u64 = 12;

pub fn register(suite: &mut Suite) {
    for (seed, profile) in (0..).zip(DeviceProfile::all()) {
        suite.once(format!("routines::{}", profile.name()), move || {
            check(profile.info(), &mut Rng::with_seed(seed))
        });
    }
    let seeds = std::env::var("COMPAT_TEST_SEEDS").ok().and_then(|text| text.trim().parse().ok());
    for seed in 0..seeds.unwrap_or(USUAL_SEEDS) {
        suite.once(format!("routines::random_device::{seed}"), move || {
            let mut rng = Rng::with_seed(seed);
            check(&draw_device(&mut rng), &mut rng)
        });
    }
}

fn check(info: &DeviceInfo, rng: &mut Rng) -> Result<()> {
    let queue = Device::posing(info, true)?.default_queue()?;
    check_all(&queue, rng)?;
    queue.wait()
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// Each limit is at its least for one device in three.
fn draw_device(rng: &mut Rng) -> DeviceInfo {
    use {Aspect::*, Family::*};
    let mut limit =
        |least: usize, most: usize| if rng.u8(..3) == 0 { least } else { rng.usize(least..=most) };
    let mut info = DeviceInfo::default();
    let most_shared = 1 << limit(15, 18);
    info.local_memory_bytes = limit(16 << 10, most_shared);
    info.max_work_group_size = limit(128, 1024);
    info.max_buffers_per_kernel = Some(limit(8, 31));
    info.max_nd_range_groups = [limit(256, 65535); 3];
    info.compute_units = rng.bool().then(|| rng.usize(1..150));
    info.max_loop_iterations = (rng.u8(..6) == 0).then_some(65535);
    info.kind = if rng.u8(..6) == 0 { DeviceKind::Cpu } else { DeviceKind::Gpu };
    info.family = rng
        .bool()
        .then(|| pick(rng, &[Pascal, Turing, Ampere, Hopper, Gcn, Cdna, Rdna, Xe, Apple]));
    info.aspects =
        [Int64, Atomic64, AsyncCopy, ManagedMemory].into_iter().filter(|_| rng.bool()).collect();
    info.aspects.extend((info.has(Int64) && rng.u8(..4) > 0).then_some(Fp64));
    info.aspects.extend((rng.u8(..8) == 0).then_some(TileProduct));
    if rng.u8(..3) > 0 {
        info.aspects.push(SubGroups);
        info.sub_group_sizes = vec![pick(rng, &[4, 8, 16, 32, 32, 64, 128])];
        let types = [
            (Exact(F16), F32),
            (Exact(BF16), F32),
            (Exact(I8), I32),
            (Tf32, F32),
            (Exact(F32), F32),
            (Exact(F64), F64),
        ];
        for (input, sum) in types {
            let extent = [pick(rng, &[8, 16, 32]), pick(rng, &[8, 16]), pick(rng, &[4, 8, 16, 32])];
            info.matrix_shapes.extend(rng.bool().then_some(MatrixShape::new(input, sum, extent)));
        }
    }
    info
}
