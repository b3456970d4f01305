//! Run-time values and compile-time constants, and the types that they hold.

use std::fmt::{Debug, Display};
use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use super::Argument;
use super::trace::{Id, Tracer, with};
use crate::ir::eval::Bits;
use crate::{Complex, Element, ScalarType, bf16, f16, ir};

/// A value that each work-item computes while the kernel runs.
///
/// It is `Copy`, and has the operators and the methods of `T`. The fields of a complex number or a
/// derived struct, and the items of an array, are values too: `z.re`, `particle.position[0]`.
/// A plain `T` converts into it.
pub struct Val<T: Value>(T::Parts);

/// An argument that is known when the kernel is traced. Each different one compiles a new kernel.
///
/// The launcher takes a plain `C`, and the kernel reads it with `*` or through its fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Const<C>(pub C);

/// A type that a [`Val`] can hold: every [`Element`].
#[diagnostic::on_unimplemented(
    message = "a kernel cannot hold a `{Self}` at run time",
    note = "values are primitives, complex numbers, arrays, and structs with `#[derive(Element)]`"
)]
pub trait Value: Element + Argument<Traced = Val<Self>> {
    #[doc(hidden)]
    type Parts: Copy + Send + Sync;

    /// Whether a conjugated matrix of it differs from the plain one.
    #[doc(hidden)]
    const CONJUGATES: bool = false;

    /// Builds the parts from their primitives, in the order of `Element::fields`.
    #[doc(hidden)]
    fn assemble(next: &mut dyn FnMut(Leaf) -> Id) -> Self::Parts;

    #[doc(hidden)]
    fn each_id(parts: &Self::Parts, visit: &mut dyn FnMut(Id));

    #[doc(hidden)]
    fn each_bits(self, visit: &mut dyn FnMut(Leaf, u64));

    /// Whether its `==`, if it has one, is that of all its primitives.
    #[doc(hidden)]
    fn compares_by_parts() -> bool {
        true
    }
}

/// A primitive: `bool`, an integer or a float.
pub trait Scalar: Value<Parts = Id> + Bits + PartialOrd + Debug + Display {
    #[doc(hidden)]
    const LEAF: Leaf;
}

/// A value whose parts are reached by name or index.
pub trait Compound: Value {}

/// The type of one primitive of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum Leaf {
    Fixed(ScalarType),
    /// A `usize`.
    Index,
    /// An `isize`.
    SignedIndex,
}

impl Leaf {
    pub(crate) const fn ty(self) -> ScalarType {
        match (self, usize::BITS) {
            (Self::Fixed(ty), _) => ty,
            (Self::Index, 64) => ScalarType::U64,
            (Self::Index, _) => ScalarType::U32,
            (Self::SignedIndex, 64) => ScalarType::I64,
            (Self::SignedIndex, _) => ScalarType::I32,
        }
    }
}

impl Tracer {
    pub(crate) fn resolve(&self, leaf: Leaf) -> ScalarType {
        leaf.ty()
    }
}

pub(crate) type Ids = SmallVec<[Id; 4]>;

impl<T: Value> Val<T> {
    #[doc(hidden)]
    pub fn __assemble(next: &mut dyn FnMut(Leaf) -> Id) -> Self {
        Self(T::assemble(next))
    }

    #[doc(hidden)]
    pub fn __each_id(&self, visit: &mut dyn FnMut(Id)) {
        T::each_id(&self.0, visit);
    }

    /// The value whose primitives are all zero.
    pub fn zero() -> Self {
        with(|tracer| Self::__assemble(&mut |leaf| tracer.literal(tracer.resolve(leaf), 0)))
    }

    pub(crate) fn ids(self) -> Ids {
        let mut ids = Ids::new();
        self.__each_id(&mut |id| ids.push(id));
        ids
    }

    pub(crate) fn from_ids(ids: impl IntoIterator<Item = Id>) -> Self {
        let mut ids = ids.into_iter();
        Self::__assemble(&mut |_| ids.next().expect("there is an id for each primitive"))
    }

    /// Applies an operation to each primitive.
    pub(crate) fn map_ids(self, mut op: impl FnMut(&mut Tracer, Id) -> Id) -> Self {
        with(|tracer| Self::from_ids(self.ids().into_iter().map(|id| op(tracer, id))))
    }

    /// Applies an operation to each pair of primitives.
    pub(crate) fn zip_ids(self, other: Self, op: impl Fn(&mut Tracer, Id, Id) -> Id) -> Self {
        let pairs = self.ids().into_iter().zip(other.ids());
        with(|tracer| Self::from_ids(pairs.map(|(a, b)| op(tracer, a, b))))
    }
}

impl<T: Scalar> Val<T> {
    pub(crate) fn of(id: Id) -> Self {
        Self(id)
    }

    pub(crate) fn id(self) -> Id {
        self.0
    }

    /// As an input of a statement in the current block.
    pub(super) fn in_ir(self) -> ir::Value {
        with(|tracer| tracer.value(self.0))
    }

