//! Matrix fragments as OpenCL vectors, in the layouts of AMD's and Intel's built-in functions.
//!
//! The layouts are those of AMD's matrix instruction calculator, and of the specification of
//! `cl_intel_subgroup_matrix_multiply_accumulate`.

use super::line_and_depth_steps;
use crate::ScalarType::{self, BF16, F16, F32, F64, I8, U16, U32};
use crate::backends::c::{Printer, value};
use crate::backends::intrinsics::{AmdMatrices, Intrinsics};
use crate::ir::{Fragment, FragmentImage, FragmentType, MatrixOp, Role};

/// A step through a fragment: in lines and along the depth, or an accumulator's rows and columns.
type Step = [u32; 2];

/// Where the components of each lane's vector lie in a fragment.
struct Layout {
    /// The type of a component. It packs consecutive depths, the first in its lowest bits.
    component: ScalarType,
    components: u32,
    next_component: Step,
    /// The lanes come in runs of this many.
    run: u32,
    next_lane: Step,
    next_run: Step,
}

impl Layout {
    fn of(intrinsics: Intrinsics, ty: FragmentType) -> Self {
        match intrinsics {
            Intrinsics::Amd { gfx } => Self::amd(AmdMatrices::of(gfx), ty),
            _ => Self::intel(ty),
        }
    }

    /// Sixteen lanes take a line or a column each, and the runs share out the other dimension.
    fn amd(matrices: Option<AmdMatrices>, ty: FragmentType) -> Self {
        let scalar = ty.scalar();
        if ty.role == Role::Accumulator {
            let (components, rows_of_component, rows_of_run) = match matrices {
                Some(AmdMatrices::Rdna3) => (8, 2, 1),
                Some(AmdMatrices::Rdna4) => (8, 1, 8),
                _ if scalar == F64 => (4, 4, 1),
                _ => (4, 1, 4),
            };
            let (next_component, next_run) = ([rows_of_component, 0], [rows_of_run, 0]);
            let (component, next_lane) = (scalar, [0, 1]);
            return Self { component, components, next_component, run: 16, next_lane, next_run };
        }
        let (component, components, depths_of_run) = match matrices {
            _ if scalar.size_bytes() >= 4 => (scalar, 1, 1),
            // Both runs hold the whole operand.
            Some(AmdMatrices::Rdna3) => (U32, 8, 0),
            Some(AmdMatrices::Rdna4) => (U32, 4, 8),
            _ => (U32, 2, 4),
        };
        let (next_component, next_lane, next_run) = ([0, 2], [1, 0], [0, depths_of_run]);
        Self { component, components, next_component, run: 16, next_lane, next_run }
    }

    /// The lanes share out each row of the left, and take a column each of the other two.
    fn intel(ty: FragmentType) -> Self {
        let (lanes, depth) = (ty.shape.n as u32, ty.shape.k as u32);
        let (component, next_component, next_lane) = match ty.role {
            Role::Left => (if lanes == 8 { U32 } else { U16 }, [1, 0], [0, depth / lanes]),
            Role::Right => (U32, [0, depth / 8], [1, 0]),
            Role::Accumulator => (ty.scalar(), [1, 0], [0, 1]),
        };
        Self { component, components: 8, next_component, run: lanes, next_lane, next_run: [0, 0] }
    }

    /// The OpenCL type of `count` components.
    fn vector(&self, count: u32) -> String {
        let name = match self.component {
            U16 => "ushort",
            U32 => "uint",
            F32 => "float",
            F64 => "double",
            _ => "int",
        };
        if count == 1 { name.into() } else { format!("{name}{count}") }
    }

    /// The offset in an image of a lane's first element, and from each component to the next.
    fn offsets(&self, steps: [u32; 2]) -> (String, u32) {
        let [lane, run, component] = [self.next_lane, self.next_run, self.next_component]
            .map(|[lines, depths]| lines * steps[0] + depths * steps[1]);
        (format!("lane % {0} * {lane} + lane / {0} * {run}", self.run), component)
    }
}

/// The call that gives `c + a * b`, where the operands' type is `input`.
fn product(intrinsics: Intrinsics, input: ScalarType, lanes: u32, [a, b, c]: [&str; 3]) -> String {
    let Intrinsics::Amd { gfx } = intrinsics else {
        let (types, depth) = if input == I8 { (I8, 32) } else { (input, 16) };
        let left = if lanes == 8 { "int8" } else { "short8" };
        let function = format!("intel_sub_group_{types}_{types}_matrix_mad_k{depth}");
        return format!("{function}(as_{left}({a}), as_int8({b}), {c})");
    };
    let narrow = if input == F16 { "half" } else { "short" };
    let mfma = |name: &str, a: String, b: String| {
        format!("__builtin_amdgcn_mfma_{name}({a}, {b}, {c}, 0, 0, 0)")
    };
    let wmma = |suffix: &str, count: u32| {
        let function = format!("__builtin_amdgcn_wmma_f32_16x16x16_{input}_w32{suffix}");
        format!("{function}(as_{narrow}{count}({a}), as_{narrow}{count}({b}), {c})")
    };
    let four = |operand: &str| format!("as_{narrow}4({operand})");
    match (AmdMatrices::of(gfx), input) {
        (Some(AmdMatrices::Rdna3), _) => wmma("", 16),
        (Some(AmdMatrices::Rdna4), _) => wmma("_gfx12", 8),
        (_, F16) => mfma("f32_16x16x16f16", four(a), four(b)),
        (_, BF16) => mfma("f32_16x16x16bf16_1k", four(a), four(b)),
        _ => mfma(&format!("{input}_16x16x4{input}"), a.into(), b.into()),
    }
}

fn name(fragment: Fragment) -> String {
    format!("m{}", fragment.0)
}

