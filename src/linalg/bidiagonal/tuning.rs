//! The sizes of the panels, tiles and launches of one reduction.

use super::BidiagonalOptions;
use super::finish::FinishTile;
use super::fit::{FINISH_ROWS, Fit};
use super::sweep::SweepTile;
use super::unblocked::Room;
use crate::linalg::groups::{is_compiling_cpu, power_of_two_below};
use crate::{DeviceInfo, DeviceKind, Element, Matrix, Result};

/// The compute units assumed of a device that does not tell.
const DEFAULT_UNITS: usize = 32;
/// The shorter side of a matrix from which a GPU takes wide panels.
const WIDE_PANEL_BYTES: usize = 48 << 10;
/// The height of a tile from which blocks are prefetched. Prefetching shorter ones slows the sweep.
const PREFETCHED_COLUMN_BYTES: usize = 16 << 10;
/// The most entries of a row's reflector that one work-item stores.
const ROW_ENTRIES: usize = 16;

/// The longest line of a stepwise reduction, where one work-item adds up a whole line.
const STEPWISE_LEN: usize = 16_000;
/// The most elements of one. Beyond, it runs for longer than the panels take to compile.
const STEPWISE_ELEMENTS: usize = 2048 * 2048;

/// The sizes for one device and one element type.
#[derive(Clone, Debug)]
pub(super) struct Tuning {
    /// Work-items in a work-group of `sweep` and `finish`: a power of two, and the most terms.
    pub group_size: usize,
    pub block_size: usize,
    /// Whether the sweep is `product_sweep`, which has no use for its tile.
    pub by_products: bool,
    /// Whether a whole reduction is better done without panels.
    pub is_stepwise: bool,
    /// The longest column that stays in registers.
    resident_rows: usize,
    is_cpu: bool,
    element_bytes: usize,
    /// The compute units for each member of the batch.
    units: usize,
    /// The loop iterations that a work-item can count on.
    iterations: usize,
    crossover: usize,
    fit: Fit,
}

impl Tuning {
    pub fn new<T: Element>(
        info: &DeviceInfo,
        fit: Fit,
        a: Matrix<'_, T>,
        options: &BidiagonalOptions,
    ) -> Result<Self> {
        let (is_cpu, element_bytes) = (info.kind == DeviceKind::Cpu, size_of::<T>());
        let group_size = fit.group_size;
        let fitting_rows = group_size * fit.tile_bytes / element_bytes;
        // Wider panels halve the passes of the update, and lengthen every step a little.
        let is_large = a.rows().min(a.cols()) >= WIDE_PANEL_BYTES / element_bytes;
        let gpu_block_size = if is_large { 64 } else { 32 };
        let iterations = info.max_loop_iterations.map_or(usize::MAX, |limit| limit / 4);
        Ok(Self {
            group_size,
            block_size: options
                .block_size_or(if is_cpu { 16 } else { gpu_block_size })?
                .min(group_size / 2)
                .max(1),
            resident_rows: options
                .resident_rows
                .unwrap_or(if is_cpu { 0 } else { usize::MAX })
                .min(fitting_rows),
            by_products: fit.has_products && options.resident_rows.is_none(),
            is_stepwise: is_compiling_cpu(info)
                && *options == BidiagonalOptions::default()
                && a.rows().max(a.cols()) <= iterations.min(STEPWISE_LEN)
                && a.rows() * a.cols() <= STEPWISE_ELEMENTS,
            is_cpu,
            element_bytes,
            units: (info.compute_units.unwrap_or(DEFAULT_UNITS) / a.batch().max(1)).max(1),
            iterations,
            crossover: options.crossover.unwrap_or(usize::MAX),
            fit,
        })
    }

    /// Whether a matrix of `lines` contiguous lines of `len` is better swept in a transposed copy.
    pub fn turns(&self, len: usize, lines: usize) -> bool {
        let (resident, streamed) =
            (self.resident_rows, self.iterations.saturating_mul(self.group_size / 2));
        // The lines would be read twice for much of the reduction, and the others fit the chip.
        let too_long = lines <= resident && len.saturating_sub(lines / 4) > resident;
        // Most work-items would be idle, and a CPU has no use for many blocks of columns.
        let too_short = self.is_cpu
            && len < self.group_size / 2
            && (4 * self.group_size..=streamed).contains(&lines);
        too_long || too_short || len > streamed.max(lines)
    }

    /// The tile and the work-groups of a sweep over this much of the matrix.
    pub fn sweep(&self, rows: usize, cols: usize) -> (SweepTile, usize) {
        let elements = self.fit.tile_bytes / self.element_bytes;
        let most_cols = power_of_two_below(elements / 2).min(self.fit.tile_cols);
        let tile = if rows <= self.resident_rows {
            // Heights go 1, 2, 3, 4, 6, 8, 12 and so on, which leaves few registers idle.
            let needed = rows.div_ceil(self.group_size);
            let rows = needed.next_multiple_of((needed.next_power_of_two() / 4).max(1));
            SweepTile {
                rows,
                cols: power_of_two_below(elements * 3 / 2 / rows).min(most_cols),
                resident: true,
                prefetches: rows * self.group_size * self.element_bytes >= PREFETCHED_COLUMN_BYTES,
            }
        } else if self.is_cpu {
            SweepTile { rows: 1, cols: self.fit.tile_cols, resident: false, prefetches: false }
        } else {
            SweepTile { rows: 2, cols: most_cols, resident: false, prefetches: false }
        };
        let blocks = cols.div_ceil(tile.cols);
        let iterations = blocks.saturating_mul(2 * rows.div_ceil(tile.rows * self.group_size));
        (tile, self.units.max(iterations / self.iterations).min(blocks).max(1))
    }

    /// The tile and the work-groups that finish a step with this much of the matrix left.
    pub fn finish(&self, rows: usize, cols: usize) -> (FinishTile, usize) {
        let tile = if self.is_cpu {
            FinishTile { rows: self.group_size, terms: self.fit.finish_terms }
        } else {
            let rows = rows.div_ceil(self.units).next_power_of_two().max(FINISH_ROWS);
            FinishTile { rows: rows.min(self.group_size), terms: self.fit.finish_terms }
        };
        (tile, rows.div_ceil(tile.rows).max(cols.div_ceil(ROW_ENTRIES * self.group_size)))
    }

    /// The smallest work-group that reduces a matrix in its shared memory, if one does.
    pub fn room(&self, rows: usize, cols: usize) -> Option<Room> {
        let allowed = rows.saturating_mul(cols) <= self.crossover;
        self.fit.rooms.into_iter().flatten().find(|room| allowed && room.holds(rows, cols))
    }
}
