#![doc = include_str!("../../docs/mpi.md")]

mod block_cyclic;
mod communicator;
mod data;
mod grid;
mod messages;
mod parcel;
mod progress;
mod protocol;
mod summa;
mod tsqr;
mod wire;

pub use block_cyclic::BlockCyclic;
pub use communicator::{Communicator, Traffic};
pub use data::{Incoming, Outgoing, Reducible, Reduction};
pub use grid::Grid;
/// The `mpi` crate, in the version that this one takes.
pub use mpi;
pub use progress::Request;
pub use summa::gemm;
pub use tsqr::{lstsq, qr, svd};
