//! Gives a kernel's bulk loads to a producer, which runs ahead of the work-items that use them.
//!
//! A main loop is recorded as if the work-group loaded each stage and then multiplied it. This pass adds a
//! warp-group, of which one work-item runs the kernel's outline: the control flow and the values that
//! the whole work-group shares, with the loads as its only effect. The others run the kernel without the
//! loads. Both then meet the same stages in the same order, so neither can wait for ever.
//!
//! If a load depends on something that the outline lacks, such as a value in shared memory, the
//! kernel's first work-item makes each load where it stands.
//!
//! If a load is to a pair of work-groups, a stage is free once both are done with it. So both must meet the same
//! stages, and neither may end before the other's last arrival.

use std::mem::take;

use crate::ScalarType::U32;
use crate::ir::*;

/// With two warp-groups of consumers, the producer gives up registers for their sums.
const PRODUCER_REGISTERS: u32 = 40;
const CONSUMER_REGISTERS: u32 = 232;

fn is_producers(statement: &Statement) -> bool {
    matches!(statement, Statement::Bulk(BulkOp::Acquire { .. } | BulkOp::Load { .. }))
}

pub fn lower(kernel: &mut Kernel) {
    if !contains(&kernel.body, &is_producers) {
        return;
    }
    let is_to_pair =
        |it: &Statement| matches!(it, Statement::Bulk(BulkOp::Load { to_pair: true, .. }));
    kernel.is_paired = contains(&kernel.body, &is_to_pair);
    let uniformity = Uniformity::of(kernel, false);
    let outline =
        Outliner { uniformity, next_loop: 0, has_lost_a_return: false }.block(&kernel.body);
    Builder::rebuild(kernel, |builder, body| {
        let item = builder.define(U32, Op::LocalId);
        let is_first = builder.compare_with(Compare::Eq, item, 0);
        make_barriers(builder, &body, is_first);
        match outline {
            Some(outline) => specialise(builder, &outline, body),
            None => load_in_place(body, is_first).into_iter().for_each(|it| builder.emit(it)),
        }
    });
}

/// Has the first work-item make each phase barrier that `body` acquires, and the others wait for it.
fn make_barriers(builder: &mut Builder<'_>, body: &[Statement], is_first: Value) {
    let is_paired = builder.kernel.is_paired;
    let consumers = builder.kernel.group_size / WARP_GROUP * if is_paired { 2 } else { 1 };
    let mut arrays: Vec<(Address, u32)> = Vec::new();
    walk(body, &mut |statement| {
        if let Statement::Bulk(BulkOp::Acquire { free, full, .. }) = *statement
            && arrays.iter().all(|(known, _)| known.memory != free.memory)
        {
            arrays.extend([(full, 1), (free, consumers)]);
        }
    });
    builder.when(is_first, |builder| {
        for map in 0..builder.kernel.tensor_maps {
            builder.emit(Statement::Bulk(BulkOp::PrefetchMap(map)));
        }
        for &(array, arrivals) in &arrays {
            let Memory::Shared(number) = array.memory else { continue };
            for stage in 0..builder.kernel.shared[number as usize].len {
                let barrier = Address { index: builder.literal(U32, stage.into()), ..array };
                builder.emit(Statement::Bulk(BulkOp::InitBarrier { barrier, arrivals }));
            }
        }
        builder.emit(Statement::Bulk(BulkOp::PublishShared));
    });
    builder.emit(match is_paired {
        true => Statement::Bulk(BulkOp::PairBarrier),
        false => Statement::Barrier { global: false, site: arrays[0].0.site },
    });
}

