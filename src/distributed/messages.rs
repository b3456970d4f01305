//! The transfers. Each takes all its memory, waits for the device, settles its terms, and only then moves data.
//!
//! Every future here is run to its end by an [`Outcome`], and holds its links and its parcels until then. That is all
//! that the unsafe calls need.

use mpi::datatype::Equivalence;
use mpi::ffi;
use mpi::raw::AsRaw;

use super::parcel::{Parcel, len_of};
use super::progress::{Channel, Outcome};
use super::protocol::{Terms, shake_hands};
use super::wire::{self, Calls};
use super::{Communicator, Incoming, Outgoing, Reducible, Reduction, Request};
use crate::prelude::*;
use crate::{DeviceKind, Error, Result};

/// The greatest tag that every MPI has. Our own routines use it.
pub(super) const OWN_TAG: u16 = 32767;

async fn ready<T: Value>(parcel: Result<Parcel<T>>) -> Result<Parcel<T>> {
    parcel?.ready().await
}

fn terms<T: Value>(parcel: &Result<Parcel<T>>, rest: impl std::hash::Hash) -> Result<Terms> {
    parcel.as_ref().map(|parcel| Terms::new::<T>(parcel.len(), rest)).map_err(Clone::clone)
}

fn is_cpu(queue: &Queue) -> bool {
    queue.device().info().kind == DeviceKind::Cpu
}

