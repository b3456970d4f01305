//! What a C compiler offers beyond the core of its language: shuffles and matrix instructions.

use crate::MatrixInput::{self, Exact, Tf32};
use crate::ScalarType::{self, BF16, F16, F32, F64, I8, I32};
use crate::{Aspect, DeviceInfo, MatrixShape};

/// The size of NVIDIA's sub-groups.
pub const WARP_SIZE: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "opencl"), allow(dead_code, reason = "only OpenCL has every kind"))]
pub enum Intrinsics {
    None,
    /// Sub-groups with shuffles, by Khronos's extension or Intel's.
    SubGroups,
    /// Those, and `cl_intel_subgroup_matrix_multiply_accumulate`.
    IntelMatrices,
    /// Clang's built-ins for a processor such as `0x90a`.
    Amd {
        gfx: u32,
    },
    /// Inline PTX for a compute capability such as 90.
    Nvidia {
        sm: u32,
    },
}

/// The generations of AMD's matrix instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AmdMatrices {
    Cdna1,
    /// And later.
    Cdna2,
    Rdna3,
    Rdna4,
}

impl AmdMatrices {
    pub fn of(gfx: u32) -> Option<Self> {
        match gfx {
            0x908 => Some(Self::Cdna1),
            0x90a | 0x940..=0x95f => Some(Self::Cdna2),
            0x1100..=0x115f => Some(Self::Rdna3),
            0x1200..=0x120f => Some(Self::Rdna4),
            _ => None,
        }
    }
}

const fn shape(input: MatrixInput, accumulator: ScalarType, extent: [usize; 3]) -> MatrixShape {
    MatrixShape::new(input, accumulator, extent)
}

impl Intrinsics {
    /// Adds what they give to a description that has the driver's own `sub_group_sizes`.
    pub fn describe(self, info: &mut DeviceInfo) {
        match self {
            Self::None => return,
            Self::Nvidia { sm } => {
                info.sub_group_sizes = vec![WARP_SIZE];
                info.aspects.extend((sm >= 80).then_some(Aspect::AsyncCopy));
            }
            _ => info.sub_groups_are_assumed = true,
        }
        info.aspects.push(Aspect::SubGroups);
        info.matrix_shapes = self.matrix_shapes(info.sub_group_size());
        info.shows_fragment_entries = true;
    }

    fn matrix_shapes(self, sub_group_size: usize) -> Vec<MatrixShape> {
        let [f16, bf16] = [F16, BF16].map(|input| shape(Exact(input), F32, [16, 16, 16]));
        match (self, sub_group_size) {
            (Self::Nvidia { sm }, _) => {
                let since = [
                    (75, f16),
                    (80, bf16),
                    (80, shape(Tf32, F32, [16, 16, 8])),
                    (75, shape(Exact(I8), I32, [16, 16, 32])),
                    (80, shape(Exact(F64), F64, [16, 8, 4])),
                    (90, shape(Exact(F64), F64, [16, 8, 8])),
                ];
                since.into_iter().filter(|&(first, _)| sm >= first).map(|(_, it)| it).collect()
            }
            (Self::IntelMatrices, n @ (8 | 16)) => vec![
                shape(Exact(F16), F32, [8, n, 16]),
                shape(Exact(BF16), F32, [8, n, 16]),
                shape(Exact(I8), I32, [8, n, 32]),
            ],
            (Self::Amd { gfx }, size) => {
                let [f32, f64] = [F32, F64].map(|ty| shape(Exact(ty), ty, [16, 16, 4]));
                match (AmdMatrices::of(gfx), size) {
                    (Some(AmdMatrices::Cdna1), 64) => vec![f16, f32],
                    (Some(AmdMatrices::Cdna2), 64) => vec![f16, bf16, f32, f64],
                    (Some(AmdMatrices::Rdna3 | AmdMatrices::Rdna4), 32) => vec![f16, bf16],
                    _ => Vec::new(),
                }
            }
            _ => Vec::new(),
        }
    }
}
