//! Householder reflectors on the host, with LAPACK's conventions.

use super::{Wide, frobenius_norm};

/// `H = I - tau v v^H`, acting on the trailing `v.len()` elements of a vector.
pub(super) struct Reflector {
    pub tau: Wide,
    /// It starts with 1.
    pub v: Vec<Wide>,
}

impl Reflector {
    /// The reflector with `H^H x = (beta, 0, ...)`, and the real `beta`, as from LAPACK's LARFG.
    pub fn annihilating(mut x: Vec<Wide>) -> (Self, f64) {
        let (alpha, norm) = (x[0], frobenius_norm(&x));
        x[0] = Wide::ONE;
        if alpha.im == 0.0 && x[1..].iter().all(|&tail| tail == Wide::ZERO) {
            return (Self { tau: Wide::ZERO, v: x }, alpha.re);
        }
        let beta = -norm.copysign(alpha.re);
        let tau = 1.0 - alpha.unscale(beta);
        x[1..].iter_mut().for_each(|tail| *tail = -tail.unscale(beta) / tau);
        (Self { tau, v: x }, beta)
    }

    /// Replaces `x` by `H x`.
    pub fn apply(&self, x: &mut [Wide]) {
        self.subtract(self.tau, x);
    }

    /// Replaces `x` by `H^H x`, and returns the multiple of `v` that it took off.
    pub fn apply_adjoint(&self, x: &mut [Wide]) -> Wide {
        self.subtract(self.tau.conj(), x)
    }

    fn subtract(&self, tau: Wide, x: &mut [Wide]) -> Wide {
        let start = x.len() - self.v.len();
        let weight = tau * dot(&self.v, &x[start..]);
        x[start..].iter_mut().zip(&self.v).for_each(|(x, v)| *x -= weight * v);
        weight
    }
}

/// `a^H b`.
pub(super) fn dot(a: &[Wide], b: &[Wide]) -> Wide {
    a.iter().zip(b).map(|(a, b)| a.conj() * b).sum()
}
