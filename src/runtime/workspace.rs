//! A routine's scratch memory, all of which it takes before it does any work.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;
use smallvec::{SmallVec, smallvec};

use super::graph::turn;
use super::storage::Storage;
use super::{AsView, Buffer, Event, Queue, Region, View, ViewMut};
use crate::{Error, Result};

/// In lent memory, each part starts at a multiple of this.
const ALIGNMENT_BYTES: usize = 256;

/// The bytes of each part of a workspace, in the order in which they are taken. A part may be empty.
///
/// From the pool each part is an allocation, so that their sum may exceed the largest buffer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Requirement(SmallVec<[usize; 8]>);

impl Requirement {
    /// One part. Unless it comes first, the size of `T` is a power of two.
    pub fn of<T>(len: usize) -> Self {
        Self(smallvec![len.saturating_mul(size_of::<T>())])
    }

    /// Room for both at once.
    #[must_use]
    pub fn and(mut self, next: Self) -> Self {
        self.0.extend(next.0);
        self
    }

    /// Room for either.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        let part = |index| self.part(index).max(other.part(index));
        Self((0..self.0.len().max(other.0.len())).map(part).collect())
    }

    pub fn part(&self, index: usize) -> usize {
        self.0.get(index).copied().unwrap_or(0)
    }

    /// What a workspace query gives; `usize::MAX` if that overflows.
    pub fn bytes(&self) -> usize {
        let filled = self.0.iter().filter(|&&bytes| bytes > 0);
        filled.fold(0, |end, &bytes| aligned(end).saturating_add(bytes))
    }
}

fn aligned(offset: usize) -> usize {
    offset.checked_next_multiple_of(ALIGNMENT_BYTES).unwrap_or(usize::MAX)
}

/// A requirement, met from the pool.
#[derive(Default)]
pub(crate) struct Parts(Vec<Option<Storage>>);

impl Parts {
    pub fn new(queue: &Queue, needs: &Requirement) -> Result<Self> {
        queue.ensure_open()?;
        let parts = needs
            .0
            .iter()
            .map(|&bytes| (bytes > 0).then(|| queue.allocate::<u8>(bytes)).transpose());
        parts.collect::<Result<_>>().map(Self)
    }

    /// # Safety
    ///
    /// `self` outlives every use of the workspace, though it may move. It lends nothing else meanwhile.
    pub unsafe fn lend<'a>(&self) -> Workspace<'a> {
        // SAFETY: the parts are on the heap, and stay there until `self` is dropped.
        let parts: &'a [Option<Storage>] = unsafe { &*std::ptr::from_ref(&self.0[..]) };
        Workspace(parts.iter().map(|part| part.as_ref().map(Storage::region)).collect())
    }
}

/// The parts that a routine has yet to take.
pub(crate) struct Workspace<'a>(SmallVec<[Option<Region<'a>>; 8]>);

impl<'a> Workspace<'a> {
    /// The next part, as `len` elements; `None` for no elements.
    ///
    /// # Safety
    ///
    /// Each element must be written before it is read.
    pub unsafe fn take_any<T>(&mut self, len: usize) -> Option<ViewMut<'a, T>> {
        let part = (!self.0.is_empty()).then(|| self.0.remove(0)).flatten();
        // SAFETY: the caller's promise.
        (len > 0).then(|| unsafe { Self::view(part, len) })
    }

    /// The next part, which is not empty, as `len` elements.
    ///
    /// # Safety
    ///
    /// Each element must be written before it is read.
    pub unsafe fn take<T>(&mut self, len: usize) -> ViewMut<'a, T> {
        // SAFETY: the caller's promise.
        unsafe { Self::view(self.0.remove(0), len) }
    }

    unsafe fn view<T>(part: Option<Region<'a>>, len: usize) -> ViewMut<'a, T> {
        let bytes = len.saturating_mul(size_of::<T>());
        let part =
            part.filter(|part| bytes <= part.bytes).expect("a routine takes what it has required");
        ViewMut::new(View::new(part.part(0, bytes), len))
    }

    /// The parts that are left, for one step that then gives them back.
    pub fn reborrow(&mut self) -> Workspace<'_> {
        Workspace(self.0.iter().copied().collect())
    }

    /// The parts that are left.
    pub fn room(&self) -> Requirement {
        Requirement(self.0.iter().map(|part| part.map_or(0, |part| part.bytes)).collect())
    }
}

