//! Gravity between all pairs of bodies, read straight from global memory.

use compat::prelude::*;
use compat::testing::frobenius_error;
use rayon::prelude::*;

use super::{Launch, Workload, spread, vector};
use crate::bench::{Shape, Type, random};
use crate::peers::cuda_c::{Parameter, Twin};

/// Added to each squared distance, so that close pairs stay finite.
const SOFTENING: f32 = 0.01;

/// A position, and then a mass.
type Body = [f32; 4];

#[kernel(fast_math)]
fn nbody(softening: Val<f32>, bodies: &Global<Body>, accelerations: &mut Global<[f32; 3]>) {
    let i = global_id();
    if i < bodies.len() {
        let own = bodies[i];
        let (mut ax, mut ay, mut az) = (0.0f32, 0.0f32, 0.0f32);
        for j in 0..bodies.len() {
            let other = bodies[j];
            let (dx, dy, dz) = (other[0] - own[0], other[1] - own[1], other[2] - own[2]);
            let inverse = (dx * dx + dy * dy + dz * dz + softening).rsqrt();
            let strength = other[3] * inverse * inverse * inverse;
            ax += dx * strength;
            ay += dy * strength;
            az += dz * strength;
        }
        accelerations[i] = Val::from([ax, ay, az]);
    }
}

const CUDA_C: &str = r#"
extern "C" __global__ void twin(int n, float softening, const float4 *__restrict__ bodies,
                                float3 *__restrict__ accelerations) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        float4 own = bodies[i];
        float ax = 0.0f, ay = 0.0f, az = 0.0f;
        for (int j = 0; j < n; j++) {
            float4 other = bodies[j];
            float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
            float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + softening);
            float strength = other.w * inverse * inverse * inverse;
            ax += dx * strength;
            ay += dy * strength;
            az += dz * strength;
        }
        accelerations[i] = make_float3(ax, ay, az);
    }
}"#;

pub struct Nbody {
    bodies: Vec<Body>,
}

impl Nbody {
    #[inline]
    fn acceleration(&self, own: Body) -> [f32; 3] {
        let (mut ax, mut ay, mut az) = (0.0, 0.0, 0.0);
        for other in &self.bodies {
            let (dx, dy, dz) = (other[0] - own[0], other[1] - own[1], other[2] - own[2]);
            let inverse = 1.0 / (dx * dx + dy * dy + dz * dz + SOFTENING).sqrt();
            let strength = other[3] * inverse * inverse * inverse;
            ax += dx * strength;
            ay += dy * strength;
            az += dz * strength;
        }
        [ax, ay, az]
    }
}

impl Workload for Nbody {
    type Output = [f32; 3];

    const NAME: &str = "nbody";
    const TYPE: Type = Type::F32;
    const ITEMS_ON_A_GPU: usize = 1 << 17;
    const ITEMS_ON_A_CPU: usize = 1 << 12;
    const BYTES_PER_ITEM: usize = size_of::<Body>();
    const TOLERANCE: f64 = 1e-4;

    fn new(items: usize) -> Self {
        let with_positive_mass = |&[x, y, z, mass]: &Body| [x, y, z, mass.abs()];
        Self { bodies: random(4 * items, 1).as_chunks().0.iter().map(with_positive_mass).collect() }
    }

    fn shape(&self) -> Shape {
        vector(self.bodies.len())
    }

    fn upload(&self, queue: &Queue) -> compat::Result<impl Launch<[f32; 3], 1>> {
        let bodies = queue.upload(&self.bodies)?;
        Ok(move |queue: &Queue, [accelerations]: &mut [Buffer<[f32; 3]>; 1]| {
            nbody(queue, bodies.len(), SOFTENING, &bodies, accelerations)
        })
    }

    fn twin(&self) -> Twin<'_> {
        let n = self.bodies.len();
        let inputs =
            vec![Parameter::Int(n), Parameter::Float(SOFTENING), Parameter::array(&self.bodies)];
        Twin { source: CUDA_C, threads: vec![n], inputs }
    }

    fn with_rayon(&self, [accelerations]: &mut [Vec<[f32; 3]>; 1]) {
        let pairs = (accelerations, &self.bodies).into_par_iter();
        pairs.for_each(|(acceleration, &own)| *acceleration = self.acceleration(own));
    }

    fn error(&self, [accelerations]: &[Vec<[f32; 3]>; 1]) -> f64 {
        let pair = |i: usize| (accelerations[i], self.acceleration(self.bodies[i]));
        let (actual, expected): (Vec<_>, Vec<_>) = spread(self.bodies.len()).map(pair).unzip();
        frobenius_error(actual.as_flattened(), expected.as_flattened())
    }
}
