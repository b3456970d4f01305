//! `COMPAT_PROFILE`, as a process's own output, and what an event's time leaves out.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use compat::prelude::*;
use compat::{Aspect, Backend, DeviceKind, Result};
use serde_json::Value;

use crate::child::{ROLE, child, selector_of};
use crate::common::{Suite, compiles_quickly};
use crate::kernels::{add, blend, slowly_store};

pub fn register(suite: &mut Suite) {
    suite.case("profiling::table_and_trace", table_and_trace);
    suite
        .case(
            "profiling::a_second_pipeline_counts_as_compiling",
            a_second_pipeline_counts_as_compiling,
        )
        .only_if(|device| device.info().backend == Backend::Wgpu, "needs wgpu")
        .needs(Aspect::QueueProfiling);
    suite
        .case(
            "profiling::compiling_after_a_wait_for_another_device",
            compiling_after_another_device,
        )
        .only_if(|device| !compiles_quickly(device), "needs a CPU's driver")
        .needs(Aspect::QueueProfiling);
    suite.once("profiling::settings", settings);
    suite
        .case("profiling::elapsed_leaves_out_compiling", elapsed_leaves_out_compiling)
        .needs(Aspect::QueueProfiling)
        .exclusive();
    suite
        .case("profiling::elapsed_leaves_out_later_compiling", elapsed_leaves_out_later_compiling)
        .only_if(is_opencl_on_cpu, "needs OpenCL on a CPU")
        .exclusive();
}

pub fn play(role: &str) -> Option<Result<String>> {
    match role {
        "profiled" => Some(profiled()),
        "apart_then_together" => Some(apart_then_together()),
        "after_another_device" => Some(after_another_device()),
        "new_kernels" => Some(new_kernels()),
        _ => None,
    }
}

/// It never waits for its last work.
fn profiled() -> Result<String> {
    let queue = compat::get_default_queue()?;
    let mut x = queue.upload(&[0u32; 512])?;
    add(&queue, 512, 1, &mut x)?;
    x.to_vec()?;
    let graph = queue.record(|queue| add(queue, 512, 1, &mut x).map(drop))?;
    (0..4).try_for_each(|_| queue.replay(&graph).map(drop))?;
    std::mem::forget((x, graph));
    Ok(String::new())
}

fn standard_error(role: &str, selector: &str, setting: &str) -> String {
    let mut command = Command::new(env::current_exe().unwrap());
    command.env(ROLE, role).env("COMPAT_DEVICE_SELECTOR", selector).env("COMPAT_PROFILE", setting);
    let output = command.output().unwrap();
    assert!(output.status.success() && output.stdout.is_empty(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

/// The words of the table's row of this name.
fn row<'a>(table: &'a str, name: &str) -> Vec<&'a str> {
    let rest = table.lines().find_map(|line| line.trim_start().strip_prefix(name));
    rest.unwrap_or_else(|| panic!("{name} is not in {table}")).split_whitespace().collect()
}

fn read_trace(file: &Path) -> Vec<Value> {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

/// When each of a trace's events of this name starts.
fn starts(trace: &[Value], name: &str) -> Vec<f64> {
    let named = trace.iter().filter(|event| event["name"] == name);
    named.map(|event| event["ts"].as_f64().unwrap()).collect()
}

/// The trace of a role that is played on the queue's device.
fn trace_of(role: &str, queue: &Queue) -> Vec<Value> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("trace.json");
    standard_error(role, &selector_of(queue.device()), file.to_str().unwrap());
    read_trace(&file)
}

fn table_and_trace(queue: &Queue) -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("My Trace.json");
    let table =
        standard_error("profiled", &selector_of(queue.device()), &format!(" {} ", file.display()));
    let kernel = row(&table, "add");
    assert!(kernel[0] == "5" && kernel[2].parse::<f64>().unwrap() > 0.0, "{table}");
    for copy in ["host to device", "device to host"].map(|name| row(&table, name)) {
        assert_eq!([copy[0], copy[2], copy[3]], ["1", "2.0", "KiB"]);
    }

    let trace = read_trace(&file);
    let starts = |name| starts(&trace, name);
    assert!(!starts("compile add").is_empty());
    if queue.device().has(Aspect::QueueProfiling) {
        let names = ["host to device", "add", "device to host"];
        assert_eq!(names.map(|name| starts(name).len()), [1, 5, 1]);
        assert!(names.map(|name| starts(name)[0]).is_sorted() && starts("add").is_sorted());
    }
    Ok(())
}

/// One kernel reads and writes two allocations, and then twice the halves of one.
fn apart_then_together() -> Result<String> {
    let queue = compat::get_default_queue()?;
    let (mut x, y) = (queue.zeros::<u32>(64)?, queue.zeros::<u32>(64)?);
    blend(&queue, 32, 1, 1, &y, &mut x)?;
    let (low, mut high) = x.split_at_mut(32)?;
    (0..2).try_for_each(|_| blend(&queue, 32, 1, 1, &low, &mut high).map(drop))?;
    queue.wait().map(|()| String::new())
}

