//! What a launcher takes: scalars, constants, views, matrices and derived structs.

use std::sync::atomic::{AtomicUsize, Ordering};

use compat::prelude::*;
use compat::{Buffer, Complex, Layout, Matrix, MatrixMut, Queue, Result, bf16, f16};

use crate::common::Suite;

pub fn register(suite: &mut Suite) {
    suite.case("arguments::struct_of_every_type", struct_of_every_type).needs_type::<Record>();
    suite.case("arguments::fields_by_name", fields_by_name).posing();
    suite.case("arguments::many_scalars", many_scalars);
    suite.case("arguments::struct_of_buffers", struct_of_buffers);
    suite.case("arguments::halves_of_one_buffer", halves_of_one_buffer).posing();
    suite.case("arguments::matrices", matrices).posing();
    suite.case("arguments::only_constants_specialise", only_constants_specialise);
}

/// It has padding inside and at the end.
#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
struct Record {
    flag: bool,
    wide: f64,
    bytes: [i8; 3],
    halves: [f16; 2],
    z: Complex<f32>,
    long: i64,
    brain: bf16,
    small: u8,
}

#[kernel]
fn exchange(new: Val<Record>, from: &Global<Record>, to: &mut Global<Record>) {
    let mut staged = Shared::<Record>::new(3);
    let i = global_id();
    staged[i] = if i == 1 { new } else { from[i] };
    barrier();
    to[i] = staged[2 - i];
}

