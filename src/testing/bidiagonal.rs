//! Reference bidiagonalisation, and checks of a computed one.
//!
//! The reference shares no method with the device's: it applies each reflector to the whole matrix
//! at once, and reads X and Y off what that takes away.

use super::compare::worst;
use super::householder::Reflector;
use super::{HostMatrix, Sample, Wide, frobenius_error, frobenius_norm};
use crate::{Complex, Error, Result};

/// The outputs of GEBRD or LABRD in LAPACK's storage, in double precision.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reduction {
    /// The matrix, with the reflectors' vectors on both sides of the bidiagonal.
    pub a: HostMatrix<Complex<f64>>,
    /// The diagonal.
    pub d: Vec<f64>,
    /// The off-diagonal.
    pub e: Vec<f64>,
    /// The scalar factors of Q's reflectors.
    pub tauq: Vec<Complex<f64>>,
    /// The scalar factors of P's reflectors.
    pub taup: Vec<Complex<f64>>,
}

impl Reduction {
    /// Widens a routine's outputs.
    pub fn new<T: Sample, R: Sample>(
        a: &HostMatrix<T>,
        d: &[R],
        e: &[R],
        tauq: &[T],
        taup: &[T],
    ) -> Self {
        let real = |values: &[R]| values.iter().map(|x| x.widen().re).collect();
        let wide = |values: &[T]| values.iter().map(|x| x.widen()).collect();
        Self { a: a.map(T::widen), d: real(d), e: real(e), tauq: wide(tauq), taup: wide(taup) }
    }

    /// How far a whole reduction is from `original = Q B P^H` with unitary Q and P: the larger of
    /// the relative residual and the reflectors' loss of orthogonality.
    ///
    /// Both sides are multiplied by a few random vectors, so it takes time in proportion to the
    /// matrix's size. It is infinite for a NaN or for outputs of the wrong size.
    pub fn residual<T: Sample>(&self, original: &HostMatrix<T>) -> f64 {
        const PROBES: usize = 4;
        let (m, n) = (original.rows(), original.cols());
        let steps = m.min(n);
        let shortest = self.d.len().min(self.e.len() + 1).min(self.tauq.len()).min(self.taup.len());
        if (self.a.rows(), self.a.cols()) != (m, n) || shortest < steps {
            return f64::INFINITY;
        }
        let (below, right) = (usize::from(m < n), usize::from(m >= n));
        let mut defect = 0.0;
        let mut apply = |tau: Wide, mut v: Vec<Wide>, to: &mut [Vec<Wide>]| {
            v[0] = Wide::ONE;
            // |H^H H - I| is this.
            let square = frobenius_norm(&v).powi(2);
            defect = worst([defect, (tau.norm_sqr() * square - 2.0 * tau.re).abs() * square]);
            let reflector = Reflector { tau, v };
            to.iter_mut().for_each(|x| reflector.apply(x));
        };

        let probes = HostMatrix::<Wide>::random(n, PROBES, 1);
        let mut rotated: Vec<_> = (0..PROBES).map(|p| probes.column(p).to_vec()).collect();
        for i in 0..steps.min(n.saturating_sub(right)) {
            let v = (i + right..n).map(|j| self.a[(i, j)].conj()).collect();
            apply(self.taup[i].conj(), v, &mut rotated);
        }
        let mut actual: Vec<_> = rotated.iter().map(|x| self.bidiagonal_times(x)).collect();
        for i in (0..steps.min(m.saturating_sub(below))).rev() {
            apply(self.tauq[i], self.a.column(i)[i + below..].to_vec(), &mut actual);
        }
        let expected =
            super::reference_gemm(1, original, &probes, 0, &HostMatrix::constant(m, PROBES, 0));
        expected.map_or(f64::INFINITY, |expected| {
            worst([defect, frobenius_error(&actual.concat(), expected.as_slice())])
        })
    }

    fn bidiagonal_times(&self, x: &[Wide]) -> Vec<Wide> {
        let (m, n) = (self.a.rows(), self.a.cols());
        let mut product = vec![Wide::ZERO; m];
        for i in 0..m.min(n) {
            product[i] += self.d[i] * x[i];
            if i + 1 < m.min(n) {
                let (row, col) = if m >= n { (i, i + 1) } else { (i + 1, i) };
                product[row] += self.e[i] * x[col];
            }
        }
        product
    }
}

