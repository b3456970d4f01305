//! The list of devices, made once at first use.

use std::fmt::Display;
use std::io;

use once_cell::sync::OnceCell;

use super::config::{CONFIG, Settings};
use super::device::Place;
use super::selector::sealed::Choice;
use super::selector::{BACKENDS, Selector};
use crate::backend::DeviceInfoApi;
use crate::backends::{self, AnyAdapter, host};
use crate::error::Bytes;
use crate::{Backend, Device, DeviceInfo, DeviceKind, Error, MemoryInfo, Result};

static REGISTRY: OnceCell<Registry> = OnceCell::new();

pub(super) struct Registry {
    devices: Vec<Device>,
    pub default: Device,
    unavailable: Vec<(Backend, String)>,
}

/// The devices if they have been listed, and otherwise none.
pub(super) fn listed() -> &'static [Device] {
    REGISTRY.get().map_or(&[], |registry| &registry.devices)
}

pub(super) fn registry() -> Result<&'static Registry> {
    if let Some(registry) = REGISTRY.get() {
        return Ok(registry);
    }
    // Held throughout, so that `configure` either comes first or fails.
    let config = CONFIG.lock();
    let load = || Registry::load(Settings::for_devices(config.clone().unwrap_or_default())?);
    REGISTRY.get_or_try_init(load)
}

/// Orders devices of no stated preference: discrete GPUs, integrated ones, the host, the rest.
fn rank(info: &DeviceInfo) -> impl Ord + use<> {
    let class = match (info.kind, info.backend) {
        (DeviceKind::Gpu, _) if info.integrated != Some(true) => 0,
        (DeviceKind::Gpu, _) => 1,
        (_, Backend::Host) => 2,
        _ => 3,
    };
    let native_to_system = cfg!(target_os = "macos") && info.backend == Backend::Wgpu;
    (class, !native_to_system, info.backend)
}

impl Registry {
    fn load(settings: Settings) -> Result<Self> {
        let Settings { backends: preferred, selector, check, .. } = &settings;
        let preference = |backend| match preferred {
            Some(preferred) => preferred.iter().position(|&other| other == backend),
            None => Some(0),
        };
        let is_wanted = |backend| {
            preference(backend).is_some() && selector.as_ref().is_none_or(|s| s.admits(backend))
        };

        let (mut found, mut unavailable) = (Vec::new(), Vec::new());
        // The host loads nothing, and an error should mention it.
        for backend in BACKENDS.into_iter().filter(|&b| b == Backend::Host || is_wanted(b)) {
            match backends::enumerate(backend, *check) {
                Ok(adapters) if adapters.is_empty() => {
                    unavailable.push((backend, "its driver reports no device".into()));
                }
                Ok(adapters) => found.extend(adapters.into_iter().enumerate()),
                Err(reason) => unavailable.push((backend, reason)),
            }
        }
        let (mut chosen, others): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|(index, adapter)| {
                let DeviceInfo { backend, kind, .. } = *adapter.info();
                is_wanted(backend)
                    && selector.as_ref().is_none_or(|s| s.accepts(backend, kind, *index))
            });
        if chosen.is_empty() && settings.pose.is_none() {
            let skipped = BACKENDS.into_iter().filter(|&b| b != Backend::Host && !is_wanted(b));
            return Err(nothing_chosen(&settings, &others, &unavailable, skipped.collect()));
        }

