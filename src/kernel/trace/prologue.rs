//! What a kernel does before its author's first line: it clears shared arrays and tests its sub-groups.

use super::{Construct, Id, Tracer};
use crate::ScalarType::U32;
use crate::ir::{self, Address, Binary, Block, Compare, Memory, Op, Statement};

impl Tracer {
    /// Sets the elements `first`, `first + step` and so on of a shared or private array to zero.
    /// `first` is less than `step`.
    pub fn clear(&mut self, memory: Memory, array: ir::Array, first: Id, step: u32) {
        let [zero, turns, len] =
            [0, array.len.div_ceil(step), array.len].map(|it| self.literal(U32, it.into()));
        self.count(zero, turns, |tracer, turn| {
            let start = tracer.binary_with(Binary::Mul, turn, step.into());
            let index = tracer.binary(Binary::Add, start, first);
            let guard = Some(tracer.compare(Compare::Lt, index, len).value);
            let to = Address { memory, ty: array.ty, index: index.value, site: tracer.site };
            let values = vec![tracer.literal(array.ty, 0).value];
            tracer.emit(Statement::Store { values, to, guard });
        });
    }

    /// Has the work-group set shared arrays to zero and wait for each other.
    pub fn clear_shared(&mut self, arrays: &[u32]) {
        let first = self.pure(U32, Op::LocalId);
        for &number in arrays {
            let array = self.kernel.shared[number as usize];
            self.clear(Memory::Shared(number), array, first, self.kernel.group_size);
        }
        self.emit(Statement::Barrier { global: false, site: self.site });
    }

    pub(super) fn close_kernel(&mut self) {
        let body = self.close();
        (self.site, self.grid) = (self.target.site, None);
        let zeroed = std::mem::take(&mut self.zeroed_at_start);
        if !zeroed.is_empty() {
            self.clear_shared(&zeroed);
        }
        let assumes = self.target.info.sub_groups_are_assumed && self.kernel.sub_group_size > 1;
        let test = (assumes && ir::has_sub_group_operation(&body)).then(|| self.test_sub_groups());
        self.kernel.body = self.close();
        self.kernel.body.extend(test.into_iter().flatten().chain(body));
    }

    /// The statements that fault unless each of the kernel's sub-groups is an aligned run of lanes in
    /// one of the driver's. With a wrong size, no work-item goes on.
    fn test_sub_groups(&mut self) -> Block {
        const REASON: &str = "the driver's sub-groups are not those that it led one to expect; \
                              set COMPAT_SUB_GROUPS=0 to do without them";
        self.open(Construct::Top);
        let (size, native) = (self.kernel.sub_group_size, self.pure(U32, Op::NativeSubGroupSize));
        let excess = match self.kernel.fragments.is_empty() {
            true => self.binary_with(Binary::And, native, (size - 1).into()),
            false => self.binary_with(Binary::Xor, native, size.into()),
        };
        let [fits, differs] = [Compare::Eq, Compare::Ne].map(|op| self.compare_with(op, excess, 0));
        self.require(fits, REASON);
        self.when(differs, |tracer| tracer.emit(Statement::Return));

        let item = self.pure(U32, Op::LocalId);
        let lane = self.binary_with(Binary::And, item, (size - 1).into());
        let (first_lane, first_item) = (self.literal(U32, 0), self.binary(Binary::Sub, item, lane));
        for (lane, expected) in [(lane, item), (first_lane, first_item)] {
            let (result, site) = (self.fresh(U32), self.site);
            self.emit(Statement::Shuffle { result, value: item.value, lane: lane.value, site });
            let is_expected = self.compare(Compare::Eq, self.id(result), expected);
            self.require(is_expected, REASON);
        }
        self.close()
    }
}