impl Printer<'_> {
    fn fragment_layout(&self, fragment: Fragment) -> (FragmentType, Layout) {
        let ty = self.kernel.fragments[fragment.index()];
        (ty, Layout::of(self.target.intrinsics, ty))
    }

    pub(super) fn declare_built_in_fragments(&mut self) {
        self.line(format!("const i32 lane = LOCAL_ID % {}u;", self.kernel.sub_group_size));
        for fragment in (0..self.kernel.fragments.len() as u32).map(Fragment) {
            let (_, layout) = self.fragment_layout(fragment);
            self.line(format!("{} {};", layout.vector(layout.components), name(fragment)));
        }
    }

    pub(super) fn built_in_matrix(&mut self, op: &MatrixOp) {
        match *op {
            MatrixOp::Zero(fragment) => self.line(format!("{} = 0;", name(fragment))),
            MatrixOp::Negate { to, from } => self.line(format!("{} = -{};", name(to), name(from))),
            MatrixOp::Load(fragment, image) => self.load_vector_operand(fragment, &image),
            MatrixOp::MultiplyAdd { accumulator, left, right, .. } => {
                let input = self.kernel.fragments[left.index()].scalar();
                let [a, b, c] = [left, right, accumulator].map(name);
                let lanes = self.kernel.sub_group_size;
                let sum = product(self.target.intrinsics, input, lanes, [&a, &b, &c]);
                self.line(format!("{c} = {sum};"));
            }
            MatrixOp::Store(fragment, image) => {
                let (_, layout) = self.fragment_layout(fragment);
                let (first, step) = layout.offsets(image.strides);
                self.open_image(&image, &first);
                for index in 0..layout.components {
                    self.line(format!("at[{}] = {}.s{index};", index * step, name(fragment)));
                }
                self.close();
            }
            MatrixOp::Entry { results: [entry, row, col], of, number, .. } => {
                let (_, layout) = self.fragment_layout(of);
                self.define(entry, format!("{}.s{number}", name(of)));
                for (coordinate, steps) in [(row, [1, 0]), (col, [0, 1])] {
                    let (first, step) = layout.offsets(steps);
                    self.define(coordinate, format!("{first} + {}", number * step));
                }
            }
            MatrixOp::SetEntry { of, number, value: entry } => {
                self.line(format!("{}.s{number} = {};", name(of), value(entry)));
            }
        }
    }

    fn load_vector_operand(&mut self, fragment: Fragment, image: &FragmentImage) {
        let (ty, layout) = self.fragment_layout(fragment);
        let (scalar, steps) = (ty.scalar(), line_and_depth_steps(ty.role, image));
        let (first, step) = layout.offsets(steps);
        let packed = layout.component.bits() / scalar.bits();
        // Lines start at multiples of 16 bytes, so what is contiguous along one is aligned.
        let is_contiguous = steps[1] == 1;
        let together = if is_contiguous && step == packed { layout.components.min(4) } else { 1 };
        let piece = layout.vector(together);
        let load = |index: u32| {
            let start = index * step;
            if is_contiguous || packed == 1 {
                return format!("*(SHARED {piece}*)&at[{start}]");
            }
            let part = |i: u32| {
                let element = start + i * steps[1];
                format!("(at[{element}] & {}u) << {}", scalar.mask(), i * scalar.bits())
            };
            format!("({piece})({})", (0..packed).map(part).collect::<Vec<_>>().join(" | "))
        };
        let pieces: Vec<_> = (0..layout.components).step_by(together as usize).map(load).collect();
        let vector = layout.vector(layout.components);
        self.open_image(image, &first);
        self.line(format!("{} = ({vector})({});", name(fragment), pieces.join(", ")));
        self.close();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DeviceInfo;

    #[test]
    fn a_sub_group_holds_each_element_equally_often() {
        let amd = [(0x908, 64), (0x90a, 64), (0x1100, 32), (0x1201, 32)];
        let amd = amd.map(|(gfx, lanes)| (Intrinsics::Amd { gfx }, lanes));
        let intel = [8, 16].map(|lanes| (Intrinsics::IntelMatrices, lanes));
        for (intrinsics, lanes) in amd.into_iter().chain(intel) {
            let mut info = DeviceInfo { sub_group_sizes: vec![lanes], ..DeviceInfo::default() };
            intrinsics.describe(&mut info);
            assert!(!info.matrix_shapes.is_empty(), "{intrinsics:?}");
            for shape in info.matrix_shapes {
                for role in [Role::Left, Role::Right, Role::Accumulator] {
                    let counts = holders(intrinsics, FragmentType { shape, role }, lanes as u32);
                    let twice = intrinsics == amd[2].0 && role != Role::Accumulator;
                    let expected = vec![if twice { 2 } else { 1 }; counts.len()];
                    assert_eq!(counts, expected, "{intrinsics:?} {shape:?} {role:?}");
                }
            }
        }
    }

    /// How many lanes hold each element.
    fn holders(intrinsics: Intrinsics, ty: FragmentType, lanes: u32) -> Vec<u32> {
        let (layout, [rows, cols]) = (Layout::of(intrinsics, ty), ty.extent());
        let line_len = if ty.role == Role::Right { rows } else { cols } as u32;
        let offset = |[lines, depths]: Step| lines * line_len + depths;
        let mut counts = vec![0; rows * cols];
        for lane in 0..lanes {
            let first = lane % layout.run * offset(layout.next_lane)
                + lane / layout.run * offset(layout.next_run);
            for component in 0..layout.components {
                let start = first + component * offset(layout.next_component);
                let packed = layout.component.bits() / ty.scalar().bits();
                (start..start + packed).for_each(|element| counts[element as usize] += 1);
            }
        }
        counts
    }
}
