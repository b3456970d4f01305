//! Where a vector's least or largest element is.

use super::key::{Bits, Key, Kind, bits_of};
use super::reduce;
use crate::linalg::Steps;
use crate::prelude::*;
use crate::{Error, Event, Result};

/// Sets `index[0]` to the place of the largest element: the first of equal ones, or else of the first NaN.
///
/// An empty vector is an error.
///
/// ```
/// let queue = compat::get_default_queue()?;
/// let (x, mut index) = (queue.upload(&[3.0f32, 9.0, -7.0, 9.0])?, queue.zeros(1)?);
/// compat::algorithms::arg_max(&queue, &x, &mut index)?;
/// assert_eq!(index.get(0)?, 1);
/// # Ok::<(), compat::Error>(())
/// ```
pub fn arg_max<K: Key>(
    queue: &Queue,
    x: &impl AsView<K>,
    index: &mut impl AsViewMut<usize>,
) -> Result<Event> {
    search(queue, bits_of(x.as_view()), K::KIND, 0, index.as_view_mut())
}

/// As [`arg_max`], for the least element. A NaN is found first here too.
pub fn arg_min<K: Key>(
    queue: &Queue,
    x: &impl AsView<K>,
    index: &mut impl AsViewMut<usize>,
) -> Result<Event> {
    search(queue, bits_of(x.as_view()), K::KIND, u32::MAX, index.as_view_mut())
}

#[derive(Clone, Copy, Element)]
#[repr(C)]
pub(super) struct Candidate {
    /// The high and the low word of a number. The highest wins.
    merit: [u32; 2],
    index: usize,
}

/// `flip` is all ones to reverse the order.
fn search<B: Bits>(
    queue: &Queue,
    x: View<'_, B>,
    kind: Kind,
    flip: u32,
    index: ViewMut<'_, usize>,
) -> Result<Event> {
    if x.is_empty() {
        return Err(Error::InvalidSize("an empty vector has no least or largest element".into()));
    }
    let nobody = Candidate { merit: [0; 2], index: x.len() };
    let steps = Steps {
        map: candidate::<B>,
        combine: better,
        finish: |winner: Val<Candidate>| winner.index,
    };
    reduce::run(queue, 0..x.len(), (x, Const(kind), flip), nobody, steps, index)
}

#[device]
fn candidate<B: Bits>(
    index: Val<usize>,
    (x, kind, flip): &mut (Global<B>, Const<Kind>, Val<u32>),
) -> Val<Candidate> {
    let key = x[index];
    let merit = kind.rank(key).map(|word| select::<u32>(kind.is_nan(key), word, word ^ *flip));
    Candidate { merit, index }
}

#[device]
fn better(a: Val<Candidate>, b: Val<Candidate>) -> Val<Candidate> {
    let ([a_high, a_low], [b_high, b_low]) = (*a.merit, *b.merit);
    let wins_below = (a_low > b_low) | ((a_low == b_low) & (a.index < b.index));
    select((a_high > b_high) | ((a_high == b_high) & wins_below), a, b)
}
