//! What a launcher can hand to a kernel.

use std::hash::Hash;

use smallvec::SmallVec;

use super::aliasing::Lines;
use super::memory::{Storage, leaves};
use super::signature::{Parameter, Signature, hash_of};
use super::trace::{Tracer, here, with};
use super::value::Leaf;
use super::{Const, Global, State, Val, Value};
use crate::ir::{BufferParam, Compare, Memory, TensorMap};
use crate::{Access, AsView, Buffer, Key, Managed, Matrix, Region, View, ViewMut};

/// A launch whose sizes and indices are all below this is narrow, and its kernel knows so. That lets
/// most of its `usize` arithmetic be done in 32 bits.
pub(crate) const NARROW_LIMIT: u64 = 1 << 31;

/// Something on the host that a kernel can take: a value, a [`Const`], a buffer, a view, a matrix,
/// a reference to or a tuple of those, or a struct of them with `#[derive(Argument)]`.
#[diagnostic::on_unimplemented(
    message = "a `{Self}` cannot be given to a kernel",
    note = "arguments are values, `Const`s, buffers, views, matrices and `#[derive(Argument)]` structs"
)]
pub trait Argument {
    /// What the kernel sees. A struct keeps its fields' names.
    type Traced: State + Sync;

    /// Adds its buffers, scalars and constants to a launch. It may write only if `writable`.
    #[doc(hidden)]
    fn bind<'a>(&'a self, writable: bool, binder: &mut Binder<'a>);

    /// Declares the same buffers and scalars, in the same order.
    #[doc(hidden)]
    fn trace(&self, writable: bool) -> Self::Traced;
}

/// The kernel's side of an [`Argument`]: a kernel that takes `&Traced<Csr>` is launched with `&csr`.
pub type Traced<A> = <A as Argument>::Traced;

/// The arguments of one launch, flattened.
#[derive(Default)]
#[doc(hidden)]
pub struct Binder<'a> {
    pub(crate) buffers: SmallVec<[Access<'a>; 8]>,
    /// For each buffer that is a matrix's, where its elements lie.
    pub(crate) lines: SmallVec<[Option<Lines>; 8]>,
    pub(crate) signature: Signature,
    pub(crate) scalars: SmallVec<[u64; 32]>,
    pub(crate) constants: SmallVec<[&'a dyn Key; 4]>,
    pub(crate) tensor_maps: Vec<TensorMap>,
    /// Whether a size or an index reaches [`NARROW_LIMIT`].
    pub(crate) wide: bool,
    /// Whether a buffer reaches past it.
    pub(crate) has_long_buffer: bool,
}

impl<'a> Binder<'a> {
    #[inline]
    pub fn value(&mut self, value: impl Value) {
        value.each_bits(&mut |leaf, bits| {
            self.wide |= match leaf {
                Leaf::Fixed(_) => false,
                Leaf::Index => bits >= NARROW_LIMIT,
                Leaf::SignedIndex => i32::try_from(bits as isize).is_err(),
            };
            self.signature.add(Parameter::Scalar(leaf));
            self.scalars.push(bits);
        });
    }

    pub(crate) fn buffer<T: Value>(&mut self, region: Region<'a>, writes: bool) {
        let end = (region.offset_bytes + region.bytes) as u64;
        if end > NARROW_LIMIT {
            let unit = leaves::<T>().iter().map(|field| field.ty.size_bytes()).min().unwrap_or(1);
            self.has_long_buffer |= end / unit as u64 > NARROW_LIMIT;
        }
        self.signature.add(Parameter::Buffer { element_bytes: size_of::<T>(), writable: writes });
        for bytes in [region.offset_bytes, region.bytes] {
            self.signature.add(Parameter::Scalar(Leaf::Index));
            self.scalars.push((bytes / size_of::<T>().max(1)) as u64);
        }
        self.buffers.push(Access { region, writes });
        self.lines.push(None);
    }

    /// The buffer of a matrix, of which the kernel reaches only the elements.
    pub(crate) fn elements<T: Value>(&mut self, matrix: Matrix<'a, T>, writes: bool) {
        self.buffer::<T>(matrix.storage().region(), writes);
        self.lines[self.buffers.len() - 1] = Some(Lines::of::<T>(matrix.shape()));
        self.signature.add(Parameter::Matrix);
    }
}

impl Val<usize> {
    /// Its value, if that is known while tracing.
    pub(crate) fn constant(self) -> Option<u64> {
        with(|tracer| tracer.constant(self.id()))
    }

    /// Promises that it is a size or an index of the launch, or overshoots one by some tiles. What is
    /// computed from it can then be narrowed, where its range alone does not show that. The checker
    /// tests the promise.
    #[track_caller]
    pub(crate) fn small(self) -> Self {
        const LIMIT: u64 = NARROW_LIMIT + NARROW_LIMIT / 2;
        Self::of(here(|tracer| {
            if tracer.target.checker && !tracer.target.wide {
                let holds = tracer.compare_with(Compare::Lt, self.id(), LIMIT);
                tracer.require(holds, "an index is not as small as the library promised");
            }
            tracer.small(self.id(), LIMIT)
        }))
    }
}

impl<T: Value> Val<T> {
    #[doc(hidden)]
    pub fn __argument() -> Self {
        with(|tracer| Self::__assemble(&mut |leaf| tracer.parameter(leaf)))
    }
}

/// The counterpart of [`Binder::buffer`].
pub(crate) fn trace_global<T: Value>(writable: bool) -> Global<T> {
    let memory = with(|tracer| {
        let number = tracer.kernel.buffers.len();
        tracer.signature.add(Parameter::Buffer { element_bytes: size_of::<T>(), writable });
        tracer.kernel.buffers.push(match writable {
            true => BufferParam::Writable,
            false if tracer.target.aliased.contains(number) => BufferParam::Aliased,
            false => BufferParam::Constant,
        });
        Memory::Buffer(number as u32)
    });
    let [offset, len] = [(); 2].map(|()| Val::of(with(Tracer::extent_parameter)));
    Global::over(Storage::interleaved::<T>(memory), offset, len)
}

/// The counterpart of [`Binder::elements`].
pub(crate) fn trace_elements<T: Value>(writable: bool) -> Global<T> {
    let elements = trace_global(writable);
    with(|tracer| tracer.signature.add(Parameter::Matrix));
    elements
}

fn trace_constant(constant: &dyn Key) {
    let hash = hash_of(constant);
    with(|tracer| tracer.constants.push(hash));
}

/// Makes a value an argument. A blanket implementation would overlap those for references.
#[doc(hidden)]
#[macro_export]
macro_rules! __value_argument {
    ([$($generics:tt)*] $ty:ty $(where $($bounds:tt)*)?) => {
        impl<$($generics)*> $crate::kernel::Argument for $ty $(where $($bounds)*)? {
            type Traced = $crate::kernel::Val<Self>;

            #[inline]
            fn bind<'a>(&'a self, _: bool, binder: &mut $crate::kernel::rewrite::Binder<'a>) {
                binder.value(*self);
            }

            fn trace(&self, _: bool) -> Self::Traced {
                $crate::kernel::Val::__argument()
            }
        }
    };
}

