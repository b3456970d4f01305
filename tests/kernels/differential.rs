//! Random kernels must give, on every device, what plain Rust gives, with the passes on and off.
//!
//! A seed makes a program for a small register machine. Running the machine's interpreter while a
//! kernel is traced turns that program into a kernel. `COMPAT_TEST_SEEDS=N` runs N programs.

use compat::kernel::rewrite::skip_optimisations;
use compat::prelude::*;
use compat::{Aspect, Queue, Result, f16};
use fastrand::Rng;

use crate::common::Suite;
use crate::twins;

const QUICK_SEEDS: u64 = 8;
const SHARDS: u64 = 8;
const REGISTERS: usize = 6;
const GROUP: usize = 64;
const GROUPS: usize = 3;
const ROUNDS: u32 = 2;

/// How many programs to run.
pub fn seeds() -> u64 {
    let seeds = std::env::var("COMPAT_TEST_SEEDS").ok().filter(|text| !text.is_empty());
    seeds.map_or(QUICK_SEEDS, |text| text.parse().expect("COMPAT_TEST_SEEDS is a count"))
}

pub fn register(suite: &mut Suite) {
    let seeds = seeds();
    for shard in 0..SHARDS.min(seeds) {
        let case = move |queue: &Queue| {
            (shard..seeds).step_by(SHARDS as usize).try_for_each(|seed| agrees(queue, seed))
        };
        suite.case(format!("differential::shard{shard}"), case);
    }
}

/// Lists the machine's operations on words, each as a kernel writes it and then as plain Rust does.
/// `x` and `y` are the operands as floats that can neither overflow nor become subnormal.
macro_rules! operations {
    (|$a:ident, $b:ident, $x:ident, $y:ident| $($traced:expr => $plain:expr,)*) => {
        const OPERATIONS: &[fn(u32, u32) -> u32] = &[$(|$a, $b| {
            let [$x, $y] = [$a, $b].map(|word| (word as i32 >> 7) as f32 * 0.001);
            _ = ($x, $y);
            $plain
        }),*];

        /// The results that are not picked are pruned from the kernel.
        #[device]
        fn traced_operation(op: usize, $a: Val<u32>, $b: Val<u32>) -> Val<u32> {
            let [$x, $y] = [$a, $b].map(|word| (word as i32 >> 7) as f32 * 0.001);
            [$($traced),*][op]
        }
    };
}

/// The last operations of the list, which need 64-bit types.
const WIDE_OPERATIONS: usize = 4;

operations!(|a, b, x, y|
    a + b => a.wrapping_add(b),
    a - b => a.wrapping_sub(b),
    a * b + 1 => a.wrapping_mul(b).wrapping_add(1),
    a ^ b => a ^ b,
    a & !b | b >> 16 => a & !b | b >> 16,
    a / (b >> 20) => a.checked_div(b >> 20).unwrap_or(0),
    a % b => a.checked_rem(b).unwrap_or(a),
    (a as i32 / b as i8 as i32) as u32 => {
        if b as i8 == 0 { 0 } else { (a as i32).wrapping_div(b as i8 as i32) as u32 }
    },
    (a as i32 % b as i32) as u32 => if b == 0 { a } else { (a as i32).wrapping_rem(b as i32) as u32 },
    a << b ^ b => a.wrapping_shl(b) ^ b,
    (a as i32 >> b) as u32 => (a as i32).wrapping_shr(b) as u32,
    (a as i32).min(b as i32) as u32 => (a as i32).min(b as i32) as u32,
    a.max(b) - a.leading_zeros() => a.max(b).wrapping_sub(a.leading_zeros()),
    a.reverse_bits() ^ b.count_ones() => a.reverse_bits() ^ b.count_ones(),
    (a as i8 * b as i8) as u32 => (a as i8).wrapping_mul(b as i8) as u32,
    (a as u16 - b as u16) as i16 as u32 => (a as u16).wrapping_sub(b as u16) as i16 as u32,
    (x * y).abs().to_bits() => (x * y).abs().to_bits(),
    (x - y).abs().to_bits() => (x - y).abs().to_bits(),
    (x * y) as i32 as u32 => (x * y) as i32 as u32,
    x.max(y).floor() as u8 as u32 ^ a => x.max(y).floor() as u8 as u32 ^ a,
    x.cast::<f16>().to_bits() as u32 ^ b => u32::from(f16::from_f32(x).to_bits()) ^ b,
    (a as f32).to_bits() => (a as f32).to_bits(),
    select(x < y, a, !b) => if x < y { a } else { !b },
    ((a as u64 * b as u64) >> 29) as u32 => ((a as u64 * b as u64) >> 29) as u32,
    (((a as i64) << 32) / (b as i64 + 1)) as u32 => (((a as i64) << 32) / (b as i64 + 1)) as u32,
    (a as f64 * y as f64 * 1e-4) as i32 as u32 => (a as f64 * y as f64 * 1e-4) as i32 as u32,
    ((a as f64 - b as f64) as f32).abs().to_bits() => ((a as f64 - b as f64) as f32).abs().to_bits(),
);

