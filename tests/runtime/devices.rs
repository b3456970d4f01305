//! The list of devices, their descriptions, and the current device.

use std::thread;

use compat::{Backend, Config, Device, DeviceKind, Error, Order, Queue, Result, parse_version};

use crate::common::{Suite, assert_error};

pub fn register(suite: &mut Suite) {
    suite.once("devices::versions", versions);
    suite.once("devices::look_ups", look_ups);
    suite.once("devices::listing_and_filtering", listing_and_filtering);
    suite.once("devices::each_gpu_once", each_gpu_once);
    suite.once("devices::host_memory", host_memory);
    suite.once("devices::posing_hosts", posing_hosts);
    suite.once("devices::configure_too_late", configure_too_late);
    suite.once("devices::handles_cross_threads", handles_cross_threads);
    suite.case("devices::description", description);
    suite.case("devices::selection_is_per_thread", selection_is_per_thread).exclusive();
}

fn versions() -> Result<()> {
    for text in ["3.0", "3.0 NEO", "OpenCL 3.0 NEO", "OpenCL 3.0 (Build 0)"] {
        assert_eq!(parse_version(text), Some((3, 0)), "{text}");
    }
    for (major, minor) in [(8, 6), (8, 0), (7, 5), (1, 3), (11, 4), (0, 1)] {
        assert_eq!(parse_version(&format!("{major}.{minor}")), Some((major, minor)));
    }
    assert_eq!(parse_version("OpenCL 2.1 AMD-APP"), Some((2, 1)));
    assert_eq!(parse_version("gfx1030"), Some((1030, 0)));
    assert_eq!(parse_version("gfx90a:sramecc+:xnack-"), Some((90, 0)));
    assert_eq!(parse_version("1.x"), Some((1, 0)));
    for text in ["", "OpenCL", &"9".repeat(30)] {
        assert_eq!(parse_version(text), None, "{text}");
    }
    Ok(())
}

fn look_ups() -> Result<()> {
    let (devices, count) = (compat::devices()?, compat::device_count()?);
    assert_eq!(devices.len(), count);
    for (id, device) in devices.iter().enumerate() {
        assert_eq!((&compat::get_device(id)?, device.id()), (device, id));
        assert_eq!(compat::get_device_id(device)?, id);
    }
    let names_count = |text: &str| text.contains(&format!("count is {count}"));
    assert_error!(compat::get_device(count), Error::NoDevice(text) if names_count(&text));
    match devices.iter().any(|device| device.info().kind == DeviceKind::Cpu) {
        true => assert_eq!(compat::cpu_device()?.info().kind, DeviceKind::Cpu),
        false => assert_error!(compat::cpu_device(), Error::NoDevice(_)),
    }
    for (backend, reason) in compat::unavailable_backends()? {
        assert!(
            !reason.is_empty() && devices.iter().all(|device| device.info().backend != backend)
        );
    }
    Ok(())
}

fn listing_and_filtering() -> Result<()> {
    let devices = compat::devices()?;
    let mut text = Vec::new();
    compat::list_devices(&mut text)?;
    let text = String::from_utf8_lossy(&text);
    assert_eq!(text.lines().count(), devices.len());
    for (line, device) in text.lines().zip(&devices) {
        assert!(line.starts_with(&format!("{}  {device}", device.id())), "{line}");
        let found = compat::filter_devices(&["no such name", &device.info().name])?;
        assert!(found.contains(device));
        assert!(found.iter().all(|other| other.info().name.contains(&device.info().name)));
    }
    assert_eq!(compat::filter_devices(&["no such name"])?, []);
    assert_error!(compat::list_devices(&mut [0u8; 2][..]), Error::Driver { .. });
    Ok(())
}

fn each_gpu_once() -> Result<()> {
    let gpus = compat::gpus()?;
    assert!(gpus.iter().all(|gpu| gpu.info().kind == DeviceKind::Gpu));
    for device in compat::devices()?.iter().filter(|device| device.info().kind == DeviceKind::Gpu) {
        let Some(uuid) = device.info().uuid else { continue };
        let cards: Vec<_> = gpus.iter().filter(|gpu| gpu.info().uuid == Some(uuid)).collect();
        assert!(matches!(cards[..], [best] if best.id() <= device.id()), "{device}: {cards:?}");
    }
    Ok(())
}

