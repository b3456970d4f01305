//! The library's one error type.

use std::fmt;
use std::panic::Location;

/// The result of a fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. After any error but [`Error::DeviceLost`], the device still works.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An environment variable, a selector or a configuration cannot be used.
    #[error("{setting}: {reason}")]
    #[non_exhaustive]
    InvalidConfig {
        /// The variable or setting at fault.
        setting: String,
        /// What is wrong with it.
        reason: String,
    },
    /// No device matches what was asked for. The text lists those that exist.
    #[error("{0}")]
    NoDevice(String),
    /// A length, a range, a shape or a leading dimension is impossible.
    #[error("invalid size: {0}")]
    InvalidSize(String),
    /// An argument other than a size cannot be used.
    #[error("invalid argument: {0}")]
    InvalidArgument(String),
    /// A buffer, queue or plan of one device was given to another.
    #[error("{what} belongs to {owner}, so it cannot be used on {device}")]
    #[non_exhaustive]
    WrongDevice {
        /// The kind of object.
        what: &'static str,
        /// The device that it belongs to.
        owner: String,
        /// The device that it was given to.
        device: String,
    },
    /// An allocation was refused.
    #[error("cannot allocate {} on {device}: {reason}", Bytes(*bytes))]
    #[non_exhaustive]
    OutOfMemory {
        /// The size asked for; `u64::MAX` if it overflows.
        bytes: u64,
        /// The device that refused.
        device: String,
        /// The limit that was met.
        reason: String,
    },
    /// The device lacks a type or a feature.
    #[error("{device} does not support {what}")]
    #[non_exhaustive]
    Unsupported {
        /// The device.
        device: String,
        /// What it lacks, and who needs it.
        what: String,
    },
    /// A kernel needs more of something than the device or the tracer allows.
    #[error("kernel `{kernel}` needs {need} {resource}, and the limit on {device} is {limit}")]
    #[non_exhaustive]
    LimitExceeded {
        /// The kernel's name.
        kernel: String,
        /// The device.
        device: String,
        /// What is counted, in the plural: "bytes of shared memory".
        resource: &'static str,
        /// How much the kernel needs.
        need: u64,
        /// How much is allowed.
        limit: u64,
    },
    /// A kernel breaks a rule of the language that only shows when it is traced.
    #[error("kernel `{kernel}` at {location}: {reason}")]
    #[non_exhaustive]
    InvalidKernel {
        /// The kernel's name.
        kernel: String,
        /// The Rust line at fault.
        location: &'static Location<'static>,
        /// The rule that it breaks.
        reason: String,
    },
    /// The driver's compiler refused a generated kernel.
    #[error("kernel `{kernel}` does not compile: {log}")]
    #[non_exhaustive]
    Compile {
        /// The kernel's name.
        kernel: String,
        /// The compiler's messages.
        log: String,
    },
    /// A running kernel went out of bounds or panicked, or the host device's checker caught it.
    #[error("kernel `{kernel}` at {location}: {reason}")]
    #[non_exhaustive]
    KernelFault {
        /// The kernel's name.
        kernel: String,
        /// The Rust line at fault.
        location: &'static Location<'static>,
        /// What it did.
        reason: String,
    },
    /// The queue was destroyed, or forgotten by a reset.
    #[error("the queue was destroyed or its device was reset; get a new one from the device")]
    QueueClosed,
    /// The device is gone, and every later call on it fails in the same way.
    #[error("the device is lost: {0}")]
    DeviceLost(String),
    /// A call to the driver or the operating system failed.
    #[error("{operation} failed: {message}")]
    #[non_exhaustive]
    Driver {
        /// What was being done.
        operation: &'static str,
        /// The driver's own words.
        message: String,
    },
    /// A matrix has no inverse.
    #[error("{} is singular: its column {column} depends on those before it", Member(*member, *batch))]
    #[non_exhaustive]
    Singular {
        /// The first such column, counted from 0.
        column: usize,
        /// The matrix's place in its batch.
        member: usize,
        /// The matrices in the batch.
        batch: usize,
    },
    /// A matrix has no Cholesky factor.
    #[error("{} is not positive definite, from its column {column} on", Member(*member, *batch))]
    #[non_exhaustive]
    NotPositiveDefinite {
        /// The first column whose pivot is not a positive, finite number, counted from 0.
        column: usize,
        /// The matrix's place in its batch.
        member: usize,
        /// The matrices in the batch.
        batch: usize,
    },
    /// A matrix has no singular values or eigenvalues, since it holds a NaN or an infinity.
    #[error("{} holds a NaN or an infinity", Member(*member, *batch))]
    #[non_exhaustive]
    NotFinite {
        /// The matrix's place in its batch.
        member: usize,
        /// The matrices in the batch.
        batch: usize,
    },
    /// An iteration has reached its bound.
    #[error("an iteration has not converged for {}", Member(*member, *batch))]
    #[non_exhaustive]
    NoConvergence {
        /// The matrix's place in its batch.
        member: usize,
        /// The matrices in the batch.
        batch: usize,
    },
    /// Another rank of an MPI job has failed in the same call.
    #[error("rank {rank} has failed: {message}")]
    #[non_exhaustive]
    OtherRank {
        /// Its rank in the whole job.
        rank: usize,
        /// The start of its own error's text.
        message: String,
    },
    /// Something was asked for inside [`Queue::record`](crate::Queue::record) that a graph cannot hold.
    #[error("{0} cannot be recorded; do that before the recording, or between replays")]
    NotRecordable(&'static str),
}

/// Names one of so many matrices.
struct Member(usize, usize);

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self(_, 1) => f.write_str("the matrix"),
            Self(member, batch) => write!(f, "member {member} of the batch of {batch}"),
        }
    }
}

/// Prints a size in the largest binary unit that fits it.
pub(crate) struct Bytes(pub u64);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [&str; 6] = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
        match self.0.checked_ilog2().unwrap_or(0) as usize / 10 {
            0 => write!(f, "{} bytes", self.0),
            step => {
                let size = self.0 as f64 / (1u64 << (10 * step)) as f64;
                write!(f, "{size:.1} {}", UNITS[step - 1])
            }
        }
    }
}