/// The outputs of LABRD, in double precision.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Panel {
    /// The matrix, and the first `nb` entries of each vector.
    pub reduction: Reduction,
    /// The `m` x `nb` factor of the update `A - V Y^H - X U^H`.
    pub x: HostMatrix<Complex<f64>>,
    /// The `n` x `nb` factor of that update.
    pub y: HostMatrix<Complex<f64>>,
}

impl Panel {
    /// Widens a routine's outputs.
    pub fn new<T: Sample>(reduction: Reduction, x: &HostMatrix<T>, y: &HostMatrix<T>) -> Self {
        Self { reduction, x: x.map(T::widen), y: y.map(T::widen) }
    }

    /// The largest relative Frobenius error of any output, leaving out what LAPACK leaves unset or
    /// uses as scratch. It is infinite for a NaN or for outputs of the wrong size.
    pub fn error(&self, expected: &Self) -> f64 {
        let (m, n, nb) = (expected.x.rows(), expected.y.rows(), expected.x.cols());
        // The last step of a whole reduction makes only one reflector.
        let whole = nb.min(m.min(n).saturating_sub(1));
        let (q_count, p_count) = if m >= n { (nb, whole) } else { (whole, nb) };
        let (ours, theirs) = (&self.reduction, &expected.reduction);
        let factor = |ours: &HostMatrix<Wide>, theirs: &HostMatrix<Wide>| {
            let defined = |factor: &HostMatrix<Wide>| factor.block(nb..factor.rows(), 0..whole);
            match ours.cols() < whole {
                true => f64::INFINITY,
                false => frobenius_error(defined(ours).as_slice(), defined(theirs).as_slice()),
            }
        };
        worst([
            frobenius_error(ours.a.as_slice(), theirs.a.as_slice()),
            leading_error(&ours.d, &theirs.d, nb),
            leading_error(&ours.e, &theirs.e, whole),
            leading_error(&ours.tauq, &theirs.tauq, q_count),
            leading_error(&ours.taup, &theirs.taup, p_count),
            factor(&self.x, &expected.x),
            factor(&self.y, &expected.y),
        ])
    }
}

fn leading_error<T: Sample>(actual: &[T], expected: &[T], len: usize) -> f64 {
    let both = actual.get(..len).zip(expected.get(..len));
    both.map_or(f64::INFINITY, |(actual, expected)| frobenius_error(actual, expected))
}

/// LAPACK's LABRD: the first `nb` steps of the reduction. What LAPACK leaves unset is zero.
///
/// # Errors
///
/// [`Error::InvalidSize`] if `nb` exceeds the number of rows or columns.
pub fn reference_labrd<T: Sample>(a: &HostMatrix<T>, nb: usize) -> Result<Panel> {
    let (m, n) = (a.rows(), a.cols());
    if nb > m.min(n) {
        return Err(Error::InvalidSize(format!("a {m} x {n} matrix has no panel of {nb} steps")));
    }
    Ok(reduce(a, nb))
}

/// LAPACK's GEBRD.
pub fn reference_gebrd<T: Sample>(a: &HostMatrix<T>) -> Reduction {
    let mut whole = reduce(a, a.rows().min(a.cols())).reduction;
    whole.e.pop();
    for (i, &d) in whole.d.iter().enumerate() {
        whole.a[(i, i)] = d.into();
    }
    for (i, &e) in whole.e.iter().enumerate() {
        whole.a[if a.rows() >= a.cols() { (i, i + 1) } else { (i + 1, i) }] = e.into();
    }
    whole
}

fn reduce<T: Sample>(a: &HostMatrix<T>, nb: usize) -> Panel {
    let (m, n, a) = (a.rows(), a.cols(), a.map(T::widen));
    let mut current = a.clone();
    let (d, tau) = (vec![0.0; nb], vec![Wide::ZERO; nb]);
    let mut panel = Panel {
        reduction: Reduction { a, e: d.clone(), d, tauq: tau.clone(), taup: tau },
        x: HostMatrix::constant(m, nb, Wide::ZERO),
        y: HostMatrix::constant(n, nb, Wide::ZERO),
    };
    for i in 0..nb {
        let corner = current[(i, i)];
        panel.reduction.d[i] = match m >= n {
            true => panel.clear_column(&mut current, i, i),
            false => panel.clear_row(&mut current, i, i),
        };
        if i + 1 == m.min(n) {
            // LAPACK's real routines turn the corner into d in place; its complex ones copy it.
            panel.reduction.a[(i, i)] =
                if T::IS_COMPLEX { corner } else { panel.reduction.d[i].into() };
        } else if m >= n {
            panel.reduction.e[i] = panel.clear_row(&mut current, i, i + 1);
        } else {
            panel.reduction.e[i] = panel.clear_column(&mut current, i, i + 1);
        }
    }
    panel
}

