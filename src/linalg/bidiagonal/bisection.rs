//! Singular values, by bisection on the bidiagonal form.
//!
//! Positive floats are ordered as their bits are, so each value is found a few bits at a time, from
//! the top.

use super::panels::reduce;
use super::plan::{Goal, Plan};
use super::restore::restore;
use super::sturm::Entries;
use super::{BidiagonalMut, BidiagonalOptions};
use crate::kernel::*;
use crate::linalg::BlasScalar;
use crate::linalg::checks::{check_device, check_len};
use crate::linalg::groups::minor_group_size;
use crate::linalg::scaling::{Scale, Scaling, factor};
use crate::{
    AsView, AsViewMut, Device, DeviceKind, Event, Matrix, MatrixMut, Queue, Requirement, Result,
    View, ViewMut, collective,
};

/// The most bits of each value that one launch finds.
const MAX_BITS: u32 = 5;

/// Computes the singular values of a matrix, or of each of a batch, in descending order.
///
/// `values` gets `min(m, n)` of them for each member, and `a` is left as [`gebrd`](super::gebrd) leaves it. Each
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
/// As for [`gebrd`](super::gebrd), and [`Error::InvalidSize`](crate::Error::InvalidSize) if `values` is too short.
pub fn singular_values<T: BlasScalar>(
    queue: &Queue,
    mut a: MatrixMut<'_, T>,
    values: &mut impl AsViewMut<T::Real>,
    options: &BidiagonalOptions,
) -> Result<Event> {
    let (count, batch, values) = (a.rows().min(a.cols()), a.batch(), values.as_view_mut());
    check_device(queue.device(), values.device(), "the vector of singular values")?;
    check_len("the vector of singular values", values.len(), count, batch)?;
    let (device, info) = (queue.device(), queue.device().info());
    check_device(device, a.as_matrix().storage().device(), "A")?;
    let Some(plan) = Plan::new(device, a.as_matrix(), Goal::Whole, options)? else {
        return queue.sequence(|_| Ok(()));
    };
    let (len, size) = (count * batch, [a.rows(), a.cols(), batch]);
    let (mut values, needs) =
        (values.into_range(..len)?, requirement(device, &plan, a.as_matrix()));
    queue.rehearsed_routine((a.as_matrix().outline(), options), &needs, |queue, mut workspace| {
        let scaling = Scaling::apply(queue, &mut a, false, &mut workspace)?;
        // SAFETY: the reduction writes the four vectors, and `measure` the units, before any is read.
        let (reals, taus, mut units) =
            unsafe { (workspace.take(2 * len), workspace.take(2 * len), workspace.take(batch)) };
        let ((d, e), (tauq, taup)) = (reals.into_split_at(len)?, taus.into_split_at(len)?);
        let mut out = BidiagonalMut::new(d, e, tauq, taup).checked(device, size, count)?;
        reduce(queue, &plan, a.reborrow(), &mut out, None, workspace)?;
        let range = NdRange::groups(batch, minor_group_size(info));
        measure(queue, range, &scaling, &a.as_matrix(), &out.d, &out.e, &mut units)?;
        bisect(queue, [out.d.as_view(), out.e.as_view()], units.as_view(), &mut values)?;
        restore(queue, &scaling, &mut a, &mut out, None)
    })
}

fn requirement<T: BlasScalar>(device: &Device, plan: &Plan, a: Matrix<'_, T>) -> Requirement {
    let two_vectors = (2 * a.rows().min(a.cols())).saturating_mul(a.batch());
    Scaling::<T::Real>::requirement(device.info(), a)
        .and(Requirement::of::<T::Real>(two_vectors))
        .and(Requirement::of::<T>(two_vectors))
        .and(Requirement::of::<Units<T::Real>>(a.batch()))
        .and(plan.requirement::<T>(device.info()))
}

/// The workspace of [`singular_values`] for this matrix.
///
/// # Errors
///
/// Those that [`gebrd`](super::gebrd) has for this type and these options.
pub fn singular_values_workspace_bytes<T: BlasScalar>(
    device: &Device,
    a: Matrix<'_, T>,
    options: &BidiagonalOptions,
) -> Result<usize> {
    let plan = Plan::new(device, a, Goal::Whole, options)?;
    Ok(plan.map_or(0, |plan| requirement(device, &plan, a).bytes()))
}

