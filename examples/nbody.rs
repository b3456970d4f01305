//! Gravity between all pairs of particles: a buffer of your own struct, and tiles in shared memory.
//!
//! Run it with `cargo run --release --example nbody`.

use compat::prelude::*;

const PARTICLES: usize = 1000;
const STEPS: usize = 50;
const TIME_STEP: f32 = 0.01;
/// Added to each squared distance, so that close pairs stay finite.
const SOFTENING: f32 = 0.01;

/// It has this layout on every device, and kernels reach its fields by name.
#[derive(Clone, Copy, Element)]
#[repr(C)]
struct Particle {
    position: [f32; 3],
    mass: f32,
    velocity: [f32; 3],
}

/// The acceleration towards `other`.
#[device]
fn pull(own: Val<Particle>, other: Val<Particle>) -> [Val<f32>; 3] {
    let offset = [0, 1, 2].map(|axis| other.position[axis] - own.position[axis]);
    let square = offset.iter().map(|&d| d * d).sum::<Val<f32>>() + SOFTENING;
    let strength = other.mass / (square * square.sqrt());
    offset.map(|d| d * strength)
}

/// One step of the leapfrog method: a kick and then a drift.
#[kernel]
fn advance(kick: Val<f32>, drift: Val<f32>, old: &Global<Particle>, new: &mut Global<Particle>) {
    // Work-items past the end still help to load tiles, since all must reach the barriers.
    let i = global_id();
    let mut own = old.load_or_zero(i, i < old.len());
    let mut acceleration = [0.0f32; 3];
    let mut tile = Shared::<Particle>::new(local_size());
    for first in (0..old.len()).step_by(local_size()) {
        // A particle of zeros has no mass, and pulls nothing.
        let j = first + local_id();
        tile[local_id()] = old.load_or_zero(j, j < old.len());
        barrier();
        for k in 0..local_size() {
            let pull = pull(own, tile[k]);
            #[unroll]
            for axis in 0..3 {
                acceleration[axis] += pull[axis];
            }
        }
        barrier();
    }
    #[unroll]
    for axis in 0..3 {
        own.velocity[axis] += kick * acceleration[axis];
        own.position[axis] += drift * own.velocity[axis];
    }
    if i < new.len() {
        new[i] = own;
    }
}

/// The kinetic and the potential energy.
fn energy(particles: &[Particle]) -> [f64; 2] {
    let square = |vector: [f32; 3]| vector.iter().map(|x| x * x).sum::<f32>();
    let (mut kinetic, mut potential) = (0.0, 0.0);
    for (i, a) in particles.iter().enumerate() {
        kinetic += f64::from(0.5 * a.mass * square(a.velocity));
        for b in &particles[..i] {
            let offset = [0, 1, 2].map(|axis| a.position[axis] - b.position[axis]);
            potential -= f64::from(a.mass * b.mass / (square(offset) + SOFTENING).sqrt());
        }
    }
    [kinetic, potential]
}

fn main() -> compat::Result<()> {
    let at_rest =
        |&position| Particle { position, mass: 1.0 / PARTICLES as f32, velocity: [0.0; 3] };
    let coordinates = compat::testing::random::<f32>(3 * PARTICLES, 1);
    let start: Vec<Particle> = coordinates.as_chunks().0.iter().map(at_rest).collect();

    let queue = compat::get_default_queue()?;
    let (mut now, mut next) = (queue.upload(&start)?, queue.zeros(PARTICLES)?);
    for step in 0..=STEPS {
        // Velocities run half a step ahead of positions, except at the two ends.
        let kick = if step == 0 || step == STEPS { TIME_STEP / 2.0 } else { TIME_STEP };
        let drift = if step == STEPS { 0.0 } else { TIME_STEP };
        advance(&queue, NdRange::new(PARTICLES, 128), kick, drift, &now, &mut next)?;
        std::mem::swap(&mut now, &mut next);
    }

    // The cloud has begun to collapse, and has gained as much energy of motion as it has lost.
    let ([_, before], [gained, after]) = (energy(&start), energy(&now.to_vec()?));
    let lost = before - after;
    println!("on {}: kinetic energy +{gained:.6}, potential energy -{lost:.6}", queue.device());
    assert!(gained > 0.0 && (gained / lost - 1.0).abs() < 1e-3);
    Ok(())
}
