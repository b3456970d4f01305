//! Variables and configuration, each in a process of its own: this executable, as a child.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use compat::prelude::*;
use compat::{Backend, Config, Device, DeviceInfo, Queue, Result};

use crate::child::{child, finish, limit_address_space, selector_of, start};
use crate::common::Suite;
use crate::kernels::add;

pub fn register(suite: &mut Suite) {
    suite.once("environment::backends", backends);
    suite.once("environment::selectors", selectors);
    suite.once("environment::mistakes", mistakes);
    suite.once("environment::check", check);
    suite.once("environment::configuration", configuration);
    suite.once("environment::pose", pose);
    if cfg!(target_os = "linux") {
        suite.once("environment::excluded_drivers_stay_unloaded", excluded_drivers_stay_unloaded);
        suite.once("environment::missing_drivers", missing_drivers);
        suite.once("environment::memory_pressure", memory_pressure);
    }
    suite.case("environment::first_use_on_eight_threads", first_use_on_eight_threads);
    let generates_source = |device: &Device| device.info().backend != Backend::Host;
    suite.case("environment::directories_as_typed", directories_as_typed).only_if(
        |device| device.info().backend == Backend::OpenCl && cfg!(unix),
        "one backend is enough",
    );
    suite.case("environment::dump", dump).only_if(generates_source, "generates no source");
    let caches = |device: &Device| matches!(device.info().backend, Backend::Cuda | Backend::OpenCl);
    suite.case("environment::cache", cache).only_if(caches, "keeps no compiled kernels");
}

fn labels(devices: &[Device]) -> String {
    devices.iter().map(Device::label).collect::<Vec<_>>().join(" ")
}

/// The same name and signature for each step, as a kernel has before and after an edit.
#[device]
fn helper(x: Val<u32>, step: u32) -> Val<u32> {
    x + step
}

#[kernel]
fn edited(step: Const<u32>, x: &mut Global<u32>) {
    let i = global_id();
    if i < x.len() {
        x[i] = helper(x[i], *step);
    }
}

#[kernel]
fn race(x: &mut Global<u32>) {
    x[0usize] = global_id() as u32;
}

pub fn play(role: &str) -> Result<String> {
    let list = || Ok(labels(&compat::devices()?));
    let (role, argument) = role.split_once(' ').unwrap_or((role, ""));
    match role {
        "configure" => {
            let config = Config::default().backends([Backend::Host]).check(true).no_cache();
            compat::configure(config.default_device(argument))?;
            Ok(format!("{}; {}", list()?, compat::get_current_device()?.label()))
        }
        "default" => {
            compat::configure(Config::default().default_device(argument))?;
            thread::spawn(|| Ok(compat::get_current_device()?.label().into())).join().unwrap()
        }
        "pose" => {
            compat::configure(Config::default().backends([Backend::Host]).pose(argument))?;
            play("describe")
        }
        "describe" => {
            let device = compat::get_current_device()?;
            let DeviceInfo { local_memory_bytes, matrix_shapes, .. } = device.info();
            let (lanes, shapes) = (device.info().sub_group_size(), matrix_shapes.len());
            Ok(format!("{} KiB, {lanes} lanes, {shapes} shapes", local_memory_bytes >> 10))
        }
        "directories" => {
            let config = Config::default().cache_dir(format!("{argument}/cache"));
            compat::configure(config.dump_dir(format!("{argument}/dump")))?;
            play("step 1")
        }
        "step" => {
            let queue = compat::get_default_queue()?;
            let mut x = queue.upload(&[10])?;
            edited(&queue, 1, argument.parse::<u32>().unwrap(), &mut x)?;
            Ok(x.get(0)?.to_string())
        }
        "race" => {
            compat::configure(Config::default().check(argument == "checked"))?;
            let queue = compat::get_default_queue()?;
            race(&queue, 8, &mut queue.zeros(1)?)?.wait().map(|()| "unnoticed".into())
        }
        "threads" => {
            let work = |amount: u32| -> Result<String> {
                let (devices, queue) = (list()?, compat::get_default_queue()?);
                let mut x = queue.zeros(1)?;
                add(&queue, 1, amount, &mut x)?;
                Ok(format!("{devices}={} ", x.get(0)?))
            };
            thread::scope(|scope| {
                let threads: Vec<_> = (0..8).map(|n| scope.spawn(move || work(n))).collect();
                threads.into_iter().map(|thread| thread.join().unwrap()).collect()
            })
        }
        "pressure" => under_pressure(),
        "libraries" => list().map(|_| fs::read_to_string("/proc/self/maps").unwrap()),
        "unavailable" => {
            let start = Instant::now();
            let reasons = compat::unavailable_backends()?;
            // ocl's own listing sleeps for ten seconds when there is no platform.
            assert!(start.elapsed() < Duration::from_secs(5));
            Ok(reasons.iter().map(|(backend, reason)| format!("{backend}: {reason}\n")).collect())
        }
        _ => list(),
    }
}