/// Whether a register's low bits are below another's.
#[derive(Clone, Copy, Debug)]
struct Test(usize, usize, u32);

#[derive(Debug)]
enum Step {
    Compute {
        op: usize,
        to: usize,
        a: usize,
        b: usize,
    },
    WithConstant {
        op: usize,
        to: usize,
        a: usize,
        b: u32,
    },
    Swap(usize, usize),
    /// Exchanges a register with the element of a private array that another register picks.
    Private(usize, usize),
    /// Mixes in what another work-item shared in the last phase.
    Shared(usize, usize),
    If([Test; 3], Vec<Step>, Vec<Step>),
    /// The parts of the body lie before a `continue`, before a `break`, and after both.
    For(usize, [Test; 2], [Vec<Step>; 3]),
    While(Test, Vec<Step>),
}

fn block(random: &mut Rng, operations: usize, depth: u32) -> Vec<Step> {
    let step = |random: &mut Rng| {
        let [to, a, b] = [(); 3].map(|()| random.usize(..REGISTERS));
        let op = random.usize(..operations);
        let mut test =
            || Test(random.usize(..REGISTERS), random.usize(..REGISTERS), random.u32(1..256));
        let tests = [test(), test(), test()];
        let kind = random.u32(..if depth == 0 { 10 } else { 15 });
        let constant = [0, 1, 8, u32::MAX, 1 << 31, random.u32(..)][random.usize(..6)];
        let mut inner = || block(random, operations, depth - 1);
        match kind {
            0..=5 => Step::Compute { op, to, a, b },
            6 => Step::WithConstant { op, to, a, b: constant },
            7 => Step::Swap(a, b),
            8 => Step::Private(to, a),
            9 => Step::Shared(to, a),
            10..=12 => Step::If(tests, inner(), inner()),
            13 => Step::For(a, [tests[0], tests[1]], [inner(), inner(), inner()]),
            _ => Step::While(tests[0], inner()),
        }
    };
    (0..random.u32(depth..=2 + 2 * depth)).map(|_| step(random)).collect()
}

/// The phases of a program. A barrier follows each, and all of them run `ROUNDS` times.
fn program(seed: u64, wide: bool) -> [Vec<Step>; 2] {
    let operations = OPERATIONS.len() - if wide { 0 } else { WIDE_OPERATIONS };
    let mut random = Rng::with_seed(seed);
    [3, 2].map(|depth| block(&mut random, operations, depth))
}

/// What the interpreter's two forms do differently.
trait Word: Copy + From<u32> {
    type Private;
    type Shared;

    fn operation(op: usize, a: Self, b: Self) -> Self;
}

impl Word for u32 {
    type Private = [u32; 4];
    type Shared = [u32; GROUP];

    fn operation(op: usize, a: u32, b: u32) -> u32 {
        OPERATIONS[op](a, b)
    }
}

impl Word for Val<u32> {
    type Private = Private<u32>;
    type Shared = Shared<u32>;

    fn operation(op: usize, a: Self, b: Self) -> Self {
        traced_operation(op, a, b)
    }
}

