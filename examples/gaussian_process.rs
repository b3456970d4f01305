//! Fits a Gaussian process to noisy samples of a curve, and plots its mean and its uncertainty as SVG.
//!
//! The length scale is the one under which the samples are most likely. All the candidates are one batch.
//!
//! ```console
//! $ cargo run --release --example gaussian_process -- [FILE]
//! ```

use std::error::Error;
use std::path::PathBuf;

use compat::linalg::{self, Diagonal, Side};
use compat::prelude::*;
use compat::{Result, Triangle, testing};

const SAMPLES: usize = 120;
const POINTS: usize = 200;
/// The standard deviation of a sample's error.
const NOISE: f32 = 0.15;
const LENGTHS: [f32; 6] = [0.02, 0.05, 0.1, 0.2, 0.5, 1.0];

fn curve(x: f32) -> f32 {
    (9.0 * x).sin() * (1.0 - 0.5 * x)
}

/// The squared-exponential covariances of two sets of places, for each length scale.
#[kernel]
fn covariances(
    a: &Global<f32>,
    b: &Global<f32>,
    lengths: &Global<f32>,
    on_diagonal: Val<f32>,
    k: &mut GlobalMatrix<f32>,
) {
    let [row, col, member] = global_ids();
    if row < k.rows() && col < k.cols() && member < k.batch() {
        let (mut k, distance) = (k.member(member), (a[row] - b[col]) / lengths[member]);
        k[(row, col)] =
            (-0.5 * distance * distance).exp() + select::<f32>(row == col, on_diagonal, 0.0);
    }
}

fn covariance(
    queue: &Queue,
    [a, b]: [&[f32]; 2],
    lengths: &[f32],
    noise: f32,
) -> Result<MatrixBuf<f32>> {
    let mut k =
        MatrixBuf::batch_of_zeros(queue, lengths.len(), a.len(), b.len(), Layout::ColumnMajor)?;
    let (range, [a, b, lengths]) =
        ([a.len(), b.len(), lengths.len()], [a, b, lengths].map(|it| queue.upload(it)));
    covariances(queue, range, &a?, &b?, &lengths?, noise * noise, &mut k.as_matrix_mut())?;
    Ok(k)
}

/// The length scale with the least `y^T K^-1 y + ln det K`.
fn most_likely_length(queue: &Queue, x: &[f32], y: &MatrixBuf<f32>) -> Result<f32> {
    let lu = linalg::lu(queue, &covariance(queue, [x, x], &LENGTHS, NOISE)?)?;
    let misfits = linalg::matmul(queue, y.t(), &lu.solve(queue, y)?)?.to_vec()?;
    let costs = misfits
        .into_iter()
        .zip(lu.slogdet(queue)?.log_abs.to_vec()?)
        .map(|(misfit, log)| misfit + log);
    Ok(costs
        .zip(LENGTHS)
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map_or(LENGTHS[0], |(_, length)| length))
}

/// The mean and the standard deviation at each of `places`. With `K = L L^T` and `V = L^-1 K(x, places)`, they
/// are `V^T L^-1 y` and the roots of `1 - diag(V^T V)`.
fn predict(
    queue: &Queue,
    x: &[f32],
    y: &MatrixBuf<f32>,
    length: f32,
    places: &[f32],
) -> Result<[Vec<f32>; 2]> {
    let l = linalg::cholesky(queue, &covariance(queue, [x, x], &[length], NOISE)?)?;
    let (mut v, mut weights) = (covariance(queue, [x, places], &[length], 0.0)?, y.try_clone()?);
    for b in [&mut v, &mut weights] {
        linalg::trsm(queue, Side::Left, Triangle::Lower, Diagonal::NonUnit, 1.0, &l, b)?;
    }
    let explained = linalg::matmul(queue, v.t(), &v)?.as_matrix().diagonal().to_host()?;
    let deviations = explained.as_slice().iter().map(|it| (1.0 - it).max(0.0).sqrt()).collect();
    Ok([linalg::matmul(queue, v.t(), &weights)?.to_vec()?, deviations])
}

fn plot(samples: [&[f32]; 2], places: &[f32], [mean, deviation]: &[Vec<f32>; 2]) -> String {
    let pixel = |x: f32, y: f32| [800.0 * x, 200.0 - 110.0 * y];
    let line = |height: &dyn Fn(usize) -> f32| -> Vec<String> {
        let points = places.iter().enumerate().map(|(at, &x)| pixel(x, height(at)));
        points.map(|[x, y]| format!("{x:.1},{y:.1} ")).collect()
    };
    let [above, below] = [2.0, -2.0].map(|side| line(&|at| mean[at] + side * deviation[at]));
    let band: String = above.into_iter().chain(below.into_iter().rev()).collect();
    let (fitted, truth) = (line(&|at| mean[at]).concat(), line(&|at| curve(places[at])).concat());
    let dots = samples[0].iter().zip(samples[1]).map(|(&x, &y)| pixel(x, y));
    let dots: String =
        dots.map(|[x, y]| format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="2"/>"#)).collect();
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 400" font-family="sans-serif">
<rect width="800" height="400" fill="white"/>
<polygon points="{band}" fill="lightsteelblue"/>
<polyline points="{truth}" fill="none" stroke="firebrick" stroke-dasharray="5"/>
<polyline points="{fitted}" fill="none" stroke="navy" stroke-width="2"/>
{dots}
<text x="10" y="20">The mean with two standard deviations, the samples, and the true curve (dashed)</text>
</svg>
"#
    )
}

fn main() -> Result<(), Box<dyn Error>> {
    let queue = compat::get_default_queue()?;
    // There are no samples from 0.5 to 0.7.
    let place = |u: f32| 0.4 * (u + 1.0) + if u > 0.25 { 0.2 } else { 0.0 };
    let x: Vec<_> = testing::random(SAMPLES, 1).into_iter().map(place).collect();
    let errors = testing::random::<f32>(SAMPLES, 2).into_iter().map(|u| u * NOISE * 3f32.sqrt());
    let samples: Vec<_> = x.iter().zip(errors).map(|(&x, error)| curve(x) + error).collect();
    let y = MatrixBuf::column(&queue, &samples)?;

    let length = most_likely_length(&queue, &x, &y)?;
    let places: Vec<_> = (0..POINTS).map(|at| at as f32 / (POINTS - 1) as f32).collect();
    let prediction @ [mean, deviation] = &predict(&queue, &x, &y, length, &places)?;

    // The mean is nearer to the curve than the samples are. The band is narrow among them, and wider in the gap.
    let squares: f32 = mean.iter().zip(&places).map(|(mean, &x)| (mean - curve(x)).powi(2)).sum();
    assert!((squares / POINTS as f32).sqrt() < NOISE / 2.0);
    let (among, in_gap) = (deviation[POINTS / 4], deviation[POINTS * 3 / 5]);
    assert!(among < NOISE / 2.0 && among < in_gap);

    let path = std::env::args_os().nth(1).map(PathBuf::from);
    let path = path.unwrap_or_else(|| std::env::temp_dir().join("gaussian_process.svg"));
    let written = std::fs::write(&path, plot([&x, &samples], &places, prediction));
    written.map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    println!("wrote {} with a length scale of {length}, on {}", path.display(), queue.device());
    Ok(())
}