    /// Converts as `as` does. This form also works where the types are generic.
    pub fn cast<U: Scalar>(self) -> Val<U> {
        Val(with(|tracer| {
            let converted = tracer.cast(self.0, U::LEAF.ty());
            tracer.named(U::LEAF, converted)
        }))
    }
}

/// `if condition { a } else { b }` with both already computed, and so with no branch.
pub fn select<T: Value>(
    condition: impl Into<Val<bool>>,
    a: impl Into<Val<T>>,
    b: impl Into<Val<T>>,
) -> Val<T> {
    let condition = condition.into().id();
    a.into().zip_ids(b.into(), |tracer, a, b| tracer.select(condition, a, b))
}

impl<T: Value> Clone for Val<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Value> Copy for Val<T> {}

impl<T: Value> From<T> for Val<T> {
    fn from(value: T) -> Self {
        let mut ids = Ids::new();
        value.each_bits(&mut |leaf, bits| ids.push(with(|tracer| tracer.literal(leaf.ty(), bits))));
        Self::from_ids(ids)
    }
}

impl<T: Value> From<&Val<T>> for Val<T> {
    fn from(value: &Self) -> Self {
        *value
    }
}

impl<T: Value> From<Complex<Val<T>>> for Val<Complex<T>> {
    fn from(parts: Complex<Val<T>>) -> Self {
        Self(parts)
    }
}

impl<T: Value, const N: usize> From<[Val<T>; N]> for Val<[T; N]> {
    fn from(items: [Val<T>; N]) -> Self {
        Self(items)
    }
}

impl<T: Compound> Deref for Val<T> {
    type Target = T::Parts;

    fn deref(&self) -> &T::Parts {
        &self.0
    }
}

impl<T: Compound> DerefMut for Val<T> {
    fn deref_mut(&mut self) -> &mut T::Parts {
        &mut self.0
    }
}

impl<C: Display> Display for Const<C> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl<C> Deref for Const<C> {
    type Target = C;

    fn deref(&self) -> &C {
        &self.0
    }
}

macro_rules! scalars {
    ($($rust:ty => $leaf:expr),*) => {$(
        impl Scalar for $rust {
            const LEAF: Leaf = {
                #[allow(unused_imports)]
                use {Leaf::*, ScalarType::*};
                $leaf
            };
        }

        impl Value for $rust {
            type Parts = Id;

            fn assemble(next: &mut dyn FnMut(Leaf) -> Id) -> Id {
                next(Self::LEAF)
            }

            fn each_id(parts: &Id, visit: &mut dyn FnMut(Id)) {
                visit(*parts);
            }

            #[inline]
            fn each_bits(self, visit: &mut dyn FnMut(Leaf, u64)) {
                visit(Self::LEAF, self.raw());
            }
        }

        $crate::__value_argument!([] $rust);
    )*};
}

scalars!(
    bool => Fixed(Bool), i8 => Fixed(I8), i16 => Fixed(I16), i32 => Fixed(I32), i64 => Fixed(I64),
    u8 => Fixed(U8), u16 => Fixed(U16), u32 => Fixed(U32), u64 => Fixed(U64), usize => Index,
    isize => SignedIndex,
    f16 => Fixed(F16), bf16 => Fixed(BF16), f32 => Fixed(F32), f64 => Fixed(F64)
);

impl<T: Value> Value for Complex<T> {
    type Parts = Complex<Val<T>>;
    const CONJUGATES: bool = true;

    fn assemble(next: &mut dyn FnMut(Leaf) -> Id) -> Self::Parts {
        Complex { re: Val::__assemble(next), im: Val::__assemble(next) }
    }

    fn each_id(parts: &Self::Parts, visit: &mut dyn FnMut(Id)) {
        <[T; 2]>::each_id(&[parts.re, parts.im], visit);
    }

    fn each_bits(self, visit: &mut dyn FnMut(Leaf, u64)) {
        [self.re, self.im].each_bits(visit);
    }
}

impl<T: Value, const N: usize> Value for [T; N] {
    type Parts = [Val<T>; N];

    fn assemble(next: &mut dyn FnMut(Leaf) -> Id) -> Self::Parts {
        std::array::from_fn(|_| Val::__assemble(next))
    }

    fn each_id(parts: &Self::Parts, visit: &mut dyn FnMut(Id)) {
        parts.iter().for_each(|part| part.__each_id(visit));
    }

    fn each_bits(self, visit: &mut dyn FnMut(Leaf, u64)) {
        self.into_iter().for_each(|item| item.each_bits(visit));
    }

    fn compares_by_parts() -> bool {
        T::compares_by_parts()
    }
}

impl<T: Value> Compound for Complex<T> {}
impl<T: Value, const N: usize> Compound for [T; N] {}
crate::__value_argument!([T: Value] Complex<T>);
crate::__value_argument!([T: Value, const N: usize] [T; N]);
