//! The choices that a caller can make.

use crate::{Error, Result};

/// How the bidiagonal routines divide their work. The defaults are tuned for the device, and any
/// other choice changes only speed, workspace and rounding.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct BidiagonalOptions {
    block_size: Option<usize>,
    pub(super) crossover: Option<usize>,
    pub(super) resident_rows: Option<usize>,
}

impl BidiagonalOptions {
    /// The reflectors of Q or P in one panel or block: LAPACK's `nb`. It must not be 0, and is cut
    /// to what the kernels hold.
    #[must_use]
    pub fn block_size(self, nb: usize) -> Self {
        Self { block_size: Some(nb), ..self }
    }

    /// The most elements that GEBRD reduces by a single launch in shared memory, whether they are
    /// the whole matrix or what the panels have left of it. It is cut to what fits.
    #[must_use]
    pub fn crossover(self, elements: usize) -> Self {
        Self { crossover: Some(elements), ..self }
    }

    /// The longest contiguous column or row that is kept in registers between its two uses. It is
    /// cut to what fits. With 0, every line is read twice.
    #[must_use]
    pub fn resident_rows(self, rows: usize) -> Self {
        Self { resident_rows: Some(rows), ..self }
    }

    pub(in crate::linalg) fn block_size_or(&self, default: usize) -> Result<usize> {
        match self.block_size {
            Some(0) => Err(Error::InvalidSize("the block size is 0; it must be at least 1".into())),
            chosen => Ok(chosen.unwrap_or(default)),
        }
    }
}
