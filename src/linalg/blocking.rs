//! The sizes into which the factorisations cut a matrix, as data.

use std::ops::Range;

use super::BlasScalar;
use super::groups::is_compiling_cpu;
use crate::{DeviceInfo, DeviceKind, Family};

/// What a kind of device wants. Each kernel takes less if that does not fit.
#[derive(Clone, Copy)]
pub(super) struct Blocking {
    /// The columns of a panel of LU or QR, and the rows of it that a work-item holds if the panel is tall.
    pub panel: [usize; 2],
    /// The work-items that share a tall panel's rows.
    pub panel_items: usize,
    /// The triangle that one launch solves: its slices, and the rows of each, which are no fewer.
    pub triangle: [usize; 2],
    /// The right-hand sides of such a work-group.
    pub right_hand_sides: usize,
    /// The block that one launch of Cholesky's factors: work-items along a side, entries for each, and the
    /// rows below the block that each may take too.
    pub diagonal: [usize; 3],
    /// The most columns that are finished before the rest of the matrix is updated. The least is a quarter.
    pub outer: usize,
    /// Between those limits, the number of such blocks.
    pub outer_blocks: usize,
    /// The largest blocks of divide and conquer whose vectors one plain launch merges, rather than GEMMs.
    pub small_merge: usize,
}

/// Measured on Hopper, for real types.
const NVIDIA: Blocking = Blocking {
    panel: [32, 2],
    panel_items: 256,
    triangle: [8, 16],
    right_hand_sides: 32,
    diagonal: [16, 8, 2],
    outer: 512,
    outer_blocks: 16,
    small_merge: 128,
};
/// It spills on no maker's compiler.
const DEFAULT: Blocking =
    Blocking { panel: [16, 1], triangle: [8, 8], diagonal: [16, 4, 2], outer: 256, ..NVIDIA };
/// A CPU that runs whole operations at a time likes them long.
const INTERPRETING_CPU: Blocking = Blocking {
    panel: [16, 4],
    panel_items: 512,
    triangle: [1, 16],
    right_hand_sides: 256,
    diagonal: [16, 4, 0],
    outer: 256,
    outer_blocks: 8,
    small_merge: 16,
};
/// One that compiles kernels is slow to compile long ones.
const COMPILING_CPU: Blocking = Blocking {
    panel: [8, 2],
    panel_items: 64,
    triangle: [1, 8],
    right_hand_sides: 32,
    diagonal: [8, 2, 0],
    outer: 64,
    outer_blocks: 8,
    small_merge: 64,
};

impl Blocking {
    pub fn of<T: BlasScalar>(info: &DeviceInfo) -> Self {
        use Family::*;
        match (info.kind, info.family) {
            _ if is_compiling_cpu(info) => COMPILING_CPU,
            (DeviceKind::Cpu, _) => INTERPRETING_CPU,
            (_, Some(Maxwell | Pascal | Volta | Turing | Ampere | Ada | Hopper | Blackwell))
                if !T::IS_COMPLEX =>
            {
                NVIDIA
            }
            _ if size_of::<T>() > 8 => Self { panel: [8, 1], ..DEFAULT },
            _ => DEFAULT,
        }
    }

    /// The outer block of a matrix with so many steps to take, whose innermost block is `least`.
    pub fn outer_for(&self, steps: usize, least: usize) -> usize {
        (steps / self.outer_blocks).next_power_of_two().clamp(self.outer / 4, self.outer).max(least)
    }
}

/// `0..len` in runs of `size`.
pub(super) fn blocks(len: usize, size: usize) -> impl DoubleEndedIterator<Item = Range<usize>> {
    (0..len).step_by(size).map(move |start| start..len.min(start + size))
}