/// For one member: what brings the entries of B below 1; and what undoes the scaling of the matrix,
/// or NaN if an entry is not finite.
type Units<R> = [R; 2];

fn bisect<R: Float>(
    queue: &Queue,
    [d, e]: [View<'_, R>; 2],
    units: View<'_, Units<R>>,
    values: &mut ViewMut<'_, R>,
) -> Result<()> {
    let (info, batch, count) = (queue.device().info(), units.len(), values.len() / units.len());
    let group_size = minor_group_size(info);
    // A GPU has work-items to spare, so it tries several points for each value at once.
    let spare = if info.kind == DeviceKind::Cpu {
        0
    } else {
        512 * info.compute_units.unwrap_or(1) / values.len()
    };
    let bits = (spare.min(group_size) + 1).ilog2().clamp(1, MAX_BITS);

    queue.zero(values)?;
    let unknown = 8 * size_of::<R>() as u32 - 1;
    for shift in (0..unknown).step_by(bits as usize).rev() {
        let probes = (1 << bits.min(unknown - shift)) - 1;
        let range = NdRange::groups([count.div_ceil(group_size / probes), batch], [group_size, 1]);
        refine(queue, range, count, probes, shift, &d, &e, &units, values)?;
    }
    Ok(())
}

#[kernel]
fn measure<T: Field>(
    scaling: &Traced<Scaling<'_, T::Real>>,
    a: &GlobalMatrix<T>,
    d: &Global<T::Real>,
    e: &Global<T::Real>,
    units: &mut Global<Units<T::Real>>,
) {
    let entries = Entries { d, e, count: a.rows().min(a.cols()), member: group_id() };
    let mut largest = Scale::smallest();
    let mut broken = 0u32;
    for i in (local_id()..entries.count).step_by(local_size()) {
        #[unroll]
        for entry in entries.pair(i) {
            largest = largest.max(Scale::of(entry));
            broken |= !entry.is_finite() as u32;
        }
    }
    let unit = largest.across_group().recip::<T::Real>() * T::Real::lit(0.5);
    let back = factor(scaling, a, group_id()).recip::<T::Real>();
    if local_size() > 1 {
        broken = collective::reduce(broken, |a, b| a | b);
    }
    let back = select::<T::Real>(broken == 0, back, T::Real::lit(f64::NAN));
    units.store_if(group_id(), [unit, back], local_id() == 0);
}

/// Finds the bits of each value from `shift` up that `probes` work-items can tell apart. With a
/// `shift` of 0 the values are complete, and get their scale back.
#[kernel]
fn refine<R: Float>(
    count: Val<usize>,
    probes: Val<usize>,
    shift: Val<u32>,
    d: &Global<R>,
    e: &Global<R>,
    units: &Global<Units<R>>,
    values: &mut Global<R>,
) {
    let (id, [group, member]) = (local_id(), group_ids());
    let per_group = local_size() / probes;
    let (slot, probe) = (id % per_group, id / per_group);
    let index = group * per_group + slot;
    let (place, exists) = (member * count + index, index < count);
    let step = |multiple: Val<usize>| multiple.cast::<R::Bits>() << shift;

    let known = values.load_or_zero(place, exists).to_bits();
    let [unit, back] = *units[member];
    let [least, most] = [R::MIN_POSITIVE, R::MAX].map(|end| R::lit(end).to_bits());
    let x = Val::<R>::from_bits((known + step(probe + 1)).max(least).min(most));
    let above = Entries { d, e, count, member }.values_from(x, unit);

    let mut passed = Shared::<u32>::new(local_size());
    passed[id] = (above > index) as u32;
    if local_size() > 1 {
        global_barrier();
    }
    if probe == 0 && exists {
        let mut multiple = 0u32;
        for probe in 0..probes {
            multiple += passed[slot + probe * per_group];
        }
        let value = Val::<R>::from_bits(known + step(multiple as usize));
        values[place] = select(shift == 0, value * back, value);
    }
}