/// Allocates in an address space with room for one large buffer, but not for two.
fn under_pressure() -> Result<String> {
    let queue = compat::get_default_queue()?;
    let small = queue.filled(1, 7u8)?;
    small.get(0)?;
    limit_address_space(380 << 20);

    drop(queue.zeros::<u8>(200 << 20)?);
    let _kept = queue.zeros::<u8>(240 << 20)?;
    let refusal = queue.zeros::<u8>(200 << 20).unwrap_err();
    Ok(format!("{} {refusal}", small.get(0)?))
}

#[track_caller]
fn assert_error_with(output: &str, words: &[&str]) {
    assert!(
        output.starts_with("error: ") && words.iter().all(|word| output.contains(word)),
        "{output}"
    );
}

/// The labels in `all` that start with one of the backends, in the order of the backends.
fn only(all: &str, backends: &[&str]) -> String {
    let of = |&backend| all.split(' ').filter(move |label| label.starts_with::<&str>(backend));
    backends.iter().flat_map(of).collect::<Vec<_>>().join(" ")
}

fn backends() -> Result<()> {
    let list = |value| child("list", &[("COMPAT_BACKEND", value)]);
    let all = child("list", &[]);
    assert_eq!(list("  "), all);
    assert_eq!(list(" HoSt "), "host0");
    assert_eq!(list("host, OpenCL,"), only(&all, &["host", "opencl"]));
    assert_eq!(list("wgpu,cuda,host,wgpu"), only(&all, &["wgpu", "cuda", "host"]));
    Ok(())
}

fn selectors() -> Result<()> {
    let list = |value| child("list", &[("COMPAT_DEVICE_SELECTOR", value)]);
    let all = list("");
    let without =
        |backend| all.split(' ').filter(|l| !l.starts_with(backend)).collect::<Vec<_>>().join(" ");
    assert_eq!(list("*:*"), all);
    assert_eq!(list(" Host : CPU "), "host0");
    assert_eq!(list("!opencl:*"), without("opencl"));
    assert_eq!(list("wgpu:*;host:0;!wgpu:*"), "host0");
    let both = [("COMPAT_BACKEND", "host"), ("COMPAT_DEVICE_SELECTOR", "*:0")];
    assert_eq!(child("list", &both), "host0");
    Ok(())
}

fn mistakes() -> Result<()> {
    for (name, value, words) in [
        ("COMPAT_BACKEND", "cdua", &["`cdua`", "cuda, opencl, wgpu and host"][..]),
        ("COMPAT_BACKEND", "host,metal", &["`metal`"]),
        ("COMPAT_DEVICE_SELECTOR", "host", &["colon", "host:*"]),
        ("COMPAT_DEVICE_SELECTOR", "host:first", &["`first`", "index"]),
        ("COMPAT_DEVICE_SELECTOR", "host:1", &["no device matches", "found host:0"]),
        ("COMPAT_DEVICE_SELECTOR", "!*:*", &["no device matches", "found host:0"]),
        ("COMPAT_CHECK", "maybe", &["`maybe`"]),
        ("COMPAT_POSE", "apple", &["`apple`", "apple-m2"]),
        ("COMPAT_SUB_GROUPS", "32", &["`32`"]),
    ] {
        assert_error_with(&child("list", &[(name, value)]), &[&[name], words].concat());
    }
    let apart = [("COMPAT_BACKEND", "host"), ("COMPAT_DEVICE_SELECTOR", "opencl:*")];
    assert_error_with(&child("list", &apart), &["COMPAT_BACKEND", "COMPAT_DEVICE_SELECTOR"]);
    Ok(())
}

