//! The Mandelbrot set: a loop whose length differs between neighbours.

use compat::prelude::*;
use rayon::prelude::*;

use super::{Launch, Workload, spread};
use crate::bench::{Shape, Type};
use crate::peers::cuda_c::{Parameter, Twin};

const MAX_STEPS: u32 = 1000;

#[kernel(fast_math)]
fn mandelbrot(n: Val<usize>, pixel: Val<f32>, max_steps: Val<u32>, image: &mut Global<u32>) {
    let [x, y] = global_ids();
    if x < n && y < n {
        let (c_re, c_im) = (x as f32 * pixel - 2.0, y as f32 * pixel - 1.5);
        let (mut re, mut im, mut steps) = (0.0f32, 0.0f32, 0u32);
        while steps < max_steps && re * re + im * im <= 4.0 {
            let next_re = re * re - im * im + c_re;
            im = 2.0 * re * im + c_im;
            re = next_re;
            steps += 1;
        }
        image[y * n + x] = steps;
    }
}

const CUDA_C: &str = r#"
extern "C" __global__ void twin(int n, float pixel, int max_steps, int *__restrict__ image) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < n && y < n) {
        float c_re = x * pixel - 2.0f, c_im = y * pixel - 1.5f;
        float re = 0.0f, im = 0.0f;
        int steps = 0;
        while (steps < max_steps && re * re + im * im <= 4.0f) {
            float next_re = re * re - im * im + c_re;
            im = 2.0f * re * im + c_im;
            re = next_re;
            steps++;
        }
        image[y * n + x] = steps;
    }
}"#;

pub struct Mandelbrot {
    n: usize,
    /// The width of a pixel.
    pixel: f32,
}

impl Mandelbrot {
    #[inline]
    fn steps(&self, x: usize, y: usize) -> u32 {
        let (c_re, c_im) = (x as f32 * self.pixel - 2.0, y as f32 * self.pixel - 1.5);
        let (mut re, mut im, mut steps) = (0.0f32, 0.0f32, 0);
        while steps < MAX_STEPS && re * re + im * im <= 4.0 {
            (re, im) = (re * re - im * im + c_re, 2.0 * re * im + c_im);
            steps += 1;
        }
        steps
    }
}

impl Workload for Mandelbrot {
    type Output = u32;

    const NAME: &str = "mandelbrot";
    const TYPE: Type = Type::F32;
    const ITEMS_ON_A_GPU: usize = 8192 * 8192;
    const ITEMS_ON_A_CPU: usize = 512 * 512;
    const BYTES_PER_ITEM: usize = size_of::<u32>();
    /// Near the set's edge, fusing a multiply changes the step at which a point escapes.
    const TOLERANCE: f64 = 0.02;

    fn new(items: usize) -> Self {
        let n = items.isqrt();
        Self { n, pixel: 3.0 / n as f32 }
    }

    fn shape(&self) -> Shape {
        Shape { m: self.n, n: self.n, k: 1, batch: 1 }
    }

    fn upload(&self, _: &Queue) -> compat::Result<impl Launch<u32, 1>> {
        let Self { n, pixel } = *self;
        Ok(move |queue: &Queue, [image]: &mut [Buffer<u32>; 1]| {
            mandelbrot(queue, [n, n], n, pixel, MAX_STEPS, image)
        })
    }

    fn twin(&self) -> Twin<'_> {
        let inputs = vec![
            Parameter::Int(self.n),
            Parameter::Float(self.pixel),
            Parameter::Int(MAX_STEPS as usize),
        ];
        Twin { source: CUDA_C, threads: vec![self.n; 2], inputs }
    }

    fn with_rayon(&self, [image]: &mut [Vec<u32>; 1]) {
        image.par_chunks_mut(self.n).enumerate().for_each(|(y, row)| {
            row.iter_mut().enumerate().for_each(|(x, steps)| *steps = self.steps(x, y));
        });
    }

    /// The share of pixels that differ.
    fn error(&self, [image]: &[Vec<u32>; 1]) -> f64 {
        let differs = |&i: &usize| image[i] != self.steps(i % self.n, i / self.n);
        spread(image.len()).filter(differs).count() as f64 / spread(image.len()).count() as f64
    }
}
