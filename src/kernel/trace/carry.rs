//! Takes a primitive out of a block or round a loop, in a variable.
//!
//! An element that is borrowed with `&mut` must be stored back only by the work-items that wrote it.
//! So whether it has been written travels with it.

use smallvec::SmallVec;

use super::{Id, Tracer};
use crate::ScalarType::Bool;
use crate::ir::{Statement, Variable};

/// What is known of a value that may still be the loaded primitive of a borrowed element.
#[derive(Clone, Copy)]
pub(crate) struct Borrow {
    pub loaded: Id,
    pub is_written: Id,
    /// The value, where it is written. This does not depend on the load.
    pub written: Id,
}

pub(crate) struct Carrier {
    variable: Variable,
    /// For a [`Borrow`]'s `is_written` and `written`, while any element is borrowed.
    shadows: Option<[Variable; 2]>,
    loaded: Option<Id>,
}

impl Tracer {
    /// Notes a primitive that has been loaded for a borrow.
    pub fn begin_borrow(&mut self, loaded: Id) {
        let (is_written, written) = (self.literal(Bool, 0), self.literal_like(loaded, 0));
        self.borrows.insert(loaded, Borrow { loaded, is_written, written });
    }

    /// What `id` is to the element that was `loaded`. Any other value counts as written.
    pub fn borrow_of(&mut self, id: Id, loaded: Id) -> Borrow {
        let known = self.borrows.get(&id).copied().filter(|borrow| borrow.loaded == loaded);
        known.unwrap_or_else(|| Borrow { loaded, is_written: self.literal(Bool, 1), written: id })
    }

    /// A select that counts as writing a borrowed element only where it takes `new`.
    pub fn replace_if(&mut self, condition: Id, new: Id, old: Id) -> Id {
        let result = self.select(condition, new, old);
        if let Some(&before) = self.borrows.get(&old).filter(|_| result != new) {
            let after = self.borrow_of(new, before.loaded);
            let is_written = self.select(condition, after.is_written, before.is_written);
            let written = self.select(condition, after.written, before.written);
            self.borrows.insert(result, Borrow { is_written, written, ..before });
        }
        result
    }

    /// A carrier for primitives of the type of `like`.
    pub fn carrier(&mut self, like: Id) -> Carrier {
        let ty = self.kernel.values.get(like.value.index()).copied().unwrap_or(Bool);
        let shadows = (self.borrowed_elements > 0).then(|| [Bool, ty].map(|ty| self.variable(ty)));
        Carrier { variable: self.variable(ty), shadows, loaded: None }
    }

    /// The statements that put `id` in a carrier, for the block in which it is in scope.
    pub fn carry(&mut self, carrier: &mut Carrier, id: Id) -> SmallVec<[Statement; 1]> {
        let mut assignments = SmallVec::from([Statement::Assign(carrier.variable, id.value)]);
        if let Some(shadows) = carrier.shadows {
            carrier.loaded = carrier.loaded.or(self.borrows.get(&id).map(|borrow| borrow.loaded));
            let Borrow { is_written, written, .. } =
                self.borrow_of(id, carrier.loaded.unwrap_or(id));
            let pairs = shadows.into_iter().zip([is_written, written]);
            assignments.extend(pairs.map(|(shadow, id)| Statement::Assign(shadow, id.value)));
        }
        assignments
    }

    /// Puts `id` in a carrier here.
    pub fn put(&mut self, carrier: &mut Carrier, id: Id) {
        self.value(id);
        self.carry(carrier, id).into_iter().for_each(|assignment| self.emit(assignment));
    }

    pub fn fetch(&mut self, carrier: &Carrier) -> Id {
        let id = self.read(carrier.variable);
        if let Some((shadows, loaded)) = carrier.shadows.zip(carrier.loaded) {
            let [is_written, written] = shadows.map(|shadow| self.read(shadow));
            self.borrows.insert(id, Borrow { loaded, is_written, written });
        }
        id
    }
}
