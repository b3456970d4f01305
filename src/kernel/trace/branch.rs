//! Records an `if`.

use super::{Id, Tracer};
use crate::ir::{Block, Statement};

/// Two branches of at most this many operations, none with an effect, become selects.
const MAX_SPECULATED: usize = 8;

/// One side of an `if`, and the primitives that it hands on to what follows.
pub(crate) struct Side {
    pub block: Block,
    pub ids: Vec<Id>,
}

impl Side {
    pub fn falls_through(&self) -> bool {
        !self.block.last().is_some_and(Statement::leaves_block)
    }
}

impl Tracer {
    pub fn open_side(&mut self, condition: Id, taken: bool) {
        self.open(false);
        self.learn(condition, taken);
    }

    /// Emits the `if`, and gives each primitive as it is afterwards.
    pub fn join(&mut self, condition: Id, [mut then, mut otherwise]: [Side; 2]) -> Vec<Id> {
        let pairs: Vec<_> = then.ids.iter().copied().zip(otherwise.ids.clone()).collect();
        let statements = || then.block.iter().chain(&otherwise.block);
        if statements().count() <= MAX_SPECULATED
            && statements().all(|s| matches!(s, Statement::Let(..)))
        {
            self.splice(then.block);
            self.splice(otherwise.block);
            return pairs.into_iter().map(|(a, b)| self.select(condition, a, b)).collect();
        }

        let mut merged = Vec::new();
        let mut carried = Vec::new();
        for (position, (a, b)) in pairs.into_iter().enumerate() {
            let only = match (then.falls_through(), otherwise.falls_through()) {
                (true, true) => (a == b).then_some(a),
                (true, false) => Some(a),
                (false, _) => Some(b),
            };
            merged.push(only.unwrap_or(a));
            if !only.is_some_and(|id| self.is_visible(id)) {
                let variable = self.variable(self.kernel.type_of(a.unchecked()));
                for (arm, id) in [(&mut then, a), (&mut otherwise, b)] {
                    if arm.falls_through() {
                        arm.block.push(Statement::Assign(variable, id.unchecked()));
                    }
                }
                carried.push((position, variable));
            }
        }
        if then.falls_through() != otherwise.falls_through() {
            self.learn(condition, then.falls_through());
        }
        let (condition, site) = (self.value(condition), self.site);
        self.emit(Statement::If { condition, then: then.block, otherwise: otherwise.block, site });
        for (position, variable) in carried {
            merged[position] = self.read(variable);
        }
        merged
    }
}