fn check() -> Result<()> {
    let race = |role, value| child(role, &[("COMPAT_BACKEND", "host"), ("COMPAT_CHECK", value)]);
    assert_eq!(race("race", ""), "unnoticed");
    assert_eq!(race("race checked", "0"), "unnoticed");
    assert_error_with(&race("race", " 1 "), &["`race`", "environment.rs"]);
    assert_error_with(&race("race checked", ""), &["`race`", "environment.rs"]);
    Ok(())
}

fn configuration() -> Result<()> {
    assert_eq!(child("configure host:0", &[]), "host0; host0");
    assert_error_with(&child("configure cuda:0", &[]), &["`cuda:0`", "0 is host:0"]);
    assert_error_with(&child("configure cuda", &[]), &["Config::default_device"]);
    assert_eq!(child("configure cuda:0", &[("COMPAT_BACKEND", "host")]), "host0; host0");
    let all = child("list", &[]);
    let overruled = child("configure host:0", &[("COMPAT_DEVICE_SELECTOR", "*:*")]);
    assert_eq!(overruled, format!("{all}; host0"));
    for device in compat::devices()? {
        assert_eq!(child(&format!("default {}", selector_of(&device)), &[]), device.label());
    }
    Ok(())
}

fn pose() -> Result<()> {
    let (apple, minimum) = ("32 KiB, 32 lanes, 2 shapes", "16 KiB, 1 lanes, 0 shapes");
    assert_eq!(child("describe", &[("COMPAT_POSE", " Apple_M2 ")]), apple);
    assert_eq!(child("pose apple-m2", &[]), apple);
    assert_eq!(child("pose apple-m2", &[("COMPAT_POSE", "webgpu-minimum")]), minimum);
    let without = child("pose apple-m2", &[("COMPAT_SUB_GROUPS", "off")]);
    assert_eq!(without, "32 KiB, 1 lanes, 0 shapes");
    assert_error_with(&child("pose apple", &[]), &["Config::pose", "`apple`"]);

    let all = child("list", &[]);
    assert_eq!(child("list", &[("COMPAT_POSE", "dx12")]), format!("host1 {all}"));
    assert_eq!(child("list", &[("COMPAT_POSE", "off")]), all);
    Ok(())
}

fn excluded_drivers_stay_unloaded() -> Result<()> {
    for variable in
        [("COMPAT_BACKEND", "host"), ("COMPAT_DEVICE_SELECTOR", "!cuda:*;!opencl:*;!wgpu:*")]
    {
        let maps = child("libraries", &[variable]);
        assert!(maps.contains("[stack]"));
        for library in ["libcuda", "libnvrtc", "libOpenCL", "libvulkan"] {
            assert!(!maps.contains(library), "{library} is loaded under {variable:?}");
        }
    }
    Ok(())
}

fn missing_drivers() -> Result<()> {
    let empty = tempfile::tempdir().unwrap();
    let no_file = empty.path().join("none.json");
    let hidden = [
        ("CUDA_VISIBLE_DEVICES", ""),
        ("OCL_ICD_VENDORS", text(empty.path())),
        ("OCL_ICD_FILENAMES", ""),
        ("VK_DRIVER_FILES", text(&no_file)),
        ("VK_ICD_FILENAMES", text(&no_file)),
    ];
    assert_eq!(child("list", &hidden), "host0");
    let reasons = child("unavailable", &hidden);
    let named: Vec<_> = reasons.lines().filter_map(|line| line.split_once(": ")).collect();
    assert!(matches!(named[..], [("cuda", _), ("opencl", _), ("wgpu", _)]), "{reasons}");
    let output = child("list", &[&hidden[..], &[("COMPAT_BACKEND", "opencl")]].concat());
    assert_error_with(&output, &["opencl is unavailable", named[1].1, "host:0"]);
    Ok(())
}

