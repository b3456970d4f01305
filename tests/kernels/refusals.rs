//! Kernels that cannot run are refused before any work, with the kernel, the need and the limit.

use std::sync::Mutex;

use compat::kernel::tile::{self, Factor};
use compat::prelude::*;
use compat::{Aspect, Error, Queue, Result};

use crate::common::{Suite, assert_error};

pub fn register(suite: &mut Suite) {
    suite.case("refusals::limits", limits);
    suite.case("refusals::runaway_traces", runaway_traces);
    suite.case("refusals::divergent_barriers", divergent_barriers);
    suite.case("refusals::changes_of_shape", changes_of_shape);
    suite.case("refusals::escaped_values", escaped_values);
    suite.case("refusals::tile_products", tile_products);
    suite
        .case("refusals::missing_type", missing_type)
        .only_if(|device| !device.has(Aspect::Fp64Transcendentals), "has every type and function");
}

#[kernel]
fn hoard(shared: Const<usize>, private: Const<usize>, out: &mut Global<u8>) {
    let (shared, private) = (Shared::<u8>::new(*shared), Private::<u8>::new(*private));
    out.store_if(0, shared[0] + private[0] + 1, global_id() == 0);
}

fn limits(queue: &Queue) -> Result<()> {
    let info = queue.device().info();
    let mut out = queue.zeros::<u8>(1)?;
    let mut refusal =
        |range: NdRange, shared, private| match hoard(queue, range, shared, private, &mut out) {
            Err(Error::LimitExceeded { kernel, need, limit, .. }) if kernel == "hoard" => {
                (need, limit)
            }
            other => panic!("expected a limit, got {:?}", other.err()),
        };
    let (shared, group) = (info.local_memory_bytes, info.max_work_group_size);
    assert_eq!(refusal(1.into(), shared + 1, 1), (shared as u64 + 1, shared as u64));
    assert_eq!(refusal(1.into(), usize::MAX, 1).1, shared as u64);
    assert_eq!(refusal(1.into(), 1, 1 << 20), (1 << 20, 32 << 10));
    assert_eq!(refusal(NdRange::groups(1, group + 1), 1, 1), (group as u64 + 1, group as u64));
    assert_eq!(refusal(NdRange::groups([1, 1], [group, 2]), 1, 1).0, 2 * group as u64);
    assert_eq!(refusal([usize::MAX; 3].into(), 1, 1).0, u64::MAX);
    assert_error!(hoard(queue, NdRange::new(4, 0), 1, 1, &mut out), Error::InvalidSize(_));

    hoard(queue, NdRange::groups(1, group), 1, 1, &mut out)?;
    assert_eq!(out.to_vec()?, [1]);
    Ok(())
}

#[device]
fn factorial(n: Val<u32>) -> Val<u32> {
    if n == 0 { Val::from(1u32) } else { n * factorial(n - 1) }
}

#[kernel]
fn runaway(recursing: Const<bool>, out: &mut Global<u32>) {
    if *recursing {
        out[0] = factorial(out[0]);
    } else {
        #[unroll]
        for _ in 0u64.. {}
    }
}

fn runaway_traces(queue: &Queue) -> Result<()> {
    let mut out = queue.zeros::<u32>(1)?;
    assert_error!(runaway(queue, 1, true, &mut out), Error::LimitExceeded { limit: 64, .. });
    assert_error!(
        runaway(queue, 1, false, &mut out),
        Error::LimitExceeded { limit: 1_048_576, .. }
    );
    Ok(())
}

#[kernel]
fn diverge(how: Const<u32>, x: &mut Global<u32>) {
    let me = local_id();
    if *how == 0 {
        if me < 3 {
            barrier();
        }
    } else if *how == 1 {
        if global_id() >= x.len() {
            return;
        }
        barrier();
    } else if *how == 2 {
        for _ in 0..me {
            barrier();
        }
    } else if *how == 3 {
        for turn in 0..9usize {
            barrier();
            if turn == me {
                break;
            }
        }
    } else if *how == 4 {
        let mut late = false;
        if me == 0 {
            x[0] = 1;
            late = true;
        }
        if late {
            barrier();
        }
    } else if x[0] == 0 {
        // Another work-item may be writing what this condition reads.
        barrier();
    }
}

fn divergent_barriers(queue: &Queue) -> Result<()> {
    let mut x = queue.zeros::<u32>(1)?;
    for how in 0..6 {
        assert_error!(
            diverge(queue, 64, how, &mut x),
            Error::InvalidKernel { location, .. } if location.file() == file!()
        );
    }
    Ok(())
}

#[kernel]
fn reshape(how: Const<u32>, a: &mut Global<u32>, b: &mut Global<u32>) {
    let odd = global_id() % 2 == 1;
    let (mut items, mut maybe) = (vec![a[0]], Some(a[0]));
    if *how == 0 {
        if odd {
            items.push(b[0]);
        }
    } else if *how == 1 {
        for i in 0..3u32 {
            items.push(i);
        }
    } else if *how == 2 {
        if odd {
            maybe.take();
        }
    } else if odd {
        std::mem::swap(a, b);
    }
    a[0] = items.into_iter().chain(maybe).sum::<Val<u32>>();
}

fn changes_of_shape(queue: &Queue) -> Result<()> {
    let (mut a, mut b) = (queue.zeros::<u32>(1)?, queue.zeros::<u32>(1)?);
    for how in 0..4 {
        assert_error!(reshape(queue, 2, how, &mut a, &mut b), Error::InvalidKernel { .. });
    }
    Ok(())
}

thread_local! {
    static SMUGGLED: Mutex<Option<Val<u32>>> = const { Mutex::new(None) };
}

#[kernel]
fn smuggle(from_this_trace: Const<bool>, x: &mut Global<u32>) {
    if *from_this_trace && global_id() == 0 {
        let loaded = x[0];
        SMUGGLED.with(|slot| slot.lock().unwrap().replace(loaded));
    }
    x[0] = SMUGGLED.with(|slot| slot.lock().unwrap().unwrap());
}

fn escaped_values(queue: &Queue) -> Result<()> {
    let mut x = queue.zeros::<u32>(1)?;
    assert_error!(smuggle(queue, 1, true, &mut x), Error::InvalidKernel { .. });
    assert_error!(smuggle(queue, 1, false, &mut x), Error::InvalidKernel { .. });
    Ok(())
}

#[kernel]
fn exponential(x: &mut Global<f64>) {
    x[0] = x[0].exp();
}

fn missing_type(queue: &Queue) -> Result<()> {
    assert_error!(
        exponential(queue, 1, &mut queue.zeros::<f64>(1)?),
        Error::Unsupported { what, .. } if what.contains("f64") && what.contains("exponential")
    );
    Ok(())
}

#[kernel]
fn mismatched_tile(x: &Global<f32>) {
    let one = Val::from(1usize);
    let factors = [(); 2].map(|()| Factor::new(x, Val::zero(), [one; 2]));
    // SAFETY: each matrix is one element.
    unsafe { tile::multiply(&mut Shared::<u32>::new(1), 1, factors, [one; 3]) };
}

fn tile_products(queue: &Queue) -> Result<()> {
    let refused = mismatched_tile(queue, 1, &queue.zeros::<f32>(1)?);
    if queue.device().has(Aspect::TileProduct) {
        assert_error!(refused, Error::InvalidKernel { reason, .. } if reason.contains("`u32`"));
    } else {
        assert_error!(refused, Error::Unsupported { what, .. } if what.contains("tile products"));
    }
    Ok(())
}