impl Panel {
    /// Reflects rows `top..` so that column `i` is zero below `top`, and returns what is left there.
    fn clear_column(&mut self, current: &mut HostMatrix<Wide>, i: usize, top: usize) -> f64 {
        let (h, beta) = Reflector::annihilating(current.column(i)[top..].to_vec());
        for j in i + 1..current.cols() {
            self.y[(j, i)] = h.apply_adjoint(current.column_mut(j)).conj();
        }
        self.reduction.a.column_mut(i)[top..].copy_from_slice(&h.v);
        self.reduction.tauq[i] = h.tau;
        beta
    }

    /// Reflects columns `left..` so that row `i` is zero after `left`, and returns what is left there.
    fn clear_row(&mut self, current: &mut HostMatrix<Wide>, i: usize, left: usize) -> f64 {
        let row = (left..current.cols()).map(|j| current[(i, j)].conj()).collect();
        let (g, beta) = Reflector::annihilating(row);
        let x = &mut self.x.column_mut(i)[i + 1..];
        for (j, u) in (left..).zip(&g.v) {
            let factor = g.tau * u;
            x.iter_mut().zip(&current.column(j)[i + 1..]).for_each(|(x, a)| *x += a * factor);
        }
        for (j, u) in (left..).zip(&g.v) {
            current.column_mut(j)[i + 1..]
                .iter_mut()
                .zip(&*x)
                .for_each(|(a, x)| *a -= x * u.conj());
            self.reduction.a[(i, j)] = u.conj();
        }
        self.reduction.taup[i] = g.tau;
        beta
    }
}

/// Entries from 1 to 10, with 400 added on the bidiagonal and 4 taken off elsewhere. Rounding does
/// not flip a reflector's sign on this matrix, so two reductions of it can be compared directly.
pub fn labrd_matrix<T: Sample>(m: usize, n: usize, seed: u64) -> HostMatrix<T> {
    let noise = HostMatrix::<Wide>::random(m, n, seed);
    HostMatrix::from_fn(m, n, |i, j| {
        let on_bidiagonal = i == j || if m >= n { j == i + 1 } else { i == j + 1 };
        T::narrow(
            noise[(i, j)] * 4.5 + Wide::new(5.5, 5.5) + if on_bidiagonal { 400.0 } else { -4.0 },
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_close;

    fn example() -> HostMatrix<f64> {
        HostMatrix::from_rows(&[[3.0, 1.0], [4.0, 2.0], [0.0, 2.0]])
    }

    #[test]
    fn gebrd_gives_lapacks_values() {
        let Reduction { d, e, tauq, taup, .. } = reference_gebrd(&example());
        assert_close(&[d, e].concat(), &[-5.0, -2.039607805437114, -2.2], 1e-15);
        assert_close(&[tauq, taup].concat(), &[1.6, 1.196116135138184, 0.0, 0.0], 1e-15);
    }

    #[test]
    fn labrd_gives_lapacks_values() -> Result<()> {
        let Panel { reduction, x, y } = reference_labrd(&example(), 1)?;
        assert_close(reduction.a.as_slice(), &[1.0, 0.5, 0.0, 1.0, 2.0, 2.0], 1e-15);
        assert_close(&[x[(1, 0)], x[(2, 0)], y[(1, 0)]], &[0.0, 0.0, 3.2], 1e-15);
        Ok(())
    }

    #[test]
    fn the_residual_sees_one_wrong_entry_anywhere() {
        for (m, n) in [(7, 5), (5, 7), (6, 6)] {
            let a = HostMatrix::<Wide>::random(m, n, 3);
            let right = reference_gebrd(&a);
            assert!(right.residual(&a) < 1e-14);
            let spoilers: [fn(&mut Reduction); 6] = [
                |r| r.a[(4, 1)] += 1e-9,
                |r| r.a[(1, 4)] += 1e-9,
                |r| r.d[4] += 1e-9,
                |r| r.e[3] = f64::NAN,
                |r| r.tauq[3] += 1e-9,
                |r| r.taup[3] += 1e-9,
            ];
            for spoil in spoilers {
                let mut wrong = right.clone();
                spoil(&mut wrong);
                assert!(wrong.residual(&a) > 1e-11);
            }
        }
    }
}
