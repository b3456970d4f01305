//! First programs, and the small cases that other kernel languages have got wrong.

use compat::prelude::*;
use compat::{Complex, Queue, Result};

use crate::common::Suite;

pub fn register(suite: &mut Suite) {
    suite.case("basics::axpy", axpy_of_any_length).posing();
    suite.case("basics::axpy_complex", axpy_complex);
    suite.case("basics::reduction", reduction).posing();
    suite.case("basics::small_cases", small_cases);
    suite.case("basics::barriers_in_nested_loops", barriers_in_nested_loops).posing();
    suite.case("basics::subnormal_product", subnormal_product);
    suite.case("basics::awkward_names", awkward_names);
}

#[kernel]
fn axpy<T: Field>(a: Val<T>, x: &Global<T>, y: &mut Global<T>) {
    let i = global_id();
    if i < y.len() {
        y[i] += a * x[i];
    }
}

fn axpy_of_any_length(queue: &Queue) -> Result<()> {
    for len in [0, 1, 3, 255, 256, 257, 10_000] {
        let x = queue.upload(&Vec::from_iter((0..len).map(|i| i as f32)))?;
        let mut y = queue.filled(len, 1.0f32)?;
        axpy(queue, len, 2.0, &x, &mut y)?;
        axpy(queue, len, 0.5, &x, &mut y)?;
        assert_eq!(y.to_vec()?, Vec::from_iter((0..len).map(|i| 1.0 + 2.5 * i as f32)));
    }
    Ok(())
}

fn axpy_complex(queue: &Queue) -> Result<()> {
    let x = queue.upload(&[Complex::new(1.0f32, 2.0), Complex::new(-3.0, 0.5)])?;
    let mut y = queue.filled(2, Complex::new(1.0f32, 1.0))?;
    axpy(queue, 2, Complex::new(0.0, 2.0), &x, &mut y)?;
    assert_eq!(y.to_vec()?, [Complex::new(-3.0, 3.0), Complex::new(0.0, -5.0)]);
    Ok(())
}

#[kernel]
fn group_sums(x: &Global<u32>, sums: &mut Global<u32>) {
    let mut partial = Shared::<u32>::new(local_size());
    let me = local_id();
    partial[me] = x.load_or_zero(global_id(), global_id() < x.len());
    let mut reach = local_size() / 2;
    while reach > 0 {
        barrier();
        if me < reach {
            partial[me] += partial[me + reach];
        }
        reach /= 2;
    }
    if me == 0 {
        sums[group_id()] = partial[0];
    }
}

fn reduction(queue: &Queue) -> Result<()> {
    let values: Vec<u32> = (0..1000).map(|i| i * i).collect();
    let mut sums = queue.zeros::<u32>(8)?;
    group_sums(queue, NdRange::new(values.len(), 128), &queue.upload(&values)?, &mut sums)?;
    assert_eq!(sums.to_vec()?, Vec::from_iter(values.chunks(128).map(|c| c.iter().sum::<u32>())));
    Ok(())
}

#[kernel]
fn small(runs: &Global<i32>, dividends: &Global<i32>, by: Val<i32>, out: &mut Global<[i32; 6]>) {
    let i = global_id();
    let starts_run = i == 0 || runs[i - 1] != runs[i];
    let (mut raised, mut first, mut second) = (0, 10, 20);
    if i % 2 == 1 {
        raised += 1;
        std::mem::swap(&mut first, &mut second);
    }
    let infinity = Val::from(f32::NEG_INFINITY).to_bits() as i32;
    out[i] = Val::from([starts_run as i32, dividends[i] % by, raised, first, second, infinity]);
}

#[kernel]
fn store_specials(out: &mut Global<f32>) {
    out[0] = f32::NEG_INFINITY;
    out[1] = f32::INFINITY;
    out[2] = -0.0;
    out[3] = f32::from_bits(1);
    out[4] = f32::MAX;
    out[5] = f32::NAN;
}

fn small_cases(queue: &Queue) -> Result<()> {
    let (runs, dividends) = (queue.upload(&[5, 5, 7, 7])?, queue.upload(&[-1, -5, -769, 769])?);
    let mut out = queue.zeros::<[i32; 6]>(4)?;
    small(queue, NdRange::new(4, 4), &runs, &dividends, 768, &mut out)?;
    let out = out.to_vec()?;
    let column = |at: usize| Vec::from_iter(out.iter().map(|row| row[at]));
    assert_eq!(column(0), [1, 0, 1, 0], "`||` skips its right side");
    assert_eq!(column(1), [-1, -5, -1, 1], "`%` has the dividend's sign");
    assert_eq!(column(2), [0, 1, 0, 1], "a `let mut` integer is a device variable");
    assert_eq!(
        [column(3), column(4)],
        [[10, 20, 10, 20], [20, 10, 20, 10]],
        "a swap is conditional"
    );
    assert_eq!(column(5), [0xFF80_0000_u32.cast_signed(); 4]);

    let mut specials = queue.zeros::<f32>(6)?;
    store_specials(queue, NdRange::new(1, 1), &mut specials)?;
    let bits: Vec<u32> = specials.to_vec()?.into_iter().map(f32::to_bits).collect();
    assert_eq!(bits[..5], [0xFF80_0000, 0x7F80_0000, 0x8000_0000, 1, 0x7F7F_FFFF]);
    assert!(f32::from_bits(bits[5]).is_nan());
    Ok(())
}

#[kernel]
fn nested_barriers(turns: Val<u32>, wait: Val<bool>, count: &mut Global<u32>) {
    for _ in 0..turns {
        if wait {
            barrier();
        }
        for _ in 0..turns {
            if wait {
                barrier();
            }
            count[global_id()] += 1;
        }
    }
}

fn barriers_in_nested_loops(queue: &Queue) -> Result<()> {
    for wait in [true, false] {
        let mut count = queue.zeros::<u32>(128)?;
        nested_barriers(queue, NdRange::new(128, 64), 2, wait, &mut count)?;
        assert_eq!(count.to_vec()?, [4; 128]);
    }
    Ok(())
}

#[kernel]
fn halve(x: &mut Global<f32>) {
    x[0] *= 0.5;
}

fn subnormal_product(queue: &Queue) -> Result<()> {
    let mut x = queue.upload(&[f32::MIN_POSITIVE])?;
    halve(queue, NdRange::new(1, 1), &mut x)?;
    let bits = x.get(0)?.to_bits();
    let may_flush = queue.device().info().subnormals != Some(true);
    assert!(bits == 0x0040_0000 || may_flush && bits == 0, "{bits:#x}");
    Ok(())
}

mod names {
    use compat::prelude::*;

    #[compat::prelude::kernel]
    pub fn half(kernel: Val<u32>, r#ref: Val<u32>, größe: &mut Global<u32>) {
        größe[0] = kernel + r#ref;
    }

    #[compat::prelude::kernel]
    pub fn größe(half: Val<u32>, queue: Val<u32>, range: &mut Global<u32>) {
        let (state, mut frame) = (half, queue);
        for main in 0..state {
            frame += main;
        }
        range[1] = frame;
    }
}

fn awkward_names(queue: &Queue) -> Result<()> {
    let mut out = queue.zeros::<u32>(2)?;
    names::half(queue, NdRange::new(1, 1), 2, 3, &mut out)?;
    names::größe(queue, NdRange::new(1, 1), 4, 10, &mut out)?;
    assert_eq!(out.to_vec()?, [5, 16]);
    Ok(())
}
