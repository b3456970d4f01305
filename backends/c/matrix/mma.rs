//! Matrix fragments as arrays of registers, in the layouts of PTX's `mma.sync`.
//!
//! Every layout is made of blocks that one register of each lane covers. Lane `4 g + t` holds, of an
//! operand's block, line `g` (a row of the left, a column of the right) at the `t`th register's
//! worth of depth; and of an accumulator's 8 x 8 block, row `g` at columns `2 t` and `2 t + 1`.

use std::ops::Range;

use super::line_and_depth_steps;
use crate::ScalarType::{self, BF16, F32, F64, I8, I32, U32};
use crate::backends::c::ptx::{Operand, registers};
use crate::backends::c::{Printer, type_name, value};
use crate::backends::intrinsics::WARP_SIZE;
use crate::ir::{Fragment, FragmentImage, FragmentType, MatrixOp, Role};
use crate::{MatrixInput, MatrixShape};

/// How a fragment lies in the registers of one lane.
struct Layout {
    register: ScalarType,
    count: usize,
    /// The elements in a register.
    packed: u32,
}

impl Layout {
    fn of(ty: FragmentType) -> Self {
        let register = match (ty.role, ty.scalar()) {
            (Role::Accumulator, scalar) | (_, scalar @ F64) => scalar,
            _ => U32,
        };
        let packed = register.size_bytes() / ty.scalar().size_bytes();
        let [rows, columns] = ty.extent();
        Self { register, count: rows * columns / WARP_SIZE / packed, packed: packed as u32 }
    }

    /// The first line and the first depth of the block in an operand's register.
    fn block(&self, role: Role, register: u32) -> [u32; 2] {
        let (low, high) = (register % 2, register / 2);
        let (line, depth) = if role == Role::Left { (low, high) } else { (high, low) };
        [8 * line, 4 * self.packed * depth]
    }
}

/// The instruction that multiplies a shape, and for each use of it the registers that it takes of the
/// accumulator, the left and the right.
fn instructions(shape: MatrixShape, sm: u32) -> (&'static str, &'static [[Range<usize>; 3]]) {
    const HALVES: &[[Range<usize>; 3]] = &[[0..4, 0..4, 0..2], [4..8, 0..4, 2..4]];
    match shape.input {
        MatrixInput::Exact(F64) if shape.k == 8 => ("m16n8k8", &[[0..4, 0..4, 0..2]]),
        MatrixInput::Exact(F64) if sm >= 90 => ("m16n8k4", &[[0..4, 0..2, 0..1]]),
        MatrixInput::Exact(F64) => ("m8n8k4", &[[0..2, 0..1, 0..1], [2..4, 1..2, 0..1]]),
        MatrixInput::Exact(I8) if sm >= 80 => ("m16n8k32", HALVES),
        MatrixInput::Exact(I8) => (
            "m8n8k16",
            &[
                [0..2, 0..1, 0..1],
                [2..4, 1..2, 0..1],
                [4..6, 0..1, 2..3],
                [6..8, 1..2, 2..3],
                [0..2, 2..3, 1..2],
                [2..4, 3..4, 1..2],
                [4..6, 2..3, 3..4],
                [6..8, 3..4, 3..4],
            ],
        ),
        MatrixInput::Exact(_) if sm >= 80 => ("m16n8k16", HALVES),
        MatrixInput::Exact(_) => (
            "m16n8k8",
            &[[0..4, 0..2, 0..1], [4..8, 0..2, 2..3], [0..4, 2..4, 1..2], [4..8, 2..4, 3..4]],
        ),
        MatrixInput::Tf32 => ("m16n8k8", HALVES),
    }
}

fn operand_types(input: MatrixInput) -> &'static str {
    match input {
        MatrixInput::Exact(F64) => "f64.f64.f64.f64",
        MatrixInput::Exact(I8) => "s32.s8.s8.s32",
        MatrixInput::Exact(BF16) => "f32.bf16.bf16.f32",
        MatrixInput::Exact(_) => "f32.f16.f16.f32",
        MatrixInput::Tf32 => "f32.tf32.tf32.f32",
    }
}

pub(super) fn register(fragment: Fragment, index: usize) -> String {
    format!("m{}[{index}]", fragment.0)
}

