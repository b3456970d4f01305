//! A matrix that has been downloaded.

use std::ops::Index;

use crate::Layout;
use crate::matrix::{Shape, shape_accessors};

/// A matrix or a batch in the host's memory, as [`MatrixBuf::to_host`](super::MatrixBuf::to_host) gives it.
///
/// Index it by `(row, col)`, which reaches the first member, or by `(member, row, col)`.
#[derive(Clone, Debug)]
pub struct HostArray<T> {
    entries: Vec<T>,
    pub(super) shape: Shape,
}

impl<T> HostArray<T> {
    pub(super) fn new(entries: Vec<T>, shape: Shape) -> Self {
        Self { entries, shape }
    }

    shape_accessors!();

    /// The entries in the order of its [layout](Self::layout), member after member.
    pub fn as_slice(&self) -> &[T] {
        &self.entries
    }

    /// The same, with no copy.
    pub fn into_vec(self) -> Vec<T> {
        self.entries
    }
}

impl<T> Index<(usize, usize, usize)> for HostArray<T> {
    type Output = T;

    fn index(&self, (member, row, col): (usize, usize, usize)) -> &T {
        let is_inside = member < self.batch() && row < self.rows() && col < self.cols();
        assert!(is_inside, "{} has no entry ({row}, {col}) in member {member}", self.shape);
        &self.entries[self.shape.position([member, row, col])]
    }
}

impl<T> Index<(usize, usize)> for HostArray<T> {
    type Output = T;

    fn index(&self, (row, col): (usize, usize)) -> &T {
        &self[(0, row, col)]
    }
}
