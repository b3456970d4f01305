//! The whole reduction of a matrix in one work-group's shared memory.
//!
//! A row's half-step is a column's on the transpose, so one loop body serves both.

use super::outputs::{Outputs, any_outputs, record};
use crate::Device;
use crate::kernel::footprint::{any_matrix, shared_bytes};
use crate::kernel::*;
use crate::linalg::BlasScalar;
use crate::linalg::householder::{Reflector, real};
use crate::linalg::scaling::{Scale, ScaledNorm, element};

/// The size of the work-group and of its matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Room {
    /// The elements of the matrix, with an odd leading dimension to spread rows over the banks.
    pub elements: usize,
    /// The lines that are reflected at once.
    pub lanes: usize,
    /// The work-items that share each of those lines.
    pub slices: usize,
}

impl Room {
    pub fn holds(&self, rows: usize, cols: usize) -> bool {
        (rows | 1).saturating_mul(cols) <= self.elements
    }

    /// The shared memory of a work-group of [`unblocked`], if the device has room for it.
    pub fn shared_bytes<T: BlasScalar>(self, device: &Device) -> Option<usize> {
        let code = |room| {
            let (halves, transposed) = ([0usize; 2].trace(false), false.trace(false));
            // SAFETY: the code is only measured.
            unsafe {
                reduce_in_room::<T>(&mut any_matrix(), &mut any_outputs(), halves, transposed, room)
            }
        };
        shared_bytes(device, [self.lanes, self.slices], self, code)
    }
}

/// Does the half-steps from `first_half` on, the first of which reflects column 0 of `a`.
/// `transposed` says that those columns are the rows of the caller's matrix.
///
/// Runs as one work-group of `[room.lanes, room.slices]` for each member.
///
/// # Safety
///
/// `room` holds `a`, which is all that is left of the matrix that `out` is for.
#[kernel]
pub(super) unsafe fn unblocked<T: BlasScalar>(
    a: &mut GlobalMatrix<T>,
    out: &mut Traced<Outputs<'_, T>>,
    halves: Val<[usize; 2]>,
    transposed: Val<bool>,
    room: Const<Room>,
) {
    // SAFETY: the caller's promise.
    unsafe { reduce_in_room(a, out, halves, transposed, *room) }
}

/// # Safety
///
/// As for [`unblocked`].
#[device]
unsafe fn reduce_in_room<T: BlasScalar>(
    a: &mut GlobalMatrix<T>,
    out: &mut Traced<Outputs<'_, T>>,
    halves: Val<[usize; 2]>,
    transposed: Val<bool>,
    room: Room,
) {
    let (Room { elements, lanes, slices }, [first_half, end_half]) = (room, *halves);
    let (id, [lane, slice], member) = (local_id(), local_ids(), group_id());
    let mut a = a.member(member);
    let (rows, cols) = (a.rows(), a.cols());
    let ld = rows | 1;
    let mut matrix = Shared::<T>::new(elements);
    let mut partial = Shared::<T>::new(lanes * slices);

    let mut largest = Scale::smallest();
    for index in (id..(rows * cols).small()).step_by(local_size()) {
        let (row, col) = element(index, &a);
        let entry = a[(row, col)];
        matrix[row + col * ld] = entry;
        largest = largest.max(Scale::of(entry));
    }
    let factor = largest.across_group().remedy(&a);
    if !factor.is_one::<T::Real>() {
        for index in (id..(rows * cols).small()).step_by(local_size()) {
            let (row, col) = element(index, &a);
            matrix[row + col * ld] = a[(row, col)].scale(factor.value::<T::Real>());
        }
    }
    barrier();

    for half in 0..(end_half - first_half).small() {
        let on_row = half % 2 == 1;
        let (len, lines) = if on_row { (cols, rows) } else { (rows, cols) };
        let (step, line_step) =
            if on_row { (ld, Val::<usize>::from(1)) } else { (Val::<usize>::from(1), ld) };
        let (head, pivot) = ((half + 1) / 2, half / 2 * line_step);

        let alpha = matrix[pivot + head * step];
        let mut norm = ScaledNorm::<T::Real>::zero();
        for i in (head + 1 + id..len).step_by(local_size()) {
            norm = norm.join(ScaledNorm::of(matrix[pivot + i * step]));
        }
        let reflector = Reflector::<T>::new(alpha, norm.across_group());
        for i in (head + 1 + id..len).step_by(local_size()) {
            let entry = reflector.entry(matrix[pivot + i * step]);
            matrix[pivot + i * step] = entry;
        }
        barrier();
        if id == 0 {
            let beta = factor.divide(reflector.beta);
            matrix[pivot + head * step] = real::<T>(beta);
            // P's reflectors are those of the conjugated rows.
            let tau = select::<T>(on_row ^ transposed, reflector.tau.conj(), reflector.tau);
            record(out, member, first_half + half, beta, tau);
        }

        for first in (half / 2 + 1..lines).step_by(lanes) {
            let line = (first + lane) * line_step;
            let exists = first + lane < lines;
            let (end, leads) = (select::<usize>(exists, len, 0), exists & (slice == 0));
            let leading = matrix.load_or_zero(line + head * step, leads);
            let mut dot = leading;
            for i in (head + 1 + slice..end).step_by(slices) {
                dot = matrix[pivot + i * step].conj().mul_add(matrix[line + i * step], dot);
            }
            partial[id] = dot;
            barrier();
            let dot = (0..slices).map(|slice| partial[lane + slice * lanes]).sum::<Val<T>>();
            let weight = -reflector.tau.conj() * dot;
            matrix.store_if(line + head * step, leading + weight, leads);
            for i in (head + 1 + slice..end).step_by(slices) {
                let entry = matrix[pivot + i * step].mul_add(weight, matrix[line + i * step]);
                matrix[line + i * step] = entry;
            }
            barrier();
        }
    }

    barrier();
    for index in (id..(rows * cols).small()).step_by(local_size()) {
        let (row, col) = element(index, &a);
        a[(row, col)] = matrix[row + col * ld];
    }
}