        chosen
            .sort_by_key(|(_, adapter)| (preference(adapter.info().backend), rank(adapter.info())));
        if let Some(profile) = settings.pose {
            // The plain host is its backend's device 0.
            chosen.insert(0, (1, host::Adapter::posing(profile.info(), *check)?.into()));
        }
        let device =
            |(id, (index, adapter))| Device::new(adapter, Place::Listed { id, index }, &settings);
        let devices: Vec<_> = chosen.into_iter().enumerate().map(device).collect();
        let mut registry = Self { default: devices[0].clone(), devices, unavailable };
        match settings.default_device.map(|choice| registry.find(choice)) {
            Some(Ok(device)) => registry.default = device,
            Some(Err(error)) if !settings.from_environment => return Err(error),
            _ => {}
        }
        Ok(registry)
    }

    pub fn find(&self, choice: Choice) -> Result<Device> {
        let (device, wanted) = match choice {
            Choice::Device(device) => return Ok(device),
            Choice::Id(id) => (self.devices.get(id), format!("has id {id}")),
            Choice::Selector(text) => {
                let selector = Selector::parse(&text, "the device selector")?;
                let accepts = |device: &&Device| {
                    let DeviceInfo { backend, kind, .. } = *device.info();
                    device.index().is_some_and(|index| selector.accepts(backend, kind, index))
                };
                (self.devices.iter().find(accepts), format!("matches `{selector}`"))
            }
        };
        device.cloned().ok_or_else(|| self.no_device(&wanted))
    }

    fn no_device(&self, wanted: &str) -> Error {
        let listed = join(self.devices.iter().map(|device| format!("{} is {device}", device.id())));
        let count = self.devices.len();
        Error::NoDevice(format!("no device {wanted}; the device count is {count}: {listed}"))
    }
}