impl Communicator<'_> {
    fn parcel_of<T: Value>(&self, queue: &Queue, from: Matrix<'_, T>) -> Result<Parcel<T>> {
        Parcel::of(queue, from, self.is_cuda_aware || is_cpu(queue))?.started()
    }

    fn parcel_for<T: Value>(&self, queue: &Queue, to: Matrix<'_, T>) -> Result<Parcel<T>> {
        Parcel::for_matrix(queue, to, self.is_cuda_aware || is_cpu(queue))?.started()
    }

    pub(super) fn check_rank(&self, rank: usize) -> Result<()> {
        match rank < self.size() {
            true => Ok(()),
            false => Err(Error::InvalidArgument(format!(
                "there is no rank {rank} among {}",
                self.size()
            ))),
        }
    }

    fn check_peer(&self, rank: usize, tag: u16) -> Result<()> {
        match tag < OWN_TAG {
            true => self.check_rank(rank),
            false => Err(Error::InvalidArgument(format!(
                "the tag is {tag}, and must be below {OWN_TAG}"
            ))),
        }
    }

    /// Starts to send `data`, as it is after the work enqueued so far. It may be changed at once.
    ///
    /// The request ends only once rank `to` has started its receive. Messages with one tag arrive in order.
    pub fn send<'d, T: Value>(
        &self,
        queue: &Queue,
        data: impl Into<Outgoing<'d, T>>,
        to: usize,
        tag: u16,
    ) -> Request<'_> {
        match self.check_peer(to, tag) {
            Ok(()) => self.send_or_fail(queue, Ok(data.into().0), to, tag),
            Err(error) => Request::refused(error),
        }
    }

    /// Starts to receive a message of rank `from`, which must have the same type and length as `data`.
    pub fn receive<'a, T: Value>(
        &'a self,
        queue: &'a Queue,
        data: impl Into<Incoming<'a, T>>,
        from: usize,
        tag: u16,
    ) -> Request<'a> {
        match self.check_peer(from, tag) {
            Ok(()) => self.receive_or_fail(queue, Ok(data.into().0), from, tag),
            Err(error) => Request::refused(error),
        }
    }

    /// Sends the data, or else tells the peer of the error.
    pub(super) fn send_or_fail<T: Value>(
        &self,
        queue: &Queue,
        data: Result<Matrix<'_, T>>,
        to: usize,
        tag: u16,
    ) -> Request<'_> {
        let (links, peer) = (self.links.clone(), [to as i32, tag.into()]);
        let parcel = data.and_then(|data| self.parcel_of(queue, data));
        let send = async move {
            let (parcel, comms) =
                (ready(parcel).await, [&links.messages, &links.replies].map(AsRaw::as_raw));
            // SAFETY: see the top of this file.
            unsafe { shake_hands(comms, peer, (terms(&parcel, ()), links.world_rank)) }.await?;
            let (parcel, mut calls) = (parcel?, Calls::default());
            // SAFETY: likewise.
            unsafe { calls.send(links.messages.as_raw(), parcel.bytes, peer) };
            calls.finish().await;
            links.count(parcel.bytes.len);
            Ok(())
        };
        Request::new(Outcome::start(Channel::To(self.address(), peer), send), Ok)
    }

    /// Receives the data, or else tells the peer of the error.
    pub(super) fn receive_or_fail<'a, T: Value>(
        &'a self,
        queue: &'a Queue,
        data: Result<MatrixMut<'a, T>>,
        from: usize,
        tag: u16,
    ) -> Request<'a> {
        let (links, peer) = (self.links.clone(), [from as i32, tag.into()]);
        let parcel = data
            .as_ref()
            .map_err(Clone::clone)
            .and_then(|data| self.parcel_for(queue, data.as_matrix()));
        let receive = async move {
            let (parcel, comms) =
                (ready(parcel).await, [&links.replies, &links.messages].map(AsRaw::as_raw));
            // SAFETY: see the top of this file.
            unsafe { shake_hands(comms, peer, (terms(&parcel, ()), links.world_rank)) }.await?;
            let (parcel, mut calls) = (parcel?, Calls::default());
            // SAFETY: likewise.
            unsafe { calls.receive(links.messages.as_raw(), parcel.bytes, peer) };
            calls.finish().await;
            links.count(parcel.bytes.len);
            Ok(parcel)
        };
        Request::new(Outcome::start(Channel::From(self.address(), peer), receive), |parcel| {
            parcel.unpack(queue, data?)
        })
    }

    /// Starts to copy the `root`'s data into every other rank's.
    pub fn broadcast<'a, T: Value>(
        &'a self,
        queue: &'a Queue,
        data: impl Into<Incoming<'a, T>>,
        root: usize,
    ) -> Request<'a> {
        let (links, data, is_root) = (self.links.clone(), data.into().0, root == self.rank());
        let parcel = self.check_rank(root).and_then(|()| match is_root {
            true => self.parcel_of(queue, data.as_matrix()),
            false => self.parcel_for(queue, data.as_matrix()),
        });
        let broadcast = async move {
            let parcel = ready(parcel).await;
            // SAFETY: see the top of this file.
            unsafe { links.agree(terms(&parcel, ("broadcast", root))) }.await?;
            let (parcel, mut calls) = (parcel?, Calls::default());
            // SAFETY: likewise.
            unsafe { calls.broadcast(links.collectives.as_raw(), parcel.bytes, root as i32) };
            calls.finish().await;
            links.count(parcel.bytes.len);
            Ok(parcel)
        };
        Request::new(Outcome::start(self.all(), broadcast), move |parcel| {
            if is_root { Ok(()) } else { parcel.unpack(queue, data) }
        })
    }

    /// Starts to replace each element of every rank's data by its reduction over all ranks.
    pub fn all_reduce<'a, T: Reducible>(
        &'a self,
        queue: &'a Queue,
        data: impl Into<Incoming<'a, T>>,
        reduction: Reduction,
    ) -> Request<'a> {
        let (links, data) = (self.links.clone(), data.into().0);
        // MPI's non-blocking reductions compute on the host.
        let own = match reduction != Reduction::Sum && size_of::<T>() != size_of::<T::Part>() {
            true => Err(Error::InvalidArgument(format!("complex numbers have no {reduction:?}"))),
            false => Parcel::of(queue, data.as_matrix(), is_cpu(queue)).and_then(Parcel::started),
        };
        let total =
            Parcel::for_matrix(queue, data.as_matrix(), is_cpu(queue)).and_then(Parcel::started);
        let reduce = async move {
            let (own, total) = (ready(own).await, ready(total).await);
            // SAFETY: see the top of this file.
            unsafe { links.agree(terms(&own, ()).and(terms(&total, reduction))) }.await?;
            let (own, total, mut calls) = (own?, total?, Calls::default());
            let ty = (T::Part::equivalent_datatype().as_raw(), size_of::<T::Part>());
            // SAFETY: likewise. The operations are constants of MPI's.
            unsafe {
                let op = match reduction {
                    Reduction::Sum => ffi::RSMPI_SUM,
                    Reduction::Min => ffi::RSMPI_MIN,
                    Reduction::Max => ffi::RSMPI_MAX,
                };
                calls.all_reduce(links.collectives.as_raw(), [own.bytes, total.bytes], ty, op);
            }
            calls.finish().await;
            links.count(total.bytes.len);
            Ok(total)
        };
        Request::new(Outcome::start(self.all(), reduce), |total| total.unpack(queue, data))
    }

    /// Starts to put every rank's `part`, in the order of the ranks, into the `whole` of the `root`.
    ///
    /// The parts may differ in length, and together must fill it. The other ranks' `whole` is left alone, and may be empty.
    pub fn gather<'a, 'd, T: Value>(
        &'a self,
        queue: &'a Queue,
        part: impl Into<Outgoing<'d, T>>,
        whole: impl Into<Incoming<'a, T>>,
        root: usize,
    ) -> Request<'a> {
        let (links, part, whole) = (self.links.clone(), part.into().0, whole.into().0);
        let lens = (0..self.size())
            .map(|rank| if rank == self.rank() { len_of(part) as i64 } else { 0 })
            .collect();
        let part = self.check_rank(root).and_then(|()| self.parcel_of(queue, part));
        let room = (root == self.rank()).then(|| self.parcel_for(queue, whole.as_matrix()));
        let gather = async move {
            let (part, comm) = (ready(part).await, links.collectives.as_raw());
            let room = if let Some(room) = room { ready(room).await.map(Some) } else { Ok(None) };
            let terms =
                part.as_ref().and(room.as_ref()).map(|_| Terms::new::<T>(0, ("gather", root)));
            // SAFETY: see the top of this file.
            let lens = unsafe {
                links.agree(terms.map_err(Clone::clone)).await?;
                wire::maxima(comm, lens).await
            };
            let (part, room, total, mut calls) =
                (part?, room?, lens.iter().sum::<i64>() as usize, Calls::default());
            let fills = match room.as_ref().map_or(total, Parcel::len) {
                len if len == total => Ok(Terms::default()),
                len => Err(Error::InvalidSize(format!(
                    "the parts have {total} elements, and the whole has {len}"
                ))),
            };
            // SAFETY: likewise, and the parts fill the room.
            unsafe {
                links.agree(fills).await?;
                let mut offset = 0;
                for (rank, (bytes, room)) in lens
                    .iter()
                    .map(|&len| len as usize * size_of::<T>())
                    .zip(room.iter().cycle())
                    .enumerate()
                {
                    calls.receive(comm, room.bytes.part(offset, bytes), [rank as i32, 0]);
                    offset += bytes;
                }
                calls.send(comm, part.bytes, [root as i32, 0]);
            }
            calls.finish().await;
            links.count(room.as_ref().unwrap_or(&part).bytes.len);
            Ok(room)
        };
        Request::new(Outcome::start(self.all(), gather), |room| {
            room.map_or(Ok(()), |room| room.unpack(queue, whole))
        })
    }
}
