//! STREAM's triad, a = b + s c.

use compat::prelude::*;
use rayon::prelude::*;

use super::{Launch, Workload, sampled_error, vector};
use crate::bench::{Shape, Type, random};
use crate::peers::cuda_c::{Parameter, Twin};

const SCALE: f64 = 0.4;

#[kernel(fast_math)]
fn triad(s: Val<f64>, b: &Global<f64>, c: &Global<f64>, a: &mut Global<f64>) {
    let i = global_id();
    if i < a.len() {
        a[i] = b[i] + s * c[i];
    }
}

const CUDA_C: &str = r#"
extern "C" __global__ void twin(int n, double s, const double *__restrict__ b,
                                const double *__restrict__ c, double *__restrict__ a) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) a[i] = b[i] + s * c[i];
}"#;

pub struct Triad {
    b: Vec<f64>,
    c: Vec<f64>,
}

impl Workload for Triad {
    type Output = f64;

    const NAME: &str = "triad";
    const TYPE: Type = Type::F64;
    const ITEMS_ON_A_GPU: usize = 1 << 27;
    const ITEMS_ON_A_CPU: usize = 1 << 23;
    const BYTES_PER_ITEM: usize = size_of::<f64>();
    const TOLERANCE: f64 = f64::EPSILON;

    fn new(items: usize) -> Self {
        Self { b: random(items, 1), c: random(items, 2) }
    }

    fn shape(&self) -> Shape {
        vector(self.b.len())
    }

    fn upload(&self, queue: &Queue) -> compat::Result<impl Launch<f64, 1>> {
        let (b, c) = (queue.upload(&self.b)?, queue.upload(&self.c)?);
        Ok(move |queue: &Queue, [a]: &mut [Buffer<f64>; 1]| triad(queue, b.len(), SCALE, &b, &c, a))
    }

    fn twin(&self) -> Twin<'_> {
        let n = self.b.len();
        let inputs = vec![
            Parameter::Int(n),
            Parameter::Double(SCALE),
            Parameter::array(&self.b),
            Parameter::array(&self.c),
        ];
        Twin { source: CUDA_C, threads: vec![n], inputs }
    }

    fn with_rayon(&self, [a]: &mut [Vec<f64>; 1]) {
        (a, &self.b, &self.c).into_par_iter().for_each(|(a, b, c)| *a = b + SCALE * c);
    }

    fn error(&self, [a]: &[Vec<f64>; 1]) -> f64 {
        sampled_error(a, |i| self.b[i] + SCALE * self.c[i])
    }
}