fn a_second_pipeline_counts_as_compiling(queue: &Queue) -> Result<()> {
    let trace = trace_of("apart_then_together", queue);
    let (launches, compiles) = (starts(&trace, "blend"), starts(&trace, "compile blend"));
    let last_compile = *compiles.last().unwrap();
    assert!(launches[0] < last_compile && last_compile < launches[1], "{launches:?}, {compiles:?}");
    Ok(())
}

/// A kernel that recording has compiled is first launched while its queue waits for another device.
fn after_another_device() -> Result<String> {
    let (queue, other) =
        (compat::get_default_queue()?, Device::posing_host(16, false)?.default_queue()?);
    let (mut x, mut y) = (queue.zeros::<u32>(64)?, other.zeros::<u32>(64)?);
    queue.record(|queue| add(queue, 64, 1, &mut x).map(drop))?;
    queue.wait_for(&slowly_store(&other, &mut y, 1)?)?;
    (0..2).try_for_each(|_| add(&queue, 64, 1, &mut x).map(drop))?;
    assert_eq!(x.to_vec()?, [2; 64]);
    Ok(String::new())
}

fn compiling_after_another_device(queue: &Queue) -> Result<()> {
    let trace = trace_of("after_another_device", queue);
    let (launches, compiles) = (starts(&trace, "add"), starts(&trace, "compile add"));
    let [_when_recorded, at_first_launch] = compiles[..] else { panic!("{compiles:?}") };
    assert!(at_first_launch < launches[0], "{launches:?}, {compiles:?}");
    Ok(())
}

fn settings() -> Result<()> {
    for on in ["1", " TRUE ", "on"] {
        assert_eq!(row(&standard_error("profiled", "host:0", on), "add")[0], "5");
    }
    for off in ["", "0", "Off"] {
        assert_eq!(standard_error("profiled", "host:0", off), "");
    }
    let folder = tempfile::tempdir().unwrap();
    for path in [folder.path().into(), folder.path().join("missing/trace.json")] {
        let message = child("profiled", &[("COMPAT_PROFILE", path.to_str().unwrap())]);
        assert!(message.starts_with("error: COMPAT_PROFILE: cannot write a trace to"), "{message}");
    }
    Ok(())
}

/// Far longer than the work takes, however busy the machine is.
const TRACING: Duration = Duration::from_secs(3);

#[kernel]
fn slow_to_trace(x: &mut Global<u32>) {
    thread::sleep(TRACING);
    x.store_if(global_id(), 1u32, global_id() < x.len());
}

/// It runs alone, since a device's queues may share one stream. Another case would add its own time, or hand a marker that
/// is held back to the driver.
fn elapsed_leaves_out_compiling(queue: &Queue) -> Result<()> {
    let queue = queue.device().create_profiling_queue(Order::InOrder)?;
    let mut x = queue.zeros::<u32>(8)?;
    let both = queue.sequence(|queue| {
        queue.zero(&mut x)?;
        queue.flush()?;
        slow_to_trace(queue, 8, &mut x).map(drop)
    })?;
    assert!(both.elapsed()? < TRACING, "{:?}", both.elapsed()?);
    Ok(())
}

/// Its barriers make it slow to compile for a CPU.
#[kernel]
fn stamp(salt: Const<u32>, x: &mut Global<u32>) {
    #[unroll]
    for step in 0..8usize {
        x.store_if(step, *salt, global_id() == step);
        barrier();
    }
}

/// Each launch is under way while the next kernel compiles. New constants get past the driver's own cache.
fn new_kernels() -> Result<String> {
    let queue = compat::get_current_device()?.create_profiling_queue(Order::InOrder)?;
    let (mut x, start) = (queue.zeros::<u32>(8)?, Instant::now());
    let launches =
        (0..4).map(|kernel| stamp(&queue, 1 << 20, std::process::id() * 4 + kernel, &mut x));
    let launches = launches.collect::<Result<Vec<_>>>()?;
    let working = launches.iter().map(|launch| launch.elapsed()).sum::<Result<Duration>>()?;
    assert!(working < start.elapsed() / 8, "{working:?} of {:?}", start.elapsed());
    Ok("done".into())
}

fn is_opencl_on_cpu(device: &Device) -> bool {
    (device.info().backend, device.info().kind) == (Backend::OpenCl, DeviceKind::Cpu)
}

/// Only a kernel that is kept on disk has its binary made at once.
fn elapsed_leaves_out_later_compiling(queue: &Queue) -> Result<()> {
    let (cache, selector) = (tempfile::tempdir().unwrap(), selector_of(queue.device()));
    let variables = [
        ("COMPAT_DEVICE_SELECTOR", selector.as_str()),
        ("COMPAT_CACHE_DIR", cache.path().to_str().unwrap()),
    ];
    assert_eq!(child("new_kernels", &variables), "done");
    Ok(())
}
