//! The arrays that a kernel indexes: in global, shared and private memory.

mod atomic;
mod matrix;
mod place;
mod slices;
mod vector;

use std::marker::PhantomData;

use elsa::sync::FrozenVec;

pub use atomic::Atomic;
pub use matrix::GlobalMatrix;
pub(crate) use place::{Place, Storage, leaves};
pub use vector::{commit_copies, wait_for_copies};

use super::state::Snapshot;
use super::trace::{Bound, Id, Tracer, here, with};
use super::{Operand, State, Val, Value, barrier};
use crate::ScalarType;
use crate::ir::{self, Memory, Spread, Statement};

/// The most private memory of one work-item.
const MAX_PRIVATE_BYTES: u64 = 32 << 10;

/// Elements that a kernel indexes with `a[i]`: a [`Global`], a [`Shared`] or a [`Private`].
///
/// In a safe kernel, an access out of bounds touches nothing, reads as zero, and makes the next
/// wait on the queue fail with `Error::KernelFault`.
pub struct Array<T: Value, Space> {
    pub(crate) storage: Storage,
    /// Where it starts in its storage, in elements.
    pub(crate) offset: Val<usize>,
    len: Val<usize>,
    /// The elements to which its iterators have given references.
    pub(super) lent: FrozenVec<Box<Val<T>>>,
    marker: PhantomData<fn() -> (T, Space)>,
}

mod space {
    pub enum Global {}
    pub enum Shared {}
    pub enum Private {}
}

/// A buffer, a view or managed memory, as a kernel sees it.
pub type Global<T> = Array<T, space::Global>;
/// An array that the work-items of a work-group share: SYCL's local memory.
pub type Shared<T> = Array<T, space::Shared>;
/// An array of one work-item that can be indexed at run time.
pub type Private<T> = Array<T, space::Private>;

/// A plain or run-time `usize`, `u32` or `i32`. A negative one is out of bounds.
#[diagnostic::on_unimplemented(
    message = "an index is a `usize`, a `u32` or an `i32`, not a `{Self}`"
)]
pub trait Index: Copy + Sync + 'static {
    #[doc(hidden)]
    fn index(self) -> Val<usize>;
}

impl<I: Operand<Of: sealed::IndexType> + Sync + 'static> Index for I {
    fn index(self) -> Val<usize> {
        self.val().cast()
    }
}

mod sealed {
    #[diagnostic::on_unimplemented(
        message = "an index is a `usize`, a `u32` or an `i32`, not a `{Self}`"
    )]
    pub trait IndexType {}
    impl IndexType for usize {}
    impl IndexType for u32 {}
    impl IndexType for i32 {}
}

impl Bound {
    /// An access to `count` elements from `index` on, of `len`.
    pub fn new(index: Val<usize>, count: usize, len: Val<usize>) -> Self {
        Self { index: index.id(), reach: count.saturating_sub(1), len: len.id() }
    }
}

impl<T: Value, S> Array<T, S> {
    pub(crate) fn over(storage: Storage, offset: Val<usize>, len: Val<usize>) -> Self {
        Self { storage, offset, len, lent: FrozenVec::new(), marker: PhantomData }
    }

    /// The number of elements.
    pub fn len(&self) -> Val<usize> {
        self.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> Val<bool> {
        self.len.below(1usize)
    }

    /// The element at `index` where `condition` holds, and zero elsewhere, with no branch.
    #[track_caller]
    pub fn load_or_zero(&self, index: impl Index, condition: impl Into<Val<bool>>) -> Val<T> {
        self.place(index.index(), 1, condition.into()).load_one()
    }

    /// Stores an element where `condition` holds, with no branch.
    #[track_caller]
    pub fn store_if(
        &mut self,
        index: impl Index,
        value: impl Into<Val<T>>,
        condition: impl Into<Val<bool>>,
    ) {
        self.place(index.index(), 1, condition.into()).store_all(&[value.into()]);
    }

    /// `count` elements from `index` on, to be touched only where `wanted` holds.
    #[track_caller]
    pub(crate) fn place(&self, index: Val<usize>, count: usize, wanted: Val<bool>) -> Place<'_> {
        let starts = if count > 1 { self.len.saturating_sub(count - 1) } else { self.len };
        self.place_within(index, wanted, index.below(starts), &[Bound::new(index, count, self.len)])
    }

