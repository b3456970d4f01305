//! Random arithmetic on `usize` must have 64 bits, however much of it the passes do in 32.
//!
//! Its values start small, so that ranges are known, and its branches and loops tell more of them.

use compat::kernel::rewrite::skip_optimisations;
use compat::prelude::*;
use compat::{DeviceProfile, Result};
use fastrand::Rng;

use crate::common::Suite;
use crate::differential::seeds;
use crate::twins;

const REGISTERS: usize = 6;
const OPERATIONS: usize = 19;
const ITEMS: usize = 64;

pub fn register(suite: &mut Suite) {
    suite
        .case("indices::random", |queue| (0..seeds() / 2).try_for_each(|seed| agrees(queue, seed)));
    // The host compiles at no cost, so it takes many more.
    for profile in ["nvidia-sm80", "webgpu-minimum"] {
        suite.once(format!("indices::random::{profile}"), move || {
            let queue =
                Device::posing(DeviceProfile::named(profile)?.info(), false)?.default_queue()?;
            (0..20 * seeds()).try_for_each(|seed| agrees(&queue, seed))
        });
    }
}

#[derive(Debug)]
enum Step {
    Compute(usize, [usize; 3]),
    WithConstant(usize, [usize; 2], usize),
    /// Adds the element at a register, if there is one.
    Load([usize; 2]),
    If([usize; 3], Vec<Step>, Vec<Step>),
    /// Sets the first register to each index from the second, for a few below the third.
    For([usize; 3], usize, Vec<Step>),
    While([usize; 2], Vec<Step>),
}

fn block(random: &mut Rng, depth: u32) -> Vec<Step> {
    const CONSTANTS: [usize; 10] =
        [0, 1, 3, 16, 31, 1000, (1 << 31) - 1, 1 << 31, (1 << 32) - 1, 1 << 32];
    let step = |random: &mut Rng| {
        let [to, a, b] = [(); 3].map(|()| random.usize(..REGISTERS));
        let (op, constant) =
            (random.usize(..OPERATIONS), CONSTANTS[random.usize(..10).min(random.usize(..14))]);
        match random.u32(..if depth == 0 { 9 } else { 13 }) {
            0..=3 => Step::Compute(op, [to, a, b]),
            4..=7 => Step::WithConstant(op, [to, a], constant),
            8 => Step::Load([to, a]),
            9 | 10 => Step::If([op % 4, a, b], block(random, depth - 1), block(random, depth - 1)),
            11 => Step::For([to, a, b], op % 4, block(random, depth - 1)),
            _ => Step::While([a, b], block(random, depth - 1)),
        }
    };
    (0..random.u32(1..=3 + 2 * depth)).map(|_| step(random)).collect()
}

/// The memory that the interpreter's two forms read.
trait Elements {
    type Of: ?Sized;
}

impl Elements for usize {
    type Of = [usize];
}

impl Elements for Val<usize> {
    type Of = Global<usize>;
}

twins! {
    fn operation(op: usize, a: V<usize>, b: V<usize>) -> V<usize> {
        match op {
            0 | 1 => a.wrapping_add(b),
            2 | 3 => a.wrapping_sub(b),
            4 => a.wrapping_mul(b),
            5 => a / b.max(1),
            6 => a % (b | 1),
            7 => a.min(b),
            8 => a.max(b),
            9 => a & b,
            10 => a ^ b,
            11 => a << (b % 64),
            12 => a >> (b % 64),
            13 => a.saturating_sub(b),
            14 => (a as isize).min(b as isize) as usize,
            15 => ((a as isize >> 1) / (b as isize | 1)) as usize,
            16 => (a as i32 as isize >> (b % 40)) as usize,
            17 => (a as f32) as usize,
            _ => (a as isize as f32 * 0.5) as isize as usize,
        }
    }

    fn run(steps: &[Step], r: &mut [V<usize>; REGISTERS], data: &<V<usize> as Elements>::Of) {
        steps.iter().for_each(|step| match *step {
            Step::Compute(op, [to, a, b]) => r[to] = operation(op, r[a], r[b]),
            Step::WithConstant(op, [to, a], b) => r[to] = operation(op, r[a], V::<usize>::from(b)),
            Step::Load([to, at]) => {
                if r[at] < data.len() {
                    r[to] = data[r[at]].wrapping_add(r[to]);
                }
            }
            Step::If([test, a, b], ref then, ref otherwise) => {
                let (a, b) = (r[a], r[b]);
                if [a < b, a <= b, a != b, (a as isize) < b as isize][test] {
                    run(then, r, data);
                } else {
                    run(otherwise, r, data);
                }
            }
            Step::For([to, start, end], kind, ref body) => {
                let (start, end) = (r[start], r[end].min(r[start].saturating_add(5)));
                match kind {
                    0 => for index in start..end { r[to] = index; run(body, r, data) },
                    1 => for index in start..=end { r[to] = index; run(body, r, data) },
                    2 => for index in (start..end).step_by(2) { r[to] = index; run(body, r, data) },
                    _ => for index in (start..=end).rev() { r[to] = index; run(body, r, data) },
                }
            }
            Step::While([a, b], ref body) => {
                let mut fuel = 3;
                while fuel > 0 && r[a] < r[b] {
                    r[a] += 1;
                    run(body, r, data);
                    fuel -= 1;
                }
            }
        });
    }
}

#[kernel]
fn random_indices(
    seed: Const<(u64, bool)>,
    given: Val<[usize; 3]>,
    data: &Global<usize>,
    out: &mut Global<[usize; 2]>,
) {
    let (seed, optimises) = *seed;
    if !optimises {
        skip_optimisations();
    }
    let mut r = [global_id(), local_id() % 4, given[0], given[1], given[2], data.len()];
    traced::run(&block(&mut Rng::with_seed(seed), 2), &mut r, data);
    // Of the others only the low bits are wanted.
    out[global_id()] = [r[0], r[1].wrapping_add(r[2]).wrapping_mul(r[3] ^ r[4]) as u32 as usize];
}

fn agrees(queue: &Queue, seed: u64) -> Result<()> {
    let (steps, mut random) = (block(&mut Rng::with_seed(seed), 2), Rng::with_seed(!seed));
    let data = Vec::from_iter((0..50).map(|_| random.usize(..) >> random.u32(..64)));
    let (on_device, mut out) = (queue.upload(&data)?, queue.zeros(ITEMS)?);
    let launches = [
        ([0, 7, 40], true),
        ([(1 << 31) - 1, 1, 46_341], true),
        ([9, 1 << 31, usize::MAX], seed.is_multiple_of(2)),
    ];
    for (given, optimises) in launches {
        random_indices(
            queue,
            NdRange::groups(2, ITEMS / 2),
            (seed, optimises),
            given,
            &on_device,
            &mut out,
        )?;
        for (item, found) in out.to_vec()?.into_iter().enumerate() {
            let mut r = [item, item % 4, given[0], given[1], given[2], data.len()];
            plain::run(&steps, &mut r, &data);
            let expected =
                [r[0], r[1].wrapping_add(r[2]).wrapping_mul(r[3] ^ r[4]) as u32 as usize];
            assert_eq!(
                found, expected,
                "work-item {item} of seed {seed}, given {given:?}: {steps:?}"
            );
        }
    }
    Ok(())
}
