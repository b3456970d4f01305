//! The prices of European options: a logarithm, exponentials, a root and divisions.

use std::ops::Range;

use compat::prelude::*;
use rayon::prelude::*;

use super::{Launch, Workload, sampled_error, vector};
use crate::bench::case::random_mapped;
use crate::bench::{Shape, Type};
use crate::peers::cuda_c::{Parameter, Twin};

const RATE: f32 = 0.02;
const VOLATILITY: f32 = 0.3;
/// Abramowitz and Stegun's polynomial for the normal distribution's tail.
const A: [f32; 5] = [0.319_381_53, -0.356_563_78, 1.781_477_9, -1.821_255_9, 1.330_274_5];
const P: f32 = 0.231_641_9;
/// 1 / sqrt(2 pi).
const PEAK: f32 = 0.398_942_3;

#[device]
fn normal_cdf(d: Val<f32>) -> Val<f32> {
    let k = 1.0 / (1.0 + P * d.abs());
    let polynomial = k * (A[0] + k * (A[1] + k * (A[2] + k * (A[3] + k * A[4]))));
    let tail = PEAK * (-0.5 * d * d).exp() * polynomial;
    if d > 0.0 { 1.0 - tail } else { tail }
}

#[kernel(fast_math)]
fn black_scholes(
    rate: Val<f32>,
    volatility: Val<f32>,
    spot: &Global<f32>,
    strike: &Global<f32>,
    years: &Global<f32>,
    call: &mut Global<f32>,
    put: &mut Global<f32>,
) {
    let i = global_id();
    if i < call.len() {
        let (s, x, t) = (spot[i], strike[i], years[i]);
        let deviation = volatility * t.sqrt();
        let d1 = ((s / x).ln() + (rate + 0.5 * volatility * volatility) * t) / deviation;
        let (n1, n2) = (normal_cdf(d1), normal_cdf(d1 - deviation));
        let discounted = x * (-rate * t).exp();
        call[i] = s * n1 - discounted * n2;
        put[i] = discounted * (1.0 - n2) - s * (1.0 - n1);
    }
}

const CUDA_C: &str = r#"
__device__ float normal_cdf(float d) {
    float k = 1.0f / (1.0f + 0.2316419f * fabsf(d));
    float polynomial = k * (0.31938153f + k * (-0.35656378f + k * (1.7814779f
                     + k * (-1.8212559f + k * 1.3302745f))));
    float tail = 0.3989423f * expf(-0.5f * d * d) * polynomial;
    return d > 0.0f ? 1.0f - tail : tail;
}

extern "C" __global__ void twin(int n, float rate, float volatility,
                                const float *__restrict__ spot, const float *__restrict__ strike,
                                const float *__restrict__ years,
                                float *__restrict__ call, float *__restrict__ put) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        float s = spot[i], x = strike[i], t = years[i];
        float deviation = volatility * sqrtf(t);
        float d1 = (logf(s / x) + (rate + 0.5f * volatility * volatility) * t) / deviation;
        float n1 = normal_cdf(d1), n2 = normal_cdf(d1 - deviation);
        float discounted = x * expf(-rate * t);
        call[i] = s * n1 - discounted * n2;
        put[i] = discounted * (1.0f - n2) - s * (1.0f - n1);
    }
}"#;

pub struct BlackScholes {
    spot: Vec<f32>,
    strike: Vec<f32>,
    years: Vec<f32>,
}

impl BlackScholes {
    /// The prices of a call and of a put.
    #[inline]
    fn prices(&self, i: usize) -> (f32, f32) {
        let normal_cdf = |d: f32| {
            let k = 1.0 / (1.0 + P * d.abs());
            let polynomial = k * (A[0] + k * (A[1] + k * (A[2] + k * (A[3] + k * A[4]))));
            let tail = PEAK * (-0.5 * d * d).exp() * polynomial;
            if d > 0.0 { 1.0 - tail } else { tail }
        };
        let (s, x, t) = (self.spot[i], self.strike[i], self.years[i]);
        let deviation = VOLATILITY * t.sqrt();
        let d1 = ((s / x).ln() + (RATE + 0.5 * VOLATILITY * VOLATILITY) * t) / deviation;
        let (n1, n2) = (normal_cdf(d1), normal_cdf(d1 - deviation));
        let discounted = x * (-RATE * t).exp();
        (s * n1 - discounted * n2, discounted * (1.0 - n2) - s * (1.0 - n1))
    }
}

impl Workload<2> for BlackScholes {
    type Output = f32;

    const NAME: &str = "black-scholes";
    const TYPE: Type = Type::F32;
    const ITEMS_ON_A_GPU: usize = 1 << 27;
    const ITEMS_ON_A_CPU: usize = 1 << 21;
    const BYTES_PER_ITEM: usize = size_of::<f32>();
    const TOLERANCE: f64 = 1e-5;

    fn new(items: usize) -> Self {
        let uniform = |Range { start, end }: Range<f32>, seed| {
            random_mapped(items, seed, |x: f32| start.midpoint(end) + x * (end - start) / 2.0)
        };
        Self {
            spot: uniform(5.0..30.0, 1),
            strike: uniform(1.0..100.0, 2),
            years: uniform(0.25..10.0, 3),
        }
    }

    fn shape(&self) -> Shape {
        vector(self.spot.len())
    }

    fn upload(&self, queue: &Queue) -> compat::Result<impl Launch<f32, 2>> {
        let (spot, strike) = (queue.upload(&self.spot)?, queue.upload(&self.strike)?);
        let years = queue.upload(&self.years)?;
        Ok(move |queue: &Queue, [call, put]: &mut [Buffer<f32>; 2]| {
            black_scholes(queue, spot.len(), RATE, VOLATILITY, &spot, &strike, &years, call, put)
        })
    }

    fn twin(&self) -> Twin<'_> {
        let n = self.spot.len();
        let inputs = vec![
            Parameter::Int(n),
            Parameter::Float(RATE),
            Parameter::Float(VOLATILITY),
            Parameter::array(&self.spot),
            Parameter::array(&self.strike),
            Parameter::array(&self.years),
        ];
        Twin { source: CUDA_C, threads: vec![n], inputs }
    }

    fn with_rayon(&self, [call, put]: &mut [Vec<f32>; 2]) {
        let outputs = (call, put).into_par_iter().enumerate();
        outputs.for_each(|(i, (call, put))| (*call, *put) = self.prices(i));
    }

    fn error(&self, [call, put]: &[Vec<f32>; 2]) -> f64 {
        sampled_error(call, |i| self.prices(i).0) + sampled_error(put, |i| self.prices(i).1)
    }
}