impl<C: Hash + Eq + Clone + Send + Sync + 'static> Argument for Const<C> {
    type Traced = Self;

    fn bind<'a>(&'a self, _: bool, binder: &mut Binder<'a>) {
        binder.constants.push(&self.0);
    }

    fn trace(&self, _: bool) -> Self {
        trace_constant(&self.0);
        self.clone()
    }
}

macro_rules! memories {
    ($($ty:ty: $can_write:literal),*) => {$(
        impl<T: Value> Argument for $ty {
            type Traced = Global<T>;

            fn bind<'a>(&'a self, writable: bool, binder: &mut Binder<'a>) {
                binder.buffer::<T>(self.as_view().region(), writable && $can_write);
            }

            fn trace(&self, writable: bool) -> Global<T> {
                trace_global(writable && $can_write)
            }
        }
    )*};
}

memories!(Buffer<T>: true, Managed<T>: true, ViewMut<'_, T>: true, View<'_, T>: false);

macro_rules! references {
    ($($ty:ty: $can_write:literal),*) => {$(
        impl<A: Argument> Argument for $ty {
            type Traced = A::Traced;

            fn bind<'a>(&'a self, writable: bool, binder: &mut Binder<'a>) {
                (**self).bind(writable && $can_write, binder);
            }

            fn trace(&self, writable: bool) -> A::Traced {
                (**self).trace(writable && $can_write)
            }
        }
    )*};
}

references!(&A: false, &mut A: true);

/// Whether it is there specialises the kernel, as a [`Const`] does.
impl<A: Argument> Argument for Option<A> {
    type Traced = Option<A::Traced>;

    fn bind<'a>(&'a self, writable: bool, binder: &mut Binder<'a>) {
        binder.constants.push(if self.is_some() { &true } else { &false });
        if let Some(argument) = self {
            argument.bind(writable, binder);
        }
    }

    fn trace(&self, writable: bool) -> Self::Traced {
        trace_constant(&self.is_some());
        self.as_ref().map(|argument| argument.trace(writable))
    }
}

macro_rules! tuples {
    ($(($($item:ident $index:tt),*))*) => {$(
        #[allow(unused_variables, clippy::unused_unit)]
        impl<$($item: Argument),*> Argument for ($($item,)*) {
            type Traced = ($($item::Traced,)*);

            #[inline]
            fn bind<'a>(&'a self, writable: bool, binder: &mut Binder<'a>) {
                $(self.$index.bind(writable, binder);)*
            }

            fn trace(&self, writable: bool) -> Self::Traced {
                ($(self.$index.trace(writable),)*)
            }
        }
    )*};
}

for_tuples!(tuples);
