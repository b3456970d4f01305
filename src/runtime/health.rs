//! What all the lanes of a device share: whether it is lost, and the programs that they run.

use std::sync::Arc;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use crate::backends::AnyProgram;
use crate::{Error, Result, ir};

/// A check in a kernel that can fail.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FaultSite {
    pub site: ir::Site,
    pub reason: &'static str,
}

#[derive(Default)]
pub(super) struct Health {
    lost: OnceCell<String>,
    programs: Mutex<Programs>,
}

#[derive(Default)]
struct Programs {
    /// Kept for as long as any lane, so that a launch need not count references.
    natives: Vec<Arc<AnyProgram>>,
    /// The checks of every kernel, with its name. Status word `n` is entry `n - 1`.
    faults: Vec<(Arc<str>, FaultSite)>,
}

impl Health {
    pub fn ensure_alive(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |reason| Err(Error::DeviceLost(reason.clone())))
    }

    /// Passes on a backend's result, and remembers if it lost the device.
    pub fn watch<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| match error {
            Error::DeviceLost(_) => self.lose(error),
            other => other,
        })
    }

    /// Gives the device up. The first reason is the one that every later call reports.
    pub fn lose(&self, cause: Error) -> Error {
        let reason = match cause {
            Error::DeviceLost(reason) => reason,
            other => other.to_string(),
        };
        Error::DeviceLost(self.lost.get_or_init(|| reason).clone())
    }

    /// Keeps a program alive, and returns the ticket from which its faults are numbered.
    pub fn register(&self, native: Arc<AnyProgram>, name: &Arc<str>, faults: &[FaultSite]) -> u32 {
        let mut programs = self.programs.lock();
        let ticket = programs.faults.len() as u32;
        programs.natives.push(native);
        programs.faults.extend(faults.iter().map(|fault| (name.clone(), *fault)));
        ticket
    }

    /// The error that a non-zero status word stands for.
    pub fn fault(&self, word: u32) -> Error {
        match self.programs.lock().faults.get(word as usize - 1) {
            Some((kernel, fault)) => Error::KernelFault {
                kernel: kernel.to_string(),
                location: fault.site,
                reason: fault.reason.into(),
            },
            None => Error::Driver {
                operation: "reading the status of kernels",
                message: format!("it holds {word:#x}; an unsafe kernel may have overwritten it"),
            },
        }
    }
}
