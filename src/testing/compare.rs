//! Comparisons that a NaN cannot slip through, in double precision over its whole range.

use super::{Sample, Wide};

/// The largest of some errors, where a NaN counts as infinite. (`f64::max` would drop it.)
pub(super) fn worst(errors: impl IntoIterator<Item = f64>) -> f64 {
    errors
        .into_iter()
        .map(|error| if error.is_nan() { f64::INFINITY } else { error })
        .fold(0.0, f64::max)
}

fn norm(values: impl Iterator<Item = Wide> + Clone) -> f64 {
    let largest = worst(values.clone().flat_map(|x| [x.re.abs(), x.im.abs()]));
    if largest == 0.0 || largest.is_infinite() {
        return largest;
    }
    largest * compensated_sum(values.map(|x| x.unscale(largest).norm_sqr())).sqrt()
}

/// Kahan's sum. A plain one of millions of terms is off by more than the errors being measured.
fn compensated_sum(terms: impl Iterator<Item = f64>) -> f64 {
    let (mut sum, mut excess) = (0.0, 0.0);
    for term in terms {
        let corrected = term - excess;
        let next = sum + corrected;
        (sum, excess) = (next, (next - sum) - corrected);
    }
    sum
}

/// The square root of the sum of squares, safe from overflow and underflow; infinite for a NaN.
pub fn frobenius_norm<T: Sample>(values: &[T]) -> f64 {
    norm(values.iter().map(|x| x.widen()))
}

/// `|actual - expected| / |expected|` in the Frobenius norm, or `|actual|` if zeros are expected.
///
/// It is infinite if the lengths differ or any value is not finite.
pub fn frobenius_error<A: Sample, E: Sample>(actual: &[A], expected: &[E]) -> f64 {
    if actual.len() != expected.len() {
        return f64::INFINITY;
    }
    let difference = norm(actual.iter().zip(expected).map(|(a, e)| a.widen() - e.widen()));
    match frobenius_norm(expected) {
        0.0 => difference,
        size => worst([difference / size]),
    }
}

fn element_error(actual: Wide, expected: Wide) -> f64 {
    match actual == expected {
        true => 0.0,
        false => worst([(actual - expected).norm() / expected.norm().max(1.0)]),
    }
}

/// The largest `|actual - expected| / max(|expected|, 1)` of any element.
///
/// It is infinite if the lengths differ or any value is NaN. Equal infinities agree.
pub fn max_error<A: Sample, E: Sample>(actual: &[A], expected: &[E]) -> f64 {
    if actual.len() != expected.len() {
        return f64::INFINITY;
    }
    worst(actual.iter().zip(expected).map(|(a, e)| element_error(a.widen(), e.widen())))
}

/// Asserts that the [`max_error`] is at most `tolerance`.
///
/// # Panics
///
/// If it is not, with the first element at fault and the number of them.
#[track_caller]
pub fn assert_close<A: Sample, E: Sample>(actual: &[A], expected: &[E], tolerance: f64) {
    assert_eq!(actual.len(), expected.len(), "the lengths differ");
    let close = |&i: &usize| element_error(actual[i].widen(), expected[i].widen()) <= tolerance;
    let mut wrong = (0..actual.len()).filter(|i| !close(i));
    if let Some(i) = wrong.next() {
        panic!(
            "element {i} is {:?}, not {:?}; {} of {} are off by more than {tolerance:e}",
            actual[i],
            expected[i],
            wrong.count() + 1,
            actual.len()
        );
    }
}

/// Asserts that the [`frobenius_error`] is at most `tolerance`.
///
/// # Panics
///
/// If it is not.
#[track_caller]
pub fn assert_frobenius<A: Sample, E: Sample>(actual: &[A], expected: &[E], tolerance: f64) {
    assert_eq!(actual.len(), expected.len(), "the lengths differ");
    let error = frobenius_error(actual, expected);
    assert!(error <= tolerance, "the relative error is {error:e}, above {tolerance:e}");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nan_or_a_missing_element_is_an_infinite_error() {
        for compare in [max_error::<f64, f64>, frobenius_error] {
            assert_eq!(compare(&[f64::NAN, 1.0], &[0.0, 1.0]), f64::INFINITY);
            assert_eq!(compare(&[1.0], &[f64::NAN]), f64::INFINITY);
            assert_eq!(compare(&[f64::NAN], &[0.0]), f64::INFINITY);
            assert_eq!(compare(&[1.0], &[1.0, 1.0]), f64::INFINITY);
        }
    }

    #[test]
    fn doubles_are_not_narrowed() {
        assert_eq!(max_error(&[1.0f32], &[1.0 - f64::EPSILON]), f64::EPSILON);
    }

    #[test]
    fn a_long_norm_keeps_its_small_terms() {
        let mut values = vec![2f64.powi(-28); 1 << 16];
        values[0] = 1.0;
        assert_eq!(frobenius_norm(&values), 1.0 + 2f64.powi(-41));
    }

    #[test]
    fn norms_span_the_exponent_range() {
        for scale in [2f64.powi(-1000), 2f64.powi(1000)] {
            assert_eq!(frobenius_norm(&[3.0 * scale, 4.0 * scale]), 5.0 * scale);
            assert_eq!(frobenius_error(&[3.0 * scale], &[2.0 * scale]), 0.5);
        }
    }

    #[test]
    #[should_panic(expected = "element 1 is NaN")]
    fn the_assertion_names_the_element() {
        assert_close(&[1.0, f32::NAN], &[1.0, 2.0], 1e9);
    }
}
