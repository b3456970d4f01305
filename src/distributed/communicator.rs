//! A group of ranks, and what they settle among themselves.

use std::cell::Cell;
use std::fmt;
use std::hash::Hash;
use std::marker::PhantomData;
use std::rc::Rc;

use mpi::environment::Universe;
use mpi::raw::AsRaw;
use mpi::topology::{Color, Communicator as _, SimpleCommunicator};

use super::progress::{Channel, Outcome};
use super::protocol::{self, Terms};
use super::wire;
use crate::{Device, Result};

/// The data that one rank has moved, or helped to move.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Its sends, receives and collective transfers that were not empty.
    pub messages: u64,
    /// Their sizes. A collective's counts once, however MPI routes it.
    pub bytes: u64,
}

/// MPI's own communicators. They are duplicates, so nothing here can meet a message of the program's.
pub(super) struct Links {
    pub messages: SimpleCommunicator,
    pub replies: SimpleCommunicator,
    pub collectives: SimpleCommunicator,
    pub rank: usize,
    pub size: usize,
    /// The rank in the whole job, by which errors name it.
    pub world_rank: usize,
    traffic: Rc<Cell<Traffic>>,
}

impl Links {
    pub fn count(&self, bytes: usize) {
        let Traffic { messages, bytes: before } = self.traffic.get();
        if bytes > 0 && self.size > 1 {
            self.traffic.set(Traffic { messages: messages + 1, bytes: before + bytes as u64 });
        }
    }

    /// # Safety
    ///
    /// The future runs to its end, on the channel for collectives.
    pub async unsafe fn agree(&self, terms: Result<Terms>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { protocol::agree(self.collectives.as_raw(), self.rank, (terms, self.world_rank)) }
            .await
    }
}

/// Ranks that exchange device memory. It stays on the thread that made it, which makes all its calls to MPI.
pub struct Communicator<'u> {
    pub(super) links: Rc<Links>,
    pub(super) is_cuda_aware: bool,
    universe: PhantomData<&'u Universe>,
}

impl<'u> Communicator<'u> {
    /// Every rank of the job. They must all call it.
    pub fn world(universe: &'u Universe) -> Self {
        Self::new(universe, &universe.world())
    }

    /// The ranks of a communicator of your own. They must all call it.
    pub fn new(_universe: &'u Universe, ranks: &SimpleCommunicator) -> Self {
        Self::over(ranks.duplicate(), Rc::default(), false)
    }

    fn over(
        collectives: SimpleCommunicator,
        traffic: Rc<Cell<Traffic>>,
        is_cuda_aware: bool,
    ) -> Self {
        let [rank, size, world_rank] =
            [collectives.rank(), collectives.size(), SimpleCommunicator::world().rank()]
                .map(|it| it as usize);
        let (messages, replies) = (collectives.duplicate(), collectives.duplicate());
        let links = Links { messages, replies, collectives, rank, size, world_rank, traffic };
        Self { links: Rc::new(links), is_cuda_aware, universe: PhantomData }
    }

    /// Gives MPI the device's memory itself, where the device has addresses. Reductions are still staged.
    ///
    /// # Safety
    ///
    /// The MPI must be CUDA-aware, in its non-blocking sends, receives and broadcasts.
    #[must_use]
    pub unsafe fn cuda_aware(mut self) -> Self {
        self.is_cuda_aware = true;
        self
    }

    /// This rank's place, from 0.
    pub fn rank(&self) -> usize {
        self.links.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.links.size
    }

    /// What this rank has moved so far, through this communicator and every [`Grid`](super::Grid) of it.
    pub fn traffic(&self) -> Traffic {
        self.links.traffic.get()
    }

    /// Makes this rank's device current, and gives it. All ranks must call it.
    ///
    /// The ranks of a node take its [`gpus`](crate::gpus) in turn. A node with none uses its default device.
    pub fn select_device(&self) -> Result<Device> {
        // MPI's blocking calls would not advance our transfers, which another rank may be waiting for.
        self.agree(Ok(()))?;
        let place = self.links.collectives.split_shared(self.rank() as i32).rank() as usize;
        let choose = || {
            let gpus = crate::gpus()?;
            let device = gpus
                .get(place % gpus.len().max(1))
                .cloned()
                .map_or_else(crate::get_current_device, Ok)?;
            crate::select_device(&device)?;
            device.default_queue().map(|_| device)
        };
        self.agree(choose())
    }

    /// Gives this rank its own result if every rank's is `Ok`. Otherwise all get an error. All ranks must call it.
    ///
    /// Pass it the result of your own work between two transfers, so that nobody waits for a rank that has given up.
    pub fn agree<R>(&self, result: Result<R>) -> Result<R> {
        self.agree_on((), result)
    }

    /// [`Self::agree`], for a call whose `arguments` must be the same on all ranks.
    pub(super) fn agree_on<R>(&self, arguments: impl Hash, result: Result<R>) -> Result<R> {
        let terms = result.as_ref().map(|_| Terms::new::<()>(0, arguments)).map_err(Clone::clone);
        let links = self.links.clone();
        // SAFETY: an outcome's future runs to its end.
        Outcome::start(self.all(), async move { unsafe { links.agree(terms) }.await })
            .wait()
            .and(result)
    }

    /// The greatest of each number over all ranks, which have equally many.
    pub(super) fn maxima(&self, own: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let (links, own) = (
            self.links.clone(),
            own.into_iter().map(|it| it.min(i64::MAX as usize) as i64).collect(),
        );
        let greatest = Outcome::start(self.all(), async move {
            // SAFETY: an outcome's future runs to its end, and this one holds the communicator.
            unsafe { wire::maxima(links.collectives.as_raw(), own) }.await
        });
        greatest.wait().into_iter().map(|it| it as usize).collect()
    }

    /// The ranks that give the same `part`, in their order here. They have all just agreed.
    pub(super) fn split(&self, part: usize) -> Self {
        let ranks = self.links.collectives.split_by_color(Color::with_value(part as i32));
        Self::over(
            ranks.expect("a rank that has a colour is in a part"),
            self.links.traffic.clone(),
            self.is_cuda_aware,
        )
    }

    pub(super) fn address(&self) -> usize {
        Rc::as_ptr(&self.links).addr()
    }

    pub(super) fn all(&self) -> Channel {
        Channel::All(self.address())
    }
}

impl Drop for Communicator<'_> {
    /// Having one makes the borrow of the universe last until MPI's communicators are freed.
    fn drop(&mut self) {}
}

impl fmt::Debug for Communicator<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Communicator")
            .field("rank", &self.rank())
            .field("size", &self.size())
            .finish_non_exhaustive()
    }
}
