//! What each statement reads, defines and touches.

use smallvec::SmallVec;

use super::*;

/// Visits every statement in source order, each before those inside it.
pub fn walk<'a>(block: &'a [Statement], visit: &mut impl FnMut(&'a Statement)) {
    for statement in block {
        visit(statement);
        statement.blocks().for_each(|inner| walk(inner, visit));
    }
}

pub fn walk_mut(block: &mut [Statement], visit: &mut impl FnMut(&mut Statement)) {
    for statement in block {
        visit(statement);
        statement.blocks_mut().for_each(|inner| walk_mut(inner, visit));
    }
}

/// Removes each statement that fails the test, however deep it lies.
pub fn retain(block: &mut Block, test: &impl Fn(&Statement) -> bool) {
    block.retain(test);
    block.iter_mut().flat_map(Statement::blocks_mut).for_each(|inner| retain(inner, test));
}

/// Whether any statement passes the test, however deep it lies.
pub fn contains(block: &[Statement], test: &impl Fn(&Statement) -> bool) -> bool {
    block.iter().any(|it| test(it) || it.blocks().any(|inner| contains(inner, test)))
}

/// Whether a block has a shuffle, a sub-group barrier or an operation on fragments.
pub fn has_sub_group_operation(block: &[Statement]) -> bool {
    use Statement::{Matrix, Shuffle, SubGroupBarrier};
    contains(block, &|it| matches!(it, Shuffle { .. } | SubGroupBarrier(_) | Matrix(_)))
}

/// Whether control never reaches the end of a block.
pub fn leaves(block: &[Statement]) -> bool {
    block.last().is_some_and(Statement::leaves_block)
}

impl Op {
    pub fn operands(mut self) -> impl Iterator<Item = Value> {
        self.operands_mut().map(|operand| operand.copied()).into_iter().flatten()
    }

    fn operands_mut(&mut self) -> [Option<&mut Value>; 3] {
        match self {
            Op::Literal(_) | Op::Argument(_) | Op::Read(_) => [None, None, None],
            Op::LocalId | Op::GroupId(_) | Op::NativeSubGroupSize => [None, None, None],
            Op::Unary(_, a)
            | Op::Cast(a)
            | Op::Bitcast(a)
            | Op::Assume(_, a)
            | Op::Lookup(_, a) => [Some(a), None, None],
            Op::Binary(_, a, b) | Op::Compare(_, a, b) | Op::Below(a, b) | Op::Wraps(_, a, b) => {
                [Some(a), Some(b), None]
            }
            Op::MulAdd(a, b, c) | Op::Select(a, b, c) => [Some(a), Some(b), Some(c)],
        }
    }

    /// The same operation on other operands.
    pub fn map(mut self, mut change: impl FnMut(Value) -> Value) -> Self {
        self.operands_mut().into_iter().flatten().for_each(|operand| *operand = change(*operand));
        self
    }
}

