//! What other drivers do, staged on each adapter here.

use std::mem::forget;
use std::sync::Once;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::sentinel::Sentinel;
use super::{Adapter, Device as Native, enumerate};
use crate::backends::Variant;
use crate::prelude::*;
use crate::{Aspect, Error, Result};

/// A device of the test's own on each adapter that `prepare` keeps.
fn devices(prepare: impl Fn(&mut Adapter) -> bool) -> Vec<Device> {
    // The drivers stay loaded, as in a program. Otherwise one test could unload what another is loading.
    static LOADED: Once = Once::new();
    LOADED.call_once(|| forget(enumerate()));
    let mut adapters = enumerate().unwrap_or_default();
    adapters.retain_mut(|adapter| prepare(adapter));
    adapters.into_iter().map(|adapter| Device::adopt(adapter.into(), "staged").unwrap()).collect()
}

fn native(device: &Device) -> Result<&Native> {
    device.native()?.variant()
}

#[kernel]
fn neighbours(out: &mut Global<u32>) {
    out[global_id()] = sub_group::shuffle_xor(global_id() as u32, sub_group::size() - 1);
}

fn launch(queue: &Queue) -> Result<Vec<u32>> {
    let mut out = queue.zeros(256)?;
    neighbours(queue, NdRange::groups(1, 256), &mut out)?;
    out.to_vec()
}

#[test]
fn an_aborted_pass_loses_the_device() -> Result<()> {
    for device in devices(|_| true) {
        let (queue, shared) = (device.default_queue()?, &native(&device)?.0);
        shared.stream.lock().sentinel = Some(Sentinel::new(&shared.context)?);
        assert_eq!(launch(&queue)?, launch(&queue)?);
        // As if a pass had been recorded, and had not reached its end.
        shared.stream.lock().sentinel.as_mut().unwrap().passes += 1;
        assert!(matches!(launch(&queue), Err(Error::DeviceLost { .. })));
    }
    Ok(())
}

#[test]
fn without_timestamps_an_event_has_the_time_of_the_host() -> Result<()> {
    for device in devices(|adapter| adapter.info.has(Aspect::QueueProfiling)) {
        native(&device)?.0.has_clock.set(false).unwrap();
        let queue = device.create_profiling_queue(Order::InOrder)?;
        let event = neighbours(&queue, NdRange::groups(1, 256), &mut queue.zeros(256)?)?;
        assert!(event.elapsed()? > Duration::ZERO);
    }
    Ok(())
}

#[test]
fn a_timed_copy_has_nothing_left_to_compile() -> Result<()> {
    for device in devices(|adapter| adapter.info.has(Aspect::QueueProfiling)) {
        device.create_profiling_queue(Order::InOrder)?;
        let copiers = &native(&device)?.0.copiers;
        for copier in [&copiers.bytes, &copiers.vectors] {
            assert!(copier.get().is_some_and(|it| !it.awaits_first_dispatch.load(Relaxed)));
        }
    }
    Ok(())
}

/// Devices whose one size of sub-group is taken for `guess` of it.
fn guessing(guess: fn(usize) -> usize) -> Vec<Device> {
    devices(|Adapter { info, .. }| {
        let has_one_size = info.has(Aspect::SubGroups) && info.sub_group_sizes.len() == 1;
        info.sub_group_sizes = vec![guess(info.sub_group_size())];
        info.sub_groups_are_assumed = true;
        has_one_size
    })
}

#[test]
fn a_wider_sub_group_serves_as_several() -> Result<()> {
    for device in guessing(|size| size / 2) {
        let last = device.info().sub_group_size() as u32 - 1;
        assert_eq!(launch(&device.default_queue()?)?, Vec::from_iter((0..256).map(|i| i ^ last)));
    }
    Ok(())
}

#[test]
fn a_narrower_sub_group_is_a_fault() -> Result<()> {
    for device in guessing(|size| size * 2) {
        let error = launch(&device.default_queue()?).unwrap_err();
        assert!(matches!(error, Error::KernelFault { .. }), "{error}");
        assert!(error.to_string().contains("COMPAT_SUB_GROUPS=0"), "{error}");
    }
    Ok(())
}