fn struct_of_every_type(queue: &Queue) -> Result<()> {
    let record = |n: i8| Record {
        flag: n % 2 == 0,
        wide: f64::from(n) / 3.0,
        bytes: [n, -n, i8::MIN],
        halves: [f16::from(n), f16::MIN_POSITIVE_SUBNORMAL],
        z: Complex::new(0.1, n.into()),
        long: i64::MIN + i64::from(n),
        brain: bf16::from(-n),
        small: 255 - n as u8,
    };
    let (from, mut to) = (queue.upload(&[1, 2, 3].map(record))?, queue.zeros::<Record>(3)?);
    exchange(queue, NdRange::new(3, 3), record(8), &from, &mut to)?;
    assert_eq!(to.to_vec()?, [3, 8, 1].map(record));
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
struct Particle {
    position: [f32; 3],
    alive: bool,
    bounces: u16,
    speed: f32,
}

#[kernel]
fn advance(particles: &mut Global<Particle>) {
    let i = global_id();
    if i < particles.len() && particles[i].alive {
        particles[i].position[1] += particles[i].speed;
        let particle = &mut particles[i];
        if particle.position[1] > 10.0 {
            particle.bounces += 1;
            particle.speed = -particle.speed;
        }
    }
}

fn fields_by_name(queue: &Queue) -> Result<()> {
    let particle =
        |alive, y, bounces, speed| Particle { position: [1.0, y, 3.0], alive, bounces, speed };
    let before = [(true, 1.0), (false, 9.0), (true, 9.0)].map(|(on, y)| particle(on, y, 7, 2.0));
    let mut particles = queue.upload(&before)?;
    advance(queue, 3, &mut particles)?;
    let after = [particle(true, 3.0, 7, 2.0), before[1], particle(true, 11.0, 8, -2.0)];
    assert_eq!(particles.to_vec()?, after);
    Ok(())
}

#[kernel]
fn spread(values: Val<[u32; 100]>, slot: Val<usize>, out: &mut Global<[u32; 100]>) {
    out[slot] = values;
}

/// More than any driver passes as immediates, and more launches than one batch holds.
fn many_scalars(queue: &Queue) -> Result<()> {
    let rows: Vec<[u32; 100]> =
        (0..600).map(|row| std::array::from_fn(|at| row * 100 + at as u32)).collect();
    let mut out = queue.zeros::<[u32; 100]>(rows.len())?;
    for (slot, &row) in rows.iter().enumerate() {
        spread(queue, NdRange::new(1, 1), row, slot, &mut out)?;
    }
    assert!(out.to_vec()? == rows);
    Ok(())
}

#[derive(Argument)]
struct Csr {
    starts: Buffer<u32>,
    columns: Buffer<u32>,
    values: Buffer<f32>,
    scale: f32,
}

#[kernel]
fn multiply(a: &Traced<Csr>, x: &Global<f32>, y: &mut Global<f32>) {
    let row = global_id();
    if row >= y.len() {
        return;
    }
    let mut sum = 0.0;
    for at in a.starts[row]..a.starts[row + 1] {
        sum += a.values[at] * x[a.columns[at]];
    }
    y[row] = a.scale * sum;
}

fn struct_of_buffers(queue: &Queue) -> Result<()> {
    let a = Csr {
        starts: queue.upload(&[0, 2, 2, 3])?,
        columns: queue.upload(&[0, 2, 1])?,
        values: queue.upload(&[1.0, 2.0, 3.0])?,
        scale: 10.0,
    };
    let mut y = queue.filled(3, -1.0f32)?;
    multiply(queue, 3, &a, &queue.upload(&[1.0f32, 5.0, 7.0])?, &mut y)?;
    assert_eq!(y.to_vec()?, [150.0, 0.0, 150.0]);
    Ok(())
}

#[kernel]
fn double(from: &Global<u8>, to: &mut Global<u8>) {
    if global_id() < to.len() {
        to[global_id()] = 2 * from[global_id()];
    }
}

fn halves_of_one_buffer(queue: &Queue) -> Result<()> {
    let mut bytes = queue.upload(&[1u8, 2, 3, 0, 0, 0, 9])?;
    let mut six = bytes.view_mut(..6)?;
    let (first, mut second) = six.split_at_mut(3)?;
    double(queue, 3, &first, &mut second)?;
    assert_eq!(bytes.to_vec()?, [1, 2, 3, 2, 4, 6, 9]);

    let mut managed = queue.managed::<u8>(7)?;
    double(queue, 7, &bytes, &mut managed)?;
    assert_eq!(*managed.read()?, [2, 4, 6, 4, 8, 12, 18]);
    Ok(())
}

#[kernel]
fn copy_matrices(from: &GlobalMatrix<Complex<f32>>, to: &mut GlobalMatrix<Complex<f32>>) {
    let [row, col, member] = global_ids();
    if row < to.rows() && col < to.cols() && member < to.batch() {
        let mut to = to.member(member);
        to[(row, col)] = from.member(member)[(row, col)];
    }
}

fn matrices(queue: &Queue) -> Result<()> {
    let values: Vec<_> = (0..16).map(|n| Complex::new(n as f32, 1.0)).collect();
    let from = queue.upload(&values)?;
    let mut to = queue.zeros::<Complex<f32>>(12)?;
    let source = Matrix::strided(&from, 2, 3, Layout::RowMajor, 4, 2, 8)?;
    let mut target = MatrixMut::strided(&mut to, 3, 2, Layout::RowMajor, 2, 2, 6)?;
    copy_matrices(queue, [3, 2, 2], &source.adjoint(), &mut target)?;
    assert_eq!(to.to_vec()?, [0, 4, 1, 5, 2, 6, 8, 12, 9, 13, 10, 14].map(|at| values[at].conj()));
    Ok(())
}

thread_local! {
    static TRACES: AtomicUsize = const { AtomicUsize::new(0) };
}

#[kernel]
fn power(exponent: Const<u32>, base: Val<u32>, out: &mut Global<u32>) {
    TRACES.with(|traces| traces.fetch_add(1, Ordering::Relaxed));
    let mut product = 1u32;
    #[unroll]
    for _ in 0..*exponent {
        product *= base;
    }
    out[0] = if *exponent == 0 { Val::from(77u32) } else { product };
}

fn only_constants_specialise(queue: &Queue) -> Result<()> {
    let traces = || TRACES.with(|traces| traces.swap(0, Ordering::Relaxed));
    let mut out = queue.zeros::<u32>(9)?;
    for (exponent, base, offset, expected, traced) in
        [(3, 2, 0, 8, 1), (3, 5, 4, 125, 0), (0, 5, 1, 77, 1), (3, 3, 7, 27, 0)]
    {
        power(queue, NdRange::new(1, 1), exponent, base, &mut out.view_mut(offset..)?)?;
        assert_eq!((out.get(offset)?, traces()), (expected, traced));
    }
    Ok(())
}
