//! How a step is shared out. The trailing rows are cut into *bands*, and the columns alike. A work-group takes the
//! tile where one band of rows meets one band of columns, on or below the diagonal.

use std::ops::Range;

use super::step;
use crate::kernel::*;
use crate::linalg::BlasScalar;
use crate::linalg::groups::{halvings, is_compiling_cpu, no_room};
use crate::{Aspect, Device, DeviceInfo, DeviceKind, Family, Result};

/// Bands start at multiples of this many rows from their panel's first.
const ALIGNMENT: usize = 32;
/// The compute units assumed of a device that does not tell.
const DEFAULT_UNITS: usize = 32;

/// What a work-group is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    /// No fewer than a panel's terms.
    pub items: usize,
    /// The most rows of a band.
    pub height: usize,
    /// The most rows that one work-group should reduce by itself.
    pub alone: usize,
    /// The rows and the columns that a work-item loads at once. The second divides the panel.
    pub patch: [usize; 2],
    /// The reflectors of a panel.
    pub panel: usize,
    /// Whether a tile is multiplied in one operation. The upper triangle is then kept up to date too.
    pub by_products: bool,
}

/// What a kind of device wants for a matrix of this order.
fn wanted<T>(info: &DeviceInfo, order: usize) -> Shape {
    use Family::*;
    let cols = (32 / size_of::<T>()).max(2);
    let gpu = Shape {
        items: 256,
        height: 256,
        alone: 128,
        patch: [2, cols],
        panel: 32,
        by_products: false,
    };
    let cpu = Shape { items: 16, patch: [4, 2], panel: 16, ..gpu };
    match (info.kind, info.family) {
        _ if is_compiling_cpu(info) => cpu,
        (DeviceKind::Cpu, _) => {
            let items = order.next_power_of_two().min(256);
            Shape {
                items,
                height: 1024,
                alone: 256,
                by_products: info.has(Aspect::TileProduct),
                ..cpu
            }
        }
        // A small matrix may be one of a large batch.
        _ if order <= gpu.alone => Shape { items: 128, height: gpu.alone, ..gpu },
        (_, Some(Volta | Turing | Ampere | Ada | Hopper | Blackwell)) => {
            Shape { items: 512, height: 1024, patch: [4, cols], ..gpu }
        }
        _ => gpu,
    }
}

impl Shape {
    /// What the device wants, or less if that does not fit.
    pub fn new<T: BlasScalar>(device: &Device, order: usize) -> Result<Self> {
        let wanted = wanted::<T>(device.info(), order);
        let smaller = |(items, height): (usize, usize)| Self {
            items,
            height,
            panel: wanted.panel.min(items),
            ..wanted
        };
        let heights = move |items: usize| {
            let least = (items / 2).max(ALIGNMENT).min(wanted.height);
            halvings(wanted.height)
                .take_while(move |&it| it >= least)
                .map(move |height| (items, height))
        };
        let sizes =
            halvings(wanted.items).take_while(|&items| items >= wanted.patch[1]).flat_map(heights);
        sizes
            .map(smaller)
            .find(|&shape| step::fits::<T>(device, shape))
            .ok_or_else(|| no_room::<T>(device))
    }
}

/// The bands of one panel.
#[derive(Clone, Copy, Debug, Default, Argument)]
pub(super) struct Bands {
    /// The panel's first column, where the first band starts.
    pub first: usize,
    pub height: usize,
    pub count: usize,
}

impl Bands {
    /// As many as give each compute unit a tile.
    pub fn new(info: &DeviceInfo, shape: Shape, rows: Range<usize>, batch: usize) -> Self {
        let units = (info.compute_units.unwrap_or(DEFAULT_UNITS) / batch).max(1);
        // A CPU's few cores are kept busy by tiles on the diagonal, which are half as much work.
        let filling = if info.kind == DeviceKind::Cpu {
            (2 * units).isqrt()
        } else {
            ((8 * units + 1).isqrt() - 1) / 2
        };
        let wanted = if rows.len() <= shape.alone { 1 } else { filling };
        let height = rows.len().div_ceil(wanted).next_multiple_of(ALIGNMENT).min(shape.height);
        Self { first: rows.start, height, count: rows.len().div_ceil(height) }
    }

    pub fn tiles(&self) -> usize {
        self.count * (self.count + 1) / 2
    }
}

/// A work-group's tile. Its *places* in shared memory are those of its rows, and then those of its columns unless they
/// are the same.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    /// The numbers of its band of rows and of its band of columns.
    pub bands: [Val<usize>; 2],
    pub top: Val<usize>,
    pub left: Val<usize>,
    pub height: Val<usize>,
    pub is_diagonal: Val<bool>,
    /// The place of its first column.
    pub second: Val<usize>,
}

impl Tile {
    /// The first work-groups take the diagonal, and the others go round it at growing distances.
    #[device]
    pub fn new(bands: &Traced<Bands>) -> Self {
        let (one, distance) = (group_id() % bands.count, group_id() / bands.count);
        let other = (one + distance) % bands.count;
        let (numbers, is_diagonal) = ([one.max(other), one.min(other)], distance == 0);
        let [top, left] = numbers.map(|band| (bands.first + band * bands.height).small());
        let height = bands.height;
        Self {
            bands: numbers,
            top,
            left,
            height,
            is_diagonal,
            second: select(is_diagonal, 0, height),
        }
    }

    pub fn places(&self) -> Val<usize> {
        (self.second + self.height).small()
    }

    /// The row or column of a place, and the number of the band that it meets in this tile.
    #[device]
    pub fn line(&self, place: Val<usize>) -> [Val<usize>; 2] {
        let is_row = place < self.height;
        let line = select::<usize>(is_row, self.top + place, self.left + place - self.height);
        [line.small(), select(is_row, self.bands[1], self.bands[0])]
    }
}