    /// As [`Self::place`], with the caller's own test of the bounds.
    #[track_caller]
    fn place_within(
        &self,
        index: Val<usize>,
        wanted: Val<bool>,
        inside: Val<bool>,
        bounds: &[Bound],
    ) -> Place<'_> {
        let (element, mut guard) = (self.offset.wrapping_add(index).id(), wanted);
        let (is_checked, site) = here(|tracer| (tracer.checks_bounds(), tracer.site));
        if is_checked {
            let is_allowed = !wanted | inside;
            with(|tracer| tracer.require_within(is_allowed.id(), bounds));
            guard &= inside;
        }
        Place { storage: &self.storage, element, guard: guard.id(), site }
    }

    /// An element that is known to be there.
    pub(crate) fn unchecked(&self, index: Val<usize>) -> Place<'_> {
        let (element, guard) = ((self.offset + index).id(), Val::from(true).id());
        Place { storage: &self.storage, element, guard, site: with(|tracer| tracer.site) }
    }

    /// The address of an element's first primitive, unchecked.
    pub(crate) fn address(&self, index: Val<usize>) -> ir::Address {
        let place = self.unchecked(index);
        with(|tracer| place.address(tracer, 0))
    }

    /// Declares the arrays for `len` elements, each by `declare`.
    fn declared(len: usize, declare: impl Fn(&mut Tracer, ScalarType, u64) -> Memory) -> Self {
        let storage = with(|tracer| {
            Storage::on_chip::<T>(|ty, per_element| {
                declare(tracer, ty, (len as u64).saturating_mul(per_element as u64).max(1))
            })
        });
        Self::over(storage, Val::zero(), len.into())
    }
}

impl<T: Value> Shared<T> {
    /// An array of `len` zeros; in an unsafe kernel its contents are unspecified.
    ///
    /// Inside a loop it is cleared in each iteration, which is a barrier.
    #[track_caller]
    pub fn new(len: usize) -> Self {
        let array = Self::aligned(len, 16);
        let numbers = array.storage.memories().filter_map(|memory| match memory {
            Memory::Shared(number) => Some(number),
            _ => None,
        });
        let numbers: Vec<u32> = numbers.collect();
        here(|tracer| match (tracer.safe, tracer.in_loop()) {
            (false, _) => {}
            (true, false) => tracer.zeroed_at_start.extend(numbers),
            (true, true) => {
                tracer.emit(Statement::Barrier { global: false, site: tracer.site });
                tracer.clear_shared(&numbers);
            }
        });
        array
    }

    /// An array that is not cleared, even in a safe kernel.
    ///
    /// # Safety
    ///
    /// Each element must be written before it is read: it may hold another program's data.
    pub unsafe fn uninit(len: usize) -> Self {
        Self::aligned(len, 16)
    }

    pub(crate) fn aligned(len: usize, align_bytes: u32) -> Self {
        Self::declared(len, |tracer, ty, len| {
            let before = tracer.kernel.shared_layout().1 as u64;
            let need = before.saturating_add(len.saturating_mul(ty.size_bytes() as u64));
            let limit = tracer.target.info.local_memory_bytes as u64;
            tracer.stop_above("bytes of shared memory", need, limit);
            tracer.kernel.shared.push(ir::Array { ty, len: len as u32, align_bytes });
            Memory::Shared(tracer.kernel.shared.len() as u32 - 1)
        })
    }

    /// The same array, for an operation that takes either kind.
    pub(crate) fn into_global(self) -> Global<T> {
        Global::over(self.storage, self.offset, self.len)
    }

    /// Reads an element between two barriers. Every work-item gets the same value, so it may decide
    /// whether later barriers are reached.
    #[track_caller]
    pub fn load_uniform(&self, index: usize) -> Val<T> {
        barrier();
        let value = self.load_or_zero(index, true);
        barrier();
        value.map_ids(|tracer, id| tracer.assume(Spread::WorkGroup, id))
    }
}

impl<T: Value> Private<T> {
    /// An array of `len` zeros; in an unsafe kernel its contents are unspecified.
    ///
    /// A work-item can have 32 KiB of these. With constant indices, a Rust array of values is faster.
    #[track_caller]
    pub fn new(len: usize) -> Self {
        here(|_| ());
        Self::declared(len, |tracer, ty, len| {
            let before: usize = tracer.kernel.private.iter().map(ir::Array::size_bytes).sum();
            let need = len.saturating_mul(ty.size_bytes() as u64).saturating_add(before as u64);
            tracer.stop_above("bytes of private memory", need, MAX_PRIVATE_BYTES);
            let array = ir::Array { ty, len: len as u32, align_bytes: 16 };
            let memory = Memory::Private(tracer.kernel.private.len() as u32);
            tracer.kernel.private.push(array);
            if tracer.safe {
                let first = tracer.literal(ScalarType::U32, 0);
                tracer.clear(memory, array, first, 1);
            }
            memory
        })
    }
}

impl<T: Value, S> State for Array<T, S> {
    fn save(&self, snapshot: &mut Snapshot) {
        self.storage.memories().for_each(|memory| snapshot.constant(memory));
        snapshot.constant([self.offset, self.len].map(|value| value.id().unchecked()));
    }

    fn restore(&mut self, _: &mut dyn Iterator<Item = Id>) {}
}
