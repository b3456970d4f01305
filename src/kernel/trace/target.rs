//! What a trace is specialised to.

use std::panic::Location;
use std::sync::Arc;

use crate::ir::Site;
use crate::{Aspect, BufferSet, Device, DeviceInfo, Error, Result};

#[derive(Clone)]
pub(crate) struct Target {
    pub name: &'static str,
    pub site: Site,
    pub device: String,
    pub info: Arc<DeviceInfo>,
    /// Whether the kernel is a safe function.
    pub safe: bool,
    pub fast_math: bool,
    /// Whether the device runs its checker, which wants bounds checks in unsafe code too.
    pub checker: bool,
    /// Whether a fault comes with its index, its length and its work-item.
    pub explains_faults: bool,
    /// Whether a size, an index or a `usize` argument of the launch reaches 2^31.
    pub wide: bool,
    pub local: [usize; 3],
    pub folded: bool,
    /// The buffers that it reads while another may write them.
    pub aliased: BufferSet,
}

impl Target {
    /// For unsafe code with no name, on a plain grid.
    pub fn new(device: &Device, local: [usize; 3]) -> Self {
        Self {
            name: "",
            site: Location::caller(),
            device: device.to_string(),
            info: Arc::new(device.info().clone()),
            safe: false,
            fast_math: false,
            checker: device.checks_kernels(),
            explains_faults: device.explains_faults(),
            wide: false,
            local,
            folded: false,
            aliased: BufferSet::default(),
        }
    }

    /// Whether each scalar argument is followed by its high word, for a device with no 64-bit ones.
    pub fn passes_pairs(&self) -> bool {
        self.wide && !self.info.has(Aspect::Int64)
    }

    pub fn invalid(&self, location: Site, reason: impl Into<String>) -> Error {
        Error::InvalidKernel { kernel: self.name.into(), location, reason: reason.into() }
    }

    pub fn unsupported(&self, what: &str) -> Error {
        let mut what = format!("{what}, which kernel `{}` needs", self.name);
        what.extend(self.info.advice.as_ref().map(|advice| format!("; {advice}")));
        Error::Unsupported { device: self.device.clone(), what }
    }

    pub fn within(&self, resource: &'static str, need: u64, limit: u64) -> Result<()> {
        if need <= limit {
            return Ok(());
        }
        let (kernel, device) = (self.name.into(), self.device.clone());
        Err(Error::LimitExceeded { kernel, device, resource, need, limit })
    }
}
