//! Removes the statements whose results nothing uses, in time linear in the kernel's size.

use smallvec::SmallVec;

use crate::ir::{Block, Kernel, Op, Statement, walk};

type Nodes = SmallVec<[usize; 4]>;

/// Values and variables in one numbering, variables last.
struct Liveness {
    live: Vec<bool>,
    first_variable: usize,
}

impl Liveness {
    /// What a removable statement produces; `None` if it must stay.
    fn products(&self, statement: &Statement) -> Option<Nodes> {
        match statement {
            Statement::Let(..) | Statement::Load { .. } | Statement::Shuffle { .. } => {
                Some(statement.results().iter().map(|value| value.index()).collect())
            }
            Statement::Assign(variable, _) => {
                Some(Nodes::from_slice(&[self.first_variable + variable.index()]))
            }
            _ => None,
        }
    }

    fn inputs(&self, statement: &Statement) -> Nodes {
        let variables = match statement {
            Statement::Let(_, Op::Read(variable)) => std::slice::from_ref(variable),
            other => other.updated_variables(),
        };
        let variables = variables.iter().map(|variable| self.first_variable + variable.index());
        statement.operands().iter().map(|value| value.index()).chain(variables).collect()
    }

    /// Whether it removed a branch, whose condition may now be dead too.
    fn sweep(&self, block: &mut Block) -> bool {
        let mut has_lost_a_branch = false;
        block.retain_mut(|statement| {
            statement.blocks_mut().for_each(|inner| has_lost_a_branch |= self.sweep(inner));
            if matches!(statement, Statement::If { .. }) && statement.blocks().all(Vec::is_empty) {
                has_lost_a_branch = true;
                return false;
            }
            self.products(statement).is_none_or(|made| made.iter().any(|&at| self.live[at]))
        });
        has_lost_a_branch
    }
}

pub fn prune(kernel: &mut Kernel) {
    if prune_once(kernel) {
        prune_once(kernel);
    }
}

fn prune_once(kernel: &mut Kernel) -> bool {
    let first_variable = kernel.values.len();
    let count = first_variable + kernel.variables.len();
    let mut liveness = Liveness { live: vec![false; count], first_variable };
    let mut needs = vec![Nodes::new(); count];
    let mut pending = Vec::new();
    walk(&kernel.body, &mut |statement| {
        let inputs = liveness.inputs(statement);
        match liveness.products(statement) {
            Some(products) => products.iter().for_each(|&at| needs[at].extend_from_slice(&inputs)),
            None => pending.extend(inputs),
        }
    });
    while let Some(at) = pending.pop() {
        liveness.live[at] = true;
        pending.extend(needs[at].drain(..));
    }
    liveness.sweep(&mut kernel.body)
}