fn join(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn nothing_chosen(
    settings: &Settings,
    others: &[(usize, AnyAdapter)],
    unavailable: &[(Backend, String)],
    skipped: Vec<Backend>,
) -> Error {
    let (backends, selector) = match settings.from_environment {
        true => ("COMPAT_BACKEND", "COMPAT_DEVICE_SELECTOR"),
        false => ("Config::backends", "Config::selector"),
    };
    let backends = settings.backends.as_ref().map(|list| format!("{backends} `{}`", join(list)));
    let selector = settings.selector.as_ref().map(|text| format!("{selector} `{text}`"));
    let asked = [backends, selector].into_iter().flatten().collect::<Vec<_>>().join(" and ");
    let found = join(others.iter().map(|(index, adapter)| {
        format!("{}:{index} ({})", adapter.info().backend, adapter.info().name)
    }));
    let mut text = format!("no device matches {asked}; found {found}");
    text.extend(
        unavailable.iter().map(|(backend, why)| format!("; {backend} is unavailable: {why}")),
    );
    if !skipped.is_empty() {
        text += &format!("; excluded and not searched: {}", join(skipped));
    }
    Error::NoDevice(text)
}

/// Every device, in the order of their ids. There is at least one.
///
/// The first call that needs a device loads the drivers, but opens no device. GPUs come first,
/// then the host device, then other CPU devices, unless the backends have an order of preference.
pub fn devices() -> Result<Vec<Device>> {
    Ok(registry()?.devices.clone())
}

/// The number of devices.
pub fn device_count() -> Result<usize> {
    Ok(registry()?.devices.len())
}

/// The device with this id.
pub fn get_device(id: usize) -> Result<Device> {
    registry()?.find(Choice::Id(id))
}

/// The id of a device; an error for one that is not listed, such as a posing host.
pub fn get_device_id(device: &Device) -> Result<usize> {
    let registry = registry()?;
    let id = registry.devices.iter().position(|listed| listed == device);
    id.ok_or_else(|| registry.no_device(&format!("in the list is {device}")))
}

/// The host device, or if that is excluded, the first other CPU device.
pub fn cpu_device() -> Result<Device> {
    let registry = registry()?;
    let cpus = registry.devices.iter().filter(|device| device.info().kind == DeviceKind::Cpu);
    let best = cpus.min_by_key(|device| device.info().backend != Backend::Host);
    best.cloned().ok_or_else(|| registry.no_device("is a CPU"))
}

/// One device for each physical GPU, through its best backend: the list that an MPI rank indexes.
pub fn gpus() -> Result<Vec<Device>> {
    let devices = &registry()?.devices;
    let infos: Vec<_> = devices.iter().map(Device::info).collect();
    Ok(distinct_gpus(&infos).into_iter().map(|index| devices[index].clone()).collect())
}

/// The index of the first description of each GPU.
fn distinct_gpus(infos: &[&DeviceInfo]) -> Vec<usize> {
    let mut cards: Vec<Vec<usize>> = Vec::new();
    for (index, info) in infos.iter().enumerate().filter(|(_, info)| info.kind == DeviceKind::Gpu) {
        let is_same = |card: &&mut Vec<usize>| {
            let mut known = card.iter().map(|&other| infos[other]);
            let by_uuid = known.clone().find_map(|other| Some(other.uuid? == info.uuid?));
            let by_bus =
                known.clone().find_map(|other| Some(other.pci_address? == info.pci_address?));
            // With no identity, one model is taken for one card once in each backend.
            by_uuid.or(by_bus).unwrap_or_else(|| {
                known.clone().any(|other| other.name == info.name)
                    && known.all(|other| other.backend != info.backend)
            })
        };
        match cards.iter_mut().find(is_same) {
            Some(card) => card.push(index),
            None => cards.push(vec![index]),
        }
    }
    cards.iter().map(|card| card[0]).collect()
}

/// The devices whose name contains any of `names`. They keep their ids.
pub fn filter_devices(names: &[impl AsRef<str>]) -> Result<Vec<Device>> {
    let is_named = |device: &&Device| names.iter().any(|n| device.info().name.contains(n.as_ref()));
    Ok(registry()?.devices.iter().filter(is_named).cloned().collect())
}

/// Writes one line for each device: its id, selector, name, kind, memory and any advice.
pub fn list_devices(mut out: impl io::Write) -> Result<()> {
    for device in &registry()?.devices {
        let info = device.info();
        let kind = match info.kind {
            DeviceKind::Gpu => "GPU",
            DeviceKind::Cpu => "CPU",
            DeviceKind::Accelerator => "accelerator",
        };
        let units = info.compute_units.map(|units| format!("{units} compute units"));
        let memory = info.global_memory_bytes.map(|bytes| Bytes(bytes).to_string());
        let facts = [Some(kind.into()), info.architecture.clone(), units, memory];
        let mut line = format!("{}  {device}: {}", device.id(), join(facts.into_iter().flatten()));
        line.extend(info.advice.as_ref().map(|advice| format!("; {advice}")));
        writeln!(out, "{}", line.replace(char::is_control, " ")).map_err(|error| {
            Error::Driver { operation: "writing the list of devices", message: error.to_string() }
        })?;
    }
    Ok(())
}

/// The backends that were tried and gave no device, each with the reason and what to install.
pub fn unavailable_backends() -> Result<Vec<(Backend, String)>> {
    Ok(registry()?.unavailable.clone())
}

/// The host's memory now, within the limits of the process's control group.
///
/// The page cache counts as free, since the system gives it up on demand.
pub fn host_memory() -> MemoryInfo {
    backends::host::system_memory()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::PciAddress;

    fn gpu(backend: Backend, bus: Option<u8>) -> DeviceInfo {
        let pci_address = bus.map(|bus| PciAddress { domain: 0, bus, device: 0, function: 0 });
        DeviceInfo { backend, kind: DeviceKind::Gpu, pci_address, ..DeviceInfo::default() }
    }

    #[test]
    fn each_card_is_listed_once() {
        use Backend::*;
        let infos = [
            gpu(Cuda, Some(1)),
            gpu(Cuda, Some(2)),
            gpu(OpenCl, Some(2)),
            gpu(OpenCl, Some(3)),
            gpu(Wgpu, None),
            gpu(Wgpu, None),
            DeviceInfo { name: "another model".into(), ..gpu(Wgpu, None) },
            DeviceInfo::default(),
        ];
        assert_eq!(distinct_gpus(&infos.each_ref()), [0, 1, 3, 6]);
    }

    #[test]
    fn gpus_come_before_the_host_and_the_host_before_other_cpus() {
        let best_first = [
            gpu(Backend::Cuda, None),
            gpu(Backend::OpenCl, None),
            DeviceInfo { integrated: Some(true), ..gpu(Backend::Cuda, None) },
            DeviceInfo::default(),
            DeviceInfo { backend: Backend::OpenCl, ..DeviceInfo::default() },
        ];
        assert!(best_first.is_sorted_by(|a, b| rank(a) < rank(b)));
    }
}
