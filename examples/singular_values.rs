//! Prints the singular values and the numerical rank of a matrix in a NumPy `.npy` file.
//!
//! ```sh
//! cargo run --release --example singular_values -- matrix.npy
//! ```
//!
//! With no file, it uses a generated 300 x 200 matrix of rank 12.

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;

use compat::linalg::{self, BidiagonalOptions, BlasScalar};
use compat::testing::{self, Sample};
use compat::{Complex, Layout, Matrix, MatrixMut, Queue};
use npyz::{DType, NpyFile, Order, TypeChar};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let outcome = match &arguments[..] {
        [] => generated(),
        [path] => {
            from_file(path.as_ref()).map_err(|error| format!("{}: {error}", path.display()).into())
        }
        _ => Err("usage: singular_values [MATRIX.npy]".into()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn generated() -> Result<()> {
    let (m, n, rank) = (300, 200, 12);
    let queue = compat::get_default_queue()?;
    let left = queue.upload(&testing::random::<f32>(m * rank, 1))?;
    let right = queue.upload(&testing::random::<f32>(rank * n, 2))?;
    let mut product = queue.zeros::<f32>(m * n)?;

    let left = Matrix::new(&left, m, rank, Layout::ColumnMajor)?;
    let right = Matrix::new(&right, rank, n, Layout::ColumnMajor)?;
    let mut a = MatrixMut::new(&mut product, m, n, Layout::ColumnMajor)?;
    linalg::gemm(&queue, 1.0, left, right, 0.0, a.reborrow())?;
    report(&queue, a)
}

fn from_file(path: &Path) -> Result<()> {
    let bytes = std::fs::read(path)?;
    let file = NpyFile::new(&bytes[..])
        .map_err(|error| format!("not a .npy file as `numpy.save` writes it: {error}"))?;
    let dtype = file.dtype();
    let kind = match &dtype {
        DType::Plain(plain) => Some((plain.type_char(), plain.size_field())),
        _ => None,
    };
    match kind {
        Some((TypeChar::Float, 4)) => load::<f32>(file),
        Some((TypeChar::Float, 8)) => load::<f64>(file),
        Some((TypeChar::Complex, 8)) => load::<Complex<f32>>(file),
        Some((TypeChar::Complex, 16)) => load::<Complex<f64>>(file),
        _ => Err(format!(
            "its elements are {}; convert them with `astype` to float32, float64, complex64 or complex128",
            dtype.descr()
        )
        .into()),
    }
}

fn load<T>(file: NpyFile<&[u8]>) -> Result<()>
where
    T: BlasScalar<Real: Sample> + Sample + npyz::Deserialize,
{
    let &[rows, cols] = file.shape() else {
        return Err(
            format!("its shape is {:?}, and a matrix has two dimensions", file.shape()).into()
        );
    };
    let layout = match file.order() {
        Order::C => Layout::RowMajor,
        Order::Fortran => Layout::ColumnMajor,
    };
    let values: Vec<T> = file
        .into_vec()
        .map_err(|error| format!("cannot read its {rows} x {cols} elements: {error}"))?;
    if !values.iter().all(|value| value.widen().is_finite()) {
        return Err("it holds NaN or infinity, so it has no singular values".into());
    }
    let queue = compat::get_default_queue()?;
    let mut data = queue.upload(&values)?;
    report(&queue, MatrixMut::new(&mut data, rows.try_into()?, cols.try_into()?, layout)?)
}

fn report<T: BlasScalar<Real: Sample>>(queue: &Queue, a: MatrixMut<'_, T>) -> Result<()> {
    let (m, n) = (a.rows(), a.cols());
    let mut values = queue.zeros::<T::Real>(m.min(n))?;
    linalg::singular_values(queue, a, &mut values, &BidiagonalOptions::default())?;
    let values: Vec<f64> = values.to_vec()?.into_iter().map(|value| value.widen().re).collect();

    println!("singular values of a {m} x {n} matrix, on {}:", queue.device());
    for line in values.chunks(6) {
        println!("{}", line.iter().map(|value| format!("{value:>15.6e}")).collect::<String>());
    }
    // The threshold of NumPy's `matrix_rank`.
    let threshold = <T::Real as Sample>::EPSILON * m.max(n) as f64 * values.first().unwrap_or(&0.0);
    let rank = values.iter().filter(|&&value| value > threshold).count();
    println!("numerical rank: {rank} (values above {threshold:.2e})");
    Ok(())
}
