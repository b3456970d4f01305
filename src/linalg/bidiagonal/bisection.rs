//! Singular values, by bisection on the bidiagonal form.
//!
//! The singular values of B are the positive eigenvalues of its Golub-Kahan form: the tridiagonal
//! matrix with a zero diagonal and `d[0], e[0], d[1], ...` beside it. The signs of the pivots of that
//! matrix less `x` count the values below `x`, and no square is ever formed. Positive floats are
//! ordered as their bits are, so each value is found a few bits at a time, from the top.

use super::outputs::{check_device, check_len};
use super::reflector::Scale;
use super::{Bidiagonal, BidiagonalOptions, gebrd, gebrd_workspace_bytes};
use crate::kernel::*;
use crate::linalg::BlasScalar;
use crate::{
    AsViewMut, Buffer, Device, DeviceKind, Event, Matrix, MatrixMut, Queue, Result, ViewMut,
    collective,
};

const GROUP_SIZE: usize = 128;
/// The most bits of each value that one launch finds.
const MAX_BITS: u32 = 5;

/// Computes the singular values of a matrix, or of each of a batch, in descending order.
///
/// `values` gets `min(m, n)` of them for each member, and `a` is left as [`gebrd`] leaves it. Each
/// is within a few roundings of the largest. If `a` holds a NaN or an infinity, all are NaN.
///
/// ```
/// use compat::linalg::{BidiagonalOptions, singular_values};
/// use compat::{Layout, MatrixMut};
///
/// let queue = compat::get_default_queue()?;
/// let mut data = queue.upload(&[3.0f32, 2.0, 2.0, 2.0, 3.0, -2.0])?;
/// let mut values = queue.zeros::<f32>(2)?;
/// let a = MatrixMut::new(&mut data, 2, 3, Layout::RowMajor)?;
/// singular_values(&queue, a, &mut values, &BidiagonalOptions::default())?;
/// compat::testing::assert_close(&values.to_vec()?, &[5.0, 3.0], 1e-6);
/// # Ok::<(), compat::Error>(())
/// ```
///
/// # Errors
///
/// As for [`gebrd`], and [`Error::InvalidSize`](crate::Error::InvalidSize) if `values` is too short.
pub fn singular_values<T: BlasScalar>(
    queue: &Queue,
    a: MatrixMut<'_, T>,
    values: &mut impl AsViewMut<T::Real>,
    options: &BidiagonalOptions,
) -> Result<Event> {
    let (count, batch, values) = (a.rows().min(a.cols()), a.batch(), values.as_view_mut());
    check_device(queue.device(), values.device(), "the vector of singular values")?;
    check_len("the vector of singular values", values.len(), count, batch)?;
    queue.sequence(|queue| {
        let mut b = Bidiagonal::<T>::batched(queue, a.rows(), a.cols(), batch)?;
        let mut scales = queue.zeros(if a.is_empty() { 0 } else { batch })?;
        gebrd(queue, a, b.as_mut(), options)?;
        match scales.is_empty() {
            true => Ok(()),
            false => bisect(
                queue,
                count,
                [&mut b.d, &mut b.e, &mut scales],
                values.into_range(..count * batch)?,
            ),
        }
    })
}

/// The bytes that [`singular_values`] takes from the device's pool for this matrix.
///
/// # Errors
///
/// Those that [`gebrd`] has for this type and these options.
pub fn singular_values_workspace_bytes<T: BlasScalar>(
    device: &Device,
    a: Matrix<'_, T>,
    options: &BidiagonalOptions,
) -> Result<usize> {
    let entries = a.rows().min(a.cols()).saturating_mul(a.batch());
    let vectors = entries.saturating_mul(2 * size_of::<T>() + 2 * size_of::<T::Real>());
    Ok(gebrd_workspace_bytes(device, a, options)?.saturating_add(vectors))
}

