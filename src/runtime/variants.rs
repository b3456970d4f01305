//! A device's compiled kernels, by what they were specialised to.

use std::any::{Any, TypeId};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use once_cell::sync::OnceCell;
use parking_lot::RwLock;
use rustc_hash::{FxHashMap, FxHasher};

use super::Program;

/// All that tells one compiled form of a kernel from another, but for its constants.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    /// The kernel's function, with its generic arguments.
    pub body: TypeId,
    pub local: [usize; 3],
    pub folded: bool,
    pub wide: bool,
}

/// A constant of any type.
pub(crate) trait Key: Any + Send + Sync {
    fn feed(&self, hasher: &mut dyn Hasher);
    fn equals(&self, other: &dyn Key) -> bool;
    fn boxed(&self) -> Box<dyn Key>;
}

impl<C: Hash + Eq + Clone + Send + Sync + 'static> Key for C {
    fn feed(&self, mut hasher: &mut dyn Hasher) {
        self.hash(&mut hasher);
    }

    fn equals(&self, other: &dyn Key) -> bool {
        (other as &dyn Any).downcast_ref() == Some(self)
    }

    fn boxed(&self) -> Box<dyn Key> {
        Box::new(self.clone())
    }
}

pub(crate) struct Entry {
    variant: Variant,
    constants: Vec<Box<dyn Key>>,
    /// Filled outside the table's lock, so that a compile holds up only those who need its result.
    pub program: OnceCell<Program>,
}

#[derive(Default)]
pub(crate) struct Variants(RwLock<FxHashMap<u64, Vec<Arc<Entry>>>>);

impl Variants {
    pub fn entry(&self, variant: Variant, constants: &[&dyn Key]) -> Arc<Entry> {
        let mut hasher = FxHasher::default();
        variant.hash(&mut hasher);
        constants.iter().for_each(|&constant| constant.feed(&mut hasher));
        let hash = hasher.finish();
        let matches = |entry: &&Arc<Entry>| {
            entry.variant == variant
                && entry.constants.len() == constants.len()
                && entry.constants.iter().zip(constants).all(|(kept, &given)| kept.equals(given))
        };
        let find = |bucket: &Vec<Arc<Entry>>| bucket.iter().find(matches).cloned();
        if let Some(entry) = self.0.read().get(&hash).and_then(find) {
            return entry;
        }
        let mut table = self.0.write();
        let bucket = table.entry(hash).or_default();
        find(bucket).unwrap_or_else(|| {
            let constants = constants.iter().map(|&constant| constant.boxed()).collect();
            let entry = Entry { variant, constants, program: OnceCell::new() };
            bucket.push_mut(Arc::new(entry)).clone()
        })
    }
}
