//! Which work-item holds which entries of a tile.

use crate::prelude::*;

/// One digit of a work-item's number, which moves it through the tile in `count` steps.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Digit {
    /// A power of two.
    count: usize,
    /// 0 for the rows, 1 for the columns.
    axis: usize,
    step: usize,
}

impl Digit {
    pub fn down(count: usize, step: usize) -> Self {
        Self { count, axis: 0, step }
    }

    pub fn across(count: usize, step: usize) -> Self {
        Self { count, axis: 1, step }
    }
}

/// A work-item holds runs of consecutive entries of a row, at the same steps from its first for all.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Distribution {
    pub shape: [usize; 2],
    /// The lowest first.
    pub digits: Vec<Digit>,
    /// The steps to the start of each run, which is at a multiple of `run_len`.
    pub runs: Vec<[usize; 2]>,
    pub run_len: usize,
}

impl Distribution {
    /// The entries that a work-item holds.
    pub fn len(&self) -> usize {
        self.runs.len() * self.run_len
    }

    /// The row and column of the work-item's first entry.
    pub fn first(&self) -> [Val<usize>; 2] {
        let (mut first, mut below) = ([Val::zero(); 2], 1);
        for &Digit { count, axis, step } in &self.digits {
            first[axis] += local_id() / below % count * step;
            below *= count;
        }
        first
    }

    /// The start of each of the work-item's runs, in a tile that starts at `corner`.
    pub fn starts(&self, corner: [Val<usize>; 2]) -> Vec<[Val<usize>; 2]> {
        let [row, col] = self.first();
        let (row, col) = (corner[0] + row, corner[1] + col);
        self.runs.iter().map(|&[down, across]| [row + down, col + across]).collect()
    }

    /// The steps to the rows of which a work-item holds a part, in order.
    pub fn rows(&self) -> Vec<usize> {
        let mut rows: Vec<_> = self.runs.iter().map(|&[row, _]| row).collect();
        rows.sort_unstable();
        rows.dedup();
        rows
    }

    /// For each entry, its row's place in [`Self::rows`].
    pub fn row_of_each(&self) -> Vec<usize> {
        let rows = self.rows();
        let places = self.runs.iter().map(|&[row, _]| rows.partition_point(|&other| other < row));
        places.flat_map(|place| std::iter::repeat_n(place, self.run_len)).collect()
    }

    /// The bits in which the numbers of the work-items that share a row differ, as masks.
    pub fn bits_within_a_row(&self) -> Vec<usize> {
        let of_digit =
            |digit: &Digit| std::iter::repeat_n(digit.axis, digit.count.ilog2() as usize);
        let axes = self.digits.iter().flat_map(of_digit).enumerate();
        axes.filter(|&(_, axis)| axis == 1).map(|(bit, _)| 1 << bit).collect()
    }
}