impl Printer<'_> {
    pub(super) fn declare_mma_fragments(&mut self) {
        self.line("const i32 lane = LOCAL_ID % 32u, g = lane >> 2, t = lane & 3;");
        for (index, &ty) in self.kernel.fragments.iter().enumerate() {
            let Layout { register, count, .. } = Layout::of(ty);
            self.line(format!("{} m{index}[{count}];", type_name(register)));
        }
    }

    pub(super) fn mma(&mut self, op: &MatrixOp) {
        let layout = |fragment: Fragment| Layout::of(self.kernel.fragments[fragment.index()]);
        match *op {
            MatrixOp::Zero(fragment) => {
                for index in 0..layout(fragment).count {
                    self.line(format!("{} = 0;", register(fragment, index)));
                }
            }
            MatrixOp::Negate { to, from } => {
                let layout = layout(from);
                let negate = if layout.register == F64 { "-" } else { "0x80000000u ^ " };
                for index in 0..layout.count {
                    let (to, from) = (register(to, index), register(from, index));
                    self.line(format!("{to} = {negate}{from};"));
                }
            }
            MatrixOp::Load(fragment, image) => self.load_operand(fragment, &image),
            MatrixOp::MultiplyAdd { accumulator, left, right, .. } => {
                self.multiply_add(accumulator, left, right);
            }
            MatrixOp::Store(fragment, image) => self.store_accumulator(fragment, &image),
            MatrixOp::Entry { results: [entry, row, col], of, number, .. } => {
                self.define(entry, register(of, number as usize));
                self.define(row, format!("g + {}", number / 2 % 2 * 8));
                self.define(col, format!("2 * t + {}", number % 2 + number / 4 * 8));
            }
            MatrixOp::SetEntry { of, number, value: entry } => {
                self.line(format!("{} = {};", register(of, number as usize), value(entry)));
            }
        }
    }

    /// Whether every run of `step` elements that starts at a multiple of `step` along the image's
    /// contiguous dimension is aligned to its size. `stride` is that of the other dimension.
    fn is_aligned(&self, ty: FragmentType, image: &FragmentImage, stride: u32, step: u32) -> bool {
        let promised = !matches!(ty.shape.input, MatrixInput::Tf32 | MatrixInput::Exact(F64));
        stride.is_multiple_of(step)
            && (promised || self.indices.is_multiple(image.start.index, step))
    }

    fn load_operand(&mut self, fragment: Fragment, image: &FragmentImage) {
        let ty = self.kernel.fragments[fragment.index()];
        let layout = Layout::of(ty);
        let [line_step, depth_step] = line_and_depth_steps(ty.role, image);
        let along_depth = depth_step == 1
            && layout.register == U32
            && self.is_aligned(ty, image, line_step, 4 * layout.packed);
        if along_depth || (line_step == 1 && layout.packed == 2) {
            // Lanes `8 j ..` give the addresses of the eight 16-byte rows of register `j`'s block.
            let step = |register| {
                let [line, depth] = layout.block(ty.role, register);
                line * line_step + depth * depth_step
            };
            let (row_step, form) =
                if along_depth { (line_step, "") } else { (depth_step, ".trans") };
            let offset = format!(
                "(lane & 7) * {row_step} + (lane >> 3 & 1) * {} + (lane >> 4) * {}",
                step(1),
                step(2)
            );
            let (start, size) = (self.shared_address(&image.start), ty.scalar().size_bytes());
            let outputs: Vec<Operand> = (0..4).map(|i| ("=r", register(fragment, i))).collect();
            let template = format!(
                "ldmatrix.sync.aligned.m8n8.x4{form}.shared.b16 {}, [%4];",
                registers(0, 4)
            );
            self.asm(&template, &outputs, &[("r", format!("{start} + ({offset}) * {size}u"))]);
        } else {
            self.open_image(
                image,
                &format!("g * {line_step} + t * {}", layout.packed * depth_step),
            );
            for index in 0..layout.count {
                let [line, depth] = layout.block(ty.role, index as u32);
                let element =
                    |i: u32| format!("at[{}]", line * line_step + (depth + i) * depth_step);
                let bits = ty.scalar().bits();
                let part =
                    |i| format!("({} & {}u) << {}", element(i), ty.scalar().mask(), i * bits);
                let loaded = match ty.scalar() {
                    F64 => element(0),
                    F32 => format!("as_uint({})", element(0)),
                    _ => (0..layout.packed).map(part).collect::<Vec<_>>().join(" | "),
                };
                self.line(format!("{} = {loaded};", register(fragment, index)));
            }
            self.close();
        }
        if ty.shape.input == MatrixInput::Tf32 {
            for name in (0..layout.count).map(|index| register(fragment, index)) {
                let input = ("f", format!("as_float({name})"));
                self.register_asm("cvt.rna.tf32.f32 %0, %1;", &[("=r", name)], &[input]);
            }
        }
    }

    fn multiply_add(&mut self, accumulator: Fragment, left: Fragment, right: Fragment) {
        let shape = self.kernel.fragments[accumulator.index()].shape;
        let (form, parts) = instructions(shape, self.target.sm().unwrap_or_default());
        let types = operand_types(shape.input);
        let (output, input) = match shape.accumulator {
            F64 => ("+d", "d"),
            F32 => ("+f", "r"),
            _ => ("+r", "r"),
        };
        for [c, a, b] in parts {
            let sums = c.len();
            let outputs: Vec<Operand> =
                c.clone().map(|i| (output, register(accumulator, i))).collect();
            let names = a.clone().map(|i| register(left, i));
            let names = names.chain(b.clone().map(|i| register(right, i)));
            let inputs: Vec<Operand> = names.map(|name| (input, name)).collect();
            let c = registers(0, sums);
            let (a, b) = (registers(sums, a.len()), registers(sums + a.len(), b.len()));
            let template = format!("mma.sync.aligned.{form}.row.col.{types} {c}, {a}, {b}, {c};");
            self.register_asm(&template, &outputs, &inputs);
        }
    }

    fn store_accumulator(&mut self, fragment: Fragment, image: &FragmentImage) {
        let ty = self.kernel.fragments[fragment.index()];
        let [row_step, column_step] = image.strides;
        let paired = column_step == 1 && self.is_aligned(ty, image, row_step, 2);
        let lane = if ty.scalar() == I32 { "u32" } else { type_name(ty.scalar()) };
        self.open_image(image, &format!("g * {row_step} + t * {}", 2 * column_step));
        for block in 0..Layout::of(ty).count / 2 {
            let offset = 8 * (block as u32 % 2 * row_step + block as u32 / 2 * column_step);
            let [first, second] = [0, 1].map(|i| register(fragment, 2 * block + i));
            if paired {
                let pair = format!("VECTOR({lane}x2, ({lane}){first}, ({lane}){second})");
                self.line(format!("*(SHARED {lane}x2*)&at[{offset}] = {pair};"));
            } else {
                self.line(format!("at[{offset}] = {first};"));
                self.line(format!("at[{}] = {second};", offset + column_step));
            }
        }
        self.close();
    }
}
