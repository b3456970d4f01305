//! Ranks in rows and columns.

use super::Communicator;
use crate::{Error, Result};

/// The ranks of a communicator as a grid, row by row, as BLACS has them by default.
#[derive(Debug)]
pub struct Grid<'c> {
    pub(super) all: &'c Communicator<'c>,
    /// The ranks of this one's column, and those of its row. So rank `i` of each is at place `i` along that axis.
    pub(super) lines: [Communicator<'c>; 2],
}

impl<'c> Grid<'c> {
    /// A grid of so many rows and columns, which must take every rank. All ranks must call it.
    pub fn new(ranks: &'c Communicator<'c>, rows: usize, cols: usize) -> Result<Self> {
        let fits = match rows.checked_mul(cols) == Some(ranks.size()) {
            true => Ok(()),
            false => Err(Error::InvalidSize(format!(
                "{} ranks do not make a grid of {rows} x {cols}",
                ranks.size()
            ))),
        };
        ranks.agree_on(("grid", rows, cols), fits)?;
        Ok(Self {
            all: ranks,
            lines: [ranks.rank() % cols, ranks.rank() / cols].map(|line| ranks.split(line)),
        })
    }

    /// The grid that is nearest to a square, and is not tall. All ranks must call it.
    pub fn squarest(ranks: &'c Communicator<'c>) -> Result<Self> {
        let rows = (1..=ranks.size().isqrt())
            .rfind(|&rows| ranks.size().is_multiple_of(rows))
            .unwrap_or(1);
        Self::new(ranks, rows, ranks.size() / rows)
    }

    /// Its rows and its columns.
    pub fn shape(&self) -> [usize; 2] {
        self.lines.each_ref().map(Communicator::size)
    }

    /// This rank's row and column.
    pub fn place(&self) -> [usize; 2] {
        self.place_of(self.all.rank())
    }

    pub(super) fn place_of(&self, rank: usize) -> [usize; 2] {
        [rank / self.shape()[1], rank % self.shape()[1]]
    }
}