/// Defines the views of a statement's parts, as shared references or, given `mut`, as mutable ones.
macro_rules! parts {
    ($blocks:ident, $results:ident, $addresses:ident, $inputs:ident, $one:ident $(, $mutable:tt)?) => {
        /// The blocks directly inside it.
        pub fn $blocks(&$($mutable)? self) -> impl Iterator<Item = &$($mutable)? Block> {
            let blocks = match self {
                Self::If { then, otherwise, .. } => [Some(then), Some(otherwise)],
                Self::Loop(body)
                | Self::Recorded(Recorded::For(Counted { body, .. }) | Recorded::Labelled(_, body)) => {
                    [Some(body), None]
                }
                _ => [None, None],
            };
            blocks.into_iter().flatten()
        }

        /// The values that it defines.
        pub fn $results(&$($mutable)? self) -> &$($mutable)? [Value] {
            match self {
                Self::Let(result, _)
                | Self::Atomic { result, .. }
                | Self::Shuffle { result, .. }
                | Self::Bulk(BulkOp::Elect(result))
                | Self::Recorded(Recorded::For(Counted { index: result, .. })) => std::slice::$one(result),
                Self::Load { results, .. } => results,
                Self::Matrix(MatrixOp::Entry { results, .. }) => results,
                _ => &$($mutable)? [],
            }
        }

        /// The places in memory that it names.
        pub fn $addresses(&$($mutable)? self) -> impl Iterator<Item = &$($mutable)? Address> {
            let addresses = match self {
                Self::Load { from: at, .. }
                | Self::Store { to: at, .. }
                | Self::Atomic { at, .. }
                | Self::Meet { counter: at, .. }
                | Self::Prefetch(at)
                | Self::Matrix(
                    MatrixOp::Load(_, FragmentImage { start: at, .. })
                    | MatrixOp::Store(_, FragmentImage { start: at, .. }),
                )
                | Self::Bulk(
                    BulkOp::InitBarrier { barrier: at, .. }
                    | BulkOp::Multiply {
                        left: LeftOperand::Registers(_),
                        right: SwizzledTile { start: at, .. },
                        ..
                    }
                    | BulkOp::Arrive(at)
                    | BulkOp::WaitPhase { barrier: at, .. }
                    | BulkOp::Store { from: at, .. },
                ) => [Some(at), None, None],
                Self::AsyncCopy { to: a, from: b, .. }
                | Self::Bulk(
                    BulkOp::Load { to: a, barrier: b, .. }
                    | BulkOp::Acquire { free: a, full: b, .. }
                    | BulkOp::Multiply {
                        left: LeftOperand::Shared(SwizzledTile { start: a, .. }),
                        right: SwizzledTile { start: b, .. },
                        ..
                    },
                ) => [Some(a), Some(b), None],
                Self::TileProduct(tile) => {
                    let TileProduct { result, left, right, .. } = &$($mutable)? **tile;
                    [result, left, right].map(|operand| Some(&$($mutable)? operand.start))
                }
                _ => [None, None, None],
            };
            addresses.into_iter().flatten()
        }

        /// The values that it reads, but for the indices of its addresses and the operands of a `Let`.
        fn $inputs(&$($mutable)? self) -> SmallVec<[&$($mutable)? Value; 4]> {
            let mut inputs = SmallVec::new();
            let fault = match self {
                Self::Recorded(Recorded::Check { condition, fault }) => {
                    inputs.push(condition);
                    fault
                }
                Self::Recorded(Recorded::Panic(fault)) => fault,
                other => {
                    match other {
                        Self::Assign(_, value)
                        | Self::If { condition: value, .. }
                        | Self::AsyncCopy { bytes: value, .. }
                        | Self::Meet { target: value, .. }
                        | Self::Matrix(MatrixOp::SetEntry { value, .. })
                        | Self::Bulk(BulkOp::WaitPhase { parity: value, .. }) => inputs.push(value),
                        Self::Bulk(BulkOp::Acquire { parity, bytes, .. }) => {
                            inputs.extend([parity, bytes]);
                        }
                        Self::Bulk(BulkOp::Multiply { left, accumulate, .. }) => {
                            inputs.push(accumulate);
                            if let LeftOperand::Registers(pairs) = left {
                                inputs.extend(pairs);
                            }
                        }
                        Self::Recorded(Recorded::Together { values, .. }) => inputs.extend(values),
                        Self::Load { guard, .. } => inputs.extend(guard),
                        Self::Store { values, guard, .. } => {
                            inputs.extend(values);
                            inputs.extend(guard);
                        }
                        Self::Atomic { op: AtomicOp::CompareExchange(a), operand: b, .. }
                        | Self::Shuffle { value: a, lane: b, .. }
                        | Self::Recorded(Recorded::For(Counted { start: a, end: b, .. })) => {
                            inputs.extend([a, b]);
                        }
                        Self::Atomic { operand, .. } => inputs.push(operand),
                        Self::TileProduct(tile) => {
                            let TileProduct { result, left, right, extent, .. } = &$($mutable)? **tile;
                            inputs.extend(&$($mutable)? result.strides);
                            inputs.extend(&$($mutable)? left.strides);
                            inputs.extend(&$($mutable)? right.strides);
                            inputs.extend(extent);
                        }
                        Self::Bulk(BulkOp::Load { origin, other_map, .. }) => {
                            inputs.extend(origin);
                            if let Some((_, is_taken)) = other_map {
                                inputs.push(is_taken);
                            }
                        }
                        Self::Bulk(BulkOp::Store { origin, .. }) => inputs.extend(origin),
                        _ => {}
                    }
                    return inputs;
                }
            };
            let Fault { bounds, group, words, .. } = &$($mutable)? **fault;
            for Bound { index, len, .. } in bounds {
                inputs.extend([index, len]);
            }
            if let Some(group) = group {
                inputs.extend(group);
            }
            inputs.extend(words);
            inputs
        }
    };
}

impl Statement {
    parts!(blocks, results, addresses, inputs, from_ref);
    parts!(blocks_mut, results_mut, addresses_mut, inputs_mut, from_mut, mut);

    /// The values that it reads, not counting those of nested blocks.
    pub fn operands(&self) -> SmallVec<[Value; 4]> {
        match self {
            Self::Let(_, op) => op.operands().collect(),
            _ => {
                let indices = self.addresses().map(|at| at.index);
                indices.chain(self.inputs().into_iter().copied()).collect()
            }
        }
    }

    /// Replaces each of [`Self::operands`].
    pub fn map_operands(&mut self, mut change: impl FnMut(Value) -> Value) {
        if let Self::Let(_, op) = self {
            return *op = op.map(change);
        }
        self.addresses_mut().for_each(|at| at.index = change(at.index));
        self.map_inputs(change);
    }

    /// Replaces each operand that is no index of an address. It leaves a `Let` alone.
    pub fn map_inputs(&mut self, mut change: impl FnMut(Value) -> Value) {
        self.inputs_mut().into_iter().for_each(|input| *input = change(*input));
    }

    /// Whether nothing after it in its block can run.
    pub fn leaves_block(&self) -> bool {
        matches!(self, Self::Break | Self::Continue | Self::Return)
            || matches!(self, Self::Recorded(Recorded::Leave(_) | Recorded::Panic(_)))
    }

    pub fn is_loop(&self) -> bool {
        matches!(self, Self::Loop(_) | Self::Recorded(Recorded::For(_)))
    }

    /// Whether other work-items take part in it, or may wait for it.
    pub fn is_collective(&self) -> bool {
        use Statement::{Barrier, Bulk, Matrix, Shuffle, SubGroupBarrier, TileProduct};
        matches!(
            self,
            Barrier { .. }
                | SubGroupBarrier(_)
                | Shuffle { .. }
                | Matrix(_)
                | TileProduct(_)
                | Bulk(_)
                | Statement::Recorded(Recorded::Together { .. })
        )
    }

    /// The variables that it both reads and writes, outside `Read` and `Assign`.
    pub fn updated_variables(&self) -> &[Variable] {
        match self {
            Self::Bulk(
                BulkOp::BeginMultiplies(variables)
                | BulkOp::Multiply { accumulator: variables, .. }
                | BulkOp::WaitMultiplies { settled: variables, .. },
            ) => variables,
            _ => &[],
        }
    }
}
