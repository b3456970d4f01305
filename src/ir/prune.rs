//! Removes the statements whose results nothing uses.

use super::{Block, Kernel, Op, Statement, walk};

/// Values and variables in one numbering, variables last.
struct Liveness {
    live: Vec<bool>,
    first_variable: usize,
}

impl Liveness {
    /// What a removable statement produces; `None` if it must stay.
    fn products(&self, statement: &Statement) -> Option<Vec<usize>> {
        match statement {
            Statement::Let(..) | Statement::Load { .. } | Statement::Shuffle { .. } => {
                Some(statement.results().iter().map(|value| value.index()).collect())
            }
            Statement::Assign(variable, _) => Some(vec![self.first_variable + variable.index()]),
            _ => None,
        }
    }

    fn inputs(&self, statement: &Statement) -> Vec<usize> {
        let variables = match statement {
            Statement::Let(_, Op::Read(variable)) => std::slice::from_ref(variable),
            other => other.updated_variables(),
        };
        let variables = variables.iter().map(|variable| self.first_variable + variable.index());
        statement.operands().iter().map(|value| value.index()).chain(variables).collect()
    }

    fn sweep(&self, block: &mut Block) {
        block.retain_mut(|statement| match statement {
            Statement::If { then, otherwise, .. } => {
                self.sweep(then);
                self.sweep(otherwise);
                !(then.is_empty() && otherwise.is_empty())
            }
            Statement::Loop(body) => {
                self.sweep(body);
                true
            }
            _ => self.products(statement).is_none_or(|made| made.iter().any(|&at| self.live[at])),
        });
    }
}

impl Kernel {
    /// Drops dead values, loads and variables, in time linear in the kernel's size.
    pub fn prune(&mut self) {
        let first_variable = self.values.len();
        let count = first_variable + self.variables.len();
        let mut liveness = Liveness { live: vec![false; count], first_variable };
        let mut needs = vec![Vec::new(); count];
        let mut pending = Vec::new();
        walk(&self.body, &mut |statement| {
            let inputs = liveness.inputs(statement);
            match liveness.products(statement) {
                Some(products) => products.iter().for_each(|&at| needs[at].extend(&inputs)),
                None => pending.extend(inputs),
            }
        });
        while let Some(at) = pending.pop() {
            liveness.live[at] = true;
            pending.append(&mut needs[at]);
        }
        liveness.sweep(&mut self.body);
    }
}
