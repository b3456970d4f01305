//! The blocks of one level, and the work-items that look after each index of them.
//!
//! Whatever is computed for an index takes a pass over its block. In a large block on a GPU, a sub-group shares
//! that pass.

use super::Problem;
use crate::kernel::*;
use crate::linalg::groups::power_of_two_below;
use crate::{DeviceInfo, DeviceKind};

const GROUP_SIZE: usize = 128;
/// The least block whose passes a sub-group shares, in sub-groups.
const SHARED_FROM: usize = 4;

#[derive(Clone, Copy, Argument)]
pub(super) struct Level {
    pub problem: Const<Problem>,
    /// Whether a sub-group looks after each index, rather than a work-item.
    is_shared: Const<bool>,
    /// The order of each member's matrix.
    pub order: usize,
    pub batch: usize,
    /// The order of a merged block: a power of two. A member's last block may be shorter.
    pub size: usize,
    lanes: usize,
    /// The work-items of a work-group: a power of two.
    pub items: usize,
    /// The order, rounded up so that no block that fits in a work-group lies in two.
    pub padded: usize,
}

impl Level {
    pub fn new(
        info: &DeviceInfo,
        problem: Problem,
        [order, batch]: [usize; 2],
        size: usize,
    ) -> Self {
        let (lanes, items) =
            (info.sub_group_size(), power_of_two_below(GROUP_SIZE.min(info.max_work_group_size)));
        let gains = info.kind != DeviceKind::Cpu || info.max_loop_iterations.is_some();
        let is_shared = gains && size >= SHARED_FROM * lanes && items.is_multiple_of(lanes);
        let lanes = if is_shared { lanes } else { 1 };
        Self {
            problem: Const(problem),
            is_shared: Const(is_shared),
            order,
            batch,
            size,
            lanes,
            items,
            padded: order.next_multiple_of(size.min(items)),
        }
    }

    pub fn is_last(&self) -> bool {
        self.size >= self.order
    }

    /// That of a kernel that calls [`Team::new`].
    pub fn range(&self) -> NdRange {
        NdRange::new(self.order * self.batch * self.lanes, self.items)
    }

    /// A work-item for each of the `padded` rows of each member, and each strip of so many of a block's columns.
    pub fn strips(&self, width: usize) -> NdRange {
        NdRange::new(
            [self.padded * self.batch, self.size.min(self.order).div_ceil(width)],
            [self.items, 1],
        )
    }
}

/// The block of one index. Indices count on through the batch.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub member: Val<usize>,
    /// The member's first index.
    pub base: Val<usize>,
    pub start: Val<usize>,
    /// Where its second half starts, which may be empty.
    pub middle: Val<usize>,
    pub end: Val<usize>,
}

impl Block {
    /// Its bounds are small, so that loops over it count in 32 bits. In 64, NVIDIA's Vulkan driver makes one endless.
    pub fn of(level: &Traced<Level>, index: Val<usize>) -> Self {
        let member = index / level.order;
        let base = (index - index % level.order).small();
        let start = (index - ((index - base) & (level.size - 1))).small();
        let [middle, end] =
            [level.size / 2, level.size].map(|len| (start + len).min(base + level.order).small());
        Self { member, base, start, middle, end }
    }

    /// Whether this is the index of a bidiagonal block's joint.
    #[device]
    pub fn has_joint_at(&self, problem: Problem, index: Val<usize>) -> Val<bool> {
        (index + 1 == self.middle)
            & (self.middle < self.end)
            & matches!(problem, Problem::Bidiagonal)
    }
}

/// The work-items that look after one index.
#[derive(Clone, Copy)]
pub(super) struct Team {
    pub index: Val<usize>,
    /// Whether the batch has that index.
    pub exists: Val<bool>,
    /// Whether this work-item stores the results.
    pub leads: Val<bool>,
    pub block: Block,
    lane: Val<usize>,
    lanes: usize,
}

impl Team {
    #[device]
    pub fn new(level: &Traced<Level>) -> Self {
        let lanes = if *level.is_shared { sub_group::size() } else { 1usize };
        let (index, lane) = match *level.is_shared {
            true => (group_id() * (local_size() / lanes) + sub_group::id(), sub_group::lane()),
            false => (global_id(), Val::<usize>::zero()),
        };
        let (exists, block) = (index < level.order * level.batch, Block::of(level, index));
        Self { index, exists, leads: lane == 0, block, lane, lanes }
    }

    /// Combines what `term` gives for each index of the block. `identity` must change nothing.
    #[device]
    pub fn reduce<V: Value>(
        &self,
        identity: Val<V>,
        term: impl Fn(Val<usize>) -> Val<V> + Sync,
        combine: impl Fn(Val<V>, Val<V>) -> Val<V> + Sync,
    ) -> Val<V> {
        let mut total = identity;
        for other in (self.block.start + self.lane..self.block.end).step_by(self.lanes) {
            total = combine(total, term(other));
        }
        if self.lanes > 1 { sub_group::reduce(total, &combine) } else { total }
    }

    /// The sums of what `terms` gives for each index of the block.
    pub fn sums<R: Float, const N: usize>(
        &self,
        terms: impl Fn(Val<usize>) -> [Val<R>; N] + Sync,
    ) -> [Val<R>; N] {
        let add =
            |a: Val<[R; N]>, b: Val<[R; N]>| std::array::from_fn(|i| (*a)[i] + (*b)[i]).into();
        *self.reduce(Val::zero(), |other| terms(other).into(), add)
    }
}
