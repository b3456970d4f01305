//! Seeded test data. A seed gives the same values on every machine.

use super::{HostMatrix, Sample, Wide};

/// Floats from -1 to 1 that use the whole mantissa, or integers from the type's whole range.
pub fn random<T: Sample>(len: usize, seed: u64) -> Vec<T> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| T::draw(&mut rng)).collect()
}

/// Integers from -3 to 3 (from 0 if unsigned), whose sums and products are exact in any order.
pub fn small_integers<T: Sample>(len: usize, seed: u64) -> Vec<T> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let lowest = T::from_f64(-3.0).widen().re as i8;
    let mut draw = || f64::from(rng.i8(lowest..=3));
    (0..len).map(|_| T::narrow(Wide::new(draw(), draw()))).collect()
}

impl<T: Sample> HostMatrix<T> {
    /// A matrix with one value everywhere.
    pub fn constant(rows: usize, cols: usize, value: T) -> Self {
        Self::from_fn(rows, cols, |_, _| value)
    }

    /// Ones on the diagonal and zeros elsewhere.
    pub fn identity(rows: usize, cols: usize) -> Self {
        Self::from_fn(rows, cols, |i, j| T::from_f64(f64::from(i == j)))
    }

    /// A matrix of [`random`] values.
    pub fn random(rows: usize, cols: usize, seed: u64) -> Self {
        Self::from_columns(rows, cols, random(rows * cols, seed))
    }

    /// `count` different matrices of [`random`] values.
    pub fn random_batch(rows: usize, cols: usize, count: usize, seed: u64) -> Vec<Self> {
        random(count, seed).into_iter().map(|seed| Self::random(rows, cols, seed)).collect()
    }

    /// A matrix of [`small_integers`].
    pub fn small_integers(rows: usize, cols: usize, seed: u64) -> Self {
        Self::from_columns(rows, cols, small_integers(rows * cols, seed))
    }

    /// A matrix whose elements spell their row and then their column in decimal, so that a
    /// misplaced one shows where it came from. With 11 to 100 columns, row 3, column 7 holds 307.
    pub fn positions(rows: usize, cols: usize) -> Self {
        let digits = cols.saturating_sub(1).checked_ilog10().unwrap_or(0) + 1;
        let shift = 10f64.powi(digits as i32);
        Self::from_fn(rows, cols, |i, j| T::from_f64(i as f64 * shift + j as f64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seeds_repeat_and_differ() {
        assert_eq!(random::<f32>(9, 1), random::<f32>(9, 1));
        let batch = HostMatrix::<f32>::random_batch(3, 3, 2, 1);
        assert_ne!(batch[0], batch[1]);
    }

    #[test]
    fn floats_use_their_last_bit_and_both_signs() {
        let values = random::<f64>(100, 2);
        assert!(values.iter().any(|x| x.to_bits() & 1 == 1 && x.abs() < 0.25));
        assert!(values.iter().any(|&x| x < -0.5) && values.iter().all(|x| x.abs() <= 1.0));
    }

    #[test]
    fn positions_spell_row_and_column() {
        assert_eq!(HostMatrix::<i32>::positions(4, 100)[(3, 7)], 307);
        assert_eq!(HostMatrix::<i32>::positions(4, 10)[(3, 7)], 37);
    }
}
