//! Heat spreading over an insulated plate: a two-dimensional range, matrix views and a helper.
//!
//! Run it with `cargo run --release --example heat [OUTPUT.png]`.

use std::error::Error;
use std::fs::File;
use std::path::{Path, PathBuf};

use compat::prelude::*;

const WIDTH: usize = 384;
const HEIGHT: usize = 256;
const STEPS: usize = 400;
/// The share of a difference in temperature that flows in one step. It is stable up to 0.25.
const RATE: f32 = 0.2;

#[kernel]
fn diffuse(rate: Val<f32>, old: &GlobalMatrix<f32>, new: &mut GlobalMatrix<f32>) {
    // Dimension 0 varies fastest, so it runs along the rows in memory.
    let [x, y] = global_ids();
    if x >= old.cols() || y >= old.rows() {
        return;
    }
    // A cell at the edge is its own neighbour, so no heat leaves.
    let (left, right) = (x.saturating_sub(1), (x + 1).min(old.cols() - 1));
    let (up, down) = (y.saturating_sub(1), (y + 1).min(old.rows() - 1));
    let around = old[(y, left)] + old[(y, right)] + old[(up, x)] + old[(down, x)];
    new[(y, x)] = old[(y, x)] + rate * (around - 4.0 * old[(y, x)]);
}

/// Rises from 0 to 255 as `heat` goes through one third of its range.
#[device]
fn channel(heat: Val<f32>, third: f32) -> Val<u8> {
    ((3.0 * heat - third).clamp(0.0, 1.0) * 255.0) as u8
}

/// Black, through red and yellow, to white.
#[kernel]
fn paint(plate: &Global<f32>, pixels: &mut Global<[u8; 3]>) {
    let i = global_id();
    if i < plate.len() {
        pixels[i] = Val::from([0.0, 1.0, 2.0].map(|third| channel(plate[i], third)));
    }
}

/// A hot ring with a hot spot in it.
fn initial_heat(cell: usize) -> f32 {
    let (x, y) = ((cell % WIDTH) as f32, (cell / WIDTH) as f32);
    let radius = (x - WIDTH as f32 / 2.0).hypot(y - HEIGHT as f32 / 2.0);
    f32::from(radius < 30.0 || (80.0..100.0).contains(&radius))
}

fn write_png(path: &Path, pixels: &[[u8; 3]]) -> Result<(), Box<dyn Error>> {
    let mut encoder = png::Encoder::new(File::create(path)?, WIDTH as u32, HEIGHT as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels.as_flattened())?;
    Ok(writer.finish()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let queue = compat::get_default_queue()?;
    let start: Vec<f32> = (0..WIDTH * HEIGHT).map(initial_heat).collect();
    let (mut plate, mut next) = (queue.upload(&start)?, queue.zeros(start.len())?);
    for _ in 0..STEPS {
        let old = Matrix::new(&plate, HEIGHT, WIDTH, Layout::RowMajor)?;
        let mut new = MatrixMut::new(&mut next, HEIGHT, WIDTH, Layout::RowMajor)?;
        diffuse(&queue, [WIDTH, HEIGHT], RATE, &old, &mut new)?;
        std::mem::swap(&mut plate, &mut next);
    }
    let mut pixels = queue.zeros(plate.len())?;
    paint(&queue, plate.len(), &plate, &mut pixels)?;

    // Heat is conserved, and the centre of a hot disc cools as the heat equation says.
    let end = plate.to_vec()?;
    let total = |cells: &[f32]| cells.iter().map(|&heat| f64::from(heat)).sum::<f64>();
    assert!((total(&end) / total(&start) - 1.0).abs() < 1e-4);
    let centre = 1.0 - (-30f32.powi(2) / (4.0 * RATE * STEPS as f32)).exp();
    assert!((end[HEIGHT / 2 * WIDTH + WIDTH / 2] - centre).abs() < 0.005);

    let path = std::env::args_os().nth(1).map(PathBuf::from);
    let path = path.unwrap_or_else(|| std::env::temp_dir().join("heat.png"));
    write_png(&path, &pixels.to_vec()?)?;
    println!("wrote {} after {STEPS} steps on {}", path.display(), queue.device());
    Ok(())
}