/// A user's buffer, for as long as [`Queue::with_workspace`] borrows it. A routine locks it.
pub(super) struct Loan(Mutex<Option<Region<'static>>>);

struct EndOnDrop<'a>(&'a Loan);

impl Drop for EndOnDrop<'_> {
    fn drop(&mut self) {
        *self.0.0.lock() = None;
    }
}

impl Queue {
    /// Lends a buffer to the routines that `call` runs on the queue it is given. Each takes its whole
    /// workspace from there, and nothing from the device's pool.
    ///
    /// One routine after another uses the same bytes, so the largest of their `*_workspace_bytes` is
    /// enough. A routine that needs more gives [`Error::InvalidSize`] before any work. The contents are
    /// unspecified afterwards.
    ///
    /// ```
    /// use compat::linalg;
    ///
    /// let queue = compat::get_default_queue()?;
    /// let (x, mut norm) = (queue.filled(1 << 20, 1.0f32)?, queue.zeros::<f32>(1)?);
    /// let mut scratch = queue.zeros(linalg::nrm2_workspace_bytes::<f32>(queue.device(), x.len()))?;
    /// queue.with_workspace(&mut scratch, |queue| linalg::nrm2(queue, &x, &mut norm))?;
    /// assert_eq!(norm.get(0)?, 1024.0);
    /// # Ok::<(), compat::Error>(())
    /// ```
    pub fn with_workspace<R>(
        &self,
        workspace: &mut Buffer<u8>,
        call: impl FnOnce(&Queue) -> Result<R>,
    ) -> Result<R> {
        let region = workspace.as_view().region();
        self.device().check_is(region.device(), "the workspace")?;
        // SAFETY: the region is used only under the loan's lock, and is taken out of it before the
        // borrow ends, even by a panic.
        let region = unsafe { std::mem::transmute::<Region<'_>, Region<'static>>(region) };
        let (loan, mut queue) = (Arc::new(Loan(Mutex::new(Some(region)))), self.clone());
        let _end = EndOnDrop(&loan);
        queue.loan = Some(loan.clone());
        call(&queue)
    }

    /// Takes a workspace, and then runs a routine's work in order, as one event.
    pub(crate) fn routine(
        &self,
        needs: &Requirement,
        run: impl FnOnce(&Queue, Workspace<'_>) -> Result<()>,
    ) -> Result<Event> {
        let loan = self.loan.as_ref().map(|loan| loan.0.lock());
        let lent =
            loan.as_deref().copied().flatten().map(|region| carve(region, needs)).transpose()?;
        let enqueue = |queue: &Queue| match lent {
            Some(workspace) => run(queue, workspace),
            None => {
                let parts = Parts::new(queue, needs)?;
                // SAFETY: the parts outlive the call.
                run(queue, unsafe { parts.lend() })
            }
        };
        turn::keeping(|| self.sequence(enqueue))
    }

    /// As [`Self::routine`], for one that writes its caller's memory before its last launch. So that no
    /// refusal comes half way, it is first run with every launch only compiled.
    ///
    /// `call` holds all that decides which kernels it launches, beside the type of `run`.
    pub(crate) fn rehearsed_routine<F>(
        &self,
        call: impl Hash,
        needs: &Requirement,
        mut run: F,
    ) -> Result<Event>
    where
        F: FnMut(&Queue, Workspace<'_>) -> Result<()>,
    {
        let (device, call) = (self.device(), FxBuildHasher.hash_one((typeid::of::<F>(), call)));
        self.routine(needs, |queue, mut workspace| {
            if !device.variants().has_rehearsed(call) {
                let mut rehearsal = queue.clone();
                rehearsal.is_rehearsal = true;
                run(&rehearsal, workspace.reborrow())?;
                device.variants().note_rehearsal(call);
            }
            queue.next_timeline().prepare_for_checks(device)?;
            run(queue, workspace)
        })
    }
}

fn carve<'a>(lent: Region<'a>, needs: &Requirement) -> Result<Workspace<'a>> {
    if needs.bytes() > lent.bytes {
        return Err(Error::InvalidSize(format!(
            "the routine needs a workspace of {} bytes, and was lent {}",
            needs.bytes(),
            lent.bytes
        )));
    }
    let mut end = 0;
    let part = |&bytes: &usize| {
        (bytes > 0).then(|| {
            end = aligned(end) + bytes;
            lent.part(end - bytes, bytes)
        })
    };
    Ok(Workspace(needs.0.iter().map(part).collect()))
}