fn bisect<R: Float>(
    queue: &Queue,
    count: usize,
    [d, e, scales]: [&mut Buffer<R>; 3],
    mut values: ViewMut<'_, R>,
) -> Result<()> {
    let (info, batch) = (queue.device().info(), scales.len());
    let group_size = GROUP_SIZE.min(info.max_work_group_size);
    // A GPU has work-items to spare, so it tries several points for each value at once.
    let spare = if info.kind == DeviceKind::Cpu {
        0
    } else {
        512 * info.compute_units.unwrap_or(1) / values.len()
    };
    let bits = (spare.min(group_size) + 1).ilog2().clamp(1, MAX_BITS);

    normalise(queue, NdRange::groups(batch, group_size), count, d, e, scales)?;
    queue.zero(&mut values)?;
    // The values are below 2, so their top two bits are clear.
    let unknown = 8 * size_of::<R>() as u32 - 2;
    for shift in (0..unknown).step_by(bits as usize).rev() {
        let probes = (1 << bits.min(unknown - shift)) - 1;
        let range = NdRange::groups([count.div_ceil(group_size / probes), batch], [group_size, 1]);
        refine(queue, range, count, probes, shift, d, e, scales, &mut values)?;
    }
    Ok(())
}

/// Brings each member's entries below 1, and stores their scale, or NaN if one is not finite.
#[kernel]
fn normalise<R: Float>(
    count: Val<usize>,
    d: &mut Global<R>,
    e: &mut Global<R>,
    scales: &mut Global<R>,
) {
    let member = group_id();
    let (d_start, e_start) = (member * count, member * (count - 1));
    let mut scale = Scale::smallest();
    let mut broken = Val::<R>::zero();
    for i in (local_id()..count).step_by(local_size()) {
        #[unroll]
        for entry in [d[d_start + i], e.load_or_zero(e_start + i, i + 1 < count)] {
            scale = scale.max(Scale::of(entry));
            broken = select(entry.is_finite(), broken, R::lit(1.0));
        }
    }
    let [scale, broken] =
        [scale.value::<R>(), broken].map(|x| collective::reduce(x, |a, b| a.max(b)));
    let scale = Scale::of(scale);
    for i in (local_id()..count).step_by(local_size()) {
        d[d_start + i] = scale.divide(d[d_start + i]) * R::lit(1.0 / HEADROOM);
        if i + 1 < count {
            e[e_start + i] = scale.divide(e[e_start + i]) * R::lit(1.0 / HEADROOM);
        }
    }
    let value = select::<R>(broken == Val::zero(), scale.value::<R>(), R::lit(f64::NAN));
    scales.store_if(member, value, local_id() == 0);
}

/// No finite number is this many times its [`Scale`].
const HEADROOM: f64 = 4.0;

/// Finds the bits of each value from `shift` up that `probes` work-items can tell apart. With a
/// `shift` of 0 the values are complete, and get their scale back.
#[kernel]
fn refine<R: Float>(
    count: Val<usize>,
    probes: Val<usize>,
    shift: Val<u32>,
    d: &Global<R>,
    e: &Global<R>,
    scales: &Global<R>,
    values: &mut Global<R>,
) {
    let (id, [group, member]) = (local_id(), group_ids());
    let per_group = local_size() / probes;
    let (slot, probe) = (id % per_group, id / per_group);
    let index = group * per_group + slot;
    let (place, exists) = (member * count + index, index < count);
    let step = |multiple: Val<usize>| multiple.cast::<R::Bits>() << shift;

    let known = values.load_or_zero(place, exists).to_bits();
    let x = Val::<R>::from_bits(known + step(probe + 1));
    // Keeping pivots away from zero keeps their quotients finite.
    let tiny = R::lit(R::MIN_POSITIVE);
    let mut pivot = -x;
    let mut negative = 1u32;
    for i in 0..count {
        let off_diagonal = e.load_or_zero(member * (count - 1) + i, i + 1 < count);
        #[unroll]
        for entry in [d[member * count + i], off_diagonal] {
            pivot = -entry.mul_add(entry / select::<R>(pivot.abs() < tiny, -tiny, pivot), x);
            negative += (pivot < tiny) as u32;
        }
    }
    // The zero after the last `d` added an eigenvalue of 0. With it, `count + 1` are below any `x`.
    let above = 2 * count + 1 - negative as usize;

    let mut passed = Shared::<u32>::new(local_size());
    passed[id] = (above > index) as u32;
    global_barrier();
    if probe == 0 && exists {
        let mut multiple = 0u32;
        for probe in 0..probes {
            multiple += passed[slot + probe * per_group];
        }
        let value = Val::<R>::from_bits(known + step(multiple as usize));
        let resolved = select::<R>(value < R::lit(16.0 * R::MIN_POSITIVE), Val::zero(), value);
        values[place] = select(shift == 0, resolved * R::lit(HEADROOM) * scales[member], value);
    }
}