fn memory_pressure() -> Result<()> {
    let output = child("pressure", &[("COMPAT_BACKEND", "host"), ("MALLOC_ARENA_MAX", "1")]);
    assert!(output.starts_with("7 cannot allocate 200.0 MiB on host:0"), "{output}");
    Ok(())
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

fn files_in(directory: &Path) -> Vec<std::path::PathBuf> {
    fs::read_dir(directory).into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

fn first_use_on_eight_threads(queue: &Queue) -> Result<()> {
    let output = child("threads", &[("COMPAT_DEVICE_SELECTOR", &selector_of(queue.device()))]);
    let expected: String = (0..8).map(|n| format!("{}={n} ", queue.device().label())).collect();
    assert_eq!(output, expected);
    Ok(())
}

fn dump(queue: &Queue) -> Result<()> {
    let (root, selector) = (tempfile::tempdir().unwrap(), selector_of(queue.device()));
    let (configured, set) = (root.path().join("dump"), root.path().join("Set By Hand"));
    let role = format!("directories {}", text(root.path()));
    let run =
        |value| child(&role, &[("COMPAT_DEVICE_SELECTOR", &selector), ("COMPAT_DUMP_DIR", value)]);
    assert_eq!(run(text(&set)), "11");
    let dumped = files_in(&set);
    let is_ir = |file: &Path| text(file).ends_with(".ir");
    assert!(dumped.iter().all(|file| text(file).contains("edited-")), "{dumped:?}");
    assert_eq!((dumped.len(), dumped.iter().filter(|file| is_ir(file)).count()), (2, 1));
    assert!(!configured.exists() && !root.path().join("cache").exists());
    assert_eq!((run("").as_str(), files_in(&configured).len()), ("11", 2));
    assert_error_with(&run(text(&dumped[0])), &["COMPAT_DUMP_DIR", "cannot write"]);
    Ok(())
}

fn cache(queue: &Queue) -> Result<()> {
    let (root, selector) = (tempfile::tempdir().unwrap(), selector_of(queue.device()));
    let directory = root.path().join("cache");
    let launch = |role: &str, cache: &str| {
        start(role, &[("COMPAT_DEVICE_SELECTOR", &selector), ("COMPAT_CACHE_DIR", cache)])
    };
    let configured = format!("directories {}", text(root.path()));
    assert_eq!(finish(launch(&configured, " OFF ")), "11");
    assert!(!directory.exists());

    let cold: Vec<_> = (0..8).map(|_| launch(&configured, "")).collect();
    assert!(cold.into_iter().map(finish).all(|output| output == "11"));
    let [entry] = &files_in(&directory)[..] else { panic!("{:?}", files_in(&directory)) };

    let whole = fs::read(entry).unwrap();
    fs::write(entry, &whole[..whole.len() / 2]).unwrap();
    assert_eq!(finish(launch("step 1", text(&directory))), "11");
    assert!(fs::read(entry).unwrap().len() > whole.len() / 2);

    assert_eq!(finish(launch("step 2", text(&directory))), "12");
    assert_eq!(files_in(&directory).len(), 2);
    // Nobody can make a directory under a file, whereas root can write to a read-only directory.
    assert_eq!(finish(launch("step 1", text(&entry.join("unwritable")))), "11");
    Ok(())
}

fn directories_as_typed(queue: &Queue) -> Result<()> {
    let (home, selector) = (tempfile::tempdir().unwrap(), selector_of(queue.device()));
    let run = |name, value| {
        child(
            "step 1",
            &[("COMPAT_DEVICE_SELECTOR", &selector), ("HOME", text(home.path())), (name, value)],
        )
    };
    for word in ["0", "None", "OFF", "false"] {
        assert_eq!([run("COMPAT_CACHE_DIR", word), run("COMPAT_DUMP_DIR", word)], ["11", "11"]);
        assert!(!Path::new(word).exists());
    }
    assert_eq!(run("COMPAT_CACHE_DIR", "~/k"), "11");
    assert_eq!(files_in(&home.path().join("k")).len(), 1);
    assert_error_with(&run("COMPAT_DUMP_DIR", "1"), &["COMPAT_DUMP_DIR", "directory"]);
    Ok(())
}
