//! Moves a finished panel from the workspace into LAPACK's storage.

use super::outputs::{Outputs, record};
use super::workspace::{Map, Places};
use crate::kernel::*;
use crate::linalg::BlasScalar;

/// Fills the part of `to` below its diagonal from every other column of `from`.
#[kernel]
pub(super) fn export_vectors<T: Field>(from: &GlobalMatrix<T>, to: &mut GlobalMatrix<T>) {
    let [row, col, member] = global_ids();
    let mut to = to.member(member);
    if col < row && row < to.rows() && col < to.cols() {
        to[(row, col)] = from.member(member)[(row, 2 * col)];
    }
}

/// Which half-steps a panel has, and how their results are stored.
#[derive(Clone, Copy, Debug, Argument)]
pub(super) struct Pivots {
    /// The half-step of term 0, counting the blank one.
    pub start: usize,
    pub terms: usize,
    /// 1 if there is a blank half-step.
    pub shift: usize,
    /// Whether `a` is the transpose of the caller's matrix.
    pub transposed: bool,
    /// Whether the bidiagonal gets LABRD's ones, rather than B.
    pub ones: bool,
}

/// Stores `d`, `e`, the taus and the bidiagonal of `a`. Runs as `[terms, batch]` work-items.
#[kernel]
pub(super) fn export_scalars<T: BlasScalar>(
    work: &Global<T>,
    map: &Traced<Map>,
    pivots: &Traced<Pivots>,
    a: &mut GlobalMatrix<T>,
    out: &mut Traced<Outputs<'_, T>>,
) {
    let [term, member] = global_ids();
    let half = pivots.start + term;
    if term < pivots.terms && half >= pivots.shift && member < a.batch() {
        let [alpha, beta, tau] = Places::new(map, member).reflector(term).map(|place| work[place]);
        let tau = select::<T>(pivots.transposed, tau.conj(), tau);
        let is_last = record(out, member, half - pivots.shift, beta.real(), tau);

        // LABRD writes no 1 for the last reflector: its real routines leave beta there, and its
        // complex ones the entry that the reflector was made from.
        let last =
            if T::IS_COMPLEX { select::<T>(half % 2 == 1, alpha.conj(), alpha) } else { beta };
        let one = select::<T>(is_last, last, T::lit(1.0));
        let mut a = a.member(member);
        a[(half / 2, (half + 1) / 2 - pivots.shift)] = select(pivots.ones, one, beta);
    }
}
