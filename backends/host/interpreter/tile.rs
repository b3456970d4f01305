//! The operation that multiplies two whole tiles: its operands and their checks.

use half::{bf16, f16};
use num_complex::Complex;

use super::area::{Place, out_of_bounds};
use super::checker::Touch;
use super::code::Compiler;
use super::product::{Checked, multiply, multiply_narrow};
use super::registers::Register;
use super::{Machine, Outcome};
use crate::ScalarType;
use crate::ir::TileProduct;

pub struct Tile {
    complex: bool,
    subtracts: bool,
    /// The result, the left and the right operand: start, strides, and whether it is conjugated.
    matrices: [(Place, [Register; 2], bool); 3],
    extent: [Register; 3],
}

impl Tile {
    pub fn new(compiler: &mut Compiler<'_>, tile: &TileProduct) -> Self {
        Self {
            complex: tile.complex,
            subtracts: tile.subtracts,
            matrices: [tile.result, tile.left, tile.right].map(|operand| {
                let strides = operand.strides.map(|stride| compiler.value(stride));
                (compiler.place(operand.start), strides, operand.conjugate)
            }),
            extent: tile.extent.map(|extent| compiler.value(extent)),
        }
    }
}

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn tile_product(&mut self, tile: &Tile) -> Outcome {
        let site = tile.matrices[0].0.site;
        self.barrier(false, site)?;
        let lane = self.active.hull().start;
        let [m, n, k] = tile.extent.map(|extent| self.registers.get(extent, lane));
        if m > 0 && n > 0 {
            let [(result, c), (left, a), (right, b)] = tile
                .matrices
                .map(|(place, strides, _)| (place, strides.map(|it| self.registers.get(it, lane))));
            let matrices = [
                self.matrix(tile, &result, [m, n], c, Touch::Write)?,
                self.matrix(tile, &left, [m, k], a, Touch::Read)?,
                self.matrix(tile, &right, [k, n], b, Touch::Read)?,
            ];
            let multiply = match (left.ty, tile.complex) {
                (ScalarType::F16, _) => multiply_narrow::<f16>,
                (ScalarType::BF16, _) => multiply_narrow::<bf16>,
                (ScalarType::I8, _) => multiply_narrow::<i8>,
                (ScalarType::F32, false) => multiply::<f32, f32>,
                (ScalarType::F32, true) => multiply::<f32, Complex<f32>>,
                (_, false) => multiply::<f64, f64>,
                (_, true) => multiply::<f64, Complex<f64>>,
            };
            let conjugate = [1, 2].map(|side| tile.matrices[side].2);
            // SAFETY: `matrix` checked all three, and the kernel's author vouches that the result is this
            // work-group's alone.
            unsafe {
                multiply(matrices, [m, n, k].map(|it| it as usize), conjugate, tile.subtracts)
            };
        }
        self.barrier(false, site)
    }

    fn matrix(
        &mut self,
        tile: &Tile,
        place: &Place,
        extent: [u64; 2],
        strides: [u64; 2],
        touch: Touch,
    ) -> Outcome<Checked> {
        let (area, lane) = (self.areas[place.area], self.active.hull().start);
        if extent.contains(&0) {
            return Ok(Checked { start: area.start, strides: [1; 2] });
        }
        let (first, parts) = (self.registers.get(place.index, lane), 1 + u64::from(tile.complex));
        let index = |row: u64, col: u64| {
            let element =
                row.saturating_mul(strides[0]).saturating_add(col.saturating_mul(strides[1]));
            first.saturating_add(element.saturating_mul(parts))
        };
        let last = index(extent[0] - 1, extent[1] - 1).saturating_add(parts - 1);
        if last >= (area.bytes / place.ty.size_bytes()) as u64 {
            return out_of_bounds(place, &area, last, touch);
        }
        if self.checker.as_ref().is_some_and(|checker| checker.watches(place)) {
            for (row, col) in (0..extent[0]).flat_map(|row| (0..extent[1]).map(move |it| (row, it)))
            {
                self.admit(place, lane, (index(row, col), parts as usize), touch)?;
            }
        }
        Ok(Checked {
            start: area.start.wrapping_add(first as usize * place.ty.size_bytes()),
            // The stride of a single row or column may be anything.
            strides: [0, 1].map(|axis| strides[axis].min(area.bytes as u64) as isize),
        })
    }
}
