//! What each statement reads, defines and touches.

use super::*;

/// Visits every statement in source order, an `If` or a `Loop` before its contents.
pub fn walk<'a>(block: &'a [Statement], visit: &mut impl FnMut(&'a Statement)) {
    for statement in block {
        visit(statement);
        match statement {
            Statement::If { then, otherwise, .. } => {
                walk(then, visit);
                walk(otherwise, visit);
            }
            Statement::Loop(body) => walk(body, visit),
            _ => {}
        }
    }
}

/// Whether a block has a shuffle, a sub-group barrier or an operation on fragments.
pub fn has_sub_group_operation(block: &[Statement]) -> bool {
    let mut found = false;
    walk(block, &mut |statement| {
        found |= matches!(
            statement,
            Statement::Shuffle { .. } | Statement::SubGroupBarrier(_) | Statement::Matrix(_)
        );
    });
    found
}

impl Op {
    pub fn operands(self) -> impl Iterator<Item = Value> {
        let operands = match self {
            Op::Literal(_) | Op::Argument(_) | Op::Read(_) => [None; 3],
            Op::LocalId | Op::GroupId(_) | Op::NativeSubGroupSize => [None; 3],
            Op::Unary(_, a) | Op::Cast(a) | Op::Bitcast(a) | Op::Assume(_, a) => {
                [Some(a), None, None]
            }
            Op::Lookup(_, a) => [Some(a), None, None],
            Op::Below(a, b) | Op::Wraps(_, a, b) => [Some(a), Some(b), None],
            Op::Binary(_, a, b) | Op::Compare(_, a, b) => [Some(a), Some(b), None],
            Op::MulAdd(a, b, c) | Op::Select(a, b, c) => [Some(a), Some(b), Some(c)],
        };
        operands.into_iter().flatten()
    }
}

impl Statement {
    /// Whether nothing after it in its block can run.
    pub fn leaves_block(&self) -> bool {
        matches!(self, Self::Break | Self::Continue | Self::Return)
    }

    /// The values that it defines.
    pub fn results(&self) -> &[Value] {
        match self {
            Self::Let(result, _) | Self::Atomic { result, .. } | Self::Shuffle { result, .. } => {
                std::slice::from_ref(result)
            }
            Self::Load { results, .. } => results,
            _ => &[],
        }
    }

    /// The places in memory that it names.
    pub fn addresses(&self) -> Vec<Address> {
        match self {
            Self::Load { from: at, .. } | Self::Store { to: at, .. } | Self::Atomic { at, .. } => {
                vec![*at]
            }
            Self::AsyncCopy { to, from, .. } => vec![*to, *from],
            Self::Matrix(MatrixOp::Load(_, image) | MatrixOp::Store(_, image)) => vec![image.start],
            Self::TileProduct(tile) => vec![tile.result, tile.left.start, tile.right.start],
            Self::Bulk(
                BulkOp::InitBarrier { barrier: at, .. }
                | BulkOp::ArriveExpecting { barrier: at, .. }
                | BulkOp::Arrive(at)
                | BulkOp::WaitPhase { barrier: at, .. }
                | BulkOp::Store { from: at, .. },
            ) => vec![*at],
            Self::Bulk(BulkOp::Load { to, barrier, .. }) => vec![*to, *barrier],
            Self::Bulk(BulkOp::Multiply { left, right, .. }) => vec![left.start, right.start],
            _ => Vec::new(),
        }
    }

    /// The values that it reads, not counting those of nested blocks.
    pub fn operands(&self) -> Vec<Value> {
        let mut operands: Vec<Value> = self.addresses().iter().map(|at| at.index).collect();
        match self {
            Self::Let(_, op) => operands.extend(op.operands()),
            Self::Assign(_, value)
            | Self::If { condition: value, .. }
            | Self::AsyncCopy { bytes: value, .. }
            | Self::Bulk(
                BulkOp::WaitPhase { parity: value, .. }
                | BulkOp::Multiply { accumulate: value, .. },
            ) => operands.push(*value),
            Self::Load { guard: value, .. } => {
                operands.extend(value);
            }
            Self::Store { values, guard, .. } => operands.extend(values.iter().chain(guard)),
            Self::Atomic { op: AtomicOp::CompareExchange(expected), operand, .. } => {
                operands.extend([*expected, *operand]);
            }
            Self::Atomic { operand, .. } => operands.push(*operand),
            Self::Shuffle { value, lane, .. } => operands.extend([*value, *lane]),
            Self::TileProduct(tile) => {
                operands.extend(tile.left.strides.iter().chain(&tile.right.strides));
                operands.extend(tile.extent);
            }
            Self::Bulk(BulkOp::Load { origin, .. } | BulkOp::Store { origin, .. }) => {
                operands.extend(origin);
            }
            _ => {}
        }
        operands
    }

    /// The variables that it both reads and writes, outside `Read` and `Assign`.
    pub fn updated_variables(&self) -> &[Variable] {
        match self {
            Self::Bulk(
                BulkOp::Multiply { accumulator: variables, .. }
                | BulkOp::WaitMultiplies { settled: variables, .. },
            ) => variables,
            _ => &[],
        }
    }
}
