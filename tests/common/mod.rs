//! The test matrix: a case is written once, as a function of a queue, and appears once for each
//! device, as `gemm::odd_sizes::opencl0`.

#![allow(
    dead_code,
    unused_imports,
    unused_macros,
    reason = "each suite uses a part of the harness"
)]

use std::process::ExitCode;
use std::sync::Arc;

use compat::{Aspect, Backend, Device, DeviceKind, Element, Order, Queue, Result};
use libtest_mimic::{Arguments, Completion, Failed, Trial};
use parking_lot::RwLock;

/// The sub-group sizes with which the checking host device poses as a GPU.
const POSES: [usize; 3] = [8, 32, 64];

/// Held for reading by every running case, and for writing by an exclusive one.
static RUNNING: RwLock<()> = RwLock::new(());

/// Asserts that a result is an error of the given pattern.
macro_rules! assert_error {
    ($result:expr, $pattern:pat $(if $guard:expr)? $(,)?) => {
        match $result {
            Err($pattern) $(if $guard)? => {}
            Err(other) => panic!("expected {}, got {other:?}", stringify!($pattern)),
            Ok(_) => panic!("expected {}, but the call succeeded", stringify!($pattern)),
        }
    };
}
pub(crate) use assert_error;

/// Whether it is anything but a driver that runs on the CPU.
pub fn compiles_quickly(device: &Device) -> bool {
    device.info().kind != DeviceKind::Cpu || device.info().backend == Backend::Host
}

type Body = dyn Fn(&Queue) -> Result<()> + Send + Sync;

/// Says why a device cannot run a case, if it cannot.
type Need = dyn Fn(&Device) -> Option<String> + Send + Sync;

/// A test, and what it needs of a device. Where a need is not met it is ignored, with the reason.
pub struct Case {
    name: String,
    body: Box<Body>,
    needs: Vec<Box<Need>>,
    posing: bool,
    exclusive: bool,
}

impl Case {
    fn need(
        &mut self,
        need: impl Fn(&Device) -> Option<String> + Send + Sync + 'static,
    ) -> &mut Self {
        self.needs.push(Box::new(need));
        self
    }

    /// Needs a device for which `holds` is true.
    pub fn only_if(
        &mut self,
        holds: impl Fn(&Device) -> bool + Send + Sync + 'static,
        reason: impl Into<String>,
    ) -> &mut Self {
        let reason = reason.into();
        self.need(move |device| (!holds(device)).then(|| reason.clone()))
    }

    /// Needs an optional ability.
    pub fn needs(&mut self, aspect: Aspect) -> &mut Self {
        self.only_if(move |device| device.has(aspect), format!("needs {aspect:?}"))
    }

    /// Needs arithmetic on every primitive in `T`.
    pub fn needs_type<T: Element>(&mut self) -> &mut Self {
        T::fields(0, &mut |_, scalar| {
            let computes = move |device: &Device| device.info().element_types.contains(&scalar);
            self.only_if(computes, format!("needs {scalar}"));
        });
        self
    }

    /// Compiles too much for a driver that runs on the CPU.
    pub fn quick_compiler(&mut self) -> &mut Self {
        self.only_if(compiles_quickly, "compiles slowly")
    }

    /// Is the case for `T`, of four alike for BLAS's types. A slow compiler gets the narrowest and the widest.
    pub fn for_blas_type<T: Element>(&mut self) -> &mut Self {
        match size_of::<T>() {
            4 | 16 => self.needs_type::<T>(),
            _ => self.needs_type::<T>().quick_compiler(),
        }
    }

    /// Is too slow on anything but a GPU.
    pub fn gpu(&mut self) -> &mut Self {
        self.only_if(|device| device.info().kind == DeviceKind::Gpu, "needs a GPU")
    }

    /// Needs one buffer of this size.
    pub fn buffer(&mut self, bytes: u64) -> &mut Self {
        self.need(move |device| {
            shortage(bytes, device.info().max_allocation_bytes, "in one buffer")
        })
    }

    /// Needs this much free memory when it starts, on the device and for copies on the host.
    pub fn memory(&mut self, bytes: u64) -> &mut Self {
        self.need(move |device| {
            shortage(bytes, device.memory().ok()?.free_bytes?, "free on the device")
        })
        .need(move |_| {
            let host = compat::cpu_device().and_then(|host| host.memory()).ok()?;
            shortage(bytes, host.free_bytes?, "free on the host")
        })
    }

