//! Sums the partial products of a split depth, always in the same order.

use super::epilogue::{Epilogue, Output, Writer};
use super::vector_len;
use crate::DeviceKind;
use crate::prelude::*;

const GROUP_SIZE: usize = 128;
/// The partial products that a work-item loads at once.
const IN_FLIGHT: usize = 8;

/// The step between the rows of a partial product, which start with aligned vectors.
pub(super) fn pitch<S>(cols: usize) -> usize {
    cols.next_multiple_of(vector_len::<S>())
}

/// For each member of the result, `splits` matrices to add up. With none, the sums are zero.
#[derive(Argument)]
pub(super) struct Partials<'a, S: Number> {
    sums: Option<View<'a, S>>,
    splits: usize,
    /// The work-items that share an entry.
    slices: Const<usize>,
}

impl<'a, S: Number> Partials<'a, S> {
    pub fn new(device: &Device, sums: Option<View<'a, S>>, splits: usize) -> Self {
        let many = splits > 4 * IN_FLIGHT && device.info().kind != DeviceKind::Cpu;
        Self { sums, splits, slices: Const(if many { 16 } else { 1 }) }
    }

    pub fn range(&self, entries: usize, batch: usize) -> NdRange {
        NdRange::groups([entries.div_ceil(GROUP_SIZE / *self.slices), batch], [GROUP_SIZE, 1])
    }
}

/// [`Partials::range`] in the kernel: the work-groups and their size.
pub(super) fn range<S: Number, O: Number>(
    partials: &Traced<Partials<'_, S>>,
    result: &GlobalMatrix<O>,
) -> ([Val<usize>; 2], usize) {
    let per_group = GROUP_SIZE / *partials.slices;
    ([(result.rows() * result.cols()).small().div_ceil(per_group), result.batch()], GROUP_SIZE)
}

/// # Safety
///
/// The partials must be those of the output, and the launch on their range.
#[device]
pub(super) unsafe fn sum<S: Number, O: Number>(
    partials: &Traced<Partials<'_, S>>,
    output: &Traced<Output<'_, O>>,
    epilogue: &dyn Epilogue<S, O>,
) {
    let (slices, cols) = (*partials.slices, output.matrix.cols());
    let (per_group, pitch) =
        (GROUP_SIZE / slices, cols.div_ceil(vector_len::<S>()) * vector_len::<S>());
    let [group, member] = group_ids();
    let (slice, entry) = if slices == 1 {
        (Val::zero(), group * per_group + local_id())
    } else {
        (local_id() / per_group, group * per_group + local_id() % per_group)
    };
    let run = [entry / cols, entry % cols];
    let mut writer = Writer::new(output, epilogue, member, run, [1, 1]);
    let (len, is_stored) = ((output.matrix.rows() * pitch).small(), writer.access.has(run));
    let mut total = Val::<S>::zero();
    if let Some(sums) = &partials.sums {
        for first in (0..partials.splits).step_by(slices * IN_FLIGHT) {
            let term = |step: usize| {
                let split = first + slice + step * slices;
                let start = (member * partials.splits + split) * len;
                sums.load_or_zero(
                    start + (run[0] * pitch + run[1]),
                    (split < partials.splits) & is_stored,
                )
            };
            total += (0..IN_FLIGHT).map(term).sum::<Val<S>>();
        }
    }
    if slices > 1 {
        // SAFETY: each work-item writes its element before the barrier.
        let mut shared = unsafe { Shared::<S>::uninit(GROUP_SIZE) };
        shared[local_id()] = total;
        barrier();
        total = (0..slices)
            .map(|other| shared[local_id() % per_group + other * per_group])
            .sum::<Val<S>>();
    }
    if slice == 0 {
        writer.write(&[(run, vec![total])]);
    }
}
