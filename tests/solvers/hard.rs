//! Matrices whose values are hard to tell apart.

use compat::testing::{HostMatrix, Sample};

use crate::residuals::{Exact, Wide, exact, product, scaled};

/// `a`, after three random reflections from the left.
fn mixed<T: Sample>(a: Exact, seed: u64) -> Exact {
    (0..3).fold(a, |a, turn| {
        let v = exact(&HostMatrix::<T>::random(a.rows(), 1, seed + turn));
        let weights = product(&v.adjoint(), &a);
        let twice = 2.0 / product(&v.adjoint(), &v)[(0, 0)];
        Exact::from_fn(a.rows(), a.cols(), |row, col| {
            a[(row, col)] - v[(row, 0)] * weights[(0, col)] * twice
        })
    })
}

/// A dense matrix with these singular values. With equal seeds, a square one is Hermitian, and they are its eigenvalues.
pub fn with_values<T: Sample>(
    [m, n]: [usize; 2],
    values: &[f64],
    [left, right]: [u64; 2],
) -> HostMatrix<T> {
    let diagonal =
        Exact::from_fn(n, m, |row, col| if row == col { values[row].into() } else { Wide::ZERO });
    mixed::<T>(mixed::<T>(diagonal, right).adjoint(), left).map(T::narrow)
}

/// Descending values: repeated, clustered, graded, of low rank, and zeros.
pub fn spectra<T: Sample>(count: usize) -> Vec<Vec<f64>> {
    let (eps, share) = (T::EPSILON, |at: usize| at as f64 / count as f64);
    let kinds: [&dyn Fn(usize) -> f64; 9] = [
        &|_| 1.0,
        &|at| (3 - 3 * at / count) as f64,
        &|at| 1.0 - at as f64 * eps,
        &|at| 1.0 - at as f64 * eps.sqrt(),
        &|at| if at == 0 { 1.0 } else { eps },
        &|at| if at + 1 == count { eps } else { 1.0 },
        &|at| eps.powf(2.0 * share(at)),
        &|at| if at < 3 { 1.0 - share(at) } else { 0.0 },
        &|_| 0.0,
    ];
    kinds.map(|kind| (0..count).map(kind).collect()).into()
}

/// Upper bidiagonal matrices, which a reduction leaves as they are: Wilkinson's, glued, graded either way, Toeplitz,
/// Clement's, nearly and wholly split, and with zeros on the diagonal.
pub fn bidiagonals<T: Sample>(order: usize) -> Vec<HostMatrix<T>> {
    let (eps, random) = (T::EPSILON, HostMatrix::<f64>::random(order, 2, 4));
    let wilkinson = |at: usize, len: usize| ((at % len) as f64 - (len / 2) as f64).abs();
    let grade = |at: usize| eps.powf(2.0 * at as f64 / order as f64);
    let kinds: [&dyn Fn(usize) -> [f64; 2]; 11] = [
        &|at| [wilkinson(at, order), 1.0],
        &|at| [wilkinson(at, 21), if at % 21 == 20 { eps.sqrt() } else { 1.0 }],
        &|at| [wilkinson(at, 5), if at % 5 == 4 { 30.0 * eps } else { -1.0 }],
        &|at| [grade(at), grade(at) * random[(at, 1)]],
        &|at| [grade(order - at) * random[(at, 0)], grade(order - at)],
        &|_| [2.0, -1.0],
        &|at| [0.0, ((at + 1) as f64 * (order - at - 1) as f64).sqrt()],
        &|at| [1.0, 4.0 * eps * random[(at, 1)]],
        &|at| [(at % 4) as f64 - 2.0, 0.0],
        &|at| [if at % 3 == 0 { 0.0 } else { random[(at, 0)] }, random[(at, 1)]],
        &|at| [0, 1].map(|side| eps.powf(random[(at, side)]).copysign(random[(at, 1 - side)])),
    ];
    let matrix = |kind: &dyn Fn(usize) -> [f64; 2]| {
        let entry = |row: usize, col: usize| {
            col.checked_sub(row).and_then(|away| kind(row).get(away).copied())
        };
        HostMatrix::from_fn(order, order, |row, col| T::from_f64(entry(row, col).unwrap_or(0.0)))
    };
    kinds.map(matrix).into()
}

/// Dense matrices that are graded by rows and columns, and one of ones.
pub fn dense<T: Sample>([m, n]: [usize; 2]) -> Vec<HostMatrix<T>> {
    let (random, grade) = (HostMatrix::<T>::random(m, n, 6), |at: usize| {
        T::EPSILON.powf(3.0 * at as f64 / (m + n) as f64)
    });
    vec![
        scaled(&random, |row, col| grade(row + col)),
        scaled(&random, |row, col| grade(m + n - row - col)),
        HostMatrix::constant(m, n, T::from_f64(1.0)),
    ]
}
