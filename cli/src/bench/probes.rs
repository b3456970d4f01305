//! Products of a column-major matrix and a vector in double precision, by which a factorisation is verified.

use compat::Complex;
use compat::testing::Sample;

pub type Wide = Complex<f64>;

/// The product of `x` and those rows of each column of `a` that `rows` gives.
pub fn times<T: Sample>(
    a: &[T],
    m: usize,
    x: &[Wide],
    rows: impl Fn(usize) -> [usize; 2],
) -> Vec<Wide> {
    let mut sums = vec![Wide::ZERO; m];
    for (col, (column, x)) in a.chunks(m).zip(x).enumerate() {
        let [start, end] = rows(col).map(|row| row.min(m));
        sums[start..end]
            .iter_mut()
            .zip(&column[start..end])
            .for_each(|(sum, entry)| *sum += entry.widen() * x);
    }
    sums
}

/// The product of `x` and the adjoint of the lower triangle of `a`, from `skip` rows below the diagonal.
pub fn adjoint_times<T: Sample>(a: &[T], x: &[Wide], skip: usize) -> Vec<Wide> {
    a.chunks(x.len())
        .enumerate()
        .map(|(col, column)| dot(&column[col + skip..], &x[col + skip..]))
        .collect()
}

pub fn dot<T: Sample>(a: &[T], x: &[Wide]) -> Wide {
    a.iter().zip(x).map(|(a, x)| a.widen().conj() * x).sum()
}

pub fn plus(a: Vec<Wide>, b: &[Wide]) -> Vec<Wide> {
    a.into_iter().zip(b).map(|(a, b)| a + b).collect()
}
