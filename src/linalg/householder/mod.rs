//! Householder reflectors: one, a block of them, and the unitary matrix of a whole factorisation.

mod block;
mod reflector;
mod unitary;

pub(super) use block::BlockReflector;
pub(super) use reflector::{Reflector, real};
pub(super) use unitary::Reflecting;
pub use unitary::{Unitary, apply_unitary, form_unitary, orgqr, ormqr, unitary_workspace_bytes};
