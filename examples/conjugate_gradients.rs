//! Solves Poisson's equation by conjugate gradients: a struct of buffers as one argument, scalars
//! that stay on the device, and iterations that are recorded once and replayed.
//!
//! Run it with `cargo run --release --example conjugate_gradients`.

use compat::linalg::dot;
use compat::prelude::*;

/// The points along each side of the grid.
const SIDE: usize = 100;
const TOLERANCE: f32 = 1e-6;
/// It is even, so that each replay finds `rr` in the buffer where the first did.
const ITERATIONS_PER_CHECK: usize = 20;

/// A sparse matrix in compressed sparse row form.
#[derive(Argument)]
struct Csr {
    /// Where each row starts in `columns` and `values`, and where the last one ends.
    starts: Buffer<u32>,
    columns: Buffer<u32>,
    values: Buffer<f32>,
}

impl Csr {
    /// The five-point Laplacian.
    fn laplacian(queue: &Queue) -> compat::Result<Self> {
        let (mut starts, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
        for (y, x) in (0..SIDE).flat_map(|y| (0..SIDE).map(move |x| (y, x))) {
            for (dy, dx, value) in
                [(-1, 0, -1.0), (0, -1, -1.0), (0, 0, 4.0), (0, 1, -1.0), (1, 0, -1.0)]
            {
                let (y, x) = (y.wrapping_add_signed(dy), x.wrapping_add_signed(dx));
                if y < SIDE && x < SIDE {
                    columns.push((y * SIDE + x) as u32);
                    values.push(value);
                }
            }
            starts.push(values.len() as u32);
        }
        let (starts, columns) = (queue.upload(&starts)?, queue.upload(&columns)?);
        Ok(Self { starts, columns, values: queue.upload(&values)? })
    }
}

/// `y = a * x`.
#[kernel]
fn multiply(a: &Traced<Csr>, x: &Global<f32>, y: &mut Global<f32>) {
    let row = global_id();
    if row < y.len() {
        let mut sum = 0.0f32;
        for entry in a.starts[row]..a.starts[row + 1] {
            sum += a.values[entry] * x[a.columns[entry]];
        }
        y[row] = sum;
    }
}

/// The quotient of two scalars on the device. Once the solution is exact, both are zero.
#[device]
fn ratio(above: &Global<f32>, below: &Global<f32>) -> Val<f32> {
    if below[0] > 0.0 { above[0] / below[0] } else { 0.0 }
}

/// Moves the solution `x` along the direction `p`, and updates the residual `r`.
#[kernel]
fn descend(
    rr: &Global<f32>,
    pap: &Global<f32>,
    p: &Global<f32>,
    ap: &Global<f32>,
    x: &mut Global<f32>,
    r: &mut Global<f32>,
) {
    let (i, alpha) = (global_id(), ratio(rr, pap));
    if i < x.len() {
        x[i] += alpha * p[i];
        r[i] -= alpha * ap[i];
    }
}

/// Finds the next direction.
#[kernel]
fn turn(next_rr: &Global<f32>, rr: &Global<f32>, r: &Global<f32>, p: &mut Global<f32>) {
    let i = global_id();
    if i < p.len() {
        p[i] = r[i] + ratio(next_rr, rr) * p[i];
    }
}

/// Gives the solution of `a * x = b`, and the number of iterations.
fn solve(queue: &Queue, a: &Csr, b: &Buffer<f32>) -> compat::Result<(Buffer<f32>, usize)> {
    let n = b.len();
    let (vector, scalar) = (|| queue.zeros::<f32>(n), || queue.zeros::<f32>(1));
    let (mut x, mut r, mut p, mut ap) = (vector()?, vector()?, vector()?, vector()?);
    let (mut rr, mut next_rr, mut pap) = (scalar()?, scalar()?, scalar()?);
    queue.copy(b, &mut r)?;
    queue.copy(b, &mut p)?;
    dot(queue, &r, &r, &mut rr)?;

    let round = queue.record(|queue| {
        for _ in 0..ITERATIONS_PER_CHECK {
            multiply(queue, n, a, &p, &mut ap)?;
            dot(queue, &p, &ap, &mut pap)?;
            descend(queue, n, &rr, &pap, &p, &ap, &mut x, &mut r)?;
            dot(queue, &r, &r, &mut next_rr)?;
            turn(queue, n, &next_rr, &rr, &r, &mut p)?;
            std::mem::swap(&mut rr, &mut next_rr);
        }
        Ok(())
    })?;

    let goal = TOLERANCE.powi(2) * rr.get(0)?;
    let mut iterations = 0;
    // Reading `rr` is the only wait.
    while iterations < n && rr.get(0)? > goal {
        queue.replay(&round)?;
        iterations += ITERATIONS_PER_CHECK;
    }
    Ok((x, iterations))
}

fn main() -> compat::Result<()> {
    let queue = compat::get_default_queue()?;
    let a = Csr::laplacian(&queue)?;

    // Choose the answer, and make the right-hand side from it.
    let answer = compat::testing::random::<f32>(SIDE * SIDE, 1);
    let mut b = queue.zeros(answer.len())?;
    multiply(&queue, b.len(), &a, &queue.upload(&answer)?, &mut b)?;

    let (x, iterations) = solve(&queue, &a, &b)?;
    let error = compat::testing::frobenius_error(&x.to_vec()?, &answer);
    println!("{iterations} iterations on {}: relative error {error:.1e}", queue.device());
    assert!(error < 1e-3);
    Ok(())
}