fn specialise(builder: &mut Builder<'_>, outline: &[Statement], mut body: Block) {
    let (consumers, lanes) = (builder.kernel.group_size, builder.kernel.sub_group_size);
    builder.kernel.group_size += WARP_GROUP;
    retain(&mut body, &|statement| !is_producers(statement));
    walk_mut(&mut body, &mut |statement| {
        if matches!(statement, Statement::Barrier { .. }) {
            *statement = Statement::Bulk(BulkOp::ConsumerBarrier(consumers));
        }
    });
    let item = builder.define(U32, Op::LocalId);
    let mut producer = builder.nested(|builder| {
        // Unless its work-item is elected, NVIDIA's assembler puts each copy in a loop over the active ones.
        let sub_group = builder.binary_with(Binary::Div, item, lanes.into());
        let is_first = builder.compare_with(Compare::Eq, sub_group, (consumers / lanes).into());
        builder.when(is_first, |builder| {
            let elected = builder.fresh(U32);
            builder.emit(Statement::Bulk(BulkOp::Elect(elected)));
            let is_elected = builder.compare_with(Compare::Eq, elected, 1);
            builder.when(is_elected, |builder| builder.copy(outline, &[]));
        });
    });
    if consumers > WARP_GROUP {
        // The consumers wait until the unit has their registers, which it has only for one work-group.
        builder.kernel.groups_per_unit = Some(1);
        let set = |count, grow| Statement::Bulk(BulkOp::SetRegisters { count, grow });
        producer.insert(0, set(PRODUCER_REGISTERS, false));
        body.insert(0, set(CONSUMER_REGISTERS, true));
    }
    let warp_group = builder.binary_with(Binary::Div, item, WARP_GROUP.into());
    let is_producer =
        builder.compare_with(Compare::Eq, warp_group, (consumers / WARP_GROUP).into());
    builder.branch(is_producer, producer, body);
}

fn load_in_place(mut block: Block, is_first: Value) -> Block {
    for statement in &mut block {
        statement.blocks_mut().for_each(|inner| *inner = load_in_place(take(inner), is_first));
        if is_producers(statement) {
            let then = vec![statement.clone()];
            *statement = Statement::If { condition: is_first, then, otherwise: Vec::new() };
        }
    }
    block
}

struct Outliner {
    uniformity: Uniformity,
    /// The next loop in source order.
    next_loop: usize,
    /// Whether work-items may have left by a way that the outline does not have.
    has_lost_a_return: bool,
}

impl Outliner {
    /// `None` if it cannot have every load.
    fn block(&mut self, block: &[Statement]) -> Option<Block> {
        let mut outline = Vec::new();
        for statement in block {
            let whole = std::slice::from_ref(statement);
            if !self.is_shared(statement) {
                walk(whole, &mut |inner| self.next_loop += usize::from(inner.is_loop()));
                self.has_lost_a_return |= contains(whole, &|it| matches!(it, Statement::Return));
                if contains(whole, &is_producers) {
                    return None;
                }
                continue;
            }
            self.next_loop += usize::from(statement.is_loop());
            let mut kept = match *statement {
                Statement::Shuffle { result, value, .. } => {
                    Statement::Let(result, Op::Assume(Spread::WorkGroup, value))
                }
                _ => statement.clone(),
            };
            for inner in kept.blocks_mut() {
                *inner = self.block(inner)?;
            }
            outline.push(kept);
        }
        Some(outline)
    }

    /// Whether it belongs in the outline, given that the block round it does.
    fn is_shared(&self, statement: &Statement) -> bool {
        let is_uniform = |value: &Value| self.uniformity.value(*value) == Spread::WorkGroup;
        match statement {
            _ if statement.is_loop() => self.uniformity.loops[self.next_loop] == Spread::WorkGroup,
            _ if is_producers(statement) => {
                !self.has_lost_a_return && statement.operands().iter().all(is_uniform)
            }
            Statement::Let(..) | Statement::Load { .. } | Statement::Shuffle { .. } => {
                statement.results().iter().all(is_uniform)
            }
            Statement::Assign(variable, _) => {
                self.uniformity.variable(*variable) == Spread::WorkGroup
            }
            Statement::If { condition, .. } => is_uniform(condition),
            other => other.leaves_block(),
        }
    }
}