fn host_memory() -> Result<()> {
    let memory = compat::host_memory();
    assert!(Some(0) < memory.free_bytes && memory.free_bytes <= memory.total_bytes, "{memory:?}");
    Ok(())
}

fn posing_hosts() -> Result<()> {
    let device = Device::posing_host(32, false)?;
    assert_eq!((device.label(), device.info().sub_group_size()), ("pose32", 32));
    assert_eq!(device, Device::posing_host(32, false)?);
    assert_ne!(device, Device::posing_host(32, true)?);
    assert_error!(compat::get_device_id(&device), Error::NoDevice(_));
    assert_error!(Device::posing_host(0, false), Error::InvalidArgument(_));
    Ok(())
}

fn configure_too_late() -> Result<()> {
    let count = compat::device_count()?;
    let config = Config::default().backends([Backend::Host]);
    assert_error!(compat::configure(config), Error::InvalidConfig { .. });
    assert_eq!(compat::device_count()?, count);
    Ok(())
}

fn handles_cross_threads() -> Result<()> {
    fn share<T: Send + Sync>(value: T) -> T {
        thread::scope(|scope| scope.spawn(|| value).join().unwrap())
    }
    let queue = share(compat::get_current_device()?).create_queue(Order::InOrder)?;
    let (context, buffer) = share((queue.context(), queue.filled(2, 5u8)?));
    let (queue, event, view) =
        share((queue.clone(), queue.sequence(|_| Ok(()))?, buffer.view(1..)?));
    let (pending, mut managed, pinned) =
        share((queue.download(&view)?, queue.managed(1)?, queue.pinned(1)?));
    queue.write_async(&mut share(managed.view_mut(..)?), &pinned)?;
    event.wait()?;
    assert_eq!(
        (context.device(), pending.wait()?, managed.get(0)?),
        (queue.device(), vec![5], 0u8)
    );
    Ok(())
}

fn description(queue: &Queue) -> Result<()> {
    let (device, info) = (queue.device(), queue.device().info());
    assert!(!info.name.is_empty() && device.label().starts_with(&info.backend.to_string()));
    assert!(info.max_work_group_size >= 64 && info.local_memory_bytes >= 16 << 10);
    assert!(
        info.max_work_item_sizes.iter().chain(&info.max_nd_range_groups).all(|&limit| limit > 0)
    );
    assert!(info.global_memory_bytes.is_none_or(|total| info.max_allocation_bytes <= total));
    assert!(info.aspects.iter().all(|&aspect| device.has(aspect)));
    let memory = device.memory()?;
    assert!(memory.total_bytes.is_none_or(|total| memory.free_bytes.unwrap_or(0) <= total));
    assert_eq!((queue.context(), queue.context().device()), (device.context()?, device));

    let mut copy = info.clone();
    copy.compute_units = Some(0);
    assert_ne!(&copy, info);
    Ok(())
}

fn selection_is_per_thread(queue: &Queue) -> Result<()> {
    let (device, default) = (queue.device(), compat::get_current_device()?);
    let selector = device.to_string().split(' ').next().unwrap_or_default().to_uppercase();
    let select = || {
        assert_eq!(compat::get_current_device()?, default);
        assert_eq!(&compat::select_device(device.id())?, device);
        assert_eq!(compat::select_device(&default)?, default);
        assert_eq!(&compat::select_device(&selector)?, device);

        assert_error!(compat::select_device(compat::device_count()?), Error::NoDevice(_));
        assert_error!(compat::select_device("host:gpu"), Error::NoDevice(_));
        assert_error!(compat::select_device("hots:0"), Error::InvalidConfig { .. });
        assert_eq!(compat::get_current_device_id()?, device.id());
        assert_eq!(compat::get_default_context()?, device.context()?);

        let created = compat::create_queue(Order::InOrder)?;
        compat::set_default_queue(&created)?;
        assert_eq!(
            (compat::get_default_queue()?, created.device()),
            (device.default_queue()?, device)
        );
        assert_eq!(compat::get_default_queue()?, created);
        let event = crate::kernels::slowly_store(queue, &mut queue.zeros(1)?, 1)?;
        compat::wait()?;
        assert!(event.is_complete()?);
        Ok(())
    };
    thread::scope(|scope| scope.spawn(select).join().unwrap())?;
    assert_eq!(compat::get_current_device()?, default);
    Ok(())
}
