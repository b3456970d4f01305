//! A Jacobi sweep with the 7-point stencil, over the inside of a cube.

use compat::prelude::*;
use rayon::prelude::*;

use super::{Launch, Workload, cube, cube_side, sampled_error};
use crate::bench::{Shape, Type, random};
use crate::peers::cuda_c::{Parameter, Twin};

#[kernel]
fn jacobi(n: Val<usize>, old: &Global<f64>, new: &mut Global<f64>) {
    let [x, y, z] = global_ids();
    if x > 0 && x < n - 1 && y > 0 && y < n - 1 && z > 0 && z < n - 1 {
        let i = (z * n + y) * n + x;
        let along_x = old[i - 1] + old[i + 1];
        let along_y = old[i - n] + old[i + n];
        let along_z = old[i - n * n] + old[i + n * n];
        new[i] = (old[i] + along_x + along_y + along_z) * (1.0 / 7.0);
    }
}

const CUDA_C: &str = r#"
extern "C" __global__ void twin(int n, const double *__restrict__ old, double *__restrict__ next) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    int z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x > 0 && x < n - 1 && y > 0 && y < n - 1 && z > 0 && z < n - 1) {
        int i = (z * n + y) * n + x;
        double along_x = old[i - 1] + old[i + 1];
        double along_y = old[i - n] + old[i + n];
        double along_z = old[i - n * n] + old[i + n * n];
        next[i] = (old[i] + along_x + along_y + along_z) * (1.0 / 7.0);
    }
}"#;

pub struct Jacobi {
    n: usize,
    old: Vec<f64>,
}

impl Jacobi {
    fn is_inside(&self, coordinate: usize) -> bool {
        coordinate > 0 && coordinate < self.n - 1
    }

    #[inline]
    fn mean_around(&self, i: usize) -> f64 {
        let (n, old) = (self.n, &self.old[..]);
        let along_x = old[i - 1] + old[i + 1];
        let along_y = old[i - n] + old[i + n];
        let along_z = old[i - n * n] + old[i + n * n];
        (old[i] + along_x + along_y + along_z) * (1.0 / 7.0)
    }
}

impl Workload for Jacobi {
    type Output = f64;

    const NAME: &str = "jacobi";
    const TYPE: Type = Type::F64;
    const ITEMS_ON_A_GPU: usize = 512usize.pow(3);
    const ITEMS_ON_A_CPU: usize = 256usize.pow(3);
    const BYTES_PER_ITEM: usize = size_of::<f64>();
    const TOLERANCE: f64 = f64::EPSILON;

    fn new(items: usize) -> Self {
        let n = cube_side(items);
        Self { n, old: random(n.pow(3), 1) }
    }

    fn shape(&self) -> Shape {
        cube(self.n)
    }

    fn upload(&self, queue: &Queue) -> compat::Result<impl Launch<f64, 1>> {
        let (n, old) = (self.n, queue.upload(&self.old)?);
        Ok(move |queue: &Queue, [new]: &mut [Buffer<f64>; 1]| jacobi(queue, [n; 3], n, &old, new))
    }

    fn twin(&self) -> Twin<'_> {
        let inputs = vec![Parameter::Int(self.n), Parameter::array(&self.old)];
        Twin { source: CUDA_C, threads: vec![self.n; 3], inputs }
    }

    fn with_rayon(&self, [new]: &mut [Vec<f64>; 1]) {
        let n = self.n;
        new.par_chunks_mut(n).enumerate().for_each(|(line, new)| {
            if self.is_inside(line % n) && self.is_inside(line / n) {
                for (x, new) in (1..).zip(&mut new[1..n - 1]) {
                    *new = self.mean_around(line * n + x);
                }
            }
        });
    }

    fn error(&self, [new]: &[Vec<f64>; 1]) -> f64 {
        let n = self.n;
        sampled_error(new, |i| match [i % n, i / n % n, i / n / n].map(|at| self.is_inside(at)) {
            [true, true, true] => self.mean_around(i),
            _ => 0.0,
        })
    }
}
