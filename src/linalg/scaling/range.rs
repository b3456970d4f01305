//! Multiplies a matrix at either end of the exponent range by a power of two, before a routine works on it.
//! For any other matrix that launch ends at once.

use super::Scale;
use crate::kernel::*;
use crate::linalg::BlasScalar;
use crate::linalg::groups::minor_group_size;
use crate::{DeviceInfo, Matrix, MatrixMut, Queue, Requirement, Result, View, Workspace};

const GROUPS_PER_UNIT: usize = 8;
/// The fewest elements that make a work-item worth having.
const MIN_TURNS: usize = 16;

/// What each member of a batch has been multiplied by.
#[derive(Argument)]
pub(in crate::linalg) struct Scaling<'a, R: Float> {
    /// The scale of the largest entry that each work-group has met.
    largest: View<'a, R>,
    groups: usize,
}

fn groups_for<T: Value>(info: &DeviceInfo, a: Matrix<'_, T>) -> usize {
    let turns = (a.rows() * a.cols()).div_ceil(minor_group_size(info));
    let filling = GROUPS_PER_UNIT * info.compute_units.unwrap_or(1) / a.batch();
    let fewest = info.max_loop_iterations.map_or(1, |limit| turns.div_ceil(limit.div_ceil(8)));
    filling.min(turns / MIN_TURNS).max(fewest)
}

impl<'a, R: Float> Scaling<'a, R> {
    /// For a matrix that is not empty.
    pub fn requirement<T: Value>(info: &DeviceInfo, a: Matrix<'_, T>) -> Requirement {
        Requirement::of::<R>(groups_for(info, a).saturating_mul(a.batch()))
    }

    /// With `trusts_corner`, a first element that needs no scaling stands for them all.
    pub fn apply<T: BlasScalar<Real = R>>(
        queue: &Queue,
        a: &mut MatrixMut<'_, T>,
        trusts_corner: bool,
        workspace: &mut Workspace<'a>,
    ) -> Result<Self> {
        let info = queue.device().info();
        let groups = groups_for(info, a.as_matrix());
        let range = Self::range_for(info, a.as_matrix());
        // SAFETY: the first launch writes every element.
        let mut largest = unsafe { workspace.take(groups * a.batch()) };
        find_largest(queue, range, &a.as_matrix(), trusts_corner, &mut largest)?;
        let scaling = Self { largest: largest.into_view(), groups };
        scale_matrix(queue, range, &scaling, a)?;
        Ok(scaling)
    }

    /// The range of a kernel that calls [`multiply`] for each member of `a`, which is not empty.
    pub fn range_for<T: Value>(info: &DeviceInfo, a: Matrix<'_, T>) -> NdRange {
        NdRange::groups([groups_for(info, a), a.batch()], [minor_group_size(info), 1])
    }
}

/// What one member, `a`, has been multiplied by. It is a barrier.
#[device]
pub(in crate::linalg) fn factor<T: Field>(
    scaling: &Traced<Scaling<'_, T::Real>>,
    a: &GlobalMatrix<T>,
    member: Val<usize>,
) -> Scale {
    let mut largest = Scale::smallest();
    for group in (local_id()..scaling.groups).step_by(local_size()) {
        largest = largest.max(Scale::of(scaling.largest[member * scaling.groups + group]));
    }
    largest.across_group().remedy(a)
}

/// The row and the column of an element, counted in the order of memory.
#[device]
pub(in crate::linalg) fn element<T: Value>(
    index: Val<usize>,
    a: &GlobalMatrix<T>,
) -> (Val<usize>, Val<usize>) {
    let by_columns = a.strides()[0] == 1;
    let len = select::<usize>(by_columns, a.rows(), a.cols());
    let (line, within) = (index / len, index % len);
    (select(by_columns, within, line), select(by_columns, line, within))
}

#[kernel]
fn find_largest<T: Field>(
    a: &GlobalMatrix<T>,
    trusts_corner: Val<bool>,
    largest: &mut Global<T::Real>,
) {
    let [group, member] = group_ids();
    let a = a.member(member);
    let mut scale = Scale::of(a[(0usize, 0usize)]);
    if !(trusts_corner & scale.remedy(&a).is_one::<T::Real>()) {
        for index in (global_id()..(a.rows() * a.cols()).small()).step_by(global_size()) {
            scale = scale.max(Scale::of(a[element(index, &a)]));
        }
    }
    let scale = scale.across_group().value::<T::Real>();
    largest.store_if(member * group_count() + group, scale, local_id() == 0);
}

/// Has a launch multiply the elements that are `chosen`.
#[device]
pub(in crate::linalg) fn multiply<T: Field>(
    a: &mut GlobalMatrix<T>,
    by: Val<T::Real>,
    chosen: impl Fn(Val<usize>, Val<usize>) -> Val<bool>,
) {
    for index in (global_id()..(a.rows() * a.cols()).small()).step_by(global_size()) {
        let (row, col) = element(index, a);
        if chosen(row, col) {
            let scaled = a[(row, col)].scale(by);
            a[(row, col)] = scaled;
        }
    }
}

#[kernel]
fn scale_matrix<T: Field>(scaling: &Traced<Scaling<'_, T::Real>>, a: &mut GlobalMatrix<T>) {
    let [_, member] = group_ids();
    let mut a = a.member(member);
    let factor = factor(scaling, &a, member);
    if !factor.is_one::<T::Real>() {
        multiply(&mut a, factor.value::<T::Real>(), |_, _| true.into());
    }
}
