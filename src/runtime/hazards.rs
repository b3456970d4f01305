//! Who last read and wrote an allocation.

use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::lane::Lane;
use crate::Result;

/// Work that must end before some new work starts.
pub(super) struct Dependency {
    pub lane: Arc<Lane>,
    pub number: u64,
    /// Whether the new work uses its results, rather than only overwriting its inputs.
    pub passes_errors: bool,
}

/// At most one entry for each lane.
pub(super) type Dependencies = SmallVec<[Dependency; 2]>;

#[derive(Default)]
pub(super) struct Hazards(Mutex<SmallVec<[Use; 2]>>);

/// The numbers of a lane's last work on an allocation; 0 for none.
struct Use {
    lane: Arc<Lane>,
    touched: u64,
    written: u64,
}

impl Use {
    fn is_over(&self) -> bool {
        self.lane.has_completed(self.touched) && self.lane.has_settled(self.written)
    }
}

impl Hazards {
    /// Adds what a read or a write must wait for, but for the work of the lane `except`.
    pub fn collect(&self, writes: bool, except: Option<&Arc<Lane>>, into: &mut Dependencies) {
        let is_excepted = |lane| except.is_some_and(|except| Arc::ptr_eq(except, lane));
        let mut uses = self.0.lock();
        uses.retain(|entry| {
            except.is_some_and(|e| Arc::ptr_eq(e, &entry.lane)) || !entry.is_over()
        });
        for Use { lane, touched, written } in uses.iter().filter(|entry| !is_excepted(&entry.lane))
        {
            let number = if writes { *touched } else { *written };
            let passes_errors = !lane.has_settled(*written);
            match into.iter_mut().find(|known| Arc::ptr_eq(&known.lane, lane)) {
                Some(known) => {
                    known.number = known.number.max(number);
                    known.passes_errors |= passes_errors;
                }
                None if !passes_errors && lane.has_completed(number) => {}
                None => into.push(Dependency { lane: lane.clone(), number, passes_errors }),
            }
        }
    }

    pub fn dependencies(&self, writes: bool) -> Dependencies {
        let mut dependencies = Dependencies::new();
        self.collect(writes, None, &mut dependencies);
        dependencies
    }

    pub fn record(&self, lane: &Arc<Lane>, number: u64, writes: bool) {
        let written = if writes { number } else { 0 };
        let mut uses = self.0.lock();
        match uses.iter_mut().find(|entry| Arc::ptr_eq(&entry.lane, lane)) {
            Some(entry) => (entry.touched, entry.written) = (number, entry.written.max(written)),
            None => uses.push(Use { lane: lane.clone(), touched: number, written }),
        }
    }

    /// Waits until the host may read or write the memory. It leaves errors unreported.
    pub fn wait(&self, writes: bool) -> Result<()> {
        self.dependencies(writes).iter().try_for_each(|other| other.lane.wait(other.number))
    }

    /// Waits in the same way, and reports the errors of the work that wrote the memory.
    pub fn settle(&self, writes: bool) -> Result<()> {
        self.dependencies(writes).iter().try_for_each(|other| {
            other.lane.wait(other.number)?;
            if other.passes_errors { other.lane.report() } else { Ok(()) }
        })
    }

    /// Whether no lane but `except` can still be using the memory.
    pub fn is_idle(&self, except: Option<&Arc<Lane>>) -> bool {
        let is_excepted = |entry: &Use| except.is_some_and(|lane| Arc::ptr_eq(lane, &entry.lane));
        self.0.lock().iter().all(|entry| entry.is_over() || is_excepted(entry))
    }

    /// Gives up the contents: the next owner waits for the old work but does not get its errors.
    pub fn discard_contents(&mut self) {
        self.0.get_mut().iter_mut().for_each(|entry| entry.written = 0);
    }
}
