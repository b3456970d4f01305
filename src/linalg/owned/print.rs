//! Prints a matrix as NumPy does: aligned, and only its corners if it is large.

use std::fmt::{self, Display, Formatter};

use super::{HostArray, MatrixBuf};
use crate::matrix::Shape;
use crate::testing::Sample;
use crate::{Complex, Matrix, Result};

/// A matrix with more entries shows only so many lines at each edge.
const MAX_ENTRIES: usize = 1000;
const EDGE: usize = 3;
const USUAL_DIGITS: usize = 4;

/// The indices that are shown of `len`, with `None` for a gap.
fn shown(len: usize, is_large: bool) -> Vec<Option<usize>> {
    match is_large && len > 2 * EDGE {
        true => (0..EDGE).map(Some).chain([None]).chain((len - EDGE..len).map(Some)).collect(),
        false => (0..len).map(Some).collect(),
    }
}

/// One way to write all of `entries`, with `digits` after the point if that is given.
fn notation<T: Sample>(entries: &[T], digits: Option<usize>) -> impl Fn(T) -> String + use<T> {
    let parts = entries.iter().flat_map(|entry| [entry.widen().re, entry.widen().im]);
    let sizes: Vec<_> =
        parts.map(f64::abs).filter(|size| size.is_finite() && *size > 0.0).collect();
    let is_scientific = sizes.iter().any(|size| !(1e-4..1e8).contains(size));
    let is_whole = !is_scientific && sizes.iter().all(|size| size.fract() == 0.0);
    let digits = digits.unwrap_or(if is_whole { 0 } else { USUAL_DIGITS });
    move |entry| match (entry.widen(), T::IS_COMPLEX, is_scientific) {
        _ if T::EPSILON == 0.0 => entry.to_string(),
        (Complex { re, im }, true, true) => format!("{re:.digits$e}{im:+.digits$e}i"),
        (Complex { re, im }, true, false) => format!("{re:.digits$}{im:+.digits$}i"),
        (Complex { re, .. }, false, true) => format!("{re:.digits$e}"),
        (Complex { re, .. }, false, false) => format!("{re:.digits$}"),
    }
}

/// `{:#}` prints all, however large. An entry that cannot be read ends it with the error's text.
fn print<T: Sample>(
    f: &mut Formatter<'_>,
    shape: Shape,
    entry: impl Fn(usize) -> Result<T>,
) -> fmt::Result {
    let Shape { batch, rows, cols, .. } = shape;
    if shape.is_empty() {
        return f.write_str("[]");
    }
    let is_large = batch.saturating_mul(rows * cols) > MAX_ENTRIES && !f.alternate();
    let [members, rows, cols] = [batch, rows, cols].map(|len| shown(len, is_large));
    let mut entries = Vec::new();
    for (&member, &row) in
        members.iter().flatten().flat_map(|it| rows.iter().flatten().map(move |row| (it, row)))
    {
        for &col in cols.iter().flatten() {
            match entry(shape.position([member, row, col])) {
                Ok(entry) => entries.push(entry),
                Err(error) => return write!(f, "[{error}]"),
            }
        }
    }
    let texts: Vec<_> = entries.iter().copied().map(notation(&entries, f.precision())).collect();
    let width = texts.iter().map(String::len).chain(f.width()).max().unwrap_or(0);
    let mut texts = texts.into_iter().map(|text| format!("{text:>width$}"));

    let between_rows = if batch > 1 { "\n  " } else { "\n " };
    let mut row = || list(&cols, " ", || texts.next().unwrap_or_default());
    let mut member = || list(&rows, between_rows, &mut row);
    f.write_str(&if batch > 1 { list(&members, "\n\n ", member) } else { member() })
}

fn list(indices: &[Option<usize>], between: &str, mut item: impl FnMut() -> String) -> String {
    let items: Vec<_> =
        indices.iter().map(|index| index.map_or("...".into(), |_| item())).collect();
    format!("[{}]", items.join(between))
}

impl<T: Sample> Display for HostArray<T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        print(f, self.shape, |at| Ok(self.as_slice()[at]))
    }
}

/// It waits for the matrix, and reads only what it shows.
impl<T: Sample> Display for Matrix<'_, T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let conjugated = |entry: T| {
            if T::IS_COMPLEX && self.is_conjugated() {
                T::narrow(entry.widen().conj())
            } else {
                entry
            }
        };
        print(f, self.shape(), |at| self.storage().get(at).map(conjugated))
    }
}

impl<T: Sample> Display for MatrixBuf<T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.as_matrix().fmt(f)
    }
}
