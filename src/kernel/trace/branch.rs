//! Records an `if`.

use super::{Id, Tracer};
use crate::ir::{Block, Statement, leaves};

/// One side of an `if`, and the primitives that it hands on to what follows, if it ever ends.
pub(crate) struct Side {
    pub block: Block,
    pub ids: Option<Vec<Id>>,
}

impl Tracer {
    /// Emits the `if`, and gives each primitive as it is afterwards; `None` if neither side ends.
    pub fn join(&mut self, condition: Id, mut sides: [Side; 2]) -> Option<Vec<Id>> {
        sides.iter_mut().for_each(|side| drop(side.ids.take_if(|_| leaves(&side.block))));
        let mut merged = sides.iter().find_map(|side| side.ids.clone());
        let mut carried = Vec::new();
        for (position, &id) in merged.iter().flatten().enumerate() {
            let mut ends = sides.iter().filter_map(|side| side.ids.as_ref());
            if !(self.is_visible(id) && ends.all(|ids| ids[position] == id)) {
                let mut carrier = self.carrier(id);
                for Side { block, ids } in &mut sides {
                    block
                        .extend(ids.iter().flat_map(|ids| self.carry(&mut carrier, ids[position])));
                }
                carried.push((position, carrier));
            }
        }
        let (condition, [then, otherwise]) = (self.value(condition), sides.map(|side| side.block));
        self.emit(Statement::If { condition, then, otherwise });
        for (position, carrier) in carried {
            merged.as_mut()?[position] = self.fetch(&carrier);
        }
        merged
    }

    /// Emits what `then` records, to run where `condition` holds.
    pub fn when(&mut self, condition: Id, then: impl FnOnce(&mut Self)) {
        match self.constant(condition) {
            Some(0) => {}
            Some(_) => then(self),
            None => {
                let condition = self.value(condition);
                self.open(super::Construct::Branch);
                then(self);
                let then = self.close();
                self.emit(Statement::If { condition, then, otherwise: Vec::new() });
            }
        }
    }
}
