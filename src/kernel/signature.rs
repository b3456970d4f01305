//! What an argument binds must be what it traces, or a driver would read past a kernel's parameters.

use std::hash::Hasher;

use rustc_hash::FxHasher;

use super::value::Leaf;
use crate::Key;

#[derive(Clone, Copy)]
pub(crate) enum Parameter {
    Scalar(Leaf),
    Buffer {
        element_bytes: usize,
        writable: bool,
    },
    /// The buffer before it is a matrix's.
    Matrix,
    TensorMap,
}

/// A hash of a kernel's parameters, in order.
#[derive(Clone, Copy, Default)]
pub(crate) struct Signature(pub u64);

impl Signature {
    #[inline]
    pub fn add(&mut self, parameter: Parameter) {
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        let code = match parameter {
            Parameter::Matrix => 1,
            Parameter::TensorMap => 2,
            Parameter::Scalar(Leaf::Index) => 3,
            Parameter::Scalar(Leaf::SignedIndex) => 4,
            Parameter::Scalar(Leaf::Fixed(ty)) => 5 + ty as u64,
            Parameter::Buffer { element_bytes, writable } => {
                64 + 2 * element_bytes as u64 + u64::from(writable)
            }
        };
        self.0 = (self.0.rotate_left(5) ^ code).wrapping_mul(ODD);
    }
}

pub(crate) fn hash_of(constant: &dyn Key) -> u64 {
    let mut hasher = FxHasher::default();
    constant.feed(&mut hasher);
    hasher.finish()
}