    /// Also runs on checking host devices that pose as GPUs.
    pub fn posing(&mut self) -> &mut Self {
        self.posing = true;
        self
    }

    /// Runs while no other case does, as it must if it resets a device or measures its memory.
    pub fn exclusive(&mut self) -> &mut Self {
        self.exclusive = true;
        self
    }

    fn run(&self, device: &Device) -> Result<Completion> {
        let _alone = self.exclusive.then(|| RUNNING.write());
        let _together = (!self.exclusive).then(|| RUNNING.read());
        if let Some(reason) = self.needs.iter().find_map(|need| need(device)) {
            return Ok(Completion::ignored_with(reason));
        }
        let queue = device.create_queue(Order::InOrder)?;
        (self.body)(&queue)?;
        match queue.wait() {
            // The case reset the device, which waited.
            Ok(()) | Err(compat::Error::QueueClosed) => Ok(Completion::Completed),
            Err(error) => Err(error),
        }
    }
}

fn shortage(need: u64, have: u64, place: &str) -> Option<String> {
    (need > have)
        .then(|| format!("needs {} MiB {place}, has {} MiB", need.div_ceil(1 << 20), have >> 20))
}

/// The cases of one test executable.
#[derive(Default)]
pub struct Suite {
    cases: Vec<Case>,
    trials: Vec<Trial>,
    posing: bool,
}

impl Suite {
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes every case run on the posing devices too.
    pub fn posing(self) -> Self {
        Self { posing: true, ..self }
    }

    /// Adds a case that gets a fresh in-order queue on each device.
    pub fn case(
        &mut self,
        name: impl Into<String>,
        body: impl Fn(&Queue) -> Result<()> + Send + Sync + 'static,
    ) -> &mut Case {
        let (name, body) = (name.into(), Box::new(body));
        self.cases.push_mut(Case {
            name,
            body,
            needs: Vec::new(),
            posing: self.posing,
            exclusive: false,
        })
    }

    /// Adds a test that runs once, whatever the devices.
    pub fn once(
        &mut self,
        name: impl Into<String>,
        body: impl FnOnce() -> Result<()> + Send + 'static,
    ) {
        self.trials.push(Trial::test(name, || {
            let _together = RUNNING.read();
            Ok(body()?)
        }));
    }

    /// Runs what the command line selects.
    pub fn run(self) -> ExitCode {
        let arguments = Arguments::from_args();
        match self.into_trials() {
            Ok(trials) => libtest_mimic::run(&arguments, trials).exit_code(),
            Err(error) => {
                eprintln!("error: {}", error.message().unwrap_or_default());
                ExitCode::FAILURE
            }
        }
    }

    fn into_trials(self) -> Result<Vec<Trial>, Failed> {
        let devices = compat::devices()?;
        check_required(&devices)?;
        let poses = POSES.map(|size| Device::posing_host(size, true));
        let poses = poses.into_iter().collect::<Result<Vec<_>>>()?;

        let mut trials = self.trials;
        for case in self.cases.into_iter().map(Arc::new) {
            for device in devices.iter().chain(poses.iter().filter(|_| case.posing)) {
                let name = format!("{}::{}", case.name, device.label());
                let (case, device) = (case.clone(), device.clone());
                trials.push(Trial::ignorable_test(name, move || Ok(case.run(&device)?)));
            }
        }
        Ok(trials)
    }
}

/// Fails if a backend named in `COMPAT_TEST_REQUIRE` has no device, whatever tests are selected.
fn check_required(devices: &[Device]) -> Result<(), Failed> {
    let required = std::env::var_os("COMPAT_TEST_REQUIRE").unwrap_or_default();
    let required = required.to_string_lossy().to_lowercase();
    for name in required.split(',').map(str::trim).filter(|name| !name.is_empty()) {
        if devices.iter().any(|device| device.info().backend.to_string() == name) {
            continue;
        }
        let unavailable = compat::unavailable_backends()?;
        let reason = match unavailable.into_iter().find(|(backend, _)| backend.to_string() == name)
        {
            Some((_, reason)) => reason,
            None => {
                let labels: Vec<_> = devices.iter().map(Device::label).collect();
                format!("the devices are {}", labels.join(", "))
            }
        };
        return Err(
            format!("COMPAT_TEST_REQUIRE names `{name}`, which has no device: {reason}").into()
        );
    }
    Ok(())
}