twins! {
    fn holds(test: Test, r: &[V<u32>; REGISTERS]) -> V<bool> {
        r[test.0] & test.2 < (r[test.1] >> 8) & test.2
    }

    fn run(
        steps: &[Step],
        r: &mut [V<u32>; REGISTERS],
        own: &mut <V<u32> as Word>::Private,
        seen: &<V<u32> as Word>::Shared,
    ) {
        steps.iter().for_each(|step| match step {
            &Step::Compute { op, to, a, b } => r[to] ^= Word::operation(op, r[a], r[b]),
            &Step::WithConstant { op, to, a, b } => r[to] = Word::operation(op, r[a], V::<u32>::from(b)),
            &Step::Swap(a, b) => r.swap(a, b),
            &Step::Private(to, a) => {
                let at = (r[a] % 4) as usize;
                std::mem::swap(&mut own[at], &mut r[to]);
            }
            &Step::Shared(to, a) => r[to] ^= seen[r[a] as usize % GROUP],
            Step::If(tests, then, otherwise) => {
                if holds(tests[0], r) && holds(tests[1], r) || holds(tests[2], r) {
                    run(then, r, own, seen);
                } else {
                    run(otherwise, r, own, seen);
                }
            }
            Step::For(count, tests, parts) => {
                for turn in 0..r[*count] % 4 {
                    r[*count] ^= turn << 9;
                    run(&parts[0], r, own, seen);
                    if holds(tests[0], r) {
                        continue;
                    }
                    run(&parts[1], r, own, seen);
                    if holds(tests[1], r) {
                        break;
                    }
                    run(&parts[2], r, own, seen);
                }
            }
            Step::While(test, body) => {
                let mut fuel = 3;
                while fuel > 0 && holds(*test, r) {
                    run(body, r, own, seen);
                    fuel -= 1;
                }
            }
        });
    }
}

#[kernel]
fn random_kernel(
    seed: Const<(u64, bool)>,
    optimises: Const<bool>,
    rounds: Val<u32>,
    x: &mut Global<[u32; REGISTERS]>,
) {
    if !*optimises {
        skip_optimisations();
    }
    let phases = program(seed.0.0, seed.0.1);
    let (mut own, mut seen) = (Private::<u32>::new(4), Shared::<u32>::new(GROUP));
    let mut r = *x[global_id()];
    for _ in 0..rounds {
        #[unroll]
        for steps in &phases {
            traced::run(steps, &mut r, &mut own, &seen);
            barrier();
            seen[local_id()] = r.iter().copied().sum::<Val<u32>>() + own[0];
            barrier();
        }
    }
    x[global_id()] = Val::from(r);
}

fn run_plainly(phases: &[Vec<Step>], group: &mut [[u32; REGISTERS]]) {
    let (mut own, mut seen) = ([[0; 4]; GROUP], [0; GROUP]);
    for steps in (0..ROUNDS).flat_map(|_| phases) {
        group.iter_mut().zip(&mut own).for_each(|(r, own)| plain::run(steps, r, own, &seen));
        seen = std::array::from_fn(|me| group[me].into_iter().fold(own[me][0], u32::wrapping_add));
    }
}

fn agrees(queue: &Queue, seed: u64) -> Result<()> {
    let wide = queue.device().has(Aspect::Int64) && queue.device().has(Aspect::Fp64);
    let mut random = Rng::with_seed(!seed);
    let mut expected: Vec<[u32; REGISTERS]> =
        (0..GROUPS * GROUP).map(|_| std::array::from_fn(|_| random.u32(..))).collect();
    let (inputs, phases) = (expected.clone(), program(seed, wide));
    expected.chunks_mut(GROUP).for_each(|group| run_plainly(&phases, group));
    for optimises in [true, false] {
        let mut x = queue.upload(&inputs)?;
        random_kernel(
            queue,
            NdRange::groups(GROUPS, GROUP),
            (seed, wide),
            optimises,
            ROUNDS,
            &mut x,
        )?;
        for (item, (found, expected)) in x.to_vec()?.iter().zip(&expected).enumerate() {
            assert_eq!(
                found, expected,
                "work-item {item} of seed {seed}, optimised: {optimises}: {phases:?}"
            );
        }
    }
    Ok(())
}
