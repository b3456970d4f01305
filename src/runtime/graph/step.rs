//! The commands of a graph, and the memory that it keeps for them.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Result;
use crate::ir::TensorMap;
use crate::runtime::storage::Storage;
use crate::runtime::{Access, Program, Queue, Rows};

/// What a step does with its accesses.
pub(in crate::runtime) enum Command {
    Zero,
    /// From the first to the second. The rows count bytes.
    Copy(Rows),
    /// The arguments of a [`Queue::launch`] whose conditions hold.
    Launch {
        program: Program,
        groups: [u32; 3],
        scalars: Vec<u64>,
        tensor_maps: Vec<TensorMap>,
    },
}

/// An [`Access`] to one of the graph's storages.
#[derive(Clone, Copy)]
struct Use {
    storage: usize,
    start: usize,
    end: usize,
    writes: bool,
}

#[derive(Default)]
pub(super) struct Steps {
    all: Vec<(Command, Vec<Use>)>,
    /// Each with one use that covers all of the steps' uses of it.
    storages: Vec<(Storage, Use)>,
    /// The place in `storages` of each allocation's address.
    places: FxHashMap<usize, usize>,
}

impl Steps {
    pub fn push(&mut self, command: Command, accesses: &[Access<'_>]) {
        let uses = accesses.iter().map(|&access| self.hold(access)).collect();
        self.all.push((command, uses));
    }

    /// Keeps the memory of an access, and gives the place of its storage.
    pub fn keep(&mut self, access: Access<'_>) -> usize {
        self.hold(access).storage
    }

    fn hold(&mut self, Access { region, writes }: Access<'_>) -> Use {
        let address = std::ptr::from_ref(region.storage.memory()).addr();
        let storage = *self.places.entry(address).or_insert(self.storages.len());
        let new = Use { storage, start: region.range().start, end: region.range().end, writes };
        match self.storages.get_mut(storage) {
            Some((_, all)) => {
                (all.start, all.end) = (all.start.min(new.start), all.end.max(new.end));
                all.writes |= writes;
            }
            None => self.storages.push((region.storage.share(), new)),
        }
        new
    }

    pub fn storage(&self, place: usize) -> &Storage {
        &self.storages[place].0
    }

    fn access(&self, &Use { storage, start, end, writes }: &Use) -> Access<'_> {
        Access { region: self.storage(storage).region().part(start, end - start), writes }
    }

    /// The accesses of all the steps together: one for each allocation.
    pub fn accesses(&self) -> impl Iterator<Item = Access<'_>> {
        self.storages.iter().map(|(_, all)| self.access(all))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Command, SmallVec<[Access<'_>; 8]>)> {
        self.all
            .iter()
            .map(|(command, uses)| (command, uses.iter().map(|it| self.access(it)).collect()))
    }

    /// Puts each step on a queue of the graph's device, as it was put on the one that recorded it.
    pub fn enqueue(&self, queue: &Queue) -> Result<()> {
        for (command, accesses) in self.iter() {
            match command {
                Command::Zero => queue.zero_bytes(accesses[0].region),
                Command::Copy(rows) => {
                    queue.copy_rows(accesses[0].region, accesses[1].region, *rows)
                }
                Command::Launch { program, groups, scalars, tensor_maps } => {
                    let scalars = &mut SmallVec::from_slice(scalars);
                    // SAFETY: it is the launch that was recorded, on the same memory and the same device.
                    unsafe {
                        queue.launch(program.clone(), *groups, &accesses, scalars, tensor_maps)
                    }
                }
            }?;
        }
        Ok(())
    }
}
