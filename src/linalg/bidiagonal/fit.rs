//! The largest work-groups and tiles that a device wants and has room for.

use std::any::TypeId;

use super::finish::{self, FinishTile};
use super::product_sweep;
use super::sweep::{self, SweepTile};
use super::unblocked::Room;
use crate::linalg::BlasScalar;
use crate::linalg::groups::{halvings, is_compiling_cpu};
use crate::{Aspect, Device, DeviceInfo, DeviceKind, Family};

/// The fewest rows of a finishing work-group, so that its loads fill a memory transaction.
pub(super) const FINISH_ROWS: usize = 32;
/// The most columns of a sweep's tile.
const TILE_COLS: usize = 8;
/// The shared memory that a driver may add to a kernel's own.
const DRIVER_BYTES: usize = 64;

/// What a family wants.
struct Row {
    /// Work-items in a work-group of `sweep` and `finish`.
    group_size: usize,
    /// The most bytes of one column that a sweeping work-item holds, for elements of 4, 8 and 16
    /// bytes. Shorter columns leave registers for half as much again.
    tile_bytes: [usize; 3],
    /// The most terms that a finishing work-item loads at once.
    finish_terms: usize,
    room: Room,
}

/// Measured. Its widest tiles spill a few registers, which costs less than a second pass.
const HOPPER: Row = Row {
    group_size: 512,
    tile_bytes: [128; 3],
    finish_terms: 4,
    room: Room { elements: usize::MAX, lanes: 96, slices: 8 },
};
const NVIDIA: Row = Row { tile_bytes: [96, 96, 48], ..HOPPER };
/// It spills on no maker's compiler.
const DEFAULT: Row = Row { tile_bytes: [64, 48, 32], ..HOPPER };
/// A CPU that compiles kernels pays for every work-item at every barrier.
const COMPILING_CPU: Row = Row {
    group_size: 64,
    tile_bytes: [128; 3],
    finish_terms: TILE_COLS,
    room: Room { elements: 65 * 64, lanes: 64, slices: 1 },
};
/// One that runs whole operations at a time likes them long.
const INTERPRETING_CPU: Row =
    Row { group_size: 256, room: Room { slices: 4, ..COMPILING_CPU.room }, ..COMPILING_CPU };

fn row(info: &DeviceInfo) -> Row {
    use Family::*;
    match (info.kind, info.family) {
        _ if is_compiling_cpu(info) => COMPILING_CPU,
        (DeviceKind::Cpu, _) => INTERPRETING_CPU,
        (_, Some(Hopper)) => HOPPER,
        (_, Some(Maxwell | Pascal | Volta | Turing | Ampere | Ada | Blackwell)) => NVIDIA,
        _ => DEFAULT,
    }
}

/// The sizes for one device and one element type.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fit {
    /// Work-items in a work-group of `sweep` and `finish`: a power of two, and the most terms.
    pub group_size: usize,
    pub tile_bytes: usize,
    /// The most columns of a sweep's tile.
    pub tile_cols: usize,
    pub finish_terms: usize,
    /// Whether `product_sweep` runs.
    pub has_products: bool,
    /// The work-groups of `unblocked`, from the smallest.
    pub rooms: [Option<Room>; 3],
}

impl Fit {
    /// `None` if the device has too little shared memory for any work-group.
    pub fn of<T: BlasScalar>(device: &Device) -> Option<Self> {
        device.memo(TypeId::of::<T>(), || {
            let row = row(device.info());
            let mut sizes = halvings(row.group_size).take_while(|&size| size >= FINISH_ROWS);
            sizes.find_map(|group_size| Self::with_group_size::<T>(device, &row, group_size))
        })
    }

    fn with_group_size<T: BlasScalar>(
        device: &Device,
        row: &Row,
        group_size: usize,
    ) -> Option<Self> {
        // A smaller work-group is better than one that takes a single column or term at a time.
        let tile_cols = halvings(TILE_COLS).take(2).find(|&cols| {
            sweep::fits::<T>(
                device,
                group_size,
                SweepTile { rows: 1, cols, resident: true, prefetches: false },
            )
        })?;
        let finish_terms = halvings(row.finish_terms).take(2).find(|&terms| {
            let mut heights = halvings(group_size).take_while(|&rows| rows >= FINISH_ROWS);
            heights.all(|rows| finish::fits::<T>(device, group_size, FinishTile { rows, terms }))
        })?;
        let has_products =
            device.has(Aspect::TileProduct) && product_sweep::fits::<T>(device, group_size);
        let rooms = rooms::<T>(device, row.room);
        Some(Self {
            group_size,
            tile_bytes: row.tile_bytes[(size_of::<T>() / 4).ilog2() as usize],
            tile_cols,
            finish_terms,
            has_products,
            rooms,
        })
    }
}

fn rooms<T: BlasScalar>(device: &Device, wanted: Room) -> [Option<Room>; 3] {
    let Some(largest) = largest_room::<T>(device, wanted) else { return [None; 3] };
    // Smaller work-groups let several members of a batch share a GPU's compute unit.
    let smaller = |side: usize| {
        let room = Room { elements: (side + 1) * side, lanes: side, slices: largest.slices.min(4) };
        let is_useful = device.info().kind != DeviceKind::Cpu && room.elements < largest.elements;
        (is_useful && room.shared_bytes::<T>(device).is_some()).then_some(room)
    };
    [smaller(32), smaller(64), Some(largest)]
}

/// The widest work-group that leaves most of the shared memory to its matrix, with all of that.
fn largest_room<T: BlasScalar>(device: &Device, wanted: Room) -> Option<Room> {
    let available = device.info().local_memory_bytes;
    halvings(wanted.slices).find_map(|slices| {
        let bare = Room { elements: 1, slices, ..wanted };
        let overhead = bare.shared_bytes::<T>(device).filter(|&bytes| bytes <= available / 4)?;
        let spare = (available - overhead).saturating_sub(DRIVER_BYTES) / size_of::<T>();
        let room = Room { elements: spare.min(wanted.elements), ..bare };
        room.shared_bytes::<T>(device).map(|_| room)
    })
}
