//! Counts the particles in each cell of a grid over the cube from -1 to 1, with atomics.

use std::sync::atomic::{AtomicU32, Ordering};

use compat::prelude::*;
use rayon::prelude::*;

use super::{Launch, Workload, vector};
use crate::bench::{Shape, Type, random};
use crate::peers::cuda_c::{Parameter, Twin};

/// Cells along each side.
const SIDE: usize = 64;
/// Cells in a unit of length.
const DENSITY: f32 = SIDE as f32 / 2.0;

#[kernel]
fn binning(
    side: Val<usize>,
    density: Val<f32>,
    positions: &Global<[f32; 3]>,
    counts: &mut Global<u32>,
) {
    let i = global_id();
    if i < positions.len() {
        let position = positions[i];
        let x = (((position[0] + 1.0) * density) as usize).min(side - 1);
        let y = (((position[1] + 1.0) * density) as usize).min(side - 1);
        let z = (((position[2] + 1.0) * density) as usize).min(side - 1);
        counts.atomic_add((z * side + y) * side + x, 1u32);
    }
}

const CUDA_C: &str = r#"
extern "C" __global__ void twin(int n, int side, float density,
                                const float3 *__restrict__ positions, int *__restrict__ counts) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        float3 position = positions[i];
        int x = min((int)((position.x + 1.0f) * density), side - 1);
        int y = min((int)((position.y + 1.0f) * density), side - 1);
        int z = min((int)((position.z + 1.0f) * density), side - 1);
        atomicAdd(&counts[(z * side + y) * side + x], 1);
    }
}"#;

pub struct Binning {
    /// Three for each particle.
    coordinates: Vec<f32>,
}

impl Binning {
    fn positions(&self) -> &[[f32; 3]] {
        self.coordinates.as_chunks().0
    }
}

#[inline]
fn cell(position: [f32; 3]) -> usize {
    let [x, y, z] = position.map(|at| (((at + 1.0) * DENSITY) as usize).min(SIDE - 1));
    (z * SIDE + y) * SIDE + x
}

impl Workload for Binning {
    type Output = u32;

    const NAME: &str = "binning";
    const TYPE: Type = Type::F32;
    const ITEMS_ON_A_GPU: usize = 1 << 26;
    const ITEMS_ON_A_CPU: usize = 1 << 22;
    const BYTES_PER_ITEM: usize = size_of::<[f32; 3]>();
    const TOLERANCE: f64 = 0.0;

    fn new(items: usize) -> Self {
        Self { coordinates: random(3 * items, 1) }
    }

    fn shape(&self) -> Shape {
        vector(self.positions().len())
    }

    fn output_len(&self) -> usize {
        SIDE.pow(3)
    }

    fn upload(&self, queue: &Queue) -> compat::Result<impl Launch<u32, 1>> {
        let positions = queue.upload(self.positions())?;
        Ok(move |queue: &Queue, [counts]: &mut [Buffer<u32>; 1]| {
            binning(queue, positions.len(), SIDE, DENSITY, &positions, counts)
        })
    }

    fn twin(&self) -> Twin<'_> {
        let n = self.positions().len();
        let inputs = vec![
            Parameter::Int(n),
            Parameter::Int(SIDE),
            Parameter::Float(DENSITY),
            Parameter::array(&self.coordinates),
        ];
        Twin { source: CUDA_C, threads: vec![n], inputs }
    }

    fn with_rayon(&self, [counts]: &mut [Vec<u32>; 1]) {
        // SAFETY: `AtomicU32` has the size and, wherever `u32` is aligned to its size, the alignment
        // of `u32`. The counts are borrowed exclusively.
        let counts = unsafe { &*(std::ptr::from_mut(&mut counts[..]) as *const [AtomicU32]) };
        self.positions().par_iter().for_each(|&position| {
            counts[cell(position)].fetch_add(1, Ordering::Relaxed);
        });
    }

    /// The share of cells whose count is wrong.
    fn error(&self, [counts]: &[Vec<u32>; 1]) -> f64 {
        let mut expected = vec![0; counts.len()];
        self.positions().iter().for_each(|&position| expected[cell(position)] += 1);
        let wrong = counts.iter().zip(&expected).filter(|(count, expected)| count != expected);
        wrong.count() as f64 / counts.len() as f64
    }
}
