//! oneAPI's grammar for choosing devices.

use std::fmt;

use crate::{Backend, Device, DeviceKind, Error, Result};

pub(super) const BACKENDS: [Backend; 4] =
    [Backend::Cuda, Backend::OpenCl, Backend::Wgpu, Backend::Host];

/// A way to name a device: its id, a selector such as `"opencl:gpu"`, or the device itself.
///
/// A selector stands for the first listed device that it accepts.
pub trait DeviceChoice: sealed::Sealed {}

pub(super) mod sealed {
    #[derive(Clone, Debug)]
    pub enum Choice {
        Id(usize),
        Selector(String),
        Device(crate::Device),
    }

    pub trait Sealed {
        fn choice(self) -> Choice;
    }
}

macro_rules! device_choices {
    ($($source:ty => $variant:ident),*) => {$(
        impl DeviceChoice for $source {}

        impl sealed::Sealed for $source {
            fn choice(self) -> sealed::Choice {
                sealed::Choice::$variant(self.to_owned())
            }
        }
    )*};
}

device_choices!(usize => Id, &str => Selector, &String => Selector, String => Selector, &Device => Device);

/// `backend:device[,device]` terms joined by `;`.
#[derive(Clone, Debug)]
pub(super) struct Selector {
    text: String,
    accepted: Vec<Term>,
    discarded: Vec<Term>,
}

#[derive(Clone, Copy, Debug)]
struct Term {
    /// `None` for any.
    backend: Option<Backend>,
    devices: Devices,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Devices {
    All,
    Kind(DeviceKind),
    Index(usize),
}

impl Term {
    fn covers(&self, backend: Backend) -> bool {
        self.backend.is_none_or(|own| own == backend)
    }

    fn matches(&self, backend: Backend, kind: DeviceKind, index: usize) -> bool {
        self.covers(backend)
            && [Devices::All, Devices::Kind(kind), Devices::Index(index)].contains(&self.devices)
    }
}

/// Lower case with no spaces.
pub(super) fn canonical(text: &str) -> String {
    text.split_whitespace().collect::<String>().to_lowercase()
}

/// Reads a backend's canonical name.
pub(super) fn parse_backend(name: &str) -> Result<Backend, String> {
    BACKENDS.into_iter().find(|backend| backend.to_string() == name).ok_or_else(|| {
        format!("`{name}` is not a backend; the backends are cuda, opencl, wgpu and host")
    })
}

impl Selector {
    /// Reads `text`, and blames `setting` if it is wrong.
    pub fn parse(text: &str, setting: &str) -> Result<Self> {
        Self::parse_canonical(canonical(text))
            .map_err(|reason| Error::InvalidConfig { setting: setting.into(), reason })
    }

    fn parse_canonical(text: String) -> Result<Self, String> {
        const FORM: &str = "write `backend:device`, such as `cuda:0`, `opencl:gpu` or `host:*`";
        let (mut accepted, mut discarded) = (Vec::new(), Vec::new());
        for term in text.split(';').filter(|term| !term.is_empty()) {
            let (terms, rest) = match term.strip_prefix('!') {
                Some(rest) => (&mut discarded, rest),
                None => (&mut accepted, term),
            };
            let (backend, devices) =
                rest.split_once(':').ok_or_else(|| format!("`{term}` has no colon; {FORM}"))?;
            let backend = (backend != "*").then(|| parse_backend(backend)).transpose()?;
            for device in devices.split(',') {
                let devices = match device {
                    "*" => Devices::All,
                    "cpu" => Devices::Kind(DeviceKind::Cpu),
                    "gpu" => Devices::Kind(DeviceKind::Gpu),
                    index => Devices::Index(index.parse().map_err(|_| {
                        format!("`{index}` in `{term}` is not `*`, `cpu`, `gpu` or an index")
                    })?),
                };
                terms.push(Term { backend, devices });
            }
        }
        if accepted.is_empty() && discarded.is_empty() {
            return Err(format!("the selector has no term; {FORM}"));
        }
        Ok(Self { text, accepted, discarded })
    }

    /// Whether it accepts device number `index` of a backend.
    pub fn accepts(&self, backend: Backend, kind: DeviceKind, index: usize) -> bool {
        let matches = |term: &Term| term.matches(backend, kind, index);
        (self.accepted.is_empty() || self.accepted.iter().any(matches))
            && !self.discarded.iter().any(matches)
    }

    /// Whether it could accept a device of this backend, which then has to be loaded.
    pub fn admits(&self, backend: Backend) -> bool {
        // CUDA has only GPUs.
        let whole = |term: &Term| {
            term.devices == Devices::All
                || (backend == Backend::Cuda && term.devices == Devices::Kind(DeviceKind::Gpu))
        };
        let some = |term: &Term| {
            backend != Backend::Cuda || term.devices != Devices::Kind(DeviceKind::Cpu)
        };
        (self.accepted.is_empty() || self.accepted.iter().any(|t| t.covers(backend) && some(t)))
            && !self.discarded.iter().any(|term| term.covers(backend) && whole(term))
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The devices that `text` accepts on a machine with two GPUs and a CPU driver.
    fn accepted(text: &str) -> String {
        use {Backend::*, DeviceKind::*};
        let machine =
            [(Cuda, Gpu, 0), (Cuda, Gpu, 1), (OpenCl, Gpu, 0), (OpenCl, Cpu, 1), (Host, Cpu, 0)];
        let selector = Selector::parse(text, "test").unwrap();
        let kept = machine.into_iter().filter(|&(b, kind, index)| selector.accepts(b, kind, index));
        kept.map(|(backend, _, index)| format!("{backend}{index}")).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn terms_accept_and_discards_win() {
        assert_eq!(accepted("*:gpu"), "cuda0 cuda1 opencl0");
        assert_eq!(accepted(" CUDA : 1 ; OpenCL : cpu , 0 ;"), "cuda1 opencl0 opencl1");
        assert_eq!(accepted("!cuda:0;cuda:*"), "cuda1");
        assert_eq!(accepted("!*:gpu"), "opencl1 host0");
        assert_eq!(accepted("*:1"), "cuda1 opencl1");
    }

    #[test]
    fn only_backends_that_could_match_are_admitted() {
        let admitted = |text| BACKENDS.map(|b| Selector::parse(text, "test").unwrap().admits(b));
        assert_eq!(admitted("opencl:gpu"), [false, true, false, false]);
        assert_eq!(admitted("!wgpu:*;!opencl:0"), [true, true, false, true]);
        assert_eq!(admitted("*:cpu"), [false, true, true, true]);
        assert_eq!(admitted("!*:gpu"), [false, true, true, true]);
    }

    #[test]
    fn mistakes_are_refused() {
        for text in ["cuda", "cdua:0", "cuda:", "cuda:-1", "cuda:fpga", ":0", ";", "!!cuda:0"] {
            assert!(Selector::parse(text, "test").is_err(), "{text}");
        }
    }
}
