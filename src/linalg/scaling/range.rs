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
    /// Whether it is what brings the largest entry near 1, whatever that is.
    normalises: bool,
}

/// The entries that stand for a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Sample {
    All,
    /// The first, if that needs no scaling.
    Corner,
    /// Those of the Hermitian matrix that its lower triangle gives.
    Hermitian,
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
        let sample = if trusts_corner { Sample::Corner } else { Sample::All };
        let scaling = Self::measure(queue, a.as_matrix(), sample, workspace)?;
        scale_matrix(queue, Self::range_for(queue.device().info(), a.as_matrix()), &scaling, a)?;
        Ok(scaling)
    }

    /// What would bring the largest entry of a Hermitian matrix near 1. The caller multiplies by it.
    pub fn of_lower_triangle<T: BlasScalar<Real = R>>(
        queue: &Queue,
        a: Matrix<'_, T>,
        workspace: &mut Workspace<'a>,
    ) -> Result<Self> {
        Ok(Self { normalises: true, ..Self::measure(queue, a, Sample::Hermitian, workspace)? })
    }

    fn measure<T: BlasScalar<Real = R>>(
        queue: &Queue,
        a: Matrix<'_, T>,
        sample: Sample,
        workspace: &mut Workspace<'a>,
    ) -> Result<Self> {
        let info = queue.device().info();
        let groups = groups_for(info, a);
        // SAFETY: the launch writes every element.
        let mut largest = unsafe { workspace.take(groups * a.batch()) };
        let [trusts_corner, is_hermitian] =
            [Sample::Corner, Sample::Hermitian].map(|it| it == sample);
        find_largest(
            queue,
            Self::range_for(info, a),
            &a,
            trusts_corner,
            is_hermitian,
            &mut largest,
        )?;
        Ok(Self { largest: largest.into_view(), groups, normalises: false })
    }

    /// Divides a column of `values` for each member of `a` by what that member was multiplied by.
    pub fn undo<T: BlasScalar<Real = R>>(
        &self,
        queue: &Queue,
        a: Matrix<'_, T>,
        mut values: MatrixMut<'_, R>,
    ) -> Result<()> {
        let range = NdRange::groups(a.batch(), minor_group_size(queue.device().info()));
        divide_values(queue, range, self, &a, &mut values).map(drop)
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
    let largest = largest.across_group();
    let inverse = Scale::of(largest.recip::<T::Real>());
    Scale { exponent: select(scaling.normalises, inverse.exponent, largest.remedy(a).exponent) }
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
    is_hermitian: Val<bool>,
    largest: &mut Global<T::Real>,
) {
    let [group, member] = group_ids();
    let a = a.member(member);
    let scale_at = |(row, col): (Val<usize>, Val<usize>)| {
        let entry = a.load_or_zero(row, col, !is_hermitian | (row >= col));
        Scale::of(select::<T>(
            is_hermitian & (row == col),
            Val::from_parts(entry.real(), Val::zero()),
            entry,
        ))
    };
    let mut scale = scale_at((Val::zero(), Val::zero()));
    if !(trusts_corner & scale.remedy(&a).is_one::<T::Real>()) {
        for index in (global_id()..(a.rows() * a.cols()).small()).step_by(global_size()) {
            scale = scale.max(scale_at(element(index, &a)));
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

#[kernel]
fn divide_values<T: Field>(
    scaling: &Traced<Scaling<'_, T::Real>>,
    a: &GlobalMatrix<T>,
    values: &mut GlobalMatrix<T::Real>,
) {
    let back = factor(scaling, a, group_id()).recip::<T::Real>();
    for row in (local_id()..values.rows()).step_by(local_size()) {
        values[(row, group_id())] *= back;
    }
}
