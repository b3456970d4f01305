//! A device's compiled kernels, by what they were specialised to.

use std::any::{Any, TypeId};
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use once_cell::sync::OnceCell;
use parking_lot::RwLock;
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use super::{BufferSet, Program, untimed};
use crate::Result;

/// The most kernels that a device keeps. At that number, the quarter that is longest unused goes.
const MAX_ENTRIES: usize = 512;
const MAX_REHEARSALS: usize = 4096;

/// All that tells one compiled form of a kernel from another, but for its constants.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    /// The kernel's function, with its generic arguments.
    pub body: TypeId,
    pub local: [usize; 3],
    pub folded: bool,
    pub wide: bool,
    /// The buffers that it reads while another may write them.
    pub aliased: BufferSet,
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

struct Entry {
    variant: Variant,
    constants: Vec<Box<dyn Key>>,
    /// Filled outside the table's lock, so that a compile holds up only those who need its result.
    program: OnceCell<Program>,
    last_use: AtomicU64,
}

#[derive(Default)]
pub(crate) struct Variants(RwLock<Table>);

#[derive(Default)]
struct Table {
    buckets: FxHashMap<u64, Vec<Arc<Entry>>>,
    len: usize,
    /// It ticks with each new entry.
    clock: u64,
    /// The calls of routines whose kernels are all here.
    rehearsed: FxHashSet<u64>,
}

impl Table {
    /// Counts as a use.
    fn find(&self, hash: u64, variant: &Variant, constants: &[&dyn Key]) -> Option<&Arc<Entry>> {
        let entry = self.buckets.get(&hash)?.iter().find(|entry| {
            entry.variant == *variant
                && entry.constants.len() == constants.len()
                && entry.constants.iter().zip(constants).all(|(kept, &given)| kept.equals(given))
        })?;
        entry.last_use.store(self.clock, Relaxed);
        Some(entry)
    }

    /// Work that is still running keeps its own program.
    fn evict(&mut self) -> Vec<Arc<Entry>> {
        let mut all: Vec<_> = self
            .buckets
            .drain()
            .flat_map(|(hash, bucket)| bucket.into_iter().map(move |entry| (hash, entry)))
            .collect();
        all.sort_by_key(|(_, entry)| entry.last_use.load(Relaxed));
        let evicted = all.drain(..MAX_ENTRIES / 4).map(|(_, entry)| entry).collect();
        self.len = all.len();
        all.into_iter().for_each(|(hash, entry)| self.buckets.entry(hash).or_default().push(entry));
        self.rehearsed.clear();
        evicted
    }
}

impl Variants {
    /// The program that is kept for these, or else the one that `compile` makes.
    pub fn program(
        &self,
        variant: Variant,
        constants: &[&dyn Key],
        compile: impl FnOnce() -> Result<Program>,
    ) -> Result<Program> {
        let mut hasher = FxHasher::default();
        variant.hash(&mut hasher);
        constants.iter().for_each(|&constant| constant.feed(&mut hasher));
        let hash = hasher.finish();
        if let Some(entry) = self.0.read().find(hash, &variant, constants)
            && let Some(program) = entry.program.get()
        {
            return Ok(program.clone());
        }
        untimed(|| self.entry(hash, variant, constants).program.get_or_try_init(compile).cloned())
    }

    fn entry(&self, hash: u64, variant: Variant, constants: &[&dyn Key]) -> Arc<Entry> {
        // They are freed after the lock, since that can take a driver some time.
        let _evicted;
        let mut table = self.0.write();
        if let Some(entry) = table.find(hash, &variant, constants) {
            return entry.clone();
        }
        _evicted = (table.len >= MAX_ENTRIES).then(|| table.evict());
        (table.len, table.clock) = (table.len + 1, table.clock + 1);
        let constants = constants.iter().map(|&constant| constant.boxed()).collect();
        let entry =
            Entry { variant, constants, program: OnceCell::new(), last_use: table.clock.into() };
        table.buckets.entry(hash).or_default().push_mut(Arc::new(entry)).clone()
    }

    pub(super) fn has_rehearsed(&self, call: u64) -> bool {
        self.0.read().rehearsed.contains(&call)
    }

    pub(super) fn note_rehearsal(&self, call: u64) {
        let rehearsed = &mut self.0.write().rehearsed;
        if rehearsed.len() >= MAX_REHEARSALS {
            rehearsed.clear();
        }
        rehearsed.insert(call);
    }
}
