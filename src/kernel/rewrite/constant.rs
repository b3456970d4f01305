//! A `Const` parameter. Floats have no `Eq`, so what holds them is told apart by its bits.

use std::hash::{Hash, Hasher};

use crate::kernel::{Const, Value};

/// The launcher's argument for a `Const<C>`.
pub struct Constant<C>(pub C);

impl<C: Hash + Eq> Constant<C> {
    pub fn __argument(self) -> Const<C> {
        Const(self.0)
    }
}

pub trait AnyConstant<C> {
    fn __argument(self) -> Const<ByBits<C>>
    where
        C: HasBits;
}

impl<C> AnyConstant<C> for Constant<C> {
    fn __argument(self) -> Const<ByBits<C>> {
        Const(ByBits(self.0))
    }
}

#[diagnostic::on_unimplemented(
    message = "a `{Self}` cannot be a `Const`",
    note = "a constant is `Hash + Eq`, or an element such as a float, or a `Vec`, `Option` or tuple of elements"
)]
pub trait HasBits {
    fn add_bits(&self, all: &mut Vec<u64>);
}

impl<T: Value> HasBits for T {
    fn add_bits(&self, all: &mut Vec<u64>) {
        self.each_bits(&mut |_, bits| all.push(bits));
    }
}

macro_rules! sequences {
    ($($ty:ty),*) => {$(
        impl<T: HasBits> HasBits for $ty {
            fn add_bits(&self, all: &mut Vec<u64>) {
                all.push(self.iter().len() as u64);
                self.iter().for_each(|item| item.add_bits(all));
            }
        }
    )*};
}

sequences!(Vec<T>, Option<T>, &[T]);

macro_rules! tuples {
    ($(($($item:ident $index:tt),*))*) => {$(
        #[allow(unused_variables)]
        impl<$($item: HasBits),*> HasBits for ($($item,)*) {
            fn add_bits(&self, all: &mut Vec<u64>) {
                $(self.$index.add_bits(all);)*
            }
        }
    )*};
}

for_tuples!(tuples);

#[derive(Clone)]
pub struct ByBits<C>(C);

impl<C: HasBits> ByBits<C> {
    fn bits(&self) -> Vec<u64> {
        let mut all = Vec::new();
        self.0.add_bits(&mut all);
        all
    }
}

impl<C: HasBits> Hash for ByBits<C> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.bits().hash(hasher);
    }
}

impl<C: HasBits> PartialEq for ByBits<C> {
    fn eq(&self, other: &Self) -> bool {
        self.bits() == other.bits()
    }
}

impl<C: HasBits> Eq for ByBits<C> {}

/// What the kernel is given for either kind.
pub trait AsConst<C> {
    fn into_const(self) -> Const<C>;
}

impl<C> AsConst<C> for Const<C> {
    fn into_const(self) -> Self {
        self
    }
}

impl<C> AsConst<C> for Const<ByBits<C>> {
    fn into_const(self) -> Const<C> {
        Const(self.0.0)
    }
}
