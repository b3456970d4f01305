//! The sizes of work-groups and tiles, from what a device says of itself.

use super::BidiagonalOptions;
use super::finish::FinishTile;
use super::sweep::SweepTile;
use super::unblocked::Room;
use crate::{Aspect, DeviceInfo, DeviceKind, Element, Matrix, Result};

/// The compute units assumed of a device that does not tell.
const DEFAULT_UNITS: usize = 32;
/// The most bytes of one column that a sweeping work-item of a GPU holds. Shorter columns leave
/// registers for half as much again.
const TILE_BYTES: usize = 128;
/// The shorter side of a matrix from which a GPU takes wide panels.
const WIDE_PANEL_BYTES: usize = 48 << 10;
/// The most columns of a sweep's tile.
const TILE_COLS: usize = 8;
/// The fewest rows of a finishing work-group, so that its loads fill a memory transaction.
const FINISH_ROWS: usize = 32;
/// The most entries of a row's reflector that one work-item stores.
const ROW_ENTRIES: usize = 16;

/// The sizes for one device and one element type.
#[derive(Clone, Debug)]
pub(super) struct Tuning {
    /// Work-items in a work-group of `sweep` and `finish`: a power of two, and the most terms.
    pub group_size: usize,
    pub block_size: usize,
    /// Whether the sweep is `product_sweep`, which has no use for its tile.
    pub by_products: bool,
    /// The longest column that stays in registers.
    resident_rows: usize,
    is_cpu: bool,
    element_bytes: usize,
    /// The compute units for each member of the batch.
    units: usize,
    /// The most columns whose sums fit in shared memory.
    tile_cols: usize,
    /// The loop iterations that a work-item can count on.
    iterations: usize,
    crossover: usize,
    largest_room: Room,
}

fn power_of_two_below(value: usize) -> usize {
    1 << value.max(1).ilog2()
}

impl Tuning {
    pub fn new<T: Element>(
        info: &DeviceInfo,
        a: Matrix<'_, T>,
        options: &BidiagonalOptions,
    ) -> Result<Self> {
        let (is_cpu, element_bytes) = (info.kind == DeviceKind::Cpu, size_of::<T>());
        let shared_elements = info.local_memory_bytes / element_bytes;
        let widest = power_of_two_below(info.max_work_group_size.min(shared_elements / 8));
        // A CPU that runs whole operations at a time likes them long. One that compiles kernels pays
        // for every work-item at every barrier.
        let cpu_group_size = if info.has(Aspect::TileProduct) { 256 } else { 64 };
        let group_size = widest.min(if is_cpu { cpu_group_size } else { 512 });
        let fitting_rows = group_size * TILE_BYTES / element_bytes;
        let sub_groups = group_size.div_ceil(info.sub_group_size());

        let largest_room = if is_cpu {
            Room { elements: 65 * 64, lanes: 64, slices: cpu_group_size / 64 }
        } else {
            Room { elements: usize::MAX, lanes: 96, slices: 8 }
        };
        let lanes = largest_room.lanes.min(widest);
        let slices = largest_room.slices.min(widest / lanes);
        // The partial sums and the norm's reduction need the rest.
        let spare = shared_elements.saturating_sub(3 * lanes * slices);
        // Wider panels halve the passes of the update, and lengthen every step a little.
        let is_large = a.rows().min(a.cols()) >= WIDE_PANEL_BYTES / element_bytes;
        let gpu_block_size = if is_large { 64 } else { 32 };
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
            by_products: info.has(Aspect::TileProduct) && options.resident_rows.is_none(),
            is_cpu,
            element_bytes,
            units: (info.compute_units.unwrap_or(DEFAULT_UNITS) / a.batch().max(1)).max(1),
            tile_cols: power_of_two_below(shared_elements / 4 / sub_groups)
                .min(TILE_COLS)
                .min(group_size / 2),
            iterations: info.max_loop_iterations.map_or(usize::MAX, |limit| limit / 4),
            crossover: options.crossover.unwrap_or(usize::MAX),
            largest_room: Room { elements: largest_room.elements.min(spare), lanes, slices },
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
        let elements = TILE_BYTES / self.element_bytes;
        let tile = if rows <= self.resident_rows {
            // Heights go 1, 2, 3, 4, 6, 8, 12 and so on, which leaves few registers idle.
            let needed = rows.div_ceil(self.group_size);
            let rows = needed.next_multiple_of((needed.next_power_of_two() / 4).max(1));
            SweepTile {
                rows,
                cols: power_of_two_below(elements * 3 / 2 / rows)
                    .min(elements / 2)
                    .min(self.tile_cols),
                resident: true,
            }
        } else if self.is_cpu {
            SweepTile { rows: 1, cols: self.tile_cols, resident: false }
        } else {
            SweepTile { rows: 2, cols: self.tile_cols.min(elements / 2), resident: false }
        };
        let blocks = cols.div_ceil(tile.cols);
        let iterations = blocks.saturating_mul(2 * rows.div_ceil(tile.rows * self.group_size));
        (tile, self.units.max(iterations / self.iterations).min(blocks).max(1))
    }

    /// The tile and the work-groups that finish a step with this much of the matrix left.
    pub fn finish(&self, rows: usize, cols: usize) -> (FinishTile, usize) {
        let tile = if self.is_cpu {
            FinishTile { rows: self.group_size, terms: self.tile_cols }
        } else {
            let rows = rows.div_ceil(self.units).next_power_of_two().max(FINISH_ROWS);
            FinishTile { rows: rows.min(self.group_size), terms: self.tile_cols.min(4) }
        };
        (tile, rows.div_ceil(tile.rows).max(cols.div_ceil(ROW_ENTRIES * self.group_size)))
    }

    /// The smallest work-group that reduces a matrix in its shared memory, if one does.
    pub fn room(&self, rows: usize, cols: usize) -> Option<Room> {
        let largest = self.largest_room;
        // Smaller work-groups let several members of a batch share a compute unit.
        let smaller = [32, 64].map(|side| Room {
            elements: (side + 1) * side,
            lanes: side,
            slices: largest.slices.min(4),
        });
        let smaller = smaller.into_iter().filter(|room| {
            !self.is_cpu && room.elements < largest.elements && room.lanes <= largest.lanes
        });
        let allowed = rows.saturating_mul(cols) <= self.crossover;
        smaller.chain([largest]).find(|room| allowed && room.holds(rows, cols))
    }
}
