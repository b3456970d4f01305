//! Reference singular values.

use super::householder::dot;
use super::{HostMatrix, Sample, frobenius_norm};

/// Jacobi's method converges quadratically, long before this.
const MAX_SWEEPS: usize = 60;

/// The singular values in descending order, by one-sided Jacobi rotations in double precision.
///
/// It uses no bidiagonal form, and suits matrices of up to a few hundred columns.
pub fn reference_singular_values<T: Sample>(a: &HostMatrix<T>) -> Vec<f64> {
    let tall = if a.rows() >= a.cols() { a.clone() } else { a.t() };
    let size = frobenius_norm(a.as_slice()).max(f64::MIN_POSITIVE);
    let mut a = tall.map(|x| x.widen().unscale(size));
    for _ in 0..MAX_SWEEPS {
        let mut rotated = false;
        for (p, q) in (0..a.cols()).flat_map(|q| (0..q).map(move |p| (p, q))) {
            let [pp, qq, pq] = [(p, p), (q, q), (p, q)].map(|(i, j)| dot(a.column(i), a.column(j)));
            if pq.norm() <= (f64::EPSILON * (pp.re * qq.re).sqrt()).max(f64::EPSILON.powi(4)) {
                continue;
            }
            let zeta = (qq.re - pp.re) / (2.0 * pq.norm());
            let tangent = zeta.signum() / (zeta.abs() + zeta.hypot(1.0));
            let cosine = 1.0 / tangent.hypot(1.0);
            let sine = pq.unscale(pq.norm()) * tangent * cosine;
            for i in 0..a.rows() {
                let (x, y) = (a[(i, p)], a[(i, q)]);
                (a[(i, p)], a[(i, q)]) = (cosine * x - sine.conj() * y, sine * x + cosine * y);
            }
            rotated = true;
        }
        if !rotated {
            break;
        }
    }
    let mut values: Vec<_> = (0..a.cols()).map(|j| size * frobenius_norm(a.column(j))).collect();
    values.sort_by(|a, b| b.total_cmp(a));
    values
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Complex;
    use crate::testing::assert_close;

    #[test]
    fn a_known_matrix() {
        let a = HostMatrix::from_rows(&[[3.0, 2.0, 2.0], [2.0, 3.0, -2.0]]);
        assert_close(&reference_singular_values(&a), &[5, 3], 1e-15);
        let phases = HostMatrix::from_fn(2, 3, |i, j| a[(i, j)] * Complex::cis((i + 2 * j) as f64));
        assert_close(&reference_singular_values(&phases), &[5, 3], 1e-15);
    }
}
